//! Whole runs of the program on one thread: each shape of load at its usual size and at ten times
//! that. The requests a second should hardly fall from one to the other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

/// The command of each shape, at a scale of 1 or 10.
fn shapes(scale: u64) -> [(&'static str, String); 11] {
    let [size, nodes, rate] = [10_000, 1000, 5000].map(|usual| usual * scale);
    let polls = format!("run polls.toml --set size={size} --set burst.rate={}/h", size * 6 / 5);
    let many = |key| format!("--set {key}={nodes} --set rate={rate}/s");
    [
        ("polls", polls.clone()),
        ("trace", polls + " --trace"),
        ("herd", format!("run herd.toml --set size={}", 10 * size)),
        ("storm", format!("run storm.toml --set duration={}m", 2 * scale)),
        ("guarded", format!("run guarded.toml --set duration={}m", 10 * scale)),
        ("aging", format!("run aging.toml --set duration={}m", 5 * scale)),
        ("breakers", format!("run breakers.toml --set agents.size={size}")),
        ("nodes", format!("run nodes.toml {}", many("api.nodes"))),
        ("consumers", format!("run consumers.toml {}", many("jobs.consumers"))),
        ("replay", "run replay.toml".to_owned()),
        ("sweep", format!("compare small.toml --vary startup_spread=1s..1000s:{}", 100 * scale)),
    ]
}

fn run(folder: &Path, arguments: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetsim"));
    command.args(arguments.split(' ')).args("-o out --no-charts --quiet --threads 1".split(' '));
    assert!(command.current_dir(folder).output().unwrap().status.success(), "{arguments}");
}

/// Requests and messages, over all the runs of the latest command.
fn arrivals(folder: &Path) -> u64 {
    let mut table = csv::Reader::from_path(folder.join("out/replications.csv")).unwrap();
    let counts = table.records().map(Result::unwrap).filter_map(|row| {
        let (name, value) = (&row[2], &row[3]);
        let counts = name.ends_with(".requests") || name.ends_with("jobs.messages");
        counts.then(|| value.parse::<u64>().unwrap())
    });
    counts.sum()
}

fn prepare(folder: &Path, scale: u64) {
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/shapes")).unwrap()
    {
        let file = file.unwrap();
        fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    let row = |row: u64| format!("{}.{:03},c{}\n", row / 1000, row % 1000, row * row % 9973);
    let rows: String = (0..1_000_000 * scale).map(row).collect();
    fs::write(folder.join("log.csv"), format!("time,client\n{rows}")).unwrap();
}

/// `polls.toml` as one would write it by hand on a heap. It counts requests and nothing else.
fn bare_heap(size: u64) -> u64 {
    const SECOND: u64 = 1_000_000_000;
    const HOUR: u64 = 3600 * SECOND;
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Step {
        Send,
        Arrive,
        Hear { served: bool },
    }
    let scatter = |n: u64| (n + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_pow(3) >> 8;
    let (leg, gap) = (SECOND / 20, HOUR * 5 / 6 / size);
    let mut instances: Vec<_> = (0..size).map(|n| (scatter(n) % HOUR, 0)).collect();
    let first = |(n, (tick, _)): (usize, &(u64, u64))| Reverse((*tick, n as u32, Step::Send));
    let mut heap: BinaryHeap<_> = instances.iter().enumerate().map(first).collect();
    let (mut full_at, mut requests) = (0, 0);
    while let Some(Reverse((now, n, step))) = heap.pop().filter(|next| next.0.0 < 48 * HOUR) {
        let (tick, retries) = &mut instances[n as usize];
        heap.push(Reverse(match step {
            Step::Send => (now + leg, n, Step::Arrive),
            Step::Arrive => {
                let served = full_at <= now + 9 * gap;
                full_at = if served { now.max(full_at) + gap } else { full_at };
                requests += 1;
                (now + leg, n, Step::Hear { served })
            }
            Step::Hear { served: false } if *retries < 3 => {
                *retries += 1;
                (now + SECOND + scatter(now) % (2 * SECOND) * (*retries - 1), n, Step::Send)
            }
            Step::Hear { .. } => {
                (*tick, *retries) = (*tick + HOUR, 0);
                (*tick, n, Step::Send)
            }
        }));
    }
    requests
}

fn main() {
    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(1));
    let mut criterion = quick.measurement_time(Duration::from_secs(1)).configure_from_args();
    let mut group = criterion.benchmark_group("runs");
    group.sampling_mode(SamplingMode::Flat);
    for scale in [1, 10] {
        let folder = tempfile::tempdir().unwrap();
        prepare(folder.path(), scale);
        group.throughput(Throughput::Elements(bare_heap(10_000 * scale)));
        let id = BenchmarkId::new("bare-heap", scale);
        group.bench_function(id, |bencher| bencher.iter(|| bare_heap(10_000 * scale)));
        for (name, arguments) in shapes(scale) {
            run(folder.path(), &arguments);
            group.throughput(Throughput::Elements(arrivals(folder.path())));
            let id = BenchmarkId::new(name, scale);
            group.bench_function(id, |bencher| bencher.iter(|| run(folder.path(), &arguments)));
        }
    }
    group.finish();
}

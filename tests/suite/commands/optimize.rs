//! `tune` for several settings and designs, on questions whose answers are known.

use std::collections::BTreeMap;

use super::*;

/// An M/M/c/K queue: each worker serves one a second.
const QUEUE: &str = "duration = '20m'\nwarmup = '30s'\nresolution = '20m'\nfleet.f.size = 1
    source.api = { network = '0s', workers = 8, backlog.size = 5, service_time = { kind = 'exponential', mean = '1s' } }
    controller.c = { schedule = 'poisson', rate = '5/s', retry.max_retries = 0 }\n";

/// The refused share, the mean wait and the utilization, in closed form.
fn erlang(rate: f64, workers: u32, backlog: u32) -> [f64; 3] {
    let next = |weight: &mut f64, inside: u32| {
        *weight *= if inside == 0 { 1.0 } else { rate / f64::from(inside.min(workers)) };
        Some(*weight)
    };
    let weights: Vec<f64> = (0..=workers + backlog).scan(1.0, next).collect();
    let total: f64 = weights.iter().sum();
    let refused = weights[weights.len() - 1] / total;
    let waiting =
        weights.iter().skip(workers as usize).zip(0..).map(|(own, count)| own * f64::from(count));
    let served = rate * (1.0 - refused);
    [refused, waiting.sum::<f64>() / total / served, served / f64::from(workers)]
}

/// The last line, by path.
#[track_caller]
fn answer(desk: &Desk, arguments: &str) -> BTreeMap<String, String> {
    let printed = desk.run(&format!("tune s.toml {arguments} --no-charts")).stdout;
    let settings = printed.lines().last().unwrap().split(' ').map(|it| it.split_once('=').unwrap());
    settings.map(|(path, value)| (path.into(), value.into())).collect()
}

#[test]
fn it_finds_the_workers_and_the_backlog_that_queueing_theory_gives() {
    let holds = |[refused, _, utilization]: [f64; 3]| refused <= 0.02 && utilization >= 0.65;
    let all = (1..=40).flat_map(|workers| (0..=60).map(move |backlog| (workers, backlog)));
    let wait = |(workers, backlog): &(u32, u32)| erlang(5.0, *workers, *backlog)[1];
    let best = all
        .filter(|it| holds(erlang(5.0, it.0, it.1)))
        .min_by(|a, b| wait(a).total_cmp(&wait(b)))
        .unwrap();
    assert_eq!(best, (7, 5));
    let desk = Desk::with(&format!(
        "checks = ['mean(refusal_rate) <= 2%', 'mean(utilization) >= 65%']\n{QUEUE}"
    ));
    for seed in 1..=4 {
        let found = answer(
            &desk,
            &format!(
                "--minimize wait_mean_s --vary workers=1..40 --vary backlog.size=0..60 --seed {}",
                100 * seed
            ),
        );
        let found = ["workers", "backlog.size"].map(|path| found[path].parse().unwrap());
        // A mean that only just holds is not confirmed, so it may take one more place.
        assert!([[7, 5], [7, 6]].contains(&found), "{found:?}");
    }
}

#[test]
fn it_follows_the_edge_of_two_checks_in_three_settings() {
    let holds = |[refused, wait, _]: [f64; 3]| refused <= 0.02 && wait <= 0.3;
    let rates = (10..=120).map(|tenths| f64::from(tenths) / 10.0);
    let best = rates
        .filter(|rate| {
            (1..=8).any(|workers| (0..=40).any(|size| holds(erlang(*rate, workers, size))))
        })
        .fold(0.0, f64::max);
    let desk = Desk::with(&format!(
        "checks = ['mean(refusal_rate) <= 2%', 'mean(api.wait_mean_s) <= 300ms']\n{QUEUE}"
    ));
    let found = answer(
        &desk,
        "--maximize served --vary rate=1/s..12/s --vary workers=1..8 --vary backlog.size=0..40",
    );
    let rate: f64 = found["rate"].trim_end_matches("/s").parse().unwrap();
    assert!(
        holds(erlang(
            rate,
            found["workers"].parse().unwrap(),
            found["backlog.size"].parse().unwrap()
        )),
        "{found:?}"
    );
    assert!(rate >= 0.94 * best, "{found:?} against {best}");
}

/// 100 instances call within their spread, against a quota.
const QUOTA: &str =
    "duration = '2m'\nreplications = 2\nresolution = '2m'\nchecks = ['refused == 0']
    fleet.agents = { size = 100, names = 'a{n}' }
    source.api.limit.quota = { kind = 'fixed-window', rate = '500/m' }
    controller.poll = { schedule = 'once', retry.max_retries = 0 }
    variant.double.controller.poll.requests = 2\n";

#[test]
fn durations_counts_and_choices_are_tuned_together_and_the_idle_one_is_named() {
    let desk = Desk::with(QUOTA);
    let tune = "tune s.toml --maximize served --vary size=1..1000 --vary 'limit.quota.kind=fixed-window,sliding-window' \
                --vary service_time=0s..3s --vary requests=1,3 --check 'latency_max_s <= 2s'";
    let ran = desk.run(&format!("{tune} -o one --threads 1"));
    let [.., sentence, settings] = ran.stdout.lines().collect::<Vec<_>>()[..] else { panic!() };
    assert!(
        settings.starts_with("size=500 ") && settings.ends_with("requests=1"),
        "{}",
        ran.stdout
    );
    assert!(
        sentence.contains("is 500, the highest found that passes, against 100 as written"),
        "{sentence}"
    );
    assert!(ran.stdout.contains("limit.quota.kind does not matter"), "{}", ran.stdout);
    assert!(
        ["optimum", "settings"]
            .iter()
            .all(|chart| desk.path(&format!("one/charts/{chart}.png")).exists())
    );
    desk.run(&format!("{tune} -o three --threads 3"));
    assert_same_files(&desk, "one", "three");
    desk.run("plot one --quiet");
}

#[test]
fn a_rare_failure_is_not_mistaken_for_the_best() {
    // 100 requests have at most 30 errors 9 times in 10 at a rate of 24.9%, and all but once in
    // 10,000 times at 15.5% (binomial).
    let desk = Desk::with(&QUOTA.replace("refused == 0", "errors <= 30"));
    for seed in [10, 20, 30, 40, 50] {
        let found =
            answer(&desk, &format!("--minimize served --vary error_rate=0..1 --seed {seed}"));
        let percent: f64 = found["error_rate"].trim_end_matches('%').parse().unwrap();
        assert!((15.5..=24.9).contains(&percent), "{found:?}");
    }
    assert!(repeat(&desk, "output/s").contains("--minimize"));
    assert_eq!(desk.read("output/s/tune.csv"), desk.read("again/tune.csv"));
}

#[test]
fn with_no_answer_it_names_the_check_and_the_least_miss() {
    let desk = Desk::with(QUOTA);
    let ran = desk.attempt(
        "tune s.toml --maximize served --vary size=507..900 --vary requests=1..3 --no-charts",
    );
    let last = ran.stdout.lines().last().unwrap();
    assert_eq!(ran.status, 1);
    assert!(
        last.contains(
            "size=507 and requests=1, refused == 0 fails in 60 of 60 replications, by up to 7."
        ),
        "{last}"
    );
}

#[test]
fn each_design_and_value_gets_its_own_answer() {
    let desk = Desk::with(QUOTA);
    let rows = |desk: &Desk| {
        let row =
            |row: &Row| ["variant", "for", "value"].map(|column| row[column].clone()).join(" ");
        desk.rows("output/s/answers.csv").iter().map(row).collect::<Vec<_>>()
    };
    let expected = ["baseline 40/m 40", "baseline 100/m 100", "double 40/m 20", "double 100/m 50"];
    let ran =
        desk.run("tune s.toml --largest size=1..200 --only baseline,double --for rate=40/m,100/m");
    assert_eq!(rows(&desk), expected);
    assert!(
        ran.stdout.lines().last().unwrap().contains("50 for double with rate=100/m"),
        "{}",
        ran.stdout
    );
    assert!(desk.path("output/s/charts/answers.svg").exists());
    assert_eq!(answer(&desk, "--largest size=1..1000 --only double")["size"], "250");

    let ran = desk.attempt("tune s.toml --maximize succeeded --vary size=30..100 --only baseline,double --for rate=40/m,100/m --no-charts");
    assert_eq!((ran.status, &rows(&desk)[2][..]), (1, "double 40/m "));
    assert!(
        ran.stdout.contains("For double with rate=40/m, at the nearest, size=30"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    let desk = Desk::with(QUOTA);
    let seven = ["size", "requests", "timeout", "deadline", "workers", "nodes", "keys"]
        .map(|path| format!("--vary {path}=1,2"));
    for (arguments, words) in [
        ("--minimize served", &["--vary"][..]),
        ("--smallest size=1..9 --vary requests=1,2", &["--minimize"]),
        ("--minimize servd --vary size=1..9", &["did you mean served"]),
        ("--minimize served --vary size=0..9", &["size=0"]),
        ("--minimize served --vary backoff=fixed,fxed", &["fxed"]),
        ("--minimize served --vary size=1..9 --vary agents.size=1,2", &["twice"]),
        ("--minimize served --vary seed=1..9", &["not the design"]),
        ("--largest size=1..9 --for agents.size=1,2", &["being tuned"]),
        ("--largest size=1..9 --only duble", &["double"]),
        (&format!("--minimize served {}", seven.join(" ")), &["the limit is 6"]),
    ] {
        assert_refused(&desk, &format!("tune s.toml {arguments}"), words);
    }
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_what_was_tried() {
    let desk = Desk::with(&QUEUE.replace("'20m'", "'10h'"));
    let tune = "tune s.toml --minimize wait_mean_s --vary workers=1..40 --vary backlog.size=0..60 --for rate=4/s..6/s:100 --threads 1";
    assert_eq!(interrupt(&desk, &format!("{tune} --replications 2 --no-charts")), Some(3));
    assert!(desk.read("output/s/results.json").contains("\"is_interrupted\":true"));
    assert!(desk.rows("output/s/answers.csv").len() < 100);
    desk.run("plot output/s --quiet");
}

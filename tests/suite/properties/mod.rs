//! What must hold in every scenario, tried on seeded random ones.

mod generator;
mod plan;
mod random;

use std::collections::BTreeMap;

use crate::support::{Desk, Figures, Row, trace};
use random::Dice;

/// Every metric of one run, by its full name.
struct Values(BTreeMap<String, Option<f64>>);

impl Values {
    fn of(desk: &Desk) -> Self {
        let cells = desk.rows("output/s/replications.csv").into_iter();
        Self(cells.map(|row| (row["metric"].clone(), row["value"].parse().ok())).collect())
    }

    /// The entities that have this metric.
    fn owners<'a>(&'a self, metric: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |name| name.strip_suffix(metric)?.strip_suffix('.'))
    }

    fn sum(&self, owner: &str, metrics: &str) -> f64 {
        metrics.split(' ').map(|metric| self.0[&format!("{owner}.{metric}")].unwrap_or(0.0)).sum()
    }
}

/// Runs random scenarios, and names the one on which `holds` fails.
fn for_all(seeds: std::ops::Range<u64>, holds: impl Fn(&Desk, &Values)) {
    for seed in seeds {
        let scenario = Dice::new(seed).scenario();
        let tried = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let desk = Desk::with(&scenario);
            desk.run("run s.toml --trace --no-charts --quiet --threads 1");
            holds(&desk, &Values::of(&desk));
        }));
        assert!(tried.is_ok(), "seed {seed}:\n{scenario}");
    }
}

fn nanos(row: &Row) -> u64 {
    row["time_ns"].parse().unwrap()
}

fn most_within(times: &[u64], window: u64) -> usize {
    let from = |first: usize| times[first..].partition_point(|time| *time < times[first] + window);
    (0..times.len()).map(from).max().unwrap_or(0)
}

fn nothing_is_lost_or_counted_twice(_: &Desk, values: &Values) {
    for source in values.owners("served") {
        let sum = |metrics| values.sum(source, metrics);
        assert_eq!(sum("requests"), sum("served refused errors conflicts unanswered"), "{source}");
        assert!(sum("retries backups") <= sum("requests"), "{source}");
        assert!(sum("wasted").max(sum("duplicates")) <= sum("served"), "{source}");
    }
    for caller in values.owners("cycles") {
        let sum = |metrics| values.sum(caller, metrics);
        assert_eq!(sum("cycles"), sum("succeeded failed fallbacks unfinished"), "{caller}");
        assert!(sum("succeeded timeouts") <= sum("attempts"), "{caller}");
        assert!(sum("unfinished") > 0.0 || sum("unfinished_max_s") == 0.0, "{caller}");
        let latencies = ["latency_p50_s", "latency_p99_s", "latency_p999_s", "latency_max_s"];
        assert!(latencies.map(sum).is_sorted(), "{caller}");
    }
    for queue in values.owners("messages") {
        let sum = |metrics| values.sum(queue, metrics);
        assert_eq!(sum("messages"), sum("completed dead_letters rejected remaining"), "{queue}");
        assert!(sum("completed dead_letters") <= sum("deliveries"), "{queue}");
        assert!(sum("completed duplicates") <= sum("deliveries"), "{queue}");
        assert!(sum("out_of_order") <= sum("completed"), "{queue}");
    }
    for metric in ["messages", "completed", "remaining", "deliveries"] {
        let parts = values.owners(metric).filter(|owner| owner.contains(".priority."));
        let parts: f64 = parts.map(|part| values.sum(part, metric)).sum();
        assert_eq!(parts, values.0.get(&format!("queue.q.{metric}")).map_or(0.0, |n| n.unwrap()));
    }
    assert!(values.0.values().flatten().all(|value| value.is_finite() && *value >= 0.0));
}

/// Counts, peaks and collisions are taken again from the trace, in the plainest way.
fn the_metrics_follow_from_the_trace(desk: &Desk, values: &Values) {
    let (trace, series) = (desk.rows("output/s/trace.csv"), desk.rows("output/s/timeseries.csv"));
    for source in values.owners("served") {
        let is_own = |row: &&Row| source == format!("source.{}", row["source"]);
        let (own, sum): (Vec<_>, _) =
            (trace.iter().filter(is_own).collect(), |metric| values.sum(source, metric));
        let outcomes = ["served", "refused", "error", "conflict", "unanswered"];
        let counted =
            outcomes.map(|outcome| own.iter().filter(move |row| row["outcome"] == outcome));
        let expected = ["served", "refused", "errors", "conflicts", "unanswered"].map(sum);
        assert_eq!(counted.map(|rows| rows.count() as f64), expected, "{source}");

        let times: Vec<u64> = own.iter().copied().map(nanos).collect();
        let peaks =
            [100, 1000, 60_000].map(|millis| most_within(&times, millis * 1_000_000) as f64);
        assert_eq!(peaks, ["peak_100ms", "peak_rps", "peak_rpm"].map(sum), "{source}");
        let steps = |column| {
            series.iter().filter(is_own).map(move |row: &Row| row[column].parse::<f64>().unwrap())
        };
        assert_eq!(steps("peak_rps").fold(0.0, f64::max), sum("peak_rps"), "{source}");
        assert_eq!(steps("requests").sum::<f64>(), sum("requests"), "{source}");

        let collides = |index: &usize| {
            let first = times.partition_point(|time| time + 10_000_000 <= times[*index]);
            let near =
                own[first..].iter().take_while(|row| nanos(row) < times[*index] + 10_000_000);
            near.into_iter().any(|row| row["instance"] != own[*index]["instance"])
        };
        if own.iter().all(|row| !row["instance"].is_empty()) {
            let collisions = (0..own.len()).filter(collides).count() as f64;
            assert_eq!(collisions, (sum("collision_rate") * sum("requests")).round(), "{source}");
        }
    }
}

#[test]
fn the_sums_hold_under_any_mix_of_faults() {
    for_all(0..400, nothing_is_lost_or_counted_twice);
}

#[test]
fn counts_peaks_and_collisions_are_exact() {
    for_all(1000..1150, the_metrics_follow_from_the_trace);
}

#[test]
fn a_run_that_is_drawn_has_the_metrics_of_one_that_is_not() {
    for_all(2000..2100, |desk, values| {
        let plain = Figures::of(&desk.read("s.toml")).0;
        for (name, value) in &values.0 {
            assert_eq!(plain.metric("baseline", name).unwrap().values(), [*value], "{name}");
        }
    });
}

/// Once the producers stop and the faults end, every accepted message ends one way or the other.
#[test]
fn a_queue_that_is_left_in_peace_drains() {
    for seed in 0..150 {
        let scenario = Dice::new(seed).draining_queue();
        let figures = Figures::of(&scenario);
        let of_queue = |metric| figures.baseline(&format!("queue.q.{metric}"));
        let accepted = figures.baseline("low.succeeded") + figures.baseline("high.succeeded");
        assert_eq!(of_queue("remaining"), 0.0, "{scenario}");
        assert_eq!(of_queue("completed") + of_queue("dead_letters"), accepted, "{scenario}");
    }
}

#[test]
fn no_limit_is_ever_exceeded() {
    for seed in 0..40 {
        let mut dice = Dice::new(seed);
        let (count, burst) = (dice.from(1..20), dice.from(1..10));
        let (limit, allowed) = [
            (format!("kind = 'token-bucket', burst = {burst}"), count + burst),
            (format!("kind = 'nginx', nodelay = true, burst = {burst}"), count + burst + 1),
            ("kind = 'sliding-window', exact = true".to_owned(), count),
            ("kind = 'fixed-window', align = 'first-request'".to_owned(), 2 * count),
        ][seed as usize % 4]
            .clone();
        let scenario = dice.pressing(&format!("{limit}, rate = '{count}/s'"));
        let mut served = trace(&scenario);
        served.retain(|row| row["outcome"] == "served");
        let most = most_within(&served.iter().map(nanos).collect::<Vec<_>>(), 1_000_000_000);
        assert!((count..=allowed).contains(&(most as u32)), "{most} in a second:\n{scenario}");
    }
}

/// `SCENARIOS` says how many.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SCENARIOS").map_or(usual, |count| count.parse().unwrap())
}

/// With `SCENARIOS_OUT`, they are written to that folder.
#[test]
fn the_generator_joins_features_in_pairs() {
    let out = std::env::var_os("SCENARIOS_OUT").map(std::path::PathBuf::from);
    if let Some(out) = &out {
        std::fs::create_dir_all(out.join("inputs")).unwrap();
        for file in std::fs::read_dir(crate::support::repository(plan::INPUTS)).unwrap().flatten() {
            std::fs::copy(file.path(), out.join("inputs").join(file.file_name())).unwrap();
        }
    }
    let mut apart = Vec::new();
    for seed in seeds(500) {
        let (plan, names) = generator::generate(seed);
        let pair = generator::PAIRS[seed as usize % generator::PAIRS.len()];
        if !pair.iter().all(|name| names.contains(name)) {
            apart.push(pair);
        }
        if let Some(out) = &out {
            let text = format!("# {}\n{}", names.join(", "), plan.text_with_inputs_in("inputs"));
            std::fs::write(out.join(format!("{seed:06}.toml")), text).unwrap();
        }
    }
    assert!(apart.len() as u64 <= seeds(500).end / 25, "never joined: {apart:?}");
}

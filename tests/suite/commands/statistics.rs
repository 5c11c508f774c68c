//! Variants share their draws, and intervals cover what they say they cover.

use super::*;
use crate::support::trace;

#[test]
fn an_identical_variant_differs_by_exactly_nothing() {
    let desk = Desk::with(&format!("{FLEET}[variant.twin]\nfleet.agents.size = 200"));
    let noise = "--set 'network={ kind = \"exponential\", mean = \"20ms\" }' --set error_rate=10%";
    desk.run(&format!("run s.toml --only twin {noise} --no-charts"));
    let mut rows = desk.rows("output/s/comparison.csv");
    rows.retain(|row| !row["difference"].is_empty());
    assert!(rows.len() > 30);
    for row in rows {
        assert_eq!((&row["difference"][..], &row["baseline"]), ("0", &row["value"]), "{row:?}");
        assert!(["ci_low", "ci_high"].iter().all(|end| ["0", ""].contains(&&row[*end][..])));
    }
}

#[test]
fn a_retry_policy_moves_no_poisson_first_attempt() {
    let arrivals = trace(
        "duration = '1m'\n[fleet.users]\nsize = 30
         [source.api]\nerror_rate = 0.4\nnetwork = { kind = 'exponential', mean = '20ms' }
         [controller.ask]\nschedule = 'poisson'\nrate = '10/s'\nretry.max_retries = 0
         [variant.eager.controller.ask]
         retry = { backoff = 'exponential', min_delay = '50ms', jitter = 'full', max_retries = 9 }",
    );
    let of = |variant: &str, first: bool| -> Vec<_> {
        let own = |row: &&Row| row["variant"] == variant && (row["attempt"] == "1") == first;
        let cells = |row: &Row| ["time_ns", "instance", "outcome"].map(|cell| row[cell].clone());
        arrivals.iter().filter(own).map(cells).collect()
    };
    assert!(of("baseline", false).is_empty() && of("eager", false).len() > 200);
    assert!(of("baseline", true).len() > 500 && of("baseline", true) == of("eager", true));
}

/// Each seed makes a pair of Poisson sources with known means: 100 requests, of which the
/// baseline fails 20% and the variant 50%. Many independent pairs share a run, to save time.
#[test]
fn intervals_cover_the_truth_95_times_in_100() {
    const SOURCES: usize = 25;
    const SEEDS: usize = 20;
    let source = |n| {
        format!(
            "[source.s{n}]\nnetwork = 0\nerror_rate = 0.2
             [controller.c{n}]\ntarget = 's{n}'\nschedule = 'poisson'\nrate = '10/s'
             retry.max_retries = 0
             [variant.worse.source.s{n}]\nerror_rate = 0.5\n"
        )
    };
    let top = "duration = '10s'\nresolution = '10s'\nreplications = 4\n[fleet.users]\nsize = 1\n";
    let desk = Desk::with(&(top.to_owned() + &(0..SOURCES).map(source).collect::<String>()));
    let truths = [("summary.csv", "baseline", 20.0), ("comparison.csv", "worse", 30.0)];
    let mut covered = [0; 2];
    for seed in 0..SEEDS {
        desk.run(&format!("run s.toml --seed {seed} --no-charts --quiet"));
        for (count, (file, variant, truth)) in covered.iter_mut().zip(truths) {
            let mut rows = desk.rows(&format!("output/s/{file}"));
            rows.retain(|row| row["variant"] == variant && row["metric"].ends_with(".errors"));
            assert_eq!(rows.len(), SOURCES);
            let covers =
                |row: &&Row| (number(row, "ci_low")..=number(row, "ci_high")).contains(&truth);
            *count += rows.iter().filter(covers).count();
        }
    }
    // 475 ± 3 standard deviations. With four replications, a normal interval would cover 428.
    assert!(covered.iter().all(|count| (460..=490).contains(count)), "{covered:?} of 500");
}

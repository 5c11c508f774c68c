//! The scenarios of real fleets: each herd appears, and its fix cures it.
//!
//! The bounds come from the arithmetic beside them, with room for chance, and hold in every
//! replication.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use crate::support::{Desk, Figures, Row, millis, repository};

const BASELINE: &str = "baseline";

impl Figures {
    #[track_caller]
    fn always(&self, variant: &str, metric: &str, range: impl RangeBounds<f64>) {
        let metric_values = self.0.metric(variant, metric).unwrap();
        for value in metric_values.values() {
            let within = value.is_some_and(|value| range.contains(&value));
            assert!(within, "{metric} of {variant} is {value:?}");
        }
    }
}

/// The arrivals of one variant of a file in `scenarios/`.
#[track_caller]
fn arrivals(name: &str, variant: &str, options: &str) -> Vec<Row> {
    let desk = Desk::with(
        &std::fs::read_to_string(repository(&format!("scenarios/{name}.toml"))).unwrap(),
    );
    let ran = desk.attempt(&format!("run s.toml --replications 1 --trace --no-charts {options}"));
    assert!(matches!(ran.status, 0 | 1), "{}", ran.stderr);
    desk.rows("output/s/trace.csv").into_iter().filter(|row| row["variant"] == variant).collect()
}

/// Each retry's attempt number, with the time of the arrival before it and its own, in seconds.
fn retries(arrivals: &[Row]) -> Vec<(u32, f64, f64)> {
    let mut latest = BTreeMap::new();
    let retry = |row: &Row| {
        let (attempt, now) = (row["attempt"].parse::<u32>().unwrap(), millis(row) / 1e3);
        let who = (row["controller"].clone(), row["instance"].clone());
        let (before, then) = latest.insert(who, (attempt, now))?;
        (attempt == before + 1).then_some((attempt, then, now))
    };
    arrivals.iter().filter_map(retry).collect()
}

#[test]
fn a_random_sleep_flattens_the_midnight_spike() {
    let run = Figures::of_example("midnight-renewals", &[("replications", "3")]);
    // 33,000 in 30 s are 1,100 a second, and in 8 minutes 69.
    run.always(BASELINE, "peak_rpm", 33_000.0..=33_000.0);
    run.always(BASELINE, "peak_rps", 1100.0..1350.0);
    run.always("random-sleep", "peak_rps", 69.0..130.0);
    run.always("random-sleep", "succeeded", 33_000.0..=33_000.0);
}

#[test]
fn fractional_sleeps_fill_the_gaps_between_whole_seconds() {
    let run = Figures::of_example("whole-second-sleeps", &[]);
    // A second's 69 requests come in one tenth of it, or 7 in each.
    run.always(BASELINE, "peak_100ms", 65.0..);
    run.always("fractional", "peak_100ms", ..30.0);

    let exact = arrivals("whole-second-sleeps", BASELINE, "--set network=0s --set duration=9m");
    assert_eq!(exact.iter().map(|row| &row["time_ns"]).collect::<BTreeSet<_>>().len(), 480);
}

#[test]
fn leases_clump_by_themselves_unless_they_are_jittered() {
    let first_round = [("warmup", "0s"), ("duration", "10s")];
    // 50 in 100 ms at random times, with a standard deviation of 7.
    Figures::of_example("lease-clumps", &first_round).always(BASELINE, "peak_100ms", ..100.0);

    let run = Figures::of_example("lease-clumps", &[("replications", "2")]);
    run.always(BASELINE, "peak_100ms", 150.0..320.0);
    run.always("jitter", "peak_100ms", ..125.0);
}

#[test]
fn leases_do_not_clump_when_a_slow_write_holds_nobody_up() {
    let apart = [("replications", "1"), ("workers", "unlimited")];
    Figures::of_example("lease-clumps", &apart).always(BASELINE, "peak_100ms", ..100.0);
}

#[test]
fn batches_or_a_jittered_backoff_end_the_reconnect_storm() {
    let run = Figures::of_example("reconnect-storm", &[("replications", "2")]);
    // Only the first second's 400 get in. From then on the backlog is older than the deadline.
    run.always(BASELINE, "unfinished", 9600.0..9650.0);
    run.always(BASELINE, "last_success_s", ..92.0);
    for fix in ["batches", "jittered-backoff"] {
        run.always(fix, "succeeded", 10_000.0..=10_000.0);
    }
    // From 90 s on, 34 batches of 300, 10 s apart.
    run.always("batches", "last_success_s", 420.0..425.0);
    run.always("jittered-backoff", "last_success_s", ..340.0);
}

#[test]
fn a_random_retry_after_serves_the_lasting_herd_and_a_splay_dissolves_it() {
    let run = Figures::of_example("lasting-herd", &[]);
    // 2 a second for 30 s and the backlog's 48 leave about 390 out, and always the same ones.
    run.always(BASELINE, "starved", 385.0..400.0);
    run.always(BASELINE, "success_rate", 0.2..0.23);
    for fix in ["retry-after", "splay"] {
        run.always(fix, "starved", ..=0.0);
        run.always(fix, "failed", ..=0.0);
    }

    let last_round = Figures::of_example("lasting-herd", &[("warmup", "150m")]);
    last_round.always(BASELINE, "peak_rpm", 500.0..);
    last_round.always("retry-after", "peak_rpm", 500.0..);
    last_round.always("splay", "peak_rpm", ..50.0);
}

#[test]
fn rounding_up_stops_the_retries_that_cannot_succeed() {
    let run = Figures::of_example("retry-after-rounded-down", &[]);
    // A queue with fixed service at 40% load waits 67 ms on average: over three round trips.
    run.always(BASELINE, "amplification", 3.5..6.5);
    run.always(BASELINE, "peak_rps", 60.0..);
    run.always("round-up", "amplification", ..2.5);
    run.always("round-up", "peak_rps", ..30.0);

    // With so many clients, few have two calls at once that could be taken for one.
    for (variant, wait) in [(BASELINE, 0.02), ("round-up", 1.02)] {
        let alone = arrivals("retry-after-rounded-down", variant, "--set size=100000");
        let waits: Vec<f64> = retries(&alone).iter().map(|(_, then, now)| now - then).collect();
        let exact = waits.iter().filter(|own| (*own - wait).abs() < 1e-6).count();
        assert!(exact > 500 && exact * 100 >= waits.len() * 99, "{exact} of {}", waits.len());
    }
}

#[test]
fn seeding_the_generator_makes_jitter_work() {
    let run = Figures::of_example("unseeded-jitter", &[]);
    // 2,000 in the 5 s of their start are 400 a second, and in 5 minutes 7.
    run.always(BASELINE, "peak_rps", 400.0..520.0);
    run.always("seeded", "peak_rps", ..30.0);
}

#[test]
fn a_token_for_each_user_ends_the_shared_quota() {
    let run = Figures::of_example("shared-address", &[]);
    // 60 of the 160 requests of each hour.
    run.always(BASELINE, "success_rate", 0.374..0.376);
    run.always("token-per-user", "refused", ..=0.0);
    run.always("token-per-user", "served", 959.0..=960.0);
}

#[test]
fn starmap_fits_one_token_until_the_fleet_doubles() {
    let run = Figures::of_example("starmap-direct", &[]);
    assert!(run.0.passed());
    run.always("twice-the-fleet", "refused", 500.0..);

    // From 4 h to 8 h each instance polls 4 + 1 times, and one of those costs 7 more. Rarely
    // an instance's two controllers tick together, and both pay.
    let round = Figures::of_example("starmap-direct", &[("warmup", "4h"), ("duration", "8h")]);
    round.always(BASELINE, "requests", 4799.0..=4821.0);
}

#[test]
fn starmap_boots_at_five_times_its_steady_rate() {
    let end_of_spread =
        [("size", "12000"), ("keys", "12000"), ("warmup", "10m"), ("duration", "15m")];
    let run = Figures::of_example("starmap-direct", &end_of_spread);
    // In a steady 5 minutes, 1,000 would poll.
    run.always(BASELINE, "source.cycles", 4700.0..5300.0);
}

#[test]
fn starmap_gives_up_within_13_s_and_loses_an_interval() {
    let retries = retries(&arrivals("starmap-direct", "outage", "--only outage"));
    assert!(retries.len() > 100);
    for (attempt, then, now) in retries {
        let wait = now - then - 0.02;
        let longest = [1.0, 3.0, 9.0][attempt as usize - 2];
        assert!((1.0 - 1e-6..longest + 1e-6).contains(&wait), "{wait} before attempt {attempt}");
    }

    let run = Figures::of_example("starmap-direct", &[]);
    run.always(BASELINE, "source.staleness_max_s", 3599.0..3601.0);
    run.always("outage", "source.staleness_max_s", 7199.0..7201.0);
}

#[test]
fn all_whom_github_refused_return_within_five_minutes_of_its_reset() {
    let arrivals = arrivals("starmap-direct", "twice-the-fleet", "--set duration=70m");
    let reset = (millis(&arrivals[0]) / 1e3 + 3600.0).ceil();
    let refused = |row: &&Row| row["outcome"] == "refused" && millis(row) / 1e3 < reset;
    let refusals = arrivals.iter().filter(refused).count();
    let returns: Vec<f64> = retries(&arrivals).iter().map(|(_, _, now)| now - reset).collect();
    assert!(refusals > 300);
    assert_eq!(returns.len(), refusals);
    assert!(returns.iter().all(|after| (0.0..300.1).contains(after)));
    assert!(returns.iter().any(|after| *after > 280.0));
}

#[test]
fn a_central_server_shields_github_and_takes_the_herd_itself() {
    let run = Figures::of_example("starmap-central", &[("replications", "1")]);
    assert!(run.0.passed());
    // 9 polls, 2 or 3 acquisitions, and 7 more requests for each of 2 catalogs.
    run.always(BASELINE, "github.requests", 25.0..=26.0);
    run.always(BASELINE, "central.peak_rps", 10_000.0..=10_000.0);
    // 16 workers at 20 ms serve 10,000 fetches in 12.5 s.
    run.always(BASELINE, "fetch.version_lag_max_s", 12.5..12.6);
    run.always("spread-fetch", "central.peak_rps", ..500.0);
    run.always("spread-fetch", "fetch.version_lag_max_s", 299.0..301.0);
    // The longest wait is 15 minutes, and the outage lasts 20.
    run.always(BASELINE, "source_stream.latency_max_s", 1200.0..2101.0);
}

#[test]
fn followers_poll_only_while_their_stream_is_down() {
    let arrivals = arrivals("starmap-central", BASELINE, "--set followers.size=200");
    let of = |name: &'static str| arrivals.iter().filter(move |row| row["controller"] == name);
    let reopened: BTreeMap<_, _> =
        of("source_stream").map(|row| (&row["instance"], millis(row))).collect();
    let polls: Vec<_> = of("source_poll").filter(|row| row["attempt"] == "1").collect();
    assert!(polls.len() >= 200, "each has a tick within 20 minutes");
    for poll in polls {
        assert!((5.0 * 3.6e6..reopened[&poll["instance"]] + 20.0).contains(&millis(poll)));
    }
}

#[test]
fn in_one_outage_each_preset_saves_the_calls_that_its_retries_outlast() {
    let run = Figures::of_example("client-presets", &[("replications", "1")]);
    // Of 100 calls a second, those fail whose last attempt still falls within the 30 s.
    for (variant, span) in [
        (BASELINE, 1.0 + 2.0 + 3.5),
        ("botocore-1-40", 0.5 + 1.0),
        ("botocore-1-45", 0.075),
        ("client-go", 0.0),
        ("envoy", 0.012),
        ("go-retryablehttp", 15.0),
        ("grpc", 15.0),
        ("kitex", 0.0),
        ("kitex-backup", 0.0),
        ("polly", 6.0),
        ("urllib3", 0.0),
    ] {
        let expected: f64 = 100.0 * (30.0 - span);
        let chance = 5.0 * expected.sqrt();
        run.always(variant, "failed", expected - chance..expected + chance);
    }
    for variant in ["cenkalti", "grpc-connect"] {
        run.always(variant, "failed", ..=0.0);
        run.always(variant, "peak_rps", 650.0..);
    }
}

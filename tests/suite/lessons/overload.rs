//! The lessons of `docs/overload.md`.

use super::{assert_near, lesson};

#[test]
fn a_retry_storm_outlives_its_trigger() {
    let run = lesson("retry-storm", 4);
    for storm in ["no-budget", "backoff-only"] {
        assert_eq!(run.mean(storm, "recovered"), 0.0);
        assert_near(run.mean(storm, "peak_rpm"), 3.0 * 60.0 * 60.0, 0.06);
    }
    // The backlog grows at load - 25/s for 20 s, and drains at 100/s - load until the wait is 2 s.
    let load = 60.0 / 0.9;
    let too_late = 20.0 * (load - 25.0) - 2.0 * 100.0;
    // The retries then stop, and the last 200 drain at 100/s - 60/s.
    assert_near(run.baseline("recovery_s"), too_late / (100.0 - load) + 200.0 / 40.0, 0.3);
    assert_eq!(run.mean("short-backlog", "recovered"), 1.0);
    assert!(run.mean("short-backlog", "recovery_s") < 5.0);
}

#[test]
fn the_rate_rule_trips_last_but_only_for_the_outage() {
    let run = lesson("trip-rules", 10);
    // Half of a 10 s window has failed after t seconds, where t + 0.1 × (10 - t) = 5.
    let to_trip = 4.0 / 0.9;
    assert_near(run.baseline("timeouts"), 50.0 * (to_trip + 0.5), 0.15);
    assert!(run.baseline("short_circuited") < 50.0 * 35.0);
    for hasty in ["consecutive", "threshold"] {
        assert!(run.mean(hasty, "timeouts") < run.baseline("timeouts") / 2.0);
        assert!(run.mean(hasty, "short_circuited") > 1.5 * run.baseline("short_circuited"));
    }
}

#[test]
fn one_probe_at_a_time_prevents_a_stampede() {
    let run = lesson("half-open-stampede", 3);
    // A timeout's worth of calls is in flight when a breaker learns; each needs five to trip.
    let wave = 200.0 * 2.0;
    let first_trip = wave + 20.0 * 4.0;
    let rounds = (120.0 - 2.5) / (10.0 + 2.0);
    assert_near(run.baseline("timeouts"), first_trip + 20.0 * rounds, 0.1);
    for unlimited in ["stampede", "jitter-only"] {
        assert_near(run.mean(unlimited, "timeouts"), first_trip + wave * rounds, 0.1);
    }
}

#[test]
fn retries_multiply_down_a_chain() {
    let run = lesson("chain-amplification", 3);
    for (variant, factor) in [("baseline", 3.0), ("every-layer", 27.0), ("chain-stop", 7.0)] {
        let calls_in_outage = run.mean(variant, "click.cycles") / 3.0;
        assert_near(run.mean(variant, "db.errors") / calls_in_outage, factor, 0.07);
    }
}

#[test]
fn a_late_backup_cuts_the_tail_and_an_early_one_overloads() {
    let run = lesson("tail-latency", 2);
    let round_trip = 0.002;
    assert_near(run.mean("no-backup", "latency_p99_s"), 0.5 + round_trip, 0.02);
    assert_near(run.baseline("latency_p99_s"), 0.1 + 0.02 + round_trip, 0.02);
    assert_near(run.baseline("amplification"), 1.02, 0.003);
    assert_near(run.mean("too-early", "amplification"), 2.0, 0.001);
    assert!(run.mean("too-early", "latency_p50_s") > 1.0);
}

#[test]
fn a_deep_check_turns_a_slowdown_into_an_outage() {
    let run = lesson("deep-health-check", 2);
    assert_eq!(run.baseline("false_downs"), 0.0);
    assert_eq!(run.mean("deep", "false_downs"), 10.0);
    // Out from the timeout of the third check, at 71 s, to the first good check, at 120 s.
    assert_near(run.mean("deep", "click.success_rate"), 1.0 - 49.0 / 180.0, 0.015);
    assert_eq!(run.mean("deep-with-panic", "false_downs"), 10.0);
    assert_eq!(run.mean("deep-with-panic", "click.success_rate"), 1.0);
}

#[test]
fn five_backoffs_rank_as_in_the_simulator_of_aws() {
    let run = lesson("aws-backoffs", 50);
    // Writes, and seconds to the last success, from AWS's own simulator.
    for (variant, attempts, seconds) in [
        ("baseline", 796.0, 4.97),
        ("no-backoff", 2421.0, 2.03),
        ("no-jitter", 1867.0, 64.1),
        ("equal-jitter", 813.0, 6.69),
        ("decorrelated", 1004.0, 4.59),
    ] {
        assert_near(run.mean(variant, "attempts"), attempts, 0.03);
        assert_near(run.mean(variant, "last_success_s"), seconds, 0.1);
    }
}

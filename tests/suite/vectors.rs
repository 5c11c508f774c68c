//! The public `pacing` rules against inputs and outputs of Starmap's and Kitex's own code.

use std::time::Duration;

use fleetsim::pacing::*;

use crate::support::{Row, repository, rows};

fn vectors(name: &str, count: usize) -> Vec<Row> {
    let found = rows(&repository(&format!("tests/data/vectors/{name}.csv")));
    assert_eq!(found.len(), count);
    found
}

fn cell<T: std::str::FromStr<Err: std::fmt::Debug>>(row: &Row, column: &str) -> T {
    row[column].parse().unwrap()
}

fn nanos(row: &Row, column: &str) -> Duration {
    Duration::from_nanos(cell(row, column))
}

fn millis(row: &Row, column: &str) -> Duration {
    Duration::from_millis(cell(row, column))
}

#[test]
fn phases_and_offsets_are_starmaps() {
    for row in vectors("starmap_phase", 132) {
        let identity = Identity::new(&row["instance"], &row["controller"], &row["source"]).unwrap();
        let (interval, phase) = (nanos(&row, "interval_ns"), nanos(&row, "phase_ns"));
        assert_eq!(identity.stable_phase(interval), Ok(phase), "{row:?}");
        assert_eq!(identity.startup_offset(interval), phase, "{row:?}");
    }
}

#[test]
fn retry_delays_are_starmaps() {
    for row in vectors("starmap_backoff", 108) {
        let policy = RetryPolicy::new(nanos(&row, "min_delay_ns"), nanos(&row, "max_delay_ns"), 3);
        let next = policy.unwrap().next_delay(nanos(&row, "previous_ns"), cell(&row, "random"));
        assert_eq!(next, nanos(&row, "next_ns"), "{row:?}");
    }
}

#[test]
fn waits_after_a_refusal_are_starmaps() {
    for row in vectors("starmap_not_before", 24) {
        let boundary = Some(nanos(&row, "boundary_ns")).filter(|time| !time.is_zero());
        let time =
            not_before(nanos(&row, "now_ns"), boundary, NOT_BEFORE_JITTER, cell(&row, "random"));
        assert_eq!(time, nanos(&row, "not_before_ns"), "{row:?}");
    }
}

#[test]
fn settings_that_starmap_refuses_are_refused() {
    let second = Duration::from_secs(1);
    assert!(Identity::new("", "poll", "api").is_err());
    assert!(Identity::new("host", "", "api").is_err());
    assert!(Identity::new("host", "poll", "").unwrap().stable_phase(Duration::ZERO).is_err());
    assert!(RetryPolicy::new(Duration::ZERO, second, 3).is_err());
    assert!(RetryPolicy::new(2 * second, second, 3).is_err());
}

fn breaker_policy(case: &Row) -> Result<BreakerPolicy, Error> {
    let trip = match case["trip"].as_str() {
        "consecutive" => Trip::Consecutive(cell(case, "threshold")),
        "threshold" => Trip::Threshold(cell(case, "threshold")),
        _ => Trip::Rate { error_rate: cell(case, "rate"), min_samples: cell(case, "min_samples") },
    };
    let buckets = cell(case, "buckets");
    BreakerPolicy::new(trip)?
        .with_window(millis(case, "bucket_ms") * buckets, buckets)?
        .with_open_for(millis(case, "cooling_ms"), Duration::ZERO)
        .with_probes(millis(case, "detect_ms"), None, cell(case, "half_open_successes"))
}

#[test]
fn the_breaker_follows_kitexs_traces() {
    let (trace, mut followed) = (vectors("kitex_breaker_trace", 401), 0);
    for case in vectors("kitex_breaker_cases", 17) {
        let (policy, mut breaker) = (breaker_policy(&case).unwrap(), Breaker::default());
        assert_eq!(policy == BreakerPolicy::default(), case["case"] == "kitex_default");
        for row in trace.iter().filter(|row| row["case"] == case["case"]) {
            let now = millis(row, "at_ms");
            match row["op"].as_str() {
                "allow" => {
                    assert_eq!(breaker.allow(&policy, now), row["allowed"] == "true", "{row:?}")
                }
                "succeed" => breaker.succeeded(&policy, now),
                _ => breaker.failed(&policy, now, 0.5),
            }
            let expected = match row["state_after"].as_str() {
                "closed" => BreakerState::Closed,
                "open" => BreakerState::Open,
                _ => BreakerState::HalfOpen,
            };
            assert_eq!(breaker.state(), expected, "{row:?}");
            followed += 1;
        }
    }
    assert_eq!(followed, 401);
}

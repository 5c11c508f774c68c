//! The lessons of `docs/services.md`.

use super::{assert_near, lesson};

#[test]
fn only_coalescing_saves_the_database_from_both_an_expiry_and_a_flush() {
    let run = lesson("cache-stampede", 1);
    for safe in ["baseline", "coalesce"] {
        // No key is fetched twice at once, nor more than once in each minute and after the flush.
        assert!(run.mean(safe, "db.peak_backlog") < 500.0);
        assert!(run.mean(safe, "db.requests") <= 7.0 * 500.0);
        assert_eq!(run.mean(safe, "get.success_rate"), 1.0);
    }
    assert!(
        run.baseline("get.latency_p99_s") < 0.03 && run.mean("coalesce", "get.latency_p99_s") > 0.1
    );
    for collapsing in ["plain", "jitter", "stale"] {
        assert_eq!(run.mean(collapsing, "recovered"), 0.0);
    }
    assert!(run.mean("stale", "get.success_rate") > run.mean("plain", "get.success_rate"));
}

#[test]
fn a_slow_service_must_be_optional_timed_and_pooled() {
    let run = lesson("checkout", 1);
    // It is slow for a third of the run.
    for failing in ["none", "optional", "timeout", "pool"] {
        assert_near(run.mean(failing, "buy.success_rate"), 2.0 / 3.0, 0.04);
    }
    assert_near(run.baseline("buy.latency_p99_s"), 0.02 + 0.2 + 0.09, 0.002);
    assert_near(run.mean("optional-pool", "buy.latency_p99_s"), 0.02 + 2.02 + 0.09, 0.002);
    // Ten slots that are freed every 200 ms start 50 calls a second, which take 2 s each.
    assert_near(run.baseline("advice.peak_concurrency"), 100.0, 0.05);
    assert!(run.mean("optional-timeout", "advice.peak_concurrency") > 200.0);
}

#[test]
fn a_quorum_or_a_backup_cuts_the_tail_of_a_fan_out() {
    let run = lesson("search-shards", 2);
    let slow = |variant| (run.mean(variant, "query.latency_mean_s") - 0.014) / 0.99;
    let none = 0.99_f64.powi(50);
    assert_near(slow("wait-for-all"), 1.0 - none, 0.05);
    assert_near(slow("quorum-49"), 1.0 - none - 50.0 * none / 99.0, 0.12);
    assert_near(run.mean("quorum-47", "query.latency_p99_s"), 0.014, 0.002);
    assert_near(run.baseline("query.latency_p99_s"), 0.034, 0.002);
    assert_near(run.baseline("shards.amplification"), 1.01, 0.001);
}

#[test]
fn clients_that_find_their_own_rate_leave_room_for_the_light_ones() {
    let run = lesson("adaptive-clients", 2);
    for variant in ["baseline", "fixed-retries", "aws", "throttle"] {
        assert_near(run.mean(variant, "served"), 100.0 * 360.0, 0.01);
    }
    assert_near(run.mean("fixed-retries", "light.success_rate"), 100.0 / 220.0, 0.05);
    assert_near(run.mean("throttle", "mean_rps"), 2.0 * 100.0, 0.03);
    assert!(
        run.mean("aws", "light.success_rate") > 0.95 && run.baseline("light.success_rate") > 0.99
    );
}

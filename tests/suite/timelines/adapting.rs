//! Pools, paces that adapt, throttles, shared hints, concurrent retries and channels.

use super::*;

const POOL: &str = r#"
    fleet.f.size = 4
    source.api.service_time = "1s"
    controller.c = { pool = { size = 2, per = "fleet" }, retry.max_retries = 0 }
"#;

#[test]
fn a_request_waits_for_a_slot_and_its_timeout_runs_from_then() {
    run(&[POOL, "controller.c.timeout = '1500ms'"])
        .arrive_at(&[0, 0, 1000, 1000])
        .has("succeeded", 4)
        .has("pool_wait_mean_s", 0.5);
    run(&[POOL, "controller.c.timeout = '300ms'"]).arrive_at(&[0, 0, 300, 300]).has("timeouts", 4);
}

#[test]
fn a_wait_that_runs_out_is_an_attempt_that_feeds_the_breaker_and_is_retried() {
    let impatient = "controller.c.pool.wait = '400ms'";
    run(&[POOL, impatient])
        .arrive_at(&[0, 0])
        .has("attempts", 4)
        .has("pool_timeouts", 2)
        .has("timeouts", 0)
        .has("failed_latency_p99_s", 0.4);
    let retry = "controller.c.retry = { backoff = 'fixed', min_delay = '2s', max_retries = 1 }";
    run(&[POOL, impatient, retry]).arrive_at(&[0, 0, 2400, 2400]);
    run(&[POOL, impatient, retry, "controller.c.breaker = { trip = 'consecutive', errors = 1 }"])
        .has("breaker_opens", 2)
        .has("short_circuited", 2);
}

#[test]
fn a_slot_is_returned_by_a_restart_a_deadline_and_between_requests() {
    run(&[POOL, "event.e = { kind = 'restart', at = '500ms', state = 'keep' }"])
        .arrive_at(&[0, 0, 500, 500, 1500, 1500]);
    run(&[POOL, "controller.c = { schedule = 'ticker', interval = '6s', deadline = '500ms' }"])
        .arrive_at(&[0, 0, 6000, 6000]);
    run(&[POOL, "controller.c.requests = 2"])
        .arrive_at(&[0, 0, 1000, 1000, 2000, 2000, 3000, 3000]);
}

#[test]
fn a_larger_pool_takes_up_its_line_at_once() {
    run(&[POOL, "event.e = { kind = 'change', at = '300ms', set.controller.c.pool.size = 3 }"])
        .arrive_at(&[0, 0, 300, 1000]);
}

#[test]
fn a_pool_that_adapts_grows_with_each_reply_and_shrinks_on_a_refusal() {
    let batch = r#"
        duration = "2500ms"
        fleet.f.size = 9
        controller.c = { schedule = "batch", jobs = 99, pool = { adapt = "aimd", max = 3 } }
    "#;
    run(&[POOL, batch]).arrive_at(&[0, 0, 1000, 1000, 1000, 2000, 2000, 2000]);
    let refusing =
        "source.api.network = '500ms'\nevent.e = { kind = 'outage', mode = 'refuse', at = '0s' }";
    run(&[POOL, batch, refusing]).arrive_at(&[500, 500, 1500]);
}

#[test]
fn aimd_cuts_once_for_a_spell_of_refusals_and_climbs_back() {
    // The rate is 2 from 0 s on, and 3 from 1 s after the last refusal, at 500 ms.
    let ran = run(&[r#"
        duration = "2s"
        event.e = { kind = "outage", mode = "refuse", at = "0s", lasts = "600ms" }
        [controller.c]
        schedule = "batch"
        jobs = 99
        retry.max_retries = 0
        pace = { adapt = "aimd", rate = "4/s" }
    "#]);
    let millis: Vec<f64> = ran.times().into_iter().map(f64::round).collect();
    assert_eq!(millis, [0.0, 500.0, 1000.0, 1500.0, 1833.0]);
}

#[test]
fn aws_holds_nothing_back_until_the_first_refusal() {
    let aws = r#"
        source.api.network = "50ms"
        controller.c = { schedule = "batch", jobs = 999, retry.max_retries = 0, pace.adapt = "aws" }
    "#;
    run(&[aws]).has("requests", 100);
    // Refusals alone bring it to its least rate, of one in 2 s.
    let times =
        run(&[aws, "duration = '30s'\nevent.e = { kind = 'outage', mode = 'refuse', at = '2s' }"])
            .times();
    assert!((times[times.len() - 1] - times[times.len() - 2] - 2000.0).abs() < 1e-3, "{times:?}");
}

#[test]
fn a_throttle_that_is_never_answered_well_lets_about_the_harmonic_sum_pass() {
    // Attempt n + 1 passes with the chance 1 / (n + 1).
    let ran = run(&[r#"
        fleet.f.size = 400
        source.api.error_rate = 1
        controller.c = { schedule = "ticker", interval = "1s", retry.max_retries = 0, throttle = {} }
    "#]);
    let (sent, harmonic) =
        (ran.times().len() as f64, (1..=10).map(|n| 1.0 / f64::from(n)).sum::<f64>());
    assert!((sent - 400.0 * harmonic).abs() < 4.0 * 24.0, "{sent}");
    ran.has("short_circuited", 4000.0 - sent).has("failed", 4000);
}

const HINTED: &str = r#"
    controller.c = { schedule = "ticker", interval = "1s", retry = { backoff = "none", max_retries = 0 } }
    event.e = { kind = "outage", mode = "refuse", retry_after = "2500ms", at = "1s", lasts = "1ms" }
    duration = "6s"
"#;

#[test]
fn a_hint_holds_back_later_cycles_though_no_retry_follows() {
    let scope = "controller.c.retry.hint_scope = 'instance'";
    run(&[HINTED, scope]).arrive_at(&[0, 1000, 3500, 4000, 5000]);
    run(&[HINTED, scope, "controller.c.retry.hint_margin = '1s'"])
        .arrive_at(&[0, 1000, 4500, 5000]);
    run(&[HINTED, scope, "controller.c.retry.while_held = 'drop'"])
        .arrive_at(&[0, 1000, 4000, 5000])
        .has("short_circuited", 2);
    run(&[HINTED, scope, "event.r = { kind = 'restart', at = '2500ms', state = 'keep' }"])
        .arrive_at(&[0, 1000, 2500, 3500, 4500, 5500]);
}

#[test]
fn a_hint_that_is_too_long_ends_the_cycle() {
    let patient =
        "controller.c.retry = { max_retries = 1, long_hint = 'give-up', max_hint = '2500ms' }";
    run(&[HINTED, patient]).arrive_at(&[0, 1000, 3500, 4000, 5000]);
    run(&[HINTED, patient, "controller.c.retry.max_hint = '2s'"])
        .has("failed", 1)
        .has("requests", 6);
}

#[test]
fn a_retry_holds_its_place_from_the_decision_until_its_answer() {
    // Four calls fail at 1 s, and one is retried from 2 s to 3 s. A fifth fails at 2.5 s, a sixth at 3.5 s.
    run(&[r#"
        fleet = { f.size = 4, g = { size = 1, boot_at = "1500ms" }, h = { size = 1, boot_at = "2500ms" } }
        controller.c.retry.max_retries = 0
        controller.d = { fleet = "g", target = "api", schedule = "once", retry.max_retries = 0 }
        controller.e = { fleet = "h", target = "api", schedule = "once", retry.max_retries = 0 }
        source.db = { network = "0s", service_time = "1s", error_rate = 1 }
        source.api.call.retry = { backoff = "fixed", max_retries = 1, budget = { kind = "concurrent", max = 1 } }
    "#])
    .reach("db", &[0, 0, 0, 0, 1500, 2000, 2500, 4500]);
}

#[test]
fn a_channel_fails_calls_locally_until_its_own_backoff_has_passed() {
    let closed = r#"
        event.e = { kind = "outage", mode = "unreachable", at = "0s", lasts = "4s" }
        [controller.c]
        schedule = "ticker"
        interval = "500ms"
        retry.max_retries = 0
        channel = { growth = 2, jitter = "none" }
    "#;
    run(&[closed])
        .arrive_at(&[0, 1000, 3000, 7000, 7500, 8000, 8500, 9000, 9500])
        .has("attempts", 20);
    // With no calls it has tried at 1 s and 3 s all the same.
    run(&[closed, "controller.c.interval = '3300ms'"]).arrive_at(&[0, 3300, 9900]);
}

#[test]
fn a_channel_stays_up_while_another_node_is_reachable() {
    run(&[r#"
        source.api.nodes = 2
        event.e = { kind = "outage", mode = "unreachable", at = "0s", nodes_down = 1 }
        controller.c = { schedule = "ticker", interval = "500ms", retry.max_retries = 0, channel = {} }
    "#])
    .has("source.api.requests", 20)
    .has("succeeded", 10);
}

#[test]
fn an_attempt_that_is_never_sent_takes_no_nodes_turn() {
    // Every 2 s one request leaves and one runs out in the pool. The first node hangs.
    run(&[r#"
        fleet.f = { size = 2, running = true }
        duration = "8s"
        source.api = { nodes = 2, service_time = "1s" }
        event.e = { kind = "outage", mode = "hang", at = "0s", nodes_down = 1 }
        controller.c = { schedule = "aligned", interval = "2s", timeout = "1500ms", retry.max_retries = 0 }
    "#, "controller.c.pool = { size = 1, wait = '100ms', per = 'fleet' }"])
    .has("pool_timeouts", 4)
    .has("succeeded", 2);
}

#[test]
fn a_wait_for_the_pool_runs_out_before_a_reply_of_the_same_instant_frees_a_slot() {
    run(&[r#"
        replications = 20
        fleet.f.size = 10
        source.api.service_time = "1s"
        controller.c = { pool = { size = 2, per = "fleet", wait = "2s" }, retry.max_retries = 0 }
    "#])
    .has("pool_timeouts", 6);
}

#[test]
fn a_pool_that_adapts_goes_on_from_a_new_size() {
    let run = run(&[r#"
        fleet.f.size = 50
        source.api.service_time = "1s"
        controller.c = { schedule = "batch", jobs = 1000, pool = { size = 20, adapt = "aimd", per = "fleet", max = 20 } }
        event.e = { kind = "change", at = "5500ms", set.controller.c.pool.size = 2 }
    "#]);
    // Each of the 20 replies at 6 s adds 1 for as long as half of the pool is in use, which is 13 of them.
    let sent = |at: f64| run.times().iter().filter(|time| **time == at).count();
    assert_eq!((sent(5000.0), sent(6000.0)), (20, 15));
}

//! Requests that differ in cost.

use super::*;

#[test]
fn a_limit_admits_a_request_only_if_its_whole_cost_fits() {
    let dear = r#"
        controller.c = { schedule = "ticker", interval = "1s", request_cost = 3, retry.max_retries = 0 }
        source.api.limit.l.counts = "cost"
    "#;
    run(&[dear, r#"source.api.limit.l = { kind = "token-bucket", rate = "2/s", burst = 4 }"#])
        .end_as("served", &[0, 1000, 3000, 4000, 6000, 7000, 9000])
        .has("cost", 30)
        .has("cost_served", 21)
        .has("peak_cost_1s", 3)
        .has("peak_cost_1m", 30);
    run(&[dear, r#"source.api.limit.l = { kind = "fixed-window", rate = "8/4s" }"#])
        .end_as("served", &[0, 1000, 4000, 5000, 8000, 9000]);
    let log = r#"source.api.limit.l = { kind = "sliding-window", rate = "8/3s", exact = true }"#;
    run(&[dear, log]).end_as("refused", &[2000, 5000, 8000]);
}

#[test]
fn a_hint_says_when_this_request_would_pass() {
    run(&[r#"
        controller.c = { schedule = "ticker", interval = "1s", request_cost = 4, retry.backoff = "none" }
        source.api.limit.l = { kind = "token-bucket", rate = "1/s", burst = 4, counts = "cost" }
    "#])
    .arrive_at(&[0, 1000, 4000, 5000, 8000, 9000]);
}

#[test]
fn what_is_dearer_than_the_allowance_is_refused_with_no_hint_and_waits_at_a_pace() {
    run(&[r#"
        controller.c = { request_cost = 5, retry = { backoff = "fixed", min_delay = "100ms", max_retries = 2 } }
        source.api.limit.l = { kind = "token-bucket", rate = "1/s", burst = 2, counts = "cost" }
    "#])
    .end_as("refused", &[0, 100, 200]);
    run(&[
        r#"
        controller.c = { schedule = "batch", jobs = 2, request_cost = 5 }
    "#,
        r#"controller.c.pace = { rate = "1/s", burst = 2, counts = "cost" }"#,
    ])
    .arrive_at(&[3000, 8000]);
}

#[test]
fn service_time_grows_with_a_cost_that_goes_down_the_chain() {
    run(&[r#"
        controller.c.request_cost = 3
        source.api = { service_time = "1s", service_time_per_cost = "500ms", call.target = "db" }
        source.db = { network = "0s", service_time_per_cost = "1s" }
    "#])
    .reach("db", &[2500])
    .has("db.cost", 3)
    .has("controller.c.latency_max_s", 5.5);
}

#[test]
fn a_cycle_keeps_its_cost_through_its_retries() {
    let ran = run(&[r#"
        source.api.error_rate = 1
        [controller.c]
        request_cost = { kind = "uniform", min = 1, max = 100 }
        retry = { backoff = "fixed", min_delay = "1s", max_retries = 2 }
    "#]);
    let costs = ran.column("cost");
    assert_eq!(costs, [costs[0]; 3]);
}

#[test]
fn a_request_that_meets_a_new_version_has_the_cost_on_change() {
    let ran = run(&[r#"
        controller.c = { schedule = "ticker", interval = "2s", request_cost_on_change = 10 }
        event.e = { kind = "publish", at = "3s" }
    "#]);
    assert_eq!(ran.column("cost"), ["10", "1", "10", "1", "1"]);
    ran.has("version_lag_max_s", 1);
}

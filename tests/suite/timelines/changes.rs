//! Settings that change in mid-run, and sources that adapt.

use super::*;

const TICKER: &str =
    r#"controller.c = { schedule = "ticker", interval = "1s", retry.max_retries = 0 }"#;

#[test]
fn the_pending_tick_comes_one_new_interval_after_the_last_or_at_once() {
    let slower =
        r#"event.e = { kind = "change", at = "1500ms", set.controller.c.interval = "3s" }"#;
    run(&[TICKER, slower]).arrive_at(&[0, 1000, 4000, 7000]);
    run(&[TICKER, slower, r#"event.e.lasts = "5s""#])
        .arrive_at(&[0, 1000, 4000, 6500, 7500, 8500, 9500]);
    run(&[TICKER, slower, "controller.c.schedule = 'sleep'\nsource.api.service_time = '200ms'"])
        .arrive_at(&[0, 1200, 4400, 7600]);
}

#[test]
fn a_tick_that_is_due_at_the_instant_of_a_change_runs() {
    run(&[r#"
        controller.c = { schedule = "aligned", interval = "2s" }
        event.e = { kind = "change", at = "4s", set.controller.c.interval = "3s" }
    "#])
    .arrive_at(&[2000, 4000, 6000, 9000]);
}

#[test]
fn a_running_cycle_ends_under_its_old_settings() {
    run(&[r#"
        source.api.error_rate = 1
        controller.c = { schedule = "ticker", interval = "5s", retry = { backoff = "fixed", min_delay = "1s", max_retries = 2 } }
        event.e = { kind = "change", at = "500ms", set.controller.c.retry.min_delay = "2s" }
    "#])
    .arrive_at(&[0, 1000, 2000, 5000, 7000, 9000]);
}

#[test]
fn changes_stack_and_each_is_undone_by_itself() {
    let ran = run(&[
        TICKER,
        r#"
        duration = "6s"
        event.late = { kind = "change", at = "2s", lasts = "1s", set.controller.c.request_cost = 3 }
        event.early = { kind = "change", at = "1s", lasts = "4s", set.controller.c.request_cost = 2 }
    "#,
    ]);
    assert_eq!(ran.column("cost"), ["1", "2", "3", "2", "2", "1"]);
}

#[test]
fn a_larger_share_includes_the_smaller() {
    let ran = run(&[
        TICKER,
        r#"
        duration = "3s"
        fleet.f.size = 30
        event.first = { kind = "change", at = "500ms", share = "25%", set.controller.c.request_cost = 2 }
        event.second = { kind = "change", at = "1500ms", share = "50%", set.controller.c.request_cost = 3 }
    "#,
    ]);
    assert_eq!(ran.times_of("cost", "2"), [1000.0; 8]);
    assert_eq!(ran.times_of("cost", "3"), [2000.0; 15]);
}

#[test]
fn a_canary_lies_between_the_changes_before_and_after_it() {
    let ran = run(&[
        TICKER,
        r#"
        duration = "6s"
        fleet.f.size = 4
        event.all = { kind = "change", at = "500ms", set.controller.c.request_cost = 2 }
        event.canary = { kind = "change", at = "1500ms", share = "25%", lasts = "3s", set.controller.c.request_cost = 3 }
        event.brief = { kind = "change", at = "2100ms", over = "800ms", lasts = "1s", set.controller.c.request_cost = 4 }
    "#,
    ]);
    assert_eq!(ran.times_of("cost", "3"), [2000.0, 4000.0]);
    assert_eq!(ran.times_of("cost", "4"), [3000.0; 4]);
    assert_eq!(ran.times_of("cost", "2").len(), 4 + 3 + 3 + 4);
}

#[test]
fn a_limit_keeps_what_it_has_counted() {
    run(&[
        TICKER,
        r#"
        source.api.limit.l = { kind = "fixed-window", rate = "3/10s" }
        event.e = { kind = "change", at = "1500ms", set.source.api.limit.l.rate = "4/10s" }
    "#,
    ])
    .end_as("served", &[0, 1000, 2000, 3000]);
}

#[test]
fn a_limit_and_a_pace_can_be_switched_on_and_off() {
    let spell = r#"event.e = { kind = "change", at = "2s", lasts = "3s" }"#;
    let shed = r#"event.e.set.source.api.limit.shed = { kind = "random", share = "100%" }"#;
    run(&[TICKER, spell, shed]).end_as("refused", &[2000, 3000, 4000]).has("shed.refused", 3);
    run(&[
        TICKER,
        spell,
        "controller.c.pace.rate = '1/4s'\nevent.e.set.controller.c.pace = false",
        "event.e.lasts = '5s'",
    ])
    .arrive_at(&[0, 2000, 3000, 4000, 5000, 6000, 7000]);
}

#[test]
fn more_workers_take_up_the_backlog_at_once() {
    run(&[r#"
        fleet.f.size = 3
        source.api = { workers = 1, service_time = "2s" }
        event.e = { kind = "change", at = "1s", set.source.api.workers = 3 }
    "#])
    .has("last_success_s", 3);
}

#[test]
fn a_publication_can_repeat() {
    run(&[r#"
        controller.c = { schedule = "ticker", interval = "2s", requests_on_change = 2 }
        event.e = { kind = "publish", at = "3s", every = "4s" }
    "#])
    .arrive_at(&[0, 0, 2000, 4000, 4000, 6000, 8000, 8000]);
}

#[test]
fn a_request_that_has_waited_too_long_is_refused_then() {
    run(&[r#"
        fleet.f.size = 3
        source.api = { workers = 1, service_time = "2s", backlog.max_wait = "3s" }
        controller.c.retry = { backoff = "fixed", min_delay = "4s" }
    "#])
    .arrive_at(&[0, 0, 0, 7000])
    .has("refused", 1);
}

#[test]
fn codel_sheds_after_a_whole_interval_of_long_waits() {
    // The intervals begin at 0, 300 and 600 ms. Only the second has no short wait.
    run(&[r#"
        fleet.f.size = 10
        source.api = { workers = 1, service_time = "100ms", backlog.codel = { target = "50ms", interval = "250ms" } }
        controller.c.retry.max_retries = 0
    "#])
    .has("served", 7)
    .has("refused", 3);
}

#[test]
fn a_new_node_is_paid_for_at_once_and_works_after_its_startup() {
    // It is ordered at 1 s, works from 3 s on, and is as busy as the first.
    run(&[r#"
        fleet.f.size = 2
        controller.c = { schedule = "batch", jobs = 100 }
        [source.api]
        workers = 1
        service_time = "1s"
        balance = "least-busy"
        autoscale = { max = 2, utilization = "50%", every = "1s", startup = "2s" }
    "#])
    .has("node_seconds", 19)
    .has("peak_nodes", 2)
    .has("utilization", 1);
}

#[test]
fn a_new_pace_holds_for_those_in_line() {
    let line = r#"
        fleet.f.size = 5
        controller.c.pace = { rate = "1/s", per = "fleet" }
        event.e = { kind = "change", at = "1500ms" }
    "#;
    let change = |to: &str| run(&[line, &format!("event.e.set.controller.c.pace{to}")]);
    // Half a slot is paid for by then.
    change(".rate = '10/s'").arrive_at(&[0, 1000, 1550, 1650, 1750]);
    change(".rate = '1/2s'").arrive_at(&[0, 1000, 2500, 4500, 6500]);
    change(" = false").arrive_at(&[0, 1000, 1500, 1500, 1500]);
    change(".per = 'instance'").arrive_at(&[0, 1000, 1500, 1500, 1500]);
    run(&[r#"
        fleet.f.size = 4
        source.api.call = { target = "db", pace.rate = "1/s" }
        source.db.network = "0s"
        event.e = { kind = "change", at = "1s", set.source.api.call.pace.rate = "10/s" }
    "#])
    .reach("db", &[0, 1000, 1100, 1200]);
}

#[test]
fn a_smaller_burst_for_a_while_makes_no_tokens() {
    run(&[
        TICKER,
        r#"
        source.api.limit.l = { kind = "token-bucket", rate = "1/h", burst = 3 }
        event.e = { kind = "change", at = "4s", lasts = "1s", set.source.api.limit.l.burst = 1 }
    "#,
    ])
    .end_as("served", &[0, 1000, 2000]);
}

use super::run;

/// Requests a, b and c come at 0, 100 and 200 ms to one worker, which then calls `next`.
const THREE: &str = r#"
    fleet.b = { size = 1, names = "b", boot_at = "100ms" }
    fleet.c = { size = 1, names = "c", boot_at = "200ms" }
    controller.c.retry.max_retries = 0
    controller.second = { fleet = "b", target = "api", schedule = "once", retry.max_retries = 0 }
    controller.third = { fleet = "c", target = "api", schedule = "once", retry.max_retries = 0, priority = 1 }
    source.api = { workers = 1, service_time = "1s" }"#;

#[test]
fn a_backlog_gives_the_worker_its_next_by_age_or_priority() {
    let overtakes = |backlog: &str| {
        let timeline = run(&[THREE, &format!("source.api.backlog = {{ {backlog} }}")]);
        timeline.has("peak_backlog", 2).has("wait_mean_s", 0.9).has("utilization", 0.3);
        timeline.figures.baseline("third.last_success_s") == 2.0
    };
    assert!(!overtakes("order = 'fifo'"));
    assert!(overtakes("order = 'lifo'"));
    assert!(overtakes("order = 'priority'"));
    assert!(!overtakes("order = 'priority', aging = '40ms'"));
}

#[test]
fn a_full_backlog_refuses_with_its_hint() {
    let full = r#"source.api.backlog = { size = 1, retry_after = "4s" }
        controller.third.retry = { backoff = "fixed", max_retries = 1 }"#;
    run(&[THREE, full]).end_as("refused", &[200]).end_as("served", &[0, 100, 4200]);
}

#[test]
fn expired_work_is_wasted_unless_it_is_dropped() {
    let impatient = "controller.second.timeout = '500ms'";
    run(&[THREE, impatient]).has("wasted", 1).has("third.last_success_s", 3);
    run(&[THREE, impatient, "source.api.backlog.drop_expired = true"])
        .end_as("unanswered", &[100])
        .has("third.last_success_s", 2);
}

#[test]
fn contention_and_slowdowns_lengthen_the_service() {
    let contended = "source.api = { workers = 'unlimited', contention = '100ms' }";
    run(&[THREE, contended]).has("c.latency_max_s", 1.1).has("third.latency_max_s", 1.3);
    let slow = "event.e = { kind = 'slowdown', at = '1s', lasts = '1s', factor = 3 }";
    run(&[THREE, slow]).has("second.last_success_s", 4).has("third.last_success_s", 5);
}

#[test]
fn scaling_puts_what_waits_to_work_at_once() {
    run(&[THREE, "event.e = { kind = 'scale', at = '500ms', workers = 3 }"])
        .has("third.last_success_s", 1.5);
    run(&[THREE, "event.e = { kind = 'scale', at = '50ms', nodes = 3 }"])
        .has("peak_concurrency", 3);
}

#[test]
fn least_busy_shuns_the_node_that_round_robin_would_take() {
    let stuck = r#"source.api = { nodes = 2, service_time = "10ms" }
        controller.c = { schedule = "poisson", rate = "10/s", retry.max_retries = 0 }
        event.e = { kind = "outage", at = 0, nodes_down = 1, mode = "hang" }"#;
    let hung = |balance: &str| {
        let figures = run(&[stuck, &format!("source.api.balance = '{balance}'")]).figures;
        figures.baseline("unanswered") / figures.baseline("requests")
    };
    assert!((hung("round-robin") - 0.5).abs() < 0.02);
    assert!((hung("random") - 0.5).abs() < 0.2);
    assert!(hung("least-busy") < 0.05);
}

#[test]
fn of_two_updates_that_overlap_the_later_conflicts() {
    let racing = r#"fleet.f.size = 2
        source.api = { network = "10ms", conflicts = true }
        controller.c = { requests = 2, retry.backoff = "none" }"#;
    run(&[racing]).end_as("conflict", &[30]).end_as("served", &[10, 10, 30, 50, 70]);
}

const TICKER: &str =
    r#"controller.c = { schedule = "ticker", interval = "1s", retry.max_retries = 0 }"#;

#[test]
fn events_are_half_open_and_repeat() {
    for kind in ["kind = 'outage'", "kind = 'errors', error_rate = 1"] {
        run(&[TICKER, &format!("event.e = {{ {kind}, at = '1s', lasts = '2s', every = '5s' }}")])
            .end_as("error", &[1000, 2000, 6000, 7000]);
    }
}

#[test]
fn an_events_peak_runs_to_the_next_event() {
    let events = r#"fleet.f.size = 5
        event.one = { kind = "restart", at = "2s", share = "40%", state = "lose" }
        event.two = { kind = "restart", at = "4s", share = "60%", state = "lose" }"#;
    run(&[events])
        .has("peak_rps", 5)
        .has("one.source.api.peak_rps", 2)
        .has("two.source.api.peak_rps", 3);
}

#[test]
fn a_worker_is_held_through_the_onward_call() {
    let chain = "source.api.call.target = 'db'\nsource.db = { network = '250ms' }";
    run(&[THREE, chain]).reach("db", &[1250, 2750, 4250]).has("call.latency_max_s", 0.5);
}

/// Two nodes, of which the first is out from 1.5 s to 6.5 s.
const CHECKED: &str = r#"fleet.f.boot_at = "100ms"
    source.api = { nodes = 2, health = { interval = "1s", down_after = 2 } }
    controller.c.interval = "500ms"
    event.e = { kind = "outage", at = "1500ms", lasts = "5s", nodes_down = 1 }"#;

#[test]
fn checks_take_a_node_out_after_so_many_failures() {
    let timeline = run(&[TICKER, CHECKED]);
    timeline.end_as("error", &[2100]).has("requests", 20);
    timeline.has("detect_s", 1.5).has("false_downs", 0);
    let own = run(&[TICKER, CHECKED, "source.api.health.by = 'instances'"]);
    own.has("requests", 20 + 2 * 9).has("failed", 1);
}

#[test]
fn a_fault_that_comes_and_goes_is_timed_from_the_one_that_the_first_failed_check_met() {
    let flaps = "event.e = { lasts = '900ms', every = '1s' }";
    run(&[TICKER, CHECKED, flaps]).has("detect_s", 1.5);
}

#[test]
fn a_node_returns_after_so_many_passes() {
    let again = "event.again = { kind = 'outage', at = '7050ms', lasts = '900ms', nodes_down = 1 }";
    run(&[TICKER, CHECKED, again]).has("errors", 2);
    run(&[TICKER, CHECKED, again, "source.api.health.up_after = 2"]).has("errors", 1);
}

#[test]
fn in_a_panic_all_nodes_get_traffic() {
    run(&[TICKER, CHECKED, "source.api.health.panic_below = '51%'"]).has("errors", 5);
}

#[test]
fn only_a_deep_check_meets_the_fault_of_a_dependency() {
    let dependency = r#"source.api = { call = { target = "db", retry.max_retries = 0 }, health.panic_below = 0 }
        source.db.network = 0
        event.e = { source = "db", lasts = "2s" }"#;
    run(&[TICKER, CHECKED, dependency]).has("c.failed", 4).has("false_downs", 0);
    run(&[TICKER, CHECKED, dependency, "source.api.health.deep = true"])
        .has("c.failed", 5)
        .has("false_downs", 2);
}

#[test]
fn recovery_is_timed_from_the_end_of_the_event() {
    let traffic = r#"duration = "100s"
        controller.c = { schedule = "poisson", rate = "100/s", retry.max_retries = 0 }
        event.e = { kind = "outage", at = "20s", lasts = "10s" }"#;
    run(&[traffic]).has("recovered", 1).has("recovery_s", 0);
    let breaker = "controller.c.breaker = { trip = 'consecutive', errors = 1, open_for = '25s' }";
    let late = run(&[traffic, breaker]).figures.baseline("recovery_s");
    assert!((15.0..17.0).contains(&late), "{late}");
    let lasting = "event.lasting = { kind = 'errors', at = '30s', error_rate = '10%' }";
    // The next event leaves the run no time to show either.
    let recovered = run(&[traffic, lasting]).figures.0.metric("baseline", "e.recovered").unwrap();
    assert_eq!((recovered.mean(), recovered.is_lower_bound()), (None, true));
    let overlapping = "event.lasting = { at = '25s', lasts = '25s', error_rate = 1 }";
    let longer = run(&[traffic, lasting, overlapping]).figures.baseline("event.e.recovery_s");
    assert!((19.9..20.0).contains(&longer), "{longer}");
}

#[test]
fn instances_that_hang_for_good_have_not_recovered() {
    let hang = r#"duration = "20s"
        fleet.f = { size = 100, running = true }
        event.e = { kind = "outage", at = "8s", lasts = "500ms", mode = "hang" }"#;
    run(&[TICKER, hang]).has("recovered", 0);
    run(&[TICKER, hang, "controller.c.timeout = '2s'"]).has("recovered", 1);
}

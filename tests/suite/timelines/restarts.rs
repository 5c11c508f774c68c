//! What a restart ends, and what it leaves.

use super::*;

#[test]
fn a_restart_ends_a_backup_that_has_lost_but_still_sends() {
    run(&[r#"
        source.api.service_time = "1s"
        controller.c = { requests = 4, backup.after = "3500ms" }
        event.e = { kind = "restart", at = "5s", down_for = "1h", state = "lose" }
    "#])
    .arrive_at(&[0, 1000, 2000, 3000, 3500, 4500]);
}

#[test]
fn a_timeout_of_an_earlier_life_opens_no_breaker() {
    run(&[r#"
        source.api.nodes = 2
        event.hang = { kind = "outage", mode = "hang", nodes_down = 1, at = "0s", lasts = "500ms" }
        event.e = { kind = "restart", at = "2s", state = "lose" }
        [controller.c]
        timeout = "5s"
        backup.after = "100ms"
        breaker = { trip = "consecutive", errors = 1 }
    "#])
    .has("breaker_opens", 0);
}

#[test]
fn an_instance_that_is_down_stays_down_for_the_longer_of_two_restarts() {
    let twice = r#"
        event.a = { kind = "restart", at = "1s", down_for = "2s", state = "keep" }
        event.b = { kind = "restart", at = "2s", down_for = "6s", state = "keep" }
    "#;
    run(&[twice]).arrive_at(&[0, 8000]);
    run(&[twice, "event.b.down_for = '0s'"]).arrive_at(&[0, 3000]);
}

#[test]
fn an_instance_forgets_what_its_health_checks_found() {
    // Two requests at a boot share the two nodes, unless one of those is still held to be down.
    run(&[r#"
        controller.d = { fleet = "f", target = "api", schedule = "once" }
        event.out = { kind = "outage", nodes_down = 1, at = "1s", lasts = "1s" }
        event.e = { kind = "restart", at = "5s", state = "lose" }
        [source.api]
        nodes = 2
        workers = 1
        service_time = "100ms"
        health = { interval = "1s", by = "instances", down_after = 1, up_after = 50 }
    "#])
    .has("peak_backlog", 0);
}

#[test]
fn a_health_check_of_an_earlier_life_takes_no_node_out() {
    let timeline = run(&[r#"
        source.api.health = { interval = "10s", timeout = "5s", by = "instances", down_after = 1 }
        event.hang = { kind = "outage", mode = "hang", at = "0s", lasts = "1s" }
        event.e = { kind = "restart", at = "2s", state = "lose" }
    "#]);
    assert_eq!(timeline.figures.0.metric("baseline", "detect_s").unwrap().mean(), None);
}

#[test]
fn a_detection_counts_from_the_boot_and_not_from_the_first_check() {
    run(&[r#"
        fleet.f.boot_at = "1s"
        source.api = { nodes = 2, health = { interval = "5s", by = "instances", down_after = 1 } }
        event.out = { kind = "outage", nodes_down = 1, at = "0s" }
    "#])
    .has("detect_s", 4);
}

#[test]
fn a_node_that_returns_has_a_closed_breaker() {
    // Its request times out at 3 s, after its removal.
    run(&[r#"
        event.hang = { kind = "outage", mode = "hang", at = "0s", lasts = "1s" }
        event.e = { kind = "scale", at = "2s", lasts = "3s", nodes = 0 }
        [controller.c]
        schedule = "ticker"
        interval = "6s"
        timeout = "3s"
        retry.max_retries = 0
        breaker = { per = "node", trip = "consecutive", errors = 1, open_for = "1h" }
    "#])
    .end_as("served", &[6000]);
}

const CHECKING_CONSUMER: &str = r#"
    controller.c.target = "q"
    source.api = { nodes = 2, health = { interval = "5s", by = "instances", down_after = 1 } }
    queue.q = { consumers = 1, network = "0s", service_time = "1ms", call.target = "api" }
"#;

#[test]
fn a_consumers_detection_counts_from_its_start() {
    let late = r#"
        event.off = { kind = "scale", queue = "q", consumers = 0, at = "0s", lasts = "1s" }
        event.out = { kind = "outage", source = "api", nodes_down = 1, at = "0s" }
    "#;
    run(&[CHECKING_CONSUMER, late]).has("detect_s", 4);
}

#[test]
fn a_consumer_that_has_crashed_checks_nothing() {
    let crash = "queue.q = { crash_rate = 1, restart_after = '1h' }";
    run(&[CHECKING_CONSUMER, crash]).reach("api", &[0, 0]);
}

#[test]
fn consumers_that_an_autoscaler_adds_after_a_scale_event_must_start_up() {
    run(&[r#"
        controller.c.target = "q"
        event.off = { kind = "scale", queue = "q", consumers = 0, at = "0s", lasts = "1s" }
        [queue.q]
        network = "0s"
        service_time = "1ms"
        autoscale = { min = 1, max = 2, backlog_per_consumer = 10, startup = "3s" }
    "#])
    .has("q.wait_mean_s", 4);
}

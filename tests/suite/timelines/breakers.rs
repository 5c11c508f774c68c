use super::run;

/// A call each second, into an outage from 1 s to 9 s.
const OUTAGE: &str = r#"duration = "13s"
    controller.c = { schedule = "ticker", interval = "1s", retry.max_retries = 0 }
    event.e = { kind = "outage", at = "1s", lasts = "8s" }"#;
const BREAKER: &str =
    r#"controller.c.breaker = { trip = "consecutive", errors = 2, open_for = "2s" }"#;

fn seconds(times: &[u32]) -> Vec<u32> {
    times.iter().map(|time| time * 1000).collect()
}

#[test]
fn an_open_breaker_stops_calls_until_a_probe_succeeds() {
    let timeline = run(&[OUTAGE, BREAKER]);
    timeline.arrive_at(&seconds(&[0, 1, 2, 4, 6, 8, 10, 11, 12]));
    timeline.has("short_circuited", 4).has("breaker_opens", 4).has("failed", 9);
    run(&[OUTAGE, BREAKER, "controller.c.breaker.fallback = true"]).has("fallbacks", 4);
}

#[test]
fn the_open_time_grows_with_each_failed_probe_up_to_its_cap() {
    let growing = "duration = '16s'\ncontroller.c.breaker = { open_growth = 2, open_max = '5s' }";
    run(&[OUTAGE, BREAKER, growing]).arrive_at(&seconds(&[0, 1, 2, 4, 8, 13, 14, 15]));
}

#[test]
fn jitter_spreads_the_probes_of_a_fleet() {
    let fleet =
        "fleet.f.size = 100\nwarmup = '3s'\nduration = '6s'\ncontroller.c.interval = '10ms'";
    run(&[OUTAGE, BREAKER, fleet]).has("peak_100ms", 100);
    let jittered = run(&[OUTAGE, BREAKER, fleet, "controller.c.breaker.open_jitter = '50%'"]);
    assert!(jittered.figures.baseline("peak_100ms") < 25.0);
}

#[test]
fn windowed_rules_trip_on_what_the_window_holds() {
    let first_stopped = |rule: &str| {
        let breaker = format!("controller.c.breaker = {{ open_for = '1h', {rule} }}");
        run(&[OUTAGE, &breaker]).times().len()
    };
    assert_eq!(first_stopped("trip = 'threshold', errors = 3"), 4);
    assert_eq!(first_stopped("trip = 'threshold', errors = 3, window = '2s'"), 13);
    assert_eq!(first_stopped("min_samples = 2"), 2);
    assert_eq!(first_stopped("min_samples = 2, error_rate = '80%'"), 5);
}

#[test]
fn half_open_probes_are_spaced_and_bounded() {
    let busy = r#"duration = "3s"
        source.api.service_time = "500ms"
        controller.c = { schedule = "poisson", rate = "1000/s", retry.max_retries = 0 }
        event.e = { kind = "outage", at = 0, lasts = "1s" }"#;
    let probes = |keys| {
        let times = run(&[busy, BREAKER, keys]).times();
        times.iter().filter(|time| (2000.0..2490.0).contains(*time)).count()
    };
    assert_eq!(probes(""), 3);
    assert_eq!(probes("controller.c.breaker.probe_every = '300ms'"), 2);
    assert_eq!(probes("controller.c.breaker = { probe_every = 0, probes = 7 }"), 7);
}

#[test]
fn probing_the_health_endpoint_risks_no_work() {
    run(&[OUTAGE, BREAKER, "controller.c.breaker = { probe_health = true, close_after = 1 }"])
        .has("attempts", 5)
        .has("succeeded", 3);
}

#[test]
fn with_a_breaker_for_each_node_calls_go_round_the_bad_one() {
    let nodes =
        "source.api.nodes = 2\nevent.e.nodes_down = 1\ncontroller.c.breaker.open_for = '1h'";
    run(&[OUTAGE, BREAKER, nodes]).has("errors", 4);
    run(&[OUTAGE, BREAKER, nodes, "controller.c.breaker.per = 'node'"])
        .end_as("error", &[2000, 4000])
        .has("short_circuited", 0);
}

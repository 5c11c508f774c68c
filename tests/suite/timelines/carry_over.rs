//! What was counted, saved or drawn before an event is neither lost nor made anew by it.

use super::*;

fn change(at: &str, set: &str) -> String {
    format!("event.e = {{ kind = 'change', at = '{at}', set.{set} }}")
}

const BRIEFLY: &str = "event.e.lasts = '1ns'";

/// A running fleet is in its steady state, so it cannot matter how far into the run a change comes.
#[test]
fn an_early_change_of_schedule_meets_the_same_fleet_as_a_late_one() {
    let schedule = |keys| format!("controller.c = {{ interval = '1s', {keys} }}");
    let cases = [
        ("schedule = 'sleep', tick_jitter = '50%'", "interval = '500ms'", 0.5),
        ("schedule = 'sleep', tick_jitter = '50%'", "interval = '1001ms'", 0.0),
        ("schedule = 'poisson'", "schedule = 'ticker'", 1.0 / std::f64::consts::E),
        ("schedule = 'aligned', tick_jitter = '1s'", "schedule = 'sleep', tick_jitter = '0s'", 0.0),
    ];
    for (keys, set, overdue) in cases {
        for millis in [500, 5500] {
            let event = change(&format!("{millis}ms"), &format!("controller.c = {{ {set} }}"));
            let fleet = "duration = '6s'\nfleet.f = { size = 2000, running = true }";
            let times = run(&[fleet, &schedule(keys), &event]).times();
            let at_once = times.iter().filter(|time| **time == f64::from(millis)).count();
            assert!(
                (at_once as f64 / 2000.0 - overdue).abs() < 0.04,
                "{keys}, {millis}: {at_once}"
            );
        }
    }
}

#[test]
fn a_share_of_jitter_that_changes_on_the_dot_costs_and_adds_no_tick() {
    let cron = "fleet.f.running = true\ncontroller.c = { schedule = 'aligned', interval = '2s', tick_jitter = '50%' }";
    let times = run(&[cron, &change("3s", "controller.c.tick_jitter = '0s'")]).times();
    assert_eq!(
        Vec::from_iter(times.into_iter().filter(|time| *time >= 3000.0)),
        [4000.0, 6000.0, 8000.0]
    );

    let ticker = "fleet.f.size = 50\ncontroller.c = { schedule = 'ticker', interval = '2s' }";
    let times =
        run(&[ticker, "duration = '9s'", &change("2s", "controller.c.tick_jitter = '10%'")])
            .times();
    assert_eq!(times.len(), 250);
    assert!(times.iter().all(|time| (time + 200.0) % 2000.0 <= 400.0), "{times:?}");
}

#[test]
fn a_sleep_that_is_switched_on_during_a_cycle_counts_from_its_end() {
    let slow = "source.api.service_time = '2500ms'\ncontroller.c = { schedule = 'ticker', interval = '1s' }";
    run(&[slow, &change("1s", "controller.c = { schedule = 'sleep', interval = '2s' }")])
        .arrive_at(&[0, 4500, 9000]);
}

#[test]
fn a_restart_on_the_dot_costs_no_tick() {
    run(&[r#"
        fleet.f.running = true
        controller.c = { schedule = "aligned", interval = "3s" }
        event.e = { kind = "restart", state = "keep", at = "3s", every = "3s" }
    "#])
    .arrive_at(&[0, 3000, 6000, 9000]);
}

#[test]
fn a_job_finds_the_one_instance_that_does_not_restart() {
    let batch = r#"
        fleet.f.size = 6
        source.api.service_time = "2s"
        controller.c = { schedule = "batch", jobs = 1 }
        event.e = { kind = "restart", state = "keep", at = "1s", share = "84%", down_for = "5s" }
    "#;
    for seed in 1..=10 {
        assert!(run(&[batch, &format!("seed = {seed}")]).figures.baseline("finished_s") <= 3.0);
    }
}

#[test]
fn each_version_is_fetched_once_whatever_instant_it_comes_at() {
    let follower = r#"
        fleet.f = { size = 50, running = true }
        controller.c = { schedule = "stream", startup_spread = 0, fetch_on_publish = "get", retry.backoff = "fixed" }
        controller.get = { schedule = "triggered", tick_jitter = "1s" }
    "#;
    let at_the_start = r#"
        source.api.service_time = "2s"
        event.a = { kind = "publish", at = "0s" }
        event.b = { kind = "publish", at = "200ms" }
        event.c = { kind = "publish", at = "400ms" }
    "#;
    assert!(run(&[follower, at_the_start]).figures.baseline("get.version_lag_max_s") <= 5.0);
    let as_it_opens = r#"
        source.api.network = "100ms"
        controller.c.fetch_on_open = true
        event.out = { kind = "outage", at = "1s", lasts = "1s" }
        event.e = { kind = "publish", at = "2300ms" }
    "#;
    run(&[follower, as_it_opens]).has("get.cycles", 50);
}

#[test]
fn a_fallback_has_its_first_success_when_a_cold_stream_opens_at_time_0() {
    run(&[r#"
        controller.c = { schedule = "stream", startup_spread = 0 }
        controller.poll = { schedule = "aligned", interval = "1s", while_down = "c" }
        event.e = { kind = "outage", at = "2500ms", lasts = "1s" }
    "#])
    .has("poll.first_success_p99_s", 0);
}

#[test]
fn a_scale_at_time_0_adds_cold_nodes_and_removes_some_that_never_counted() {
    let nodes = r#"
        source.db.network = "0s"
        source.api = { nodes = 2, call.target = "db", cache = { keys = 1, ttl = "1000h", warm = true, per = "node" } }
        controller.c = { schedule = "ticker", interval = "100ms" }
        event.e = { kind = "scale", source = "api", at = "0s" }
    "#;
    run(&[nodes, "event.e.nodes = 3"]).has("cache.misses", 1);
    run(&[nodes, "event.e.nodes = 1"]).has("api.peak_nodes", 1);
}

#[test]
fn an_autoscalers_wait_is_not_moved_by_other_events() {
    let held = r#"
        source.api = { workers = 1, service_time = "1ms", autoscale = { max = 9, utilization = 0.5, every = "1s", down_after = "3s" } }
        event.hold = { kind = "scale", at = "0s", lasts = "4500ms", nodes = 5 }
        event.other = { kind = "slowdown", at = "4s", factor = 2 }
    "#;
    run(&[held]).has("node_seconds", 5 * 5 + 5);
    // The first look after it is switched on again is at 5.5 s.
    let off_for_a_while = r#"
        controller.c.target = "q"
        queue.q = { service_time = "1ms", consumers = 5, autoscale = { max = 9, backlog_per_consumer = 1, every = "1s", down_after = "3s" } }
        event.e = { kind = "change", at = "1500ms", lasts = "3s", set.queue.q.autoscale = false }
    "#;
    run(&[off_for_a_while]).has("q.consumer_seconds", 5.0 * 8.5 + 1.5);
}

#[test]
fn a_throttle_counts_on_in_a_longer_window() {
    let base = r#"
        duration = "60s"
        source.api.service_time = "500ms"
        controller.c = { schedule = "ticker", interval = "100ms", retry.max_retries = 0, throttle.window = "1s" }
        event.out = { kind = "outage", at = "40s" }
    "#;
    let stopped = |layer: &str| run(&[base, layer]).figures.baseline("short_circuited");
    // Of the 200 ticks in the outage.
    assert!(stopped(&change("30250ms", "controller.c.throttle.window = '2s'")) > 170.0);
}

#[test]
fn tokens_that_older_cycles_spend_take_no_place_of_a_concurrent_budget() {
    run(&[
        r#"
        source.api = { service_time = "1s", error_rate = 1 }
        controller.c = { schedule = "ticker", interval = "4s", retry = { backoff = "none", max_retries = 1, budget.kind = "tokens" } }
    "#,
        &change("500ms", "controller.c.retry.budget = { kind = 'concurrent', max = 1 }"),
    ])
    .arrive_at(&[0, 1000, 4000, 5000, 8000, 9000]);
}

#[test]
fn a_dear_request_keeps_what_it_has_saved_up() {
    let dear = "controller.c = { request_cost = 9, pace = { rate = '1/s', counts = 'cost' } }";
    // It has 1 at the start and 6 more by then.
    run(&[dear, &change("6s", "controller.c.pace.rate = '2/s'")]).arrive_at(&[7000]);
    run(&[dear, "duration = '30s'", &change("6s", "controller.c.pace.rate = '1/10s'")])
        .arrive_at(&[26_000]);
    run(&[dear, &change("6s", "controller.c.pace.rate = '2/s'"), BRIEFLY]).has("requests", 1);
    let aimd = "controller.c.pace.adapt = 'aimd'";
    run(&[dear, aimd, &change("6s", "controller.c.pace.adapt = 'none'")]).arrive_at(&[8000]);
}

#[test]
fn no_token_comes_of_changing_a_pace_that_adapts() {
    let spent = "controller.c = { requests = 100, pace = { rate = '1/m', burst = 10 } }";
    let aimd = "controller.c.pace.adapt = 'aimd'";
    run(&[spent, aimd, &change("5s", "controller.c.pace.rate = '9/s'"), BRIEFLY])
        .has("requests", 10);
    run(&[spent, aimd, &change("5s", "controller.c.pace.adapt = 'none'")]).has("requests", 10);
    run(&[spent, &change("5s", aimd)]).has("requests", 10);
}

#[test]
fn a_shared_pool_starts_from_its_new_size_once() {
    let pressed = r#"
        duration = "20s"
        fleet.f.size = 200
        source.api = { service_time = "100ms", limit.l = { kind = "concurrency", max = 2 } }
        controller.c = { schedule = "poisson", rate = "200/s", retry.max_retries = 0, pool = { adapt = "aimd", size = 50, per = "fleet" } }
    "#;
    let larger = change("5s", "controller.c.pool.size = 51");
    let [at_once, staged] = ["", "event.e.over = '10s'"].map(|over| {
        run(&[pressed, &larger, "event.e.lasts = '2s'", over]).figures.baseline("api.refused")
    });
    assert!(staged < 1.2 * at_once, "{staged} against {at_once}");
}

#[test]
fn a_shared_pool_that_adapts_has_its_new_size_at_once() {
    run(&[
        r#"
        fleet.f.size = 10
        source.api.service_time = "1m"
        controller.c.pool = { adapt = "aimd", size = 2, min = 1, per = "fleet" }
    "#,
        &change("1s", "controller.c.pool.size = 5"),
    ])
    .arrive_at(&[0, 0, 1000, 1000, 1000]);
}

#[test]
fn a_sliding_window_that_counts_otherwise_keeps_the_times_of_its_requests() {
    // Four come at time 0, and count no more when the next four do.
    let limited = r#"
        start = 2026-01-01T00:00:00Z
        fleet.f.size = 4
        source.api.limit.l = { kind = "sliding-window", rate = "4/4s" }
        controller.c = { schedule = "ticker", interval = "8s", retry.max_retries = 0 }
    "#;
    for (set, interval) in [("rate = '4/5s'", "10s"), ("exact = true", "8s")] {
        let otherwise = change("5s", &format!("source.api.limit.l.{set}"));
        let later = format!("duration = '11s'\ncontroller.c.interval = '{interval}'");
        run(&[limited, &otherwise, &later]).has("api.served", 8);
    }
    let exact = "source.api.limit.l.exact = true\ncontroller.c.interval = '3s'\nduration = '4s'";
    run(&[limited, exact, &change("1s", "source.api.limit.l.exact = false")]).has("api.refused", 4);
}

#[test]
fn a_consumer_keeps_its_point_of_the_interval_between_polls() {
    run(&[
        "controller.c.target = 'q'\nqueue.q = { service_time = '1ms', poll_every = '8s' }",
        &change("1ms", "queue.q.poll_every = '8001ms'"),
        "event.e = { every = '10ms', lasts = '1ms' }",
    ])
    .has("q.completed", 1);
}

#[test]
fn a_message_preempts_as_soon_as_it_has_aged_enough() {
    // The second of the low ones starts at 4 s with level 4. The high one has level 5 at 7.1 s.
    run(&[r#"
        duration = "20s"
        fleet.f.size = 2
        fleet.late = { size = 1, boot_at = "4100ms" }
        queue.q = { network = "0s", service_time = "4s", preempt = true, aging = "1s" }
        controller.c.target = "q"
        controller.high = { fleet = "late", target = "q", schedule = "once", priority = 2 }
    "#])
    .has("priority.2.wait_mean_s", 3);
}

#[test]
fn a_fault_is_timed_from_its_start_whatever_joins_it() {
    let out = r#"
        source.api = { nodes = 2, health.interval = "1s" }
        event.out = { kind = "outage", at = "1100ms", nodes_down = 1 }
    "#;
    let alone = run(&[out]).figures.baseline("detect_s");
    for other in ["kind = 'outage', nodes_down = 1", "kind = 'slowdown', factor = 2"] {
        run(&[out, &format!("event.e = {{ {other}, at = '1900ms', lasts = '1ms' }}")])
            .has("detect_s", alone);
    }
    run(&[out, "event.e = { kind = 'slowdown', factor = 2, at = '0s' }"]).has("detect_s", alone);
}

#[test]
fn the_work_of_a_removed_node_is_no_part_of_the_utilization() {
    // Each node has 2 of its 4 workers busy throughout.
    let half_busy = r#"
        fleet.f.size = 4
        source.api = { nodes = 2, workers = 4, service_time = "1m" }
        event.e = { kind = "scale", at = "2s", nodes = 1 }
    "#;
    run(&[half_busy]).has("utilization", 0.5);
    run(&[half_busy, "event.e.lasts = '4s'"])
        .has("utilization", (8.0 + 8.0 + 8.0) / (16.0 + 16.0 + 32.0));
}

#[test]
fn no_request_waits_for_its_pace_while_the_breakers_of_all_nodes_are_open() {
    let failing = r#"
        source.api = { nodes = 2, error_rate = 1 }
        [controller.c]
        schedule = "ticker"
        interval = "1s"
        retry.max_retries = 0
        pace = { rate = "1/m", burst = 2 }
        breaker = { per = "node", trip = "consecutive", errors = 1, open_for = "1h" }
    "#;
    run(&[failing]).has("short_circuited", 8);
    // The third node has left the rotation before the first call, so its breaker stays closed.
    let unhealthy = r#"
        fleet.f.boot_at = "2s"
        source.api = { nodes = 3, health = { interval = "100ms", down_after = 1 } }
        event.e = { kind = "outage", at = "0s", nodes_down = 1 }
    "#;
    run(&[failing, unhealthy]).has("short_circuited", 6);
}

#[test]
fn a_request_whose_node_is_removed_goes_to_one_that_its_instance_trusts() {
    run(&[r#"
        fleet.f = { size = 12, boot_at = "8s" }
        source.api = { nodes = 3, network = "100ms", health = { by = "instances", interval = "1s" } }
        duration = "20s"
        controller.c = { schedule = "aligned", interval = "15s", retry.max_retries = 0 }
        event.out = { kind = "outage", at = "0s", nodes_down = 1 }
        event.e = { kind = "scale", at = "15050ms", nodes = 2 }
    "#])
    .has("c.succeeded", 12);
}

#[test]
fn a_share_of_jitter_makes_no_herd_of_a_restart_or_a_new_phase() {
    let fleet = "fleet.f = { size = 1000, running = true }\nwarmup = '3s'\nduration = '7s'";
    let cron = "controller.c = { schedule = 'aligned', interval = '5s', tick_jitter = '20%' }";
    for at in ["4500ms", "5s"] {
        let restart = format!("event.e = {{ kind = 'restart', state = 'keep', at = '{at}' }}");
        run(&[fleet, cron, &restart]).has("requests", 1000);
    }
    let phases =
        "controller.c = { schedule = 'stable-phase', interval = '5s', tick_jitter = '20%' }";
    let times = run(&[fleet, phases, &change("4s", "controller.c.interval = '5001ms'")]).times();
    assert!(times.iter().filter(|time| **time == 4000.0).count() < 3);
    assert!((700..900).contains(&times.len()), "{}", times.len());
}

/// The tick of 5 s comes evenly from 4 s to 6 s.
#[test]
fn a_new_phase_takes_over_the_ticks_that_are_still_to_come() {
    let cron = r#"
        warmup = "3s"
        duration = "8900ms"
        fleet.f = { size = 4000, running = true }
        controller.c = { schedule = "aligned", interval = "5s", tick_jitter = "20%" }
    "#;
    let moved = |at, offset| change(at, &format!("controller.c.offset = '{offset}'"));
    let again =
        "event.again = { kind = 'change', at = '4500ms', set.controller.c.offset = '1500ms' }";
    let halved = "controller.c = { interval = '2500ms', tick_jitter = '1ns' }";
    for (event, more, ticks_each) in [
        (moved("4500ms", "10ms"), "", 1.005),
        (moved("4500ms", "2500ms"), "", 1.25),
        (moved("5s", "2500ms"), "", 2.0),
        (moved("5500ms", "2500ms"), "", 2.0),
        (moved("4200ms", "2500ms"), "event.e.lasts = '300ms'", 0.85),
        (moved("4200ms", "800ms"), again, 1.1),
        (moved("3s", "4s"), "event.e.lasts = '500ms'", 1.25),
        // The new grid has the same next point.
        (change("4500ms", halved), "", 2.0),
    ] {
        let found = run(&[cron, &event, more]).figures.baseline("requests") / 4000.0;
        assert!((found - ticks_each).abs() < 0.025, "{event}, {more}: {found}");
    }
    assert_eq!(run(&[cron, &moved("4500ms", "2500ms"), BRIEFLY]).times(), run(&[cron]).times());
}

#[test]
fn no_number_of_new_phases_changes_a_steady_rate() {
    let phases = r#"
        fleet.f = { size = 2000, running = true }
        controller.c = { schedule = "stable-phase", interval = "2s", tick_jitter = "80%" }
        event.e = { every = "300ms", lasts = "100ms" }
    "#;
    let times = run(&[phases, &change("1s", "controller.c.interval = '2001ms'")]).times();
    for second in 0..10 {
        let count = times.iter().filter(|time| (**time / 1000.0) as u32 == second).count();
        assert!((880..1120).contains(&count), "{second}: {count}");
    }
}

#[test]
fn a_sleep_counts_from_a_tick_that_was_put_off_or_buffered() {
    let cron = r#"
        fleet.f = { size = 100, running = true }
        controller.c = { schedule = "aligned", interval = "10s", tick_jitter = "4s" }
    "#;
    let sleep = change("1ms", "controller.c = { schedule = 'sleep', tick_jitter = '0s' }");
    run(&[cron, &sleep]).has("requests", 100);
    let slow = "source.api.service_time = '2500ms'\ncontroller.c = { schedule = 'ticker', interval = '1s', buffer = {} }";
    run(&[slow, &change("1s", "controller.c.schedule = 'sleep'")])
        .arrive_at(&[0, 2500, 6000, 9500]);
}

#[test]
fn a_shared_pace_that_adapts_changes_for_all_at_once() {
    let staged = |pace: &str, set: &str| {
        let scenario = format!(
            "duration = '1s'\nfleet.f.size = 2\nsource.api = {{}}\ncontroller.c = {{ interval = '1s', {pace} }}\n\
             event.e = {{ kind = 'change', at = '0s', share = '50%', set.controller.c.pace = {{ {set} }} }}"
        );
        fleetsim::Scenario::parse(&scenario).map(drop).map_err(|error| error.to_string())
    };
    let shared = "pace = { rate = '1/s', per = 'fleet' }";
    assert!(staged(shared, "adapt = 'aimd'").unwrap_err().contains("change at once"));
    assert_eq!(staged(shared, "rate = '2/s'"), Ok(()));
    assert_eq!(staged("pace.rate = '1/s'", "adapt = 'aimd'"), Ok(()));
    assert_eq!(staged("timeout = '1s'", "adapt = 'aws', per = 'fleet'"), Ok(()));
}

#[test]
fn a_much_shorter_sliding_window_counts_only_its_own_period() {
    run(&[
        r#"
        duration = "302s"
        source.api.limit.l = { kind = "sliding-window", rate = "9000/1h" }
        controller.c = { schedule = "ticker", interval = "100ms", retry.max_retries = 0 }
    "#,
        &change("300s", "source.api.limit.l = { rate = '24/2s', exact = true }"),
    ])
    .has("api.refused", 0);
}

#[test]
fn pollys_curve_goes_on_through_hinted_waits() {
    let failing = r#"
        duration = "1m"
        source.api.error_rate = 1
        controller.c.retry = { backoff = "decorrelated-polly", not_before = "if-hinted", max_retries = 4 }
    "#;
    let hints = "event.e = { kind = 'outage', at = '0s', lasts = '25s', mode = 'refuse', retry_after = '10s' }";
    let [plain, hinted] = ["", hints].map(|layer| run(&[failing, layer]).times());
    assert_eq!(hinted[3], 30_000.0);
    assert!((hinted[4] - hinted[3] - (plain[4] - plain[3])).abs() < 1e-3, "{plain:?}, {hinted:?}");
}

#[test]
fn no_change_brings_back_a_tick_that_a_cycle_skipped() {
    let slow = r#"
        duration = "70s"
        fleet.f.running = true
        source.api.service_time = "5500ms"
        controller.c = { schedule = "aligned", interval = "1s" }
    "#;
    let longer = change("4500ms", "controller.c.interval = '60s'");
    run(&[slow, &longer]).arrive_at(&[0, 60_000]);
    assert_eq!(run(&[slow, &longer, "controller.c.tick_jitter = '100ms'"]).times().len(), 2);
    let rare = "duration = '25s'\ncontroller.c.interval = '10s'";
    run(&[slow, rare, &change("11s", "controller.c.offset = '2s'")])
        .arrive_at(&[0, 10_000, 22_000]);
    let jittered = [
        slow,
        rare,
        &change("11s", "controller.c.offset = '2s'"),
        "controller.c.tick_jitter = '1ms'",
    ];
    run(&jittered).has("requests", 3);
    let startup =
        "source.api.service_time = '4s'\ncontroller.c = { schedule = 'ticker', interval = '3s' }";
    run(&[startup, &change("1s", "controller.c.interval = '2s'")]).arrive_at(&[0, 6000]);
}

/// Its range grows from 8 s to 12 s, to 5 s to 15 s.
#[test]
fn a_wider_range_spreads_the_next_tick_over_what_is_left() {
    let cron = r#"
        duration = "15s"
        fleet.f = { size = 1000, running = true }
        controller.c = { schedule = "aligned", interval = "10s", tick_jitter = "20%" }
    "#;
    let times = run(&[cron, &change("7s", "controller.c.tick_jitter = '50%'")]).times();
    for second in 7..15 {
        let count = times.iter().filter(|time| (**time / 1000.0) as u32 == second).count();
        assert!((85..165).contains(&count), "{second}: {count}");
    }
}

#[test]
fn a_ticker_counts_from_a_tick_that_happened() {
    let ticker = "duration = '35s'\ncontroller.c = { schedule = 'ticker', interval = '10s' }";
    let cron = change("12s", "controller.c = { schedule = 'aligned', offset = '1s' }");
    run(&[ticker, &cron, "event.e.lasts = '1s'"]).arrive_at(&[0, 10_000, 20_000, 30_000]);
}

#[test]
fn two_ticks_in_one_interval_have_their_own_luck() {
    let cron = r#"
        fleet.f = { size = 400, running = true }
        source.api.error_rate = 0.5
        controller.c = { schedule = "aligned", interval = "10s", retry.max_retries = 0 }
    "#;
    // The second case has the first tick of a grid at 10 s, and the end of the first sleep at 20 s.
    let sleep = "schedule = 'sleep'";
    for (at, set, more) in
        [("2s", "offset = '5s'", ""), ("12s", sleep, "fleet.f.running = false\nduration = '25s'")]
    {
        let timeline = run(&[cron, more, &change(at, &format!("controller.c.{set}"))]);
        let served = timeline.arrivals.iter().filter(|row| row["outcome"] == "served");
        let lucky: std::collections::HashSet<_> = served.map(|row| &row["instance"]).collect();
        assert!((260..340).contains(&lucky.len()), "{set}: {}", lucky.len());
    }
}

#[test]
fn a_ticker_with_a_share_of_jitter_stays_spread_and_speeds_up_at_once() {
    let ticker = r#"
        duration = "40s"
        fleet.f = { size = 1000, running = true }
        controller.c = { schedule = "ticker", interval = "10s", tick_jitter = "40%" }
    "#;
    let count =
        |times: &[f64], second| times.iter().filter(|it| (**it / 1000.0) as u32 == second).count();
    let cron = change("8s", "controller.c.schedule = 'aligned'");
    let times = run(&[ticker, &cron, "event.e.lasts = '1ms'"]).times();
    assert!((0..40).all(|second| (60..140).contains(&count(&times, second))), "{times:?}");
    for (at, next) in [("1ms", 1), ("8s", 9)] {
        for set in ["interval = '200ms'", "schedule = 'sleep', interval = '200ms'"] {
            let faster = change(at, &format!("controller.c = {{ {set} }}"));
            // A sleep waits for the ticks whose points have passed.
            let second = next + if set.contains("sleep") { 4 } else { 0 };
            let found = count(&run(&[ticker, "duration = '14s'", &faster]).times(), second);
            assert!((4900..5100).contains(&found), "{at}, {set}: {found}");
        }
    }
}

#[test]
fn a_change_during_a_startup_cycle_costs_no_tick() {
    let slow = r#"
        duration = "15s"
        fleet.f.size = 100
        source.api.service_time = "8s"
        controller.c = { schedule = "ticker", interval = "10s", tick_jitter = "50%" }
    "#;
    run(&[slow, &change("1s", "fleet.f.clock_skew = '1s'")]).has("requests", 200);
}

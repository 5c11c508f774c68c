//! Where two features meet, and each could spoil the other's books.

use super::*;

#[test]
fn cycles_that_a_restart_ends_leave_their_slots_to_the_next() {
    run(&[r#"
        duration = "5s"
        fleet.f.size = 100
        controller.c.pace = { rate = "1/s", per = "fleet" }
        event.e = { kind = "restart", at = "1500ms", state = "keep" }
    "#])
    .arrive_at(&[0, 1000, 2000, 3000, 4000]);
}

#[test]
fn a_backup_that_never_leaves_takes_no_slot() {
    run(&[r#"
        duration = "4s"
        source.api.service_time = "200ms"
        controller.c = { schedule = "ticker", interval = "1s", pace.rate = "1/s", backup.after = "100ms" }
    "#])
    .arrive_at(&[0, 1000, 2000, 3000]);
}

#[test]
fn a_breaker_that_opens_during_the_wait_for_a_pace_stops_those_in_line() {
    run(&[r#"
        source.api = { error_rate = 1, network = "100ms" }
        controller.c = { schedule = "poisson", rate = "100/s", pace.rate = "1/s", retry.max_retries = 0 }
    "#, r#"controller.c.breaker = { trip = "consecutive", errors = 2, open_for = "1m" }"#])
    .has("attempts", 2);
}

#[test]
fn a_request_on_its_way_to_a_removed_node_goes_to_another_or_fails() {
    let leaving = r#"
        fleet.f.size = 4
        source.api = { nodes = 2, network = "1s", workers = 1, service_time = "1s" }
        controller.c.retry.max_retries = 0
        event.e = { kind = "scale", at = "500ms", nodes = 1 }
    "#;
    run(&[leaving]).has("served", 4).has("latency_max_s", 6);
    run(&[leaving, "event.e.nodes = 0"]).has("served", 0).has("errors", 4);
}

#[test]
fn a_restart_frees_the_node_on_which_its_request_hung() {
    // With the hung request still on its books, the first node would look as busy as the second.
    run(&[r#"
        fleet.g = { size = 2, boot_at = "5s" }
        source.api = { nodes = 2, balance = "least-busy", workers = 1, service_time = "1s" }
        controller.late = { fleet = "g", target = "api", schedule = "once" }
        event.hang = { kind = "outage", mode = "hang", at = "0s", lasts = "1s" }
        event.e = { kind = "restart", fleet = "f", at = "2s", down_for = "1h", state = "keep" }
    "#])
    .has("late.latency_max_s", 1)
    .has("peak_concurrency", 2);
}

#[test]
fn a_budget_gets_back_what_it_paid_for_a_retry_that_the_deadline_cut_off() {
    // A retry costs all the tokens. Without them the second cycle would fail at once.
    run(&[r#"
        duration = "6s"
        source.api.error_rate = 1
        [controller.c]
        schedule = "ticker"
        interval = "5s"
        deadline = "2s"
        retry = { backoff = "fixed", min_delay = "3s", budget = { kind = "tokens", size = 5 } }
    "#])
    .has("unfinished", 1);
}

#[test]
fn open_streams_hold_their_places_in_a_concurrency_limit() {
    let streams = r#"
        fleet.f.size = 5
        source.api.limit.open = { kind = "concurrency", max = 3 }
        controller.c = { schedule = "stream", startup_spread = "0s", retry.backoff = "fixed" }
    "#;
    run(&[streams]).has("served", 3).has("starved", 2);
    run(&[streams, "fleet.f.running = true"]).has("served", 0).has("starved", 2);
    let restart = r#"event.e = { kind = "restart", at = "5s", state = "keep" }"#;
    run(&[streams, restart]).has("served", 6);
}

#[test]
fn streams_close_with_their_node() {
    run(&[r#"
        fleet.f = { size = 4, running = true }
        source.api.nodes = 2
        controller.c = { schedule = "stream", startup_spread = "0s", retry.backoff = "fixed" }
        event.e = { kind = "scale", at = "2s", nodes = 1 }
    "#])
    .arrive_at(&[3000, 3000])
    .has("staleness_max_s", 1);
}

#[test]
fn a_publication_that_finds_the_fetcher_busy_is_fetched_next() {
    run(&[r#"
        duration = "9s"
        fleet.f.running = true
        source.api = { publish_every = "2s", service_time = "3s" }
        controller.c = { schedule = "stream", fetch_on_publish = "fetch" }
        controller.fetch = { fleet = "f", target = "api", schedule = "triggered" }
    "#])
    .arrive_at(&[2000, 5000, 8000]);
}

#[test]
fn a_publication_of_another_source_is_fetched_next_too() {
    run(&[r#"
        duration = "9s"
        fleet.f.running = true
        source.api.publish_every = "2s"
        source.mirror = { network = 0, service_time = "3s" }
        controller.c = { schedule = "stream", fetch_on_publish = "fetch" }
        controller.fetch = { fleet = "f", target = "mirror", schedule = "triggered" }
        event.later = { kind = "publish", source = "mirror", at = "1h" }
    "#])
    .arrive_at(&[2000, 5000, 8000]);
}

#[test]
fn a_restart_erases_neither_the_wait_for_a_first_success_nor_a_version_lag() {
    let down = r#"
        controller.c.retry = { backoff = "fixed", max_retries = "unlimited" }
        event.down = { kind = "outage", at = "0s", lasts = "7s" }
        event.e = { kind = "restart", at = "6s", state = "lose" }
    "#;
    run(&[down]).has("first_success_p99_s", 7);
    let behind = r#"
        fleet.f.running = true
        source.api.publish_every = "2s"
    "#;
    run(&[down, behind, r#"duration = "7500ms""#]).has("version_lag_max_s", 5);
}

#[test]
fn paused_hosts_are_not_stuck() {
    run(&[r#"
        fleet.f.boot_at = "2s"
        event.e = { kind = "pause", at = "1s" }
    "#])
    .has("unfinished", 1)
    .has("unfinished_max_s", 0)
    .has("starved", 0);
}

#[test]
fn work_that_hangs_since_the_warm_up_counts() {
    run(&[r#"
        warmup = "5s"
        event.e = { kind = "outage", mode = "hang", at = "0s", lasts = "1s" }
    "#])
    .has("cycles", 1)
    .has("unfinished", 1)
    .has("unfinished_max_s", 10)
    .has("starved", 1);
}

#[test]
fn a_time_of_unlimited_workers_leaves_utilization_alone() {
    run(&[r#"
        source.api = { workers = 1, service_time = "900ms" }
        controller.c = { schedule = "ticker", interval = "1s" }
        event.e = { kind = "scale", at = "3s", lasts = "1s", workers = "unlimited" }
    "#])
    .has("utilization", 0.9);
}

#[test]
fn detection_is_timed_from_the_fault_that_was_detected() {
    run(&[r#"
        duration = "20s"
        source.api.health = { interval = "1s", down_after = 3 }
        event.mild = { kind = "slowdown", at = "1s", factor = 2 }
        event.out = { kind = "outage", at = "10s", lasts = "5s" }
    "#])
    .has("detect_s", 2);
}

#[test]
fn consumers_that_are_off_have_no_say_in_the_healthy_nodes() {
    let desk = crate::support::Desk::with(
        r#"
        duration = "10s"
        resolution = "1s"
        replications = 1
        fleet.f.size = 1
        source.db = { nodes = 2, health = { interval = "1s", down_after = 1, by = "instances" } }
        controller.c = { target = "q", schedule = "once" }
        event.out = { kind = "outage", source = "db", at = "0s", nodes_down = 1 }
        [queue.q]
        service_time = "1s"
        call.target = "db"
        autoscale = { min = 1, max = 100, backlog_per_consumer = 10 }
    "#,
    );
    desk.run("run s.toml --no-charts --quiet");
    assert!(desk.rows("output/s/timeseries.csv").iter().all(|row| row["nodes_healthy"] == "1.0"));
}

#[test]
fn an_event_has_recovered_only_when_its_backlog_is_gone() {
    // When the worker is back, 21 wait, and it takes four a second. The next poll waits behind them.
    run(&[r#"
        duration = "4m"
        source.api = { workers = 1, service_time = "250ms" }
        fleet.g = { size = 20, boot_at = "45s" }
        controller.herd = { fleet = "g", target = "api", schedule = "once" }
        controller.c = { schedule = "ticker", interval = "300ms" }
        event.e = { kind = "scale", at = "40s", lasts = "10s", workers = 0 }
    "#])
    .has("recovered", 1)
    .has("recovery_s", 5.25);
}

#[test]
fn breakers_for_many_nodes_still_send_to_the_few_that_work() {
    let timeline = run(&[
        r#"
        fleet.f.size = 1
        source.api.nodes = 100
        controller.c = { schedule = "ticker", interval = "10ms", retry.max_retries = 0 }
        event.e = { kind = "outage", at = "0s", nodes_down = 98 }
    "#,
        r#"controller.c.breaker = { trip = "consecutive", errors = 1, per = "node", open_for = "1m" }"#,
    ]);
    timeline.has("errors", 98).has("served", 902).has("short_circuited", 0);
}

#[test]
fn a_pace_is_never_refused_by_a_bucket_of_the_same_rate() {
    run(&[r#"
        fleet.f.size = 21
        source.api.limit.l = { kind = "token-bucket", rate = "3/s", burst = 1 }
        controller.c.pace = { rate = "3/s", per = "fleet" }
    "#])
    .has("api.refused", 0)
    .has("served", 21);
}

#[test]
fn a_retry_that_the_pace_holds_past_its_time_does_not_leave() {
    let paced = r#"
        source.api.error_rate = 1
        controller.c = { pace.rate = "1/3s", retry = { backoff = "fixed", min_delay = "1s" } }
    "#;
    run(&[paced]).arrive_at(&[0, 3000, 6000, 9000]);
    run(&[paced, "controller.c.retry.max_elapsed = '5s'"]).arrive_at(&[0, 3000]).has("failed", 1);
}

#[test]
fn a_backup_that_the_breaker_stops_is_followed_by_the_next() {
    // The probe of 10 s hangs, and the next is allowed from 11.5 s.
    run(&[r#"
        duration = "15s"
        event.down = { kind = "outage", at = "0s", lasts = "1s" }
        event.hang = { kind = "outage", mode = "hang", at = "10s", lasts = "500ms" }
        [controller.c]
        schedule = "ticker"
        interval = "10s"
        retry.max_retries = 0
        backup = { after = "1s", count = 3 }
        breaker = { trip = "consecutive", errors = 1, probe_every = "1500ms" }
    "#])
    .arrive_at(&[0, 10_000, 12_000]);
}

#[test]
fn the_balance_rule_holds_among_the_few_nodes_whose_breakers_are_closed() {
    let figure = |balance: &str, nodes: u32| {
        let figures = Figures::of(&format!(
            r#"
            duration = "10m"
            warmup = "1m"
            replications = 4
            fleet.f.size = 1
            event.out = {{ kind = "outage", nodes_down = {}, at = "0s" }}
            [source.api]
            nodes = {nodes}
            workers = 1
            balance = "{balance}"
            service_time = {{ kind = "exponential", mean = "1s" }}
            [controller.c]
            schedule = "poisson"
            rate = "5/s"
            breaker = {{ per = "node", trip = "consecutive", errors = 1, open_for = "1h" }}
            "#,
            nodes - 10
        ));
        figures.baseline("wait_mean_s")
    };
    // Ten nodes at half load: M/M/1 each waits 1 s, E10/M/1 about 0.32 s, and least-busy hardly.
    assert!((0.85..1.15).contains(&figure("random", 40)));
    assert!((0.25..0.4).contains(&figure("round-robin", 40)));
    assert!(figure("least-busy", 40) < 0.1);
}

#[test]
fn a_consumer_that_is_calling_onward_does_not_stand_in_the_way_of_a_preemption() {
    run(&[r#"
        duration = "30s"
        fleet.g = { size = 1, boot_at = "15s" }
        fleet.h = { size = 1, boot_at = "16s" }
        source.api.service_time = "100s"
        controller.c.target = "q"
        controller.low = { fleet = "g", target = "q", schedule = "once" }
        controller.high = { fleet = "h", target = "q", schedule = "once", priority = 1 }
        [queue.q]
        consumers = 2
        network = "0s"
        service_time = "10s"
        preempt = true
        lease = "1h"
        poll_every = "10ms"
        call.target = "api"
    "#])
    .has("1.wait_mean_s", 0);
}

#[test]
fn two_pauses_with_no_gap_hold_a_cycle_as_one_does() {
    run(&[r#"
        fleet.f.boot_at = "2s"
        event.a = { kind = "pause", at = "1s", lasts = "4s" }
        event.b = { kind = "pause", at = "4s" }
    "#])
    .has("starved", 0)
    .has("unfinished_max_s", 0);
}

#[test]
fn a_node_is_taken_out_for_the_fault_that_its_checks_met() {
    // The check of 5 s arrives at 5.05 s, so the third failure is heard at 7.1 s.
    run(&[r#"
        source.api = { nodes = 2, network = "50ms", health = { interval = "1s", down_after = 3 } }
        event.slow = { kind = "slowdown", at = "1s", factor = 1.01 }
        event.out = { kind = "outage", nodes_down = 1, at = "5020ms" }
    "#])
    .has("detect_s", 2.08);
}

#[test]
fn a_replay_with_rows_left_has_not_had_its_last_success() {
    let desk = crate::support::Desk::new();
    desk.write("log.csv", "time\n0.5\n5.5\n");
    let is_cut_off = |keys: &str| {
        let replay = "controller.c.schedule = 'replay'\ncontroller.c.file = 'log.csv'";
        desk.write("s.toml", format!("fleet.f.size = 1\nsource.api = {{}}\n{replay}\n{keys}"));
        let results = fleetsim::Scenario::load(desk.path("s.toml")).unwrap().run().unwrap();
        results.metric("baseline", "last_success_s").unwrap().is_lower_bound()
    };
    assert!(!is_cut_off("duration = '10s'"));
    assert!(is_cut_off("duration = '5s'"));
    assert!(is_cut_off("duration = '10s'\ncontroller.c.tick_jitter = '10s'"));
    assert!(is_cut_off("duration = '10s'\nevent.e = { kind = 'pause', at = '3s' }"));
}

#[test]
fn late_ticks_and_fetches_meet_the_same_luck_in_every_variant() {
    let ticks = "controller.c = { schedule = 'aligned', interval = '1s', tick_jitter = '4s', retry.max_retries = 0 }";
    let fetches = r#"
        controller.s = { schedule = "stream", startup_spread = "2s", fetch_on_publish = "c", fetch_on_open = true }
        controller.c = { schedule = "triggered", retry.max_retries = 0 }
    "#;
    for controllers in [ticks, fetches] {
        let figures = Figures::of(&format!(
            r#"
            duration = "1m"
            fleet.f.size = 20
            source.api = {{ publish_every = "1h", network = "45ms", error_rate = "30%" }}
            {controllers}
            variant.later.source.api.service_time = "1ns"
            "#
        ));
        assert_eq!(figures.mean("later", "c.failed"), figures.baseline("c.failed"));
    }
}

#[test]
fn a_tick_at_the_very_end_of_a_long_cycle_is_skipped_with_jitter_as_without() {
    let long = "source.api.network = '1s'\ncontroller.c = { schedule = 'ticker', interval = '2s' }";
    run(&[long]).arrive_at(&[1000, 5000, 9000]);
    run(&[long, "controller.c.tick_jitter = '1ns'"]).arrive_at(&[1000, 5000, 9000]);
}

#[test]
fn an_idle_worker_drops_what_has_expired_on_the_way() {
    let late = r#"
        source.api = { network = "2s", workers = 1, service_time = "1s", backlog.drop_expired = true }
        controller.c = { timeout = "1s", retry.max_retries = 0 }
    "#;
    run(&[late]).has("served", 0).has("unanswered", 1).has("utilization", 0);
}

#[test]
fn a_backup_that_loses_gets_no_tokens_back() {
    let hedged = r#"
        source.api.service_time = "100ms"
        [controller.c]
        schedule = "ticker"
        interval = "1s"
        backup.after = "50ms"
        retry.budget = { kind = "tokens", size = 15, cost = 5, refund = 0 }
    "#;
    run(&[hedged]).has("cycles", 10).has("backups", 3);
}

#[test]
fn a_preempted_message_keeps_the_rest_of_its_lease() {
    // It has used 2 s of its 3 when it is put aside, and needs 2 more.
    run(&[r#"
        duration = "20s"
        fleet = { f.boot_at = "1s", g = { size = 1, boot_at = "3s" } }
        queue.q = { network = "0s", service_time = "4s", lease = "3s", max_deliveries = 1, preempt = true }
        controller.c.target = "q"
        controller.urgent = { fleet = "g", target = "q", schedule = "once", priority = 1 }
    "#])
    .has("priority.0.dead_letters", 1);
}

#[test]
fn work_that_ends_with_the_warm_up_is_in_no_peak() {
    run(&[r#"
        duration = "20s"
        warmup = "5s"
        fleet = { f = { size = 3, boot_at = "1s" }, g = { size = 1, boot_at = "10s" } }
        source.api.service_time = "4s"
        controller.late = { fleet = "g", target = "api", schedule = "once" }
    "#])
    .has("peak_concurrency", 1);
}

#[test]
fn a_cycle_of_the_warm_up_can_be_the_last_to_succeed() {
    run(&["warmup = '1s'\nsource.api.service_time = '3s'"]).has("last_success_s", 3);
}

#[test]
fn a_pause_that_outlasts_the_run_cuts_the_latency_off_unless_it_never_ends() {
    let passes = |lasts: &str| {
        let ticking = "checks = ['latency_max_s < 2s']\ncontroller.c = { schedule = 'ticker', interval = '1s' }";
        let rest = "duration = '10s'\nfleet.f.size = 1\nsource.api = {}\n[event.e]\nkind = 'pause'\nat = '2500ms'";
        Figures::of(&format!("{ticking}\n{rest}\n{lasts}")).0.passed()
    };
    assert!(passes("") && !passes("lasts = '8s'"));
}

#[test]
fn a_new_node_inherits_no_work_from_the_one_it_replaces() {
    // The removed node serves its two in turn, until 100 s. The new one takes the third at once.
    run(&[r#"
        duration = "200s"
        source.api = { workers = 1, service_time = "50s" }
        fleet = { f.size = 2, late = { size = 1, boot_at = "20s" } }
        controller.d = { fleet = "late", target = "api", schedule = "once" }
        event.off = { kind = "scale", at = "10s", nodes = 0 }
        event.on = { kind = "scale", at = "15s", nodes = 1 }
    "#])
    .has("c.latency_max_s", 100)
    .has("d.latency_max_s", 50)
    .has("peak_concurrency", 2);
}

#[test]
fn a_source_that_aborts_drops_a_health_check_that_has_timed_out() {
    // The check at 40 s would hold the worker until 90 s.
    let slow_check = r#"
        duration = "100s"
        fleet.f.boot_at = "50s"
        source.api = { workers = 1, service_time = "1s", health = { deep = true, interval = "40s", timeout = "2s" } }
        event.e = { kind = "slowdown", at = "40s", lasts = "1s", factor = 50 }
    "#;
    run(&[slow_check]).has("c.latency_max_s", 41);
    run(&[slow_check, "source.api.abort = true"]).has("c.latency_max_s", 1);
}

#[test]
fn a_renewal_that_hangs_holds_back_no_later_one() {
    run(&[r#"
        duration = "30s"
        controller.c = { schedule = "ticker", interval = "1s" }
        source.api = { call.target = "db", cache = { keys = 1, ttl = "5s", serve_stale = "10s" } }
        source.db.network = "0s"
        event.e = { kind = "outage", source = "db", mode = "hang", at = "5s", lasts = "1s" }
    "#])
    .reach("db", &[0, 5000, 15000, 20000, 25000]);
}

#[test]
fn a_cycle_may_leave_any_number_of_losers_behind() {
    // Each attempt hangs at the first node, and its backup fails at the second a millisecond later.
    run(&[r#"
        duration = "30s"
        source.api = { nodes = 2, balance = "round-robin", error_rate = 1 }
        controller.c = { backup.after = "1ms", retry = { backoff = "fixed", min_delay = "1ms", max_retries = "unlimited" } }
        event.e = { kind = "outage", at = 0, nodes_down = 1, mode = "hang" }
    "#])
    .has("api.unanswered", 15_000)
    .has("api.errors", 15_000);
}

#[test]
fn work_whose_reply_cannot_arrive_in_time_is_wasted() {
    // It is served at 900 ms, and heard of at 1,100 ms.
    let slow = "source.api = { service_time = '700ms', network = '200ms' }\ncontroller.c.retry.max_retries = 0";
    for limit in ["timeout", "deadline"] {
        run(&[slow, &format!("controller.c.{limit} = '1100ms'")]).has("served", 1).has("wasted", 1);
        run(&[slow, &format!("controller.c.{limit} = '1101ms'")]).has("served", 1).has("wasted", 0);
    }
}

#[test]
fn sessions_that_begin_hold_the_messages_that_already_wait() {
    // Ten come at once. Two are under way, and the other eight then run one at a time.
    run(&[r#"
        duration = "20s"
        queue.q = { service_time = "1s", consumers = 2, network = "0s" }
        controller.c = { target = "q", schedule = "batch", jobs = 10 }
        event.e = { kind = "change", at = "500ms", set.queue.q.sessions = true }
    "#])
    .has("q.completed", 10)
    .has("q.latency_max_s", 9);
}

#[test]
fn a_probe_of_the_health_endpoint_gives_up_at_the_sooner_of_timeout_and_deadline() {
    // An answer takes 400 ms. The first attempt opens the breaker, and no probe can close it.
    let slow = r#"
        duration = "20s"
        source.api.network = "200ms"
        controller.c = { schedule = "ticker", interval = "1s", retry.max_retries = 0, breaker = { trip = "consecutive", errors = 1, open_for = "2s", close_after = 1, probe_health = true } }
    "#;
    for [timeout, deadline] in [["250ms", "1h"], ["1h", "250ms"]] {
        let limits = format!("controller.c = {{ timeout = '{timeout}', deadline = '{deadline}' }}");
        run(&[slow, &limits]).has("attempts", 1);
        run(&[slow, &limits, "source.api.health.interval = '100s'"]).has("attempts", 1);
    }
}

/// Tick n comes at n s. If a cycle takes 1.2 s, its latency is 0.2 n + 1.2 s: 120 s for the last, of which
/// the run sees 100 s.
#[test]
fn a_growing_line_is_marked_however_short_and_after_any_warm_up() {
    let lines = [
        "controller.c.buffer = {}\nsource.api.service_time = 'TAKES'",
        "controller.c.target = 'q'\nqueue.q.service_time = 'TAKES'",
    ];
    for (line, time) in lines.into_iter().zip(["controller.c.latency", "queue.q.wait"]) {
        for (takes, warmup) in [("1.2s", "0s"), ("1.2s", "2m"), ("1.2s", "6m"), ("1s", "2m")] {
            let own = format!(
                "duration = '10m'\nwarmup = '{warmup}'\n{}
                controller.c.schedule = 'ticker'\ncontroller.c.interval = '1s'",
                line.replace("TAKES", takes)
            );
            let results = run(&[&own]).figures.0;
            for figure in ["mean", "p99"] {
                let metric = results.metric("baseline", &format!("{time}_{figure}_s"));
                assert_eq!(metric.unwrap().is_lower_bound(), takes == "1.2s", "{figure} of {own}");
            }
        }
    }
}

/// Three reach the worker, after 0, 1 and 2 s. The rest are aborted as the third is.
#[test]
fn no_request_gets_a_worker_at_the_instant_of_its_abort() {
    for network in ["0s", "10ms"] {
        let own = format!(
            "fleet.f.size = 50
            source.api = {{ network = '{network}', workers = 1, service_time = '1s', abort = true }}
            controller.c.timeout = '2500ms'\ncontroller.c.retry.max_retries = 0"
        );
        run(&[&own]).has("wait_mean_s", 1).has("served", 2);
    }
}

#[test]
fn a_late_publication_lowers_no_version_lag() {
    let own = r#"
        duration = "61m"
        fleet.f = { size = 1000, running = true }
        source.api.publish_every = "30m"
        controller.c = { schedule = "stable-phase", interval = "10m" }
    "#;
    let figures = run(&[own]).figures;
    for lag in ["version_lag_mean_s", "version_lag_p50_s"].map(|it| figures.baseline(it)) {
        assert!((270.0..330.0).contains(&lag), "{lag}");
    }
}

/// Each of four nodes can pay for ten retries, and three are removed with a backlog.
#[test]
fn a_removed_node_gets_no_fresh_budget() {
    run(&[r#"
        duration = "100s"
        controller.c = { target = "api", schedule = "poisson", rate = "40/s", retry.max_retries = 0 }
        source.db.error_rate = 1
        event.e = { kind = "scale", source = "api", nodes = 1, at = "50s" }
        [source.api]
        nodes = 4
        workers = 1
        service_time = "200ms"
        call = { target = "db", retry = { max_retries = 1, backoff = "none", budget = { kind = "tokens", size = 50, cost = 5 } } }
    "#])
    .has("db.retries", 40);
}

/// Ten calls of 1 s pass one slot. The pause holds the last seven for a second.
#[test]
fn a_pause_does_not_restart_the_wait_for_a_pool() {
    let own = r#"
        duration = "20s"
        fleet.f.size = 10
        source.api.service_time = "1s"
        controller.c = { schedule = "once", pool = { size = 1, per = "fleet" }, retry.max_retries = 0 }
        event.e = { kind = "pause", at = "2500ms", lasts = "1500ms" }
    "#;
    run(&[own]).has("pool_wait_mean_s", 4.5);
    run(&[own, "controller.c.pool.wait = '5500ms'"]).has("pool_timeouts", 4);
}

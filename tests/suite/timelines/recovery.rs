//! What stands between an event and its recovery.

use super::*;

/// Ten instances call twice a second, and nothing takes any time.
fn after(keys: &str) -> Figures {
    let steady = r#"
        duration = "5m"
        fleet.f = { size = 10, running = true }
        controller.c = { schedule = "ticker", interval = "500ms" }
    "#;
    run(&[steady, keys]).figures
}

#[test]
fn an_attempt_that_left_before_the_event_can_hang_from_it() {
    let figures = after(
        r#"
        source.db.network = "0s"
        source.api = { service_time = "450ms", call.target = "db" }
        event.e = { kind = "outage", source = "db", mode = "hang", at = "1m", lasts = "300ms" }
        "#,
    );
    assert_eq!(figures.baseline("recovered"), 0.0);
}

#[test]
fn a_copy_that_hangs_after_its_backup_has_won_holds_up_nobody() {
    let figures = after(
        r#"
        source.api.nodes = 2
        controller.c = { backup.after = "100ms", retry.node = "other" }
        event.e = { kind = "outage", mode = "hang", nodes_down = 1, at = "1m", lasts = "10s" }
        "#,
    );
    assert_eq!(figures.baseline("recovered"), 1.0);
}

#[test]
fn hung_consumers_count_against_those_that_are_on() {
    let figures = after(
        r#"
        controller.c.target = "q"
        event.e = { kind = "outage", source = "api", mode = "hang", at = "1m", lasts = "200ms" }
        [queue.q]
        consumers = 16
        service_time = "1ms"
        call.target = "api"
        autoscale = { min = 16, max = 1000, backlog_per_consumer = 1000 }
        "#,
    );
    assert_eq!(figures.baseline("recovered"), 0.0);
}

#[test]
fn what_a_limit_holds_must_drain() {
    // 2,000 come in the surge and 400 go, and the rest drain at 20 a second.
    let figures = after(
        r#"
        controller.c.schedule = "poisson"
        source.api.limit.l = { kind = "nginx", rate = "40/s", burst = 100000 }
        event.e = { kind = "surge", at = "1m", lasts = "10s", factor = 10 }
        "#,
    );
    assert!((65.0..95.0).contains(&figures.baseline("recovery_s")));
}

#[test]
fn messages_that_await_redelivery_must_come_back() {
    let figures = after(
        r#"
        controller.c.target = "q"
        queue.q = { consumers = 4, service_time = "1ms", redeliver_after = "1m", call = { target = "api", retry.max_retries = 0 } }
        event.e = { kind = "outage", source = "api", at = "1m", lasts = "30s" }
        "#,
    );
    assert!((59.0..61.0).contains(&figures.baseline("recovery_s")));
}

#[test]
fn a_probe_with_no_timeout_ends_at_the_deadline() {
    let figures = after(
        r#"
        event.e = { kind = "outage", mode = "hang", at = "1m", lasts = "20s" }
        [controller.c]
        deadline = "400ms"
        breaker = { trip = "consecutive", errors = 2, probes = 1, probe_health = true }
        "#,
    );
    assert_eq!(figures.baseline("recovered"), 1.0);
}

#[test]
fn hangs_count_against_their_own_event_and_their_own_controller() {
    // The herd's requests of 199 s hang, and no others do.
    let hang = r#"
        duration = "20m"
        fleet.f.size = 200
        source.api.service_time = "30s"
        controller.c = { interval = "1m", schedule = "aligned" }
        fleet.g = { size = 10, boot_at = "199s" }
        controller.herd = { fleet = "g", target = "api", schedule = "once" }
        event.hang = { kind = "outage", mode = "hang", at = "199s", lasts = "2s" }
        event.nothing = { kind = "slowdown", factor = 1, at = "225s", lasts = "1s" }
    "#;
    let figures = after(hang);
    assert_eq!(["hang.recovered", "nothing.recovered"].map(|it| figures.baseline(it)), [0.0, 1.0]);
}

#[test]
fn a_backlog_that_grows_in_waves_is_not_draining_wherever_the_run_ends() {
    // A hundred come every 11 s, and 44 are served.
    let waves = r#"
        fleet.f = { size = 100, running = true }
        source.api = { workers = 1, service_time = "250ms" }
        event.e = { kind = "outage", at = "10s", lasts = "5s" }
        [controller.c]
        schedule = "stream"
        startup_spread = "0s"
        timeout = "1s"
        retry = { backoff = "fixed", min_delay = "10s" }
    "#;
    for seconds in 200..211 {
        run(&[waves, &format!("duration = '{seconds}s'")]).has("recovered", 0);
    }
}

#[test]
fn a_hang_is_not_laid_to_a_harmless_event_that_came_just_before() {
    let figures = after(
        r#"
        source.db.network = "0s"
        source.api = { service_time = "450ms", call.target = "db" }
        event.blip = { kind = "slowdown", source = "api", factor = 1.01, at = "59900ms", lasts = "50ms" }
        event.hang = { kind = "outage", source = "db", mode = "hang", at = "1m", lasts = "300ms" }
        "#,
    );
    assert_eq!(figures.baseline("hang.recovered"), 0.0);
    assert_ne!(figures.0.metric("baseline", "blip.recovered").unwrap().mean(), Some(0.0));
}

#[test]
fn a_fleet_that_sleeps_in_its_backoff_has_not_recovered_until_it_wakes() {
    let outage =
        "source.api.network = '0s'\nevent.e = { kind = 'outage', at = '1m', lasts = '10s' }";
    let sleeps = |wait: &str| {
        after(&format!(
            "{outage}\ncontroller.c.retry = {{ backoff = 'fixed', min_delay = '{wait}' }}"
        ))
    };
    // They fail in the first half second of the outage, and wake 100 s later.
    assert!((89.5..90.5).contains(&sleeps("100s").baseline("recovery_s")));
    assert_eq!(sleeps("1h").baseline("recovered"), 0.0);
}

#[test]
fn a_fleet_that_waits_for_slow_answers_has_not_recovered_until_they_come() {
    let figures = after(
        r#"
        source.api.service_time = "100ms"
        event.e = { kind = "slowdown", factor = 1000, at = "1m", lasts = "10s" }
        "#,
    );
    assert!((89.5..90.5).contains(&figures.baseline("recovery_s")));
}

#[test]
fn what_an_event_left_behind_is_not_laid_to_a_later_one() {
    let figures = after(
        r#"
        source.api.service_time = "10ms"
        controller.c.retry = { backoff = "fixed", min_delay = "1h" }
        event.out = { kind = "outage", at = "1m", lasts = "10s" }
        event.blip = { kind = "slowdown", factor = 1.01, at = "3m", lasts = "1s" }
        "#,
    );
    assert_eq!(figures.baseline("out.recovered"), 0.0);
    assert_eq!(figures.0.metric("baseline", "blip.recovered").unwrap().mean(), None);
}

#[test]
fn earlier_repeats_do_not_vouch_for_one_that_leaves_every_breaker_open() {
    let ran = run(&[r#"
        duration = "100s"
        fleet.f = { size = 20, running = true }
        event.o = { kind = "outage", at = "20s", lasts = "5s", every = "30s" }
        [controller.c]
        schedule = "ticker"
        interval = "1s"
        retry.max_retries = 0
        breaker = { trip = "threshold", errors = 12, window = "100s", open_for = "500s" }
    "#]);
    assert_eq!(ran.figures.0.metric("baseline", "recovered").unwrap().mean(), None);
}

#[test]
fn a_hang_that_only_a_restart_ends_has_not_recovered() {
    let hang = r#"
        duration = "120s"
        fleet.f = { size = 20, running = true }
        source.api.nodes = 2
        controller.c = { schedule = "ticker", interval = "1s" }
        event.o = { kind = "outage", mode = "hang", at = "20s", lasts = "1s" }
        event.r = { kind = "restart", at = "100s", state = "keep" }
    "#;
    run(&[hang]).has("o.recovered", 0);
    run(&[hang, "event.o.nodes_down = 1"]).has("o.recovered", 0);
}

#[test]
fn work_that_a_hint_holds_back_has_not_recovered() {
    let held = r#"
        duration = "100s"
        fleet.f.size = 100
        controller.c = { schedule = "poisson", rate = "50/s", retry = { hint_scope = "fleet", not_before_jitter = "0s" } }
        event.e = { kind = "outage", mode = "refuse", at = "20s", lasts = "10s", retry_after = "50s" }
    "#;
    let seconds = run(&[held]).figures.baseline("recovery_s");
    assert!((40.0..41.0).contains(&seconds), "{seconds}");
    run(&[held, "event.e.retry_after = '1h'"]).has("recovered", 0);
}

#[test]
fn a_batch_that_waits_to_retry_has_not_recovered() {
    let batch = r#"
        duration = "100s"
        fleet.f.size = 100
        source.api.service_time = "1s"
        controller.c = { schedule = "batch", jobs = 100_000, retry = { backoff = "fixed", min_delay = "50s" } }
        event.e = { kind = "outage", at = "20s", lasts = "10s" }
    "#;
    run(&[batch]).has("recovery_s", 40);
    run(&[batch, "controller.c.retry.min_delay = '1h'"]).has("recovered", 0);
}

/// Each collapses for good, or is stopped for 100 s, through a server that it shares.
#[test]
fn a_neighbours_trouble_counts() {
    let shop = r#"
        source.db = { network = "0s", workers = 10, service_time = "50ms" }
        source.shop = { network = "0s", workers = 3, call.target = "db" }
        source.api.call.target = "db"
        controller.buy = { fleet = "f", target = "shop", schedule = "poisson", rate = "25/s", timeout = "1s", retry.backoff = "none" }
        controller.c = { schedule = "poisson", rate = "10/s" }
        duration = "100s"
        event.e = { kind = "surge", controller = "c", at = "20s", lasts = "10s", factor = 40 }
    "#;
    run(&[shop]).has("recovered", 0);
    let agents = r#"
        duration = "5m"
        fleet.agents = { size = 2000, running = true }
        source.api = { workers = 10, service_time = "50ms" }
        controller.c = { schedule = "poisson", rate = "20/s", timeout = "1s", retry.max_retries = 0, breaker = { trip = "consecutive", errors = 5, open_for = "100s" } }
        controller.poll = { fleet = "agents", target = "api", interval = "2m", startup_spread = "0s" }
        event.e = { kind = "restart", fleet = "agents", at = "1m", over = "5s", state = "lose" }
    "#;
    let recovery_s = run(&[agents]).figures.baseline("recovery_s");
    assert!((95.0..100.0).contains(&recovery_s), "{recovery_s}");
}

#[test]
fn a_busy_caller_does_not_hide_a_quiet_ones_collapse() {
    let figures = after(
        r#"
        fleet.f.size = 100
        fleet.admin = { size = 1, running = true }
        controller.c.retry.max_retries = 0
        controller.admin = { fleet = "admin", target = "api", schedule = "ticker", interval = "1s", retry.max_retries = 0, breaker = { trip = "consecutive", errors = 1, open_for = "1h" } }
        event.e = { kind = "outage", at = "1m", lasts = "5s" }
        "#,
    );
    assert_eq!(figures.baseline("recovered"), 0.0);
}

#[test]
fn bursts_near_a_limit_are_not_laid_to_a_harmless_event() {
    let near = r#"
        duration = "6m"
        source.api.limit.l = { kind = "token-bucket", rate = "50/s", burst = 50 }
        controller.c = { schedule = "poisson", rate = "49/s", retry.max_retries = 0 }
        event.e = { kind = "outage", at = "1m", lasts = "1ms" }
    "#;
    let figures = run(&[near, "replications = 20"]).figures;
    // A run may end within a burst, and then cannot tell.
    let told = figures.0.metric("baseline", "recovered").unwrap().values().iter().flatten().count();
    assert!(told >= 14, "{told}");
    assert_eq!(figures.baseline("recovered"), 1.0);
    assert!(figures.baseline("recovery_s") < 1.0);
}

/// 100 requests wait as the workers return, and go at 10 a second. Lunch comes long after.
#[test]
fn a_busy_hour_is_not_laid_to_an_earlier_event() {
    let lunch = r#"
        duration = "5m"
        source.api = { workers = 1, service_time = "50ms" }
        controller.c = { schedule = "poisson", rate.at = { 180s = "10/s", 181s = "30/s", 200s = "30/s", 201s = "10/s" } }
        event.e = { kind = "scale", workers = 0, at = "1m", lasts = "10s" }
    "#;
    for impatient in ["", "controller.c = { timeout = '2s', retry.max_retries = 0 }"] {
        let recovery_s = run(&[lunch, impatient]).figures.baseline("recovery_s");
        assert!((4.0..18.0).contains(&recovery_s), "{recovery_s}");
    }
    let for_good = "controller.c.rate.at.201s = '30/s'";
    let figures = run(&[lunch, for_good]).figures;
    assert_eq!(figures.0.metric("baseline", "recovered").unwrap().mean(), None);
}

/// Its breaker stops it for 845 s, the last time at 24 min.
#[test]
fn a_small_caller_that_comes_back_sets_the_time_and_not_the_verdict() {
    let probe = r#"
        fleet.f.size = 2
        fleet.probe = { size = 1, running = true }
        controller.c.retry.max_retries = 0
        controller.probe = { fleet = "probe", target = "api", schedule = "aligned", interval = "30s", retry.max_retries = 0, breaker = { trip = "consecutive", errors = 1, open_for = "845s" } }
        event.e = { kind = "outage", at = "10m", lasts = "10s" }
    "#;
    for duration in ["55m", "70m", "3h"] {
        let figures = after(&format!("{probe}\nduration = '{duration}'"));
        assert_eq!(figures.baseline("recovery_s"), 830.0, "{duration}");
    }
}

#[test]
fn streams_that_a_later_scale_down_closes_are_not_laid_to_an_event() {
    let streams = r#"
        duration = "5m"
        fleet.f = { size = 40, running = true }
        source.api.nodes = 4
        controller.c = { schedule = "stream", startup_spread = "0s", retry = { backoff = "fixed", min_delay = "5s" } }
        event.e = { kind = "slowdown", factor = 2, at = "1m", lasts = "10s" }
        event.fewer = { kind = "scale", at = "3m", nodes = 2 }
    "#;
    run(&[streams]).has("e.recovery_s", 0);
}

#[test]
fn a_batch_that_backs_off_is_behind_though_it_has_left_its_line() {
    let paced = r#"
        duration = "10m"
        fleet.f.size = 20
        controller.c = { schedule = "batch", jobs = 10000, pace = { rate = "5/s", per = "fleet" } }
        event.e = { kind = "outage", at = "1m", lasts = "30s" }
    "#;
    // All 20 fail from 60 s to 64 s, and try again 100 s later.
    let recovery_s = run(&[
        paced,
        "controller.c.retry = { backoff = 'fixed', min_delay = '100s', max_retries = 9 }",
    ])
    .figures
    .baseline("recovery_s");
    assert!((73.0..75.0).contains(&recovery_s), "{recovery_s}");
    let cut_short =
        "duration = '150s'\ncontroller.c.retry = { backoff = 'fixed', min_delay = '100s' }";
    run(&[paced, cut_short]).has("recovered", 0);
}

/// Each leaves 400 requests, which go at 20 a second.
#[test]
fn an_earlier_backlog_does_not_pass_for_usual() {
    let pauses = r#"
        source.api = { workers = 1, service_time = "25ms" }
        event.first = { kind = "pause", at = "30s", lasts = "20s" }
        event.e = { kind = "pause", lasts = "20s" }
    "#;
    for at in ["100s", "3m"] {
        let steady = "duration = '5m'\ncontroller.c = { schedule = 'poisson', rate = '20/s' }";
        let figures = run(&[steady, pauses, &format!("event.e.at = '{at}'")]).figures;
        let recovery_s = figures.baseline("e.recovery_s");
        assert!((14.0..28.0).contains(&recovery_s), "{at}: {recovery_s}");
    }
}

#[test]
fn streams_that_wait_by_right_are_not_called_lost() {
    let base = r#"
        duration = "5m"
        fleet.f = { size = 10, running = true }
        event.e = { kind = "outage", at = "1m", lasts = "10s" }
    "#;
    let stream = "controller.c = { schedule = 'stream', startup_spread = '0s' }";
    let hinted = r#"
        controller.c.retry = { backoff = "fixed", min_delay = "1s", not_before = "if-hinted" }
        event.e = { mode = "refuse", retry_after = "5m" }
    "#;
    let jittered = "controller.c.retry = { backoff = 'fixed', min_delay = '11s', jitter = '1h' }";
    for retry in [hinted, jittered] {
        let figures = run(&[base, stream, retry]).figures;
        assert_eq!(figures.0.metric("baseline", "recovered").unwrap().mean(), None, "{retry}");
    }
}

#[test]
fn long_work_that_goes_well_is_no_hang() {
    let harmless =
        "event.e = { kind = 'slowdown', source = 'api', factor = 1.1, at = '1m', lasts = '30s' }";
    let polls = r#"
        controller.long = { fleet = "f", target = "api", schedule = "sleep", interval = "1s", long_poll = "10m" }
        event.p = { kind = "publish", at = "20s" }
        event.q = { kind = "publish", at = "70s" }
    "#;
    let export = r#"
        source.api.service_time_per_cost = "1ms"
        controller.long = { fleet = "f", target = "api", schedule = "aligned", interval = "1h", offset = "70s", request_cost = 1e6 }
    "#;
    for long in [polls, export] {
        assert_eq!(after(&format!("{harmless}\n{long}")).baseline("e.recovered"), 1.0, "{long}");
    }
}

/// 1,200 messages wait at 90 s, 1,000 at 100 s and 1,200 again at 110 s. They go at 20 a second.
#[test]
fn an_event_during_anothers_drain_is_back_when_that_is() {
    let twice = r#"
        duration = "5m"
        fleet.f.size = 2
        controller.c = { target = "q", schedule = "ticker", interval = "100ms" }
        queue.q = { network = "0s", service_time = "25ms" }
        event.first = { kind = "scale", queue = "q", consumers = 0, at = "30s", lasts = "1m" }
        event.e = { kind = "scale", queue = "q", consumers = 0, at = "100s", lasts = "10s" }
    "#;
    let recovery_s = run(&[twice]).figures.baseline("e.recovery_s");
    assert!((59.0..61.5).contains(&recovery_s), "{recovery_s}");
}

/// The source has room for 40 a second.
#[test]
fn a_collapse_is_laid_to_the_event_only_if_none_comes_without_it() {
    let base = r#"
        duration = "5m"
        fleet.f.size = 10
        source.api = { workers = 1, service_time = "25ms" }
        controller.c = { schedule = "poisson", timeout = "2s", retry = { backoff = "fixed", min_delay = "100ms", max_retries = 3 } }
        event.e = { kind = "slowdown", at = "1m", lasts = "20s" }
    "#;
    let recovered = |later: &str, factor: u32| {
        let own = format!(
            "controller.c.rate.at = {{ 60s = '20/s', 61s = '{later}' }}\nevent.e.factor = {factor}"
        );
        run(&[base, &own]).figures.0.metric("baseline", "recovered").unwrap().mean()
    };
    assert_eq!(recovered("20/s", 10), Some(0.0));
    assert_eq!(recovered("60/s", 1), None);
}

/// A restart lines up 200 tickers for good. Each round then waits 2 s for the workers, and none fails.
#[test]
fn a_herd_that_keeps_returning_as_a_backlog_has_not_recovered() {
    let recovered = |interval: &str, duration: &str| {
        let own = format!(
            r#"
            duration = "{duration}"
            fleet.f = {{ size = 200, running = true }}
            source.api = {{ workers = 10, service_time = "100ms" }}
            controller.c = {{ schedule = "ticker", interval = "{interval}" }}
            event.e = {{ kind = "restart", at = "2h", state = "lose" }}
            "#
        );
        run(&[&own]).figures.0.metric("baseline", "recovered").unwrap().mean()
    };
    assert_eq!(recovered("2m", "123m"), None);
    assert_eq!(recovered("2m", "125m"), Some(0.0));
    assert_eq!(recovered("2m", "7441s"), Some(0.0));
    // These waves are far shorter than the time between two samples.
    assert_eq!(recovered("1h", "510m"), Some(0.0));
}

/// A restart lines up 90 tickers for good. Jitter spreads each round over 1.2 s, in which the
/// workers serve 72, so each leaves a wave of backlog: just about as high as what counts as one.
/// If none counts, the system is back once the 90 of the restart itself are served, in 1.5 s.
#[test]
fn a_herd_whose_waves_barely_count_is_not_back_after_the_last_that_happened_to() {
    let own = r#"
        duration = "300s"
        replications = 30
        fleet.f = { size = 90, running = true }
        source.api = { workers = 6, service_time = "100ms" }
        controller.c = { schedule = "ticker", interval = "3s", tick_jitter = "20%" }
        event.e = { kind = "restart", at = "100s", state = "lose" }
    "#;
    let results = run(&[own]).figures.0;
    let times = results.metric("baseline", "recovery_s").unwrap();
    assert!(times.values().iter().flatten().all(|time| *time < 2.0), "{:?}", times.values());
    assert!(results.metric("baseline", "recovered").unwrap().mean() < Some(0.5));
}

/// Every worker hangs from just after 60 s, for 2 minutes.
#[test]
fn a_batch_is_back_when_it_no_longer_hangs() {
    for limit in ["timeout", "deadline"] {
        let own = format!(
            r#"
            duration = "5m"
            fleet.f.size = 5
            source.api.service_time = "300ms"
            controller.c = {{ schedule = "batch", jobs = 9000, {limit} = "2m", retry.max_retries = 0 }}
            event.e = {{ kind = "outage", mode = "hang", at = "1m", lasts = "30s" }}
            "#
        );
        let recovery_s = run(&[&own]).figures.baseline("recovery_s");
        assert!((89.9..90.5).contains(&recovery_s), "{limit}: {recovery_s}");
    }
}

/// Each retry leaves within a second of the outage's end, and then takes a minute, as ever.
#[test]
fn a_retry_that_takes_its_usual_time_is_no_trouble() {
    for slow in ["controller.c.long_poll = '1m'", "source.api.service_time = '1m'"] {
        let own = r#"
            duration = "10m"
            fleet.f = { size = 300, boot_over = "1m" }
            controller.c = { schedule = "sleep", interval = "100ms", retry = { backoff = "fixed", min_delay = "1s", max_retries = "unlimited" } }
            event.e = { kind = "outage", at = "5m", lasts = "40s" }
        "#;
        let recovery_s = run(&[own, slow]).figures.baseline("recovery_s");
        assert!(recovery_s <= 1.0, "{slow}: {recovery_s}");
    }
}

/// Every fetch of 60 s fails, and is retried at 130 s.
#[test]
fn a_triggered_fetch_is_back_when_it_no_longer_waits_to_retry() {
    let own = r#"
        duration = "5m"
        fleet.f = { size = 5, running = true }
        source.api.publish_every = "1s"
        controller.s = { schedule = "stream", fetch_on_publish = "c" }
        controller.c = { schedule = "triggered", retry = { backoff = "fixed", min_delay = "70s" } }
        event.e = { kind = "errors", at = "1m", lasts = "30s", error_rate = 1 }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((40.0..41.5).contains(&recovery_s), "{recovery_s}");
}

/// The last are leased just before 90 s, for a minute.
#[test]
fn the_message_of_a_crashed_consumer_is_back_when_its_lease_ends() {
    let figures = after(
        r#"
        controller.c.target = "q"
        queue.q = { consumers = 10, service_time = "10ms", lease = "1m" }
        event.e = { kind = "change", at = "1m", lasts = "30s", set.queue.q.crash_rate = 0.5 }
        "#,
    );
    let recovery_s = figures.baseline("recovery_s");
    assert!((59.0..61.0).contains(&recovery_s), "{recovery_s}");
}

#[test]
fn an_event_of_the_warm_up_has_no_peak() {
    let peak = |at: &str| {
        let own = format!(
            "warmup = '30s'\nevent.e = {{ kind = 'restart', state = 'keep', at = '{at}' }}"
        );
        after(&own).0.metric("baseline", "event.e.source.api.peak_rps").unwrap().mean()
    };
    assert_eq!([peak("20s"), peak("30s")].map(|it| it.is_some()), [false, true]);
}

/// The boot and the restart each queue 2,000 requests, which take 20 s.
#[test]
fn the_backlog_of_a_boot_hides_none_of_a_restart() {
    let own = r#"
        duration = "15m"
        fleet.f.size = 2000
        source.api = { workers = 10, service_time = "100ms" }
        controller.c.startup_spread = "0s"
        controller.steady = { fleet = "f", target = "api", schedule = "poisson", rate = "1/s" }
        event.e = { kind = "restart", at = "10m", state = "lose" }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((19.5..21.0).contains(&recovery_s), "{recovery_s}");
}

/// A herd of 600 comes every 10 minutes. Between two, 300 pile up, and then go at 5 a second.
#[test]
fn a_regular_herd_neither_hides_an_events_backlog_nor_is_laid_to_it() {
    let base = r#"
        duration = "50m"
        fleet.f = { size = 600, running = true }
        queue.q = { network = "0s", service_time = "100ms" }
        controller.c = { target = "q", schedule = "aligned", interval = "10m" }
        controller.steady = { fleet = "f", target = "q", schedule = "ticker", interval = "2m" }
    "#;
    let recovery_s = |consumers: u32, at: &str| {
        let own = format!(
            "event.e = {{ kind = 'scale', queue = 'q', consumers = {consumers}, at = '{at}', lasts = '1m' }}"
        );
        run(&[base, &own]).figures.baseline("recovery_s")
    };
    let between = recovery_s(0, "24m");
    assert!((35.0..60.0).contains(&between), "{between}");
    assert_eq!(recovery_s(1, "1750s"), 0.0);
}

/// The tick of 60 s hangs until 180 s.
#[test]
fn a_tick_at_the_instant_of_a_timeout_is_skipped_too() {
    let own = r#"
        duration = "20m"
        fleet.f = { size = 200, running = true }
        controller.c = { schedule = "aligned", interval = "1m", timeout = "2m", retry.max_retries = 0 }
        event.e = { kind = "outage", mode = "hang", at = "50s", lasts = "20s" }
    "#;
    run(&[own]).has("recovery_s", 110);
}

/// Those that were open wait 10 minutes to reconnect, and more than as many open anew in that time.
#[test]
fn new_streams_do_not_stand_in_for_lost_ones() {
    let own = r#"
        duration = "20m"
        fleet.f = { size = 200, boot_over = "15m" }
        controller.c = { schedule = "stream", startup_spread = "0s", retry = { backoff = "fixed", min_delay = "10m" } }
        event.e = { kind = "outage", at = "3m", lasts = "1ms" }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((599.0..606.0).contains(&recovery_s), "{recovery_s}");
}

/// The streams close at 5 minutes and reconnect at 10.
#[test]
fn an_event_that_another_follows_at_once_has_no_verdict() {
    let own = r#"
        duration = "15m"
        fleet.f = { size = 20, running = true }
        controller.c = { schedule = "stream", startup_spread = "0s", retry = { backoff = "fixed", min_delay = "5m" } }
        event.e = { kind = "outage", at = "5m", lasts = "30s" }
        event.next = { kind = "errors", lasts = "1m", error_rate = "1%" }
    "#;
    let recovered = |at: &str| {
        let results = run(&[own, &format!("event.next.at = '{at}'")]).figures.0;
        results.metric("baseline", "event.e.recovered").unwrap().mean()
    };
    assert_eq!(["330s", "331s", "12m"].map(recovered), [None, None, Some(1.0)]);
}

/// As the streams close, 100 fallbacks each ask for a second of one worker.
#[test]
fn the_backlog_of_a_fallback_counts_though_it_was_idle_before() {
    let own = r#"
        duration = "10m"
        fleet.f = { size = 100, running = true }
        source.db = { network = "0s", workers = 1, service_time = "1s" }
        controller.c = { schedule = "stream", startup_spread = "0s", retry = { backoff = "fixed", min_delay = "1s" } }
        controller.poll = { target = "db", schedule = "aligned", interval = "1m", while_down = "c" }
        event.e = { kind = "outage", source = "api", at = "110s", lasts = "20s" }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((88.0..91.0).contains(&recovery_s), "{recovery_s}");
}

/// Most workers wait for the pace at any time. A refusal just after 60 s holds all of them for the hint.
#[test]
fn a_batch_whose_line_is_always_full_is_back_when_it_succeeds_again() {
    let own = r#"
        duration = "5m"
        fleet.f.size = 50
        event.e = { kind = "outage", mode = "refuse", at = "1m", lasts = "30s" }
        [controller.c]
        schedule = "batch"
        jobs = 100000
        pace = { rate = "20/s", per = "fleet" }
        retry = { max_retries = 0, hint_scope = "fleet", not_before_jitter = "0s" }
    "#;
    let held = |hint: &str| run(&[own, &format!("event.e.retry_after = '{hint}'")]).figures;
    let recovery_s = held("2m").baseline("recovery_s");
    assert!((90.0..90.2).contains(&recovery_s), "{recovery_s}");
    assert_eq!(held("1h").baseline("recovered"), 0.0);
}

/// Each instance's first request of the outage, just after 60 s, keeps it for 40 s.
#[test]
fn callers_that_are_kept_past_the_end_count_however_they_are_kept() {
    let outage = "event.e = { kind = 'outage', at = '1m', lasts = '30s' }";
    let retries = "controller.c.retry = { backoff = 'fixed', min_delay = '40s' }";
    for kept in [
        format!("{retries}\ncontroller.c.buffer.size = 0"),
        "event.e.mode = 'hang'\ncontroller.c.backup.after = '40s'".to_owned(),
    ] {
        let steady = "duration = '5m'\nfleet.f = { size = 50, running = true }
            controller.c = { schedule = 'ticker', interval = '500ms' }";
        let recovery_s = run(&[steady, outage, &kept]).figures.baseline("recovery_s");
        assert!((9.9..10.7).contains(&recovery_s), "{kept}: {recovery_s}");
    }
    let once = "duration = '5m'\nfleet.f = { size = 3000, boot_over = '5m' }";
    let recovery_s = run(&[once, outage, retries]).figures.baseline("recovery_s");
    assert!((39.0..40.5).contains(&recovery_s), "{recovery_s}");
}

/// The outage leaves each pace at one request in 5 s, and ten tickers can put only ten in line.
#[test]
fn ticks_that_are_skipped_behind_a_pace_count_in_a_small_fleet() {
    let figures = after(
        r#"
        controller.c.retry.max_retries = 0
        controller.c.pace = { adapt = "aimd", rate = "10/s", increase = "1/h", min_rate = "1/5s" }
        event.e = { kind = "outage", mode = "refuse", at = "1m", lasts = "20s" }
        "#,
    );
    assert_eq!(figures.baseline("recovered"), 0.0);
}

/// They fail at 70 s, and try again after the wait. The last tick that they skip is 10 s before that.
#[test]
fn a_fleet_that_boots_during_the_event_is_held_against_the_control_run() {
    let late = |keys: &str| {
        after(&format!(
            r#"
            duration = "10m"
            fleet.late = {{ size = 5, boot_at = "70s" }}
            controller.c = {{ fleet = "f", interval = "20ms", retry.max_retries = 0 }}
            controller.d = {{ fleet = "late", schedule = "ticker", interval = "10s", {keys} }}
            event.e = {{ kind = "outage", source = "api", at = "1m", lasts = "20s" }}
            "#
        ))
    };
    let waits = |wait| late(&format!("retry = {{ backoff = 'fixed', min_delay = '{wait}' }}"));
    let recovery_s = waits("200s").baseline("recovery_s");
    assert!((179.0..191.0).contains(&recovery_s), "{recovery_s}");
    assert_eq!(waits("1h").baseline("recovered"), 0.0);
    // It fails as often with no event.
    let limited = late("retry.max_retries = 0, deadline = '1ns', pace = { rate = '1/h' }");
    assert_eq!(limited.baseline("recovered"), 1.0);
}

#[test]
fn a_system_that_served_nothing_has_nothing_to_come_back_to() {
    let figures = after(
        r#"
        source.api.error_rate = 1
        controller.c.retry.max_retries = 0
        event.e = { kind = "outage", at = "1m", lasts = "20s" }
        "#,
    );
    assert_eq!(figures.0.metric("baseline", "recovered").unwrap().mean(), None);
}

/// It gets 31 a second and serves 30, so its line grows with or without the event.
#[test]
fn a_line_that_moves_is_no_collapse() {
    let own = r#"
        duration = "8m"
        replications = 10
        fleet.f = { size = 100, running = true }
        source.api = { workers = 3, service_time = "100ms" }
        controller.c = { schedule = "poisson", rate = "31/s" }
        event.e = { kind = "slowdown", factor = 3, at = "2m", lasts = "30s" }
    "#;
    let figures = Figures::of(own);
    assert_eq!(figures.0.metric("baseline", "recovered").unwrap().mean(), None);
}

/// Each fails once and waits 90 s, which is 90 ticks and yet little more than one poll.
#[test]
fn long_pollers_that_succeed_again_are_not_lost_for_the_ticks_that_they_skipped() {
    let own = r#"
        duration = "15m"
        replications = 5
        fleet.f = { size = 20, running = true }
        source.api.network = "10ms"
        event.e = { kind = "outage", at = "2m", lasts = "30s" }
        [controller.c]
        schedule = "sleep"
        interval = "1s"
        long_poll = "60s"
        retry = { backoff = "fixed", min_delay = "90s" }
    "#;
    let figures = Figures::of(own);
    assert!(!figures.0.metric("baseline", "recovered").unwrap().values().contains(&Some(0.0)));
}

/// Each error opens a breaker for a minute, so failures come in clumps that look like relapses.
#[test]
fn failures_that_end_as_they_do_without_the_event_are_not_laid_to_it() {
    let own = r#"
        duration = "38m"
        replications = 2
        seed = 689
        fleet.f = { size = 200, running = true }
        source.api = { service_time = "300ms", error_rate = 0.1 }
        event.e = { kind = "slowdown", factor = 5, at = "5m", lasts = "1m" }
        [controller.c]
        schedule = "ticker"
        interval = "5s"
        timeout = "30s"
        retry = { backoff = "exponential", min_delay = "1s", max_retries = 5, jitter = "none" }
        breaker = { trip = "consecutive", errors = 1, open_for = "60s" }
    "#;
    let figures = Figures::of(own);
    assert!(!figures.0.metric("baseline", "recovered").unwrap().values().contains(&Some(0.0)));
}

/// The retries of `c` ask `db` again too. That trips its limit, and locks out `d` for 100 s.
#[test]
fn a_caller_on_another_branch_is_watched_too() {
    let figures = after(
        r#"
        duration = "8m"
        source.auth.network = "0s"
        source.db.limit.l = { kind = "token-bucket", rate = "60/s", burst = 40, penalty = "100s" }
        source.api.calls.a = { target = "db", optional = true, retry.max_retries = 0 }
        source.api.calls.b = { target = "auth", retry.max_retries = 0 }
        controller.c = { target = "api", retry.backoff = "none" }
        controller.d = { target = "db", schedule = "ticker", interval = "500ms", retry.max_retries = 0 }
        event.e = { kind = "outage", source = "auth", at = "1m", lasts = "20s" }
        "#,
    );
    let recovery_s = figures.baseline("recovery_s");
    assert!((80.0..84.0).contains(&recovery_s), "{recovery_s}");
}

/// The requests of the outage, just after 100 s, stay inside until their onward calls retry at 300 s.
#[test]
fn callers_with_no_ticks_to_skip_are_not_back_while_they_are_stuck_in_a_cycle() {
    let stall = r#"
        duration = "12m"
        fleet.f = { size = 5, running = true }
        source.db.network = "0s"
        source.api.call = { target = "db", retry.not_before_jitter = "0s" }
        event.e = { kind = "outage", source = "db", mode = "refuse", retry_after = "200s", at = "100s", lasts = "20s" }
    "#;
    for caller in [
        "controller.c = { target = 'api', schedule = 'ticker', interval = '1s', buffer.size = 0 }",
        "controller.c = { target = 'api', schedule = 'poisson', rate = '5/s', buffer.size = 1 }",
        "source.feed.publish_every = '1s'
        controller.s = { target = 'feed', schedule = 'stream', fetch_on_publish = 'c' }
        controller.c = { target = 'api', schedule = 'triggered' }",
    ] {
        let recovery_s = run(&[stall, caller]).figures.baseline("recovery_s");
        assert!((178.0..185.0).contains(&recovery_s), "{caller}: {recovery_s}");
    }
}

/// The outage ends at 150 s. What it catches on the way is retried at about 420 s.
#[test]
fn an_attempt_that_the_event_held_up_is_not_what_a_batch_usually_takes() {
    let own = r#"
        duration = "10m"
        fleet.f.size = 2
        controller.c = { schedule = "batch", jobs = 2000 }
        source.api = { service_time = "500ms", call = { target = "db", retry = { backoff = "fixed", min_delay = "5m" } } }
        source.db.network = "0s"
        event.e = { kind = "outage", source = "db", at = "119750ms", lasts = "30250ms" }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((269.0..271.0).contains(&recovery_s), "{recovery_s}");
}

/// Each request in service adds 30 ms to the next, so 20 a second settle. With a backup each, the 40 never do.
#[test]
fn requests_that_pile_up_in_service_are_a_backlog() {
    let own = r#"
        duration = "10m"
        source.api = { service_time = "50ms", contention = "30ms" }
        controller.c = { schedule = "poisson", rate = "20/s" }
        event.e = { kind = "surge", at = "2m", lasts = "30s", factor = 3 }
    "#;
    let unhedged = run(&[own]).figures;
    assert!(unhedged.baseline("recovered") == 1.0 && unhedged.baseline("recovery_s") > 10.0);
    run(&[own, "controller.c.backup.after = '2s'"]).has("recovered", 0);
}

/// The pile of 20 s at 70 a second drains at 10 a second, and that of 20 s at 3 a second at 2.
#[test]
fn neither_a_pile_that_has_drained_nor_healthy_requests_in_service_hide_a_new_pile() {
    let after_a_peak = r#"
        duration = "20m"
        source.api = { workers = 8, service_time = "100ms" }
        controller.c = { schedule = "poisson", rate.at = { 3m = "100/s", 4m = "70/s" } }
        event.e = { kind = "scale", workers = 0, at = "12m", lasts = "20s" }
    "#;
    let beside_slow_calls = r#"
        duration = "10m"
        source.api = { service_time = "100s", contention = "1us", call.target = "db" }
        source.db = { workers = 1, service_time = "200ms" }
        controller.c = { schedule = "poisson", rate = "3/s" }
        event.e = { kind = "scale", source = "db", workers = 0, at = "6m", lasts = "20s" }
    "#;
    for (own, expected) in [(after_a_peak, 140.0), (beside_slow_calls, 30.0)] {
        let recovery_s = run(&[own]).figures.baseline("recovery_s");
        assert!((expected / 2.0..expected * 2.0).contains(&recovery_s), "{recovery_s}");
    }
}

#[test]
fn a_backlog_that_begins_during_a_harmless_event_is_not_laid_to_it() {
    let own = r#"
        duration = "10m"
        source.api = { workers = 8, service_time = "100ms" }
        controller.c = { schedule = "poisson", rate = "50/s", retry.max_retries = 0 }
        event.e = { kind = "errors", error_rate = "1%", at = "120s", lasts = "20s" }
    "#;
    let peak =
        "controller.c.rate.at = { 110s = '50/s', 130s = '100/s', 200s = '100/s', 220s = '50/s' }";
    let herd = "fleet.g = { size = 2000, boot_at = '130s' }
        controller.d = { fleet = 'g', target = 'api', schedule = 'once', retry.max_retries = 0 }";
    for load in [peak, herd] {
        assert_eq!(run(&[own, load]).figures.baseline("recovery_s"), 0.0, "{load}");
    }
}

/// The pause leaves 200 messages, which drain at 1.25 a second.
#[test]
fn spare_workers_that_stand_in_line_hide_no_pile_elsewhere() {
    let own = r#"
        duration = "10m"
        queue.q = { consumers = 1, service_time = "160ms" }
        controller.c = { target = "q", schedule = "batch", jobs = 10000, pace = { rate = "5/s", per = "fleet" } }
        event.e = { kind = "scale", queue = "q", consumers = 0, at = "2m", lasts = "40s" }
    "#;
    for workers in [10, 1000] {
        let own = run(&[own, &format!("fleet.f.size = {workers}")]);
        let recovery_s = own.figures.baseline("recovery_s");
        assert!((158.0..162.0).contains(&recovery_s), "{workers}: {recovery_s}");
    }
}

/// With constant times, the line ripples between 30 and 40 every 100 ms, and the event shifts its phase.
/// In the 20 s, 1,000 come and 500 are served. The rest drain at 50 a second.
#[test]
fn a_regular_ripple_is_back_whatever_its_phase() {
    let own = r#"
        duration = "5m"
        fleet.f.size = 50
        source.api = { workers = 10, service_time = "100ms" }
        controller.c = { schedule = "batch", jobs = 100000, timeout = "1s", retry.backoff = "none" }
        event.e = { kind = "slowdown", factor = 4, at = "2m", lasts = "20s" }
    "#;
    for network in ["1ms", "5ms", "10ms", "15ms"] {
        let own = run(&[own, &format!("source.api.network = '{network}'")]);
        let recovery_s = own.figures.baseline("recovery_s");
        assert!((9.0..13.0).contains(&recovery_s), "{network}: {recovery_s}");
    }
}

/// About 300 wait after the stop, and drain at 5 a second. All who wait time out.
#[test]
fn a_run_that_ends_as_its_backlog_drains_shows_no_collapse() {
    let own = r#"
        replications = 4
        source.api = { workers = 1, service_time = "100ms" }
        controller.c = { schedule = "poisson", rate = "5/s", timeout = "1s", retry.max_retries = 0 }
        event.e = { kind = "scale", workers = 0, at = "2m", lasts = "1m" }
    "#;
    for duration in (224..260).step_by(3) {
        let results = run(&[own, &format!("duration = '{duration}s'")]).figures.0;
        let verdicts = results.metric("baseline", "recovered").unwrap();
        assert!(!verdicts.values().contains(&Some(0.0)), "{duration} s");
    }
}

/// 20 hosts get in at once, and the other 480 at 15 a second, in 32 s. Each waits up to 5 s between tries.
#[test]
fn a_herd_that_registers_once_is_back_when_all_have() {
    let own = r#"
        duration = "30m"
        replications = 4
        fleet.f = { size = 500, boot_over = "5m" }
        source.api.limit.l = { kind = "token-bucket", rate = "15/s", burst = 20 }
        controller.c.retry = { backoff = "random", max_delay = "5s", max_retries = "unlimited", not_before = "never" }
        event.e = { kind = "restart", at = "10m", state = "lose" }
    "#;
    let figures = run(&[own]).figures;
    let recovery_s = figures.baseline("recovery_s");
    assert!(figures.baseline("recovered") == 1.0 && (32.0..42.0).contains(&recovery_s));
    run(&[own, "controller.c.retry.max_retries = 1"]).has("recovered", 0);
}

/// The 600 of the stop drain at 80 a second. Some 240 poison messages always await redelivery.
#[test]
fn the_slow_wander_of_work_that_waits_out_a_delay_is_not_laid_to_an_event() {
    let own = r#"
        duration = "40m"
        replications = 8
        queue.q = { consumers = 10, service_time = "100ms", poison_rate = "1%", redeliver_after = "5m" }
        controller.c = { target = "q", schedule = "poisson", rate = "20/s" }
        event.e = { kind = "scale", queue = "q", consumers = 0, at = "35m", lasts = "30s" }
    "#;
    let results = run(&[own]).figures.0;
    let times = results.metric("baseline", "recovery_s").unwrap();
    let is_near = |time: &Option<f64>| time.is_some_and(|time| (6.0..10.0).contains(&time));
    assert!(times.values().iter().all(is_near), "{:?}", times.values());
}

/// A flood has most requests refused for the first 100 s. The outage opens a breaker, which fails a fifth
/// of them until about 411 s.
#[test]
fn the_failures_of_a_boot_hide_none_after_a_later_event() {
    let own = r#"
        duration = "15m"
        fleet.f.size = 1
        controller.c = { schedule = "poisson", rate = "16/s", retry.max_retries = 0 }
        source.api.calls.x = { target = "db", share = 0.2, retry.max_retries = 0, breaker = { trip = "consecutive", errors = 3, open_for = "110s" } }
        source.db = {}
        source.api.limit.l = { kind = "token-bucket", rate = "20/s", burst = 100 }
        fleet.g.size = 1
        controller.boot = { fleet = "g", target = "api", schedule = "poisson", rate.at = { 0s = "200/s", 99s = "200/s", 100s = "0/s" }, retry.max_retries = 0 }
        event.e = { kind = "outage", source = "db", at = "5m", lasts = "10s" }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((95.0..105.0).contains(&recovery_s), "{recovery_s}");
}

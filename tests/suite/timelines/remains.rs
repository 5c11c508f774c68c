//! What an event leaves behind though no attempt at the head of a chain fails.

use super::*;

const STEADY: &str = r#"
    duration = "10m"
    fleet.f = { size = 10, running = true }
    source.db.network = "0s"
    controller.c = { schedule = "poisson", rate = "20/s", timeout = "5s", retry.max_retries = 0 }
"#;
/// It catches some 200 calls.
const HANG: &str =
    r#"event.e = { kind = "outage", source = "db", mode = "hang", at = "2m", lasts = "10s" }"#;

fn after(keys: &[&str]) -> Figures {
    run(&[&[STEADY], keys].concat()).figures
}

fn first_verdict(keys: &[&str]) -> Option<f64> {
    after(keys).0.metric("baseline", "recovered").unwrap().values()[0]
}

#[test]
fn a_twentieth_of_the_workers_lost_for_good_is_no_recovery() {
    for calls in [
        "call.target = 'db'",
        "calls.x = { target = 'db', count = 10 }",
        "calls = { x = { target = 'db', share = 0.5 }, y = { target = 'db', stage = 2 } }",
    ] {
        let recovered = |workers: u32, more: &str| {
            let own = format!("source.api.workers = {workers}\nsource.api.{calls}");
            after(&[HANG, &own, more]).baseline("recovered")
        };
        let scale = |workers| {
            format!(
                "event.s = {{ kind = 'scale', source = 'api', at = '1s', workers = {workers} }}"
            )
        };
        assert_eq!([recovered(3000, ""), recovered(8000, &scale(3000))], [0.0; 2], "{calls}");
        assert_eq!([recovered(8000, ""), recovered(3000, &scale(8000))], [1.0; 2], "{calls}");
    }
    let gives_up = "source.api = { workers = 3000, call = { target = 'db', timeout = '1s' } }";
    assert_eq!(after(&[HANG, gives_up]).baseline("recovered"), 1.0);
}

/// The hang catches under 3% of them.
#[test]
fn callers_without_ticks_that_still_hang_are_no_better_than_those_that_came_back() {
    for (own, caller) in [
        (
            "controller.c.target = 'q'\nqueue.q = { consumers = 8000, service_time = '1ms', call.target = 'db' }",
            "queue.q.call",
        ),
        (
            "fleet.g = { size = 5000, boot_over = '10m' }\ncontroller.c.target = 'api'
          controller.d = { fleet = 'g', schedule = 'once', target = 'db' }",
            "controller.d",
        ),
    ] {
        let with = |timeout: &str| {
            after(&[
                HANG,
                own,
                &format!("{caller} = {{ timeout = '{timeout}', retry.backoff = 'none' }}"),
            ])
        };
        let recovery_s = with("200s").baseline("recovery_s");
        assert!((199.0..203.0).contains(&recovery_s), "{caller}: {recovery_s}");
        assert_eq!(with("1000s").baseline("recovered"), 0.0, "{caller}");
    }
}

/// The hang catches about 20 fetches.
#[test]
fn a_hung_fetch_holds_a_worker_unless_it_is_in_the_background() {
    let own = "event.e.lasts = '1s'
        source.api = { workers = 100, call.target = 'db', cache = { keys = 1000, zipf = 0, ttl = '1s' } }";
    assert_eq!(after(&[HANG, own]).baseline("recovered"), 0.0);
    let stale = "source.api.cache = { warm = true, serve_stale = '2m' }";
    assert_eq!(after(&[HANG, own, stale]).baseline("recovered"), 1.0);
}

#[test]
fn a_hang_elsewhere_takes_no_worker() {
    let figures = after(&[
        HANG,
        r#"
        source.api = { workers = 2000, call.target = "db" }
        source.other = {}
        controller.d = { fleet = "f", target = "other", schedule = "poisson", rate = "20/s", timeout = "1s" }
        event.far = { kind = "outage", source = "other", mode = "hang", at = "2m", lasts = "10s" }
        "#,
    ]);
    assert_eq!(["e", "far"].map(|it| figures.baseline(&format!("{it}.recovered"))), [0.0, 1.0]);
}

/// The breaker opens within a second of the outage's start.
#[test]
fn a_call_whose_failures_are_hidden_must_come_back_too() {
    let own = r#"
        event.e = { kind = "outage", source = "db", at = "2m", lasts = "10s" }
        source.api.calls.x = { target = "db", retry.max_retries = 0, breaker = { trip = "consecutive", errors = 3 } }
    "#;
    for hides in
        ["source.api.calls.x.optional = true", "source.api.calls.x.breaker.fallback = true"]
    {
        let open_for = |span: &str| {
            after(&[own, hides, &format!("source.api.calls.x.breaker.open_for = '{span}'")])
        };
        let recovery_s = open_for("1m").baseline("recovery_s");
        assert!((49.5..51.0).contains(&recovery_s), "{hides}: {recovery_s}");
        assert_eq!(open_for("1h").baseline("recovered"), 0.0, "{hides}");
    }
}

/// One node at 85% has a mean line of 2.4, and is empty a sixth of the time. Two have next to none.
#[test]
fn a_line_that_is_longer_for_good_is_not_back_at_its_dips() {
    let own = r#"
        replications = 12
        controller.c.rate = "200/s"
        source.api = { nodes = 2, workers = 1, service_time = "4250us", health.interval = "1s" }
        event.e = { kind = "outage", source = "api", nodes_down = 1, at = "2m", lasts = "10s" }
    "#;
    let stays_out = after(&[own, "source.api.health.up_after = 10000"]).0;
    let verdicts = stays_out.metric("baseline", "recovered").unwrap();
    assert!(!verdicts.values().contains(&Some(1.0)), "{:?}", verdicts.values());
    assert_eq!(after(&[own]).baseline("recovered"), 1.0);
}

/// Both consumers crash as the event begins, 30 s before its end.
#[test]
fn a_preloaded_queue_is_back_when_it_drains_again() {
    let own = r#"
        duration = "10m"
        queue.q = { consumers = 2, service_time = "80ms", call.target = "api" }
        controller.c = { schedule = "batch", jobs = 11000, target = "q" }
        event.e = { kind = "change", at = "2m", lasts = "30s", set.queue.q.crash_rate = 1 }
    "#;
    let down_for = |span: &str| run(&[own, &format!("queue.q.restart_after = '{span}'")]);
    let recovery_s = down_for("200s").figures.baseline("recovery_s");
    assert!((170.0..172.0).contains(&recovery_s), "{recovery_s}");
    down_for("1h").has("recovered", 0);
    down_for("1ms").has("recovery_s", 0);
    let calls_nobody = own.replace(", call.target = \"api\"", "");
    let recovery_s =
        run(&[&calls_nobody, "queue.q.restart_after = '200s'"]).figures.baseline("recovery_s");
    assert!((170.0..172.0).contains(&recovery_s), "{recovery_s}");
}

/// The quota lets 500 through in each minute. After the outage 640 are left, so the last 140 go at 4m.
#[test]
fn consumers_that_have_emptied_a_batch_are_back() {
    let own = r#"
        duration = "15m"
        source.api.limit.l = { kind = "fixed-window", rate = "500/m" }
        controller.c = { schedule = "batch", jobs = 1600, target = "q", pace.rate = "8/s" }
        event.e = { kind = "outage", source = "api", at = "2m", lasts = "1m" }
        [queue.q]
        consumers = 5
        service_time = "10ms"
        redeliver_after = "5s"
        max_deliveries = 100
        call = { target = "api", retry.max_retries = 0 }
    "#;
    let recovery_s = run(&[own]).figures.baseline("recovery_s");
    assert!((60.0..66.0).contains(&recovery_s), "{recovery_s}");
}

#[test]
fn a_call_that_never_comes_back_is_not_back_when_its_batch_ends() {
    let own = r#"
        duration = "5m"
        source.db = {}
        controller.c = { schedule = "batch", jobs = 2000, pace.rate = "15/s" }
        event.e = { kind = "outage", source = "db", at = "1m", lasts = "5s" }
    "#;
    let call = "retry.max_retries = 0, breaker = { trip = 'consecutive', errors = 3, open_for = '1h', fallback = true }";
    for caller in ["source.api", "controller.c.target = 'q'\nqueue.q.service_time = '1ms'\nqueue.q"]
    {
        run(&[own, &format!("{caller}.call = {{ target = 'db', {call} }}")]).has("recovered", 0);
    }
}

/// Its 98 spare workers stand in line again from 28 s after the event. Without the event, the jobs run
/// out before the run does.
#[test]
fn a_batch_that_an_event_has_delayed_is_back_when_its_line_is_as_before() {
    let own = r#"
        duration = "115s"
        replications = 4
        fleet.f = { size = 100, boot_over = "20s" }
        source.api = { workers = 2, service_time = "100ms" }
        controller.c = { schedule = "batch", jobs = 2000, timeout = "6s", retry = { backoff = "none", max_retries = "unlimited" } }
        event.e = { kind = "slowdown", factor = 4, at = "32s", lasts = "8500ms" }
    "#;
    for duration in ["115s", "4m"] {
        let figures = run(&[own, &format!("duration = '{duration}'")]).figures;
        assert_eq!(figures.baseline("recovered"), 1.0);
        assert!(figures.baseline("recovery_s") < 40.0);
    }
}

/// The backlog drains in 8 s, and the last request comes 1 s after the slowdown.
#[test]
fn a_load_that_ends_in_the_trouble_shows_no_collapse() {
    let figures = after(&[r#"
        replications = 4
        source.api = { workers = 2, service_time = "50ms" }
        controller.c = { timeout = "1s", rate = { at = { 0s = "20/s", 211s = "20/s", 212s = "0/s" } } }
        event.e = { kind = "slowdown", source = "api", factor = 4, at = "3m", lasts = "30s" }
    "#]);
    assert_eq!(figures.0.metric("baseline", "recovered").unwrap().values(), [None; 4]);
}

#[test]
fn a_call_that_hangs_is_no_worse_for_being_optional() {
    for optional in [false, true] {
        let call = format!("source.api.calls.x = {{ target = 'db', optional = {optional} }}");
        assert_eq!(after(&[HANG, &call]).baseline("recovered"), 1.0);
    }
}

/// Each of 20 workers ends an attempt every 100 ms.
#[test]
fn a_healthy_neighbour_does_not_vouch_for_a_batch_that_fails_to_its_end() {
    let batch = r#"
        controller.c.target = "db"
        fleet.g.size = 20
        source.db.network = "50ms"
        event.e = { kind = "outage", source = "db", at = "10s", lasts = "5s" }
        [controller.d]
        fleet = "g"
        target = "db"
        schedule = "batch"
        retry.max_retries = 0
    "#;
    let verdict = |keys: &str| first_verdict(&[batch, keys]);
    assert_eq!(verdict("controller.d.jobs = 2500"), None, "used up by 12.5 s");
    assert_eq!(verdict("controller.d.jobs = 9000"), Some(1.0), "at work until 45 s");
    let stays_open = "controller.d = { jobs = 9000, breaker = { trip = 'consecutive', errors = 50, open_for = '1h' } }";
    assert_eq!(verdict(stays_open), Some(0.0), "the 50th error comes as the outage ends");
}

#[test]
fn a_healthy_neighbour_does_not_vouch_for_a_load_that_ends_in_its_trouble() {
    let users = r#"
        controller.c.target = "db"
        fleet.g.size = 1
        event.e = { kind = "outage", source = "db", at = "1m", lasts = "10s" }
        [controller.d]
        fleet = "g"
        target = "db"
        schedule = "poisson"
        retry.max_retries = 0
    "#;
    for (dry_at, open_for, expected) in
        [(65, "1s", None), (200, "1h", None), (500, "1h", Some(0.0)), (200, "30s", Some(1.0))]
    {
        let keys = format!(
            "controller.d.rate.at = {{ {dry_at}s = '20/s', {}s = '0/s' }}
            controller.d.breaker = {{ trip = 'consecutive', errors = 3, open_for = '{open_for}' }}",
            dry_at + 1
        );
        let found = first_verdict(&[users, &keys]);
        assert_eq!(found, expected, "{keys}");
    }
}

/// The cache is warm for a year, so only the flush sets the call to work. It overloads the database.
#[test]
fn a_call_that_was_idle_before_an_event_must_come_back_too() {
    let cached = |open_for: &str| {
        after(&[&format!(
            "event.e = {{ kind = 'flush', at = '2m' }}
            source.db = {{ workers = 1, service_time = '200ms' }}
            source.api.cache = {{ keys = 30000, ttl = '365d', warm = true }}
            [source.api.call]
            target = 'db'\ntimeout = '500ms'\nretry.max_retries = 0
            breaker = {{ trip = 'consecutive', errors = 3, open_for = '{open_for}', fallback = true }}
            [event.cure]
            kind = 'scale'\nsource = 'db'\nat = '130s'\nworkers = 100"
        )])
    };
    assert_eq!(cached("1h").0.metric("baseline", "recovered").unwrap().values(), [None]);
    assert!((80.0..83.0).contains(&cached("80s").baseline("recovery_s")));
}

/// The 1,000 calls of a boot take the database 25 s, and it gains 20 a second on the users' 20.
#[test]
fn a_restart_of_an_idle_fleet_is_judged_by_its_neighbours() {
    let found = after(&[r#"
        warmup = "90s"
        fleet.g.size = 1000
        source.db = { workers = 4, service_time = "100ms" }
        controller.c.target = "db"
        controller.d = { fleet = "g", target = "db", schedule = "once" }
        event.e = { kind = "restart", fleet = "g", at = "4m", state = "lose" }
    "#]);
    assert!((45.0..56.0).contains(&found.baseline("recovery_s")));
}

#[test]
fn recovery_goes_by_the_schedule_that_is_in_force() {
    let change = |at: &str, schedule: &str| {
        format!(
            "event.s = {{ kind = 'change', at = '{at}', set.controller.d.schedule = '{schedule}' }}"
        )
    };
    let recovered = |first: &str, change: &str| {
        let own = format!(
            "fleet.g = {{ size = 300, running = true }}
            controller.d = {{ fleet = 'g', target = 'db', schedule = '{first}', interval = '10s' }}"
        );
        after(&[HANG, &own, change]).baseline("recovered")
    };
    assert_eq!(recovered("ticker", &change("30s", "poisson")), 1.0);
    assert_eq!(recovered("poisson", &change("9m", "ticker")), 1.0);
    assert_eq!(recovered("poisson", &change("30s", "ticker")), 0.0);
}

/// The streams try every second. Their fallback's retry comes long after they are back.
#[test]
fn a_fallback_that_waits_to_retry_holds_up_no_recovery() {
    for mode in ["error", "refuse"] {
        let found = after(&[&format!(
            "fleet.g = {{ size = 300, running = true }}
            event.e = {{ kind = 'outage', source = 'db', mode = '{mode}', at = '2m', lasts = '30s' }}
            [controller.s]
            fleet = 'g'\ntarget = 'db'\nschedule = 'stream'\nstartup_spread = '0s'
            retry = {{ backoff = 'fixed', min_delay = '1s' }}
            [controller.d]
            fleet = 'g'\ntarget = 'db'\ninterval = '5s'\nwhile_down = 's'
            retry = {{ backoff = 'fixed', min_delay = '1m' }}"
        )]);
        assert!(found.baseline("recovery_s") <= 1.02, "{mode}");
    }
}

/// No caller makes an attempt after the warm-up.
#[test]
fn a_preloaded_queue_alone_gives_a_verdict() {
    let preloaded = r#"
        duration = "10m"
        warmup = "30s"
        fleet.f.size = 5000
        controller.c.target = "q"
        queue.q.service_time = "100ms"
        event.e = { kind = "scale", queue = "q", consumers = 0, at = "2m", lasts = "30s" }
    "#;
    run(&[preloaded]).has("recovered", 1);
}

/// With 20 a second coming in, five consumers gain 30 a second on the preload, and one loses 10.
#[test]
fn a_preload_hides_no_pile() {
    let preloaded = r#"
        fleet.g.size = 12000
        controller.c.target = "q"
        controller.d = { fleet = "g", target = "q", schedule = "once" }
        queue.q = { consumers = 5, service_time = "100ms", call.target = "next" }
        queue.next = { network = "0s", consumers = 6, service_time = "100ms" }
        event.e = { kind = "scale", queue = "q", consumers = 0, at = "2m", lasts = "30s" }
    "#;
    let took = |keys: &str| after(&[preloaded, keys]).baseline("recovery_s");
    assert!((17.0..24.0).contains(&took("")), "600 more wait");
    assert!((135.0..165.0).contains(&took("event.e.queue = 'next'")), "1,500 at 10 a second");
    let shrunk = "event.s = { kind = 'scale', queue = 'q', consumers = 1, at = '151s' }";
    assert_eq!(after(&[preloaded, shrunk]).baseline("recovered"), 0.0);
}

#[test]
fn a_preloaded_priority_hides_no_other() {
    let found = after(&[r#"
        fleet.g.size = 20000
        controller.c = { target = "q", rate = "5/s", priority = 1 }
        controller.d = { fleet = "g", target = "q", schedule = "once" }
        event.e = { kind = "scale", queue = "q", pool = "high", consumers = 0, at = "2m", lasts = "1m" }
        [queue.q]
        service_time = "100ms"
        pool = { high = { consumers = 1, priorities = [1] }, low = { consumers = 1, priorities = [0] } }
    "#]);
    assert!(
        (45.0..75.0).contains(&found.baseline("recovery_s")),
        "300 wait, and it gains 5 a second"
    );
}

#[test]
fn a_key_that_a_hung_fetch_blocks_counts_before_its_stale_answer_has_gone() {
    let recovered = |keys: &str| {
        let cached = "source.api.call.target = 'db'\ncontroller.c.target = 'api'
            source.api.cache = { keys = 200, ttl = '1m', serve_stale = '1h', coalesce = true, warm = true }";
        after(&[HANG, cached, keys]).baseline("recovered")
    };
    let tried = ["", "source.api.cache.coalesce = false", "source.api.call.timeout = '1s'"];
    assert_eq!(tried.map(recovered), [0.0, 0.0, 1.0]);
}

fn verdicts(keys: &str) -> Vec<Option<f64>> {
    let found = after(&["replications = 10\ncontroller.c.rate = '30/s'", keys]);
    found.0.metric("baseline", "recovered").unwrap().values().to_vec()
}

/// The hang takes all 50 places, and from then on about three wait for one in vain.
#[test]
fn the_ripple_of_a_short_line_leaves_no_doubt_about_a_collapse() {
    let leaks = "controller.c = { target = 'api', timeout = '1h' }
        source.api.call = { target = 'db', pool = { size = 50, wait = '100ms' }, retry.max_retries = 0 }";
    assert_eq!(verdicts(&format!("{HANG}\n{leaks}")), [Some(0.0); 10]);
}

/// It collapses by chance within seconds, and never comes out of that.
#[test]
fn a_healthy_start_does_not_make_a_collapse_a_recovery() {
    let storms = "controller.c = { target = 'db', timeout = '300ms', retry = { max_retries = 3, backoff = 'none' } }
        source.db = { network = '10ms', workers = 4, service_time = '100ms', backlog.size = 16 }
        event.e = { kind = 'slowdown', source = 'db', at = '2m', lasts = '30s', factor = 4 }";
    assert!(!verdicts(storms).contains(&Some(1.0)));
}

/// The hang swallows the renewal of the one key, at 60 s. The breaker opens at that renewal's failure.
#[test]
fn stale_answers_hide_neither_a_hung_renewal_nor_an_open_breaker() {
    let own = r#"
        duration = "10m"
        source.api = { cache = { keys = 1, ttl = "1s", serve_stale = "1d" }, call.target = "db" }
        source.db = {}
        controller.c = { target = "api", schedule = "poisson", rate = "20/s" }
        event.e = { kind = "outage", mode = "hang", source = "db", at = "1m", lasts = "10s" }
    "#;
    run(&[own]).has("recovered", 0);
    let results = run(&[own, "source.api.cache.serve_stale = '2m'"]).figures.0;
    let time = results.metric("baseline", "recovery_s").unwrap().values()[0].unwrap();
    assert!((110.0..112.0).contains(&time), "{time}");
    let results =
        run(&[own, "source.api.call = { timeout = '2m', retry.max_retries = 0 }"]).figures.0;
    let time = results.metric("baseline", "recovery_s").unwrap().values()[0].unwrap();
    // The timeout runs from a network delay before the hang swallows it.
    assert!((109.99..112.0).contains(&time), "{time}");
    let times_out = "source.api.call = { timeout = '1s', retry.max_retries = 0 }";
    run(&[own, times_out]).has("recovered", 1);
    let breaks = "source.api.call.breaker = { trip = 'consecutive', errors = 1, open_for = '1h' }";
    run(&[own, times_out, breaks]).has("recovered", 0);
}

/// The outage leaves the pace at 1/s. It gains 0.1/s each second, so it is at 40/s after 390 s.
#[test]
fn a_batch_is_back_at_four_fifths_of_its_speed() {
    let own = r#"
        duration = "20m"
        source.api.service_time = { kind = "exponential", mean = "100ms" }
        fleet.f.size = 10
        event.e = { kind = "outage", mode = "refuse", at = "2m", lasts = "30s" }
        [controller.c]
        schedule = "batch"
        jobs = 60000
        retry.max_retries = 0
        pace = { adapt = "aimd", rate = "50/s", per = "fleet", min_rate = "1/s", increase = "0.1/s" }
    "#;
    let with = |more: &str| run(&[own, more]).figures;
    let time = with("").baseline("recovery_s");
    assert!((375.0..405.0).contains(&time), "{time}");
    assert_eq!(with("duration = '6m'").0.metric("baseline", "recovered").unwrap().values(), [None]);
    assert_eq!(with("controller.c.pace.increase = '0.01/h'").baseline("recovered"), 0.0);
}

/// Two nodes are left of three. Through the ramp, the batch was on average no faster than that.
#[test]
fn a_ramp_is_not_a_batchs_usual_speed() {
    run(&[r#"
        duration = "20m"
        fleet.f.size = 30
        source.api = { nodes = 3, workers = 1, service_time = "100ms" }
        event.e = { kind = "outage", nodes_down = 1, at = "5m", lasts = "10s" }
        [controller.c]
        schedule = "batch"
        jobs = 100000
        startup_spread = "4m"
        pace.rate = "1/s"
        breaker = { per = "node", trip = "consecutive", errors = 1, open_for = "1h" }
    "#])
    .has("recovered", 0);
}

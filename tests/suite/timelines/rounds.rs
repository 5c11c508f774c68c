//! Recovery where requests come in rounds, and some are refused in each.

use super::*;

/// The errors leave the bucket as it would be, so from their end on the run is the one without them.
#[test]
fn the_usual_refusals_of_a_herd_are_not_laid_to_an_event() {
    let own = r#"
        duration = "20m"
        replications = 12
        fleet.f = { size = 300, running = true }
        source.api.limit.l = { kind = "token-bucket", rate = "5/s", burst = 100 }
        controller.c = { schedule = "aligned", interval = "60s", tick_jitter = "20s", retry.max_retries = 0 }
        event.e = { kind = "errors", error_rate = 1, at = "600s", lasts = "50s" }
    "#;
    let times = run(&[own]).figures.0.metric("baseline", "recovery_s").unwrap();
    assert_eq!(times.values(), [Some(0.0); 12]);
}

/// Of 200 tickers in step, 170 are refused in each round. Their retries are too few to prove a calm.
#[test]
fn a_herd_that_is_refused_in_every_round_has_not_recovered_wherever_the_run_ends() {
    let own = r#"
        fleet.f = { size = 200, running = true }
        source.api.limit.l = { kind = "token-bucket", rate = "20/s", burst = 30 }
        controller.c = { schedule = "ticker", interval = "30s", retry = { max_retries = 10, not_before_jitter = "10s" } }
        event.e = { kind = "restart", at = "5m", state = "keep" }
    "#;
    for duration in ["10m", "10m2s", "10m15s"] {
        run(&[own, &format!("duration = '{duration}'")]).has("recovered", 0);
    }
}

/// Ten streams reopen with each penalty. The buffers get 120 a minute, and 150 go through.
#[test]
fn what_comes_back_in_steps_is_never_called_lost() {
    let streams = r#"
        fleet.f = { size = 100, running = true }
        controller.c = { schedule = "stream", startup_spread = "0s", retry = { backoff = "exponential", max_delay = "10s", jitter = "full" } }
        source.api.limit.l = { kind = "token-bucket", rate = "1/s", burst = 10, penalty = "60s" }
        event.e = { kind = "outage", at = "70s", lasts = "2s" }
    "#;
    let buffers = r#"
        fleet.f = { size = 20, running = true }
        controller.c = { schedule = "ticker", interval = "10s", buffer.keep_failed = true, retry = { backoff = "fixed", max_retries = 1 } }
        source.api.limit.l = { kind = "fixed-window", rate = "150/m" }
        event.e = { kind = "outage", at = "3m", lasts = "10m" }
    "#;
    for (own, early, late) in [(streams, [2, 3, 4, 8], 13), (buffers, [18, 25, 50, 52], 70)] {
        let recovered = |minutes: u32| {
            let results = run(&[own, &format!("duration = '{minutes}m'")]).figures.0;
            results.metric("baseline", "recovered").unwrap().values()[0]
        };
        assert_eq!((early.map(recovered), recovered(late)), ([None; 4], Some(1.0)), "{own}");
    }
}

/// The surge takes 600 more of a quota that has 400 to spare, so requests are refused up to 300 s.
#[test]
fn a_few_usual_errors_do_not_explain_late_refusals() {
    let own = r#"
        duration = "20m"
        replications = 5
        source.api.limit.l = { kind = "fixed-window", rate = "3400/5m" }
        controller.c = { schedule = "poisson", rate = "10/s", retry.max_retries = 0 }
        event.e = { kind = "surge", factor = 3, at = "50s", lasts = "30s" }
    "#;
    for errors in ["0.01%", "1%"] {
        let results = run(&[own, &format!("source.api.error_rate = '{errors}'")]).figures.0;
        let times = results.metric("baseline", "recovery_s").unwrap();
        assert!(times.values().iter().all(|time| *time > Some(219.0)), "{:?}", times.values());
    }
}

/// The cron job's first round, at 5m, is a storm without end.
#[test]
fn a_collapse_of_the_control_run_is_never_what_is_usual() {
    let own = r#"
        duration = "15m"
        fleet.f = { size = 50, running = true }
        source.api = {}
        source.db = { workers = 1, service_time = "100ms", call.target = "api" }
        controller.c = { target = "api", schedule = "poisson", rate = "5/s" }
        controller.f = { target = "db", schedule = "aligned", offset = "5m", interval = "1h", timeout = "1s", retry = { backoff = "none", max_retries = "unlimited" } }
        event.e = { kind = "surge", controller = "c", factor = 2, at = "2m", lasts = "20s" }
    "#;
    let results = run(&[own]).figures.0;
    assert_eq!(results.metric("baseline", "recovered").unwrap().values(), [None]);
}

use super::run;

const STREAM: &str = r#"duration = "30s"
    fleet.f.running = true
    source.api.network = "100ms"
    controller.c = { schedule = "stream", startup_spread = 0, retry.backoff = "exponential" }"#;
const OUTAGE: &str = r#"event.e = { kind = "outage", at = "2s", lasts = "5s" }"#;

#[test]
fn an_open_stream_is_no_load_and_never_stale() {
    run(&[STREAM]).arrive_at(&[]).has("cycles", 0).has("staleness_max_s", 0);
    run(&[STREAM, "fleet.f.running = false"]).arrive_at(&[100]).has("staleness_max_s", 0.2);
}

#[test]
fn a_lost_stream_backs_off_in_one_cycle_until_it_opens() {
    let timeline = run(&[STREAM, OUTAGE]);
    timeline.arrive_at(&[3200, 5400, 9600]).has("cycles", 1).has("retries", 2);
    timeline.has("staleness_max_s", 7.6);
}

#[test]
fn only_a_stream_that_became_healthy_forgets_its_backoff() {
    let again = "event.again = { kind = 'outage', at = '15s', lasts = '1s' }";
    run(&[STREAM, OUTAGE, again]).end_as("served", &[9600, 23_200]);
    run(&[STREAM, OUTAGE, again, "controller.c.healthy_after = '5s'"])
        .end_as("served", &[9600, 16_200]);
}

#[test]
fn a_publication_triggers_those_whose_stream_is_open() {
    let fetching = r#"source.api.publish_every = "8s"
        controller.c.fetch_on_publish = "fetch"
        controller.fetch.schedule = "triggered""#;
    let fetches = |layers: &[&str]| run(layers).times_of("controller", "fetch");
    assert_eq!(fetches(&[STREAM, fetching]), [8100.0, 16_100.0, 24_100.0]);
    assert_eq!(fetches(&[STREAM, fetching, OUTAGE]), [16_100.0, 24_100.0]);
    run(&[STREAM, fetching, OUTAGE]).has("fetch.version_lag_max_s", 8.2);
    let catching_up = "controller.c.fetch_on_open = true";
    assert_eq!(fetches(&[STREAM, fetching, OUTAGE, catching_up]), [9800.0, 16_100.0, 24_100.0]);
}

#[test]
fn a_fallback_polls_only_while_the_stream_fails() {
    let fallback = r#"source.other.network = 0
        event.e.source = "api"
        controller.poll = { target = "other", schedule = "aligned", interval = "2s", while_down = "c" }"#;
    run(&[STREAM, OUTAGE, fallback])
        .reach("other", &[4000, 6000, 8000])
        .has("poll.staleness_max_s", 2);
    run(&[
        STREAM,
        OUTAGE,
        fallback,
        "controller.poll = { target = 'api', retry.max_retries = 0, interval = '5s' }",
    ])
    .has("poll.staleness_max_s", 7.6)
    .has("poll.starved", 0);
}

#[test]
fn streams_have_recovered_once_they_are_all_open_again() {
    let admitted = r#"fleet.f.size = 1000
        controller.c.retry.backoff = "fixed"
        source.api.limit.l = { kind = "fixed-window", rate = "100/s", hint = "none" }"#;
    // A hundred open every 1.2 s, from 8.1 s to 18.9 s. The outage ended at 7 s.
    run(&[STREAM, OUTAGE, admitted]).has("recovered", 1).has("recovery_s", 11.9);
    // Ten at a time take two minutes, and a run that ends sooner cannot tell.
    let slow = [STREAM, OUTAGE, admitted, "source.api.limit.l.rate = '10/s'"];
    assert_eq!(run(&slow).figures.0.metric("baseline", "recovered").unwrap().mean(), None);
    run(&[&slow[..], &["duration = '3m'"]].concat()).has("recovered", 1).has("recovery_s", 120);
}

/// Each of ten instances fetches the one publication, whether it hears of it or is down then.
#[test]
fn a_fetcher_of_another_source_is_behind_only_after_a_publication() {
    let own = r#"
        duration = "10m"
        fleet.f = { size = 10, running = true }
        source = { api = {}, db = {} }
        controller.s = { target = "api", schedule = "stream", startup_spread = "0s", fetch_on_publish = "c", fetch_on_open = true, retry = { backoff = "fixed", min_delay = "1s" } }
        controller.c = { target = "db", schedule = "triggered" }
        event.e = { kind = "outage", source = "api", at = "1m", lasts = "10s", every = "2m" }
    "#;
    run(&[own, "source.api.publish_every = '1h'"]).has("db.requests", 0);
    for at in ["2m", "3m5s"] {
        let publishes = format!("event.p = {{ kind = 'publish', source = 'api', at = '{at}' }}");
        run(&[own, &publishes]).has("db.requests", 10);
    }
}

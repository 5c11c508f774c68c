//! Calls in stages, quorums, aborts and caches.

use super::*;

const THREE: &str = r#"
    controller.c.retry.max_retries = 0
    source.one = { network = "0s", service_time = "1s" }
    source.two = { network = "0s", service_time = "2s" }
    source.last = { network = "0s", service_time = "1s" }
    [source.api.calls]
    z = { target = "last", stage = 5 }
    a = { target = "one", retry.max_retries = 0 }
    b = { target = "two" }
"#;

#[test]
fn a_stage_begins_when_all_calls_of_the_one_before_have_ended() {
    run(&[THREE])
        .reach("one", &[0])
        .reach("two", &[0])
        .reach("last", &[2000])
        .has("c.latency_max_s", 3);
    run(&[THREE, "source.api.calls.b.share = 0"]).reach("last", &[1000]);
}

#[test]
fn a_required_call_that_fails_ends_the_request_at_once_and_the_others_run_on() {
    let failing = "source.one.error_rate = 1";
    run(&[THREE, failing])
        .reach("last", &[])
        .has("c.failed_latency_p99_s", 1)
        .has("calls.b.succeeded", 1);
    run(&[THREE, failing, "source.api.calls.a.optional = true"]).has("c.latency_max_s", 3);
}

#[test]
fn a_quorum_ends_when_it_is_met_or_cannot_be() {
    // The copies end one after another, a second apart.
    let quorum = "source.one.workers = 1\nsource.api.calls.a = { count = 5, need = 3 }";
    run(&[THREE, quorum])
        .reach("last", &[3000])
        .has("calls.a.succeeded", 5)
        .has("one.duplicates", 0);
    run(&[THREE, quorum, "source.one.error_rate = 1\nsource.api.calls.a.need = 4"])
        .has("c.failed_latency_p99_s", 2);
}

#[test]
fn a_retry_from_above_repeats_each_piece_of_work() {
    run(&[
        THREE,
        r#"
        source.api = { error_rate = 1, calls.a.count = 3 }
        controller.c.retry = { backoff = "none", max_retries = 1 }
    "#,
    ])
    .has("one.served", 6)
    .has("one.duplicates", 3);
}

#[test]
fn a_consumer_makes_calls_in_stages_too() {
    run(&[r#"
        controller.c.target = "q"
        source.api.service_time = "1s"
        queue.q = { service_time = "1s", calls = { a = { target = "api", count = 2 }, b = { target = "api", stage = 2 } } }
    "#])
    .reach("api", &[1000, 1000, 2000])
    .has("queue.q.latency_max_s", 3);
}

const PROXY: &str = r#"
    fleet.f.size = 2
    controller.c = { timeout = "1s", retry.max_retries = 0 }
    source.api = { network = "100ms", workers = 1, abort = true, call.retry = { backoff = "fixed", min_delay = "1s" } }
    source.db = { network = "100ms", service_time = "2s", error_rate = 1 }
"#;

#[test]
fn an_abort_frees_the_worker_and_stops_the_retries_while_the_work_below_goes_on() {
    // One request is dropped at 1.1 s. The other may get the worker at that instant, and is dropped too.
    run(&[PROXY, "fleet.f.size = 1"])
        .reach("db", &[200])
        .has("api.unanswered", 1)
        .has("api.utilization", 0.1)
        .has("call.failed", 1)
        .has("db.errors", 1);
    run(&[PROXY]).reach("db", &[200]).has("api.unanswered", 2);
    run(&[PROXY, "source.api.abort = false"]).reach("db", &[200, 3400, 6600, 9800]);
}

#[test]
fn an_abort_goes_down_as_far_as_the_sources_abort() {
    run(&[PROXY, "source.db = { abort = true, workers = 1 }"])
        .has("db.unanswered", 1)
        .has("db.utilization", 0.1);
}

#[test]
fn what_is_served_before_its_abort_arrives_is_wasted() {
    let late = run(&[r#"
        fleet.f.size = 100
        controller.c = { timeout = "1s", retry.max_retries = 0 }
        source.api = { abort = true, service_time = "1s", network = { kind = "uniform", min = "1ms", max = "90ms" } }
    "#]);
    let served = late.figures.baseline("api.served");
    assert!(served > 20.0, "{served}");
    late.has("api.wasted", served);
}

#[test]
fn a_request_has_expired_before_its_abort_arrives() {
    // The second's turn comes at 1,050 ms. It timed out at 1,000, and its abort arrives at 1,100.
    run(&[r#"
        fleet.f.size = 2
        controller.c = { timeout = "1s", retry.max_retries = 0 }
        source.api = { abort = true, network = "100ms", service_time = "950ms", workers = 1, backlog.drop_expired = true }
    "#])
    .has("api.utilization", 0.095);
}

const CACHE: &str = r#"
    controller.c = { schedule = "ticker", interval = "1s", retry.max_retries = 0 }
    source.api = { cache = { keys = 1, ttl = "3s" }, call.retry.max_retries = 0 }
    source.db = { network = "0s", service_time = "500ms" }
"#;

#[test]
fn an_entry_is_fresh_for_its_ttl_from_the_end_of_its_fetch() {
    run(&[CACHE]).reach("db", &[0, 4000, 8000]).has("hit_rate", 0.7).has("misses", 3);
    run(&[CACHE, "source.db.error_rate = 1"]).has("misses", 10);
}

#[test]
fn coalesced_misses_share_one_fetch_and_its_outcome() {
    let herd = "duration = '1s'\nfleet.f.size = 3";
    run(&[CACHE, herd]).reach("db", &[0, 0, 0]);
    let coalesce = "source.api.cache.coalesce = true";
    run(&[CACHE, herd, coalesce])
        .reach("db", &[0])
        .has("misses", 3)
        .has("coalesced", 2)
        .has("c.succeeded", 3);
    run(&[CACHE, herd, coalesce, "source.db.error_rate = 1"]).has("c.failed", 3);
}

#[test]
fn a_stale_entry_is_answered_while_one_fetch_renews_it_with_no_worker() {
    run(&[
        CACHE,
        r#"
        warmup = "3s"
        source.api = { workers = 1, cache = { ttl = "2s", serve_stale = "2s" } }
        source.db.service_time = "1500ms"
    "#,
    ])
    .reach("db", &[4000, 8000])
    .has("stale", 4)
    .has("c.latency_max_s", 0)
    .has("api.utilization", 0);
}

#[test]
fn a_flush_empties_the_cache_and_stops_no_fetch() {
    let lasting = "source.api.cache = { ttl = '1h', serve_stale = '1h' }";
    run(&[CACHE, lasting, "event.e = { kind = 'flush', at = '2500ms' }"]).reach("db", &[0, 3000]);
    run(&[CACHE, lasting, "event.e = { kind = 'flush', at = '250ms' }"]).reach("db", &[0]);
}

#[test]
fn a_warm_cache_and_a_partial_flush_hold_for_keys_that_nobody_has_asked_for() {
    let ran = run(&[
        CACHE,
        r#"
        fleet.f.size = 2000
        controller.c.interval = "5s"
        source.api.cache = { keys = 1_000_000_000, ttl = "20s", warm = true }
        event.e = { kind = "flush", at = "1s", share = "20%" }
    "#,
    ]);
    // At 5 s a quarter have expired, and a fifth of the rest are flushed.
    let misses = ran.times_of("source", "db");
    assert!(
        misses.iter().all(|time| *time == 5000.0) && (712..888).contains(&misses.len()),
        "{}",
        misses.len()
    );
}

#[test]
fn each_node_has_its_own_cache_and_a_new_one_is_cold() {
    let nodes = "source.api = { nodes = 2, cache = { per = 'node', ttl = '1h' } }";
    run(&[CACHE, nodes]).reach("db", &[0, 1000]);
    run(&[
        CACHE,
        nodes,
        "event.e = { kind = 'scale', source = 'api', nodes = 1, at = '3500ms', lasts = '1s' }",
    ])
    .has("misses", 3);
}

#[test]
fn an_abort_does_not_halt_a_fetch() {
    run(&[
        CACHE,
        "source.api.abort = true\ncontroller.c.timeout = '100ms'\nsource.api.cache.ttl = '1h'",
    ])
    .reach("db", &[0])
    .has("api.unanswered", 1)
    .has("c.succeeded", 9);
}

#[test]
fn a_warm_cache_holds_only_what_it_had_room_for_at_the_start() {
    let warm = r#"
        source.db.network = "0s"
        source.api = { call.target = "db", cache = { keys = 1, ttl = "1000h", warm = true } }
        controller.c = { schedule = "ticker", interval = "1s" }
        event.e = { kind = "change", at = "4500ms" }
    "#;
    run(&[warm, "event.e.set.source.api.cache.keys = 1_000_000"]).has("cache.misses", 5);
    run(&[warm, "event.e.set.source.api.cache.per = 'node'"]).has("cache.misses", 1);
}

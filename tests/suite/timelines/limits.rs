use super::{Timeline, run};

/// A request every 500 ms from 500 ms on, never retried.
const STEADY: &str = r#"duration = "6s"
    fleet.f.boot_at = "500ms"
    controller.c = { schedule = "ticker", interval = "500ms", retry.max_retries = 0 }"#;
/// Two ask at 250 ms, and the one that is refused follows its hint.
const OBEDIENT: &str = r#"fleet.f = { size = 2, boot_at = "250ms" }
    controller.c.retry = { backoff = "fixed", min_delay = "7s", max_retries = 1 }"#;

#[track_caller]
fn limited(traffic: &[&str], limit: &str) -> Timeline {
    run(&[traffic, &[&format!("source.api.limit.l = {{ {limit} }}")]].concat())
}

#[test]
fn a_token_bucket_starts_full_and_refills_continuously() {
    limited(&[STEADY], "kind = 'token-bucket', rate = '1/2s', burst = 2")
        .end_as("served", &[500, 1000, 2500, 4500])
        .has("limit.l.refused", 7);
}

#[test]
fn a_fixed_window_follows_the_clock_or_its_first_request() {
    limited(&[STEADY], "kind = 'fixed-window', rate = '1/2s'").end_as("served", &[500, 2000, 4000]);
    limited(&[STEADY], "kind = 'fixed-window', rate = '1/2s', align = 'first-request'")
        .end_as("served", &[500, 2500, 4500]);
}

#[test]
fn a_sliding_window_is_exact_or_weighs_the_window_before() {
    limited(&[STEADY], "kind = 'sliding-window', rate = '2/2s', exact = true")
        .end_as("served", &[500, 1000, 2500, 3000, 4500, 5000]);
    limited(&[STEADY], "kind = 'sliding-window', rate = '2/2s'")
        .end_as("served", &[500, 1000, 3000, 4000]);
}

#[test]
fn nginx_holds_the_excess_that_it_admits() {
    let (five, rule) = (
        "fleet.f.size = 5\ncontroller.c.retry.max_retries = 0",
        "kind = 'nginx', rate = '1/s', burst = 3",
    );
    limited(&[five], rule).has("refused", 1).has("latency_max_s", 3);
    limited(&[five], &format!("{rule}, delay = 2")).has("refused", 1).has("latency_max_s", 1);
    limited(&[five], &format!("{rule}, nodelay = true")).has("refused", 1).has("latency_max_s", 0);
}

#[test]
fn a_concurrency_limit_counts_what_is_not_yet_answered() {
    let three =
        "fleet.f.size = 3\nsource.api.service_time = '1.5s'\ncontroller.c.retry.backoff = 'fixed'";
    limited(&[three], "kind = 'concurrency', max = 2").end_as("served", &[0, 0, 2000]);
    limited(
        &[three, "controller.c.retry.min_delay = '7s'"],
        "kind = 'concurrency', max = 2, hint = 'retry-after'",
    )
    .end_as("served", &[0, 0, 2000]);
}

#[test]
fn hints_are_rounded_as_a_wait_or_as_an_instant() {
    let returns = |hint: &str| {
        limited(&[OBEDIENT], &format!("kind = 'token-bucket', rate = '1/1500ms', {hint}")).times()
            [2]
    };
    assert_eq!(returns("rounding = 'exact'"), 1750.0);
    assert_eq!(returns("rounding = 'up'"), 2250.0);
    assert_eq!(returns("rounding = 'down'"), 1250.0);
    assert_eq!(returns("hint = 'reset'"), 2000.0);
    assert_eq!(returns("hint = 'none'"), 7250.0);
    let jittered = returns("rounding = 'exact', hint_jitter = '1s'");
    assert!(jittered > 1750.0 && jittered < 2750.0);
}

#[test]
fn a_clock_that_is_ahead_returns_before_the_reset() {
    let skewed = "fleet.f = { size = 1000, clock_skew = '1s' }";
    let returns =
        limited(&[OBEDIENT, skewed], "kind = 'fixed-window', rate = '1/5s', hint = 'reset'")
            .times_of("attempt", "2");
    assert!((4000.0..4050.0).contains(&returns[0]) && (5950.0..=6000.0).contains(&returns[998]));
}

#[test]
fn a_refused_request_is_charged_to_no_limit_and_the_latest_boundary_wins() {
    let both =
        "source.api.limit.quota = { kind = 'fixed-window', rate = '2/5s', rounding = 'exact' }";
    let bucket = "kind = 'token-bucket', rate = '1/s'";
    limited(&[STEADY, both], bucket).end_as("served", &[500, 1500, 5000]);
    limited(&[OBEDIENT, both, "source.api.limit.quota.rate = '1/5s'"], bucket)
        .arrive_at(&[250, 250, 5000]);
}

#[test]
fn a_penalty_locks_out_even_what_the_rule_would_admit() {
    limited(&[STEADY], "kind = 'token-bucket', rate = '1/s', penalty = '2s'")
        .end_as("served", &[500, 3000, 5500]);
}

#[test]
fn an_allowance_is_shared_by_its_scope() {
    let two_fleets = r#"fleet.f = { size = 6, keys = 3 }
        fleet.g = { size = 4 }
        source.api.nodes = 2
        controller.c.retry.max_retries = 0
        controller.d = { fleet = "g", schedule = "once", retry.max_retries = 0 }"#;
    let one_each = |scope: &str| {
        limited(&[two_fleets], &format!("kind = 'token-bucket', rate = '1/h', {scope}"))
    };
    one_each("per = 'source'").has("served", 1);
    one_each("per = 'node'").has("served", 2);
    one_each("per = 'key'").has("served", 4);
    one_each("per = 'instance'").has("served", 10);
    one_each("fleets = ['g']").has("served", 7);
}

#[test]
fn only_a_poll_that_finds_a_new_version_is_charged_in_full() {
    let polls = r#"fleet.f.running = true
        source.api.publish_every = "3500ms"
        controller.c = { schedule = "aligned", interval = "2s", requests_on_change = 3, retry.max_retries = 0 }"#;
    let free = run(&[polls]);
    free.arrive_at(&[0, 2000, 4000, 4000, 4000, 6000, 8000, 8000, 8000]);
    free.has("version_lag_max_s", 1).has("succeeded", 5);
    limited(&[polls], "kind = 'fixed-window', rate = '6/h'").has("served", 6);
    limited(&[polls], "kind = 'fixed-window', rate = '6/h', free_unchanged = true")
        .has("served", 9);
}

//! The retry budgets of botocore and gRPC, for one client that calls every minute.

use super::{always, outage};
use crate::support::Figures;

const GRPC_THROTTLE: &str = "retry.budget = { kind = 'tokens', charge = 'failures' }";

#[track_caller]
fn calling(preset: &str, keys: &str, events: &str) -> Figures {
    Figures::of(&format!(
        "duration = '10h'
         replications = 1
         fleet.client.size = 1
         source.api.network = '0s'
         [controller.call]
         schedule = 'ticker'
         interval = '1m'
         timeout = '1s'
         preset = '{preset}'
         {keys}
         {events}"
    ))
}

/// The retries of a second outage, when the first emptied the budget and so many calls succeeded.
fn retries_earned(preset: &str, keys: &str, successes: u32) -> f64 {
    let first = outage("0s", "error", "lasts = '60m'");
    let both = first.clone() + &outage(&format!("{}m", 60 + successes), "error", "");
    let retries = |events: &str| calling(preset, keys, events).baseline("retries");
    retries(&both) - retries(&first)
}

#[test]
fn botocore_spends_500_tokens_that_time_does_not_refill() {
    for (preset, mode, cost) in [
        ("botocore-1.40", "error", 5),
        ("botocore-1.40", "refuse", 5),
        ("botocore-1.40", "unreachable", 5),
        ("botocore-1.40", "hang", 10),
        ("botocore-1.45", "error", 14),
        ("botocore-1.45", "refuse", 5),
        ("botocore-1.45", "unreachable", 14),
        ("botocore-1.45", "hang", 14),
    ] {
        let run = calling(preset, "", &always(mode));
        assert_eq!(run.baseline("retries"), f64::from(500 / cost), "{preset}, {mode}");
        assert_eq!(run.baseline("attempts"), f64::from(600 + 500 / cost), "{preset}, {mode}");
    }
}

#[test]
fn botocore_earns_a_token_for_a_success_at_the_first_attempt() {
    assert_eq!(retries_earned("botocore-1.40", "", 19), 3.0);
    assert_eq!(retries_earned("botocore-1.40", "", 20), 4.0);
    // 35 retries at 14 leave 10 tokens.
    assert_eq!(retries_earned("botocore-1.45", "", 17), 1.0);
    assert_eq!(retries_earned("botocore-1.45", "", 18), 2.0);
}

#[test]
fn botocore_saves_no_more_than_500() {
    let late = outage("5h", "error", "");
    assert_eq!(calling("botocore-1.40", "", &late).baseline("retries"), 100.0);
}

#[test]
fn botocore_gets_back_only_the_cost_of_the_last_retry() {
    // Each call succeeds at its second retry: it needs 10 tokens, and keeps 5 of them.
    let blips = outage("0s", "error", "lasts = '2s'\nevery = '1m'");
    let run = calling("botocore-1.40", "retry.jitter = 'none'", &blips);
    assert_eq!(run.baseline("succeeded"), 99.0);
}

#[test]
fn grpc_is_throttled_only_on_request_and_then_at_half_its_tokens() {
    let retries = |keys: &str| calling("grpc", keys, &always("error")).baseline("retries");
    assert_eq!(retries(""), 600.0 * 4.0);
    assert_eq!(retries(GRPC_THROTTLE), 4.0);
    // A call's last failure costs too, so two calls of two attempts leave 6 of the 10.
    assert_eq!(retries(&format!("{GRPC_THROTTLE}\nretry.max_retries = 1")), 2.0);
}

#[test]
fn grpc_retries_again_above_half_after_paying_for_the_failure() {
    assert_eq!(retries_earned("grpc", GRPC_THROTTLE, 60), 0.0);
    assert_eq!(retries_earned("grpc", GRPC_THROTTLE, 61), 1.0);
}

//! A client obeys only the kinds of hint that it reads.

use crate::support::{Figures, millis, trace};

/// Whether the second of two clients waits out a limit of one request in 100 s, which hints so.
fn obeys(policy: &str, hint: &str) -> bool {
    let arrivals = trace(&format!(
        "duration = '10m'\nstart = 2026-01-01T00:00:00Z\nfleet.clients.size = 2
         source.api.network = '0s'
         source.api.limit.one = {{ kind = 'fixed-window', rate = '1/100s', hint = '{hint}' }}
         [controller.call]\nschedule = 'once'\n{policy}"
    ));
    // No backoff's first wait is this long, and botocore takes this much of a hint.
    arrivals.get(2).is_some_and(|retry| millis(retry) >= 5000.0)
}

fn kinds_obeyed(policy: &str) -> [bool; 2] {
    ["retry-after", "reset"].map(|hint| obeys(policy, hint))
}

#[test]
fn a_hint_that_is_not_read_is_none() {
    for trigger in ["refused", "refused-with-hint"] {
        let policy =
            |hints: &str| format!("retry = {{ backoff = 'fixed', on = ['{trigger}']{hints} }}");
        assert_eq!(kinds_obeyed(&policy("")), [true, true]);
        assert_eq!(kinds_obeyed(&policy(", hints = ['retry-after']")), [true, false]);
        assert_eq!(kinds_obeyed(&policy(", hints = ['reset']")), [false, true]);
        assert_eq!(kinds_obeyed(&policy(", hints = []")), [false, false]);
    }
}

#[test]
fn each_preset_reads_the_kinds_that_its_library_does() {
    let switched_on = "retry = { not_before = 'if-hinted', on = ['refused'], max_retries = 1 }";
    for (preset, keys, kinds) in [
        ("starmap", "retry.not_before_jitter = '0s'", [true, true]),
        ("botocore-1.45", "", [true, false]),
        ("grpc", "", [true, false]),
        ("client-go", "", [true, false]),
        ("urllib3", "", [true, false]),
        ("go-retryablehttp", "", [true, false]),
        ("envoy", switched_on, [true, true]),
        ("polly", switched_on, [true, false]),
        ("cenkalti", switched_on, [true, false]),
        ("botocore-1.40", switched_on, [false, false]),
        ("grpc-connect", switched_on, [false, false]),
        ("kitex", switched_on, [false, false]),
    ] {
        assert_eq!(kinds_obeyed(&format!("preset = '{preset}'\n{keys}")), kinds, "{preset}");
    }
}

#[test]
fn urllib3_does_not_retry_what_github_refuses() {
    let figures = Figures::of(
        "duration = '3h'\nreplications = 1\nfleet.hosts.size = 100
         source.github.preset = 'github-anonymous'
         controller.fetch = { schedule = 'once', preset = 'urllib3' }",
    );
    assert_eq!(["attempts", "succeeded"].map(|metric| figures.baseline(metric)), [100.0, 60.0]);
}

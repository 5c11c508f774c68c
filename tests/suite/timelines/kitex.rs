//! What Kitex v0.16.3 was seen to do, on its own code in virtual time.

use super::{Timeline, run};

/// A second cycle begins 5 s after the first has ended, and so shows when that was.
const CALL: &str = r#"duration = "5.8s"
    controller.c = { schedule = "sleep", interval = "5s" }"#;
const TIMING_OUT: &str = r#"source.api.service_time = "1h"
    controller.c = { preset = "kitex", timeout = "100ms" }"#;
const BACKUP: &str = r#"controller.c = { preset = "kitex-backup", backup.after = "50ms" }"#;

#[track_caller]
fn sends_and_ends(layers: &[&str], sends: &[u32], end: u32) -> Timeline {
    let timeline = run(&[&[CALL], layers].concat());
    let expected = super::floats(&[sends, &[end + 5000]].concat());
    assert_eq!(timeline.times()[..expected.len()], expected);
    timeline
}

#[test]
fn failure_retries_follow_timeouts_at_once() {
    sends_and_ends(&[TIMING_OUT], &[0, 100, 200], 300);
}

#[test]
fn the_longest_duration_must_be_passed_and_is_judged_before_the_wait() {
    sends_and_ends(&[TIMING_OUT, "controller.c.retry.max_duration = '100ms'"], &[0, 100], 200);
    sends_and_ends(&[TIMING_OUT, "controller.c.retry.max_duration = '99ms'"], &[0], 100);
    let fixed =
        "controller.c.retry = { max_duration = '150ms', backoff = 'fixed', min_delay = '500ms' }";
    sends_and_ends(&[TIMING_OUT, fixed], &[0, 600], 700);
}

#[test]
fn backups_go_out_while_nothing_has_answered() {
    let keys = "controller.c.backup.count = 2\nsource.api.service_time = '300ms'";
    sends_and_ends(&[BACKUP, keys], &[0, 50, 100], 300).has("failed", 0);
}

#[test]
fn the_first_answer_wins_even_if_it_is_an_error() {
    let keys = r#"source.api = { network = "5ms", service_time = "70ms" }
        event.e = { kind = "outage", at = "50ms", lasts = "10ms" }"#;
    // The network shifts each arrival by 5 ms: sent at 0 and 50, ended at 60.
    sends_and_ends(&[BACKUP, keys], &[5, 55], 65).has("failed", 1).has("wasted", 2);
}

#[test]
fn only_timeouts_are_retried() {
    run(&["controller.c.preset = 'kitex'\nsource.api.error_rate = 1"]).arrive_at(&[0]);
}

#[test]
fn the_retry_threshold_stops_retries_as_a_share_and_as_an_error_rate() {
    let retries = |kind: &str, calls: u32| {
        let keys = format!(
            "controller.c = {{ schedule = 'sleep', interval = '1ns', timeout = '1ms', \
             retry.budget.kind = '{kind}' }}"
        );
        let timeline = run(&[TIMING_OUT, &keys, "duration = '2s'"]);
        let attempts = timeline.column("attempt");
        let calls = attempts.chunk_by(|_, next| *next != "1").take(calls as usize);
        calls.map(|attempts| attempts.len() - 1).sum::<usize>()
    };
    assert_eq!([3, 5, 10, 100, 1000].map(|calls| retries("share", calls)), [6, 6, 6, 12, 112]);
    assert_eq!([10, 100, 1000].map(|calls| retries("error-rate", calls)), [6, 6, 6]);
}

#[test]
fn a_failed_connection_is_tried_six_times_inside_one_attempt() {
    let keys = r#"controller.c.preset = "kitex"
        source.api.network = "1ms"
        event.e = { kind = "outage", at = 0, mode = "unreachable" }"#;
    run(&[keys]).arrive_at(&[1, 3, 5, 7, 9, 11]).has("attempts", 1).has("retries", 0);
    run(&[keys, "source.api.nodes = 3\nevent.e.nodes_down = 2"]).end_as("served", &[5]);
    run(&[keys, "event.pause = { kind = 'pause', at = '3ms' }"]).arrive_at(&[1, 3]);
}

#[test]
fn a_retry_goes_to_the_same_node_only_if_asked_to() {
    let keys = r#"source.api.nodes = 2
        controller.c.retry = { backoff = "fixed", max_retries = 1 }
        event.e = { kind = "outage", at = 0, nodes_down = 1 }"#;
    run(&[keys]).end_as("served", &[1000]);
    run(&[keys, "controller.c.retry.node = 'same'"]).end_as("error", &[0, 1000]);
}

const CHAIN: &str = r#"
    controller.c.retry = { backoff = "fixed", max_retries = 1 }
    source.api.call = { target = "db", retry = { backoff = "fixed", min_delay = "300ms", max_retries = 2 } }
    source.db = { network = 0, error_rate = 1 }"#;

#[test]
fn under_a_retry_a_hop_with_chain_stop_tries_once() {
    run(&[CHAIN]).reach("db", &[0, 300, 600, 1600, 1900, 2200]).has("call.amplification", 3);
    run(&[CHAIN, "source.api.call.retry.chain_stop = true"]).reach("db", &[0, 300, 600, 1600]);
}

#[test]
fn with_deadline_stop_no_retry_starts_after_the_deadline_passed_down() {
    let deadline = "controller.c.deadline = '500ms'";
    run(&[CHAIN, deadline]).reach("db", &[0, 300, 600]);
    run(&[CHAIN, deadline, "source.api.call.retry.deadline_stop = true"]).reach("db", &[0, 300]);
}

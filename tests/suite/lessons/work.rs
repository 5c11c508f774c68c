//! The lessons of `docs/work.md`.

use super::{assert_near, lesson};

#[test]
fn only_a_pace_that_counts_tokens_is_both_quick_and_quiet() {
    let run = lesson("llm-batch", 2);
    let tokens = run.baseline("cost_served");
    assert_near(run.baseline("finished_s"), tokens / 33_000.0, 0.03);
    assert_eq!(run.baseline("source.llm.refused"), 0.0);
    assert_near(run.mean("pace-by-mean-size", "finished_s"), 60.0 * 20_000.0 / 1600.0, 0.02);
    assert!(run.mean("no-pace", "failed") > 10_000.0);
    for stormy in ["no-pace-keep-failed", "pace-by-requests"] {
        assert_eq!(run.mean(stormy, "cost_served"), tokens);
        assert!(run.mean(stormy, "finished_s") > (tokens - 40_000.0) * 60.0 / 2e6);
        assert!(run.mean(stormy, "refusal_rate") > 0.4);
    }
}

#[test]
fn a_shorter_interval_makes_a_herd_of_timers() {
    let run = lesson("staged-rollout", 1);
    // Each agent polls twice in a stage, or twenty times if it has the change.
    assert_near(run.baseline("requests"), 5.0 * 20_000.0 + 18.0 * 11_100.0, 0.001);
    // Nine in ten of the 9,000 that are new are overdue, and some of the last step's herd join them.
    let herd = run.mean("ticker", "all.source.config.peak_rps");
    assert!((8000.0..9100.0).contains(&herd), "{herd}");
    assert!(run.mean("ticker", "canary.source.config.peak_rps") < 250.0);
    assert!(run.mean("ticker", "rollback.source.config.peak_rps") > 8000.0);
    assert_eq!(run.mean("ticker-spread", "source.config.refused"), 0.0);
}

#[test]
fn headroom_covers_the_time_that_nodes_take_to_start() {
    let run = lesson("morning-ramp", 1);
    // At the top, 400 requests a second keep 20 nodes busy.
    assert_near(run.baseline("peak_nodes"), 20.0 / 0.4, 0.12);
    assert_near(run.mean("target-60", "peak_nodes"), 20.0 / 0.6, 0.12);
    assert!(run.mean("target-60", "refusal_rate") > 0.005);
    assert!(run.mean("target-80", "refusal_rate") > 0.1);
    assert!(run.mean("target-80-scheduled", "refusal_rate") < 0.001);
    assert_near(run.mean("target-80-scheduled", "node_seconds"), 3.0 * 420.0 + 25.0 * 3180.0, 0.01);
}

#[test]
fn a_buffer_needs_room_for_the_outage_and_a_pace_for_the_catch_up() {
    let run = lesson("telemetry-buffer", 1);
    // Each agent has 60 batches to make up, at 11 a minute less the 6 new ones.
    assert_near(run.baseline("recovery_s"), 60.0 * 60.0 / (11.0 - 6.0), 0.06);
    assert_near(run.mean("small-buffer", "dropped"), 30_000.0, 0.04);
    assert_eq!(run.mean("no-pace", "recovered"), 0.0);
    // The collector makes up 100 a second.
    assert_near(run.mean("no-pace-max-wait", "recovery_s"), 60_000.0 / 100.0, 0.04);
}

#[test]
fn a_long_poll_has_the_load_of_a_slow_poll_and_the_lag_of_a_quick_one() {
    let run = lesson("long-polling", 1);
    assert_near(run.mean("poll-1m", "version_lag_mean_s"), 30.0, 0.06);
    assert_near(run.mean("poll-5s", "mean_rps"), 2000.0 / 5.03, 0.01);
    assert_near(run.baseline("mean_rps"), run.mean("poll-1m", "mean_rps"), 0.12);
    // All are released at once, and the source serves 1,000 a second.
    assert_near(run.baseline("version_lag_mean_s"), 1.0, 0.1);
    assert_near(run.baseline("peak_rps"), 1000.0, 0.04);
}

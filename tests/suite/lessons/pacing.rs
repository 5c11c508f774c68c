//! The lessons of `docs/pacing.md`.

use super::{assert_near, desk, lesson};
use crate::support::Figures;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;

#[test]
fn only_a_startup_spread_breaks_up_a_cold_start() {
    let run = lesson("cold-start", 2);
    assert_near(run.baseline("first_success_p99_s"), 0.99 * 15.0 * MINUTE, 0.01);
    assert_eq!(run.baseline("retries"), 0.0);
    assert_eq!(run.mean("no-pacing", "peak_rps"), 10_000.0);
    assert_eq!(run.mean("phase-only", "peak_rps"), 10_000.0);
    // Each of four waves finds one bucket of 40: every hour, or at boot only.
    assert_eq!(run.mean("no-pacing", "succeeded"), 3.0 * 4.0 * 40.0);
    assert_eq!(run.mean("phase-only", "failed"), 10_000.0 - 4.0 * 40.0);
}

#[test]
fn a_boot_off_the_quarter_hour_adds_ticks_to_the_startup_load() {
    let requests = |start| {
        let changes = [("start", start), ("duration", "15m"), ("replications", "2")];
        Figures::of_example("cold-start", &changes).baseline("requests")
    };
    assert_near(requests("2026-01-01T00:00:00Z"), 10_000.0, 0.001);
    // The ticks of the second half of the spread follow their agents' startup.
    assert_near(requests("2026-01-01T00:07:30Z"), 10_000.0 * (1.0 + 7.5 / 60.0), 0.01);
}

#[test]
fn stable_phases_are_smooth_and_regular_but_unfair() {
    let run = lesson("steady-state", 1);
    assert_eq!(run.mean("cron", "peak_rps"), 10_000.0);
    assert_near(run.mean("random-time", "staleness_max_s"), 2.0 * HOUR, 0.05);
    assert!(run.baseline("refusals_top_1pct") > 0.9);
    assert!(run.mean("phase-and-jitter", "refusals_top_1pct") < 0.3);
    assert!(run.mean("phase-and-jitter", "staleness_max_s") < 90.0 * MINUTE);
}

#[test]
fn the_unluckiest_agent_is_refused_every_hour() {
    let story = desk("steady-state").run("explain s.toml --worst").stdout;
    assert_eq!(story.matches("attempt 1: refused").count(), 12, "{story}");
}

#[test]
fn a_deploy_gathers_tickers_for_good() {
    let run = lesson("rolling-restart", 2);
    assert_near(run.mean("lost-state", "requests") - run.baseline("requests"), 10_000.0, 0.01);
    assert_near(run.mean("lost-state", "peak_rpm"), 10_000.0 / 15.0 + 10_000.0 / 60.0, 0.15);
    // A tick that falls in the startup wait is skipped.
    assert_near(run.baseline("staleness_max_s"), 2.0 * HOUR, 0.001);

    let hours_later = [("warmup", "4h"), ("replications", "2")];
    let later = Figures::of_example("rolling-restart", &hours_later);
    assert_near(later.mean("ticker", "peak_rpm"), 10_000.0 / 5.0, 0.1);
    assert!(later.mean("lost-state", "peak_rpm") < 300.0);
}

#[test]
fn an_outage_needs_retries_that_last_and_back_off() {
    let run = lesson("outage", 3);
    let caught = 10_000.0 * 10.0 / 60.0;
    assert_eq!(run.baseline("failed"), 0.0);
    assert_near(run.mean("three-retries", "failed"), caught, 0.07);
    assert_near(run.mean("three-retries", "staleness_max_s"), 2.0 * HOUR, 0.01);
    assert_near(run.mean("every-2s", "peak_rps"), caught / 2.0, 0.12);
}

#[test]
fn jitter_spreads_the_return_after_a_reset() {
    let run = lesson("hourly-quota", 5);
    let left_over = 1000.0 - 5000.0 / 8.0;
    assert_near(run.baseline("source.api.refused"), left_over, 0.01);
    assert_near(run.baseline("version_lag_max_s"), HOUR + 5.0 * MINUTE, 0.01);
    assert_near(run.mean("no-jitter", "peak_rps"), 8.0 * left_over, 0.01);
    assert_near(run.mean("ignore-reset", "failed"), left_over, 0.02);
}

#[test]
fn clones_move_as_one() {
    let run = lesson("cloned-identity", 2);
    assert_eq!(run.mean("cloned", "peak_rps"), 2000.0);
    assert_eq!(run.mean("cloned", "success_rate"), 1.0);
    // Four attempts, each of which finds one bucket of 20.
    assert_near(run.mean("cloned-seed", "success_rate"), 4.0 * 20.0 / 2000.0, 0.01);
}

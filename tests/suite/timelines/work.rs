//! Batches, buffers, long polls, jitter as a share, and curves.

use super::*;
use crate::support::Desk;

const BATCH: &str = r#"
    fleet.f.size = 2
    source.api.service_time = "1s"
    controller.c = { schedule = "batch", jobs = 5 }
"#;

#[test]
fn a_free_instance_takes_the_next_job() {
    run(&[BATCH]).arrive_at(&[0, 0, 1000, 1000, 2000]).has("finished_s", 3).has("jobs_left", 0);
    let short = run(&[BATCH, r#"duration = "2500ms""#]);
    short.has("jobs_left", 1);
    assert_eq!(short.figures.0.metric("baseline", "finished_s").unwrap().mean(), None);
}

#[test]
fn a_failed_job_has_ended_unless_it_is_kept() {
    let failing = r#"
        source.api.network = "500ms"
        controller.c = { schedule = "batch", jobs = 2, retry.max_retries = 0 }
        event.e = { kind = "outage", at = "0s", lasts = "1s" }
    "#;
    run(&[failing]).arrive_at(&[500, 1500]).has("finished_s", 2).has("succeeded", 1);
    run(&[failing, "controller.c.buffer.keep_failed = true"])
        .arrive_at(&[500, 1500, 2500])
        .has("finished_s", 3)
        .has("succeeded", 2);
}

#[test]
fn a_restart_returns_its_job_to_the_batch() {
    run(&[
        BATCH,
        r#"event.e = { kind = "restart", at = "500ms", down_for = "1s", state = "lose" }"#,
    ])
    .arrive_at(&[0, 0, 1500, 1500, 2500, 2500, 3500])
    .has("succeeded", 5);
}

const BUFFER: &str = r#"
    source.api.service_time = "2500ms"
    controller.c = { schedule = "ticker", interval = "1s", buffer.size = 2 }
"#;

#[test]
fn a_tick_that_finds_its_instance_busy_waits_in_the_buffer() {
    // The ticks of 4, 6, 7 and 9 s find it full, and that of 2 s is served at 7.5 s.
    run(&[BUFFER])
        .arrive_at(&[0, 2500, 5000, 7500])
        .has("dropped", 4)
        .has("peak_buffer", 2)
        .has("jobs_left", 3)
        .has("latency_max_s", 5.5);
}

#[test]
fn failed_work_is_tried_again_at_the_next_tick() {
    let kept = r#"
        controller.c = { schedule = "ticker", interval = "2s", retry.max_retries = 0 }
        event.e = { kind = "outage", at = "0s", lasts = "5s" }
    "#;
    run(&[kept, "controller.c.buffer = { size = 9, keep_failed = true }"])
        .end_as("error", &[0, 2000, 2000, 4000, 4000, 4000])
        .end_as("served", &[6000, 6000, 6000, 6000, 8000])
        .has("dropped", 0);
    run(&[kept, "controller.c.buffer = { size = 1, keep_failed = true }"])
        .end_as("served", &[6000, 6000, 8000])
        .has("dropped", 2);
}

const WATCH: &str = r#"
    controller.c = { schedule = "sleep", interval = "1s", long_poll = "3s" }
    event.news = { kind = "publish", at = "6s" }
"#;

#[test]
fn a_long_poll_is_held_until_a_publication_or_its_time() {
    run(&[WATCH]).arrive_at(&[0, 1000, 5000, 7000]).has("version_lag_max_s", 0);
}

#[test]
fn a_held_poll_takes_no_worker() {
    run(&[
        WATCH,
        r#"
        source.api = { workers = 1, service_time = "100ms" }
        fleet.g = { size = 1, boot_at = "2s" }
        controller.other = { fleet = "g", target = "api", schedule = "once" }
    "#,
    ])
    .has("other.latency_max_s", 0.1)
    .has("peak_long_polls", 1);
}

#[test]
fn an_outage_ends_the_polls_that_are_held() {
    run(&[
        WATCH,
        r#"
        controller.c.retry.max_retries = 0
        event.e = { kind = "outage", at = "2s", lasts = "100ms" }
    "#,
    ])
    .arrive_at(&[0, 1000, 3000, 7000])
    .has("failed", 1);
}

#[test]
fn a_share_of_jitter_moves_a_tick_either_way() {
    let ran = run(&[r#"
        duration = "9s"
        fleet.f.size = 200
        controller.c = { schedule = "aligned", interval = "2s", tick_jitter = "10%" }
    "#]);
    let shifts = || ran.times().into_iter().map(|time| (time + 1000.0) % 2000.0 - 1000.0);
    assert_eq!(shifts().count(), 800);
    assert!((-200.0..-190.0).contains(&shifts().fold(0.0, f64::min)));
    assert!((190.0..=200.0).contains(&shifts().fold(0.0, f64::max)));
}

/// The arrivals of each 2 s are within four standard deviations of these.
#[track_caller]
fn assert_poisson(layers: &[&str], expected: [u32; 5]) {
    let mut counts = [0.0_f64; 5];
    run(layers).times().iter().for_each(|time| counts[*time as usize / 2000] += 1.0);
    let is_near = |(count, mean): (&f64, f64)| (count - mean).abs() <= 4.0 * mean.sqrt();
    assert!(counts.iter().zip(expected.map(f64::from)).all(is_near), "{counts:?}");
}

#[test]
fn a_curve_is_linear_between_its_points_and_wraps_or_is_flat_beyond_them() {
    let ramp =
        r#"controller.c = { schedule = "poisson", rate.at = { 2s = "0/s", 4s = "1000/s" } }"#;
    let wrapped = r#"controller.c.rate.every = "6s""#;
    assert_poisson(&[ramp], [0, 1000, 2000, 2000, 2000]);
    assert_poisson(&[ramp, wrapped], [500, 1000, 1500, 500, 1000]);
}

/// With 4 s of jitter, the rate of arrivals is the mean rate of ticks over the last 4 s.
#[test]
fn jitter_carries_in_the_ticks_from_before_the_run_whatever_happens_in_it() {
    let steady = r#"controller.c = { schedule = "poisson", rate = "1000/s", tick_jitter = "4s" }"#;
    let change =
        |set| format!("event.e = {{ kind = 'change', at = '0s', set.controller.c.{set} }}");
    assert_poisson(&[steady], [2000; 5]);
    assert_poisson(&[steady, "controller.c.tick_jitter_step = '2s'"], [2000; 5]);
    assert_poisson(&[steady, &change("rate = '2000/s'")], [2500, 3500, 4000, 4000, 4000]);
    assert_poisson(&[steady, &change("tick_jitter = '0s'")], [3500, 2500, 2000, 2000, 2000]);
    let lull = "event.e = { kind = 'surge', at = '0s', factor = 0 }";
    assert_poisson(&[steady, lull], [1500, 500, 0, 0, 0]);

    let burst = r#"controller.c.rate = { at = { 0s = "1000/s", 2s = "0/s" } }"#;
    let (running, wrapped) = ("fleet.f.running = true", "controller.c.rate.every = '4s'");
    assert_poisson(&[steady, burst], [333, 500, 167, 0, 0]);
    assert_poisson(&[steady, burst, running], [1833, 1000, 167, 0, 0]);
    assert_poisson(&[steady, burst, wrapped], [333, 667, 1000, 1000, 1000]);
    assert_poisson(&[steady, burst, wrapped, running], [1000; 5]);
}

#[test]
fn several_points_replace_a_curve_and_one_edits_it() {
    let desk = Desk::with(
        r#"
        duration = "9s"
        fleet.f.size = 1
        source.api = {}
        controller.c = { schedule = "poisson", rate.at = { 0s = "0/s", 3s = "0/s", 6s = "9/s" } }
        variant.whole.controller.c.rate.at = { 1s = "0/s", 2s = "0/s" }
        variant.point.controller.c.rate.at.6s = "0/s"
        variant.early.controller.c.rate.at = { 0s = "9/s", 3s = "9/s", 6s = "9/s" }
    "#,
    );
    desk.write("stored.toml", desk.run("validate s.toml").stdout);
    for file in ["s.toml", "stored.toml"] {
        let figures = Figures::of(&desk.read(file));
        let rate = |variant| figures.mean(variant, "mean_rps");
        assert_eq!([rate("whole"), rate("point")], [0.0; 2]);
        assert!((7.5..10.5).contains(&rate("early")));
    }
}

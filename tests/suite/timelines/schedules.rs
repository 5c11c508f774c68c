use super::run;

const HOST_A: &str = r#"
    duration = "2h"
    fleet.f.names = "host-a"
    source.api.identity = "public_github"
    controller.c = { schedule = "triggered" }
    controller.source = { interval = "1h" }
"#;
const TICKER: &str = r#"controller.c = { schedule = "ticker", interval = "2s" }"#;

#[test]
fn a_cold_instance_waits_its_offset_and_then_keeps_starmaps_phase() {
    let cold = run(&[HOST_A]);
    assert_eq!(cold.times(), [87_928.092_021, 2_787_928.092_021, 6_387_928.092_021]);
    cold.has("source.first_success_p99_s", 87.928_092_021).has("source.staleness_max_s", 3600);
    let later = run(&[HOST_A, "start = 2026-03-01T00:30:00Z\nfleet.f.running = true"]);
    assert_eq!(later.times(), [987_928.092_021, 4_587_928.092_021]);
}

#[test]
fn a_restart_fetches_again_only_if_the_data_is_lost_or_stale() {
    let restart = r#"
        fleet.f.running = true
        event.e = { kind = "restart", at = "50m", down_for = "10m", state = "keep" }"#;
    let startups = |keys| run(&[HOST_A, restart, keys]).times().contains(&3_687_928.092_021);
    assert!(!startups(""));
    assert!(startups(r#"event.e.state = "lose""#));
    assert!(startups(r#"controller.source.stale_after = "15m""#));
    assert!(startups(r#"controller.source.startup = "always""#));
    let renamed = run(&[HOST_A, restart, "event.e.new_names = true"]);
    assert!(!renamed.times().contains(&6_387_928.092_021));
}

#[test]
fn aligned_ticks_follow_the_wall_clock() {
    let cron = r#"controller.c = { schedule = "aligned", interval = "4s", offset = "1s" }"#;
    run(&[cron]).arrive_at(&[1000, 5000, 9000]);
    run(&[cron, "start = 2026-01-01T00:00:02Z"]).arrive_at(&[3000, 7000]);
    run(&[cron, r#"fleet.f.boot_at = "1s""#]).arrive_at(&[5000, 9000]);
    run(&[cron, "fleet.f.running = true\ncontroller.c.offset = 0"]).arrive_at(&[0, 4000, 8000]);
}

#[test]
fn a_ticker_skips_the_ticks_that_come_during_a_cycle_or_at_its_end() {
    run(&[TICKER, r#"fleet.f.boot_at = "500ms""#]).arrive_at(&[500, 2500, 4500, 6500, 8500]);
    run(&[TICKER, r#"source.api.service_time = "2s""#]).arrive_at(&[0, 4000, 8000]);
    run(&[TICKER, r#"source.api.service_time = "4.5s""#]).arrive_at(&[0, 6000]);
}

#[test]
fn a_sleeper_counts_from_the_end_of_its_cycle() {
    let sleep = r#"controller.c = { schedule = "sleep", interval = "2s" }
        source.api = { network = "250ms", service_time = "1s" }"#;
    run(&[sleep]).arrive_at(&[250, 3750, 7250]).has("latency_max_s", 1.5);
}

#[test]
fn once_never_runs_in_a_running_fleet() {
    run(&[]).arrive_at(&[0]);
    run(&["fleet.f.running = true"]).arrive_at(&[]);
}

#[test]
fn tick_jitter_is_fresh_each_time_and_does_not_add_up() {
    let jitter = r#"duration = "200s"
        controller.c = { startup = "never", tick_jitter = "1s", tick_jitter_step = "250ms" }"#;
    let times = run(&[TICKER, jitter]).times();
    let mut late: Vec<_> = times.iter().zip(1..).map(|(at, n)| *at as u32 - 2000 * n).collect();
    late.sort_unstable();
    late.dedup();
    assert_eq!((times.len(), late), (99, vec![0, 250, 500, 750]));
}

#[test]
fn boots_and_clocks_spread_a_fleet_over_the_stated_span() {
    let spans = |keys, from: f64, to: f64| {
        let times = run(&["fleet.f.size = 1000", keys]).times();
        assert_eq!(times.len(), 1000);
        assert!((from..from + 50.0).contains(&times[0]) && (to - 50.0..to).contains(&times[999]));
    };
    spans(r#"fleet.f = { boot_at = "1s", boot_over = "2s" }"#, 1000.0, 3000.0);
    spans(r#"controller.c.startup_spread = "2s""#, 0.0, 2000.0);
    let skewed = r#"fleet.f.clock_skew = "1s"
        controller.c = { schedule = "aligned", interval = "1h", offset = "5s" }"#;
    spans(skewed, 4000.0, 6000.0);
}

#[test]
fn an_unseeded_fleet_jitters_as_one() {
    let jitter = "fleet.f.size = 100\ncontroller.c.tick_jitter = '9s'";
    assert!(run(&[jitter]).figures.baseline("peak_rps") < 40.0);
    run(&[jitter, "fleet.f.same_random = true"]).has("peak_100ms", 100).has("collision_rate", 1);
}

#[test]
fn a_restart_leaves_its_cycle_unfinished_and_hits_exactly_its_share() {
    let restart = r#"source.api.service_time = "3s"
        event.e = { kind = "restart", at = "1s", down_for = "500ms", state = "lose" }"#;
    run(&[restart]).arrive_at(&[0, 1500]).has("unfinished", 1).has("wasted", 1).has("cycles", 2);
    let some = "fleet.f.size = 100\nevent.e = { share = '30%', over = '5s' }";
    run(&[restart, some]).has("requests", 130);
}

#[test]
fn a_pause_holds_what_is_due_until_it_ends() {
    let pause = r#"event.e = { kind = "pause", at = "2s", lasts = "3s" }"#;
    run(&[TICKER, pause]).arrive_at(&[0, 5000, 6000, 8000]);
    let staged = run(&[pause, "fleet.f = { size = 100, boot_at = '3s' }\nevent.e.over = '4s'"]);
    assert!(staged.times().iter().all(|time| (5000.0..9000.0).contains(time)));
    assert!(staged.figures.baseline("peak_rps") < 60.0);
}

#[test]
fn the_warmup_and_the_end_are_not_measured() {
    run(&[TICKER, "warmup = '4s'"]).arrive_at(&[4000, 6000, 8000]).has("mean_rps", 0.5);
    run(&[TICKER, "warmup = '4.1s'\nsource.api.network = '200ms'"])
        .has("requests", 3)
        .has("cycles", 2);
}

#[test]
fn a_surge_multiplies_the_rate_and_moves_no_other_arrival() {
    let poisson = r#"controller.c = { schedule = "poisson", rate = "200/s" }"#;
    let surge = r#"event.e = { kind = "surge", at = "2s", lasts = "5s", factor = 3 }"#;
    let (calm, surging) = (run(&[poisson]).times(), run(&[poisson, surge]).times());
    let extra: Vec<_> = surging.iter().filter(|time| !calm.contains(time)).collect();
    assert_eq!(extra.len(), surging.len() - calm.len());
    assert!(extra.iter().all(|time| (2000.0..7000.0).contains(*time)));
    assert!(extra.len().abs_diff(2000) < 200, "{}", extra.len());
}

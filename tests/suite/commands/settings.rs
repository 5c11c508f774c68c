//! What a shortened name and a value without quotes mean.

use super::*;

/// Four messages come at once, and one consumer takes a second for each.
const QUEUE: &str = "duration = '1m'\nreplications = 1\nfleet.apps.size = 4
                     controller.send = { schedule = 'once', retry.max_retries = 0 }
                     queue.jobs.service_time = '1s'";

#[track_caller]
fn assert_alike(desk: &Desk, short: &str, full: &str) {
    let resolved = |flags: &str| desk.run(&format!("validate s.toml {flags}")).stdout;
    assert_eq!(resolved(short), resolved(full));
    assert_ne!(resolved(short), resolved(""));
}

#[test]
fn a_preset_and_the_worst_latency_are_the_controllers() {
    let desk = Desk::with(FLEET);
    assert_alike(&desk, "--set preset=envoy", "--set controller.poll.preset=envoy");
    assert_alike(&desk, "--set api.preset=docker-hub", "--set source.api.preset=docker-hub");
    assert_refused(&desk, "validate s.toml --set preset=docker-hub", &["source.NAME.preset"]);
    let checks = "--check 'latency_max_s == 0s' --check 'jobs.latency_max_s == 4s'";
    Desk::with(QUEUE).run(&format!("run s.toml {checks} --no-charts"));
}

#[test]
fn a_table_needs_no_quotes_inside() {
    let desk = Desk::with(FLEET);
    for (bare, quoted) in [
        ("breaker={trip=consecutive,errors=3}", r#"breaker={trip="consecutive",errors=3}"#),
        (
            r#"retry={ on = [error, "glitch"], budget = {kind=share}, max_delay = 1 min }"#,
            r#"retry={on=["error","glitch"],budget.kind="share",max_delay="1 min"}"#,
        ),
        (
            r#"fleet.agents={names="a,{n}",boot_at=1s}"#,
            r#"fleet.agents={names="a,{n}",boot_at="1s"}"#,
        ),
        ("names={n}", r#"names="{n}""#),
    ] {
        assert_alike(&desk, &format!("--set '{bare}'"), &format!("--set '{quoted}'"));
    }
}

#[test]
fn a_delay_becomes_a_distribution_whole_or_part_by_part() {
    let full = r#"--set 'service_time={kind="exponential",mean="1s"}'"#;
    for desk in [Desk::with(FLEET), Desk::with(QUEUE)] {
        assert_alike(&desk, "--set 'service_time={kind=exponential,mean=1s}'", full);
        assert_alike(&desk, "--set service_time.kind=exponential --set service_time.mean=1s", full);
    }
}

#[test]
fn a_point_of_a_curve_may_have_a_decimal_time() {
    let desk = Desk::with(
        "duration = '1m'\nfleet.f.size = 2\nsource.api = {}\nevent.e = { kind = 'pause', at = '9s' }
         controller.c = { schedule = 'poisson', rate.at = { 0s = '1/s', '1.5s' = '3/s' } }",
    );
    for time in ["1.5s", "2.5s"] {
        let table = format!(r#"--set 'controller.c.rate.at={{"{time}"="9/s"}}'"#);
        for path in ["controller.c.rate.at.TIME", "at.TIME", r#"rate.at."TIME""#] {
            assert_alike(&desk, &format!("--set '{}=9/s'", path.replace("TIME", time)), &table);
        }
    }
    assert_refused(&desk, "validate s.toml --set 5s=9/s", &["there is no setting `5s`"]);
}

#[test]
fn the_peak_in_100_ms_is_measured_whatever_other_windows_are() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --set peak_windows=10s --replications 1 --no-charts");
    for metric in ["source.api.peak_100ms", "source.api.peak_10s"] {
        assert!(mean(&desk, "output/s", "herd", metric) >= 200.0);
    }
}

#[test]
fn a_partition_may_be_unlimited_or_take_less_than_one_a_second() {
    let desk = Desk::with(&format!("{QUEUE}\nqueue.jobs.partition_rate = '3/s'"));
    let rejected = |flags: &str| {
        desk.run(&format!("run s.toml {flags} --no-charts"));
        mean(&desk, "output/s", "baseline", "queue.jobs.rejected")
    };
    assert_eq!(rejected(""), 1.0);
    assert_eq!(rejected("--set partition_rate=unlimited"), 0.0);
    assert_eq!(rejected("--set partition_rate=unbounded --set jobs.size=unbounded"), 0.0);
    // Of the 4 that come each second for a minute, 30 find room.
    assert_eq!(
        rejected("--set partition_rate=0.5/s --set schedule=ticker --set interval=1s"),
        210.0
    );
    assert_refused(&desk, "validate s.toml --set partition_rate=2.5/s", &["whole or below 1"]);
}

#[test]
fn explain_can_be_quiet() {
    let desk = Desk::with(QUEUE);
    let told = desk.run("explain s.toml --worst --quiet");
    assert_eq!((told.stdout, told.stderr), (desk.run("explain s.toml --worst").stdout, "".into()));
}

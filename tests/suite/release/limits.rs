//! Each limit gives exit status 2 and a short message that names the cause.

use super::*;

const NO_DELAY: &str = "--set network=0s --set backoff=none --set max_retries=unlimited";
const OUTAGE: &str = "event.down = { kind = 'outage', source = 'api', at = '1m' }";

#[track_caller]
fn assert_limit(scenario: &str, arguments: &str, cause: &str) {
    let desk = Desk::with(scenario);
    let ran = desk.attempt(arguments);
    assert_eq!(ran.status, 2, "{arguments}: {}", ran.stderr);
    assert!(ran.stderr.contains(cause) && ran.stderr.len() < 1000, "{arguments}: {}", ran.stderr);
    assert!(!desk.path("output").exists());
}

/// `validate` runs nothing, so what it refuses was foreseen.
#[track_caller]
fn assert_foreseen(scenario: &str, settings: &str, cause: &str) {
    let flags: String = settings.split_whitespace().map(|own| format!(" --set {own}")).collect();
    assert_limit(scenario, &format!("validate s.toml --max-memory 1GB{flags}"), cause);
}

/// So many sources that each call the next, and then `api`.
fn chain(hops: usize, call: &str) -> String {
    let hop = |index| {
        let next = if index == hops { "api".into() } else { format!("s{}", index + 1) };
        format!("source.s{index} = {{ network = '0s', call = {{ target = '{next}', {call} }} }}\n")
    };
    format!("{SMALL}controller.poll.target = 's1'\n{}", (1..=hops).map(hop).collect::<String>())
}

#[test]
fn sizes_are_refused_before_the_run() {
    for (settings, cause) in [
        ("size=5000000000", "50,000,000"),
        ("size=30000000 controller.other.interval=1h", "60,000,000 controller instances"),
        ("size=50000000", "of memory"),
        ("size=1000000 nodes=1000000 controller.poll.breaker.per=node", "of memory"),
        ("duration=3654d", "10 years"),
        ("resolution=1ns", "time-series rows"),
        ("replications=1000000000", "1,000,000"),
        ("error_rate=nan", "a share from 0 to 1"),
        ("growth=inf", "a number from 1"),
    ] {
        assert_foreseen(SMALL, settings, cause);
    }
}

#[test]
fn endless_work_is_refused_before_the_run() {
    let health = "source.api.health.interval";
    let grow = "event.grow.kind=scale event.grow.at=1s event.grow.nodes=1000000";
    let blip = "event.blip.kind=outage event.blip.at=0s lasts=1ns blip.every=1ns";
    for (settings, cause) in [
        ("interval=1ns", "ticks of controller.poll"),
        ("schedule=sleep interval=1ns network=0s", "ticks of controller.poll"),
        ("schedule=poisson poll.rate=1e9/s boot_at=1h", "before `boot_at`"),
        ("size=10000 requests=100000", "ticks of controller.poll"),
        ("size=10000 requests_on_change=100000 publish_every=1s", "ticks of controller.poll"),
        ("size=1000000 interval=10s backup.after=0s backup.count=100", "backups"),
        ("network=0s backoff=none max_retries=unlimited error_rate=1", "no delay anywhere"),
        ("network=1ns backoff=none max_retries=unlimited glitch_rate=1", "retries"),
        (&format!("{health}=1ns"), "health checks of source.api"),
        (&format!("{health}=2h by=instances size=1000000 nodes=1000000"), "health checks"),
        (&format!("{health}=1ms {grow}"), "health checks of source.api"),
        (blip, "repeats of event.blip"),
    ] {
        assert_foreseen(SMALL, settings, cause);
    }
    let no_wait = "network=1ns backoff=none max_retries=unlimited";
    assert_foreseen(&format!("{SMALL}{OUTAGE}"), no_wait, "during event.down");
    let queue = SMALL.replace("source.api = {}", "queue.jobs.service_time = '1s'");
    let autoscale = "autoscale.max=1000000 backlog_per_consumer=1";
    for settings in [
        "poll_every=1ns",
        &format!("{autoscale} autoscale.every=1ns"),
        &format!("{autoscale} autoscale.min=1000000 poll_every=1ms"),
    ] {
        assert_foreseen(&queue, settings, "polls and autoscaling of queue.jobs");
    }
}

#[test]
fn a_closed_loop_is_estimated_by_its_round_trip() {
    // Ten instances, each with a request every 20 ms for an hour.
    let ran = Desk::with(SMALL).run("validate s.toml --set schedule=sleep --set interval=1ns");
    assert!(ran.stdout.contains("about 1,800,010 requests"), "{}", ran.stdout);
}

#[test]
fn a_chain_may_not_loop_or_multiply_without_end() {
    Desk::with(&chain(15, "")).run("validate s.toml");
    assert_foreseen(&chain(16, ""), "", "at most 16 deep");
    assert_foreseen(&chain(2, ""), "source.api.call.target=s1", "this chain loops");
    let retrying = chain(15, "retry = { backoff = 'none', max_retries = 10 }");
    for rate in ["error_rate", "glitch_rate", "fatal_rate"] {
        assert_foreseen(&retrying, &format!("api.network=0s api.{rate}=1"), "down the chain");
    }
    assert_foreseen(&format!("{retrying}{OUTAGE}"), "api.network=0s", "during event.down");
    assert_foreseen(&chain(15, "backup = { after = '0s', count = 9 }"), "", "down the chain");
}

#[test]
fn a_grid_is_refused_before_it_is_expanded() {
    let grid = |steps| {
        let axes = format!("--vary size=1..100000:{steps} --vary seed=1..100000:{steps}");
        format!("compare s.toml --max-memory 1GB {axes}")
    };
    assert_limit(SMALL, &grid(10_000), "100,000,000 runs");
    assert_limit(SMALL, &grid(1000), "of memory");
    assert_limit(
        &format!("{SMALL}description = '{}'", "x".repeat(500_000)),
        &grid(90),
        "of memory",
    );
}

#[test]
fn a_file_cannot_be_too_large_too_deep_or_too_crowded() {
    let numbered = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let events = |n| format!("source.s{n} = {{}}\nevent.e{n} = {{ kind = 'pause', at = '1s' }}\n");
    for (more, cause) in [
        ("#".repeat(1 << 20), "larger than the limit"),
        (format!("title = {}", "[".repeat(50_000)), "recursion depth"),
        (format!("title = {}", "{a=".repeat(50_000)), "recursion depth"),
        (format!("{}a = 1", "a.".repeat(50_000)), "recursion depth"),
        (format!("checks = [{}]", "'peak_rps < 9',".repeat(1001)), "1000 checks"),
        (numbered(30_000, |n| format!("[variant.v{n}]\n")), "variants"),
        (numbered(501, |n| format!("fleet.f{n}.size = 1\n")), "500 entries"),
        (numbered(180, events), "metrics; the limit is 30,000"),
    ] {
        assert_foreseen(&format!("{SMALL}{more}"), "poll.target=api poll.fleet=agents", cause);
    }
}

#[test]
fn a_curve_has_a_limit_of_points_and_variants_share_that_of_a_file() {
    let poisson = format!("{SMALL}[controller.load]\nschedule = 'poisson'\n");
    let points: String = (0..=20_000).map(|time| format!("rate.at.{time}s = '1/s'\n")).collect();
    assert_foreseen(&format!("{poisson}{points}"), "", "at most 20,000 points");

    // One curve through these rows takes 4.8 MB.
    let rows: String = (0..100_000).map(|time| format!("{time},1\n")).collect();
    let desk_with = |variant: fn(u32) -> String| {
        let variants: String = (1..=20).map(variant).collect();
        let desk = Desk::with(&format!("{poisson}rate.file = 'rates.csv'\n{variants}"));
        desk.write("rates.csv", format!("time,rps\n{rows}"));
        desk
    };
    let arguments = "validate s.toml --max-memory 50MB";
    desk_with(|n| format!("[variant.v{n}]\nseed = {n}\n")).run(arguments);
    let apart = desk_with(|n| format!("[variant.v{n}]\ncontroller.load.rate.every = '{n}h'\n"));
    assert_refused(&apart, arguments, &["for each `start` and `every`", "--max-memory"]);
}

#[test]
fn the_rest_is_refused_when_it_is_reached() {
    let shut = format!(
        "{SMALL}[variant.shut]\nsource.api.limit.shut = {{ kind = 'concurrency', max = 0 }}"
    );
    assert_limit(&shut, &format!("run s.toml {NO_DELAY}"), "without time advancing");
    let slow = "--set network=1ms --max-requests 100000";
    assert_limit(&shut, &format!("run s.toml {NO_DELAY} {slow}"), "limit of 100,000 requests");
    let open =
        "--set schedule=poisson --set poll.rate=10000/s --set workers=1 --set service_time=1s";
    assert_limit(
        SMALL,
        &format!("run s.toml {open} --max-memory 20MB"),
        "outgrew the memory limit",
    );
}

//! A likely mistake draws a warning, and its cure ends the warning.

use super::*;

#[track_caller]
fn assert_warns(desk: &Desk, flags: &str, words: &str, cures: &[&str]) {
    let warnings = |cure: &str| desk.run(&format!("validate s.toml -q {flags} {cure}")).stderr;
    assert!(warnings("").contains(words), "{}", warnings(""));
    for cure in cures {
        assert_eq!(warnings(&format!("--set {cure}")), "", "{cure}");
    }
}

fn replay() -> Desk {
    let desk = Desk::with(
        "fleet.tills.names_file = 'hosts.txt'\n[source.web]
         [controller.log]\nschedule = 'replay'\nfile = 'log.csv'\ninstance_column = 'host'",
    );
    desk.write("hosts.txt", "POS-001\nPOS-002\n");
    desk.write("log.csv", "time,host\n1,POS-001\n2,POS-002\n30,POS-001\n");
    desk
}

#[test]
fn a_replay_that_deals_rows_to_named_hosts_or_drops_them_before_boot() {
    let (desk, dealt) = (replay(), "--set instance_column=false");
    let cures = ["instance_column=host", "names={random} --set size=2"];
    assert_warns(&desk, dealt, "no `instance_column`", &cures);
    assert_warns(&desk, "--set boot_over=10s", "up to 2 in the first 10s", &["boot_over=1s"]);
}

#[test]
fn a_log_that_does_not_fit_names_the_key_or_the_near_host() {
    let desk = replay();
    desk.write("log.csv", "when,host\n1,POS-001\n");
    assert_refused(&desk, "validate s.toml", &["set `time_column` to one of"]);
    desk.write("log.csv", "time,host\n1,pos-002\n");
    assert_refused(&desk, "validate s.toml", &["`pos-002`", "did you mean `POS-002`?"]);
}

fn chain(middle: &str) -> Desk {
    Desk::with(&format!(
        "duration = '1m'\nfleet.apps.size = 1\ncontroller.send = {{ target = 'middle', interval = '1s' }}
         source.partner.limit.quota = {{ kind = 'fixed-window', rate = '10/s' }}
         {middle}\nservice_time = '1ms'\ncall.target = 'partner'"
    ))
}

#[test]
fn an_onward_call_that_waits_minutes_after_a_refusal() {
    let cures = [
        "call.retry.not_before_jitter=1s",
        "call.retry.max_retries=0",
        "call.preset=envoy",
        "limit.quota=false",
    ];
    assert_warns(&chain("[queue.middle]"), "", "outlive the lease of 30s", &cures);
    assert_warns(&chain("[source.middle]\nworkers = 2"), "", "holds its worker", &cures);
}

#[test]
fn an_onward_pace_that_each_member_keeps_for_itself() {
    let flags = "--set call.retry.max_retries=0 --set middle.call.pace.rate=9/s";
    let cures = ["call.pace.per=fleet", "call.pace.rate=2.5/s", "quota.per=instance"];
    let words = |members| format!("each of 4 {members}, which together allow 360%");
    assert_warns(&chain("[queue.middle]\nconsumers = 4"), flags, &words("consumers"), &cures);
    assert_warns(&chain("[source.middle]\nnodes = 4"), flags, &words("nodes"), &cures);
}

/// The percentage in the warning of too high a demand, if there is one.
fn demand(desk: &Desk) -> Option<f64> {
    let said = desk.run("validate s.toml -q").stderr;
    let (before, _) = said.lines().find(|line| line.contains("mean demand"))?.split_once('%')?;
    before.rsplit(' ').next()?.parse().ok()
}

#[test]
fn the_demand_on_a_quota_is_what_a_run_sends_when_nothing_is_refused() {
    let slow = "source.api.service_time = { kind = 'exponential', mean = '700ms' }";
    let chain =
        "source.api.call.target = 'db'\nsource.db = { network = '50ms', service_time = '200ms' }";
    let changing = "source.api.publish_every = '10s'";
    for (controller, rest) in [
        ("schedule = 'sleep', interval = '1ms'", ""),
        ("schedule = 'sleep', interval = '1s', tick_jitter = '2s', requests = 3", chain),
        ("schedule = 'sleep', interval = '1ms', pace.rate = '1/s'", ""),
        ("schedule = 'poisson', rate = '50/s', pace = { rate = '2/s', per = 'key' }", ""),
        ("schedule = 'ticker', interval = '1s', pace = { rate = '3/s', per = 'fleet' }", ""),
        ("schedule = 'ticker', interval = '1s', requests = 3", chain),
        ("schedule = 'ticker', interval = '1s'", slow),
        ("schedule = 'aligned', interval = '1s', requests = 4", slow),
        ("schedule = 'ticker', interval = '1s', requests_on_change = 4", changing),
    ] {
        let desk = Desk::with(&format!(
            "duration = '20m'\nreplications = 1\nfleet.app = {{ size = 20, keys = 4 }}
             source.api.network = '100ms'\n{rest}
             source.api.limit.quota = {{ kind = 'token-bucket', rate = '1/s' }}
             controller.sync = {{ target = 'api', {controller} }}"
        ));
        desk.run("run s.toml --no-charts -o out --set limit.quota=false");
        let (sent, told) = (mean(&desk, "out", "baseline", "source.api.mean_rps"), demand(&desk));
        assert!(
            (told.unwrap() / 100.0 / sent - 1.0).abs() < 0.03,
            "{controller}: {told:?}, {sent}"
        );
    }
}

#[test]
fn a_pace_within_the_quota_is_no_excess_and_a_slight_excess_shows() {
    let paced = |rate: &str| {
        demand(&Desk::with(&format!(
            "duration = '10m'\nfleet.app.size = 1
             source.shop.limit.quota = {{ kind = 'token-bucket', rate = '0.2/s', burst = 4 }}
             controller.sync = {{ schedule = 'sleep', interval = '1ms', pace.rate = '{rate}' }}"
        )))
    };
    assert_eq!([paced("0.2/s"), paced("0.2006/s")], [None, Some(100.3)]);
}

#[test]
fn the_demand_on_workers_takes_the_exact_mean() {
    for (service_time, percent) in [
        ("{ kind = 'exponential', mean = '129ms' }", 129.0),
        ("{ kind = 'bimodal', fast = '100ms', slow = '10s100ms', slow_share = '0.5%' }", 150.0),
        ("{ kind = 'percentiles', p0 = '0s', p50 = '100ms', p100 = '500ms' }", 175.0),
    ] {
        let desk = Desk::with(&format!(
            "duration = '1m'\nfleet.app.size = 1\ncontroller.c = {{ schedule = 'poisson', rate = '10/s' }}
             source.api = {{ workers = 1, service_time = {service_time} }}"
        ));
        assert_eq!(demand(&desk), Some(percent), "{service_time}");
    }
}

#[test]
fn a_point_that_may_mark_thousands_names_both_readings() {
    let desk = Desk::with(
        "duration = '1m'\nreplications = 1\nfleet.app.size = 1\nsource.api.service_time = '1ms'
         controller.c = { schedule = 'poisson', rate = '1/s' }",
    );
    let said = |flags: &str| desk.run(&format!("validate s.toml -q {flags}")).stderr;
    for (flags, words) in [
        ("--check 'api.requests <= 10.000'", "10.000 is read as 10, not as 10000"),
        ("--check 'mean(api.requests)<1.234'", "write 1.2340 or 1234"),
        ("--check 'mean_rps >= 2.500/s'", "write 2.5 or 2500"),
        ("--check 'staleness_max_s < 3.600'", "write 3.6 or 3600"),
        ("--set 'checks=[\"api.requests < 1.500\"]'", "write 1.5 or 1500"),
        ("--set c.rate=2.500/s", "in `controller.c.rate`, 2.500 is read as 2.5"),
        ("--set api.network=1.500ms", "write 1.5 or 1500"),
        ("--set event.e={kind=slowdown,at=0,factor=2.000}", "write 2 or 2000"),
        ("--max-requests 500.000", "write 500 or 500000"),
        ("--max-memory 1.500GB", "write 1.5 or 1500"),
    ] {
        assert!(said(flags).contains(words), "{flags}: {}", said(flags));
    }
    for check in [
        "success_rate >= 99.900%",
        "success_rate <= 1.000",
        "mean_rps > 0.999",
        "api.requests < 10_000",
    ] {
        assert_eq!(said(&format!("--check '{check}'")), "", "{check}");
    }
    assert_eq!(desk.attempt("run s.toml --no-charts --check 'api.requests <= 10.000'").status, 1);
    let split = desk.run("compare s.toml -q --no-charts --vary seed=10,000").stderr;
    assert!(split.contains("a comma parts two values"), "{split}");
    let range = desk.run("compare s.toml -q --no-charts --vary c.rate=1/s..2/s:9").stderr;
    assert_eq!(range, "", "1.125/s is a step of the range");
}

#[test]
fn jitter_that_can_carry_replayed_rows_past_a_given_duration() {
    let flags = "--set duration=35s --set tick_jitter=10s";
    assert_warns(&replay(), flags, "can lose up to 1 row,", &["duration=40s", "tick_jitter=5s"]);
}

#[test]
fn only_a_restart_of_its_own_fleet_lets_a_running_controller_start_up() {
    let desk = Desk::with(
        "duration = '1m'\nsource.api = {}
         fleet = { a = { size = 2, running = true }, b.size = 2 }
         controller.first = { fleet = 'a', schedule = 'once' }
         controller.second = { fleet = 'b', schedule = 'once' }
         event.roll = { kind = 'restart', fleet = 'b', at = '9s', state = 'lose' }",
    );
    let is_told = |flags: &str| {
        desk.run(&format!("validate s.toml {flags}")).stderr.contains("first never ticks")
    };
    assert!(is_told("") && !is_told("--set roll.fleet=a"));
}

#[test]
fn events_that_thwart_each_other_or_an_autoscaler_are_named() {
    let desk = Desk::with(
        "duration = '1m'\nfleet.f.size = 1\ncontroller.c.interval = '1s'
         source.api = { nodes = 4, workers = 1, autoscale = { min = 2, max = 9, utilization = 0.5 } }
         event.zone = { kind = 'outage', at = '5s', nodes_down = 2 }
         event.grow = { kind = 'scale', at = '10s', workers = 2 }
         event.more = { kind = 'change', at = '20s', set.source.api.workers = 3 }",
    );
    let warns = |flags: &str| {
        let said = desk.run(&format!("validate s.toml {flags}")).stderr;
        ["event.zone takes out", "event.grow has no end"].map(|part| said.contains(part))
    };
    assert_eq!(warns(""), [true, true]);
    assert_eq!(warns("--set autoscale.min=4 --set grow.lasts=5s"), [false, false]);
}

#[test]
fn a_larger_fleet_adds_nothing_to_a_replay() {
    let desk = Desk::with(
        "fleet.f = {}\nsource.api = {}\nreplications = 2\nchecks = ['peak_rps <= 5']
         controller.c = { schedule = 'replay', file = 'log.csv', instance_column = 'who' }",
    );
    desk.write("log.csv", "time,who\n0.5,a\n1.5,b\n");
    let warns =
        |flags: &str| desk.run(&format!("validate s.toml {flags}")).stderr.contains("send nothing");
    assert!(warns("--set size=9") && !warns(""));
    assert!(
        desk.run("tune s.toml --largest size=2..9 --no-charts").stdout.contains("Nothing failed")
    );
}

#[test]
fn a_cache_does_not_delay_versions() {
    let desk = Desk::with(
        "duration = '1h'\nfleet.f.size = 1\ncontroller.c.interval = '1m'
         source.cdn = { publish_every = '10m', cache = { keys = 1, ttl = '1h' }, call.target = 'origin' }
         source.origin = {}\ncontroller.c.target = 'cdn'",
    );
    assert_warns(&desk, "", "holds no versions", &["cdn.cache=false"]);
}

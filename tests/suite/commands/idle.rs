//! A key that can have no effect draws a warning, and only such a key does.

use super::*;

const BASE: &str = "duration = '2m'\nreplications = 1\nfleet.f.size = 20
                    source.api.network = '10ms'\n[controller.c]\ntarget = 'api'\n";

/// Settings that the cases share, by a short name.
const PARTS: [(&str, &str); 13] = [
    ("TICKS", "c.schedule=ticker c.interval=2s"),
    ("POLLS", "c.schedule=ticker c.interval=20s"),
    ("FLAKY", "api.error_rate=50%"),
    ("SLOW", "api.service_time={kind=exponential,mean=150ms}"),
    ("BUSY", "api.service_time={kind=exponential,mean=150ms} api.workers=1"),
    ("QUOTA", "source.api.limit.q={kind=fixed-window,rate=30/10s}"),
    ("QUICK", "c.retry.backoff=exponential"),
    ("OTHER", "controller.d={target=api,schedule=ticker,interval=3s}"),
    ("QUEUE", "queue.jobs={service_time=150ms} c.target=jobs source.api=false"),
    ("URGENT", "controller.d={target=jobs,schedule=ticker,interval=3s,priority=1}"),
    ("CHAIN", "source.db={error_rate=0.5} source.api.call={target=db}"),
    ("DOWN", "event.down={kind=outage,source=api,at=10s,lasts=60s}"),
    ("HERD", "event.boot={kind=restart,at=30s,state=lose}"),
];

/// The other settings, the key that they leave idle, and what gives it an effect.
#[rustfmt::skip]
const CASES: &[[&str; 3]] = &[
    ["TICKS QUOTA", "f.keys=5", "q.per=key"],
    ["TICKS", "f.keys=5", "c.pace={rate=1/s,per=key}"],
    ["TICKS QUOTA QUICK", "f.clock_skew=3s", "q.hint=reset"],
    ["POLLS", "f.clock_skew=3s", "c.schedule=aligned"],
    ["TICKS FLAKY QUICK", "f.same_random=true", "c.retry.jitter=full"],
    ["TICKS f.running=true", "c.startup_spread=15m", "HERD"],
    ["POLLS f.running=true c.schedule=aligned", "c.startup=always", "HERD"],
    ["TICKS", "c.tick_jitter_step=500ms", "c.tick_jitter=1s"],
    ["TICKS c.tick_jitter_step=1s", "c.tick_jitter=1s", "c.tick_jitter_step=1ms"],
    ["TICKS f.running=true", "c.requests_on_change=3", "api.publish_every=30s"],
    ["TICKS BUSY OTHER", "c.priority=1", "api.backlog.order=priority"],
    ["TICKS BUSY api.backlog.order=priority", "c.priority=1", "OTHER"],
    ["c.schedule=stream c.startup_spread=5s", "c.healthy_after=1s", "DOWN"],
    ["TICKS FLAKY c.retry.max_retries=0", "c.retry.min_delay=3s", "c.retry.max_retries=2"],
    ["TICKS", "c.retry.max_retries=5", "FLAKY"],
    ["TICKS FLAKY c.retry.on=timeout", "c.retry.backoff=fixed", "c.retry.on=error"],
    ["TICKS FLAKY", "c.retry.at_once_on=glitch", "api.glitch_rate=20%"],
    ["TICKS FLAKY QUICK c.retry.max_retries=1", "c.retry.growth=5", "c.retry.max_retries=2"],
    ["TICKS FLAKY QUICK c.retry.max_delay=1s", "c.retry.jitter_before_cap=true", "c.retry.jitter=full"],
    ["TICKS DOWN down.nodes_down=1", "c.retry.node=same", "api.nodes=2"],
    ["TICKS DOWN", "c.retry.connect_tries=3", "down.mode=unreachable"],
    ["TICKS FLAKY", "c.retry.not_before_jitter=3s", "QUOTA"],
    ["TICKS QUOTA QUICK q.hint=none", "c.retry.max_hint=1s", "q.hint=retry-after"],
    ["TICKS QUOTA c.preset=urllib3 q.hint=reset", "c.retry.hint_stretch=1", "c.retry.hints=reset"],
    ["TICKS QUOTA QUICK", "c.retry.long_hint=ignore", "c.retry.max_hint=1s"],
    ["TICKS QUOTA QUICK q.hint=none", "c.retry.hints=reset", "q.hint=retry-after"],
    ["TICKS CHAIN c.retry.max_retries=0 call.retry.max_retries=1", "call.retry.chain_stop=true", "c.retry.max_retries=2"],
    ["TICKS CHAIN", "call.retry.deadline_stop=true", "c.deadline=2s"],
    ["TICKS DOWN down.mode=hang c.deadline=5s", "c.timeout=8s", "c.deadline=30s"],
    ["POLLS DOWN", "c.breaker={}", "c.schedule=poisson c.interval=20ms"],
    ["POLLS DOWN", "c.breaker={trip=threshold,errors=9}", "c.interval=500ms c.retry.min_delay=10ms"],
    ["TICKS", "c.breaker={trip=consecutive,errors=2}", "DOWN"],
    ["POLLS DOWN", "c.retry.budget={kind=share}", "c.interval=500ms c.retry.min_delay=10ms"],
    ["TICKS DOWN c.breaker={trip=consecutive,errors=2}", "c.breaker.open_max=8s", "c.breaker.open_growth=2"],
    ["TICKS SLOW c.timeout=200ms", "c.backup={after=300ms}", "c.requests=3"],
    ["TICKS SLOW c.deadline=300ms", "c.backup={after=300ms}", "c.deadline=1s"],
    ["TICKS", "api.identity=other", "c.schedule=stable-phase c.startup_spread=0s"],
    ["TICKS BUSY", "api.balance=random", "event.grow={kind=scale,at=10s,nodes=3}"],
    ["TICKS", "api.conflicts=true", "c.requests=2"],
    ["TICKS", "api.publish_every=5m", "duration=6m"],
    ["TICKS SLOW", "api.backlog={size=2}", "event.cut={kind=scale,at=10s,workers=1}"],
    ["TICKS BUSY", "api.backlog.retry_after=9s", "api.backlog.size=2"],
    ["TICKS BUSY", "api.backlog.drop_expired=true", "c.timeout=1s"],
    ["TICKS QUOTA", "q.per=node", "api.nodes=2"],
    ["TICKS QUOTA c.preset=envoy", "q.hint_jitter=5s", "c.preset=urllib3"],
    ["TICKS source.api.limit.q={kind=nginx,rate=5/s}", "q.nodelay=true", "q.burst=5"],
    ["TICKS QUEUE", "jobs.preempt=true", "URGENT"],
    ["TICKS QUEUE", "jobs.aging=100ms", "URGENT"],
    ["TICKS QUEUE", "jobs.partitions=4", "jobs.partition_rate=5/s"],
    ["TICKS QUEUE jobs.crash_rate=10%", "jobs.lease_renew=20s", "jobs.lease=100ms"],
    ["TICKS QUEUE", "jobs.restart_after=5s", "jobs.crash_rate=10%"],
    ["TICKS QUEUE jobs.crash_rate=10%", "jobs.redeliver_after=5s", "jobs.poison_rate=10%"],
    ["TICKS QUEUE", "jobs.max_deliveries=2", "jobs.poison_rate=10%"],
    ["TICKS DOWN down.mode=refuse c.preset=polly", "down.retry_after=9s", "c.preset=grpc"],
    ["TICKS DOWN", "down.every=3m", "duration=5m"],
    ["TICKS HERD", "boot.new_names=true", "c.startup_spread=20s"],
];

fn flags(settings: &str) -> String {
    let expanded =
        PARTS.iter().fold(settings.to_owned(), |all, (name, part)| all.replace(name, part));
    let each = expanded.split_whitespace();
    each.map(|setting| format!(" --set '{setting}'")).collect()
}

fn warnings(desk: &Desk, settings: &str) -> String {
    desk.run(&format!("validate s.toml -q {}", flags(settings))).stderr
}

#[test]
fn a_key_is_warned_of_while_it_changes_no_figure() {
    let desk = Desk::with(BASE);
    let run = |settings: &str| {
        let ran = desk.run(&format!("run s.toml -q --no-charts {}", flags(settings)));
        (ran.stderr, desk.read("output/s/summary.csv"))
    };
    let mut wrong = Vec::new();
    for [others, key, cure] in CASES {
        let name = key.split('=').next().unwrap().rsplit('.').next().unwrap();
        for (cure, idle) in [("", true), (cure, false)] {
            let (said, figures) = run(&format!("{others} {cure} {key}"));
            let warned = said.contains(&format!(".{name}` has no effect: "));
            let same = figures == run(&format!("{others} {cure}")).1;
            if (warned, same) != (idle, idle) {
                wrong.push(format!("{others} {cure} {key}: warned {warned}, same figures {same}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_whole_table_that_does_nothing_gets_one_warning() {
    let desk = Desk::with(BASE);
    for (settings, words, cure) in [
        ("event.e={kind=slowdown,at=5s,factor=3}", "no `service_time`", "api.contention=1ms"),
        (
            "SLOW event.e={kind=slowdown,at=5s,factor=1,lasts=1s,every=1h}",
            "`factor` is 1",
            "factor=2 every=1m",
        ),
        ("event.e={kind=restart,at=5s,state=keep,share=2%}", "rounds to no instance", "e.share=3%"),
        ("event.e={kind=scale,at=5s,nodes=1}", "the size that holds anyway", "e.nodes=2"),
        ("event.e={kind=errors,at=5s,error_rate=0}", "the source's own", "FLAKY"),
        ("DOWN down.nodes_down=0", "`nodes_down` is 0", "down.nodes_down=1"),
        (
            "source.api.limit.q={kind=token-bucket,rate=50/s,fleets=[],per=node}",
            "`fleets` is empty",
            "q.fleets=f q.per=source",
        ),
        ("api.health.interval=1s", "the checks only report", "api.nodes=2"),
        (
            "DOWN down.mode=hang c.timeout=1s c.interval=1m c.preset=kitex",
            "makes at most 6",
            "c.interval=1s",
        ),
    ] {
        let said = warnings(&desk, &format!("TICKS {settings}"));
        assert!(said.contains(words) && said.lines().count() == 1, "{settings}: {said}");
        assert_eq!(warnings(&desk, &format!("TICKS {settings} {cure}")), "", "{settings}");
    }
}

#[test]
fn a_key_that_variants_share_is_warned_of_only_if_none_uses_it() {
    let said = |variant: &str, settings: &str| {
        let desk = Desk::with(&format!("{BASE}[variant.v]\n{variant}"));
        warnings(&desk, &format!("TICKS {settings}"))
    };
    assert_eq!(said("source.api.nodes = 1", "api.nodes=2 api.balance=random"), "");
    assert_eq!(said("source.api.nodes = 2", "api.balance=random"), "");
    assert_eq!(said("seed = 2", "api.balance=random").lines().count(), 1);
    let own = said(
        "source.api = { nodes = 1, balance = 'least-busy' }",
        "api.nodes=2 api.balance=random",
    );
    assert!(own.contains("in variant v, `source.api.balance` has no effect"), "{own}");

    let varied = format!(
        "compare s.toml -q --no-charts --vary nodes=1,2 {}",
        flags("TICKS api.balance=random")
    );
    assert_eq!(Desk::with(BASE).run(&varied).stderr, "");
}

#[test]
fn defaults_and_presets_draw_no_warning_even_when_they_are_written_out() {
    let desk = Desk::with(BASE);
    for preset in ["starmap", "botocore-1.45", "grpc", "envoy", "client-go", "urllib3", "polly"] {
        let settings = flags(&format!(
            "TICKS f.running=true api.preset=github-token f.size=2 c.preset={preset}"
        ));
        let ran = desk.run(&format!("validate s.toml {settings}"));
        desk.write("whole.toml", ran.stdout);
        assert_eq!(ran.stderr + &desk.run("validate whole.toml").stderr, "", "{preset}");
    }
}

#[test]
fn a_scenario_that_the_first_release_stored_draws_no_warning() {
    let file = crate::support::repository("tests/data/v1/output/scenario.toml");
    let said = Desk::new().run(&format!("validate -q '{}'", file.display())).stderr;
    assert!(!said.contains("has no effect"), "{said}");
}

#[test]
fn no_built_in_scenario_has_an_idle_key() {
    let desk = Desk::new();
    for file in fs::read_dir(crate::support::repository("scenarios")).unwrap() {
        let file = file.unwrap().path();
        let said = desk.run(&format!("validate -q '{}'", file.display())).stderr;
        assert!(!said.contains("has no effect"), "{file:?}: {said}");
    }
}

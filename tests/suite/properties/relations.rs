//! A scenario against a changed copy of itself. None of these needs a known answer.

use super::generator::Dice;
use super::plan::Plan;
use super::trial::{Stop, Verdict, for_all, only_if};
use super::values::{Values, is_among};

/// What has happened, and so cannot be undone by what happens later.
const COUNTS: &str = "requests retries backups served refused errors conflicts wasted duplicates
    false_downs succeeded failed fallbacks attempts timeouts short_circuited breaker_opens
    completed dead_letters rejected deliveries out_of_order empty_polls cost cost_served dropped
    pool_timeouts misses coalesced stale";
const MAXIMA: &str = "peak_100ms peak_rps peak_rpm peak_concurrency peak_backlog latency_max_s
    last_success_s staleness_max_s version_lag_max_s consumer_seconds peak_cost_1s peak_cost_1m
    node_seconds peak_nodes peak_long_polls peak_buffer";

fn only_grows(name: &str) -> bool {
    is_among(name, COUNTS) || is_among(name, MAXIMA)
}

#[test]
fn a_longer_run_hides_nothing() {
    for_all(2000..2070, |plan, dice| {
        let change = dice.settle(": duration = <'20001ms'|'21s'|'33s'>");
        // Two changes that exclude each other may meet only then.
        only_if(
            !plan.has("event") || fleetsim::Scenario::parse(&plan.with(&change).text()).is_ok(),
        )?;
        // Work that is stuck since before a warm-up counts only for as long as it is.
        let begun = if plan.has("warmup") { "" } else { "cycles messages" };
        Values::of(plan)?.against(
            &Values::of(&plan.with(&change))?,
            &change,
            |name, short, long| short <= long || !(only_grows(name) || is_among(name, begun)),
        )
    });
}

#[test]
fn a_warm_up_hides_no_failure() {
    for_all(3000..3070, |plan, dice| {
        let change = dice.settle(": warmup = <'1s'|'4500ms'|'10s'|'19s'>");
        let (whole, warmed) =
            (Values::of(&plan.without("warmup"))?, Values::of(&plan.with(&change))?);
        // A cycle that a restart cut off during the warm-up is over, and rightly not measured.
        let restarts = plan.events("restart").next().is_some();
        let running = if restarts { "" } else { "unfinished unfinished_max_s" };
        whole.against(&warmed, &change, |name, whole, warmed| {
            if is_among(name, "starved remaining oldest_s jobs_left finished_s")
                || is_among(name, running)
            {
                whole == warmed
            } else {
                warmed <= whole || !(only_grows(name) || is_among(name, "cycles messages"))
            }
        })
    });
}

/// Their names sort before and after those of the generator.
const STRANGERS: &str = "
    fleet.NAME: size = <1|5>; <running = true|>
    controller.NAME: fleet = 'NAME'; target = 'NAME'; $other; <timeout = $brief|>; <pace.rate = $rate|>
    source.NAME: network = $delay; service_time = $delay; <nodes = 3|>; <publish_every = '1s'|>
    source.NAME: <limit.own.kind = 'token-bucket'; limit.own.rate = $rate|>; <health.interval = '1s'|>
    <queue.NAME2: service_time = $work\ncontroller.NAME2: fleet = 'NAME'; target = 'NAME2'; $other|>";
const THEIR_EVENTS: &str = "event.NAME: <kind = 'outage'; source = 'NAME'; mode = $mode; $when|\
    kind = 'scale'; source = 'NAME'; nodes = 5; $when|kind = 'pause'; fleet = 'NAME'; $when|\
    kind = 'restart'; fleet = 'NAME'; state = 'lose'; $at>";

#[test]
fn an_unrelated_fleet_source_or_event_changes_no_figure() {
    for_all(4000..4050, |plan, dice| {
        let (name, events) = (dice.pick(&["a", "z"]), dice.pick(&["", THEIR_EVENTS]));
        let others = dice.settle(&format!("{STRANGERS}\n{events}")).replace("NAME", name);
        let (mut both, is_first) = (Plan::of(&others), dice.below(2) == 0);
        both = if is_first { Plan([both.0, plan.0.clone()].concat()) } else { plan.with(&others) };
        let change = format!("these {}:{others}", if is_first { "first" } else { "last" });
        Values::of(plan)?.against(&Values::of(&both)?, &change, |_, alone, beside| alone == beside)
    });
}

/// Each is used only where the first table or key that it names is not there yet.
const DORMANT: &[&str] = &[
    "CALLER.timeout: = '1h'",
    "CONTROLLER.deadline: = '1h'",
    "CONTROLLER.tick_jitter: = '1ns'",
    "CALLER.pace: rate = '1000000/s'; burst = 1000000; per = <'instance'|'key'|'fleet'>",
    "CALLER.breaker: trip = 'consecutive'; errors = 1000000",
    "CALLER.breaker: min_samples = 1000000; per = 'node'",
    "CALLER.backup: <after = '1h'|after = 0; count = 0>; cancel = <true|false>",
    "CALLER.retry.budget: kind = 'tokens'; size = 1000000; cost = 1",
    "CALLER.retry.budget: kind = 'concurrent'; max = 1000000",
    "CALLER.pool: size = 1000000; per = <'instance'|'key'|'fleet'>; <wait = 0|>",
    "CALLER.retry.max_elapsed: = '1000h'",
    "SOURCE.limit.idle: kind = <'token-bucket'|'nginx'; nodelay = true>; rate = '1000/s'; burst = 1000000; $scope",
    "SOURCE.limit.idle: kind = <'fixed-window'|'sliding-window'>; rate = '1000000/s'; penalty = '1s'; $scope",
    "SOURCE.limit.idle: kind = 'concurrency'; max = 1000000; $scope",
    "SOURCE.limit.idle: kind = 'token-bucket'; rate = '1000/s'; burst = 1000000; counts = 'cost'",
    "SOURCE.limit.idle: kind = 'random'; share = 0",
    "SOURCE.backlog.max_wait: = '1h'",
    "SOURCE.backlog.codel: target = '1h'",
    "event.idle: kind = 'publish'; source = SOURCE_NAME; at = '1h'",
    "event.idle: kind = 'change'; <at = '1h'|share = 0; $when>; set.controller.c.timeout = '1ms'",
    "event.idle: $change; set.SOURCE.limit.spare = { kind = 'concurrency', max = 1000000 }",
    "event.idle: $staged; set.controller.c.retry.max_elapsed = '1000h'",
    "SOURCE.workers: = 1000000",
    "SOURCE.backlog.size: = 1000000",
    "SOURCE.health: interval = '1s'; down_after = 10000",
    "queue.q.size: = 1000000",
    "queue.q.partition_rate: = '1000000/s'",
    "queue.q.aging: = '1h'",
    "event.idle: kind = 'outage'; source = SOURCE_NAME; mode = $mode; at = '1h'",
    "event.idle: kind = 'outage'; source = SOURCE_NAME; mode = $mode; nodes_down = 0; $when",
    "event.idle: kind = 'slowdown'; source = SOURCE_NAME; factor = 1; $when",
    "event.surge: kind = 'surge'; controller = 'c'; factor = 1; $when",
    "event.idle: kind = 'scale'; source = SOURCE_NAME; nodes = 30; at = '1h'",
    "event.idle: kind = 'restart'; fleet = 'f'; state = 'lose'; <at = '1h'|share = 0; $at>",
    "event.idle: kind = 'pause'; fleet = 'f'; at = '1h'",
];

/// One of the `changes`, at some place in the plan where it is new and valid.
pub(super) fn add_one(plan: &Plan, changes: &[&str], dice: &mut Dice) -> Verdict<(Plan, String)> {
    let callers: Vec<&str> = plan.tables_with("target").collect();
    let sources = plan.tables_with("network").filter(|table| table.starts_with("source"));
    let sources: Vec<&str> = sources.collect();
    for _ in 0..5 {
        let (change, caller) = (dice.pick(changes), dice.pick(&callers));
        let source = if sources.is_empty() { "source.api" } else { dice.pick(&sources) };
        let change = dice
            .settle(change)
            .replace("SOURCE_NAME", &format!("'{}'", &source["source.".len()..]))
            .replace("SOURCE", source)
            .replace("CONTROLLER", caller)
            .replace("CALLER", caller);
        let place = change.split(':').next().unwrap();
        let owner = place.split('.').take(2).collect::<Vec<_>>().join(".");
        // A preset sets keys that the plan does not show.
        let is_preset = (place.starts_with(caller) && plan.has(&format!("{caller}.preset")))
            || (change.contains("max_elapsed")
                && ["preset", "max_elapsed"].iter().any(|own| plan.text().contains(own)));
        let is_new = !plan.ever_has(place) && !is_preset && (plan.has(&owner) || owner == place);
        // A breaker's health probes take their timeout from `health`, and any jitter lengthens the
        // span in which a running fleet's first sleep ends.
        let has_effect = match place.rsplit('.').next() {
            Some("health") => plan.tables_with("probe_health").next().is_some(),
            Some("tick_jitter") => plan.text().contains("'sleep'"),
            _ => false,
        };
        let changed = plan.with(&change);
        if is_new && !has_effect && fleetsim::Scenario::parse(&changed.text()).is_ok() {
            return Ok((changed, change));
        }
    }
    Err(Stop::Skipped)
}

/// What even an idle feature changes, by the definition of the metric.
fn may_differ(name: &str, before: Option<f64>, change: &str) -> bool {
    let needs_workers =
        is_among(name, "peak_concurrency peak_backlog utilization wait_mean_s pool_wait_mean_s");
    // Idle workers lower the utilization. An event ends the span of the one before it, and is a
    // fault to the health checks that it overlaps, however slight it is.
    let is_by_events = name.starts_with("event") || is_among(name, "detect_s false_downs");
    (needs_workers && before.is_none())
        || (is_among(name, "utilization") && change.contains(".workers:"))
        || (is_by_events && change.starts_with("event"))
}

#[test]
fn a_feature_that_never_triggers_changes_nothing() {
    for_all(5080..5120, |plan, dice| {
        let before = Values::of(plan)?;
        (0..3).try_for_each(|_| {
            let (changed, change) = add_one(plan, DORMANT, dice)?;
            before.against(&Values::of(&changed)?, &change, |name, before, after| {
                before == after || may_differ(name, before, &change)
            })
        })
    });
}

const SLIGHT: &[&str] = &[
    "SOURCE.service_time: = '1ns'",
    "SOURCE.contention: = '1ns'",
    "SOURCE.service_time_per_cost: = '1ns'",
    "SOURCE.glitch_rate: = 1e-12",
    "queue.q.crash_rate: = 1e-12",
    "queue.q.poison_rate: = 1e-12",
    "event.slight: kind = 'pause'; fleet = 'f'; at = '3141592653ns'; lasts = '1ns'",
    "event.slight: kind = 'slowdown'; source = SOURCE_NAME; factor = 100; at = '3141592653ns'; lasts = '1ns'",
    "event.slight: kind = 'errors'; source = SOURCE_NAME; error_rate = 1; at = '3141592653ns'; lasts = '1ns'",
    "event.slight: kind = 'scale'; source = SOURCE_NAME; workers = 0; at = '3141592653ns'; lasts = '1ns'",
    "event.slight: kind = 'change'; at = '3141592653ns'; lasts = '1ns'; set.CALLER.pace.burst = 100",
    "event.slight: kind = 'change'; at = '3141592653ns'; lasts = '1ns'; set.CALLER.breaker.open_for = '1h'",
    "event.slight: kind = 'change'; at = '3141592653ns'; lasts = '1ns'; set.SOURCE.cache.ttl = '1h'",
];

#[test]
fn almost_nothing_changes_almost_nothing() {
    for_all(6000..6050, |plan, dice| {
        // A nanosecond rightly decides a tie, so nothing here may tie.
        let uneven = |plan: &Plan, later: u64| {
            let (min, max) = (1_000_000 + later, 90_000_000 + later);
            let network =
                format!("network = {{ kind = 'uniform', min = '{min}ns', max = '{max}ns' }}");
            plan.with(
                &plan
                    .tables_with("network")
                    .map(|own| format!("{own}: {network}\n"))
                    .collect::<String>(),
            )
        };
        only_if(!plan.text().contains(".network"))?;
        let (even, plan) = (plan, uneven(plan, 0));
        let odd = |(key, _): &(String, String)| match key {
            _ if key.ends_with("codel.interval") => Some(format!("{key}: = '317ms'\n")),
            _ if key.ends_with("backup.after") => Some(format!("{key}: = '131ms'\n")),
            _ if key.ends_with("autoscale.utilization") => Some(format!("{key}: = '31.7%'\n")),
            _ => None,
        };
        let odd: String = plan.0.iter().filter_map(odd).collect();
        let plan = plan.with(&odd);
        let ((changed, change), usual) = (add_one(&plan, SLIGHT, dice)?, Values::of(&plan)?);
        let is_close_to = |other: &Plan| {
            usual.against(&Values::of(other)?, &change, |name, before, after| {
                let is_close = |(one, other): (f64, f64)| (one - other).abs() <= 1e-4 + 2e-3 * one;
                before.zip(after).map_or(before == after, is_close)
                    || may_differ(name, before, &change)
            })
        };
        // Timers can still tie. They do, if it matters that all requests are a moment later.
        is_close_to(&changed).or_else(|broken| {
            only_if((1..=12).all(|later| is_close_to(&uneven(even, later).with(&odd)).is_ok()))?;
            Err(broken)
        })
    });
}

/// The engine takes no shortcut across the end of a step, so short steps leave it almost none.
#[test]
fn the_resolution_changes_no_figure() {
    for_all(8000..8060, |plan, _| {
        let [coarse, fine] =
            ["20s", "10ms"].map(|step| plan.with(&format!(": resolution = '{step}'")));
        Values::of(&coarse)?
            .against(&Values::of(&fine)?, "steps of 10ms", |_, coarse, fine| coarse == fine)
    });
}

/// A storm of requests and faults, half a day of calm, and a few more requests. Those must fare as
/// in a system that never saw the storm: every worker, consumer and place in a count is free again.
#[test]
fn what_was_reserved_is_returned() {
    for_all(7000..7070, |plan, dice| {
        let used = storm_and_calm(plan, dice);
        let fresh = used.without("event").with("fleet.f: boot_at = '11h'");
        let (used, fresh) = (Values::of(&used)?, Values::of(&fresh)?);
        for metric in ["unfinished", "remaining"] {
            for owner in used.owners(metric) {
                ensure!(used.sum(owner, metric) == 0.0, "{owner} has work {metric} after a calm");
            }
        }
        fresh.against(&used, "a storm half a day before", |name, fresh, used| {
            let compared = "cycles messages latency_mean_s latency_max_s wait_p99_s";
            fresh == used || !(is_among(name, COUNTS) || is_among(name, compared))
        })
    });
}

fn storm_and_calm(plan: &Plan, dice: &mut Dice) -> Plan {
    let schedule = "schedule interval offset file time_column instance_column time_spread startup \
                    startup_spread stale_after while_down start running boot_at boot_over \
                    jobs buffer cost_column";
    // These rightly remember the past, or never come to rest.
    let lasting = "budget breaker preset health poll_every publish_every requests_on_change \
                   free_unchanged new_names max_retries not_before long_poll codel \
                   request_cost_on_change throttle channel cache";
    let mut calm = plan.without_any(schedule).without_any(lasting).without("controller.c.rate");
    let others = plan.tables_with("schedule").filter(|own| *own != "controller.c");
    let others = others
        .chain(plan.events("surge"))
        .chain(plan.events("publish"))
        .chain(plan.events("flush"));
    calm = others.fold(calm, |calm, table| calm.without(table));
    for adaptive in plan.tables_with("adapt") {
        calm = calm.without(adaptive);
    }
    calm.0.retain(|(_, value)| !value.contains("adapt"));
    calm.0.retain(|(key, value)| !(key.ends_with("tick_jitter") && value.contains('%')));
    for change in plan.events("change") {
        let set = format!("{change}.set");
        let is_other =
            ["s", "fetch"].iter().any(|own| calm.has(&format!("{set}.controller.{own}")));
        if is_other || !calm.has(&set) {
            calm = calm.without(change);
        }
    }
    calm.0.retain(|(key, value)| {
        let is_event = key.starts_with("event");
        !(if is_event {
            key.ends_with(".every")
        } else {
            value == "0" && is_among(key, "workers consumers")
        })
    });
    let mut soft =
        String::from(if calm.has("queue.q") { "queue.q: max_deliveries = 2\n" } else { "" });
    for event in calm
        .tables_with("at")
        .filter(|own| own.starts_with("event") && !calm.has(&format!("{own}.state")))
    {
        soft += &format!("{event}: lasts = '5s'\n");
    }
    calm.tables_with("target").for_each(|caller| {
        soft += &format!("{caller}: timeout = '4s'; retry.not_before_jitter = '1s'\n")
    });
    // Round robin goes on from where it stood. So do least-busy's ties, which shows once an
    // autoscaler removes nodes by their number.
    let balance = dice.pick(&["random", "least-busy"]);
    let scales = calm.tables_with("utilization").next().is_some();
    let balance = if scales { "random" } else { balance };
    let sources = calm.tables_with("network").filter(|table| table.starts_with("source"));
    let firm: String = sources.map(|source| format!("{source}: balance = '{balance}'\n")).collect();
    calm.absorb(Plan::of(&soft));
    calm.with(&firm).with(
        ": duration = '24h'; warmup = '12h'; resolution = '12h'
         controller.c: schedule = 'replay'; file = 'INPUTS/storm-and-calm.csv'; retry.max_retries = 2",
    )
}

//! What is allowed, but is likely to be a mistake.

use super::topology::applies;
use super::values::grouped;
use super::*;
use crate::cost::Counts;
use crate::outcome::Failure;
use crate::pacing::hints::NotBefore;
use crate::pacing::line::Sharing;
use crate::random::Delay;
use crate::serving::limit::{Limit, Scope};
use crate::time::Span;

/// The default `not_before_jitter`. It suits a poller, for which nothing waits.
const POLLERS_WAIT: Span = Span::secs(300);

pub(super) fn warnings(plan: &Plan) -> Vec<String> {
    let mut found = Vec::new();
    for (index, controller) in plan.controllers.entries() {
        of_controller(plan, index, &mut |text| {
            found.push(format!("controller.{} {text}", controller.name))
        });
    }
    let demands = demands(plan);
    for server in plan.targets() {
        let warn = &mut |text| found.push(format!("{} {text}", plan.path(server)));
        if plan.clients(server).is_empty() {
            warn("is called by nothing".to_owned());
        }
        match server {
            Target::Source(source) => of_source(plan, source, &demands, warn),
            Target::Queue(queue) => of_queue(plan, queue, &demands, warn),
        }
        for caller in plan.calls_of(server).map(|id| plan.caller(id)) {
            let path = plan.caller_path(caller);
            let texts = [long_wait(plan, server, caller), unshared_pace(plan, server, caller.call)];
            found.extend(texts.into_iter().flatten().map(|text| format!("{path} {text}")));
        }
    }
    for event in &plan.events {
        of_event(plan, event, &mut |text| found.push(format!("event.{} {text}", event.name)));
    }
    for (index, fleet) in plan.fleets.entries() {
        if plan.controllers.iter().all(|controller| controller.fleet != index) {
            found.push(format!("fleet.{} has no controller", fleet.name));
        }
        if fleet.boot_at < plan.duration && fleet.boot_at + fleet.boot_over > plan.duration {
            let booted = (plan.duration - fleet.boot_at).as_secs() / fleet.boot_over.as_secs();
            found.push(format!(
                "fleet.{} is still booting when the run ends, which shows only {:.1}% of it: raise `duration` beyond {}",
                fleet.name,
                100.0 * booted,
                fleet.boot_at + fleet.boot_over
            ));
        }
    }
    found.extend(of_revisions(plan, &found));
    found
}

fn demands(plan: &Plan) -> Vec<f64> {
    plan.controllers.ids().map(|index| plan.demand(index)).collect()
}

/// What is new once changes are in force. One that reaches only some instances has no demand of
/// its own to speak of.
fn of_revisions(plan: &Plan, known: &[String]) -> Vec<String> {
    let mut found = indexmap::IndexMap::new();
    for (stack, revision) in &plan.revisions.plans {
        let is_whole =
            stack.iter().all(|id| plan.events[*id].change().is_some_and(|it| it.share == 1.0));
        let demands = if is_whole { demands(revision) } else { Vec::new() };
        let mut warn =
            |path: &str, text| _ = found.entry(format!("{path} {text}")).or_insert(stack);
        for (id, source) in revision.sources.entries() {
            of_source(revision, id, &demands, &mut |text| {
                warn(&format!("source.{}", source.name), text)
            });
        }
        for own in &revision.controllers {
            long_poll(own)
                .into_iter()
                .for_each(|text| warn(&format!("controller.{}", own.name), text));
        }
    }
    found.retain(|text, _| !known.contains(text));
    found
        .iter()
        .map(|(text, stack)| format!("under {}, {text}", changes::names(plan, stack)))
        .collect()
}

fn long_poll(controller: &Controller) -> Option<String> {
    let Policy { timeout, deadline, .. } = controller.call.policy;
    let patience = [timeout, deadline].into_iter().flatten().min()?;
    (controller.long_poll.as_ref()?.mean() >= patience).then(|| {
        format!(
            "gives up after {patience}, within its `long_poll`: a poll that finds nothing new fails"
        )
    })
}

fn of_controller(plan: &Plan, index: ControllerId, warn: &mut impl FnMut(String)) {
    let controller = &plan.controllers[index];
    let fleet = &plan.fleets[controller.fleet];
    let starts_up = controller.startup != Startup::Never && plan.boots(controller.fleet);
    let never = match controller.schedule {
        _ if fleet.boot_at >= plan.duration => Some("its fleet boots after the end of the run"),
        _ if plan.triggers(index).next().is_some() || plan.changes(Subject::Controller(index)) => {
            None
        }
        Schedule::Poisson { rate: Some(ref rate), .. }
            if rate.per_second() == 0.0 && !starts_up =>
        {
            Some("its `rate` is 0 for the whole run")
        }
        Schedule::Triggered => Some("no stream names it in `fetch_on_publish`"),
        Schedule::Once if fleet.running && !starts_up => {
            Some("`once` does not run in a `running` fleet")
        }
        Schedule::Once if !starts_up => Some("`once` is the startup cycle, and `startup` is never"),
        Schedule::Aligned { interval, offset } if !starts_up && fleet.clock_skew.is_zero() => {
            let wait =
                (offset.0 % interval.0 + interval.0 - plan.start.0 % interval.0) % interval.0;
            let first = if wait == 0 && !fleet.running { interval } else { Span(wait) };
            (first >= plan.duration).then_some("its first tick comes after the end of the run")
        }
        Schedule::Ticker { interval } | Schedule::Sleep { interval }
            if !starts_up && !fleet.running =>
        {
            (interval >= plan.duration).then_some("its first tick comes after the end of the run")
        }
        _ => None,
    };
    if let Some(why) = never {
        warn(format!("never ticks: {why}"));
    }
    long_poll(controller).into_iter().for_each(&mut *warn);
    if controller.long_poll.is_some()
        && let Target::Source(source) = controller.call.target
    {
        let is_free = plan.sources[source].limits.iter().any(|limit| limit.free_unchanged);
        let keys = [
            (is_free, "a limit with `free_unchanged`"),
            (controller.request_cost_on_change.is_some(), "`request_cost_on_change`"),
        ];
        for (_, what) in keys.into_iter().filter(|(is_used, _)| *is_used) {
            warn(format!(
                "has a `long_poll`, which is charged as it arrives: {what} misses each version that a held poll fetches"
            ));
        }
    }
    if let Schedule::Poisson { rate: Some(Load::Curve(curve)), .. } = &controller.schedule
        && let Some(end) = curve.file_ends.filter(|end| *end < plan.duration)
    {
        warn(format!("has no rate after {end}, where its file ends"));
    }
    of_replay(plan, controller, warn);
}

fn of_replay(plan: &Plan, controller: &Controller, warn: &mut impl FnMut(String)) {
    let (Some(log), &Schedule::Replay { time_spread }) = (&controller.log, &controller.schedule)
    else {
        return;
    };
    let fleet = &plan.fleets[controller.fleet];
    let rows_before = |end| log.rows_within(plan.start, end).len();
    let left_out = log.rows.arrivals.len() - rows_before(plan.duration);
    if left_out > 0 {
        warn(format!(
            "leaves out {} rows that lie outside `start` and `duration`",
            grouped(left_out as u64)
        ));
    }
    let scatter = time_spread + controller.tick_jitter;
    let safe = (plan.duration + Span(1) - scatter).min(plan.duration);
    let late = rows_before(plan.duration) - rows_before(safe);
    if late > 0 {
        warn(format!(
            "can lose up to {} rows, which `tick_jitter` and `time_spread` carry past the end of the run: add {scatter} to `duration`",
            grouped(late as u64)
        ));
    }
    if log.rows.whole_seconds && !time_spread.is_zero() {
        warn(format!(
            "has a log in whole seconds, so each arrival is scattered across {time_spread} (`time_spread`)"
        ));
    }
    let is_alone = plan.controllers.iter().filter(|own| own.fleet == controller.fleet).count() == 1;
    if let Some(clients) = log.rows.instances.as_ref().map(|names| names.len() as u64)
        && clients < fleet.size.into()
        && is_alone
        && fleet.roster.inventory.is_none()
    {
        warn(format!(
            "has {} clients in its log, and the rest of fleet.{} send nothing: a larger `size` adds no load to a replay",
            grouped(clients),
            fleet.name
        ));
    }
    if log.rows.instances.is_none() && !fleet.roster.is_random() && fleet.size > 1 {
        warn(format!(
            "has no `instance_column`, so its rows are dealt to the hosts of fleet.{} in turn, and figures for each host or key mean nothing",
            fleet.name
        ));
    }
    for event in &plan.events {
        if let Effect::Restart(Restart { fleet, down_for, .. }) = event.effect
            && fleet == controller.fleet
            && !down_for.is_zero()
        {
            let name = &event.name;
            warn(format!("drops the rows that come while their instance is down for event.{name}"));
        }
    }
    let booted = (fleet.boot_at + fleet.boot_over).min(plan.duration);
    let early = rows_before(booted);
    if early > 0 {
        warn(format!(
            "drops the rows that come before their instance boots: up to {} in the first {booted} (`boot_at`, `boot_over`)",
            grouped(early as u64)
        ));
    }
}

/// Of a server's onward call that waits after a refusal as a poller would.
fn long_wait(plan: &Plan, server: Target, caller: Calling<'_>) -> Option<String> {
    let retry = &caller.call.retry;
    let wait = retry.hints.not_before_jitter;
    let waits = wait == POLLERS_WAIT
        && retry.hints.not_before != NotBefore::Never
        && retry.max_retries > 0
        && retry.covers(Failure::Refused, true)
        && retry.max_elapsed.is_none_or(|longest| longest >= wait)
        && plan.can_be_refused(caller);
    let harm = match server {
        Target::Source(index) if plan.has_workers(index) => "holds its worker".to_owned(),
        Target::Source(_) => "keeps its own caller waiting".to_owned(),
        Target::Queue(index) => {
            match plan.queues[index].lease.max(plan.queues[index].lease_renew) {
                lease if lease < wait => {
                    format!("holds its consumer and can outlive the lease of {lease}")
                }
                _ => "holds its consumer".to_owned(),
            }
        }
    };
    waits.then(|| {
        format!(
            "waits up to {wait} after a refusal, as Starmap does, and so {harm}: set its `retry.not_before_jitter`, or a `preset`"
        )
    })
}

/// Of a server's onward call whose nodes or consumers each keep this `pace`.
fn unshared_pace(plan: &Plan, server: Target, call: &Call) -> Option<String> {
    let (pace, group) = (call.pace.filter(|own| !own.adapts())?, Group::Server(server));
    let (Target::Source(target), callers) = (call.target, plan.size(group)) else { return None };
    if pace.per != Sharing::Instance || callers < 2 {
        return None;
    }
    let source = &plan.sources[target];
    let mut limits =
        source.limits.iter().filter(|it| applies(it, group) && it.counts == pace.counts);
    limits.find_map(|limit| {
        let allowances = match limit.per {
            Scope::Source | Scope::Key => 1,
            Scope::Node => source.nodes,
            Scope::Instance => return None,
        };
        let quota = limit.kind.rate()?.per_second() * f64::from(allowances);
        let load = overload(pace.rate.per_second() * f64::from(callers), quota)?;
        let members = if let Target::Source(_) = server { "nodes" } else { "consumers" };
        Some(format!(
            "has a `pace` for each of {} {members}, which together allow {load} of source.{}.limit.{} ({}): to share it, set pace.per = \"fleet\"",
            grouped(callers.into()),
            source.name,
            limit.name,
            limit.in_words()
        ))
    })
}

/// Of the `demands` of all controllers, those sent straight to a server, each times what one of its
/// requests weighs.
fn demand(
    plan: &Plan,
    demands: &[f64],
    server: Target,
    weight: impl Fn(&Controller) -> f64,
) -> f64 {
    let own = plan.controllers.iter().zip(demands).filter(|(own, _)| own.call.target == server);
    own.map(|(own, demand)| demand * weight(own)).sum()
}

/// In percent, with a decimal where it would otherwise read as 100%.
fn overload(demand: f64, capacity: f64) -> Option<String> {
    let percent = 100.0 * demand / capacity;
    let decimals = usize::from(percent < 101.0);
    (percent >= 100.05 && capacity > 0.0).then(|| format!("{percent:.decimals$}%"))
}

/// Of so many workers or consumers, where the excess is too plain to be chance.
fn overwork(plan: &Plan, demands: &[f64], server: Target, members: f64) -> Option<String> {
    let busy =
        demand(plan, demands, server, |own| plan.held(server, own.mean_cost(), &mut Delay::mean));
    overload(busy, 1.2 * members).and(overload(busy, members))
}

fn of_source(plan: &Plan, index: SourceId, demands: &[f64], warn: &mut impl FnMut(String)) {
    let (source, server) = (&plan.sources[index], Target::Source(index));
    for limit in source.limits.iter().filter(|limit| !limit.free_unchanged) {
        let allowances = match limit.per {
            Scope::Node => plan.most_nodes(index).into(),
            _ => plan.allowances(index, limit),
        };
        let quota = limit.kind.rate().map_or(0.0, |rate| rate.per_second() * allowances as f64);
        let demand = demand(plan, demands, server, |own| match limit.counts {
            _ if !applies(limit, Group::Fleet(own.fleet)) => 0.0,
            Counts::Requests => 1.0,
            Counts::Cost => own.mean_cost(),
        });
        if let Some(load) = overload(demand, quota) {
            warn(format!(
                "has a mean demand above its quota: {load} of limit.{} ({}), before any retry",
                limit.name,
                limit.in_words()
            ));
        }
    }
    for limit in source.limits.iter().filter(|limit| limit.counts == Counts::Cost) {
        plan.controllers
            .iter()
            .filter_map(|own| too_dear(plan, own, (server, limit)))
            .for_each(&mut *warn);
    }
    if let Some(scaling) = source.autoscale.filter(|own| source.nodes > own.max) {
        warn(format!(
            "begins with {} `nodes`, above the {} of `autoscale.max`",
            source.nodes, scaling.max
        ));
    }
    let scaled = plan.events_of(server).filter_map(|event| match &event.effect {
        Effect::Scale(scale) => scale.workers,
        _ => None,
    });
    let workers =
        f64::from(scaled.fold(source.workers, u32::max)) * f64::from(plan.most_nodes(index));
    if let Some(load) = overwork(plan, demands, server, workers) {
        warn(format!("has a mean demand of about {load} of what its workers can serve"));
    }
    for (key, delay) in [("network", &source.network), ("service_time", &source.service_time)] {
        if let Delay::Percentiles { points } = delay
            && points.last().is_some_and(|(quantile, _)| *quantile < 1.0)
        {
            warn(format!(
                "has no p100 in `{key}`, so no delay is longer than the highest percentile given"
            ));
        }
    }
}

/// Of a controller whose requests can cost more than a limit could ever admit.
fn too_dear(plan: &Plan, own: &Controller, (server, limit): (Target, &Limit)) -> Option<String> {
    let is_met = match own.call.target == server {
        true => applies(limit, Group::Fleet(own.fleet)),
        false => limit.fleets.is_none() && plan.chain(own.call.target).any(|hop| hop == server),
    };
    let allowance = is_met.then(|| limit.kind.allowance())?;
    let logged = own.log.as_ref().map_or(&[][..], |log| &log.rows.costs);
    let dear = logged.iter().filter(|cost| **cost > allowance).count();
    let (share, which) = match own.request_cost.share_above(allowance) {
        _ if dear > 0 => (dear as f64 / logged.len() as f64, ""),
        Some(share) if logged.is_empty() => (share, ""),
        _ => (
            own.request_cost_on_change.as_ref()?.share_above(allowance)?,
            " that meet a new version",
        ),
    };
    let percent: f64 = format!("{:.1e}", 100.0 * share).parse().ok()?;
    Some(format!(
        "always refuses, with no hint, about {percent}% of the requests of controller.{}{which}: they cost more than the whole allowance of limit.{} ({allowance})",
        own.name, limit.name
    ))
}

fn of_queue(plan: &Plan, index: QueueId, demands: &[f64], warn: &mut impl FnMut(String)) {
    let queue = &plan.queues[index];
    for priority in &queue.priorities {
        if queue.pools.iter().all(|pool| !pool.priorities.contains(priority)) {
            warn(format!("has no pool that serves priority {priority}"));
        }
    }
    let consumers = f64::from(plan.size(Group::Server(Target::Queue(index))));
    if let Some(load) = overwork(plan, demands, Target::Queue(index), consumers) {
        warn(format!("has a mean demand of about {load} of what its consumers can serve"));
    }
}

/// The name of a later change that sets what this event holds for good.
fn overridden<'a>(plan: &'a Plan, event: &Event) -> Option<&'a str> {
    let server = event.target().filter(|_| event.lasts.is_none())?;
    let held = |plan: &Plan| -> Vec<f64> {
        match (&event.effect, server) {
            (Effect::Errors { .. }, Target::Source(id)) => vec![plan.sources[id].error_rate],
            (Effect::Scale(scale), Target::Source(id)) => {
                let own = [
                    scale.nodes.map(|_| plan.sources[id].nodes),
                    scale.workers.map(|_| plan.sources[id].workers),
                ];
                own.into_iter().flatten().map(f64::from).collect()
            }
            (Effect::Scale(scale), Target::Queue(id)) => {
                let pools = plan.queues[id].pools.iter().filter(|pool| scale.is_of(pool));
                pools.map(|pool| pool.consumers.into()).collect()
            }
            _ => Vec::new(),
        }
    };
    plan.revisions.plans.iter().find_map(|(stack, revision)| {
        let (last, earlier) = stack.split_last()?;
        let before = plan.revisions.plans.get(earlier).unwrap_or(plan);
        let later = &plan.events[*last];
        (later.at >= event.at && held(revision) != held(before)).then_some(later.name.as_str())
    })
}

fn of_event(plan: &Plan, event: &Event, warn: &mut impl FnMut(String)) {
    if event.at >= plan.duration {
        warn("begins after the end of the run".into());
    }
    if let (Effect::Outage(Outage { nodes_down: Some(1..), .. }), Some(Target::Source(id))) =
        (&event.effect, event.target())
        && let source = &plan.sources[id]
        && source.autoscale.is_some_and(|own| own.min < source.nodes)
    {
        warn(format!(
            "takes out the first nodes of source.{}, and its autoscaler removes the last: if it shrinks, it keeps those that are out. Raise `autoscale.min` to {}",
            source.name, source.nodes
        ));
    }
    if let Some(later) = overridden(plan, event) {
        warn(format!(
            "has no end, and overrides what event.{later} changes: give it `lasts`, or make it a `change` too"
        ));
    }
    if let Effect::Outage(Outage { mode: OutageMode::Hang, .. }) = event.effect {
        for caller in plan.callers().filter(|caller| Some(caller.call.target) == event.target()) {
            let limit = caller.call.timeout.or(caller.controller.and_then(|own| own.call.deadline));
            if limit.is_none() && caller.call.backup.is_none() {
                warn(format!(
                    "is a hang, and {} has no `timeout`: its calls will wait for ever",
                    plan.caller_path(caller)
                ));
            }
        }
    }
}

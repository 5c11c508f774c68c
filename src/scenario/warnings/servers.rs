//! What is doubtful in a source or a queue: its load, and the calls that it makes.

use crate::cost::Counts;
use crate::outcome::Failure;
use crate::pacing::hints::NotBefore;
use crate::pacing::line::Sharing;
use crate::random::Delay;
use crate::scenario::topology::applies;
use crate::scenario::values::grouped;
use crate::scenario::*;
use crate::serving::limit::{Limit, Scope};
use crate::time::Span;

/// The default `not_before_jitter`. It suits a poller, for which nothing waits.
const POLLERS_WAIT: Span = Span::secs(300);

/// Of a server's onward call that waits after a refusal as a poller would.
pub(super) fn long_wait(plan: &Plan, server: Target, caller: Calling<'_>) -> Option<String> {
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
pub(super) fn unshared_pace(plan: &Plan, server: Target, call: &Call) -> Option<String> {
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

pub(super) fn of_source(
    plan: &Plan,
    index: SourceId,
    demands: &[f64],
    warn: &mut impl FnMut(String),
) {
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
    if source.cache.is_some() && !plan.publications[index].is_empty() {
        warn("has a `cache`, which holds no versions: a hit gives the latest, so a real `version_lag` can be longer by its `ttl`".to_owned());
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

pub(super) fn of_queue(
    plan: &Plan,
    index: QueueId,
    demands: &[f64],
    warn: &mut impl FnMut(String),
) {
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

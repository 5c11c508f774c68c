//! The memory of a run: what it needs from the start, and what it has come to use.

use super::agenda::Entry;
use super::caller::Caller;
use super::event::Event;
use super::fleet::Fleets;
use super::queue::{Consumer, Queue};
use super::request::Request;
use super::source::{Node, Source};
use super::steps::Steps;
use super::world::Actors;
use crate::metrics::{CallerStep, QueueStep, SourceStep};
use crate::scenario::{Group, Plan, Target};
use crate::serving::cache::Cache;
use crate::serving::limit::{Logged, Scope};

/// In bytes, with every instance idle, one round of health checks under way, and caches and the logs of
/// sliding windows and of costs as full as they are likely to get.
pub(crate) fn footprint(plan: &Plan, detailed: bool) -> u64 {
    let logs = plan.sources.ids().flat_map(|id| {
        plan.ever_limits(id).into_iter().filter_map(move |limit| {
            let rate = limit.kind.logs()?;
            let share = (rate.period.as_secs() / plan.duration.as_secs()).min(1.0);
            let room = rate.count as f64 * plan.allowances(id, limit) as f64;
            Some(room.min(share * plan.first_attempts_at(Target::Source(id))))
        })
    });
    // The costs of the latest minute are logged too.
    let costed = plan.sources.ids().map(Target::Source).filter(|server| plan.gets_costs(*server));
    let minutes =
        costed.map(|it| plan.first_attempts_at(it) * (60.0 / plan.duration.as_secs()).min(1.0));
    let cached = plan.sources.ids().map(|id| plan.cached_keys(id)).sum::<f64>();
    let logged = logs.chain(minutes).sum::<f64>() * size_of::<Logged>() as f64
        + cached * Cache::<()>::BYTES_OF_A_KEY as f64;
    let checks =
        plan.sources.ids().map(|id| plan.checkers(id).saturating_mul(plan.most_nodes(id).into()));
    let checks = checks.fold(0, u64::saturating_add).saturating_mul(size_of::<Request>() as u64);
    at_start(plan, Steps::new(plan, detailed)).saturating_add(checks).saturating_add(logged as u64)
}

/// What a run has from the start, less the ticks that the agenda counts for itself.
pub(super) fn besides_agenda(plan: &Plan, steps: Steps) -> u64 {
    let instances: u64 =
        plan.controllers.iter().map(|it| u64::from(plan.fleets[it.fleet].size)).sum();
    at_start(plan, steps) - instances * size_of::<Entry<Event>>() as u64
}

fn at_start(plan: &Plan, steps: Steps) -> u64 {
    // The results get a copy of each row.
    let (rows, mut total) = (2 * steps.rows() as u64, Fleets::footprint(plan));
    let mut add =
        |count: u64, each: usize| total = total.saturating_add(count.saturating_mul(each as u64));
    let size = |group| u64::from(plan.size(group));
    for caller in plan.edges.ids() {
        add(Caller::footprint(plan, caller), 1);
        add(rows, size_of::<CallerStep>());
    }
    for id in plan.sources.ids() {
        let members: u64 = plan.clients(Target::Source(id)).into_iter().map(size).sum();
        add(plan.most_nodes(id).into(), size_of::<Node>());
        add(rows, size_of::<SourceStep>());
        for limit in plan.ever_limits(id) {
            let scopes =
                if limit.per == Scope::Instance { members } else { plan.allowances(id, limit) };
            add(scopes, limit.kind.bytes_per_scope() + size_of::<u64>());
        }
    }
    for (id, queue) in plan.queues.entries() {
        add(size(Group::Server(Target::Queue(id))), size_of::<Consumer>());
        add(rows * queue.priorities.len() as u64, size_of::<QueueStep>() + size_of::<CallerStep>());
    }
    total
}

/// What the actors have come to hold since the start.
pub(super) fn grown(actors: &Actors) -> usize {
    let Actors { fleets, callers, requests, sources, queues, joins, recoveries, .. } = actors;
    let each = callers.iter().map(Caller::bytes).chain(sources.iter().map(Source::bytes));
    each.chain(queues.iter().map(Queue::bytes)).sum::<usize>()
        + fleets.bytes()
        + joins.bytes()
        + requests.bytes()
        + recoveries.bytes()
}

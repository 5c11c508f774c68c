//! What a caller keeps beside its client: its way to the target, its counts, and what it must watch.

use std::collections::BTreeSet;

use super::tally::Tally;
use super::unopened::Patience;
use super::watch::Watch;
use super::{Call, News, Work};
use crate::ids::{CallerId, ControllerId, FleetId, Id, SourceId};
use crate::pacing::{Cycle, Ending, Stop, Terms};
use crate::scenario::{Group, Plan, Target};
use crate::sim::context::Member;
use crate::sim::request::{Origin, Path, RequestHandle, Role, Route};
use crate::sim::steps::{Row, Steps};
use crate::time::Time;

/// All of a caller but its client.
pub(super) struct Books {
    pub(super) route: Route,
    pub(super) fleet: Option<FleetId>,
    pub(super) origin: Origin,
    pub(super) priority: i32,
    pub(super) path: Path,
    /// Its target, if that has nodes to choose from.
    pub(super) balanced: Option<SourceId>,
    /// Of an onward call, whose members all have the same.
    pub(super) edition: u16,
    /// Only if its attempts tell of recovery from events.
    pub(super) watch: Option<Watch>,
    /// Whether that, `running` or a trace needs to hear of what its cycles do.
    pub(super) is_observed: bool,
    pub(super) is_ever_paused: bool,
    /// Only if its cycles are opened late.
    pub(super) patience: Option<Patience>,
    /// How a cycle ends that finds its breaker open, if it need not be opened for that.
    pub(super) short_circuit: Option<Ending>,
    /// Whether its series has the size of its pool and the rate of its pace.
    pub(super) has_allowances: bool,
    /// Members and their cycles, where a restart must find them.
    pub(super) running: Option<BTreeSet<(u32, u64)>>,
    /// Only for a policy that may retry for ever.
    pub(super) endless: Option<Endless>,
    pub(super) tally: Tally,
    /// One call to a caller makes at most one.
    pub(super) news: Option<News>,
}

#[derive(Default)]
pub(super) struct Endless {
    /// Retries past a cycle's tenth.
    pub(super) retries: u64,
    /// The latest instant with a retry, and how many it had.
    pub(super) instant: (Time, usize),
}

impl Books {
    pub(super) fn new(plan: &Plan, id: CallerId, steps: Steps, is_traced: bool) -> Self {
        let (calling, edge) = (plan.caller(id), &plan.edges[id]);
        let (controller, editions) = (calling.controller, plan.editions(plan.subject(id)));
        let editions = || editions.values().map(|own| own.caller(id));
        let policies = || editions().map(|own| &own.call.policy);
        let role = match controller {
            Some(own) if own.schedule.is_stream() => Role::Stream,
            Some(_) => Role::Controller,
            None => Role::Onward,
        };
        let source = if let Target::Source(source) = edge.to { Some(source) } else { None };
        let priorities = match edge.from {
            Group::Server(Target::Queue(queue)) => plan.queues[queue].priorities.clone(),
            _ => Vec::new(),
        };
        let fleet = controller.map(|own| own.fleet);
        let is_solitary = plan.controller_of(id).is_some_and(|own| plan.is_solitary(own));
        // A fallback has ticks only while its stream is down, which counts by itself.
        let skipping = editions().map(|own| {
            own.controller.filter(|own| own.buffer.is_none() && own.while_down.is_none())
        });
        let intervals = skipping.map(|own| own?.schedule.interval());
        let watch = (role != Role::Stream && !plan.events.is_empty())
            .then(|| Watch { caller: id, intervals: intervals.collect() });
        let running = fleet.is_some_and(|fleet| plan.restarts(fleet)).then(BTreeSet::new);
        let is_observed = is_traced || watch.is_some() || running.is_some();
        let unobserved = plan.controller_of(id).filter(|_| !is_observed);
        let opens_late = unobserved.is_some_and(|it| plan.opens_late(it));
        let breaker = calling
            .call
            .breaker
            .filter(|_| unobserved.is_some_and(|it| plan.meets_breaker_first(it)));
        Self {
            route: Route { caller: id, client: edge.client, role, is_solitary },
            fleet,
            origin: Origin::new(Some(id), edge.from, 0),
            priority: controller.map_or(0, |own| own.priority),
            path: Path::new(plan, edge.to),
            balanced: source.filter(|_| plan.balances(edge.to)),
            edition: 0,
            is_observed,
            short_circuit: breaker.map(|it| {
                if it.fallback { Ending::Fallback } else { Ending::Failed(Stop::Breaker) }
            }),
            patience: opens_late.then(|| Patience::of(&calling.call.policy)),
            watch,
            is_ever_paused: plan.pauses(edge.from),
            running,
            endless: policies().any(|it| it.retry.is_endless()).then(Endless::default),
            tally: Tally::new(priorities, steps, policies().any(|it| it.pool.is_some())),
            has_allowances: steps.are_drawn
                && policies()
                    .any(|it| it.pool.is_some() || it.pace.is_some_and(|own| own.adapts())),
            news: None,
        }
    }

    #[inline]
    pub(super) fn work(&mut self, call: Call, row: Row) -> (Work, Terms) {
        let (member, lineage) = (call.member, call.lineage.as_ref());
        let terms = lineage.map_or(Terms::of(member), |lineage| Terms {
            member,
            deadline: lineage.deadline,
            is_repeat: lineage.is_repeat,
            cost: lineage.cost,
            policy: if self.route.role == Role::Onward { self.edition } else { lineage.edition }
                .into(),
        });
        let step = self.tally.count_cycle(lineage.map(|lineage| lineage.priority), row);
        let (latest, judged) = (RequestHandle::NONE, Time::ZERO.into());
        (Work { call, step, latest, served: 0, ledger: None, swallowed: None, judged }, terms)
    }

    pub(super) fn member(&self, cycle: &Cycle<Work>) -> Member {
        Member { caller: self.route.caller, index: cycle.member() }
    }

    /// Only for a caller whose members are instances.
    pub(super) fn controller(&self) -> ControllerId {
        ControllerId::new(self.route.caller.index())
    }
}

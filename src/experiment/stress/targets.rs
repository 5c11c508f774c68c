//! What each fault can strike, and whose work it meets there.

use std::sync::Arc;

use crate::ids::ControllerId;
use crate::metrics::Owner;
use crate::results::Fault;
use crate::scenario::{Controller, Plan, Schedule, Target};
use crate::time::{Span, Time};

pub(super) fn targets(plan: &Plan, fault: Fault) -> Vec<&str> {
    let called =
        plan.sources.entries().filter(|(id, _)| !plan.clients(Target::Source(*id)).is_empty());
    let sources = called.map(|(_, own)| own);
    match fault {
        Fault::Outage | Fault::Hang => sources.map(|own| &own.name[..]).collect(),
        Fault::Slowdown => {
            sources.filter(|own| own.takes_time()).map(|own| &own.name[..]).collect()
        }
        Fault::Flush => {
            sources.filter(|own| own.cache.is_some()).map(|own| &own.name[..]).collect()
        }
        Fault::Surge => {
            let poisson = plan
                .controllers
                .iter()
                .filter(|own| matches!(own.schedule, Schedule::Poisson { .. }));
            poisson.map(|own| &own.name[..]).collect()
        }
        Fault::Restart => {
            let running = plan
                .fleets
                .entries()
                .filter(|(id, _)| plan.controllers.iter().any(|own| own.fleet == *id));
            running.map(|(_, own)| &own.name[..]).collect()
        }
    }
}

/// Whether some caller would wait for good if this source hung for so long.
pub(super) fn leaks(plan: &Plan, source: &str, length: Option<Span>) -> bool {
    let is_struck = |it| matches!(it, Target::Source(id) if plan.sources[id].name == source);
    plan.callers().any(|own| is_struck(own.call.target) && plan.waits_for_ever(own, length))
}

/// Whose work a fault is timed to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Aim {
    pub(super) work: Vec<Work>,
    /// Those that bring that work to the fault. An onward call may do so long after it began.
    pub(super) callers: Vec<Owner>,
    /// It waits for no other controller.
    pub(super) is_alone: bool,
    /// A time that is settled already.
    pub(super) at: Option<Span>,
}

/// A controller's, where it meets a fault.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Work {
    pub(super) controller: ControllerId,
    /// Who makes the calls that meet it: the controller, or queues that it fills.
    pub(super) heads: Vec<Owner>,
}

impl Aim {
    /// At the controllers that reach the source, or that share a server with those that surge or restart.
    pub(super) fn of(plan: &Plan, fault: Fault, target: &str) -> Self {
        let chains = |is_hit: &dyn Fn(&Controller) -> bool| {
            let hit = plan.controllers.iter().filter(|own| is_hit(own));
            hit.flat_map(|own| plan.chain(own.call.target)).collect()
        };
        let servers: Vec<Target> = match fault {
            Fault::Surge => chains(&|own| own.name == target),
            Fault::Restart => chains(&|own| plan.fleets[own.fleet].name == target),
            _ => plan
                .sources
                .ids()
                .map(Target::Source)
                .filter(|it| plan.name(*it) == target)
                .collect(),
        };
        let meets = |first: Target| plan.awaited(first).any(|hop| servers.contains(&hop));
        let work = plan.controllers.entries().map(|(controller, own)| {
            let passes_on = |hop: &Target| {
                matches!(hop, Target::Queue(_))
                    && !servers.contains(hop)
                    && plan.onward(*hop).iter().any(|it| meets(it.call.target))
            };
            let queues = plan.chain(own.call.target).filter(passes_on);
            let queues = queues.map(|it| Owner::Queue(plan.name(it).into(), None));
            let heads = meets(own.call.target).then(|| owner(own)).into_iter().chain(queues);
            Work { controller, heads: heads.collect() }
        });
        let callers = plan
            .callers()
            .filter(|it| fault != Fault::Restart && servers.contains(&it.call.target));
        Self {
            work: work.filter(|own| !own.heads.is_empty()).collect(),
            callers: callers.map(|it| plan.caller_owner(it)).collect(),
            is_alone: false,
            at: None,
        }
    }

    pub(super) fn alone(work: &Work) -> Self {
        Self { work: vec![work.clone()], callers: Vec::new(), is_alone: true, at: None }
    }

    /// The first publication from that time on that sets its controllers to work.
    pub(super) fn publication(&self, plan: &Plan, from: Span) -> Option<Span> {
        let is_aimed = |id: ControllerId| self.work.iter().any(|it| it.controller == id);
        let heeds = |(id, own): &(ControllerId, &Arc<Controller>)| match own.schedule {
            Schedule::Stream { fetch_on_publish, .. } => {
                fetch_on_publish.is_some_and(|it| is_aimed(it) || is_aimed(*id))
            }
            _ => {
                is_aimed(*id)
                    && (own.long_poll.is_some()
                        || own.requests_on_change.is_some()
                        || own.request_cost_on_change.is_some())
            }
        };
        let next = |(_, own): (_, &Arc<Controller>)| match own.call.target {
            Target::Source(id) => {
                plan.versions(own.fleet, id).next_after(Time::ZERO + (from - Span(1)))
            }
            Target::Queue(_) => Time::NEVER,
        };
        let first = plan.controllers.entries().filter(heeds).map(next).min();
        first.filter(|it| *it != Time::NEVER).map(Time::elapsed)
    }
}

impl Work {
    /// Whether it lasts a while and then ends, so that a fault must be timed to it.
    pub(super) fn passes(&self, plan: &Plan) -> bool {
        let own = &plan.controllers[self.controller];
        match own.schedule {
            Schedule::Batch { .. } | Schedule::Replay { .. } => true,
            Schedule::Once => self.heads != [owner(own)],
            _ => false,
        }
    }
}

pub(super) fn owner(controller: &Controller) -> Owner {
    Owner::Controller(controller.name.as_str().into())
}

//! What each fault can strike, and whose work it meets there.

use crate::ids::ControllerId;
use crate::results::Fault;
use crate::scenario::{Controller, Group, Plan, Schedule, Target};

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

/// Whether some caller would wait for good if this source hung.
pub(super) fn leaks(plan: &Plan, source: &str) -> bool {
    let is_struck = |it| matches!(it, Target::Source(id) if plan.sources[id].name == source);
    let aborts = |it| matches!(it, Group::Server(Target::Source(id)) if plan.sources[id].abort);
    plan.callers().filter(|own| is_struck(own.call.target)).any(|own| {
        own.call.timeout.or(own.call.deadline).is_none()
            && own.call.backup.is_none()
            && !aborts(own.group)
    })
}

/// The controllers that reach the source, or that share a server with those that surge or restart.
pub(super) fn struck(plan: &Plan, fault: Fault, target: &str) -> Vec<ControllerId> {
    let chains = |is_hit: &dyn Fn(&Controller) -> bool| {
        let hit = plan.controllers.iter().filter(|own| is_hit(own));
        hit.flat_map(|own| plan.chain(own.call.target)).collect()
    };
    let servers: Vec<Target> = match fault {
        Fault::Surge => chains(&|own| own.name == target),
        Fault::Restart => chains(&|own| plan.fleets[own.fleet].name == target),
        _ => plan.sources.ids().map(Target::Source).filter(|it| plan.name(*it) == target).collect(),
    };
    let meets = |id: &ControllerId| {
        plan.chain(plan.controllers[*id].call.target).any(|hop| servers.contains(&hop))
    };
    plan.controllers.ids().filter(meets).collect()
}

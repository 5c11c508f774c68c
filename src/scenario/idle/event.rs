//! The rules for events.

use super::server::{NO_HINT_IS_OBEYED, is_followed};
use super::{Rule, keys, whole};
use crate::scenario::*;

#[rustfmt::skip]
pub(super) fn of_event(plan: &Plan, event: &Event) -> Vec<Rule> {
    let source = event.source.map(|index| &plan.sources[index]);
    // An event that changes nothing by itself may undo another of its kind.
    let is_alone = event.target().is_some_and(|server| plan.events_of(server).filter(|other| other.kind() == event.kind()).count() == 1);
    let repeats = keys("every", event.occurrences(plan.duration) == 1, "the run ends before the event repeats");
    let own = match &event.effect {
        Effect::Outage(outage) => {
            let heeded = event.target().is_some_and(|server| plan.callers_of(server).any(|caller| caller.call.heeds_retry_after()));
            vec![
                whole("", outage.nodes_down == Some(0), "`nodes_down` is 0"),
                keys("retry_after", !heeded, NO_HINT_IS_OBEYED),
            ]
        }
        Effect::Slowdown { factor } => vec![
            whole("", *factor == 1.0, "its `factor` is 1"),
            whole("", source.is_some_and(|source| !source.takes_time()), "the source has no `service_time` to multiply"),
        ],
        Effect::Errors { error_rate } => vec![
            whole("", is_alone && source.is_some_and(|source| source.error_rate == *error_rate), "its `error_rate` is the source's own"),
        ],
        Effect::Surge { factor, .. } => vec![whole("", *factor == 1.0, "its `factor` is 1")],
        Effect::Restart(Restart { fleet, share, .. }) => {
            let hashed = plan.controllers.iter().any(|own| own.fleet == *fleet && plan.hashes_names(own));
            vec![
                whole("", plan.fleets[*fleet].count(*share) == 0, "its `share` of the fleet rounds to no instance"),
                keys("new_names", !hashed, "no controller of the fleet has a stable phase or a startup offset"),
            ]
        }
        Effect::Flush { share } => vec![whole("", *share == 0.0, "its `share` is 0")],
        Effect::Pause { .. } => Vec::new(),
        Effect::Publish => vec![whole("", !event.servers().any(|it| is_followed(plan, it)), "no controller fetches from the source")],
        Effect::Change(Change { share, subjects, .. }) => {
            let is_nobody = |it: &Subject| matches!(*it, Subject::Controller(own) if plan.fleets[plan.controllers[own].fleet].count(*share) == 0);
            vec![whole("", !subjects.is_empty() && subjects.iter().all(is_nobody), "its `share` of the fleet rounds to no instance")]
        }
        Effect::Scale(scale) => vec![whole("", is_alone && keeps_size(plan, event, scale), "it sets the size that holds anyway")],
    };
    own.into_iter().chain([repeats]).collect()
}

fn keeps_size(plan: &Plan, event: &Event, scale: &Scale) -> bool {
    let keeps = |new: Option<u32>, old: u32| new.is_none_or(|new| new == old);
    match event.target() {
        Some(Target::Source(index)) => {
            let source = &plan.sources[index];
            source.autoscale.is_none()
                && keeps(scale.nodes, source.nodes)
                && keeps(scale.workers, source.workers)
        }
        Some(Target::Queue(index)) => {
            let queue = &plan.queues[index];
            let mut pools = queue.pools.iter().filter(|pool| scale.is_of(pool));
            queue.autoscale.is_none() && pools.all(|pool| keeps(scale.consumers, pool.consumers))
        }
        None => false,
    }
}

//! Events that cannot do what they seem to.

use crate::scenario::*;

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

pub(super) fn of_event(plan: &Plan, event: &Event, warn: &mut impl FnMut(String)) {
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
            if plan.waits_for_ever(caller, event.lasts) {
                warn(format!(
                    "is a hang, and {} has no `timeout`: its calls will wait for ever",
                    plan.caller_path(caller)
                ));
            }
        }
    }
}

//! What is allowed, but is likely to be a mistake.

mod controllers;
mod events;
mod servers;

use super::*;
use controllers::{long_poll, of_controller};
use events::of_event;
use servers::{long_wait, of_queue, of_source, unshared_pace};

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

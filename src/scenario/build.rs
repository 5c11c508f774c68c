//! From a resolved document to the typed plan, with the files that it names.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::error::{nearest, quoted};
use super::files::Files;
use super::plan::{Log, Pool, TickJitter};
use super::resolve::Resolved;
use super::roster::Pattern;
use super::tree::Node;
use super::values::grouped;
use super::{Controller, Error, Fleet, Load, Onward, Plan, SHORT_WINDOW, Schedule, Target};
use crate::ids::QueueId;
use crate::pacing::Breaking;
use crate::time::Span;

pub(super) fn build(resolved: &mut Resolved, file: &Path, files: &Files) -> Result<Plan, Error> {
    let Resolved { written, plain, warnings } = resolved;
    let mut plan: Plan =
        plain.clone().try_into().map_err(|error| locate_refusal(written, plain, &error))?;
    let tables =
        |section| written.get(section).into_iter().flat_map(Node::entries).map(|(_, node)| node);

    for (fleet, node) in plan.fleets.iter_mut().map(Arc::make_mut).zip(tables("fleet")) {
        let Some(table) = node.table() else { continue };
        fleet.roster.inventory = files.inventory(file, table)?;
        let doubt = fleet.roster.inventory.as_ref().and_then(|inventory| inventory.warning());
        warnings.extend(doubt.map(|doubt| format!("in fleet.{}, {doubt}", fleet.name)));
        match fleet.roster.listed().map(|names| names.len()) {
            Some(count) if count < fleet.size as usize => {
                return Err(node
                    .towards("size")
                    .error(format!("the inventory has only {count} names")));
            }
            Some(count) if count > fleet.size as usize => {
                warnings.push(format!(
                    "fleet.{} uses only the first {} of its {count} names",
                    fleet.name, fleet.size
                ));
            }
            Some(_) => {}
            None => {
                if let Some(column) = node.get("names_column").or(node.get("keys_column")) {
                    return Err(column.error("a column needs a `names_file`"));
                }
            }
        }
    }
    for (controller, node) in
        plan.controllers.iter_mut().map(Arc::make_mut).zip(tables("controller"))
    {
        if let Some(rows) =
            node.table().map(|table| files.replay(file, table)).transpose()?.flatten()
        {
            let mut log = Log { rows, instances: Vec::new() };
            let fleet = Arc::make_mut(&mut plan.fleets[controller.fleet]);
            enrol(fleet, &mut log, warnings).map_err(|why| node.towards("file").error(why))?;
            controller.log = Some(log);
        }
        if controller.schedule.is_stream() {
            controller.call.policy.retry = controller.call.retry.clone().endless();
        }
        if let Schedule::Poisson { rate: Some(Load::Curve(curve)), .. } = &mut controller.schedule {
            files.follow(file, node, curve, plan.start)?;
            curve.take_mean(plan.duration);
        }
        measure_jitter(controller).map_err(|why| node.towards("tick_jitter").error(why))?;
    }
    gather_calls(&mut plan).map_err(|why| written.towards("source").error(why))?;
    plan.link();
    for id in plan.queues.ids() {
        let priorities = priorities(&plan, id);
        set_priorities(&mut plan, id, &priorities);
    }
    let windows = std::mem::take(&mut plan.peak_windows).into_iter().chain([SHORT_WINDOW]);
    plan.peak_windows = windows.collect::<BTreeSet<_>>().into_iter().collect();
    Ok(plan)
}

/// Makes each server's `call` the first of its `calls`.
fn gather_calls(plan: &mut Plan) -> Result<(), String> {
    const MOST_CALLS: usize = 1000;
    let sources =
        plan.sources.iter_mut().map(Arc::make_mut).map(|it| (&mut it.call, &mut it.calls));
    let queues = plan.queues.iter_mut().map(Arc::make_mut).map(|it| (&mut it.call, &mut it.calls));
    let mut count = 0;
    for (call, calls) in sources.chain(queues) {
        calls.splice(..0, call.take().map(Onward::single));
        count += calls.len();
    }
    match count {
        0..=MOST_CALLS => Ok(()),
        _ => Err(format!(
            "{} onward calls; the limit is {}",
            grouped(count as u64),
            grouped(MOST_CALLS as u64)
        )),
    }
}

/// Works out what depends on a plan and its revisions together.
pub(super) fn complete(plan: &mut Plan) {
    if plan.revised().count() == 1 {
        return;
    }
    for id in plan.queues.ids() {
        let all = plan.revised().flat_map(|own| own.queues[id].priorities.clone()).collect();
        plan.revisions.plans.values_mut().for_each(|own| set_priorities(own, id, &all));
        set_priorities(plan, id, &all);
    }
    plan.revisions.plans.values_mut().for_each(Plan::link);
    plan.link();
}

/// Of the messages that can reach a queue.
fn priorities(plan: &Plan, id: QueueId) -> BTreeSet<i32> {
    let reaches = |target| plan.chain(target).any(|hop| hop == Target::Queue(id));
    let senders = plan.controllers.iter().filter(|controller| reaches(controller.call.target));
    // A deep health check sends a message too, at the default priority.
    let checked = plan.sources.entries().any(|(source, spec)| {
        spec.health.is_some_and(|health| health.deep) && reaches(Target::Source(source))
    });
    senders.map(|sender| sender.priority).chain(checked.then_some(0)).collect()
}

fn set_priorities(plan: &mut Plan, id: QueueId, priorities: &BTreeSet<i32>) {
    let queue = Arc::make_mut(&mut plan.queues[id]);
    queue.priorities = priorities.iter().copied().rev().collect();
    if let Some(consumers) = queue.consumers {
        queue.pools =
            vec![Pool { name: String::new(), consumers, priorities: queue.priorities.clone() }];
    }
}

fn measure_jitter(controller: &mut Controller) -> Result<(), &'static str> {
    let interval = match controller.schedule {
        Schedule::Poisson { interval, .. } => interval,
        ref schedule => schedule.interval(),
    };
    (controller.tick_jitter, controller.tick_lead) = match controller.jitter {
        TickJitter::Later(most) => (most, Span::ZERO),
        TickJitter::Around(share) => {
            let interval =
                interval.ok_or("a share needs an `interval` to be of: give a duration")?;
            let lead = Span::from_secs(interval.as_secs() * share).min(interval);
            if !lead.is_zero() && controller.tick_jitter_step > lead {
                return Err("`tick_jitter_step` is longer than this share of the interval");
            }
            (lead.times(2), lead)
        }
    };
    Ok(())
}

/// Makes each client of a log an instance of the fleet: the one of that name, or a further one.
fn enrol(fleet: &mut Fleet, log: &mut Log, warnings: &mut Vec<String>) -> Result<(), String> {
    let Some(clients) = &log.rows.instances else { return Ok(()) };
    let mut needed = clients.len();
    if let Some(listed) = fleet.roster.listed() {
        let inventory = fleet.roster.inventory.is_some();
        let listed = listed.iter().take(if inventory { fleet.size as usize } else { usize::MAX });
        let known = listed.chain(fleet.roster.more_clients.iter().map(String::as_str));
        let numbers: FxHashMap<&str, u32> = known.clone().zip(0..).collect();
        let (first_new, mut new) = (known.count(), Vec::new());
        for client in clients.iter() {
            log.instances.push(match numbers.get(client) {
                Some(number) => *number,
                None if inventory => {
                    let near = fleet
                        .roster
                        .listed()
                        .and_then(|names| nearest(client, names.iter().take(first_new)))
                        .map(quoted);
                    return Err(format!(
                        "{} is in the log but not in the inventory{}",
                        quoted(client),
                        near.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
                    ));
                }
                None => {
                    new.push(client.to_owned());
                    (first_new + new.len() - 1) as u32
                }
            });
        }
        needed = first_new + new.len();
        fleet.roster.more_clients.extend(new);
    } else {
        fleet.roster.log = Some(log.rows.clone());
    }
    if needed > fleet.size as usize {
        let count = grouped(needed as u64);
        warnings.push(format!(
            "fleet.{} grows to {count} instances, one for each client in the log",
            fleet.name
        ));
        fleet.size = needed as u32;
    }
    Ok(())
}

/// Two types have rules of their own beyond those of their keys. Finds the one that refused.
fn locate_refusal(written: &Node, plain: &toml::Value, error: &toml::de::Error) -> Error {
    fn refuses<T: DeserializeOwned>(value: Option<&toml::Value>) -> bool {
        value.is_some_and(|value| value.clone().try_into::<T>().is_err())
    }
    let entries = ["fleet", "controller", "source", "queue"].into_iter().flat_map(|section| {
        let nodes = written.get(section).into_iter().flat_map(Node::entries).map(|(_, node)| node);
        nodes.zip(plain.get(section).and_then(toml::Value::as_array).into_iter().flatten())
    });
    let tables = entries.into_iter().flat_map(|(node, entry)| {
        let calls = node.get("calls").into_iter().flat_map(Node::entries).map(|(_, own)| own);
        let calls =
            calls.zip(entry.get("calls").and_then(toml::Value::as_array).into_iter().flatten());
        calls.chain(node.get("call").zip(entry.get("call"))).chain([(node, entry)])
    });
    let place =
        tables.into_iter().find_map(|(node, table)| match refuses::<Pattern>(table.get("names")) {
            true => Some(node.towards("names")),
            false => refuses::<Breaking>(table.get("breaker")).then(|| node.towards("breaker")),
        });
    place.unwrap_or(written).error(error.message())
}

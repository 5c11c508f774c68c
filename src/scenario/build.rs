//! From a resolved document to the typed plan, with the files that it names.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::error::{nearest, quoted};
use super::files::Files;
use super::plan::{Log, Pool};
use super::resolve::Resolved;
use super::roster::Pattern;
use super::tree::Node;
use super::values::grouped;
use super::{Error, Fleet, Plan, SHORT_WINDOW, Target};
use crate::pacing::Breaking;

pub(super) fn build(resolved: &mut Resolved, file: &Path, files: &Files) -> Result<Plan, Error> {
    let Resolved { written, plain, warnings } = resolved;
    let mut plan: Plan =
        plain.clone().try_into().map_err(|error| locate_refusal(written, plain, &error))?;
    let tables =
        |section| written.get(section).into_iter().flat_map(Node::entries).map(|(_, node)| node);

    for (fleet, node) in plan.fleets.iter_mut().map(Arc::make_mut).zip(tables("fleet")) {
        let Some(table) = node.table() else { continue };
        fleet.roster.inventory = files.inventory(file, table)?;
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
    }
    plan.link();
    for index in plan.queues.ids() {
        let reaches = |target| plan.chain(target).any(|hop| hop == Target::Queue(index));
        let senders = plan.controllers.iter().filter(|controller| reaches(controller.call.target));
        // A deep health check sends a message too, at the default priority.
        let checked = plan.sources.entries().any(|(source, spec)| {
            spec.health.is_some_and(|health| health.deep) && reaches(Target::Source(source))
        });
        let priorities: std::collections::BTreeSet<i32> =
            senders.map(|sender| sender.priority).chain(checked.then_some(0)).collect();
        let queue = Arc::make_mut(&mut plan.queues[index]);
        queue.priorities = priorities.into_iter().rev().collect();
        if let Some(consumers) = queue.consumers {
            queue.pools =
                vec![Pool { name: String::new(), consumers, priorities: queue.priorities.clone() }];
        }
    }
    let windows = std::mem::take(&mut plan.peak_windows).into_iter().chain([SHORT_WINDOW]);
    plan.peak_windows = windows.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
    Ok(plan)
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
    let place = entries.into_iter().find_map(|(node, entry)| match entry.get("call") {
        Some(call) => {
            refuses::<Breaking>(call.get("breaker")).then(|| node.towards("call.breaker"))
        }
        None if refuses::<Pattern>(entry.get("names")) => Some(node.towards("names")),
        None => refuses::<Breaking>(entry.get("breaker")).then(|| node.towards("breaker")),
    });
    place.unwrap_or(written).error(error.message())
}

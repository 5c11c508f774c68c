//! `change` events: what each may set, and the scenario as it is under each stack of them.

use std::mem::discriminant;

use super::error::{listed, quoted, suggestion};
use super::resolve::Resolved;
use super::revisions::{Revisions, Stack, Survey};
use super::tree::{Layer, Node, Table, Value};
use super::*;
use crate::ids::{EventId, Id};
use crate::pacing::pace::Pace;

const MOST_REVISIONS: usize = 1000;
/// Of all revisions of one variant, written out.
const MOST_REVISED_BYTES: usize = 20_000_000;

/// By section, the keys that say what a thing is and not how it behaves.
const STRUCTURAL: [(&str, &str, &str); 8] = [
    ("controller", "fleet target while_down fetch_on_publish", "it says what is connected to what"),
    ("controller", "file time_column instance_column cost_column date_order", FILES),
    ("controller", "rate.file rate.column rate.time_column rate.date_order", FILES),
    ("source", "identity", "it is a name"),
    ("source", "cache.warm", "it says how the run begins"),
    ("source", "call.target health.by", "it says what is connected to what"),
    ("queue", "call.target", "it says what is connected to what"),
    (
        "fleet",
        "size names names_file names_column keys keys_column running boot_at boot_over",
        "it says who the instances are and how they begin",
    ),
];
const FILES: &str = "files are read before the run";

/// Gives a plan its revisions. `document` is its scenario as it was given, and `make` resolves and
/// builds such a one. Gives each revision as it is written out, less the events, which all share.
pub(super) fn revise(
    plan: &mut Plan,
    (document, written): (&Node, &Node),
    make: impl Fn(Node) -> Result<(Plan, Resolved), Error>,
) -> Result<Vec<Resolved>, Error> {
    let mut sets = std::collections::BTreeMap::new();
    for id in plan.events.ids().collect::<Vec<_>>() {
        let event = written.towards(&format!("event.{}", plan.events[id].name));
        let Some(set) = event.get("set").map(as_it_is_merged) else { continue };
        let subjects = subjects(plan, &set)?;
        if let Effect::Change(change) = &mut plan.events[id].effect {
            change.subjects = subjects;
            refuse_staging(change, event, &set)?;
        }
        sets.insert(id, set);
    }
    if sets.is_empty() {
        return Ok(Vec::new());
    }
    let most = MOST_REVISIONS.min(MOST_REVISED_BYTES / written.to_toml().to_string().len());
    let survey = Survey::of(plan, most).map_err(|why| {
        let help = "use fewer: each adds a way, and `over` spans that overlap multiply them";
        written.towards("event").error(why).help(help.to_owned())
    })?;
    let (mut plans, mut all) = (indexmap::IndexMap::new(), Vec::new());
    let document = &without_events(document);
    for stack in survey.stacks.keys().filter(|stack| !stack.is_empty()) {
        let in_force = || format!("in force then: {}", names(plan, stack));
        let changed = changed(document, written, stack.iter().map(|id| &sets[id]));
        let (mut revision, resolved) = make(changed).map_err(|error| error.help(in_force()))?;
        keeps_its_structure(plan, &revision, &sets[&stack[stack.len() - 1]])?;
        revision.events = plan.events.clone();
        plans.insert(stack.clone(), revision);
        all.push(resolved);
    }
    plan.revisions = Revisions { plans, survey };
    for (id, set) in &sets {
        let event = written.towards(&format!("event.{}", plan.events[*id].name));
        plan.events[*id].change().map_or(Ok(()), |it| refuse_mixed_paces(plan, it, event, set))?;
    }
    Ok(all)
}

/// "event.canary, event.all"
pub(super) fn names(plan: &Plan, stack: &[EventId]) -> String {
    listed(stack.iter().map(|id| format!("event.{}", plan.events[*id].name)))
}

/// Its `false` removes what may not be there, since an earlier change may have been undone.
fn as_it_is_merged(set: &Node) -> Node {
    let entry = |(key, node): (&String, &Node)| (key.clone(), as_it_is_merged(node));
    match &set.value {
        Value::Table(table) => set.with(Value::Table(table.iter().map(entry).collect())),
        Value::Flag(false) => set.with(Value::Removed),
        _ => set.clone(),
    }
}

fn without_events(scenario: &Node) -> Node {
    let mut quiet = scenario.clone();
    quiet.table_mut().map(|top| top.shift_remove("event"));
    quiet
}

/// The scenario with these sets merged over it.
fn changed<'a>(document: &Node, written: &Node, sets: impl Iterator<Item = &'a Node>) -> Node {
    let mut changed = document.clone();
    if let Some(top) = changed.table_mut() {
        // A file that gave them may no longer be followed.
        for key in ["start", "duration"] {
            top.extend(written.get(key).map(|node| (key.to_owned(), node.clone())));
        }
    }
    for (set, place) in sets.zip(0..) {
        let mut set = set.clone();
        set.move_to(Layer::Change(place));
        changed.merge(set);
    }
    changed
}

fn cannot_change(node: &Node, what: &str, why: &str) -> Error {
    let help = "to compare the two, make it a [variant.NAME]";
    node.error(format!("{what} cannot change in mid-run: {why}")).help(help.to_owned())
}

/// Whose settings a set changes.
fn subjects(plan: &Plan, set: &Node) -> Result<Vec<Subject>, Error> {
    let mut subjects = Vec::new();
    for (section, entries) in set.table().into_iter().flatten() {
        let known: Vec<&str> = match section.as_str() {
            "controller" => plan.controllers.iter().map(|it| &*it.name).collect(),
            "fleet" => plan.fleets.iter().map(|it| &*it.name).collect(),
            "source" => plan.sources.iter().map(|it| &*it.name).collect(),
            "queue" => plan.queues.iter().map(|it| &*it.name).collect(),
            _ => {
                let cause = format!("a change cannot set {}", quoted(section));
                let help = "it sets keys of a controller, fleet, source or queue by their full \
                            paths, as in set.controller.poll.interval";
                return Err(entries.error(cause).help(help.to_owned()));
            }
        };
        let entries = entries
            .table()
            .ok_or_else(|| cannot_change(entries, "a section", "it says what there is"))?;
        for (name, entry) in entries {
            let path = quoted(&format!("{section}.{name}"));
            let Some(index) = known.iter().position(|own| own == name) else {
                let cause = format!("there is no {path}, and a change cannot add one");
                return Err(entry.error(cause).help(suggestion(name, known)));
            };
            entry
                .table()
                .ok_or_else(|| cannot_change(entry, &path, "it is there for the whole run"))?;
            for (_, keys, why) in STRUCTURAL.iter().filter(|(own, ..)| own == section) {
                if let Some((key, node)) =
                    keys.split(' ').find_map(|key| Some((key, given(entry, key)?)))
                {
                    return Err(cannot_change(node, &quoted(key), why));
                }
            }
            let own = plan.controllers.entries().filter(|(_, own)| own.fleet.index() == index);
            match section.as_str() {
                "controller" => subjects.push(Subject::Controller(Id::new(index))),
                "fleet" => subjects.extend(own.map(|(id, _)| Subject::Controller(id))),
                "source" => subjects.push(Subject::Server(Target::Source(Id::new(index)))),
                _ => subjects.push(Subject::Server(Target::Queue(Id::new(index)))),
            }
        }
    }
    Ok(subjects)
}

/// At a dotted path, even if it is `false`.
fn given<'a>(table: &'a Node, path: &str) -> Option<&'a Node> {
    path.split('.').try_fold(table, |node, key| node.table()?.get(key))
}

/// Only what each instance has for itself can be rolled out.
fn refuse_staging(change: &Change, event: &Node, set: &Node) -> Result<(), Error> {
    let mut controllers = set.get("controller").into_iter().flat_map(Node::entries);
    let whose = if change.subjects.iter().any(|it| matches!(it, Subject::Server(_))) {
        "the settings of a source, a queue or an onward call"
    } else if controllers.any(|(_, own)| own.get("jobs").is_some()) {
        "the `jobs` of a batch"
    } else {
        return Ok(());
    };
    require_at_once(change, event, whose)
}

/// Such a pace has one rate for all who share it, which cannot follow two rules.
fn refuse_mixed_paces(plan: &Plan, change: &Change, event: &Node, set: &Node) -> Result<(), Error> {
    let is_mixed = |(id, own): (_, &std::sync::Arc<Controller>)| {
        let shared =
            plan.ever_controller(id).filter_map(|it| it.call.pace.filter(|pace| pace.is_shared()));
        let has_rival =
            |pace: &Pace| shared.clone().any(|other| other.per == pace.per && other != *pace);
        given(set, &format!("controller.{}.pace", own.name)).is_some()
            && shared.clone().any(|pace| pace.adapts() && has_rival(&pace))
    };
    match plan.controllers.entries().any(is_mixed) {
        true => require_at_once(change, event, "the settings of a pace that is shared and adapts"),
        false => Ok(()),
    }
}

fn require_at_once(change: &Change, event: &Node, whose: &str) -> Result<(), Error> {
    let key = match () {
        () if change.share < 1.0 => "share",
        () if !change.over.is_zero() => "over",
        () => return Ok(()),
    };
    let help = format!("remove `{key}`, or give those settings an event of their own");
    Err(event.towards(key).error(format!("{whose} change at once, with no `{key}`")).help(help))
}

fn keeps_its_structure(plan: &Plan, revision: &Plan, set: &Node) -> Result<(), Error> {
    let require = |holds: bool, path: String, why: &str| match holds {
        true => Ok(()),
        false => Err(cannot_change(given(set, &path).unwrap_or(set), &quoted(&path), why)),
    };
    const THERE: &str = "its keys can, but it is there for the whole run or not at all";
    for (was, is) in plan.controllers.iter().zip(&revision.controllers) {
        let is_fixed = |own: &Schedule| {
            matches!(
                own,
                Schedule::Stream { .. } | Schedule::Replay { .. } | Schedule::Batch { .. }
            )
        };
        let is_kept = discriminant(&was.schedule) == discriminant(&is.schedule)
            || !(is_fixed(&was.schedule) || is_fixed(&is.schedule));
        let path = |key| format!("controller.{}.{key}", was.name);
        require(
            is_kept,
            path("schedule"),
            "a stream, a replay and a batch are one for the whole run",
        )?;
        let has_costs =
            |own: &Controller| own.log.as_ref().is_some_and(|log| !log.rows.costs.is_empty());
        require(
            has_costs(was) == has_costs(is),
            path("request_cost"),
            "the log's `cost_column` gives it",
        )?;
        require(was.buffer.is_some() == is.buffer.is_some(), path("buffer"), THERE)?;
    }
    for server in plan.targets() {
        let path = |key: &str| format!("{}.{key}", plan.path(server));
        let calls = |own: &Plan| {
            own.onward(server).iter().map(|it| (it.key(), it.call.target)).collect::<Vec<_>>()
        };
        let (was, is) = (calls(plan), calls(revision));
        if let Some((key, _)) =
            was.iter().chain(&is).find(|own| was.contains(own) != is.contains(own))
        {
            require(
                false,
                path(key),
                "its other keys can, but it has one `target` for the whole run",
            )?;
        }
        match server {
            Target::Source(id) => {
                let has_cache = |own: &Plan| own.sources[id].cache.is_some();
                require(has_cache(plan) == has_cache(revision), path("cache"), THERE)?;
                let has_health = |own: &Plan| own.sources[id].health.is_some();
                require(has_health(plan) == has_health(revision), path("health"), THERE)
            }
            Target::Queue(id) => {
                let pools = |own: &Plan| {
                    own.queues[id].pools.iter().map(|it| it.name.clone()).collect::<Vec<_>>()
                };
                require(
                    pools(plan) == pools(revision),
                    path("pool"),
                    "a queue keeps the pools that it has",
                )
            }
        }?;
    }
    Ok(())
}

/// The changes that leave the settings as they are, whenever they are in force.
pub(super) fn futile(plan: &Plan, written: &Node, revised: &[Resolved]) -> Vec<EventId> {
    let (stacks, written) = (|| plan.revisions.plans.keys().zip(revised), &without_events(written));
    let settings = |stack: &Stack| {
        let own = plan.revisions.plans.get_index_of(stack).map(|place| &revised[place].written);
        own.or(stack.is_empty().then_some(written))
    };
    let is_futile = |id: &EventId| {
        stacks().filter(|(stack, _)| stack.contains(id)).all(|(stack, own)| {
            let without = stack.iter().copied().filter(|other| other != id).collect();
            settings(&without) == Some(&own.written)
        })
    };
    plan.events.ids().filter(|id| plan.events[*id].change().is_some()).filter(is_futile).collect()
}

/// A scenario that is written out has its defaults and presets filled in. Those that follow a
/// change must stay unsaid, or they would no longer follow it.
pub(super) fn leave_unsaid(written: &mut Node, given: Option<&Node>, revised: &[Option<&Node>]) {
    let Some(table) = written.table_mut() else { return };
    let mut kept = Table::new();
    if revised.iter().any(|other| other.and_then(Node::table) != Some(table)) {
        kept.extend(
            given.and_then(|it| it.get("preset")).map(|it| ("preset".to_owned(), it.clone())),
        );
    }
    for (key, mut node) in std::mem::take(table) {
        let own: Vec<_> = revised.iter().flatten().map(|other| other.get(&key)).collect();
        let follows = |other: &Option<&Node>| match other {
            Some(other) => node.table().is_none() && other.origin.implied && **other != node,
            None => !node.is_false(),
        };
        if !(node.origin.implied && own.iter().any(follows))
            || given.is_some_and(|it| it.get(&key).is_some())
        {
            leave_unsaid(&mut node, given.and_then(|it| it.get(&key)), &own);
            kept.insert(key, node);
        }
    }
    *table = kept;
}

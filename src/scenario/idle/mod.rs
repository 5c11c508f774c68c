//! Keys that are accepted but can have no effect, each with the reason.
//!
//! A rule holds only if its keys cannot matter in any run. In doubt it stays silent.

mod call;
mod event;
mod fleet;
mod reach;
mod server;
mod usual;

use std::collections::HashSet;

use super::resolve::Resolved;
use super::tree::{Layer, Node};
use super::{Plan, Target, Variant, changes};
use crate::time::Span;

/// Some keys of a table, and why they have no effect if they have none.
struct Rule {
    /// Paths within the table, with spaces between them.
    keys: &'static str,
    why: Option<String>,
    /// Whether it tells of defaults and presets too.
    whoever_wrote: bool,
}

/// These keys have no effect if `idle`. The first rule that holds for a key gives the reason.
fn keys(keys: &'static str, idle: bool, why: impl ToString) -> Rule {
    Rule { keys, why: idle.then(|| why.to_string()), whoever_wrote: false }
}

/// All of an inner table has no effect if `idle`, or with an empty path the table itself.
fn whole(path: &'static str, idle: bool, why: impl ToString) -> Rule {
    Rule { whoever_wrote: true, ..keys(path, idle, why) }
}

/// A resolved table, for the values that the plan keeps to itself.
#[derive(Clone, Copy)]
struct Written<'a>(&'a Node);

impl<'a> Written<'a> {
    fn at(self, path: &str) -> Option<&'a Node> {
        path.split_terminator('.').try_fold(self.0, Node::get)
    }

    fn is(self, path: &str, word: &str) -> bool {
        self.at(path).and_then(Node::word) == Some(word)
    }

    fn number(self, path: &str) -> Option<f64> {
        crate::time::parse_share(&self.at(path)?.spelling()?.replace('_', ""))
    }

    fn span(self, path: &str) -> Option<Span> {
        self.at(path)?.spelling()?.parse().ok()
    }
}

/// What the rules make of one key that a variant has.
#[derive(Debug)]
pub(super) struct Verdict {
    path: String,
    /// Why it has no effect, if it has none.
    why: Option<String>,
    /// A named variant set it, and did not inherit it.
    own: bool,
}

/// A key that has an effect in any revision has one.
pub(super) fn verdicts(
    plan: &Plan,
    (written, revised): (&Node, &[Resolved]),
    is_named_variant: bool,
) -> Vec<Verdict> {
    let with_events = |own: &Resolved| {
        let mut whole = own.written.clone();
        if let Some((top, events)) = whole.table_mut().zip(written.get("event")) {
            top.insert("event".to_owned(), events.clone());
        }
        whole
    };
    let all = [written.clone()].into_iter().chain(revised.iter().map(with_events));
    let all = plan
        .revised()
        .zip(all)
        .flat_map(|(own, written)| as_it_is(own, &written, is_named_variant));
    let mut by_path = indexmap::IndexMap::<String, Verdict>::new();
    for verdict in all {
        if verdict.why.is_none() || !by_path.contains_key(&verdict.path) {
            by_path.insert(verdict.path.clone(), verdict);
        }
    }
    let futile = changes::futile(plan, written, revised);
    for (id, event) in plan.events.entries().filter(|(_, event)| event.change().is_some()) {
        let path = format!("event.{}.set", event.name);
        let why = futile.contains(&id).then(|| "it sets what holds anyway".to_owned());
        let own = is_named_variant && is_changed(written.towards(&path));
        by_path.insert(path.clone(), Verdict { path, why, own });
    }
    by_path.into_values().collect()
}

fn as_it_is(plan: &Plan, written: &Node, is_named_variant: bool) -> Vec<Verdict> {
    let mut found = Vec::new();
    let mut judge = |path: String, rules: &dyn Fn(Written<'_>) -> Vec<Rule>| {
        let table = Written(written.towards(&path));
        found.extend(apply(&path, table, &rules(table), is_named_variant));
    };
    for (index, own) in plan.fleets.entries() {
        judge(format!("fleet.{}", own.name), &|_| fleet::of_fleet(plan, index, Written(written)));
    }
    for caller in plan.callers() {
        judge(plan.caller_path(caller), &|table| {
            let own = caller.controller.map(|own| fleet::of_controller(plan, caller, own));
            own.into_iter().flatten().chain(call::of_policy(plan, caller, table)).collect()
        });
    }
    for server in plan.targets() {
        let path = plan.path(server);
        match server {
            Target::Source(index) => {
                judge(path.clone(), &|table| server::of_source(plan, index, table));
                for limit in &plan.sources[index].limits {
                    let path = format!("{path}.limit.{}", limit.name);
                    judge(path, &|table| server::of_limit(plan, index, limit, table));
                }
            }
            Target::Queue(index) => {
                let queue = &plan.queues[index];
                judge(path.clone(), &|_| server::of_queue(plan, index));
                for pool in queue.pools.iter().filter(|pool| !pool.name.is_empty()) {
                    judge(format!("{path}.pool.{}", pool.name), &|_| server::of_pool(queue, pool));
                }
            }
        }
    }
    for own in &plan.events {
        judge(format!("event.{}", own.name), &|_| event::of_event(plan, own));
    }
    found
}

fn apply(path: &str, table: Written<'_>, rules: &[Rule], is_named_variant: bool) -> Vec<Verdict> {
    let named = rules.iter().flat_map(|rule| rule.keys.split(' ').map(move |key| (key, rule)));
    let judge = |key: &'static str| {
        let (node, is_chosen) = (table.at(key)?, usual::is_chosen(table, key));
        let own = named.clone().filter(|(other, _)| *other == key).map(|(_, rule)| rule);
        let mut own = own.filter(|rule| is_chosen || rule.whoever_wrote).peekable();
        own.peek()?;
        Some((key, node, own.find_map(|rule| rule.why.clone())))
    };
    let mut seen = HashSet::new();
    let keys = named.clone().map(|(key, _)| key).filter(|key| seen.insert(*key));
    let judged: Vec<_> = keys.filter_map(judge).collect();
    // One warning does for a table and all that is in it.
    let is_covered = |key: &str| {
        judged.iter().any(|(outer, _, why)| {
            let inner = key.strip_prefix(outer).filter(|rest| !rest.is_empty());
            why.is_some() && inner.is_some_and(|rest| outer.is_empty() || rest.starts_with('.'))
        })
    };
    let verdict = |(key, node, why): &(&str, &Node, Option<String>)| Verdict {
        path: if key.is_empty() { path.to_owned() } else { format!("{path}.{key}") },
        why: why.clone(),
        own: is_named_variant && is_changed(node),
    };
    judged.iter().filter(|(key, ..)| !is_covered(key)).map(verdict).collect()
}

fn is_changed(node: &Node) -> bool {
    (node.origin.layer == Layer::Variant && !node.origin.implied)
        || node.entries().any(|(_, inner)| is_changed(inner))
}

/// The warnings, each with the index of its variant. A key that variants share is there for those
/// in which it has an effect, so it is told of only if that is none.
pub(crate) fn idle_keys(variants: &[Variant]) -> impl Iterator<Item = (usize, String)> {
    let all = variants.iter().enumerate();
    let all = all.flat_map(|(index, variant)| variant.verdicts.iter().map(move |own| (index, own)));
    let live = all.clone().filter(|(_, verdict)| verdict.why.is_none());
    let mut settled: HashSet<&str> = live.map(|(_, verdict)| verdict.path.as_str()).collect();
    all.filter_map(move |(index, Verdict { path, why, own })| {
        let why = why.as_ref()?;
        (settled.insert(path) || *own).then(|| (index, format!("`{path}` has no effect: {why}")))
    })
}

//! Tells a key that the user chose from one that only spells out what would hold anyway.

use std::sync::LazyLock;

use super::Written;
use crate::keys::{Absent, Declared, Keys, Type};
use crate::scenario::Plan;
use crate::scenario::presets;
use crate::scenario::tree::{Node, Origin, Value};

/// Values that ask for nothing, and so cannot disappoint.
const NOTHING: [&str; 7] = ["0", "0s", "0%", "none", "never", "unlimited", "unbounded"];

/// The name of a key with a value that a default or a preset gives it; none stands for any.
type Usual = (String, Option<Value>);

static USUAL: LazyLock<Vec<Usual>> = LazyLock::new(|| {
    let mut usual = Vec::new();
    add_defaults(Plan::keys(), &mut usual);
    add_leaves(&presets::all(), &mut usual);
    usual
});

fn add_defaults(keys: Keys, usual: &mut Vec<Usual>) {
    for key in keys {
        let mut add = |text: Option<&str>| {
            let value = text.map(|text| Node::literal(text, Origin::default()).value);
            usual.push((key.name.to_owned(), value));
        };
        match key.absent {
            Absent::Nothing | Absent::Required => {}
            Absent::Value(text) | Absent::Unsaid(text) => add(Some(text)),
            Absent::By(_, special, otherwise) => {
                special.iter().for_each(|(_, text)| add(Some(text)));
                add(Some(otherwise));
            }
            // A fleet's `size` is never idle, and would make every other `size` usual.
            Absent::Computed(..) if key.name == "size" => {}
            Absent::Computed(..) => add(None),
        }
        if let Type::Table(inner) | Type::Named(inner) = key.kind {
            add_defaults(inner, usual);
        }
    }
}

fn add_leaves(table: &Node, usual: &mut Vec<Usual>) {
    for (name, node) in table.entries() {
        match node.table() {
            Some(_) => add_leaves(node, usual),
            None => usual.push((name.to_owned(), Some(node.value.clone()))),
        }
    }
}

/// Whether the user asked for something with the key at `path`, or with any key inside it.
pub(super) fn is_chosen(table: Written<'_>, path: &str) -> bool {
    let (outer, name) = path.rsplit_once('.').unwrap_or(("", path));
    table.at(outer).is_some_and(|outer| is_chosen_in(outer, name))
}

fn is_chosen_in(table: &Node, name: &str) -> bool {
    let Some(node) = table.get(name) else { return false };
    if node.table().is_some() {
        return node.entries().any(|(inner, _)| is_chosen_in(node, inner));
    }
    let spelled = node.spelling().unwrap_or_default();
    let is_usual = || {
        let fits = |usual: &Option<Value>| usual.as_ref().is_none_or(|usual| *usual == node.value);
        USUAL.iter().any(|(key, usual)| key == name && fits(usual))
    };
    // As `validate` and an output folder write a table: with its defaults and its preset, but for
    // the few keys that a later release has added.
    let implied = || table.entries().filter(|(_, other)| other.origin.implied).count();
    let is_spelled_out = || 5 * implied() < table.entries().count();
    !(node.origin.implied
        || NOTHING.contains(&spelled.as_str())
        || node.value == Value::List(Vec::new())
        || ((spelled == "1" || is_spelled_out()) && is_usual()))
}

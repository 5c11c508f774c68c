//! The names in a scenario: of keys that are unknown, of its entries, and those that refer to an entry.

use indexmap::IndexSet;
use toml::Value as Plain;

use super::Scope;
use crate::keys::{Declared, Keys, Type};
use crate::scenario::error::{did_you_mean, nearest, quoted, suggestion};
use crate::scenario::tree::Node;
use crate::scenario::{Error, Plan, values};

pub(super) fn joined(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

pub(super) fn unknown_key(name: &str, node: &Node, keys: Keys, path: &str) -> Error {
    let own = || keys.iter().map(|key| key.name);
    let inner = || {
        keys.iter().flat_map(|table| {
            let keys = if let Type::Table(keys) = table.kind { keys } else { &[] };
            keys.iter().map(|key| (table.name, key.name))
        })
    };
    let at_top = name == "variant" || Plan::keys().iter().any(|key| key.name == name);
    let help = match nearest(name, own().chain(inner().map(|(_, key)| key))) {
        meant if at_top && meant != Some(name) => {
            format!("`{name}` belongs at the top of the file, before the first [table]")
        }
        None => suggestion(name, own()),
        Some(meant) if own().any(|key| key == meant) => did_you_mean(meant, &[joined(path, meant)]),
        Some(meant) => {
            let places = inner().filter(|(_, key)| *key == meant);
            let places: IndexSet<_> = places.map(|(table, key)| joined(table, key)).collect();
            let full: Vec<_> = places.iter().map(|place| joined(path, place)).collect();
            did_you_mean(if places.len() == 1 { &places[0] } else { meant }, &full)
        }
    };
    let place = if path.is_empty() { String::new() } else { format!(" in {}", quoted(path)) };
    node.error(format!("unknown key {}{place}", quoted(name))).help(help)
}

/// Names become parts of metric names, paths and file names.
pub(super) fn check_entry(name: &str, node: &Node, section: &str) -> Result<(), Error> {
    let plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    if node.is_false() {
        Err(node.error(format!("there is no {} in `{section}` to remove", quoted(name))))
    } else if node.table().is_none() {
        let help = format!("its keys go in a table with a name of your choice: [{section}.NAME]");
        Err(node
            .error(format!("{} is not a table", quoted(&format!("{section}.{name}"))))
            .help(help))
    } else if name.is_empty()
        || name.len() > 100
        || name.starts_with('-')
        || !name.chars().all(plain)
    {
        let help =
            "a name is up to 100 letters, digits, - and _; a source's `identity` may be any text";
        Err(node.error(format!("{} cannot be a name", quoted(name))).help(help.to_owned()))
    } else {
        Ok(())
    }
}

/// An index into its section; where several sections may be meant, under the section's name.
pub(super) fn reference(
    key: &str,
    sections: &[&str],
    node: &Node,
    scope: &Scope<'_>,
) -> Result<Plain, Error> {
    let name = node.spelling().ok_or_else(|| node.error(format!("`{key}`: expected a name")))?;
    let index = |section: &&str| {
        Some((section.to_string(), scope.names(section).position(|known| known == name)? as i64))
    };
    match (sections, &sections.iter().filter_map(index).collect::<Vec<_>>()[..]) {
        ([_], [(_, index)]) => Ok(Plain::Integer(*index)),
        (_, [(section, index)]) => Ok(values::table([(section, Plain::Integer(*index))])),
        (_, []) => {
            let known: Vec<&str> =
                sections.iter().flat_map(|section| scope.names(section)).collect();
            let cause = format!("there is no {} named {}", sections.join(" or "), quoted(&name));
            Err(node.error(cause).help(suggestion(&name, known)))
        }
        _ => Err(node
            .error(format!("{} names both a source and a queue", quoted(&name)))
            .help("rename one".to_owned())),
    }
}

//! Settings from the command line, and the endings by which paths and metrics may be named.

#[cfg(test)]
mod tests;

use super::Plan;
use super::error::{listed, nearest, quoted};
use super::tree::{Layer, Node, Origin, Table, Value};
use super::values::percentile;
use super::{Error, presets};
use crate::keys::{Absent, Declared, Keys, Type};
use crate::random::{Costs, Delay};

/// A `PATH=VALUE`.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    /// The flag that gave it.
    pub(crate) flag: &'static str,
    pub(crate) path: String,
    pub(crate) value: String,
}

impl Setting {
    /// Merges itself over the document.
    pub(super) fn apply(&self, document: &mut Node, layer: Layer) -> Result<(), Error> {
        let origin = Origin::argument(self.flag, &format!("{}={}", self.path, self.value), layer);
        let mut node = Node::literal(&self.value, origin);
        let (path, kind) =
            full_path(document, &self.path, node.is_false()).map_err(|why| node.error(why))?;
        // `+0.1` is a TOML number too, but a jitter needs its sign.
        if let (Type::Jitter, true) = (kind, self.value.starts_with('+')) {
            node.value = Value::Text(self.value.clone());
        }
        let wrap = |inner: Node, key: &str| {
            inner.clone().with(Value::Table(Table::from([(key.to_owned(), inner)])))
        };
        document.merge(path.rsplit('.').fold(node, wrap));
        Ok(())
    }
}

fn ends_with(name: &str, ending: &str) -> bool {
    name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// These lose a tie, by section and part: another has the same name, and had it first or has more
/// use for it. An empty section stands for any.
const YIELDING: [(&str, &str); 10] = [
    ("source", "preset"),
    ("queue", "latency_max_s"),
    ("source", "autoscale"),
    ("source", "cache"),
    ("controller", "pool"),
    ("", "call.pool"),
    ("", "channel"),
    ("", "throttle"),
    ("", "budget"),
    ("", "pace.every"),
];

/// Of the names that end so, the one with the fewest parts.
pub(crate) fn by_ending<'a>(
    what: &str,
    ending: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<&'a str, String> {
    let parts = |name: &str| name.split('.').count();
    let matches = names.clone().filter(|name| ends_with(name, ending));
    let rank = |name: &str| {
        let inner = format!(".{}.", name.splitn(3, '.').nth(2).unwrap_or_default());
        let is = |(section, part): &(&str, &str)| {
            name.starts_with(section) && inner.contains(&format!(".{part}."))
        };
        (parts(name), YIELDING.iter().any(is))
    };
    let best = matches.clone().map(rank).min();
    match matches.filter(|name| Some(rank(name)) == best).collect::<Vec<_>>()[..] {
        [name] => Ok(name),
        [] => {
            let tail = |name: &'a str| {
                name.rmatch_indices('.')
                    .nth(parts(ending) - 1)
                    .map_or(name, |(dot, _)| &name[dot + 1..])
            };
            let guess =
                nearest(ending, names.map(tail)).map(|name| format!("; did you mean {name}?"));
            Err(format!("there is no {what} {}{}", quoted(ending), guess.unwrap_or_default()))
        }
        ref tie => Err(format!("{} could be any of: {}", quoted(ending), listed(tie))),
    }
}

/// Settings that the scenario has a use for come before those that it would first have to switch
/// on: with a token bucket and no `pace`, `burst` is the bucket's.
pub(super) fn full_path(
    document: &Node,
    ending: &str,
    removing: bool,
) -> Result<(String, Type), String> {
    if let Some(kind) = type_at(Plan::keys(), ending) {
        return Ok((ending.to_owned(), kind));
    }
    let mut expanded = document.clone();
    presets::expand(&mut expanded);
    let mut walk = Walk { found: Vec::new(), choices: Vec::new(), removing };
    walk.table(Some(&expanded), Plan::keys(), "", true);
    // The parts of a distribution or a curve that is not written yet are found by the name of its key.
    if !walk.found.iter().any(|(path, ..)| ends_with(path, ending))
        && let Some((whole, part)) = ending.rsplit_once('.')
        && let Some(kind) = walk
            .found
            .iter()
            .filter(|it| ends_with(&it.0, whole))
            .find_map(|it| type_of_part(it.1, part))
    {
        let (path, _) = full_path(document, whole, removing)?;
        return Ok((format!("{path}.{part}"), kind));
    }
    let in_use = walk.found.iter().any(|(path, _, in_use)| *in_use && ends_with(path, ending));
    let candidates = walk.found.iter().filter(|found| found.2 || !in_use);
    let mut paths: Vec<&str> = candidates.clone().map(|(path, ..)| path.as_str()).collect();
    paths.dedup();
    let path = by_ending("setting", ending, paths.into_iter())?;
    let kind = candidates.filter(|found| found.0 == path).map(|found| found.1).next();
    Ok((path.to_owned(), kind.unwrap_or(Type::Text)))
}

/// The type at a path that is given in full. It may name an entry that does not exist yet.
fn type_at(keys: Keys, path: &str) -> Option<Type> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    match (keys.iter().find(|key| key.name == first)?.kind, rest) {
        (kind, "") => Some(kind),
        (Type::Table(keys), _) => type_at(keys, rest),
        (Type::Named(keys), _) => {
            rest.split_once('.').map_or(Some(Type::Table(keys)), |(_, rest)| type_at(keys, rest))
        }
        (kind, _) => type_of_part(kind, rest),
    }
}

/// Within a value whose parts are listed only where they are given.
fn type_of_part(whole: Type, part: &str) -> Option<Type> {
    let of_distribution = |keys, unit| type_at(keys, part).or(percentile(part).map(|_| unit));
    match whole {
        Type::Delay => of_distribution(Delay::keys(), Type::Duration),
        Type::Costs => of_distribution(Costs::keys(), Type::Amount(0.0)),
        Type::RateOr(keys) => type_at(keys, part),
        Type::Partial => type_at(Plan::keys(), part),
        Type::Points if !part.contains('.') => Some(Type::Rate),
        Type::Weights if !part.contains('.') => Some(Type::Number(0.0, f64::MAX)),
        _ => None,
    }
}

/// Lists every path that a document could have, with its type and whether it is in use.
struct Walk<'a> {
    found: Vec<(String, Type, bool)>,
    /// The selectors of the tables that the walk is in, innermost last.
    choices: Vec<(&'static str, &'a str)>,
    removing: bool,
}

impl<'a> Walk<'a> {
    fn table(&mut self, table: Option<&'a Node>, keys: Keys, prefix: &str, in_use: bool) {
        let outer_choices = self.choices.len();
        for key in keys {
            let (node, path) =
                (table.and_then(|table| table.get(key.name)), format!("{prefix}{}", key.name));
            let choice = |selector: &str| {
                self.choices.iter().rfind(|(name, _)| *name == selector).map(|found| found.1)
            };
            let in_use = in_use && key.unmet(choice).is_none();
            let default = match key.absent {
                Absent::Value(text) | Absent::By(_, _, text) => Some(text),
                _ => None,
            };
            self.choices.extend(node.and_then(Node::word).or(default).map(|word| (key.name, word)));
            self.found.push((path.clone(), key.kind, in_use));
            match key.kind {
                Type::Table(keys) => self.table(
                    node,
                    keys,
                    &(path + "."),
                    in_use && (node.is_some() || default.is_some()),
                ),
                Type::Named(keys) => {
                    for (name, entry) in node.into_iter().flat_map(Node::entries) {
                        if self.removing {
                            self.found.push((format!("{path}.{name}"), Type::Table(keys), in_use));
                        }
                        self.table(Some(entry), keys, &format!("{path}.{name}."), in_use);
                    }
                }
                whole => self.given_parts(node, (&path, ""), whole, in_use),
            }
        }
        self.choices.truncate(outer_choices);
    }

    /// Those of a `whole` at a path, from some `inner` path of it on.
    fn given_parts(
        &mut self,
        node: Option<&Node>,
        (path, inner): (&str, &str),
        whole: Type,
        in_use: bool,
    ) {
        for (name, part) in node.into_iter().flat_map(Node::entries) {
            let inner = format!("{inner}{name}");
            let kind = type_of_part(whole, &inner).unwrap_or(Type::Text);
            self.found.push((format!("{path}.{inner}"), kind, in_use));
            self.given_parts(Some(part), (path, &(inner + ".")), whole, in_use);
        }
    }
}

//! Settings from the command line, and the endings by which paths and metrics may be named.

#[cfg(test)]
mod tests;

use indexmap::IndexSet;

use super::Plan;
use super::error::{did_you_mean, listed, nearest, quoted};
use super::tree::{Layer, Node, Origin, Table, Value};
use super::values::percentile;
use super::{Error, presets};
use crate::keys::{Absent, Declared, Keys, Type};
use crate::random::{Costs, Delay};
use crate::time::Span;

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
        let (outer, point) = split_point(&path);
        document.merge(point.into_iter().chain(outer.rsplit('.')).fold(node, wrap));
        Ok(())
    }
}

/// The path of a curve's points and the time of one, which is one key even if it has a dot in it.
fn split_point(path: &str) -> (&str, Option<&str>) {
    const POINTS: &str = ".rate.at";
    let time = |at: usize| path[at + POINTS.len()..].strip_prefix('.');
    match path.rfind(POINTS).and_then(time) {
        Some(time) => (&path[..path.len() - time.len() - 1], Some(time)),
        None => (path, None),
    }
}

fn ends_with(name: &str, ending: &str) -> bool {
    name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        && split_point(name).1.is_none_or(|time| ending.len() >= time.len())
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
    find(what, ending, names.map(|name| (name, true)))
}

/// A name, and whether the scenario has a use for it.
type Candidate<'a> = (&'a str, bool);

fn find<'a>(
    what: &str,
    ending: &str,
    names: impl Iterator<Item = Candidate<'a>> + Clone,
) -> Result<&'a str, String> {
    match best(names.clone().filter(|(name, _)| ends_with(name, ending)))[..] {
        [name] => Ok(name),
        [] => {
            let guess = guess(ending, names).map(|guess| format!("; {guess}"));
            Err(format!("there is no {what} {}{}", quoted(ending), guess.unwrap_or_default()))
        }
        ref tie => Err(format!("{} could be any of: {}", quoted(ending), listed(tie))),
    }
}

/// Those that tie for the first place, each once.
fn best<'a>(matches: impl Iterator<Item = Candidate<'a>> + Clone) -> Vec<&'a str> {
    let rank = |(name, in_use): Candidate<'_>| {
        let inner = format!(".{}.", name.splitn(3, '.').nth(2).unwrap_or_default());
        let is = |(section, part): &(&str, &str)| {
            name.starts_with(section) && inner.contains(&format!(".{part}."))
        };
        (!in_use, name.split('.').count(), YIELDING.iter().any(is))
    };
    let first = matches.clone().map(rank).min();
    let tie = matches.filter(|own| Some(rank(*own)) == first).map(|(name, _)| name);
    tie.collect::<IndexSet<_>>().into_iter().collect()
}

/// What an ending that fits no name may have meant: one with parts left out, or misspelt.
fn guess<'a>(ending: &str, names: impl Iterator<Item = Candidate<'a>> + Clone) -> Option<String> {
    fn last(name: &str) -> &str {
        name.rsplit('.').next().unwrap_or_default()
    }
    let has_all_parts = |(name, _): &Candidate<'_>| {
        let mut own = name.split('.');
        last(name) == last(ending) && ending.split('.').all(|part| own.any(|own| own == part))
    };
    match best(names.clone().filter(has_all_parts))[..] {
        [] => {}
        [name] => return Some(format!("did you mean {name}?")),
        ref tie => return Some(format!("did you mean one of {}?", listed(tie))),
    }
    let dots = ending.matches('.').count();
    let tail = |(name, _): Candidate<'a>| {
        name.rmatch_indices('.').nth(dots).map_or(name, |(dot, _)| &name[dot + 1..])
    };
    let in_use_first = names.clone().filter(|own| own.1).chain(names.clone().filter(|own| !own.1));
    // A long start that is right must not make up for a last part that is nothing like it.
    let is_near = |tail: &&str| nearest(last(ending), [last(tail)]).is_some();
    let tails: IndexSet<&str> = in_use_first.map(tail).collect();
    let short = nearest(ending, tails.into_iter().filter(is_near))?;
    let full = best(names.filter(|(name, _)| ends_with(name, short)));
    (!full.is_empty()).then(|| did_you_mean(short, &full))
}

/// Settings that the scenario has a use for come before those that it would first have to switch
/// on: with a token bucket and no `pace`, `burst` is the bucket's.
pub(super) fn full_path(
    document: &Node,
    ending: &str,
    removing: bool,
) -> Result<(String, Type), String> {
    // TOML needs quotes around a time such as "1.5h", and `validate` prints them.
    let ending = &*ending.replace('"', "");
    if let Some(kind) = type_at(Plan::keys(), ending) {
        return Ok((ending.to_owned(), kind));
    }
    let mut expanded = document.clone();
    presets::expand(&mut expanded);
    let mut walk = Walk { found: Vec::new(), choices: Vec::new(), removing };
    walk.table(Some(&expanded), Plan::keys(), "", true);
    // The parts of a distribution or a curve that is not written yet are found by the name of its key.
    if !walk.found.iter().any(|(path, ..)| ends_with(path, ending)) {
        for (dot, _) in ending.rmatch_indices('.') {
            let (whole, part) = (&ending[..dot], &ending[dot + 1..]);
            let wholes = walk.found.iter().filter(|it| ends_with(&it.0, whole));
            let wholes = wholes.filter_map(|it| Some((it, type_of_part(it.1, part)?)));
            if let Some((_, kind)) = wholes.clone().next() {
                let path = find("setting", whole, wholes.map(|(it, _)| (it.0.as_str(), it.2)))?;
                return Ok((format!("{path}.{part}"), kind));
            }
        }
    }
    let names = walk.found.iter().map(|(path, _, in_use)| (path.as_str(), *in_use));
    let path = find("setting", ending, names)?;
    // One name can have several meanings, of which at most one is in use.
    let meant = walk.found.iter().filter(|found| found.0 == path).min_by_key(|found| !found.2);
    Ok((path.to_owned(), meant.map_or(Type::Text, |found| found.1)))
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
        Type::Points if !part.contains('.') || part.parse::<Span>().is_ok() => Some(Type::Rate),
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
            let removes_nothing =
                self.removing && node.is_none() && matches!(key.kind, Type::Table(_));
            self.found.push((path.clone(), key.kind, in_use && !removes_nothing));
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

//! Holds a document against the tables of keys: refuses what is unknown, drops what no longer
//! applies, and fills in the defaults.

mod collections;
mod names;

use std::path::Path;

use toml::Value as Plain;

use super::error::{nearest, quoted};
use super::files::Files;
use super::tree::{Node, Origin, Table, Value};
use super::values::{self, in_words, percentile, scalar};
use super::{Error, Plan, defaults, thousands};
use crate::keys::{Absent, Condition, Declared, Key, Keys, Type};
use crate::random::{Costs, Delay};
use collections::{items, points, weights, without_removed};
use names::{check_entry, joined, reference, unknown_key};

/// A key that one of these does not use is an error. For other selectors it is a warning.
const MAIN_SELECTORS: [&str; 4] = ["kind", "schedule", "backoff", "trip"];
const MOST_ENTRIES: usize = 500;

/// A value as a user would write it, and as the typed plan reads it.
type Both = (Node, Plain);

pub(super) struct Resolved {
    pub(super) written: Node,
    pub(super) plain: Plain,
    pub(super) warnings: Vec<String>,
}

/// A table that is being resolved, inside those around it.
pub(super) struct Scope<'a> {
    /// The table as it was given, and its keys so far as they are resolved.
    pub(super) given: &'a Node,
    pub(super) done: &'a Table,
    pub(super) path: &'a str,
    pub(super) outer: Option<&'a Scope<'a>>,
    pub(super) file: &'a Path,
    pub(super) files: &'a Files,
}

impl Scope<'_> {
    /// A resolved key of this table or the nearest around it.
    pub(super) fn find(&self, key: &str) -> Option<&Node> {
        self.done.get(key).or_else(|| self.outer?.find(key))
    }

    fn choice(&self, selector: &str) -> Option<&str> {
        self.find(selector)?.word()
    }

    pub(super) fn top(&self) -> &Self {
        self.outer.map_or(self, Scope::top)
    }

    /// The names in a section such as `source`.
    pub(super) fn names(&self, section: &str) -> impl Iterator<Item = &str> + Clone {
        self.top().given.get(section).into_iter().flat_map(Node::entries).map(|(name, _)| name)
    }

    fn path_of(&self, key: &str) -> String {
        joined(self.path, key)
    }

    /// A delay that is already resolved, as the plan has it.
    pub(super) fn delay(&self, node: &Node) -> Option<Delay> {
        let mut resolver = Resolver { file: self.file, files: self.files, warnings: Vec::new() };
        resolver.value("", Type::Delay, node, self).ok()?.1.try_into().ok()
    }

    pub(super) fn lacks(&self, key: &str, help: String) -> Error {
        match self.path {
            "" => Error::new(format!("{} needs `{key}`", self.file.display())),
            path => self.given.error(format!("{} needs `{key}`", quoted(path))),
        }
        .help(help)
    }
}

pub(super) fn resolve(document: &Node, file: &Path, files: &Files) -> Result<Resolved, Error> {
    let mut resolver = Resolver { file, files, warnings: Vec::new() };
    let (written, plain) = resolver.table(document, Plan::keys(), "", None)?;
    Ok(Resolved { written, plain, warnings: resolver.warnings })
}

struct Resolver<'a> {
    file: &'a Path,
    files: &'a Files,
    warnings: Vec<String>,
}

impl Resolver<'_> {
    fn table(
        &mut self,
        given: &Node,
        keys: Keys,
        path: &str,
        outer: Option<&Scope<'_>>,
    ) -> Result<Both, Error> {
        for (name, node) in given.table().into_iter().flatten() {
            if keys.iter().all(|key| key.name != name) {
                return Err(unknown_key(name, node, keys, path));
            }
        }
        let (mut done, mut plain) = (Table::new(), toml::Table::new());
        for key in keys {
            let scope =
                Scope { given, done: &done, path, outer, file: self.file, files: self.files };
            if let Some(node) = self.choose(key, keys, &scope)? {
                let (written, value) = self.value(key.name, key.kind, &node, &scope)?;
                done.insert(key.name.to_owned(), written);
                // To the plan, an unlimited quota or duration is none.
                let is_bound =
                    matches!(key.kind, Type::QuotaOrUnlimited | Type::DurationOrUnlimited);
                if !(is_bound && value.as_str().is_some_and(values::is_unlimited)) {
                    plain.insert(key.name.to_owned(), value);
                }
            }
        }
        // A preset has become ordinary keys by now.
        done.shift_remove("preset");
        Ok((given.with(Value::Table(done)), Plain::Table(plain)))
    }

    /// The node that holds for a key: the user's, the default, or none.
    fn choose(&mut self, key: &Key, keys: Keys, scope: &Scope<'_>) -> Result<Option<Node>, Error> {
        let given = scope.given.get(key.name);
        let unmet = |key: &Key| key.unmet(|selector| scope.choice(selector));
        // One name can have several meanings, of which at most one applies.
        let applies = |name: &str| keys.iter().any(|key| key.name == name && unmet(key).is_none());
        if let Some(unmet) = unmet(key) {
            if let Some((node, selector)) = given.zip(scope.find(unmet.selector))
                && !applies(key.name)
            {
                let lacks = |it: &&Key| {
                    it.absent == Absent::Required
                        && it.conditions.iter().flatten().any(|own| own.selector == unmet.selector)
                        && it.rival.is_none()
                        && it.unmet(|selector| scope.choice(selector)).is_none()
                        && scope.given.get(it.name).is_none()
                };
                let lacking = keys.iter().find(lacks).map(|it| it.name);
                self.drop_unused(&scope.path_of(key.name), node, (unmet, selector), lacking)?;
            }
            return Ok(None);
        }
        let rival = key.rival.filter(|name| applies(name));
        match (given, rival.and_then(|name| Some((name, scope.given.get(name)?)))) {
            (Some(node), Some((name, rival))) if node.origin.layer == rival.origin.layer => {
                let cause = format!("`{}` and `{name}` exclude each other", key.name);
                Err(node.error(cause).help("keep one of them".to_owned()))
            }
            (_, Some((_, rival))) => {
                Ok(given.filter(|node| node.origin.layer > rival.origin.layer).cloned())
            }
            (Some(node), None) => Ok(Some(node.clone())),
            (None, None) => self.default(key, scope),
        }
    }

    /// A key that the selector's choice does not use may go only if it was inherited. The user may
    /// have meant one that is `lacking`.
    fn drop_unused(
        &mut self,
        path: &str,
        node: &Node,
        (unmet, selector): (Condition, &Node),
        lacking: Option<&str>,
    ) -> Result<(), Error> {
        if node.origin.implied || node.origin.layer < selector.origin.layer {
            return Ok(());
        }
        let choice = selector.word().unwrap_or("false");
        let cause = format!("{} has no effect with {} = {choice}", quoted(path), unmet.selector);
        if !MAIN_SELECTORS.contains(&unmet.selector) {
            self.warnings.push(cause);
            return Ok(());
        }
        let own = lacking.map_or("remove it".into(), |key| format!("remove it and give `{key}`"));
        Err(node.error(cause).help(match unmet.except {
            true => format!("{own}, or choose another {}", unmet.selector),
            false => format!("{own}, or set {} to {}", unmet.selector, unmet.choices.join(" or ")),
        }))
    }

    fn default(&mut self, key: &Key, scope: &Scope<'_>) -> Result<Option<Node>, Error> {
        let origin =
            Origin { implied: true, layer: super::Layer::File, ..scope.given.origin.clone() };
        let switched_off = scope.given.table().and_then(|table| table.get(key.name));
        let text = match key.absent {
            _ if switched_off.is_some() && matches!(key.kind, Type::Flag) => {
                return Ok(switched_off.cloned());
            }
            Absent::Nothing | Absent::Unsaid(_) => return Ok(None),
            Absent::Required => {
                return Err(scope.lacks(key.name, format!("give {}", in_words(key.kind))));
            }
            Absent::Value(text) => text,
            Absent::By(selector, special, otherwise) => {
                let choice = scope.choice(selector);
                special
                    .iter()
                    .find(|(case, _)| Some(*case) == choice)
                    .map_or(otherwise, |(_, text)| text)
            }
            Absent::Computed(_, computed) => {
                return Ok(defaults::compute(computed, scope)?.map(|text| match key.kind {
                    Type::Count(..) => Node::literal(&text, origin),
                    _ => Node { value: Value::Text(text), origin },
                }));
            }
        };
        if switched_off.is_some() && key.name == "retry" {
            let path = scope.path_of(key.name);
            self.warnings.push(format!(
                "`{path} = false` restores the default retries; for none, set max_retries = 0"
            ));
        }
        Ok(Some(Node::literal(text, origin)))
    }

    fn value(
        &mut self,
        name: &str,
        kind: Type,
        node: &Node,
        scope: &Scope<'_>,
    ) -> Result<Both, Error> {
        let path = scope.path_of(name);
        self.warnings.extend(thousands::in_key(&path, kind, node));
        match (kind, &node.value) {
            (Type::Table(keys), Value::Table(_) | Value::Flag(true))
            | (Type::RateOr(keys), Value::Table(_)) => self.table(node, keys, &path, Some(scope)),
            (Type::Named(keys), Value::Table(entries)) => {
                self.named(node, entries, keys, &path, scope)
            }
            (Type::Delay, _) => {
                self.distribution((Delay::keys(), Type::Duration), name, node, scope)
            }
            (Type::Costs, _) => {
                self.distribution((Costs::keys(), Type::Amount(0.0)), name, node, scope)
            }
            (Type::Weights, Value::Table(_)) => weights(node),
            (Type::Points, Value::Table(_)) => points(node, &path, &mut self.warnings),
            (Type::Partial, Value::Table(_)) => Ok((without_removed(node), values::table([]))),
            (Type::Table(_) | Type::Named(_) | Type::Weights | Type::Points | Type::Partial, _) => {
                Err(node.error(format!("{}: expected {}", quoted(name), in_words(kind))).help(
                    match kind {
                        Type::Named(_) => Some(format!(
                            "write [{path}.NAME], with single brackets and a name of your choice"
                        )),
                        _ => None,
                    },
                ))
            }
            (Type::List(item), _) => {
                let each = |node: &Node| self.value(name, *item, node, scope);
                let (written, plain): (Vec<_>, _) =
                    items(node).iter().map(each).collect::<Result<_, _>>()?;
                Ok((node.with(Value::List(written)), Plain::Array(plain)))
            }
            (Type::Name(sections), _) => {
                Ok((node.clone(), reference(name, sections, node, scope)?))
            }
            _ => Ok((node.clone(), scalar(name, kind, node)?)),
        }
    }

    fn named(
        &mut self,
        section: &Node,
        entries: &Table,
        keys: Keys,
        path: &str,
        scope: &Scope<'_>,
    ) -> Result<Both, Error> {
        if entries.len() > MOST_ENTRIES {
            return Err(section.error(format!("`{path}` has more than {MOST_ENTRIES} entries")));
        }
        let (mut written, mut plain) = (Table::new(), Vec::new());
        for (name, node) in entries.iter().filter(|(_, node)| node.value != Value::Removed) {
            // A slip in a name would otherwise add an entry where one was to be changed.
            let inherited =
                entries.iter().filter(|(_, other)| other.origin.layer < node.origin.layer);
            let meant = nearest(name, inherited.map(|(name, _)| name.as_str()));
            let help = meant.map(|meant| format!("did you mean {path}.{meant}?"));
            check_entry(name, node, path).map_err(|error| error.help(help.clone()))?;
            let path = format!("{path}.{name}");
            let (entry, mut value) = self
                .table(node, keys, &path, Some(scope))
                .map_err(|error| error.help(help.clone()))?;
            if node.origin.layer == super::Layer::Set {
                self.warnings.extend(help.map(|help| format!("--set adds a new `{path}`; {help}")));
            }
            value.as_table_mut().map(|table| table.insert("name".into(), name.as_str().into()));
            written.insert(name.clone(), entry);
            plain.push(value);
        }
        Ok((section.with(Value::Table(written)), Plain::Array(plain)))
    }

    /// The keys of `percentiles` are too many to list, so they are taken out and read here.
    fn distribution(
        &mut self,
        (keys, unit): (Keys, Type),
        name: &str,
        node: &Node,
        scope: &Scope<'_>,
    ) -> Result<Both, Error> {
        if node.table().is_none() {
            let constant = [("kind", "constant".into()), ("value", scalar(name, unit, node)?)];
            return Ok((node.clone(), values::table(constant)));
        }
        let path = &scope.path_of(name);
        let kind = node.get("kind");
        let listed = kind.and_then(Node::word) == Some("percentiles");
        let (mut rest, mut points) = (Table::new(), Vec::new());
        for (key, value) in node.entries() {
            let inherited = kind.is_some_and(|kind| value.origin.layer < kind.origin.layer);
            match percentile(key) {
                Some(quantile) if listed => points.push((quantile, key, value)),
                Some(_) if inherited && key != "p99" => {}
                _ => drop(rest.insert(key.to_owned(), value.clone())),
            }
        }
        let (mut written, mut plain) =
            self.table(&node.with(Value::Table(rest)), keys, path, Some(scope))?;
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let doubt = |&(_, key, value): &(f64, &str, &Node)| {
            thousands::in_key(&format!("{path}.{key}"), unit, value)
        };
        self.warnings.extend(points.iter().filter_map(doubt));
        let point = |&(quantile, key, value): &(f64, &str, &Node)| {
            written.table_mut().map(|table| table.insert(key.to_owned(), value.clone()));
            Ok(Plain::Array(vec![quantile.into(), scalar(key, unit, value)?]))
        };
        let points = points.iter().map(point).collect::<Result<Vec<_>, Error>>()?;
        plain.as_table_mut().map(|table| table.insert("points".into(), Plain::Array(points)));
        Ok((written, plain))
    }
}

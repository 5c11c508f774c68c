//! What was modelled, in words. It is read from the stored scenario, which every release has kept.

use toml::{Table, Value};

use super::words::{self, counted, plain};
use crate::results::ResultSet;
use crate::time::Span;

/// Of one variant.
const MOST_CHANGES: usize = 6;
const MOST_VARIANTS: usize = 24;
/// They say most of a change, since the keys beside them follow from them.
const SELECTORS: [&str; 5] = ["preset", "schedule", "kind", "backoff", "order"];

/// The baseline with every default filled in, and what each variant changes of it.
pub(super) struct Design(Value);

/// A table of the scenario.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a>(&'a Value);

impl<'a> Keys<'a> {
    pub(super) fn at(self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.0, |own, key| own.get(key)).map(Self)
    }

    pub(super) fn entries(self, path: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let table = self.at(path).and_then(|own| own.0.as_table());
        table.into_iter().flatten().map(|(name, value)| (name.as_str(), Self(value)))
    }

    /// A value as it is written, or a distribution in short.
    pub(super) fn text(self, path: &str) -> Option<String> {
        self.at(path).map(|own| spelled(own.0))
    }

    /// Unless it is this one, which goes without saying.
    pub(super) fn unless(self, path: &str, usual: &str) -> Option<String> {
        self.text(path).filter(|text| text != usual)
    }

    pub(super) fn count(self, path: &str) -> Option<f64> {
        self.at(path)?.0.as_integer().map(|count| count as f64)
    }
}

fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) if *text == Span::LONGEST.to_string() => "no limit".into(),
        Value::String(text) => plain(text),
        Value::Integer(count) if count.unsigned_abs() >= 10_000 => words::number(*count as f64),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(spelled).collect::<Vec<_>>().join(", "))
        }
        Value::Table(table) => {
            let part = |(key, value): (&String, &Value)| {
                if key == "kind" {
                    spelled(value)
                } else {
                    format!("{} {}", plain(key), spelled(value))
                }
            };
            table.iter().map(part).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

impl Design {
    pub(super) fn of(results: &ResultSet) -> Self {
        Self(results.scenario.parse::<Table>().unwrap_or_default().into())
    }

    pub(super) fn keys(&self) -> Keys<'_> {
        Keys(&self.0)
    }

    /// "The baseline has 10 replications of 4m, from seed 1."
    pub(super) fn runs(&self) -> Option<String> {
        let keys = self.keys();
        let warmup = keys
            .unless("warmup", "0s")
            .map(|own| format!(", of which the first {own} is not measured"))
            .unwrap_or_default();
        let replications = counted(keys.count("replications")?, "replication");
        Some(format!(
            "The baseline has {replications} of {}{warmup}, from seed {}.",
            keys.text("duration")?,
            keys.text("seed")?
        ))
    }

    /// Each event's name, and what it does.
    pub(super) fn events(&self) -> Vec<(String, String)> {
        let event = |(name, own): (&str, Keys<'_>)| {
            let target = ["source", "queue", "controller", "fleet"]
                .into_iter()
                .find_map(|key| own.text(key));
            let details = [
                own.unless("mode", "error"),
                own.text("factor").map(|it| format!("× {it}")),
                own.unless("share", "100%"),
                own.unless("over", "0s").map(|it| format!("over {it}")),
            ];
            let amounts = ["error_rate", "nodes_down", "workers", "nodes", "consumers", "state"]
                .map(|key| Some(format!("{key} {}", own.text(key)?)));
            let set = own.at("set").map(|set| self.changes_in_words(set.0));
            let details: Vec<String> =
                details.into_iter().chain(amounts).chain([set]).flatten().collect();
            let parts = [
                own.text("kind"),
                target.map(|it| format!("of {it}")),
                (!details.is_empty()).then(|| format!("({})", details.join(", "))),
                own.text("at").map(|it| format!("at {it}")),
                own.text("lasts").map(|it| format!("for {it}")),
                own.text("every").map(|it| format!("every {it}")),
            ];
            (plain(name), parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
        };
        self.keys().entries("event").take(MOST_VARIANTS).map(event).collect()
    }

    /// Each variant's name, and what it changes. None where the names say that themselves.
    pub(super) fn variants(&self, results: &ResultSet) -> Vec<(String, String)> {
        let is_told =
            |name: &str| !name.contains('=') && results.variants.iter().any(|own| own.name == name);
        let own =
            self.keys().entries("variant").filter(|(name, _)| is_told(name)).take(MOST_VARIANTS);
        own.map(|(name, changes)| (plain(name), self.changes_in_words(changes.0))).collect()
    }

    fn changes_in_words(&self, changes: &Value) -> String {
        let mut leaves = Vec::new();
        collect(changes, Vec::new(), &mut leaves);
        let old = |path: &[&str]| path.iter().try_fold(&self.0, |own, key| own.get(*key));
        // What a new selector takes away with it is no news.
        let selected: Vec<Vec<&str>> = leaves
            .iter()
            .filter(|(path, _)| is_selector(path))
            .map(|(path, _)| path[..path.len() - 1].to_vec())
            .collect();
        leaves.retain(|(path, value)| {
            value.as_bool() != Some(false)
                || old(path).is_some_and(Value::is_bool)
                || !selected.iter().any(|own| own[..] == path[..path.len() - 1])
                || old(path).is_some_and(Value::is_table)
        });
        leaves.sort_by_key(|(path, _)| !is_selector(path));
        // The table that they are all in is named once.
        let first =
            leaves.first().filter(|_| leaves.len() > 1).map_or(&[][..], |(path, _)| &path[..]);
        let is_shared = |length: &usize| {
            leaves
                .iter()
                .all(|(path, _)| path.len() > *length && path.starts_with(&first[..*length]))
        };
        let shared = &first[..(2..first.len()).rfind(is_shared).unwrap_or(0)];
        let change = |(path, value): &(Vec<&str>, &Value)| {
            let name = plain(&path[shared.len().max(usize::from(path.len() > 2))..].join("."));
            match old(path) {
                Some(old) if value.as_bool() == Some(false) && !old.is_bool() => {
                    format!("no {name}")
                }
                Some(old) => format!("{name} {} → {}", spelled(old), spelled(value)),
                None => format!("{name} {}", spelled(value)),
            }
        };
        let mut told: Vec<String> =
            leaves.iter().take(MOST_CHANGES).map(|own| words::shorten(&change(own), 120)).collect();
        told.extend(
            (leaves.len() > MOST_CHANGES)
                .then(|| format!("and {} more", leaves.len() - MOST_CHANGES)),
        );
        match shared {
            _ if told.is_empty() => "nothing".into(),
            [] => told.join("; "),
            [_, table @ ..] => format!("in {}: {}", plain(&table.join(".")), told.join("; ")),
        }
    }
}

fn is_selector(path: &[&str]) -> bool {
    path.last().is_some_and(|key| SELECTORS.contains(key))
}

fn collect<'a>(value: &'a Value, path: Vec<&'a str>, leaves: &mut Vec<(Vec<&'a str>, &'a Value)>) {
    match value.as_table() {
        Some(table) => table
            .iter()
            .for_each(|(key, inner)| collect(inner, [&path[..], &[key]].concat(), leaves)),
        None if path.is_empty() => {}
        None => leaves.push((path, value)),
    }
}

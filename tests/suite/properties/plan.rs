//! A scenario as a list of keys, which a check can read and change.

use crate::support::repository;

/// Where the logs and inventories are that a plan calls `INPUTS`.
pub(super) const INPUTS: &str = "tests/suite/properties/inputs";

/// Dotted keys with their values as TOML writes them, in the order of the file.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Plan(pub(super) Vec<(String, String)>);

/// Whether `key` is `table` or lies in it.
fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Plan {
    /// From lines such as `source.api: nodes = 2; workers = 1`.
    pub(super) fn of(lines: &str) -> Self {
        let mut keys = Vec::new();
        for (table, settings) in lines.lines().filter_map(|line| line.split_once(':')) {
            for (key, value) in settings.split(';').filter_map(|one| one.split_once('=')) {
                let key = format!("{}.{}", table.trim(), key.trim());
                keys.push((key.trim_start_matches('.').to_owned(), value.trim().to_owned()));
            }
        }
        Self(keys)
    }

    /// Without its quotes.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.trim_matches('\''))
    }

    pub(super) fn has(&self, table: &str) -> bool {
        self.0.iter().any(|(key, _)| is_within(key, table))
    }

    /// Adds the keys that it lacks. Did the two agree on the others?
    pub(super) fn absorb(&mut self, other: Self) -> bool {
        let mut agreed = true;
        for (key, value) in other.0 {
            match self.0.iter().find(|(own, _)| *own == key) {
                Some((_, own)) => agreed &= *own == value,
                None => self.0.push((key, value)),
            }
        }
        agreed
    }

    pub(super) fn text(&self) -> String {
        self.text_with_inputs_in(&repository(INPUTS).to_string_lossy())
    }

    pub(super) fn text_with_inputs_in(&self, folder: &str) -> String {
        let mut tables = indexmap::IndexMap::from([(String::new(), String::new())]);
        for (key, value) in &self.0 {
            let (head, key) = match key.splitn(3, '.').collect::<Vec<_>>()[..] {
                [section, name, key] => (format!("\n[{section}.{name}]\n"), key),
                _ => (String::new(), key.as_str()),
            };
            *tables.entry(head).or_default() += &format!("{key} = {value}\n");
        }
        let text: String = tables.into_iter().map(|(head, keys)| head + &keys).collect();
        text.replace("INPUTS", folder)
    }
}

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

fn nanos(text: &str) -> Option<u64> {
    humantime::parse_duration(text).ok().map(|span| span.as_nanos() as u64)
}

impl Plan {
    /// From lines such as `source.api: nodes = 2; workers = 1`.
    pub(super) fn of(lines: &str) -> Self {
        let mut keys = Vec::new();
        for (table, settings) in lines.lines().filter_map(|line| line.split_once(':')) {
            for (key, value) in settings.split(';').filter_map(|one| one.split_once('=')) {
                let key = format!("{}.{}", table.trim(), key.trim());
                keys.push((key.trim_matches('.').to_owned(), value.trim().to_owned()));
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

    pub(super) fn number(&self, key: &str) -> Option<f64> {
        self.get(key).map(|value| value.parse().unwrap_or(f64::INFINITY))
    }

    /// In nanoseconds. None for a distribution too.
    pub(super) fn span(&self, key: &str) -> Option<u64> {
        nanos(self.get(key)?)
    }

    /// So many in so many nanoseconds.
    pub(super) fn rate(&self, key: &str) -> Option<(f64, u64)> {
        let (count, period) = self.get(key)?.split_once('/')?;
        Some((count.parse().ok()?, nanos(period).or(nanos(&format!("1{period}")))?))
    }

    /// The tables that have this key, such as `source.api.call` for `target`. What a change sets is
    /// not among them, and neither is CoDel, whose `target` is no server.
    pub(super) fn tables_with<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let at_first =
            self.0.iter().filter(|(own, _)| !own.contains(".set.") && !own.contains(".codel."));
        at_first.filter_map(move |(own, _)| own.strip_suffix(key)?.strip_suffix('.'))
    }

    /// Whether a `change` event sets this key, something in it, or a table that holds it.
    pub(super) fn changes(&self, key: &str) -> bool {
        let mut set = self.0.iter().filter_map(|(own, _)| own.split_once(".set."));
        set.any(|(_, own)| is_within(own, key) || is_within(key, own))
    }

    pub(super) fn ever_has(&self, key: &str) -> bool {
        self.has(key) || self.changes(key)
    }

    /// The delay to a source or queue, if it is always the same.
    pub(super) fn network(&self, server: &str) -> Option<u64> {
        let key = format!("{server}.network");
        self.span(&key).filter(|_| !self.changes(&key))
    }

    /// The table of the source or queue that a caller calls.
    pub(super) fn target(&self, caller: &str) -> String {
        let name = self.get(&format!("{caller}.target")).unwrap();
        format!("{}.{name}", if name == "q" { "queue" } else { "source" })
    }

    pub(super) fn callers_of<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a str> {
        self.tables_with("target").filter(move |caller| self.target(caller) == server)
    }

    /// The tables of the events of one kind.
    pub(super) fn events<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.tables_with("kind").filter(move |own| self.get(&format!("{own}.kind")) == Some(kind))
    }

    /// Those of them that hit a source or queue.
    pub(super) fn events_at<'a>(
        &'a self,
        kind: &'a str,
        server: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        let (section, name) = server.split_once('.').unwrap();
        self.events(kind).filter(move |event| self.get(&format!("{event}.{section}")) == Some(name))
    }

    pub(super) fn without(&self, table: &str) -> Self {
        Self(self.0.iter().filter(|(key, _)| !is_within(key, table)).cloned().collect())
    }

    /// Without the keys and tables of these names, wherever they are.
    pub(super) fn without_any(&self, names: &str) -> Self {
        let is_named = |key: &str| key.split('.').any(|part| names.split(' ').any(|n| n == part));
        Self(self.0.iter().filter(|(key, _)| !is_named(key)).cloned().collect())
    }

    /// With these keys set, in place or else at the end.
    pub(super) fn with(&self, lines: &str) -> Self {
        let mut plan = self.clone();
        for (key, value) in Self::of(lines).0 {
            match plan.0.iter_mut().find(|(own, _)| *own == key) {
                Some((_, own)) => *own = value,
                None => plan.0.push((key, value)),
            }
        }
        plan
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

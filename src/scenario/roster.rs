//! The names and keys of a fleet's instances. A name is made when it is needed, and never stored.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::input::{Inventory, Keys, Names, Replay};
use super::{Group, MOST_INSTANCES, Plan};
use crate::keys::keys;

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Roster {
        /// An inventory: one name a line, a CSV with `names_column`, Ansible's INI or YAML, or what
        /// `kubectl get` prints.
        _names_file: IgnoredAny = File.optional().instead_of("names"),
        /// The inventory's column of names.
        _names_column: IgnoredAny = Text.optional(),
        /// The inventory's column of tokens or addresses. Fleets share the keys that are named
        /// alike.
        _keys_column: IgnoredAny = Text.optional().instead_of("keys"),
        /// The pattern of instance names: `{random}` is 16 hex digits, fresh in each replication;
        /// `{n}` and `{n:05}` count from 1. With neither, all are clones.
        pattern: Pattern = Text.or("\"{random}\"").instead_of("names_file").named("names"),
        /// Tokens or addresses that the fleet shares. Instance n uses key (n − 1) mod `keys`.
        keys: u32 = Count(1, MOST_INSTANCES).or("1").instead_of("keys_column"),
        pub(super) inventory: Option<Arc<Inventory>> = Derived,
        /// A log whose clients give the first instances their names.
        pub(super) log: Option<Arc<Replay>> = Derived,
        /// The clients of further logs, which come next.
        pub(super) more_clients: Vec<String> = Derived,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Random,
    Number { width: usize },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(Vec<Part>);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = || "a pattern of names takes {random}, {n} and {n:05}".to_owned();
        if text.is_empty() || text.len() > 300 {
            return Err("a pattern of names has 1 to 300 characters".into());
        }
        let mut pieces = text.split('{');
        let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
        for piece in pieces {
            let (field, rest) = piece.split_once('}').ok_or_else(wrong)?;
            let width = field.strip_prefix("n:0").and_then(|width| width.parse().ok());
            parts.push(match (field, width) {
                ("random", _) => Part::Random,
                ("n", _) => Part::Number { width: 0 },
                (_, Some(width @ ..=20)) => Part::Number { width },
                _ => return Err(wrong()),
            });
            parts.push(Part::Text(rest.to_owned()));
        }
        Ok(Self(parts))
    }
}

impl Roster {
    /// The names that a file gives.
    pub(super) fn listed(&self) -> Option<&Names> {
        let inventory = self.inventory.as_ref().map(|inventory| &inventory.names);
        inventory.or_else(|| self.log.as_ref()?.instances.as_ref())
    }

    pub(super) fn is_random(&self) -> bool {
        self.listed().is_none() && self.pattern.0.contains(&Part::Random)
    }

    /// Writes an instance's name. One that is `renamed` gets a random name whatever it had.
    pub(crate) fn name(&self, instance: u32, random: u64, renamed: bool, out: &mut String) {
        out.clear();
        if renamed && !self.is_random() {
            return push_hex(random, out);
        }
        if let Some(names) = self.listed() {
            match (instance as usize).checked_sub(names.len()) {
                None => return out.push_str(names.get(instance as usize)),
                Some(extra) if extra < self.more_clients.len() => {
                    return out.push_str(&self.more_clients[extra]);
                }
                Some(_) => {}
            }
        }
        for part in &self.pattern.0 {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Random => push_hex(random, out),
                Part::Number { width } => _ = write!(out, "{:0width$}", instance + 1),
            }
        }
    }

    fn named_keys(&self) -> Option<&Keys> {
        self.inventory.as_ref()?.keys.as_ref()
    }

    /// The key of an instance, among those of its fleet.
    pub(crate) fn key(&self, instance: u32) -> u32 {
        self.named_keys()
            .map_or_else(|| instance % self.keys, |keys| keys.of_instance[instance as usize])
    }

    pub(crate) fn key_name(&self, instance: u32) -> String {
        let key = self.key(instance);
        self.named_keys()
            .map_or_else(|| key.to_string(), |keys| keys.names.get(key as usize).to_owned())
    }

    /// How many keys the first `size` instances use.
    pub(crate) fn key_count(&self, size: u32) -> u32 {
        let highest = |keys: &Keys| {
            keys.of_instance.iter().take(size as usize).max().map_or(0, |key| key + 1)
        };
        self.named_keys().map_or(self.keys.min(size), highest)
    }
}

/// By hand, since a fleet of millions starts with this and `write!` is several times slower.
fn push_hex(bits: u64, out: &mut String) {
    let digit = |place: usize| b"0123456789abcdef"[(bits >> (60 - 4 * place)) as usize % 16];
    out.push_str(str::from_utf8(&std::array::from_fn::<_, 16, _>(digit)).unwrap_or_default());
}

/// Numbers the keys of these groups from 0. Keys that are named alike get one number.
pub(crate) fn number_keys(
    plan: &Plan,
    groups: impl Iterator<Item = Group>,
) -> (Vec<Vec<u32>>, u32) {
    let (mut named, mut count) = (FxHashMap::<&str, u32>::default(), 0);
    let mut fresh = || {
        count += 1;
        count - 1
    };
    let numbers = groups.map(|group| {
        let Group::Fleet(fleet) = group else { return vec![fresh()] };
        let fleet = &plan.fleets[fleet];
        let keys = 0..fleet.roster.key_count(fleet.size) as usize;
        match fleet.roster.named_keys() {
            Some(own) => keys
                .map(|key| *named.entry(own.names.get(key)).or_insert_with(&mut fresh))
                .collect(),
            None => keys.map(|_| fresh()).collect(),
        }
    });
    (numbers.collect(), count)
}

pub(super) fn count_keys(plan: &Plan, groups: impl Iterator<Item = Group>) -> u64 {
    number_keys(plan, groups).1.into()
}

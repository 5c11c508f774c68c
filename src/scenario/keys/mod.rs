//! Every key of the scenario format, declared once. Checking, defaults, shortened paths, the JSON
//! Schema and `docs/keys.md` all follow from these tables.

mod call;
mod fleet;
mod server;
mod top;

use super::Error;
use super::resolve::Scope;
pub(super) use call::POLICY;
pub(super) use server::DELAY;
pub(super) use top::TOP;

/// The most nodes, consumers or waiting places of a kind that one entity may have.
const MILLION: u32 = 1_000_000;
const ANY: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
pub(super) enum Type {
    Duration,
    /// A duration above zero.
    Interval,
    Rate,
    /// A rate whose count is whole, since its period is a window.
    Quota,
    /// A quota, less than one in a period, or "unlimited".
    QuotaOrUnlimited,
    Share,
    Number(f64, f64),
    Count(u32, u32),
    /// From this count up, or "unlimited".
    CountOrUnlimited(u32),
    Priority,
    Seed,
    Flag,
    Text,
    File,
    Timestamp,
    Choice(&'static [&'static str]),
    Jitter,
    Delay,
    /// The name of an entry in one of these sections.
    Name(&'static [&'static str]),
    List(&'static Type),
    Weights,
    /// Its keys come in groups, so that tables can share some.
    Table(Keys),
    /// Tables under names of the user's choice.
    Named(Keys),
}

pub(super) type Keys = &'static [&'static [Key]];

pub(super) fn each(keys: Keys) -> impl Iterator<Item = &'static Key> {
    keys.iter().copied().flatten()
}

pub(super) type Compute = fn(&Scope<'_>) -> Result<Option<String>, Error>;

/// What holds when a key is left out.
#[derive(Clone, Copy)]
pub(super) enum Absent {
    Nothing,
    Required,
    Value(&'static str),
    /// The value for one choice of a selector, and for the others.
    By(&'static str, &'static [(&'static str, &'static str)], &'static str),
    /// With how the docs put it.
    Computed(&'static str, Compute),
}

/// A key applies only while a selector, in its own table or one around it, has some values.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub(super) selector: &'static str,
    pub(super) choices: &'static [&'static str],
    /// It applies with any choice but these.
    pub(super) except: bool,
}

impl Condition {
    pub(super) fn holds(&self, choice: Option<&str>) -> bool {
        choice.is_some_and(|choice| self.choices.contains(&choice)) != self.except
    }
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) kind: Type,
    pub(super) about: &'static str,
    pub(super) absent: Absent,
    pub(super) conditions: [Option<Condition>; 2],
    /// Another key that stands in for this one: of the two, the one set later is kept.
    pub(super) rival: Option<&'static str>,
}

const fn key(name: &'static str, kind: Type, about: &'static str) -> Key {
    Key { name, kind, about, absent: Absent::Nothing, conditions: [None; 2], rival: None }
}

impl Key {
    const fn or(self, value: &'static str) -> Self {
        Self { absent: Absent::Value(value), ..self }
    }

    const fn or_by(
        self,
        selector: &'static str,
        special: &'static [(&'static str, &'static str)],
        otherwise: &'static str,
    ) -> Self {
        Self { absent: Absent::By(selector, special, otherwise), ..self }
    }

    const fn or_else(self, in_words: &'static str, compute: Compute) -> Self {
        Self { absent: Absent::Computed(in_words, compute), ..self }
    }

    const fn required(self) -> Self {
        Self { absent: Absent::Required, ..self }
    }

    const fn with(self, selector: &'static str, choices: &'static [&'static str]) -> Self {
        self.provided(Condition { selector, choices, except: false })
    }

    const fn unless(self, selector: &'static str, choices: &'static [&'static str]) -> Self {
        self.provided(Condition { selector, choices, except: true })
    }

    const fn provided(self, condition: Condition) -> Self {
        Self { conditions: [Some(condition), self.conditions[0]], ..self }
    }

    const fn instead_of(self, rival: &'static str) -> Self {
        Self { rival: Some(rival), ..self }
    }

    /// The first condition that does not hold, given the value of each selector.
    pub(super) fn unmet<'a>(&self, choice: impl Fn(&str) -> Option<&'a str>) -> Option<Condition> {
        self.conditions.into_iter().flatten().find(|rule| !rule.holds(choice(rule.selector)))
    }
}

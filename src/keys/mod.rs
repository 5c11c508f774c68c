//! What a key of the scenario format is. Each is declared once, by [`keys!`], beside the rule that
//! it sets. Checking, defaults, shortened paths, the JSON Schema and `docs/keys.md` follow.

mod declare;
mod row;
#[cfg(test)]
mod tests;

pub(crate) use declare::{
    Declared, Derived, Field, Supplied, arrange, choices, deserialize, flatten, keys, tagged, value,
};
pub(crate) use row::Row;

/// The most nodes, consumers or waiting places of a kind that one entity may have.
pub(crate) const MILLION: u32 = 1_000_000;
pub(crate) const ANY: u32 = u32::MAX - 1;

/// The keys of a table, in the order in which they are resolved and printed.
pub(crate) type Keys = &'static [Key];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) kind: Type,
    pub(crate) about: &'static str,
    pub(crate) absent: Absent,
    /// The narrowest first.
    pub(crate) conditions: [Option<Condition>; 3],
    /// Another key that stands in for this one: of the two, the one set later is kept.
    pub(crate) rival: Option<&'static str>,
    /// The key that it goes before, if it does not stay where it is declared.
    before: Option<&'static str>,
}

impl Key {
    /// The first condition that does not hold, given the value of each selector.
    pub(crate) fn unmet<'a>(&self, choice: impl Fn(&str) -> Option<&'a str>) -> Option<Condition> {
        self.conditions.into_iter().flatten().find(|rule| !rule.holds(choice(rule.selector)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Duration,
    DurationOrUnlimited,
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
    /// A duration, or a share.
    TickJitter,
    Delay,
    /// A cost from this much up.
    Amount(f64),
    /// An amount, or a distribution of amounts.
    Costs,
    /// A rate, or a table of these keys.
    RateOr(Keys),
    /// Rates by the time at which they hold.
    Points,
    /// Part of a scenario. It is checked once it is merged over the rest.
    Partial,
    /// The name of an entry in one of these sections.
    Name(&'static [&'static str]),
    List(&'static Type),
    Weights,
    Table(Keys),
    /// Tables under names of the user's choice.
    Named(Keys),
}

/// What holds when a key is left out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Absent {
    Nothing,
    Required,
    Value(&'static str),
    /// The field's `Default`, spelled so. A scenario that is written out leaves it unsaid.
    Unsaid(&'static str),
    /// The value for one choice of a selector, and for the others.
    By(&'static str, &'static [(&'static str, &'static str)], &'static str),
    /// With how the docs put it.
    Computed(&'static str, Computed),
}

/// A default that depends on the rest of the scenario. `scenario::defaults` works it out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Computed {
    /// The value of an earlier key of the same table.
    SameAs(&'static str),
    FileName,
    OwnName,
    LogStart,
    LogLength,
    RoundStep,
    FleetSize,
    TimeSpread,
    StaleAfter,
    OnlyFleet,
    OnlyTarget,
    OnlyPoisson,
    EventSource,
    EventQueue,
}

/// A key applies only while a selector, in its own table or one around it, has some values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Condition {
    pub(crate) selector: &'static str,
    pub(crate) choices: &'static [&'static str],
    /// It applies with any choice but these.
    pub(crate) except: bool,
}

impl Condition {
    fn holds(&self, choice: Option<&str>) -> bool {
        choice.is_some_and(|choice| self.choices.contains(&choice)) != self.except
    }
}

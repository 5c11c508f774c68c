//! The words of a declaration: a type, then its default, then any conditions.

use super::{Absent, Computed, Condition, Key, Type};

type Words = &'static [&'static str];

/// A key as it is declared. Unless it `ALWAYS` has a value, its field needs a `Default`.
pub(crate) struct Row<const ALWAYS: bool = true>(pub(super) Key);

impl Type {
    const fn row<const ALWAYS: bool>(self, absent: Absent) -> Row<ALWAYS> {
        let (kind, conditions) = (self, [None; 3]);
        Row(Key { name: "", kind, about: "", absent, conditions, rival: None, before: None })
    }

    pub(crate) const fn optional(self) -> Row<false> {
        self.row(Absent::Nothing)
    }

    pub(crate) const fn required(self) -> Row {
        self.row(Absent::Required)
    }

    pub(crate) const fn or(self, value: &'static str) -> Row {
        self.row(Absent::Value(value))
    }

    /// For a feature that most scenarios have no use for, so that they print and store nothing of it.
    pub(crate) const fn or_unsaid(self, value: &'static str) -> Row<false> {
        self.row(Absent::Unsaid(value))
    }

    pub(crate) const fn or_by(
        self,
        selector: &'static str,
        special: &'static [(&'static str, &'static str)],
        otherwise: &'static str,
    ) -> Row {
        self.row(Absent::By(selector, special, otherwise))
    }

    pub(crate) const fn or_else(self, in_words: &'static str, computed: Computed) -> Row {
        self.row(Absent::Computed(in_words, computed))
    }
}

impl<const ALWAYS: bool> Row<ALWAYS> {
    pub(crate) const fn with(self, selector: &'static str, choices: Words) -> Row<false> {
        self.provided(Condition { selector, choices, except: false })
    }

    pub(crate) const fn unless(self, selector: &'static str, choices: Words) -> Row<false> {
        self.provided(Condition { selector, choices, except: true })
    }

    const fn provided(self, condition: Condition) -> Row<false> {
        let [first, second, _] = self.0.conditions;
        Row(Key { conditions: [Some(condition), first, second], ..self.0 })
    }

    pub(crate) const fn instead_of(self, rival: &'static str) -> Row<false> {
        Row(Key { rival: Some(rival), ..self.0 })
    }

    /// For a key that is not called what its field is.
    pub(crate) const fn named(self, name: &'static str) -> Self {
        Self(Key { name, ..self.0 })
    }

    /// In place of a doc comment, for a row that several variants share.
    pub(crate) const fn about(self, about: &'static str) -> Self {
        Self(Key { about, ..self.0 })
    }

    /// Moves it before another key, in any table that has both.
    pub(crate) const fn before(self, other: &'static str) -> Self {
        Self(Key { before: Some(other), ..self.0 })
    }

    /// Completed from its field. A leading `_` marks a key that is read before there is a plan.
    pub(crate) fn key(&self, field: &'static str, doc: &'static str) -> Key {
        let own_or = |own: &'static str, other| if own.is_empty() { other } else { own };
        let name = own_or(self.0.name, field.trim_start_matches('_'));
        Key { name, about: own_or(self.0.about, doc.trim()), ..self.0 }
    }
}

//! Whether a failed attempt is tried again, and after how long.

use serde::Deserialize;

use super::backoff::{Backoff, Progress};
use super::budget::Budget;
use super::hints::HintPolicy;
use crate::keys::{Type, choices, keys};
use crate::outcome::Failure;
use crate::time::Span;

/// A count of retries, workers or the like that has no bound.
pub(crate) const UNLIMITED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Trigger {
    RefusedWithHint,
    #[serde(untagged)]
    Any(Failure),
}

const FAILURES: Type = Type::List(&Type::Choice(&[
    "refused",
    "refused-with-hint",
    "error",
    "glitch",
    "fatal",
    "timeout",
    "unreachable",
    "conflict",
]));

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<Trigger>")]
pub(crate) struct Triggers {
    /// A bit for each kind of failure.
    failures: u8,
    hinted: bool,
}

impl From<Vec<Trigger>> for Triggers {
    fn from(all: Vec<Trigger>) -> Self {
        let bit = |it: &Trigger| if let Trigger::Any(kind) = it { 1 << *kind as u8 } else { 0 };
        let failures = all.iter().fold(0, |bits, it| bits | bit(it));
        Self { failures, hinted: all.contains(&Trigger::RefusedWithHint) }
    }
}

impl Triggers {
    fn cover(&self, failure: Failure, hinted: bool) -> bool {
        self.failures >> failure as u8 & 1 == 1 || hinted && self.hinted
    }
}

choices! {
    /// Where a retry goes, against the node that just failed.
    #[derive(Default)]
    pub(crate) enum NodeChoice { #[default] "other" => Other, "same" => Same, "any" => Any }
}

keys! {
    /// The default never retries.
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Retry {
        pub(crate) backoff: Backoff = flatten::<Backoff>(),
        /// Retries in one cycle, the first attempt not counted.
        pub(crate) max_retries: u32 = CountOrUnlimited(0).or_by("schedule", &[("replay", "0")], "3")
            .unless("schedule", &["stream"]),
        /// The failures that are retried. Any other ends the cycle.
        on: Triggers = FAILURES
            .or(r#"["refused", "error", "glitch", "timeout", "unreachable", "conflict"]"#)
            .unless("schedule", &["stream"]),
        /// The failures that are retried with no wait.
        at_once_on: Triggers = FAILURES.or("[]"),
        pub(crate) hints: HintPolicy = flatten::<HintPolicy>(),
        /// No retry once the cycle is older than this, judged before the wait.
        pub(crate) max_duration: Option<Span> = Duration.optional().unless("schedule", &["stream"]),
        /// No retry that would start when the cycle is older than this.
        pub(crate) max_elapsed: Option<Span> = Duration.optional().unless("schedule", &["stream"]),
        /// Only one attempt when working for a retry or a backup from further up the chain.
        pub(crate) chain_stop: bool = Flag.or("false").unless("schedule", &["stream"]),
        /// No retry that could not start before the deadline passed down.
        pub(crate) deadline_stop: bool = Flag.or("false").unless("schedule", &["stream"]),
        /// Where a retry or a backup goes, against the node of the attempt before.
        pub(crate) node: NodeChoice = Choice(NodeChoice::NAMES).or("other"),
        /// Tries at once on `unreachable`, inside one attempt and its timeout, spending no budget.
        pub(crate) connect_tries: u32 = Count(1, 100).or("1"),
        /// Bounds the retries and backups of each caller across its cycles.
        pub(crate) budget: Option<Budget> =
            Table(Budget::keys()).optional().unless("schedule", &["stream"]),
    }
}

/// The rule that set a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    AtOnce,
    Backoff,
    NotBefore,
}

impl Retry {
    /// The same waits, for a stream, which never gives up.
    pub(crate) fn endless(self) -> Self {
        use Failure::*;
        let on = [Refused, Error, Glitch, Fatal, Timeout, Unreachable, Conflict].map(Trigger::Any);
        Self { max_retries: UNLIMITED, on: on.to_vec().into(), hints: self.hints.endless(), ..self }
    }

    pub(crate) fn covers(&self, failure: Failure, hinted: bool) -> bool {
        self.on.cover(failure, hinted) || self.at_once_on.cover(failure, hinted)
    }

    pub(crate) fn is_at_once(&self, failure: Failure, hinted: bool) -> bool {
        self.at_once_on.cover(failure, hinted)
    }

    /// Whether a hint decides if a refusal is retried, or retried at once.
    pub(crate) fn asks_for_hint(&self) -> bool {
        let differs = |rule: fn(&Self, Failure, bool) -> bool| {
            rule(self, Failure::Refused, true) != rule(self, Failure::Refused, false)
        };
        self.max_retries > 0 && (differs(Self::covers) || differs(Self::is_at_once))
    }

    /// Whether it has no bound to speak of.
    pub(crate) fn is_endless(&self) -> bool {
        self.max_retries > 1000
    }

    pub(crate) fn has_retries_after(&self, attempts: u32) -> bool {
        attempts <= self.max_retries || self.max_retries == UNLIMITED
    }

    pub(crate) fn wait(
        &self,
        failure: Failure,
        hint: Option<Span>,
        progress: &mut Progress,
        random: f64,
    ) -> (Span, Rule) {
        if self.is_at_once(failure, hint.is_some()) {
            progress.advance(progress.previous);
            return (Span::ZERO, Rule::AtOnce);
        }
        let refused = failure == Failure::Refused;
        let hinted = if refused { self.hints.wait(hint, random) } else { None };
        match (hinted, self.hints.hint_over_backoff) {
            (None, _) => (self.backoff.next(progress, refused, random), Rule::Backoff),
            (Some(wait), None) => {
                self.hints.note(self.backoff.after_hint(wait, *progress, random), progress);
                (wait, Rule::NotBefore)
            }
            (Some(wait), Some(most)) => {
                let least = self.backoff.next(progress, refused, random);
                let rule = if wait > least { Rule::NotBefore } else { Rule::Backoff };
                (wait.clamp(least, least + most), rule)
            }
        }
    }
}

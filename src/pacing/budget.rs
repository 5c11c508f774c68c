//! Retry budgets: what a caller's recent history lets it retry.

use serde::Deserialize;

use super::window::RollingCounts;
use crate::keys::{Row, Type, choices, keys};
use crate::outcome::{Failure, Outcome};
use crate::time::{Span, Time};

/// Kitex's retry breaker looks at 10 s in 100 buckets, once it has 10 samples.
const BUCKET: Span = Span::millis(100);
const BUCKETS: u32 = 100;
pub(crate) const WINDOW: Span = Span(BUCKET.0 * BUCKETS as u64);
pub(crate) const MIN_SAMPLES: u32 = 10;

const AMOUNT: Type = Type::Number(0.0, 1e6);
const LIMIT: Row<false> = Type::Share.or("10%").unless("kind", &["tokens", "concurrent"]).about(
    "No retry while this share of attempts failed as a breaker counts failures (`error-rate`), or \
     of those sent were retries (`share`). It is asked before the wait.",
);

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) enum Budget {
        /// Kitex's two, over the last 10 s and from 10 attempts up; a store of tokens; or Envoy's
        /// cap on concurrent retries.
        kind = Choice(Self::NAMES).required();
        /// No retry while this share of recent attempts failed.
        "error-rate" => ErrorRate { limit: f64 = LIMIT },
        /// No retry while this share of recent attempts were retries.
        "share" => Share { limit: f64 = LIMIT },
        "tokens" => Tokens(Tokens),
        "concurrent" => Concurrent {
            /// A retry holds one of so many places, from the decision to retry until its attempt ends.
            max: u32 = Count(1, MILLION).or("3"),
        },
    }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Tokens {
        /// `retries` (AWS): a retry needs its cost, and gets it back if it succeeds. `failures`
        /// (gRPC): each retryable failure costs, and a retry needs more than half of `size`.
        charge: Charge = Choice(Charge::NAMES).or("retries"),
        /// The tokens at the start, and the most.
        size: Thousandths = AMOUNT.or_by("charge", &[("failures", "10")], "500"),
        /// What a retry or a failure costs.
        cost: Thousandths = AMOUNT.or_by("charge", &[("failures", "1")], "5"),
        /// The cost after a refusal, if it differs.
        refused_cost: Option<Thousandths> = AMOUNT.optional(),
        /// The cost after a timeout, if it differs.
        timeout_cost: Option<Thousandths> = AMOUNT.optional(),
        /// What a success that cost nothing gives back.
        refund: Thousandths = AMOUNT.or_by("charge", &[("failures", "0.1")], "1"),
    }
}

choices! {
    enum Charge {
        /// AWS: a retry needs its cost, and gets it back if it succeeds.
        "retries" => Retries,
        /// gRPC: every retryable failure costs, and retries need more than half of the tokens.
        "failures" => Failures,
    }
}

/// Of a token: ten refunds of 0.1 must make exactly one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "f64")]
pub(crate) struct Thousandths(u32);

impl From<f64> for Thousandths {
    fn from(tokens: f64) -> Self {
        Self((tokens * 1000.0).round() as u32)
    }
}

/// One caller's standing with its budget. The default is a full one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    window: RollingCounts,
    /// Tokens, and places of `concurrent`. They are apart, since after a change of kind older cycles
    /// still follow the old one.
    spent: u32,
    places: u32,
}

impl Account {
    /// But for the places that retries still hold.
    pub(crate) fn start_afresh(&mut self) {
        *self = Self { places: self.places, ..Self::default() };
    }

    /// For [`read_ahead`](crate::prefetch::read_ahead).
    pub(crate) fn touch(&self) -> u64 {
        self.spent.into()
    }

    fn window(&mut self, now: Time) -> &mut RollingCounts {
        self.window.slide(now.0 / BUCKET.0, BUCKETS);
        &mut self.window
    }
}

impl Tokens {
    fn cost(&self, failure: Option<Failure>) -> Thousandths {
        let special = match failure {
            Some(Failure::Refused) => self.refused_cost,
            Some(Failure::Timeout) => self.timeout_cost,
            _ => None,
        };
        special.unwrap_or(self.cost)
    }
}

impl Budget {
    /// The most failures that it takes to empty a store of tokens.
    #[cfg(feature = "cli")]
    pub(super) fn failures_to_spend(&self) -> Option<u32> {
        let Self::Tokens(own) = self else { return None };
        let costs = [Some(own.cost), own.refused_cost, own.timeout_cost].into_iter().flatten();
        costs.filter_map(|cost| own.size.0.checked_div(cost.0)).max()
    }

    /// Notes that a first attempt, or a `repeat` (a retry or a backup), is sent.
    #[cold]
    pub(crate) fn sent(&self, account: &mut Account, now: Time, repeat: bool) {
        if let Self::Share { .. } = self {
            account.window(now).count(repeat);
        }
    }

    /// Notes how an attempt ended; `paid` is what `grant` took for it.
    pub(crate) fn answered(
        &self,
        account: &mut Account,
        now: Time,
        outcome: Outcome,
        retryable: bool,
        paid: Option<Thousandths>,
    ) {
        match self {
            Self::ErrorRate { .. } => account.window(now).count(outcome.is_fault()),
            Self::Tokens(tokens) if outcome.failure.is_none() => {
                account.spent = account.spent.saturating_sub(paid.unwrap_or(tokens.refund).0);
            }
            Self::Tokens(tokens) if retryable && tokens.charge == Charge::Failures => {
                let cost = tokens.cost(outcome.failure);
                account.spent = account.spent.saturating_add(cost.0).min(tokens.size.0);
            }
            Self::Share { .. } | Self::Tokens(_) | Self::Concurrent { .. } => {}
        }
    }

    fn held<'a>(&self, account: &'a mut Account) -> &'a mut u32 {
        if let Self::Concurrent { .. } = self { &mut account.places } else { &mut account.spent }
    }

    /// Gives back what was paid for a retry or a backup that never left.
    pub(crate) fn refund(&self, account: &mut Account, paid: Thousandths) {
        let held = self.held(account);
        *held = held.saturating_sub(paid.0);
    }

    /// An attempt that has left is over, with an answer or without.
    pub(crate) fn ended(&self, account: &mut Account, paid: Option<Thousandths>) {
        if let (Self::Concurrent { .. }, Some(place)) = (self, paid) {
            self.refund(account, place);
        }
    }

    /// Asks for a retry after `failure`, or for a backup. `Ok` holds what was paid, if anything.
    pub(crate) fn grant(
        &self,
        account: &mut Account,
        now: Time,
        failure: Option<Failure>,
    ) -> Result<Option<Thousandths>, Exhausted> {
        let (granted, paid) = match *self {
            Self::ErrorRate { limit } | Self::Share { limit } => {
                (!account.window(now).reaches(limit, MIN_SAMPLES), None)
            }
            Self::Concurrent { max } => (account.places < max, Some(Thousandths(1))),
            Self::Tokens(tokens) if tokens.charge == Charge::Failures => {
                (2 * u64::from(account.spent) < tokens.size.0.into(), None)
            }
            Self::Tokens(tokens) => {
                let cost = tokens.cost(failure);
                (cost.0 <= tokens.size.0.saturating_sub(account.spent), Some(cost))
            }
        };
        if !granted {
            return Err(Exhausted);
        }
        *self.held(account) += paid.unwrap_or_default().0;
        Ok(paid)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exhausted;

//! Rate and concurrency limits. Each kind is a [`Rule`] in a file of its own.

mod concurrency;
mod fixed_window;
mod nginx;
mod sliding_window;
mod token_bucket;

use serde::Deserialize;

use crate::ids::FleetId;
use crate::outcome::Hint;
use crate::random::Key;
use crate::time::{Epoch, Rate, Span, Time};
use concurrency::Concurrency;
pub(crate) use fixed_window::FixedWindow;
use nginx::Nginx;
use sliding_window::SlidingWindow;
use token_bucket::TokenBucket;

/// A limit's answer to one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admit {
        hold: Span,
    },
    /// Asking again before the boundary is of no use.
    Refuse {
        boundary: Time,
    },
}

impl Verdict {
    const ADMIT: Self = Self::Admit { hold: Span::ZERO };

    fn unless(boundary: Option<Time>) -> Self {
        boundary.map_or(Self::ADMIT, |boundary| Self::Refuse { boundary })
    }
}

/// Checking and charging are apart, since a request that one limit refuses is charged to none.
pub(crate) trait Rule {
    /// What it keeps for each scope. The default is a scope that has seen no request.
    type State: Clone + Default;

    fn check(&self, state: &Self::State, now: Time, epoch: Epoch) -> Verdict;
    fn charge(&self, state: &mut Self::State, now: Time, epoch: Epoch);
    /// A request that was charged has been answered.
    fn release(&self, _state: &mut Self::State) {}
    /// What the state holds on the heap.
    fn bytes(_state: &Self::State) -> usize {
        0
    }
}

macro_rules! kinds {
    ($($kind:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
        #[serde(tag = "kind", rename_all = "kebab-case")]
        pub(crate) enum Kind { $($kind($kind),)* }

        /// A rule with its state in every scope.
        #[repr(u8)]
        enum Meter { $($kind($kind, Vec<<$kind as Rule>::State>),)* }

        impl Kind {
            fn meter(self, scopes: usize) -> Meter {
                match self { $(Self::$kind(rule) => Meter::$kind(rule, vec![Default::default(); scopes]),)* }
            }

            pub(crate) fn bytes_per_scope(self) -> usize {
                match self { $(Self::$kind(_) => size_of::<<$kind as Rule>::State>(),)* }
            }
        }

        impl Meter {
            #[inline(always)]
            fn check(&self, scope: usize, now: Time, epoch: Epoch) -> Verdict {
                match self { $(Self::$kind(rule, states) => rule.check(&states[scope], now, epoch),)* }
            }

            /// Gives the bytes by which its state grew.
            #[inline(always)]
            fn charge(&mut self, scope: usize, now: Time, epoch: Epoch) -> usize {
                match self { $(Self::$kind(rule, states) => {
                    let (state, bytes) = (&mut states[scope], <$kind as Rule>::bytes);
                    let before = bytes(state);
                    rule.charge(state, now, epoch);
                    bytes(state) - before
                })* }
            }

            fn release(&mut self, scope: usize) {
                match self { $(Self::$kind(rule, states) => rule.release(&mut states[scope]),)* }
            }
        }
    };
}

kinds!(TokenBucket, FixedWindow, SlidingWindow, Nginx, Concurrency);

impl Kind {
    /// Whether it neither holds a request nor needs to hear of its end.
    pub(crate) fn is_done_on_arrival(self) -> bool {
        match self {
            Self::TokenBucket(_) | Self::FixedWindow(_) | Self::SlidingWindow(_) => true,
            Self::Nginx(nginx) => nginx.nodelay,
            Self::Concurrency(_) => false,
        }
    }

    /// The window of which it logs every request.
    pub(crate) fn logs(self) -> Option<Rate> {
        match self {
            Self::SlidingWindow(SlidingWindow { rate, exact: true }) => Some(rate),
            _ => None,
        }
    }

    /// The rate that one scope admits in the long run.
    pub(crate) fn rate(self) -> Option<Rate> {
        match self {
            Self::TokenBucket(TokenBucket { rate, .. })
            | Self::FixedWindow(FixedWindow { rate, .. })
            | Self::SlidingWindow(SlidingWindow { rate, .. })
            | Self::Nginx(Nginx { rate, .. }) => Some(rate),
            Self::Concurrency(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scope {
    Source,
    Node,
    Key,
    Instance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum HintStyle {
    RetryAfter,
    Reset,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Rounding {
    #[default]
    Up,
    Down,
    Exact,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Limit {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) kind: Kind,
    pub(crate) per: Scope,
    hint: HintStyle,
    #[serde(default)]
    rounding: Rounding,
    #[serde(default)]
    hint_jitter: Span,
    /// The fleets that it applies to; none means every caller.
    pub(crate) fleets: Option<Vec<FleetId>>,
    penalty: Option<Span>,
    #[serde(default)]
    pub(crate) free_unchanged: bool,
}

impl Limit {
    pub(crate) fn hint(&self, boundary: Time, now: Time, epoch: Epoch, key: Key) -> Option<Hint> {
        let boundary = || boundary + key.within(self.hint_jitter);
        let rounded = |span: Span| match self.rounding {
            Rounding::Up => span.ceil_to(Span::SECOND),
            Rounding::Down => span.floor_to(Span::SECOND),
            Rounding::Exact => span,
        };
        match self.hint {
            HintStyle::RetryAfter => Some(Hint::After(rounded(boundary() - now))),
            HintStyle::Reset => Some(Hint::At(epoch.time(rounded(epoch.unix(boundary()))))),
            HintStyle::None => None,
        }
    }

    pub(crate) fn in_words(&self) -> String {
        let rule = match self.kind {
            Kind::Concurrency(Concurrency { max }) => format!("{max} at once"),
            kind => kind.rate().map(|rate| rate.to_string()).unwrap_or_default(),
        };
        match self.per {
            Scope::Source => rule,
            Scope::Node => rule + " per node",
            Scope::Key => rule + " per key",
            Scope::Instance => rule + " per instance",
        }
    }
}

/// A limit at work.
pub(crate) struct Limiter {
    meter: Meter,
    epoch: Epoch,
    penalty: Span,
    /// By scope; empty without a penalty.
    locked_until: Vec<Time>,
    /// What its scopes have come to hold on the heap.
    bytes: usize,
}

impl Limiter {
    pub(crate) fn new(limit: &Limit, scopes: usize, epoch: Epoch) -> Self {
        Self {
            meter: limit.kind.meter(scopes),
            epoch,
            penalty: limit.penalty.unwrap_or_default(),
            locked_until: vec![Time::ZERO; limit.penalty.map_or(0, |_| scopes)],
            bytes: 0,
        }
    }

    /// A refusal starts the penalty, unless one is running.
    #[inline(always)]
    pub(crate) fn check(&mut self, scope: usize, now: Time) -> Verdict {
        let verdict = self.meter.check(scope, now, self.epoch);
        let Some(until) = self.locked_until.get_mut(scope) else { return verdict };
        match verdict {
            Verdict::Admit { .. } if now >= *until => verdict,
            Verdict::Admit { .. } => Verdict::Refuse { boundary: *until },
            Verdict::Refuse { boundary } => {
                if now >= *until {
                    *until = now + self.penalty;
                }
                Verdict::Refuse { boundary: boundary.max(*until) }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn charge(&mut self, scope: usize, now: Time) {
        self.bytes += self.meter.charge(scope, now, self.epoch);
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn release(&mut self, scope: usize) {
        self.meter.release(scope);
    }
}

#[cfg(test)]
mod tests;

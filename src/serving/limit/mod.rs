//! Rate and concurrency limits. Each kind is a [`Rule`] in a file of its own.

mod concurrency;
mod fixed_window;
mod nginx;
mod sliding_window;
mod token_bucket;

use crate::ids::FleetId;
use crate::keys::{Row, Type, choices, keys};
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

const RATE: Row = Type::Rate.required().about("What it admits.");
const QUOTA: Row =
    Type::Quota.required().before("burst").about("What it admits. The period is the window.");

macro_rules! kinds {
    ($($word:literal => $kind:ident,)*) => {
        keys! {
            #[derive(Clone, Copy, Debug)]
            pub(crate) enum Kind {
                /// The rule.
                kind = Choice(Self::NAMES).required();
                $($word => $kind($kind),)*
            }
        }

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

kinds! {
    "token-bucket" => TokenBucket,
    "fixed-window" => FixedWindow,
    "sliding-window" => SlidingWindow,
    "nginx" => Nginx,
    "concurrency" => Concurrency,
}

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

choices! {
    pub(crate) enum Scope {
        "source" => Source,
        "node" => Node,
        "key" => Key,
        "instance" => Instance,
    }
}

choices! {
    enum HintStyle { "retry-after" => RetryAfter, "reset" => Reset, "none" => None }
}

choices! {
    #[derive(Default)]
    enum Rounding { #[default] "up" => Up, "down" => Down, "exact" => Exact }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Limit {
        pub(crate) name: String = Supplied,
        pub(crate) kind: Kind = flatten::<Kind>(),
        /// Who shares the allowance. In an onward call each node or consumer is an instance, and
        /// all have one key.
        pub(crate) per: Scope = Choice(Scope::NAMES).or("source"),
        /// A wait counted from the reply's receipt, an instant on the wall clock, or nothing.
        hint: HintStyle = Choice(HintStyle::NAMES)
            .or_by("kind", &[("nginx", "none"), ("concurrency", "none")], "retry-after"),
        /// Of hints, to whole seconds.
        rounding: Rounding = Choice(Rounding::NAMES).or("up").unless("hint", &["none"]),
        /// Up to this much is added to each hint, before rounding.
        hint_jitter: Span = Duration.or("0s").unless("hint", &["none"]),
        /// It applies only to these fleets. Left out, to every caller.
        pub(crate) fleets: Option<Vec<FleetId>> = List(&Name(&["fleet"])).optional(),
        /// A refusal locks its scope out for this long. Refusals in that time do not lengthen it.
        penalty: Option<Span> = Duration.optional(),
        /// A poll that finds no new version must be admitted, but is not charged.
        pub(crate) free_unchanged: bool = Flag.or("false").unless("kind", &["concurrency"]),
    }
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

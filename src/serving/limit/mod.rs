//! Rate and concurrency limits. Each kind is a [`Rule`] in a file of its own.

mod concurrency;
mod fixed_window;
mod limiter;
mod nginx;
mod random;
mod sliding_window;
mod token_bucket;

use crate::cost::{Cost, Counts};
use crate::ids::FleetId;
use crate::keys::{Row, Type, choices, keys};
use crate::outcome::Hint;
use crate::random::Key;
use crate::time::{Epoch, Rate, Span, Time};
use concurrency::Concurrency;
pub(crate) use fixed_window::FixedWindow;
pub(crate) use limiter::{Applicant, Limiter};
use nginx::Nginx;
use random::Random;
pub(crate) use sliding_window::Logged;
use sliding_window::SlidingWindow;
use token_bucket::TokenBucket;

/// A limit's answer to one request. The stricter is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Admit {
        hold: Span,
    },
    /// Asking again before the boundary is of no use. It is never, for a request that is dearer
    /// than the whole allowance.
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

/// A request, as a limit sees it.
#[derive(Clone, Copy)]
pub(crate) struct Ask {
    pub(crate) now: Time,
    pub(crate) epoch: Epoch,
    pub(crate) cost: Cost,
    pub(crate) luck: Key,
}

impl Ask {
    /// For a rule that counts requests and draws nothing.
    pub(crate) fn one(now: Time, epoch: Epoch) -> Self {
        Self { now, epoch, cost: Cost::ONE, luck: Key::default() }
    }
}

/// Checking and charging are apart, since a request that one limit refuses is charged to none.
pub(crate) trait Rule {
    /// What it keeps for each scope. The default is a scope that has seen no request.
    type State: Clone + Default;

    /// The most that it could admit at once.
    fn allowance(&self) -> Cost;
    fn check(&self, state: &Self::State, ask: Ask) -> Verdict;
    fn charge(&self, state: &mut Self::State, ask: Ask);
    /// It replaces an `earlier` rule at the time of `ask`, and keeps what that has counted.
    fn take_over(&self, earlier: &Self, state: &mut Self::State, ask: Ask);
    /// A request that was charged has been answered.
    fn release(&self, _state: &mut Self::State, _cost: Cost) {}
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

            pub(crate) fn allowance(self) -> Cost {
                match self { $(Self::$kind(rule) => rule.allowance(),)* }
            }
        }

        impl Meter {
            /// Adds to `bytes` what its state grows by.
            #[inline(always)]
            fn admit(&mut self, scope: usize, charges: bool, ask: Ask, bytes: &mut usize) -> Verdict {
                match self { $(Self::$kind(rule, states) => {
                    // A copy, or one rule that is not inlined would put it in memory for all.
                    let (state, ask) = (&mut states[scope], Ask { ..ask });
                    let verdict = rule.check(state, ask);
                    if let Verdict::Admit { .. } = verdict && charges {
                        let before = <$kind as Rule>::bytes(state);
                        rule.charge(state, ask);
                        *bytes += <$kind as Rule>::bytes(state) - before;
                    }
                    verdict
                })* }
            }

            fn charge(&mut self, scope: usize, ask: Ask) {
                match self { $(Self::$kind(rule, states) => rule.charge(&mut states[scope], ask),)* }
            }

            fn release(&mut self, scope: usize, cost: Cost) {
                match self { $(Self::$kind(rule, states) => rule.release(&mut states[scope], cost),)* }
            }

            /// One of another kind has counted nothing that it could use.
            fn take_over(&mut self, earlier: Self, ask: Ask) {
                match (self, earlier) {
                    $((Self::$kind(rule, states), Self::$kind(earlier, counted)) => {
                        *states = counted;
                        states.iter_mut().for_each(|state| rule.take_over(&earlier, state, ask));
                    })*
                    _ => {}
                }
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
    "random" => Random,
}

impl Kind {
    /// Whether it neither holds a request nor needs to hear of its end.
    pub(crate) fn is_done_on_arrival(self) -> bool {
        match self {
            Self::TokenBucket(_) | Self::FixedWindow(_) | Self::SlidingWindow(_) => true,
            Self::Random(_) => true,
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
            Self::Concurrency(_) | Self::Random(_) => None,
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
        /// each source or queue has one key.
        pub(crate) per: Scope = Choice(Scope::NAMES).or("source"),
        /// A wait counted from the reply's receipt, an instant on the wall clock, or nothing.
        hint: HintStyle = Choice(HintStyle::NAMES)
            .or_by("kind", &[("nginx", "none"), ("concurrency", "none"), ("random", "none")], "retry-after"),
        /// Of hints, to whole seconds.
        rounding: Rounding = Choice(Rounding::NAMES).or("up").unless("hint", &["none"]),
        /// Up to this much is added to each hint, before rounding.
        hint_jitter: Span = Duration.or("0s").unless("hint", &["none"]),
        /// It applies only to these fleets, and not to onward calls for them. Left out, to every caller.
        pub(crate) fleets: Option<Vec<FleetId>> = List(&Name(&["fleet"])).optional(),
        /// A refusal locks its scope out for this long. Refusals in that time do not lengthen it.
        penalty: Option<Span> = Duration.optional(),
        /// A poll that finds no new version must be admitted, but is not charged.
        pub(crate) free_unchanged: bool =
            Flag.or("false").unless("kind", &["concurrency", "random"]),
        /// What its rate, its burst and its `max` count. It admits a request only if its whole cost
        /// fits.
        pub(crate) counts: Counts =
            Choice(Counts::NAMES).or_unsaid("requests").unless("kind", &["random"]),
    }
}

impl Limit {
    /// How long a caller that it refuses may get nowhere.
    pub(crate) fn longest_hold(&self) -> Span {
        self.kind.rate().map_or(Span::ZERO, |it| it.period) + self.penalty.unwrap_or_default()
    }

    /// Whether it lets a backlog through in lumps, between which that stands or grows.
    pub(crate) fn admits_in_steps(&self) -> bool {
        self.penalty.is_some() || matches!(self.kind, Kind::FixedWindow(_))
    }

    pub(crate) fn hint(&self, boundary: Time, now: Time, epoch: Epoch, key: Key) -> Option<Hint> {
        if boundary == Time::NEVER {
            return None;
        }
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
            Kind::Random(Random { share }) => format!("sheds {}%", (share * 1e6).round() / 1e4),
            kind => kind.rate().map(|rate| rate.to_string()).unwrap_or_default(),
        };
        let rule = if self.counts == Counts::Cost { format!("cost of {rule}") } else { rule };
        match self.per {
            Scope::Source => rule,
            Scope::Node => rule + " per node",
            Scope::Key => rule + " per key",
            Scope::Instance => rule + " per instance",
        }
    }
}

#[cfg(test)]
mod tests;

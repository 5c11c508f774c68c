//! The circuit breaker. With its defaults it is Kitex's.

use std::time::Duration;

use super::window::RollingCounts;
use super::{Error, require};
use crate::keys::{ANY, Row, Type, keys};
use crate::random::Jitter;
use crate::time::{Span, Time};

/// What opens a closed breaker. The rule is tested on each error, after counting it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Trip {
    /// This many errors in a row, however long they take.
    Consecutive(u32),
    /// This many errors in the window.
    Threshold(u32),
    /// A share of errors in the window.
    Rate {
        /// From 0 to 1.
        error_rate: f64,
        /// With fewer results in the window, the breaker stays closed.
        min_samples: u32,
    },
}

/// The settings of a [`Breaker`]; any number of breakers can share them.
///
/// The default trips at 50% of at least 200 results within 10 s, stays open for 5 s, then lets a
/// probe through every 200 ms, and closes after 2 successes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakerPolicy {
    trip: Trip,
    bucket: Span,
    buckets: u32,
    open_for: Span,
    open_growth: f64,
    open_max: Span,
    open_jitter: Jitter,
    probe_every: Span,
    probes: u32,
    close_after: u32,
}

impl Default for BreakerPolicy {
    fn default() -> Self {
        Self {
            trip: Trip::Rate { error_rate: 0.5, min_samples: 200 },
            bucket: Span::millis(100),
            buckets: 100,
            open_for: Span::secs(5),
            open_growth: 1.0,
            open_max: Span::FOREVER,
            open_jitter: Jitter::Added(Span::ZERO),
            probe_every: Span::millis(200),
            probes: u32::MAX,
            close_after: 2,
        }
    }
}

impl BreakerPolicy {
    /// The defaults, with another rule for tripping.
    ///
    /// # Errors
    /// If a count of errors is 0, or an error rate is not above 0 and at most 1.
    pub fn new(trip: Trip) -> Result<Self, Error> {
        match trip {
            Trip::Consecutive(errors) | Trip::Threshold(errors) => {
                require(errors > 0, "a breaker cannot trip at 0 errors")
            }
            Trip::Rate { error_rate: rate, .. } => {
                require(rate > 0.0 && rate <= 1.0, "error_rate must be above 0 and at most 1")
            }
        }?;
        Ok(Self { trip, ..Self::default() })
    }

    /// Results count for `window`, and expire one of its `buckets` at a time.
    ///
    /// # Errors
    /// If a bucket would be shorter than a nanosecond, or there is none.
    pub fn with_window(self, window: Duration, buckets: u32) -> Result<Self, Error> {
        let bucket = Span::from(window.checked_div(buckets).unwrap_or_default());
        require(!bucket.is_zero(), "the window is too short for its buckets")?;
        Ok(Self { bucket, buckets, ..self })
    }

    /// The breaker stays open for `open_for`, and up to `jitter` longer.
    pub fn with_open_for(self, open_for: Duration, jitter: Duration) -> Self {
        Self { open_for: open_for.into(), open_jitter: Jitter::Added(jitter.into()), ..self }
    }

    /// Each failed probe multiplies the open time by `growth`, up to `max`, until it closes.
    ///
    /// # Errors
    /// If `growth` is below 1 or not finite.
    pub fn with_open_growth(self, growth: f64, max: Duration) -> Result<Self, Error> {
        require(growth >= 1.0 && growth.is_finite(), "open_growth is not a number from 1 up")?;
        Ok(Self { open_growth: growth, open_max: max.into(), ..self })
    }

    /// Half-open, one probe passes each `every`, with at most `in_flight` unanswered if that is
    /// given, and `close_after` successes close the breaker.
    ///
    /// # Errors
    /// If either count is 0.
    pub fn with_probes(
        self,
        every: Duration,
        in_flight: Option<u32>,
        close_after: u32,
    ) -> Result<Self, Error> {
        let probes = in_flight.unwrap_or(u32::MAX);
        require(probes > 0 && close_after > 0, "a breaker needs at least one probe to close")?;
        Ok(Self { probe_every: every.into(), probes, close_after, ..self })
    }

    /// About the longest that its open time grows to in so long a trouble, and then its probes take.
    #[cfg(feature = "cli")]
    pub(super) fn longest_after(&self, trouble: Span) -> Span {
        trouble.scaled(self.open_growth - 1.0).min(self.open_max)
            + self.probe_every.times(self.close_after.into())
    }

    /// The errors in a row that trip it, if it counts those.
    #[cfg(feature = "cli")]
    pub(super) fn streak(&self) -> Option<u32> {
        if let Trip::Consecutive(errors) = self.trip { Some(errors) } else { None }
    }
}

/// Where a [`Breaker`] stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BreakerState {
    /// Every call passes.
    #[default]
    Closed,
    /// No call passes. Only a call to [`Breaker::allow`] leaves this state.
    Open,
    /// Probes pass.
    HalfOpen,
}

/// One circuit breaker. It starts closed.
///
/// ```
/// use std::time::Duration;
/// use fleetsim::pacing::{Breaker, BreakerPolicy, BreakerState, Trip};
///
/// let (policy, at) = (BreakerPolicy::new(Trip::Consecutive(2))?, Duration::from_secs);
/// let mut breaker = Breaker::default();
/// breaker.failed(&policy, at(1), 0.5);
/// breaker.failed(&policy, at(2), 0.5);
/// assert!(!breaker.allow(&policy, at(6)));
/// assert!(breaker.allow(&policy, at(7)));
/// assert_eq!(breaker.state(), BreakerState::HalfOpen);
/// # Ok::<(), fleetsim::pacing::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Breaker {
    state: BreakerState,
    window: RollingCounts,
    /// Errors in a row while closed; successes while half-open.
    streak: u32,
    /// When the next probe may pass.
    probe_at: Time,
    probes_in_flight: u32,
    failed_probes: u32,
}

impl Breaker {
    /// Where it stands.
    pub fn state(&self) -> BreakerState {
        self.state
    }

    /// Whether a call may be made. If so, report it to [`succeeded`](Self::succeeded),
    /// [`failed`](Self::failed) or [`cancelled`](Self::cancelled).
    pub fn allow(&mut self, policy: &BreakerPolicy, now: Duration) -> bool {
        self.allow_at(policy, Time::ZERO + now.into())
    }

    #[inline]
    pub(super) fn allow_at(&mut self, policy: &BreakerPolicy, now: Time) -> bool {
        if self.state == BreakerState::Closed {
            return true;
        }
        if now < self.allows_from(policy) {
            return false;
        }
        self.state = BreakerState::HalfOpen;
        self.probe_at = now + policy.probe_every;
        self.probes_in_flight += 1;
        true
    }

    /// From when on [`allow`](Self::allow) would say yes, if nothing is reported until then.
    #[inline]
    pub(super) fn allows_from(&self, policy: &BreakerPolicy) -> Time {
        match self.state {
            BreakerState::Closed => Time::ZERO,
            _ if self.probes_in_flight >= policy.probes => Time::NEVER,
            _ => self.probe_at,
        }
    }

    /// Reports a success. While half-open, any success counts as a probe's.
    pub fn succeeded(&mut self, policy: &BreakerPolicy, now: Duration) {
        self.succeeded_at(policy, Time::ZERO + now.into());
    }

    pub(super) fn succeeded_at(&mut self, policy: &BreakerPolicy, now: Time) {
        match self.state {
            BreakerState::Closed => {
                self.streak = 0;
                self.count(policy, now, false);
            }
            BreakerState::Open => {}
            BreakerState::HalfOpen => {
                self.cancelled();
                self.streak += 1;
                if self.streak >= policy.close_after {
                    *self = Self::default();
                }
            }
        }
    }

    /// Reports an error or a timeout. `random` jitters the open time, if this opens the breaker.
    pub fn failed(&mut self, policy: &BreakerPolicy, now: Duration, random: f64) {
        self.failed_at(policy, Time::ZERO + now.into(), || random);
    }

    pub(super) fn failed_at(
        &mut self,
        policy: &BreakerPolicy,
        now: Time,
        random: impl FnOnce() -> f64,
    ) {
        let opens = match self.state {
            BreakerState::Closed => {
                self.streak = self.streak.saturating_add(1);
                self.count(policy, now, true);
                match policy.trip {
                    Trip::Consecutive(errors) => self.streak >= errors,
                    Trip::Threshold(errors) => self.window.errors() >= errors.into(),
                    Trip::Rate { error_rate, min_samples } => {
                        self.window.reaches(error_rate, min_samples)
                    }
                }
            }
            BreakerState::Open => false,
            BreakerState::HalfOpen => {
                self.failed_probes = self.failed_probes.saturating_add(1);
                true
            }
        };
        if opens {
            let growth = libm::pow(policy.open_growth, self.failed_probes.into());
            let open_for = policy.open_for.scaled(growth).min(policy.open_max.max(policy.open_for));
            let open_for = policy.open_jitter.apply(open_for, random().clamp(0.0, 1.0));
            self.probe_at = now + open_for;
            (self.state, self.streak, self.probes_in_flight) = (BreakerState::Open, 0, 0);
        }
    }

    /// Reports that a call will have no result, so that another probe may take its place.
    pub fn cancelled(&mut self) {
        self.probes_in_flight = self.probes_in_flight.saturating_sub(1);
    }

    pub(super) fn change_policy(&mut self, from: &BreakerPolicy, to: &BreakerPolicy) {
        self.window.regroup(from.bucket, to.bucket);
    }

    fn count(&mut self, policy: &BreakerPolicy, now: Time, error: bool) {
        if !matches!(policy.trip, Trip::Consecutive(_)) {
            self.window.slide(now.0 / policy.bucket.0, policy.buckets);
            self.window.count(error);
        }
    }
}

keys! {
    /// A policy as a scenario spells it. A type of its own keeps serde out of the public API.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct BreakerKeys {
        trip: TripKeys = flatten::<TripKeys>(),
        /// How long a result counts.
        window: Option<Span> = Interval.or("10s").unless("trip", &["consecutive"]),
        /// Results expire in so many steps.
        buckets: Option<u32> = Count(1, 100_000).or("100").unless("trip", &["consecutive"]),
        /// From opening to the first probe.
        open_for: Span = Duration.or("5s"),
        /// Multiplies that time at each failed probe, until it closes.
        open_growth: f64 = Number(1.0, 1000.0).or("1"),
        /// The cap on that growth.
        open_max: Option<Span> = Duration.optional(),
        /// Spreads each open time.
        open_jitter: Jitter = Jitter.or("none"),
        /// Half-open, the least time between probes.
        probe_every: Span = Duration.or("200ms"),
        /// Half-open, the most probes in flight.
        probes: u32 = CountOrUnlimited(1).or("unlimited"),
        /// The successes that close it.
        close_after: u32 = Count(1, ANY).or("2"),
    }
}

const ERRORS: Row<false> = Type::Count(1, ANY)
    .required()
    .unless("trip", &["rate"])
    .before("error_rate")
    .about("That count.");

keys! {
    #[derive(Clone, Copy, Debug)]
    enum TripKeys {
        /// It opens on a share of errors in the window, on errors in a row, or on a count of errors
        /// in the window.
        trip = Choice(Self::NAMES).or("rate");
        "rate" => Rate {
            /// That share.
            error_rate: f64 = Share.or("50%"),
            /// With fewer results in the window it stays closed.
            min_samples: u32 = Count(1, ANY).or("200"),
        },
        "consecutive" => Consecutive { errors: u32 = ERRORS },
        "threshold" => Threshold { errors: u32 = ERRORS },
    }
}

impl TryFrom<BreakerKeys> for BreakerPolicy {
    type Error = Error;

    fn try_from(keys: BreakerKeys) -> Result<Self, Error> {
        let mut policy = Self::new(match keys.trip {
            TripKeys::Consecutive { errors } => Trip::Consecutive(errors),
            TripKeys::Threshold { errors } => Trip::Threshold(errors),
            TripKeys::Rate { error_rate, min_samples } => Trip::Rate { error_rate, min_samples },
        })?;
        if let (Some(window), Some(buckets)) = (keys.window, keys.buckets) {
            policy = policy.with_window(window.into(), buckets)?;
        }
        Self { open_for: keys.open_for, open_jitter: keys.open_jitter, ..policy }
            .with_open_growth(keys.open_growth, keys.open_max.unwrap_or(Span::FOREVER).into())?
            .with_probes(keys.probe_every.into(), Some(keys.probes), keys.close_after)
    }
}

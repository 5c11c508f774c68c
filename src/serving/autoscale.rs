//! How many consumers a backlog calls for.

use crate::keys::keys;
use crate::time::{Span, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Autoscale {
        /// The fewest consumers.
        pub(crate) min: u32 = Count(0, MILLION).or("1"),
        /// The most.
        pub(crate) max: u32 = Count(1, MILLION).required(),
        /// It wants one consumer for so many waiting messages.
        backlog_per_consumer: f64 = Number(1e-3, 1e9).required(),
        /// The time between its decisions.
        pub(crate) every: Span = Interval.or("15s"),
        /// A new consumer starts work after this.
        pub(crate) startup: Span = Duration.or("0s"),
        /// It removes consumers only when it has wanted fewer for this long.
        down_after: Span = Duration.or("0s"),
    }
}

/// Since when fewer consumers would have done, and the most that were wanted in that time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lull(Option<(Time, u32)>);

impl Autoscale {
    /// The number to have, given the `current` one with those that are starting.
    pub(crate) fn decide(&self, lull: &mut Lull, now: Time, backlog: u64, current: u32) -> u32 {
        let wanted = (backlog as f64 / self.backlog_per_consumer).ceil() as u32;
        let wanted = wanted.max(self.min).min(self.max);
        let (since, most) = lull.0.take().unwrap_or((now, 0));
        if wanted >= current {
            wanted
        } else if now - since >= self.down_after {
            most.max(wanted).min(current)
        } else {
            lull.0 = Some((since, most.max(wanted)));
            current
        }
    }
}

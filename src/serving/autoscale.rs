//! How many consumers a backlog calls for.

use serde::Deserialize;

use crate::time::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Autoscale {
    pub(crate) min: u32,
    pub(crate) max: u32,
    backlog_per_consumer: f64,
    pub(crate) every: Span,
    pub(crate) startup: Span,
    down_after: Span,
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

//! Client-side throttling, as Google's book on site reliability has it.

use super::window::RollingCounts;
use crate::keys::keys;
use crate::time::{Span, Time};

const BUCKETS: u32 = 100;

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Throttle {
        /// An attempt is stopped with the chance (attempts − this × accepted) / (attempts + 1).
        ratio: f64 = Number(1.0, 1000.0).or("2"),
        /// Over which it counts, in 100 steps. An attempt counts when it is answered or stopped.
        window: Span = Interval.or("2m"),
    }
}

/// One instance's recent attempts. Those that were not accepted count as errors.
#[derive(Clone, Debug, Default)]
pub(crate) struct History(RollingCounts);

impl Throttle {
    fn bucket(&self) -> Span {
        Span(self.window.0.div_ceil(BUCKETS.into()))
    }

    pub(crate) fn count(&self, History(counts): &mut History, is_accepted: bool, now: Time) {
        counts.slide(now.0 / self.bucket().0, BUCKETS);
        counts.count(!is_accepted);
    }

    pub(crate) fn stops(&self, History(counts): &mut History, now: Time, random: f64) -> bool {
        counts.slide(now.0 / self.bucket().0, BUCKETS);
        let (attempts, accepted) =
            (counts.samples() as f64, (counts.samples() - counts.errors()) as f64);
        let stops = random < (attempts - self.ratio * accepted) / (attempts + 1.0);
        if stops {
            counts.count(true);
        }
        stops
    }

    /// It keeps what it counted under `earlier` settings.
    pub(crate) fn take_over(&self, earlier: &Self, History(counts): &mut History) {
        counts.regroup(earlier.bucket(), self.bucket());
    }
}

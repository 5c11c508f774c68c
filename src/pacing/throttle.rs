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
pub(crate) struct History {
    counts: RollingCounts,
    /// Of the latest settings, once they have changed. Older cycles must count in the same buckets.
    bucket: Option<Span>,
}

impl History {
    pub(crate) fn clear(&mut self) {
        self.counts = RollingCounts::default();
    }
}

impl Throttle {
    fn bucket(&self) -> Span {
        Span(self.window.0.div_ceil(BUCKETS.into()))
    }

    fn counts<'h>(&self, history: &'h mut History, now: Time) -> &'h mut RollingCounts {
        history.counts.slide(now.0 / history.bucket.unwrap_or_else(|| self.bucket()).0, BUCKETS);
        &mut history.counts
    }

    pub(crate) fn count(&self, history: &mut History, is_accepted: bool, now: Time) {
        self.counts(history, now).count(!is_accepted);
    }

    pub(crate) fn stops(&self, history: &mut History, now: Time, random: f64) -> bool {
        let counts = self.counts(history, now);
        let (attempts, accepted) =
            (counts.samples() as f64, (counts.samples() - counts.errors()) as f64);
        let stops = random < (attempts - self.ratio * accepted) / (attempts + 1.0);
        if stops {
            counts.count(true);
        }
        stops
    }

    /// It keeps what it counted under any `earlier` settings.
    pub(crate) fn take_over(&self, earlier: Option<Self>, history: &mut History) {
        match earlier {
            Some(earlier) => history.counts.regroup(earlier.bucket(), self.bucket()),
            None => history.clear(),
        }
        history.bucket = Some(self.bucket());
    }
}

//! Whether durations keep getting longer, as they do in a line that grows.

use super::Total;
use crate::time::Span;

/// Durations that do not depend on one another give so many rises in a row once in 5,040 times.
const RISES: u32 = 6;

/// Durations in the order of their ends, in stretches that each add an eighth to their number.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trend {
    total: Total,
    before_stretch: Total,
    stretch_ends: u64,
    /// Of the last whole stretch.
    mean_s: f64,
    rises: u32,
}

impl Trend {
    #[inline(always)]
    pub(crate) fn record(&mut self, span: Span) {
        self.total.record(span);
        if self.total.count > self.stretch_ends {
            self.end_stretch();
        }
    }

    #[cold]
    fn end_stretch(&mut self) {
        let (all, before) = (self.total, self.before_stretch);
        let stretch = Total { nanos: all.nanos - before.nanos, count: all.count - before.count };
        let mean_s = stretch.mean_s().unwrap_or_default();
        self.rises = if mean_s > self.mean_s && before.count > 0 { self.rises + 1 } else { 0 };
        (self.before_stretch, self.mean_s) = (all, mean_s);
        self.stretch_ends = all.count + all.count / 8;
    }

    /// Both together rise as the steadier of them does.
    pub(super) fn absorb(&mut self, other: Self) {
        let steadier = if other.rises > self.rises { other } else { *self };
        *self = Self { total: self.total + other.total, ..steadier };
    }

    pub(super) fn total(self) -> Total {
        self.total
    }

    /// The latest mean, if they have been rising for about the later half of their number.
    pub(super) fn risen_to_s(self) -> Option<f64> {
        (self.rises >= RISES).then_some(self.mean_s)
    }
}

//! Levels that rise and fall, over the measured time. A step of the warm-up is forgotten.

use crate::height::{Height, HighWater};
use crate::time::Time;

/// A level and its peaks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauge {
    level: u64,
    step_peak: u64,
    peak: u64,
    high_water: HighWater,
}

impl Gauge {
    pub(crate) fn level(&self) -> u64 {
        self.level
    }

    pub(crate) fn set(&mut self, level: u64) {
        (self.level, self.step_peak) = (level, self.step_peak.max(level));
        self.high_water.note(level);
    }

    pub(crate) fn add(&mut self, change: i64) {
        self.set(self.level.wrapping_add_signed(change));
    }

    /// Whether any rise would be a new peak of the step.
    pub(crate) fn is_at_peak(&self) -> bool {
        self.level == self.step_peak
    }

    /// The step's peak so far was only a level that ended as the step began.
    pub(crate) fn forget_step(&mut self) {
        self.step_peak = self.level;
    }

    /// Ends a step and gives its peak.
    pub(crate) fn end_step(&mut self, is_measured: bool) -> u64 {
        let peak = std::mem::replace(&mut self.step_peak, self.level);
        self.peak = if is_measured { self.peak.max(peak) } else { 0 };
        peak
    }

    /// Of the steps that have ended.
    pub(crate) fn peak(&self) -> u64 {
        self.peak
    }

    pub(crate) fn height(&mut self) -> Height {
        self.high_water.read(self.level)
    }
}

/// A level and the area under it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Integral {
    level: u64,
    since: Time,
    /// Level times nanoseconds.
    area: u128,
    /// The part of that which lies in the warm-up.
    unmeasured: u128,
}

impl Integral {
    pub(crate) fn level(&self) -> u64 {
        self.level
    }

    pub(crate) fn set(&mut self, now: Time, level: u64) {
        self.area += u128::from(self.level) * u128::from((now - self.since).0);
        (self.level, self.since) = (level, now);
    }

    pub(crate) fn end_step(&mut self, now: Time, is_measured: bool) {
        self.set(now, self.level);
        self.unmeasured = if is_measured { self.unmeasured } else { self.area };
    }

    /// From time 0, in level times nanoseconds.
    pub(crate) fn area_until(&self, now: Time) -> u128 {
        self.area + u128::from(self.level) * u128::from((now - self.since).0)
    }

    pub(crate) fn level_seconds(&self) -> f64 {
        (self.area - self.unmeasured) as f64 / 1e9
    }
}

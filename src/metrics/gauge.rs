//! A level that rises and falls: its peak and its integral over the measured time.

use crate::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauge {
    level: u64,
    since: Time,
    step_peak: u64,
    peak: u64,
    /// Level times nanoseconds.
    area: u128,
}

impl Gauge {
    pub(crate) fn level(&self) -> u64 {
        self.level
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, now: Time, level: u64) {
        self.area += u128::from(self.level) * u128::from((now - self.since).0);
        (self.level, self.since) = (level, now);
        self.step_peak = self.step_peak.max(level);
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, now: Time, change: i64) {
        self.set(now, self.level.saturating_add_signed(change));
    }

    /// Ends a step and gives its peak. A step of the warm-up is forgotten.
    pub(crate) fn end_step(&mut self, now: Time, measured: bool) -> u64 {
        self.set(now, self.level);
        let peak = std::mem::replace(&mut self.step_peak, self.level);
        (self.peak, self.area) = if measured { (self.peak.max(peak), self.area) } else { (0, 0) };
        peak
    }

    /// Of the steps that have ended.
    pub(crate) fn peak(&self) -> u64 {
        self.peak
    }

    /// The level now, and its peak so far.
    pub(crate) fn reading(&self) -> (u64, u64) {
        (self.level, self.peak.max(self.step_peak))
    }

    pub(crate) fn level_seconds(&self) -> f64 {
        self.area as f64 / 1e9
    }
}

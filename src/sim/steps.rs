//! The steps of the time series. Row 0 is the warm-up, and whatever else is not measured.

use crate::scenario::Plan;
use crate::time::{Span, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Row(u32);

impl Row {
    pub(super) const UNMEASURED: Self = Self(0);

    pub(super) fn is_measured(self) -> bool {
        self != Self::UNMEASURED
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    pub(super) warmup: Time,
    pub(super) end: Time,
    length: Span,
    /// Whether the run keeps its detail.
    pub(super) are_drawn: bool,
}

impl Steps {
    /// Metrics are sums over the rows, so a run that is not drawn needs only one.
    pub(super) fn new(plan: &Plan, detailed: bool) -> Self {
        let length = if detailed { plan.resolution } else { plan.duration };
        Self {
            warmup: Time::ZERO + plan.warmup,
            end: Time::ZERO + plan.duration,
            length,
            are_drawn: detailed,
        }
    }

    pub(super) fn rows(self) -> usize {
        self.row_at(self.end - Span(1)).index() + 1
    }

    pub(super) fn measured(self) -> Span {
        self.end - self.warmup
    }

    pub(super) fn row_at(self, time: Time) -> Row {
        if time < self.warmup {
            return Row::UNMEASURED;
        }
        Row((time.0 / self.length.0 - self.warmup.0 / self.length.0) as u32 + 1)
    }

    pub(super) fn end_of(self, row: Row) -> Time {
        let first = self.warmup.elapsed().floor_to(self.length);
        (Time::ZERO + first + self.length.times(row.0.into())).clamp(self.warmup, self.end)
    }

    /// When each measured row begins, in seconds.
    pub(super) fn starts(self) -> impl Iterator<Item = f64> {
        (0..self.rows() as u32 - 1).map(move |row| self.end_of(Row(row)).elapsed().as_secs())
    }
}

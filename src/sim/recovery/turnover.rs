//! How often the instances of a buffered or triggered controller usually end a cycle. They skip no
//! ticks, and their buffers may be too small to show that they are stuck.

use crate::time::{Span, Time};

#[derive(Clone, Copy)]
pub(super) struct Turnover {
    members: u32,
    cycles: u64,
    longest: Span,
    /// Between two cycles of one member. Known from the first event that passes.
    gap: Option<Span>,
}

impl Turnover {
    pub(super) fn new(members: u32) -> Self {
        Self { members, cycles: 0, longest: Span::ZERO, gap: None }
    }

    pub(super) fn forget(&mut self) {
        *self = Self::new(self.members);
    }

    pub(super) fn count_usual(&mut self, took: Span) {
        if self.gap.is_none() {
            (self.cycles, self.longest) = (self.cycles + 1, self.longest.max(took));
        }
    }

    /// What is usual has been `measured` for so long.
    pub(super) fn settle(&mut self, measured: Span) {
        if self.gap.is_none() && self.cycles > 0 {
            let gap = measured.scaled(f64::from(self.members) / self.cycles as f64);
            self.gap = Some(gap.max(Span::millis(1)));
        }
    }

    /// When its member would have begun other cycles, had this one taken no longer than any before.
    pub(super) fn missed(self, began: Time, until: Time) -> impl Iterator<Item = Time> {
        let next = move |time: &Time| Some(*time + self.gap?);
        std::iter::successors(next(&(began + self.longest)), next)
            .take_while(move |time| *time < until)
    }
}

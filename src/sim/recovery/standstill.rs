//! A backlog that was draining as an event began, as a preloaded queue does, must go on doing so. One that
//! stands still never rises above its floor, so nothing else shows it.

use crate::metrics::{Outlook, is_much_the_same};
use crate::time::Span;

/// Chance hardly ever leaves so many times the mean gap between two steps down.
const MEAN_GAPS: u64 = 10;

#[derive(Default)]
pub(super) struct Standstill {
    /// None unless it was draining.
    patience: Option<Span>,
    at_end: u64,
    /// The latest level, until it first falls after an end of the event.
    level: Option<u64>,
    longest: Span,
    goes_on: bool,
    is_confirmed: bool,
}

impl Standstill {
    /// Before the event, it fell by so much `within` that time.
    pub(super) fn settle(&mut self, fall: u64, within: Span) {
        self.patience = within.0.checked_div(fall).map(|gap| Span(gap).times(MEAN_GAPS));
    }

    pub(super) fn sample(&mut self, since_end: Span, level: u64) {
        if since_end.is_zero() {
            (self.at_end, self.level) = (self.at_end.max(level), (level > 0).then_some(level));
        } else if let Some(last) = self.level {
            self.level = (level >= last).then_some(level);
            if since_end >= self.longest {
                (self.longest, self.goes_on) = (since_end, level >= last);
            }
        }
    }

    pub(super) fn was_draining(&self) -> bool {
        self.patience.is_some()
    }

    pub(super) fn is_long(&self) -> bool {
        self.patience.is_some_and(|patience| self.longest > patience)
    }

    /// Work may go in rounds, or leave a rest that nobody takes.
    pub(super) fn hold_against(&mut self, control: &Self) {
        self.is_confirmed = self.is_long()
            && self.at_end >= control.at_end
            && !is_much_the_same(self.longest.0, control.longest.0);
    }

    pub(super) fn outlook(&self) -> Outlook {
        match (self.is_confirmed, self.goes_on) {
            (false, _) => Outlook::BackAfter(Span::ZERO),
            (true, false) => Outlook::BackAfter(self.longest),
            (true, true) => Outlook::Stuck,
        }
    }
}

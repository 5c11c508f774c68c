//! How fast a batch works after an event. One that is slowed fails no attempt, and its lines may be no longer.

use std::ops::Range;

use crate::metrics::Outlook;
use crate::time::{Span, Time};

/// It is back at this share of its usual speed.
const NEARLY: f64 = 0.8;
/// The last of a batch's jobs leave instances idle.
const AT_FULL_SPEED: f64 = 0.95;
/// Fewer successes hardly show a speed.
const SCANT: u64 = 30;

#[derive(Default)]
pub(super) struct Speed {
    /// Successes a second before the event, or in the control run if that is slower.
    usual: f64,
    /// The longest that it usually goes without one.
    gap: Span,
    aftermath: Range<Time>,
    /// Times since the event's end, at least 1% apart, each with the successes before it.
    marks: Vec<(Span, u64)>,
    successes: u64,
    /// How long it was watched, if it still had work then.
    busy_until: Option<Span>,
    /// The control run's shortfall, if there was one.
    excused: Option<f64>,
}

impl Speed {
    /// In some stretches before the event, it had so many successes in so much time. The fastest counts.
    pub(super) fn settle(&mut self, stretches: &[(u64, Span)], gap: Span) {
        let known =
            stretches.iter().filter(|(successes, time)| *successes >= SCANT && !time.is_zero());
        let speeds = known.map(|(successes, time)| *successes as f64 / time.as_secs());
        (self.usual, self.gap) = (speeds.fold(0.0, f64::max), gap);
    }

    pub(super) fn restart(&mut self, aftermath: Range<Time>) {
        *self = Self { usual: self.usual, gap: self.gap, aftermath, ..Self::default() };
    }

    /// The batch has a success, or the run ends while it has work.
    pub(super) fn on_work(&mut self, now: Time) {
        let Range { start, end } = self.aftermath;
        if now >= end {
            self.busy_until = Some(end - start);
            return;
        }
        if self.marks.last().is_none_or(|last| last.0.scaled(1.01) < now - start) {
            self.marks.push((now - start, self.successes));
        }
        self.successes += 1;
    }

    /// Those of the time in which it had work for all.
    fn marks(&self) -> impl Iterator<Item = (Span, u64)> {
        let most =
            self.successes as f64 * if self.busy_until.is_some() { 1.0 } else { AT_FULL_SPEED };
        let marks = self.marks.iter().copied().take_while(move |it| it.1 as f64 <= most);
        marks.chain(self.busy_until.map(|time| (time, self.successes)))
    }

    /// When it was furthest behind one that is nearly as fast as `usual`, and by how many jobs.
    fn shortfall(&self, usual: f64) -> (Span, f64) {
        let all =
            self.marks().map(|(time, done)| (time, NEARLY * usual * time.as_secs() - done as f64));
        all.fold((Span::ZERO, 0.0), |most, own| if own.1 > most.1 { own } else { most })
    }

    /// Until when it was slower than chance, its usual gaps and the control run explain.
    pub(super) fn slow_until(&self) -> Option<Span> {
        let (time, jobs) = self.shortfall(self.usual);
        let chance = 3.0 * (self.usual * time.as_secs()).sqrt() + 10.0;
        let usual = 2.0 * (self.usual * self.gap.as_secs() + self.excused.unwrap_or(0.0));
        (jobs > chance + usual).then_some(time)
    }

    pub(super) fn hold_against(&mut self, control: &Self) {
        if let Some((time, done)) = control.marks().last().filter(|it| it.0 > self.gap.times(2)) {
            self.usual = self.usual.min(done as f64 / time.as_secs());
        }
        self.excused = Some(control.shortfall(self.usual).1);
    }

    /// Only a control run tells a slow batch from one that began with a burst.
    pub(super) fn outlook(&self) -> Outlook {
        match (self.excused.and(self.slow_until()), self.busy_until) {
            (Some(time), Some(end)) if time.scaled(1.25) > end => self.trend(end),
            (time, _) => Outlook::BackAfter(time.map_or(Span::ZERO, |it| it - self.gap.min(it))),
        }
    }

    /// By the last third of the watch against the one before.
    fn trend(&self, end: Span) -> Outlook {
        let done_by = |thirds: f64| {
            let next = self.marks().find(|it| it.0 >= end.scaled(thirds / 3.0));
            next.map_or(self.successes, |it| it.1) as f64
        };
        let (earlier, last) = (done_by(2.0) - done_by(1.0), self.successes as f64 - done_by(2.0));
        if last > 1.1 * earlier + 2.0 * earlier.sqrt() {
            Outlook::Draining(None)
        } else {
            Outlook::Stuck
        }
    }
}

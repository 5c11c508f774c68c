//! The events that touch one caller, and in which of their aftermaths an attempt falls.

use std::collections::BTreeSet;

use super::turnover::Turnover;
use crate::ids::EventId;
use crate::metrics::Attempts;
use crate::time::{Span, Time};

/// The whole, the later half and the last eighth, so that no ramp passes for a batch's usual speed.
const LATER_PARTS: [u64; 3] = [1, 2, 8];

#[derive(Default)]
pub(super) struct Timeline {
    /// The next beginning of each event.
    upcoming: BTreeSet<(Time, EventId)>,
    /// When events with an end went on, in order and merged.
    disturbed: Vec<(Time, Time)>,
    /// Since the warm-up, or since the latest event without an end, which changes what is usual.
    usual_from: Time,
    quiet: Attempts,
    /// Those of them in the later half of the time up to the next event.
    recent: Attempts,
    /// The longest that a quiet attempt took to succeed.
    slowest: Span,
    /// When its latest success began and ended.
    latest_success: (Time, Time),
    /// When the last of its attempts that failed began.
    latest_failure: Option<Time>,
    /// Until then, a backlog of an event's is known not to be back.
    pub(super) behind_until: Time,
    pub(super) hold: Span,
    pub(super) blocks_renewal_for: Option<Span>,
    /// Only for a batch, which skips no tick and whose lines may always be full.
    pub(super) pulse: Option<Pulse>,
    pub(super) turnover: Option<Turnover>,
    /// In order. Each runs from an event's end to the next beginning.
    aftermaths: Vec<Aftermath>,
}

/// Its latest success, and how long it usually goes without one.
#[derive(Clone, Copy, Default)]
pub(super) struct Pulse {
    pub(super) latest: Option<Time>,
    pub(super) longest_gap: Span,
    /// How many gaps took how long together: in each of [`LATER_PARTS`] of the time up to the next event.
    pub(super) gaps: [(u64, Span); 3],
}

#[derive(Clone, Copy)]
pub(super) struct Aftermath {
    pub(super) watch: usize,
    pub(super) from: Time,
    pub(super) until: Time,
}

impl Timeline {
    pub(super) fn new(warmup: Time, hold: Span) -> Self {
        Self { usual_from: warmup, hold, ..Self::default() }
    }

    pub(super) fn expect(&mut self, event: EventId, at: Time) {
        self.upcoming.insert((at, event));
    }

    pub(super) fn begin(&mut self, event: EventId, now: Time, length: Option<Span>, next: Time) {
        self.upcoming.remove(&(now, event));
        self.expect(event, next);
        self.recent = Attempts::default();
        self.pulse.iter_mut().for_each(|it| it.gaps[1..].fill(Default::default()));
        match &mut self.turnover {
            Some(own) if length.is_some() => own.settle(now - self.usual_from),
            own => own.iter_mut().for_each(Turnover::forget),
        }
        match (length, self.disturbed.last_mut()) {
            (None, _) if now <= self.usual_from => {}
            (None, _) => {
                (self.usual_from, self.quiet) = (now, Attempts::default());
                self.pulse.iter_mut().for_each(|it| it.gaps = Default::default());
            }
            (Some(length), Some((_, ends))) if *ends >= now => *ends = (now + length).max(*ends),
            (Some(length), _) => self.disturbed.push((now, now + length)),
        }
    }

    /// An event has ended. Gives until when its aftermath lasts.
    pub(super) fn open(&mut self, watch: usize, now: Time, end: Time) -> Time {
        let until = self.upcoming.first().map_or(end, |(next, _)| end.min(*next));
        self.aftermaths.push(Aftermath { watch, from: now, until });
        until
    }

    /// Whether no event went on at any time between the two.
    pub(super) fn is_quiet(&self, from: Time, until: Time) -> bool {
        let begun = self.disturbed.partition_point(|it| it.0 <= until);
        from >= self.usual_from && self.disturbed[..begun].last().is_none_or(|it| it.1 <= from)
    }

    /// A batch has a success. A stall's gap is never usual.
    pub(super) fn beat(&mut self, now: Time, has_stalled: bool) {
        let calm_from =
            self.disturbed.last().map_or(self.usual_from, |it| it.1.max(self.usual_from));
        let Some(Pulse { latest, longest_gap, gaps }) = &mut self.pulse else { return };
        if let Some(last) = latest.replace(now).filter(|last| *last >= calm_from && !has_stalled) {
            *longest_gap = (now - last).max(*longest_gap);
            let next = self.upcoming.first().map_or(now, |it| it.0);
            for (own, parts) in gaps.iter_mut().zip(LATER_PARTS) {
                if (next - now).times(parts) <= next - self.usual_from {
                    *own = (own.0 + 1, own.1 + (now - last));
                }
            }
        }
    }

    /// The quiet attempts so far, and the longest that one took to succeed.
    pub(super) fn usual(&self) -> (Attempts, Span) {
        (self.quiet.or_recent(self.recent), self.slowest)
    }

    /// Counts an attempt, and gives the aftermaths in which it began.
    pub(super) fn record(
        &mut self,
        began: Time,
        now: Time,
        failed: bool,
    ) -> impl Iterator<Item = &Aftermath> {
        if self.is_quiet(began, now) {
            self.quiet.record(failed);
            if self.upcoming.first().is_some_and(|(next, _)| *next - now <= now - self.usual_from) {
                self.recent.record(failed);
            }
            self.slowest = self.slowest.max(if failed { Span::ZERO } else { now - began });
        }
        match failed {
            true => self.latest_failure = self.latest_failure.max(Some(began)),
            false => self.latest_success = (began, now),
        }
        self.aftermaths_at(began)
    }

    pub(super) fn has_failed_since(&self, time: Time) -> bool {
        self.latest_failure >= Some(time)
    }

    /// Whether an attempt that has waited since it was `sent` is in a line that moves: one that waited
    /// at least half as long has just succeeded.
    pub(super) fn is_in_moving_line(&self, sent: Time, now: Time) -> bool {
        let (began, ended) = self.latest_success;
        now - ended <= ended - began && now - sent <= (ended - began).times(2)
    }

    pub(super) fn aftermaths_at(&self, time: Time) -> impl Iterator<Item = &Aftermath> {
        let opened = self.aftermaths.partition_point(|it| it.from <= time);
        self.aftermaths[..opened].iter().rev().take_while(move |it| time < it.until)
    }

    pub(super) fn bytes(&self) -> usize {
        self.aftermaths.capacity() * size_of::<Aftermath>()
            + self.disturbed.capacity() * size_of::<(Time, Time)>()
    }
}

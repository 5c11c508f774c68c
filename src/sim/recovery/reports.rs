//! What callers report: attempts, skipped ticks, and how long they hang or stand still.

use std::collections::BTreeSet;

use super::Recoveries;
use super::timeline::Pulse;
use super::watch::Watch;
use crate::ids::{CallerId, SourceId};
use crate::time::{Span, Time};

impl Recoveries {
    /// An attempt has ended, or was stopped before it left. Those of streams are not reported.
    pub(in crate::sim) fn on_attempt(
        &mut self,
        caller: CallerId,
        began: Time,
        now: Time,
        failed: bool,
    ) {
        let Some(timeline) = &self.timelines[caller] else { return };
        // First, or the attempt that ends a stall would make its own length usual.
        let has_stalled =
            !failed && timeline.pulse.is_some() && self.on_silence(caller, (began, now));
        let Some(timeline) = &mut self.timelines[caller] else { return };
        for aftermath in timeline.record(began, now, failed) {
            let watch = &mut self.watches[aftermath.watch];
            if began + watch.grace < aftermath.until {
                watch.record(aftermath.from, began, failed);
            }
        }
        if !failed {
            timeline.beat(now, has_stalled);
        }
    }

    /// A caller with work to do has its next success, of an attempt that `began` then, or the run ends.
    /// Gives whether it is a batch that has stood still since an event's end.
    pub(in crate::sim) fn on_silence(
        &mut self,
        caller: CallerId,
        (began, now): (Time, Time),
    ) -> bool {
        let Some(timeline) = &self.timelines[caller] else { return false };
        let Some(Pulse { latest: Some(latest), longest_gap, .. }) = timeline.pulse else {
            return false;
        };
        self.watches
            .iter_mut()
            .filter(|it| it.attempters == [caller])
            .for_each(|it| it.speed.on_work(now));
        let slowest = timeline.usual().1;
        let (usual, at_work) = (longest_gap.max(slowest), slowest.min(now - began));
        if now - latest <= usual.times(2) {
            return false;
        }
        let mut has_stalled = false;
        for watch in self.watches.iter_mut().filter(|it| it.callers.contains(&caller)) {
            let ends = self.events[watch.event].latest_start(now).map(|it| it + watch.length);
            // What was under way may still succeed after the end.
            if let Some(ends) =
                ends.filter(|ends| latest <= *ends + usual && *ends + usual.times(2) < now)
            {
                watch.stalled_for = watch.stalled_for.max(now - ends - at_work);
                watch.ends_stalled |= now == self.end;
                has_stalled = true;
            }
        }
        has_stalled
    }

    /// The run ends before an attempt's answer. It hangs, unless it is held or its turn is coming.
    pub(in crate::sim) fn on_unanswered(&mut self, caller: CallerId, sent: Time, end: Time) {
        let Some(timeline) = &self.timelines[caller] else { return };
        if end - sent >= timeline.hold && !timeline.is_in_moving_line(sent, end) {
            self.on_attempt(caller, sent, end, true);
        }
    }

    /// The run ends. The callers that are `done` have no work left, and have lost next to none.
    pub(in crate::sim) fn on_end(&mut self, done: &BTreeSet<CallerId>) {
        for watch in &mut self.watches {
            let mut timelines = watch.attempters.iter().flat_map(|it| &self.timelines[*it]);
            watch.was_struck =
                timelines.any(|it| it.has_failed_since(self.events[watch.event].first));
            watch.is_done = watch.attempters.iter().all(|it| done.contains(it));
        }
    }

    /// The longest that a source may hold a caller's long poll, which is no trouble.
    pub(in crate::sim) fn hold(&self, caller: CallerId) -> Span {
        self.timelines[caller].as_ref().map_or(Span::ZERO, |it| it.hold)
    }

    /// An instance skips a tick, since it has `waited` so long for an answer.
    pub(in crate::sim) fn on_skipped_tick(&mut self, caller: CallerId, tick: Time, waited: Span) {
        let hold = self.hold(caller);
        for aftermath in self.timelines[caller].iter().flat_map(|it| it.aftermaths_at(tick)) {
            let watch = &mut self.watches[aftermath.watch];
            if waited > watch.grace.max(hold) && tick + watch.grace < aftermath.until {
                watch.record(aftermath.from, tick, true);
            }
        }
    }

    /// A cycle ends, or is cut off.
    pub(in crate::sim) fn on_cycle(&mut self, caller: CallerId, began: Time, until: Time) {
        let Some(timeline) = &mut self.timelines[caller] else { return };
        let Some(turnover) = timeline.turnover else { return };
        if timeline.is_quiet(began, until) {
            timeline.turnover.iter_mut().for_each(|it| it.count_usual(until - began));
        }
        turnover.missed(began, until).for_each(|it| self.on_skipped_tick(caller, it, it - began));
    }

    /// Until the end of the run or a restart, one of a caller's so many `members` has waited for the
    /// answer to an attempt, and so made no other that could fail.
    /// If an outage `swallowed` a request for it, that one is to blame, and else any in which it began.
    pub(in crate::sim) fn on_hung(
        &mut self,
        caller: CallerId,
        (began, until): (Time, Time),
        swallowed: Option<Time>,
        members: u64,
    ) {
        // Until one of its attempts has ended, no wait is known to be too long.
        let is_untried = self.timelines[caller].as_ref().is_none_or(|it| it.usual().0.is_empty());
        if swallowed.is_none() && (is_untried || until - began <= self.hold(caller)) {
            return;
        }
        let met = swallowed.unwrap_or(began);
        let concerned = self.watches.iter_mut().filter(|watch| {
            watch.callers.contains(&caller) && !watch.overlapping.contains(&caller)
        });
        for watch in concerned.filter(|watch| watch.is_hang || swallowed.is_none()) {
            let ends = self.events[watch.event].latest_start(met).map(|it| it + watch.length);
            if ends.is_some_and(|ends| met < ends && ends + watch.grace < until) {
                watch.hung.entry(caller).or_insert((0, members)).0 += 1;
            }
        }
    }

    /// The run ends, and one of a source's so many `workers` still waits for a request that an
    /// outage `swallowed`.
    pub(in crate::sim) fn on_leak(&mut self, source: SourceId, swallowed: Time, workers: u64) {
        self.hangs_at(swallowed).for_each(|(watch, _)| watch.leaks.count(source, workers));
    }

    /// The same for a fetch that lets no other of its key begin `until` then.
    pub(in crate::sim) fn on_blocked_key(
        &mut self,
        source: SourceId,
        swallowed: Time,
        until: Time,
    ) {
        let end = self.end;
        for (watch, ends) in self.hangs_at(swallowed).filter(|it| it.0.leaks.is_exposed(source)) {
            watch.leaks.is_vital |= until >= end;
            watch.freed_after = watch.freed_after.max(until.clamp(ends, end) - ends);
        }
    }

    /// The same for one of a caller's cycles. Where that skips no tick, its return would count in full.
    pub(in crate::sim) fn on_never_freed(&mut self, caller: CallerId, swallowed: Time) {
        for (watch, _) in self.hangs_at(swallowed).filter(|it| it.0.has_tickless(caller)) {
            watch.leaks.is_vital = true;
        }
    }

    /// The watches of hangs that went on at that time, and ended well before the run; with that end.
    fn hangs_at(&mut self, time: Time) -> impl Iterator<Item = (&mut Watch, Time)> {
        let (events, end) = (&self.events, self.end);
        self.watches.iter_mut().filter_map(move |watch| {
            let ends = events[watch.event].latest_start(time)? + watch.length;
            (watch.is_hang && time < ends && ends + watch.grace < end).then_some((watch, ends))
        })
    }

    /// A cycle goes on or ends, which has waited for a request that an outage `swallowed`. Where that
    /// skips no tick, nothing else shows how long it kept its member from work, or a key stale.
    pub(in crate::sim) fn on_freed(&mut self, caller: CallerId, swallowed: Time, now: Time) {
        let stale = self.timelines[caller].as_ref().and_then(|it| it.blocks_renewal_for);
        let now = stale.map_or(now, |longest| now.min(swallowed + longest));
        let counts =
            |it: &Watch| it.has_tickless(caller) || stale.is_some() && it.callers.contains(&caller);
        for watch in self.watches.iter_mut().filter(|it| it.is_hang && counts(it)) {
            let ends = self.events[watch.event].latest_start(swallowed).map(|it| it + watch.length);
            if let Some(ends) = ends.filter(|ends| swallowed < *ends && *ends < now) {
                watch.freed_after = watch.freed_after.max(now - ends);
            }
        }
    }
}

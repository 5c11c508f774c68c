//! When the instances of a controller tick under one edition of its settings, and the draws that
//! belong to each cycle.
//!
//! Ticks lie on a grid. With jitter, an instance wakes at each point of the grid, or its `lead`
//! before it, and defers that tick's cycle, so that every tick runs once, in whatever order. `sleep`
//! has no grid.

use crate::random::Key;
use crate::scenario::{Controller, Fleet, Schedule};
use crate::sim::Cause;
use crate::sim::chance::For;
use crate::time::{Span, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Timing {
    pub(super) key: Key,
    same_random: bool,
    pub(super) interval: Option<Span>,
    pub(super) phase: Phase,
    pub(super) clock_skew: Span,
    pub(super) sleeps: bool,
    /// Whether each tick plans the next, and does not leave that to the end of its cycle.
    pub(super) are_deferred: bool,
    jitter: Span,
    pub(super) lead: Span,
    jitter_step: Span,
    /// Sets its ticks' numbers apart from those of an edition with other points.
    first_number: u64,
}

/// Where in the interval of the wall clock an instance ticks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    Free,
    Stable,
    At(Span),
}

/// The first point after `time` of the grid through `point`. Either may lie before the run.
pub(super) fn first_after(time: i64, point: i64, interval: Span) -> Time {
    Time((time + 1 + (point - time - 1).rem_euclid(interval.0 as i64)) as u64)
}

impl Timing {
    /// A controller that is `flexible` always has its next tick planned.
    pub(super) fn new(settings: &Controller, fleet: &Fleet, key: Key, flexible: bool) -> Self {
        let (interval, sleeps) =
            (settings.schedule.interval(), matches!(settings.schedule, Schedule::Sleep { .. }));
        Self {
            key: key.named("controller").named(&settings.name),
            same_random: fleet.same_random,
            interval,
            phase: match settings.schedule {
                Schedule::StablePhase { .. } => Phase::Stable,
                Schedule::Aligned { interval, offset } => Phase::At(Span(offset.0 % interval.0)),
                _ => Phase::Free,
            },
            clock_skew: fleet.clock_skew,
            sleeps,
            are_deferred: (flexible || !settings.tick_jitter.is_zero())
                && interval.is_some()
                && !sleeps,
            jitter: settings.tick_jitter,
            lead: settings.tick_lead,
            jitter_step: settings.tick_jitter_step,
            first_number: 0,
        }
    }

    /// What sets the points of its grid. Editions that differ in that need series of their own.
    pub(super) fn points(&self) -> (Option<Span>, Phase, Span) {
        let skew = if self.phase == Phase::Free { Span::ZERO } else { self.clock_skew };
        (self.grid(), self.phase, skew)
    }

    pub(super) fn in_series(self, series: usize) -> Self {
        Self { first_number: (series as u64) << 48, ..self }
    }

    /// The interval, unless it sleeps.
    pub(super) fn grid(&self) -> Option<Span> {
        self.interval.filter(|_| !self.sleeps)
    }

    pub(super) fn has_jitter(&self) -> bool {
        !self.jitter.is_zero()
    }

    /// The keys of a cycle: for what it meets, and for the jitter of its own policy.
    #[inline]
    pub(super) fn keys(&self, instance: u32, cause: Cause, number: u64) -> (Key, Key) {
        self.keys_from(self.common(cause, number), instance)
    }

    pub(super) fn common(&self, cause: Cause, number: u64) -> Key {
        self.key.with(number.wrapping_mul(8).wrapping_add(cause as u64))
    }

    pub(super) fn keys_from(&self, common: Key, instance: u32) -> (Key, Key) {
        let own = common.with(instance.into());
        (own, if self.same_random { common } else { own })
    }

    /// A job meets the same whichever instance takes it.
    pub(super) fn keys_of_job(&self, job: u64) -> (Key, Key) {
        let own = self.common(Cause::Job, job);
        (own, if self.same_random { self.key } else { own })
    }

    pub(super) fn jitter(&self, instance: u32, cause: Cause, number: u64) -> Span {
        if !self.has_jitter() {
            return Span::ZERO;
        }
        self.jitter_by(self.luck(instance, cause, number))
    }

    /// What a jitter is drawn from. It is the same in every edition.
    pub(super) fn luck(&self, instance: u32, cause: Cause, number: u64) -> Key {
        For::TickJitter.of(self.keys(instance, cause, number).1)
    }

    /// The same, for a tick whose range has partly passed: within what is `left` of that.
    pub(super) fn jitter_within(&self, left: Span, instance: u32, number: u64) -> Span {
        self.luck(instance, Cause::Tick, number).with(1).within(left).floor_to(self.jitter_step)
    }

    fn jitter_by(&self, luck: Key) -> Span {
        luck.within(self.jitter).floor_to(self.jitter_step)
    }

    /// How long before a tick an instance wakes to draw its jitter.
    pub(super) fn wakes_ahead(&self) -> Span {
        if self.sleeps { Span::ZERO } else { self.lead }
    }

    /// Of the tick at that point of its grid.
    #[inline]
    pub(super) fn number(&self, tick: i64) -> u64 {
        let round = |interval: Span| tick.div_euclid(interval.0 as i64) as u64;
        self.interval.map_or(0, round).wrapping_add(self.first_number)
    }

    /// Of the tick that ends that sleep of an instance, counted from 1. All editions that sleep are of one series.
    pub(super) fn number_of_sleep(&self, sleep: u64) -> u64 {
        self.first_number + sleep
    }

    /// The length of a sleep.
    pub(super) fn sleep(&self, luck: Key) -> Span {
        self.interval.unwrap_or_default() - self.lead + self.jitter_by(luck)
    }

    /// What is random about where an instance that booted long ago is at time 0.
    pub(super) fn under_way(&self, instance: u32) -> Key {
        For::FirstTick.of(self.key).with(instance.into())
    }

    /// What is left of such an instance's sleep, and that sleep's luck. Longer ones are met more often.
    pub(super) fn sleep_under_way(&self, instance: u32) -> (Span, Key) {
        let (key, most) =
            (self.under_way(instance), (self.jitter - Span(1)).floor_to(self.jitter_step));
        let longest = self.interval.unwrap_or_default() - self.lead + most;
        // Only a jitter that is nearly always rounded away can use them up.
        let mut tries = (0..1000).map(|n| (key.with(2 * n).within(longest), key.with(2 * n + 1)));
        tries.find(|(rest, luck)| *rest < self.sleep(*luck)).unwrap_or((Span::ZERO, key))
    }

    /// The ticks before the one for which it `first` wakes, from one that is surely past:
    /// each one's number, its point, and its time with its jitter.
    pub(super) fn ticks_before(
        self,
        instance: u32,
        first: Time,
    ) -> impl Iterator<Item = (u64, i64, i64)> {
        let interval = self.interval.unwrap_or(Span::FOREVER);
        (1..=self.jitter.0.div_ceil(interval.0) + 1).rev().map(move |back| {
            let wakes = first.0 as i64 - interval.times(back).0 as i64;
            let (tick, number) =
                (wakes + self.lead.0 as i64, self.number(wakes + self.lead.0 as i64));
            (number, tick, wakes + self.jitter(instance, Cause::Tick, number).0 as i64)
        })
    }
}

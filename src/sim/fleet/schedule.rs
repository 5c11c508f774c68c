//! When the instances of a controller tick, and the draws that belong to each cycle.
//!
//! Ticks lie on a grid. With jitter, an instance wakes at each point of the grid and defers that
//! tick's cycle, so that every tick runs once, in whatever order. `sleep` has no grid.

use std::collections::BTreeSet;

use crate::branch::rarely;
use crate::ids::ControllerId;
use crate::random::Key;
use crate::scenario::{Controller, Schedule};
use crate::sim::Cause;
use crate::sim::chance::For;
use crate::time::{Span, Time};

/// A cycle that is about to start.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Start {
    pub(super) controller: ControllerId,
    pub(super) instance: u32,
    pub(super) cause: Cause,
    /// Tells it from the instance's other cycles of the same cause, alike in every variant.
    pub(super) number: u64,
    /// If it is deferred: the instance's restarts so far. A later life drops it.
    pub(super) life: Option<u32>,
}

impl Start {
    pub(super) fn new(controller: ControllerId, instance: u32, cause: Cause, number: u64) -> Self {
        Self { controller, instance, cause, number, life: None }
    }
}

pub(super) struct Ticks {
    pub(super) key: Key,
    round: Round,
    same_random: bool,
    interval: Option<Span>,
    sleeps: bool,
    are_deferred: bool,
    jitter: Span,
    jitter_step: Span,
    /// By instance, the ticks so far; only for `sleep`.
    counts: Vec<u64>,
    /// The instances and numbers of jittered ticks that wait for a cycle to end.
    late: BTreeSet<(u32, u64)>,
    /// The latest instant at which cycles that outlasted the interval ended, and whose they were.
    overruns: (Time, BTreeSet<u32>),
}

/// The interval of the grid in which the latest tick lay, and the key that its ticks share.
#[derive(Default)]
struct Round {
    from: Time,
    length: Span,
    key: Key,
}

/// The first point after `time` of the grid through `point`. Either may lie before the run.
fn first_after(time: i64, point: i64, interval: Span) -> Time {
    Time((time + 1 + (point - time - 1).rem_euclid(interval.0 as i64)) as u64)
}

impl Ticks {
    /// For so many instances.
    pub(super) fn new(settings: &Controller, size: u32, same_random: bool, key: Key) -> Self {
        let sleeps = matches!(settings.schedule, Schedule::Sleep { .. });
        let key = key.named("controller").named(&settings.name);
        Self {
            key,
            round: Round::default(),
            same_random,
            interval: settings.schedule.interval(),
            sleeps,
            are_deferred: !settings.tick_jitter.is_zero()
                && settings.schedule.interval().is_some()
                && !sleeps,
            jitter: settings.tick_jitter,
            jitter_step: settings.tick_jitter_step,
            counts: vec![0; if sleeps { size as usize } else { 0 }],
            late: BTreeSet::new(),
            overruns: Default::default(),
        }
    }

    pub(super) fn are_deferred(&self) -> bool {
        self.are_deferred
    }

    /// The keys of a cycle: for what it meets, and for the jitter of its own policy.
    #[inline(always)]
    pub(super) fn keys(&self, instance: u32, cause: Cause, number: u64) -> (Key, Key) {
        self.keys_from(self.common(cause, number), instance)
    }

    /// Of the cycle of an instance's tick at that time, with no jitter.
    #[inline(always)]
    pub(super) fn keys_at(&mut self, instance: u32, time: Time) -> (Key, Key) {
        if rarely(time.0.wrapping_sub(self.round.from.0) >= self.round.length.0) {
            let length = self.interval.filter(|_| !self.sleeps).unwrap_or_default();
            let key = self.common(Cause::Tick, self.number(instance, time));
            self.round = Round { from: Time::ZERO + time.elapsed().floor_to(length), length, key };
        }
        self.keys_from(self.round.key, instance)
    }

    fn common(&self, cause: Cause, number: u64) -> Key {
        self.key.with(number.wrapping_mul(8) + cause as u64)
    }

    fn keys_from(&self, common: Key, instance: u32) -> (Key, Key) {
        let own = common.with(instance.into());
        (own, if self.same_random { common } else { own })
    }

    pub(super) fn jitter(&self, instance: u32, cause: Cause, number: u64) -> Span {
        if self.jitter.is_zero() {
            return Span::ZERO;
        }
        let key = For::TickJitter.of(self.keys(instance, cause, number).1);
        key.within(self.jitter).floor_to(self.jitter_step)
    }

    /// Of the tick that comes now.
    #[inline(always)]
    pub(super) fn number(&self, instance: u32, now: Time) -> u64 {
        match self.interval {
            Some(_) if self.sleeps => self.counts[instance as usize],
            Some(interval) => now.0 / interval.0,
            None => 0,
        }
    }

    /// The first tick after `now` on the grid through `point`, or after a sleep from now.
    #[inline(always)]
    pub(super) fn next(&mut self, instance: u32, point: i64, now: Time) -> Option<Time> {
        let interval = self.interval?;
        if rarely(self.sleeps) {
            let count = &mut self.counts[instance as usize];
            *count += 1;
            let number = *count;
            return Some(now + interval + self.jitter(instance, Cause::Tick, number));
        }
        // Nearly always it is the very next point, which needs no division.
        let is_next = (now.0 as i64).wrapping_sub(point) as u64;
        Some(match !rarely(is_next >= interval.0) {
            true => Time((point + interval.0 as i64) as u64),
            false => first_after(now.0 as i64, point, interval),
        })
    }

    /// For an instance that booted long ago. Without a `point`, its grid lies at random.
    pub(super) fn first_under_way(&self, instance: u32, point: Option<i64>) -> Option<Time> {
        let (interval, key) =
            (self.interval?, || For::FirstTick.of(self.key).with(instance.into()));
        if !self.sleeps {
            let point = point.unwrap_or_else(|| key().within(interval).0 as i64);
            return Some(first_after(-1, point, interval));
        }
        // The rest of a sleep, of which the longer ones are met more often.
        let (mut draws, step) = (key().draws(), self.jitter_step.min(self.jitter));
        loop {
            let rest = Span(draws.below((interval + self.jitter).0));
            if rest < interval + Span(draws.below(self.jitter.0)).floor_to(step) {
                return Some(Time::ZERO + rest);
            }
        }
    }

    /// The ticks before the `first` that jitter carries into the run: each one's number and time.
    pub(super) fn carried_in(
        &self,
        instance: u32,
        first: Time,
    ) -> impl Iterator<Item = (u64, Time)> {
        let interval = self.interval.filter(|_| self.are_deferred()).unwrap_or(Span::FOREVER);
        let most = if self.are_deferred() { self.jitter.0.div_ceil(interval.0) } else { 0 };
        (1..=most).filter_map(move |back| {
            let late = first + self.jitter(instance, Cause::Tick, back.wrapping_neg());
            Some((back.wrapping_neg(), Time(late.0.checked_sub(interval.times(back).0)?)))
        })
    }

    /// A deferred tick finds its instance busy.
    pub(super) fn note_late(&mut self, instance: u32, number: u64) {
        self.late.insert((instance, number));
    }

    /// A cycle ends, and gives the number of a late tick that is to run now. Jitter must not cost a
    /// tick that would have run without it, so only a cycle that was no tick's, or that outlasted
    /// the interval, skips those that came meanwhile.
    pub(super) fn take_late(
        &mut self,
        instance: u32,
        tick_began: Option<Time>,
        now: Time,
    ) -> Option<u64> {
        let is_brief = tick_began.is_some_and(|began| Some(now - began) < self.interval);
        let mut own = self.late.extract_if((instance, 0)..=(instance, u64::MAX), |_| true);
        if is_brief {
            return own.next().map(|(_, number)| number);
        }
        own.for_each(drop);
        if self.overruns.0 != now {
            self.overruns = (now, BTreeSet::new());
        }
        self.overruns.1.extend(tick_began.map(|_| instance));
        None
    }

    /// A long cycle skips a tick at the very instant of its end, as it does without jitter.
    pub(super) fn has_just_overrun(&self, instance: u32, now: Time) -> bool {
        self.overruns.0 == now && self.overruns.1.contains(&instance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::testing::{at, plan};

    fn ticks(keys: &str) -> Ticks {
        let plan = plan(&format!("source.api = {{}}\ncontroller.c = {{ {keys} }}"));
        Ticks::new(plan.controllers.iter().next().unwrap(), 1, false, Key::default())
    }

    #[test]
    fn a_long_cycle_skips_ticks_and_a_sleep_counts_from_its_end() {
        let mut grid = ticks("schedule = 'ticker', interval = '1s'");
        assert_eq!(
            [300, 2500].map(|now| grid.next(0, 0, at(now))),
            [Some(at(1000)), Some(at(3000))]
        );
        assert_eq!(
            ticks("schedule = 'sleep', interval = '1s'").next(0, 0, at(2500)),
            Some(at(3500))
        );
    }

    #[test]
    fn late_ticks_run_after_a_brief_cycle_and_not_after_a_long_one() {
        let mut grid = ticks("schedule = 'ticker', interval = '1s', tick_jitter = '5s'");
        (0..3).for_each(|number| grid.note_late(0, number));
        assert!(grid.take_late(0, Some(at(0)), at(900)).is_some());
        assert!(grid.take_late(0, Some(at(900)), at(1900)).is_none());
        assert!(grid.take_late(0, Some(at(2000)), at(2100)).is_none());
    }
}

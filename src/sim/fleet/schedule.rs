//! What a controller keeps of its instances' ticks.

use std::collections::{BTreeMap, BTreeSet};

use super::timing::{Timing, first_after};
use crate::branch::rarely;
use crate::ids::ControllerId;
use crate::random::Key;
use crate::sim::Cause;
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
    /// By a new phase, before its point came.
    pub(super) is_withdrawn: bool,
}

impl Start {
    pub(in crate::sim) fn new(
        controller: ControllerId,
        instance: u32,
        cause: Cause,
        number: u64,
    ) -> Self {
        Self { controller, instance, cause, number, life: None, is_withdrawn: false }
    }
}

pub(super) struct Ticks {
    round: Round,
    /// By instance, the sleeps so far; empty if it never sleeps.
    sleeps: Vec<u64>,
    /// The instances and numbers of jittered ticks that wait for a cycle to end, with the times from the
    /// points before theirs.
    late: BTreeMap<(u32, u64), Span>,
    /// The latest instant at which cycles ended that skip a tick of that instant, and whose they were.
    overruns: (Time, BTreeSet<u32>),
}

/// The interval of the grid in which the latest tick lay, and the key that its ticks share.
#[derive(Default)]
struct Round {
    from: Time,
    length: Span,
    key: Key,
}

impl Ticks {
    /// For so many instances that can sleep.
    pub(super) fn new(sleepers: usize) -> Self {
        let (round, late, overruns) = Default::default();
        Self { round, sleeps: vec![0; sleepers], late, overruns }
    }

    /// Of the cycle of an instance's tick at that time, with no jitter.
    #[inline]
    pub(super) fn keys_at(&mut self, timing: &Timing, instance: u32, time: Time) -> (Key, Key) {
        if rarely(time.0.wrapping_sub(self.round.from.0) >= self.round.length.0) {
            let length = timing.grid().unwrap_or_default();
            let key = timing.common(Cause::Tick, self.number(timing, instance, time));
            self.round = Round { from: Time::ZERO + time.elapsed().floor_to(length), length, key };
        }
        timing.keys_from(self.round.key, instance)
    }

    /// Of the tick for which it wakes now.
    pub(super) fn number(&self, timing: &Timing, instance: u32, now: Time) -> u64 {
        match timing.sleeps {
            true => timing.number_of_sleep(self.sleeps[instance as usize]),
            false => timing.number((now + timing.lead).0 as i64),
        }
    }

    /// The first tick after `now` on the grid through `point`, or after a sleep from now.
    #[inline]
    pub(super) fn next(
        &mut self,
        timing: &Timing,
        instance: u32,
        point: i64,
        now: Time,
    ) -> Option<Time> {
        let interval = timing.interval?;
        if rarely(timing.sleeps) {
            return Some(now + self.next_sleep(timing, instance));
        }
        // Nearly always it is the very next point, which needs no division.
        let is_next = (now.0 as i64).wrapping_sub(point) as u64;
        Some(match !rarely(is_next >= interval.0) {
            true => Time((point + interval.0 as i64) as u64),
            false => first_after(now.0 as i64, point, interval),
        })
    }

    #[inline(never)]
    pub(super) fn next_sleep(&mut self, timing: &Timing, instance: u32) -> Span {
        self.sleeps[instance as usize] += 1;
        timing.sleep(timing.luck(instance, Cause::Tick, self.number(timing, instance, Time::ZERO)))
    }

    /// Of the sleep that an instance is in. One that has begun none is in that of time 0.
    pub(super) fn luck_of_sleep(&self, [usual, own]: [&Timing; 2], instance: u32) -> Key {
        match self.sleeps[instance as usize] {
            0 => usual.sleep_under_way(instance).1,
            sleep => own.luck(instance, Cause::Tick, own.number_of_sleep(sleep)),
        }
    }

    /// A jittered tick finds its instance busy.
    pub(super) fn note_late(&mut self, instance: u32, number: u64, gap: Span) {
        self.late.insert((instance, number), gap);
    }

    /// A cycle ends, of that `length` if it was a tick's. Gives the number of a late tick that is to run
    /// now. Jitter must not cost a tick that would have run without it, so only a cycle that was no
    /// tick's, or that outlasted their gap, skips those that came meanwhile.
    pub(super) fn take_late(&mut self, instance: u32, length: Option<Span>) -> Option<u64> {
        let own = (instance, 0)..=(instance, u64::MAX);
        let is_skipped = |_: &_, gap: &mut Span| length.is_none_or(|it| it >= *gap);
        self.late.extract_if(own.clone(), is_skipped).for_each(drop);
        self.late.extract_if(own, |_, _| true).next().map(|((_, number), _)| number)
    }

    pub(super) fn note_overrun(&mut self, instance: u32, now: Time) {
        if self.overruns.0 != now {
            self.overruns = (now, BTreeSet::new());
        }
        self.overruns.1.insert(instance);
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

    fn timing(keys: &str) -> Timing {
        let plan = plan(&format!("source.api = {{}}\ncontroller.c = {{ {keys} }}"));
        let (own, fleet) = plan.controllers.iter().zip(&plan.fleets).next().unwrap();
        Timing::new(own, fleet, Key::default(), false)
    }

    #[test]
    fn a_long_cycle_skips_ticks_and_a_sleep_counts_from_its_end() {
        let next = |keys, now| Ticks::new(1).next(&timing(keys), 0, 0, at(now));
        let ticks = [300, 2500].map(|now| next("schedule = 'ticker', interval = '1s'", now));
        assert_eq!(ticks, [Some(at(1000)), Some(at(3000))]);
        assert_eq!(next("schedule = 'sleep', interval = '1s'", 2500), Some(at(3500)));
    }

    #[test]
    fn late_ticks_run_after_a_brief_cycle_and_not_after_a_long_one() {
        let mut ticks = Ticks::new(0);
        (0..3).for_each(|number| ticks.note_late(0, number, Span::SECOND));
        let ends = [900, 1000, 100].map(|millis| ticks.take_late(0, Some(Span::millis(millis))));
        assert_eq!(ends, [Some(0), None, None]);
    }
}

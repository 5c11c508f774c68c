//! When an instance with an interval ticks next.
//!
//! Ticks lie on a grid, in signed nanoseconds, since jitter can carry a tick from before the run
//! into it. Without jitter a cycle's own start is on the grid, so nothing need be stored. With it,
//! `last_ticks` holds the latest grid point; for `sleep`, which has no grid, it counts the ticks.

use super::{ControllerState, Start};
use crate::scenario::{Controller, Schedule};
use crate::sim::call::Member;
use crate::sim::chance::For;
use crate::sim::{Agenda, Cause, Event, World};
use crate::time::{Span, Time};

pub(super) fn are_remembered(spec: &Controller) -> bool {
    let jittered = spec.schedule.interval().is_some() && !spec.tick_jitter.is_zero();
    jittered || matches!(spec.schedule, Schedule::Sleep { .. })
}

/// The first point after `time` of the grid through `point`.
fn first_after(time: i64, point: i64, interval: i64) -> i64 {
    time + 1 + (point - time - 1).rem_euclid(interval)
}

impl ControllerState<'_> {
    #[inline(always)]
    pub(super) fn tick_number(&self, instance: u32, now: Time) -> u64 {
        let last = self.last_ticks.get(instance as usize).map_or(now.0 as i64, |last| *last);
        self.number(last)
    }

    #[inline(always)]
    fn number(&self, tick: i64) -> u64 {
        match self.interval.filter(|_| !self.sleeps()) {
            Some(interval) => tick.div_euclid(interval.0 as i64) as u64,
            None => tick as u64,
        }
    }

    fn sleeps(&self) -> bool {
        matches!(self.spec.schedule, Schedule::Sleep { .. })
    }

    pub(super) fn tick_jitter(&self, start: Start) -> Span {
        if self.spec.tick_jitter.is_zero() {
            return Span::ZERO;
        }
        let jitter = For::TickJitter.of(self.keys(start).1).within(self.spec.tick_jitter);
        jitter.floor_to(self.spec.tick_jitter_step)
    }

    fn jitter_of(&self, who: Member, tick: i64) -> Span {
        self.tick_jitter(Start { who, cause: Cause::Tick, number: self.number(tick) })
    }

    /// After the cycle of the tick that came at `ticked`.
    #[inline(always)]
    pub(super) fn plan_next_tick(
        &mut self,
        who: Member,
        ticked: Time,
        now: Time,
        agenda: &mut Agenda<Event>,
    ) {
        let Some(interval) = self.interval else { return };
        let last = self.last_ticks.get(who.index as usize).map_or(ticked.0 as i64, |last| *last);
        let next = if self.sleeps() {
            self.after_sleep(who, now + interval)
        } else {
            self.tick_from(who, last + interval.0 as i64, now.0 as i64, interval)
        };
        self.set_alarm(who, next, agenda);
    }

    /// The first tick from `tick` on that, with its jitter, comes `after`.
    #[inline(always)]
    fn tick_from(&mut self, who: Member, mut tick: i64, after: i64, interval: Span) -> Time {
        let too_early = after - self.spec.tick_jitter.0 as i64;
        if tick <= too_early {
            tick = first_after(too_early, tick, interval.0 as i64);
        }
        if self.last_ticks.is_empty() {
            return Time(tick as u64);
        }
        self.jittered_from(who, tick, after, interval)
    }

    #[cold]
    fn jittered_from(&mut self, who: Member, mut tick: i64, after: i64, interval: Span) -> Time {
        loop {
            let time = tick + self.jitter_of(who, tick).0 as i64;
            if time > after {
                self.last_ticks[who.index as usize] = tick;
                return Time(time as u64);
            }
            tick += interval.0 as i64;
        }
    }

    #[cold]
    fn after_sleep(&mut self, who: Member, ends: Time) -> Time {
        self.last_ticks[who.index as usize] += 1;
        ends + self.jitter_of(who, self.last_ticks[who.index as usize])
    }
}

impl World<'_> {
    /// Where in the interval it ticks, by its own wall clock.
    pub(in crate::sim) fn phase(&mut self, who: Member) -> Option<Span> {
        let state = &self.controllers[who.caller()];
        match state.spec.schedule {
            Schedule::StablePhase { interval } => {
                let identity =
                    state.identity(&self.fleets[state.spec.fleet], who.index, &mut self.name);
                identity?.stable_phase(interval.into()).ok().map(Span::from)
            }
            Schedule::Aligned { interval, offset } => Some(Span(offset.0 % interval.0)),
            _ => None,
        }
    }

    /// A point of its grid, if the wall clock sets that.
    fn wall_clock_tick(&mut self, who: Member, interval: Span) -> Option<i64> {
        let skew = self.fleets[self.model.controllers[who.caller()].fleet].skew(who.index);
        Some(self.phase(who)?.0 as i64 - (self.model.start.0 % interval.0) as i64 - skew)
    }

    /// For an instance that booted long ago.
    pub(super) fn plan_tick_under_way(&mut self, who: Member) {
        let Some(interval) = self.controllers[who.caller()].interval else { return };
        let (point, state) =
            (self.wall_clock_tick(who, interval), &mut self.controllers[who.caller()]);
        let random =
            || For::FirstTick.of(state.key).with(who.index.into()).within(interval).0 as i64;
        let point = point.unwrap_or_else(random);
        let first = if state.sleeps() {
            Time(point as u64)
        } else {
            let earliest = -1 - state.spec.tick_jitter.0 as i64;
            state.tick_from(who, first_after(earliest, point, interval.0 as i64), -1, interval)
        };
        state.set_alarm(who, first, &mut self.agenda);
    }

    /// After the startup wait, which ended at `ready`, and the startup cycle if there was one.
    #[cold]
    pub(super) fn plan_first_tick(&mut self, who: Member, ready: Time) {
        let Some(interval) = self.controllers[who.caller()].interval else { return };
        let (point, state) =
            (self.wall_clock_tick(who, interval), &mut self.controllers[who.caller()]);
        let first = if state.sleeps() {
            state.after_sleep(who, self.now + interval)
        } else {
            let (ready, now) = (ready.0 as i64, self.now.0 as i64);
            let tick = first_after(ready, point.unwrap_or(ready), interval.0 as i64);
            state.tick_from(who, tick, now, interval)
        };
        state.set_alarm(who, first, &mut self.agenda);
    }
}

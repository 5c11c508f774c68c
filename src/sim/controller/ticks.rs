//! When an instance with an interval ticks next.
//!
//! Ticks lie on a grid, in signed nanoseconds, since jitter can carry a tick from before the run
//! into it. Without jitter a cycle's own start is on the grid, so nothing need be stored. With it,
//! `last_ticks` holds the latest grid point; for `sleep`, which has no grid, it counts the ticks.

use super::{ControllerState, Start};
use crate::scenario::{Controller, Schedule};
use crate::sim::call::Member;
use crate::sim::chance::For;
use crate::sim::{Cause, World};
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
        match self.spec.schedule {
            Schedule::Sleep { .. } => tick as u64,
            other => {
                other.interval().map_or(0, |interval| tick.div_euclid(interval.0 as i64) as u64)
            }
        }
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
        let state = &self.controllers[who.caller()];
        let (spec, key) = (state.spec, state.key);
        let Some(interval) = spec.schedule.interval() else { return };
        let random = || For::FirstTick.of(key).with(who.index.into()).within(interval);
        if let Schedule::Sleep { .. } = spec.schedule {
            return self.set_alarm(who, Time::ZERO + random());
        }
        let point = self.wall_clock_tick(who, interval).unwrap_or_else(|| random().0 as i64);
        let earliest = -1 - spec.tick_jitter.0 as i64;
        self.plan_from(who, first_after(earliest, point, interval.0 as i64), -1, interval);
    }

    /// After the startup wait, which ended at `ready`, and the startup cycle if there was one.
    pub(super) fn plan_first_tick(&mut self, who: Member, ready: Time) {
        let schedule = self.model.controllers[who.caller()].schedule;
        match (schedule, schedule.interval()) {
            (Schedule::Sleep { interval }, _) => self.sleep(who, interval),
            (_, Some(interval)) => {
                let (ready, now) = (ready.0 as i64, self.now.0 as i64);
                let point = self.wall_clock_tick(who, interval).unwrap_or(ready);
                self.plan_from(who, first_after(ready, point, interval.0 as i64), now, interval);
            }
            (_, None) => {}
        }
    }

    /// After the cycle of the tick that came at `ticked`.
    #[inline(always)]
    pub(super) fn plan_next_tick(&mut self, who: Member, ticked: Time) {
        let state = &self.controllers[who.caller()];
        match (state.spec.schedule, state.spec.schedule.interval()) {
            (Schedule::Sleep { interval }, _) => self.sleep(who, interval),
            (_, Some(interval)) => {
                let last =
                    state.last_ticks.get(who.index as usize).map_or(ticked.0 as i64, |last| *last);
                self.plan_from(who, last + interval.0 as i64, self.now.0 as i64, interval);
            }
            (_, None) => {}
        }
    }

    /// Sets the alarm for the first tick from `tick` on that, with its jitter, comes `after`.
    #[inline(always)]
    fn plan_from(&mut self, who: Member, mut tick: i64, after: i64, interval: Span) {
        let (state, interval) = (&mut self.controllers[who.caller()], interval.0 as i64);
        let too_early = after - state.spec.tick_jitter.0 as i64;
        if tick <= too_early {
            tick = first_after(too_early, tick, interval);
        }
        let mut time = tick;
        if !state.last_ticks.is_empty() {
            loop {
                time = tick + state.jitter_of(who, tick).0 as i64;
                if time > after {
                    break;
                }
                tick += interval;
            }
            state.last_ticks[who.index as usize] = tick;
        }
        self.set_alarm(who, Time(time as u64));
    }

    fn sleep(&mut self, who: Member, interval: Span) {
        let state = &mut self.controllers[who.caller()];
        state.last_ticks[who.index as usize] += 1;
        let jitter = state.jitter_of(who, state.last_ticks[who.index as usize]);
        self.set_alarm(who, self.now + interval + jitter);
    }
}

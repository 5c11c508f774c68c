//! When an instance with an interval ticks next.
//!
//! Ticks lie on a grid. With jitter, an instance wakes at each point of the grid and defers that
//! tick's cycle, so that every tick runs once, in whatever order. `sleep` has no grid.

use super::{ControllerState, Start};
use crate::scenario::{Controller, Schedule};
use crate::sim::call::Member;
use crate::sim::chance::For;
use crate::sim::{Agenda, Cause, Event, World};
use crate::time::{Span, Time};

pub(super) fn are_counted(spec: &Controller) -> bool {
    are_deferred(spec) || matches!(spec.schedule, Schedule::Sleep { .. })
}

pub(super) fn are_deferred(spec: &Controller) -> bool {
    let has_grid =
        spec.schedule.interval().is_some() && !matches!(spec.schedule, Schedule::Sleep { .. });
    has_grid && !spec.tick_jitter.is_zero()
}

/// The first point after `time` of the grid through `point`.
fn first_after(time: i64, point: i64, interval: Span) -> i64 {
    time + 1 + (point - time - 1).rem_euclid(interval.0 as i64)
}

impl ControllerState<'_> {
    #[inline(always)]
    pub(super) fn tick_number(&self, instance: u32, now: Time) -> u64 {
        match self.interval {
            Some(_) if self.sleeps() => self.counts[instance as usize],
            Some(interval) => now.0 / interval.0,
            None => 0,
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
        let next = if self.sleeps() {
            self.after_sleep(who, now + interval)
        } else if ticked + interval > now {
            ticked + interval
        } else {
            Time(first_after(now.0 as i64, ticked.0 as i64, interval) as u64)
        };
        self.set_alarm(who, next, agenda);
    }

    #[cold]
    fn after_sleep(&mut self, who: Member, ends: Time) -> Time {
        self.counts[who.index as usize] += 1;
        let number = self.counts[who.index as usize];
        ends + self.tick_jitter(Start { who, cause: Cause::Tick, number, life: 0 })
    }

    /// How far into a sleep, of which the longer are more often met, a running instance is.
    fn rest_of_sleep(&self, instance: u32, interval: Span) -> Span {
        let (mut draws, jitter) =
            (For::FirstTick.of(self.key).with(instance.into()).draws(), self.spec.tick_jitter);
        loop {
            let rest = Span(draws.below((interval + jitter).0));
            if rest
                < interval
                    + Span(draws.below(jitter.0)).floor_to(self.spec.tick_jitter_step.min(jitter))
            {
                return rest;
            }
        }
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
        if state.sleeps() {
            let first = Time::ZERO + state.rest_of_sleep(who.index, interval);
            return state.set_alarm(who, first, &mut self.agenda);
        }
        let random =
            || For::FirstTick.of(state.key).with(who.index.into()).within(interval).0 as i64;
        let first = first_after(-1, point.unwrap_or_else(random), interval);
        state.set_alarm(who, Time(first as u64), &mut self.agenda);
        // Jitter carries ticks from before the run into it.
        for back in 1..=state.spec.tick_jitter.0.div_ceil(interval.0) {
            let start = Start { who, cause: Cause::Tick, number: back.wrapping_neg(), life: 0 };
            let late = Time(first as u64) + self.controllers[who.caller()].tick_jitter(start);
            if let Some(at) = late.0.checked_sub(interval.times(back).0) {
                self.plan_start(start, Time(at));
            }
        }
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
            Time(first_after(self.now.0 as i64, point.unwrap_or(ready.0 as i64), interval) as u64)
        };
        state.set_alarm(who, first, &mut self.agenda);
    }
}

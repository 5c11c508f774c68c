//! Whether a cycle starts, and what follows its end.

use super::{Flag, Start};
use crate::sim::call::{Call, Member, Parent};
use crate::sim::store::Id;
use crate::sim::{Cause, Ending, Event, Happening, Skip, World};
use crate::time::{Span, Time};

impl World<'_> {
    /// Starts a cycle after `delay`.
    pub(super) fn defer(&mut self, start: Start, delay: Span) {
        if delay.is_zero() {
            self.start(start);
        } else {
            self.plan_start(start, self.now + delay);
        }
    }

    pub(super) fn plan_start(&mut self, start: Start, at: Time) {
        if at < self.steps.end {
            self.agenda.schedule(at, Event::Start(self.starts.insert(start)));
        }
    }

    pub(in crate::sim) fn start_deferred(&mut self, id: Id<Start>) {
        self.starts.free(id);
        let start = self.starts[id];
        if start.cause == Cause::Arrival || start.life == self.life(start.who) {
            self.start(start);
        }
    }

    /// Whether the cycle started.
    #[inline(always)]
    pub(super) fn start(&mut self, start: Start) -> bool {
        let (who, state) = (start.who, &self.controllers[start.who.caller()]);
        let instance = &state.instances[who.index as usize];
        let is_free = instance.is(Flag::Ready) && !instance.is(Flag::Busy);
        let starts = is_free && state.spec.while_down.is_none() || self.judge_start(start);
        if starts {
            let call = self.open_cycle(start);
            self.attempt(call);
        }
        starts
    }

    #[cold]
    fn judge_start(&mut self, Start { who, cause, .. }: Start) -> bool {
        let (instance, spec) = (*self.instance(who), &self.model.controllers[who.caller()]);
        let stream = spec.while_down.map(|stream| Member::new(stream, who.index));
        let is_needed = stream.is_none_or(|stream| self.instance(stream).is(Flag::Failing));
        let (is_ready, state) = (instance.is(Flag::Ready), &mut self.controllers[who.caller()]);
        if is_needed && is_ready && !instance.is(Flag::Busy) {
            return true;
        }
        match cause {
            Cause::Publication if is_needed => state.missed[who.index as usize] = true,
            Cause::Tick if is_needed && state.defers_ticks => state.counts[who.index as usize] += 1,
            _ => {}
        }
        if is_ready {
            self.tell(
                who,
                Happening::Skips(if is_needed { Skip::Busy } else { Skip::StreamIsWell }),
            );
        }
        false
    }

    /// Starts the fetch of a publication that came while the instance could not.
    pub(super) fn fetch_missed(&mut self, who: Member) {
        let state = &mut self.controllers[who.caller()];
        if state.missed.get_mut(who.index as usize).is_some_and(std::mem::take)
            && state.versions.is_none_or(|at| self.versions[at].may_be_behind(who.index, self.now))
        {
            let start =
                Start { who, cause: Cause::Publication, number: !self.now.0, life: self.life(who) };
            self.plan_start(start, self.now);
        }
    }

    /// Jitter must not cost a tick that would have run without it. So those that came during a
    /// tick's cycle run now, unless that cycle outlasted the interval.
    fn run_late_tick(&mut self, who: Member, cause: Cause, began: Time) {
        let state = &mut self.controllers[who.caller()];
        let (late, is_brief) =
            (&mut state.counts[who.index as usize], Some(self.now - began) < state.interval);
        if *late > 0 && cause == Cause::Tick && is_brief {
            let number = !(self.now.0 + *late);
            *late -= 1;
            self.plan_start(Start { who, cause, number, life: self.life(who) }, self.now);
        } else {
            *late = 0;
        }
    }

    #[inline(always)]
    pub(super) fn open_cycle(&mut self, start: Start) -> Id<Call> {
        let Start { who, cause, .. } = start;
        let state = &mut self.controllers[who.caller()];
        let (spec, (key, jitter)) = (state.spec, state.keys(start));
        let instance = &mut state.instances[who.index as usize];
        instance.set(Flag::Busy, state.one_at_a_time);
        if self.now >= state.phases_from {
            state.count_phase(self.model.start.unix(self.now));
        }
        let (may_restart, lineage) =
            (!state.alarms.is_empty(), self.new_lineage(who, spec.priority, spec.deadline));
        let call = self.open_call(who, Parent::Cycle(cause), lineage, key, jitter);
        self.calls[call].log_row = self.controllers[who.caller()].log_row(start);
        if may_restart {
            self.controllers[who.caller()].running.insert((who.index, call.0));
        }
        self.tell(who, Happening::Begins(cause));
        call
    }

    #[inline(always)]
    pub(in crate::sim) fn end_cycle(&mut self, id: Id<Call>, cause: Cause, ending: Ending) {
        let Call { who, began, version, .. } = self.calls[id];
        let (now, state) = (self.now, &mut self.controllers[who.caller()]);
        if !state.alarms.is_empty() {
            state.running.remove(&(who.index, id.0));
        }
        let instance = &mut state.instances[who.index as usize];
        instance.set(Flag::Busy, false);
        if ending == Ending::Succeeded {
            let (fleets, spec) = (&self.fleets, state.spec);
            let boot = move || fleets[spec.fleet].first_boot(who.index);
            state.freshness.succeed((instance, who.index), now, boot);
            if state.spec.schedule.is_stream() {
                return self.stream_opened(id);
            }
            if let Some(versions) = state.versions {
                self.versions[versions].fetch(who.index, version, now, boot);
            }
        } else if self.calls[id].has_tried
            || self.fleets[state.spec.fleet].paused_since(who.index, now).is_none()
        {
            instance.set(Flag::Failed, true);
        }
        let defers_ticks = state.defers_ticks;
        match cause {
            Cause::Tick if !defers_ticks => state.plan_next_tick(who, began, now, &mut self.agenda),
            Cause::Startup => self.plan_first_tick(who, began),
            _ => {}
        }
        if defers_ticks {
            self.run_late_tick(who, cause, began);
        }
        self.fetch_missed(who);
    }
}

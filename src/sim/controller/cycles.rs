//! Whether a cycle starts, and what follows its end.

use super::{Flag, Start};
use crate::sim::call::{Call, Member, Parent};
use crate::sim::store::Id;
use crate::sim::{Cause, Ending, Event, Happening, Skip, World};
use crate::time::Span;

impl World<'_> {
    /// Starts a cycle after `delay`.
    pub(super) fn defer(&mut self, start: Start, delay: Span) {
        if delay.is_zero() {
            self.start(start);
        } else if self.now + delay < self.steps.end {
            self.agenda.schedule(self.now + delay, Event::Start(self.starts.insert(start)));
        }
    }

    pub(in crate::sim) fn start_deferred(&mut self, id: Id<Start>) {
        self.starts.free(id);
        self.start(self.starts[id]);
    }

    /// Whether the cycle started.
    #[inline(always)]
    pub(super) fn start(&mut self, start: Start) -> bool {
        let (who, state) = (start.who, &self.controllers[start.who.caller()]);
        let instance = &state.instances[who.index as usize];
        let is_free = instance.is(Flag::Ready) && !instance.is(Flag::Busy);
        let starts = is_free && state.spec.while_down.is_none() || self.judge_start(who);
        if starts {
            let call = self.open_cycle(start);
            self.attempt(call);
        }
        starts
    }

    #[cold]
    fn judge_start(&mut self, who: Member) -> bool {
        let (instance, spec) = (*self.instance(who), &self.model.controllers[who.caller()]);
        let skip = match spec.while_down.map(|stream| Member::new(stream, who.index)) {
            _ if !instance.is(Flag::Ready) => return false,
            Some(stream) if !self.instance(stream).is(Flag::Failing) => Skip::StreamIsWell,
            _ if instance.is(Flag::Busy) => Skip::Busy,
            _ => return true,
        };
        self.tell(who, Happening::Skips(skip));
        false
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
        if may_restart {
            self.controllers[who.caller()].running.insert((who.index, call.0));
        }
        self.tell(who, Happening::Begins(cause));
        call
    }

    #[inline(always)]
    pub(in crate::sim) fn end_cycle(&mut self, id: Id<Call>, cause: Cause, ending: Ending) {
        let Call { who, began, version, row, .. } = self.calls[id];
        let (now, state) = (self.now, &mut self.controllers[who.caller()]);
        if !state.alarms.is_empty() {
            state.running.remove(&(who.index, id.0));
        }
        let instance = &mut state.instances[who.index as usize];
        instance.set(Flag::Busy, false);
        if ending == Ending::Succeeded {
            let (fleets, spec) = (&self.fleets, state.spec);
            let boot = move || fleets[spec.fleet].boot(who.index);
            state.freshness.succeed(instance, now, boot);
            if state.spec.schedule.is_stream() {
                return self.stream_opened(id);
            }
            if let Some(versions) = state.versions {
                self.versions[versions].fetch(who.index, version, now, boot);
            }
        } else if row.is_measured() {
            instance.set(Flag::Failed, true);
        }
        match cause {
            Cause::Tick => state.plan_next_tick(who, began, now, &mut self.agenda),
            Cause::Startup => self.plan_first_tick(who, began),
            Cause::Arrival | Cause::Publication | Cause::Reconnect => {}
        }
    }
}

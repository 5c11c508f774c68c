//! The course of a call: its attempts and backups, the waits between them, and its end.

use super::{Call, Interest, Parent, Request, Stage, State};
use crate::outcome::{Failure, Hint};
use crate::pacing::retry::Stop;
use crate::scenario::Group;
use crate::sim::chance::For;
use crate::sim::controller::Flag;
use crate::sim::store::Id;
use crate::sim::{Ending, Halt, Happening, Wait, World};
use crate::time::{Span, Time};

/// A policy with more retries than this may loop without time advancing.
const MANY_RETRIES: u32 = 1000;

impl World<'_> {
    /// Tells of a call only if it is an instance's own cycle.
    #[inline(always)]
    pub(super) fn tell_of(&mut self, id: Id<Call>, what: Happening) {
        if self.listened_to
            && let Call { who, parent: Parent::Cycle(_), .. } = self.calls[id]
        {
            self.note(who, what);
        }
    }

    #[inline(always)]
    pub(in crate::sim) fn attempt(&mut self, id: Id<Call>) {
        let call = &mut self.calls[id];
        (call.state, call.attempt, call.backups) =
            (State::Trying, call.attempt.saturating_add(1), 0);
        let (caller, attempt) = (&mut self.callers[call.who.caller()], call.attempt);
        if caller.sends_straight {
            let request = call.copy(caller.policy.target, self.now, &mut self.requests);
            request.send(call, caller, self.now, &mut self.agenda);
            self.tell_of(id, Happening::Sends { attempt, backup: 0, request: 0 });
        } else {
            self.send_copy(id);
        }
    }

    #[cold]
    fn send_copy(&mut self, id: Id<Call>) {
        let call = &mut self.calls[id];
        let target = self.callers[call.who.caller()].policy.target;
        let copy = call.copy(target, self.now, &mut self.requests).id;
        self.calls.copies.entry(id.0).or_default().push(copy);
        self.depart(copy);
    }

    pub(in crate::sim) fn wait(&mut self, id: Id<Call>, wait: Span, rule: Wait) {
        self.tell_of(id, Happening::Waits(wait, rule));
        let call = &mut self.calls[id];
        call.state = State::Waiting;
        call.set_timer((self.now + wait).min(call.own_deadline()), &mut self.agenda);
    }

    pub(in crate::sim) fn ring(&mut self, id: Id<Call>) {
        let is_due = |copy: &&Id<Request>| {
            self.requests[**copy].stage == Stage::Leaving && self.requests[**copy].due == self.now
        };
        if let Some(copy) = self.calls.copies_of(id).iter().find(is_due) {
            return self.depart(*copy);
        }
        let call = &mut self.calls[id];
        if call.timer != self.now {
            return;
        }
        call.timer = Time::NEVER;
        match call.state {
            State::Waiting if self.now >= call.own_deadline() => {
                self.give_in(id, Ending::Failed(Stop::Deadline))
            }
            State::Waiting => self.attempt(id),
            State::Trying => {
                if let Ok(paid) =
                    self.callers[call.who.caller()].grant(call.who.index, self.now, None)
                {
                    (call.paid, call.backups) = (paid, call.backups + 1);
                    // If the breaker stops a backup, the copies that are out may still answer.
                    self.send_copy(id);
                }
            }
            State::Ended | State::Abandoned => {}
        }
    }

    /// The first answer to the current attempt was a failure.
    #[cold]
    pub(super) fn retry(&mut self, id: Id<Call>, failure: Failure, hint: Option<Hint>) {
        match self.judge_retry(id, failure, hint) {
            Ok((wait, rule)) => self.wait(id, wait, rule),
            Err(stop) => self.give_in(id, Ending::Failed(stop)),
        }
    }

    fn judge_retry(
        &mut self,
        id: Id<Call>,
        failure: Failure,
        hint: Option<Hint>,
    ) -> Result<(Span, Wait), Stop> {
        let Call { who, began, attempt, parent, .. } = self.calls[id];
        let (now, retry) = (self.now, &self.callers[who.caller()].policy.retry);
        if matches!(parent, Parent::Cycle(_))
            && self.model.controllers[who.caller()].schedule.is_stream()
        {
            self.instance(who).set(Flag::Failing, true);
        }
        if retry.max_retries > MANY_RETRIES {
            self.endless += u64::from(attempt > 10);
            if self.calls.stalls(now) {
                self.halt = Some(Halt::Loops { caller: who.caller(), at: now });
            }
        }
        let (caller, call) = (&mut self.callers[who.caller()], &mut self.calls[id]);
        let require = |holds: bool, stop| if holds { Ok(()) } else { Err(stop) };
        require(now < call.own_deadline(), Stop::Deadline)?;
        require(retry.covers(failure, hint.is_some()), Stop::NotRetried)?;
        require(!caller.is_stopped_by_chain(call), Stop::Chain)?;
        retry.permits(attempt - 1, now - began)?;
        let hint = hint.map(|hint| match caller.group {
            Group::Fleet(fleet) => hint.wait(now, self.fleets[fleet].skew(who.index)),
            Group::Server(_) => hint.wait(now, 0),
        });
        let random = For::Backoff.of(call.jitter.with(attempt.into())).unit();
        let (wait, rule) = retry.wait(failure, hint, &mut call.progress, random);
        require(retry.max_elapsed.is_none_or(|most| now + wait - began <= most), Stop::MaxElapsed)?;
        require(
            !retry.deadline_stop || now + wait < call.lineage.deadline,
            Stop::DeadlinePassedDown,
        )?;
        call.paid = caller.grant(who.index, now, Some(failure)).map_err(|_| Stop::Budget)?;
        Ok((wait, Wait::Retry(rule)))
    }

    /// Ends a call that has not succeeded.
    #[cold]
    pub(super) fn give_in(&mut self, id: Id<Call>, ending: Ending) {
        let call = &mut self.calls[id];
        self.callers[call.who.caller()].refund(call.who.index, call.paid.take());
        self.end_call(id, ending);
    }

    #[inline(always)]
    pub(super) fn end_call(&mut self, id: Id<Call>, ending: Ending) {
        self.tell_of(id, Happening::Ends(ending));
        let call = &mut self.calls[id];
        call.state = State::Ended;
        self.callers[call.who.caller()].count_ending(call, ending, self.now);
        match call.parent {
            Parent::Cycle(cause) => self.end_cycle(id, cause, ending),
            _ => self.end_errand(id, !matches!(ending, Ending::Failed(_))),
        }
        self.calls.release(id);
    }

    /// Of a call that is no instance's own cycle.
    #[inline(never)]
    fn end_errand(&mut self, id: Id<Call>, worked: bool) {
        let Call { who, parent, .. } = self.calls[id];
        match parent {
            Parent::Cycle(_) => {}
            Parent::Request(request) => self.finish(request, worked),
            Parent::Consumer { queue } => self.finish_job(queue.into(), who.index, worked),
            Parent::HealthCheck { source, checker } => {
                self.health_checked(source.into(), checker, id, worked)
            }
            Parent::Breaker { node, step } => self.breaker_probed(id, node, step, worked),
        }
    }

    /// Leaves a call unfinished for good. Its requests go on at their source.
    pub(in crate::sim) fn abandon(&mut self, id: Id<Call>) {
        self.count_unfinished(id);
        self.calls[id].state = State::Abandoned;
        self.calls[id].timer = Time::NEVER;
        for copy in self.calls.copies_of(id).to_vec() {
            self.give_up(copy, Interest::Gone);
        }
        self.calls.release(id);
    }

    /// A restart or the end of the run cuts it off. Time that it spent paused is not its fault.
    pub(in crate::sim) fn count_unfinished(&mut self, id: Id<Call>) {
        let call = self.calls[id];
        let is_held = |copy: &Id<Request>| self.requests[*copy].stage == Stage::Leaving;
        let caller = &mut self.callers[call.who.caller()];
        let paused = match caller.group {
            Group::Fleet(fleet) if self.calls.copies_of(id).iter().all(is_held) => {
                self.fleets[fleet].paused_since(call.who.index, self.now)
            }
            _ => None,
        };
        let age = paused.unwrap_or(self.now) - call.began;
        // A first attempt that is no older than some success may just have been cut off.
        let is_overdue = call.is_retrying() || !age.is_zero() && Some(age) > caller.slowest;
        if self.now >= self.steps.warmup {
            caller.count_unfinished(&call, age, paused.is_none() && self.now == self.steps.end);
        }
        if is_overdue && call.is_cycle() {
            self.instance(call.who).set(Flag::Failed, true);
        }
    }
}

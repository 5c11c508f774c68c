//! A request as its caller sees it: it departs, and is answered, times out or is cancelled.

use super::{Call, Interest, Request, Stage, State};
use crate::outcome::Failure;
use crate::pacing::retry::Stop;
use crate::scenario::{Group, Target};
use crate::sim::chance::For;
use crate::sim::store::Id;
use crate::sim::{Ending, Event, Fate, Happening, Wait, World};
use crate::time::Time;

impl World<'_> {
    /// Sends it, unless a pause or the caller's own pace holds it back.
    #[cold]
    pub(in crate::sim) fn depart(&mut self, id: Id<Request>) {
        let (now, request) = (self.now, self.requests[id]);
        let call = self.calls[request.call];
        let (caller, deadline) = (&mut self.callers[call.who.caller()], call.own_deadline());
        if now >= deadline {
            return self.stop_copy(id, Stop::Deadline);
        }
        let fleet =
            if let Group::Fleet(fleet) = caller.group { Some(&self.fleets[fleet]) } else { None };
        let resumes = fleet.map_or(now, |fleet| fleet.resumes(call.who.index));
        if resumes > now {
            self.leave_line(id);
            self.hold(id, resumes);
            return self.tell_of(call.id, Happening::Waits(resumes - now, Wait::Pause));
        }
        let scope = caller.pace_scope(call.who.index, fleet.map(|fleet| fleet.spec));
        let must_wait = request.turn.is_none()
            && caller.pacer.as_ref().is_some_and(|it| !it.is_free(scope, now));
        if must_wait && request.index == 0 && caller.would_stop(call.who.index, now) {
            return self.stop_copy(id, Stop::Breaker);
        }
        if let Some(pacer) = caller.pacer.as_mut().filter(|_| must_wait) {
            let (turn, slot) = pacer.join(scope, id, now);
            self.requests[id].turn = Some(turn);
            self.hold(id, slot.unwrap_or(Time::NEVER));
            return self.tell_of(call.id, Happening::LinesUp);
        }
        if request.index == 0 {
            let Some(node) = self.route(id) else { return self.stop_copy(id, Stop::Breaker) };
            (self.requests[id].node, self.calls[call.id].node) = (node, node);
        }
        if let Some(pacer) = &mut self.callers[call.who.caller()].pacer {
            pacer.take(scope, request.turn.is_some(), now);
        }
        self.leave_line(id);
        let caller = &mut self.callers[call.who.caller()];
        self.requests[id].send(&mut self.calls[call.id], caller, now, &mut self.agenda);
        let Request { attempt, backup, index, .. } = request;
        self.tell_of(call.id, Happening::Sends { attempt, backup, request: index });
    }

    fn hold(&mut self, id: Id<Request>, until: Time) {
        let request = &mut self.requests[id];
        request.due = until.min(self.calls[request.call].own_deadline()).max(self.now);
        self.agenda.schedule(request.due, Event::Timer(request.call));
    }

    fn leave_line(&mut self, id: Id<Request>) {
        let request = &mut self.requests[id];
        let pacer = self.callers[self.calls[request.call].who.caller()].pacer.as_mut();
        let next =
            request.turn.take().zip(pacer).and_then(|(turn, pacer)| pacer.leave(turn, self.now));
        if let Some((_, next, slot)) = next {
            self.hold(next, slot);
        }
    }

    /// It does not leave. If the breaker stops a backup, the copies that are out may still answer.
    fn stop_copy(&mut self, id: Id<Request>, why: Stop) {
        let request = self.requests[id];
        let call = &mut self.calls[request.call];
        let caller = &mut self.callers[call.who.caller()];
        let decides = request.matters_to(call) && (why == Stop::Deadline || request.backup == 0);
        if why == Stop::Breaker {
            caller.step(call).short_circuited += 1;
            call.has_tried = true;
        }
        if decides || why == Stop::Breaker {
            let began = if why == Stop::Breaker { self.now } else { request.began };
            caller.watch(&mut self.recoveries, began, self.now, true);
        }
        let falls_back =
            why == Stop::Breaker && caller.policy.breaker.is_some_and(|it| it.fallback);
        self.give_up(id, Interest::Gone);
        if decides {
            self.calls[request.call].timer = Time::NEVER;
            self.settle_losers(request.call);
            self.give_in(
                request.call,
                if falls_back { Ending::Fallback } else { Ending::Failed(why) },
            );
        }
    }

    /// Tells of a measured request: that it has arrived, or what became of it.
    #[inline(always)]
    pub(in crate::sim) fn tell_of_request(&mut self, id: Id<Request>, fate: Option<Fate>) {
        if self.listened_to && self.requests[id].row.is_measured() {
            let Request { call, serial, target, attempt, .. } = self.requests[id];
            let arrives = Happening::Arrives { serial, target, attempt };
            let what = fate.map_or(arrives, |fate| Happening::Settles { serial, fate });
            self.note(self.calls[call].lineage.origin, what);
        }
    }

    #[inline(never)]
    pub(in crate::sim) fn receive(&mut self, id: Id<Request>) {
        let request = &mut self.requests[id];
        request.stage = Stage::Over;
        let (failure, caller) =
            (request.outcome.failure, &self.callers[self.calls[request.call].who.caller()]);
        request.outcome.hint = caller.policy.retry.hints.read(request.outcome.hint);
        if !request.is_awaited() {
            self.drop_if_done(id);
        } else if failure.is_none() && request.index + 1 < request.count {
            (request.index, request.connect_try) = (request.index + 1, 0);
            (request.stage, request.expires) = (Stage::Leaving, Time::NEVER);
            request.due = Time::NEVER;
            self.depart(id);
        } else if !(failure == Some(Failure::Unreachable) && self.connect_again(id)) {
            self.conclude(id);
        }
    }

    pub(in crate::sim) fn expire(&mut self, id: Id<Request>) {
        let request = &mut self.requests[id];
        match (request.interest, request.target) {
            _ if request.expires != self.now => {}
            (Interest::Awaited { .. }, _) => {
                request.outcome = Failure::Timeout.into();
                self.conclude(id);
            }
            (Interest::Cancelled, Target::Source(source)) => self.interrupt(source, id),
            _ => {}
        }
    }

    /// The caller has its answer to this copy.
    #[inline(always)]
    fn conclude(&mut self, id: Id<Request>) {
        let request = &mut self.requests[id];
        let (call_id, call) = (request.call, &mut self.calls[request.call]);
        let (caller, decides) = (&mut self.callers[call.who.caller()], request.matters_to(call));
        request.interest = Interest::Gone;
        caller.hear(call, request, self.now, &mut self.recoveries);
        if decides {
            (call.version, call.node, call.timer) = (request.version, request.node, Time::NEVER);
            call.host = request.host;
        }
        if !caller.sends_straight {
            if let (Target::Source(source), false) = (request.target, call.is_check()) {
                self.sources[source].note_load(request.node, -1);
            }
            self.calls.forget_copy(call_id, id);
        }
        let (is_over, failure) = (request.stage == Stage::Over, request.outcome.failure);
        if is_over {
            self.requests.free(id);
            // A running call holds itself, so it outlives its request.
            if decides { self.calls[call_id].holders -= 1 } else { self.calls.release(call_id) }
        }
        if self.listened_to {
            let Request { attempt, backup, outcome, .. } = self.requests[id];
            self.tell_of(call_id, Happening::Hears { attempt, backup, outcome });
        }
        if decides {
            if !self.calls.copies.is_empty() {
                self.settle_losers(call_id);
            }
            match failure {
                None => self.end_call(call_id, Ending::Succeeded),
                Some(failure) => self.retry(call_id, failure, self.requests[id].outcome.hint),
            }
        }
    }

    /// An attempt is decided. Its copies that have not left never do, and the rest may be cancelled.
    #[cold]
    fn settle_losers(&mut self, call: Id<Call>) {
        let caller = &self.callers[self.calls[call].who.caller()];
        let (cancels, network) = (caller.policy.backup.is_some_and(|it| it.cancel), caller.network);
        for id in self.calls.copies_of(call).to_vec() {
            let request = &mut self.requests[id];
            if request.is_unsent() || cancels && request.stage == Stage::Leaving {
                self.give_up(id, Interest::Gone);
            } else if cancels {
                request.expires = self.now + network.draw(|| For::Cancel.of(request.key));
                self.agenda.schedule(request.expires, Event::Expire(id));
                self.give_up(id, Interest::Cancelled);
            }
        }
    }

    /// Stops waiting for a copy that has no result, and gives back all that it took.
    pub(super) fn give_up(&mut self, id: Id<Request>, interest: Interest) {
        self.leave_line(id);
        let request = self.requests[id];
        let call = self.calls[request.call];
        let caller = &mut self.callers[call.who.caller()];
        match (request.is_unsent(), call.state) {
            (_, State::Abandoned) => {}
            (true, _) => caller.refund(call.who.index, request.paid),
            (false, _) => caller.cancel(call.who.index, request.node),
        }
        if !request.is_unsent() && !call.is_check() {
            self.note_load(request.target, request.node, -1);
        }
        self.requests[id].interest = interest;
        if request.stage == Stage::Leaving {
            self.requests[id].stage = Stage::Over;
        }
        self.calls.forget_copy(call.id, id);
        self.drop_if_done(id);
    }

    #[cold]
    pub(in crate::sim) fn drop_if_done(&mut self, id: Id<Request>) {
        let request = &self.requests[id];
        if request.stage == Stage::Over && !request.is_awaited() {
            self.calls.release(request.call);
            self.requests.free(id);
        }
    }
}

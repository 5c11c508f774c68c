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
        let (now, request) = (self.now, &mut self.requests[id]);
        let call = &mut self.calls[request.call];
        let (caller, deadline) = (&mut self.callers[call.who.caller()], call.own_deadline());
        let unwanted = request.index == 0 && !request.matters_to(call);
        if unwanted || call.state == State::Abandoned || !request.is_awaited() || now >= deadline {
            return self.withdraw(id);
        }
        let fleet =
            if let Group::Fleet(fleet) = caller.group { Some(&self.fleets[fleet]) } else { None };
        let mut hold = (fleet.map_or(now, |fleet| fleet.resumes(call.who.index)), Wait::Pause);
        if hold.0 <= now && request.stage == (Stage::Leaving { paced: false }) {
            request.stage = Stage::Leaving { paced: true };
            let slot = caller.reserve_slot(call.who.index, fleet.map(|fleet| fleet.spec), now);
            hold = (slot, Wait::Pace);
        }
        let Request { call: call_id, attempt, backup, index, .. } = *request;
        if hold.0 > now {
            // A slot that a pause made it miss is lost.
            request.stage = Stage::Leaving { paced: hold.1 == Wait::Pace };
            self.agenda.schedule(hold.0.min(deadline), Event::Depart(id));
            return self.tell_of(call_id, Happening::Waits(hold.0 - now, hold.1));
        }
        request.send(call, caller, now, &mut self.agenda);
        self.tell_of(call_id, Happening::Sends { attempt, backup, request: index });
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
        let failure = request.outcome.failure;
        if !request.is_awaited() {
            self.drop_if_done(id);
        } else if failure.is_none() && request.index + 1 < request.count {
            (request.index, request.connect_try) = (request.index + 1, 0);
            (request.stage, request.expires) = (Stage::Leaving { paced: false }, Time::NEVER);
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
        if call.state != State::Abandoned {
            caller.hear(call, request, self.now, &mut self.watches);
        }
        if !caller.sends_straight
            && let Target::Source(source) = request.target
        {
            self.sources[source].note_load(request.node, -1);
        }
        if decides {
            (call.version, call.node, call.timer) = (request.version, request.node, Time::NEVER);
        }
        let (is_over, failure) = (request.stage == Stage::Over, request.outcome.failure);
        let is_heard = call.state != State::Abandoned;
        if is_over {
            self.requests.free(id);
            // A running call holds itself, so it outlives its request.
            if decides { call.holders -= 1 } else { self.calls.release(call_id) }
        }
        if self.listened_to && is_heard {
            let Request { attempt, backup, outcome, .. } = self.requests[id];
            self.tell_of(call_id, Happening::Hears { attempt, backup, outcome });
        }
        if decides {
            if !self.calls.copies.is_empty() {
                self.cancel_copies(call_id);
            }
            match failure {
                None => self.end_call(call_id, Ending::Succeeded),
                Some(failure) => self.retry(call_id, failure, self.requests[id].outcome.hint),
            }
        }
    }

    /// It never leaves. If its call still counted on it, the deadline has come.
    fn withdraw(&mut self, id: Id<Request>) {
        let request = &mut self.requests[id];
        request.stage = Stage::Over;
        let (call, was_awaited) = (request.call, request.is_awaited());
        let decides = was_awaited && request.matters_to(&self.calls[call]);
        if was_awaited {
            self.give_up(id, Interest::Gone);
        }
        self.drop_if_done(id);
        if decides {
            self.cancel_copies(call);
            self.give_in(call, Ending::Failed(Stop::Deadline));
        }
    }

    #[cold]
    pub(super) fn cancel_copies(&mut self, call: Id<Call>) {
        for id in self.calls.copies.remove(&call.0).unwrap_or_default() {
            let loser = Some(&self.requests[id]).filter(|it| it.call == call && it.is_awaited());
            let Some(&Request { key, .. }) = loser else { continue };
            let network = self.callers[self.calls[call].who.caller()].network;
            let heard = self.now + network.draw(|| For::Cancel.of(key));
            self.requests[id].expires = heard;
            self.agenda.schedule(heard, Event::Expire(id));
            self.give_up(id, Interest::Cancelled);
            self.drop_if_done(id);
        }
    }

    /// Stops waiting for a copy that has no result.
    fn give_up(&mut self, id: Id<Request>, interest: Interest) {
        self.requests[id].interest = interest;
        let Request { call, target, node, .. } = self.requests[id];
        let call = &self.calls[call];
        if call.state != State::Abandoned {
            self.callers[call.who.caller()].feed_breaker(call, node, None, self.now);
        }
        self.note_load(target, node, -1);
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

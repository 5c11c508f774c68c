//! One copy of an attempt as its caller sees it: it departs, and is answered, times out or is
//! cancelled. An attempt of several requests uses one `Request` for each in turn.

use super::{Call, Parent, State};
use crate::outcome::{Failure, Outcome};
use crate::pacing::budget::Thousandths;
use crate::pacing::retry::Stop;
use crate::random::{Delay, Key};
use crate::scenario::{Group, Target};
use crate::sim::chance::For;
use crate::sim::steps::Row;
use crate::sim::store::Id;
use crate::sim::{Ending, Event, Fate, Happening, Wait, World};
use crate::time::Time;

/// No node was there to be picked, or none has been picked yet.
pub(in crate::sim) const NO_NODE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Stage {
    Leaving {
        paced: bool,
    },
    Travelling,
    /// By a limit.
    Held,
    Backlogged,
    Serving,
    Calling,
    Replying,
    /// Nothing more will come of it.
    Over,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Interest {
    /// Most requests are answered in time, so the timer is set only once that is in doubt.
    Awaited {
        timer_set: bool,
    },
    /// The source hears of it at `expires`.
    Cancelled,
    Gone,
}

#[derive(Clone, Copy)]
pub(in crate::sim) struct Request {
    pub(in crate::sim) call: Id<Call>,
    pub(in crate::sim) target: Target,
    pub(in crate::sim) attempt: u32,
    pub(in crate::sim) backup: u8,
    pub(super) connect_try: u8,
    /// Which of the attempt's requests this is, and how many there are.
    pub(in crate::sim) index: u32,
    pub(in crate::sim) count: u32,
    pub(in crate::sim) node: u32,
    pub(in crate::sim) stage: Stage,
    pub(in crate::sim) interest: Interest,
    pub(in crate::sim) key: Key,
    pub(in crate::sim) began: Time,
    pub(in crate::sim) expires: Time,
    paid: Option<Thousandths>,
    outcome: Outcome,
    /// The rest is the target's. `serial` and `row` are those of its arrival.
    pub(in crate::sim) serial: u64,
    pub(in crate::sim) row: Row,
    /// When it is to proceed; in a backlog, since when it has waited.
    pub(in crate::sim) due: Time,
    pub(in crate::sim) ticket: u64,
    /// What the attempt's first request found.
    pub(in crate::sim) version: u64,
    pub(in crate::sim) changed: bool,
    pub(in crate::sim) commits: u64,
}

impl Request {
    #[inline(always)]
    pub(super) fn new(id: Id<Call>, call: &Call, target: Target, now: Time) -> Self {
        Self {
            call: id,
            target,
            attempt: call.attempt,
            backup: call.backups,
            connect_try: 0,
            index: 0,
            count: 1,
            node: call.node,
            stage: Stage::Leaving { paced: false },
            interest: Interest::Awaited { timer_set: false },
            key: Key::default(),
            began: now,
            expires: Time::NEVER,
            paid: call.paid,
            outcome: Outcome::SERVED,
            serial: 0,
            row: Row::UNMEASURED,
            due: Time::NEVER,
            ticket: 0,
            version: 0,
            changed: true,
            commits: 0,
        }
    }

    pub(in crate::sim) fn is_repeat(&self) -> bool {
        self.attempt > 1 || self.backup > 0
    }

    pub(in crate::sim) fn is_awaited(&self) -> bool {
        matches!(self.interest, Interest::Awaited { .. })
    }

    /// Whether its answer would still decide its call's attempt.
    pub(in crate::sim) fn matters_to(&self, call: &Call) -> bool {
        call.state == State::Trying && call.attempt == self.attempt
    }

    /// Tells it from the other requests of its call.
    fn place(&self) -> u64 {
        let small = u64::from(self.backup) << 7 | u64::from(self.connect_try);
        u64::from(self.attempt) << 32 | u64::from(self.index) << 14 | small
    }
}

impl<'m> World<'m> {
    #[inline(always)]
    fn network(&self, target: Target) -> &'m Delay {
        match target {
            Target::Source(source) => &self.model.sources[source].network,
            Target::Queue(queue) => &self.model.queues[queue].network,
        }
    }

    /// Sends it, unless a pause or the caller's own pace holds it back.
    #[inline(always)]
    pub(in crate::sim) fn depart(&mut self, id: Id<Request>) {
        let (now, request) = (self.now, &mut self.requests[id]);
        let call = &self.calls[request.call];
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
            hold = (
                caller.reserve_slot(call.who.index, fleet.map(|fleet| fleet.spec), now),
                Wait::Pace,
            );
        }
        let call_id = request.call;
        if hold.0 > now {
            // A slot that a pause made it miss is lost.
            request.stage = Stage::Leaving { paced: hold.1 == Wait::Pace };
            self.agenda.schedule(hold.0.min(deadline), Event::Depart(id));
            return self.tell_of(call_id, Happening::Waits(hold.0 - now, hold.1));
        }
        request.expires =
            caller.policy.timeout.map_or(deadline, |timeout| deadline.min(now + timeout));
        request.interest = Interest::Awaited { timer_set: false };
        let Request { attempt, backup, index, .. } = *request;
        if index == 0 {
            request.began = now;
            caller.count_attempt(call, request.is_repeat(), now);
            if caller.policy.backup.is_some() {
                self.plan_backup(call_id);
            }
        }
        self.tell_of(call_id, Happening::Sends { attempt, backup, request: index });
        self.transmit(id);
    }

    #[inline(always)]
    fn transmit(&mut self, id: Id<Request>) {
        let network = self.network(self.requests[id].target);
        let request = &mut self.requests[id];
        (request.stage, request.key) =
            (Stage::Travelling, self.calls[request.call].key.with(request.place()));
        let arrives = self.now + network.draw(|| For::Outward.of(request.key));
        self.watch_until(id, arrives);
        self.agenda.schedule(arrives, Event::Arrive(id));
    }

    /// Nothing will be heard of it before `time`. Sets its timer if that is too late.
    #[inline(always)]
    pub(in crate::sim) fn watch_until(&mut self, id: Id<Request>, time: Time) {
        let request = &mut self.requests[id];
        if time >= request.expires && request.interest == (Interest::Awaited { timer_set: false }) {
            request.interest = Interest::Awaited { timer_set: true };
            self.agenda.schedule(request.expires, Event::Expire(id));
        }
    }

    #[inline(never)]
    pub(in crate::sim) fn arrive(&mut self, id: Id<Request>) {
        self.arrivals += 1;
        let request = &mut self.requests[id];
        (request.serial, request.row) = (self.arrivals, self.row);
        match request.target {
            Target::Source(source) => self.reach_source(source, id),
            Target::Queue(queue) => self.reach_queue(queue, id),
        }
    }

    /// Its target is done with it. With no `outcome` it never answers.
    #[inline(always)]
    pub(in crate::sim) fn reply(&mut self, id: Id<Request>, outcome: Option<Outcome>) {
        let network = self.network(self.requests[id].target);
        let request = &mut self.requests[id];
        let heard = outcome
            .map_or(Time::NEVER, |_| self.now + network.draw(|| For::Homeward.of(request.key)));
        if let Some(outcome) = outcome.filter(|_| heard < request.expires && request.is_awaited()) {
            (request.stage, request.outcome) = (Stage::Replying, outcome);
            return self.agenda.schedule(heard, Event::Reply(id));
        }
        request.stage = Stage::Over;
        self.watch_until(id, heard);
        self.drop_if_done(id);
    }

    #[inline(never)]
    pub(in crate::sim) fn receive(&mut self, id: Id<Request>) {
        let request = &mut self.requests[id];
        request.stage = Stage::Over;
        let outcome = request.outcome;
        if !request.is_awaited() {
            return self.drop_if_done(id);
        }
        if outcome.failure.is_none() && request.index + 1 < request.count {
            (request.index, request.connect_try) = (request.index + 1, 0);
            (request.stage, request.expires) = (Stage::Leaving { paced: false }, Time::NEVER);
            return self.depart(id);
        }
        if outcome.failure == Some(Failure::Unreachable) && self.reroute(id) {
            self.requests[id].connect_try += 1;
            return self.transmit(id);
        }
        self.conclude(id, outcome);
    }

    pub(in crate::sim) fn expire(&mut self, id: Id<Request>) {
        let Request { expires, interest, target, .. } = self.requests[id];
        match (interest, target) {
            _ if expires != self.now => {}
            (Interest::Awaited { .. }, _) => self.conclude(id, Failure::Timeout.into()),
            (Interest::Cancelled, Target::Source(source)) => self.interrupt(source, id),
            _ => {}
        }
    }

    /// The caller has its answer to this copy.
    #[inline(always)]
    fn conclude(&mut self, id: Id<Request>, outcome: Outcome) {
        let request = &mut self.requests[id];
        request.interest = Interest::Gone;
        let Request { call: call_id, target, node, attempt, backup, began, paid, version, .. } =
            *request;
        let call = &mut self.calls[call_id];
        let decides = request.matters_to(call);
        if call.state != State::Abandoned {
            let caller = &mut self.callers[call.who.caller()];
            caller.count_answer(call, outcome, paid, self.now);
            caller.feed_breaker(call, node, Some(outcome), self.now);
            caller.watch(&mut self.watches, began, self.now, outcome.failure.is_some());
            self.tell_of(call_id, Happening::Hears { attempt, backup, outcome });
        }
        self.note_load(target, node, -1);
        if decides {
            let call = &mut self.calls[call_id];
            (call.version, call.node) = (version, node);
        }
        // A running call holds itself, so it outlives its request.
        self.drop_if_done(id);
        if decides {
            self.decide(call_id, outcome);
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
            self.end_call(call, Ending::Failed(Stop::Deadline));
        }
    }

    pub(super) fn cancel_copies(&mut self, call: Id<Call>) {
        for id in self.calls.copies.remove(&call.0).unwrap_or_default() {
            let loser = Some(&self.requests[id]).filter(|it| it.call == call && it.is_awaited());
            let Some(&Request { target, key, .. }) = loser else { continue };
            let heard = self.now + self.network(target).draw(|| For::Cancel.of(key));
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

    #[inline(always)]
    fn drop_if_done(&mut self, id: Id<Request>) {
        let request = &self.requests[id];
        if request.stage == Stage::Over && !request.is_awaited() {
            self.calls.release(request.call);
            self.requests.free(id);
        }
    }

    /// Counts a measured arrival for the instance that sent it, if one did.
    #[inline(always)]
    pub(in crate::sim) fn count_arrival(&mut self, id: Id<Request>) {
        let Request { call, serial, target, attempt, .. } = self.requests[id];
        let Call { who, parent, lineage, .. } = self.calls[call];
        if let Parent::Cycle(_) = parent {
            let instance = self.instance(who);
            instance.requests = instance.requests.saturating_add(1);
        }
        self.tell(lineage.origin, Happening::Arrives { serial, target, attempt });
    }

    /// Counts what became of a measured arrival.
    #[inline(always)]
    pub(in crate::sim) fn count_fate(&mut self, id: Id<Request>, fate: Fate) {
        let Request { call, serial, .. } = self.requests[id];
        let Call { who, parent, lineage, .. } = self.calls[call];
        if let (Parent::Cycle(_), Fate::Refused) = (parent, fate) {
            let instance = self.instance(who);
            instance.refused = instance.refused.saturating_add(1);
        }
        self.tell(lineage.origin, Happening::Settles { serial, fate });
    }
}

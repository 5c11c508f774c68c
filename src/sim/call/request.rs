//! One copy of an attempt, and its two ways over the network. An attempt of several requests uses
//! one `Request` for each in turn.

use super::{Call, Caller, State};
use crate::outcome::Outcome;
use crate::pacing::budget::Thousandths;
use crate::pacing::pace::Turn;
use crate::random::Key;
use crate::scenario::Target;
use crate::sim::chance::For;
use crate::sim::steps::Row;
use crate::sim::store::Id;
use crate::sim::{Agenda, Event};
use crate::time::{Span, Time};

/// No node was there to be picked, or none has been picked yet.
pub(in crate::sim) const NO_NODE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Stage {
    /// If a pause or a pace holds it, until `due`.
    Leaving,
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
    pub(super) id: Id<Self>,
    pub(in crate::sim) call: Id<Call>,
    pub(in crate::sim) target: Target,
    pub(in crate::sim) attempt: u32,
    pub(in crate::sim) backup: u8,
    pub(super) connect_try: u8,
    /// Which of the attempt's requests this is, and how many there are.
    pub(in crate::sim) index: u32,
    pub(in crate::sim) count: u32,
    /// The node that was picked, and the one that took it, which differ if that was removed.
    pub(in crate::sim) node: u32,
    pub(in crate::sim) host: u32,
    pub(super) turn: Option<Turn>,
    pub(in crate::sim) stage: Stage,
    pub(in crate::sim) interest: Interest,
    pub(in crate::sim) key: Key,
    pub(in crate::sim) began: Time,
    pub(in crate::sim) expires: Time,
    /// Drawn with its way out, since the processor can then work on the three side by side.
    pub(in crate::sim) service_time: Span,
    way_home: Span,
    pub(super) paid: Option<Thousandths>,
    pub(super) outcome: Outcome,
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
    pub(super) fn new(id: Id<Self>, call: &Call, target: Target, now: Time) -> Self {
        Self {
            id,
            call: call.id,
            target,
            attempt: call.attempt,
            backup: call.backups,
            connect_try: 0,
            index: 0,
            count: 1,
            node: 0,
            host: 0,
            turn: None,
            stage: Stage::Leaving,
            interest: Interest::Awaited { timer_set: false },
            key: Key::default(),
            began: now,
            expires: Time::NEVER,
            service_time: Span::ZERO,
            way_home: Span::ZERO,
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

    /// Whether no request of it has left yet.
    pub(in crate::sim) fn is_unsent(&self) -> bool {
        self.stage == Stage::Leaving && self.index == 0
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

    #[inline(always)]
    pub(super) fn send(
        &mut self,
        call: &mut Call,
        caller: &mut Caller<'_>,
        now: Time,
        agenda: &mut Agenda<Event>,
    ) {
        let deadline = call.own_deadline();
        self.expires = caller.policy.timeout.map_or(deadline, |most| deadline.min(now + most));
        self.interest = Interest::Awaited { timer_set: false };
        if self.index == 0 {
            (self.began, call.has_tried) = (now, true);
            caller.count_attempt(call, self.is_repeat(), now);
            if let Some(backup) = &caller.policy.backup {
                call.plan_backup(backup, caller, now, agenda);
            }
        }
        self.transmit(call, caller, now, agenda);
    }

    #[inline(always)]
    pub(super) fn transmit(
        &mut self,
        call: &Call,
        caller: &Caller<'_>,
        now: Time,
        agenda: &mut Agenda<Event>,
    ) {
        let key = call.key.with(self.place());
        (self.stage, self.key) = (Stage::Travelling, key);
        let arrives = now + caller.network.draw(|| For::Outward.of(key));
        self.service_time = caller.service_time.draw(|| For::Service.of(key));
        self.way_home = caller.network.draw(|| For::Homeward.of(key));
        self.watch_until(arrives, agenda);
        let arrival = match self.target {
            Target::Source(source) => Event::ReachSource(source as u16, self.id),
            Target::Queue(queue) => Event::ReachQueue(queue as u16, self.id),
        };
        agenda.schedule(arrives, arrival);
    }

    /// It becomes the latest of the run's `arrivals`.
    #[inline(always)]
    pub(in crate::sim) fn arrive(&mut self, arrivals: &mut u64, row: Row) {
        *arrivals += 1;
        (self.serial, self.row) = (*arrivals, row);
    }

    /// Nothing will be heard of it before `time`. Sets its timer if that is too late.
    #[inline(always)]
    pub(in crate::sim) fn watch_until(&mut self, time: Time, agenda: &mut Agenda<Event>) {
        if time >= self.expires && self.interest == (Interest::Awaited { timer_set: false }) {
            self.interest = Interest::Awaited { timer_set: true };
            agenda.schedule(self.expires, Event::Expire(self.id));
        }
    }

    /// Its target holds it until `due`.
    #[inline(always)]
    pub(in crate::sim) fn stay(&mut self, stage: Stage, due: Time, agenda: &mut Agenda<Event>) {
        (self.stage, self.due) = (stage, due);
        self.watch_until(due, agenda);
        agenda.schedule(due, Event::Proceed(self.id));
    }

    /// Its target is done with it, and with no `outcome` never answers. Will the caller hear?
    #[inline(always)]
    pub(in crate::sim) fn reply(
        &mut self,
        outcome: Option<Outcome>,
        now: Time,
        agenda: &mut Agenda<Event>,
    ) -> bool {
        let heard = outcome.map_or(Time::NEVER, |_| now + self.way_home);
        if let Some(outcome) = outcome.filter(|_| heard < self.expires && self.is_awaited()) {
            (self.stage, self.outcome) = (Stage::Replying, outcome);
            agenda.schedule(heard, Event::Reply(self.id));
            return true;
        }
        self.stage = Stage::Over;
        self.watch_until(heard, agenda);
        false
    }
}

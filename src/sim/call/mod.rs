//! The one call path, for controllers, chained sources, consumers and health checks.
//!
//! A call is one cycle: its attempts, their backups and the waits between them. Each copy of an
//! attempt is a [`Request`].

mod caller;
mod flight;
mod request;
mod route;

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::chance::For;
use super::controller::Flag;
use super::steps::Row;
use super::store::{Id, Store};
use super::{Agenda, Cause, Ending, Event, Halt, Happening, Wait, World};
use crate::outcome::{Failure, Outcome};
use crate::pacing::backoff::Progress;
use crate::pacing::budget::Thousandths;
use crate::pacing::retry::Stop;
use crate::random::Key;
use crate::scenario::{Backup, Group, Target};
use crate::time::{Span, Time};
pub(super) use caller::Caller;
pub(super) use request::{Interest, NO_NODE, Request, Stage};

/// A policy with more retries than this may loop without time advancing.
const MANY_RETRIES: u32 = 1000;

/// One of a caller's instances, nodes or consumers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) caller: u16,
    pub(super) index: u32,
}

impl Member {
    pub(super) fn new(caller: usize, index: u32) -> Self {
        Self { caller: caller as u16, index }
    }

    pub(super) fn caller(self) -> usize {
        self.caller.into()
    }
}

/// Who waits for a call to end.
#[derive(Clone, Copy)]
pub(super) enum Parent {
    Cycle(Cause),
    Request(Id<Request>),
    Consumer {
        queue: u16,
    },
    HealthCheck {
        source: u16,
        checker: u32,
    },
    /// A half-open breaker of the lineage's origin, for this node.
    Breaker {
        node: u32,
    },
}

/// What a cycle passes down a chain.
#[derive(Clone, Copy)]
pub(super) struct Lineage {
    /// Set when the root is opened.
    pub(super) root: Id<Call>,
    pub(super) origin: Member,
    pub(super) priority: i32,
    pub(super) deadline: Time,
    /// Whether it works for a retry or a backup.
    pub(super) marked: bool,
    pub(super) depth: u8,
    /// Which request of the root's attempt it works for.
    pub(super) request: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Trying,
    Waiting,
    Ended,
    /// Its instance restarted.
    Abandoned,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    id: Id<Self>,
    pub(super) who: Member,
    pub(super) parent: Parent,
    pub(super) lineage: Lineage,
    pub(super) key: Key,
    /// The key of its policy's draws, which instances may share.
    pub(super) jitter: Key,
    pub(super) began: Time,
    pub(super) row: Row,
    /// Which of its caller's tallies, and of its steps, it counts in.
    pub(super) class: u16,
    step: u32,
    pub(super) state: State,
    attempt: u32,
    backups: u8,
    /// Of its latest request.
    pub(super) node: u32,
    pub(super) progress: Progress,
    /// What the budget took for its next attempt.
    paid: Option<Thousandths>,
    timer: Time,
    /// That its successful attempt met.
    pub(super) version: u64,
    /// Itself until it ends, its requests, and the calls and messages that descend from it.
    holders: u32,
    /// How many of an attempt's requests its target has served at least once.
    served: u32,
}

impl Call {
    /// A deadline ends the cycle that set it. Further down it only informs.
    pub(super) fn own_deadline(&self) -> Time {
        if self.lineage.depth == 0 { self.lineage.deadline } else { Time::NEVER }
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, State::Trying | State::Waiting)
    }

    pub(super) fn is_retrying(&self) -> bool {
        self.attempt > 1 || self.state == State::Waiting
    }

    pub(super) fn is_cycle(&self) -> bool {
        matches!(self.parent, Parent::Cycle(_))
    }

    pub(super) fn is_check(&self) -> bool {
        matches!(self.parent, Parent::HealthCheck { .. } | Parent::Breaker { .. })
    }

    /// Another copy of its attempt.
    #[inline(always)]
    fn copy<'r>(
        &mut self,
        node: u32,
        target: Target,
        now: Time,
        all: &'r mut Store<Request>,
    ) -> &'r mut Request {
        (self.node, self.holders) = (node, self.holders + 1);
        let id = all.claim();
        all.put(id, Request::new(id, self, target, now))
    }

    fn set_timer(&mut self, at: Time, agenda: &mut Agenda<Event>) {
        self.timer = at;
        agenda.schedule(at, Event::Timer(self.id));
    }

    /// A copy of the attempt has gone out: the next one is due if nothing answers.
    #[cold]
    fn plan_backup(
        &mut self,
        backup: &Backup,
        caller: &Caller<'_>,
        now: Time,
        agenda: &mut Agenda<Event>,
    ) {
        let due = now + backup.after;
        if self.backups < backup.count
            && !caller.is_stopped_by_chain(self)
            && due < self.own_deadline()
        {
            self.set_timer(due, agenda);
        }
    }
}

/// The calls in flight. What few of them need is kept beside them.
pub(super) struct Calls {
    store: Store<Call>,
    /// By root: [`Call::served`] for each depth below it.
    served_below: FxHashMap<u32, Vec<u32>>,
    /// By call: the copies of its attempt, if the losers are to be cancelled.
    copies: FxHashMap<u32, Vec<Id<Request>>>,
    /// The latest instant with an unbounded retry, and how many it had.
    stall: (Time, usize),
}

impl Calls {
    pub(super) fn new() -> Self {
        let (served_below, copies) = Default::default();
        Self { store: Store::new(), served_below, copies, stall: (Time::NEVER, 0) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Call> {
        self.store.iter()
    }

    /// An entry of either map takes about as much as half a call.
    pub(super) fn bytes(&self) -> usize {
        self.store.bytes() + (self.served_below.len() + self.copies.len()) * size_of::<Call>() / 2
    }

    pub(super) fn hold(&mut self, id: Id<Call>) {
        self[id].holders += 1;
    }

    #[inline(always)]
    pub(super) fn release(&mut self, id: Id<Call>) {
        let call = &mut self[id];
        call.holders -= 1;
        if call.holders == 0 {
            let root = call.lineage.root;
            self.store.free(id);
            if root != id || !self.served_below.is_empty() {
                self.leave_chain(id, root);
            }
        }
    }

    #[cold]
    fn leave_chain(&mut self, id: Id<Call>, root: Id<Call>) {
        if root == id {
            self.served_below.remove(&id.0);
        } else {
            self.release(root);
        }
    }

    /// Notes that a request was served. Was that wasted, and had it been done for its root cycle?
    #[inline(always)]
    pub(super) fn serve(&mut self, request: &Request) -> (bool, bool) {
        let call = &mut self.store[request.call];
        let wasted = !(request.is_awaited() && request.matters_to(call));
        let (served, index) = match call.lineage.depth {
            0 => (&mut call.served, request.index),
            _ => (served_below(&mut self.served_below, call.lineage), call.lineage.request),
        };
        let again = index < *served;
        *served = (*served).max(index + 1);
        (wasted, again)
    }

    /// Counts a retry, and says whether far more came at this instant than any herd explains.
    fn stalls(&mut self, now: Time) -> bool {
        self.stall = (now, if self.stall.0 == now { self.stall.1 + 1 } else { 1 });
        self.stall.1 > 2_000_000 + 4 * self.store.len()
    }
}

#[cold]
fn served_below(by_root: &mut FxHashMap<u32, Vec<u32>>, lineage: Lineage) -> &mut u32 {
    let (below, depth) = (by_root.entry(lineage.root.0).or_default(), usize::from(lineage.depth));
    below.resize(below.len().max(depth), 0);
    &mut below[depth - 1]
}

impl Index<Id<Call>> for Calls {
    type Output = Call;

    #[inline(always)]
    fn index(&self, id: Id<Call>) -> &Call {
        &self.store[id]
    }
}

impl IndexMut<Id<Call>> for Calls {
    #[inline(always)]
    fn index_mut(&mut self, id: Id<Call>) -> &mut Call {
        &mut self.store[id]
    }
}

impl World<'_> {
    /// For a call at the head of a chain.
    #[inline(always)]
    pub(super) fn new_lineage(
        &self,
        origin: Member,
        priority: i32,
        deadline: Option<Span>,
    ) -> Lineage {
        let deadline = deadline.map_or(Time::NEVER, |deadline| self.now + deadline);
        let root = Id::new(0);
        Lineage { root, origin, priority, deadline, marked: false, depth: 0, request: 0 }
    }

    /// For the work that a request causes at its target.
    pub(super) fn lineage_below(&self, id: Id<Request>) -> Lineage {
        let request = &self.requests[id];
        let lineage = self.calls[request.call].lineage;
        Lineage {
            marked: lineage.marked || request.is_repeat(),
            depth: lineage.depth + 1,
            request: if lineage.depth == 0 { request.index } else { lineage.request },
            ..lineage
        }
    }

    #[inline(always)]
    pub(super) fn open_call(
        &mut self,
        who: Member,
        parent: Parent,
        lineage: Lineage,
        key: Key,
        jitter: Key,
    ) -> Id<Call> {
        if lineage.depth > 0 {
            self.calls.hold(lineage.root);
        }
        let class = match parent {
            Parent::Consumer { queue } => {
                self.queues[usize::from(queue)].class_of(lineage.priority)
            }
            _ => 0,
        };
        let step = self.callers[who.caller()].count_cycle(class, self.row);
        let id = self.calls.store.claim();
        let root = if lineage.depth == 0 { id } else { lineage.root };
        let call = Call {
            id,
            who,
            parent,
            lineage: Lineage { root, ..lineage },
            key,
            jitter,
            began: self.now,
            row: self.row,
            class: class as u16,
            step,
            state: State::Trying,
            attempt: 0,
            backups: 0,
            node: NO_NODE,
            progress: Progress::default(),
            paid: None,
            timer: Time::NEVER,
            version: 0,
            holders: 1,
            served: 0,
        };
        self.calls.store.put(id, call);
        id
    }

    /// Tells of a call only if it is an instance's own cycle.
    #[inline(always)]
    fn tell_of(&mut self, id: Id<Call>, what: Happening) {
        if self.listened_to
            && let Call { who, parent: Parent::Cycle(_), .. } = self.calls[id]
        {
            self.note(who, what);
        }
    }

    #[inline(always)]
    pub(super) fn attempt(&mut self, id: Id<Call>) {
        let call = &mut self.calls[id];
        (call.state, call.attempt, call.backups) =
            (State::Trying, call.attempt.saturating_add(1), 0);
        let (caller, attempt) = (&mut self.callers[call.who.caller()], call.attempt);
        if caller.sends_straight {
            let request = call.copy(0, caller.policy.target, self.now, &mut self.requests);
            request.send(call, caller, self.now, &mut self.agenda);
            self.tell_of(id, Happening::Sends { attempt, backup: 0, request: 0 });
        } else if !self.send_copy(id) {
            let breaker = self.callers[self.calls[id].who.caller()].policy.breaker;
            let falls_back = breaker.is_some_and(|breaker| breaker.fallback);
            self.give_in(
                id,
                if falls_back { Ending::Fallback } else { Ending::Failed(Stop::Breaker) },
            );
        }
    }

    /// Whether the breaker let it go.
    #[cold]
    fn send_copy(&mut self, id: Id<Call>) -> bool {
        let (node, call) = (self.route(id), &mut self.calls[id]);
        let caller = &mut self.callers[call.who.caller()];
        let Some(node) = node else {
            caller.step(call).short_circuited += 1;
            caller.watch(&mut self.watches, self.now, self.now, true);
            return false;
        };
        let copy = call.copy(node, caller.policy.target, self.now, &mut self.requests).id;
        if caller.policy.backup.is_some_and(|backup| backup.cancel) {
            self.calls.copies.entry(id.0).or_default().push(copy);
        }
        self.depart(copy);
        true
    }

    pub(super) fn wait(&mut self, id: Id<Call>, wait: Span, rule: Wait) {
        self.tell_of(id, Happening::Waits(wait, rule));
        let call = &mut self.calls[id];
        call.state = State::Waiting;
        call.set_timer((self.now + wait).min(call.own_deadline()), &mut self.agenda);
    }

    pub(super) fn ring(&mut self, id: Id<Call>) {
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

    /// The first answer to the current attempt has come.
    #[inline(always)]
    fn decide(&mut self, id: Id<Call>, outcome: Outcome) {
        if !self.calls.copies.is_empty() {
            self.cancel_copies(id);
        }
        let Some(failure) = outcome.failure else { return self.end_call(id, Ending::Succeeded) };
        self.retry(id, failure, outcome);
    }

    #[cold]
    fn retry(&mut self, id: Id<Call>, failure: Failure, outcome: Outcome) {
        match self.judge_retry(id, failure, outcome) {
            Ok((wait, rule)) => self.wait(id, wait, rule),
            Err(stop) => self.give_in(id, Ending::Failed(stop)),
        }
    }

    fn judge_retry(
        &mut self,
        id: Id<Call>,
        failure: Failure,
        outcome: Outcome,
    ) -> Result<(Span, Wait), Stop> {
        let Call { who, began, attempt, parent, .. } = self.calls[id];
        let (now, retry) = (self.now, &self.callers[who.caller()].policy.retry);
        if matches!(parent, Parent::Cycle(_))
            && self.model.controllers[who.caller()].schedule.is_stream()
        {
            self.instance(who).set(Flag::Failing, true);
        }
        if retry.max_retries > MANY_RETRIES && self.calls.stalls(now) {
            self.halt = Some(Halt::Loops { caller: who.caller(), at: now });
        }
        let (caller, call) = (&mut self.callers[who.caller()], &mut self.calls[id]);
        let require = |holds: bool, stop| if holds { Ok(()) } else { Err(stop) };
        require(now < call.own_deadline(), Stop::Deadline)?;
        require(retry.covers(failure, outcome.hint.is_some()), Stop::NotRetried)?;
        require(!caller.is_stopped_by_chain(call), Stop::Chain)?;
        retry.permits(attempt - 1, now - began)?;
        let hint = outcome.hint.map(|hint| match caller.group {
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
    fn give_in(&mut self, id: Id<Call>, ending: Ending) {
        self.end_call(id, ending);
    }

    #[inline(always)]
    fn end_call(&mut self, id: Id<Call>, ending: Ending) {
        self.tell_of(id, Happening::Ends(ending));
        let call = &mut self.calls[id];
        call.state = State::Ended;
        self.callers[call.who.caller()].count_ending(call, ending, self.now);
        let (who, worked) = (call.who, !matches!(ending, Ending::Failed(_)));
        match call.parent {
            Parent::Cycle(cause) => self.end_cycle(id, cause, ending),
            Parent::Request(request) => self.finish(request, worked),
            Parent::Consumer { queue } => self.finish_job(queue.into(), who.index, worked),
            Parent::HealthCheck { source, checker } => {
                self.health_checked(source.into(), checker, id, worked)
            }
            Parent::Breaker { node } => self.breaker_probed(id, node, worked),
        }
        self.calls.release(id);
    }

    /// Leaves a call unfinished for good. Its requests go on at their source.
    pub(super) fn abandon(&mut self, id: Id<Call>) {
        let call = &mut self.calls[id];
        call.state = State::Abandoned;
        self.callers[call.who.caller()].count_unfinished(call, self.now);
        self.calls.copies.remove(&id.0);
        self.calls.release(id);
    }
}

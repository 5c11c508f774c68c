//! The one call path, for controllers, chained sources, consumers and health checks.
//!
//! A call is one cycle: its attempts, their backups and the waits between them. Each copy of an
//! attempt is a [`Request`].

mod attempts;
mod caller;
mod calls;
mod flight;
mod request;
mod route;

use super::steps::Row;
use super::store::{Id, Store};
use super::{Agenda, Cause, Event, World};
use crate::pacing::backoff::Progress;
use crate::pacing::budget::Thousandths;
use crate::random::Key;
use crate::scenario::{Backup, Target};
use crate::time::{Span, Time};
pub(super) use caller::Caller;
pub(super) use calls::Calls;
pub(super) use request::{Interest, NO_NODE, Request, Stage};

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
        /// Of the cycle in whose place it goes.
        step: u32,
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
    /// The node that answered its latest attempt.
    pub(super) host: u32,
    pub(super) log_row: Option<u64>,
    /// Whether an attempt has left, or has been stopped by the breaker.
    pub(super) has_tried: bool,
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
        target: Target,
        now: Time,
        all: &'r mut Store<Request>,
    ) -> &'r mut Request {
        self.holders += 1;
        let id = all.claim();
        let request = Request::new(id, self, target, now);
        self.paid = None;
        all.put(id, request)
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
            host: NO_NODE,
            log_row: None,
            has_tried: false,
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
}

//! A request, from its sending until neither its caller nor its target has a use for it. It is the
//! message that actors pass to each other. The requests of one copy of an attempt share a record.

mod lineage;
mod path;

use super::balancer::Checked;
use super::chance::For;
use super::context::Context;
use super::event::Event;
use super::joins::JoinHandle;
use super::steps::Row;
use super::{Cause, Fate, Happening};
use crate::branch::rarely;
use crate::cost::Cost;
use crate::ids::{CallerId, ControllerId, Id};
use crate::outcome::Outcome;
use crate::pacing::{CycleHandle, Outgoing};
use crate::random::Key;
use crate::scenario::Target;
use crate::serving::limit::Applicant;
use crate::slab::{Handle, Slab};
use crate::time::{Span, Time};
pub(super) use lineage::{Ledger, Lineage, Origin};
pub(super) use path::{Delays, Path};

pub(super) type Requests = Slab<Request>;
pub(super) type RequestHandle = Handle<Request>;

/// Who waits for the answer.
#[derive(Clone, Copy)]
pub(super) enum Sender {
    Cycle {
        route: Route,
        member: u32,
        cycle: CycleHandle,
    },
    /// A health check, with what its checker needs to judge it.
    Check(Checker, Checked),
}

/// What all requests of one caller have in common. Aligned, so that one move copies it.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(super) struct Route {
    pub(super) caller: CallerId,
    /// Its group's place among the target's clients.
    pub(super) client: u16,
    pub(super) role: Role,
    /// See [`Plan::is_solitary`](crate::scenario::Plan::is_solitary).
    pub(super) is_solitary: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Controller,
    /// Once served, it stays open.
    Stream,
    Onward,
}

#[derive(Clone, Copy)]
pub(super) enum Checker {
    Monitor(u32),
    /// A half-open breaker of the request's origin, and where in its caller's series it counts.
    Breaker {
        step: u32,
    },
}

/// Tells a request from its cycle's others: its attempt, backup, try to connect and index.
type Number = (u32, u8, u8, u32);

/// Of a request of the cycle that has this key.
#[inline(always)]
fn key(cycle: Key, (attempt, backup, connect_try, index): Number) -> Key {
    let small = u64::from(backup) << 7 | u64::from(connect_try);
    cycle.with(u64::from(attempt) << 32 | u64::from(index) << 14 | small)
}

/// Where it is, as its target sees it.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Travelling,
    /// Travelling, and its cycle has yet to be opened.
    Leading(Opening),
    /// By a limit.
    Held {
        until: Time,
    },
    /// A long poll that has found nothing new.
    Polling {
        until: Time,
    },
    Backlogged {
        since: Time,
        ticket: u64,
    },
    Serving {
        until: Time,
    },
    /// With its calls, if they are its own to abort.
    Calling(Option<JoinHandle>),
    /// For a moment, until the answer is passed on.
    Answered(Answer),
    Replying(Outcome),
    /// Nothing more will come of it.
    Over,
}

/// What it takes to open a cycle late. See [`Plan::opens_late`](crate::scenario::Plan::opens_late).
#[derive(Clone, Copy)]
pub(super) struct Opening {
    pub(super) began: Time,
    pub(super) jitter: Key,
    pub(super) cause: Cause,
}

/// What its caller makes of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    /// Most requests are answered in time, so a timer is set only once that is in doubt.
    Awaited,
    AwaitedWithTimer,
    /// The source hears of it at that time.
    Cancelled(Time),
    Gone,
}

/// How a request ends for its target, and what its caller is told, if anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Answer(pub(super) Fate, pub(super) Option<Outcome>);

impl Answer {
    pub(super) const SERVED: Self = Self(Fate::Served, Some(Outcome::SERVED));
}

/// Shows that a request is at [`Stage::Answered`].
pub(super) struct Answered(());

/// What the first request of an attempt found, which holds for the rest.
#[derive(Clone, Copy)]
pub(super) struct Found {
    /// How many requests the attempt takes.
    pub(super) requests: u32,
    pub(super) version: u64,
    /// Whether the instance lacks that version.
    pub(super) is_new: bool,
    /// The attempts that had won their race at the source.
    pub(super) commits: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub(super) id: RequestHandle,
    pub(super) sender: Sender,
    /// The version that a success met, and the node that served it.
    pub(super) version: u64,
    pub(super) node: u32,
}

pub(super) struct Request {
    pub(super) id: RequestHandle,
    pub(super) sender: Sender,
    pub(super) lineage: Lineage,
    pub(super) target: Target,
    pub(super) attempt: u32,
    pub(super) backup: u8,
    connect_try: u8,
    pub(super) index: u32,
    /// The node that it goes to; from its arrival, the one that took it.
    pub(super) node: u32,
    /// Its place in a log, unless it is a retry or a backup.
    pub(super) log_row: Option<u32>,
    cycle_key: Key,
    pub(super) expires: Time,
    pub(super) service_time: Span,
    way_home: Span,
    pub(super) stage: Stage,
    pub(super) interest: Interest,
    /// These two are those of its arrival.
    pub(super) serial: u64,
    pub(super) row: Row,
    pub(super) found: Found,
}

impl Request {
    /// The record of a copy, with its first request. It has yet to [`leave`](Self::leave).
    #[inline(always)]
    pub(super) fn new(
        id: RequestHandle,
        (sender, lineage, cycle_key): (Sender, Lineage, Key),
        target: Target,
        (first, delays): (Outgoing, Delays),
    ) -> Self {
        Self {
            id,
            sender,
            lineage,
            target,
            attempt: first.attempt,
            backup: first.backup,
            connect_try: first.connect_try,
            index: first.index,
            node: first.node,
            log_row: None,
            cycle_key,
            expires: first.expires,
            service_time: delays.service,
            way_home: delays.way_home,
            stage: Stage::Travelling,
            interest: Interest::Awaited,
            serial: 0,
            row: Row::UNMEASURED,
            found: Found { requests: 1, version: 0, is_new: true, commits: 0 },
        }
    }

    /// The copy's next request, or its next try to connect, leaves.
    pub(super) fn follow_up(&mut self, next: Outgoing, delays: Delays, ctx: &mut Context) {
        (self.connect_try, self.index, self.node) = (next.connect_try, next.index, next.node);
        (self.expires, self.stage) = (next.expires, Stage::Travelling);
        (self.service_time, self.way_home) = (delays.service, delays.way_home);
        if next.connect_try == 0 {
            self.interest = Interest::Awaited;
        }
        self.leave(ctx.now + delays.way_out, ctx);
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, arrives: Time, ctx: &mut Context) {
        let id = self.id;
        self.expect_nothing_before(arrives, ctx);
        ctx.schedule(arrives, Event::Arrival(id.tag()));
    }

    pub(super) fn touch(&self) -> u64 {
        self.serial
            ^ self.expires.0
            ^ self.lineage.deadline.0
            ^ self.found.version
            ^ u64::from(self.attempt)
    }

    pub(super) fn cycle_key(&self) -> Key {
        self.cycle_key
    }

    /// For all that it meets.
    pub(super) fn key(&self) -> Key {
        key(self.cycle_key, self.number())
    }

    fn number(&self) -> Number {
        (self.attempt, self.backup, self.connect_try, self.index)
    }

    /// It becomes the latest of the run's arrivals. A balancer's own checks are not measured.
    #[inline]
    pub(super) fn arrive(&mut self, ctx: &mut Context) {
        ctx.arrivals += 1;
        let is_balancers = self.is_check() && self.lineage.origin.member().is_none();
        (self.serial, self.row) =
            (ctx.arrivals, if is_balancers { Row::UNMEASURED } else { ctx.row });
    }

    /// Once its cost is settled.
    #[inline]
    pub(super) fn announce(&self, ctx: &mut Context) {
        self.tell(ctx, |serial| {
            let Self { target, attempt, .. } = *self;
            Happening::Arrives { serial, target, attempt, cost: self.lineage.cost }
        });
    }

    #[inline]
    pub(super) fn tell(&self, ctx: &mut Context, what: impl FnOnce(u64) -> Happening) {
        if rarely(ctx.is_traced) && self.row.is_measured() {
            ctx.tell(self.lineage.origin.member(), || what(self.serial));
        }
    }

    /// Sets its timer, if its caller will have given up by that time.
    #[inline]
    pub(super) fn expect_nothing_before(&mut self, time: Time, ctx: &mut Context) {
        if rarely(time >= self.expires) {
            self.set_timer(ctx);
        }
    }

    #[inline(never)]
    fn set_timer(&mut self, ctx: &mut Context) {
        if self.interest == Interest::Awaited {
            self.interest = Interest::AwaitedWithTimer;
            ctx.schedule(self.expires, Event::Timeout(self.id.tag()));
        }
    }

    /// Its target will hear that it is no longer wanted.
    #[cold]
    pub(super) fn cancel(&mut self, path: &Path, ctx: &mut Context) {
        let heard = ctx.now + path.network.draw(|| For::Cancel.of(self.key()));
        self.interest = Interest::Cancelled(heard);
        ctx.schedule(heard, Event::Timeout(self.id.tag()));
    }

    /// Whether its caller would hear an answer that is given at this time.
    #[inline]
    pub(super) fn is_in_time(&self, answered: Time) -> bool {
        self.is_awaited() && answered + self.way_home < self.expires
    }

    /// When its caller hears a success of that time, if that needs no event.
    #[inline]
    pub(super) fn heard_early(&self, served: Time, horizon: Time) -> Option<Time> {
        let heard = served + self.way_home;
        let is_solitary = matches!(self.sender, Sender::Cycle { route, .. } if route.is_solitary);
        let must_wait =
            !is_solitary || !self.is_in_time(served) || heard >= horizon || !self.is_last();
        if rarely(must_wait) { None } else { Some(heard) }
    }

    pub(super) fn answer(&mut self, answer: Answer) -> Answered {
        self.stage = Stage::Answered(answer);
        Answered(())
    }

    /// What its sender needs, to hear of its end.
    #[inline]
    pub(super) fn receipt(&self) -> Receipt {
        Receipt { id: self.id, sender: self.sender, version: self.found.version, node: self.node }
    }

    /// Its target is done with it. Gives when its caller hears what, if it does.
    #[inline]
    pub(super) fn settle(
        &mut self,
        Answer(fate, outcome): Answer,
        ctx: &mut Context,
    ) -> Option<(Time, Outcome)> {
        self.tell(ctx, |serial| Happening::Settles { serial, fate });
        self.stage = Stage::Over;
        let heard = outcome.filter(|_| self.is_in_time(ctx.now));
        if heard.is_none() {
            self.expect_nothing_before(Time::NEVER, ctx);
        }
        heard.map(|outcome| (ctx.now + self.way_home, outcome))
    }

    /// For the work that it causes at its target.
    pub(super) fn lineage_below(&self) -> Lineage {
        let lineage = self.lineage.clone();
        Lineage {
            is_repeat: lineage.is_repeat || self.is_repeat(),
            depth: lineage.depth + 1,
            piece: self.piece_of_work(),
            ..lineage
        }
    }

    fn piece_of_work(&self) -> u64 {
        if self.lineage.depth == 0 { self.index.into() } else { self.lineage.piece }
    }

    /// Notes that it is served, and gives whether that had been done for its cycle before.
    #[inline]
    pub(super) fn enter_in_ledger(&self) -> bool {
        let ledger = self.lineage.ledger.as_ref();
        rarely(ledger.is_some())
            && ledger.is_some_and(|ledger| ledger.enter(self.lineage.depth, self.piece_of_work()))
    }

    /// The controller whose own request it is.
    #[inline]
    pub(super) fn controller(&self) -> Option<ControllerId> {
        match self.sender {
            Sender::Cycle { route, .. } if route.role != Role::Onward => {
                Some(ControllerId::new(route.caller.index()))
            }
            _ => {
                std::hint::cold_path();
                None
            }
        }
    }

    pub(super) fn is_check(&self) -> bool {
        rarely(matches!(self.sender, Sender::Check(..)))
    }

    pub(super) fn is_repeat(&self) -> bool {
        self.attempt > 1 || self.backup > 0
    }

    pub(super) fn is_last(&self) -> bool {
        self.index + 1 >= self.found.requests
    }

    pub(super) fn is_awaited(&self) -> bool {
        matches!(self.interest, Interest::Awaited | Interest::AwaitedWithTimer)
    }

    /// Whether its target has it, and has yet to answer.
    pub(super) fn is_inside(&self) -> bool {
        !matches!(
            self.stage,
            Stage::Travelling | Stage::Leading(_) | Stage::Replying(_) | Stage::Over
        )
    }

    /// Whether both ends are done with it, so that it can be removed.
    pub(super) fn is_closed(&self) -> bool {
        matches!(self.stage, Stage::Over) && !self.is_awaited()
    }
}

impl Applicant for Request {
    fn cost(&self) -> Cost {
        self.lineage.cost
    }

    fn is_unchanged(&self) -> bool {
        !self.found.is_new
    }

    fn luck(&self) -> Key {
        For::Shed.of(self.key())
    }
}

//! A request, from its sending until neither its caller nor its target has a use for it. It is the
//! message that actors pass to each other. The requests of one copy of an attempt share a record.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::agenda::AHEAD;
use super::balancer::Checked;
use super::chance::For;
use super::context::{Context, Member};
use super::event::Event;
use super::joins::JoinHandle;
use super::steps::Row;
use super::{Cause, Fate, Happening};
use crate::branch::rarely;
use crate::cost::Cost;
use crate::ids::{CallerId, ControllerId, Id, SourceId};
use crate::outcome::Outcome;
use crate::pacing::{CycleHandle, Outgoing};
use crate::random::{Delay, Key};
use crate::scenario::{Group, Plan, Target};
use crate::serving::limit::Applicant;
use crate::slab::{Handle, Slab};
use crate::time::{Span, Time};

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
    /// See [`Plan::is_solitary`].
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

/// On whose behalf a request is made. From the top: its caller, or all ones for a balancer; its
/// group, which is one number for all controllers of a fleet; and its index in that group.
#[derive(Clone, Copy)]
pub(super) struct Origin(u64);

impl Origin {
    pub(super) fn new(caller: Option<CallerId>, group: Group, index: u32) -> Self {
        let group = match group {
            Group::Fleet(fleet) => 3 * fleet.index(),
            Group::Server(Target::Source(source)) => 3 * source.index() + 1,
            Group::Server(Target::Queue(queue)) => 3 * queue.index() + 2,
        };
        let caller = caller.map_or(u16::MAX.into(), Id::index);
        Self((caller as u64) << 48 | u64::from(group as u16) << 32 | u64::from(index))
    }

    pub(super) fn of_balancer(source: SourceId) -> Self {
        Self::new(None, Group::Server(Target::Source(source)), 0)
    }

    pub(super) fn with_index(self, index: u32) -> Self {
        Self(self.0 >> 32 << 32 | u64::from(index))
    }

    pub(super) fn member(self) -> Option<Member> {
        let caller = Some((self.0 >> 48) as u16).filter(|caller| *caller != u16::MAX)?;
        Some(Member { caller: CallerId::new(caller.into()), index: self.index() })
    }

    pub(super) fn index(self) -> u32 {
        self.0 as u32
    }

    /// The same for all that one instance, node or consumer sends.
    pub(super) fn number(self) -> u64 {
        self.0 << 16 >> 16
    }
}

/// What a cycle passes down a chain.
#[derive(Clone)]
pub(super) struct Lineage {
    pub(super) origin: Origin,
    pub(super) priority: i32,
    pub(super) cost: Cost,
    /// Of the settings of the controller at its head.
    pub(super) edition: u16,
    pub(super) deadline: Time,
    /// Whether it works for a retry or a backup.
    pub(super) is_repeat: bool,
    pub(super) depth: u8,
    /// Which request of the first cycle's attempt it works for; below a named call, a hash of that
    /// and the way down.
    pub(super) piece: u64,
    /// Only where the same work could be served twice.
    pub(super) ledger: Option<Rc<Ledger>>,
}

impl Lineage {
    /// At the head of a chain.
    pub(super) fn new(origin: Origin, priority: i32) -> Self {
        let (cost, deadline) = (Cost::ONE, Time::NEVER);
        Self {
            origin,
            priority,
            cost,
            edition: 0,
            deadline,
            is_repeat: false,
            depth: 0,
            piece: 0,
            ledger: None,
        }
    }
}

/// What has been served for one cycle, by depth and piece, to tell duplicates.
#[derive(Default)]
pub(super) struct Ledger {
    /// A bit for each of the first eight of both.
    few: Cell<u64>,
    rest: RefCell<FxHashSet<(u8, u64)>>,
}

impl Ledger {
    /// Whether it had been served before.
    pub(super) fn enter(&self, depth: u8, piece: u64) -> bool {
        if depth >= 8 || piece >= 8 {
            return !self.rest.borrow_mut().insert((depth, piece));
        }
        let bit = 1 << (8 * u64::from(depth) + piece);
        self.few.replace(self.few.get() | bit) & bit != 0
    }
}

/// The way to a target: its delays, which are drawn for each request.
#[derive(Clone)]
pub(super) struct Path {
    pub(super) target: Target,
    network: Delay,
    /// A broker takes no time to accept a message.
    service_time: Delay,
    /// Those of every request, if there is nothing to draw.
    fixed: Option<Delays>,
    drawn: Drawn,
    /// Whether the target calls another.
    pub(super) leads_on: bool,
    /// Whether the target hears of it when a caller gives up.
    pub(super) aborts: bool,
}

/// The delays of one request. They are drawn together, so that the processor can overlap them.
#[derive(Clone, Copy)]
pub(super) struct Delays {
    pub(super) way_out: Span,
    service: Span,
    way_home: Span,
}

/// The delays of the first requests of cycles that have yet to begin.
#[derive(Clone, Default)]
struct Drawn {
    /// The places in the rest that are still to be used.
    left: Range<usize>,
    cycles: [Key; AHEAD],
    way_out: [Span; AHEAD],
    service: [Span; AHEAD],
    way_home: [Span; AHEAD],
}

/// Tells a request from its cycle's others: its attempt, backup, try to connect and index.
type Number = (u32, u8, u8, u32);

const FIRST: Number = (1, 0, 0, 0);

/// Of a request of the cycle that has this key.
#[inline(always)]
fn key(cycle: Key, (attempt, backup, connect_try, index): Number) -> Key {
    let small = u64::from(backup) << 7 | u64::from(connect_try);
    cycle.with(u64::from(attempt) << 32 | u64::from(index) << 14 | small)
}

impl Path {
    pub(super) fn new(plan: &Plan, target: Target) -> Self {
        let (network, service_time) = match target {
            Target::Source(id) => {
                (&plan.sources[id].network, plan.sources[id].service_time.clone())
            }
            Target::Queue(id) => (&plan.queues[id].network, Delay::default()),
        };
        let leads_on = plan.calls_of(target).next().is_some();
        let fixed = match (network, &service_time) {
            (&Delay::Constant { value: way }, &Delay::Constant { value: service }) => {
                Some(Delays { way_out: way, service, way_home: way })
            }
            _ => None,
        };
        Self {
            target,
            network: network.clone(),
            service_time,
            fixed,
            drawn: Drawn::default(),
            leads_on,
            aborts: matches!(target, Target::Source(id) if plan.sources[id].abort),
        }
    }

    /// To a real server, which has its own delays and sees a connection close.
    #[cfg(feature = "drive")]
    pub(super) fn direct(plan: &Plan, target: Target) -> Self {
        let fixed = Some(Delays { way_out: Span::ZERO, service: Span::ZERO, way_home: Span::ZERO });
        Self {
            network: Delay::default(),
            fixed,
            leads_on: false,
            aborts: true,
            ..Self::new(plan, target)
        }
    }

    /// Of a request of the cycle that has this key.
    #[inline(always)]
    pub(super) fn delays(&mut self, cycle: Key, request: &Outgoing) -> Delays {
        let Outgoing { attempt, backup, connect_try, index, .. } = *request;
        let number = (attempt, backup, connect_try, index);
        if let Some(fixed) = self.fixed {
            return fixed;
        }
        let Drawn { left, cycles, way_out, service, way_home } = &mut self.drawn;
        let next = left.start % AHEAD;
        if number != FIRST || left.start == left.end || cycles[next] != cycle {
            std::hint::cold_path();
            // Field by field, so that the other two ways leave theirs in registers.
            return Delays { ..self.draw(cycle, number) };
        }
        left.start += 1;
        Delays { way_out: way_out[next], service: service[next], way_home: way_home[next] }
    }

    /// Draws for the cycles that will begin next, all together, so that no draw waits for another.
    #[inline(never)]
    pub(super) fn draw_ahead(&mut self, upcoming: impl Iterator<Item = Key>) {
        if self.fixed.is_some() {
            return;
        }
        let Drawn { left, cycles, way_out, service, way_home } = &mut self.drawn;
        *left = 0..cycles.iter_mut().zip(upcoming).map(|(own, cycle)| *own = cycle).count();
        let mut keys = *cycles;
        keys[..left.end].iter_mut().for_each(|cycle| *cycle = key(*cycle, FIRST));
        let keys = |purpose: For| keys[..left.end].iter().map(move |key| purpose.of(*key));
        self.network.draw_all(keys(For::Outward), way_out);
        self.service_time.draw_all(keys(For::Service), service);
        self.network.draw_all(keys(For::Homeward), way_home);
    }

    #[inline(never)]
    fn draw(&self, cycle: Key, number: Number) -> Delays {
        let key = key(cycle, number);
        Delays {
            way_out: self.network.draw(|| For::Outward.of(key)),
            service: self.service_time.draw(|| For::Service.of(key)),
            way_home: self.network.draw(|| For::Homeward.of(key)),
        }
    }

    /// The delays that a request still has before it are those of this path.
    pub(super) fn take_over(&self, request: &mut Request) {
        let Delays { service, way_home, .. } = self.draw(request.cycle_key, request.number());
        (request.service_time, request.way_home) = (service, way_home);
    }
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

/// What it takes to open a cycle late. See [`Plan::opens_late`].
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
    #[inline(always)]
    pub(super) fn arrive(&mut self, ctx: &mut Context) {
        ctx.arrivals += 1;
        let is_balancers = self.is_check() && self.lineage.origin.member().is_none();
        (self.serial, self.row) =
            (ctx.arrivals, if is_balancers { Row::UNMEASURED } else { ctx.row });
    }

    /// Once its cost is settled.
    #[inline(always)]
    pub(super) fn announce(&self, ctx: &mut Context) {
        self.tell(ctx, |serial| {
            let Self { target, attempt, .. } = *self;
            Happening::Arrives { serial, target, attempt, cost: self.lineage.cost }
        });
    }

    #[inline(always)]
    pub(super) fn tell(&self, ctx: &mut Context, what: impl FnOnce(u64) -> Happening) {
        if rarely(ctx.is_traced) && self.row.is_measured() {
            ctx.tell(self.lineage.origin.member(), || what(self.serial));
        }
    }

    /// Sets its timer, if its caller will have given up by that time.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn is_in_time(&self, answered: Time) -> bool {
        self.is_awaited() && answered + self.way_home < self.expires
    }

    /// When its caller hears a success of that time, if that needs no event.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn receipt(&self) -> Receipt {
        Receipt { id: self.id, sender: self.sender, version: self.found.version, node: self.node }
    }

    /// Its target is done with it. Gives when its caller hears what, if it does.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn enter_in_ledger(&self) -> bool {
        let ledger = self.lineage.ledger.as_ref();
        rarely(ledger.is_some())
            && ledger.is_some_and(|ledger| ledger.enter(self.lineage.depth, self.piece_of_work()))
    }

    /// The controller whose own request it is.
    #[inline(always)]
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

//! The simulator as a client's driver: it does what the client says, and counts what it notes.

use std::hint::cold_path;
use std::rc::Rc;

use super::{Books, Call, News, Parent, Peers, Work};
use crate::branch::rarely;
use crate::cost::Cost;
use crate::outcome::{Failure, Outcome};
use crate::pacing::{Cycle, CycleHandle, Draw, Driver, Ending, Note, Outgoing, Wait, Wire};
use crate::scenario::Target;
use crate::sim::balancer::{Balancer, HealthCheck};
use crate::sim::chance::For;
use crate::sim::event::Event;
use crate::sim::fleet::{Ended, Hosts};
use crate::sim::request::{
    Checker, Interest, Ledger, Lineage, Request, RequestHandle, Requests, Role, Sender, Stage,
};
use crate::sim::{Facts, Happening};
use crate::time::{Span, Time};

pub(super) struct Link<'a, 'p> {
    pub(super) books: &'a mut Books,
    pub(super) peers: Peers<'p>,
    /// Of a reply that is being heard: the version that it met, and its node.
    pub(super) found: (u64, u32),
    /// Of a cycle that is being opened late: its first request, which has left already.
    pub(super) leader: Option<RequestHandle>,
}

fn place(cycle: &Cycle<Work>) -> (u32, u64) {
    (cycle.member(), cycle.id().to_bits())
}

/// Gives a copy the lineage of the chain that it is in. At the head of one, it opens a ledger if the
/// same work could be served twice.
#[inline(never)]
fn inherit(work: &mut Work, id: RequestHandle, leads_on: bool, requests: &mut Requests) {
    let is_in_doubt = leads_on || work.served > 0 || requests.get(work.latest).is_some();
    if let Some(lineage) = &work.call.lineage {
        let own = &mut requests[id].lineage;
        *own = Lineage { deadline: own.deadline, ..Lineage::clone(lineage) };
    }
    if work.ledger.is_some() {
        requests[id].lineage.ledger.clone_from(&work.ledger);
    } else if is_in_doubt && requests[id].lineage.ledger.is_none() {
        let ledger = Rc::new(Ledger::default());
        (0..work.served).for_each(|request| _ = ledger.enter(0, request.into()));
        if let Some(earlier) = requests.get_mut(work.latest) {
            earlier.lineage.ledger = Some(ledger.clone());
        }
        requests[id].lineage.ledger = Some(ledger.clone());
        work.ledger = Some(ledger);
    }
}

impl Link<'_, '_> {
    #[inline]
    fn hosts(&self) -> Option<&Hosts> {
        self.books.fleet.map(|fleet| self.peers.fleets.hosts(fleet))
    }

    #[inline]
    fn balancer(&self) -> Option<&Balancer> {
        self.books.balanced.map(|source| &self.peers.balancers[source])
    }

    #[inline(always)]
    fn count(&mut self, cycle: &Cycle<Work>, note: Note) {
        let (books, step) = (&mut *self.books, cycle.work.step);
        match note {
            Note::Sends { index, .. } => books.tally.step(step).attempts += u64::from(index == 0),
            Note::Hears { outcome: Outcome { failure: Some(Failure::Timeout), .. }, .. } => {
                books.tally.step(step).timeouts += 1
            }
            Note::Waits(_, Wait::Retry(_)) => {
                if let Some(endless) = &mut books.endless {
                    let now = self.peers.ctx.now;
                    let earlier = if endless.instant.0 == now { endless.instant.1 } else { 0 };
                    endless.instant = (now, earlier + 1);
                    endless.retries += u64::from(cycle.attempt() > 10);
                }
                if books.route.role == Role::Stream {
                    self.peers.fleets.on_stream_failure(books.controller(), cycle.member());
                }
            }
            Note::GetsSlot { waited } => {
                books.tally.pool_waits(step).into_iter().for_each(|all| all.ended.record(waited))
            }
            Note::FailsUnsent { index, failure, since } => {
                let waited = self.peers.ctx.now - since;
                books.tally.pool_waits(step).into_iter().for_each(|all| all.lost.record(waited));
                let step = books.tally.step(step);
                step.attempts += u64::from(index == 0);
                step.pool_timeouts
                    .iter_mut()
                    .for_each(|count| *count += u64::from(failure == Failure::Timeout));
            }
            Note::ShortCircuits => books.tally.step(step).short_circuited += 1,
            Note::OpensBreaker => books.tally.step(step).breaker_opens += 1,
            Note::Ends(ending) => {
                let ticked = Time(cycle.began().0 - cycle.work.call.waited.0);
                books.tally.count_ending(step, ending, ticked, self.peers.ctx.now);
                self.tell_parent(cycle, ending);
            }
            _ => {}
        }
    }

    /// For restarts, recovery and traces.
    #[inline(never)]
    fn observe(&mut self, cycle: &Cycle<Work>, note: Note) {
        let (books, Peers { ctx, recoveries, .. }) = (&mut *self.books, &mut self.peers);
        if let (Note::Begins, Some(all)) = (note, &mut books.running) {
            all.insert(place(cycle));
        }
        if let Some(watch) = &books.watch {
            watch.note(cycle, note, ctx.now, recoveries);
        }
        if let Parent::Instance(cause) = cycle.work.call.parent {
            let Call { lineage, waited, .. } = &cycle.work.call;
            let cost = lineage.as_ref().map_or(Cost::ONE, |lineage| lineage.cost);
            let facts = Facts { cause, edition: cycle.policy() as u16, cost, waited: *waited };
            ctx.tell(books.member(cycle), || Happening::Cycle(facts, note));
        } else if let (Note::Ends(ending), Some(lineage)) = (note, &cycle.work.call.lineage) {
            ctx.tell(lineage.origin.member(), || Happening::CallEnds(books.route.caller, ending));
        }
    }

    #[inline]
    fn tell_parent(&mut self, cycle: &Cycle<Work>, ending: Ending) {
        let (books, member) = (&mut *self.books, cycle.member());
        let Parent::Instance(cause) = cycle.work.call.parent else {
            cold_path();
            let worked = !matches!(ending, Ending::Failed(_));
            return books.news = Some(News::Ends { parent: cycle.work.call.parent, worked });
        };
        let ((version, node), has_succeeded) = (self.found, ending == Ending::Succeeded);
        if rarely(books.route.role == Role::Stream) && has_succeeded {
            books.news = Some(News::StreamOpens { member, progress: cycle.progress(), node });
        }
        let version = has_succeeded.then_some(version);
        let ended = Ended {
            cause,
            began: cycle.began(),
            has_tried: cycle.has_tried(),
            has_failed: matches!(ending, Ending::Failed(_)),
            edition: cycle.policy() as u16,
            version,
        };
        self.peers.fleets.on_end(books.controller(), member, ended, self.peers.ctx);
    }
}

impl Driver<Work> for Link<'_, '_> {
    #[inline]
    fn now(&self) -> Time {
        self.peers.ctx.now
    }

    fn random(&mut self, cycle: &Cycle<Work>, draw: Draw) -> f64 {
        let jitter = cycle.work.call.jitter;
        let key = match draw {
            Draw::Backoff => For::Backoff.of(jitter.with(cycle.attempt().into())),
            Draw::Reconnect => For::Backoff.of(jitter),
            Draw::Throttle { copy } => For::Throttle.of(jitter.with(copy)),
            Draw::Channel => For::Channel.of(jitter.with(cycle.attempt().into())),
            Draw::OpenTime => For::Breaker.of(jitter.with(cycle.attempt().into())),
        };
        key.unit()
    }

    #[inline(always)]
    fn send(&mut self, cycle: &mut Cycle<Work>, wire: Option<Wire>, outgoing: Outgoing) -> Wire {
        if let Some(id) = self.leader {
            cold_path();
            let (route, member) = (self.books.route, cycle.member());
            self.peers.requests[id].sender = Sender::Cycle { route, member, cycle: cycle.id() };
            cycle.work.latest = id;
            return id.to_bits();
        }
        let delays = self.books.path.delays(cycle.work.call.key, &outgoing);
        let (books, Peers { ctx, requests, .. }) = (&*self.books, &mut self.peers);
        let (Call { key, log_row, .. }, member) = (&cycle.work.call, cycle.member());
        let is_first = wire.is_none() && outgoing.attempt == 1 && outgoing.backup == 0;
        if let Some(wire) = wire {
            requests[RequestHandle::from_bits(wire)].follow_up(outgoing, delays, ctx);
            return wire;
        }
        let (id, request) = requests.insert(
            #[inline(always)]
            |id| {
                let sender = Sender::Cycle { route: books.route, member, cycle: cycle.id() };
                let head = Lineage::new(books.origin.with_index(member), books.priority);
                let lineage = Lineage { deadline: cycle.earliest_deadline(), ..head };
                let mut request = Request::new(
                    id,
                    (sender, lineage, *key),
                    books.path.target,
                    (outgoing, delays),
                );
                request.log_row = log_row.filter(|_| is_first);
                request
            },
        );
        request.leave(ctx.now + delays.way_out, ctx);
        if rarely(!is_first || books.path.leads_on || cycle.work.call.lineage.is_some()) {
            inherit(&mut cycle.work, id, books.path.leads_on, requests);
        }
        cycle.work.latest = id;
        id.to_bits()
    }

    #[inline]
    fn hang_up(&mut self, _: &Cycle<Work>, wire: Wire, cancel: bool) {
        let Peers { ctx, requests, .. } = &mut self.peers;
        requests.retain(
            RequestHandle::from_bits(wire),
            #[inline(always)]
            |request| {
                if !rarely(!matches!(request.stage, Stage::Over)) {
                    return false;
                }
                match cancel || self.books.path.aborts {
                    true => request.cancel(&self.books.path, ctx),
                    false => request.interest = Interest::Gone,
                }
                true
            },
        );
    }

    fn set_timer(&mut self, cycle: CycleHandle, at: Time) {
        self.peers.ctx.schedule(at, Event::Timer(self.books.route.caller, cycle.tag()));
    }

    #[inline(always)]
    fn note(&mut self, cycle: &Cycle<Work>, note: Note) {
        self.count(cycle, note);
        if rarely(self.books.is_observed) {
            // A copy, so that the note itself can stay in registers.
            self.observe(cycle, std::hint::black_box(note));
        }
    }

    #[inline]
    fn forget(&mut self, cycle: &Cycle<Work>) {
        if let Some(all) = &mut self.books.running {
            cold_path();
            all.remove(&place(cycle));
        }
    }

    #[inline]
    fn resumes(&self, member: u32) -> Time {
        if !rarely(self.books.is_ever_paused) {
            return Time::ZERO;
        }
        self.hosts().map_or(Time::ZERO, |hosts| hosts.resumes(member))
    }

    fn clock_skew(&self, member: u32) -> i64 {
        self.books.fleet.map_or(0, |_| self.peers.fleets.skew(self.books.controller(), member))
    }

    fn key(&self, member: u32) -> u32 {
        self.hosts().map_or(0, |hosts| hosts.key(member))
    }

    #[inline]
    fn nodes(&self) -> Option<u32> {
        self.balancer().map(Balancer::nodes)
    }

    fn is_reachable_elsewhere(&self) -> bool {
        self.balancer().is_some_and(Balancer::is_partly_reachable)
    }

    fn offers(&self, member: u32, node: Option<u32>) -> bool {
        self.balancer().is_none_or(|it| it.offers(Some((self.books.route.client, member)), node))
    }

    fn pick(
        &mut self,
        cycle: &Cycle<Work>,
        copy: u64,
        shortlist: Option<Vec<u32>>,
        accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let client = Some((self.books.route.client, cycle.member()));
        let key = || For::Node.of(cycle.work.call.key.with(copy));
        self.peers.balancers[self.books.balanced?].pick(client, key, shortlist, accepts)
    }

    #[inline]
    fn note_load(&mut self, node: u32, change: i32) {
        if let Some(source) = self.books.balanced {
            cold_path();
            self.peers.balancers[source].note_load(node, change);
        }
    }

    fn probe(&mut self, cycle: &Cycle<Work>, node: u32, patience: Option<Span>) {
        let Target::Source(source) = self.books.path.target else { return };
        let check = HealthCheck {
            origin: self.books.origin.with_index(cycle.member()),
            checker: Checker::Breaker { step: cycle.work.step },
            node,
            timeout: self.peers.balancers[source].check_timeout().into_iter().chain(patience).min(),
            key: For::Probe.of(cycle.work.call.key).with(cycle.attempt().into()).with(node.into()),
        };
        self.peers.balancers[source].send_check(check, self.peers.requests, self.peers.ctx);
    }
}

//! The simulator as a client's driver: it does what the client says, and counts what it notes.

use std::rc::Rc;

use super::{Books, Ended, News, Parent, Peers, Work};
use crate::outcome::Failure;
use crate::pacing::{Cycle, CycleHandle, Draw, Driver, Ending, Note, Outgoing, Wait, Wire};
use crate::scenario::Target;
use crate::sim::Happening;
use crate::sim::balancer::{Balancer, HealthCheck};
use crate::sim::chance::For;
use crate::sim::event::Event;
use crate::sim::fleet::Hosts;
use crate::sim::request::{
    Checker, Interest, Ledger, Lineage, Request, RequestHandle, Role, Sender,
};
use crate::time::Time;

pub(super) struct Link<'a, 'p> {
    pub(super) books: &'a mut Books,
    pub(super) peers: Peers<'p>,
    pub(super) news: Option<News>,
}

fn place(cycle: &Cycle<Work>) -> (u32, u64) {
    (cycle.member(), cycle.id().to_bits())
}

impl Link<'_, '_> {
    #[inline(always)]
    fn hosts(&self) -> Option<&Hosts> {
        self.books.fleet.map(|fleet| self.peers.fleets.hosts(fleet))
    }

    #[inline(always)]
    fn balancer(&self) -> Option<&Balancer> {
        self.books.balanced.map(|source| &self.peers.balancers[source])
    }

    #[inline(never)]
    fn open_ledger(&mut self, work: &mut Work) {
        let ledger = Rc::new(Ledger::default());
        (0..work.served).for_each(|request| _ = ledger.enter(0, request));
        if let Some(earlier) = self.peers.requests.get_mut(work.latest) {
            earlier.lineage.ledger = Some(ledger.clone());
        }
        work.ledger = Some(ledger);
    }

    /// What a cycle passes down with a new copy.
    #[inline(always)]
    fn lineage(&mut self, cycle: &mut Cycle<Work>) -> Lineage {
        if let Some(lineage) = &cycle.work.call.lineage {
            return Lineage::clone(lineage);
        }
        let work = &mut cycle.work;
        let is_alone = work.served == 0 && self.peers.requests.get(work.latest).is_none();
        if work.ledger.is_none() && (self.books.path.leads_on || !is_alone) {
            self.open_ledger(work);
        }
        let books = &*self.books;
        let head = Lineage::new(books.origin.with_index(cycle.member()), books.priority);
        Lineage { deadline: cycle.earliest_deadline(), ledger: cycle.work.ledger.clone(), ..head }
    }

    #[inline(always)]
    fn count(&mut self, cycle: &Cycle<Work>, note: Note) {
        let (books, now) = (&mut *self.books, self.peers.ctx.now);
        let (recoveries, step) = (&mut *self.peers.recoveries, cycle.work.step);
        match note {
            Note::Begins => books.running.iter_mut().for_each(|all| _ = all.insert(place(cycle))),
            Note::Sends { index, .. } => books.tally.step(step).attempts += u64::from(index == 0),
            Note::Hears { outcome, sent, .. } => {
                if outcome.failure == Some(Failure::Timeout) {
                    books.tally.step(step).timeouts += 1;
                }
                books.watch(recoveries, sent, now, outcome.failure.is_some());
            }
            Note::Waits(_, Wait::Retry(_)) => {
                if let Some(endless) = &mut books.endless {
                    let earlier = if endless.instant.0 == now { endless.instant.1 } else { 0 };
                    endless.instant = (now, earlier + 1);
                    endless.retries += u64::from(cycle.attempt() > 10);
                }
                self.news = (books.role == Role::Stream).then(|| News::StreamFails(cycle.member()));
            }
            Note::Waits(..) | Note::LinesUp => {}
            Note::ShortCircuits => {
                books.tally.step(step).short_circuited += 1;
                books.watch(recoveries, now, now, true);
            }
            Note::ExpiresUnsent { since } => books.watch(recoveries, since, now, true),
            Note::OpensBreaker => books.tally.step(step).breaker_opens += 1,
            Note::Ends(ending) => {
                books.tally.count_ending(step, ending, cycle.began(), now);
                self.news = Some(News::Ended(Ended {
                    member: cycle.member(),
                    parent: cycle.work.call.parent,
                    ending,
                    began: cycle.began(),
                    has_tried: cycle.has_tried(),
                    opens_stream: books.role == Role::Stream && ending == Ending::Succeeded,
                    progress: cycle.progress(),
                }));
            }
        }
    }
}

impl Driver<Work> for Link<'_, '_> {
    #[inline(always)]
    fn now(&self) -> Time {
        self.peers.ctx.now
    }

    fn random(&mut self, cycle: &Cycle<Work>, draw: Draw) -> f64 {
        let jitter = cycle.work.call.jitter;
        let key = match draw {
            Draw::Backoff => For::Backoff.of(jitter.with(cycle.attempt().into())),
            Draw::Reconnect => For::Backoff.of(jitter),
            Draw::OpenTime => For::Breaker.of(jitter.with(cycle.attempt().into())),
        };
        key.unit()
    }

    #[inline(always)]
    fn send(&mut self, cycle: &mut Cycle<Work>, wire: Option<Wire>, outgoing: Outgoing) -> Wire {
        let delays = self.books.path.delays(cycle.work.call.key, &outgoing);
        if let Some(wire) = wire {
            self.peers.requests[RequestHandle::from_bits(wire)].send(
                outgoing,
                delays,
                self.peers.ctx,
            );
            return wire;
        }
        let (lineage, books) = (self.lineage(cycle), &*self.books);
        let (who, client, role) = (books.member(cycle), books.client_number, books.role);
        let sender = Sender::Cycle { who, cycle: cycle.id(), client, role };
        let (id, request) = self.peers.requests.insert(
            #[inline(always)]
            |id| Request::new(id, sender, lineage, books.path.target),
        );
        let is_first = outgoing.attempt == 1 && outgoing.backup == 0;
        (cycle.work.latest, request.log_row) = (id, cycle.work.call.log_row.filter(|_| is_first));
        request.send(outgoing, delays, self.peers.ctx);
        id.to_bits()
    }

    #[inline(always)]
    fn hang_up(&mut self, _: &Cycle<Work>, wire: Wire, cancel: bool) {
        let (id, ctx) = (RequestHandle::from_bits(wire), &mut *self.peers.ctx);
        let request = &mut self.peers.requests[id];
        request.interest = if cancel { Interest::Cancelled } else { Interest::Gone };
        if request.is_closed() {
            self.peers.requests.remove(id);
        } else if cancel {
            request.expires = ctx.now + self.books.path.way_of_cancellation(request.key);
            ctx.schedule(request.expires, Event::Timeout(id.tag()));
        }
    }

    fn set_timer(&mut self, cycle: CycleHandle, at: Time) {
        self.peers.ctx.schedule(at, Event::Timer(self.books.id, cycle.tag()));
    }

    #[inline(always)]
    fn note(&mut self, cycle: &Cycle<Work>, note: Note) {
        self.count(cycle, note);
        if self.peers.ctx.notes.is_some()
            && let Parent::Instance(cause) = cycle.work.call.parent
        {
            self.peers.ctx.tell(self.books.member(cycle), || Happening::Cycle(cause, note));
        }
    }

    #[inline(always)]
    fn forget(&mut self, cycle: &Cycle<Work>) {
        self.books.running.iter_mut().for_each(|all| _ = all.remove(&place(cycle)));
    }

    #[inline(always)]
    fn resumes(&self, member: u32) -> Time {
        self.hosts().map_or(Time::ZERO, |hosts| hosts.resumes(member))
    }

    fn clock_skew(&self, member: u32) -> i64 {
        self.hosts().map_or(0, |hosts| hosts.skew(member))
    }

    fn key(&self, member: u32) -> u32 {
        self.hosts().map_or(0, |hosts| hosts.key(member))
    }

    #[inline(always)]
    fn nodes(&self) -> Option<u32> {
        self.balancer().map(Balancer::nodes)
    }

    fn offers(&self, member: u32, node: Option<u32>) -> bool {
        self.balancer().is_none_or(|it| it.offers(Some((self.books.client_number, member)), node))
    }

    fn pick(
        &mut self,
        cycle: &Cycle<Work>,
        copy: u64,
        shortlist: Option<Vec<u32>>,
        accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let client = Some((self.books.client_number, cycle.member()));
        let key = || For::Node.of(cycle.work.call.key.with(copy));
        self.peers.balancers[self.books.balanced?].pick(client, key, shortlist, accepts)
    }

    #[inline(always)]
    fn note_load(&mut self, node: u32, change: i32) {
        if let Some(source) = self.books.balanced {
            self.peers.balancers[source].note_load(node, change);
        }
    }

    fn probe(&mut self, cycle: &Cycle<Work>, node: u32) {
        let Target::Source(source) = self.books.path.target else { return };
        let check = HealthCheck {
            origin: self.books.origin.with_index(cycle.member()),
            checker: Checker::Breaker { step: cycle.work.step },
            node,
            timeout: self.books.probe_timeout,
            key: For::Probe.of(cycle.work.call.key).with(cycle.attempt().into()).with(node.into()),
        };
        self.peers.balancers[source].send_check(check, self.peers.requests, self.peers.ctx);
    }
}

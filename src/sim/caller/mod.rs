//! Callers: all the instances, nodes or consumers that call with one policy. The behaviour is
//! [`Client`]'s. A caller drives it on the virtual clock, and keeps its books.

mod books;
mod link;
mod tally;
#[cfg(test)]
mod tests;
mod unfinished;
mod unopened;
mod watch;

use std::cell::Cell;
use std::rc::Rc;

use super::balancer::Balancer;
use super::chance::For;
use super::context::Context;
use super::fleet::Fleets;
use super::joins::JoinHandle;
use super::recovery::Recoveries;
use super::request::{Ledger, Lineage, Path, Receipt, Request, RequestHandle, Requests};
use super::steps::{Row, Steps};
use super::{Cause, Halt};
use crate::branch::rarely;
use crate::height::Height;
use crate::ids::{CallerId, ControllerId, SourceId, Table};
use crate::metrics::{CallMetrics, CallerStep};
use crate::outcome::Outcome;
use crate::pacing::backoff::Progress;
use crate::pacing::{BreakerScope, Client, Cycle, CycleHandle, CycleId, NO_NODE, Sizes};
use crate::random::Key;
use crate::scenario::{Group, Plan, Target};
use crate::slab::Tag;
use crate::time::{Span, Time};
use books::{Books, Endless};
use link::Link;

/// Who waits for a cycle to end.
#[derive(Clone, Copy)]
pub(super) enum Parent {
    Instance(Cause),
    /// With the place of its call there.
    Join(JoinHandle, u16),
}

/// A cycle that is to begin.
pub(super) struct Call {
    pub(super) member: u32,
    pub(super) parent: Parent,
    /// For what it meets, and for the jitter of its own policy, which instances may share.
    pub(super) key: Key,
    pub(super) jitter: Key,
    pub(super) log_row: Option<u32>,
    /// None at the head of a chain, for a controller whose cycles are all alike.
    pub(super) lineage: Option<Rc<Lineage>>,
    /// In a buffer. It counts in the latency.
    pub(super) waited: Span,
}

impl Call {
    #[inline]
    pub(super) fn new(
        member: u32,
        parent: Parent,
        (key, jitter): (Key, Key),
        lineage: Option<Rc<Lineage>>,
    ) -> Self {
        Self { member, parent, key, jitter, log_row: None, lineage, waited: Span::ZERO }
    }
}

/// What the simulator keeps with each of a client's cycles.
struct Work {
    call: Call,
    /// Where in the tally it counts.
    step: u32,
    /// Most cycles have one request at a time and need no ledger. Until this one does: its latest
    /// copy, and how many of that one's requests have been served.
    latest: RequestHandle,
    served: u32,
    ledger: Option<Rc<Ledger>>,
    /// When an outage last swallowed a request for it, here or down the chain.
    swallowed: Option<Time>,
    /// The ticks that it skipped before this have been judged for recovery.
    judged: Cell<Time>,
}

/// What a cycle's end means for others than its own instance.
#[derive(Clone, Copy)]
pub(super) enum News {
    StreamOpens {
        member: u32,
        progress: Progress,
        node: u32,
    },
    /// The onward call of a request or a consumer.
    Ends {
        parent: Parent,
        worked: bool,
    },
}

/// The other actors, as far as a caller deals with them.
pub(super) struct Peers<'a> {
    pub(super) ctx: &'a mut Context,
    pub(super) requests: &'a mut Requests,
    pub(super) fleets: &'a mut Fleets,
    pub(super) balancers: &'a mut Table<SourceId, Balancer>,
    pub(super) recoveries: &'a mut Recoveries,
}

pub(super) struct Caller {
    client: Client<Work>,
    books: Books,
}

impl Caller {
    pub(super) fn new(plan: &Plan, id: CallerId, steps: Steps, is_traced: bool) -> Self {
        let editions = plan.editions(plan.subject(id));
        let policies = editions.values().map(|own| own.caller(id).call.policy.clone()).collect();
        let books = Books::new(plan, id, steps, is_traced);
        Self { client: Client::of_group(policies, sizes(plan, id)), books }
    }

    /// In bytes, while it is idle.
    pub(super) fn footprint(plan: &Plan, id: CallerId) -> u64 {
        let each = plan
            .revised()
            .map(|own| Client::<Work>::footprint(own.caller(id).call, sizes(plan, id)));
        each.max().unwrap_or(0)
    }

    /// An instance goes from one edition of its settings to another.
    pub(super) fn revise_member(&mut self, member: u32, (from, to): (u16, u16), peers: Peers<'_>) {
        let (client, mut link) = self.link(peers);
        client.switch(member, (from.into(), to.into()), &mut link);
    }

    /// All of an onward call's so many members do.
    pub(super) fn revise(&mut self, members: u32, to: u16, peers: Peers<'_>) {
        let from = std::mem::replace(&mut self.books.edition, to);
        let (client, mut link) = self.link(peers);
        (0..members).for_each(|member| client.switch(member, (from.into(), to.into()), &mut link));
    }

    /// Its target's delays have changed.
    pub(super) fn set_path(&mut self, path: Path) {
        self.books.path = path;
    }

    #[inline]
    fn link<'a, 'p>(&'a mut self, peers: Peers<'p>) -> (&'a mut Client<Work>, Link<'a, 'p>) {
        (&mut self.client, Link { books: &mut self.books, peers, found: (0, 0), leader: None })
    }

    pub(super) fn read_ahead(&self, members: impl Iterator<Item = u32> + Clone) {
        self.client.guards().read_ahead(members);
    }

    pub(super) fn draw_ahead(&mut self, cycles: impl Iterator<Item = Key>) {
        self.books.path.draw_ahead(cycles);
    }

    pub(super) fn with<'a, 'p>(&'a mut self, peers: Peers<'p>) -> Linked<'a, 'p> {
        let (client, link) = self.link(peers);
        Linked { client, link }
    }

    /// Begins with a wait: the backoff from where it had come, and an offset.
    pub(super) fn reconnect(&mut self, call: Call, wait: (Progress, Span), peers: Peers<'_>) {
        let (work, terms) = self.books.work(call, peers.ctx.row);
        let (client, mut link) = self.link(peers);
        client.start_after_loss(work, terms, wait, &mut link);
    }

    pub(super) fn on_timer(&mut self, cycle: Tag<CycleId>, peers: Peers<'_>) {
        let Some(id) = self.client.find(cycle).map(Cycle::id) else { return };
        if let Some(Endless { instant: (now, retries), .. }) = self.books.endless
            // Far more than any herd explains.
            && retries > 2_000_000 + 4 * self.client.cycle_count()
        {
            peers.ctx.halt = Some(Halt::Loops { caller: self.books.route.caller, at: now });
        }
        let (client, mut link) = self.link(peers);
        client.wake(id, &mut link);
    }

    /// A reply, or a timeout. `has_more`: the attempt has a further request.
    #[inline(always)]
    pub(super) fn on_reply(
        &mut self,
        (cycle, request): (CycleHandle, Receipt),
        outcome: Outcome,
        has_more: bool,
        peers: Peers<'_>,
    ) {
        let mut link = Link {
            books: &mut self.books,
            peers,
            found: (request.version, request.node),
            leader: None,
        };
        self.client.hear((cycle, request.id.to_bits()), outcome, has_more, &mut link);
    }

    #[inline]
    pub(super) fn take_news(&mut self) -> Option<News> {
        if rarely(self.books.news.is_some()) { self.books.news.take() } else { None }
    }

    /// Its target serves a request. Gives whether its attempt is still being tried.
    #[inline]
    pub(super) fn on_served(&mut self, cycle: CycleHandle, request: &Request) -> bool {
        let Some(cycle) = self.client.cycle_mut(cycle) else { return false };
        cycle.work.served = request.index + 1;
        cycle.is_trying(request.attempt)
    }

    /// Gives who waits for that cycle, and so hangs with it.
    pub(super) fn on_swallowed(&mut self, cycle: CycleHandle, now: Time) -> Option<Parent> {
        let cycle = self.client.cycle_mut(cycle).filter(|cycle| cycle.is_running())?;
        cycle.work.swallowed = Some(now);
        Some(cycle.work.call.parent)
    }

    /// The health endpoint has answered a half-open breaker's `probe`.
    pub(super) fn on_probe(
        &mut self,
        probe: &Request,
        (node, step): (u32, u32),
        passed: bool,
        now: Time,
    ) {
        let random = || For::Breaker.of(probe.key().with(1)).unit();
        let scope = if node == NO_NODE { BreakerScope::Source } else { BreakerScope::Node };
        let breaker = (scope, probe.lineage.origin.index(), node);
        let opens = self.client.guards_mut().report(breaker, !passed, now, random);
        self.books.tally.step(step).breaker_opens += u64::from(opens);
    }

    pub(super) fn reset_member(&mut self, member: u32, peers: Peers<'_>) {
        let (client, mut link) = self.link(peers);
        client.reset_member(member, &mut link);
    }

    /// The request that a cycle works for is aborted, so nobody is to hear of its end.
    pub(super) fn abort(&mut self, cycle: CycleHandle, peers: Peers<'_>) {
        let (client, mut link) = self.link(peers);
        client.cancel(cycle, &mut link);
        self.books.news = None;
    }

    /// A node is removed. Its last calls keep to its pace and budget, but its breakers are no longer to be counted.
    pub(super) fn retire_member(&mut self, member: u32) {
        self.client.guards_mut().reset_breakers(member);
    }

    pub(super) fn reset_node(&mut self, node: u32) {
        self.client.guards_mut().reset_node(node);
    }

    /// With its latest request.
    pub(super) fn touch(&self, cycle: Tag<CycleId>, requests: &Requests) -> Option<u64> {
        let cycle = self.client.find(cycle)?;
        let latest = requests.get(cycle.work.latest).map_or(0, Request::touch);
        Some(latest ^ cycle.work.call.key.bits() ^ cycle.began().0 ^ u64::from(cycle.attempt()))
    }

    pub(super) fn key_of(&self, cycle: Tag<CycleId>) -> Option<Key> {
        self.client.find(cycle).map(|cycle| cycle.work.call.key)
    }

    /// How many cycles wait to retry.
    pub(super) fn backing_off(&mut self) -> Height {
        self.client.guards_mut().backing_off()
    }

    /// How many wait for a hint, the pace or the pool.
    pub(super) fn in_line(&mut self) -> Height {
        self.client.guards_mut().in_line()
    }

    pub(super) fn endless_retries(&self) -> u64 {
        self.books.endless.as_ref().map_or(0, |endless| endless.retries)
    }

    pub(super) fn end_step(&mut self, row: Row, fleets: &Fleets, now: Time) {
        /// So many members stand for all, or a large fleet would cost as much at every step.
        const SAMPLE: u32 = 1000;
        let (books, guards) = (&mut self.books, self.client.guards());
        let step = books.tally.end_step(row, guards.tripped());
        if books.has_allowances {
            let key = |member| books.fleet.map_or(0, |fleet| fleets.hosts(fleet).key(member));
            let all: Vec<_> = (0..guards.members().min(SAMPLE))
                .map(|own| guards.allowances((own, key(own)), now))
                .collect();
            [step.pool_size, step.pace_rate] = [0, 1].map(|part| {
                let own = || all.iter().filter_map(|both| both[part]);
                own().next().map(|_| own().sum::<f64>() / own().count() as f64)
            });
        }
    }

    /// A cycle that may be served twice also has a ledger.
    pub(super) fn bytes(&self) -> usize {
        self.client.bytes() + self.client.cycle_count() * size_of::<Ledger>()
    }

    /// Of one of a queue's priorities, or of all.
    pub(super) fn metrics(&self, class: Option<usize>) -> CallMetrics {
        self.books.tally.metrics(class)
    }

    pub(super) fn has_cycles_at_work(&self) -> bool {
        self.books.tally.has_cycles_at_work()
    }

    /// Its series, its curve of latency, and how many breakers it has.
    pub(super) fn detail(&self) -> (Vec<CallerStep>, Vec<(f64, f64)>, u64) {
        let tally = &self.books.tally;
        (tally.series(), tally.latency_curve(), self.client.guards().breaker_count())
    }
}

/// A caller among its peers, for beginning one cycle after another.
pub(super) struct Linked<'a, 'p> {
    client: &'a mut Client<Work>,
    link: Link<'a, 'p>,
}

impl<'p> Linked<'_, 'p> {
    pub(super) fn peers(&mut self) -> &mut Peers<'p> {
        &mut self.link.peers
    }

    /// Apart from the prompt ticks, whose calls then stay in registers.
    #[inline(never)]
    pub(super) fn on_tick(&mut self, id: ControllerId, index: u32) {
        let Peers { fleets, ctx, .. } = self.peers();
        _ = fleets.on_tick(id, index, ctx).map(|call| self.begin_tick(call));
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, call: Call) -> CycleHandle {
        let (work, terms) = self.link.books.work(call, self.link.peers.ctx.row);
        self.client.start(work, terms, &mut self.link)
    }
}

fn sizes(plan: &Plan, id: CallerId) -> Sizes {
    let edge = &plan.edges[id];
    let members = plan.size(edge.from);
    Sizes {
        members,
        keys: if let Group::Fleet(fleet) = edge.from {
            plan.fleets[fleet].roster.key_count(members)
        } else {
            1
        },
        nodes: if let Target::Source(source) = edge.to { plan.most_nodes(source) } else { 1 },
    }
}

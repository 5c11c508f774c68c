//! What outlives a cycle: all that a client's members have learnt, and the lines in which they wait.

use rustc_hash::FxHashSet;

use super::paces::{Paces, Wake};
use super::pools::Pools;
use super::{NO_NODE, Sizes};
use crate::height::{Height, HighWater};
use crate::pacing::breakers::Breakers;
use crate::pacing::budget::Account;
use crate::pacing::channel::Connection;
use crate::pacing::line::Sharing;
use crate::pacing::pace::Pacer;
use crate::pacing::pool::Usage;
use crate::pacing::throttle::History;
use crate::pacing::{Breaker, BreakerScope, Policy};
use crate::prefetch::read_ahead;
use crate::time::Time;

/// How many one member has.
fn breakers(sizes: Sizes, scope: BreakerScope) -> usize {
    if scope == BreakerScope::Node { sizes.nodes as usize } else { 1 }
}

/// The requests that a hint holds back. As with a line, to leave twice is to leave once.
#[derive(Default)]
pub(super) struct Held {
    tickets: FxHashSet<u64>,
    latest: u64,
    high_water: HighWater,
}

impl Held {
    pub(super) fn join(&mut self) -> u64 {
        self.latest += 1;
        self.tickets.insert(self.latest);
        self.high_water.note(self.tickets.len() as u64);
        self.latest
    }

    pub(super) fn leave(&mut self, ticket: u64) {
        self.tickets.remove(&ticket);
    }
}

/// Each is there only once a policy has had a use for it.
pub(crate) struct Guards {
    sizes: Sizes,
    /// By [`BreakerScope`].
    breakers: [Option<Breakers>; 2],
    /// These three are by member.
    pub(super) accounts: Vec<Account>,
    pub(super) histories: Vec<History>,
    pub(super) connections: Vec<Connection>,
    /// By [`Sharing`] and scope: until when a hint holds requests back.
    pub(super) hinted: [Vec<Time>; 3],
    pub(super) held: Held,
    /// How many cycles wait to retry.
    pub(super) backing_off: (u64, HighWater),
    pub(super) paces: Paces,
    pub(super) pools: Pools,
    /// Whether any policy has one of those in `gates.rs`.
    pub(super) has_gates: bool,
}

impl Guards {
    pub(super) fn new(policies: &[Policy], sizes: Sizes) -> Self {
        let (breakers, accounts, histories, connections, hinted) = Default::default();
        let paces = Paces::new(policies.first().and_then(|first| first.pace), sizes);
        let pools = Pools::new(policies.first().and_then(|first| first.pool), sizes);
        let mut guards = Self {
            sizes,
            breakers,
            accounts,
            histories,
            connections,
            hinted,
            held: Held::default(),
            backing_off: Default::default(),
            paces,
            pools,
            has_gates: false,
        };
        policies.iter().for_each(|policy| guards.provide_for(policy));
        guards
    }

    /// Whether the member's one breaker would stop a copy now.
    #[inline]
    pub(crate) fn is_open(&self, member: u32, now: Time) -> bool {
        let breakers = self.breakers[BreakerScope::Source as usize].as_ref();
        breakers.is_some_and(|breakers| !breakers.would_allow(member, 0, now))
    }

    /// The same for its breaker of one node.
    pub(super) fn is_open_to(&self, member: u32, node: u32, now: Time) -> bool {
        let breakers = self.breakers[BreakerScope::Node as usize].as_ref();
        breakers.is_some_and(|breakers| !breakers.would_allow(member, node, now))
    }

    /// Of the members that are about to begin a cycle.
    pub(crate) fn read_ahead(&self, members: impl Iterator<Item = u32> + Clone) {
        for breakers in self.breakers.iter().flatten() {
            read_ahead(members.clone().map(|member| breakers.touch(member)));
        }
        if !self.accounts.is_empty() {
            read_ahead(members.map(|member| self.accounts[member as usize].touch()));
        }
    }

    pub(super) fn provide_for(&mut self, policy: &Policy) {
        let (sizes, members) = (self.sizes, self.sizes.members as usize);
        if let Some(own) = policy.breaker {
            let new = || Breakers::new(own.policy, members, breakers(sizes, own.per));
            self.breakers[own.per as usize].get_or_insert_with(new);
        }
        if policy.retry.budget.is_some() {
            self.accounts.resize(members, Account::default());
        }
        if policy.throttle.is_some() {
            self.histories.resize(members, History::default());
        }
        if policy.channel.is_some() {
            self.connections.resize(members, Connection::default());
        }
        if let Some(per) = policy.retry.hints.shared_by() {
            self.hinted[per as usize].resize(sizes.scopes(per), Time::ZERO);
        }
        self.has_gates |= policy.pace.is_some() || policy.adapts();
    }

    /// A member that has this `key` goes from one policy to another. What it keeps stays as it was
    /// counted. What is switched on or off starts afresh, but for a pace or a pool.
    pub(super) fn switch(
        &mut self,
        (member, key): (u32, u32),
        from: &Policy,
        to: &Policy,
        now: Time,
    ) -> [Wake; 2] {
        let scopes = [from, to].map(|policy| policy.breaker.map(|it| it.per));
        for per in scopes.into_iter().flatten().filter(|_| scopes[0] != scopes[1]) {
            self.breakers(per).into_iter().for_each(|all| all.reset_member(member));
        }
        if let Some(own) = to.breaker {
            self.breakers(own.per).into_iter().for_each(|all| all.set_policy(member, own.policy));
        }
        let kind = |policy: &Policy| policy.retry.budget.as_ref().map(std::mem::discriminant);
        if kind(from) != kind(to) {
            self.accounts.get_mut(member as usize).map(Account::start_afresh);
        }
        if let Some(own) = to.throttle {
            own.take_over(from.throttle, &mut self.histories[member as usize]);
        }
        if from.channel.is_none() {
            reset(&mut self.connections, member);
        }
        [self.paces.set((member, key), to.pace, now), self.pools.set((member, key), to.pool, now)]
    }

    pub(super) fn footprint(policy: &Policy, sizes: Sizes) -> u64 {
        const WINDOW: usize = 64;
        let breaker = |scope| breakers(sizes, scope) * (size_of::<Breaker>() + WINDOW);
        let each = policy.breaker.map_or(0, |it| breaker(it.per))
            + policy.retry.budget.map_or(0, |_| size_of::<Account>() + WINDOW)
            + policy.throttle.map_or(0, |_| size_of::<History>() + WINDOW)
            + policy.channel.map_or(0, |_| size_of::<Connection>());
        let shared = [
            policy.pace.map(|pace| (pace.per, Pacer::bytes_per_scope(&pace))),
            policy.pool.map(|pool| (pool.per, size_of::<Usage>())),
            policy.retry.hints.shared_by().map(|per| (per, size_of::<Time>())),
        ];
        let shared =
            shared.into_iter().flatten().map(|(per, bytes)| (sizes.scopes(per) * bytes) as u64);
        each as u64 * u64::from(sizes.members) + shared.sum::<u64>()
    }

    /// Beyond its footprint.
    pub(super) fn bytes(&self) -> usize {
        /// A place in a line is an entry of a tree.
        const PLACE: usize = 112;
        self.paces.settings.bytes()
            + self.pools.settings.bytes()
            + PLACE
                * (self.held.tickets.len() + (self.paces.waiting() + self.pools.waiting()) as usize)
    }

    #[inline]
    pub(super) fn breakers(&mut self, scope: BreakerScope) -> Option<&mut Breakers> {
        self.breakers[scope as usize].as_mut()
    }

    /// The breakers of a scope, and which of a member's guards this node.
    #[inline]
    fn guard_of(&mut self, scope: BreakerScope, node: u32) -> Option<(&mut Breakers, u32)> {
        let own = if scope == BreakerScope::Node { node } else { 0 };
        self.breakers(scope).zip(Some(own).filter(|own| *own != NO_NODE))
    }

    /// Tells a breaker how a copy to a node, or a probe of it, ended. Gives whether that opened it.
    #[inline]
    pub(crate) fn report(
        &mut self,
        (scope, member, node): (BreakerScope, u32, u32),
        is_fault: bool,
        now: Time,
        random: impl FnOnce() -> f64,
    ) -> bool {
        let guard = self.guard_of(scope, node);
        guard.is_some_and(|(all, own)| all.report(member, own, is_fault, now, random))
    }

    /// A copy that a breaker let pass will have no result.
    pub(super) fn cancel(&mut self, (scope, member, node): (BreakerScope, u32, u32)) {
        self.guard_of(scope, node).into_iter().for_each(|(all, own)| all.cancel(member, own));
    }

    /// A member starts afresh.
    pub(super) fn reset_member(&mut self, member: u32, now: Time) -> [Wake; 2] {
        self.reset_breakers(member);
        reset(&mut self.accounts, member);
        self.histories.get_mut(member as usize).map(History::clear);
        reset(&mut self.connections, member);
        reset(&mut self.hinted[Sharing::Instance as usize], member);
        [self.paces.reset_member(member, now), self.pools.reset_member(member, now)]
    }

    pub(crate) fn reset_breakers(&mut self, member: u32) {
        self.breakers.iter_mut().flatten().for_each(|all| all.reset_member(member));
    }

    /// The target has lost this node.
    pub(crate) fn reset_node(&mut self, node: u32) {
        self.breakers(BreakerScope::Node).into_iter().for_each(|all| all.reset_node(node));
    }

    pub(crate) fn members(&self) -> u32 {
        self.sizes.members
    }

    pub(crate) fn breaker_count(&self) -> u64 {
        self.breakers.iter().flatten().map(Breakers::count).max().unwrap_or(0)
    }

    /// How many breakers are open, and how many half-open.
    pub(crate) fn tripped(&self) -> (u64, u64) {
        self.breakers.iter().flatten().map(Breakers::tripped).fold((0, 0), added)
    }

    /// How many wait for a hint, a pace or a pool.
    pub(crate) fn in_line(&mut self) -> Height {
        let held = self.held.high_water.read(self.held.tickets.len() as u64);
        [held, self.paces.height(), self.pools.height()].into_iter().sum()
    }

    pub(crate) fn backing_off(&mut self) -> Height {
        let (count, high_water) = &mut self.backing_off;
        high_water.read(*count)
    }

    /// The size of a member's pool and the rate of its pace, given its key.
    pub(crate) fn allowances(&self, whose: (u32, u32), now: Time) -> [Option<f64>; 2] {
        [self.pools.size(whose).map(f64::from), self.paces.rate(whose, now)]
    }
}

fn reset<T: Default>(all: &mut [T], member: u32) {
    all.get_mut(member as usize).map(std::mem::take);
}

fn added(sum: (u64, u64), more: (u64, u64)) -> (u64, u64) {
    (sum.0 + more.0, sum.1 + more.1)
}

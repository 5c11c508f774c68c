//! What outlives a cycle: the breakers, retry budgets and paces of a client's members.

use super::NO_NODE;
use super::paces::Paces;
use crate::bucket::Bucket;
use crate::pacing::breakers::Breakers;
use crate::pacing::budget::Account;
use crate::pacing::pace::PaceScope;
use crate::pacing::{Breaker, BreakerScope, Policy};
use crate::time::Time;

/// How many a client stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) members: u32,
    /// The tokens or addresses that they share.
    pub(crate) keys: u32,
    /// The most that their target ever has.
    pub(crate) nodes: u32,
}

impl Sizes {
    pub(super) const ONE: Self = Self { members: 1, keys: 1, nodes: 1 };

    /// Of one member.
    fn breakers(self, scope: BreakerScope) -> usize {
        if scope == BreakerScope::Node { self.nodes as usize } else { 1 }
    }

    pub(super) fn paces(self, scope: PaceScope) -> usize {
        match scope {
            PaceScope::Instance => self.members as usize,
            PaceScope::Key => self.keys as usize,
            PaceScope::Fleet => 1,
        }
    }
}

/// Each is there only once a policy has had a use for it.
pub(crate) struct Guards {
    sizes: Sizes,
    /// By [`BreakerScope`].
    breakers: [Option<Breakers>; 2],
    /// By member.
    pub(super) accounts: Vec<Account>,
    pub(super) paces: Paces,
    /// Whether any member can have a pace.
    pub(super) is_paced: bool,
}

impl Guards {
    pub(super) fn new(policies: &[Policy], sizes: Sizes) -> Self {
        let (breakers, accounts) = Default::default();
        let paces = Paces::new(policies.first().and_then(|first| first.pace), sizes);
        let mut guards = Self { sizes, breakers, accounts, paces, is_paced: false };
        policies.iter().for_each(|policy| guards.provide_for(policy));
        guards
    }

    pub(super) fn provide_for(&mut self, policy: &Policy) {
        let (sizes, members) = (self.sizes, self.sizes.members as usize);
        if let Some(own) = policy.breaker {
            let new = || Breakers::new(own.policy, members, sizes.breakers(own.per));
            self.breakers[own.per as usize].get_or_insert_with(new);
        }
        if policy.retry.budget.is_some() {
            self.accounts.resize(members, Account::default());
        }
        self.is_paced |= policy.pace.is_some();
    }

    /// A member goes from one policy to another. What it keeps stays as it was counted, and what is
    /// switched on or off starts afresh.
    pub(super) fn switch(&mut self, member: u32, from: &Policy, to: &Policy) {
        if from.breaker.map(|it| it.per) != to.breaker.map(|it| it.per) {
            self.breakers.iter_mut().flatten().for_each(|all| all.reset_member(member));
        }
        if let Some(own) = to.breaker {
            self.breakers(own.per).into_iter().for_each(|all| all.set_policy(member, own.policy));
        }
        let kind = |policy: &Policy| policy.retry.budget.as_ref().map(std::mem::discriminant);
        if kind(from) != kind(to) {
            self.accounts[member as usize] = Account::default();
        }
    }

    pub(super) fn footprint(policy: &Policy, sizes: Sizes) -> u64 {
        const WINDOW: usize = 64;
        let breaker = |scope| sizes.breakers(scope) * (size_of::<Breaker>() + WINDOW);
        let each = policy.breaker.map_or(0, |it| breaker(it.per))
            + policy.retry.budget.map_or(0, |_| size_of::<Account>() + WINDOW);
        let paces = policy.pace.map_or(0, |pace| sizes.paces(pace.per) * size_of::<Bucket>());
        each as u64 * u64::from(sizes.members) + paces as u64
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
    pub(crate) fn reset_member(&mut self, member: u32) {
        self.breakers.iter_mut().flatten().for_each(|all| all.reset_member(member));
        if let Some(account) = self.accounts.get_mut(member as usize) {
            *account = Account::default();
        }
        self.paces.reset_member(member);
    }

    /// The target has lost this node.
    pub(crate) fn reset_node(&mut self, node: u32) {
        self.breakers(BreakerScope::Node).into_iter().for_each(|all| all.reset_node(node));
    }

    pub(crate) fn breaker_count(&self) -> u64 {
        self.breakers.iter().flatten().map(Breakers::count).max().unwrap_or(0)
    }

    /// How many breakers are open, and how many half-open.
    pub(crate) fn tripped(&self) -> (u64, u64) {
        self.breakers.iter().flatten().map(Breakers::tripped).fold((0, 0), added)
    }

    /// How many wait for the pace, and the most that ever did.
    pub(crate) fn paced(&self) -> (u64, u64) {
        self.paces.waiting().fold((0, 0), added)
    }
}

fn added(sum: (u64, u64), more: (u64, u64)) -> (u64, u64) {
    (sum.0 + more.0, sum.1 + more.1)
}

//! What outlives a cycle: the breakers, retry budgets and paces of a client's members.

use super::{CycleHandle, NO_NODE};
use crate::pacing::breakers::Breakers;
use crate::pacing::budget::Account;
use crate::pacing::pace::{PaceScope, Pacer};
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

    fn guarded_nodes(self, scope: BreakerScope) -> Option<usize> {
        (scope == BreakerScope::Node).then_some(self.nodes as usize)
    }

    fn paces(self, scope: PaceScope) -> usize {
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
    pub(super) breakers: Option<Breakers>,
    /// By member.
    pub(super) accounts: Vec<Account>,
    pub(super) pacer: Option<Pacer<CycleHandle>>,
}

impl Guards {
    pub(super) fn new(policy: &Policy, sizes: Sizes) -> Self {
        let mut guards = Self { sizes, breakers: None, accounts: Vec::new(), pacer: None };
        guards.follow(policy);
        guards
    }

    /// Takes up a policy's settings, and keeps what has been counted.
    pub(super) fn follow(&mut self, policy: &Policy) {
        let members = self.sizes.members as usize;
        if let Some(own) = policy.breaker {
            let new = || Breakers::new(own.policy, members, self.sizes.guarded_nodes(own.per));
            self.breakers.get_or_insert_with(new).set_policy(own.policy);
        }
        if policy.retry.budget.is_some() {
            self.accounts.resize(members, Account::default());
        }
        if let Some(pace) = policy.pace {
            let new = || Pacer::new(pace, self.sizes.paces(pace.per));
            self.pacer.get_or_insert_with(new).set_pace(pace);
        }
    }

    pub(super) fn footprint(policy: &Policy, sizes: Sizes) -> u64 {
        const WINDOW: usize = 64;
        let breaker =
            |scope| sizes.guarded_nodes(scope).unwrap_or(1) * (size_of::<Breaker>() + WINDOW);
        let each = policy.breaker.map_or(0, |it| breaker(it.per))
            + policy.retry.budget.map_or(0, |_| size_of::<Account>() + WINDOW);
        let paces = policy.pace.map_or(0, |pace| sizes.paces(pace.per) * size_of::<u128>());
        each as u64 * u64::from(sizes.members) + paces as u64
    }

    /// Tells a breaker how a copy to a node, or a probe of it, ended. Gives whether that opened it.
    pub(crate) fn report(
        &mut self,
        (member, node): (u32, u32),
        is_fault: bool,
        now: Time,
        random: impl FnOnce() -> f64,
    ) -> bool {
        let Some(breakers) = &mut self.breakers else { return false };
        let own = if breakers.are_by_node() { node } else { 0 };
        own != NO_NODE && breakers.report(member, own, is_fault, now, random)
    }

    /// A copy that a breaker let pass will have no result.
    pub(super) fn cancel(&mut self, member: u32, node: u32) {
        let Some(breakers) = &mut self.breakers else { return };
        let own = if breakers.are_by_node() { node } else { 0 };
        if own != NO_NODE {
            breakers.cancel(member, own);
        }
    }

    /// A member starts afresh.
    pub(crate) fn reset_member(&mut self, member: u32) {
        if let Some(breakers) = &mut self.breakers {
            breakers.reset_member(member);
        }
        if let Some(account) = self.accounts.get_mut(member as usize) {
            *account = Account::default();
        }
        if let Some(pacer) = self.pacer.as_mut().filter(|it| it.scope() == PaceScope::Instance) {
            pacer.refill(member);
        }
    }

    /// The target has lost this node.
    pub(crate) fn reset_node(&mut self, node: u32) {
        if let Some(breakers) = self.breakers.as_mut().filter(|it| it.are_by_node()) {
            breakers.reset_node(node);
        }
    }

    pub(crate) fn breaker_count(&self) -> u64 {
        self.breakers.as_ref().map_or(0, Breakers::count)
    }

    /// How many breakers are open, and how many half-open.
    pub(crate) fn tripped(&self) -> (u64, u64) {
        self.breakers.as_ref().map_or((0, 0), Breakers::tripped)
    }

    /// How many wait for the pace, and the most that ever did.
    pub(crate) fn paced(&self) -> (u64, u64) {
        self.pacer.as_ref().map_or((0, 0), Pacer::waiting)
    }
}

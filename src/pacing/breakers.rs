//! The circuit breakers of a group of callers: one for each member, or for each member and node.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Breaker, BreakerPolicy, BreakerState};
use crate::outcome::Outcome;
use crate::time::Time;

/// Among so few nodes, trying each in turn is quick however many are open.
const FEW_NODES: usize = 16;

#[derive(Debug)]
pub(crate) struct Breakers {
    policy: BreakerPolicy,
    are_by_node: bool,
    each: usize,
    /// By member and then by node.
    all: Vec<Breaker>,
    open: u64,
    half_open: u64,
    /// By member, how many are not closed; empty with few nodes.
    tripped: Vec<u32>,
    /// For the members that have most of their breakers tripped.
    indexes: FxHashMap<u32, Index>,
}

/// A member's nodes in the order in which to try them, so that it need not try them all.
#[derive(Debug, Default)]
struct Index {
    standings: Vec<Standing>,
    ordered: BTreeSet<(Standing, u32)>,
    turns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Tripped { until: Time },
    Closed { last_turn: u64 },
}

impl Index {
    fn set(&mut self, node: u32, breaker: &Breaker, policy: &BreakerPolicy) {
        self.turns += 1;
        let standing = match breaker.state() {
            BreakerState::Closed => Standing::Closed { last_turn: self.turns },
            _ => Standing::Tripped { until: breaker.allows_from(policy) },
        };
        match self.standings.get_mut(node as usize) {
            Some(old) => _ = self.ordered.remove(&(std::mem::replace(old, standing), node)),
            None => self.standings.push(standing),
        }
        self.ordered.insert((standing, node));
    }
}

impl Breakers {
    /// With `nodes`, each member has one for each.
    pub(crate) fn new(policy: BreakerPolicy, members: usize, nodes: Option<usize>) -> Self {
        let each = nodes.unwrap_or(1);
        Self {
            policy,
            are_by_node: nodes.is_some(),
            each,
            all: vec![Breaker::default(); members * each],
            open: 0,
            half_open: 0,
            tripped: vec![0; if each > FEW_NODES { members } else { 0 }],
            indexes: FxHashMap::default(),
        }
    }

    pub(crate) fn set_policy(&mut self, policy: BreakerPolicy) {
        self.policy = policy;
    }

    pub(crate) fn are_by_node(&self) -> bool {
        self.are_by_node
    }

    pub(crate) fn count(&self) -> u64 {
        self.all.len() as u64
    }

    /// How many are open, and how many half-open.
    pub(crate) fn tripped(&self) -> (u64, u64) {
        (self.open, self.half_open)
    }

    /// Of a member with one breaker. Unlike `allow`, it takes no probe's place.
    pub(crate) fn would_allow(&self, member: u32, now: Time) -> bool {
        now >= self.all[member as usize * self.each].allows_from(&self.policy)
    }

    /// The state in which the breaker lets a call pass, if it does.
    pub(crate) fn allow(&mut self, member: u32, node: u32, now: Time) -> Option<BreakerState> {
        let mut allowed = false;
        let (_, state) = self.change(member, node, |breaker, policy| {
            allowed = breaker.allow(policy, now.elapsed().into());
        });
        allowed.then_some(state)
    }

    /// Whether this result opened the breaker.
    pub(crate) fn report(
        &mut self,
        member: u32,
        node: u32,
        outcome: Outcome,
        now: Time,
        random: impl FnOnce() -> f64,
    ) -> bool {
        let now = now.elapsed().into();
        let (was, is) = self.change(member, node, |breaker, policy| match outcome.is_fault() {
            true => breaker.failed(policy, now, random()),
            false => breaker.succeeded(policy, now),
        });
        is == BreakerState::Open && was != is
    }

    /// A call that passed will have no result.
    pub(crate) fn cancel(&mut self, member: u32, node: u32) {
        self.change(member, node, |breaker, _| breaker.cancelled());
    }

    pub(crate) fn reset_member(&mut self, member: u32) {
        (0..self.each as u32).for_each(|node| self.reset(member, node));
    }

    /// Of breakers that are kept for each node.
    pub(crate) fn reset_node(&mut self, node: u32) {
        (0..(self.all.len() / self.each) as u32).for_each(|member| self.reset(member, node));
    }

    fn reset(&mut self, member: u32, node: u32) {
        self.change(member, node, |breaker, _| *breaker = Breaker::default());
    }

    /// Whether so many are tripped that the member should ask for [`Self::next_passable`].
    pub(crate) fn are_mostly_tripped(&self, member: u32) -> bool {
        self.indexes.contains_key(&member)
    }

    /// The `eligible` node whose probe is longest overdue, or else whose last turn is longest ago.
    pub(crate) fn next_passable(
        &self,
        member: u32,
        now: Time,
        eligible: impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let ordered = &self.indexes.get(&member)?.ordered;
        let due = ordered.range(..=(Standing::Tripped { until: now }, u32::MAX));
        let closed = ordered.range((Standing::Closed { last_turn: 0 }, 0)..);
        due.chain(closed).map(|(_, node)| *node).find(|node| eligible(*node))
    }

    /// Keeps the counts and the index true, and gives the breaker's state before and after.
    fn change(
        &mut self,
        member: u32,
        node: u32,
        act: impl FnOnce(&mut Breaker, &BreakerPolicy),
    ) -> (BreakerState, BreakerState) {
        let own = &mut self.all[member as usize * self.each..][..self.each];
        let breaker = &mut own[node as usize];
        let was = breaker.state();
        act(breaker, &self.policy);
        let is = breaker.state();
        let moved = |count: u64, state| count + u64::from(is == state) - u64::from(was == state);
        self.open = moved(self.open, BreakerState::Open);
        self.half_open = moved(self.half_open, BreakerState::HalfOpen);
        if let Some(tripped) = self.tripped.get_mut(member as usize) {
            let closed = BreakerState::Closed;
            *tripped = *tripped + u32::from(was == closed) - u32::from(is == closed);
            // Two thresholds, so that one breaker cannot have the index built again and again.
            if (*tripped as usize) < self.each / 4 {
                self.indexes.remove(&member);
            } else if let Some(index) = self.indexes.get_mut(&member) {
                index.set(node, &own[node as usize], &self.policy);
            } else if *tripped as usize > self.each / 2 {
                let index = self.indexes.entry(member).or_default();
                (0..).zip(&*own).for_each(|(node, own)| index.set(node, own, &self.policy));
            }
        }
        (was, is)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Failure;
    use crate::pacing::Trip;
    use crate::time::Span;

    #[test]
    fn with_most_nodes_tripped_the_rest_take_turns_and_probes_come_when_due() {
        let mut breakers =
            Breakers::new(BreakerPolicy::new(Trip::Consecutive(1)).unwrap(), 1, Some(40));
        for node in 0..38 {
            let now = Time::ZERO + Span::millis(node.into());
            assert!(breakers.report(0, node, Failure::Error.into(), now, || 0.0));
        }
        assert!(breakers.are_mostly_tripped(0) && breakers.tripped() == (38, 0));
        let mut pick = |millis| {
            let now = Time::ZERO + Span::millis(millis);
            let node = breakers.next_passable(0, now, |_| true).unwrap();
            assert!(breakers.allow(0, node, now).is_some());
            node
        };
        assert_eq!([100, 100, 100, 5001, 5001, 5001].map(&mut pick), [38, 39, 38, 0, 1, 39]);
    }
}

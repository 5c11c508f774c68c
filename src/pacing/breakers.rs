//! The circuit breakers of a group of callers: one for each member, or for each member and node.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Breaker, BreakerPolicy, BreakerState};
use crate::time::Time;

/// Among so few nodes, trying each in turn is quick however many are open.
const FEW_NODES: usize = 16;

#[derive(Debug)]
pub(crate) struct Breakers {
    policies: Policies,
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

/// The one that the members began with, and the others that they have been given.
#[derive(Debug)]
struct Policies {
    all: Vec<BreakerPolicy>,
    /// By member; empty while all have the first.
    places: Vec<u32>,
}

impl Policies {
    #[inline]
    fn of(&self, member: u32) -> &BreakerPolicy {
        &self.all[self.places.get(member as usize).map_or(0, |place| *place as usize)]
    }
}

/// A member's nodes by when their breakers let a call pass, so that it need not try them all.
#[derive(Debug)]
struct Index {
    passable_from: Vec<Time>,
    ordered: BTreeSet<(Time, u32)>,
    /// It is dropped with fewer tripped than this: half as many as it was built for, so that one
    /// breaker cannot have it built again and again.
    worthwhile_from: u32,
}

impl Index {
    fn new(passable_from: Vec<Time>, tripped: u32) -> Self {
        let ordered = passable_from.iter().copied().zip(0..).collect();
        Self { passable_from, ordered, worthwhile_from: tripped.div_ceil(2) }
    }

    fn set(&mut self, node: u32, from: Time) {
        let old = std::mem::replace(&mut self.passable_from[node as usize], from);
        if old != from {
            self.ordered.remove(&(old, node));
            self.ordered.insert((from, node));
        }
    }
}

impl Breakers {
    /// Each member has so many.
    pub(crate) fn new(policy: BreakerPolicy, members: usize, each: usize) -> Self {
        Self {
            policies: Policies { all: vec![policy], places: Vec::new() },
            each,
            all: vec![Breaker::default(); members * each],
            open: 0,
            half_open: 0,
            tripped: vec![0; if each > FEW_NODES { members } else { 0 }],
            indexes: FxHashMap::default(),
        }
    }

    /// The member's breakers keep what they have counted.
    pub(crate) fn set_policy(&mut self, member: u32, policy: BreakerPolicy) {
        let earlier = *self.policies.of(member);
        if earlier == policy {
            return;
        }
        let Policies { all, places } = &mut self.policies;
        let place = all.iter().position(|known| *known == policy).unwrap_or(all.len());
        all.extend((place == all.len()).then_some(policy));
        places.resize(self.all.len() / self.each, 0);
        places[member as usize] = place as u32;
        let own = self.all[member as usize * self.each..][..self.each].iter_mut();
        own.for_each(|breaker| breaker.change_policy(&earlier, &policy));
        self.indexes.remove(&member);
    }

    pub(crate) fn count(&self) -> u64 {
        self.all.len() as u64
    }

    /// Something of a member's first breaker, for [`read_ahead`](crate::prefetch::read_ahead).
    pub(crate) fn touch(&self, member: u32) -> u64 {
        self.all.get(member as usize * self.each).map_or(0, |breaker| breaker.state() as u64)
    }

    /// How many are open, and how many half-open.
    pub(crate) fn tripped(&self) -> (u64, u64) {
        (self.open, self.half_open)
    }

    /// Of a member with one breaker. Unlike `allow`, it takes no probe's place.
    #[inline]
    pub(crate) fn would_allow(&self, member: u32, node: u32, now: Time) -> bool {
        now >= self.all[member as usize * self.each + node as usize]
            .allows_from(self.policies.of(member))
    }

    /// The state in which the breaker lets a call pass, if it does.
    #[inline]
    pub(crate) fn allow(&mut self, member: u32, node: u32, now: Time) -> Option<BreakerState> {
        let mut allowed = false;
        let (_, state) = self.change(member, node, |breaker, policy| {
            allowed = breaker.allow_at(policy, now);
        });
        allowed.then_some(state)
    }

    /// Whether this result opened the breaker.
    #[inline]
    pub(crate) fn report(
        &mut self,
        member: u32,
        node: u32,
        is_fault: bool,
        now: Time,
        random: impl FnOnce() -> f64,
    ) -> bool {
        let (was, is) = self.change(member, node, |breaker, policy| match is_fault {
            true => breaker.failed_at(policy, now, random),
            false => breaker.succeeded_at(policy, now),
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

    /// Those of the first `nodes` whose breakers would let a call pass, if they are few among many.
    pub(crate) fn shortlist(&mut self, member: u32, nodes: u32, now: Time) -> Option<Vec<u32>> {
        let is_worth_it = |tripped: &u32| nodes as usize > FEW_NODES && *tripped > nodes / 2;
        let tripped = self.tripped.get(member as usize).copied().filter(is_worth_it)?;
        let own = self.all[member as usize * self.each..][..self.each].iter();
        let times = own.map(|breaker| breaker.allows_from(self.policies.of(member)));
        let index =
            self.indexes.entry(member).or_insert_with(|| Index::new(times.collect(), tripped));
        let closed = index.ordered.range(..(Time::ZERO, nodes));
        let due = index.ordered.range((Time::ZERO, u32::MAX)..=(now, u32::MAX));
        let few: Vec<_> = closed.chain(due).map(|(_, node)| *node).take(FEW_NODES + 1).collect();
        (few.len() <= FEW_NODES).then_some(few)
    }

    /// Gives the breaker's state before and after.
    #[inline]
    fn change(
        &mut self,
        member: u32,
        node: u32,
        act: impl FnOnce(&mut Breaker, &BreakerPolicy),
    ) -> (BreakerState, BreakerState) {
        let breaker = &mut self.all[member as usize * self.each + node as usize];
        let was = breaker.state();
        act(breaker, self.policies.of(member));
        let is = breaker.state();
        if was != is || !self.tripped.is_empty() {
            self.note_change((member, node), was, is);
        }
        (was, is)
    }

    /// Keeps the counts and the index true.
    #[inline(never)]
    fn note_change(&mut self, (member, node): (u32, u32), was: BreakerState, is: BreakerState) {
        let breaker = &self.all[member as usize * self.each + node as usize];
        let moved = |count: u64, state| count + u64::from(is == state) - u64::from(was == state);
        self.open = moved(self.open, BreakerState::Open);
        self.half_open = moved(self.half_open, BreakerState::HalfOpen);
        if let Some(tripped) = self.tripped.get_mut(member as usize) {
            let closed = BreakerState::Closed;
            *tripped = *tripped + u32::from(was == closed) - u32::from(is == closed);
            match self.indexes.get_mut(&member) {
                Some(index) if *tripped < index.worthwhile_from => _ = self.indexes.remove(&member),
                Some(index) => index.set(node, breaker.allows_from(self.policies.of(member))),
                None => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pacing::Trip;
    use crate::time::Span;

    #[test]
    fn with_most_nodes_tripped_the_shortlist_has_the_rest_and_those_due_for_a_probe() {
        let mut breakers = Breakers::new(BreakerPolicy::new(Trip::Consecutive(1)).unwrap(), 1, 40);
        for node in 0..38 {
            let now = Time::ZERO + Span::millis(node.into());
            assert!(breakers.report(0, node, true, now, || 0.0));
        }
        assert_eq!(breakers.tripped(), (38, 0));
        let mut at = |millis| breakers.shortlist(0, 40, Time::ZERO + Span::millis(millis));
        assert_eq!(at(100), Some(vec![38, 39]));
        assert_eq!(at(5001), Some(vec![38, 39, 0, 1]));
        assert_eq!(at(6000), None);
    }
}

//! The paces of a client's members. A pace is its member's, not a cycle's: when it changes, the
//! requests that wait for it follow the new one, or a faster pace would drain no line.

use super::{CycleHandle, Sizes};
use crate::cost::Cost;
use crate::pacing::pace::{Pace, PaceScope, Pacer, Turn};
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub(super) cycle: CycleHandle,
    pub(super) member: u32,
    pub(super) cost: Cost,
}

pub(super) struct Paces {
    /// Every member's at first.
    first: Option<Pace>,
    /// By member, once one has had another.
    own: Vec<Option<Pace>>,
    /// By [`PaceScope`], each from when a member has a use for it.
    pacers: [Option<Pacer<Waiter>>; 3],
    sizes: Sizes,
}

impl Paces {
    pub(super) fn new(first: Option<Pace>, sizes: Sizes) -> Self {
        Self { first, own: Vec::new(), pacers: Default::default(), sizes }
    }

    pub(super) fn of(&self, member: u32) -> Option<Pace> {
        self.own.get(member as usize).copied().unwrap_or(self.first)
    }

    pub(super) fn pacer(&mut self, pace: &Pace) -> &mut Pacer<Waiter> {
        let new = || Pacer::new(pace, self.sizes.paces(pace.per));
        self.pacers[pace.per as usize].get_or_insert_with(new)
    }

    /// A member that has this `key` gets another pace. Gives whom to wake, and when.
    pub(super) fn set(
        &mut self,
        (member, key): (u32, u32),
        pace: Option<Pace>,
        now: Time,
    ) -> Option<(CycleHandle, Time)> {
        let earlier = self.of(member);
        (earlier != pace).then_some(())?;
        self.own.resize(self.sizes.members as usize, self.first);
        self.own[member as usize] = pace;
        let (per, scope) = earlier.map(|own| (own.per, scope(own.per, member, || key)))?;
        // From now on the bucket fills at the new rate, whether or not anybody waits.
        let pacer = self.pacer(&earlier?);
        match (pacer.first(scope), pace) {
            (Some((_, first)), _) if first.member == member => self.call_first(per, scope, now),
            (None, Some(pace)) if pace.per == per => {
                pacer.next_slot(scope, &pace, Cost::ONE, now);
                None
            }
            _ => None,
        }
    }

    /// The first in a line, and when its slot comes: at once, if that is no longer its pace's line.
    fn call_first(&mut self, per: PaceScope, scope: u32, now: Time) -> Option<(CycleHandle, Time)> {
        let (_, first) = self.pacers[per as usize].as_ref()?.first(scope)?;
        let pace = self.of(first.member).filter(|own| own.per == per);
        Some((
            first.cycle,
            pace.map_or(now, |own| self.pacer(&own).next_slot(scope, &own, first.cost, now)),
        ))
    }

    /// Gives the waiter that this makes the first in line, and when its slot comes.
    pub(super) fn leave(&mut self, turn: Turn, now: Time) -> Option<(CycleHandle, Time)> {
        let scope = self.pacers[turn.per as usize].as_mut()?.leave(turn)?;
        self.call_first(turn.per, scope, now)
    }

    /// Whether this waiter is the first in line, and its slot has come.
    pub(super) fn is_due(
        &self,
        turn: Turn,
        Waiter { member, cost, .. }: Waiter,
        now: Time,
    ) -> bool {
        let pace = self.of(member).filter(|own| own.per == turn.per);
        self.pacers[turn.per as usize].as_ref().is_some_and(|pacer| {
            pacer.is_first(turn) && pace.is_none_or(|own| pacer.is_paid(turn, &own, cost, now))
        })
    }

    pub(super) fn reset_member(&mut self, member: u32) {
        let pace = self.of(member);
        self.pacers[PaceScope::Instance as usize]
            .iter_mut()
            .for_each(|own| own.refill(member, pace));
    }

    /// For each pacer: how many wait, and the most that ever did.
    pub(super) fn waiting(&self) -> impl Iterator<Item = (u64, u64)> {
        self.pacers.iter().flatten().map(Pacer::waiting)
    }

    pub(super) fn bytes(&self) -> usize {
        /// A place in a line is an entry of a tree.
        const PLACE: usize = 112;
        size_of_val(&self.own[..])
            + self.waiting().map(|(now, _)| PLACE * now as usize).sum::<usize>()
    }
}

/// Which bucket and line are a member's.
pub(super) fn scope(per: PaceScope, member: u32, key: impl FnOnce() -> u32) -> u32 {
    match per {
        PaceScope::Instance => member,
        PaceScope::Key => key(),
        PaceScope::Fleet => 0,
    }
}

//! The paces of a client's members, and who waits for them.

use super::members::ByMember;
use super::{CycleHandle, Sizes};
use crate::cost::Cost;
use crate::height::Height;
use crate::outcome::Outcome;
use crate::pacing::line::{Lines, Sharing, Turn};
use crate::pacing::pace::{Pace, Pacer};
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub(super) cycle: CycleHandle,
    pub(super) member: u32,
    pub(super) cost: Cost,
}

/// A cycle whose turn comes, and when.
pub(super) type Wake = Option<(CycleHandle, Time)>;

pub(super) struct Paces {
    pub(super) settings: ByMember<Pace>,
    /// By [`Sharing`], each from when a member has a use for it.
    shared: [Option<(Pacer, Lines<Waiter>)>; 3],
    sizes: Sizes,
}

impl Paces {
    pub(super) fn new(first: Option<Pace>, sizes: Sizes) -> Self {
        Self { settings: ByMember::new(first), shared: Default::default(), sizes }
    }

    pub(super) fn of(&mut self, pace: &Pace) -> &mut (Pacer, Lines<Waiter>) {
        let new = || (Pacer::new(pace, self.sizes.scopes(pace.per)), Lines::new(pace.per));
        self.shared[pace.per as usize].get_or_insert_with(new)
    }

    /// A member that has this `key` gets another pace.
    pub(super) fn set(&mut self, (member, key): (u32, u32), pace: Option<Pace>, now: Time) -> Wake {
        let earlier = self.settings.set(member, pace, self.sizes)?;
        let (per, scope) = (earlier.per, earlier.per.scope(member, || key));
        let (pacer, lines) = self.of(&earlier);
        let first = lines.first(scope).map(|(_, first)| first.member);
        first.is_none_or(|first| first == member).then_some(())?;
        if let Some(pace) = pace.filter(|own| own.per == per) {
            pacer.change(scope, [&earlier, &pace], first.is_some(), now);
            // From now on the bucket fills at the new rate, though nobody waits.
            first.is_none().then(|| pacer.next_slot(scope, &pace, Cost::default(), now));
        }
        self.call_first(per, scope, now)
    }

    /// The first in a line, and when its slot comes: at once, if that is no longer its pace's line.
    fn call_first(&mut self, per: Sharing, scope: u32, now: Time) -> Wake {
        let (pacer, lines) = self.shared[per as usize].as_mut()?;
        let (_, first) = lines.first(scope)?;
        let pace = self.settings.of(first.member).filter(|own| own.per == per);
        Some((first.cycle, pace.map_or(now, |own| pacer.next_slot(scope, &own, first.cost, now))))
    }

    pub(super) fn leave(&mut self, turn: Turn, now: Time) -> Wake {
        let (pacer, lines) = self.shared[turn.per as usize].as_mut()?;
        lines.leave(turn).then(|| pacer.forget_first(turn.scope))?;
        self.call_first(turn.per, turn.scope, now)
    }

    /// A pace that adapts hears an answer, which may move the next slot.
    pub(super) fn learn(
        &mut self,
        (pace, scope): (&Pace, u32),
        outcome: Outcome,
        now: Time,
    ) -> Wake {
        pace.adapts().then(|| self.of(pace).0.learn(scope, pace, outcome, now))?;
        self.call_first(pace.per, scope, now)
    }

    /// Whether this waiter is the first in line, and its slot has come.
    pub(super) fn is_due(
        &self,
        turn: Turn,
        Waiter { member, cost, .. }: Waiter,
        now: Time,
    ) -> bool {
        let pace = self.settings.of(member).filter(|own| own.per == turn.per);
        self.shared[turn.per as usize].as_ref().is_some_and(|(pacer, lines)| {
            lines.is_first(turn)
                && pace.is_none_or(|own| pacer.is_paid(turn.scope, &own, cost, now))
        })
    }

    /// The member's cycles that stay have yet to hear of their slots.
    pub(super) fn reset_member(&mut self, member: u32, now: Time) -> Wake {
        let (pacer, _) = self.shared[Sharing::Instance as usize].as_mut()?;
        pacer.refill(member, self.settings.of(member));
        self.call_first(Sharing::Instance, member, now)
    }

    /// Slots a second, for a member that has this `key`.
    pub(super) fn rate(&self, (member, key): (u32, u32), now: Time) -> Option<f64> {
        let pace = self.settings.of(member)?;
        let at_work = self.shared[pace.per as usize].as_ref();
        at_work.map_or(pace.first_rate(), |(pacer, _)| {
            pacer.rate(pace.per.scope(member, || key), &pace, now)
        })
    }

    pub(super) fn waiting(&self) -> u64 {
        self.shared.iter().flatten().map(|(_, lines)| lines.waiting()).sum()
    }

    pub(super) fn height(&mut self) -> Height {
        self.shared.iter_mut().flatten().map(|(_, lines)| lines.height()).sum()
    }
}

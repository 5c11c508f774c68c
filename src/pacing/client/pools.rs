//! The pools of a client's members, and who waits for them.

use super::Sizes;
use super::members::ByMember;
use super::paces::{Waiter, Wake};
use crate::height::Height;
use crate::outcome::Outcome;
use crate::pacing::line::{Lines, Sharing, Turn};
use crate::pacing::pool::{Pool, Usage};
use crate::time::Time;

/// What a request in flight holds of a pool.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    per: Sharing,
    scope: u32,
    since: Time,
}

pub(super) struct Pools {
    pub(super) settings: ByMember<Pool>,
    /// By [`Sharing`], each from when a member has a use for it.
    shared: [Option<(Vec<Usage>, Lines<Waiter>)>; 3],
    sizes: Sizes,
}

impl Pools {
    pub(super) fn new(first: Option<Pool>, sizes: Sizes) -> Self {
        Self { settings: ByMember::new(first), shared: Default::default(), sizes }
    }

    fn of(&mut self, per: Sharing, scope: u32) -> (&mut Usage, &mut Lines<Waiter>) {
        let new = || (vec![Usage::default(); self.sizes.scopes(per)], Lines::new(per));
        let (usages, lines) = self.shared[per as usize].get_or_insert_with(new);
        (&mut usages[scope as usize], lines)
    }

    /// A member that has this `key` gets another pool.
    pub(super) fn set(&mut self, (member, key): (u32, u32), pool: Option<Pool>, now: Time) -> Wake {
        let Pool { per, size, .. } = self.settings.set(member, pool, self.sizes)?;
        let scope = per.scope(member, || key);
        if let Some(own) = pool.filter(|own| own.size != size) {
            self.of(per, scope).0.resize(member, own.size);
        }
        self.call_first(per, scope, now)
    }

    /// Whether a newcomer gets a slot at once.
    pub(super) fn is_free(&mut self, pool: &Pool, scope: u32) -> bool {
        let (usage, lines) = self.of(pool.per, scope);
        usage.has_room(pool) && lines.first(scope).is_none()
    }

    pub(super) fn join(&mut self, pool: &Pool, scope: u32, waiter: Waiter) -> Turn {
        self.of(pool.per, scope).1.join(scope, waiter)
    }

    /// Whether a member's request is the first in line and has a slot, or needs none there any more.
    pub(super) fn has_turn(&self, turn: Turn, member: u32) -> bool {
        let pool = self.settings.of(member).filter(|own| own.per == turn.per);
        self.shared[turn.per as usize].as_ref().is_some_and(|(usages, lines)| {
            lines.is_first(turn)
                && pool.is_none_or(|own| usages[turn.scope as usize].has_room(&own))
        })
    }

    fn call_first(&mut self, per: Sharing, scope: u32, now: Time) -> Wake {
        let (turn, first) = self.of(per, scope).1.first(scope)?;
        self.has_turn(turn, first.member).then_some((first.cycle, now))
    }

    pub(super) fn leave(&mut self, turn: Turn, now: Time) -> Wake {
        self.of(turn.per, turn.scope).1.leave(turn).then_some(())?;
        self.call_first(turn.per, turn.scope, now)
    }

    pub(super) fn take(&mut self, pool: &Pool, scope: u32, now: Time) -> Slot {
        self.of(pool.per, scope).0.take();
        Slot { per: pool.per, scope, since: now }
    }

    /// A member's request is over, with an `answer` or without.
    pub(super) fn release(
        &mut self,
        (member, slot): (u32, Slot),
        answer: Option<Outcome>,
        now: Time,
    ) -> Wake {
        let pool = self.settings.of(member).filter(|own| own.per == slot.per);
        let (usage, _) = self.of(slot.per, slot.scope);
        if let Some((pool, outcome)) = pool.zip(answer) {
            usage.learn(&pool, outcome, now - slot.since);
        }
        usage.release();
        self.call_first(slot.per, slot.scope, now)
    }

    /// Its slots come back as its requests end.
    pub(super) fn reset_member(&mut self, member: u32, now: Time) -> Wake {
        self.shared[Sharing::Instance as usize].as_mut()?.0[member as usize].forget();
        self.call_first(Sharing::Instance, member, now)
    }

    /// For a member that has this `key`.
    pub(super) fn size(&self, (member, key): (u32, u32)) -> Option<u32> {
        let pool = self.settings.of(member)?;
        let scope = pool.per.scope(member, || key) as usize;
        let usage = self.shared[pool.per as usize].as_ref().map(|(usages, _)| usages[scope]);
        Some(usage.unwrap_or_default().size(&pool))
    }

    pub(super) fn waiting(&self) -> u64 {
        self.shared.iter().flatten().map(|(_, lines)| lines.waiting()).sum()
    }

    pub(super) fn height(&mut self) -> Height {
        self.shared.iter_mut().flatten().map(|(_, lines)| lines.height()).sum()
    }
}

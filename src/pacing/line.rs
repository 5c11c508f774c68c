//! The lines in which requests wait for a pace or a pool.

use std::collections::BTreeMap;

use crate::height::{Height, HighWater};
use crate::keys::choices;

choices! {
    /// Which of a client's members share something.
    pub(crate) enum Sharing { "instance" => Instance, "key" => Key, "fleet" => Fleet }
}

impl Sharing {
    /// Which of the shared things is a member's.
    pub(crate) fn scope(self, member: u32, key: impl FnOnce() -> u32) -> u32 {
        match self {
            Self::Instance => member,
            Self::Key => key(),
            Self::Fleet => 0,
        }
    }
}

/// A place in the line of one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) per: Sharing,
    pub(crate) scope: u32,
    number: u64,
}

/// A line of waiters `W` for each scope, in order of coming.
#[derive(Debug)]
pub(crate) struct Lines<W> {
    per: Sharing,
    waiters: BTreeMap<(u32, u64), W>,
    joined: u64,
    high_water: HighWater,
}

impl<W: Copy> Lines<W> {
    pub(crate) fn new(per: Sharing) -> Self {
        Self { per, waiters: BTreeMap::new(), joined: 0, high_water: HighWater::default() }
    }

    pub(crate) fn first(&self, scope: u32) -> Option<(Turn, W)> {
        let (&(own, number), waiter) = self.waiters.range((scope, 0)..).next()?;
        (own == scope).then_some((Turn { per: self.per, scope, number }, *waiter))
    }

    pub(crate) fn is_first(&self, turn: Turn) -> bool {
        self.first(turn.scope).is_some_and(|(first, _)| first == turn)
    }

    pub(crate) fn join(&mut self, scope: u32, waiter: W) -> Turn {
        self.joined += 1;
        self.waiters.insert((scope, self.joined), waiter);
        self.high_water.note(self.waiting());
        Turn { per: self.per, scope, number: self.joined }
    }

    /// Gives whether it was the first.
    pub(crate) fn leave(&mut self, turn: Turn) -> bool {
        let was_first = self.is_first(turn);
        self.waiters.remove(&(turn.scope, turn.number));
        was_first
    }

    pub(crate) fn waiting(&self) -> u64 {
        self.waiters.len() as u64
    }

    pub(crate) fn height(&mut self) -> Height {
        self.high_water.read(self.waiting())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scope_has_a_line_that_any_waiter_can_leave() {
        let mut lines = Lines::new(Sharing::Key);
        let [a, b, c] = ['a', 'b', 'c'].map(|waiter| lines.join(1, waiter));
        assert_eq!([lines.leave(b), lines.leave(a), lines.leave(a)], [false, true, false]);
        assert_eq!([0, 1, 2].map(|scope| lines.first(scope)), [None, Some((c, 'c')), None]);
        let heights = [3, 1].map(|lately| Height { now: 1, lately });
        assert_eq!([lines.height(), lines.height()], heights);
    }
}

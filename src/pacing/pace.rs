//! A client's own rate limit. Requests wait their turn in a line, and one takes its slot only as
//! it leaves, so a request that gives up costs the others nothing.

use std::collections::BTreeMap;

use crate::keys::{choices, keys};
use crate::time::{Rate, Time};

choices! {
    pub(crate) enum PaceScope { "instance" => Instance, "key" => Key, "fleet" => Fleet }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Pace {
        /// Slots.
        rate: Rate = Rate.required(),
        /// Slots that can be saved up.
        burst: u32 = Count(1, ANY).or("1"),
        /// Who shares the slots. For an onward call, `instance` is each node or consumer, and the
        /// others are all of them.
        pub(crate) per: PaceScope = Choice(PaceScope::NAMES).or("instance"),
    }
}

/// A place in the line of one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    scope: u32,
    number: u64,
}

/// A pace at work: for each scope a token bucket, and the waiters `W` in line for it.
#[derive(Debug)]
pub(crate) struct Pacer<W> {
    pace: Pace,
    /// As [`Rate::token_at`] keeps them.
    buckets: Vec<u128>,
    lines: BTreeMap<Turn, W>,
    joined: u64,
    most_waiting: usize,
}

impl<W: Copy> Pacer<W> {
    pub(crate) fn new(pace: Pace, scopes: usize) -> Self {
        Self { pace, buckets: vec![0; scopes], lines: BTreeMap::new(), joined: 0, most_waiting: 0 }
    }

    /// A bucket stays as far from full, in time, as it was.
    pub(crate) fn set_pace(&mut self, pace: Pace) {
        let [old, new] = [self.pace, pace].map(|it| u128::from(it.rate.count));
        self.buckets
            .iter_mut()
            .filter(|_| old != new)
            .for_each(|full_at| *full_at = *full_at / old * new);
        self.pace = pace;
    }

    pub(crate) fn scope(&self) -> PaceScope {
        self.pace.per
    }

    /// Whether this waiter is the first in line, and its slot has come.
    pub(crate) fn is_due(&self, turn: Turn, now: Time) -> bool {
        self.first(turn.scope).is_some_and(|(first, _)| first == turn)
            && self.next_slot(turn.scope, now) == now
    }

    fn first(&self, scope: u32) -> Option<(Turn, W)> {
        let (turn, waiter) = self.lines.range(Turn { scope, number: 0 }..).next()?;
        (turn.scope == scope).then_some((*turn, *waiter))
    }

    fn next_slot(&self, scope: u32, now: Time) -> Time {
        self.pace.rate.token_at(self.buckets[scope as usize], self.pace.burst, now).unwrap_or(now)
    }

    /// Whether a newcomer may leave at once.
    pub(crate) fn is_free(&self, scope: u32, now: Time) -> bool {
        self.next_slot(scope, now) == now && self.first(scope).is_none()
    }

    /// Gives its place, and when its slot comes if it is the first in line.
    pub(crate) fn join(&mut self, scope: u32, waiter: W, now: Time) -> (Turn, Option<Time>) {
        let slot = self.first(scope).is_none().then(|| self.next_slot(scope, now));
        self.joined += 1;
        let turn = Turn { scope, number: self.joined };
        self.lines.insert(turn, waiter);
        self.most_waiting = self.most_waiting.max(self.lines.len());
        (turn, slot)
    }

    /// Gives the waiter that this makes the first in line, and when its slot comes.
    pub(crate) fn leave(&mut self, turn: Turn, now: Time) -> Option<(Turn, W, Time)> {
        self.lines.remove(&turn);
        let (next, waiter) = self.first(turn.scope).filter(|(next, _)| *next > turn)?;
        Some((next, waiter, self.next_slot(turn.scope, now)))
    }

    /// From the nanosecond at which it leaves, as a source's bucket of the same rate will count it.
    pub(crate) fn take(&mut self, scope: u32, now: Time) {
        self.pace.rate.take_token(&mut self.buckets[scope as usize], now);
    }

    pub(crate) fn refill(&mut self, scope: u32) {
        self.buckets[scope as usize] = 0;
    }

    /// How many wait now, and the most that ever did.
    pub(crate) fn waiting(&self) -> (u64, u64) {
        (self.lines.len() as u64, self.most_waiting as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Span;

    fn pacer(rate: &str, burst: u32) -> Pacer<char> {
        Pacer::new(Pace { rate: rate.parse().unwrap(), burst, per: PaceScope::Instance }, 2)
    }

    #[test]
    fn a_waiter_that_gives_up_leaves_its_slot_to_the_next() {
        let (mut pacer, slot) = (pacer("10/s", 2), Time::ZERO + Span::millis(100));
        for _ in 0..2 {
            assert!(pacer.is_free(0, Time::ZERO));
            pacer.take(0, Time::ZERO);
        }
        let [a, b, c] = ['a', 'b', 'c'].map(|waiter| pacer.join(0, waiter, Time::ZERO));
        assert_eq!([a.1, b.1, c.1], [Some(slot), None, None]);
        assert!(!pacer.is_free(0, slot) && pacer.is_free(1, slot));
        assert_eq!(pacer.leave(b.0, Time::ZERO), None);
        assert_eq!(pacer.leave(a.0, Time::ZERO), Some((c.0, 'c', slot)));
    }

    #[test]
    fn slots_are_rounded_up_to_whole_nanoseconds() {
        let mut pacer = pacer("3/s", 1);
        pacer.take(0, Time::ZERO);
        let (turn, slot) = pacer.join(0, 'a', Time::ZERO);
        (1..3000).for_each(|_| _ = pacer.join(0, 'b', Time::ZERO));
        let (mut turn, mut now) = (turn, slot.unwrap());
        loop {
            pacer.take(0, now);
            let Some(next) = pacer.leave(turn, now) else { break };
            (turn, now) = (next.0, next.2);
        }
        assert_eq!(now, Time(3000 * 333_333_334));
    }
}

//! A client's own rate limit. Requests wait their turn in a line, and one takes its slot only as
//! it leaves, so a request that gives up costs the others nothing.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::bucket::Bucket;
use crate::cost::{Cost, Counts};
use crate::keys::{choices, keys};
use crate::time::{Rate, Time};

choices! {
    pub(crate) enum PaceScope { "instance" => Instance, "key" => Key, "fleet" => Fleet }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Pace {
        /// Slots.
        pub(crate) rate: Rate = Rate.required(),
        /// Slots that can be saved up.
        burst: u32 = Count(1, ANY).or("1"),
        /// Who shares the slots. For an onward call, `instance` is each node or consumer, and the
        /// others are all of them.
        pub(crate) per: PaceScope = Choice(PaceScope::NAMES).or("instance"),
        /// With `cost`, a request takes as many slots as its `request_cost`. One that is dearer than
        /// `burst` waits until it is paid for.
        pub(crate) counts: Counts = Choice(Counts::NAMES).or_unsaid("requests"),
    }
}

/// What one request asks of its scope's bucket. It brings its own pace, since a cycle keeps the
/// settings with which it began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    rate: Rate,
    burst: u32,
    slots: Cost,
}

impl Pace {
    pub(crate) fn claim(&self, cost: Cost) -> Claim {
        Claim { rate: self.rate, burst: self.burst, slots: self.counts.of(cost) }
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
    buckets: Vec<Bucket>,
    /// The rate at which the buckets are kept, but for those that have been claimed at another.
    rate: Rate,
    other_rates: FxHashMap<u32, Rate>,
    lines: BTreeMap<Turn, (W, Claim)>,
    joined: u64,
    most_waiting: usize,
}

impl<W: Copy> Pacer<W> {
    pub(crate) fn new(rate: Rate, scopes: usize) -> Self {
        let (buckets, other_rates) = (vec![Bucket::default(); scopes], FxHashMap::default());
        Self { buckets, rate, other_rates, lines: BTreeMap::new(), joined: 0, most_waiting: 0 }
    }

    /// Whether this waiter is the first in line, and its slot has come.
    pub(crate) fn is_due(&self, turn: Turn, now: Time) -> bool {
        let bucket = self.buckets[turn.scope as usize];
        self.first(turn.scope).is_some_and(|(first, (_, Claim { rate, burst, slots }))| {
            first == turn && bucket.short_until(rate, burst, slots, now).is_none()
        })
    }

    fn first(&self, scope: u32) -> Option<(Turn, (W, Claim))> {
        let (turn, waiter) = self.lines.range(Turn { scope, number: 0 }..).next()?;
        (turn.scope == scope).then_some((*turn, *waiter))
    }

    /// A request is the next to leave, and the bucket begins to pay for it. Gives when it has.
    fn next_slot(&mut self, scope: u32, Claim { rate, burst, slots }: Claim, now: Time) -> Time {
        let bucket = &mut self.buckets[scope as usize];
        let kept_at = self.other_rates.get(&scope).copied().unwrap_or(self.rate);
        if kept_at != rate {
            bucket.convert(kept_at, (rate, burst), now);
            self.other_rates.insert(scope, rate);
        }
        bucket.top_up(rate, now);
        bucket.short_until(rate, burst, slots, now).unwrap_or(now)
    }

    /// Whether a newcomer may leave at once.
    pub(crate) fn is_free(&mut self, scope: u32, claim: Claim, now: Time) -> bool {
        self.first(scope).is_none() && self.next_slot(scope, claim, now) == now
    }

    /// Gives its place, and when its slot comes if it is the first in line.
    pub(crate) fn join(
        &mut self,
        scope: u32,
        waiter: W,
        claim: Claim,
        now: Time,
    ) -> (Turn, Option<Time>) {
        let slot = self.first(scope).is_none().then(|| self.next_slot(scope, claim, now));
        self.joined += 1;
        let turn = Turn { scope, number: self.joined };
        self.lines.insert(turn, (waiter, claim));
        self.most_waiting = self.most_waiting.max(self.lines.len());
        (turn, slot)
    }

    /// Gives the waiter that this makes the first in line, and when its slot comes.
    pub(crate) fn leave(&mut self, turn: Turn, now: Time) -> Option<(Turn, W, Time)> {
        self.lines.remove(&turn);
        let (next, (waiter, claim)) = self.first(turn.scope).filter(|(next, _)| *next > turn)?;
        Some((next, waiter, self.next_slot(turn.scope, claim, now)))
    }

    /// From the nanosecond at which it leaves, as a source's bucket of the same rate will count it.
    /// What it costs beyond `burst` has been paid while it waited.
    pub(crate) fn take(&mut self, scope: u32, Claim { rate, burst, slots }: Claim, now: Time) {
        self.buckets[scope as usize].take(rate, slots.min(Cost::whole(burst.into())), now);
    }

    pub(crate) fn refill(&mut self, scope: u32) {
        self.buckets[scope as usize] = Bucket::default();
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

    fn pacer(rate: &str, burst: u32) -> (Pacer<char>, Claim) {
        let rate = rate.parse().unwrap();
        (Pacer::new(rate, 2), Claim { rate, burst, slots: Cost::ONE })
    }

    #[test]
    fn a_waiter_that_gives_up_leaves_its_slot_to_the_next() {
        let ((mut pacer, one), slot) = (pacer("10/s", 2), Time::ZERO + Span::millis(100));
        for _ in 0..2 {
            assert!(pacer.is_free(0, one, Time::ZERO));
            pacer.take(0, one, Time::ZERO);
        }
        let [a, b, c] = ['a', 'b', 'c'].map(|waiter| pacer.join(0, waiter, one, Time::ZERO));
        assert_eq!([a.1, b.1, c.1], [Some(slot), None, None]);
        assert!(!pacer.is_free(0, one, slot) && pacer.is_free(1, one, slot));
        assert_eq!(pacer.leave(b.0, Time::ZERO), None);
        assert_eq!(pacer.leave(a.0, Time::ZERO), Some((c.0, 'c', slot)));
    }

    #[test]
    fn slots_are_rounded_up_to_whole_nanoseconds() {
        let (mut pacer, one) = pacer("3/s", 1);
        pacer.take(0, one, Time::ZERO);
        let (turn, slot) = pacer.join(0, 'a', one, Time::ZERO);
        (1..3000).for_each(|_| _ = pacer.join(0, 'b', one, Time::ZERO));
        let (mut turn, mut now) = (turn, slot.unwrap());
        loop {
            pacer.take(0, one, now);
            let Some(next) = pacer.leave(turn, now) else { break };
            (turn, now) = (next.0, next.2);
        }
        assert_eq!(now, Time(3000 * 333_333_334));
    }

    #[test]
    fn idle_time_pays_for_no_more_than_the_burst() {
        let ((mut pacer, one), now) = (pacer("10/s", 20), Time::ZERO + Span::secs(60));
        let (_, slot) = pacer.join(0, 'a', Claim { slots: Cost::whole(50), ..one }, now);
        assert_eq!(slot, Some(now + Span::secs(3)));
    }
}

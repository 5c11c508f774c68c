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
    #[derive(Clone, Copy, Debug, PartialEq)]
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

impl Pace {
    fn size(&self) -> (Rate, u32) {
        (self.rate, self.burst)
    }
}

/// A place in the line of one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) per: PaceScope,
    scope: u32,
    number: u64,
}

/// The paces of one [`PaceScope`] at work: for each scope a token bucket, and the waiters `W` in
/// line for it. Each request brings its pace, since a change can give the members different ones.
#[derive(Debug)]
pub(crate) struct Pacer<W> {
    per: PaceScope,
    buckets: Vec<Bucket>,
    /// The rate and burst at which the buckets are kept, but for those in `resized`.
    size: (Rate, u32),
    resized: FxHashMap<u32, (Rate, u32)>,
    /// By scope, and then in order of coming.
    lines: BTreeMap<(u32, u64), W>,
    joined: u64,
    most_waiting: usize,
}

impl<W: Copy> Pacer<W> {
    pub(crate) fn new(pace: &Pace, scopes: usize) -> Self {
        Self {
            per: pace.per,
            buckets: vec![Bucket::default(); scopes],
            size: pace.size(),
            resized: FxHashMap::default(),
            lines: BTreeMap::new(),
            joined: 0,
            most_waiting: 0,
        }
    }

    pub(crate) fn first(&self, scope: u32) -> Option<(Turn, W)> {
        let (&(own, number), waiter) = self.lines.range((scope, 0)..).next()?;
        (own == scope).then_some((Turn { per: self.per, scope, number }, *waiter))
    }

    pub(crate) fn is_first(&self, turn: Turn) -> bool {
        self.first(turn.scope).is_some_and(|(first, _)| first == turn)
    }

    /// Whether the slot has come that [`next_slot`](Self::next_slot) gave.
    pub(crate) fn is_paid(&self, turn: Turn, pace: &Pace, cost: Cost, now: Time) -> bool {
        let bucket = self.buckets[turn.scope as usize];
        bucket.short_until(pace.rate, pace.burst, pace.counts.of(cost), now).is_none()
    }

    /// A request is the next to leave, and the bucket begins to pay for it. Gives when it has.
    pub(crate) fn next_slot(&mut self, scope: u32, pace: &Pace, cost: Cost, now: Time) -> Time {
        let bucket = &mut self.buckets[scope as usize];
        let size = self.resized.get(&scope).copied().unwrap_or(self.size);
        if size != pace.size() {
            bucket.convert(size, pace.size(), now);
            self.resized.insert(scope, pace.size());
        }
        bucket.top_up(pace.rate, now);
        bucket.short_until(pace.rate, pace.burst, pace.counts.of(cost), now).unwrap_or(now)
    }

    pub(crate) fn join(&mut self, scope: u32, waiter: W) -> Turn {
        self.joined += 1;
        self.lines.insert((scope, self.joined), waiter);
        self.most_waiting = self.most_waiting.max(self.lines.len());
        Turn { per: self.per, scope, number: self.joined }
    }

    /// Gives the scope, if this makes another the first in its line.
    pub(crate) fn leave(&mut self, turn: Turn) -> Option<u32> {
        self.lines.remove(&(turn.scope, turn.number));
        self.first(turn.scope).filter(|(next, _)| next.number > turn.number).map(|_| turn.scope)
    }

    /// From the nanosecond at which it leaves, as a source's bucket of the same rate will count it.
    /// What it costs beyond `burst` has been paid while it waited.
    pub(crate) fn take(&mut self, scope: u32, pace: &Pace, cost: Cost, now: Time) {
        let slots = pace.counts.of(cost).min(Cost::whole(pace.burst.into()));
        self.buckets[scope as usize].take(pace.rate, slots, now);
    }

    /// Its bucket is full, whatever pace it has next.
    pub(crate) fn refill(&mut self, scope: u32, pace: Option<Pace>) {
        self.buckets[scope as usize] = Bucket::default();
        match pace.map(|own| own.size()).filter(|size| *size != self.size) {
            Some(size) => self.resized.insert(scope, size),
            None => self.resized.remove(&scope),
        };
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

    fn pacer(rate: &str, burst: u32) -> (Pacer<char>, Pace) {
        let (rate, per) = (rate.parse().unwrap(), PaceScope::Instance);
        let pace = Pace { rate, burst, per, counts: Counts::Cost };
        (Pacer::new(&pace, 2), pace)
    }

    #[test]
    fn a_waiter_that_gives_up_leaves_its_slot_to_the_next() {
        let (mut pacer, pace) = pacer("10/s", 2);
        pacer.take(0, &pace, Cost::whole(2), Time::ZERO);
        let [a, b, c] = ['a', 'b', 'c'].map(|waiter| pacer.join(0, waiter));
        assert_eq!([pacer.leave(b), pacer.leave(a)], [None, Some(0)]);
        assert_eq!([0, 1].map(|scope| pacer.first(scope)), [Some((c, 'c')), None]);
        let slots = [0, 1].map(|scope| pacer.next_slot(scope, &pace, Cost::ONE, Time::ZERO));
        assert_eq!(slots, [Time::ZERO + Span::millis(100), Time::ZERO]);
    }

    #[test]
    fn slots_are_rounded_up_to_whole_nanoseconds() {
        let ((mut pacer, pace), mut now) = (pacer("3/s", 1), Time::ZERO);
        for _ in 0..3000 {
            pacer.take(0, &pace, Cost::ONE, now);
            now = pacer.next_slot(0, &pace, Cost::ONE, now);
        }
        assert_eq!(now, Time(3000 * 333_333_334));
    }

    #[test]
    fn idle_time_pays_for_no_more_than_the_burst() {
        let ((mut pacer, pace), now) = (pacer("10/s", 20), Time::ZERO + Span::secs(60));
        assert_eq!(pacer.next_slot(0, &pace, Cost::whole(50), now), now + Span::secs(3));
    }
}

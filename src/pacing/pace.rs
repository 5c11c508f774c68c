//! A client's own rate limit. A request takes its slot only as it leaves the line, so one that
//! gives up costs the others nothing.

use std::mem::discriminant;

use rustc_hash::FxHashMap;

use super::adaptive::{Adapt, Adaptive};
use super::line::Sharing;
use crate::bucket::Bucket;
use crate::cost::{Cost, Counts};
use crate::keys::keys;
use crate::outcome::Outcome;
use crate::time::{Rate, Time};

keys! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) struct Pace {
        pub(crate) adapt: Adapt = flatten::<Adapt>(),
        /// Slots. With `aimd`, the start and the most.
        pub(crate) rate: Rate = Rate.required().unless("adapt", &["aws"]),
        /// Slots that can be saved up.
        pub(super) burst: u32 = Count(1, ANY).or("1").unless("adapt", &["aws"]),
        /// Who shares the slots. For an onward call, `instance` is each node or consumer, and the
        /// others are all of them.
        pub(crate) per: Sharing = Choice(Sharing::NAMES).or("instance"),
        /// With `cost`, a request takes as many slots as its `request_cost`. One that is dearer than
        /// `burst` waits until it is paid for.
        pub(crate) counts: Counts = Choice(Counts::NAMES).or_unsaid("requests").unless("adapt", &["aws"]),
    }
}

impl Pace {
    pub(crate) fn adapts(&self) -> bool {
        self.adapt != Adapt::Steady
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.per != Sharing::Instance
    }

    fn size(&self) -> (Rate, u32) {
        (self.rate, self.burst)
    }
}

/// A token bucket for each scope. Each request brings its pace, since a change can give the
/// members different ones.
#[derive(Debug)]
pub(crate) struct Pacer {
    buckets: Vec<Bucket>,
    /// The rate and burst at which the buckets are kept, but for those in `resized`.
    size: (Rate, u32),
    resized: FxHashMap<u32, (Rate, u32)>,
    /// What the first in line had saved up beyond `burst` when its pace changed.
    saved: FxHashMap<u32, Cost>,
    /// In place of the buckets, once a pace adapts.
    adaptive: Vec<Option<Adaptive>>,
}

impl Pacer {
    pub(crate) fn new(pace: &Pace, scopes: usize) -> Self {
        let (buckets, resized) = (vec![Bucket::default(); scopes], FxHashMap::default());
        Self {
            buckets,
            size: pace.size(),
            resized,
            saved: FxHashMap::default(),
            adaptive: Vec::new(),
        }
    }

    pub(crate) fn bytes_per_scope(pace: &Pace) -> usize {
        size_of::<Bucket>() + usize::from(pace.adapts()) * size_of::<Adaptive>()
    }

    fn adaptive(&mut self, scope: u32, pace: &Pace, now: Time) -> Option<&mut Adaptive> {
        pace.adapts().then_some(())?;
        self.adaptive.resize(self.buckets.len(), None);
        let own = &mut self.adaptive[scope as usize];
        own.take_if(|own| !own.follows(pace));
        Some(own.get_or_insert_with(|| Adaptive::new(pace, now)))
    }

    /// At the rate and burst of this pace.
    fn bucket(&mut self, scope: u32, pace: &Pace, now: Time) -> &mut Bucket {
        let (size, bucket) = (self.size_of(scope), &mut self.buckets[scope as usize]);
        if size != pace.size() {
            bucket.convert(size, pace.size(), now);
            self.resized.insert(scope, pace.size());
        }
        bucket
    }

    fn size_of(&self, scope: u32) -> (Rate, u32) {
        self.resized.get(&scope).copied().unwrap_or(self.size)
    }

    /// What the first in line has yet to pay.
    fn slots(&self, scope: u32, pace: &Pace, cost: Cost) -> Cost {
        pace.counts.of(cost) - self.saved.get(&scope).copied().unwrap_or_default()
    }

    /// What was earned until now was earned under the `earlier` pace, and no token comes of the change.
    pub(crate) fn change(
        &mut self,
        scope: u32,
        [earlier, pace]: [&Pace; 2],
        is_awaited: bool,
        now: Time,
    ) {
        let is_alike = discriminant(&earlier.adapt) == discriminant(&pace.adapt);
        let (tokens, burst) = match self.adaptive(scope, earlier, now) {
            Some(own) => (own.settle(earlier, now).filter(|_| !is_alike), earlier.burst),
            None => {
                let (size, bucket) = (self.size_of(scope), &mut self.buckets[scope as usize]);
                let tokens = bucket.tokens(size, now);
                bucket.top_up(size.0, now);
                (Some(tokens), size.1)
            }
        };
        let Some((tokens, burst)) = tokens.zip(Some(f64::from(burst))) else { return };
        if is_awaited && tokens > burst {
            let saved = self.saved.entry(scope).or_default();
            *saved = *saved + Cost::of(tokens - burst);
        }
        if is_alike {
            return;
        }
        let tokens = tokens.min(burst);
        match self.adaptive(scope, pace, now) {
            Some(own) => own.hold_at_most(tokens, pace, now),
            None => self.bucket(scope, pace, now).hold_at_most(Cost::of(tokens), pace.size(), now),
        }
    }

    /// Whether the slot has come that [`next_slot`](Self::next_slot) gave.
    pub(crate) fn is_paid(&self, scope: u32, pace: &Pace, cost: Cost, now: Time) -> bool {
        if let Some(Some(own)) = self.adaptive.get(scope as usize).filter(|_| pace.adapts()) {
            return own.is_paid(now);
        }
        let bucket = self.buckets[scope as usize];
        bucket.short_until(pace.rate, pace.burst, self.slots(scope, pace, cost), now).is_none()
    }

    /// A request is the next to leave, and the bucket begins to pay for it. Gives when it has.
    pub(crate) fn next_slot(&mut self, scope: u32, pace: &Pace, cost: Cost, now: Time) -> Time {
        let slots = self.slots(scope, pace, cost);
        if let Some(own) = self.adaptive(scope, pace, now) {
            return own.next_slot(pace, slots.number(), now);
        }
        let bucket = self.bucket(scope, pace, now);
        bucket.top_up(pace.rate, now);
        bucket.short_until(pace.rate, pace.burst, slots, now).unwrap_or(now)
    }

    /// From the nanosecond at which it leaves, as a source's bucket of the same rate will count it.
    /// What it costs beyond `burst` has been paid while it waited.
    pub(crate) fn take(&mut self, scope: u32, pace: &Pace, cost: Cost, now: Time) {
        let slots = self.slots(scope, pace, cost);
        if let Some(own) = self.adaptive(scope, pace, now) {
            return own.take(pace, slots.number(), now);
        }
        self.buckets[scope as usize].take(
            pace.rate,
            slots.min(Cost::whole(pace.burst.into())),
            now,
        );
    }

    /// The first in line has left, and nothing is saved up for it any more.
    pub(crate) fn forget_first(&mut self, scope: u32) {
        self.saved.remove(&scope);
        self.adaptive.get_mut(scope as usize).into_iter().flatten().for_each(Adaptive::stop_saving);
    }

    pub(crate) fn learn(&mut self, scope: u32, pace: &Pace, outcome: Outcome, now: Time) {
        self.adaptive(scope, pace, now).into_iter().for_each(|own| own.learn(pace, outcome, now));
    }

    /// Slots a second. None while it holds nothing back.
    pub(crate) fn rate(&self, scope: u32, pace: &Pace, now: Time) -> Option<f64> {
        match self.adaptive.get(scope as usize) {
            Some(Some(own)) if own.follows(pace) => own.rate(pace, now),
            _ => pace.first_rate(),
        }
    }

    /// It starts afresh, whatever pace it has next.
    pub(crate) fn refill(&mut self, scope: u32, pace: Option<Pace>) {
        self.buckets[scope as usize] = Bucket::default();
        self.saved.remove(&scope);
        self.adaptive.get_mut(scope as usize).map(Option::take);
        match pace.map(|own| own.size()).filter(|size| *size != self.size) {
            Some(size) => self.resized.insert(scope, size),
            None => self.resized.remove(&scope),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Span;

    fn pacer(rate: &str, burst: u32) -> (Pacer, Pace) {
        let (rate, per) = (rate.parse().unwrap(), Sharing::Instance);
        let pace = Pace { adapt: Adapt::Steady, rate, burst, per, counts: Counts::Cost };
        (Pacer::new(&pace, 2), pace)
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

//! What happens next: events in order of time. Those of one instant go by their rank, so that
//! nothing depends on when an event was scheduled.
//!
//! Far events come from the [`wheel`], a sorted batch at a time. An event that falls within the
//! batch, as a reply does, mostly comes after the others of its kind and joins the end of a line.
//! Only the rest go through a heap. If that grows, the batch was too wide, and is split.

mod wheel;

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::time::{Span, Time};
use wheel::Wheel;

/// An event passes at most so many on its way into the line.
const OVERTAKES: usize = 24;
/// The most that the heap holds for long.
const HEAP: usize = 32;
/// Enough for cache misses to overlap, and few enough for what was read to stay in the cache.
pub(super) const AHEAD: usize = 32;

pub(super) type Entry<E> = (Time, E);

pub(super) struct Agenda<E> {
    end: Time,
    wheel: Wheel<E>,
    /// The wheel holds everything from here on; `batch`, `line` and `heap` hold what comes before.
    wheel_from: Time,
    batch: Sorted<E>,
    /// The batch has been shown as upcoming up to this place.
    shown: usize,
    line: Sorted<E>,
    /// The time of the latest in the line.
    line_end: Time,
    /// Until then, only the line has anything to give.
    line_until: Time,
    heap: BinaryHeap<Keyed<E>>,
    /// The rest of the `instant` that several events share: sorted, with the next entry last, and
    /// those that were scheduled during it.
    instant: Time,
    tied: Vec<Keyed<E>>,
    latecomers: BinaryHeap<Keyed<E>>,
    popped: Option<Entry<E>>,
}

/// Entries in order of time, of which the first so many have been taken.
struct Sorted<E> {
    entries: Vec<Entry<E>>,
    taken: usize,
}

/// By its time or its rank.
struct Keyed<E>(u64, E);

impl<E: Copy> Sorted<E> {
    const EMPTY: Self = Self { entries: Vec::new(), taken: 0 };

    fn rest(&self) -> &[Entry<E>] {
        &self.entries[self.taken..]
    }

    fn first_time(&self) -> Time {
        self.entries.get(self.taken).map_or(Time::NEVER, |entry| entry.0)
    }

    fn take(&mut self) -> Entry<E> {
        self.taken += 1;
        self.entries[self.taken - 1]
    }

    fn clear(&mut self) {
        self.entries.clear();
        self.taken = 0;
    }
}

impl<E: Copy> Agenda<E> {
    /// Nothing at or after `end` is kept.
    pub(super) fn new(end: Time) -> Self {
        Self {
            end,
            wheel: Wheel::new(),
            wheel_from: Time::ZERO,
            batch: Sorted::EMPTY,
            shown: 0,
            line: Sorted::EMPTY,
            line_end: Time::ZERO,
            line_until: Time::ZERO,
            heap: BinaryHeap::new(),
            instant: Time::NEVER,
            tied: Vec::new(),
            latecomers: BinaryHeap::new(),
            popped: None,
        }
    }

    /// `time` is not before the latest that `pop` gave, nor before the limit of one that gave none.
    #[inline(always)]
    pub(super) fn schedule(&mut self, time: Time, event: E) {
        let line = &mut self.line.entries;
        if time >= self.wheel_from {
            if time < self.end {
                self.wheel.file(time, event);
            }
        } else if time >= self.line_end && line.len() != line.capacity() {
            line.push((time, event));
            self.line_end = time;
        } else {
            std::hint::cold_path();
            self.line_up(time, event);
        }
    }

    #[inline(never)]
    fn line_up(&mut self, time: Time, event: E) {
        let Sorted { entries, taken } = &mut self.line;
        if entries.len() == entries.capacity() {
            entries.drain(..std::mem::take(taken));
            entries.reserve(entries.len() + 256);
        }
        if entries[*taken..].iter().nth_back(OVERTAKES).is_some_and(|entry| entry.0 > time) {
            self.line_until = self.line_until.min(time);
            return self.heap.push(Keyed(time.0, event));
        }
        entries.push((time, event));
        self.line_end = self.line_end.max(time);
        wheel::sink_last(&mut entries[*taken..]);
    }

    /// The next event before `limit`. `rank` is asked only about those that share their instant.
    #[inline(always)]
    pub(super) fn pop(&mut self, limit: Time, rank: impl Fn(Entry<E>) -> u64) -> Option<&Entry<E>> {
        let Sorted { entries, taken } = &self.line;
        if *taken < entries.len()
            && taken + 1 < entries.len()
            && entries[*taken].0 < self.line_until
            && entries[*taken].0 != entries[taken + 1].0
        {
            self.line.taken += 1;
            return Some(&self.line.entries[self.line.taken - 1]);
        }
        std::hint::cold_path();
        self.popped = self.pop_any(limit, rank);
        self.popped.as_ref()
    }

    #[inline(never)]
    fn pop_any(&mut self, limit: Time, rank: impl Fn(Entry<E>) -> u64) -> Option<Entry<E>> {
        if self.instant != Time::NEVER {
            return self.pop_tied(rank);
        }
        let next = self.take_before(limit).or_else(|| self.refill(limit))?;
        let others = self.batch.first_time().min(self.first_in_heap());
        if others != next.0 && self.line.first_time() != next.0 {
            self.line_until = others.min(limit);
            return Some(next);
        }
        (self.instant, self.line_until) = (next.0, Time::ZERO);
        self.gather(next, &rank);
        self.pop_tied(rank)
    }

    fn first_in_heap(&self) -> Time {
        self.heap.peek().map_or(Time::NEVER, |entry| Time(entry.0))
    }

    #[inline(always)]
    fn take_before(&mut self, limit: Time) -> Option<Entry<E>> {
        let (batched, lined) = (self.batch.first_time(), self.line.first_time());
        if self.first_in_heap() < batched.min(lined) {
            self.take_from_heap(limit)
        } else if lined < batched {
            (lined < limit).then(|| self.line.take())
        } else {
            (batched < limit).then(|| self.batch.take())
        }
    }

    #[inline(never)]
    fn take_from_heap(&mut self, limit: Time) -> Option<Entry<E>> {
        if self.heap.len() > HEAP && self.instant == Time::NEVER {
            let heaped = self.heap.drain().map(|entry| (Time(entry.0), entry.1));
            let near = self.batch.rest().iter().chain(self.line.rest()).copied().chain(heaped);
            near.for_each(|(time, event)| self.wheel.file(time, event));
            self.clear();
        }
        (self.first_in_heap() < limit).then(|| self.heap.pop())?.map(|it| (Time(it.0), it.1))
    }

    fn clear(&mut self) {
        [&mut self.batch, &mut self.line].into_iter().for_each(Sorted::clear);
        (self.wheel_from, self.line_end, self.shown) = (Time::ZERO, Time::ZERO, 0);
    }

    /// If no near event is left, takes the next batch, and the first of that.
    #[cold]
    fn refill(&mut self, limit: Time) -> Option<Entry<E>> {
        if self.batch.rest().len() + self.line.rest().len() + self.heap.len() > 0 {
            return None;
        }
        self.clear();
        self.wheel_from = self.wheel.next_batch(limit, &mut self.batch.entries)?.min(self.end);
        (self.batch.first_time() < limit).then(|| self.batch.take())
    }

    #[cold]
    fn gather(&mut self, next: Entry<E>, rank: impl Fn(Entry<E>) -> u64) {
        self.tied.push(Keyed(rank(next), next.1));
        while let Some(entry) = self.take_before(next.0 + Span(1)) {
            self.tied.push(Keyed(rank(entry), entry.1));
        }
        self.tied.sort_unstable_by_key(|entry| Reverse(entry.0));
    }

    #[inline(never)]
    fn pop_tied(&mut self, rank: impl Fn(Entry<E>) -> u64) -> Option<Entry<E>> {
        let now = self.instant;
        while let Some(entry) = self.take_before(now + Span(1)) {
            self.latecomers.push(Keyed(rank(entry), entry.1));
        }
        let first = self.latecomers.peek().map_or(u64::MAX, |entry| entry.0);
        let next = self.tied.pop_if(|entry| entry.0 <= first).or_else(|| self.latecomers.pop())?;
        if self.tied.is_empty() && self.latecomers.is_empty() {
            self.instant = Time::NEVER;
        }
        Some((now, next.1))
    }

    /// Now and then it shows the next few of the far events.
    pub(super) fn upcoming(&mut self) -> &[Entry<E>] {
        let Sorted { entries, taken } = &self.batch;
        if *taken < self.shown {
            return &[];
        }
        self.shown = entries.len().min(taken + AHEAD);
        &entries[*taken..self.shown]
    }

    /// Takes the first of those before its turn, if `wanted` makes something of it.
    #[inline]
    pub(super) fn take_upcoming<T>(
        &mut self,
        wanted: impl FnOnce(&Entry<E>) -> Option<T>,
    ) -> Option<T> {
        let Sorted { entries, taken } = &mut self.batch;
        let found = wanted(entries.get(*taken).filter(|_| *taken < self.shown)?)?;
        *taken += 1;
        Some(found)
    }

    pub(super) fn bytes(&self) -> usize {
        let sorted = self.batch.entries.capacity() + self.line.entries.capacity();
        let keyed = self.heap.capacity() + self.tied.capacity() + self.latecomers.capacity();
        self.wheel.bytes() + sorted * size_of::<Entry<E>>() + keyed * size_of::<Keyed<E>>()
    }
}

/// The lowest key is the greatest, since a heap gives its greatest first.
impl<E> Ord for Keyed<E> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl<E> PartialOrd for Keyed<E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<E> PartialEq for Keyed<E> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<E> Eq for Keyed<E> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_heap_at_every_scale_and_on_ties() {
        use crate::random::Key;
        for seed in 0..60 {
            let mut draws = Key::new(seed, 0).draws();
            let (widest, grain) = (1 + draws.below(56), 1 << draws.below(30));
            let end = Time(1 << (widest + 2));
            let (mut agenda, mut heap) = (Agenda::new(end), BinaryHeap::new());
            let (mut now, mut limit, mut serial) = (Time::ZERO, Time::ZERO, 0u32);
            let mut more = draws.below(20_000) + 1;
            while now < end {
                for _ in 0..more {
                    let bits = widest - draws.below(2) * draws.below(widest);
                    let time = now + Span(draws.below(1 << bits) / grain * grain);
                    serial += 1;
                    let rank = serial.wrapping_mul(2_654_435_761);
                    agenda.schedule(time, rank);
                    heap.push(Reverse((time, rank)));
                }
                let due = heap.peek().is_some_and(|Reverse((time, _))| *time < limit);
                let expected = if due { heap.pop().map(|entry| entry.0) } else { None };
                assert_eq!(
                    agenda.pop(limit, |(_, rank)| rank.into()).copied(),
                    expected,
                    "seed {seed}"
                );
                now = expected.map_or(limit, |(time, _)| time);
                if expected.is_none() {
                    limit = (limit + Span(1 + draws.below(1 << widest))).min(end);
                }
                more = if serial < 50_000 { draws.below(3) } else { 0 };
            }
        }
    }
}

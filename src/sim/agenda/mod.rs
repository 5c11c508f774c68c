//! What happens next: events in order of time. Those of one instant go by their rank, so that
//! nothing depends on when an event was scheduled.
//!
//! Far events come from the [`wheel`], a sorted batch at a time. An event that falls within the
//! batch, as a reply does, mostly comes after the others of its kind and joins the end of a line.
//! Only the rest go through a heap. If many do, the batch was too wide, and is split.

mod wheel;

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::branch::rarely;
use crate::time::{Span, Time};
use wheel::Wheel;

/// An event passes at most so many on its way into the line.
const OVERTAKES: usize = 24;
/// A batch is split once so many, and a quarter of its own size, have gone through the heap.
const DETOURS: usize = 32;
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
    /// Until then, only the batch and the line have anything to give.
    sorted_until: Time,
    /// One that is kept out of the line, and what `sorted_until` would be without it.
    aside: Option<Entry<E>>,
    clear_until: Time,
    heap: BinaryHeap<Keyed<E>>,
    detours: usize,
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
    /// The time of the next.
    first: Time,
}

/// By its time or its rank.
struct Keyed<E>(u64, E);

impl<E: Copy> Sorted<E> {
    const EMPTY: Self = Self { entries: Vec::new(), taken: 0, first: Time::NEVER };

    fn rest(&self) -> &[Entry<E>] {
        &self.entries[self.taken..]
    }

    fn second(&self) -> Time {
        self.entries.get(self.taken + 1).map_or(Time::NEVER, |entry| entry.0)
    }

    #[inline]
    fn take(&mut self) -> &Entry<E> {
        (self.first, self.taken) = (self.second(), self.taken + 1);
        &self.entries[self.taken - 1]
    }

    /// Takes the next, if it comes before `until` and a later one follows. Gives its place.
    #[inline]
    fn take_lone(&mut self, until: Time) -> Option<usize> {
        let (place, second) = (self.taken, self.entries.get(self.taken + 1)?.0);
        if rarely(self.first >= until || self.first == second || place >= self.entries.len()) {
            return None;
        }
        (self.first, self.taken) = (second, place + 1);
        Some(place)
    }

    fn clear(&mut self) {
        self.entries.clear();
        (self.taken, self.first) = (0, Time::NEVER);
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
            sorted_until: Time::ZERO,
            aside: None,
            clear_until: Time::ZERO,
            heap: BinaryHeap::new(),
            detours: 0,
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
            (self.line.first, self.line_end) = (self.line.first.min(time), time);
        } else {
            std::hint::cold_path();
            self.line_up(time, event);
        }
    }

    /// The same, for the next tick of a busy flow, which would have to overtake most of the line.
    #[inline(always)]
    pub(super) fn schedule_soon(&mut self, time: Time, event: E) {
        if time >= self.wheel_from || self.aside.is_some() {
            return self.schedule(time, event);
        }
        (self.aside, self.clear_until) = (Some((time, event)), self.sorted_until);
        self.sorted_until = self.sorted_until.min(time);
    }

    #[inline(never)]
    fn line_up(&mut self, time: Time, event: E) {
        let Sorted { entries, taken, first } = &mut self.line;
        if entries.len() == entries.capacity() {
            entries.drain(..std::mem::take(taken));
            entries.reserve(entries.len() + 256);
        }
        if entries[*taken..].iter().nth_back(OVERTAKES).is_some_and(|entry| entry.0 > time) {
            (self.sorted_until, self.detours) = (self.sorted_until.min(time), self.detours + 1);
            self.clear_until = self.clear_until.min(time);
            return self.heap.push(Keyed(time.0, event));
        }
        entries.push((time, event));
        (*first, self.line_end) = (time.min(*first), time.max(self.line_end));
        wheel::sink_last(&mut entries[*taken..]);
    }

    /// The next event before `limit`. `rank` is asked only about those that share their instant.
    /// Where those are many, `foresee` is shown each of them shortly before its turn.
    #[inline]
    pub(super) fn pop(
        &mut self,
        limit: Time,
        rank: impl Fn(Entry<E>) -> u64,
        foresee: impl Fn([E; AHEAD]),
    ) -> Option<&Entry<E>> {
        let (lined, batched) = (self.line.first, self.batch.first);
        if lined < batched {
            if let Some(place) = self.line.take_lone(self.sorted_until) {
                return Some(&self.line.entries[place]);
            }
        } else if batched < lined
            && let Some(place) = self.batch.take_lone(self.sorted_until)
        {
            return Some(&self.batch.entries[place]);
        }
        std::hint::cold_path();
        if self.aside.is_some_and(|aside| aside.0 < lined.min(batched).min(self.clear_until)) {
            (self.popped, self.sorted_until) = (self.aside.take(), self.clear_until);
        } else {
            self.popped = self.pop_any(limit, rank, foresee);
        }
        self.popped.as_ref()
    }

    #[inline(never)]
    fn pop_any(
        &mut self,
        limit: Time,
        rank: impl Fn(Entry<E>) -> u64,
        foresee: impl Fn([E; AHEAD]),
    ) -> Option<Entry<E>> {
        self.aside.take().into_iter().for_each(|(time, event)| self.schedule(time, event));
        if self.instant != Time::NEVER {
            if let Some(next) =
                self.tied.last_chunk().filter(|_| self.tied.len().is_multiple_of(AHEAD))
            {
                foresee(next.each_ref().map(|entry| entry.1));
            }
            return self.pop_tied(rank);
        }
        if self.detours > self.batch.entries.len() / 4 + DETOURS {
            self.split();
        }
        let next = self.take_before(limit).or_else(|| self.refill(limit))?;
        if self.batch.first.min(self.line.first).min(self.first_in_heap()) != next.0 {
            self.sorted_until = self.first_in_heap().min(limit);
            return Some(next);
        }
        (self.instant, self.sorted_until) = (next.0, Time::ZERO);
        self.gather(next, &rank);
        self.pop_tied(rank)
    }

    fn first_in_heap(&self) -> Time {
        self.heap.peek().map_or(Time::NEVER, |entry| Time(entry.0))
    }

    #[inline]
    fn take_before(&mut self, limit: Time) -> Option<Entry<E>> {
        let heaped = self.first_in_heap();
        let sorted =
            if self.line.first < self.batch.first { &mut self.line } else { &mut self.batch };
        if heaped < sorted.first.min(limit) {
            return self.heap.pop().map(|entry| (heaped, entry.1));
        }
        (sorted.first < limit).then(|| *sorted.take())
    }

    /// Gives all near events back to the wheel, which has narrower slots for them.
    #[cold]
    fn split(&mut self) {
        let heaped = self.heap.drain().map(|entry| (Time(entry.0), entry.1));
        let near = self.batch.rest().iter().chain(self.line.rest()).copied().chain(heaped);
        near.for_each(|(time, event)| self.wheel.file(time, event));
        self.clear();
    }

    fn clear(&mut self) {
        [&mut self.batch, &mut self.line].into_iter().for_each(Sorted::clear);
        (self.wheel_from, self.line_end) = (Time::ZERO, Time::ZERO);
        (self.shown, self.detours) = (0, 0);
    }

    /// If no near event is left, takes the next batch, and the first of that.
    #[cold]
    fn refill(&mut self, limit: Time) -> Option<Entry<E>> {
        if self.batch.first.min(self.line.first).min(self.first_in_heap()) != Time::NEVER {
            return None;
        }
        self.clear();
        self.wheel_from = self.wheel.next_batch(limit, &mut self.batch.entries)?.min(self.end);
        self.batch.first = self.batch.entries.first()?.0;
        self.take_before(limit)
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
        let Sorted { entries, taken, .. } = &self.batch;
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
        let Sorted { entries, taken, .. } = &self.batch;
        let found = wanted(entries.get(*taken).filter(|_| *taken < self.shown)?)?;
        self.batch.take();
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
                    match draws.below(3) {
                        0 => agenda.schedule_soon(time, rank),
                        _ => agenda.schedule(time, rank),
                    }
                    heap.push(Reverse((time, rank)));
                }
                let due = heap.peek().is_some_and(|Reverse((time, _))| *time < limit);
                let expected = if due { heap.pop().map(|entry| entry.0) } else { None };
                assert_eq!(
                    agenda.pop(limit, |(_, rank)| rank.into(), |_| {}).copied(),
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

//! What happens next: events in order of time. Those of one instant go by their rank, so that
//! nothing depends on when an event was scheduled.
//!
//! A heap of a million ticks misses the cache at every level. Here a far event is appended to a
//! slot of a radix wheel, and slots are sorted one at a time, when their turn comes. An event that
//! falls within the sorted batch, as a reply does, mostly comes after the others of its kind and
//! joins the end of a line. Only the rest go through a heap, which therefore stays small.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use crate::time::{Span, Time};

const LEVELS: usize = 8;
const SLOTS: usize = 256;
/// Slots grow by chunks from one pool, so that memory follows the events round the wheel.
const CHUNK: usize = 128;
/// A fuller slot is split before it is sorted.
const BATCH: usize = 4096;
/// Slots of higher levels are minutes wide. A sparse one would draw everything into the heap.
const NARROW_LEVELS: usize = 5;
/// An event passes at most so many on its way into the line.
const OVERTAKES: usize = 8;
/// Enough for cache misses to overlap, and few enough for what was read to stay in the cache.
const AHEAD: usize = 48;

pub(super) type Entry<E> = (Time, E);

pub(super) struct Agenda<E> {
    end: Time,
    /// The level of an entry is the highest byte in which its time differs from this.
    origin: u64,
    slots: Vec<Slot<E>>,
    /// A bit for each slot that holds something, and one for each word of those.
    occupied: [u64; LEVELS * SLOTS / 64],
    occupied_words: u32,
    spare: Vec<Vec<Entry<E>>>,
    chunks: usize,
    /// The wheel holds everything from here on; `batch`, `line` and `near` hold what comes before.
    horizon: Time,
    /// Sorted, with the next entry last. One that will be the very next is put here too.
    batch: Vec<Entry<E>>,
    /// So many of the batch have not been shown as upcoming yet.
    unshown: usize,
    line: VecDeque<Entry<E>>,
    near: BinaryHeap<Keyed<E>>,
    /// The earliest time in `line` and `near`.
    first_aside: Time,
    /// The rest of the `instant` that several events share: sorted, with the next entry last, and
    /// those that were scheduled during it.
    instant: Time,
    tied: Vec<Keyed<E>>,
    latecomers: BinaryHeap<Keyed<E>>,
}

struct Slot<E> {
    full: Vec<Vec<Entry<E>>>,
    last: Vec<Entry<E>>,
}

/// By its time or its rank.
struct Keyed<E>(u64, E);

impl<E: Copy> Agenda<E> {
    /// Nothing at or after `end` is kept.
    pub(super) fn new(end: Time) -> Self {
        let empty = || Slot { full: Vec::new(), last: Vec::new() };
        Self {
            end,
            origin: 0,
            slots: std::iter::repeat_with(empty).take(LEVELS * SLOTS).collect(),
            occupied: Default::default(),
            occupied_words: 0,
            spare: Vec::new(),
            chunks: 0,
            horizon: Time::ZERO,
            batch: Vec::new(),
            unshown: 0,
            line: VecDeque::new(),
            near: BinaryHeap::new(),
            first_aside: Time::NEVER,
            instant: Time::NEVER,
            tied: Vec::new(),
            latecomers: BinaryHeap::new(),
        }
    }

    /// `time` is not before the latest event, nor before the limit of a `pop` that gave none.
    #[inline(always)]
    pub(super) fn schedule(&mut self, time: Time, event: E) {
        if time >= self.horizon {
            if time < self.end {
                self.file(time, event);
            }
        } else if time < self.first_aside && self.batch.last().is_none_or(|next| time < next.0) {
            self.batch.push((time, event));
        } else {
            self.line_up(time, event);
        }
    }

    fn line_up(&mut self, time: Time, event: E) {
        self.first_aside = self.first_aside.min(time);
        let (last, line) = (self.line.len(), &mut self.line);
        if line.back().is_none_or(|last| last.0 <= time) {
            return line.push_back((time, event));
        }
        if last > OVERTAKES && line[last - OVERTAKES - 1].0 > time {
            return self.near.push(Keyed(time.0, event));
        }
        line.push_back((time, event));
        let mut place = last;
        while place > 0 && line[place - 1].0 > time {
            line[place] = line[place - 1];
            place -= 1;
        }
        line[place] = (time, event);
    }

    /// Call it before each `pop`. Now and then it shows the next few events, the nearest last.
    #[inline(always)]
    pub(super) fn upcoming(&mut self, limit: Time) -> Option<&[Entry<E>]> {
        (self.batch.len() <= self.unshown && self.instant == Time::NEVER)
            .then(|| self.look_ahead(limit))
    }

    /// The next event before `limit`. `rank` is asked only about those that share their instant.
    #[inline(always)]
    pub(super) fn pop(&mut self, limit: Time, rank: impl Fn(Entry<E>) -> u64) -> Option<Entry<E>> {
        if self.instant == Time::NEVER {
            let next = self.take_before(limit)?;
            if self.first_aside != next.0 && self.batch.last().is_none_or(|it| it.0 != next.0) {
                return Some(next);
            }
            self.gather(next, &rank);
        }
        self.pop_tied(rank)
    }

    #[cold]
    fn gather(&mut self, next: Entry<E>, rank: impl Fn(Entry<E>) -> u64) {
        self.instant = next.0;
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

    #[inline(always)]
    fn take_before(&mut self, limit: Time) -> Option<Entry<E>> {
        if self.batch.last().is_some_and(|entry| entry.0 <= self.first_aside) {
            return self.batch.pop_if(|entry| entry.0 < limit);
        }
        if self.first_aside >= limit {
            return None;
        }
        let next = self.line.pop_front_if(|entry| entry.0 == self.first_aside);
        let next = next.or_else(|| self.near.pop().map(|near| (Time(near.0), near.1)));
        let lined = self.line.front().map_or(Time::NEVER, |entry| entry.0);
        self.first_aside = self.near.peek().map_or(lined, |near| Time(near.0).min(lined));
        next
    }

    #[cold]
    fn look_ahead(&mut self, limit: Time) -> &[Entry<E>] {
        if self.batch.is_empty() && self.first_aside == Time::NEVER {
            self.refill(limit);
        }
        self.unshown = self.batch.len().saturating_sub(AHEAD);
        &self.batch[self.unshown..]
    }

    pub(super) fn bytes(&self) -> usize {
        (self.chunks * CHUNK + self.batch.capacity() + self.line.capacity()) * size_of::<Entry<E>>()
            + (self.near.capacity() + self.tied.capacity() + self.latecomers.capacity())
                * size_of::<Keyed<E>>()
    }

    #[inline(always)]
    fn file(&mut self, Time(time): Time, event: E) {
        let level = ((time ^ self.origin) | 1).ilog2() as usize / 8;
        let index = level * SLOTS + (time >> (8 * level)) as usize % SLOTS;
        let last = &mut self.slots[index].last;
        if last.len() < last.capacity() {
            last.push((Time(time), event));
        } else {
            self.extend(index, Time(time), event);
        }
    }

    #[cold]
    fn extend(&mut self, index: usize, time: Time, event: E) {
        let mut chunk = self.spare.pop().unwrap_or_else(|| {
            self.chunks += 1;
            Vec::with_capacity(CHUNK)
        });
        chunk.push((time, event));
        let slot = &mut self.slots[index];
        let full = std::mem::replace(&mut slot.last, chunk);
        slot.full.extend(Some(full).filter(|chunk| !chunk.is_empty()));
        self.occupied[index / 64] |= 1 << (index % 64);
        self.occupied_words |= 1 << (index / 64);
    }

    #[cold]
    fn refill(&mut self, limit: Time) {
        while self.occupied_words != 0 {
            let word = self.occupied_words.trailing_zeros() as usize;
            let index = word * 64 + self.occupied[word].trailing_zeros() as usize;
            let (level, shift) = (index / SLOTS, 8 * (index / SLOTS));
            let start = (self.origin >> shift & !0xFF | (index % SLOTS) as u64) << shift;
            if start >= limit.0 {
                return;
            }
            self.origin = start;
            self.occupied[word] &= !(1 << (index % 64));
            self.occupied_words &= !(u32::from(self.occupied[word] == 0) << word);
            let slot = &mut self.slots[index];
            let (full, last) = (std::mem::take(&mut slot.full), std::mem::take(&mut slot.last));
            let count = full.len() * CHUNK + last.len();
            let whole = level == 0 || count <= BATCH && (level < NARROW_LEVELS || count >= SLOTS);
            for mut chunk in full.into_iter().chain([last]) {
                if whole {
                    self.batch.extend_from_slice(&chunk);
                } else {
                    chunk.iter().for_each(|&(time, event)| self.file(time, event));
                }
                chunk.clear();
                self.spare.push(chunk);
            }
            if whole {
                self.horizon = Time(start.saturating_add(1 << shift)).min(self.end);
                sort(&mut self.batch);
                return self.batch.reverse();
            }
        }
    }
}

/// Periodic ticks are filed nearly in order, which suits an insertion sort. It gives way to the
/// library's when they are not.
fn sort<E: Copy>(batch: &mut [Entry<E>]) {
    let mut moves = 0;
    for next in 1..batch.len() {
        if batch[next - 1].0 > batch[next].0 {
            let (entry, mut place) = (batch[next], next);
            while place > 0 && batch[place - 1].0 > entry.0 {
                batch[place] = batch[place - 1];
                place -= 1;
            }
            batch[place] = entry;
            moves += next - place;
            if moves > BATCH + 16 * next {
                return batch.sort_by_key(|entry| entry.0);
            }
        }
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
                agenda.upcoming(limit);
                assert_eq!(agenda.pop(limit, |(_, rank)| rank.into()), expected, "seed {seed}");
                now = expected.map_or(limit, |(time, _)| time);
                if expected.is_none() {
                    limit = (limit + Span(1 + draws.below(1 << widest))).min(end);
                }
                more = if serial < 50_000 { draws.below(3) } else { 0 };
            }
        }
    }
}

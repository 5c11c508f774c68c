//! The far events. A heap of a million ticks would miss the cache at every level. Here an event is
//! appended to a slot of a radix wheel, and slots are sorted one at a time, when their turn comes.

use super::Entry;
use crate::time::Time;

const LEVELS: usize = 8;
const SLOTS: usize = 256;
/// Slots grow by chunks from one pool, so that memory follows the events round the wheel.
const CHUNK: usize = 128;
/// A fuller slot is split before it is sorted.
const BATCH: usize = 4096;
/// Slots of higher levels are minutes wide. A sparse one would make everything a near event.
const NARROW_LEVELS: usize = 5;
/// Up to this level and so many entries, an entry's time in its slot and its place fit in 30 bits.
const RANKED_LEVELS: usize = 3;
const RANKED: usize = 64;

pub(super) struct Wheel<E> {
    /// The level of an entry is the highest byte in which its time differs from this.
    origin: u64,
    slots: Box<[Slot<E>; LEVELS * SLOTS]>,
    /// A bit for each slot that holds something, and one for each word of those.
    occupied: [u64; LEVELS * SLOTS / 64],
    occupied_words: u32,
    spare: Vec<Vec<Entry<E>>>,
    chunks: usize,
}

struct Slot<E> {
    full: Vec<Vec<Entry<E>>>,
    last: Vec<Entry<E>>,
}

impl<E: Copy> Wheel<E> {
    pub(super) fn new() -> Self {
        Self {
            origin: 0,
            slots: Box::new([const { Slot { full: Vec::new(), last: Vec::new() } }; _]),
            occupied: Default::default(),
            occupied_words: 0,
            spare: Vec::new(),
            chunks: 0,
        }
    }

    /// `time` is not before the beginning of the latest batch.
    #[inline]
    pub(super) fn file(&mut self, Time(time): Time, event: E) {
        let shift = ((time ^ self.origin) | 1).ilog2() as usize & !7;
        let index = shift * (SLOTS / 8) + (time >> shift) as usize % SLOTS;
        let last = &mut self.slots[index].last;
        if last.len() == last.capacity() {
            return self.extend(index, Time(time), event);
        }
        last.push((Time(time), event));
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
        if !full.is_empty() {
            slot.full.push(full);
        }
        self.occupied[index / 64] |= 1 << (index % 64);
        self.occupied_words |= 1 << (index / 64);
    }

    /// Fills an empty `batch` with the next slot in order of time, if that begins before `limit`.
    /// Gives where it ends.
    pub(super) fn next_batch(&mut self, limit: Time, batch: &mut Vec<Entry<E>>) -> Option<Time> {
        while self.occupied_words != 0 {
            let word = self.occupied_words.trailing_zeros() as usize;
            let index = word * 64 + self.occupied[word].trailing_zeros() as usize;
            let (level, shift) = (index / SLOTS, 8 * (index / SLOTS));
            let start = (self.origin >> shift & !0xFF | (index % SLOTS) as u64) << shift;
            if start >= limit.0 {
                break;
            }
            self.origin = start;
            self.occupied[word] &= !(1 << (index % 64));
            self.occupied_words &= !(u32::from(self.occupied[word] == 0) << word);
            let slot = &mut self.slots[index];
            let (full, last) = (std::mem::take(&mut slot.full), std::mem::take(&mut slot.last));
            let count = full.len() * CHUNK + last.len();
            let whole = level == 0 || count <= BATCH && (level < NARROW_LEVELS || count >= SLOTS);
            let mut empty = |mut chunk: Vec<Entry<E>>| {
                if whole {
                    batch.extend_from_slice(&chunk);
                } else {
                    chunk.iter().for_each(|&(time, event)| self.file(time, event));
                }
                chunk.clear();
                self.spare.push(chunk);
            };
            full.into_iter().for_each(&mut empty);
            empty(last);
            if whole {
                match level <= RANKED_LEVELS && batch.len() <= RANKED {
                    true => sort_by_rank(batch, start),
                    false => sort(batch),
                }
                return Some(Time(start.saturating_add(1 << shift)));
            }
        }
        None
    }

    pub(super) fn bytes(&self) -> usize {
        self.chunks * CHUNK * size_of::<Entry<E>>()
    }
}

/// A few near events, such as the ends of services, come in no order. Counting those before each
/// takes more steps than a sort, but no branch that the processor could guess wrong.
fn sort_by_rank<E: Copy>(batch: &mut Vec<Entry<E>>, start: u64) {
    if batch.is_sorted_by_key(|entry| entry.0) {
        return;
    }
    let (count, mut keys) = (batch.len(), [i32::MAX; RANKED]);
    for (place, (key, entry)) in keys.iter_mut().zip(&*batch).enumerate() {
        *key = ((entry.0.0 - start) as usize * RANKED + place) as i32;
    }
    batch.extend_from_within(..);
    let (sorted, given) = batch.split_at_mut(count);
    let blocks = &keys.as_chunks::<16>().0[..count.div_ceil(16)];
    for (key, entry) in keys.iter().zip(given) {
        let before = |block: &[i32; 16]| block.iter().map(|it| u32::from(it < key)).sum::<u32>();
        sorted[blocks.iter().map(before).sum::<u32>() as usize] = *entry;
    }
    batch.truncate(count);
}

/// Periodic ticks are filed nearly in order, which suits an insertion sort. It gives way to the
/// library's when they are not.
fn sort<E: Copy>(batch: &mut [Entry<E>]) {
    let (mut moves, mut next) = (0, 0);
    while let Some(sorted) = batch[next..].windows(2).position(|pair| pair[0].0 > pair[1].0) {
        next += sorted + 1;
        moves += sink_last(&mut batch[..=next]);
        if moves > batch.len() / 4 + 3 * next {
            return batch.sort_unstable_by_key(|entry| entry.0);
        }
    }
}

/// Moves the last entry to its place among the others, which are sorted. Gives how many it passed.
#[inline]
pub(super) fn sink_last<E: Copy>(entries: &mut [Entry<E>]) -> usize {
    let Some(&entry) = entries.last() else { return 0 };
    let mut place = entries.len() - 1;
    while place > 0 && entries[place - 1].0 > entry.0 {
        entries[place] = entries[place - 1];
        place -= 1;
    }
    entries[place] = entry;
    entries.len() - 1 - place
}

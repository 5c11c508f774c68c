//! Things in flight, each under a handle that cannot be mistaken for a later one's.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// Names one item of kind `K`. A slot is used again, but under a new generation.
pub(crate) struct Handle<K> {
    slot: u32,
    generation: u32,
    kind: PhantomData<fn() -> K>,
}

/// A handle in five bytes, so that an event fits in eight. It keeps only the last byte of the
/// generation, so whoever sets a timer with one also checks that the item is due.
#[repr(Rust, packed)]
pub(crate) struct Tag<K> {
    slot: u32,
    generation: u8,
    kind: PhantomData<fn() -> K>,
}

macro_rules! copyable {
    ($($name:ident),*) => {$(
        impl<K> Clone for $name<K> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<K> Copy for $name<K> {}
    )*};
}
copyable!(Handle, Tag);

impl<K> Handle<K> {
    /// Of no item, ever.
    pub(crate) const NONE: Self = Self { slot: u32::MAX, generation: 0, kind: PhantomData };

    pub(crate) fn tag(self) -> Tag<K> {
        Tag { slot: self.slot, generation: self.generation as u8, kind: PhantomData }
    }

    pub(crate) fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.slot)
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self { slot: bits as u32, generation: (bits >> 32) as u32, kind: PhantomData }
    }
}

/// Indexing panics on a stale handle. Use `get` where the item may be gone.
pub(crate) struct Slab<T, K = T> {
    slots: Vec<Slot<T>>,
    free: Vec<u32>,
    kind: PhantomData<fn() -> K>,
}

struct Slot<T> {
    generation: u32,
    item: Option<T>,
}

impl<T, K> Default for Slab<T, K> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), kind: PhantomData }
    }
}

impl<T, K> Slab<T, K> {
    /// The item is made in its place, and may hold its own handle.
    #[inline(always)]
    pub(crate) fn insert(&mut self, make: impl FnOnce(Handle<K>) -> T) -> (Handle<K>, &mut T) {
        let index = self.free.pop().unwrap_or_else(|| self.grow());
        let slot = &mut self.slots[index as usize];
        let handle = Handle { slot: index, generation: slot.generation, kind: PhantomData };
        // A free slot is empty, so there is nothing to drop.
        std::mem::forget(slot.item.replace(make(handle)));
        (handle, slot.item.as_mut().expect("it was just filled"))
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.slots.push(Slot { generation: 0, item: None });
        self.slots.len() as u32 - 1
    }

    /// A stale handle removes nothing.
    #[inline(always)]
    pub(crate) fn remove(&mut self, handle: Handle<K>) {
        let slot = self.slots.get_mut(handle.slot as usize);
        if let Some(slot) = slot.filter(|slot| slot.generation == handle.generation) {
            (slot.item, slot.generation) = (None, slot.generation.wrapping_add(1));
            self.free.push(handle.slot);
        }
    }

    pub(crate) fn get(&self, handle: Handle<K>) -> Option<&T> {
        let slot = self.slots.get(handle.slot as usize)?;
        slot.item.as_ref().filter(|_| slot.generation == handle.generation)
    }

    pub(crate) fn get_mut(&mut self, handle: Handle<K>) -> Option<&mut T> {
        let slot = self.slots.get_mut(handle.slot as usize)?;
        slot.item.as_mut().filter(|_| slot.generation == handle.generation)
    }

    pub(crate) fn find(&self, tag: Tag<K>) -> Option<&T> {
        let slot = self.slots.get(tag.slot as usize)?;
        slot.item.as_ref().filter(|_| slot.generation as u8 == tag.generation)
    }

    pub(crate) fn find_mut(&mut self, tag: Tag<K>) -> Option<&mut T> {
        let slot = self.slots.get_mut(tag.slot as usize)?;
        slot.item.as_mut().filter(|_| slot.generation as u8 == tag.generation)
    }

    pub(crate) fn take(&mut self, tag: Tag<K>) -> Option<T> {
        self.find(tag)?;
        let slot = &mut self.slots[tag.slot as usize];
        slot.generation = slot.generation.wrapping_add(1);
        self.free.push(tag.slot);
        slot.item.take()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|slot| slot.item.as_ref())
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot<T>>() + self.free.capacity() * size_of::<u32>()
    }
}

impl<T, K> Index<Handle<K>> for Slab<T, K> {
    type Output = T;

    fn index(&self, handle: Handle<K>) -> &T {
        self.get(handle).expect("a stale handle")
    }
}

impl<T, K> IndexMut<Handle<K>> for Slab<T, K> {
    fn index_mut(&mut self, handle: Handle<K>) -> &mut T {
        self.get_mut(handle).expect("a stale handle")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_does_not_name_the_next_item_in_its_slot() {
        let mut slab: Slab<char> = Slab::default();
        let (first, _) = slab.insert(|_| 'a');
        slab.remove(first);
        let (second, _) = slab.insert(|_| 'b');
        slab.remove(first);
        assert_eq!((slab.get(first), slab.find(first.tag())), (None, None));
        assert_eq!((slab[second], slab.find(second.tag()), slab.len()), ('b', Some(&'b'), 1));
    }
}

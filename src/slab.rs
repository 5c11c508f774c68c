//! Things in flight, each under a handle that cannot be mistaken for a later one's.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use crate::branch::rarely;
/// Names one item of kind `K`: a slot in the low half, and in the high half a generation that rises
/// each time that the slot is used again.
pub(crate) struct Handle<K>(u64, PhantomData<fn() -> K>);

const GENERATION: u64 = 1 << 32;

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
    pub(crate) const NONE: Self = Self::from_bits(u64::MAX);

    pub(crate) fn tag(self) -> Tag<K> {
        Tag { slot: self.0 as u32, generation: (self.0 / GENERATION) as u8, kind: PhantomData }
    }

    pub(crate) fn to_bits(self) -> u64 {
        self.0
    }

    pub(crate) const fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    fn slot(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Indexing panics on a stale handle. Use `get` where the item may be gone.
pub(crate) struct Slab<T, K = T> {
    slots: Vec<Slot<T, K>>,
    /// The handle of the next item.
    vacant: Handle<K>,
    len: usize,
}

struct Slot<T, K> {
    /// Of its item. In an empty slot, what is vacant once that slot has been filled.
    handle: Handle<K>,
    item: Option<T>,
}

impl<T, K> Slot<T, K> {
    fn empty(&mut self, vacant: &mut Handle<K>, len: &mut usize) {
        let next = Handle::from_bits(self.handle.0.wrapping_add(GENERATION));
        (self.handle, *len) = (std::mem::replace(vacant, next), *len - 1);
    }
}

impl<T, K> Default for Slab<T, K> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Handle::from_bits(0), len: 0 }
    }
}

impl<T, K> Slab<T, K> {
    /// The item is made in its place, and may hold its own handle.
    #[inline(always)]
    pub(crate) fn insert(&mut self, make: impl FnOnce(Handle<K>) -> T) -> (Handle<K>, &mut T) {
        let handle = self.vacant;
        let slots = &mut self.slots;
        let slot =
            if handle.slot() < slots.len() { &mut slots[handle.slot()] } else { Self::grow(slots) };
        (self.vacant, self.len) = (std::mem::replace(&mut slot.handle, handle), self.len + 1);
        // The slot is empty, so there is nothing to drop.
        std::mem::forget(slot.item.replace(make(handle)));
        (handle, slot.item.as_mut().expect("it was just filled"))
    }

    #[cold]
    fn grow(slots: &mut Vec<Slot<T, K>>) -> &mut Slot<T, K> {
        let next = Handle::from_bits(slots.len() as u64 + 1);
        slots.push_mut(Slot { handle: next, item: None })
    }

    /// Changes an item, and removes it unless `keeps` gives true. A stale handle does nothing.
    #[inline]
    pub(crate) fn retain(&mut self, handle: Handle<K>, keeps: impl FnOnce(&mut T) -> bool) {
        if rarely(handle.slot() >= self.slots.len()) {
            return;
        }
        let slot = &mut self.slots[handle.slot()];
        if rarely(slot.handle.0 != handle.0) {
            return;
        }
        if let Some(item) = &mut slot.item
            && !rarely(keeps(item))
        {
            slot.item = None;
            slot.empty(&mut self.vacant, &mut self.len);
        }
    }

    pub(crate) fn remove(&mut self, handle: Handle<K>) {
        self.retain(handle, |_| false);
    }

    #[inline]
    pub(crate) fn get(&self, handle: Handle<K>) -> Option<&T> {
        let slot = self.slots.get(handle.slot())?;
        if rarely(slot.handle.0 != handle.0) { None } else { slot.item.as_ref() }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, handle: Handle<K>) -> Option<&mut T> {
        let slot = self.slots.get_mut(handle.slot())?;
        if rarely(slot.handle.0 != handle.0) { None } else { slot.item.as_mut() }
    }

    #[inline]
    pub(crate) fn find(&self, tag: Tag<K>) -> Option<&T> {
        let slot = self.slots.get(tag.slot as usize)?;
        if rarely(slot.handle.tag().generation != tag.generation) {
            None
        } else {
            slot.item.as_ref()
        }
    }

    #[inline]
    pub(crate) fn find_mut(&mut self, tag: Tag<K>) -> Option<&mut T> {
        let slot = self.slots.get_mut(tag.slot as usize)?;
        if rarely(slot.handle.tag().generation != tag.generation) {
            None
        } else {
            slot.item.as_mut()
        }
    }

    pub(crate) fn take(&mut self, tag: Tag<K>) -> Option<T> {
        self.find(tag)?;
        let slot = &mut self.slots[tag.slot as usize];
        slot.empty(&mut self.vacant, &mut self.len);
        slot.item.take()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|slot| slot.item.as_ref())
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(|slot| slot.item.as_mut())
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot<T, K>>()
    }
}

impl<T, K> Index<Handle<K>> for Slab<T, K> {
    type Output = T;

    #[inline]
    fn index(&self, handle: Handle<K>) -> &T {
        self.get(handle).expect("a stale handle")
    }
}

impl<T, K> IndexMut<Handle<K>> for Slab<T, K> {
    #[inline]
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

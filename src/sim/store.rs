//! Things in flight, each kind under its own type of index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// An index is used again once its item is gone. A timer that may outlive its item therefore
/// checks that the item it finds is due at that very instant.
pub(super) struct Id<T>(pub(super) u32, PhantomData<T>);

impl<T> Id<T> {
    pub(super) fn new(index: u32) -> Self {
        Self(index, PhantomData)
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// A freed item stays, in its final state, until its place is taken. Unlike a slab's, a lookup
/// thus has no vacancy to test for, and a request makes dozens of them.
pub(super) struct Store<T> {
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T> Store<T> {
    pub(super) fn new() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }

    /// The id for the next `put`, which an item may need to hold.
    #[inline(always)]
    pub(super) fn claim(&mut self) -> Id<T> {
        Id::new(self.free.pop().unwrap_or(self.items.len() as u32))
    }

    #[inline(always)]
    pub(super) fn put(&mut self, id: Id<T>, item: T) -> &mut T {
        let index = id.0 as usize;
        if index >= self.items.len() {
            self.items.push(item);
        } else {
            self.items[index] = item;
        }
        &mut self.items[index]
    }

    pub(super) fn insert(&mut self, item: T) -> Id<T> {
        let id = self.claim();
        self.put(id, item);
        id
    }

    #[inline(always)]
    pub(super) fn free(&mut self, id: Id<T>) {
        self.free.push(id.0);
    }

    /// The freed ones too.
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }

    pub(super) fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>() + self.free.capacity() * size_of::<u32>()
    }
}

impl<T> Index<Id<T>> for Store<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: Id<T>) -> &T {
        &self.items[id.0 as usize]
    }
}

impl<T> IndexMut<Id<T>> for Store<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        &mut self.items[id.0 as usize]
    }
}

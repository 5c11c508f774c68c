//! Things in flight, each kind under its own type of index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use slab::Slab;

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

pub(super) struct Store<T>(Slab<T>);

impl<T> Store<T> {
    pub(super) fn new() -> Self {
        Self(Slab::new())
    }

    /// What the next `insert` will give.
    pub(super) fn next_id(&self) -> Id<T> {
        Id::new(self.0.vacant_key() as u32)
    }

    #[inline]
    pub(super) fn insert(&mut self, item: T) -> Id<T> {
        Id::new(self.0.insert(item) as u32)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: Id<T>) -> T {
        self.0.remove(id.0 as usize)
    }

    pub(super) fn get(&self, id: Id<T>) -> Option<&T> {
        self.0.get(id.0 as usize)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, item)| item)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<T>()
    }
}

impl<T> Index<Id<T>> for Store<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id<T>) -> &T {
        &self.0[id.0 as usize]
    }
}

impl<T> IndexMut<Id<T>> for Store<T> {
    #[inline]
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        &mut self.0[id.0 as usize]
    }
}

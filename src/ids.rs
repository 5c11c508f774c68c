//! The numbers of a plan's entities, each of its own type, and tables that only they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use serde::Deserialize;

pub(crate) trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        pub(crate) struct $name(u16);

        impl Id for $name {
            fn new(index: usize) -> Self {
                Self(index as u16)
            }

            fn index(self) -> usize {
                self.0.into()
            }
        }
    )*};
}

ids! {
    FleetId,
    ControllerId,
    SourceId,
    QueueId,
    EventId,
    /// An edge of the call graph: a controller, or the onward call of a source or a queue.
    CallerId,
}

/// The controllers are the first callers.
impl From<ControllerId> for CallerId {
    fn from(controller: ControllerId) -> Self {
        Self(controller.0)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent, bound = "T: Deserialize<'de>")]
pub(crate) struct Table<I, T> {
    rows: Vec<T>,
    #[serde(skip)]
    id: PhantomData<fn(I)>,
}

impl<I: Id, T> Table<I, T> {
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, T> {
        self.rows.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.rows.iter_mut()
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = I> + Clone + use<I, T> {
        (0..self.len()).map(I::new)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        self.ids().zip(self.iter())
    }

    pub(crate) fn map<U>(&self, mut make: impl FnMut(I, &T) -> U) -> Table<I, U> {
        self.entries().map(|(id, row)| make(id, row)).collect()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<R: IntoIterator<Item = T>>(rows: R) -> Self {
        Self { rows: Vec::from_iter(rows), id: PhantomData }
    }
}

impl<'a, I, T> IntoIterator for &'a Table<I, T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.rows.iter()
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}

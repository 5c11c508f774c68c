//! The calls in flight. One is kept for as long as anything that it caused is.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::{Call, Lineage, Request};
use crate::sim::store::{Id, Store};
use crate::time::Time;

/// What few calls need is kept beside them.
pub(in crate::sim) struct Calls {
    pub(super) store: Store<Call>,
    /// By root: [`Call::served`] for each depth below it.
    served_below: FxHashMap<u32, Vec<u32>>,
    /// By call: the copies of its attempt, if the losers are to be cancelled.
    pub(super) copies: FxHashMap<u32, Vec<Id<Request>>>,
    /// The latest instant with an unbounded retry, and how many it had.
    stall: (Time, usize),
}

impl Calls {
    pub(in crate::sim) fn new() -> Self {
        let (served_below, copies) = Default::default();
        Self { store: Store::new(), served_below, copies, stall: (Time::NEVER, 0) }
    }

    pub(in crate::sim) fn iter(&self) -> impl Iterator<Item = &Call> {
        self.store.iter()
    }

    /// An entry of either map takes about as much as half a call.
    pub(in crate::sim) fn bytes(&self) -> usize {
        self.store.bytes() + (self.served_below.len() + self.copies.len()) * size_of::<Call>() / 2
    }

    pub(in crate::sim) fn hold(&mut self, id: Id<Call>) {
        self[id].holders += 1;
    }

    #[inline(always)]
    pub(in crate::sim) fn release(&mut self, id: Id<Call>) {
        let call = &mut self[id];
        call.holders -= 1;
        if call.holders == 0 {
            let root = call.lineage.root;
            self.store.free(id);
            if root != id || !self.served_below.is_empty() {
                self.leave_chain(id, root);
            }
        }
    }

    #[cold]
    fn leave_chain(&mut self, id: Id<Call>, root: Id<Call>) {
        if root == id {
            self.served_below.remove(&id.0);
        } else {
            self.release(root);
        }
    }

    /// Notes that a request was served. Was that wasted, and had it been done for its root cycle?
    #[inline(always)]
    pub(in crate::sim) fn serve(&mut self, request: &Request) -> (bool, bool) {
        let call = &mut self.store[request.call];
        let wasted = !(request.is_awaited() && request.matters_to(call));
        let (served, index) = match call.lineage.depth {
            0 => (&mut call.served, request.index),
            _ => (served_below(&mut self.served_below, call.lineage), call.lineage.request),
        };
        let again = index < *served;
        *served = (*served).max(index + 1);
        (wasted, again)
    }

    /// Counts a retry, and says whether far more came at this instant than any herd explains.
    pub(super) fn stalls(&mut self, now: Time) -> bool {
        self.stall = (now, if self.stall.0 == now { self.stall.1 + 1 } else { 1 });
        self.stall.1 > 2_000_000 + 4 * self.store.len()
    }
}

#[cold]
fn served_below(by_root: &mut FxHashMap<u32, Vec<u32>>, lineage: Lineage) -> &mut u32 {
    let (below, depth) = (by_root.entry(lineage.root.0).or_default(), usize::from(lineage.depth));
    below.resize(below.len().max(depth), 0);
    &mut below[depth - 1]
}

impl Index<Id<Call>> for Calls {
    type Output = Call;

    #[inline(always)]
    fn index(&self, id: Id<Call>) -> &Call {
        &self.store[id]
    }
}

impl IndexMut<Id<Call>> for Calls {
    #[inline(always)]
    fn index_mut(&mut self, id: Id<Call>) -> &mut Call {
        &mut self.store[id]
    }
}

//! The calls in flight. One is kept for as long as anything that it caused is.

use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Call, Lineage, Request};
use crate::sim::store::{Id, Store};
use crate::time::Time;

/// What few calls need is kept beside them.
pub(in crate::sim) struct Calls {
    pub(super) store: Store<Call>,
    /// By root: each depth below it and request of its attempt that has been served.
    served_below: FxHashMap<u32, FxHashSet<(u8, u32)>>,
    /// By call: the copies that it awaits, unless it sends straight.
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
        let Lineage { root, depth, request: index, .. } = call.lineage;
        if depth > 0 {
            return (wasted, !self.served_below.entry(root.0).or_default().insert((depth, index)));
        }
        let again = request.index < call.served;
        call.served = call.served.max(request.index + 1);
        (wasted, again)
    }

    pub(in crate::sim) fn copies_of(&self, id: Id<Call>) -> &[Id<Request>] {
        self.copies.get(&id.0).map_or(&[], Vec::as_slice)
    }

    pub(super) fn forget_copy(&mut self, id: Id<Call>, copy: Id<Request>) {
        if let Some(copies) = self.copies.get_mut(&id.0) {
            copies.retain(|other| *other != copy);
            if copies.is_empty() {
                self.copies.remove(&id.0);
            }
        }
    }

    /// Counts a retry, and says whether far more came at this instant than any herd explains.
    pub(super) fn stalls(&mut self, now: Time) -> bool {
        self.stall = (now, if self.stall.0 == now { self.stall.1 + 1 } else { 1 });
        self.stall.1 > 2_000_000 + 4 * self.store.len()
    }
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

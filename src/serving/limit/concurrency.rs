//! A bound on the requests that are admitted and not yet answered.

use super::{Ask, Rule, Verdict};
use crate::cost::Cost;
use crate::keys::keys;
use crate::time::Span;

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Concurrency {
        /// Requests admitted and not yet answered.
        pub(super) max: u32 = Count(0, ANY).required(),
    }
}

impl Rule for Concurrency {
    type State = Cost;

    fn allowance(&self) -> Cost {
        Cost::whole(self.max.into())
    }

    /// A place may come free at any moment, so the boundary is the next one.
    fn check(&self, inside: &Cost, ask: Ask) -> Verdict {
        Verdict::unless((*inside + ask.cost > self.allowance()).then_some(ask.now + Span(1)))
    }

    fn charge(&self, inside: &mut Cost, ask: Ask) {
        *inside = *inside + ask.cost;
    }

    fn release(&self, inside: &mut Cost, cost: Cost) {
        *inside = *inside - cost;
    }

    /// Those inside are counted afresh, since they may have come before the limit did.
    fn take_over(&self, _: &Self, inside: &mut Cost, _: Ask) {
        *inside = Cost::default();
    }
}

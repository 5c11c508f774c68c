//! A bound on the requests that are admitted and not yet answered.

use super::{Rule, Verdict};
use crate::keys::keys;
use crate::time::{Epoch, Span, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Concurrency {
        /// Requests admitted and not yet answered.
        pub(super) max: u32 = Count(0, ANY).required(),
    }
}

impl Rule for Concurrency {
    type State = u32;

    /// A place may come free at any moment, so the boundary is the next one.
    fn check(&self, inside: &u32, now: Time, _: Epoch) -> Verdict {
        Verdict::unless((*inside >= self.max).then_some(now + Span(1)))
    }

    fn charge(&self, inside: &mut u32, _: Time, _: Epoch) {
        *inside += 1;
    }

    fn release(&self, inside: &mut u32) {
        *inside -= 1;
    }
}

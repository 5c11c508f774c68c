//! An operator's shedding switch: it refuses a share of the requests, whatever the load.

use super::{Ask, Rule, Verdict};
use crate::cost::Cost;
use crate::keys::keys;
use crate::time::Span;

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Random {
        /// The chance that it refuses a request.
        pub(super) share: f64 = Share.required(),
    }
}

impl Rule for Random {
    type State = ();

    fn allowance(&self) -> Cost {
        Cost(u64::MAX)
    }

    fn check(&self, (): &(), ask: Ask) -> Verdict {
        Verdict::unless(ask.luck.chance(self.share).then_some(ask.now + Span(1)))
    }

    fn charge(&self, (): &mut (), _: Ask) {}

    fn take_over(&self, _: &Self, (): &mut (), _: Ask) {}
}

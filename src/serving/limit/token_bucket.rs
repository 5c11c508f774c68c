//! A bucket that starts full and refills continuously.

use super::{Ask, Rule, Verdict};
use crate::bucket::Bucket;
use crate::cost::Cost;
use crate::keys::keys;
use crate::time::Rate;

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct TokenBucket {
        pub(super) rate: Rate = super::RATE,
        /// The bucket's size. It starts full.
        pub(super) burst: u32 = Count(1, ANY).or("1"),
    }
}

impl Rule for TokenBucket {
    type State = Bucket;

    fn allowance(&self) -> Cost {
        Cost::whole(self.burst.into())
    }

    #[inline]
    fn check(&self, bucket: &Bucket, ask: Ask) -> Verdict {
        Verdict::unless(bucket.short_until(self.rate, self.burst, ask.cost, ask.now))
    }

    #[inline]
    fn charge(&self, bucket: &mut Bucket, ask: Ask) {
        bucket.take(self.rate, ask.cost, ask.now);
    }

    fn take_over(&self, earlier: &Self, bucket: &mut Bucket, ask: Ask) {
        bucket.convert((earlier.rate, earlier.burst), (self.rate, self.burst), ask.now);
    }
}

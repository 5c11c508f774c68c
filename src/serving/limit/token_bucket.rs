//! A bucket that starts full and refills continuously.

use super::{Rule, Verdict};
use crate::keys::keys;
use crate::time::{Epoch, Rate, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct TokenBucket {
        pub(super) rate: Rate = super::RATE,
        /// The bucket's size. It starts full.
        pub(super) burst: u32 = Count(1, ANY).or("1"),
    }
}

impl Rule for TokenBucket {
    type State = u128;

    #[inline(always)]
    fn check(&self, full_at: &u128, now: Time, _: Epoch) -> Verdict {
        Verdict::unless(self.rate.token_at(*full_at, self.burst, now))
    }

    #[inline]
    fn charge(&self, full_at: &mut u128, now: Time, _: Epoch) {
        self.rate.take_token(full_at, now);
    }
}

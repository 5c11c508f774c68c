//! A bucket that starts full and refills continuously.

use super::{Rule, Verdict};
use crate::time::{Epoch, Rate, Time};

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
pub(crate) struct TokenBucket {
    pub(super) rate: Rate,
    pub(super) burst: u32,
}

impl Rule for TokenBucket {
    type State = u128;

    #[inline(always)]
    fn check(&self, full_at: &u128, now: Time, _: Epoch) -> Verdict {
        Verdict::unless(self.rate.token_at(*full_at, self.burst, now))
    }

    fn charge(&self, full_at: &mut u128, now: Time, _: Epoch) {
        self.rate.take_token(full_at, now);
    }
}

//! A client's own rate limit: each request reserves the next free slot and waits for it.

use serde::Deserialize;

use crate::time::{Rate, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PaceScope {
    Instance,
    Key,
    Fleet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Pace {
    rate: Rate,
    burst: u32,
    pub(crate) per: PaceScope,
}

impl Pace {
    /// `full_at` is the state of one scope's bucket, as [`Rate::token_at`] keeps it.
    pub(crate) fn reserve(&self, full_at: &mut u128, now: Time) -> Time {
        let slot = self.rate.token_at(*full_at, self.burst, now).unwrap_or(now);
        self.rate.take_token(full_at, now);
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiters_get_distinct_slots_as_in_go() {
        let pace = Pace { rate: "10/s".parse().unwrap(), burst: 2, per: PaceScope::Instance };
        let mut bucket = 0;
        let slots = [(); 5].map(|()| pace.reserve(&mut bucket, Time::ZERO).0 / 1_000_000);
        assert_eq!(slots, [0, 0, 100, 200, 300]);
    }
}

//! What random draws are for. A new purpose goes last, so that the others keep their draws.

use crate::random::Key;

#[derive(Clone, Copy)]
pub(super) enum For {
    Name,
    Boot,
    Skew,
    FirstTick,
    TickJitter,
    Arrival,
    Surge,
    Scatter,
    Backoff,
    Breaker,
    Node,
    Outward,
    Homeward,
    Cancel,
    Hint,
    Service,
    Fault,
    Onward,
    Probe,
    Closing,
    Poison,
    Crash,
    Poll,
    Tie,
    Carried,
    Cost,
    Again,
    LongPoll,
    Rate,
    Shed,
    Rank,
    Throttle,
    Channel,
    Share,
    Item,
    Ttl,
}

impl For {
    /// Counted from the top, to stay clear of the instances and ticks under the same key.
    #[inline]
    pub(super) fn of(self, key: Key) -> Key {
        key.with(u64::MAX / 4 - self as u64)
    }
}

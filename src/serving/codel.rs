//! Controlled delay, as folly has it: a backlog that never empties sheds what has waited.

use crate::keys::keys;
use crate::time::{Span, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Codel {
        /// If no wait of the last interval that had any was within this, a request that has
        /// waited more than twice as long is refused when its turn comes.
        target: Span = Interval.or("5ms"),
        /// How often it judges. An interval's first request is never refused.
        interval: Span = Interval.or("100ms"),
    }
}

/// What one node has seen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Waits {
    interval_ends: Option<Time>,
    least: Span,
    is_overloaded: bool,
}

impl Codel {
    /// Hears of every request whose turn has come, and gives whether to refuse it.
    pub(crate) fn sheds(&self, waits: &mut Waits, waited: Span, now: Time) -> bool {
        if waits.interval_ends.is_none_or(|ends| now > ends) {
            let (interval_ends, is_overloaded) =
                (Some(now + self.interval), waits.least > self.target);
            *waits = Waits { interval_ends, least: waited, is_overloaded };
            return false;
        }
        waits.least = waits.least.min(waited);
        waits.is_overloaded && waited > self.target.times(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_sheds_long_waits_only_after_an_interval_with_no_short_one() {
        let (codel, mut waits) =
            (Codel { target: Span::millis(5), interval: Span::millis(100) }, Waits::default());
        let turns =
            [(0, 6), (100, 50), (101, 50), (110, 11), (120, 10), (130, 5), (202, 50), (210, 50)];
        let shed = turns.map(|(now, waited)| {
            codel.sheds(&mut waits, Span::millis(waited), Time::ZERO + Span::millis(now))
        });
        assert_eq!(shed, [false, false, false, true, false, false, false, false]);
    }
}

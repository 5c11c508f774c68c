//! gRPC's channel. Once a connection has failed, calls fail locally until the channel's own backoff
//! lets it connect again.

use crate::keys::keys;
use crate::outcome::{Failure, Outcome};
use crate::random::Jitter;
use crate::time::{Span, Time};

/// So that a tiny backoff cannot make one answer take long.
const MOST_MISSED: u32 = 1000;

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Channel {
        /// The first wait, exactly.
        pub(crate) min_delay: Span = Interval.or("1s"),
        /// The factor from one wait to the next.
        growth: f64 = Number(1.0, 1000.0).or("1.6"),
        /// The cap, before the jitter.
        pub(crate) max_delay: Span = Interval.or("120s"),
        /// Spreads each later wait.
        jitter: Jitter = Jitter.or("20%"),
    }
}

/// The default is a connected one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Connection {
    next_try: Time,
    /// The latest, before its jitter. Zero while it is connected.
    wait: Span,
}

impl Connection {
    pub(crate) fn is_down(&self, now: Time) -> bool {
        now < self.next_try
    }
}

impl Channel {
    /// The answer to a request that was `sent` then. The first request after a wait stands for the
    /// try to connect. If it fails, so did the tries that the channel made while no call came.
    pub(crate) fn learn(
        &self,
        own: &mut Connection,
        outcome: Outcome,
        (sent, now): (Time, Time),
        mut random: f64,
    ) {
        match outcome.failure {
            _ if sent < own.next_try => {}
            Some(Failure::Timeout) => {}
            Some(Failure::Unreachable) if own.wait.is_zero() => {
                *own = Connection { next_try: now + self.min_delay, wait: self.min_delay };
            }
            Some(Failure::Unreachable) => {
                for _ in 0..MOST_MISSED {
                    own.wait = own.wait.scaled(self.growth).min(self.max_delay);
                    own.next_try =
                        own.next_try + (now - sent) + self.jitter.apply(own.wait, random);
                    if own.next_try > now {
                        break;
                    }
                    // One draw must do for all, so each is the last turned by the golden ratio.
                    random = (random + 0.618_033_988_75).fract();
                }
            }
            _ => own.wait = Span::ZERO,
        }
    }
}

//! nginx's `limit_req`, in its own arithmetic: thousandths of a request, and whole milliseconds.

use super::{Rule, Verdict};
use crate::keys::keys;
use crate::time::{Epoch, Rate, Span, Time};

const MILLISECOND: Span = Span::millis(1);

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Nginx {
        pub(super) rate: Rate = super::RATE,
        /// The excess that `limit_req` admits.
        pub(super) burst: u32 = Count(0, ANY).or("0").before("align"),
        /// The excess is served at once.
        pub(super) nodelay: bool = Flag.or("false").before("align"),
        /// So much of the excess is served at once, and the rest is held to the rate.
        pub(super) delay: u32 = Count(0, ANY).or("0").unless("nodelay", &["true"]).before("align"),
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Zone {
    excess: u64,
    last_ms: u64,
}

impl Nginx {
    /// Thousandths of a request a second, rounded down: 1 a minute is really 1 in 62.5 s.
    fn drain(&self) -> u64 {
        let drain =
            u128::from(self.rate.count) * 1_000_000_000_000 / u128::from(self.rate.period.0);
        u64::try_from(drain).unwrap_or(u64::MAX).max(1)
    }

    /// The zone as it would be with one more request.
    fn with_request(&self, zone: Option<Zone>, now: Time, epoch: Epoch) -> Zone {
        let last_ms = epoch.unix(now).0 / MILLISECOND.0;
        let excess = zone.map_or(0, |zone| {
            let drained = self.drain().saturating_mul(last_ms - zone.last_ms) / 1000;
            (zone.excess + 1000).saturating_sub(drained)
        });
        Zone { excess, last_ms }
    }
}

impl Rule for Nginx {
    type State = Option<Zone>;

    fn check(&self, zone: &Option<Zone>, now: Time, epoch: Epoch) -> Verdict {
        let excess = self.with_request(*zone, now, epoch).excess;
        let (burst, delay) = (1000 * u64::from(self.burst), 1000 * u64::from(self.delay));
        match zone {
            Some(zone) if excess > burst => {
                let wait_ms = ((zone.excess + 1000 - burst) * 1000).div_ceil(self.drain());
                Verdict::Refuse { boundary: epoch.time(MILLISECOND.times(zone.last_ms + wait_ms)) }
            }
            _ if self.nodelay => Verdict::ADMIT,
            _ => {
                let hold_ms = excess.saturating_sub(delay) * 1000 / self.drain();
                Verdict::Admit { hold: MILLISECOND.times(hold_ms) }
            }
        }
    }

    fn charge(&self, zone: &mut Option<Zone>, now: Time, epoch: Epoch) {
        *zone = Some(self.with_request(*zone, now, epoch));
    }
}

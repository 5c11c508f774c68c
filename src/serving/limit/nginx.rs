//! nginx's `limit_req`, in its own arithmetic: thousandths of a request, and whole milliseconds.

use super::{Ask, Rule, Verdict};
use crate::cost::Cost;
use crate::keys::keys;
use crate::time::{Rate, Span};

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

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Zone {
    /// nginx's excess, and the one request that is none.
    level: u64,
    last_ms: u64,
}

impl Nginx {
    /// Thousandths of a request a second, rounded down: 1 a minute is really 1 in 62.5 s.
    fn drain(&self) -> u64 {
        let drain =
            u128::from(self.rate.count) * 1_000_000_000_000 / u128::from(self.rate.period.0);
        u64::try_from(drain).unwrap_or(u64::MAX).max(1)
    }

    /// The zone as it is now, with so many thousandths more.
    fn with(&self, more: u64, zone: Zone, ask: Ask) -> Zone {
        let last_ms = ask.epoch.unix(ask.now).0 / MILLISECOND.0;
        let drained = self.drain().saturating_mul(last_ms - zone.last_ms) / 1000;
        Zone { level: zone.level.saturating_sub(drained).saturating_add(more), last_ms }
    }
}

fn thousandths(cost: Cost) -> u64 {
    cost.times(1000) as u64
}

impl Rule for Nginx {
    type State = Zone;

    fn allowance(&self) -> Cost {
        Cost::whole(u64::from(self.burst) + 1)
    }

    fn check(&self, zone: &Zone, ask: Ask) -> Verdict {
        let (more, most) = (thousandths(ask.cost), thousandths(self.allowance()));
        let level = self.with(more, *zone, ask).level;
        if level > most {
            let wait_ms = ((zone.level + more - most) * 1000).div_ceil(self.drain());
            let boundary = ask.epoch.time(MILLISECOND.times(zone.last_ms + wait_ms));
            return Verdict::Refuse { boundary };
        }
        let held = level.saturating_sub(1000 * (u64::from(self.delay) + 1));
        let hold_ms = if self.nodelay { 0 } else { held * 1000 / self.drain() };
        Verdict::Admit { hold: MILLISECOND.times(hold_ms) }
    }

    fn charge(&self, zone: &mut Zone, ask: Ask) {
        *zone = self.with(thousandths(ask.cost), *zone, ask);
    }

    fn take_over(&self, earlier: &Self, zone: &mut Zone, ask: Ask) {
        *zone = earlier.with(0, *zone, ask);
    }
}

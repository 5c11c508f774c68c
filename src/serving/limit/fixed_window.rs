//! A quota that is whole again at each window's end.

use super::{Rule, Verdict};
use crate::keys::{choices, keys};
use crate::time::{Epoch, Rate, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct FixedWindow {
        pub(super) rate: Rate = super::QUOTA,
        /// Windows follow Unix time, or open with the first request after the last one ended.
        pub(super) align: Align = Choice(Align::NAMES).or("clock"),
    }
}

choices! {
    pub(super) enum Align { "clock" => Clock, "first-request" => FirstRequest }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Window {
    ends: Time,
    used: u64,
}

impl FixedWindow {
    pub(crate) fn by_the_clock(rate: Rate) -> Self {
        Self { rate, align: Align::Clock }
    }
}

impl Rule for FixedWindow {
    type State = Window;

    fn check(&self, window: &Window, now: Time, _: Epoch) -> Verdict {
        Verdict::unless(
            (now < window.ends && window.used >= self.rate.count).then_some(window.ends),
        )
    }

    fn charge(&self, window: &mut Window, now: Time, epoch: Epoch) {
        if now >= window.ends {
            let period = self.rate.period;
            let ends = match self.align {
                Align::Clock => epoch.time(epoch.unix(now).floor_to(period) + period),
                Align::FirstRequest => now + period,
            };
            *window = Window { ends, used: 0 };
        }
        window.used += 1;
    }
}

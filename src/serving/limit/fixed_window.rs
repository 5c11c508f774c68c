//! A quota that is whole again at each window's end.

use super::{Ask, Rule, Verdict};
use crate::cost::Cost;
use crate::keys::{choices, keys};
use crate::time::{Rate, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct FixedWindow {
        pub(super) rate: Rate = super::QUOTA,
        /// Windows follow Unix time, or open with the first request charged after the last one ended.
        pub(super) align: Align = Choice(Align::NAMES).or("clock"),
    }
}

choices! {
    pub(super) enum Align { "clock" => Clock, "first-request" => FirstRequest }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Window {
    ends: Time,
    used: Cost,
}

impl FixedWindow {
    pub(crate) fn by_the_clock(rate: Rate) -> Self {
        Self { rate, align: Align::Clock }
    }

    /// Of a window that is open now, if it opens no earlier.
    fn end(&self, Ask { now, epoch, .. }: Ask) -> Time {
        let period = self.rate.period;
        match self.align {
            Align::Clock => epoch.time(epoch.unix(now).floor_to(period) + period),
            Align::FirstRequest => now + period,
        }
    }
}

impl Rule for FixedWindow {
    type State = Window;

    fn allowance(&self) -> Cost {
        Cost::whole(self.rate.count)
    }

    fn check(&self, window: &Window, ask: Ask) -> Verdict {
        let is_spent = ask.now < window.ends && window.used + ask.cost > self.allowance();
        Verdict::unless(is_spent.then_some(window.ends))
    }

    fn charge(&self, window: &mut Window, ask: Ask) {
        if ask.now >= window.ends {
            *window = Window { ends: self.end(ask), used: Cost::default() };
        }
        window.used = window.used + ask.cost;
    }

    fn take_over(&self, earlier: &Self, window: &mut Window, ask: Ask) {
        if ask.now < window.ends {
            window.ends = match (earlier.align, self.align) {
                (Align::FirstRequest, Align::FirstRequest) => {
                    window.ends + self.rate.period - earlier.rate.period
                }
                _ => self.end(ask),
            };
        }
    }
}

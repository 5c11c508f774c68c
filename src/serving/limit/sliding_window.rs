//! A quota over the latest period: estimated from two windows of the clock, or from an exact log.

use std::collections::VecDeque;

use super::{Rule, Verdict};
use crate::keys::keys;
use crate::time::{Epoch, Rate, Span, Time};

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct SlidingWindow {
        pub(super) rate: Rate = super::QUOTA,
        /// A log of every request, in place of the weighted count of two windows.
        pub(super) exact: bool = Flag.or("false"),
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    log: VecDeque<Time>,
    counts: Counts,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    /// The Unix time at which the current window began.
    began: Span,
    current: u64,
    previous: u64,
}

impl Counts {
    fn at(self, unix: Span, period: Span) -> Self {
        match unix.floor_to(period) {
            began if began == self.began => self,
            began if began == self.began + period => {
                Self { began, current: 0, previous: self.current }
            }
            began => Self { began, current: 0, previous: 0 },
        }
    }

    /// The first Unix time at which previous × (share of the window left) + current + 1 fits.
    fn admits_from(self, Rate { count, period }: Rate) -> Span {
        let Some(room) = count.checked_sub(self.current + 1) else {
            return self.at(self.began + period, period).admits_from(Rate { count, period });
        };
        if room >= self.previous {
            return self.began;
        }
        let left = u128::from(period.0) * u128::from(room) / u128::from(self.previous);
        self.began + (period - Span(left as u64))
    }
}

impl Rule for SlidingWindow {
    type State = History;

    fn check(&self, history: &History, now: Time, epoch: Epoch) -> Verdict {
        let free_at = if self.exact {
            let oldest =
                history.log.front().filter(|_| history.log.len() as u64 >= self.rate.count);
            oldest.map_or(now, |oldest| *oldest + self.rate.period)
        } else {
            epoch.time(history.counts.at(epoch.unix(now), self.rate.period).admits_from(self.rate))
        };
        Verdict::unless((free_at > now).then_some(free_at))
    }

    fn bytes(history: &History) -> usize {
        history.log.capacity() * size_of::<Time>()
    }

    fn charge(&self, history: &mut History, now: Time, epoch: Epoch) {
        if self.exact {
            while history.log.pop_front_if(|time| *time + self.rate.period <= now).is_some() {}
            history.log.push_back(now);
        } else {
            history.counts = history.counts.at(epoch.unix(now), self.rate.period);
            history.counts.current += 1;
        }
    }
}

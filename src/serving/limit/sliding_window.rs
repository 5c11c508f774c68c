//! A quota over the latest period: estimated from two windows of the clock, or from an exact log.

use std::collections::VecDeque;

use super::{Ask, Rule, Verdict};
use crate::cost::Cost;
use crate::keys::keys;
use crate::time::{Rate, Span, Time};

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
    log: VecDeque<Logged>,
    /// Of all that it has ever logged. It wraps, and only differences count.
    total: u64,
    counts: Counts,
}

/// A request's time, and the total before it.
pub(crate) type Logged = (Time, u64);

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    /// The Unix time at which the current window began.
    began: Span,
    current: Cost,
    previous: Cost,
}

impl Counts {
    fn at(self, unix: Span, period: Span) -> Self {
        match unix.floor_to(period) {
            began if began == self.began => self,
            began if began == self.began + period => {
                Self { began, previous: self.current, ..Self::default() }
            }
            began => Self { began, ..Self::default() },
        }
    }

    /// The first Unix time at which previous × (share of the window left) + current is within
    /// `most`.
    fn within_from(self, most: Cost, period: Span) -> Span {
        if self.current > most {
            return self.at(self.began + period, period).within_from(most, period);
        }
        let room = most - self.current;
        if room >= self.previous {
            return self.began;
        }
        let left = u128::from(period.0) * u128::from(room.0) / u128::from(self.previous.0);
        self.began + (period - Span(left as u64))
    }
}

impl Rule for SlidingWindow {
    type State = History;

    fn allowance(&self) -> Cost {
        Cost::whole(self.rate.count)
    }

    fn check(&self, history: &History, Ask { now, epoch, cost, .. }: Ask) -> Verdict {
        let (most, period) = (self.allowance() - cost, self.rate.period);
        let must_expire = |(_, before): &Logged| history.total.wrapping_sub(*before) > most.0;
        let free_at = if !self.exact {
            epoch.time(history.counts.at(epoch.unix(now), period).within_from(most, period))
        } else if history.log.front().is_some_and(must_expire) {
            history.log[history.log.partition_point(must_expire) - 1].0 + period
        } else {
            now
        };
        Verdict::unless((free_at > now).then_some(free_at))
    }

    fn bytes(history: &History) -> usize {
        history.log.capacity() * size_of::<Logged>()
    }

    fn charge(&self, history: &mut History, Ask { now, epoch, cost, .. }: Ask) {
        if self.exact {
            while history.log.pop_front_if(|(time, _)| *time + self.rate.period <= now).is_some() {}
            history.log.push_back((now, history.total));
            history.total = history.total.wrapping_add(cost.0);
        } else {
            history.counts = history.counts.at(epoch.unix(now), self.rate.period);
            history.counts.current = history.counts.current + cost;
        }
    }

    /// Where the way of counting changes, what counted until now is taken to have come now.
    fn take_over(&self, earlier: &Self, history: &mut History, ask: Ask) {
        let (unix, period) = (ask.epoch.unix(ask.now), earlier.rate.period);
        while history.log.pop_front_if(|(time, _)| *time + period <= ask.now).is_some() {}
        if self.exact == earlier.exact && (self.exact || self.rate.period == period) {
            return;
        }
        let Counts { began, current, previous } = history.counts.at(unix, period);
        let left = (began + period - unix).as_secs() / period.as_secs();
        let logged = history.log.front().map_or(0, |first| history.total.wrapping_sub(first.1));
        let cost = current + Cost::of(previous.number() * left) + Cost(logged);
        *history = History::default();
        self.charge(history, Ask { cost, ..ask });
    }
}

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

    /// Where the way of counting changes, it counts just what came within its own period.
    fn take_over(&self, earlier: &Self, history: &mut History, ask: Ask) {
        let (unix, period) = (ask.epoch.unix(ask.now), earlier.rate.period);
        while history.log.pop_front_if(|(time, _)| *time + period <= ask.now).is_some() {}
        if self.exact == earlier.exact && (self.exact || self.rate.period == period) {
            return;
        }
        let charges = std::mem::take(history).charges(period, ask.now - self.rate.period, ask);
        let period = self.rate.period;
        let recent = charges.into_iter().filter(|(time, _)| *time + period > ask.now);
        recent.for_each(|(now, cost)| self.charge(history, Ask { now, cost, ..ask }));
        // Of the window before, that was only the part which still counts.
        let counts = history.counts.at(unix, period);
        let left = (counts.began + period - unix).as_secs() / period.as_secs();
        history.counts = Counts { previous: Cost::of(counts.previous.number() / left), ..counts };
    }
}

impl History {
    /// In order of time. What a window has counted is taken to have come evenly, and matters
    /// only `since` then.
    fn charges(self, period: Span, since: Time, Ask { now, epoch, .. }: Ask) -> Vec<(Time, Cost)> {
        const MOST_PARTS: u64 = 100;
        let Counts { began, current, previous } = self.counts.at(epoch.unix(now), period);
        let [before, began] = [began - period, began].map(|unix| epoch.time(unix));
        let even = [(previous, before, began), (current, began, now)].into_iter().flat_map(
            |(cost, from, to)| {
                let gone = (since - from).as_secs() / (to - from).max(Span(1)).as_secs();
                let (cost, from) = (cost - Cost::of(cost.number() * gone), from.max(since));
                let parts = cost.0.div_ceil(Cost::ONE.0).min(MOST_PARTS);
                (0..parts).map(move |part| {
                    let time = from + (to - from).scaled((part as f64 + 0.5) / parts as f64);
                    (time, Cost(cost.0 / parts + u64::from(part < cost.0 % parts)))
                })
            },
        );
        let totals = self.log.iter().skip(1).map(|(_, before)| *before).chain([self.total]);
        let logged = self
            .log
            .iter()
            .zip(totals)
            .map(|(&(time, before), after)| (time, Cost(after.wrapping_sub(before))));
        even.chain(logged).collect()
    }
}

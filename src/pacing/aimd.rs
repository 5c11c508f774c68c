//! Additive increase, multiplicative decrease, of a rate.

use crate::keys::keys;
use crate::time::{Rate, Span, Time};

keys! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) struct Aimd {
        /// The rate never falls below this.
        pub(crate) min_rate: Rate = Rate.or("1/m"),
        /// A refusal or a timeout multiplies the rate by this.
        decrease: f64 = Share.or("50%"),
        /// Each `every` with neither adds this to the rate.
        increase: Rate = Rate.or("1/s"),
        /// The least time from one decrease to the next, and the calm that earns an increase.
        every: Span = Interval.or("1s"),
    }
}

/// The settings, with the rates in slots a second.
pub(super) struct Bounds {
    least: f64,
    most: f64,
    decrease: f64,
    increase: f64,
    every: Span,
}

impl Aimd {
    pub(super) fn under(self, most: Rate) -> Bounds {
        let [least, most, increase] = [self.min_rate, most, self.increase].map(Rate::per_second);
        Bounds {
            least: least.min(most),
            most,
            decrease: self.decrease,
            increase,
            every: self.every,
        }
    }
}

/// One rate. It rises by the clock, so it is worked out when it is asked for.
#[derive(Clone, Debug)]
pub(super) struct Sawtooth {
    /// As of the latest setback or increase.
    rate: f64,
    since: Time,
    next_cut: Time,
}

impl Sawtooth {
    pub(super) fn new(rate: f64, now: Time) -> Self {
        Self { rate, since: now, next_cut: now }
    }

    fn steps(&self, bounds: &Bounds, time: Time) -> f64 {
        ((time - self.since).0 / bounds.every.0) as f64
    }

    pub(super) fn rate(&self, bounds: &Bounds, time: Time) -> f64 {
        (self.rate.max(bounds.least) + self.steps(bounds, time) * bounds.increase).min(bounds.most)
    }

    /// The area under the rate up to that time: the steps below the most, and then the rest.
    pub(super) fn earned(&self, bounds: &Bounds, time: Time) -> f64 {
        let (first, every) = (self.rate(bounds, self.since), bounds.every.as_secs());
        let steps = self.steps(bounds, time).min(((bounds.most - first) / bounds.increase).ceil());
        let climbing = steps * every * (first + (steps - 1.0) * bounds.increase / 2.0);
        climbing + ((time - self.since).as_secs() - steps * every) * self.rate(bounds, time)
    }

    /// Takes in the increases so far, so that the sums stay small.
    pub(super) fn climb(&mut self, bounds: &Bounds, now: Time) {
        self.rate = self.rate(bounds, now);
        self.since = self.since + (now - self.since).floor_to(bounds.every);
    }

    /// A refusal or a timeout.
    pub(super) fn cut(&mut self, bounds: &Bounds, now: Time) {
        (self.rate, self.since) = (self.rate(bounds, now), now);
        if now >= self.next_cut {
            (self.rate, self.next_cut) = (self.rate * bounds.decrease, now + bounds.every);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_cut_once_in_a_while_and_climbs_back_by_steps() {
        let bounds =
            Bounds { least: 3.0, most: 10.0, decrease: 0.5, increase: 2.0, every: Span::SECOND };
        let (mut own, at) =
            (Sawtooth::new(10.0, Time::ZERO), |millis| Time::ZERO + Span::millis(millis));
        let rates = [0, 900, 1000].map(|millis| {
            own.cut(&bounds, at(millis));
            own.rate(&bounds, at(millis))
        });
        assert_eq!(rates, [5.0, 5.0, 3.0]);
        assert_eq!(
            [1999, 2000, 9000].map(|millis| own.rate(&bounds, at(millis))),
            [3.0, 5.0, 10.0]
        );
        assert_eq!(own.earned(&bounds, at(6500)), 3.0 + 5.0 + 7.0 + 9.0 + 15.0);
    }
}

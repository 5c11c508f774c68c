//! How many nodes a source's utilization calls for, by the rule of Kubernetes.

use std::collections::VecDeque;

use crate::keys::keys;
use crate::time::{Span, Time};

/// A utilization within this share of the target changes nothing.
const TOLERANCE: f64 = 0.1;
/// So that a utilization of exactly a bound is not taken for a hair more.
const ROUNDING: f64 = 1e-9;

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct NodeScaling {
        /// The fewest nodes.
        pub(crate) min: u32 = Count(1, MILLION).or("1"),
        /// The most.
        pub(crate) max: u32 = Count(1, MILLION).required(),
        /// The target. It wants the working nodes × their utilization since its last look / this,
        /// unless that is within 10% of the target.
        pub(crate) utilization: f64 = Share.required(),
        /// The time between its looks.
        pub(crate) every: Span = Interval.or("15s"),
        /// A new node works after this. Nodes that are starting are removed first.
        startup: Span = Duration.or("0s"),
        /// It shrinks only to the most that it has wanted within this long.
        down_after: Span = Duration.or("5m"),
    }
}

#[derive(Debug)]
pub(crate) struct NodeScaler {
    working: u32,
    /// When so many will work, soonest first.
    starting: VecDeque<(Time, u32)>,
    /// What it wanted and when: the most first, and then the most since each.
    wishes: VecDeque<(Time, u32)>,
}

impl NodeScaler {
    pub(crate) fn new(working: u32, now: Time) -> Self {
        Self { working, starting: VecDeque::new(), wishes: VecDeque::from([(now, working)]) }
    }

    pub(crate) fn working(&self) -> u32 {
        self.working
    }

    pub(crate) fn starting(&self) -> u32 {
        self.starting.iter().map(|(_, count)| count).sum()
    }

    pub(crate) fn look(&mut self, settings: &NodeScaling, utilization: f64, now: Time) {
        let (ratio, ordered) = (utilization / settings.utilization, self.working + self.starting());
        let wanted = match (ratio - 1.0).abs() <= TOLERANCE + ROUNDING {
            true => ordered,
            false => (f64::from(self.working) * ratio - ROUNDING).ceil() as u32,
        };
        while self.wishes.pop_back_if(|(_, earlier)| *earlier <= wanted).is_some() {}
        while self.wishes.pop_front_if(|(time, _)| *time + settings.down_after <= now).is_some() {}
        let most = self.wishes.front().map_or(0, |(_, most)| *most);
        self.wishes.push_back((now, wanted));
        let size = wanted.max(most.min(ordered)).max(settings.min).min(settings.max);
        if size > ordered {
            let ready = now + settings.startup;
            let place = self.starting.partition_point(|(time, _)| *time <= ready);
            self.starting.insert(place, (ready, size - ordered));
        }
        self.remove(ordered.saturating_sub(size));
    }

    fn remove(&mut self, mut surplus: u32) {
        while let Some((_, count)) = self.starting.pop_back_if(|(_, count)| *count <= surplus) {
            surplus -= count;
        }
        *self.starting.back_mut().map_or(&mut self.working, |(_, count)| count) -= surplus;
    }

    /// Puts to work those that have started. Gives when the next will have.
    pub(crate) fn start_work(&mut self, now: Time) -> Time {
        while let Some((_, count)) = self.starting.pop_front_if(|(ready, _)| *ready <= now) {
            self.working += count;
        }
        self.starting.front().map_or(Time::NEVER, |(ready, _)| *ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_orders_once_and_shrinks_to_the_most_that_it_lately_wanted() {
        let (every, startup, down_after) = (Span::secs(10), Span::secs(25), Span::secs(20));
        let settings = NodeScaling { min: 1, max: 9, utilization: 0.5, every, startup, down_after };
        let (mut scaler, mut now) = (NodeScaler::new(2, Time::ZERO), Time::ZERO);
        let sizes = [0.55, 1.0, 1.0, 0.75, 0.75, 0.25, 0.0, 0.0].map(|utilization| {
            now = now + every;
            scaler.start_work(now);
            scaler.look(&settings, utilization, now);
            (scaler.working(), scaler.starting())
        });
        assert_eq!(sizes, [(2, 0), (2, 2), (2, 2), (2, 2), (4, 2), (4, 2), (2, 0), (1, 0)]);
    }
}

//! When a source's version rises: by `publish_every`, and by `publish` events.

use std::collections::BTreeSet;

use super::{Effect, Plan, Target};
use crate::ids::{FleetId, SourceId};
use crate::time::{Span, Time};

#[derive(Clone, Debug, Default)]
pub(crate) struct Publications(Vec<Series>);

#[derive(Clone, Copy, Debug)]
struct Series {
    first: Time,
    every: Span,
    until: Time,
}

impl Series {
    fn count_by(self, time: Time) -> u64 {
        let last = time.min(self.until - Span(1));
        if last < self.first { 0 } else { (last - self.first).0 / self.every.0 + 1 }
    }

    /// From 0.
    fn nth(self, number: u64) -> Time {
        Some(self.first + self.every.times(number))
            .filter(|it| *it < self.until)
            .unwrap_or(Time::NEVER)
    }
}

impl Plan {
    /// The versions that a fleet fetches from a source. Until that publishes one itself, it holds those
    /// of the streams that send the fleet there.
    pub(crate) fn versions(&self, fleet: FleetId, source: SourceId) -> Publications {
        let fetchers = self.controllers.entries();
        let fetchers = fetchers
            .filter(|(_, own)| own.fleet == fleet && own.call.target == Target::Source(source));
        let streams = fetchers.flat_map(|(id, _)| self.triggers(id));
        let announcers: BTreeSet<_> = streams
            .filter_map(|it| if let Target::Source(id) = it.call.target { Some(id) } else { None })
            .collect();
        let (own, first) = (&self.publications[source].0, self.publications[source].time_of(1));
        let announced = announcers.into_iter().flat_map(|id| &self.publications[id].0);
        let announced = announced.filter(|it| it.first < first);
        let announced = announced.map(|it| Series { until: it.until.min(first), ..*it });
        Publications(own.iter().copied().chain(announced).collect())
    }
}

impl Publications {
    pub(super) fn of(plan: &Plan, id: SourceId) -> Self {
        let mut periods: Vec<_> =
            plan.timeline().map(|(from, own)| (from, own.sources[id].publish_every)).collect();
        periods.dedup_by_key(|(_, every)| *every);
        let ends = periods.iter().skip(1).map(|(from, _)| *from).chain([Time::NEVER]);
        let periodic = periods.iter().zip(ends).filter_map(|(&(from, every), until)| {
            let every = every?;
            Some(Series {
                first: Time::ZERO + from.elapsed().ceil_to(every).max(every),
                every,
                until,
            })
        });
        let events = plan.events_of(Target::Source(id));
        let events =
            events.filter(|event| matches!(event.effect, Effect::Publish)).map(|event| Series {
                first: Time::ZERO + event.at,
                every: event.every.unwrap_or(Span::FOREVER),
                until: Time::NEVER,
            });
        Self(periodic.chain(events).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The version at that time. Version 0 is there from the start.
    pub(crate) fn version_at(&self, time: Time) -> u64 {
        self.0.iter().map(|series| series.count_by(time)).sum()
    }

    pub(crate) fn next_after(&self, time: Time) -> Time {
        self.0.iter().map(|series| series.nth(series.count_by(time))).min().unwrap_or(Time::NEVER)
    }

    /// When a version from 1 up appears.
    pub(crate) fn time_of(&self, version: u64) -> Time {
        let alone = self.0.iter().map(|series| series.nth(version - 1)).min();
        // No one series gets there sooner than all together do.
        let (mut early, mut late) = (0, alone.unwrap_or(Time::NEVER).0);
        while early < late && self.0.len() > 1 {
            let middle = early.midpoint(late);
            match self.version_at(Time(middle)) >= version {
                true => late = middle,
                false => early = middle + 1,
            }
        }
        Time(late)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_that_interleave_count_in_order_of_time() {
        let series = |first, every, until| Series {
            first: Time(first),
            every: Span(every),
            until: Time(until),
        };
        let all = Publications(vec![series(10, 10, 30), series(15, u64::MAX, u64::MAX)]);
        assert_eq!([1, 2, 3, 4].map(|version| all.time_of(version).0), [10, 15, 20, u64::MAX]);
        assert_eq!([9, 10, 15, 99].map(|time| all.version_at(Time(time))), [0, 1, 2, 3]);
        assert_eq!([0, 10, 20].map(|time| all.next_after(Time(time)).0), [10, 15, u64::MAX]);
    }
}

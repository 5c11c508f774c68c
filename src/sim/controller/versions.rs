//! Which version of a source each instance of a fleet has fetched, by any of its controllers.

use crate::metrics::Histogram;
use crate::scenario::{Controller, Model, Target};
use crate::time::{Span, Time};

pub(in crate::sim) struct Versions {
    pub(in crate::sim) fleet: usize,
    source: usize,
    every: Span,
    warmup: Time,
    /// The oldest version that each instance lacks. Version 0 is there from the start.
    wanted: Vec<u64>,
    pub(in crate::sim) lag: Histogram,
}

impl Versions {
    /// The fleets and sources between which versions make a difference.
    pub(in crate::sim) fn needed(model: &Model) -> impl Iterator<Item = (usize, usize)> {
        let pairs =
            model.controllers.iter().filter(|own| !own.schedule.is_stream()).filter_map(|own| {
                let Target::Source(index) = own.policy.target else { return None };
                let source = &model.sources[index];
                let matters = source.publish_every.is_some()
                    || source.limits.iter().any(|limit| limit.free_unchanged)
                    || own.requests_on_change != Some(own.requests);
                matters.then_some((own.fleet, index))
            });
        pairs.collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    pub(in crate::sim) fn all(model: &Model) -> Vec<Self> {
        let new = |(fleet, source): (usize, usize)| Self {
            fleet,
            source,
            every: model.sources[source].publish_every.unwrap_or(Span::FOREVER),
            warmup: Time::ZERO + model.warmup,
            wanted: vec![model.fleets[fleet].running.into(); model.fleets[fleet].size as usize],
            lag: Histogram::default(),
        };
        Self::needed(model).map(new).collect()
    }

    pub(super) fn are_of(&self, controller: &Controller) -> bool {
        controller.fleet == self.fleet && controller.policy.target == Target::Source(self.source)
    }

    pub(in crate::sim) fn current(&self, now: Time) -> u64 {
        now.0 / self.every.0
    }

    pub(in crate::sim) fn lacks(&self, instance: u32, version: u64) -> bool {
        self.wanted[instance as usize] <= version
    }

    /// The lag runs from the oldest publication that it lacked, or from a later cold boot.
    #[cold]
    pub(in crate::sim) fn fetch(
        &mut self,
        instance: u32,
        version: u64,
        now: Time,
        boot: impl FnOnce() -> Time,
    ) {
        let wanted = &mut self.wanted[instance as usize];
        if version >= (*wanted).max(1) && now >= self.warmup {
            let published = Time::ZERO + self.every.times((*wanted).max(1));
            let since = if *wanted == 0 { published.max(boot()) } else { published };
            if since <= now {
                self.lag.record(now - since);
            }
        }
        *wanted = (*wanted).max(version + 1);
    }

    pub(super) fn forget(&mut self, instance: u32) {
        self.wanted[instance as usize] = 0;
    }
}

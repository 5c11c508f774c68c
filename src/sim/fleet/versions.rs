//! Which version of a source each instance of a fleet has fetched, by any of its controllers.

use rustc_hash::FxHashMap;

use super::Hosts;
use crate::ids::{FleetId, SourceId};
use crate::metrics::Censored;
use crate::scenario::{Controller, Plan, Publications, Target};
use crate::time::Time;

pub(super) struct Versions {
    pub(super) fleet: FleetId,
    source: SourceId,
    pub(super) publications: Publications,
    warmup: Time,
    /// The oldest version that each instance lacks. Version 0 is there from the start.
    wanted: Vec<u64>,
    /// For those that a restart left with no version: since when they have been behind.
    cold_since: FxHashMap<u32, Time>,
    end: Time,
    pub(super) lag: Censored,
}

impl Versions {
    /// An instance that is down with no data stays down until a later `boot`.
    pub(super) fn put_off_boot(&mut self, instance: u32, now: Time, boot: Time) {
        let since = self.cold_since.get_mut(&instance).filter(|since| **since > now);
        since.into_iter().for_each(|since| *since = boot);
    }

    /// The fleets and sources between which versions make a difference.
    pub(super) fn needed(plan: &Plan) -> impl Iterator<Item = (FleetId, SourceId)> {
        let fetchers = plan.controllers.entries().filter(|(_, own)| !own.schedule.is_stream());
        let pairs = fetchers.filter_map(|(id, own)| {
            let Target::Source(source) = own.call.target else { return None };
            let minds = |own: &Controller| {
                own.requests_on_change != Some(own.requests)
                    || own.request_cost_on_change.is_some()
                    || own.long_poll.is_some()
            };
            let matters = !plan.versions(own.fleet, source).is_empty()
                || plan
                    .ever_source(source)
                    .flat_map(|it| &it.limits)
                    .any(|limit| limit.free_unchanged)
                || plan.ever_controller(id).any(minds);
            matters.then_some((own.fleet, source))
        });
        pairs.collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    pub(super) fn all(plan: &Plan) -> Vec<Self> {
        let new = |(fleet, source): (FleetId, SourceId)| Self {
            fleet,
            source,
            publications: plan.versions(fleet, source),
            warmup: Time::ZERO + plan.warmup,
            wanted: vec![plan.fleets[fleet].running.into(); plan.fleets[fleet].size as usize],
            cold_since: FxHashMap::default(),
            end: Time::ZERO + plan.duration,
            lag: Censored::default(),
        };
        Self::needed(plan).map(new).collect()
    }

    pub(super) fn are_of(&self, controller: &Controller) -> bool {
        controller.fleet == self.fleet && controller.call.target == Target::Source(self.source)
    }

    pub(super) fn current(&self, now: Time) -> u64 {
        self.publications.version_at(now)
    }

    pub(super) fn lacks(&self, instance: u32, version: u64) -> bool {
        self.wanted[instance as usize] <= version
    }

    /// The oldest publication that it lacks, or its later cold boot.
    fn behind_since(&self, instance: u32, first_boot: impl FnOnce() -> Time) -> Time {
        let wanted = self.wanted[instance as usize];
        let published = self.publications.time_of(wanted.max(1));
        let cold = || self.cold_since.get(&instance).copied().unwrap_or_else(first_boot);
        if wanted == 0 { published.max(cold()) } else { published }
    }

    /// At the end of the run, it counts as far as it has come.
    #[cold]
    pub(super) fn fetch(&mut self, instance: u32, version: u64, now: Time, hosts: &Hosts) {
        if version >= self.wanted[instance as usize].max(1) && now >= self.warmup {
            let since = self.behind_since(instance, || hosts.first_boot(instance));
            let Censored { ended, running, .. } = &mut self.lag;
            if since <= now {
                if now < self.end { ended } else { running }.record(now - since);
            }
        }
        let wanted = &mut self.wanted[instance as usize];
        *wanted = (*wanted).max(version + 1);
    }

    /// A restart loses its version, but not the time that it has been behind.
    pub(super) fn forget(&mut self, instance: u32, now: Time, boot: Time, first_boot: Time) {
        let since = self.behind_since(instance, || first_boot);
        self.cold_since.insert(instance, if since <= now { since } else { boot });
        self.wanted[instance as usize] = 0;
    }
}

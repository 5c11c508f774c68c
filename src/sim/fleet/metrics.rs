//! The metrics that are taken over a fleet's instances.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::Fleets;
use super::instance::{Flag, Instance};
use crate::height::Height;
use crate::ids::ControllerId;
use crate::metrics::{Censored, FleetMetrics, InstanceRow, Reading, WorkMetrics, ratio};
use crate::scenario::{Fleet, Group, Target};
use crate::sim::request::Origin;
use crate::time::{Span, Time};

const WORST_INSTANCES: usize = 1000;

/// How many have each count, in rising order of the count.
fn frequencies(counts: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
    let (mut small, mut large) = ([0; 256], BTreeMap::new());
    for count in counts {
        *small.get_mut(count as usize).unwrap_or_else(|| large.entry(count).or_default()) += 1;
    }
    (0..).zip(small).filter(|(_, times)| *times > 0).chain(large).collect()
}

impl Fleets {
    /// The run ends. An instance that still waits for a success or a version counts with its wait
    /// so far.
    pub(in crate::sim) fn close(&mut self) {
        let end = self.end;
        for controller in self.controllers.iter_mut() {
            let (hosts, Censored { ended, running, .. }) =
                (&self.hosts[controller.settings.fleet], &mut controller.staleness);
            for (instance, index) in controller.instances.iter_mut().zip(0..) {
                let earlier = instance.longest_gap;
                controller.freshness.close_gap((instance, index), end, || hosts.first_boot(index));
                let longest = instance.longest_gap;
                if instance.has_booted(end) {
                    if longest > earlier { &mut *running } else { &mut *ended }.record(longest);
                }
            }
        }
        for versions in &mut self.versions {
            let (hosts, last) = (&self.hosts[versions.fleet], versions.current(end - Span(1)));
            for index in 0..hosts.settings().size {
                versions.fetch(index, last, end, hosts);
            }
        }
    }

    pub(in crate::sim) fn metrics(&self, id: ControllerId) -> FleetMetrics {
        let controller = &self.controllers[id];
        let instances = || controller.instances.iter();
        let starved = instances().filter(|instance| {
            instance.is(Flag::Failed) && !instance.is(Flag::Succeeded) && !instance.is(Flag::Open)
        });
        let any_success = instances().any(|instance| instance.is(Flag::Succeeded));
        let first_success = controller.freshness.first_success.so_far(0.99);
        let hosts = &self.hosts[controller.settings.fleet];
        let Fleet { size, boot_at, boot_over, .. } = *hosts.settings();
        let is_booting = Time::ZERO + boot_at + boot_over >= self.end
            && (0..size).any(|index| hosts.first_boot(index) >= self.end);
        let lag =
            |quantile| controller.versions.map(|it| self.versions[it].lag.in_the_end(quantile));
        FleetMetrics {
            first_success_p99_s: Reading::at_least_if(
                first_success.is_cut_off || is_booting,
                first_success.value.filter(|_| any_success),
            ),
            staleness_max_s: controller.staleness.so_far(1.0),
            staleness_p99_s: controller.staleness.so_far(0.99),
            starved: Reading::at_least_if(is_booting, Some(starved.count() as f64)),
            version_lag_p99_s: lag(0.99).unwrap_or_default(),
            version_lag_max_s: lag(1.0).unwrap_or_default(),
            refusals_top_1pct: share_of_unluckiest(&controller.instances).into(),
            version_lag_mean_s: controller
                .versions
                .map(|it| self.versions[it].lag.mean_in_the_end())
                .unwrap_or_default(),
            version_lag_p50_s: lag(0.5).unwrap_or_default(),
        }
    }

    /// Empty with neither a batch nor buffers.
    pub(in crate::sim) fn work_metrics(&self, id: ControllerId) -> WorkMetrics {
        self.controllers[id].jobs.as_ref().map(|jobs| jobs.metrics()).unwrap_or_default()
    }

    /// By row, the jobs left and those dropped; none with neither a batch nor buffers.
    pub(in crate::sim) fn work_series(&self, id: ControllerId) -> &[(u64, u64)] {
        self.controllers[id].jobs.as_ref().map_or(&[], |jobs| jobs.series())
    }

    /// How many wait in its buffers, and the most that have.
    pub(in crate::sim) fn buffered(&mut self, id: ControllerId) -> Height {
        self.controllers[id].jobs.as_mut().map(|jobs| jobs.backlog()).unwrap_or_default()
    }

    /// When the ticks came that wait in its buffers.
    pub(in crate::sim) fn buffered_since(&self, id: ControllerId) -> impl Iterator<Item = Time> {
        let controller = &self.controllers[id];
        // A pause with no end would keep it for any length of run.
        let resumes = |index| self.hosts[controller.settings.fleet].resumes(index) != Time::NEVER;
        controller.jobs.iter().flat_map(move |jobs| jobs.waiting_since(resumes))
    }

    /// Whether an instance has yet to start up, or to end its cycle.
    pub(in crate::sim) fn has_unsettled_instances(&self, id: ControllerId) -> bool {
        self.controllers[id].instances.iter().any(|it| !it.is(Flag::Ready) || it.is(Flag::Busy))
    }

    /// Whether a row of its log falls after the end of the run.
    pub(in crate::sim) fn has_rows_left(&self, id: ControllerId) -> bool {
        self.controllers[id].processes.has_rows_left(self.end)
    }

    /// How many senders sent a target each number of requests. `indirect` has, by sender, those
    /// that no instance's own count holds.
    pub(in crate::sim) fn senders(
        &self,
        target: Target,
        mut indirect: FxHashMap<u64, u64>,
    ) -> Vec<(u64, u64)> {
        let mut senders = Vec::new();
        for (fleet, hosts) in self.hosts.entries() {
            let own = self
                .controllers
                .iter()
                .filter(|it| it.settings.fleet == fleet && it.settings.call.target == target);
            let own: Vec<&[Instance]> = own.map(|it| &it.instances[..]).collect();
            let sent = |index: u32| {
                let direct =
                    own.iter().map(|instances| u64::from(instances[index as usize].requests));
                let number = Origin::new(None, Group::Fleet(fleet), index).number();
                let other = if indirect.is_empty() { None } else { indirect.remove(&number) };
                direct.chain(other).sum()
            };
            senders.extend(frequencies(
                (0..if own.is_empty() { 0 } else { hosts.settings().size }).map(sent),
            ));
        }
        senders.extend(frequencies(indirect.into_values()));
        senders
    }

    /// How many are stale at the end of each row; none if nothing can go stale.
    pub(in crate::sim) fn stale_counts(&self, id: ControllerId) -> impl Iterator<Item = u64> {
        self.controllers[id].freshness.stale_counts()
    }

    pub(in crate::sim) fn phases(&self, id: ControllerId) -> Vec<u64> {
        self.controllers[id].phases.clone()
    }

    /// Most refused first, then most stale.
    pub(in crate::sim) fn worst_instances(&self, id: ControllerId) -> Vec<InstanceRow> {
        let (controller, mut worst) = (&self.controllers[id], BinaryHeap::new());
        for (instance, index) in controller.instances.iter().zip(0u32..) {
            let rank = (Reverse(instance.refused), Reverse(instance.longest_gap), index);
            if worst.len() < WORST_INSTANCES {
                worst.push(rank);
            } else if let Some(mut mildest) = worst.peek_mut().filter(|mildest| rank < **mildest) {
                *mildest = rank;
            }
        }
        let hosts = &self.hosts[controller.settings.fleet];
        let row = |(Reverse(refused), Reverse(gap), index): (Reverse<u32>, Reverse<Span>, u32)| {
            InstanceRow {
                name: hosts.with_name(index, str::to_owned),
                key: hosts.settings().roster.key_name(index),
                phase_ns: controller.phase(index, hosts).map(|phase| phase.0),
                requests: controller.instances[index as usize].requests.into(),
                refused: refused.into(),
                staleness_s: gap.as_secs(),
                number: index + 1,
            }
        };
        worst.into_sorted_vec().into_iter().map(row).collect()
    }
}

fn share_of_unluckiest(instances: &[Instance]) -> Option<f64> {
    let (mut places, mut theirs, mut all) = (instances.len().div_ceil(100) as u64, 0, 0);
    for (refused, times) in
        frequencies(instances.iter().map(|instance| instance.refused.into())).into_iter().rev()
    {
        theirs += refused * times.min(places);
        all += refused * times;
        places = places.saturating_sub(times);
    }
    ratio(theirs, all)
}

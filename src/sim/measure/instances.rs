//! The metrics that are taken over a fleet's instances.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::metrics::{Censored, FleetMetrics, InstanceRow, Reading, chance_of_collision, ratio};
use crate::scenario::{Group, Schedule, Target};
use crate::sim::World;
use crate::sim::call::Member;
use crate::sim::controller::{Flag, Instance};
use crate::time::Span;

const WORST_INSTANCES: usize = 1000;

/// How many have each count, in rising order of the count.
fn frequencies(counts: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
    let (mut small, mut large) = ([0; 256], BTreeMap::new());
    for count in counts {
        *small.get_mut(count as usize).unwrap_or_else(|| large.entry(count).or_default()) += 1;
    }
    (0..).zip(small).filter(|(_, times)| *times > 0).chain(large).collect()
}

impl World<'_> {
    /// An instance that still waits for a success or a version counts with its wait so far.
    pub(super) fn close_instances(&mut self) {
        let now = self.now;
        for state in &mut self.controllers {
            let fleet = &self.fleets[state.spec.fleet];
            let mut staleness = Censored::default();
            for (instance, index) in state.instances.iter_mut().zip(0..) {
                let longest = instance.longest_gap;
                state.freshness.close_gap((instance, index), now, || fleet.first_boot(index));
                if instance.has_booted(now) {
                    let Censored { ended, running } = &mut staleness;
                    if { instance.longest_gap } > longest { running } else { ended }
                        .record(instance.longest_gap);
                }
            }
            state.staleness = staleness;
        }
        for versions in &mut self.versions {
            let (fleet, last) = (&self.fleets[versions.fleet], versions.current(now - Span(1)));
            (0..fleet.spec.size)
                .for_each(|index| versions.fetch(index, last, now, || fleet.first_boot(index)));
        }
    }

    pub(super) fn fleet_metrics(&self, controller: usize) -> FleetMetrics {
        let state = &self.controllers[controller];
        let instances = || state.instances.iter();
        let starved = instances().filter(|instance| {
            instance.is(Flag::Failed) && !instance.is(Flag::Succeeded) && !instance.is(Flag::Open)
        });
        let any_success = instances().any(|instance| instance.is(Flag::Succeeded));
        let lag = |quantile| {
            state.versions.map(|at| self.versions[at].lag.so_far(quantile)).unwrap_or_default()
        };
        let first_success = state.freshness.first_success.so_far(0.99);
        FleetMetrics {
            first_success_p99_s: Reading {
                value: first_success.value.filter(|_| any_success),
                ..first_success
            },
            staleness_max_s: state.staleness.so_far(1.0),
            staleness_p99_s: state.staleness.so_far(0.99),
            starved: (starved.count() as u64).into(),
            version_lag_p99_s: lag(0.99),
            version_lag_max_s: lag(1.0),
            refusals_top_1pct: share_of_unluckiest(&state.instances).into(),
        }
    }

    /// Whether a schedule that comes to an end has not come to it.
    pub(super) fn has_work_left(&self, caller: usize) -> bool {
        let Some(state) = self.controllers.get(caller) else { return false };
        let is_running = self.callers[caller].tallies[0].latency.running.count() > 0;
        match state.spec.schedule {
            Schedule::Once => {
                is_running
                    || state.instances.iter().any(|it| !it.is(Flag::Ready) || it.is(Flag::Busy))
            }
            Schedule::Replay { .. } => is_running,
            _ => false,
        }
    }

    /// An instance cannot collide with itself, so each request faces only the others' requests.
    pub(super) fn random_collision_rate(&self, source: usize, requests: u64) -> Option<f64> {
        let indirect = &self.sources[source].indirect;
        let mut leftover = indirect.clone();
        let mut senders = Vec::new();
        for (fleet, spec) in self.model.fleets.iter().enumerate() {
            let own = self.controllers.iter().filter(|own| {
                own.spec.fleet == fleet && own.spec.policy.target == Target::Source(source)
            });
            let own: Vec<&[Instance]> = own.map(|own| &own.instances[..]).collect();
            let caller = self.callers.iter().find(|caller| caller.group == Group::Fleet(fleet));
            let sent = |index: u32| {
                let direct: u64 =
                    own.iter().map(|instances| u64::from(instances[index as usize].requests)).sum();
                let other = if leftover.is_empty() {
                    None
                } else {
                    caller.and_then(|caller| leftover.remove(&caller.sender(index)))
                };
                direct + other.unwrap_or(0)
            };
            senders.extend(frequencies((0..if own.is_empty() { 0 } else { spec.size }).map(sent)));
        }
        senders.extend(frequencies(leftover.into_values()));
        let (window, span) = (self.model.collision_window, self.steps.measured());
        let colliding = |(sent, times): (u64, u64)| {
            (sent * times) as f64 * chance_of_collision(requests - sent, window, span)
        };
        (requests > 0).then(|| senders.into_iter().map(colliding).sum::<f64>() / requests as f64)
    }

    /// Most refused first, then most stale.
    pub(super) fn worst_instances(&mut self, controller: usize) -> Vec<InstanceRow> {
        let mut worst = BinaryHeap::new();
        for (instance, index) in self.controllers[controller].instances.iter().zip(0u32..) {
            let rank = (Reverse(instance.refused), Reverse(instance.longest_gap), index);
            if worst.len() < WORST_INSTANCES {
                worst.push(rank);
            } else if let Some(mut mildest) = worst.peek_mut().filter(|mildest| rank < **mildest) {
                *mildest = rank;
            }
        }
        let row = |(Reverse(refused), Reverse(gap), index): (Reverse<u32>, Reverse<Span>, u32)| {
            let (who, mut name) = (Member::new(controller, index), String::new());
            let fleet = &self.fleets[self.model.controllers[controller].fleet];
            fleet.name(index, &mut name);
            InstanceRow {
                name,
                key: fleet.spec.roster.key_name(index),
                phase_ns: self.phase(who).map(|phase| phase.0),
                requests: self.instance(who).requests.into(),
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

//! What clients can see of a run, whether it is real or simulated.

use std::collections::VecDeque;

use crate::experiment::Runner;
use crate::experiment::profile::{Outline, Profile, Stretches};
use crate::metrics::{MetricId, MetricKind, Owner, Role};
use crate::outcome::Failure;
use crate::pacing;
use crate::results::VariantResults;
use crate::scenario::{Error, Plan, Variant};
use crate::sim::{Fate, Happening, Note};
use crate::time::{Span, Time};

/// The requests of the last second.
#[derive(Default)]
pub(super) struct LastSecond(VecDeque<Time>);

impl LastSecond {
    /// Gives how many there are with this one.
    pub(super) fn add(&mut self, now: Time) -> u64 {
        while self.0.pop_front_if(|sent| *sent + Span::SECOND <= now).is_some() {}
        self.0.push_back(now);
        self.0.len() as u64
    }
}

/// Of all controllers together. Its counts include the warm-up, since a real server gets that too.
pub(super) struct Watcher {
    profile: Profile,
    last_second: LastSecond,
    requests: u64,
    peak: u64,
}

impl Watcher {
    pub(super) fn new(plan: &Plan) -> Self {
        let stretches = Stretches::new(
            Time::ZERO + plan.warmup,
            Time::ZERO + plan.duration,
            plan.work().requests as usize,
        );
        Self {
            profile: Profile::new(stretches),
            last_second: LastSecond::default(),
            requests: 0,
            peak: 0,
        }
    }

    pub(super) fn note(&mut self, Note { now, what, .. }: Note<'_>) {
        match what {
            Happening::Cycle(_, pacing::Note::Sends { .. }) => {
                self.profile.count_request(now);
                (self.requests, self.peak) =
                    (self.requests + 1, self.peak.max(self.last_second.add(now)));
            }
            Happening::Cycle(_, pacing::Note::Hears { outcome, sent, .. }) => {
                let fate = match outcome.failure {
                    None => Fate::Served,
                    Some(Failure::Refused) => Fate::Refused,
                    Some(_) => Fate::Error,
                };
                self.profile.count_answer(sent, fate, Some(now - sent));
            }
            _ => {}
        }
    }

    pub(super) fn outline(&self) -> Outline {
        self.profile.outline()
    }
}

/// What the simulator expects the fleets to send.
pub(crate) struct Forecast {
    /// A mean over replications.
    pub(crate) requests: u64,
    /// In the busiest second of any.
    pub(crate) peak: u64,
    pub(super) outlines: Vec<Outline>,
}

impl Forecast {
    pub(crate) fn of(runner: &Runner<'_>, variant: &Variant) -> Result<Self, Error> {
        let runs = runner.sample(variant, |replication| {
            let mut watcher = Watcher::new(&variant.plan);
            runner.trace(variant, replication, &mut |note| {
                watcher.note(note);
                true
            })?;
            Ok((watcher.requests, watcher.peak, watcher.outline()))
        })?;
        Ok(Self {
            requests: runs.iter().map(|run| run.0).sum::<u64>() / runs.len() as u64,
            peak: runs.iter().map(|run| run.1).max().unwrap_or(0),
            outlines: runs.into_iter().map(|run| run.2).collect(),
        })
    }
}

/// Empties what only the servers could know, and drops the checks on it.
pub(super) fn keep_what_clients_see(live: &mut VariantResults, plan: &Plan) {
    use MetricKind::*;
    let is_called =
        |source: &str| plan.controllers.iter().any(|own| plan.name(own.call.target) == source);
    let is_seen = |MetricId { owner, kind }: &MetricId| match owner {
        Owner::Source(name) => {
            let counts = matches!(
                kind,
                Requests | Retries | Backups | Served | Refused | Errors | Unanswered | RefusalRate
            );
            let times = matches!(
                kind,
                MeanRps
                    | PeakRps
                    | PeakRpm
                    | PeakIn(_)
                    | PeakAt
                    | CollisionRate
                    | CollisionRateRandom
            );
            is_called(name)
                && (counts
                    || times
                    || matches!(kind, TotalCost | CostServed | PeakCost1s | PeakCost1m))
        }
        Owner::Controller(_) => {
            !matches!(kind, VersionLagMean | VersionLagP50 | VersionLagP99 | VersionLagMax)
        }
        Owner::EventSource { source, .. } => is_called(source),
        owner => owner.role() == Role::Event,
    };
    live.checks.retain(|check| is_seen(&check.metric));
    for run in &mut live.replications {
        run.cut_off.retain(|place| is_seen(&live.metrics[*place]));
        run.lowest.retain(|(place, _)| is_seen(&live.metrics[*place]));
        run.values
            .iter_mut()
            .zip(live.metrics.iter())
            .for_each(|(value, metric)| *value = value.filter(|_| is_seen(metric)));
    }
    if let Some(detail) = &mut live.detail {
        detail.is_live = true;
        detail.queues.clear();
        detail.sources.retain(|source| is_called(&source.name));
        detail.callers.retain(|caller| caller.owner.role() == Role::Controller);
    }
}

//! Turns a run's rows into the series that are stored and drawn.

use crate::metrics::*;
use crate::scenario::{Calling, Source, Target, applies};
use crate::sim::World;
use crate::time::Span;

impl World<'_> {
    pub(super) fn detail(&mut self, replication: u32) -> Detail {
        let model = self.model;
        let event = |event: &crate::scenario::Event| EventDetail {
            name: event.name.clone(),
            kind: event.kind().to_owned(),
            at_s: event.at.as_secs(),
            lasts_s: event.length().map(Span::as_secs),
            every_s: event.every.map(Span::as_secs),
        };
        Detail {
            replication,
            duration_s: model.duration.as_secs(),
            warmup_s: model.warmup.as_secs(),
            step_s: model.resolution.as_secs(),
            collision_window_s: model.collision_window.as_secs(),
            sources: model
                .sources
                .iter()
                .enumerate()
                .map(|(at, spec)| self.source_detail(at, spec))
                .collect(),
            callers: model
                .callers()
                .enumerate()
                .map(|(at, calling)| self.caller_detail(at, calling))
                .collect(),
            queues: (0..self.queues.len()).map(|queue| self.queue_detail(queue)).collect(),
            events: model.events.iter().map(event).collect(),
        }
    }

    /// The measured rows, each with its time.
    fn timed<T>(&self, rows: impl IntoIterator<Item = T>, at: impl Fn(f64, T) -> T) -> Vec<T> {
        self.steps
            .starts()
            .zip(rows.into_iter().skip(1))
            .map(|(time_s, row)| at(time_s, row))
            .collect()
    }

    fn source_detail(&mut self, index: usize, spec: &Source) -> SourceDetail {
        let steps = std::mem::take(&mut self.sources[index].steps);
        let clients = self.model.clients(Target::Source(index));
        let limits = spec.limits.iter().map(|limit| {
            let bounds_all =
                !limit.free_unchanged && clients.iter().all(|group| applies(limit, *group));
            let allowances = self.model.allowances(index, limit) as f64;
            let rps =
                limit.kind.rate().filter(|_| bounds_all).map(|rate| rate.per_second() * allowances);
            LimitDetail { name: limit.name.clone(), rule: limit.in_words(), rps }
        });
        SourceDetail {
            name: spec.name.clone(),
            limits: limits.collect(),
            has_workers: self.model.has_workers(index),
            has_health: spec.health.is_some(),
            steps: self.timed(steps, |time_s, step| SourceStep { time_s, ..step }),
        }
    }

    fn caller_detail(&mut self, index: usize, calling: Calling<'_>) -> CallerDetail {
        let caller = &self.callers[index];
        let latency =
            Censored::merged(caller.tallies.iter().map(|tally| &tally.latency)).ended.curve();
        let mut steps: Vec<_> =
            caller.rows().filter_map(|row| row.iter().cloned().reduce(added)).collect();
        let state = self.controllers.get(index);
        let stale = state.into_iter().flat_map(|state| state.freshness.stale_counts());
        let goes_stale =
            steps.iter_mut().zip(stale).map(|(step, stale)| step.stale = stale).count() > 0;
        let schedule = calling.controller.map(|controller| controller.schedule);
        CallerDetail {
            prefix: self.model.caller_path(calling),
            target: self.model.name(calling.policy.target).to_owned(),
            size: self.model.size(calling.group).into(),
            is_stream: schedule.is_some_and(|schedule| schedule.is_stream()),
            goes_stale,
            stale_after_s: calling.controller.and_then(|own| own.stale_after).map(Span::as_secs),
            breakers: self.callers[index].breakers.as_ref().map_or(0, |breakers| breakers.count()),
            interval_s: schedule.and_then(|schedule| schedule.interval()).map(Span::as_secs),
            phases: state.map(|state| state.phases.clone()).unwrap_or_default(),
            latency,
            steps: self.timed(steps, |time_s, step| CallerStep { time_s, ..step }),
            worst_instances: schedule.map(|_| self.worst_instances(index)).unwrap_or_default(),
        }
    }

    fn queue_detail(&self, index: usize) -> QueueDetail {
        let queue = &self.queues[index];
        let priorities = queue.classes.iter().map(|class| PriorityDetail {
            priority: class.priority,
            steps: self
                .timed(class.steps.iter().cloned(), |time_s, step| QueueStep { time_s, ..step }),
        });
        QueueDetail {
            name: self.model.queues[index].name.clone(),
            priorities: priorities.collect(),
            consumers: queue.consumer_counts[1..].to_vec(),
        }
    }
}

/// Only the first of a caller's tallies holds the states of its breakers.
fn added(first: CallerStep, other: CallerStep) -> CallerStep {
    CallerStep {
        cycles: first.cycles + other.cycles,
        succeeded: first.succeeded + other.succeeded,
        failed: first.failed + other.failed,
        fallbacks: first.fallbacks + other.fallbacks,
        attempts: first.attempts + other.attempts,
        timeouts: first.timeouts + other.timeouts,
        short_circuited: first.short_circuited + other.short_circuited,
        breaker_opens: first.breaker_opens + other.breaker_opens,
        ..first
    }
}

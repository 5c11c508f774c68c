//! Reads a finished run: its metrics, and for the one that is drawn, its detail.

mod detail;
mod instances;

use super::call::Caller;
use super::queue::{Class, State};
use super::{Run, World};
use crate::metrics::*;
use crate::scenario::Section;
use crate::time::Span;

type Values = Vec<Option<f64>>;

fn count(number: u64) -> Option<f64> {
    Some(number as f64)
}

/// Over the measured rows.
fn sum<T>(steps: &[T], cell: impl Fn(&T) -> u64) -> u64 {
    steps[1..].iter().map(cell).sum()
}

fn merged<'a>(histograms: impl Iterator<Item = &'a Histogram>) -> Histogram {
    histograms.fold(Histogram::default(), |mut all, one| {
        all.absorb(one);
        all
    })
}

/// All of them, or the one at `index`.
fn chosen<T>(all: &[T], index: Option<usize>) -> &[T] {
    index.map_or(all, |index| &all[index..=index])
}

impl World<'_> {
    pub(super) fn measure(mut self, replication: u32) -> Run {
        self.close_books();
        let sections = self.model.sections().into_iter();
        let values = sections.flat_map(|(_, section)| self.section(section)).collect();
        let verdict =
            |watch: &super::Watch| (self.model.events[watch.event].name.clone(), watch.judge());
        let recoveries = self.watches.iter().map(verdict).collect();
        Run {
            values,
            cut_off: Vec::new(),
            recoveries,
            detail: self.detailed.then(|| self.detail(replication)),
        }
    }

    /// Whatever is still under way counts as it stands.
    fn close_books(&mut self) {
        let now = self.now;
        for call in self.calls.iter().filter(|call| call.is_running()) {
            self.callers[call.who.caller()].count_unfinished(call, now);
        }
        for request in self.requests.iter().filter(|request| request.is_awaited()) {
            let index = self.calls[request.call].who.caller();
            let caller = &self.callers[index];
            caller.watch(&mut self.watches, request.began, now, true);
            let overlaps =
                self.model.controllers.get(index).is_some_and(|own| own.schedule.overlaps());
            for watch in caller.watches.iter().filter(|_| !overlaps && request.backup == 0) {
                self.watches[*watch]
                    .record_unanswered(request.began, self.model.size(caller.group));
            }
        }
        for step in self.sources.iter_mut().flat_map(|source| &mut source.steps[1..]) {
            step.unanswered =
                step.requests - step.served - step.refused - step.errors - step.conflicts;
        }
        self.count_streams();
        self.close_stretch(Vec::new());
        self.close_instances();
    }

    fn section(&self, section: Section) -> Values {
        match section {
            Section::Source(source) => self.source_metrics(source).values(),
            Section::Windows(source) => self.sources[source].arrivals.peaks[2..]
                .iter()
                .map(|peak| count(peak.most as u64))
                .collect(),
            Section::Limit(source, limit) => {
                LimitMetrics { refused: count(self.sources[source].admission.refused_by(limit)) }
                    .values()
            }
            Section::Health(source) => {
                let monitor = self.sources[source].monitor.as_ref();
                let detect_s =
                    monitor.and_then(|monitor| mean_s(monitor.detections.0, monitor.detections.1));
                HealthMetrics {
                    detect_s,
                    false_downs: monitor.and_then(|monitor| count(monitor.false_downs)),
                }
                .values()
            }
            Section::Calls(caller, class) => call_metrics(&self.callers[caller], class).values(),
            Section::Fleet(controller) => self.fleet_metrics(controller).values(),
            Section::Queue(queue, class) => self.queue_metrics(queue, class).values(),
            Section::Recovery(event) => {
                let watch = self.watches.iter().find(|watch| watch.event == event);
                let (recovered, recovery_s) = match watch.map(|watch| watch.judge()) {
                    Some(Recovered::After(time)) => (Some(1.0), Some(time.as_secs())),
                    Some(Recovered::Never(_)) => (Some(0.0), None),
                    Some(Recovered::Unknown(_)) | None => (None, None),
                };
                RecoveryMetrics { recovered, recovery_s }.values()
            }
            Section::EventPeak(event, source) => {
                vec![self.disturbances.peaks[event][source].and_then(count)]
            }
        }
    }

    fn source_metrics(&self, index: usize) -> SourceMetrics {
        let source = &self.sources[index];
        let total = |cell: fn(&SourceStep) -> u64| sum(&source.steps, cell);
        let (requests, refused) = (total(|step| step.requests), total(|step| step.refused));
        let (second, minute) = (source.arrivals.peaks[0], source.arrivals.peaks[1]);
        let has_workers = self.model.has_workers(index);
        let capacity =
            Some(source.workers.level_seconds()).filter(|seconds| has_workers && *seconds > 0.0);
        SourceMetrics {
            requests: count(requests),
            retries: count(total(|step| step.retries)),
            backups: count(total(|step| step.backups)),
            served: count(total(|step| step.served)),
            refused: count(refused),
            errors: count(total(|step| step.errors)),
            conflicts: count(total(|step| step.conflicts)),
            unanswered: count(total(|step| step.unanswered)),
            refusal_rate: ratio(refused, requests),
            wasted: count(total(|step| step.wasted)),
            duplicates: count(total(|step| step.duplicates)),
            mean_rps: Some(requests as f64 / self.steps.measured().as_secs()),
            peak_rps: count(second.most as u64),
            peak_rpm: count(minute.most as u64),
            peak_at_s: (requests > 0).then(|| second.began.elapsed().as_secs()),
            collision_rate: ratio(total(|step| step.collisions), requests),
            collision_rate_random: self.random_collision_rate(index, requests),
            peak_concurrency: count(source.in_service.peak()).filter(|_| !source.is_instant),
            peak_backlog: count(source.backlog.peak()).filter(|_| has_workers),
            utilization: capacity
                .map(|capacity| (source.in_service.level_seconds() / capacity).min(1.0)),
            wait_mean_s: mean_s(source.waits.0, source.waits.1).filter(|_| has_workers),
        }
    }

    fn queue_metrics(&self, index: usize, class: Option<usize>) -> QueueMetrics {
        let queue = &self.queues[index];
        let classes = chosen(&queue.classes, class);
        let total = |cell: fn(&Class) -> u64| count(classes.iter().map(cell).sum());
        let pools = || {
            queue.pools.iter().filter(|pool| class.is_none() || pool.serves(classes[0].priority))
        };
        let left = || {
            queue.messages.iter().filter(|message| {
                message.state != State::Done && class.is_none_or(|class| class == message.class)
            })
        };
        let wait = merged(classes.iter().map(|class| &class.wait));
        let latency = merged(classes.iter().map(|class| &class.latency));
        QueueMetrics {
            messages: total(|class| sum(&class.steps, |step| step.messages)),
            completed: total(|class| class.completed),
            dead_letters: total(|class| class.dead_letters),
            rejected: total(|class| sum(&class.steps, |step| step.rejected)),
            remaining: count(left().filter(|message| message.measured).count() as u64),
            deliveries: total(|class| class.deliveries),
            duplicates: total(|class| class.duplicates),
            out_of_order: total(|class| class.out_of_order),
            empty_polls: count(pools().map(|pool| pool.empty_polls).sum()),
            peak_backlog: count(
                class.map_or(&queue.peak_waiting, |_| &classes[0].peak_waiting).peak(),
            ),
            consumer_seconds: Some(pools().fold(0.0, |sum, pool| sum + pool.on.level_seconds())),
            wait_mean_s: wait.mean_s(),
            wait_p99_s: wait.quantile_s(0.99),
            latency_p99_s: latency.quantile_s(0.99),
            latency_max_s: latency.quantile_s(1.0),
            oldest_s: Some(
                left()
                    .map(|message| self.now - message.place.since)
                    .max()
                    .map_or(0.0, Span::as_secs),
            ),
        }
    }
}

fn call_metrics(caller: &Caller<'_>, class: Option<usize>) -> CallMetrics {
    let tallies = chosen(&caller.tallies, class);
    let steps = || caller.rows().skip(1).flat_map(|row| chosen(row, class));
    let total = |cell: fn(&CallerStep) -> u64| steps().map(cell).sum();
    let (cycles, attempts, succeeded): (u64, u64, u64) =
        (total(|step| step.cycles), total(|step| step.attempts), total(|step| step.succeeded));
    let (failed, fallbacks) = (total(|step| step.failed), total(|step| step.fallbacks));
    let finished = succeeded + failed + fallbacks;
    let latency = merged(tallies.iter().map(|tally| &tally.latency));
    let oldest = tallies.iter().filter_map(|tally| tally.oldest_unfinished).max();
    let last_success = tallies.iter().filter_map(|tally| tally.last_success).max();
    CallMetrics {
        cycles: count(cycles),
        succeeded: count(succeeded),
        failed: count(failed),
        fallbacks: count(fallbacks),
        unfinished: count(cycles - finished),
        success_rate: ratio(succeeded, finished),
        unfinished_max_s: Some(oldest.map_or(0.0, Span::as_secs)),
        attempts: count(attempts),
        amplification: ratio(attempts, cycles),
        timeouts: count(total(|step| step.timeouts)),
        short_circuited: count(total(|step| step.short_circuited)),
        breaker_opens: count(total(|step| step.breaker_opens)),
        latency_mean_s: latency.mean_s(),
        latency_p50_s: latency.quantile_s(0.5),
        latency_p99_s: latency.quantile_s(0.99),
        latency_p999_s: latency.quantile_s(0.999),
        latency_max_s: latency.quantile_s(1.0),
        last_success_s: last_success.map(|time| time.elapsed().as_secs()),
    }
}

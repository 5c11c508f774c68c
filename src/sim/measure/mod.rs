//! Reads a finished run: its metrics, and for the one that is drawn, its detail.

mod detail;
mod instances;

use super::call::Stage;
use super::queue::{Class, State};
use super::store::Id;
use super::{Run, World};
use crate::metrics::*;
use crate::scenario::{Section, Target};

/// Over the measured rows.
fn sum<T>(steps: &[T], cell: impl Fn(&T) -> u64) -> u64 {
    steps[1..].iter().map(cell).sum()
}

/// All of them, or the one at `index`.
fn chosen<T>(all: &[T], index: Option<usize>) -> &[T] {
    index.map_or(all, |index| &all[index..=index])
}

impl World<'_> {
    pub(super) fn measure(mut self, replication: u32) -> Run {
        self.close_books();
        let verdicts: Vec<_> = self.recoveries.verdicts().collect();
        let sections = self.model.sections().into_iter();
        let readings: Vec<_> = sections.flat_map(|(_, it)| self.section(it, &verdicts)).collect();
        let named = |(event, verdict): (usize, _)| (self.model.events[event].name.clone(), verdict);
        Run {
            values: readings.iter().map(|reading| reading.value).collect(),
            cut_off: (0..readings.len()).filter(|place| readings[*place].is_cut_off).collect(),
            recoveries: verdicts.into_iter().map(named).collect(),
            detail: self.detailed.then(|| self.detail(replication)),
        }
    }

    /// Whatever is still under way counts as it stands.
    fn close_books(&mut self) {
        let now = self.now;
        let running = (0..).zip(self.calls.iter()).filter(|(_, call)| call.is_running());
        for id in running.map(|(id, _)| Id::new(id)).collect::<Vec<_>>() {
            self.count_unfinished(id);
        }
        for request in self.requests.iter() {
            let is_inside = matches!(
                request.stage,
                Stage::Held | Stage::Backlogged | Stage::Serving | Stage::Calling
            );
            if let (Target::Source(source), true) = (request.target, is_inside) {
                let source = &mut self.sources[source];
                source.steps[request.row.index()].unanswered += 1;
                if request.stage == Stage::Backlogged {
                    source.still_waiting.record(now - request.due);
                }
            }
            if !request.is_awaited() || request.stage == Stage::Leaving {
                continue;
            }
            let index = self.calls[request.call].who.caller();
            let caller = &self.callers[index];
            caller.watch(&mut self.recoveries, request.began, now, true);
            let overlaps =
                self.model.controllers.get(index).is_some_and(|own| own.schedule.overlaps());
            if !overlaps && request.backup == 0 {
                let share = 1.0 / f64::from(self.model.size(caller.group));
                self.recoveries.on_hung(index, request.began, share);
            }
        }
        for queue in &mut self.queues {
            for message in queue.messages.iter().filter(|message| message.state != State::Done) {
                let (class, age) = (&mut queue.classes[message.class], now - message.accepted);
                class.carried += u64::from(!message.measured);
                class.latency.running.record(age);
                if message.deliveries == 0 {
                    class.wait.running.record(age);
                }
            }
        }
        (0..self.sources.len()).for_each(|source| self.end_stretches(source));
        self.close_instances();
    }

    fn section(&self, section: Section, verdicts: &[(usize, Recovered)]) -> Vec<Reading> {
        match section {
            Section::Source(source) => self.source_metrics(source).values(),
            Section::Windows(source) => self.sources[source].arrivals.peaks[2..]
                .iter()
                .map(|peak| (peak.most as u64).into())
                .collect(),
            Section::Limit(source, limit) => {
                LimitMetrics { refused: self.sources[source].admission.refused_by(limit).into() }
                    .values()
            }
            Section::Health(source) => {
                let monitor = self.sources[source].monitor.iter();
                monitor.flat_map(|monitor| monitor.metrics(self.now).values()).collect()
            }
            Section::Calls(caller, class) => self.call_metrics(caller, class).values(),
            Section::Fleet(controller) => self.fleet_metrics(controller).values(),
            Section::Queue(queue, class) => self.queue_metrics(queue, class).values(),
            Section::Recovery(event) => {
                let own = verdicts.iter().filter(|(own, _)| *own == event);
                own.flat_map(|(_, verdict)| verdict.metrics().values()).collect()
            }
            Section::EventPeak(event, source) => {
                vec![self.disturbances.peaks[event][source].map(|peak| peak as f64).into()]
            }
        }
    }

    fn source_metrics(&self, index: usize) -> SourceMetrics {
        let source = &self.sources[index];
        let total = |cell: fn(&SourceStep) -> u64| sum(&source.steps, cell);
        let (requests, refused) = (total(|step| step.requests), total(|step| step.refused));
        let (second, minute) = (source.arrivals.peaks[0], source.arrivals.peaks[1]);
        let has_workers = self.model.has_workers(index);
        let capacity = Some(source.workers.level_seconds()).filter(|seconds| *seconds > 0.0);
        let wait = censored_mean(source.waits, source.still_waiting, self.steps.measured());
        SourceMetrics {
            requests: requests.into(),
            retries: total(|step| step.retries).into(),
            backups: total(|step| step.backups).into(),
            served: total(|step| step.served).into(),
            refused: refused.into(),
            errors: total(|step| step.errors).into(),
            conflicts: total(|step| step.conflicts).into(),
            unanswered: total(|step| step.unanswered).into(),
            refusal_rate: ratio(refused, requests).into(),
            wasted: total(|step| step.wasted).into(),
            duplicates: total(|step| step.duplicates).into(),
            mean_rps: (requests as f64 / self.steps.measured().as_secs()).into(),
            peak_rps: (second.most as u64).into(),
            peak_rpm: (minute.most as u64).into(),
            peak_at_s: (requests > 0).then(|| second.began.elapsed().as_secs()).into(),
            collision_rate: ratio(total(|step| step.collisions), requests).into(),
            collision_rate_random: self.random_collision_rate(index, requests).into(),
            peak_concurrency: (!source.is_instant).then(|| source.in_service.peak() as f64).into(),
            peak_backlog: has_workers.then(|| source.backlog.peak() as f64).into(),
            utilization: capacity.map(|all| source.busy_workers.level_seconds() / all).into(),
            wait_mean_s: if has_workers { wait } else { Reading::default() },
        }
    }

    fn queue_metrics(&self, index: usize, class: Option<usize>) -> QueueMetrics {
        let (queue, measured) = (&self.queues[index], self.steps.measured());
        let classes = chosen(&queue.classes, class);
        let total = |cell: fn(&Class) -> u64| classes.iter().map(cell).sum::<u64>().into();
        let pools = || {
            queue.pools.iter().filter(|pool| class.is_none() || pool.serves(classes[0].priority))
        };
        let wait = Censored::merged(classes.iter().map(|class| &class.wait));
        let latency = Censored::merged(classes.iter().map(|class| &class.latency));
        QueueMetrics {
            messages: total(|class| sum(&class.steps, |step| step.messages) + class.carried),
            completed: total(|class| class.completed),
            dead_letters: total(|class| class.dead_letters),
            rejected: total(|class| sum(&class.steps, |step| step.rejected)),
            remaining: latency.running.count().into(),
            deliveries: total(|class| class.deliveries),
            duplicates: total(|class| class.duplicates),
            out_of_order: total(|class| class.out_of_order),
            empty_polls: pools().map(|pool| pool.empty_polls).sum::<u64>().into(),
            peak_backlog: class
                .map_or(&queue.peak_waiting, |_| &classes[0].peak_waiting)
                .peak()
                .into(),
            consumer_seconds: pools().fold(0.0, |sum, pool| sum + pool.on.level_seconds()).into(),
            wait_mean_s: wait.mean(measured),
            wait_p99_s: wait.quantile(0.99, measured),
            latency_p99_s: latency.quantile(0.99, measured),
            latency_max_s: latency.quantile(1.0, measured),
            oldest_s: latency.running.quantile_s(1.0).unwrap_or(0.0).into(),
        }
    }

    fn call_metrics(&self, index: usize, class: Option<usize>) -> CallMetrics {
        let (caller, measured) = (&self.callers[index], self.steps.measured());
        let tallies = chosen(&caller.tallies, class);
        let steps = || caller.rows().skip(1).flat_map(|row| chosen(row, class));
        let total = |cell: fn(&CallerStep) -> u64| steps().map(cell).sum::<u64>();
        let (cycles, attempts, succeeded) =
            (total(|step| step.cycles), total(|step| step.attempts), total(|step| step.succeeded));
        let (failed, fallbacks) = (total(|step| step.failed), total(|step| step.fallbacks));
        let latency = Censored::merged(tallies.iter().map(|tally| &tally.latency));
        let oldest = tallies.iter().map(|tally| tally.oldest_unfinished).max().unwrap_or_default();
        let last_success = tallies.iter().filter_map(|tally| tally.last_success).max();
        let last_success = last_success.map(|time| time.elapsed().as_secs());
        CallMetrics {
            cycles: (cycles + tallies.iter().map(|tally| tally.carried).sum::<u64>()).into(),
            succeeded: succeeded.into(),
            failed: failed.into(),
            fallbacks: fallbacks.into(),
            unfinished: tallies.iter().map(|tally| tally.unfinished).sum::<u64>().into(),
            success_rate: ratio(succeeded, succeeded + failed + fallbacks).into(),
            unfinished_max_s: oldest.as_secs().into(),
            attempts: attempts.into(),
            amplification: ratio(attempts, cycles).into(),
            timeouts: total(|step| step.timeouts).into(),
            short_circuited: total(|step| step.short_circuited).into(),
            breaker_opens: total(|step| step.breaker_opens).into(),
            latency_mean_s: latency.mean(measured),
            latency_p50_s: latency.quantile(0.5, measured),
            latency_p99_s: latency.quantile(0.99, measured),
            latency_p999_s: latency.quantile(0.999, measured),
            latency_max_s: latency.quantile(1.0, measured),
            last_success_s: Reading::at_least_if(self.has_work_left(index), last_success),
        }
    }
}

//! What is counted of a caller. All counts go by when their cycle began.

use crate::branch::rarely;
use crate::metrics::{CallMetrics, CallerStep, Censored, Histogram, Reading, ratio};
use crate::pacing::Ending;
use crate::sim::steps::{Row, Steps};
use crate::time::{Span, Time};

pub(super) struct Tally {
    steps: Steps,
    /// For a queue's consumers, highest first. Each has a class, and other callers have one.
    priorities: Vec<i32>,
    classes: Vec<Class>,
    /// By row and then by class.
    series: Vec<CallerStep>,
    /// The longest that a cycle took to succeed, in the warm-up too.
    slowest: Span,
    ends_with_work: bool,
}

#[derive(Clone, Default)]
struct Class {
    latency: Censored,
    /// Of the cycles that failed. Those that are running are in `latency`.
    failures: Censored,
    pool_waits: Censored,
    /// Whenever its cycle began. Meaningless until `latency` has one that has ended, or a cycle of
    /// the warm-up has succeeded after it.
    last_success: Time,
    has_late_success: bool,
    unfinished: u64,
    /// Those of them that began in the warm-up.
    carried: u64,
    /// Of the measured ones at the end: those that retry, and the ages of those in a first attempt.
    retrying: u64,
    first_attempts: Histogram,
    oldest_unfinished: Span,
}

impl Tally {
    pub(super) fn new(priorities: Vec<i32>, steps: Steps, has_pool: bool) -> Self {
        let classes = vec![Class::default(); priorities.len().max(1)];
        let step = CallerStep { pool_timeouts: has_pool.then_some(0), ..CallerStep::default() };
        let series = vec![step; steps.rows() * classes.len()];
        Self { steps, priorities, classes, series, slowest: Span::ZERO, ends_with_work: false }
    }

    /// Gives the step in which the rest of the cycle counts.
    #[inline]
    pub(super) fn count_cycle(&mut self, priority: Option<i32>, row: Row) -> u32 {
        let class =
            priority.map_or(0, |own| self.priorities.partition_point(|higher| *higher > own));
        let step = row.index() * self.classes.len() + class;
        self.series[step].cycles += 1;
        step as u32
    }

    #[inline]
    pub(super) fn step(&mut self, step: u32) -> &mut CallerStep {
        &mut self.series[step as usize]
    }

    /// The class of a step, and whether that step is measured.
    #[inline]
    fn class(&mut self, step: u32) -> (&mut Class, bool) {
        let (step, count) = (step as usize, self.classes.len());
        let class =
            if rarely(count != 1) { &mut self.classes[step % count] } else { &mut self.classes[0] };
        (class, !rarely(step < count))
    }

    #[inline(always)]
    pub(super) fn count_ending(&mut self, step: u32, ending: Ending, began: Time, now: Time) {
        match ending {
            Ending::Succeeded => {
                self.step(step).succeeded += 1;
                if rarely(now - began > self.slowest) {
                    self.slowest = now - began;
                }
                let warmup = self.steps.warmup;
                let (class, is_measured) = self.class(step);
                class.last_success = class.last_success.max(now);
                if is_measured {
                    class.latency.ended.record(now - began);
                } else {
                    class.has_late_success |= now >= warmup;
                }
            }
            Ending::Fallback => {
                self.step(step).fallbacks += 1;
                if let (class, true) = self.class(step) {
                    class.latency.lost.record(now - began);
                }
            }
            Ending::Failed(_) => {
                self.step(step).failed += 1;
                if let (class, true) = self.class(step) {
                    class.failures.ended.record(now - began);
                }
            }
        }
    }

    /// Its `age` leaves out a pause that holds it. Its `latency` so far does not, and is none if that
    /// pause never ends.
    pub(super) fn count_unfinished(
        &mut self,
        step: u32,
        (age, is_retrying): (Span, bool),
        latency: Option<Span>,
        now: Time,
    ) {
        let Steps { warmup, end, .. } = self.steps;
        if now < warmup {
            return;
        }
        self.ends_with_work |= now == end;
        let (class, is_measured) = self.class(step);
        class.unfinished += 1;
        class.carried += u64::from(!is_measured);
        class.oldest_unfinished = class.oldest_unfinished.max(age);
        // A late restart must not hide a line that has had no time to form again.
        if let Some(latency) = latency.filter(|it| *it >= end - now) {
            class.latency.running.record(latency);
            match is_retrying {
                _ if !is_measured || now < end => {}
                true => class.retrying += 1,
                false => class.first_attempts.record(age),
            }
        }
    }

    /// None for a cycle of the warm-up.
    pub(super) fn pool_waits(&mut self, step: u32) -> Option<&mut Censored> {
        let (class, is_measured) = self.class(step);
        is_measured.then_some(&mut class.pool_waits)
    }

    pub(super) fn count_buffered(&mut self, age: Span) {
        self.classes[0].latency.running.record(age);
    }

    pub(super) fn slowest(&self) -> Span {
        self.slowest
    }

    pub(super) fn has_cycles_at_work(&self) -> bool {
        self.ends_with_work
    }

    /// The first class holds the states at the step's end.
    pub(super) fn end_step(&mut self, row: Row, tripped: (u64, u64)) -> &mut CallerStep {
        let step = &mut self.series[row.index() * self.classes.len()];
        (step.breakers_open, step.breakers_half_open) = tripped;
        step
    }

    /// A step for each row.
    pub(super) fn series(&self) -> Vec<CallerStep> {
        let rows = self.series.chunks(self.classes.len());
        rows.filter_map(|row| row.iter().cloned().reduce(added)).collect()
    }

    pub(super) fn latency_curve(&self) -> Vec<(f64, f64)> {
        Censored::merged(self.classes.iter().map(|class| &class.latency)).ended.curve()
    }

    pub(super) fn metrics(&self, class: Option<usize>) -> CallMetrics {
        let chosen = class.map_or(0..self.classes.len(), |class| class..class + 1);
        let (classes, measured) = (&self.classes[chosen.clone()], self.steps.measured());
        let rows = self.series.chunks(self.classes.len()).skip(1);
        let all =
            rows.flat_map(|row| &row[chosen.clone()]).cloned().fold(CallerStep::default(), added);
        let total = |count: fn(&Class) -> u64| classes.iter().map(count).sum::<u64>();
        let mut latency = Censored::merged(classes.iter().map(|class| &class.latency));
        let mut failures = Censored::merged(classes.iter().map(|class| &class.failures));
        failures.running = latency.running.clone();
        failures.lost = latency.lost + latency.ended.total();
        latency.lost = latency.lost + failures.ended.total();
        let oldest = classes.iter().map(|class| class.oldest_unfinished).max().unwrap_or_default();
        let last_success = classes.iter().map(|class| class.last_success).max();
        let last_success = last_success.filter(|_| {
            latency.ended.count() > 0 || classes.iter().any(|class| class.has_late_success)
        });
        let longest = latency.quantile(1.0, measured);
        // Work that is no older than some success may well succeed.
        let to_fail = |quantile| {
            let Reading { value, is_cut_off, .. } = failures.quantile(quantile, measured);
            Reading::at_least_if(is_cut_off && longest.is_cut_off, value)
        };
        let finished = all.succeeded + all.failed + all.fallbacks;
        let slowest = latency.ended.quantile(1.0).unwrap_or_default();
        let overdue =
            classes.iter().map(|class| class.retrying + class.first_attempts.count_above(slowest));
        let overdue: u64 = overdue.sum();
        // Where latency is not cut off, those under way are like those that finished.
        let lowest = ratio(all.succeeded, finished + overdue)
            .filter(|_| finished > 0 && overdue > 0 && longest.is_cut_off);
        CallMetrics {
            cycles: (all.cycles + total(|class| class.carried)).into(),
            succeeded: all.succeeded.into(),
            failed: all.failed.into(),
            fallbacks: all.fallbacks.into(),
            unfinished: total(|class| class.unfinished).into(),
            success_rate: Reading { lowest, ..ratio(all.succeeded, finished).into() },
            unfinished_max_s: oldest.as_secs().into(),
            attempts: all.attempts.into(),
            amplification: ratio(all.attempts, all.cycles).into(),
            timeouts: all.timeouts.into(),
            short_circuited: all.short_circuited.into(),
            breaker_opens: all.breaker_opens.into(),
            latency_mean_s: latency.mean(measured),
            latency_p50_s: latency.quantile(0.5, measured),
            latency_p99_s: latency.quantile(0.99, measured),
            latency_p999_s: latency.quantile(0.999, measured),
            latency_max_s: longest,
            last_success_s: last_success.map(|time| time.elapsed().as_secs()).into(),
            latency_p90_s: latency.quantile(0.9, measured),
            latency_p95_s: latency.quantile(0.95, measured),
            failed_latency_p50_s: to_fail(0.5),
            failed_latency_p99_s: to_fail(0.99),
            pool_wait_mean_s: Censored::merged(classes.iter().map(|class| &class.pool_waits))
                .mean(measured),
            pool_timeouts: all.pool_timeouts.unwrap_or(0).into(),
        }
    }
}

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
        pool_timeouts: other.pool_timeouts.map(|count| count + first.pool_timeouts.unwrap_or(0)),
        ..first
    }
}

//! What is counted of a queue's messages, by priority.
//!
//! A step counts things when they happen. The totals count only messages that came after the
//! warm-up, so that they add up.

use super::broker::Envelope;
use crate::height::Height;
use crate::metrics::{Censored, Gauge, QueueMetrics, QueueStep, Reading};
use crate::sim::context::Context;
use crate::sim::steps::{Row, Steps};
use crate::time::{Span, Time};

pub(in crate::sim) struct Tally {
    measured: Span,
    /// By priority, highest first.
    classes: Vec<Class>,
    /// Of all priorities. Gauges are told only once an event has had its whole effect, since a
    /// message that is delivered at the instant of its arrival has not waited.
    waiting: u64,
    backlog: Gauge,
    returning: Gauge,
}

#[derive(Clone, Default)]
struct Class {
    series: Vec<QueueStep>,
    waiting: u64,
    busy: u64,
    backlog: Gauge,
    /// Messages of the warm-up that remain at the end.
    carried: u64,
    completed: u64,
    dead_letters: u64,
    deliveries: u64,
    duplicates: u64,
    out_of_order: u64,
    wait: Censored,
    latency: Censored,
}

impl Tally {
    pub(super) fn new(classes: usize, steps: Steps) -> Self {
        let class = Class { series: vec![QueueStep::default(); steps.rows()], ..Class::default() };
        Self {
            measured: steps.measured(),
            classes: vec![class; classes],
            waiting: 0,
            backlog: Gauge::default(),
            returning: Gauge::default(),
        }
    }

    pub(super) fn count_message(&mut self, class: usize, is_rejected: bool, row: Row) {
        let step = &mut self.classes[class].series[row.index()];
        step.messages += 1;
        step.rejected += u64::from(is_rejected);
    }

    pub(super) fn count_waiting(&mut self, class: usize, change: i64) {
        for waiting in [&mut self.waiting, &mut self.classes[class].waiting] {
            *waiting = waiting.saturating_add_signed(change);
        }
    }

    pub(super) fn count_returning(&mut self, change: i64) {
        self.returning.add(change);
    }

    pub(super) fn count_busy(&mut self, class: usize, change: i64) {
        let busy = &mut self.classes[class].busy;
        *busy = busy.saturating_add_signed(change);
    }

    pub(super) fn count_delivery(&mut self, message: &Envelope, is_first: bool, ctx: &Context) {
        let class = &mut self.classes[message.class];
        let (step, wait) = (&mut class.series[ctx.row.index()], ctx.now - message.accepted);
        step.deliveries += 1;
        class.deliveries += u64::from(message.is_measured);
        if is_first {
            step.wait_max_s = Some(wait.as_secs().max(step.wait_max_s.unwrap_or_default()));
        }
        if is_first && message.is_measured {
            class.wait.ended.record(wait);
        }
    }

    pub(super) fn count_completion(&mut self, message: &Envelope, overtook: bool, ctx: &Context) {
        let class = &mut self.classes[message.class];
        class.series[ctx.row.index()].completed += 1;
        if message.is_measured {
            class.completed += 1;
            class.out_of_order += u64::from(overtook);
            class.latency.ended.record(ctx.now - message.accepted);
        }
    }

    /// A consumer finishes a message with which the broker is done.
    pub(super) fn count_late_finish(&mut self, message: &Envelope, was_finished: bool) {
        self.classes[message.class].duplicates += u64::from(was_finished && message.is_measured);
    }

    pub(super) fn count_dead_letter(&mut self, message: &Envelope, ctx: &Context) {
        let class = &mut self.classes[message.class];
        class.series[ctx.row.index()].dead_letters += 1;
        if message.is_measured {
            class.dead_letters += 1;
            class.latency.lost.record(ctx.now - message.accepted);
        }
    }

    pub(super) fn count_remaining(&mut self, message: &Envelope, was_delivered: bool, end: Time) {
        let (class, age) = (&mut self.classes[message.class], end - message.accepted);
        class.carried += u64::from(!message.is_measured);
        class.latency.running.record(age);
        if !was_delivered {
            class.wait.running.record(age);
        }
    }

    /// Of one class, or of all.
    pub(super) fn waiting(&self, class: Option<usize>) -> u64 {
        class.map_or(self.waiting, |class| self.classes[class].waiting)
    }

    /// How many wait, for a consumer or for their redelivery.
    pub(in crate::sim) fn backlog(&mut self) -> Height {
        [self.backlog.height(), self.returning()].into_iter().sum()
    }

    pub(in crate::sim) fn backlog_of(&mut self, class: usize) -> Height {
        self.classes[class].backlog.height()
    }

    pub(in crate::sim) fn returning(&mut self) -> Height {
        self.returning.height()
    }

    pub(super) fn begin_measuring(&mut self) {
        self.backlog.forget_step();
        self.classes.iter_mut().for_each(|class| class.backlog.forget_step());
    }

    pub(super) fn note_backlog(&mut self) {
        self.backlog.set(self.waiting);
        self.classes.iter_mut().for_each(|class| class.backlog.set(class.waiting));
    }

    /// Gives each class's step, for what only the queue knows.
    pub(super) fn end_step(&mut self, row: Row) -> impl Iterator<Item = &mut QueueStep> {
        self.backlog.end_step(row.is_measured());
        self.classes.iter_mut().map(move |class| {
            let step = &mut class.series[row.index()];
            (step.peak_backlog, step.consumers_busy) =
                (class.backlog.end_step(row.is_measured()), class.busy);
            step
        })
    }

    pub(super) fn series(&self, class: usize) -> &[QueueStep] {
        &self.classes[class].series
    }

    /// Of one class, or of all. The pools' figures are left empty.
    pub(super) fn metrics(&self, class: Option<usize>) -> QueueMetrics {
        let classes = class.map_or(&self.classes[..], |class| &self.classes[class..=class]);
        let total = |count: fn(&Class) -> u64| classes.iter().map(count).sum::<u64>();
        let steps = || classes.iter().flat_map(|class| &class.series[1..]);
        let wait = Censored::merged(classes.iter().map(|class| &class.wait));
        let latency = Censored::merged(classes.iter().map(|class| &class.latency));
        QueueMetrics {
            messages: (steps().map(|step| step.messages).sum::<u64>() + total(|it| it.carried))
                .into(),
            completed: total(|class| class.completed).into(),
            dead_letters: total(|class| class.dead_letters).into(),
            rejected: steps().map(|step| step.rejected).sum::<u64>().into(),
            remaining: latency.running.count().into(),
            deliveries: total(|class| class.deliveries).into(),
            duplicates: total(|class| class.duplicates).into(),
            out_of_order: total(|class| class.out_of_order).into(),
            empty_polls: Reading::default(),
            peak_backlog: class.map_or(&self.backlog, |_| &classes[0].backlog).peak().into(),
            consumer_seconds: Reading::default(),
            wait_mean_s: wait.mean(self.measured),
            wait_p99_s: wait.quantile(0.99, self.measured),
            latency_p99_s: latency.quantile(0.99, self.measured),
            latency_max_s: latency.quantile(1.0, self.measured),
            oldest_s: latency.running.quantile_s(1.0).unwrap_or(0.0).into(),
        }
    }
}

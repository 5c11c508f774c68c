//! What is counted of a queue, by priority.
//!
//! A step counts things when they happen. The totals count only messages that came after the
//! warm-up, so that they add up.

use super::{Message, QueueState};
use crate::metrics::{Censored, Gauge, QueueStep};
use crate::sim::steps::{Row, Steps};
use crate::sim::store::Id;
use crate::time::Time;

#[derive(Default)]
pub(in crate::sim) struct Class {
    pub(in crate::sim) priority: i32,
    pub(in crate::sim) steps: Vec<QueueStep>,
    pub(super) waiting: u64,
    pub(super) busy: u64,
    pub(in crate::sim) peak_waiting: Gauge,
    /// Messages of the warm-up that remain at the end.
    pub(in crate::sim) carried: u64,
    pub(in crate::sim) completed: u64,
    pub(in crate::sim) dead_letters: u64,
    pub(in crate::sim) deliveries: u64,
    pub(in crate::sim) duplicates: u64,
    pub(in crate::sim) out_of_order: u64,
    pub(in crate::sim) wait: Censored,
    pub(in crate::sim) latency: Censored,
}

impl Class {
    pub(super) fn new(priority: i32, steps: Steps) -> Self {
        Self { priority, steps: vec![QueueStep::default(); steps.rows()], ..Self::default() }
    }

    pub(super) fn count_delivery(&mut self, message: &Message, now: Time, row: Row) {
        let (step, wait) = (&mut self.steps[row.index()], now - message.accepted);
        step.deliveries += 1;
        self.deliveries += u64::from(message.measured);
        if message.deliveries == 1 {
            step.wait_max_s = Some(wait.as_secs().max(step.wait_max_s.unwrap_or_default()));
            if message.measured {
                self.wait.ended.record(wait);
            }
        }
    }

    pub(super) fn count_completion(
        &mut self,
        message: &Message,
        overtook: bool,
        now: Time,
        row: Row,
    ) {
        self.steps[row.index()].completed += 1;
        if message.measured {
            self.completed += 1;
            self.out_of_order += u64::from(overtook);
            self.latency.ended.record(now - message.accepted);
        }
    }

    pub(super) fn count_dead_letter(&mut self, row: Row, measured: bool) {
        self.steps[row.index()].dead_letters += 1;
        self.dead_letters += u64::from(measured);
    }
}

impl QueueState<'_> {
    /// A message that is delivered at the instant of its arrival has not waited.
    pub(super) fn note_backlog(&mut self, now: Time) {
        self.peak_waiting.set(now, self.waiting);
        self.classes.iter_mut().for_each(|class| class.peak_waiting.set(now, class.waiting));
    }

    pub(in crate::sim) fn end_step(&mut self, now: Time, row: Row) {
        self.peak_waiting.end_step(now, row.is_measured());
        for pool in &mut self.pools {
            pool.on.end_step(now, row.is_measured());
        }
        self.consumer_counts.push(self.pools.iter().map(|pool| pool.on.level()).sum());
        for class in &mut self.classes {
            let pools = self.pools.iter().filter(|pool| pool.serves(class.priority));
            let step = &mut class.steps[row.index()];
            step.peak_backlog = class.peak_waiting.end_step(now, row.is_measured());
            let oldest =
                self.backlog.first(class.priority).map(|(_, id)| &self.messages[Id::new(id)]);
            step.oldest_s = oldest.map(|message| (now - message.accepted).as_secs());
            (step.consumers, step.consumers_busy) =
                (pools.map(|pool| pool.on.level()).sum(), class.busy);
        }
    }
}

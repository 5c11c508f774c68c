//! Queues: a broker, and pools of consumers that compete for its messages.

mod broker;
mod jobs;
mod pools;
mod revision;
mod tally;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::Fate;
use super::context::Context;
use super::joins::Errand;
use super::request::{Answer, Lineage, Request};
use super::source::outage_answer;
use super::steps::{Row, Steps};
use crate::ids::QueueId;
use crate::metrics::{QueueMetrics, QueueStep};
use crate::outcome::{Hint, Outcome};
use crate::random::Key;
use crate::scenario::{self, Outage, Plan};
use crate::serving::limit::{Ask, FixedWindow, Rule, Verdict};
use crate::slab::Tag;
use crate::time::{Epoch, Time};
pub(super) use broker::Message;
use broker::{Broker, Envelope};
pub(super) use pools::Consumer;
use pools::Pool;
use tally::Tally;

pub(super) struct Queue {
    id: QueueId,
    settings: Arc<scenario::Queue>,
    key: Key,
    epoch: Epoch,
    outage: Option<Outage>,
    partitions: Vec<<FixedWindow as Rule>::State>,
    broker: Broker,
    pools: Vec<Pool>,
    consumers: Vec<Consumer>,
    /// Of its autoscaler.
    next_look: Time,
    next_preemption: Time,
    outbox: VecDeque<Next>,
    /// The consumers at the end of each step.
    sizes: Vec<u64>,
}

/// What follows for a queue's onward calls.
pub(super) enum Next {
    Calls(Errand),
    /// A consumer has been switched off.
    Leaves(u32),
}

impl Queue {
    pub(super) fn new(plan: &Plan, id: QueueId, key: Key, steps: Steps) -> Self {
        let (settings, (pools, consumers)) = (plan.queues[id].clone(), Pool::all(plan, id));
        let partitions = settings.partition_rate.map_or(0, |_| settings.partitions as usize);
        Self {
            id,
            key: key.named("queue").named(&settings.name),
            epoch: plan.start,
            outage: None,
            partitions: vec![Default::default(); partitions],
            broker: Broker::new(id, Tally::new(settings.priorities.len(), steps)),
            pools,
            consumers,
            next_look: Time::NEVER,
            next_preemption: Time::NEVER,
            outbox: VecDeque::new(),
            sizes: Vec::new(),
            settings,
        }
    }

    /// Call it after each of the other methods, until it gives none.
    pub(super) fn poll(&mut self) -> Option<Next> {
        self.outbox.pop_front()
    }

    /// `sizes` has, for each pool, the size at which a scale event holds it.
    pub(super) fn apply(
        &mut self,
        outage: Option<Outage>,
        sizes: &[Option<u32>],
        ctx: &mut Context,
    ) {
        self.outage = outage;
        sizes.iter().enumerate().for_each(|(pool, size)| self.pin(pool, *size, ctx));
        self.dispatch(ctx);
    }

    fn serves(&self, pool: usize, priority: i32) -> bool {
        self.settings.pools[pool].priorities.contains(&priority)
    }

    pub(super) fn on_arrival(&mut self, request: &Request, ctx: &mut Context) -> Answer {
        let lineage = request.lineage_below();
        let answer = self.admit(request, &lineage, ctx.now);
        let class = self.settings.priorities.partition_point(|higher| *higher > lineage.priority);
        self.broker.tally.count_message(class, answer != Answer::SERVED, ctx.row);
        if answer == Answer::SERVED {
            let envelope = Envelope {
                ticket: request.serial,
                accepted: ctx.now,
                class,
                is_measured: ctx.row.is_measured(),
                key: request.key(),
                // The producer's cycle ends here, and its deadline and its retries with it.
                lineage: Lineage { deadline: Time::NEVER, is_repeat: false, ..lineage },
                is_finished: Cell::new(false),
            };
            self.broker.accept(envelope, &self.settings);
            self.dispatch(ctx);
        }
        answer
    }

    fn admit(&mut self, request: &Request, lineage: &Lineage, now: Time) -> Answer {
        if let Some(outage) = &self.outage {
            return outage_answer(outage, request.key());
        }
        let (settings, refused) =
            (&*self.settings, |hint| Answer(Fate::Refused, Some(Outcome::refused(hint))));
        let partition = (lineage.origin.index() % settings.partitions) as usize;
        let (window, ask) =
            (settings.partition_rate.map(FixedWindow::by_the_clock), Ask::one(now, self.epoch));
        if let Some(Verdict::Refuse { boundary }) =
            window.map(|it| it.check(&self.partitions[partition], ask))
        {
            return refused(Some(Hint::After(boundary - now)));
        }
        let is_blocked =
            || settings.sessions && self.broker.first_of_session(lineage.origin.number()).is_some();
        let takes_it =
            |pool| self.serves(pool, lineage.priority) && !self.pools[pool].idle.is_empty();
        let is_full = self.broker.tally.waiting(None) >= settings.size.into();
        if is_full && (is_blocked() || !(0..self.pools.len()).any(takes_it)) {
            return refused(None);
        }
        window.inspect(|window| window.charge(&mut self.partitions[partition], ask));
        Answer::SERVED
    }

    /// A message's lease, or its delay after a failure, ends.
    pub(super) fn on_return(&mut self, message: Tag<Message>, ctx: &mut Context) {
        if self.broker.on_due(message, &self.settings, ctx) {
            self.dispatch(ctx);
        }
    }

    pub(super) fn ticket(&self, message: Tag<Message>) -> Option<u64> {
        self.broker.ticket(message)
    }

    pub(super) fn tally_mut(&mut self) -> &mut tally::Tally {
        &mut self.broker.tally
    }

    /// Those that serve a priority, or all.
    fn pools_of(&self, priority: Option<i32>) -> impl Iterator<Item = &Pool> {
        let serves =
            move |pool: &usize| priority.is_none_or(|priority| self.serves(*pool, priority));
        (0..self.pools.len()).filter(serves).map(|pool| &self.pools[pool])
    }

    pub(super) fn begin_measuring(&mut self) {
        self.broker.tally.begin_measuring();
    }

    pub(super) fn end_step(&mut self, row: Row, now: Time) {
        self.pools.iter_mut().for_each(|pool| pool.on.end_step(now, row.is_measured()));
        let size = |priority| self.pools_of(priority).map(|pool| pool.on.level()).sum::<u64>();
        let oldest =
            |priority| self.broker.first(priority).map(|(_, accepted)| (now - accepted).as_secs());
        let own: Vec<_> =
            self.settings.priorities.iter().map(|it| (size(Some(*it)), oldest(*it))).collect();
        self.sizes.push(size(None));
        for (step, own) in self.broker.tally.end_step(row).zip(own) {
            (step.consumers, step.oldest_s) = own;
        }
    }

    pub(super) fn close(&mut self, end: Time) {
        self.broker.close(end);
    }

    pub(super) fn bytes(&self) -> usize {
        self.broker.bytes()
    }

    /// Of one priority, by its place, or of all.
    pub(super) fn metrics(&self, class: Option<usize>) -> QueueMetrics {
        let pools = || self.pools_of(class.map(|class| self.settings.priorities[class]));
        QueueMetrics {
            empty_polls: pools().map(|pool| pool.empty_polls).sum::<u64>().into(),
            consumer_seconds: pools().fold(0.0, |sum, pool| sum + pool.on.level_seconds()).into(),
            ..self.broker.tally.metrics(class)
        }
    }

    pub(super) fn series(&self, class: usize) -> &[QueueStep] {
        self.broker.tally.series(class)
    }

    pub(super) fn sizes(&self) -> &[u64] {
        &self.sizes
    }
}

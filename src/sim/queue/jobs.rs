//! A consumer's work on one delivery: its lease, its service, and how it ends.

use std::cmp::Reverse;

use super::broker::{Delivery, Remainder};
use super::pools::Duty;
use super::{Next, Queue};
use crate::sim::chance::For;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::joins::{Errand, Purpose};
use crate::time::Time;

#[derive(Clone)]
pub(super) struct Job {
    delivery: Delivery,
    lease_ends: Time,
    crashes: bool,
}

impl Job {
    /// Its place among those that may be preempted.
    pub(super) fn rank(&self, consumer: u32) -> (i32, i64, Reverse<u64>, u32) {
        let envelope = &self.delivery.envelope;
        (envelope.lineage.priority, self.delivery.level, Reverse(envelope.ticket), consumer)
    }
}

impl Queue {
    pub(in crate::sim) fn ticket_in_service(&self, consumer: u32) -> Option<u64> {
        let Duty::Serving(job) = &self.consumers[consumer as usize].duty else { return None };
        Some(job.delivery.envelope.ticket)
    }

    /// Gives waiting messages to consumers. It ends every event that touches the queue.
    pub(in crate::sim) fn dispatch(&mut self, ctx: &mut Context) {
        self.deliver_to_idle(ctx);
        if self.settings.preempt {
            self.preempt_outranked(ctx);
        }
        self.broker.tally.note_backlog();
    }

    fn deliver_to_idle(&mut self, ctx: &mut Context) {
        for pool in 0..self.pools.len() {
            while self.pools[pool].idle.front().copied().is_some_and(|it| self.deliver(it, ctx)) {
                self.pools[pool].idle.pop_front();
            }
        }
    }

    /// Whether there was a message for it.
    pub(super) fn deliver(&mut self, consumer: u32, ctx: &mut Context) -> bool {
        let (settings, pool) = (&*self.settings, self.consumers[consumer as usize].pool);
        let priorities = &settings.pools[pool].priorities;
        let lease = self.outage.is_none().then(|| self.broker.lease(priorities, settings, ctx));
        let Some((delivery, remainder)) = lease.flatten() else { return false };
        self.broker.tally.count_busy(delivery.envelope.class, 1);
        let key = delivery.envelope.key.with(delivery.number.into());
        let crashes = For::Crash.of(key).chance(settings.crash_rate);
        let work = remainder.map(|rest| rest.service).unwrap_or_else(|| {
            let service = settings.service_time.draw(|| For::Service.of(key));
            if crashes { For::Crash.of(key).with(0).within(service) } else { service }
        });
        // A crashed consumer renews no more.
        let renewed = if crashes {
            settings.lease_renew.min(work + settings.lease)
        } else {
            settings.lease_renew
        };
        let lease = remainder.map_or(settings.lease.max(renewed), |rest| rest.lease);
        let job = Job { delivery, lease_ends: ctx.now + lease, crashes };
        if settings.preempt {
            self.pools[pool].serving.insert(job.rank(consumer));
        }
        // Most leases are never reached, and stay out of the agenda.
        if crashes || ctx.now + work >= job.lease_ends {
            self.broker.set_due(job.delivery.message, job.lease_ends, ctx);
        }
        self.assign(consumer, Duty::Serving(job), ctx.now + work, ctx);
        true
    }

    /// Now, and again when a message that waits has aged enough.
    fn preempt_outranked(&mut self, ctx: &mut Context) {
        let (pools, now) = (0..self.pools.len(), ctx.now);
        for pool in pools.clone() {
            let outranked = |queue: &Self| queue.threatened(pool).find(|(_, from)| *from <= now);
            while let Some((consumer, _)) = outranked(self) {
                self.preempt(consumer, ctx);
                self.deliver_to_idle(ctx);
            }
        }
        let coming = pools.flat_map(|pool| self.threatened(pool)).map(|(_, from)| from);
        let next = coming.filter(|from| *from > now).min().unwrap_or(Time::NEVER);
        if std::mem::replace(&mut self.next_preemption, next) != next {
            ctx.schedule(next, Event::Outranks(self.id));
        }
    }

    /// For each priority in the pool's service, lowest first: a consumer, and from when a waiting
    /// message outranks its own, both in priority and in level.
    fn threatened(&self, index: usize) -> impl Iterator<Item = (u32, Time)> {
        let (pool, settings) = (&self.pools[index], &*self.settings);
        let has_idle = pool.unoccupied > 0 && settings.poll_every.is_some();
        let lowest_first =
            settings.priorities.iter().rev().filter(move |_| !has_idle && self.outage.is_none());
        lowest_first.filter_map(move |&priority| {
            let own = pool.serving.range((priority, i64::MIN, Reverse(u64::MAX), 0)..);
            let &(_, level, _, consumer) = own
                .take_while(|it| it.0 == priority)
                .find(|(.., consumer)| pool.wants(*consumer))?;
            let higher = settings.pools[index].priorities.iter().filter(|other| **other > priority);
            let waiting = higher.filter_map(|other| self.broker.first(*other));
            Some((
                consumer,
                waiting.map(|(place, _)| settings.discipline.passes(place, level)).min()?,
            ))
        })
    }

    /// Takes a consumer's job from it, and leaves it idle for the moment.
    fn take_job(&mut self, consumer: u32) -> Option<Job> {
        let (Duty::Serving(job) | Duty::Calling(job)) = self.replace_duty(consumer, Duty::Idle)
        else {
            return None;
        };
        if self.settings.preempt {
            self.pools[self.consumers[consumer as usize].pool].serving.remove(&job.rank(consumer));
        }
        Some(job)
    }

    fn preempt(&mut self, consumer: u32, ctx: &mut Context) {
        let Some(Job { delivery, lease_ends, .. }) = self.take_job(consumer) else { return };
        if self.broker.holds(&delivery) {
            let service = self.consumers[consumer as usize].due - ctx.now;
            self.broker.suspend(
                delivery.message,
                Remainder { service, lease: lease_ends - ctx.now },
                &self.settings,
                ctx.now,
            );
        }
        self.broker.tally.count_busy(delivery.envelope.class, -1);
        self.look_for_work(consumer, ctx);
    }

    pub(in crate::sim) fn on_consumer(&mut self, consumer: u32, ctx: &mut Context) {
        let own = &self.consumers[consumer as usize];
        match own.duty {
            _ if own.due != ctx.now => return,
            Duty::Starting => self.switch_on(consumer, ctx),
            Duty::Idle | Duty::Crashed => self.look_for_work(consumer, ctx),
            Duty::Serving(_) => self.end_service(consumer, ctx),
            Duty::Off | Duty::Calling(_) => {}
        }
        self.dispatch(ctx);
    }

    fn end_service(&mut self, consumer: u32, ctx: &mut Context) {
        let Some(job) = self.take_job(consumer) else { return };
        let Delivery { message, ref envelope, number, .. } = job.delivery;
        if job.crashes {
            self.broker.abandon(&job.delivery);
            self.broker.tally.count_busy(envelope.class, -1);
            return self.assign(
                consumer,
                Duty::Crashed,
                ctx.now + self.settings.restart_after,
                ctx,
            );
        }
        let is_poison = For::Poison.of(envelope.key).chance(self.settings.poison_rate);
        if is_poison || self.settings.calls.is_empty() {
            return self.end_job(consumer, &job, !is_poison, ctx);
        }
        if self.broker.holds(&job.delivery) {
            self.broker.set_due(message, job.lease_ends, ctx);
        }
        self.outbox.push_back(Next::Calls(Errand {
            purpose: Purpose::Delivery(self.id),
            member: consumer,
            key: For::Onward.of(envelope.key.with(number.into())),
            lineage: envelope.lineage.clone().into(),
        }));
        self.assign(consumer, Duty::Calling(job), Time::NEVER, ctx);
    }

    /// A consumer's onward calls have ended.
    pub(in crate::sim) fn on_call_end(&mut self, consumer: u32, worked: bool, ctx: &mut Context) {
        if let Some(job) = self.take_job(consumer) {
            self.end_job(consumer, &job, worked, ctx);
            self.dispatch(ctx);
        }
    }

    fn end_job(
        &mut self,
        consumer: u32,
        Job { delivery, .. }: &Job,
        worked: bool,
        ctx: &mut Context,
    ) {
        if worked {
            self.broker.acknowledge(delivery, &self.settings, ctx);
        } else if self.broker.holds(delivery) {
            self.broker.give_back(
                delivery.message,
                self.settings.redeliver_after,
                &self.settings,
                ctx,
            );
        }
        self.broker.tally.count_busy(delivery.envelope.class, -1);
        self.look_for_work(consumer, ctx);
    }
}

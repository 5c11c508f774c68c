//! One delivery of a message to a consumer: its lease, its service, and how it ends.

use std::cmp::Reverse;

use super::consumers::Duty;
use super::{Message, QueueState, State};
use crate::sim::World;
use crate::sim::call::{Member, Parent};
use crate::sim::chance::For;
use crate::sim::store::Id;
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) struct Job {
    message: Id<Message>,
    /// Which of the message's deliveries it is.
    delivery: u32,
    lease_ends: Time,
    crashes: bool,
    /// The level to which the message had aged.
    level: i64,
}

impl QueueState<'_> {
    pub(super) fn next_for(&mut self, pool: usize, now: Time) -> Option<Id<Message>> {
        if self.outage.is_some() || self.backlog.len() == 0 {
            return None;
        }
        let serves = |priority| self.pools[pool].serves(priority);
        self.backlog.pop(&self.spec.discipline, now, serves).map(Id::new)
    }

    /// Whether the job's lease still holds.
    fn holds(&self, job: Job) -> bool {
        let message = &self.messages[job.message];
        message.state == State::Leased && message.deliveries == job.delivery
    }

    /// A consumer of the pool whose message a waiting one outranks, both in priority and in level.
    fn outranked(&self, pool: usize, now: Time) -> Option<(u32, Job)> {
        let (pool, discipline) = (&self.pools[pool], &self.spec.discipline);
        let has_idle =
            (pool.serving.len() as u64) < pool.on.level() && self.spec.poll_every.is_some();
        let mut lowest_first =
            self.spec.priorities.iter().rev().filter(|_| !has_idle && self.outage.is_none());
        lowest_first.find_map(|&priority| {
            let own = pool.serving.range((priority, i64::MIN, Reverse(u64::MAX), 0)..);
            let &(_, level, _, consumer) = own
                .take_while(|it| it.0 == priority)
                .find(|(.., consumer)| pool.wants(*consumer))?;
            let Duty::Serving(job) = self.consumers[consumer as usize].duty else { return None };
            let higher = pool.spec.priorities.iter().filter(|other| **other > priority);
            let mut waiting = higher.filter_map(|other| self.backlog.first(*other));
            waiting
                .any(|(place, _)| discipline.level(place, now) > level)
                .then_some((consumer, job))
        })
    }

    pub(in crate::sim) fn ticket_in_service(&self, consumer: u32) -> Option<u64> {
        let Duty::Serving(job) = self.consumers[consumer as usize].duty else { return None };
        Some(self.messages[job.message].place.ticket)
    }

    fn leave_service(&mut self, consumer: u32, job: Job) {
        if self.spec.preempt {
            let place = self.messages[job.message].place;
            let pool = &mut self.pools[self.consumers[consumer as usize].pool];
            pool.serving.remove(&(place.priority, job.level, Reverse(place.ticket), consumer));
        }
    }
}

impl World<'_> {
    /// Gives waiting messages to consumers. It ends every event that touches a queue.
    pub(super) fn dispatch(&mut self, queue: usize) {
        let pools = 0..self.queues[queue].pools.len();
        pools.clone().for_each(|pool| self.employ_idle(queue, pool));
        for pool in pools.filter(|_| self.model.queues[queue].preempt) {
            while let Some((consumer, job)) = self.queues[queue].outranked(pool, self.now) {
                self.preempt(queue, consumer, job);
                (0..self.queues[queue].pools.len()).for_each(|pool| self.employ_idle(queue, pool));
            }
        }
        self.queues[queue].note_backlog(self.now);
    }

    fn employ_idle(&mut self, queue: usize, pool: usize) {
        while let Some(&consumer) = self.queues[queue].pools[pool].idle.front()
            && let Some(message) = self.queues[queue].next_for(pool, self.now)
        {
            self.queues[queue].pools[pool].idle.pop_front();
            self.deliver(queue, consumer, message);
        }
    }

    pub(super) fn deliver(&mut self, queue: usize, consumer: u32, id: Id<Message>) {
        let (state, now) = (&mut self.queues[queue], self.now);
        state.set_state(id, State::Leased, self.now);
        let (spec, message) = (state.spec, &mut state.messages[id]);
        let remainder = message.remainder.take();
        message.workers += 1;
        state.classes[message.class].busy += 1;
        if remainder.is_none() {
            message.deliveries += 1;
            state.classes[message.class].count_delivery(message, now, self.row);
        }
        let key = message.key.with(message.deliveries.into());
        let crashes = For::Crash.of(key).chance(spec.crash_rate);
        let work = remainder.unwrap_or_else(|| {
            let service = spec.service_time.draw(|| For::Service.of(key));
            if crashes { For::Crash.of(key).with(0).within(service) } else { service }
        });
        // A crashed consumer renews no more.
        let renewed =
            if crashes { spec.lease_renew.min(work + spec.lease) } else { spec.lease_renew };
        let job = Job {
            message: id,
            delivery: message.deliveries,
            lease_ends: now + spec.lease.max(renewed),
            crashes,
            level: spec.discipline.level(message.place, now),
        };
        if spec.preempt {
            let pool = &mut state.pools[state.consumers[consumer as usize].pool];
            pool.serving.insert((
                message.place.priority,
                job.level,
                Reverse(message.place.ticket),
                consumer,
            ));
        }
        // Most leases are never reached, and stay out of the agenda.
        if crashes || now + work >= job.lease_ends {
            self.set_due(queue, id, job.lease_ends);
        }
        self.assign(queue, consumer, Duty::Serving(job), now + work);
    }

    fn preempt(&mut self, queue: usize, consumer: u32, job: Job) {
        let state = &mut self.queues[queue];
        state.leave_service(consumer, job);
        if state.holds(job) {
            state.messages[job.message].remainder =
                Some(state.consumers[consumer as usize].due - self.now);
            state.set_state(job.message, State::Waiting, self.now);
        }
        self.drop_job(queue, job);
        self.look_for_work(queue, consumer);
    }

    pub(super) fn end_service(&mut self, queue: usize, consumer: u32, job: Job) {
        let state = &mut self.queues[queue];
        state.leave_service(consumer, job);
        let (spec, message) = (state.spec, state.messages[job.message]);
        if job.crashes {
            self.drop_job(queue, job);
            return self.assign(queue, consumer, Duty::Crashed, self.now + spec.restart_after);
        }
        let poison = message.is_poison(spec);
        let Some(caller) = state.onward.filter(|_| !poison) else {
            return self.end_job(queue, consumer, job, !poison);
        };
        if state.holds(job) {
            self.set_due(queue, job.message, job.lease_ends);
        }
        self.assign(queue, consumer, Duty::Calling(job), Time::NEVER);
        self.dispatch(queue);
        let key = For::Onward.of(message.key.with(job.delivery.into()));
        let parent = Parent::Consumer { queue: queue as u16 };
        let call = self.open_call(Member::new(caller, consumer), parent, message.lineage, key, key);
        self.attempt(call);
    }

    /// Its onward call has ended.
    pub(in crate::sim) fn finish_job(&mut self, queue: usize, consumer: u32, worked: bool) {
        if let Duty::Calling(job) = self.queues[queue].consumers[consumer as usize].duty {
            self.end_job(queue, consumer, job, worked);
            self.dispatch(queue);
        }
    }

    fn end_job(&mut self, queue: usize, consumer: u32, job: Job, worked: bool) {
        if worked {
            self.acknowledge(queue, job.message);
        } else if self.queues[queue].holds(job) {
            self.give_back(queue, job.message, self.model.queues[queue].redeliver_after);
        }
        self.drop_job(queue, job);
        self.look_for_work(queue, consumer);
    }

    fn drop_job(&mut self, queue: usize, job: Job) {
        let state = &mut self.queues[queue];
        let message = &mut state.messages[job.message];
        message.workers -= 1;
        state.classes[message.class].busy -= 1;
        self.forget_if_done(queue, job.message);
    }
}

//! Pools of consumers: who is on, who is idle, and how many there are to be.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use super::QueueState;
use super::delivery::Job;
use crate::metrics::Gauge;
use crate::scenario::{Model, Pool};
use crate::serving::autoscale::Lull;
use crate::sim::chance::For;
use crate::sim::{Event, World};
use crate::time::{Span, Time};

pub(in crate::sim) struct PoolState<'m> {
    pub(in crate::sim) spec: &'m Pool,
    /// Its places among the queue's consumers. The first `wanted` are to be on.
    places: Range<u32>,
    wanted: u32,
    /// Whether a scale event holds it at its size.
    pinned: bool,
    lull: Lull,
    /// Longest idle first. Consumers that poll are not kept here.
    pub(super) idle: VecDeque<u32>,
    /// With preemption, those in service: the lowest priority and level first, and then the youngest.
    pub(super) serving: BTreeSet<(i32, i64, Reverse<u64>, u32)>,
    pub(in crate::sim) on: Gauge,
    pub(in crate::sim) empty_polls: u64,
}

#[derive(Clone, Copy)]
pub(in crate::sim) struct Consumer {
    pub(super) pool: usize,
    pub(super) duty: Duty,
    /// When its duty ends, or when it next polls.
    pub(super) due: Time,
}

#[derive(Clone, Copy)]
pub(super) enum Duty {
    Off,
    Starting,
    Idle,
    Serving(Job),
    Calling(Job),
    Crashed,
}

impl<'m> PoolState<'m> {
    pub(super) fn all(model: &'m Model, queue: usize) -> (Vec<Self>, Vec<Consumer>) {
        let mut consumers = Vec::new();
        let sizes = model.queues[queue].pools.iter().zip(model.most_consumers(queue));
        let pools = sizes.enumerate().map(|(pool, (spec, most))| {
            let first = consumers.len() as u32;
            consumers.resize(
                (first + most) as usize,
                Consumer { pool, duty: Duty::Off, due: Time::NEVER },
            );
            Self {
                spec,
                places: first..first + most,
                wanted: 0,
                pinned: false,
                lull: Lull::default(),
                idle: VecDeque::new(),
                serving: BTreeSet::new(),
                on: Gauge::default(),
                empty_polls: 0,
            }
        });
        (pools.collect(), consumers)
    }

    pub(in crate::sim) fn serves(&self, priority: i32) -> bool {
        self.spec.priorities.contains(&priority)
    }

    pub(super) fn wants(&self, consumer: u32) -> bool {
        consumer < self.places.start + self.wanted
    }
}

impl QueueState<'_> {
    pub(in crate::sim) fn is_on(&self, consumer: u32) -> bool {
        !matches!(self.consumers[consumer as usize].duty, Duty::Off | Duty::Starting)
    }

    pub(super) fn delivers_at_once(&self, priority: i32) -> bool {
        self.pools.iter().any(|pool| pool.serves(priority) && !pool.idle.is_empty())
    }
}

impl World<'_> {
    pub(in crate::sim) fn open_queue(&mut self, queue: usize) {
        let spec = &self.model.queues[queue];
        for (pool, own) in spec.pools.iter().enumerate() {
            let first = spec
                .autoscale
                .map_or(own.consumers, |scale| own.consumers.max(scale.min).min(scale.max));
            self.resize(queue, pool, first, Span::ZERO);
        }
        if let Some(autoscale) = spec.autoscale {
            self.agenda
                .schedule(self.now + autoscale.every, Event::Autoscale { queue: queue as u16 });
        }
    }

    /// Holds a pool at the size of a scale event, or lets it go again.
    pub(super) fn pin_pool(&mut self, queue: usize, pool: usize, size: Option<u32>) {
        let state = &mut self.queues[queue].pools[pool];
        let was_pinned = std::mem::replace(&mut state.pinned, size.is_some());
        // An autoscaler takes over the pool as it stands, within its bounds.
        let usual = self.model.queues[queue]
            .autoscale
            .map_or(state.spec.consumers, |scale| state.wanted.max(scale.min).min(scale.max));
        if let Some(size) = size.or(was_pinned.then_some(usual)) {
            state.lull = Lull::default();
            self.resize(queue, pool, size, Span::ZERO);
            // A scale event does not wait for consumers that an autoscaler has ordered.
            let first = self.queues[queue].pools[pool].places.start;
            for consumer in first..first + size {
                if matches!(self.queues[queue].consumers[consumer as usize].duty, Duty::Starting) {
                    self.switch_on(queue, consumer);
                }
            }
        }
    }

    pub(in crate::sim) fn autoscale(&mut self, queue: usize) {
        let Some(autoscale) = self.model.queues[queue].autoscale else { return };
        self.agenda.schedule(self.now + autoscale.every, Event::Autoscale { queue: queue as u16 });
        for index in 0..self.queues[queue].pools.len() {
            let QueueState { pools, classes, .. } = &mut self.queues[queue];
            let pool = &mut pools[index];
            if !pool.pinned {
                let waiting = classes
                    .iter()
                    .filter(|class| pool.serves(class.priority))
                    .map(|class| class.waiting)
                    .sum();
                let wanted = autoscale.decide(&mut pool.lull, self.now, waiting, pool.wanted);
                self.resize(queue, index, wanted, autoscale.startup);
            }
        }
        self.dispatch(queue);
    }

    /// A consumer that is no longer wanted first finishes its message.
    fn resize(&mut self, queue: usize, index: usize, wanted: u32, startup: Span) {
        let pool = &mut self.queues[queue].pools[index];
        let (first, was) = (pool.places.start, std::mem::replace(&mut pool.wanted, wanted));
        if wanted < was {
            pool.idle.retain(|consumer| *consumer < first + wanted);
        }
        for consumer in first + was.min(wanted)..first + was.max(wanted) {
            match (self.queues[queue].consumers[consumer as usize].duty, wanted > was) {
                (Duty::Off, true) if startup.is_zero() => self.switch_on(queue, consumer),
                (Duty::Off, true) => {
                    self.assign(queue, consumer, Duty::Starting, self.now + startup)
                }
                (Duty::Starting, false) => self.assign(queue, consumer, Duty::Off, Time::NEVER),
                (Duty::Idle | Duty::Crashed, false) => self.look_for_work(queue, consumer),
                _ => {}
            }
        }
    }

    pub(super) fn assign(&mut self, queue: usize, consumer: u32, duty: Duty, due: Time) {
        let own = &mut self.queues[queue].consumers[consumer as usize];
        (own.duty, own.due) = (duty, due);
        self.agenda.schedule(due, Event::Consumer { queue: queue as u16, consumer });
    }

    fn switch_on(&mut self, queue: usize, consumer: u32) {
        let state = &mut self.queues[queue];
        state.pools[state.consumers[consumer as usize].pool].on.add(self.now, 1);
        match state.spec.poll_every {
            Some(every) => {
                let phase = For::Poll.of(state.key).with(consumer.into()).within(every);
                self.assign(queue, consumer, Duty::Idle, self.now + phase);
            }
            None => self.look_for_work(queue, consumer),
        }
    }

    /// It is free: it leaves, polls, or waits to be given a message.
    pub(super) fn look_for_work(&mut self, queue: usize, consumer: u32) {
        let state = &mut self.queues[queue];
        let index = state.consumers[consumer as usize].pool;
        let pool = &mut state.pools[index];
        if !pool.wants(consumer) {
            pool.on.add(self.now, -1);
            if let Some(caller) = state.onward {
                self.callers[caller].start_afresh(consumer);
            }
            return self.assign(queue, consumer, Duty::Off, Time::NEVER);
        }
        let Some(every) = state.spec.poll_every else {
            pool.idle.push_back(consumer);
            return self.assign(queue, consumer, Duty::Idle, Time::NEVER);
        };
        match state.next_for(index, self.now) {
            Some(message) => self.deliver(queue, consumer, message),
            None => {
                state.pools[index].empty_polls += u64::from(self.row.is_measured());
                self.assign(queue, consumer, Duty::Idle, self.now + every);
            }
        }
    }

    pub(in crate::sim) fn rouse_consumer(&mut self, queue: usize, consumer: u32) {
        let Consumer { duty, due, .. } = self.queues[queue].consumers[consumer as usize];
        match duty {
            _ if due != self.now => return,
            Duty::Starting => self.switch_on(queue, consumer),
            Duty::Idle | Duty::Crashed => self.look_for_work(queue, consumer),
            Duty::Serving(job) => self.end_service(queue, consumer, job),
            Duty::Off | Duty::Calling(_) => {}
        }
        self.dispatch(queue);
    }
}

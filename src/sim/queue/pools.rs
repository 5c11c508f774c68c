//! Pools of consumers: who is on, who is idle, and how many there are to be.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use super::jobs::Job;
use super::{Next, Queue};
use crate::ids::QueueId;
use crate::metrics::Integral;
use crate::scenario::Plan;
use crate::serving::autoscale::Lull;
use crate::sim::chance::For;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::time::{Span, Time};

#[derive(Default)]
pub(super) struct Pool {
    /// Its first place among the queue's consumers. The `wanted` from there are to be on.
    first: u32,
    wanted: u32,
    /// Whether a scale event holds it at its size.
    is_pinned: bool,
    pub(super) lull: Lull,
    /// Longest idle first. Consumers that poll are not kept here.
    pub(super) idle: VecDeque<u32>,
    /// How many are idle, those that poll included.
    pub(super) unoccupied: u32,
    /// With preemption, those in service: the lowest priority and level first, then the youngest.
    pub(super) serving: BTreeSet<(i32, i64, Reverse<u64>, u32)>,
    pub(super) on: Integral,
    pub(super) empty_polls: u64,
}

#[derive(Clone)]
pub(in crate::sim) struct Consumer {
    pub(super) pool: usize,
    pub(super) duty: Duty,
    /// When its duty ends, or when it next polls.
    pub(super) due: Time,
    /// Never, while it is off.
    on_since: Time,
}

#[derive(Clone)]
pub(super) enum Duty {
    Off,
    Starting,
    Idle,
    Serving(Job),
    Calling(Job),
    Crashed,
}

impl Pool {
    /// With every consumer off.
    pub(super) fn all(plan: &Plan, queue: QueueId) -> (Vec<Self>, Vec<Consumer>) {
        let mut consumers = Vec::new();
        let pools = plan.most_consumers(queue).enumerate().map(|(pool, most)| {
            let first = consumers.len() as u32;
            consumers.resize(
                (first + most) as usize,
                Consumer { pool, duty: Duty::Off, due: Time::NEVER, on_since: Time::NEVER },
            );
            Self { first, ..Self::default() }
        });
        (pools.collect(), consumers)
    }

    pub(super) fn wants(&self, consumer: u32) -> bool {
        consumer < self.first + self.wanted
    }
}

impl Queue {
    pub(in crate::sim) fn open(&mut self, ctx: &mut Context) {
        for pool in 0..self.pools.len() {
            self.resize(
                pool,
                self.within_bounds(self.settings.pools[pool].consumers),
                Span::ZERO,
                ctx,
            );
        }
        self.plan_look(ctx);
    }

    /// Unless one is due sooner.
    pub(super) fn plan_look(&mut self, ctx: &mut Context) {
        let due = self.settings.autoscale.map(|autoscale| ctx.now + autoscale.every);
        if due.is_none_or(|due| due < self.next_look) {
            self.next_look = due.unwrap_or(Time::NEVER);
            ctx.schedule(self.next_look, Event::Autoscale(self.id));
        }
    }

    /// After a change of settings. An autoscaler goes on from the size that it has, or is `given`.
    pub(super) fn follow_size(&mut self, index: usize, is_given: bool, ctx: &mut Context) {
        let (pool, own) = (&self.pools[index], self.settings.pools[index].consumers);
        let (size, startup) = match self.settings.autoscale.filter(|_| !is_given) {
            Some(autoscale) => (pool.wanted, autoscale.startup),
            None => (own, Span::ZERO),
        };
        if !pool.is_pinned {
            self.resize(index, self.within_bounds(size), startup, ctx);
        }
    }

    fn within_bounds(&self, size: u32) -> u32 {
        self.settings.autoscale.map_or(size, |scale| size.max(scale.min).min(scale.max))
    }

    pub(in crate::sim) fn on_since(&self, consumer: u32) -> Time {
        self.consumers[consumer as usize].on_since
    }

    /// None while it is off, or away after a crash.
    pub(in crate::sim) fn up_since(&self, consumer: u32) -> Option<Time> {
        let own = &self.consumers[consumer as usize];
        (!matches!(own.duty, Duty::Off | Duty::Starting | Duty::Crashed)).then_some(own.on_since)
    }

    /// Holds a pool at the size of a scale event, or lets it go again. An autoscaler then takes it
    /// over as it stands.
    pub(super) fn pin(&mut self, index: usize, size: Option<u32>, ctx: &mut Context) {
        let (pool, own) = (&mut self.pools[index], self.settings.pools[index].consumers);
        let was_pinned = std::mem::replace(&mut pool.is_pinned, size.is_some());
        let (first, usual) = (pool.first, self.settings.autoscale.map_or(own, |_| pool.wanted));
        let autoscale = self.settings.autoscale.filter(|_| size.is_none());
        let Some(size) = size.or(was_pinned.then(|| self.within_bounds(usual))) else { return };
        self.pools[index].lull = Lull::default();
        if let Some(autoscale) = autoscale {
            return self.resize(index, size, autoscale.startup, ctx);
        }
        self.resize(index, size, Span::ZERO, ctx);
        // A scale event does not wait for consumers that an autoscaler has ordered.
        for consumer in first..first + size {
            if matches!(self.consumers[consumer as usize].duty, Duty::Starting) {
                self.switch_on(consumer, ctx);
            }
        }
    }

    pub(in crate::sim) fn on_autoscale(&mut self, ctx: &mut Context) {
        let Some(autoscale) = self.settings.autoscale.filter(|_| self.next_look == ctx.now) else {
            return;
        };
        self.next_look = Time::NEVER;
        self.plan_look(ctx);
        for index in 0..self.pools.len() {
            let served =
                self.settings.priorities.iter().enumerate().filter(|it| self.serves(index, *it.1));
            let waiting = served.map(|(class, _)| self.broker.tally.waiting(Some(class))).sum();
            let pool = &mut self.pools[index];
            if !pool.is_pinned {
                let wanted = autoscale.decide(&mut pool.lull, ctx.now, waiting, pool.wanted);
                self.resize(index, wanted, autoscale.startup, ctx);
            }
        }
        self.dispatch(ctx);
    }

    /// A consumer that is no longer wanted first finishes its message.
    fn resize(&mut self, index: usize, wanted: u32, startup: Span, ctx: &mut Context) {
        let pool = &mut self.pools[index];
        let (first, was) = (pool.first, std::mem::replace(&mut pool.wanted, wanted));
        if wanted < was {
            pool.idle.retain(|consumer| *consumer < first + wanted);
        }
        for consumer in first + was.min(wanted)..first + was.max(wanted) {
            match (&self.consumers[consumer as usize].duty, wanted > was) {
                (Duty::Off, true) if startup.is_zero() => self.switch_on(consumer, ctx),
                (Duty::Off, true) => self.assign(consumer, Duty::Starting, ctx.now + startup, ctx),
                (Duty::Starting, false) => self.assign(consumer, Duty::Off, Time::NEVER, ctx),
                (Duty::Idle | Duty::Crashed, false) => self.look_for_work(consumer, ctx),
                _ => {}
            }
        }
    }

    pub(super) fn assign(&mut self, consumer: u32, duty: Duty, due: Time, ctx: &mut Context) {
        self.replace_duty(consumer, duty);
        self.consumers[consumer as usize].due = due;
        ctx.schedule(due, Event::Consumer(self.id, consumer));
    }

    pub(super) fn replace_duty(&mut self, consumer: u32, duty: Duty) -> Duty {
        let (own, is_idle) =
            (&mut self.consumers[consumer as usize], |it: &Duty| matches!(it, Duty::Idle));
        let unoccupied = &mut self.pools[own.pool].unoccupied;
        *unoccupied = *unoccupied + u32::from(is_idle(&duty)) - u32::from(is_idle(&own.duty));
        std::mem::replace(&mut own.duty, duty)
    }

    pub(super) fn switch_on(&mut self, consumer: u32, ctx: &mut Context) {
        let on = &mut self.pools[self.consumers[consumer as usize].pool].on;
        on.set(ctx.now, on.level() + 1);
        self.consumers[consumer as usize].on_since = ctx.now;
        self.await_work(consumer, ctx);
    }

    /// One that polls first does so at its own point of the interval.
    pub(super) fn await_work(&mut self, consumer: u32, ctx: &mut Context) {
        match self.settings.poll_every {
            Some(every) => {
                let phase = For::Poll.of(self.key).with(consumer.into()).within(every);
                self.assign(consumer, Duty::Idle, ctx.now + phase, ctx);
            }
            None => self.look_for_work(consumer, ctx),
        }
    }

    /// It is free: it leaves, polls, or waits to be given a message.
    pub(super) fn look_for_work(&mut self, consumer: u32, ctx: &mut Context) {
        let index = self.consumers[consumer as usize].pool;
        let pool = &mut self.pools[index];
        if !pool.wants(consumer) {
            pool.on.set(ctx.now, pool.on.level() - 1);
            self.consumers[consumer as usize].on_since = Time::NEVER;
            self.outbox.push_back(Next::Leaves(consumer));
            return self.assign(consumer, Duty::Off, Time::NEVER, ctx);
        }
        let Some(every) = self.settings.poll_every else {
            pool.idle.push_back(consumer);
            return self.assign(consumer, Duty::Idle, Time::NEVER, ctx);
        };
        if !self.deliver(consumer, ctx) {
            self.pools[index].empty_polls += u64::from(ctx.row.is_measured());
            self.assign(consumer, Duty::Idle, ctx.now + every, ctx);
        }
    }
}

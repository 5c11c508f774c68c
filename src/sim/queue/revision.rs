//! A queue takes up other settings. Deliveries under way end as they were leased.

use std::sync::Arc;

use super::Queue;
use super::pools::Duty;
use crate::scenario;
use crate::serving::autoscale::Lull;
use crate::serving::limit::{Ask, FixedWindow, Rule};
use crate::sim::context::Context;

impl Queue {
    /// Gives whether they are other settings. [`Self::apply`] must follow.
    pub(in crate::sim) fn revise(
        &mut self,
        settings: &Arc<scenario::Queue>,
        ctx: &mut Context,
    ) -> bool {
        let earlier = std::mem::replace(&mut self.settings, settings.clone());
        if Arc::ptr_eq(&earlier, settings) {
            return false;
        }
        let partitions = settings.partition_rate.map_or(0, |_| settings.partitions as usize);
        self.partitions.resize(partitions, Default::default());
        if let Some((was, is)) = earlier.partition_rate.zip(settings.partition_rate) {
            let ([was, is], ask) =
                ([was, is].map(FixedWindow::by_the_clock), Ask::one(ctx.now, self.epoch));
            self.partitions.iter_mut().for_each(|window| is.take_over(&was, window, ask));
        }
        match (earlier.sessions, settings.sessions) {
            (false, true) => self.broker.block(ctx.now),
            (true, false) => self.broker.unblock(ctx.now),
            _ => {}
        }
        let polls_otherwise = earlier.poll_every != settings.poll_every;
        for pool in &mut self.pools {
            pool.serving.clear();
            pool.idle.retain(|_| !polls_otherwise);
            if settings.autoscale.is_none() {
                pool.lull = Lull::default();
            }
        }
        for consumer in 0..self.consumers.len() as u32 {
            let own = &self.consumers[consumer as usize];
            match &own.duty {
                Duty::Serving(job) if settings.preempt => {
                    _ = self.pools[own.pool].serving.insert(job.rank(consumer))
                }
                Duty::Idle if polls_otherwise => {
                    match earlier.poll_every.zip(settings.poll_every) {
                        // It stays at its point of the interval.
                        Some((was, is)) => {
                            let rest = (own.due - ctx.now).scaled(is.as_secs() / was.as_secs());
                            self.assign(consumer, Duty::Idle, ctx.now + rest, ctx)
                        }
                        None => self.await_work(consumer, ctx),
                    }
                }
                _ => {}
            }
        }
        for (pool, (was, is)) in earlier.pools.iter().zip(&settings.pools).enumerate() {
            self.follow_size(pool, was.consumers != is.consumers, ctx);
        }
        self.plan_look(ctx);
        true
    }
}

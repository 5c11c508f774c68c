//! The steady load that controllers ask of their targets, if nothing fails.

use super::*;
use crate::cost::Counts;
use crate::pacing::line::Sharing;
use crate::pacing::pool::Sizing;
use crate::random::{Delay, Key};
use crate::time::Span;

/// So many draws stand for the lengths of a cycle, where their mean is not enough.
const DRAWS: u64 = 2000;

impl Plan {
    /// The requests a second of a controller's first attempts.
    pub(super) fn demand(&self, index: ControllerId) -> f64 {
        let controller = &*self.controllers[index];
        let fleet = &self.fleets[controller.fleet];
        let asked = self.cycle_rate(index);
        if asked == 0.0 || controller.while_down.is_some() || fleet.boot_at >= self.duration {
            return 0.0;
        }
        let requests = |cycles: f64| {
            let all = cycles * self.duration.as_secs();
            self.first_requests(controller, all) / all
        };
        let cycles = self.cycles_that_fit(index, requests(asked));
        (cycles * requests(cycles)).min(self.paced_rate(controller))
    }

    /// The most requests a second that a controller's pace and pool let its fleet send.
    pub(super) fn paced_rate(&self, controller: &Controller) -> f64 {
        let fleet = &self.fleets[controller.fleet];
        let shared = |per| match per {
            Sharing::Instance => f64::from(fleet.size),
            Sharing::Key => fleet.roster.key_count(fleet.size).into(),
            Sharing::Fleet => 1.0,
        };
        let by_pool = controller.call.pool.map_or(f64::INFINITY, |pool| {
            let most = if let Sizing::Aimd { max, .. } = pool.sizing { max } else { pool.size };
            f64::from(most) * shared(pool.per)
                / self.trip(&controller.call, controller.mean_cost(), &mut Delay::mean)
        });
        controller.call.pace.map_or(by_pool, |pace| {
            let slots = if pace.counts == Counts::Cost { controller.mean_cost() } else { 1.0 };
            by_pool.min(pace.rate.per_second() * shared(pace.per) / slots)
        })
    }

    /// The cycles a second that start, since most schedules start none while one runs.
    fn cycles_that_fit(&self, index: ControllerId, requests: f64) -> f64 {
        let controller @ Controller { call: policy, schedule, .. } = &*self.controllers[index];
        let (size, asked) = (self.fleets[controller.fleet].size, self.cycle_rate(index));
        if controller.overlaps() {
            return asked;
        }
        let (mut varies, cost, held) =
            (false, controller.mean_cost(), self.long_poll_seconds(controller));
        let mean = self.trip(policy, cost, &mut |delay| {
            varies |= !matches!(delay, Delay::Constant { .. });
            delay.mean()
        });
        let draws = if varies { DRAWS } else { 1 };
        // The spread of a sum grows with the root of the number of its terms.
        let lengths = (0..draws).map(|draw| {
            let mut part = 0;
            let trip = self.trip(policy, cost, &mut |delay| {
                part += 1;
                delay.draw(|| Key::new(0, part).with(draw))
            });
            let length = requests * mean + requests.sqrt() * (trip - mean) + held;
            Span::from_secs(length).min(controller.call.deadline.unwrap_or(Span::FOREVER))
        });
        let average = |period: &dyn Fn(Span) -> Span| {
            lengths.clone().map(|length| period(length).as_secs()).sum::<f64>() / draws as f64
        };
        let is_cut = policy.timeout.or(controller.call.deadline).is_some();
        let length = if is_cut { average(&|length| length) } else { requests * mean + held };
        let period = match *schedule {
            Schedule::Sleep { interval } => {
                (interval - controller.tick_lead).as_secs()
                    + controller.tick_jitter.as_secs() / 2.0
                    + length
            }
            _ if controller.buffer.is_some() => return asked.min(f64::from(size) / length),
            _ => schedule.interval().map_or(f64::INFINITY, |interval| {
                average(&|length| length.floor_to(interval) + interval)
            }),
        };
        let triggered = asked - schedule.tick_rate(size);
        (f64::from(size) / period + triggered).min(f64::from(size) / length)
    }

    /// The seconds from sending a request to its answer or its timeout, with nothing in its way.
    fn trip(&self, policy: &Call, cost: f64, time: &mut dyn FnMut(&Delay) -> Span) -> f64 {
        let (network, held) = match policy.target {
            Target::Source(index) => {
                (&self.sources[index].network, self.held(policy.target, cost, time))
            }
            Target::Queue(index) => (&self.queues[index].network, 0.0),
        };
        let trip = (time(network) + time(network)).as_secs() + held;
        trip.min(policy.timeout.map_or(f64::INFINITY, Span::as_secs))
    }

    /// The seconds for which a request of some `cost` holds a worker, or a message a consumer.
    pub(super) fn held(
        &self,
        server: Target,
        cost: f64,
        time: &mut dyn FnMut(&Delay) -> Span,
    ) -> f64 {
        let own = match server {
            Target::Source(index) => {
                let Source { service_time, service_time_per_cost, contention, .. } =
                    &*self.sources[index];
                time(service_time) + service_time_per_cost.scaled(cost) + *contention
            }
            Target::Queue(index) => time(&self.queues[index].service_time),
        };
        // So that no warning rests on a guess, a cache is taken to hit, and a call by chance not to be made.
        let is_cached = matches!(server, Target::Source(id) if self.sources[id].cache.is_some());
        let calls = self.onward(server).iter().filter(|own| !is_cached && own.share == 1.0);
        own.as_secs() + in_stages(calls.map(|own| (own.stage, self.trip(&own.call, cost, time))))
    }
}

/// How long calls take that have these stages and these lengths.
pub(super) fn in_stages(calls: impl Iterator<Item = (u32, f64)>) -> f64 {
    let mut longest = std::collections::BTreeMap::new();
    for (stage, seconds) in calls {
        let own: &mut f64 = longest.entry(stage).or_default();
        *own = own.max(seconds);
    }
    longest.values().sum()
}

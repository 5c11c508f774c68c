//! The steady load that controllers ask of their targets, if nothing fails.

use super::tree::Node;
use super::*;
use crate::pacing::pace::PaceScope;
use crate::random::{Delay, Key};
use crate::time::{Rate, Span};

/// So many draws stand for the lengths of a cycle, where their mean is not enough.
const DRAWS: u64 = 2000;

/// The rate of the `pace` of the caller at `path`.
pub(super) fn pace_rate(written: &Node, path: &str) -> Option<Rate> {
    written.towards(path).get("pace")?.get("rate")?.word()?.parse().ok()
}

impl Plan {
    /// The requests a second of a controller's first attempts.
    pub(super) fn demand(&self, index: ControllerId, written: &Node) -> f64 {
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
        let pace = pace_rate(written, &format!("controller.{}", controller.name));
        let paced = controller.call.pace.zip(pace).map_or(f64::INFINITY, |(pace, rate)| {
            let paces = match pace.per {
                PaceScope::Instance => fleet.size,
                PaceScope::Key => fleet.roster.key_count(fleet.size),
                PaceScope::Fleet => 1,
            };
            rate.per_second() * f64::from(paces)
        });
        (cycles * requests(cycles)).min(paced)
    }

    /// The cycles a second that start, since most schedules start none while one runs.
    fn cycles_that_fit(&self, index: ControllerId, requests: f64) -> f64 {
        let controller @ Controller { call: policy, schedule, .. } = &*self.controllers[index];
        let (size, asked) = (self.fleets[controller.fleet].size, self.cycle_rate(index));
        if schedule.overlaps() {
            return asked;
        }
        let mut varies = false;
        let mean = self.trip(policy, &mut |delay| {
            varies |= !matches!(delay, Delay::Constant { .. });
            delay.mean()
        });
        let draws = if varies { DRAWS } else { 1 };
        // The spread of a sum grows with the root of the number of its terms.
        let lengths = (0..draws).map(|draw| {
            let mut part = 0;
            let trip = self.trip(policy, &mut |delay| {
                part += 1;
                delay.draw(|| Key::new(0, part).with(draw))
            });
            let length = requests * mean + requests.sqrt() * (trip - mean);
            Span::from_secs(length).min(controller.call.deadline.unwrap_or(Span::FOREVER))
        });
        let average = |period: &dyn Fn(Span) -> Span| {
            lengths.clone().map(|length| period(length).as_secs()).sum::<f64>() / draws as f64
        };
        let is_cut = policy.timeout.or(controller.call.deadline).is_some();
        let length = if is_cut { average(&|length| length) } else { requests * mean };
        let period = match *schedule {
            Schedule::Sleep { interval } => {
                interval.as_secs() + controller.tick_jitter.as_secs() / 2.0 + length
            }
            _ => schedule.interval().map_or(f64::INFINITY, |interval| {
                average(&|length| length.floor_to(interval) + interval)
            }),
        };
        let triggered = asked - schedule.tick_rate(size);
        (f64::from(size) / period + triggered).min(f64::from(size) / length)
    }

    /// The seconds from sending a request to its answer or its timeout, with nothing in its way.
    fn trip(&self, policy: &Call, time: &mut dyn FnMut(&Delay) -> Span) -> f64 {
        let (network, held) = match policy.target {
            Target::Source(index) => (&self.sources[index].network, self.held(policy.target, time)),
            Target::Queue(index) => (&self.queues[index].network, 0.0),
        };
        let trip = (time(network) + time(network)).as_secs() + held;
        trip.min(policy.timeout.map_or(f64::INFINITY, Span::as_secs))
    }

    /// The seconds for which a request holds a worker, or a message a consumer.
    pub(super) fn held(&self, server: Target, time: &mut dyn FnMut(&Delay) -> Span) -> f64 {
        let own = match server {
            Target::Source(index) => {
                time(&self.sources[index].service_time) + self.sources[index].contention
            }
            Target::Queue(index) => time(&self.queues[index].service_time),
        };
        own.as_secs() + self.onward(server).map_or(0.0, |call| self.trip(call, time))
    }
}

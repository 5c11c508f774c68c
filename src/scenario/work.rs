//! What a model is likely to cost, estimated before it runs.

use super::*;
use crate::outcome::Failure;
use crate::pacing::backoff::Progress;
use crate::pacing::retry::UNLIMITED;
use crate::time::Span;

/// Of one replication. It allows for the failures that are certain to come, not for refusals.
#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    pub(crate) instances: u64,
    pub(crate) requests: f64,
    /// Health checks, polls and repeated events, which cost about as much as a request each.
    pub(crate) chores: f64,
    /// What makes the most work, in words.
    pub(crate) mostly: String,
}

impl Work {
    pub(crate) fn total(&self) -> f64 {
        self.requests + self.chores
    }
}

impl Model {
    pub(crate) fn work(&self) -> Work {
        let (mut work, mut largest) = (Work::default(), 0.0);
        let mut add = |count: f64, are_requests: bool, cause: String| {
            *if are_requests { &mut work.requests } else { &mut work.chores } += count;
            if count > largest {
                (largest, work.mostly) = (count, cause);
            }
        };
        let times = |every: Span| self.duration.0.div_ceil(every.0) as f64;
        for (index, controller) in self.controllers.iter().enumerate() {
            let (cycles, cost) = (self.cycles(index), self.cost(&controller.policy, false));
            let cause = match cost.requests {
                f64::INFINITY => "retries without end and with no delay anywhere",
                100.0.. if self.onward(controller.policy.target).is_some() => {
                    "retries that multiply down the chain"
                }
                100.0.. => "retries",
                _ => "ticks",
            };
            let requests = if cycles == 0.0 {
                0.0
            } else {
                cycles * cost.requests * f64::from(controller.requests)
            };
            add(requests, true, format!("the {cause} of controller.{}", controller.name));
        }
        for (index, source) in self.sources.iter().enumerate() {
            if let Some(health) = source.health {
                let checks =
                    times(health.interval) * self.checkers(index) as f64 * f64::from(source.nodes);
                add(checks, false, format!("the health checks of source.{}", source.name));
            }
        }
        for queue in &self.queues {
            let consumers: f64 = queue.pools.iter().map(|pool| f64::from(pool.consumers)).sum();
            let polls = queue.poll_every.map_or(0.0, times) * consumers;
            let decisions = queue.autoscale.map_or(0.0, |autoscale| times(autoscale.every));
            add(
                polls + decisions,
                false,
                format!("the polls and autoscaling of queue.{}", queue.name),
            );
        }
        for event in &self.events {
            let visits = match (&event.effect, event.target()) {
                (Effect::Restart(restart), _) => self.fleets[restart.fleet].size,
                (_, Some(server)) => self.size(Group::Server(server)),
                _ => 1,
            };
            let count = event.occurrences(self.duration) as f64 * f64::from(visits.max(10));
            add(count, false, format!("the repeats of event.{}", event.name));
        }
        work.instances =
            self.controllers.iter().map(|own| u64::from(self.fleets[own.fleet].size)).sum();
        work
    }

    /// The ticks a second of a controller once it is under way, triggered ones included.
    pub(super) fn cycle_rate(&self, index: usize) -> f64 {
        let controller = &self.controllers[index];
        let size = self.fleets[controller.fleet].size;
        let publications = self.triggers(index).filter_map(|stream| match stream.policy.target {
            Target::Source(source) => self.sources[source].publish_every,
            Target::Queue(_) => None,
        });
        let triggered: f64 = publications.map(|every| f64::from(size) / every.as_secs()).sum();
        controller.schedule.tick_rate(size) + triggered
    }

    /// The streams that start cycles of a controller.
    pub(crate) fn triggers(&self, controller: usize) -> impl Iterator<Item = &Controller> {
        self.controllers.iter().filter(move |stream| {
            matches!(stream.schedule, Schedule::Stream { fetch_on_publish, .. } if fetch_on_publish == Some(controller))
        })
    }

    fn cycles(&self, index: usize) -> f64 {
        let controller = &self.controllers[index];
        let fleet = &self.fleets[controller.fleet];
        let surges = self.events.iter().map(|event| match event.effect {
            Effect::Surge { controller, factor } if controller == index => {
                (factor - 1.0).max(0.0) * self.share_of_run(event)
            }
            _ => 0.0,
        });
        let ticks = self.cycle_rate(index)
            * (self.duration - fleet.boot_at).as_secs()
            * (1.0 + surges.sum::<f64>());
        let rows = controller
            .log
            .as_ref()
            .map_or(0, |log| log.rows_within(self.start, self.duration).len());
        let startups =
            if fleet.running || controller.startup == Startup::Never { 0 } else { fleet.size };
        ticks + rows as f64 + f64::from(startups)
    }

    fn share_of_run(&self, event: &Event) -> f64 {
        let each = event.lasts.unwrap_or(Span::FOREVER).min(self.duration - event.at);
        (each.as_secs() * event.occurrences(self.duration) as f64 / self.duration.as_secs())
            .min(1.0)
    }

    /// Of one cycle under a policy, all the way down its chain.
    fn cost(&self, policy: &Policy, marked: bool) -> Cost {
        let retry = &policy.retry;
        let marked = marked && retry.chain_stop;
        let (network, service, failing, onward) = match policy.target {
            Target::Source(index) => {
                let source = &self.sources[index];
                (
                    &source.network,
                    source.service_time.rough_mean(),
                    source.error_rate,
                    source.call.as_ref(),
                )
            }
            Target::Queue(index) => (&self.queues[index].network, Span::ZERO, 0.0, None),
        };
        // A hop that stops under a mark repeats only for first attempts; the lower figure is taken.
        let below = onward.map_or(Cost::default(), |onward| self.cost(onward, true));
        let failing = 1.0 - (1.0 - failing) * (1.0 - below.failing);
        let guarded = marked
            || retry.budget.is_some()
            || policy.breaker.is_some()
            || !retry.covers(Failure::Error, false);
        let mut progress = Progress::default();
        let waits =
            std::iter::repeat_with(|| retry.wait(Failure::Error, None, &mut progress, 0.5).0);
        let trip = 2.0 * network.rough_mean().as_secs() + service.as_secs() + below.seconds;
        let round = trip + waits.take(20).last().unwrap_or_default().as_secs();
        let limits = [retry.max_duration, retry.max_elapsed].into_iter().flatten();
        let time = limits.fold(self.duration, Span::min).as_secs();
        let most = match retry.max_retries {
            _ if guarded => 1.0,
            UNLIMITED => f64::INFINITY,
            retries => f64::from(retries) + 1.0,
        };
        let most = most.min(1.0 + time / round);
        let all_fail = libm::pow(failing, most);
        let attempts = if failing < 1.0 { (1.0 - all_fail) / (1.0 - failing) } else { most };
        // A cycle that runs into the end of the run cannot go on multiplying.
        let seconds = if trip > 0.0 { attempts * trip } else { 0.0 };
        Cost { requests: attempts * (1.0 + below.requests), failing: all_fail, seconds }
    }
}

#[derive(Clone, Copy, Default)]
struct Cost {
    requests: f64,
    failing: f64,
    seconds: f64,
}

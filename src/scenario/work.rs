//! What a plan is likely to cost, estimated before it runs.

use super::effort::Fault;
use super::*;
use crate::time::{Span, Time};

/// Of one replication. It allows for the failures that are certain to come, not for refusals.
#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    pub(crate) instances: u64,
    pub(crate) requests: f64,
    /// Health checks, polls, repeated events and the retries in an outage: about a request each.
    pub(crate) chores: f64,
    /// What makes the most work, in words.
    pub(crate) mostly: String,
    largest: f64,
}

impl Work {
    pub(crate) fn total(&self) -> f64 {
        self.requests + self.chores
    }

    fn add_requests(&mut self, count: f64, cause: impl FnOnce() -> String) {
        self.requests += count;
        self.blame(count, cause);
    }

    fn add_chores(&mut self, count: f64, cause: impl FnOnce() -> String) {
        self.chores += count;
        self.blame(count, cause);
    }

    fn blame(&mut self, count: f64, cause: impl FnOnce() -> String) {
        if count > self.largest {
            (self.largest, self.mostly) = (count, cause());
        }
    }
}

impl Plan {
    pub(crate) fn work(&self) -> Work {
        let mut all = Work::default();
        for (plan, share) in self.weighed() {
            let own = plan.work_as_it_is();
            all.instances = own.instances;
            all.requests += if share > 0.0 { share * own.requests } else { 0.0 };
            all.chores += if share > 0.0 { share * own.chores } else { 0.0 };
            all.blame(share * own.largest, || own.mostly);
        }
        all
    }

    fn work_as_it_is(&self) -> Work {
        let mut work = Work::default();
        self.controllers.ids().for_each(|index| self.add_controller(index, &mut work));
        let times = |every: Span| self.duration.0.div_ceil(every.0) as f64;
        for (index, source) in self.sources.entries() {
            let nodes = self.mean_size(Target::Source(index), source.nodes.into());
            let rounds = source.health.map_or(0.0, |health| times(health.interval));
            work.add_chores(rounds * self.checkers(index) as f64 * nodes, || {
                format!("the health checks of source.{}", source.name)
            });
            let looks = source.autoscale.map_or(0.0, |scaling| times(scaling.every));
            work.add_chores(looks, || format!("the autoscaling of source.{}", source.name));
        }
        for (index, queue) in self.queues.entries() {
            let fewest = queue.autoscale.map_or(0, |autoscale| autoscale.min);
            let consumers = queue.pools.iter().map(|pool| f64::from(pool.consumers.max(fewest)));
            let consumers = self.mean_size(Target::Queue(index), consumers.sum());
            let polls = queue.poll_every.map_or(0.0, times) * consumers;
            let decisions = queue.autoscale.map_or(0.0, |autoscale| times(autoscale.every));
            work.add_chores(polls + decisions, || {
                format!("the polls and autoscaling of queue.{}", queue.name)
            });
        }
        for event in &self.events {
            let visits = match (&event.effect, event.target()) {
                (Effect::Restart(restart), _) => self.fleets[restart.fleet].size,
                (Effect::Change(_), _) => work.instances as u32,
                (_, Some(server)) => self.size(Group::Server(server)),
                _ => 1,
            };
            let count = event.occurrences(self.duration) as f64 * f64::from(visits.max(10));
            work.add_chores(count, || format!("the repeats of event.{}", event.name));
        }
        work
    }

    fn add_controller(&self, index: ControllerId, work: &mut Work) {
        let controller @ Controller { name, call: policy, .. } = &*self.controllers[index];
        let fleet = &self.fleets[controller.fleet];
        work.instances += u64::from(fleet.size);
        if controller.schedule.is_dealt() {
            let early = self.cycle_rate(index) * fleet.boot_at.min(self.duration).as_secs();
            work.add_chores(early, || format!("the ticks of controller.{name} before `boot_at`"));
        }
        let effort = self.effort(policy, false, None);
        let held = self.long_poll_seconds(controller);
        let cycles = self.cycles(index, effort.seconds * f64::from(controller.requests) + held);
        if cycles == 0.0 {
            return;
        }
        let cause = match effort.requests {
            f64::INFINITY => "retries without end and with no delay anywhere",
            100.0.. if !self.onward(policy.target).is_empty() => {
                "calls, retries and backups that multiply down the chain"
            }
            100.0.. => "retries and backups",
            _ if controller.schedule.jobs().is_some() => "jobs",
            _ => "ticks",
        };
        let requests = self.first_requests(controller, cycles) * effort.requests;
        work.add_requests(requests, || format!("the {cause} of controller.{name}"));
        let faults = self.events.iter().filter_map(Fault::of);
        for fault in faults.filter(|fault| self.chain(policy.target).any(|hop| hop == fault.server))
        {
            // A cycle may last as long as the outage, so each instance counts for one at most.
            let met = (cycles * self.share_of_run(fault.event)).min(fleet.size.into());
            if met >= 1.0 {
                work.add_chores(met * self.effort(policy, false, Some(fault)).requests, || {
                    format!("the retries of controller.{name} during event.{}", fault.event.name)
                });
            }
        }
    }

    /// Of the first attempts of so many cycles, some of which find a new version.
    pub(super) fn first_requests(&self, controller: &Controller, cycles: f64) -> f64 {
        let size = f64::from(self.fleets[controller.fleet].size);
        let changed =
            cycles.min(size * self.publication_rate(controller) * self.duration.as_secs());
        let on_change = controller.requests_on_change.unwrap_or(controller.requests);
        (cycles - changed) * f64::from(controller.requests) + changed * f64::from(on_change)
    }

    /// Whether the version of a controller's source ever rises.
    pub(super) fn publishes_to(&self, controller: &Controller) -> bool {
        matches!(controller.call.target, Target::Source(it) if !self.versions(controller.fleet, it).is_empty())
    }

    /// The new versions a second of a controller's source.
    fn publication_rate(&self, controller: &Controller) -> f64 {
        let Target::Source(source) = controller.call.target else { return 0.0 };
        self.versions(controller.fleet, source).version_at(Time::ZERO + self.duration) as f64
            / self.duration.as_secs()
    }

    /// For how long a poll is held, if publications came at random.
    pub(super) fn long_poll_seconds(&self, controller: &Controller) -> f64 {
        let longest = controller.long_poll.as_ref().map_or(0.0, |hold| hold.mean().as_secs());
        longest / (1.0 + longest * self.publication_rate(controller))
    }

    /// A server's nodes or consumers over the run: the `usual` number, unless an event adds more.
    fn mean_size(&self, server: Target, usual: f64) -> f64 {
        let scaled = self.events_of(server).filter_map(|event| match &event.effect {
            Effect::Scale(scale) => {
                Some(f64::from(scale.nodes.or(scale.consumers)?) * self.share_of_run(event))
            }
            _ => None,
        });
        scaled.fold(usual, f64::max)
    }

    /// The ticks a second of a controller once it is under way, triggered ones included.
    pub(super) fn cycle_rate(&self, index: ControllerId) -> f64 {
        let controller = &self.controllers[index];
        let size = self.fleets[controller.fleet].size;
        let publications: f64 =
            self.triggers(index).map(|stream| self.publication_rate(stream)).sum();
        controller.schedule.tick_rate(size) + f64::from(size) * publications
    }

    /// The streams that start cycles of a controller.
    pub(crate) fn triggers(&self, controller: ControllerId) -> impl Iterator<Item = &Controller> {
        self.controllers.iter().map(|own| &**own).filter(move |stream| {
            matches!(stream.schedule, Schedule::Stream { fetch_on_publish, .. } if fetch_on_publish == Some(controller))
        })
    }

    /// In the whole run, if each takes so many `seconds`.
    fn cycles(&self, index: ControllerId, seconds: f64) -> f64 {
        let controller = &self.controllers[index];
        let fleet = &self.fleets[controller.fleet];
        let surges = self.events.iter().map(|event| match event.effect {
            Effect::Surge { controller, factor } if controller == index => {
                (factor - 1.0).max(0.0) * self.share_of_run(event)
            }
            _ => 0.0,
        });
        let rate = match controller.schedule {
            Schedule::Sleep { interval } => f64::from(fleet.size) / (interval.as_secs() + seconds),
            Schedule::Batch { jobs } => {
                let room = f64::from(fleet.size) * self.duration.as_secs() / seconds;
                return room
                    .min(jobs.into())
                    .min(self.paced_rate(controller) * self.duration.as_secs());
            }
            _ => self.cycle_rate(index),
        };
        let ticks = rate * (self.duration - fleet.boot_at).as_secs() * (1.0 + surges.sum::<f64>());
        let rows = controller
            .log
            .as_ref()
            .map_or(0, |log| log.rows_within(self.start, self.duration).len());
        let startups =
            if fleet.running || controller.startup == Startup::Never { 0 } else { fleet.size };
        ticks + rows as f64 + f64::from(startups)
    }

    fn share_of_run(&self, event: &Event) -> f64 {
        let all = self.length_in_run(event).as_secs() * event.occurrences(self.duration) as f64;
        (all / self.duration.as_secs()).min(1.0)
    }

    pub(super) fn length_in_run(&self, event: &Event) -> Span {
        event.lasts.unwrap_or(Span::FOREVER).min(self.duration - event.at)
    }
}

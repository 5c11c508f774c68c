//! Who calls whom in a model, and the metrics that follow from that.

use super::{Controller, Effect, Event, Model, Policy, Restart, Scale, Target};
use crate::metrics::*;
use crate::pacing::retry::UNLIMITED;
use crate::serving::health::Checker;
use crate::serving::limit::{Limit, Scope};
use crate::time::Span;

pub(crate) const LONGEST_CHAIN: usize = 16;

/// Those who make calls: a fleet's instances, a source's nodes or a queue's consumers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Group {
    Fleet(usize),
    Server(Target),
}

/// A controller, or the onward call of a source or queue.
#[derive(Clone, Copy)]
pub(crate) struct Calling<'m> {
    pub(crate) group: Group,
    pub(crate) policy: &'m Policy,
    pub(crate) controller: Option<&'m Controller>,
}

/// Metrics that belong together. The simulator fills in each, and the model names them.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    Source(usize),
    Windows(usize),
    Limit(usize, usize),
    Health(usize),
    /// Of a caller; of a queue's also by the index of a priority.
    Calls(usize, Option<usize>),
    Fleet(usize),
    Queue(usize, Option<usize>),
    Recovery(usize),
    EventPeak(usize, usize),
}

impl Model {
    /// The controllers come first, so that a controller's index is also its index here.
    pub(crate) fn callers(&self) -> impl Iterator<Item = Calling<'_>> {
        let controllers = self.controllers.iter().map(|controller| Calling {
            group: Group::Fleet(controller.fleet),
            policy: &controller.policy,
            controller: Some(controller),
        });
        controllers.chain(self.targets().filter_map(|target| {
            Some(Calling {
                group: Group::Server(target),
                policy: self.onward(target)?,
                controller: None,
            })
        }))
    }

    pub(crate) fn caller_of(&self, server: Target) -> Option<usize> {
        self.callers().position(|caller| caller.group == Group::Server(server))
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = Target> + use<> {
        (0..self.sources.len()).map(Target::Source).chain((0..self.queues.len()).map(Target::Queue))
    }

    pub(crate) fn onward(&self, server: Target) -> Option<&Policy> {
        match server {
            Target::Source(source) => self.sources[source].call.as_ref(),
            Target::Queue(queue) => self.queues[queue].call.as_ref(),
        }
    }

    /// `first` and all that it calls in turn. A loop is cut one past the longest chain.
    pub(crate) fn chain(&self, first: Target) -> impl Iterator<Item = Target> {
        let next = |server: &Target| self.onward(*server).map(|policy| policy.target);
        std::iter::successors(Some(first), next).take(LONGEST_CHAIN + 1)
    }

    pub(crate) fn name(&self, server: Target) -> &str {
        match server {
            Target::Source(source) => &self.sources[source].name,
            Target::Queue(queue) => &self.queues[queue].name,
        }
    }

    /// "source.api"
    pub(crate) fn path(&self, server: Target) -> String {
        let section = if let Target::Source(_) = server { "source" } else { "queue" };
        format!("{section}.{}", self.name(server))
    }

    /// "controller.poll" or "source.api.call"
    pub(crate) fn caller_path(&self, caller: Calling<'_>) -> String {
        match (caller.controller, caller.group) {
            (_, Group::Server(server)) => self.path(server) + ".call",
            (controller, _) => format!("controller.{}", controller.map_or("", |own| &own.name)),
        }
    }

    pub(crate) fn events_of(&self, server: Target) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.target() == Some(server))
    }

    /// The servers whose load or answers an event can change.
    pub(crate) fn reach(&self, event: &Event) -> Vec<Target> {
        let sends = |(index, own): &(usize, &Controller)| match event.effect {
            Effect::Surge { controller, .. } => controller == *index,
            _ => event.fleet() == Some(own.fleet),
        };
        let firsts = self.controllers.iter().enumerate().filter(sends);
        let firsts = firsts.map(|(_, own)| own.policy.target).chain(event.target());
        let mut reached: indexmap::IndexSet<_> = firsts.flat_map(|it| self.chain(it)).collect();
        // A stream that is lost starts other controllers, which may call elsewhere.
        for (index, own) in self.controllers.iter().enumerate() {
            let stream = own.while_down.map(|stream| &self.controllers[stream]);
            let mut streams = self.triggers(index).chain(stream);
            if streams.any(|it| self.chain(it.policy.target).any(|hop| reached.contains(&hop))) {
                reached.extend(self.chain(own.policy.target));
            }
        }
        reached.into_iter().collect()
    }

    /// Whether an event can change what a server is sent or what it answers.
    pub(crate) fn touches(&self, reach: &[Target], server: Target) -> bool {
        self.chain(server).any(|hop| reach.contains(&hop))
    }

    /// Roughly how many first attempts of cycles reach a server in a run.
    pub(crate) fn first_attempts_at(&self, server: Target) -> f64 {
        let reaches = |own: &Controller| self.chain(own.policy.target).any(|hop| hop == server);
        let senders = self.controllers.iter().filter(|own| reaches(own));
        let sent = |own: &Controller| {
            let rows =
                own.log.as_ref().map_or(0, |log| log.rows_within(self.start, self.duration).len());
            let ticks =
                own.schedule.tick_rate(self.fleets[own.fleet].size) * self.duration.as_secs();
            (ticks + rows as f64) * f64::from(own.requests)
        };
        senders.map(sent).sum()
    }

    fn scalings(&self, server: Target) -> impl Iterator<Item = &Scale> {
        self.events_of(server).filter_map(|event| match &event.effect {
            Effect::Scale(scale) => Some(scale),
            _ => None,
        })
    }

    pub(crate) fn most_nodes(&self, source: usize) -> u32 {
        let scaled = self.scalings(Target::Source(source)).filter_map(|scale| scale.nodes);
        scaled.fold(self.sources[source].nodes, u32::max)
    }

    /// Whether a request can ever have to wait for a worker.
    pub(crate) fn has_workers(&self, source: usize) -> bool {
        let mut scaled = self.scalings(Target::Source(source)).filter_map(|scale| scale.workers);
        self.sources[source].workers != UNLIMITED || scaled.any(|workers| workers != UNLIMITED)
    }

    /// For each pool of a queue.
    pub(crate) fn most_consumers(&self, queue: usize) -> impl Iterator<Item = u32> {
        let autoscaled = self.queues[queue].autoscale.map_or(0, |autoscale| autoscale.max);
        self.queues[queue].pools.iter().map(move |pool| {
            let scalings = self.scalings(Target::Queue(queue)).filter(|scale| scale.is_of(pool));
            scalings
                .filter_map(|scale| scale.consumers)
                .fold(pool.consumers.max(autoscaled), u32::max)
        })
    }

    /// The most members that it ever has.
    pub(crate) fn size(&self, group: Group) -> u32 {
        match group {
            Group::Fleet(fleet) => self.fleets[fleet].size,
            Group::Server(Target::Source(source)) => self.most_nodes(source),
            Group::Server(Target::Queue(queue)) => self.most_consumers(queue).sum(),
        }
    }

    pub(crate) fn restarts(&self, fleet: usize) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event.effect, Effect::Restart(restart) if restart.fleet == fleet))
    }

    pub(crate) fn pauses(&self, group: Group) -> bool {
        let hits = |effect: &Effect| matches!(effect, Effect::Pause { fleet, .. } if Group::Fleet(*fleet) == group);
        self.events.iter().any(|event| hits(&event.effect))
    }

    /// Whether a request to it could ever go anywhere but to a first node.
    pub(crate) fn balances(&self, target: Target) -> bool {
        let Target::Source(source) = target else { return false };
        let scales = |event: &super::Event| {
            event.target() == Some(target) && matches!(event.effect, Effect::Scale(_))
        };
        let spec = &self.sources[source];
        spec.nodes > 1 || spec.health.is_some() || self.events.iter().any(scales)
    }

    /// How many check a source's health, each for itself.
    pub(crate) fn checkers(&self, source: usize) -> u64 {
        let clients = self.clients(Target::Source(source)).into_iter();
        self.sources[source].health.map_or(0, |health| match health.by {
            Checker::Balancer => 1,
            Checker::Instances => clients.map(|group| u64::from(self.size(group))).sum(),
        })
    }

    /// The groups that call a server, each once.
    pub(crate) fn clients(&self, server: Target) -> Vec<Group> {
        let callers = self.callers().filter(|caller| caller.policy.target == server);
        callers.map(|caller| caller.group).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// How many allowances a limit of this source hands out at the start.
    pub(crate) fn allowances(&self, source: usize, limit: &Limit) -> u64 {
        let clients =
            self.clients(Target::Source(source)).into_iter().filter(|group| applies(limit, *group));
        match limit.per {
            Scope::Source => 1,
            Scope::Node => self.sources[source].nodes.into(),
            Scope::Instance => clients.map(|group| u64::from(self.size(group))).sum(),
            Scope::Key => super::roster::count_keys(self, clients),
        }
    }

    /// 1 s, 1 min, and then those of `peak_windows`.
    pub(crate) fn windows(&self) -> impl Iterator<Item = Span> {
        [Span::SECOND, Span::secs(60)].into_iter().chain(self.peak_windows.iter().copied())
    }

    /// In the order of the metrics, each with what its names begin with.
    pub(crate) fn sections(&self) -> Vec<(String, Section)> {
        let mut sections = Vec::new();
        let calls = |server, path: &str, priority| {
            self.caller_of(server)
                .map(|caller| (format!("{path}.call"), Section::Calls(caller, priority)))
        };
        for (index, source) in self.sources.iter().enumerate() {
            let path = self.path(Target::Source(index));
            sections.extend(
                [Section::Source(index), Section::Windows(index)].map(|s| (path.clone(), s)),
            );
            for (number, limit) in source.limits.iter().enumerate() {
                sections
                    .push((format!("{path}.limit.{}", limit.name), Section::Limit(index, number)));
            }
            sections
                .extend(source.health.map(|_| (format!("{path}.health"), Section::Health(index))));
            sections.extend(calls(Target::Source(index), &path, None));
        }
        for (index, controller) in self.controllers.iter().enumerate() {
            let path = format!("controller.{}", controller.name);
            sections.extend(
                [Section::Calls(index, None), Section::Fleet(index)].map(|s| (path.clone(), s)),
            );
        }
        for (index, queue) in self.queues.iter().enumerate() {
            let path = self.path(Target::Queue(index));
            let each = queue.priorities.iter().enumerate();
            let each =
                each.map(|(class, priority)| (format!("{path}.priority.{priority}"), Some(class)));
            for (path, class) in [(path.clone(), None)].into_iter().chain(each) {
                sections.push((path.clone(), Section::Queue(index, class)));
                sections.extend(calls(Target::Queue(index), &path, class));
            }
        }
        for (index, event) in self.events.iter().enumerate() {
            let path = format!("event.{}", event.name);
            sections.extend(event.length().map(|_| (path.clone(), Section::Recovery(index))));
            for (number, source) in self.sources.iter().enumerate() {
                sections.push((
                    format!("{path}.source.{}", source.name),
                    Section::EventPeak(index, number),
                ));
            }
        }
        sections
    }

    pub(crate) fn metric_names(&self) -> Vec<String> {
        let names =
            |table: &[Definition]| table.iter().map(|metric| metric.name.to_owned()).collect();
        let leaves = |section| -> Vec<String> {
            match section {
                Section::Source(_) => names(SourceMetrics::DEFINITIONS),
                Section::Windows(_) => {
                    self.peak_windows.iter().map(|window| format!("peak_{window}")).collect()
                }
                Section::Limit(..) => names(LimitMetrics::DEFINITIONS),
                Section::Health(_) => names(HealthMetrics::DEFINITIONS),
                Section::Calls(..) => names(CallMetrics::DEFINITIONS),
                Section::Fleet(_) => names(FleetMetrics::DEFINITIONS),
                Section::Queue(..) => names(QueueMetrics::DEFINITIONS),
                Section::Recovery(_) => names(RecoveryMetrics::DEFINITIONS),
                Section::EventPeak(..) => vec!["peak_rps".to_owned()],
            }
        };
        let full =
            |(path, section)| leaves(section).into_iter().map(move |leaf| format!("{path}.{leaf}"));
        self.sections().into_iter().flat_map(full).collect()
    }
}

impl Event {
    pub(crate) fn fleet(&self) -> Option<usize> {
        match self.effect {
            Effect::Restart(Restart { fleet, .. }) | Effect::Pause { fleet, .. } => Some(fleet),
            _ => None,
        }
    }
}

/// Whether a limit counts this group's requests.
pub(crate) fn applies(limit: &Limit, group: Group) -> bool {
    let named = |fleets: &Vec<usize>| fleets.iter().any(|fleet| group == Group::Fleet(*fleet));
    limit.fleets.as_ref().is_none_or(named)
}

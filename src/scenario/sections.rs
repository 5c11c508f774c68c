//! The metrics that follow from a plan, and their order.

use indexmap::IndexMap;

use super::{Calling, Group, Plan, Target, by_ending};
use crate::ids::*;
use crate::metrics::*;

/// Metrics that belong together. The plan lists them, and the simulator reads each off its actor.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    Source(SourceId),
    Windows(SourceId),
    Spending(SourceId),
    Limit(SourceId, usize),
    Health(SourceId),
    Cache(SourceId),
    /// Of a caller; of a queue's also by the index of a priority.
    Calls(CallerId, Option<usize>),
    Fleet(ControllerId),
    Work(ControllerId),
    Queue(QueueId, Option<usize>),
    Recovery(EventId),
    EventPeak(EventId, SourceId),
}

impl Plan {
    pub(crate) fn owner(&self, server: Target) -> Owner {
        match server {
            Target::Source(_) => Owner::Source(self.name(server).into()),
            Target::Queue(_) => Owner::Queue(self.name(server).into(), None),
        }
    }

    pub(crate) fn caller_owner(&self, caller: Calling<'_>) -> Owner {
        let call = caller
            .onward
            .map(|own| own.name.as_str())
            .filter(|name| !name.is_empty())
            .map(Into::into);
        match caller.group {
            Group::Server(it @ Target::Source(_)) => Owner::SourceCall(self.name(it).into(), call),
            Group::Server(it @ Target::Queue(_)) => {
                Owner::QueueCall(self.name(it).into(), None, call)
            }
            Group::Fleet(_) => {
                Owner::Controller(caller.controller.map_or("", |it| &it.name).into())
            }
        }
    }

    /// In the order of the metrics.
    pub(crate) fn sections(&self) -> Vec<(Owner, Section)> {
        let mut sections = Vec::new();
        let calls = |server, (class, priority)| {
            self.calls_of(server).map(move |caller| match self.caller_owner(self.caller(caller)) {
                Owner::QueueCall(queue, _, call) => {
                    (Owner::QueueCall(queue, priority, call), Section::Calls(caller, class))
                }
                owner => (owner, Section::Calls(caller, None)),
            })
        };
        for (id, source) in self.sources.entries() {
            let owner = self.owner(Target::Source(id));
            let name = || owner.name().clone();
            let own = [Section::Source(id), Section::Windows(id), Section::Spending(id)];
            sections.extend(own.map(|section| (owner.clone(), section)));
            for (number, limit) in self.ever_limits(id).into_iter().enumerate() {
                let owner = Owner::Limit { source: name(), limit: limit.name.as_str().into() };
                sections.push((owner, Section::Limit(id, number)));
            }
            sections.extend(source.health.map(|_| (Owner::Health(name()), Section::Health(id))));
            sections.extend(source.cache.map(|_| (Owner::Cache(name()), Section::Cache(id))));
            sections.extend(calls(Target::Source(id), (None, None)));
        }
        for (id, controller) in self.controllers.entries() {
            let owner = Owner::Controller(controller.name.as_str().into());
            let own = [Section::Calls(id.into(), None), Section::Fleet(id), Section::Work(id)];
            sections.extend(own.map(|section| (owner.clone(), section)));
        }
        for (id, queue) in self.queues.entries() {
            let name = || queue.name.as_str().into();
            let each = queue.priorities.iter().copied().enumerate().map(Some);
            for (class, priority) in [None].into_iter().chain(each).map(Option::unzip) {
                sections.push((Owner::Queue(name(), priority), Section::Queue(id, class)));
                sections.extend(calls(Target::Queue(id), (class, priority)));
            }
        }
        for (id, event) in self.events.entries() {
            let name = || event.name.as_str().into();
            sections.extend(event.length().map(|_| (Owner::Event(name()), Section::Recovery(id))));
            for (number, source) in self.sources.entries() {
                let owner =
                    Owner::EventSource { event: name(), source: source.name.as_str().into() };
                sections.push((owner, Section::EventPeak(id, number)));
            }
        }
        sections
    }

    pub(crate) fn metrics(&self) -> Vec<MetricId> {
        let windows: Vec<_> = self.peak_windows.iter().copied().map(MetricKind::PeakIn).collect();
        let kinds = |section| match section {
            Section::Source(_) => SourceMetrics::KINDS,
            Section::Windows(_) => &windows,
            Section::Spending(_) => SpendingMetrics::KINDS,
            Section::Work(_) => WorkMetrics::KINDS,
            Section::Limit(..) => LimitMetrics::KINDS,
            Section::Health(_) => HealthMetrics::KINDS,
            Section::Cache(_) => CacheMetrics::KINDS,
            Section::Calls(..) => CallMetrics::KINDS,
            Section::Fleet(_) => FleetMetrics::KINDS,
            Section::Queue(..) => QueueMetrics::KINDS,
            Section::Recovery(_) => RecoveryMetrics::KINDS,
            Section::EventPeak(..) => &[MetricKind::PeakRps],
        };
        let own = |(owner, section): (Owner, _)| {
            kinds(section).iter().map(move |kind| owner.metric(*kind))
        };
        self.sections().into_iter().flat_map(own).collect()
    }
}

/// Finds the metric that a user means by a name, or by the ending of one.
pub(crate) fn metric_finder(metrics: &[MetricId]) -> impl Fn(&str) -> Result<MetricId, String> {
    let named: IndexMap<_, _> = metrics.iter().map(|metric| (metric.to_string(), metric)).collect();
    move |ending| Ok(named[by_ending("metric", ending, named.keys().map(String::as_str))?].clone())
}

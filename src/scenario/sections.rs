//! The metrics that follow from a plan, and their order.

use super::{Plan, Target};
use crate::ids::*;
use crate::metrics::*;

/// Metrics that belong together. The simulator fills in each, and the plan names them.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    Source(SourceId),
    Windows(SourceId),
    Limit(SourceId, usize),
    Health(SourceId),
    /// Of a caller; of a queue's also by the index of a priority.
    Calls(CallerId, Option<usize>),
    Fleet(ControllerId),
    Queue(QueueId, Option<usize>),
    Recovery(EventId),
    EventPeak(EventId, SourceId),
}

impl Plan {
    /// In the order of the metrics, each with what its names begin with.
    pub(crate) fn sections(&self) -> Vec<(String, Section)> {
        let mut sections = Vec::new();
        let calls = |server, path: &str, priority| {
            self.calls_of(server)
                .next()
                .map(|caller| (format!("{path}.call"), Section::Calls(caller, priority)))
        };
        for (index, source) in self.sources.entries() {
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
        for (index, controller) in self.controllers.entries() {
            let path = format!("controller.{}", controller.name);
            sections.extend(
                [Section::Calls(index.into(), None), Section::Fleet(index)]
                    .map(|s| (path.clone(), s)),
            );
        }
        for (index, queue) in self.queues.entries() {
            let path = self.path(Target::Queue(index));
            let each = queue.priorities.iter().enumerate();
            let each =
                each.map(|(class, priority)| (format!("{path}.priority.{priority}"), Some(class)));
            for (path, class) in [(path.clone(), None)].into_iter().chain(each) {
                sections.push((path.clone(), Section::Queue(index, class)));
                sections.extend(calls(Target::Queue(index), &path, class));
            }
        }
        for (index, event) in self.events.entries() {
            let path = format!("event.{}", event.name);
            sections.extend(event.length().map(|_| (path.clone(), Section::Recovery(index))));
            for (number, source) in self.sources.entries() {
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

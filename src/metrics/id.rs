//! What a metric is: one kind of measurement, of one owner. Its name is only how it is printed.

use std::fmt;
use std::sync::Arc;

use super::{Definition, MetricKind};

/// What a metric is measured on: an entity of the scenario, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    Source(Arc<str>),
    Limit {
        source: Arc<str>,
        limit: Arc<str>,
    },
    Health(Arc<str>),
    Cache(Arc<str>),
    /// The `call` of a source, or one of its `calls`.
    SourceCall(Arc<str>, Option<Arc<str>>),
    Controller(Arc<str>),
    /// As a whole, or at one priority.
    Queue(Arc<str>, Option<i32>),
    /// The call of a queue's consumers: for all messages, or for those of one priority.
    QueueCall(Arc<str>, Option<i32>, Option<Arc<str>>),
    /// Only an event with an end has metrics of its own.
    Event(Arc<str>),
    /// A source in the wake of an event.
    EventSource {
        event: Arc<str>,
        source: Arc<str>,
    },
}

/// What owners of one sort have in common, whatever their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Source,
    Limit,
    Health,
    Cache,
    Controller,
    /// Of a source, or of a queue as a whole.
    Call,
    Queue,
    Priority,
    PriorityCall,
    Event,
    EventSource,
}

impl Owner {
    pub(crate) fn role(&self) -> Role {
        match self {
            Self::Source(_) => Role::Source,
            Self::Limit { .. } => Role::Limit,
            Self::Health(_) => Role::Health,
            Self::Cache(_) => Role::Cache,
            Self::Controller(_) => Role::Controller,
            Self::SourceCall(..) | Self::QueueCall(_, None, _) => Role::Call,
            Self::Queue(_, None) => Role::Queue,
            Self::Queue(_, Some(_)) => Role::Priority,
            Self::QueueCall(_, Some(_), _) => Role::PriorityCall,
            Self::Event(_) => Role::Event,
            Self::EventSource { .. } => Role::EventSource,
        }
    }

    /// The source, controller, queue or event that it is, or is a part of.
    pub(crate) fn entity(&self) -> Self {
        let name = self.name().clone();
        match self {
            Self::Source(_)
            | Self::Limit { .. }
            | Self::Health(_)
            | Self::Cache(_)
            | Self::SourceCall(..) => Self::Source(name),
            Self::Controller(_) => Self::Controller(name),
            Self::Queue(..) | Self::QueueCall(..) => Self::Queue(name, None),
            Self::Event(_) | Self::EventSource { .. } => Self::Event(name),
        }
    }

    /// The name of that entity.
    pub(crate) fn name(&self) -> &Arc<str> {
        match self {
            Self::Source(name)
            | Self::Limit { source: name, .. }
            | Self::Health(name)
            | Self::Cache(name)
            | Self::SourceCall(name, _)
            | Self::Controller(name)
            | Self::Queue(name, _)
            | Self::QueueCall(name, ..)
            | Self::Event(name)
            | Self::EventSource { event: name, .. } => name,
        }
    }

    /// Which part of that entity it is: "limit.burst", with a dot between the words.
    pub(crate) fn part(&self, between: char) -> Option<String> {
        let call = |name: &Option<Arc<str>>| {
            name.as_ref().map_or("call".into(), |name| format!("calls{between}{name}"))
        };
        Some(match self {
            Self::Source(_) | Self::Controller(_) | Self::Queue(_, None) | Self::Event(_) => None?,
            Self::Limit { limit, .. } => format!("limit{between}{limit}"),
            Self::Health(_) => "health".into(),
            Self::Cache(_) => "cache".into(),
            Self::SourceCall(_, name) | Self::QueueCall(_, None, name) => call(name),
            Self::Queue(_, Some(priority)) => format!("priority{between}{priority}"),
            Self::QueueCall(_, Some(priority), name) => {
                format!("priority{between}{priority}{between}{}", call(name))
            }
            Self::EventSource { source, .. } => format!("source{between}{source}"),
        })
    }

    /// "source.api.limit.burst", with a dot between the words.
    pub(crate) fn path(&self, between: char) -> String {
        let section = match self.entity() {
            Self::Source(_) => "source",
            Self::Controller(_) => "controller",
            Self::Queue(..) => "queue",
            _ => "event",
        };
        let part = self.part(between).map(|part| format!("{between}{part}"));
        format!("{section}{between}{}{}", self.name(), part.unwrap_or_default())
    }

    pub(crate) fn metric(&self, kind: MetricKind) -> MetricId {
        MetricId { owner: self.clone(), kind }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path('.'))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MetricId {
    // First, since it is the quicker to compare.
    pub(crate) kind: MetricKind,
    pub(crate) owner: Owner,
}

impl MetricId {
    pub(crate) fn definition(&self) -> Definition {
        self.kind.definition()
    }
}

/// "source.api.peak_rps"
impl fmt::Display for MetricId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.owner, self.kind)
    }
}

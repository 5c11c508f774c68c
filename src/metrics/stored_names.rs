//! Results store metrics and owners by their printed names. Only this file reads such names back.

use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{MetricId, MetricKind, Owner};

const UNKNOWN: &str = "not the name of a metric or of its owner";

/// No entity has a dot in its name, so a word's place tells what it is.
impl FromStr for Owner {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        let number = |priority: &str| priority.parse().map(Some).map_err(|_| UNKNOWN);
        Ok(match path.split('.').collect::<Vec<_>>()[..] {
            ["source", name] => Self::Source(name.into()),
            ["source", source, "limit", limit] => {
                Self::Limit { source: source.into(), limit: limit.into() }
            }
            ["source", name, "health"] => Self::Health(name.into()),
            ["source", name, "call"] => Self::SourceCall(name.into(), None),
            ["source", name, "calls", call] => Self::SourceCall(name.into(), Some(call.into())),
            ["source", name, "cache"] => Self::Cache(name.into()),
            ["controller", name] => Self::Controller(name.into()),
            ["queue", name] => Self::Queue(name.into(), None),
            ["queue", name, "call"] => Self::QueueCall(name.into(), None, None),
            ["queue", name, "calls", call] => Self::QueueCall(name.into(), None, Some(call.into())),
            ["queue", name, "priority", level] => Self::Queue(name.into(), number(level)?),
            ["queue", name, "priority", level, "call"] => {
                Self::QueueCall(name.into(), number(level)?, None)
            }
            ["queue", name, "priority", level, "calls", call] => {
                Self::QueueCall(name.into(), number(level)?, Some(call.into()))
            }
            ["event", name] => Self::Event(name.into()),
            ["event", event, "source", source] => {
                Self::EventSource { event: event.into(), source: source.into() }
            }
            _ => return Err(UNKNOWN),
        })
    }
}

impl FromStr for MetricId {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let (owner, last) = name.rsplit_once('.').ok_or(UNKNOWN)?;
        let window = || last.strip_prefix("peak_")?.parse().ok().map(MetricKind::PeakIn);
        let kind = MetricKind::named(last).or_else(window).ok_or(UNKNOWN)?;
        Ok(Self { owner: owner.parse()?, kind })
    }
}

macro_rules! stored_by_name {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
            }
        }
    )*};
}

stored_by_name!(Owner, MetricId);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Span;

    #[test]
    fn every_name_of_the_first_release_reads_back() {
        let names = include_str!("../../tests/data/v1/every-key.metrics").replace(['[', ']'], "");
        assert!(names.lines().count() > 100);
        for name in names.lines() {
            assert_eq!(name.parse::<MetricId>().map(|id| id.to_string()).as_deref(), Ok(name));
        }
    }

    #[test]
    fn an_entity_may_be_named_like_a_part() {
        let limit = Owner::Limit { source: "limit".into(), limit: "call".into() };
        for (name, owner, kind) in [
            ("controller.call.cycles", Owner::Controller("call".into()), MetricKind::Cycles),
            (
                "source.health.call.cycles",
                Owner::SourceCall("health".into(), None),
                MetricKind::Cycles,
            ),
            ("source.limit.limit.call.refused", limit, MetricKind::Refused),
            (
                "queue.priority.priority.-1.call.failed",
                Owner::QueueCall("priority".into(), Some(-1), None),
                MetricKind::Failed,
            ),
            ("source.a.peak_1m30s", Owner::Source("a".into()), MetricKind::PeakIn(Span::secs(90))),
        ] {
            assert_eq!(name.parse(), Ok(owner.metric(kind)));
        }
    }

    #[test]
    fn other_names_are_refused() {
        for name in
            ["", "peak_rps", "source.a.peak_", "source.a.b.served", "queue.a.priority.x.failed"]
        {
            assert!(name.parse::<MetricId>().is_err(), "{name}");
        }
    }
}

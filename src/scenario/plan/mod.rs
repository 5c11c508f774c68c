//! One variant of a scenario, typed and validated, with every default filled in. Settings are
//! behind handles: an actor holds one, and an event that changes its settings gives it another.

mod call;
mod event;
mod fleet;
mod server;

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::publications::Publications;
use super::revisions::Revisions;
use super::topology::Edge;
use crate::ids::*;
use crate::keys::keys;
use crate::time::{Epoch, Span};
pub(crate) use call::*;
pub(crate) use event::*;
pub(crate) use fleet::*;
pub(crate) use server::*;

/// Always among the `peak_windows`.
pub(super) const SHORT_WINDOW: Span = Span(Span::SECOND.0 / 10);

keys! {
    #[derive(Debug)]
    pub(crate) struct Plan {
        /// The version of the scenario format.
        _version: IgnoredAny = Count(1, 1).or("1"),
        /// Heads the report.
        pub(crate) title: String = Text.or_else("the file's name", FileName),
        /// Shown under the title.
        pub(crate) description: String = Text.or("\"\""),
        /// Changes every random draw.
        pub(crate) seed: i64 = Seed.or("1"),
        /// How many times the scenario runs, each with other draws.
        pub(crate) replications: u32 = Count(1, MILLION).or("10"),
        /// Bounds on metrics, such as "peak_rps <= 40" or "mean(success_rate) >= 99.9%".
        _checks: IgnoredAny = List(&Text).or("[]"),
        /// The metrics that lead the terminal, the report and the charts. The first decides between
        /// designs that pass.
        _headline: IgnoredAny = List(&Text).or_unsaid("[]"),
        /// What each instance of a fleet does, and when.
        pub(crate) controllers: Table<ControllerId, Arc<Controller>> =
            Named(Controller::keys()).optional().named("controller"),
        /// A number of like instances.
        pub(crate) fleets: Table<FleetId, Arc<Fleet>> =
            Named(Fleet::keys()).optional().named("fleet"),
        /// A service that takes requests.
        pub(crate) sources: Table<SourceId, Arc<Source>> =
            Named(Source::keys()).optional().named("source"),
        /// A broker with competing consumers.
        pub(crate) queues: Table<QueueId, Arc<Queue>> =
            Named(Queue::keys()).optional().named("queue"),
        /// Something that disturbs the run.
        pub(crate) events: Table<EventId, Event> = Named(Event::keys()).optional().named("event"),
        // A key's default may depend on those before it, which is why the clock comes last.
        /// The wall clock at time 0.
        pub(crate) start: Epoch =
            Timestamp.or_else("2026-01-01T00:00:00Z, or a log's start", LogStart),
        /// The length of the run. Nothing at or after its end counts.
        pub(crate) duration: Span = Interval.or_else("required, or a log's length", LogLength),
        /// Requests that arrive, and cycles and messages that start, before this are not measured.
        pub(crate) warmup: Span = Duration.or("0s"),
        /// The step of the time series.
        pub(crate) resolution: Span =
            Interval.or_else("a round step that gives at most 2,000 rows", RoundStep),
        /// Windows whose peaks are measured besides 1 s and 1 min. `peak_100ms` is measured even if
        /// it is not listed.
        pub(crate) peak_windows: Vec<Span> = List(&Interval).or("[\"100ms\"]"),
        /// Requests of two instances collide when they arrive less than this apart.
        pub(crate) collision_window: Span = Interval.or("10ms"),
        /// The call graph.
        pub(crate) edges: Table<CallerId, Edge> = Derived,
        /// By event, the servers whose load or answers it can change.
        pub(super) reaches: Table<EventId, Vec<Target>> = Derived,
        /// When each source's version rises.
        pub(crate) publications: Table<SourceId, Publications> = Derived,
        /// What its `change` events make of it.
        pub(super) revisions: Revisions = Derived,
    }
}

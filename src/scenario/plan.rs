//! One variant of a scenario, typed and validated, with every default filled in. Settings are
//! behind handles: an actor holds one, and an event that changes its settings gives it another.

use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;

use super::input::Replay;
use super::roster::Roster;
use super::topology::Edge;
use crate::ids::*;
use crate::pacing::Policy;
use crate::pacing::retry::UNLIMITED;
use crate::random::Delay;
use crate::serving::autoscale::Autoscale;
use crate::serving::backlog::Discipline;
use crate::serving::health::Health;
use crate::serving::limit::Limit;
use crate::serving::rotation::Balance;
use crate::time::{Epoch, Rate, Span, Time};

/// Always among the `peak_windows`.
pub(super) const SHORT_WINDOW: Span = Span(Span::SECOND.0 / 10);

#[derive(Debug, Deserialize)]
pub(crate) struct Plan {
    pub(crate) title: String,
    pub(crate) description: String,
    pub(crate) seed: i64,
    pub(crate) replications: u32,
    pub(crate) start: Epoch,
    pub(crate) duration: Span,
    pub(crate) warmup: Span,
    pub(crate) resolution: Span,
    pub(crate) peak_windows: Vec<Span>,
    pub(crate) collision_window: Span,
    #[serde(default, rename = "fleet")]
    pub(crate) fleets: Table<FleetId, Arc<Fleet>>,
    #[serde(default, rename = "controller")]
    pub(crate) controllers: Table<ControllerId, Arc<Controller>>,
    #[serde(default, rename = "source")]
    pub(crate) sources: Table<SourceId, Arc<Source>>,
    #[serde(default, rename = "queue")]
    pub(crate) queues: Table<QueueId, Arc<Queue>>,
    #[serde(default, rename = "event")]
    pub(crate) events: Table<EventId, Event>,
    /// The call graph.
    #[serde(skip)]
    pub(crate) edges: Table<CallerId, Edge>,
    /// By event, the servers whose load or answers it can change.
    #[serde(skip)]
    pub(super) reaches: Table<EventId, Vec<Target>>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Fleet {
    pub(crate) name: String,
    pub(crate) size: u32,
    #[serde(flatten)]
    pub(crate) roster: Roster,
    pub(crate) running: bool,
    #[serde(default)]
    pub(crate) boot_at: Span,
    #[serde(default)]
    pub(crate) boot_over: Span,
    pub(crate) clock_skew: Span,
    pub(crate) same_random: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Target {
    Source(SourceId),
    Queue(QueueId),
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Controller {
    pub(crate) name: String,
    pub(crate) fleet: FleetId,
    #[serde(flatten)]
    pub(crate) call: Call,
    #[serde(flatten)]
    pub(crate) schedule: Schedule,
    #[serde(default)]
    pub(crate) tick_jitter: Span,
    #[serde(default)]
    pub(crate) tick_jitter_step: Span,
    #[serde(default)]
    pub(crate) startup_spread: Span,
    #[serde(default)]
    pub(crate) startup: Startup,
    pub(crate) stale_after: Option<Span>,
    pub(crate) requests: u32,
    pub(crate) requests_on_change: Option<u32>,
    pub(crate) priority: i32,
    pub(crate) while_down: Option<ControllerId>,
    #[serde(skip)]
    pub(crate) log: Option<Log>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(tag = "schedule", rename_all = "kebab-case")]
pub(crate) enum Schedule {
    StablePhase {
        interval: Span,
    },
    Aligned {
        interval: Span,
        offset: Span,
    },
    Ticker {
        interval: Span,
    },
    Sleep {
        interval: Span,
    },
    Once,
    /// It has one of the two.
    Poisson {
        interval: Option<Span>,
        rate: Option<Rate>,
    },
    Replay {
        time_spread: Span,
    },
    Triggered,
    Stream {
        healthy_after: Span,
        fetch_on_publish: Option<ControllerId>,
        fetch_on_open: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Startup {
    Always,
    #[default]
    Never,
    IfStale,
}

/// The rows that a controller replays.
#[derive(Clone, Debug)]
pub(crate) struct Log {
    pub(crate) rows: Arc<Replay>,
    /// The instance of the fleet for each name in the log; empty if the two are in one order.
    pub(crate) instances: Vec<u32>,
}

/// Whom a controller, a chained source or a consumer calls, and how.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Call {
    pub(crate) target: Target,
    #[serde(flatten)]
    pub(crate) policy: Policy,
}

impl Deref for Call {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) identity: String,
    pub(crate) network: Delay,
    pub(crate) service_time: Delay,
    pub(crate) contention: Span,
    pub(crate) nodes: u32,
    pub(crate) balance: Balance,
    pub(crate) workers: u32,
    pub(crate) error_rate: f64,
    pub(crate) glitch_rate: f64,
    pub(crate) fatal_rate: f64,
    pub(crate) publish_every: Option<Span>,
    pub(crate) conflicts: bool,
    #[serde(default, rename = "limit")]
    pub(crate) limits: Vec<Limit>,
    pub(crate) backlog: Waiting,
    pub(crate) call: Option<Call>,
    pub(crate) health: Option<Health>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Waiting {
    pub(crate) size: u32,
    #[serde(flatten)]
    pub(crate) discipline: Discipline,
    pub(crate) drop_expired: bool,
    pub(crate) retry_after: Option<Delay>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Queue {
    pub(crate) name: String,
    /// Read only to make the one pool of a queue that names none.
    pub(super) consumers: Option<u32>,
    #[serde(default, rename = "pool")]
    pub(crate) pools: Vec<Pool>,
    pub(crate) service_time: Delay,
    pub(crate) network: Delay,
    #[serde(flatten)]
    pub(crate) discipline: Discipline,
    #[serde(default)]
    pub(crate) preempt: bool,
    pub(crate) size: u32,
    pub(crate) sessions: bool,
    pub(crate) partitions: u32,
    pub(crate) partition_rate: Option<Rate>,
    pub(crate) lease: Span,
    #[serde(default)]
    pub(crate) lease_renew: Span,
    pub(crate) max_deliveries: u32,
    pub(crate) poison_rate: f64,
    pub(crate) redeliver_after: Span,
    pub(crate) crash_rate: f64,
    pub(crate) restart_after: Span,
    pub(crate) poll_every: Option<Span>,
    pub(crate) autoscale: Option<Autoscale>,
    pub(crate) call: Option<Call>,
    /// Of the messages that can reach it, highest first.
    #[serde(skip)]
    pub(crate) priorities: Vec<i32>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Pool {
    pub(crate) name: String,
    pub(crate) consumers: u32,
    pub(crate) priorities: Vec<i32>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) at: Span,
    pub(crate) lasts: Option<Span>,
    pub(crate) every: Option<Span>,
    pub(super) source: Option<SourceId>,
    pub(super) queue: Option<QueueId>,
    #[serde(flatten)]
    pub(crate) effect: Effect,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Effect {
    Outage(Outage),
    Slowdown { factor: f64 },
    Errors { error_rate: f64 },
    Surge { controller: ControllerId, factor: f64 },
    Restart(Restart),
    Pause { fleet: FleetId, over: Span },
    Scale(Scale),
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Outage {
    pub(crate) mode: OutageMode,
    pub(crate) retry_after: Option<Delay>,
    pub(crate) nodes_down: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum OutageMode {
    Error,
    Refuse,
    Unreachable,
    Hang,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Restart {
    pub(crate) fleet: FleetId,
    pub(crate) share: f64,
    pub(crate) over: Span,
    pub(crate) down_for: Span,
    pub(crate) state: KeptState,
    pub(crate) new_names: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum KeptState {
    Keep,
    Lose,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Scale {
    pub(crate) workers: Option<u32>,
    pub(crate) nodes: Option<u32>,
    pub(crate) pool: Option<String>,
    pub(crate) consumers: Option<u32>,
}

impl Schedule {
    pub(crate) fn interval(self) -> Option<Span> {
        match self {
            Self::StablePhase { interval }
            | Self::Aligned { interval, .. }
            | Self::Ticker { interval }
            | Self::Sleep { interval } => Some(interval),
            _ => None,
        }
    }

    /// Ticks a second, for a whole fleet of `size`.
    pub(crate) fn tick_rate(self, size: u32) -> f64 {
        let each = |interval: Span| f64::from(size) / interval.as_secs();
        match self {
            Self::Poisson { rate: Some(rate), .. } => rate.per_second(),
            Self::Poisson { interval, .. } => interval.map_or(0.0, each),
            _ => self.interval().map_or(0.0, each),
        }
    }

    pub(crate) fn is_stream(self) -> bool {
        matches!(self, Self::Stream { .. })
    }

    pub(crate) fn overlaps(self) -> bool {
        matches!(self, Self::Poisson { .. } | Self::Replay { .. })
    }
}

impl Outage {
    pub(crate) fn covers(&self, node: u32) -> bool {
        node < self.nodes_down.unwrap_or(UNLIMITED)
    }
}

impl Scale {
    pub(crate) fn is_of(&self, pool: &Pool) -> bool {
        self.pool.as_ref().is_none_or(|name| *name == pool.name)
    }
}

impl Event {
    pub(crate) fn target(&self) -> Option<Target> {
        self.source.map(Target::Source).or(self.queue.map(Target::Queue))
    }

    /// From its beginning to its end, if it has one.
    pub(crate) fn length(&self) -> Option<Span> {
        match self.effect {
            Effect::Restart(Restart { over, down_for, .. }) => Some(over + down_for),
            Effect::Pause { over, .. } => self.lasts.map(|lasts| lasts + over),
            _ => self.lasts,
        }
    }

    /// How many times it begins in a run.
    pub(crate) fn occurrences(&self, duration: Span) -> u64 {
        (duration - self.at).0.div_ceil(self.every.unwrap_or(Span::FOREVER).0)
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self.effect {
            Effect::Outage(_) => "outage",
            Effect::Slowdown { .. } => "slowdown",
            Effect::Errors { .. } => "errors",
            Effect::Surge { .. } => "surge",
            Effect::Restart(_) => "restart",
            Effect::Pause { .. } => "pause",
            Effect::Scale(_) => "scale",
        }
    }
}

impl Log {
    /// When a row comes, unless that is before the run.
    pub(crate) fn time(&self, row: usize, start: Epoch) -> Option<Time> {
        let origin = if self.rows.absolute { start.0 } else { 0 };
        self.rows.arrivals.get(row)?.nanos.checked_sub(origin).map(Time)
    }

    /// Whose row it is, in a fleet of `size`.
    pub(crate) fn instance(&self, row: usize, size: u32) -> u32 {
        let client = self.rows.instances.as_ref().map(|_| self.rows.arrivals[row].instance);
        let listed = |client: u32| self.instances.get(client as usize).copied().unwrap_or(client);
        client.map_or((row % size as usize) as u32, listed)
    }

    /// The rows that fall within a run.
    pub(crate) fn rows_within(&self, start: Epoch, duration: Span) -> std::ops::Range<usize> {
        let origin = if self.rows.absolute { start.0 } else { 0 };
        let before = |nanos| self.rows.arrivals.partition_point(|arrival| arrival.nanos < nanos);
        before(origin)..before(origin + duration.0)
    }
}

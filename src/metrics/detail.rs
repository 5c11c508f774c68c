//! What one replication shows beyond its metrics: time series, distributions and instances.

use serde::{Deserialize, Serialize};

use super::Owner;

/// A row of a CSV table. It is stored as a plain list, so new fields go last.
pub(crate) trait CsvRow {
    const COLUMNS: &[&str];

    /// Its first so many cells.
    fn write<S: serde::Serializer>(
        &self,
        count: usize,
        empty: &[&str],
        serializer: S,
    ) -> Result<S::Ok, S::Error>;
}

macro_rules! rows {
    ($($(#[$doc:meta])* $row:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default)]
        pub(crate) struct $row { $($(#[$note])* pub(crate) $field: $type,)* }

        impl CsvRow for $row {
            const COLUMNS: &[&str] = &[$(stringify!($field),)*];

            fn write<S: serde::Serializer>(&self, count: usize, empty: &[&str], serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeTuple;
                let (mut cells, mut places) = (serializer.serialize_tuple(count)?, 0..count);
                $(if places.next().is_some() { cells.serialize_element(&(!empty.contains(&stringify!($field))).then_some(&self.$field))?; })*
                cells.end()
            }
        }

        impl Serialize for $row {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.write(Self::COLUMNS.len(), &[], serializer)
            }
        }
    )*};
}

rows! {
    /// One step of a source. An outcome counts in the step in which its request arrived.
    SourceStep {
        time_s: f64,
        requests: u64,
        retries: u64,
        backups: u64,
        served: u64,
        refused: u64,
        errors: u64,
        conflicts: u64,
        unanswered: u64,
        wasted: u64,
        duplicates: u64,
        /// The busiest second that ends on an arrival of this step.
        peak_rps: u64,
        /// How many of that second's requests were retries or backups.
        peak_repeats: u64,
        /// Arrivals found, during this step, to have collided.
        collisions: u64,
        peak_concurrency: u64,
        peak_backlog: u64,
        /// At the step's end.
        nodes: u64,
        /// At the step's end: nodes that no outage holds.
        nodes_working: u64,
        /// At the step's end: nodes that health checks pass, as a mean over those who check.
        nodes_healthy: f64,
        /// Requests served during this step, whenever they arrived.
        completed: u64,
        /// Those of them whose caller no longer waited.
        completed_wasted: u64,
        /// The rest are none for a source that has no use for them. Of the step's arrivals.
        cost: Option<f64>,
        cost_served: Option<f64>,
        /// The dearest second that ends on an arrival of this step.
        peak_cost_1s: Option<f64>,
        peak_long_polls: Option<u64>,
        /// At the step's end.
        nodes_starting: Option<u64>,
        /// Of the step's arrivals: fresh answers, stale ones, and all misses.
        cache_hits: Option<u64>,
        cache_stale: Option<u64>,
        cache_misses: Option<u64>,
    }

    /// One step of a controller or an onward call. All counts go by when the cycle began.
    CallerStep {
        time_s: f64,
        cycles: u64,
        succeeded: u64,
        failed: u64,
        fallbacks: u64,
        attempts: u64,
        timeouts: u64,
        short_circuited: u64,
        breaker_opens: u64,
        /// At the step's end.
        breakers_open: u64,
        /// At the step's end.
        breakers_half_open: u64,
        /// At the step's end: instances with no data, data older than `stale_after`, or no stream.
        stale: u64,
        /// These two are none without a batch or buffers. At the step's end.
        jobs_left: Option<u64>,
        /// During the step.
        dropped: Option<u64>,
        /// These are none without a pool or a pace that adapts. The last two are means over the
        /// members, at the step's end.
        pool_timeouts: Option<u64>,
        pool_size: Option<f64>,
        pace_rate: Option<f64>,
    }

    /// One step of one priority of a queue. All counts go by when the thing happened.
    QueueStep {
        time_s: f64,
        messages: u64,
        completed: u64,
        dead_letters: u64,
        rejected: u64,
        deliveries: u64,
        peak_backlog: u64,
        /// The longest wait among this step's first deliveries.
        wait_max_s: Option<f64>,
        /// At the step's end: the age of the oldest message that waits for a consumer.
        oldest_s: Option<f64>,
        /// At the step's end, in the pools that serve this priority.
        consumers: u64,
        /// At the step's end: consumers at work on this priority.
        consumers_busy: u64,
    }

    /// One of the worst-off instances of a controller.
    InstanceRow {
        name: String,
        key: String,
        /// Where in the interval it ticks by the wall clock.
        phase_ns: Option<u64>,
        requests: u64,
        refused: u64,
        /// Its longest time without a success.
        staleness_s: f64,
        /// Its place in its fleet, from 1, which tells clones apart.
        number: u32,
    }
}

/// One replication, in enough detail to draw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Detail {
    pub(crate) replication: u32,
    pub(crate) duration_s: f64,
    /// The series begin here, so their first step may be short, as may their last.
    pub(crate) warmup_s: f64,
    pub(crate) step_s: f64,
    pub(crate) collision_window_s: f64,
    pub(crate) sources: Vec<SourceDetail>,
    pub(crate) callers: Vec<CallerDetail>,
    pub(crate) queues: Vec<QueueDetail>,
    pub(crate) events: Vec<EventDetail>,
    /// Whether real servers stood in for its sources.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_live: bool,
}

impl Detail {
    /// Those of a source's steps that no client can see.
    #[cfg(feature = "page")]
    pub(crate) fn unknown_columns(&self) -> &'static [&'static str] {
        const INSIDE: &[&str] = &[
            "conflicts",
            "wasted",
            "duplicates",
            "peak_concurrency",
            "peak_backlog",
            "nodes",
            "nodes_working",
            "nodes_healthy",
            "completed_wasted",
            "peak_long_polls",
            "nodes_starting",
            "cache_hits",
            "cache_stale",
            "cache_misses",
        ];
        if self.is_live { INSIDE } else { &[] }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceDetail {
    pub(crate) name: String,
    pub(crate) limits: Vec<LimitDetail>,
    pub(crate) has_workers: bool,
    pub(crate) has_health: bool,
    /// The requests a second that one node's workers can serve, where their own service decides that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) node_capacity_rps: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) publish_every_s: Option<f64>,
    pub(crate) steps: Vec<SourceStep>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LimitDetail {
    pub(crate) name: String,
    /// In words: "5000/h", "60/h per key", "100 at once".
    pub(crate) rule: String,
    /// The long-run rate that it admits, summed over its scopes, if it bounds all traffic.
    pub(crate) rps: Option<f64>,
    /// The same, of a limit that counts cost.
    #[serde(default)]
    pub(crate) cost_per_s: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallerDetail {
    /// A controller or an onward call.
    #[serde(rename = "prefix")]
    pub(crate) owner: Owner,
    /// The name of what it calls, which is all that results without a topology tell of that.
    pub(crate) target: String,
    /// Instances, nodes or consumers.
    pub(crate) size: u64,
    pub(crate) is_stream: bool,
    /// Whether `CallerStep::stale` says anything: it has a `stale_after` or is a stream.
    pub(crate) goes_stale: bool,
    pub(crate) stale_after_s: Option<f64>,
    /// Of a batch: whether a job that fails is tried again.
    #[serde(default)]
    pub(crate) keeps_failed_jobs: Option<bool>,
    /// How many circuit breakers it has in all.
    pub(crate) breakers: u64,
    pub(crate) interval_s: Option<f64>,
    /// The cycles of the run's last interval, counted in equal parts of the wall-clock interval.
    pub(crate) phases: Vec<u64>,
    /// Rising pairs of a quantile and the latency at it, in seconds.
    pub(crate) latency: Vec<(f64, f64)>,
    pub(crate) steps: Vec<CallerStep>,
    /// Most refused first, then most stale.
    pub(crate) worst_instances: Vec<InstanceRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct QueueDetail {
    pub(crate) name: String,
    /// Highest first.
    pub(crate) priorities: Vec<PriorityDetail>,
    /// Of all pools, at the end of each step.
    pub(crate) consumers: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PriorityDetail {
    pub(crate) priority: i32,
    pub(crate) steps: Vec<QueueStep>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EventDetail {
    pub(crate) name: String,
    /// "outage", "restart", …
    pub(crate) kind: String,
    pub(crate) at_s: f64,
    /// None: it goes on to the end of the run.
    pub(crate) lasts_s: Option<f64>,
    pub(crate) every_s: Option<f64>,
}

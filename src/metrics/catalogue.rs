//! Every metric: its name, its unit and which way is better. `docs/metrics.md` defines them.

/// What a metric's number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Unit {
    Count,
    PerSecond,
    Seconds,
    /// From 0 to 1.
    Share,
    Ratio,
    /// 1 or 0 in each replication, so that the mean is a probability.
    YesNo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Better {
    Lower,
    Higher,
    Neither,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Definition {
    /// The last part of the metric's name.
    pub(crate) name: &'static str,
    pub(crate) unit: Unit,
    pub(crate) better: Better,
    /// A few plain words, for a chart or a sentence.
    pub(crate) label: &'static str,
}

impl Definition {
    /// The definition behind a full name such as `source.api.peak_rps`.
    pub(crate) fn of(metric: &str) -> Self {
        let last = metric.rsplit('.').next().unwrap_or(metric);
        // Only the peaks of `peak_windows` have names that a scenario chooses.
        let window = Self { name: "peak", unit: Unit::Count, better: Better::Lower, label: "peak" };
        ALL.iter().copied().flatten().find(|known| known.name == last).copied().unwrap_or(window)
    }
}

/// A metric in one replication, or its mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    pub(crate) value: Option<f64>,
    /// The run ended first: a value is a lower bound, and a missing one might have come.
    pub(crate) is_cut_off: bool,
}

impl Reading {
    pub(crate) fn at_least_if(is_cut_off: bool, value: Option<f64>) -> Self {
        Self { value, is_cut_off }
    }
}

impl From<Option<f64>> for Reading {
    fn from(value: Option<f64>) -> Self {
        Self { value, is_cut_off: false }
    }
}

impl From<f64> for Reading {
    fn from(value: f64) -> Self {
        Some(value).into()
    }
}

impl From<u64> for Reading {
    fn from(count: u64) -> Self {
        Some(count as f64).into()
    }
}

/// Declares groups of metrics once, as both a table of definitions and a struct of values.
macro_rules! groups {
    ($($(#[$doc:meta])* $group:ident { $($name:ident: $unit:ident, $better:ident, $label:literal;)* })*) => {
        $(
            $(#[$doc])*
            pub(crate) struct $group { $(pub(crate) $name: Reading,)* }

            impl $group {
                pub(crate) const DEFINITIONS: &[Definition] = &[$(Definition {
                    name: stringify!($name),
                    unit: Unit::$unit,
                    better: Better::$better,
                    label: $label,
                },)*];

                pub(crate) fn values(self) -> Vec<Reading> {
                    vec![$(self.$name,)*]
                }
            }
        )*

        const ALL: &[&[Definition]] = &[$($group::DEFINITIONS,)*];
    };
}

groups! {
    /// `source.NAME.…`
    SourceMetrics {
        requests: Count, Lower, "requests";
        retries: Count, Lower, "retries";
        backups: Count, Neither, "backup requests";
        served: Count, Neither, "requests served";
        refused: Count, Lower, "requests refused";
        errors: Count, Lower, "errors";
        conflicts: Count, Lower, "conflicts";
        unanswered: Count, Lower, "requests unanswered";
        refusal_rate: Share, Lower, "refusal rate";
        wasted: Count, Lower, "wasted work";
        duplicates: Count, Lower, "duplicate work";
        mean_rps: PerSecond, Lower, "mean load";
        peak_rps: PerSecond, Lower, "peak load";
        peak_rpm: Count, Lower, "busiest minute";
        peak_at_s: Seconds, Neither, "time of the peak";
        collision_rate: Share, Lower, "collision rate";
        collision_rate_random: Share, Neither, "collision rate at random times";
        peak_concurrency: Count, Lower, "peak concurrency";
        peak_backlog: Count, Lower, "peak backlog";
        utilization: Share, Neither, "utilization";
        wait_mean_s: Seconds, Lower, "mean wait";
    }

    /// `source.NAME.limit.NAME.…`
    LimitMetrics {
        refused: Count, Lower, "requests refused";
    }

    /// `source.NAME.health.…`
    HealthMetrics {
        detect_s: Seconds, Lower, "time to detect a fault";
        false_downs: Count, Lower, "false ejections";
    }

    /// `controller.NAME.…`, and `….call.…` of a source or queue.
    CallMetrics {
        cycles: Count, Neither, "cycles";
        succeeded: Count, Higher, "cycles that succeeded";
        failed: Count, Lower, "cycles that failed";
        fallbacks: Count, Lower, "fallbacks";
        unfinished: Count, Lower, "unfinished cycles";
        success_rate: Share, Higher, "success rate";
        unfinished_max_s: Seconds, Lower, "age of the oldest unfinished cycle";
        attempts: Count, Lower, "attempts";
        amplification: Ratio, Lower, "attempts per cycle";
        timeouts: Count, Lower, "timeouts";
        short_circuited: Count, Neither, "attempts stopped by the breaker";
        breaker_opens: Count, Neither, "breaker openings";
        latency_mean_s: Seconds, Lower, "mean latency";
        latency_p50_s: Seconds, Lower, "median latency";
        latency_p99_s: Seconds, Lower, "p99 latency";
        latency_p999_s: Seconds, Lower, "p99.9 latency";
        latency_max_s: Seconds, Lower, "worst latency";
        last_success_s: Seconds, Neither, "time of the last success";
    }

    /// `controller.NAME.…`, over its instances.
    FleetMetrics {
        first_success_p99_s: Seconds, Lower, "p99 time from boot to first success";
        staleness_max_s: Seconds, Lower, "worst staleness";
        staleness_p99_s: Seconds, Lower, "p99 staleness";
        starved: Count, Lower, "starved instances";
        version_lag_p99_s: Seconds, Lower, "p99 version lag";
        version_lag_max_s: Seconds, Lower, "worst version lag";
        refusals_top_1pct: Share, Lower, "share of refusals on the unluckiest 1%";
    }

    /// `queue.NAME.…` and `queue.NAME.priority.P.…`
    QueueMetrics {
        messages: Count, Neither, "messages";
        completed: Count, Higher, "messages completed";
        dead_letters: Count, Lower, "dead letters";
        rejected: Count, Lower, "messages rejected";
        remaining: Count, Lower, "messages remaining";
        deliveries: Count, Neither, "deliveries";
        duplicates: Count, Lower, "duplicate work";
        out_of_order: Count, Lower, "messages out of order";
        empty_polls: Count, Lower, "empty polls";
        peak_backlog: Count, Lower, "peak backlog";
        consumer_seconds: Count, Lower, "consumer-seconds";
        wait_mean_s: Seconds, Lower, "mean wait";
        wait_p99_s: Seconds, Lower, "p99 wait";
        latency_p99_s: Seconds, Lower, "p99 latency";
        latency_max_s: Seconds, Lower, "worst latency";
        oldest_s: Seconds, Lower, "age of the oldest remaining message";
    }

    /// `event.NAME.…`, where the event has an end.
    RecoveryMetrics {
        recovered: YesNo, Higher, "chance of recovery";
        recovery_s: Seconds, Lower, "time to recover";
    }
}

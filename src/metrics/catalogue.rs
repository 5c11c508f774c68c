//! Every metric: its name, its unit and which way is better. `docs/metrics.md` defines them.

use std::fmt;

use crate::time::Span;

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
    pub(crate) unit: Unit,
    pub(crate) better: Better,
    /// A few plain words, for a chart or a sentence.
    pub(crate) label: &'static str,
}

/// A metric in one replication, or its mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    pub(crate) value: Option<f64>,
    /// The run ended first: a value is a lower bound, and a missing one might have come.
    pub(crate) is_cut_off: bool,
    /// What a success rate would be if the work that is overdue at the end of the run failed.
    pub(crate) lowest: Option<f64>,
}

impl Reading {
    pub(crate) fn at_least_if(is_cut_off: bool, value: Option<f64>) -> Self {
        Self { value, is_cut_off, lowest: None }
    }

    /// The least that the run showed it to be.
    pub(crate) fn assured(self) -> Option<f64> {
        self.lowest.or(self.value)
    }
}

impl From<Option<f64>> for Reading {
    fn from(value: Option<f64>) -> Self {
        Self::at_least_if(false, value)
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

/// Declares each group as a struct of readings, and each kind where a group first has it.
macro_rules! groups {
    ($($(#[$doc:meta])* $group:ident {
        $($name:ident: $kind:ident $(($unit:ident, $better:ident, $label:literal))?;)*
    })*) => {
        /// What a metric measures, whoever owns it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum MetricKind {
            $($($(#[doc = $label] $kind,)?)*)*
            /// The most requests within one of `peak_windows`.
            PeakIn(Span),
        }

        impl MetricKind {
            const NAMES: &[(Self, &str)] = &[$($((Self::$kind, stringify!($name)),)*)*];

            pub(crate) fn definition(self) -> Definition {
                let (unit, better, label) = match self {
                    $($($(Self::$kind => (Unit::$unit, Better::$better, $label),)?)*)*
                    Self::PeakIn(_) => (Unit::Count, Better::Lower, "busiest"),
                };
                Definition { unit, better, label }
            }
        }

        $(
            $(#[$doc])*
            pub(crate) struct $group { $(pub(crate) $name: Reading,)* }

            impl $group {
                pub(crate) const KINDS: &[MetricKind] = &[$(MetricKind::$kind,)*];

                pub(crate) fn readings(self) -> Vec<(MetricKind, Reading)> {
                    vec![$((MetricKind::$kind, self.$name),)*]
                }
            }
        )*
    };
}

impl MetricKind {
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, own)| *own == name).map(|(kind, _)| *kind)
    }

    /// Of a cycle or a message, from its beginning to its success.
    pub(crate) fn is_latency(self) -> bool {
        use MetricKind::*;
        matches!(
            self,
            LatencyMean
                | LatencyP50
                | LatencyP90
                | LatencyP95
                | LatencyP99
                | LatencyP999
                | LatencyMax
        )
    }

    pub(crate) fn is_staleness(self) -> bool {
        matches!(self, Self::StalenessMax | Self::StalenessP99)
    }

    /// Whether it adds up as the run goes on.
    pub(crate) fn is_total(self) -> bool {
        use MetricKind::*;
        self.definition().unit == Unit::Count
            && !matches!(self, PeakRpm | PeakIn(_) | PeakConcurrency | PeakBacklog | Starved)
            && !matches!(
                self,
                PeakCost1s | PeakCost1m | PeakNodes | PeakLongPolls | PeakBuffer | JobsLeft
            )
    }
}

/// The last part of a metric's name.
impl fmt::Display for MetricKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::PeakIn(window) = self {
            return write!(f, "peak_{window}");
        }
        f.write_str(Self::NAMES.iter().find(|(kind, _)| kind == self).map_or("", |(_, name)| name))
    }
}

groups! {
    /// `source.NAME.…`
    SourceMetrics {
        requests: Requests(Count, Lower, "requests");
        retries: Retries(Count, Lower, "retries");
        backups: Backups(Count, Neither, "backup requests");
        served: Served(Count, Neither, "requests served");
        refused: Refused(Count, Lower, "requests refused");
        errors: Errors(Count, Lower, "errors");
        conflicts: Conflicts(Count, Lower, "conflicts");
        unanswered: Unanswered(Count, Lower, "requests unanswered");
        refusal_rate: RefusalRate(Share, Lower, "refusal rate");
        wasted: Wasted(Count, Lower, "wasted work");
        duplicates: Duplicates(Count, Lower, "duplicate work");
        mean_rps: MeanRps(PerSecond, Lower, "mean load");
        peak_rps: PeakRps(PerSecond, Lower, "peak load");
        peak_rpm: PeakRpm(Count, Lower, "busiest minute");
        peak_at_s: PeakAt(Seconds, Neither, "time of the peak");
        collision_rate: CollisionRate(Share, Lower, "collision rate");
        collision_rate_random: CollisionRateRandom(Share, Neither, "collision rate at random times");
        peak_concurrency: PeakConcurrency(Count, Lower, "peak concurrency");
        peak_backlog: PeakBacklog(Count, Lower, "peak backlog");
        utilization: Utilization(Share, Neither, "utilization");
        wait_mean_s: WaitMean(Seconds, Lower, "mean wait");
    }

    /// `source.NAME.…`: what its requests cost, and what it took to serve them.
    SpendingMetrics {
        cost: TotalCost(Count, Lower, "cost of all requests");
        cost_served: CostServed(Count, Neither, "cost served");
        peak_cost_1s: PeakCost1s(Count, Lower, "cost of the dearest second");
        peak_cost_1m: PeakCost1m(Count, Lower, "cost of the dearest minute");
        node_seconds: NodeSeconds(Count, Lower, "node-seconds");
        peak_nodes: PeakNodes(Count, Lower, "peak nodes");
        peak_long_polls: PeakLongPolls(Count, Lower, "peak of long polls held");
    }

    /// `source.NAME.limit.NAME.…`
    LimitMetrics {
        refused: Refused;
    }

    /// `source.NAME.health.…`
    HealthMetrics {
        detect_s: DetectionTime(Seconds, Lower, "time to detect a fault");
        false_downs: FalseDowns(Count, Lower, "false ejections");
    }

    /// `source.NAME.cache.…`
    CacheMetrics {
        hit_rate: HitRate(Share, Higher, "hit rate");
        misses: Misses(Count, Lower, "misses");
        coalesced: Coalesced(Count, Neither, "coalesced misses");
        stale: StaleAnswers(Count, Neither, "stale answers");
    }

    /// `controller.NAME.…`, and `….call.…` of a source or queue.
    CallMetrics {
        cycles: Cycles(Count, Neither, "cycles");
        succeeded: Succeeded(Count, Higher, "cycles that succeeded");
        failed: Failed(Count, Lower, "cycles that failed");
        fallbacks: Fallbacks(Count, Lower, "fallbacks");
        unfinished: Unfinished(Count, Lower, "unfinished cycles");
        success_rate: SuccessRate(Share, Higher, "success rate");
        unfinished_max_s: UnfinishedMax(Seconds, Lower, "age of the oldest unfinished cycle");
        attempts: Attempts(Count, Lower, "attempts");
        amplification: Amplification(Ratio, Lower, "attempts per cycle");
        timeouts: Timeouts(Count, Lower, "timeouts");
        short_circuited: ShortCircuited(Count, Neither, "attempts stopped unsent");
        breaker_opens: BreakerOpens(Count, Neither, "breaker openings");
        latency_mean_s: LatencyMean(Seconds, Lower, "mean latency");
        latency_p50_s: LatencyP50(Seconds, Lower, "median latency");
        latency_p99_s: LatencyP99(Seconds, Lower, "p99 latency");
        latency_p999_s: LatencyP999(Seconds, Lower, "p99.9 latency");
        latency_max_s: LatencyMax(Seconds, Lower, "worst latency");
        last_success_s: LastSuccess(Seconds, Neither, "time of the last success");
        latency_p90_s: LatencyP90(Seconds, Lower, "p90 latency");
        latency_p95_s: LatencyP95(Seconds, Lower, "p95 latency");
        failed_latency_p50_s: FailedLatencyP50(Seconds, Neither, "median time to fail");
        failed_latency_p99_s: FailedLatencyP99(Seconds, Neither, "p99 time to fail");
        pool_wait_mean_s: PoolWaitMean(Seconds, Lower, "mean wait for the pool");
        pool_timeouts: PoolTimeouts(Count, Lower, "waits for the pool that ran out");
    }

    /// `controller.NAME.…`, over its instances.
    FleetMetrics {
        first_success_p99_s: FirstSuccessP99(Seconds, Lower, "p99 time from boot to first success");
        staleness_max_s: StalenessMax(Seconds, Lower, "worst staleness");
        staleness_p99_s: StalenessP99(Seconds, Lower, "p99 staleness");
        starved: Starved(Count, Lower, "starved instances");
        version_lag_p99_s: VersionLagP99(Seconds, Lower, "p99 version lag");
        version_lag_max_s: VersionLagMax(Seconds, Lower, "worst version lag");
        refusals_top_1pct: RefusalsTop1pct(Share, Lower, "share of refusals on the unluckiest 1%");
        version_lag_mean_s: VersionLagMean(Seconds, Lower, "mean version lag");
        version_lag_p50_s: VersionLagP50(Seconds, Lower, "median version lag");
    }

    /// `controller.NAME.…`, of its batch or its buffers.
    #[derive(Default)]
    WorkMetrics {
        finished_s: Finished(Seconds, Lower, "time to finish");
        jobs_left: JobsLeft(Count, Lower, "jobs left");
        dropped: Dropped(Count, Lower, "work dropped");
        peak_buffer: PeakBuffer(Count, Lower, "fullest buffer");
    }

    /// `queue.NAME.…` and `queue.NAME.priority.P.…`
    QueueMetrics {
        messages: Messages(Count, Neither, "messages");
        completed: Completed(Count, Higher, "messages completed");
        dead_letters: DeadLetters(Count, Lower, "dead letters");
        rejected: Rejected(Count, Lower, "messages rejected");
        remaining: Remaining(Count, Lower, "messages remaining");
        deliveries: Deliveries(Count, Neither, "deliveries");
        duplicates: Duplicates;
        out_of_order: OutOfOrder(Count, Lower, "messages out of order");
        empty_polls: EmptyPolls(Count, Lower, "empty polls");
        peak_backlog: PeakBacklog;
        consumer_seconds: ConsumerSeconds(Count, Lower, "consumer-seconds");
        wait_mean_s: WaitMean;
        wait_p99_s: WaitP99(Seconds, Lower, "p99 wait");
        latency_p99_s: LatencyP99;
        latency_max_s: LatencyMax;
        oldest_s: OldestAge(Seconds, Lower, "age of the oldest remaining message");
    }

    /// `event.NAME.…`, where the event has an end.
    RecoveryMetrics {
        recovered: HasRecovered(YesNo, Higher, "chance of recovery");
        recovery_s: RecoveryTime(Seconds, Lower, "time to recover");
    }
}

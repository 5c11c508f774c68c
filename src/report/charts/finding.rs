//! What a chart's title says of the one metric that the chart is about.

use crate::metrics::MetricId;
use crate::metrics::MetricKind::{self, *};
use crate::report::names::short_name;
use crate::report::words;
use crate::results::{ResultSet, VariantResults};

/// Ends a finding that tells no variants apart.
pub(super) const ALIKE: &str = "in each";

/// By the stem of a chart's name.
pub(super) fn metric_of(stem: &str) -> Option<MetricKind> {
    Some(match stem {
        "load" | "peaks" => PeakRps,
        "cost" => PeakCost1s,
        "cache" => HitRate,
        "outcomes" => RefusalRate,
        "goodput" => Wasted,
        "backlog" | "queue-backlog" => PeakBacklog,
        "long-polls" => PeakLongPolls,
        "nodes" => PeakNodes,
        "jobs" => JobsLeft,
        "cycles" | "pace" => SuccessRate,
        "pool" => PoolTimeouts,
        "breakers" => BreakerOpens,
        "stale" => StalenessMax,
        "queue-wait" => WaitP99,
        "consumers" => ConsumerSeconds,
        "latency" => LatencyP99,
        "refusals" => RefusalsTop1pct,
        _ => return None,
    })
}

/// "peak load 32/s in baseline, 10,002/s in no-pacing": the first variant, and the one furthest from it.
/// `value` gives a figure, and whether it is a lower bound.
pub(super) fn contrast<'a>(
    results: &ResultSet,
    variants: impl Iterator<Item = &'a VariantResults>,
    metric: &MetricId,
    value: impl Fn(&VariantResults) -> Option<(f64, bool)>,
) -> Option<String> {
    let definition = metric.definition();
    let variants: Vec<_> = variants.collect();
    let all: Vec<_> = variants.iter().filter_map(|own| Some((*own, value(own)?))).collect();
    let first = all.first()?;
    let distance =
        |(value, is_bound): (f64, bool)| ((value - first.1.0).abs(), is_bound != first.1.1);
    let furthest = all
        .iter()
        .fold(first, |most, it| if distance(it.1) > distance(most.1) { it } else { most });
    let [own, other] = [first, furthest].map(|(_, (value, is_bound))| {
        words::at_least(*is_bound, words::value(definition.unit, *value))
    });
    let [name, other_name] = [first, furthest].map(|(variant, _)| short_name(results, variant));
    Some(match all.len() {
        1 if results.variants.len() == 1 => format!("{} {own}", definition.label),
        1 => format!("{} {own} in {name}", definition.label),
        count if own == other && count < variants.len() => {
            format!("{} {own} in the {count} variants that have one", definition.label)
        }
        _ if own == other => format!("{} {own} {ALIKE}", definition.label),
        _ => format!("{} {own} in {name}, {other} in {other_name}", definition.label),
    })
}

/// Of the means.
pub(super) fn of_means(results: &ResultSet, metric: &MetricId) -> Option<String> {
    contrast(results, results.variants.iter(), metric, |own| {
        own.estimate(metric).map(|it| (it.mean, it.is_lower_bound))
    })
}

//! The longest waits among a design's settings.

use crate::metrics::MetricKind;
use crate::results::{Fault, VariantResults};
use crate::scenario::{Calling, Plan, Variant};
use crate::serving::limit::Limit;
use crate::time::{Rate, Span};

/// Durations that hold nothing in a bad state, however long they are. The first takes time to settle.
const NO_TIMERS: [&str; 7] = [
    "ttl",
    "interval",
    "max_delay",
    "not_before_jitter",
    "publish_every",
    "stale_after",
    "startup_spread",
];

/// The longest that a breaker, a window or a lease may take to let go.
pub(super) fn patience(design: &Variant) -> Span {
    longest_of(&design.written, &NO_TIMERS).max(longest_joint_wait(&design.plan))
}

pub(super) fn slowest_to_settle(design: &Variant) -> Span {
    longest_of(&design.written, &NO_TIMERS[1..])
}

/// How long a fault's harm can stay hidden: until a quota runs out, or a cache has nothing left to serve.
pub(super) fn latest_harm(plan: &Plan) -> Span {
    let caches = plan.sources.iter().flat_map(|it| &it.cache).map(|it| it.ttl + it.serve_stale);
    let periods = limits(plan).filter_map(|limit| Some(limit.kind.rate()?.period));
    periods.chain(caches).max().unwrap_or_default()
}

/// The longest that an instance waits to start again after this fault.
pub(super) fn start_spread(plan: &Plan, fault: Fault, target: &str) -> Span {
    let restarted = plan.controllers.iter();
    let restarted =
        restarted.filter(|it| fault == Fault::Restart && plan.fleets[it.fleet].name == target);
    restarted.map(|it| it.startup_spread).max().unwrap_or_default()
}

/// How long each budget or breaker takes to shed load in a storm, going by the attempts `found` with no
/// fault. An instance that seldom calls takes long to gather its failures.
pub(super) fn times_to_shed(plan: &Plan, found: &VariantResults) -> Vec<Span> {
    let gap = |own: Calling<'_>| {
        let attempts = found.estimate(&plan.caller_owner(own).metric(MetricKind::Attempts))?.mean;
        let all = f64::from(plan.size(own.group)) * found.measured_length_s()?;
        let usual = (attempts > 0.0).then(|| Span::from_secs(all / attempts))?;
        Some(usual.max(own.call.timeout.unwrap_or_default()))
    };
    let each = plan.callers().filter_map(|own| {
        let gap = gap(own)?;
        Some(own.call.failures_to_give_way().map(move |count| gap.times(count.into())))
    });
    each.flatten().collect()
}

pub(super) fn limits(plan: &Plan) -> impl Iterator<Item = &Limit> {
    plan.sources.iter().flat_map(|it| &it.limits)
}

/// Of the waits that take two settings: health checks in a row, and the wait after a refusal,
/// which may follow one that has no hint too.
fn longest_joint_wait(plan: &Plan) -> Span {
    let checks = plan.sources.iter().flat_map(|it| it.health);
    let checks = checks.map(|own| own.interval.times(own.up_after.into()));
    let waits = |own: &Calling<'_>| {
        let (retry, schedule) = (&own.call.retry, own.controller.map(|it| &it.schedule));
        retry.has_retries_after(1)
            || retry.hints.shared_by().is_some()
            || schedule.is_some_and(|it| it.is_stream())
    };
    let refused = plan.callers().filter(|own| waits(own) && plan.can_be_refused(*own)).map(|own| {
        let skew = own.controller.map(|it| plan.fleets[it.fleet].clock_skew).unwrap_or_default();
        own.call.retry.hints.not_before_jitter + skew
    });
    checks.chain(refused).max().unwrap_or_default()
}

/// The longest duration or period among the settings of callers and servers, but for some keys.
fn longest_of(written: &toml::Table, but: &[&str]) -> Span {
    fn longest(value: &toml::Value, but: &[&str]) -> Option<Span> {
        match value {
            toml::Value::Table(table) => table
                .iter()
                .filter(|(key, _)| !but.contains(&key.as_str()))
                .filter_map(|it| longest(it.1, but))
                .max(),
            toml::Value::String(text) => {
                text.parse().or_else(|_| Rate::split(text).map(|it| it.1)).ok()
            }
            _ => None,
        }
    }
    ["controller", "source", "queue"]
        .iter()
        .filter_map(|key| longest(written.get(*key)?, but))
        .max()
        .unwrap_or_default()
}

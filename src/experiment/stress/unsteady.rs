//! Whether a design fails with no fault at all, so that coming back would prove nothing.

use crate::metrics::MetricKind::{self, Failed, Fallbacks};
use crate::metrics::{CallerStep, MetricId, Owner, Role};
use crate::results::VariantResults;
use crate::time::Span;

/// Up to so many may outnumber the successes by chance.
const FEW_FAILURES: u64 = 30;

/// Whether a mean latency or wait has doubled in a longer run, whose end finds a line still growing.
pub(super) fn falls_behind(early: &VariantResults, later: &VariantResults) -> bool {
    let is_mean =
        |it: &&MetricId| matches!(it.kind, MetricKind::LatencyMean | MetricKind::WaitMean);
    let means = |it| Some((early.estimate(it)?.mean, later.estimate(it)?.mean));
    let cut_off = later.metrics.iter().filter(is_mean).filter(|it| later.cut_off(it) > 0);
    cut_off.filter_map(means).any(|(early, later)| later > 2.0 * early)
}

/// In the time before the faults. A handful of cycles there counts only if the whole run agrees.
pub(super) fn mostly_fails(
    controller: &Owner,
    before: &VariantResults,
    whole: &VariantResults,
) -> bool {
    let mean =
        |run: &VariantResults, kind| run.estimate(&controller.metric(kind)).map(|it| it.mean);
    let fails = |run| mean(run, MetricKind::SuccessRate).is_some_and(|rate| rate < 0.5);
    let lost: f64 = [Failed, Fallbacks].into_iter().filter_map(|kind| mean(before, kind)).sum();
    fails(before) && (lost > FEW_FAILURES as f64 || fails(whole))
}

/// As when a quota or a burst is spent only after the time of the faults.
pub(super) fn mostly_fails_after(start: Span, whole: &VariantResults) -> bool {
    let callers = whole.detail.iter().flat_map(|detail| &detail.callers);
    callers.filter(|it| it.owner.role() == Role::Controller).any(|caller| {
        let later = || caller.steps.iter().filter(|step| step.time_s >= start.as_secs());
        let failed: u64 = later().map(|step| step.failed + step.fallbacks).sum();
        let long_ago = start.as_secs().midpoint(later().next_back().map_or(0.0, |it| it.time_s));
        let stuck: u64 = later().filter(|it| it.time_s < long_ago).map(stuck).sum();
        failed + stuck > later().map(|step| step.succeeded).sum::<u64>().max(FEW_FAILURES)
    })
}

/// Whether the run ends in a storm: from some step on, most cycles of a controller retry without end, and
/// none has succeeded in the later half of that time. Such a design must not be run on to find a fault's time.
pub(super) fn storms(whole: &VariantResults) -> bool {
    let callers = whole.detail.iter().flat_map(|detail| &detail.callers);
    callers.filter(|it| it.owner.role() == Role::Controller).any(|caller| {
        let Some(first) = caller.steps.iter().position(|it| stuck(it) > 0) else { return false };
        let steps = &caller.steps[first..];
        let halfway = steps[steps.len() / 2].time_s;
        let total = |count: fn(&CallerStep) -> u64| steps.iter().map(count).sum::<u64>();
        total(stuck) > total(|it| it.succeeded).max(FEW_FAILURES)
            && whole.shown(&caller.owner.metric(MetricKind::LastSuccess)) < Some(halfway)
    })
}

/// Cycles that retry without end never count as failed.
fn stuck(step: &CallerStep) -> u64 {
    let open = step.cycles.saturating_sub(step.succeeded + step.failed + step.fallbacks);
    if step.attempts > 10 * step.cycles { open } else { 0 }
}

//! Verdicts in words, with how much they prove.

use super::names::short_name;
use super::words::{self, counted};
use crate::metrics::Definition;
use crate::results::{Results, Variant, Verdict};

pub(super) struct Line {
    pub(super) variant: String,
    pub(super) short_name: String,
    pub(super) passed: bool,
    pub(super) check: String,
    pub(super) evidence: String,
}

impl Line {
    pub(super) fn word(&self) -> &'static str {
        if self.passed { "PASS" } else { "FAIL" }
    }
}

/// Every check of the first so many variants.
pub(super) fn lines(results: &Results, variants: usize) -> Vec<Line> {
    let of_variant = |variant: &Variant| -> Vec<Line> {
        let line = |verdict: &Verdict| Line {
            variant: words::plain(&variant.name),
            short_name: short_name(results, variant),
            passed: verdict.passed,
            check: words::plain(&verdict.check.text),
            evidence: evidence(variant, verdict),
        };
        variant.verdicts().iter().map(line).collect()
    };
    results.variants.iter().take(variants).flat_map(of_variant).collect()
}

/// All verdicts in a sentence; none without checks.
pub(super) fn summary(results: &Results) -> Option<String> {
    let checked = results.variants.iter().filter(|variant| !variant.checks.is_empty());
    let passing = checked.clone().filter(|variant| variant.passes()).count();
    let baseline = results.baseline()?;
    let failed = baseline.verdicts().iter().filter(|verdict| !verdict.passed).count();
    let own = match (failed, baseline.checks.len()) {
        (_, 0) => "The baseline has no checks".into(),
        (0, 1) => "The baseline passes its check".into(),
        (_, 1) => "The baseline fails its check".into(),
        (0, all) => format!("The baseline passes all {all} checks"),
        (_, all) => format!("The baseline fails {failed} of {all} checks"),
    };
    let others = checked.count() - usize::from(!baseline.checks.is_empty());
    let passing = passing - usize::from(!baseline.checks.is_empty() && failed == 0);
    match (others, passing) {
        (0, _) => (!baseline.checks.is_empty()).then(|| own + "."),
        (1, 0) => Some(format!("{own}; the other variant fails.")),
        (1, _) => Some(format!("{own}; the other variant passes.")),
        (2, 0) => Some(format!("{own}; both other variants fail.")),
        (_, 0) => Some(format!("{own}; all {others} other variants fail.")),
        (_, 1) => Some(format!("{own}; 1 of the {others} other variants passes.")),
        _ => Some(format!("{own}; {passing} of the {others} other variants pass.")),
    }
}

/// Rounded up, since it is a bound.
fn still_possible(verdict: &Verdict) -> String {
    let rate = verdict.failure_rate_at_most();
    let parts = if rate < 0.1 { 1000.0 } else { 100.0 };
    format!("up to {} of runs could still fail", words::share((rate * parts - 1e-6).ceil() / parts))
}

fn evidence(variant: &Variant, verdict: &Verdict) -> String {
    let (check, held, of) = (verdict.check, verdict.held, verdict.of);
    let unit = Definition::of(&check.metric).unit;
    let estimate = variant.estimate(&check.metric);
    let missing = of - estimate.map_or(0, |estimate| estimate.count);
    let (Some(estimate), Some(worst)) = (estimate, verdict.worst) else {
        return format!("held in {held} of {of}; the metric has no value in {missing}");
    };
    if check.of_mean {
        let is_close = |(low, high)| check.holds(Some(low)) != check.holds(Some(high));
        let doubt =
            if estimate.interval.is_some_and(is_close) { ", too close to be sure" } else { "" };
        let over = counted(estimate.count as f64, "replication");
        return format!("mean {} over {over}{doubt}", words::estimate(unit, &estimate));
    }
    let mut value = words::value(unit, worst);
    if worst != check.bound && value == words::value(unit, check.bound) {
        value = format!("just {} {value}", if worst > check.bound { "over" } else { "under" });
    }
    let doubt =
        if verdict.passed { format!("; {}", still_possible(verdict)) } else { String::new() };
    format!("held in {held} of {of}, worst {value}{doubt}")
}

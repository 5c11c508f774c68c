//! What `--json` prints: the summary, the comparison and the verdicts in one object.

use serde_json::{Map, Value, json};

use super::{Estimate, Results, Variant};

pub(crate) fn overview(results: &Results) -> Value {
    let variants = results.named().map(|(name, variant)| {
        json!({
            "name": name,
            "label": variant.name,
            "passed": variant.passes(),
            "replications": variant.replications.len(),
            "checks": checks(variant),
            "metrics": by_metric(variant, |metric| variant.estimate(metric)),
            "differences": results.baseline().filter(|baseline| !std::ptr::eq(*baseline, variant)).map(|baseline| {
                by_metric(variant, |metric| Some(variant.difference(baseline, metric)?.change))
            }),
        })
    });
    let tune = results.search.as_ref().map(|search| {
        let answer = search.answer();
        json!({
            "path": search.path,
            "value": answer.map(|trial| &trial.label),
            "held": answer.map(|trial| trial.held),
            "replications": answer.map(|trial| trial.of),
        })
    });
    json!({
        "title": results.title,
        "passed": results.passes(),
        "warnings": results.warnings,
        "variants": variants.collect::<Vec<_>>(),
        "tune": tune,
    })
}

fn by_metric(variant: &Variant, estimate: impl Fn(&str) -> Option<Estimate>) -> Map<String, Value> {
    let spelled = |estimate: Estimate| {
        let (low, high) = estimate.interval.unzip();
        json!({ "mean": estimate.mean, "ci_low": low, "ci_high": high, "min": estimate.min, "max": estimate.max })
    };
    variant
        .metrics
        .iter()
        .map(|metric| (metric.clone(), estimate(metric).map(spelled).into()))
        .collect()
}

fn checks(variant: &Variant) -> Vec<Value> {
    let spelled = |verdict: super::Verdict<'_>| {
        json!({
            "check": verdict.check.text,
            "metric": verdict.check.metric,
            "passed": verdict.passed,
            "worst": verdict.worst,
            "held": verdict.held,
            "failure_rate_at_most": verdict.failure_rate_at_most(),
        })
    };
    variant.verdicts().into_iter().map(spelled).collect()
}

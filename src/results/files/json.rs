//! What `--json` prints: the summary, the comparison and the verdicts in one object.

use serde_json::{Map, Value, json};

use crate::metrics::MetricId;
use crate::results::{Answer, Estimate, ResultSet, VariantResults};

pub(crate) fn overview(results: &ResultSet) -> Value {
    let variants = results.named().map(|(name, variant)| {
        json!({
            "name": name,
            "label": variant.name,
            "passed": variant.passes(),
            "replications": variant.replications.len(),
            "checks": checks(variant),
            "metrics": by_metric(variant, |metric| Some((variant.estimate(metric)?, variant.cut_off(metric).into()))),
            "cut_off": cut_off(variant),
            "differences": results.baseline().filter(|baseline| !std::ptr::eq(*baseline, variant)).map(|baseline| {
                by_metric(variant, |metric| {
                    let change = variant.difference(baseline, metric)?.change;
                    Some((change, json!(variant.cut_off_against(baseline, metric))))
                })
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
    let optimum = results.optimum.as_ref().map(|own| {
        let answer = own.answer();
        json!({
            "aim": own.aim,
            "metric": own.metric,
            "settings": answer.map(|trial| &trial.label),
            "mean": answer.and_then(|trial| Some(trial.sought()?.mean)),
            "held": answer.map(|trial| trial.held),
            "replications": answer.map(|trial| trial.of),
            "runs": own.runs,
        })
    });
    let mut overview = json!({
        "title": results.title,
        "passed": results.passes(),
        "warnings": results.warnings,
        "variants": variants.collect::<Vec<_>>(),
        "tune": tune.or(optimum),
    });
    if let Some(own) = &results.answers {
        let row = |row: &Answer| {
            json!({
                "variant": row.design,
                "for": own.value_of(row),
                "settings": row.trial.as_ref().map(|_| &row.settings),
                "value": own.figure(row),
            })
        };
        overview["answers"] = own.rows.iter().map(row).collect();
    }
    if let Some(own) = &results.margins {
        overview["stress"] = json!(own.rows);
    }
    if let Some(own) = &results.agreement {
        overview["agreement"] =
            json!({ "holds": own.holds(), "errors": own.errors, "remarks": own.remarks });
    }
    overview
}

/// The metrics that the end of the run cut off, with or without a value.
fn cut_off(variant: &VariantResults) -> Vec<&MetricId> {
    variant.metrics.iter().filter(|metric| variant.cut_off(metric) > 0).collect()
}

fn by_metric(
    variant: &VariantResults,
    estimate: impl Fn(&MetricId) -> Option<(Estimate, Value)>,
) -> Map<String, Value> {
    let spelled = |(estimate, cut_off): (Estimate, Value)| {
        let (low, high) = estimate.interval.unzip();
        json!({
            "mean": estimate.mean,
            "ci_low": low,
            "ci_high": high,
            "min": estimate.min,
            "max": estimate.max,
            "cut_off": cut_off,
        })
    };
    variant
        .metrics
        .iter()
        .map(|metric| (metric.to_string(), estimate(metric).map(spelled).into()))
        .collect()
}

fn checks(variant: &VariantResults) -> Vec<Value> {
    let spelled = |verdict: crate::results::CheckVerdict<'_>| {
        json!({
            "check": verdict.check.text,
            "metric": verdict.check.metric,
            "passed": verdict.passed,
            "worst": verdict.worst,
            "held": verdict.held,
            "failure_rate_at_most": verdict.failure_rate_at_most(),
            "cut_off": verdict.cut_off,
        })
    };
    variant.verdicts().into_iter().map(spelled).collect()
}

//! A search in words: what it tried, its answer, and what that costs in delay.

use super::headline::{Metric, Metrics};
use super::table::Table;
use super::words::{self, NOTHING, plain};
use crate::results::{Estimate, Goal, Results, Search, Stage, Trial};

/// The metrics of each trial's estimates.
pub(super) fn metrics(results: &Results, search: &Search) -> Vec<Metric> {
    let metrics = Metrics::of(results);
    search.checked.iter().chain(&search.delays).map(|name| metrics.named(name)).collect()
}

/// The answer and its cost, a sentence each.
pub(super) fn conclusion(results: &Results, search: &Search) -> Vec<String> {
    let (path, range) = (&search.path, &search.range);
    let Some(answer) = search.answer() else {
        return vec![plain(&format!("No value of {path} in {range} was confirmed to be safe."))];
    };
    let goal = if search.goal == Goal::Smallest { "smallest" } else { "largest" };
    let mut sentences = vec![format!(
        "The {goal} safe {path} found in {range} is {}: every check held in {} of {} fresh \
         replications.",
        answer.label, answer.held, answer.of
    )];
    let cost = |(metric, estimate): (Metric, &Option<Estimate>)| {
        let own = words::estimate(metric.unit, estimate.as_ref()?);
        let written = results.baseline().and_then(|baseline| baseline.estimate(&metric.name));
        let written =
            written.map(|it| format!(" (baseline: {})", words::value(metric.unit, it.mean)));
        Some(format!("{} {own}{}", metric.label, written.unwrap_or_default()))
    };
    let delays = metrics(results, search).into_iter().zip(&answer.estimates);
    let costs: Vec<String> = delays.skip(search.checked.len()).filter_map(cost).collect();
    if !costs.is_empty() {
        sentences.push(format!("What {} costs in delay: {}.", answer.label, costs.join("; ")));
    }
    sentences.iter().map(|sentence| plain(sentence)).collect()
}

/// Every trial, by rising value.
pub(super) fn trials(results: &Results, search: &Search) -> Table {
    let metrics = metrics(results, search);
    let row = |trial: &Trial| {
        let stage = match trial.stage {
            Stage::Scan => "scan",
            Stage::Refine => "refine",
            Stage::Confirm => "confirm",
        };
        let verdict = if trial.passed { "PASS" } else { "FAIL" };
        let held = format!("{verdict} {} of {}", trial.held, trial.of);
        let cell = |(at, metric): (usize, &Metric)| match trial.estimates.get(at) {
            Some(Some(estimate)) => words::estimate(metric.unit, estimate),
            _ => NOTHING.into(),
        };
        let cells = metrics.iter().enumerate().map(cell);
        [plain(&trial.label), stage.into(), held].into_iter().chain(cells).collect()
    };
    let mut trials: Vec<&Trial> = search.trials.iter().collect();
    trials.sort_by(|a, b| a.value.total_cmp(&b.value));
    let head = [plain(&search.path), "stage".into(), "checks held".into()];
    let head = head.into_iter().chain(metrics.iter().map(|metric| metric.label.clone())).collect();
    Table {
        title: "What the search tried (mean ± 95% interval)".into(),
        rows: [head].into_iter().chain(trials.into_iter().map(row)).collect(),
        note: String::new(),
    }
}

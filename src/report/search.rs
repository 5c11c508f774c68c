//! A search in words: what it tried, its answer, and what that costs in delay.

use super::entity::mean;
use super::headline::{Metric, Metrics, varies_widely};
use super::table::Table;
use super::verdicts::word;
use super::words::{self, NOTHING, list, plain};
use crate::results::{Estimate, Goal, Results, Search, Stage, Trial};

/// One of the metrics that every trial reports.
pub(super) struct Measure {
    pub(super) metric: Metric,
    place: usize,
}

impl Measure {
    pub(super) fn of(&self, trial: &Trial) -> Option<Estimate> {
        *trial.estimates.get(self.place)?
    }

    fn varies(&self, search: &Search) -> bool {
        varies_widely(self.metric.unit, search.trials.iter().filter_map(|it| self.of(it)))
    }
}

fn measures(results: &Results, names: &[String], first: usize) -> Vec<Measure> {
    let metrics = Metrics::of(results);
    (first..)
        .zip(names)
        .map(|(place, name)| Measure { metric: metrics.named(name), place })
        .collect()
}

pub(super) fn checked(results: &Results, search: &Search) -> Vec<Measure> {
    measures(results, &search.checked, 0)
}

/// The delays that the setting moves, led by the one that the safe side lengthens most.
pub(super) fn costs(results: &Results, search: &Search) -> Vec<Measure> {
    let mut delays = measures(results, &search.delays, search.checked.len());
    delays.retain(|delay| delay.varies(search));
    let trials = boldest_first(search);
    let growth = |delay: &Measure| {
        let mut means = trials.iter().filter_map(|trial| Some(delay.of(trial)?.mean));
        means.next().zip(means.next_back()).map_or(0.0, |(boldest, safest)| safest - boldest)
    };
    delays.sort_by(|a, b| growth(b).total_cmp(&growth(a)));
    delays
}

/// From the end of the range that the search hopes to reach.
fn boldest_first(search: &Search) -> Vec<&Trial> {
    let mut trials: Vec<&Trial> = search.trials.iter().collect();
    let sign = if search.goal == Goal::Smallest { 1.0 } else { -1.0 };
    trials.sort_by(|a, b| (sign * a.value).total_cmp(&(sign * b.value)));
    trials
}

pub(super) fn goal(search: &Search) -> &'static str {
    if search.goal == Goal::Smallest { "smallest" } else { "largest" }
}

/// The answer and its cost, a sentence each.
pub(super) fn conclusion(results: &Results, search: &Search) -> Vec<String> {
    let (path, range) = (&search.path, &search.range);
    let Some(answer @ Trial { label, held, of, .. }) = search.answer() else {
        return vec![plain(&format!("No value of {path} in {range} was confirmed to be safe."))];
    };
    let found = format!(
        "The {} safe {path} found in {range} is {label}: every check held in {held} of {of} fresh \
         replications.",
        goal(search)
    );
    let boldest = boldest_first(search).into_iter().next().filter(|it| it.value != answer.value);
    let cost = |delay: &Measure| {
        let Metric { name, label, unit } = &delay.metric;
        let bold = boldest.and_then(|it| Some((delay.of(it)?.mean, format!("at {}", it.label))));
        let written = results.baseline().and_then(|baseline| mean(baseline, name));
        let others = bold.into_iter().chain(written.map(|it| (it, "as written".into())));
        let others: Vec<_> =
            others.map(|(mean, what)| format!("{} {what}", words::value(*unit, mean))).collect();
        let own = words::value(*unit, delay.of(answer)?.mean);
        let against = if others.is_empty() { "" } else { ", against " };
        Some(format!("{label} is {own}{against}{}", list(&others)))
    };
    let mut costs: Vec<String> = costs(results, search).iter().filter_map(cost).collect();
    let delays = measures(results, &search.delays, search.checked.len());
    costs.extend(delays.iter().filter(|delay| !delay.varies(search)).filter_map(|delay| {
        let Metric { label, unit, .. } = &delay.metric;
        Some(format!("{label} is {}", words::value(*unit, delay.of(answer)?.mean)))
    }));
    let costs =
        (!costs.is_empty()).then(|| format!("What {label} costs in delay: {}.", costs.join("; ")));
    [found].into_iter().chain(costs).map(|sentence| plain(&sentence)).collect()
}

/// About so many of the trials: the ends, the last that failed, and all confirmations among them.
pub(super) fn trials(results: &Results, search: &Search, most: usize) -> Table {
    let all = boldest_first(search);
    let (edge, nth) = (all.iter().rposition(|it| !it.passed), all.len().div_ceil(most).max(1));
    let is_kept = |(at, trial): &(usize, &&Trial)| {
        at % nth == 0 || at + 1 == all.len() || Some(*at) == edge || trial.stage == Stage::Confirm
    };
    let mut measures = checked(results, search);
    measures.extend(costs(results, search));
    let row = |(_, trial): (usize, &&Trial)| {
        let stage = match trial.stage {
            Stage::Scan => "scan",
            Stage::Refine => "refine",
            Stage::Confirm => "confirm",
        };
        let held = format!("{} {} of {}", word(trial.passed), trial.held, trial.of);
        let cell = |it: &Measure| {
            it.of(trial).map_or(NOTHING.into(), |mean| words::estimate(it.metric.unit, &mean))
        };
        [plain(&trial.label), stage.into(), held]
            .into_iter()
            .chain(measures.iter().map(cell))
            .collect()
    };
    let head = [plain(&search.path), "stage".into(), "checks held".into()];
    let head = head.into_iter().chain(measures.iter().map(|it| it.metric.label.clone())).collect();
    let rows = all.iter().enumerate().filter(is_kept).map(row);
    let rows: Vec<Vec<String>> = [head].into_iter().chain(rows).collect();
    let some = if rows.len() > all.len() {
        String::new()
    } else {
        format!(", {} of {} trials", rows.len() - 1, all.len())
    };
    Table { title: format!("What the search tried{some}"), rows, note: String::new() }
}

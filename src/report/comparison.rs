//! Which differences from the baseline are more than noise.

use super::headline::Metric;
use crate::results::{Difference, Results};

/// With fewer replications than this, a count can change by the same amount in all by luck.
const FEWEST_ALIKE: usize = 5;

pub(super) struct Change {
    pub(super) difference: Difference,
    /// More than noise at the 5% level, allowing for all the differences that were tested.
    pub(super) is_clear: bool,
}

/// A row for each variant after the baseline, with a cell for each metric.
pub(super) fn changes(results: &Results, metrics: &[Metric]) -> Vec<Vec<Option<Change>>> {
    let Some((baseline, others)) = results.variants.split_first() else { return Vec::new() };
    let unjudged = |difference| Change { difference, is_clear: false };
    let mut rows: Vec<Vec<Option<Change>>> = others
        .iter()
        .map(|variant| {
            metrics.iter().map(|it| variant.difference(baseline, &it.name).map(unjudged)).collect()
        })
        .collect();

    // Holm's method: the smallest p-value meets the strictest bound, and the first miss ends it.
    let tested = rows.iter_mut().flatten().flatten();
    let mut tested: Vec<_> = tested.filter_map(|it| Some((it.p_value()?, it))).collect();
    tested.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = tested.len();
    for (rank, (p_value, change)) in tested.into_iter().enumerate() {
        change.is_clear = p_value <= 0.05 / (count - rank) as f64;
        if !change.is_clear {
            break;
        }
    }
    rows
}

/// How many of these were tested.
pub(super) fn tests(changes: &[Vec<Option<Change>>]) -> usize {
    changes.iter().flatten().flatten().filter_map(Change::p_value).count()
}

impl Change {
    /// None where the replications are too few for a test.
    fn p_value(&self) -> Option<f64> {
        let change = &self.difference.change;
        let is_testable = change.min < change.max || change.count >= FEWEST_ALIKE;
        self.difference.p_value.filter(|_| is_testable)
    }
}

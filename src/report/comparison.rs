//! Which differences from the baseline are more than noise.

use super::headline::LabelledMetric;
use crate::results::{CutOff, Difference, ResultSet, VariantResults};

/// With fewer replications than this, a count can change by the same amount in all by luck.
const FEWEST_ALIKE: usize = 5;

pub(super) struct Contrast {
    pub(super) difference: Difference,
    pub(super) cut_off: CutOff,
    /// It is of totals over unequal lengths of time, and so says nothing.
    pub(super) are_times_unequal: bool,
    /// More than noise at the 5% level, allowing for all the differences that were tested.
    pub(super) is_clear: bool,
}

/// A row for each variant after the baseline, with a cell for each metric.
pub(super) fn changes(
    results: &ResultSet,
    metrics: &[LabelledMetric],
) -> Vec<Vec<Option<Contrast>>> {
    let Some((baseline, others)) = results.variants.split_first() else { return Vec::new() };
    changes_from(baseline, others.iter(), metrics)
}

pub(super) fn changes_from<'a>(
    baseline: &VariantResults,
    others: impl Iterator<Item = &'a VariantResults>,
    metrics: &[LabelledMetric],
) -> Vec<Vec<Option<Contrast>>> {
    let row =
        |variant| metrics.iter().map(|it| Contrast::unjudged(baseline, variant, it)).collect();
    let mut rows: Vec<Vec<Option<Contrast>>> = others.map(row).collect();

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
pub(super) fn tests(changes: &[Vec<Option<Contrast>>]) -> usize {
    changes.iter().flatten().flatten().filter_map(Contrast::p_value).count()
}

impl Contrast {
    fn unjudged(
        baseline: &VariantResults,
        variant: &VariantResults,
        metric: &LabelledMetric,
    ) -> Option<Self> {
        let lengths = baseline.measured_length_s().zip(variant.measured_length_s());
        Some(Self {
            difference: variant.difference(baseline, &metric.id)?,
            cut_off: variant.cut_off_against(baseline, &metric.id),
            are_times_unequal: metric.id.kind.is_total()
                && lengths.is_some_and(|(a, b)| (a - b).abs() > 1e-9 * a),
            is_clear: false,
        })
    }

    /// Whether a longer run could undo it: a lower bound tells only if it is the higher side.
    pub(super) fn is_open(&self) -> bool {
        match self.cut_off {
            CutOff::Neither => false,
            CutOff::Baseline => self.difference.change.mean >= 0.0,
            CutOff::Value => self.difference.change.mean <= 0.0,
            CutOff::Both => true,
        }
    }

    /// None where the replications are too few for a test, or there is nothing to test.
    fn p_value(&self) -> Option<f64> {
        let is_testable =
            !self.difference.is_constant() || self.difference.change.count >= FEWEST_ALIKE;
        self.difference
            .p_value
            .filter(|_| is_testable && !self.is_open() && !self.are_times_unequal)
    }
}

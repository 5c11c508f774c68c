//! Means, paired differences and their 95% intervals.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::metrics::{Unit, wilson};

pub(crate) const Z_95: f64 = 1.959_963_984_540_054;

/// A metric over the replications that have a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub(crate) count: usize,
    pub(crate) mean: f64,
    /// The 95% interval of the mean; none from one replication.
    pub(crate) interval: Option<(f64, f64)>,
    pub(crate) min: f64,
    pub(crate) max: f64,
    /// The end of the run cut the metric off in some replication.
    #[serde(default)]
    pub(crate) is_lower_bound: bool,
}

impl Estimate {
    pub(crate) fn of(values: &[f64]) -> Option<Self> {
        let mean = mean(values)?;
        let reach = standard_error(values, mean).map(|error| error * t_95(values.len() - 1));
        Some(Self {
            count: values.len(),
            mean,
            interval: reach.map(|reach| (mean - reach, mean + reach)),
            min: values.iter().copied().fold(f64::INFINITY, f64::min),
            max: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            is_lower_bound: false,
        })
    }

    /// No metric is below zero and no share above one, though a t interval may be.
    pub(crate) fn possible(self, unit: Unit) -> Self {
        self.within(0.0, most(unit))
    }

    pub(super) fn within(self, least: f64, most: f64) -> Self {
        Self { interval: self.interval.map(|(low, high)| (low.max(least), high.min(most))), ..self }
    }

    /// For values that are 1 or 0, where ten of ten must not read as certainty.
    pub(super) fn of_share(values: &[f64]) -> Option<Self> {
        let estimate = Self::of(values)?;
        let (hits, trials) = (values.iter().sum::<f64>(), values.len() as f64);
        let interval = estimate.interval.map(|_| wilson(hits, trials, Z_95));
        Some(Self { mean: hits / trials, interval, ..estimate })
    }
}

/// The highest value that a metric can have.
pub(super) fn most(unit: Unit) -> f64 {
    if matches!(unit, Unit::Share | Unit::YesNo) { 1.0 } else { f64::INFINITY }
}

/// Which side of a difference is a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CutOff {
    Neither,
    /// The true difference is no higher.
    Baseline,
    /// The true difference is no lower.
    Value,
    /// The true difference is unknown.
    Both,
}

/// A variant against the baseline, paired by replication.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Difference {
    pub(crate) baseline: f64,
    pub(crate) value: f64,
    /// Of value − baseline.
    pub(crate) change: Estimate,
    /// The chance of a change this large if there were none; none from one replication.
    pub(crate) p_value: Option<f64>,
}

impl Difference {
    pub(super) fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let (baselines, values): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
        let change =
            |&(from, to): &(f64, f64)| if is_rounding(to - from, from) { 0.0 } else { to - from };
        let changes: Vec<f64> = pairs.iter().map(change).collect();
        let change = Estimate::of(&changes)?;
        let p_value = standard_error(&changes, change.mean).and_then(|error| {
            let t = change.mean.abs() / error;
            Some(match t {
                _ if t.is_nan() => 1.0,
                f64::INFINITY => 0.0,
                _ => 2.0 * student(pairs.len() - 1)?.sf(t),
            })
        });
        Some(Self { baseline: mean(&baselines)?, value: mean(&values)?, change, p_value })
    }

    /// Whether every replication changes by the same amount.
    pub(crate) fn is_constant(&self) -> bool {
        is_rounding(self.change.max - self.change.min, self.baseline.abs().max(self.value.abs()))
    }
}

/// Whether floating point alone explains a `gap` between figures of this `size`.
fn is_rounding(gap: f64, size: f64) -> bool {
    gap.abs() <= 1e-12 * size.abs()
}

fn mean(values: &[f64]) -> Option<f64> {
    let first = *values.first()?;
    // A sum of equal values need not divide back to that value.
    let all_equal = values.iter().all(|value| *value == first);
    Some(if all_equal { first } else { values.iter().sum::<f64>() / values.len() as f64 })
}

fn standard_error(values: &[f64], mean: f64) -> Option<f64> {
    let count = values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
    (values.len() > 1).then(|| (squares / (count - 1.0) / count).sqrt())
}

/// statrs loses accuracy at millions of degrees, where t has long been normal.
fn student(degrees: usize) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, degrees.min(100_000) as f64).ok()
}

/// The quantile is slow, and nearly always the one that was asked for last.
fn t_95(degrees: usize) -> f64 {
    thread_local!(static LAST: Cell<(usize, f64)> = const { Cell::new((0, 0.0)) });
    if LAST.get().0 != degrees {
        LAST.set((degrees, student(degrees).map_or(Z_95, |t| t.inverse_cdf(0.975))));
    }
    LAST.get().1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near((low, high): (f64, f64), expected: (f64, f64)) {
        assert!((low - expected.0).abs() + (high - expected.1).abs() < 1e-3, "{low} {high}");
    }

    #[test]
    fn intervals_match_the_tables() {
        // t(0.975, 4) = 2.7764, and the standard error is √0.5.
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_near(estimate.interval.unwrap(), (1.0368, 4.9632));
        assert_near(Estimate::of_share(&[1.0; 10]).unwrap().interval.unwrap(), (0.7225, 1.0));
        assert_eq!(Estimate::of(&[7.0]).unwrap().interval, None);
        assert_eq!(Estimate::of(&[]), None);
    }

    #[test]
    fn pairing_removes_the_shared_noise() {
        let shifted = Difference::of(&[(10.0, 11.0), (50.0, 51.0), (90.0, 91.0)]).unwrap();
        assert_eq!((shifted.change.interval, shifted.p_value), (Some((1.0, 1.0)), Some(0.0)));
        let same = Difference::of(&[(0.1, 0.1), (0.7, 0.7)]).unwrap();
        assert_eq!((same.change.mean, same.p_value), (0.0, Some(1.0)));
    }

    #[test]
    fn rounding_is_neither_a_change_nor_a_spread() {
        assert_eq!(Difference::of(&[(0.3, 0.1 + 0.2); 9]).unwrap().p_value, Some(1.0));
        assert!(Difference::of(&[(0.1, 0.2), (0.7, 0.8)]).unwrap().is_constant());
        assert!(!Difference::of(&[(0.1, 0.2), (0.7, 0.800_001)]).unwrap().is_constant());
    }
}

//! Measuring: the catalogue of metrics, checks on them, and the instruments that take them.

mod arrivals;
mod catalogue;
mod check;
mod clumps;
mod detail;
mod gauge;
mod histogram;
mod recovery;

pub(crate) use arrivals::{Arrivals, chance_of_collision};
pub(crate) use catalogue::*;
pub(crate) use check::{Check, Reading, Relation};
pub(crate) use clumps::worst_clump;
pub(crate) use detail::*;
pub(crate) use gauge::Gauge;
pub(crate) use histogram::Histogram;
pub(crate) use recovery::{Doubt, Harm, Recovered, Recovery};

/// The Wilson score interval of a share, `z` standard deviations wide on each side.
pub(crate) fn wilson(hits: f64, trials: f64, z: f64) -> (f64, f64) {
    let centre = hits + z * z / 2.0;
    let reach = z * (hits * (trials - hits) / trials + z * z / 4.0).sqrt();
    let bound = |edge: f64| (edge / (trials + z * z)).clamp(0.0, 1.0);
    (bound(centre - reach), bound(centre + reach))
}

/// None where there is nothing to divide by.
pub(crate) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

pub(crate) fn mean_s(total_nanos: u128, count: u64) -> Option<f64> {
    (count > 0).then(|| total_nanos as f64 / count as f64 / 1e9)
}

/// The nearest rank of a quantile, from 1.
pub(crate) fn rank(quantile: f64, count: u64) -> u64 {
    // 0.07 × 10,000 is a hair above 700 in floating point.
    ((quantile * count as f64 - 1e-6).ceil() as u64).max(1)
}

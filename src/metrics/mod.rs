//! Measuring: the catalogue of metrics, checks on them, and the instruments that take them.

mod catalogue;
mod check;
mod detail;

pub(crate) use catalogue::*;
pub(crate) use check::{Check, Relation};
pub(crate) use detail::*;

/// The Wilson score interval of a share, `z` standard deviations wide on each side.
pub(crate) fn wilson(hits: f64, trials: f64, z: f64) -> (f64, f64) {
    let centre = hits + z * z / 2.0;
    let reach = z * (hits * (trials - hits) / trials + z * z / 4.0).sqrt();
    let bound = |edge: f64| (edge / (trials + z * z)).clamp(0.0, 1.0);
    (bound(centre - reach), bound(centre + reach))
}

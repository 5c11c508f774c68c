//! Measuring: the catalogue of metrics, checks on them, and the instruments that take them.

mod arrivals;
mod attempts;
mod catalogue;
mod censored;
mod check;
mod detail;
mod drain;
mod gauge;
mod histogram;
mod id;
mod recovered;
mod recovery;
mod spending;
mod stored_names;
mod trend;

use crate::time::Span;
pub(crate) use arrivals::{Arrivals, chance_of_collision};
pub(crate) use attempts::Attempts;
pub(crate) use catalogue::*;
pub(crate) use censored::{Censored, censored_mean};
pub(crate) use check::{Check, Relation};
pub(crate) use detail::*;
pub(crate) use drain::{Drain, Outlook, fall};
pub(crate) use gauge::{Gauge, Integral};
pub(crate) use histogram::Histogram;
pub(crate) use id::{MetricId, Owner, Role};
pub(crate) use recovered::{Doubt, Harm, Recovered};
pub(crate) use recovery::{Recovery, is_much_the_same};
pub(crate) use spending::{CostWindow, Spent};
pub(crate) use trend::Trend;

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

/// Durations, added up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Total {
    nanos: u128,
    count: u64,
}

impl Total {
    pub(crate) fn record(&mut self, span: Span) {
        *self = *self + Self { nanos: span.0.into(), count: 1 };
    }

    pub(crate) fn mean_s(self) -> Option<f64> {
        (self.count > 0).then(|| self.nanos as f64 / self.count as f64 / 1e9)
    }
}

impl std::ops::Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { nanos: self.nanos + other.nanos, count: self.count + other.count }
    }
}

/// The nearest rank of a quantile, from 1.
pub(crate) fn rank(quantile: f64, count: u64) -> u64 {
    // 0.07 × 10,000 is a hair above 700 in floating point.
    ((quantile * count as f64 - 1e-6).ceil() as u64).max(1)
}

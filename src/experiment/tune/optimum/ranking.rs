//! How one point compares with another that had the same random draws.

use crate::experiment::tune::fresh::FRESH_REPLICATIONS;
use crate::metrics::{Check, MetricId, Reading, Unit};
use crate::results::Aim;

/// How far a check is missed by a figure that the run could not give.
const UNKNOWN_EXCESS: f64 = 100.0;
/// A step towards holding must close at least this share of the gap.
const LEAST_PROGRESS: f64 = 0.01;

pub(super) struct Criteria {
    pub(super) aim: Aim,
    pub(super) metric: MetricId,
    pub(super) checks: Vec<Check>,
    /// As written. A check of the mean must hold for another run of so many.
    pub(super) replications: u32,
}

/// One run. Less is better in all of it.
#[derive(Clone)]
pub(super) struct Score {
    /// 1 if the metric is only a bound, and 2 if it has no value.
    doubt: f64,
    cost: f64,
    /// By how much each check is missed, in parts of its bound. Below 0 it has room to spare.
    pub(super) excesses: Vec<f64>,
}

/// Some runs of one point. They compare in this order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Rank {
    pub(super) excess: f64,
    doubt: f64,
    cost: f64,
}

impl Rank {
    pub(super) const WORST: Self = Self { excess: f64::INFINITY, doubt: 0.0, cost: 0.0 };

    /// While the checks fail, only coming nearer to them counts.
    pub(super) fn beats(self, leader: Self) -> bool {
        if leader.excess > 0.0 {
            self.excess < (1.0 - LEAST_PROGRESS) * leader.excess
        } else {
            self < leader
        }
    }

    pub(super) fn order(&self, other: &Self) -> std::cmp::Ordering {
        self.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal)
    }
}

impl Score {
    /// What two moves from here would give together, if their effects add up.
    pub(super) fn after_both(&self, one: &Self, other: &Self) -> Self {
        let excesses = self.excesses.iter().zip(&one.excesses).zip(&other.excesses);
        Self {
            doubt: one.doubt.max(other.doubt),
            cost: one.cost + other.cost - self.cost,
            excesses: excesses.map(|((own, one), other)| one + other - own).collect(),
        }
    }
}

/// The mean and the standard deviation.
fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (
        mean,
        (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / (count - 1.0).max(1.0))
            .sqrt(),
    )
}

/// A yes or no that was cut off counts as no, and overdue work as failed.
fn counted(metric: &MetricId, reading: Reading) -> Option<f64> {
    reading
        .assured()
        .or((reading.is_cut_off && metric.definition().unit == Unit::YesNo).then_some(0.0))
}

fn excess(check: &Check, reading: Reading) -> f64 {
    let Some(value) = counted(&check.metric, reading) else { return UNKNOWN_EXCESS };
    // Near the top, what a share lacks is what matters.
    let size = match check.metric.definition().unit {
        Unit::Share => check.bound.min(1.0 - check.bound),
        _ => check.bound.abs(),
    };
    let excess = (check.badness(Some(value)) - check.badness(Some(check.bound)))
        / if size > 0.0 { size } else { 1.0 };
    match reading.is_cut_off && !check.is_floor() {
        true => excess.max(0.0) + if check.of_mean { UNKNOWN_EXCESS } else { 1.0 },
        false if check.of_mean || check.passes(reading) => excess,
        false => excess.max(1e-9),
    }
}

impl Criteria {
    pub(super) fn score(&self, read: impl Fn(&MetricId) -> Reading) -> Score {
        let reading = read(&self.metric);
        let (value, is_minimum) = (counted(&self.metric, reading), self.aim == Aim::Minimize);
        Score {
            doubt: if value.is_none() { 2.0 } else { f64::from(reading.is_cut_off && is_minimum) },
            cost: value.unwrap_or(0.0) * if is_minimum { 1.0 } else { -1.0 },
            excesses: self.checks.iter().map(|check| excess(check, read(&check.metric))).collect(),
        }
    }

    /// Of a point that has had the first of the `leader`'s draws. Its means are the leader's, moved
    /// by their difference so far. While draws remain, it has the benefit of the doubt; at the
    /// end, its cost must be lower by a standard error.
    pub(super) fn rank(&self, own: &[Score], leader: &[Score]) -> Rank {
        let (count, seen) = (own.len() as f64, own.len() as f64 / leader.len() as f64);
        let mean = |figure: &dyn Fn(&Score) -> f64, errors: f64| {
            let (change, deviation) =
                moments(own.iter().zip(leader).map(|(own, its)| figure(own) - figure(its)));
            moments(leader.iter().map(figure)).0 + change + errors * deviation / count.sqrt()
        };
        let benefit = -(1.0 - seen).sqrt();
        // The prediction interval that the confirmation will ask for, and a little more.
        let margin =
            2.2 * (1.0 / f64::from(FRESH_REPLICATIONS) + 1.0 / f64::from(self.replications)).sqrt();
        let excess = |(at, check): (usize, &Check)| match check.of_mean {
            true => {
                let complete = if own.len() < leader.len() { leader } else { own };
                let deviation = moments(complete.iter().map(|score| score.excesses[at])).1;
                (mean(&|score| score.excesses[at], benefit) + margin * deviation - 1e-12).max(0.0)
            }
            false => moments(own.iter().map(|score| score.excesses[at].max(0.0))).0,
        };
        Rank {
            excess: self.checks.iter().enumerate().map(excess).sum(),
            doubt: moments(own.iter().map(|score| score.doubt)).0,
            cost: mean(&|score| score.cost, benefit + seen.sqrt()),
        }
    }
}

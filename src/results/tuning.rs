//! What a search asks of results while it runs.

use super::{
    CheckVerdict, Estimate, Omitted, Replication, Search, SearchStage, Trial, VariantResults,
    statistics,
};
use crate::metrics::{MetricId, Reading};

impl VariantResults {
    /// In how many every check holds. A check of the mean holds in all of them, or in none.
    pub(crate) fn replications_that_hold(&self) -> usize {
        let mut holds = vec![true; self.replications.len()];
        for CheckVerdict { check, passed, .. } in self.verdicts() {
            let readings = holds.iter_mut().zip(self.readings(&check.metric));
            readings.for_each(|(holds, reading)| {
                *holds &= if check.of_mean { passed } else { check.passes(reading) }
            });
        }
        holds.into_iter().filter(|holds| *holds).count()
    }

    /// Whether the checks of every replication hold in this one.
    pub(crate) fn holds_in(&self, run: &Replication) -> bool {
        self.checks
            .iter()
            .all(|check| check.of_mean || check.passes(self.reading(run, &check.metric)))
    }

    pub(crate) fn reading(&self, run: &Replication, metric: &MetricId) -> Reading {
        run.reading(self.metrics.iter().position(|own| own == metric))
    }

    /// In how many a check of every replication fails, however long the run went on.
    pub(crate) fn replications_refuted(&self) -> usize {
        let checks = self.checks.iter().filter(|check| !check.of_mean);
        let checked: Vec<_> = checks.map(|check| (check, self.readings(&check.metric))).collect();
        let is_refuted =
            |run: &usize| checked.iter().any(|(check, own)| check.is_refuted(own[*run]));
        (0..self.replications.len()).filter(is_refuted).count()
    }

    pub(crate) fn trial<'a>(
        &self,
        stage: SearchStage,
        (value, label): (f64, String),
        metrics: impl Iterator<Item = &'a MetricId> + Clone,
    ) -> Trial {
        let omitted = |metric| Omitted {
            cut_off: self.cut_off(metric),
            lost: self.lost(metric),
            lowest: self.lowest(metric),
        };
        Trial {
            stage,
            value,
            label,
            passed: self.passes(),
            held: self.replications_that_hold(),
            of: self.replications.len(),
            estimates: metrics.clone().map(|metric| self.estimate(metric)).collect(),
            omitted: metrics.map(omitted).collect(),
            is_undecided: self.is_undecided(),
        }
    }

    /// Whether each check of the mean holds all over the 95% prediction interval for the mean of
    /// so many other replications. A mean that only just holds would fail every other run.
    pub(crate) fn means_would_hold(&self, replications: u32) -> bool {
        self.checks.iter().filter(|check| check.of_mean).all(|check| {
            let values: Vec<f64> = self.counted(&check.metric).into_iter().flatten().collect();
            let most = statistics::most(check.metric.definition().unit);
            let holds = |Estimate { mean, interval, .. }| {
                let widening =
                    (1.0 + self.replications.len() as f64 / f64::from(replications)).sqrt();
                let reach = interval.map_or(0.0, |(_, high)| (high - mean) * widening);
                [mean - reach, mean + reach]
                    .iter()
                    .all(|end| check.holds(Some(end.clamp(0.0, most))))
            };
            Estimate::of(&values).is_some_and(holds) && self.lowest(&check.metric).is_none_or(holds)
        })
    }

    /// Whether it fails, but only checks that a longer run might pass.
    pub(crate) fn is_undecided(&self) -> bool {
        !self.passes() && self.verdicts().iter().all(|it| it.passed || it.is_undecided)
    }
}

impl Search {
    pub(crate) fn drop_delays_without_a_value(&mut self) {
        for delay in (0..self.delays.len()).rev() {
            let column = self.checked.len() + delay;
            let is_empty =
                |it: &Trial| it.estimates[column].is_none() && it.omitted[column].cut_off == 0;
            if self.trials.iter().all(is_empty) {
                self.delays.remove(delay);
                for trial in &mut self.trials {
                    trial.estimates.remove(column);
                    trial.omitted.remove(column);
                }
            }
        }
    }
}

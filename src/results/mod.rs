//! What an experiment found: the tables, their statistics and verdicts, and the folder on disk.

#[cfg(feature = "cli")]
pub(crate) mod folder;
#[cfg(feature = "cli")]
pub(crate) mod json;
mod search;
mod shard;
mod shown;
mod statistics;
#[cfg(feature = "cli")]
pub(crate) mod stored;
pub(crate) mod tables;
mod verdict;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::metrics::{Check, Definition, Detail, Recovered, Unit};
use crate::scenario::BASELINE;
pub(crate) use search::{Goal, Search, Stage, Trial, Window};
pub(crate) use shard::Shard;
pub(crate) use shown::Shown;
pub(crate) use statistics::{Difference, Estimate};
pub(crate) use verdict::{Verdict, failure_rate_at_most};

/// Everything that the tables, the charts and the report are made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Results {
    pub(crate) title: String,
    pub(crate) description: String,
    /// The version of fleetsim that ran it.
    pub(crate) program: String,
    /// Every variant, resolved, as a scenario file.
    pub(crate) scenario: String,
    /// The command that gives these results again, from inside the output folder.
    pub(crate) command: String,
    /// Likely mistakes in the scenario, in words.
    pub(crate) warnings: Vec<String>,
    /// The settings that `--vary` swept.
    pub(crate) axes: Vec<Axis>,
    /// The first is the baseline.
    pub(crate) variants: Vec<Variant>,
    /// What `tune` tried.
    pub(crate) search: Option<Search>,
}

/// A swept setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    /// As the user wrote it.
    pub(crate) path: String,
    pub(crate) labels: Vec<String>,
    /// The labels as numbers, if they all are of one kind.
    pub(crate) numbers: Option<(Unit, Vec<f64>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variant {
    pub(crate) name: String,
    /// Its place on each of the axes; empty if it is not part of the grid.
    pub(crate) point: Vec<usize>,
    /// Full names, in the order of each replication's values.
    pub(crate) metrics: Arc<[String]>,
    pub(crate) checks: Vec<Check>,
    /// In rising order.
    pub(crate) replications: Vec<Replication>,
    /// The shown replication. Very large experiments keep it only for their first variants.
    pub(crate) detail: Option<Detail>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replication {
    /// Counts from 1.
    pub(crate) number: u32,
    pub(crate) values: Vec<Option<f64>>,
    /// The places in `values`, rising, that the end of the run cut off. Such a value is a lower
    /// bound, and where there is none, a longer run might have given one.
    #[serde(default)]
    pub(crate) cut_off: Vec<usize>,
    /// By name, for each event with an end. The first release stored none.
    #[serde(default)]
    pub(crate) recoveries: Vec<(String, Recovered)>,
}

impl Results {
    pub(crate) fn baseline(&self) -> Option<&Variant> {
        self.variants.first()
    }

    /// Under the names that tables use: the first is `baseline`, whatever charts call it.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&str, &Variant)> {
        let names =
            [BASELINE].into_iter().chain(self.variants.iter().skip(1).map(|own| own.name.as_str()));
        names.zip(&self.variants)
    }

    /// What the exit status follows: a search's having an answer, or else the baseline's checks.
    pub(crate) fn passes(&self) -> bool {
        match &self.search {
            Some(search) => search.answer.is_some(),
            None => self.baseline().is_none_or(Variant::passes),
        }
    }
}

impl Variant {
    /// A metric's value in each replication.
    pub(crate) fn values(&self, metric: &str) -> Vec<Option<f64>> {
        let column = self.metrics.iter().position(|name| name == metric);
        self.replications.iter().map(|run| *run.values.get(column?)?).collect()
    }

    /// A metric's value in the replication that `detail` shows.
    pub(crate) fn shown(&self, metric: &str) -> Option<f64> {
        let number = self.detail.as_ref()?.replication;
        self.values(metric)[self.replications.iter().position(|run| run.number == number)?]
    }

    /// None if no replication has a value.
    pub(crate) fn estimate(&self, metric: &str) -> Option<Estimate> {
        let values: Vec<f64> = self.values(metric).into_iter().flatten().collect();
        match Definition::of(metric).unit {
            Unit::YesNo => Estimate::of_share(&values),
            _ => Estimate::of(&values),
        }
    }

    /// This variant less the baseline, over the replications in which both have a value.
    pub(crate) fn difference(&self, baseline: &Self, metric: &str) -> Option<Difference> {
        let pairs = baseline.values(metric).into_iter().zip(self.values(metric));
        Difference::of(&pairs.filter_map(|(base, own)| base.zip(own)).collect::<Vec<_>>())
    }

    pub(crate) fn verdicts(&self) -> Vec<Verdict<'_>> {
        self.checks.iter().map(|check| Verdict::of(check, &self.values(&check.metric))).collect()
    }

    /// In how many every check holds. A check of the mean holds in all of them, or in none.
    pub(crate) fn replications_that_hold(&self) -> usize {
        let mut holds = vec![true; self.replications.len()];
        for Verdict { check, passed, .. } in self.verdicts() {
            let values = holds.iter_mut().zip(self.values(&check.metric));
            values.for_each(|(holds, value)| {
                *holds &= if check.of_mean { passed } else { check.holds(value) }
            });
        }
        holds.into_iter().filter(|holds| *holds).count()
    }

    /// Whether each check of the mean holds all over the 95% prediction interval for the mean of
    /// so many other replications. A mean that only just holds would fail every other run.
    pub(crate) fn means_would_hold(&self, replications: u32) -> bool {
        self.checks.iter().filter(|check| check.of_mean).all(|check| {
            let values: Vec<f64> = self.values(&check.metric).into_iter().flatten().collect();
            Estimate::of(&values).is_some_and(|Estimate { mean, interval, .. }| {
                let widening =
                    (1.0 + self.replications.len() as f64 / f64::from(replications)).sqrt();
                let reach = interval.map_or(0.0, |(_, high)| (high - mean) * widening);
                check.holds(Some(mean - reach)) && check.holds(Some(mean + reach))
            })
        })
    }

    pub(crate) fn passes(&self) -> bool {
        self.verdicts().iter().all(|verdict| verdict.passed)
    }
}

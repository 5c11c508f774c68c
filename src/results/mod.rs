//! What an experiment found: the tables, their statistics and verdicts, and the folder on disk.

mod agreement;
#[cfg(feature = "page")]
pub(crate) mod files;
mod losses;
mod margins;
mod optimum;
mod search;
mod shard;
mod shown;
mod statistics;
mod topology;
#[cfg(feature = "cli")]
mod tuning;
pub(crate) mod verdict;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::metrics::{Check, Detail, MetricId, Owner, Reading, Recovered, Unit};
pub(crate) use agreement::{Agreement, Aspect, Beside, Figures, ModelError, Witness};
pub(crate) use margins::{Fault, Margin, Margins, Obstacle};
pub(crate) use optimum::{Aim, Answer, Answers, Optimum, Profile, Sought};
pub(crate) use search::{Goal, Omitted, SafeRange, Search, SearchStage, Trial};
pub(crate) use shard::Shard;
pub(crate) use shown::ShownReplication;
pub(crate) use statistics::{CutOff, Difference, Estimate, Z_95};
pub(crate) use topology::{Dependency, Topology};
pub(crate) use verdict::CheckVerdict;

/// Everything that the tables, the charts and the report are made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResultSet {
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
    pub(crate) axes: Vec<Dimension>,
    /// The first is the baseline.
    pub(crate) variants: Vec<VariantResults>,
    /// What `tune` tried for the edge of one setting.
    pub(crate) search: Option<Search>,
    /// The baseline beside a log or a live server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) agreement: Option<Agreement>,
    /// What `tune` tried for the best value of a metric.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) optimum: Option<Optimum>,
    /// What `tune` found for each of several designs or values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answers: Option<Answers>,
    /// What `stress` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) margins: Option<Margins>,
    /// The user cut the search short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_interrupted: bool,
    /// The metrics that lead the tables and charts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) headline: Vec<MetricId>,
}

/// A swept setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dimension {
    /// As the user wrote it.
    pub(crate) path: String,
    pub(crate) labels: Vec<String>,
    /// The labels as numbers, if they all are of one kind.
    pub(crate) numbers: Option<(Unit, Vec<f64>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct VariantResults {
    pub(crate) name: String,
    /// Its place on each of the axes; empty if it is not part of the grid.
    pub(crate) point: Vec<usize>,
    /// In the order of each replication's values.
    pub(crate) metrics: Arc<[MetricId]>,
    pub(crate) checks: Vec<Check>,
    /// In rising order.
    pub(crate) replications: Vec<Replication>,
    /// The shown replication. Very large experiments keep it only for their first variants.
    pub(crate) detail: Option<Detail>,
    /// From the end of the warm-up to the end of the run. The first release stored none.
    #[serde(default)]
    pub(crate) measured_s: Option<Range<f64>>,
    /// The first release stored none; it is worked out when such results are read.
    #[serde(default)]
    pub(crate) topology: Topology,
    /// The controllers whose failed cycles lose no work, since they try it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) keeping_failed: Vec<Owner>,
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
    /// The places of the success rates that overdue work could lower, and to what.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lowest: Vec<(usize, f64)>,
    /// By name, for each event with an end. The first release stored none.
    #[serde(default)]
    pub(crate) recoveries: Vec<(String, Recovered)>,
}

impl Replication {
    fn reading(&self, column: Option<usize>) -> Reading {
        Reading {
            value: column.and_then(|column| *self.values.get(column)?),
            is_cut_off: column.is_some_and(|column| self.cut_off.contains(&column)),
            lowest: self.lowest.iter().find(|it| Some(it.0) == column).map(|it| it.1),
        }
    }
}

impl ResultSet {
    /// Puts these at the front of the headline.
    #[cfg(feature = "cli")]
    pub(crate) fn lead_with(&mut self, metrics: impl Iterator<Item = MetricId>) {
        let all: indexmap::IndexSet<MetricId> = metrics.chain(self.headline.drain(..)).collect();
        self.headline = all.into_iter().collect();
    }

    pub(crate) fn baseline(&self) -> Option<&VariantResults> {
        self.variants.first()
    }

    /// What the exit status follows: a search's having an answer, the margins, or else the baseline's
    /// checks, and with them those of a live run or the agreement with a log.
    pub(crate) fn passes(&self) -> bool {
        match self {
            Self { is_interrupted: true, .. } => false,
            Self { search: Some(own), .. } => own.answer.is_some(),
            Self { optimum: Some(own), .. } => own.answer.is_some(),
            Self { answers: Some(own), .. } => own.rows.iter().all(|row| row.trial.is_some()),
            Self { margins: Some(own), .. } => own.shortfalls().next().is_none(),
            Self { agreement: Some(Agreement { witness: Witness::Live, .. }), .. } => {
                self.variants.iter().all(VariantResults::passes)
            }
            Self { agreement, .. } => {
                self.baseline().is_none_or(VariantResults::passes)
                    && agreement.as_ref().is_none_or(Agreement::holds)
            }
        }
    }

    /// Whether it is the outcome of `tune` or `stress`.
    pub(crate) fn is_search(&self) -> bool {
        self.search.is_some()
            || self.optimum.is_some()
            || self.answers.is_some()
            || self.margins.is_some()
    }
}

impl VariantResults {
    /// A metric's value in each replication.
    pub(crate) fn values(&self, metric: &MetricId) -> Vec<Option<f64>> {
        let column = self.metrics.iter().position(|own| own == metric);
        self.replications.iter().map(|run| *run.values.get(column?)?).collect()
    }

    /// The same, with whether the end of the run cut it off.
    pub(crate) fn readings(&self, metric: &MetricId) -> Vec<Reading> {
        let column = self.metrics.iter().position(|own| own == metric);
        self.replications.iter().map(|run| run.reading(column)).collect()
    }

    /// In how many replications the end of the run cut a metric off.
    pub(crate) fn cut_off(&self, metric: &MetricId) -> usize {
        self.readings(metric).iter().filter(|reading| reading.is_cut_off).count()
    }

    /// How each replication ended after an event. None for any other owner.
    pub(crate) fn recoveries(&self, owner: &Owner) -> Vec<Recovered> {
        let all = self.replications.iter().flat_map(|run| &run.recoveries);
        let own = all.filter(|(name, _)| matches!(owner, Owner::Event(event) if **event == **name));
        own.map(|(_, ending)| *ending).collect()
    }

    /// Stored by the first release, which marked nothing as cut off and counted no completions.
    pub(crate) fn is_unmarked(&self) -> bool {
        self.measured_s.is_none()
    }

    /// The length of time that its totals cover.
    pub(crate) fn measured_length_s(&self) -> Option<f64> {
        let shown = self.detail.as_ref().map(|detail| detail.warmup_s..detail.duration_s);
        self.measured_s.clone().or(shown).map(|measured| measured.end - measured.start)
    }

    /// A metric in the replication that `detail` shows.
    pub(crate) fn shown_reading(&self, metric: &MetricId) -> Option<Reading> {
        let number = self.detail.as_ref()?.replication;
        Some(self.readings(metric)[self.replications.iter().position(|run| run.number == number)?])
    }

    pub(crate) fn shown(&self, metric: &MetricId) -> Option<f64> {
        self.shown_reading(metric)?.value
    }

    /// What a mean is taken over. Beside answers of yes or no, one that was cut off counts as no:
    /// leaving out the slow would overstate the chance.
    fn counted(&self, metric: &MetricId) -> Vec<Option<f64>> {
        let readings = self.readings(metric);
        let is_chance = metric.definition().unit == Unit::YesNo
            && readings.iter().any(|reading| reading.value.is_some());
        readings.iter().map(|it| it.value.or((is_chance && it.is_cut_off).then_some(0.0))).collect()
    }

    /// None if no replication has a value.
    pub(crate) fn estimate(&self, metric: &MetricId) -> Option<Estimate> {
        let values: Vec<f64> = self.counted(metric).into_iter().flatten().collect();
        let estimate = match metric.definition().unit {
            Unit::YesNo => Estimate::of_share(&values)?,
            unit => Estimate::of(&values)?.possible(unit),
        };
        Some(Estimate { is_lower_bound: self.cut_off(metric) > 0, ..estimate })
    }

    /// A success rate with overdue work counted as failed. None if no replication has any.
    pub(crate) fn lowest(&self, metric: &MetricId) -> Option<Estimate> {
        let readings = self.readings(metric);
        readings.iter().find_map(|it| it.lowest)?;
        Estimate::of(&Vec::from_iter(readings.into_iter().filter_map(Reading::assured)))
    }

    /// This variant less the baseline, over the replications in which both have a value.
    pub(crate) fn difference(&self, baseline: &Self, metric: &MetricId) -> Option<Difference> {
        let pairs = baseline.counted(metric).into_iter().zip(self.counted(metric));
        let pairs: Vec<_> = pairs.filter_map(|(base, own)| base.zip(own)).collect();
        let paired = Difference::of(&pairs)?;
        let most = statistics::most(metric.definition().unit);
        Some(Difference { change: paired.change.within(-most, most), ..paired })
    }

    /// Which side of that difference the end of the run cut off.
    pub(crate) fn cut_off_against(&self, baseline: &Self, metric: &MetricId) -> CutOff {
        match [baseline, self].map(|variant| variant.cut_off(metric) > 0) {
            [false, false] => CutOff::Neither,
            [true, false] => CutOff::Baseline,
            [false, true] => CutOff::Value,
            [true, true] => CutOff::Both,
        }
    }

    pub(crate) fn verdicts(&self) -> Vec<CheckVerdict<'_>> {
        self.checks.iter().map(|check| CheckVerdict::of(check, self)).collect()
    }

    pub(crate) fn passes(&self) -> bool {
        self.verdicts().iter().all(|verdict| verdict.passed)
    }
}

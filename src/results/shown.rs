//! Which replication is drawn and traced.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::VariantResults;
use crate::metrics::{MetricId, MetricKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ShownReplication {
    Number(u32),
    Worst,
}

impl FromStr for ShownReplication {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            _ if text == "worst" => Ok(Self::Worst),
            _ => Err("expected `worst`, or a replication's number from 1"),
        }
    }
}

impl fmt::Display for ShownReplication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Worst => f.write_str("worst"),
        }
    }
}

impl VariantResults {
    /// The one that fails most checks. Ties go by the checks' metrics, those that it fails first;
    /// then by the peaks of load or backlog; and then to the earliest.
    pub(crate) fn worst_replication(&self) -> Option<u32> {
        let checked: Vec<_> =
            self.checks.iter().map(|check| (check, self.readings(&check.metric))).collect();
        let is_peak = |metric: &&MetricId| {
            matches!(metric.kind, MetricKind::PeakRps | MetricKind::PeakBacklog)
        };
        let peaks: Vec<_> = self.metrics.iter().filter(is_peak).map(|it| self.values(it)).collect();
        let badness = |run: usize| {
            let failing = checked.iter().filter(|(check, own)| !check.passes(own[run]));
            let by_check = failing
                .clone()
                .chain(&checked)
                .map(|(check, own)| check.badness(own[run].assured()));
            let by_peak = peaks.iter().map(|values| values[run].unwrap_or(0.0));
            [failing.count() as f64]
                .into_iter()
                .chain(by_check)
                .chain(by_peak)
                .collect::<Vec<f64>>()
        };
        let runs =
            self.replications.iter().enumerate().map(|(index, run)| (badness(index), run.number));
        runs.reduce(|worst, next| if next.0 > worst.0 { next } else { worst })
            .map(|(_, number)| number)
    }
}

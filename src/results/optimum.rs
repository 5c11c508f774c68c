//! The record of a search for the best settings, and the answers for several designs.

use serde::{Deserialize, Serialize};

use super::{Dimension, Estimate, Goal, Trial};
use crate::metrics::{MetricId, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Aim {
    Minimize,
    Maximize,
}

/// The results hold the design as written, and then the answer or what came nearest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Optimum {
    pub(crate) aim: Aim,
    pub(crate) metric: MetricId,
    /// What each trial reports: that metric, and then those of the checks.
    pub(crate) metrics: Vec<MetricId>,
    /// Each is labelled `PATH=VALUE PATH=VALUE …`.
    pub(crate) trials: Vec<Trial>,
    /// The trial that confirmed the answer, if there is one.
    pub(crate) answer: Option<usize>,
    pub(crate) profiles: Vec<Profile>,
    pub(crate) runs: usize,
}

/// One setting across its range, with the others held at the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) path: String,
    /// None for a choice, whose trials have their place as their value.
    pub(crate) unit: Option<Unit>,
    pub(crate) chosen: String,
    pub(crate) trials: Vec<Trial>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answers {
    pub(crate) sought: Sought,
    /// The setting of `--for`.
    pub(crate) across: Option<Dimension>,
    /// By design, and then by value.
    pub(crate) rows: Vec<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sought {
    Edge { goal: Goal, path: String, unit: Unit, range: String },
    Best { aim: Aim, metric: MetricId },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) design: String,
    /// Among the values of `--for`.
    pub(crate) place: usize,
    /// `PATH=VALUE PATH=VALUE …`
    pub(crate) settings: String,
    /// What confirmed them. None if there is no answer.
    pub(crate) trial: Option<Trial>,
    /// The whole range was safe, so the edge lies beyond it.
    pub(crate) is_at_end: bool,
}

#[cfg(feature = "cli")]
impl Aim {
    pub(crate) fn flag(self) -> &'static str {
        if self == Self::Minimize { "--minimize" } else { "--maximize" }
    }
}

impl Optimum {
    pub(crate) fn answer(&self) -> Option<&Trial> {
        self.trials.get(self.answer?)
    }
}

impl Trial {
    /// In a search for the best settings, of the metric that is sought.
    pub(crate) fn sought(&self) -> Option<Estimate> {
        *self.estimates.first()?
    }
}

impl Answers {
    pub(crate) fn value_of(&self, row: &Answer) -> Option<&str> {
        Some(self.across.as_ref()?.labels.get(row.place)?)
    }

    /// The edge, or the mean of the metric.
    pub(crate) fn figure(&self, row: &Answer) -> Option<f64> {
        let trial = row.trial.as_ref()?;
        match self.sought {
            Sought::Edge { .. } => Some(trial.value),
            Sought::Best { .. } => Some(trial.sought()?.mean),
        }
    }
}

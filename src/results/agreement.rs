//! A model beside what really happened: in a log, or on a live server.

use serde::{Deserialize, Serialize};

use crate::metrics::Unit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agreement {
    pub(crate) witness: Witness,
    /// In order of time.
    pub(crate) steps: Vec<Beside>,
    /// Those that the witness has a value for.
    pub(crate) errors: Vec<ModelError>,
    /// What a fit found and what it could not tell, or how a drive went. A sentence each.
    pub(crate) remarks: Vec<String>,
    /// The scenario that a fit made.
    pub(crate) fitted: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Witness {
    /// The model was made from it, so its errors are taken where it was not.
    FittedLog,
    Log,
    Live,
}

/// One step of time. The model's figures are means over its replications.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Beside {
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
    pub(crate) is_held_out: bool,
    /// In the order of [`Aspect::ALL`].
    pub(crate) observed: Figures,
    pub(crate) model: Figures,
}

pub(crate) type Figures = [Option<f64>; Aspect::ALL.len()];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Aspect {
    RequestsPerS,
    ServedPerS,
    RefusalRate,
    ErrorRate,
    #[serde(rename = "latency_p50_s")]
    LatencyP50S,
    #[serde(rename = "latency_p99_s")]
    LatencyP99S,
}

impl Aspect {
    /// Logs have whole milliseconds, and no host keeps time much better.
    pub(crate) const LATENCY_SLACK_S: f64 = 0.002;
    pub(crate) const ALL: [Self; 6] = [
        Self::RequestsPerS,
        Self::ServedPerS,
        Self::RefusalRate,
        Self::ErrorRate,
        Self::LatencyP50S,
        Self::LatencyP99S,
    ];

    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::RequestsPerS | Self::ServedPerS => Unit::PerSecond,
            Self::RefusalRate | Self::ErrorRate => Unit::Share,
            Self::LatencyP50S | Self::LatencyP99S => Unit::Seconds,
        }
    }

    /// How far a model may be off beyond chance: in points for a share, and else in proportion.
    pub(crate) fn tolerance(self) -> f64 {
        match self {
            Self::RequestsPerS | Self::ServedPerS => 0.05,
            Self::RefusalRate | Self::ErrorRate => 0.025,
            Self::LatencyP50S => 0.1,
            Self::LatencyP99S => 0.5,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelError {
    pub(crate) aspect: Aspect,
    pub(crate) observed: f64,
    pub(crate) model: Option<f64>,
    /// How far the model is off beyond chance, in all or stretch by stretch, whichever is more.
    pub(crate) misfit: f64,
}

impl ModelError {
    pub(crate) fn is_tolerable(&self) -> bool {
        self.misfit <= self.aspect.tolerance()
    }
}

impl Agreement {
    pub(crate) fn holds(&self) -> bool {
        !self.errors.is_empty() && self.errors.iter().all(ModelError::is_tolerable)
    }
}

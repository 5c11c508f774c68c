//! The record of a search for the smallest or largest safe value.

use serde::{Deserialize, Serialize};

use super::Estimate;
use crate::metrics::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Goal {
    Smallest,
    Largest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    Scan,
    Refine,
    /// On replications that the search had not used.
    Confirm,
}

/// With an answer, the results hold two variants: the baseline as written, and then the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Search {
    /// As the user wrote it.
    pub(crate) path: String,
    pub(crate) goal: Goal,
    pub(crate) unit: Unit,
    /// The range, as the user wrote it.
    pub(crate) range: String,
    /// The metrics that each trial reports: first those of the checks, then the delays.
    pub(crate) checked: Vec<String>,
    pub(crate) delays: Vec<String>,
    /// In the order tried.
    pub(crate) trials: Vec<Trial>,
    /// The trial that confirmed the answer, if there is one.
    pub(crate) answer: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) stage: Stage,
    pub(crate) value: f64,
    /// The value as a scenario spells it.
    pub(crate) label: String,
    pub(crate) passed: bool,
    /// The replications in which every check held, and how many ran.
    pub(crate) held: usize,
    pub(crate) of: usize,
    /// Of `Search::checked` and then `Search::delays`.
    pub(crate) estimates: Vec<Option<Estimate>>,
}

impl Search {
    pub(crate) fn answer(&self) -> Option<&Trial> {
        self.trials.get(self.answer?)
    }

    pub(crate) fn drop_delays_without_a_value(&mut self) {
        for delay in (0..self.delays.len()).rev() {
            let column = self.checked.len() + delay;
            if self.trials.iter().all(|trial| trial.estimates[column].is_none()) {
                self.delays.remove(delay);
                self.trials.iter_mut().for_each(|trial| _ = trial.estimates.remove(column));
            }
        }
    }
}

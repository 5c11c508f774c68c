//! The record of a search for the smallest or largest safe value.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Estimate;
use crate::metrics::{MetricId, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Goal {
    Smallest,
    Largest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SearchStage {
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
    pub(crate) checked: Vec<MetricId>,
    pub(crate) delays: Vec<MetricId>,
    /// In the order tried.
    pub(crate) trials: Vec<Trial>,
    /// The trial that confirmed the answer, if there is one.
    pub(crate) answer: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) stage: SearchStage,
    pub(crate) value: f64,
    /// The value as a scenario spells it.
    pub(crate) label: String,
    pub(crate) passed: bool,
    /// The replications in which every check held, and how many ran.
    pub(crate) held: usize,
    pub(crate) of: usize,
    /// Of `Search::checked` and then `Search::delays`.
    pub(crate) estimates: Vec<Option<Estimate>>,
    /// For each of those. The first release stored none.
    #[serde(default)]
    pub(crate) omitted: Vec<Omitted>,
    /// It failed, but only checks that a longer run might pass.
    #[serde(default)]
    pub(crate) is_undecided: bool,
}

/// What an estimate does not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Omitted {
    /// The replications in which the end of the run cut the metric off.
    pub(crate) cut_off: usize,
    /// The share of the work that a wait or a latency leaves out because it was lost.
    pub(crate) lost: Option<f64>,
    /// A success rate with overdue work counted as failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lowest: Option<Estimate>,
}

/// Tried values that passed in a row, though the end of the range that should be safest failed.
pub(crate) struct SafeRange<'a> {
    search: &'a Search,
    /// All trials, boldest first, and the places of those that passed.
    trials: Vec<&'a Trial>,
    held: Range<usize>,
}

impl<'a> SafeRange<'a> {
    /// The lower first.
    pub(crate) fn ends(&self) -> [&'a Trial; 2] {
        self.rising(self.held.start, self.held.end - 1)
    }

    /// The nearest failures: on the bold side, if there is one, and on the side that should be safe.
    pub(crate) fn failures(&self) -> impl Iterator<Item = &'a Trial> {
        let places = self.held.start.checked_sub(1).into_iter().chain([self.held.end]);
        places.map(|place| self.trials[place])
    }

    /// "from 2m to 5m", or "at 2m".
    pub(crate) fn in_words(&self) -> String {
        match self.ends() {
            [only, _] if self.held.len() == 1 => format!("at {}", only.label),
            [low, high] => format!("from {} to {}", low.label, high.label),
        }
    }

    /// The search to try next. Its range ends in the middle of the window, clear of the far edge.
    pub(crate) fn advice(&self) -> String {
        let (flag, opposite) = match self.search.goal {
            Goal::Smallest => ("--smallest", "--largest"),
            Goal::Largest => ("--largest", "--smallest"),
        };
        let Some(failed) = self.held.start.checked_sub(1) else {
            return format!("The other end of the range passed: did you mean {opposite}?");
        };
        let [low, high] = self.rising(failed, self.held.start + self.held.len() / 2);
        let range = format!("{}..{}", low.label, high.label);
        format!("To find and confirm the edge, try {flag} {}={range}", self.search.path)
    }

    fn rising(&self, bolder: usize, safer: usize) -> [&'a Trial; 2] {
        let places =
            if self.search.goal == Goal::Smallest { [bolder, safer] } else { [safer, bolder] };
        places.map(|place| self.trials[place])
    }
}

impl Search {
    /// From the end of the range that the search hopes to reach.
    pub(crate) fn boldest_first(&self) -> Vec<&Trial> {
        let mut trials: Vec<&Trial> = self.trials.iter().collect();
        let sign = if self.goal == Goal::Smallest { 1.0 } else { -1.0 };
        trials.sort_by(|a, b| (sign * a.value).total_cmp(&(sign * b.value)));
        trials
    }

    /// The one with the most values, if there is no answer.
    pub(crate) fn window(&self) -> Option<SafeRange<'_>> {
        let mut trials = self.boldest_first();
        trials.retain(|trial| trial.stage != SearchStage::Confirm);
        if self.answer.is_some() || trials.last()?.passed {
            return None;
        }
        let stretch = |start: usize| {
            start..start + trials[start..].iter().take_while(|trial| trial.passed).count()
        };
        let held = (0..trials.len()).map(stretch).max_by_key(Range::len)?;
        (!held.is_empty()).then_some(SafeRange { search: self, trials, held })
    }

    pub(crate) fn answer(&self) -> Option<&Trial> {
        self.trials.get(self.answer?)
    }
}

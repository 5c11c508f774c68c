//! The answers for several designs or values, in words.

use indexmap::IndexSet;

use super::{edge, optimum};
use crate::metrics::Unit;
use crate::report::headline::MetricIndex;
use crate::report::table::TextTable;
use crate::report::words::{self, NOTHING, capital, list, plain};
use crate::results::{Aim, Answer, Answers, Goal, ResultSet, Sought, Trial};

/// A sentence names up to so many answers.
const MOST_TOLD: usize = 6;

/// "smallest safe startup_spread", and its unit.
pub(in crate::report) fn sought(results: &ResultSet, answers: &Answers) -> (String, Unit) {
    match &answers.sought {
        Sought::Edge { goal, path, unit, .. } => {
            (format!("{} safe {path}", edge::goal(*goal)), *unit)
        }
        Sought::Best { aim, metric } => {
            let metric = MetricIndex::of(results).named(metric);
            (format!("{} {}", optimum::superlative(*aim), metric.label), metric.unit)
        }
    }
}

pub(in crate::report) fn designs(answers: &Answers) -> IndexSet<&str> {
    answers.rows.iter().map(|row| row.design.as_str()).collect()
}

/// "no-pacing with size=5000"
pub(in crate::report) fn name(answers: &Answers, row: &Answer) -> String {
    match answers.across.as_ref().zip(answers.value_of(row)) {
        Some((axis, value)) if designs(answers).len() == 1 => format!("{}={value}", axis.path),
        Some((axis, value)) => format!("{} with {}={value}", row.design, axis.path),
        None => row.design.clone(),
    }
}

/// The edge, or the value of the metric. None without an answer.
pub(in crate::report) fn figure(answers: &Answers, row: &Answer) -> Option<String> {
    let trial = row.trial.as_ref()?;
    Some(match &answers.sought {
        Sought::Edge { goal: Goal::Smallest, .. } if row.is_at_end && trial.value != 0.0 => {
            format!("{} or less", trial.label)
        }
        Sought::Edge { goal: Goal::Largest, .. } if row.is_at_end => {
            format!("{} or more", trial.label)
        }
        Sought::Edge { .. } => trial.label.clone(),
        Sought::Best { metric, .. } => words::estimate(metric.definition().unit, &trial.sought()?),
    })
}

pub(super) fn conclusion(results: &ResultSet, answers: &Answers) -> Vec<String> {
    let what = sought(results, answers).0;
    let mut told: Vec<&Answer> = answers.rows.iter().filter(|row| row.trial.is_some()).collect();
    let (count, is_best) = (told.len(), matches!(answers.sought, Sought::Best { .. }));
    if count > MOST_TOLD {
        told.sort_by(|a, b| {
            answers.figure(a).unwrap_or(0.0).total_cmp(&answers.figure(b).unwrap_or(0.0))
        });
        told.drain(1..count - 1);
        if matches!(answers.sought, Sought::Best { aim: Aim::Maximize, .. }) {
            told.reverse();
        }
    }
    let one = |row: &&Answer| {
        let settings = if is_best {
            format!(" (at {})", optimum::in_words(&row.settings))
        } else {
            String::new()
        };
        format!("{} for {}{settings}", figure(answers, row).unwrap_or_default(), name(answers, row))
    };
    let told: Vec<String> = told.iter().map(one).collect();
    let lacking =
        answers.rows.iter().filter(|row| row.trial.is_none()).map(|row| name(answers, row));
    let lacking = crate::report::names::variant_list(lacking.collect());
    let lacking = if lacking.is_empty() {
        lacking
    } else {
        format!("; nothing tried was safe for {lacking}")
    };
    let lead = match count {
        0 if results.is_interrupted => {
            "The search was interrupted, and has confirmed nothing.".to_owned()
        }
        0 => format!("No {what} was found: nothing tried was safe in any case."),
        1..=MOST_TOLD => format!(
            "The {what} found is {}, confirmed on fresh replications{lacking}.",
            list(&told)
        ),
        _ => format!(
            "The {what} found runs from {}, confirmed on fresh replications{lacking}.",
            told.join(" to ")
        ),
    };
    let interrupted = (results.is_interrupted && count > 0)
        .then(|| "The search was interrupted, so the later cases are missing.".to_owned());
    let nearest = answers.rows.iter().filter(|row| row.trial.is_none()).filter_map(|row| {
        let mut shown = results
            .variants
            .iter()
            .filter(|it| !row.settings.is_empty() && it.name.ends_with(&row.settings));
        let is_own = |name: &str| {
            answers.value_of(row).is_none_or(|value| name.contains(&format!("={value} ")))
        };
        let own = shown.find(|it| {
            is_own(&it.name)
                && (designs(answers).len() == 1 || it.name.starts_with(&format!("{} ", row.design)))
        })?;
        let misses = Some(optimum::misses(own)).filter(|misses| !misses.is_empty())?;
        Some(format!(
            "For {}, at the nearest, {}, {}.",
            name(answers, row),
            optimum::in_words(&row.settings),
            misses.join("; ")
        ))
    });
    [lead]
        .into_iter()
        .chain(interrupted)
        .chain(nearest.take(MOST_TOLD))
        .map(|it| plain(&it))
        .collect()
}

pub(super) fn table(results: &ResultSet, answers: &Answers) -> TextTable {
    let (what, is_best) =
        (sought(results, answers).0, matches!(answers.sought, Sought::Best { .. }));
    let row = |row: &Answer| {
        let held = row.trial.as_ref().map(|Trial { held, of, .. }| format!("{held} of {of}"));
        let settings = is_best
            .then(|| if row.trial.is_some() { row.settings.clone() } else { NOTHING.into() });
        let cells = [
            name(answers, row),
            figure(answers, row).unwrap_or("none".into()),
            held.unwrap_or(NOTHING.into()),
        ];
        cells.into_iter().chain(settings).map(|it| plain(&it)).collect()
    };
    let head = [String::new(), plain(&what), "checks held".into()]
        .into_iter()
        .chain(is_best.then(|| "settings".into()));
    let range = if let Sought::Edge { range, .. } = &answers.sought {
        format!(" in {range}")
    } else {
        String::new()
    };
    TextTable {
        title: plain(&format!("{}{range}, case by case", capital(&what))),
        rows: [head.collect()].into_iter().chain(answers.rows.iter().map(row)).collect(),
        note: String::new(),
    }
}

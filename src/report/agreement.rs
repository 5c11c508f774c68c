//! In words and as a table: how well a model agrees with a log or a live server.

use super::table::TextTable;
use super::words::{self, NOTHING, list, plain};
use crate::metrics::Unit;
use crate::results::{Agreement, Aspect, ModelError, Witness};

pub(super) fn label(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::RequestsPerS => "requests",
        Aspect::ServedPerS => "goodput",
        Aspect::RefusalRate => "refused share",
        Aspect::ErrorRate => "error share",
        Aspect::LatencyP50S => "median latency",
        Aspect::LatencyP99S => "p99 latency",
    }
}

pub(super) fn witness(agreement: &Agreement) -> &'static str {
    if agreement.witness == Witness::Live { "live server" } else { "log" }
}

/// In points for a share, and else in percent.
fn amount(aspect: Aspect, size: f64) -> String {
    let number = words::number((size * 1000.0).round() / 10.0);
    if aspect.unit() == Unit::Share { format!("{number} points") } else { format!("{number}%") }
}

/// A latency this near agrees, whatever share of it that is.
fn is_slight(aspect: Aspect, error: f64) -> bool {
    aspect.unit() == Unit::Seconds && error.abs() <= Aspect::LATENCY_SLACK_S
}

/// In total, with no allowance for chance.
fn is_within_bound(&ModelError { aspect, observed, model, .. }: &ModelError) -> bool {
    let scale = if aspect.unit() == Unit::Share { 1.0 } else { observed };
    model.is_some_and(|model| (model - observed).abs() <= aspect.tolerance() * scale)
}

/// Those that pass only because the model's own runs differ as much.
pub(super) fn unproven(agreement: &Agreement) -> Vec<String> {
    let is_near = |own: &&ModelError| {
        is_within_bound(own)
            || own.model.is_some_and(|model| is_slight(own.aspect, model - own.observed))
    };
    agreement
        .errors
        .iter()
        .filter(|own| own.is_tolerable() && !is_near(own))
        .map(|own| label(own.aspect).into())
        .collect()
}

fn error(&ModelError { aspect, observed, model, .. }: &ModelError) -> Option<String> {
    if is_slight(aspect, model? - observed) {
        let sign = if model? > observed { "+" } else { "" };
        return Some(format!("{sign}{}", words::duration(model? - observed)));
    }
    let scale = if aspect.unit() == Unit::Share { 1.0 } else { observed };
    let error = Some((model? - observed) / scale).filter(|it| it.is_finite())?;
    let sign = if error.abs() < 0.0005 {
        ""
    } else if error > 0.0 {
        "+"
    } else {
        "-"
    };
    Some(format!("{sign}{}", amount(aspect, error.abs())))
}

pub(super) fn table(agreement: &Agreement) -> TextTable {
    let row = |own: &ModelError| {
        let value = |value| words::value(own.aspect.unit(), value);
        let (bound, gap) =
            (amount(own.aspect, own.aspect.tolerance()), own.model.map(|it| it - own.observed));
        let verdict = match (own.is_tolerable(), is_within_bound(own)) {
            (true, true) => format!("PASS within {bound}"),
            (true, false) if gap.is_some_and(|gap| is_slight(own.aspect, gap)) => {
                format!("PASS within {}", words::duration(Aspect::LATENCY_SLACK_S))
            }
            (true, false) => "PASS only within chance".into(),
            (false, true) => format!("FAIL beyond {bound} over time"),
            (false, false) => format!("FAIL beyond {bound}"),
        };
        vec![
            label(own.aspect).to_owned(),
            value(own.observed),
            own.model.map_or(NOTHING.into(), value),
            error(own).unwrap_or(NOTHING.into()),
            verdict,
        ]
    };
    let head = ["", witness(agreement), "model", "error", "agreement"].map(String::from).to_vec();
    let title = match agreement.witness {
        Witness::FittedLog => {
            "The model against the stretches of the log that it was not fitted on".into()
        }
        _ => format!("The model against the {}", witness(agreement)),
    };
    let rows = [head].into_iter().chain(agreement.errors.iter().map(row)).collect();
    let note = match agreement.witness {
        Witness::FittedLog => "The other figures of this report are over the whole log.".into(),
        _ => String::new(),
    };
    TextTable { title, rows, note }
}

pub(super) fn verdict(agreement: &Agreement) -> String {
    let names = |is_tolerable| {
        let own = agreement.errors.iter().filter(|it| it.is_tolerable() == is_tolerable);
        list(&own.map(|it| label(it.aspect).to_owned()).collect::<Vec<_>>())
    };
    match (agreement.holds(), agreement.witness) {
        _ if agreement.errors.is_empty() => "There were no requests to compare.".into(),
        (true, _) if !unproven(agreement).is_empty() => format!(
            "The model is within chance of the {}, but its runs vary too much to vouch for the {}. A longer run or log would tell more.",
            witness(agreement),
            list(&unproven(agreement))
        ),
        (true, _) => {
            format!("The model agrees with the {} in {}.", witness(agreement), names(true))
        }
        (false, Witness::FittedLog) => {
            format!(
                "The fit is poor: the model misses the log's {}. Do not rely on it.",
                names(false)
            )
        }
        (false, _) => format!("The model misses the {}'s {}.", witness(agreement), names(false)),
    }
}

pub(super) fn remarks(agreement: &Agreement) -> impl Iterator<Item = String> {
    agreement.remarks.iter().map(|remark| plain(remark))
}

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
        let verdict = match own.is_tolerable() {
            true => "PASS within".to_owned(),
            false => format!("FAIL off by {}, of", amount(own.aspect, own.misfit)),
        };
        let bound = match own.model {
            Some(model)
                if own.is_tolerable()
                    && is_slight(own.aspect, model - own.observed)
                    && (model - own.observed).abs() > own.aspect.tolerance() * own.observed =>
            {
                words::duration(Aspect::LATENCY_SLACK_S)
            }
            _ => amount(own.aspect, own.aspect.tolerance()),
        };
        vec![
            label(own.aspect).to_owned(),
            value(own.observed),
            own.model.map_or(NOTHING.into(), value),
            error(own).unwrap_or(NOTHING.into()),
            format!("{verdict} {bound}"),
        ]
    };
    let head = ["", witness(agreement), "model", "error", "over time, beyond chance"]
        .map(String::from)
        .to_vec();
    let title = match agreement.witness {
        Witness::FittedLog => {
            "The model against the stretches of the log that it was not fitted on".into()
        }
        _ => format!("The model against the {}", witness(agreement)),
    };
    let rows = [head].into_iter().chain(agreement.errors.iter().map(row)).collect();
    TextTable { title, rows, note: String::new() }
}

pub(super) fn verdict(agreement: &Agreement) -> String {
    let names = |is_tolerable| {
        let own = agreement.errors.iter().filter(|it| it.is_tolerable() == is_tolerable);
        list(&own.map(|it| label(it.aspect).to_owned()).collect::<Vec<_>>())
    };
    match (agreement.holds(), agreement.witness) {
        _ if agreement.errors.is_empty() => "There were no requests to compare.".into(),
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

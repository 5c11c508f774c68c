//! What variants and callers are called where room is short.

use super::words::{list, plain};
use crate::metrics::{Owner, Role};
use crate::results::{Dimension, ResultSet, VariantResults};

/// Longer names on a grid give way to their values alone.
const LONGEST: usize = 26;

/// The settings whose values stand for the names of a grid's variants, if those are too long.
pub(super) fn grid_key(results: &ResultSet) -> Option<String> {
    let width = |axis: &Dimension| {
        axis.path.len() + 2 + axis.labels.iter().map(String::len).max().unwrap_or(0)
    };
    let paths: Vec<&str> = results.axes.iter().map(|axis| axis.path.as_str()).collect();
    (results.axes.iter().map(width).sum::<usize>() > LONGEST).then(|| plain(&paths.join(", ")))
}

/// The same, as small print.
pub(super) fn grid_note(results: &ResultSet) -> String {
    grid_key(results).map(|key| format!("named by {key}")).unwrap_or_default()
}

/// To be shown beside `grid_key`.
pub(super) fn short_name(results: &ResultSet, variant: &VariantResults) -> String {
    let labels = results.axes.iter().zip(&variant.point);
    let labels: Vec<&str> =
        labels.filter_map(|(axis, at)| Some(axis.labels.get(*at)?.as_str())).collect();
    match grid_key(results) {
        Some(_) if labels.len() == results.axes.len() && variant.name.contains('=') => {
            plain(&labels.join(", "))
        }
        _ => plain(&variant.name),
    }
}

/// "a, b and c", or as many as fit a line and "5 other variants".
pub(super) fn variant_list(mut names: Vec<String>) -> String {
    let fitting = (1..=names.len()).take_while(|count| names[..*count].join(", ").len() <= 80);
    let shown = fitting.count().max(2);
    if names.len() > shown + 1 {
        let others = names.drain(shown..).count();
        names.push(format!("{others} other variants"));
    }
    plain(&list(&names))
}

/// "controller poll", "calls from front", or "stock calls from front".
pub(super) fn caller_name(caller: &Owner) -> String {
    match caller {
        Owner::SourceCall(server, Some(call)) | Owner::QueueCall(server, None, Some(call)) => {
            format!("{call} calls from {server}")
        }
        _ if caller.role() == Role::Call => format!("calls from {}", caller.name()),
        _ => caller.path(' '),
    }
}

//! What `tune` and `stress` found, in words and tables.

pub(super) mod cases;
pub(super) mod edge;
pub(super) mod margins;
pub(super) mod optimum;

use super::table::TextTable;
use crate::results::ResultSet;

/// The first stands alone, for a design document. None for a plain run.
pub(super) fn sentences(results: &ResultSet) -> Vec<String> {
    match results {
        ResultSet { search: Some(own), .. } => edge::conclusion(results, own),
        ResultSet { optimum: Some(own), .. } => optimum::conclusion(results, own),
        ResultSet { answers: Some(own), .. } => cases::conclusion(results, own),
        ResultSet { margins: Some(own), .. } => margins::conclusion(results, own),
        _ => Vec::new(),
    }
}

/// With about so many of a search's trials.
pub(super) fn table(results: &ResultSet, most: usize) -> Option<TextTable> {
    match results {
        ResultSet { search: Some(own), .. } => Some(edge::trials(results, own, most)),
        ResultSet { optimum: Some(own), .. } => optimum::settings(results, own),
        ResultSet { answers: Some(own), .. } => Some(cases::table(results, own)),
        ResultSet { margins: Some(own), .. } => Some(margins::table(own)),
        _ => None,
    }
}

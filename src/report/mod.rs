//! Results as people read them: the terminal's table, findings, charts, and the report.

mod agreement;
mod answer;
mod caveats;
mod charts;
mod choice;
mod comparison;
mod design;
mod entity;
mod figure;
mod findings;
mod front;
mod headline;
mod html;
mod losses;
#[cfg(feature = "cli")]
mod markdown;
mod names;
#[cfg(feature = "page")]
pub(crate) mod page;
mod table;
#[cfg(feature = "cli")]
mod terminal;
mod verdicts;
mod view;
mod words;

#[cfg(all(test, feature = "cli"))]
mod fixture;
#[cfg(all(test, feature = "cli"))]
mod tests;

pub use charts::Chart;
pub(crate) use charts::charts;
use findings::findings;
#[cfg(feature = "explore")]
pub(crate) use html::document;
pub(crate) use html::html;
#[cfg(feature = "page")]
pub(crate) use view::Size;
pub(crate) use view::{Theme, View};
#[cfg(feature = "cli")]
pub(crate) use {
    charts::charts_with, figure::raster::paint as png, markdown::markdown, terminal::terminal,
};

/// What `tune` or `stress` found, in one sentence.
#[cfg(feature = "cli")]
pub(crate) fn answer(results: &crate::results::ResultSet) -> Option<String> {
    answer::sentences(results).into_iter().next()
}

//! Results as people read them: the terminal's table, findings, charts, and the report.

mod caveats;
mod charts;
mod comparison;
mod entity;
mod figure;
mod findings;
mod headline;
mod html;
mod losses;
mod markdown;
mod names;
mod search;
mod table;
mod terminal;
mod verdicts;
mod view;
mod words;

#[cfg(test)]
mod fixture;
#[cfg(test)]
mod tests;

pub(crate) use charts::{Chart, charts};
pub(crate) use findings::findings;
pub(crate) use html::html;
pub(crate) use markdown::markdown;
pub(crate) use terminal::terminal;
pub(crate) use view::{Size, Theme, View};

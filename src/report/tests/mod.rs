//! The report as a whole, on made-up results.

mod drawing;
mod odd_input;
mod sentences;

use super::fixture::{check, grid, herd, results, three, tuned, variant};
use super::*;
use crate::results::{ResultSet, VariantResults};

const SMALL: View = View {
    from_s: None,
    to_s: None,
    size: Size::Pixels(640, 360),
    theme: Theme::Dark,
    is_interactive: false,
};

/// Each is painted as a PNG too, which must not fail.
fn charts(results: &ResultSet, view: &View) -> Result<Vec<Chart>, String> {
    charts_with(results, view, png)?.into_iter().map(|(chart, png)| png.map(|_| chart)).collect()
}

/// Whatever the line breaks.
#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains(part), "{part}\n{text}");
}

//! What was read of a file, in a sentence.

use std::fmt::Write;

use crate::scenario::values::counted;
use crate::time::Span;

/// The format of a file, and the rows of it that gave nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    pub(super) format: &'static str,
    /// What they were, and how many.
    skipped: Vec<(&'static str, u64)>,
}

impl Digest {
    pub(super) fn of(format: &'static str) -> Self {
        Self { format, skipped: Vec::new() }
    }

    pub(super) fn skip(&mut self, what: &'static str, rows: u64) {
        match self.skipped.iter_mut().find(|(own, _)| *own == what) {
            Some((_, count)) => *count += rows,
            None if rows > 0 => self.skipped.push((what, rows)),
            None => {}
        }
    }

    pub(super) fn in_words(&self, content: &str) -> String {
        let mut text = format!("{}: {content}", self.format);
        for (what, count) in &self.skipped {
            _ = write!(text, "; skipped {} ({what})", counted(*count as usize, "row"));
        }
        text
    }
}

/// From the first time to the last, in nanoseconds.
pub(super) fn stretch(first: u64, last: u64, absolute: bool) -> String {
    let step = if last - first < Span::secs(10).0 { Span::millis(1) } else { Span::SECOND };
    let length = Span(last - first + step.0 / 2).floor_to(step);
    let second = Span(first).floor_to(Span::SECOND);
    match jiff::Timestamp::from_nanosecond(second.0.into()) {
        Ok(start) if absolute => format!("over {length} from {start}"),
        _ => format!("over {length} from {second}"),
    }
}

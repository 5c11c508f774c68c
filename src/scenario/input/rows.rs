//! The rows of a CSV, each with the line on which it starts.

use std::io::{Chain, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord};

use super::text::{at_line, is_remark, unreadable, unwrapped};

/// Follows the file as a row of nothing but an invisible mark. A quote that is never closed
/// swallows it, and so shows itself: the parser alone would take the rest of the file as one cell.
const END: &str = "\n\u{1a}\n";

#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) line: u64,
    record: StringRecord,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.record.len()
    }

    /// Empty past the end of the row.
    pub(super) fn cell(&self, column: usize) -> &str {
        self.record.get(column).map_or("", unwrapped)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(unwrapped)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// A row that only starts like one may be data, such as "#12,web-1".
    pub(super) fn is_remark(&self) -> bool {
        is_remark(self.cell(0)) && self.filled().count() == 1
    }
}

pub(super) struct Rows<R>(Reader<Chain<R, &'static [u8]>>);

impl<R: Read> Rows<R> {
    pub(super) fn new(text: R, delimiter: char) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter as u8).has_headers(false).flexible(true);
        Self(builder.from_reader(text.chain(END.as_bytes())))
    }

    /// The next row that is not empty, in the buffers of one that is `spent`.
    pub(super) fn next(&mut self, spent: Row) -> Result<Option<Row>, String> {
        let mut bytes: ByteRecord = spent.record.into_byte_record();
        while self.0.read_byte_record(&mut bytes).map_err(unreadable)? {
            // Counted back from the end, since a record's own position is above any blank lines.
            let breaks = bytes.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
            let line = self.0.position().line().saturating_sub(breaks);
            if bytes.as_slice().ends_with(END.as_bytes()) {
                return Err(at_line(line, "a quote opens here and is never closed"));
            }
            let record = StringRecord::from_byte_record_lossy(bytes);
            let row = Row { line: line.saturating_sub(1), record };
            if row.filled().next().is_some() {
                return Ok(Some(row));
            }
            bytes = row.record.into_byte_record();
        }
        Ok(None)
    }
}

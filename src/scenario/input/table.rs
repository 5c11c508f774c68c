//! A CSV as a spreadsheet or a script saves it: finds the header, then streams the wanted columns.
//!
//! The parser is fed a line at a time, so that an error names the true line even after blank lines
//! and CRLF, and a quote that is never closed cannot swallow the rest of the file.

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::text::{LONGEST_LINE, Lines, at_line, shown, trim, unwrapped};

/// A file of one column takes the first, so that a decimal comma does not split its cell.
pub(super) const DELIMITERS: [char; 4] = ['\t', ',', ';', '|'];

/// A column's name without its case, spacing and punctuation.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The delimiter in Excel's `sep=;` line.
pub(super) fn declared_delimiter(line: &str) -> Option<char> {
    match line.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
        [delimiter] => Some(char::from(*delimiter)),
        _ => None,
    }
}

/// The header row, and where the wanted columns are in it.
pub(super) struct Header {
    line: u64,
    pub(super) delimiter: char,
    cells: Vec<String>,
    columns: Vec<usize>,
}

impl Header {
    /// Looks below any titles for the row that names all the `wanted` columns.
    pub(super) fn find(lines: &Lines, wanted: &[&str]) -> Result<Self, String> {
        let declared = lines.head().next().and_then(declared_delimiter);
        let delimiters = declared.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let mut rows = Vec::new();
        for delimiter in delimiters {
            let mut record = Record::new(delimiter);
            for (text, line) in lines.head().zip(1..) {
                let cells = record.split(text);
                let columns = wanted.iter().filter_map(|name| matches(&cells, name).pop());
                rows.push(Self { line, delimiter, columns: columns.collect(), cells });
            }
        }
        // A title may repeat a column's name, but it stands alone in its row.
        let likeliest = rows.iter().enumerate().min_by_key(|(_, row)| {
            let missing = wanted.len() - row.columns.len();
            (missing, row.filled() == 0, row.filled() == 1, row.line, usize::MAX - row.cells.len())
        });
        let (index, header) = likeliest
            .filter(|(_, row)| row.filled() > 0)
            .ok_or("the file is empty: it needs a header and at least one row")?;
        header.check_names(wanted).map_err(|error| at_line(header.line, error))?;
        if header.line > 1 && header.fits(&rows[index - 1].cells) {
            let error = "this looks like data, but the header is below it: move the header up";
            return Err(at_line(header.line - 1, error));
        }
        Ok(rows.swap_remove(index))
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn check_names(&self, wanted: &[&str]) -> Result<(), String> {
        wanted.iter().try_for_each(|name| match matches(&self.cells, name).len() {
            0 => Err(format!(
                "no column {} in {}: name one of these columns, or add a header row",
                shown(name),
                shown(&self.cells.join(", "))
            )),
            1 => Ok(()),
            _ => Err(format!("several columns are called {}: rename all but one", shown(name))),
        })
    }

    /// Whether a row is more like data than like a title, as after sorting a file with its header.
    fn fits(&self, row: &[String]) -> bool {
        let value = self.columns.first().and_then(|column| row.get(*column));
        row.len() == self.cells.len()
            && value.is_some_and(|value| {
                value.contains(|c: char| c.is_ascii_digit()) && !value.contains([' ', '#'])
            })
    }

    /// Hands `each` the line number and the first two wanted cells of every row. None is empty.
    pub(super) fn rows(
        &self,
        mut lines: Lines,
        mut each: impl FnMut(u64, &str, Option<&str>) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut record = Record::new(self.delimiter);
        while lines.advance()? {
            let number = lines.number();
            let comment = lines.line().starts_with("# ") && !lines.line().contains(self.delimiter);
            if number <= self.line || comment || trim(lines.line()).is_empty() {
                continue;
            }
            while !record.feed(lines.line()) {
                if record.size > LONGEST_LINE || !lines.advance()? {
                    return Err(at_line(number, "a quote opens here and is never closed"));
                }
            }
            let take = |(first, second)| each(number, first, second);
            let taken = self.pick(&record).and_then(|cells| cells.map(take).transpose());
            taken.map_err(|error| at_line(number, error))?;
        }
        Ok(())
    }

    /// Nothing for an empty row, or for the header again where files were joined.
    fn pick<'a>(&self, row: &'a Record) -> Result<Option<(&'a str, Option<&'a str>)>, String> {
        if let Some(extra) = row.cells_from(self.cells.len()).find(|cell| !cell.is_empty()) {
            return Err(format!(
                "{} is beyond the header's last column: put quotes around a cell that holds {:?}",
                shown(extra),
                self.delimiter
            ));
        }
        if row.cells_from(0).all(str::is_empty)
            || self.cells.iter().enumerate().all(|(column, name)| row.cell(column) == name)
        {
            return Ok(None);
        }
        let mut cells = self.columns.iter().map(|&column| match row.cell(column) {
            "" => Err(format!(
                "nothing in column {}: fill it in or delete the row",
                shown(&self.cells[column])
            )),
            cell => Ok(cell),
        });
        let (first, second) = (cells.next().transpose()?, cells.next().transpose()?);
        Ok(first.map(|first| (first, second)))
    }
}

/// The columns called exactly `name`, or else those spelled nearly so.
fn matches(cells: &[String], name: &str) -> Vec<usize> {
    let exact = cells.iter().any(|cell| cell == name);
    let loose = folded(name);
    let same = |cell: &str| match exact || loose.is_empty() {
        true => cell == name,
        false => folded(cell) == loose,
    };
    (0..cells.len()).filter(|column| same(&cells[*column])).collect()
}

/// One row's cells, in buffers that the next row reuses.
struct Record {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    size: usize,
    ends: Vec<usize>,
    count: usize,
    whole: bool,
}

impl Record {
    fn new(delimiter: char) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter as u8).build();
        Self { parser, bytes: Vec::new(), size: 0, ends: Vec::new(), count: 0, whole: true }
    }

    /// Takes a line; false if it ends inside quotes, so that the row goes on in the next.
    fn feed(&mut self, line: &str) -> bool {
        if self.whole {
            (self.size, self.count) = (0, 0);
        }
        // Each byte gives at most one byte or one cell, so the parser never runs out of room.
        self.bytes.resize(self.bytes.len().max(self.size + line.len() + 2), 0);
        self.ends.resize(self.ends.len().max(self.count + line.len() + 2), 0);
        // Empty input would mean the end of the file to the parser.
        for input in [line, "\n"].into_iter().filter(|input| !input.is_empty()) {
            let (bytes, ends) = (&mut self.bytes[self.size..], &mut self.ends[self.count..]);
            let (result, _, size, count) = self.parser.read_record(input.as_bytes(), bytes, ends);
            self.size += size;
            self.count += count;
            self.whole = result == ReadRecordResult::Record;
        }
        self.whole
    }

    /// The cells of one line, taken alone.
    fn split(&mut self, line: &str) -> Vec<String> {
        self.parser.reset();
        self.whole = true;
        self.feed(line);
        self.cells_from(0).map(str::to_owned).collect()
    }

    fn cell(&self, column: usize) -> &str {
        let Some(&end) = self.ends[..self.count].get(column) else { return "" };
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        // Valid text that is cut only at ASCII characters stays valid.
        unwrapped(str::from_utf8(&self.bytes[start..end]).unwrap_or_default())
    }

    fn cells_from(&self, column: usize) -> impl Iterator<Item = &str> {
        (column..self.count).map(|column| self.cell(column))
    }
}

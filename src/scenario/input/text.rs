//! Bytes to text, whole or a line at a time, and the way that errors point into it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Bounds the memory that a file without line ends can take.
pub(super) const LONGEST_LINE: usize = 1 << 20;

const NOT_TEXT: &str = "this is not UTF-8 text: save the file as UTF-8 (in a spreadsheet, as \
                        \"CSV UTF-8\"), or unpack it if it is compressed";

/// Reads a whole file of at most `most_bytes`.
pub(crate) fn read_text(path: &Path, most_bytes: u64) -> Result<String, String> {
    with_file(path, |file| {
        let mut bytes = Vec::new();
        let size = file.take(most_bytes.saturating_add(1)).read_to_end(&mut bytes);
        if size.map_err(unreadable)? as u64 > most_bytes {
            return Err(format!("the file is larger than the limit of {most_bytes} bytes"));
        }
        decode(&bytes)
    })
}

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, String> {
    let mut utf8 = Vec::new();
    decoder(bytes).read_to_end(&mut utf8).map_err(unreadable)?;
    let lines = utf8.split_inclusive(|byte| *byte == b'\n').zip(1..);
    lines
        .map(|(line, number)| {
            let undamaged = as_text(line).filter(|line| !line.contains('\u{fffd}'));
            undamaged.ok_or_else(|| at_line(number, NOT_TEXT))
        })
        .collect()
}

/// Invalid UTF-8 passes through as it is, to be refused rather than replaced.
fn decoder(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// UTF-16 without its mark is valid UTF-8, but full of zero bytes.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|_| memchr::memchr(0, bytes).is_none())
}

/// Opens a file for `parse`, and puts its name before any error.
pub(super) fn with_file<T>(
    path: &Path,
    parse: impl FnOnce(File) -> Result<T, String>,
) -> Result<T, String> {
    let parsed = File::open(path).map_err(unreadable).and_then(parse);
    parsed.map_err(|error| format!("{}: {error}", path.display()))
}

fn unreadable(error: std::io::Error) -> String {
    format!("cannot read the file: {error}")
}

pub(super) fn at_line(number: u64, error: impl Display) -> String {
    format!("line {number}: {error}")
}

/// A value for a message: quoted, cut short, and with invisible characters spelled out.
pub(super) fn shown(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}…", &value[..cut]),
        None => format!("{value:?}"),
    }
}

/// Drops spaces from both ends, and the invisible characters that pasting brings along.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| {
        c.is_whitespace()
            || matches!(c, '\u{1a}' | '\u{ad}' | '\u{feff}')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
            || matches!(c, '\u{2060}'..='\u{2069}')
    })
}

/// Also drops a pair of quotes, which a CSV parser leaves when a space comes before them.
pub(super) fn unwrapped(cell: &str) -> &str {
    let cell = trim(cell);
    let inside = |quote| cell.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(cell, trim)
}

/// The lines of a stream, ended by LF, CRLF or CR, with a view of the first few.
pub(super) struct Lines<'a> {
    bytes: BufReader<Box<dyn Read + 'a>>,
    after_return: bool,
    raw: Vec<u8>,
    head: VecDeque<String>,
    line: String,
    number: u64,
}

impl<'a> Lines<'a> {
    /// How far down a header may be.
    const HEAD: usize = 100;

    pub(super) fn new(bytes: impl Read + 'a) -> Result<Self, String> {
        let mut lines = Self {
            bytes: BufReader::with_capacity(1 << 16, Box::new(decoder(bytes))),
            after_return: false,
            raw: Vec::new(),
            head: VecDeque::new(),
            line: String::new(),
            number: 0,
        };
        while lines.head.len() < Self::HEAD && lines.read()? {
            lines.head.push_back(std::mem::take(&mut lines.line));
        }
        Ok(lines)
    }

    /// The first lines of the file, until `advance` takes them.
    pub(super) fn head(&self) -> impl Iterator<Item = &str> {
        self.head.iter().map(String::as_str)
    }

    /// Moves to the next line; false at the end.
    pub(super) fn advance(&mut self) -> Result<bool, String> {
        match self.head.pop_front() {
            Some(line) => self.line = line,
            None if self.read()? => {}
            None => return Ok(false),
        }
        self.number += 1;
        Ok(true)
    }

    pub(super) fn line(&self) -> &str {
        &self.line
    }

    pub(super) fn number(&self) -> u64 {
        self.number
    }

    fn read(&mut self) -> Result<bool, String> {
        let number = self.number + self.head.len() as u64 + 1;
        self.raw.clear();
        loop {
            let chunk = self.bytes.fill_buf().map_err(unreadable)?;
            if std::mem::take(&mut self.after_return) && chunk.starts_with(b"\n") {
                self.bytes.consume(1);
                continue;
            }
            if chunk.is_empty() && self.raw.is_empty() {
                return Ok(false);
            }
            let length = memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len());
            let ending = chunk.get(length).copied();
            self.raw.extend_from_slice(&chunk[..length]);
            self.after_return = ending == Some(b'\r');
            self.bytes.consume(length + usize::from(ending.is_some()));
            if self.raw.len() > LONGEST_LINE {
                return Err(at_line(number, "it is longer than 1 MB: is this the right file?"));
            }
            if ending.is_some() || length == 0 {
                self.line.clear();
                self.line.push_str(as_text(&self.raw).ok_or_else(|| at_line(number, NOT_TEXT))?);
                return Ok(true);
            }
        }
    }
}

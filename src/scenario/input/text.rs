//! Bytes to text, whole or as a stream, and the way that errors point into it.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use eolify::{IoExt, LF};

use super::line_limit::LineLimit;
use super::{Room, gzip};

/// What stands for bytes that could not be decoded.
pub(super) const DAMAGED: char = char::REPLACEMENT_CHARACTER;

pub(super) const NOT_TEXT: &str = "is not UTF-8 text: save the file as UTF-8 (in a spreadsheet, \
                                   as \"CSV UTF-8\"), or unpack it if it is compressed by other means than gzip";

/// UTF-8, or UTF-16 that starts with a byte-order mark, as UTF-8 with every line ended by LF.
fn decoded(bytes: impl Read) -> impl Read {
    LF::wrap_reader(
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    )
}

/// Reads a whole file of at most `most_bytes`.
pub(crate) fn read_text(path: &Path, most_bytes: u64) -> Result<String, String> {
    with_file(path, |file| {
        let mut bytes = Vec::new();
        let size = decoded(file).take(most_bytes.saturating_add(1)).read_to_end(&mut bytes);
        if size.map_err(unreadable)? as u64 > most_bytes {
            return Err(format!("the file is larger than the limit of {most_bytes} bytes"));
        }
        refuse_any(&bytes, &['\0', DAMAGED])?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    })
}

fn refuse_any(bytes: &[u8], signs: &[char]) -> Result<(), String> {
    match String::from_utf8_lossy(bytes).lines().position(|line| line.contains(signs)) {
        Some(index) => Err(at_line(index as u64 + 1, format!("this {NOT_TEXT}"))),
        None => Ok(()),
    }
}

/// A file of any size, with its start in view.
///
/// It may hold invalid UTF-8, which matters only in the cells that are used.
pub(super) struct Text<'a> {
    pub(super) head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
    room: &'a Room,
}

impl<'a> Text<'a> {
    pub(super) fn new(bytes: impl Read + 'a, room: &'a Room) -> Result<Self, String> {
        let (mut head, mut rest) =
            (Vec::new(), LineLimit::new(decoded(gzip::unpacked(bytes).map_err(unreadable)?)));
        rest.by_ref().take(1 << 16).read_to_end(&mut head).map_err(unreadable)?;
        // Workbooks, archives and UTF-16 without its mark are full of zero bytes.
        refuse_any(&head, &['\0'])?;
        let text = Self { head, rest: Box::new(room.watch(rest)), room };
        if let Some((number, _)) = text.first_lines().find(|(_, line)| line.starts_with("```")) {
            return Err(at_line(
                number,
                "this is a Markdown code fence: delete the lines with ```",
            ));
        }
        Ok(text)
    }

    /// Those in the head that are neither blank nor remarks, with their numbers.
    pub(super) fn first_lines(&self) -> impl Iterator<Item = (u64, Cow<'_, str>)> {
        let lines = (1..).zip(self.head.split(|byte| *byte == b'\n').map(as_text));
        lines.filter(|(_, line)| !trim(line).is_empty() && !is_remark(trim(line)))
    }

    pub(super) fn whole(self) -> impl Read {
        std::io::Cursor::new(self.head).chain(self.rest)
    }

    /// Hands `each` every line and its number, and puts the number before any error.
    pub(super) fn each_line(
        self,
        mut each: impl FnMut(u64, &str) -> Result<(), String>,
    ) -> Result<(), String> {
        let room = self.room;
        let (mut bytes, mut line, mut number) =
            (BufReader::with_capacity(1 << 16, self.whole()), Vec::new(), 0);
        while bytes.read_until(b'\n', &mut line).map_err(unreadable)? > 0 {
            number += 1;
            each(number, &as_text(&line)).map_err(|error| at_line(number, error))?;
            line.clear();
            room.forget_text();
        }
        Ok(())
    }
}

/// The strict check is several times faster, and nearly always enough.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

/// Opens a file for `parse`, and puts its name before any error.
pub(crate) fn with_file<T>(
    path: &Path,
    parse: impl FnOnce(File) -> Result<T, String>,
) -> Result<T, String> {
    let parsed = File::open(path).map_err(unreadable).and_then(parse);
    parsed.map_err(|error| format!("{}: {error}", path.display()))
}

pub(super) fn unreadable(error: impl Display) -> String {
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

/// The marks that pasting, or joining files, brings along.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{1a}' | '\u{ad}' | '\u{feff}')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || is_invisible(c))
}

/// Also drops a pair of quotes, which a CSV parser leaves when a space comes before them.
pub(super) fn unwrapped(cell: &str) -> &str {
    // Most cells are plain, and the search below is slow enough to show in a large file.
    let plain = |end: Option<&u8>| end.is_some_and(u8::is_ascii_alphanumeric);
    if plain(cell.as_bytes().first()) && plain(cell.as_bytes().last()) {
        return cell;
    }
    let cell = trim(cell);
    let inside = |(open, close)| cell.strip_prefix(open)?.strip_suffix(close);
    let quotes = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    quotes.into_iter().find_map(inside).map_or(cell, trim)
}

/// A comment, PowerShell's `#TYPE` or Excel's `sep=`, but not what a failed formula leaves.
pub(super) fn is_remark(text: &str) -> bool {
    let failed_formula = || ["#N/A", "#NAME?", "#REF!", "#VALUE!"].contains(&text);
    (text.starts_with('#') && !failed_formula()) || text.starts_with("sep=")
}

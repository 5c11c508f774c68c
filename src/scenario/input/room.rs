//! The memory that reading a file may take.

use std::cell::Cell;
use std::io::{self, Read};

use bytesize::ByteSize;

/// A row's cells, their bounds and their copies take up to so many times its text.
const PER_BYTE_OF_A_ROW: u64 = 16;
/// Lists grow by doubling, and sorting takes a copy.
const PER_BYTE_KEPT: u64 = 2;

pub(crate) struct Room {
    limit: u64,
    /// By the files that were read before.
    taken: u64,
    kept: Cell<u64>,
    /// The text read since the last row was kept.
    pending: Cell<u64>,
}

impl Room {
    pub(crate) fn new(limit: u64, taken: u64) -> Self {
        Self { limit, taken, kept: Cell::new(0), pending: Cell::new(0) }
    }

    /// The rows so far are kept in so many `bytes`.
    pub(super) fn keep(&self, bytes: usize) -> Result<(), String> {
        self.admit(bytes, "the rows up to here need")
    }

    pub(super) fn admit(&self, bytes: usize, what_needs: &str) -> Result<(), String> {
        self.kept.set(bytes as u64);
        self.forget_text();
        self.judge(what_needs)
    }

    /// The text so far is done with, though no row may have come of it.
    pub(super) fn forget_text(&self) {
        self.pending.set(0);
    }

    fn judge(&self, what_needs: &str) -> Result<(), String> {
        let own = PER_BYTE_KEPT * self.kept.get() + PER_BYTE_OF_A_ROW * self.pending.get();
        if self.taken + own <= self.limit {
            return Ok(());
        }
        let others = if self.taken > 0 { ", with the other input files," } else { "" };
        Err(format!(
            "{what_needs}{others} more memory than the limit of {}: use a part of the file, or raise --max-memory",
            ByteSize(self.limit).display().si()
        ))
    }

    /// Stops a row that has no end before it fills the memory.
    pub(super) fn watch<'a>(&'a self, text: impl Read + 'a) -> impl Read + 'a {
        Watched { text, room: self }
    }
}

struct Watched<'a, R> {
    text: R,
    room: &'a Room,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.room.judge("the text that it must hold at once needs").map_err(io::Error::other)?;
        let size = self.text.read(buffer)?;
        self.room.pending.set(self.room.pending.get() + size as u64);
        Ok(size)
    }
}

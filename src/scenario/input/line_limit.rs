//! Stops a line that has no end, whatever memory there is.

use std::io::{self, Read};

/// Servers cut a request's line and headers at a few kilobytes each.
const MOST_BYTES: usize = 10_000_000;

pub(super) struct LineLimit<R> {
    text: R,
    /// The line that is being read, from 1, and its bytes so far.
    line: usize,
    length: usize,
}

impl<R> LineLimit<R> {
    pub(super) fn new(text: R) -> Self {
        Self { text, line: 1, length: 0 }
    }
}

impl<R: Read> Read for LineLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // So a line that begins and ends within one read is short enough.
        let most = buffer.len().min(MOST_BYTES);
        let size = self.text.read(&mut buffer[..most])?;
        let read = &buffer[..size];
        self.length += memchr::memchr(b'\n', read).unwrap_or(size);
        if self.length > MOST_BYTES {
            let line = self.line;
            return Err(io::Error::other(format!("line {line} is longer than the limit of 10 MB")));
        }
        if let Some(last) = memchr::memrchr(b'\n', read) {
            self.line += memchr::memchr_iter(b'\n', read).count();
            self.length = size - last - 1;
        }
        Ok(size)
    }
}

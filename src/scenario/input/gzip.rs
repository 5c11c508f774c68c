//! Unpacks a gzip, and stops one that is out of all proportion.

use std::io::{self, BufRead, BufReader, Read, Take};

use flate2::bufread::MultiGzDecoder;

/// Real logs pack to a tenth or a fiftieth. Beyond the first bytes, a file may unpack to so many
/// times what has been read of it.
const MOST_TIMES: u64 = 200;
const FREE_BYTES: u64 = 100_000_000;
const MOST_BYTES: u64 = 100_000_000_000;

pub(super) fn unpacked<'a>(bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut bytes = BufReader::with_capacity(1 << 16, bytes);
    Ok(match bytes.fill_buf()? {
        [0x1f, 0x8b, ..] => {
            Box::new(Bounded { gzip: MultiGzDecoder::new(bytes.take(u64::MAX)), unpacked: 0 })
        }
        _ => Box::new(bytes),
    })
}

struct Bounded<R> {
    /// What is left of its allowance tells how much has been read.
    gzip: MultiGzDecoder<Take<R>>,
    unpacked: u64,
}

impl<R: BufRead> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |why| io::Error::other(format!("the gzip is damaged or cut short ({why})"));
        let size = self.gzip.read(buffer).map_err(damaged)?;
        self.unpacked += size as u64;
        let packed = u64::MAX - self.gzip.get_ref().limit();
        if self.unpacked > (MOST_TIMES * packed).clamp(FREE_BYTES, MOST_BYTES) {
            return Err(io::Error::other(
                "the gzip unpacks past the limit of 200 times its size, or 100 GB: if it is a real \
                 log, unpack it first",
            ));
        }
        Ok(size)
    }
}

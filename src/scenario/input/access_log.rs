//! The common and combined log formats of nginx and Apache.

use super::text::{Text, is_remark, shown, trim};

/// Hands `each` the line number, the time and the client of every request.
pub(super) fn rows(
    text: Text,
    mut each: impl FnMut(u64, &str, Option<&str>) -> Result<(), String>,
) -> Result<(), String> {
    text.each_line(|number, line| {
        entry(line, |time, client| each(number, time, Some(client))).unwrap_or_else(|| {
            match trim(&String::from_utf8_lossy(line)) {
                line if line.is_empty() || is_remark(line) => Ok(()),
                line => Err(format!(
                    "{} is not in the common or combined log format: mend or delete the line",
                    shown(line)
                )),
            }
        })
    })
}

/// Hands `take` the time and the client of `… client - user [time] "request" …`.
pub(super) fn entry<T>(line: &[u8], take: impl FnOnce(&str, &str) -> T) -> Option<T> {
    // A user's name may hold spaces and brackets, but servers escape any quote in it.
    let request = line.windows(3).position(|bytes| bytes == b"] \"")?;
    let start = String::from_utf8_lossy(&line[..request]);
    let (fields, time) = start.rsplit_once('[')?;
    let (addresses, _user) = fields.trim_end().rsplit_once(" - ")?;
    // Forwarding proxies follow the client; a virtual host or a log collector's prefix precedes it.
    let client = addresses.split(',').next()?.split_whitespace().next_back()?;
    Some(take(time, trim(client)))
}

//! HAProxy's `option httplog`, with or without a syslog prefix:
//! `client:port [time] frontend backend/server TR/Tw/Tc/Tr/Ta status bytes - - state …`.
//!
//! It stamps the start of a request, by the host's own time zone.

use super::{Entry, Line, Plain, duration, fields, status, without_port};
use crate::time::Span;

pub(super) const FORMAT: Plain =
    Plain { name: "an HAProxy log", rule: "HAProxy's HTTP log format", read };

const STAMP: usize = "[31/Jan/2026:14:00:00.000]".len();
const MESSAGES: [&str; 8] = [
    "haproxy[",
    "[NOTICE]",
    "[WARNING]",
    "[ALERT]",
    "Proxy ",
    "Server ",
    "backend ",
    "Health check ",
];

fn read(line: &str) -> Option<Line<'_>> {
    let stamp = |at: usize| {
        let time = line.get(at + 1..at + STAMP)?.strip_suffix(']')?;
        (time.as_bytes()[2] == b'/').then_some((at, time))
    };
    let Some((at, time)) = memchr::memchr_iter(b'[', line.as_bytes()).find_map(stamp) else {
        let is_message =
            MESSAGES.iter().any(|words| line.contains(words)) && !line.contains("Connect from");
        return is_message.then_some(Line::Other("HAProxy's own messages"));
    };
    let client = line[..at].trim_end().rsplit([' ', '>']).next()?;
    let mut rest = fields(&line[at + STAMP..]);
    if rest.next()?.ends_with(':') {
        return Some(Line::Other("connections that failed before a request"));
    }
    let active = rest.nth(1)?.split('/').nth(4)?;
    let (status, state) = (status(rest.next()?)?, rest.nth(3)?);
    // A client that left before the answer is logged with a status that it never got.
    let has_left = state.starts_with('C') && !state.starts_with("CD") && !state.starts_with("CL");
    // With `option logasap` the line is written before the end.
    let duration = duration(active, Span::millis(1)).filter(|_| !active.starts_with('+'));
    let status = if has_left { 0 } else { status };
    Some(Line::Request(Entry::stamped_at_start(
        time,
        Some(without_port(client)),
        Some(status),
        duration,
    )))
}

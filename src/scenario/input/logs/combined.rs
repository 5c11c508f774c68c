//! The common and combined formats of nginx and Apache:
//! `client - user [time] "request" status bytes "referrer" "agent"`.
//!
//! nginx's is often extended with `$request_time` and `$msec`. It stamps the end of a request.

use super::{Entry, Line, Plain, duration, fields, first_forwarded, status};
use crate::scenario::input::text::trim;
use crate::time::Span;

pub(super) const FORMAT: Plain = Plain {
    name: "an nginx or Apache access log",
    rule: "the common or combined log format",
    read,
};

fn read(line: &str) -> Option<Line<'_>> {
    // A user's name may hold spaces and brackets, but servers escape any quote in it.
    let request =
        memchr::memchr_iter(b']', line.as_bytes()).find(|at| line[*at..].starts_with("] \""))?;
    let (start, mut time) = line[..request].rsplit_once('[')?;
    let start = start.trim_end();
    let user = memchr::memrchr_iter(b'-', start.as_bytes())
        .find(|at| start[..*at].ends_with(' ') && start[*at..].starts_with("- "))?;
    // A virtual host or a log collector's prefix precedes the client.
    let client = first_forwarded(&start[..user]).split_whitespace().next_back()?;
    let mut rest = fields(&line[request + 1..]).skip(1);
    let (status, mut longest) = (rest.next().and_then(status), None);
    for (name, value) in rest.filter_map(timing) {
        match name {
            "" | "msec" if value.len() == "1769868000.000".len() => time = value,
            // The time of an upstream looks the same, and is a part of the request's.
            "" | "rt" | "request_time" => longest = longest.max(duration(value, Span::SECOND)),
            _ => {}
        }
    }
    Some(Line::Request(Entry::stamped_at_end(time, Some(trim(client)), status, longest)))
}

/// Seconds with three decimals, as nginx writes all its times, and any `name=` before them.
fn timing(field: &str) -> Option<(&str, &str)> {
    let field = field.trim_end_matches('"');
    (field.as_bytes().iter().nth_back(3) == Some(&b'.')).then_some(())?;
    let (name, value) = field.split_once('=').unwrap_or(("", field));
    let value = value.trim_start_matches('"');
    (value.bytes().filter(|byte| !byte.is_ascii_digit()).count() == 1).then_some((name, value))
}

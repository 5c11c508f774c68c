//! Envoy's default format, and Istio's, which has three more fields after the flags:
//! `[time] "request" status flags received sent duration upstream "forwarded-for" …`.
//!
//! It stamps the start of a request.

use super::{Entry, Line, Plain, duration, fields, first_forwarded, status, without_port};
use crate::time::Span;

pub(super) const FORMAT: Plain =
    Plain { name: "an Envoy access log", rule: "Envoy's or Istio's default log format", read };

fn read(line: &str) -> Option<Line<'_>> {
    let (time, rest) = line.strip_prefix('[')?.split_once(']')?;
    if rest.starts_with('[') {
        return Some(Line::Other("Envoy's own messages"));
    }
    let mut rest = fields(rest.strip_prefix(' ').filter(|rest| rest.starts_with('"'))?);
    let (request, status, _flags) = (rest.next()?, status(rest.next()?)?, rest.next()?);
    if request == "- - -" {
        return Some(Line::Other("TCP connections"));
    }
    let is_count = |field: &str| field.parse::<u64>().is_ok();
    let is_istios = !is_count(rest.clone().next()?);
    let mut rest = rest.skip(if is_istios { 3 } else { 0 });
    (is_count(rest.next()?) && is_count(rest.next()?)).then_some(())?;
    let duration = duration(rest.next()?, Span::millis(1))?;
    let client = match first_forwarded(rest.nth(1)?) {
        "-" if is_istios => rest.nth(7).map_or("-", without_port),
        client => client,
    };
    Some(Line::Request(Entry::stamped_at_start(time, Some(client), Some(status), Some(duration))))
}

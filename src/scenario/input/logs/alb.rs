//! The access log of AWS's Application Load Balancer:
//! `type time balancer client:port target:port 3×seconds status …`.
//!
//! That time is of the response. The arrival is `request_creation_time`, the line's only other one.

use jiff::Timestamp;

use super::{Entry, Line, Plain, fields, status, without_port};
use crate::time::Span;

pub(super) const FORMAT: Plain = Plain {
    name: "an ALB access log",
    rule: "the log format of an Application Load Balancer",
    read,
};

fn read(line: &str) -> Option<Line<'_>> {
    let mut rest = fields(line);
    ["http", "https", "h2", "grpcs", "ws", "wss"].contains(&rest.next()?).then_some(())?;
    let answered: Timestamp = rest.next()?.parse().ok()?;
    let (client, status) = (without_port(rest.nth(1)?), status(rest.nth(4)?));
    let stamp = |field| Some((field, str::parse::<Timestamp>(field).ok()?));
    let (time, arrived) = rest.skip(12).filter(|field| field.ends_with('Z')).find_map(stamp)?;
    let duration = Span(u64::try_from(answered.duration_since(arrived).as_nanos()).unwrap_or(0));
    Some(Line::Request(Entry::stamped_at_start(time, Some(client), status, Some(duration))))
}

//! The formats in which tools write down requests, and how they are told apart.

mod alb;
mod combined;
mod envoy;
mod haproxy;
mod json;
mod table;

use super::Columns;
use super::digest::Digest;
use super::text::{Text, is_remark, shown, trim};
use crate::time::Span;
use json::Json;
use table::Table;

/// One request, as its file has it.
pub(super) struct Entry<'a> {
    pub(super) time: &'a str,
    /// How long before that it arrived, where the stamp is that of its end.
    pub(super) lead: Span,
    pub(super) client: Option<&'a str>,
    pub(super) cost: Option<&'a str>,
    pub(super) reply: Reply,
}

impl<'a> Entry<'a> {
    fn stamped_at_start(
        time: &'a str,
        client: Option<&'a str>,
        status: Option<u16>,
        duration: Option<Span>,
    ) -> Self {
        Self { time, lead: Span::ZERO, client, cost: None, reply: Reply::new(status, duration) }
    }

    fn stamped_at_end(
        time: &'a str,
        client: Option<&'a str>,
        status: Option<u16>,
        duration: Option<Span>,
    ) -> Self {
        Self {
            lead: duration.unwrap_or_default(),
            ..Self::stamped_at_start(time, client, status, duration)
        }
    }
}

/// What a row says of its request's answer, in eight bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reply {
    status: Option<u16>,
    /// The most stands for none, and a duration beyond 71 minutes counts as that long.
    micros: u32,
}

impl Reply {
    pub(super) const UNKNOWN: Self = Self { status: None, micros: u32::MAX };

    fn new(status: Option<u16>, duration: Option<Span>) -> Self {
        let micros = |span: Span| (span.0 / 1000).min(u64::from(u32::MAX - 1)) as u32;
        Self { status, micros: duration.map_or(u32::MAX, micros) }
    }

    /// Of HTTP, or 0 if there was no answer.
    #[cfg(feature = "cli")]
    pub(crate) fn status(self) -> Option<u16> {
        self.status
    }

    #[cfg(feature = "cli")]
    pub(crate) fn duration(self) -> Option<Span> {
        (self.micros < u32::MAX).then(|| Span(u64::from(self.micros) * 1000))
    }
}

/// A line that its format knows.
enum Line<'a> {
    Request(Entry<'a>),
    /// With what such lines are.
    Other(&'static str),
}

/// Is handed the number of every line, and its request if it has one.
pub(super) type Each<'e> = &'e mut dyn FnMut(u64, Option<Entry<'_>>) -> Result<(), String>;

/// A format whose fields have no names.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    name: &'static str,
    /// For a line that does not fit.
    rule: &'static str,
    read: fn(&str) -> Option<Line<'_>>,
}

const PLAIN: [Plain; 4] = [combined::FORMAT, haproxy::FORMAT, envoy::FORMAT, alb::FORMAT];

pub(super) enum Format<'a> {
    Plain(Plain),
    Json(Json<'a>),
    Table(Table),
}

impl<'a> Format<'a> {
    pub(super) fn of(text: &Text, columns: Columns<'a>) -> Result<Self, String> {
        let of_line = |(_, line): (u64, std::borrow::Cow<'_, str>)| {
            let fits =
                |format: &Plain| matches!((format.read)(trim(&line)), Some(Line::Request(_)));
            PLAIN.into_iter().find(fits).map(Self::Plain)
        };
        if text.first_lines().next().is_some_and(|(_, line)| trim(&line).starts_with("{\"")) {
            return Json::of(text, columns).map(Self::Json);
        }
        let start = text.head.iter().filter(|byte| !byte.is_ascii_whitespace());
        if start.take(3).eq(b"[{\"") {
            return Err("this is one JSON array: put each object on a line of its own, as `jq -c '.[]'` does".into());
        }
        // A logged URL may hold a column's name between commas.
        if let Some(format) = text.first_lines().next().and_then(of_line) {
            return Ok(format);
        }
        let table = Table::of(text, columns).map(Self::Table);
        table.or_else(|why| match text.first_lines().find_map(of_line) {
            Some(format) => Ok(format),
            None if text.first_lines().any(|(_, line)| trim(&line).starts_with('{')) => {
                Json::of(text, columns).map(Self::Json)
            }
            None => Err(why),
        })
    }

    pub(super) fn has_semicolons(&self) -> bool {
        matches!(self, Self::Table(table) if table.has_semicolons())
    }

    pub(super) fn has_columns(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }

    pub(super) fn read(&self, text: Text, each: Each<'_>) -> Result<Digest, String> {
        match self {
            Self::Table(table) => table.read(text, each),
            Self::Json(json) => lines(text, json.name, each, |line, take| json.read(line, take)),
            Self::Plain(Plain { name, rule, read }) => lines(text, name, each, |line, take| {
                take(read(line).ok_or_else(|| {
                    format!("{} is not in {rule}: mend or delete the line", shown(line))
                })?)
            }),
        }
    }
}

type Take<'t> = &'t mut dyn FnMut(Line<'_>) -> Result<(), String>;

fn lines(
    text: Text,
    format: &'static str,
    each: Each<'_>,
    read: impl Fn(&str, Take<'_>) -> Result<(), String>,
) -> Result<Digest, String> {
    let mut digest = Digest::of(format);
    text.each_line(|number, line| {
        let mut take = |line: Line<'_>| match line {
            Line::Request(entry) => each(number, Some(entry)),
            Line::Other(what) => {
                digest.skip(what, 1);
                each(number, None)
            }
        };
        match trim(line) {
            "" => Ok(()),
            line if is_remark(line) => take(Line::Other("comments")),
            line => read(line, &mut take),
        }
    })?;
    Ok(digest)
}

/// The parts between spaces. One in quotes may hold spaces, and comes without its quotes.
fn fields(mut rest: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::from_fn(move || {
        let text = rest.trim_ascii_start();
        let (field, after) = match text.strip_prefix('"') {
            Some(inside) => {
                let is_escaped = |at: &usize| {
                    inside[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
                };
                let end = memchr::memchr_iter(b'"', inside.as_bytes()).find(|at| !is_escaped(at));
                end.map_or((inside, ""), |end| (&inside[..end], &inside[end + 1..]))
            }
            None => text.split_at(text.bytes().position(|byte| byte == b' ').unwrap_or(text.len())),
        };
        rest = after;
        (!text.is_empty()).then_some(field)
    })
}

/// Tools have their own codes for a request that got no answer. Those all become 0.
fn status(field: &str) -> Option<u16> {
    match field.parse::<i16>().ok()? {
        -1 | 0 | 444 | 460 | 499 => Some(0),
        code => u16::try_from(code).ok().filter(|code| (100..600).contains(code)),
    }
}

/// A number of `units`.
fn duration(field: &str, unit: Span) -> Option<Span> {
    let count = field.parse::<f64>().ok().filter(|count| (0.0..1e18).contains(count))?;
    Some(Span((count * unit.0 as f64).round() as u64))
}

/// Of `host:port`, `[host]:port`, or an IPv6 address with a port and no brackets.
fn without_port(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

/// Forwarding proxies follow the client.
fn first_forwarded(addresses: &str) -> &str {
    addresses.split(',').next().unwrap_or_default().trim()
}

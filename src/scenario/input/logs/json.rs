//! A JSON object on each line: from Caddy, Envoy, or nginx with the names of its own variables.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Entry, Line, Take, duration, first_forwarded, status, without_port};
use crate::scenario::input::Columns;
use crate::scenario::input::text::{Text, at_line, shown, trim};
use crate::time::Span;

/// For each field, the names that a tool may give it, the best first.
#[derive(Clone, Copy)]
struct Dialect {
    name: &'static str,
    /// One of these tells it from the others.
    signs: &'static [&'static str],
    time: &'static [&'static str],
    client: &'static [&'static str],
    status: &'static str,
    duration: Option<(&'static str, Span)>,
    stamps_end: bool,
}

const CADDY: Dialect = Dialect {
    name: "a Caddy log",
    signs: &["ts"],
    time: &["ts"],
    client: &["request"],
    status: "status",
    duration: Some(("duration", Span::SECOND)),
    stamps_end: true,
};

const ENVOY: Dialect = Dialect {
    name: "an Envoy JSON log",
    signs: &["response_code"],
    time: &["start_time"],
    client: &["downstream_remote_address", "x_forwarded_for", "x-forwarded-for"],
    status: "response_code",
    duration: Some(("duration", Span::millis(1))),
    stamps_end: false,
};

const NGINX: Dialect = Dialect {
    name: "an nginx JSON log",
    signs: &["msec", "time_iso8601", "time_local", "remote_addr", "request_time"],
    time: &["msec", "time_iso8601", "time_local", "time", "timestamp", "@timestamp"],
    client: &["remote_addr", "client_ip", "remote_ip", "client"],
    status: "status",
    duration: Some(("request_time", Span::SECOND)),
    stamps_end: true,
};

/// Nothing says in which unit it has its durations, or which end it stamps.
const OTHER: Dialect = Dialect {
    name: "JSON lines, with each time taken as the arrival",
    signs: &["status"],
    time: &["time"],
    client: &[],
    status: "status",
    duration: None,
    stamps_end: false,
};

pub(in crate::scenario::input) struct Json<'a> {
    pub(super) name: &'static str,
    dialect: Dialect,
    /// Of the time, the client, the cost, the status, the duration and Caddy's logger.
    keys: [Option<&'a str>; 6],
}

impl<'a> Json<'a> {
    /// By the first object.
    pub(super) fn of(text: &Text, columns: Columns<'a>) -> Result<Self, String> {
        let mut objects = text.first_lines().filter(|(_, line)| trim(line).starts_with('{'));
        let (number, line) = objects.next().unwrap_or_default();
        let object: serde_json::Map<_, _> = serde_json::from_str(trim(&line))
            .map_err(|why| at_line(number, not_json(trim(&line), &why)))?;
        let among =
            |names: &[&'a str]| names.iter().copied().find(|name| object.contains_key(*name));
        let named_time = Some(columns.time).filter(|time| *time != Columns::USUAL.time);
        let is_caddys =
            |dialect: &Dialect| dialect.name != CADDY.name || among(&["level"]).is_some();
        let known = [CADDY, ENVOY, NGINX, OTHER]
            .into_iter()
            .filter(is_caddys)
            .find(|it| among(it.signs).is_some());
        let dialect = known.or(named_time.or(columns.instance).map(|_| OTHER));
        let time = named_time.or_else(|| among(dialect?.time));
        let (Some(dialect), Some(_)) = (dialect, time) else {
            let keys = shown(&object.keys().cloned().collect::<Vec<_>>().join(", "));
            return Err(at_line(
                number,
                format!(
                    "this is no log of Caddy, Envoy or nginx: if each line is a request, set `time_column` or `instance_column` to one of {keys}"
                ),
            ));
        };
        // Caddy's log may begin with its own messages.
        let is_caddys = dialect.name == CADDY.name;
        let client = columns.instance.or(among(dialect.client)).or(is_caddys.then_some("request"));
        let duration = dialect.duration.map(|(key, _)| key);
        let keys = [
            time,
            client,
            columns.cost,
            Some(dialect.status),
            duration,
            is_caddys.then_some("logger"),
        ];
        Ok(Self { name: dialect.name, dialect, keys })
    }

    pub(super) fn read(&self, line: &str, take: Take<'_>) -> Result<(), String> {
        let values = pick(line, self.keys).map_err(|why| not_json(line, &why))?;
        let [time, client, cost, code, lasted, logger] = values.each_ref().map(Option::as_deref);
        if self.keys[5].is_some() && !logger.is_some_and(|name| name.starts_with("http.log.access"))
        {
            return take(Line::Other("Caddy's own messages"));
        }
        if let Some(key) = self
            .keys
            .iter()
            .zip(&values)
            .take(3)
            .find_map(|(key, value)| key.filter(|_| value.is_none()))
        {
            return Err(format!("nothing under the key {}: mend or delete the line", shown(key)));
        }
        let request = client.filter(|_| self.keys[1] == Some("request"));
        let request = request
            .and_then(|it| pick(it, ["client_ip", "remote_ip", "remote_addr"].map(Some)).ok());
        let client =
            match (request.as_ref().map(|it| it.each_ref().map(Option::as_deref)), self.keys[1]) {
                (Some([own, remote, old]), _) => {
                    own.or(remote).or(old.map(without_port)).or(Some("-"))
                }
                (_, Some("downstream_remote_address")) => client.map(without_port),
                _ => client.map(first_forwarded),
            };
        let lasted = lasted.filter(|text| !["", "-"].contains(text)).zip(self.dialect.duration);
        let lasted = lasted.map(|(text, (_, unit))| read_duration(text, unit)).transpose()?;
        let entry =
            if self.dialect.stamps_end { Entry::stamped_at_end } else { Entry::stamped_at_start };
        take(Line::Request(Entry {
            cost,
            ..entry(time.unwrap_or_default(), client, code.and_then(status), lasted)
        }))
    }
}

/// Caddy can also write "1.5ms", or nanoseconds, which show by their size.
fn read_duration(text: &str, unit: Span) -> Result<Span, String> {
    let span = duration(text, unit).or_else(|| text.replace('µ', "u").parse().ok());
    let is_nanos = |span: &Span| {
        unit == Span::SECOND && *span > Span::secs(10_000) && !text.contains(['.', 's'])
    };
    span.filter(|span| !is_nanos(span))
        .ok_or_else(|| format!("{} is not a duration in the usual unit of this log", shown(text)))
}

fn not_json(line: &str, why: &serde_json::Error) -> String {
    format!(
        "{} is not one JSON object (column {}): mend or delete the line",
        shown(line),
        why.column()
    )
}

/// The values under some keys, as text. The rest of the object is passed over.
fn pick<'t, const N: usize>(
    object: &'t str,
    keys: [Option<&str>; N],
) -> serde_json::Result<[Option<Cow<'t, str>>; N]> {
    let mut reader = serde_json::Deserializer::from_str(object);
    let values = reader.deserialize_map(Picker(keys))?;
    reader.end().map(|()| values)
}

struct Picker<'k, const N: usize>([Option<&'k str>; N]);

impl<'t, const N: usize> Visitor<'t> for Picker<'_, N> {
    type Value = [Option<Cow<'t, str>>; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut values = [const { None }; N];
        // A key with an escape in it cannot be borrowed as a `str`.
        while let Some(key) = map.next_key::<&RawValue>()? {
            let key = as_text(key);
            let is_wanted = |own: &Option<&str>| own.is_some() && *own == key.as_deref();
            if !self.0.iter().any(is_wanted) {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            // One key may serve twice, as the duration and as the cost.
            let value = as_text(map.next_value()?);
            for (place, _) in values.iter_mut().zip(&self.0).filter(|(_, own)| is_wanted(own)) {
                place.clone_from(&value);
            }
        }
        Ok(values)
    }
}

fn as_text(value: &RawValue) -> Option<Cow<'_, str>> {
    match value.get() {
        "null" => Some("-".into()),
        text if !text.starts_with('"') => Some(text.into()),
        text if text.contains('\\') => serde_json::from_str::<String>(text).ok().map(Cow::from),
        text => Some(text.trim_matches('"').into()),
    }
}

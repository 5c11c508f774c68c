//! Reads one value as its key's type demands, into the form that the typed plan is built from:
//! nanoseconds, plain numbers and exact rates.

use toml::Value as Plain;

use super::Error;
use super::error::{quoted, suggestion};
use super::input::parse_timestamp;
use super::presets::SERVER_NAMES;
use super::tree::{Node, Value};
use crate::cost::Cost;
use crate::keys::Type;
use crate::pacing::retry::UNLIMITED;
use crate::time::{Rate, Span, parse_share, refuse_thousands_point};

pub(super) fn table<const N: usize>(entries: [(&str, Plain); N]) -> Plain {
    Plain::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

pub(super) fn nanos(span: Span) -> Plain {
    Plain::Integer(span.0 as i64)
}

/// For the types that need nothing but the value.
pub(super) fn scalar(name: &str, kind: Type, node: &Node) -> Result<Plain, Error> {
    let wrong = |why: String| node.error(format!("{}: {why}", quoted(name)));
    if let Type::Flag = kind {
        return match node.value {
            Value::Flag(flag) => Ok(flag.into()),
            Value::Removed => Ok(false.into()),
            _ => Err(wrong("expected true or false, without quotes".into())),
        };
    }
    let text = node.spelling().ok_or_else(|| wrong(format!("expected {}", in_words(kind))))?;
    if let Type::Choice(choices) = kind
        && !choices.contains(&text.as_str())
    {
        let help = match name == "preset" && SERVER_NAMES.contains(&text.as_str()) {
            true => "it is a source's preset: set source.NAME.preset".to_owned(),
            false => suggestion(&text, choices.iter().copied()),
        };
        return Err(wrong(format!("{} is not one of its choices", quoted(&text))).help(help));
    }
    read(kind, &text).map_err(|why| {
        wrong(why.unwrap_or_else(|| format!("expected {}, not {}", in_words(kind), quoted(&text))))
    })
}

/// An error without a reason means only that the text is not of this type.
fn read(kind: Type, text: &str) -> Result<Plain, Option<String>> {
    let number = text.trim().replace('_', "").parse::<f64>().ok();
    let whole = |least: f64, most: f64| {
        refuse_thousands_point(text)?;
        let fits = |number: &f64| number.fract() == 0.0 && (least..=most).contains(number);
        number.filter(fits).map(|number| Plain::Integer(number as i64)).ok_or(None)
    };
    match kind {
        Type::DurationOrUnlimited if is_unlimited(text) => Ok(text.into()),
        Type::Duration | Type::DurationOrUnlimited => Ok(nanos(text.parse()?)),
        Type::Interval => {
            Some(text.parse()?).filter(|span: &Span| !span.is_zero()).map(nanos).ok_or(None)
        }
        Type::Quota if Rate::split(text)?.0.fract() != 0.0 => Err(None),
        Type::QuotaOrUnlimited if is_unlimited(text) => Ok(text.into()),
        Type::QuotaOrUnlimited => match Rate::split(text)? {
            (count @ ..1.0, period) => {
                let window = Span::from_secs(period.as_secs() / count);
                let one = || table([("count", 1.into()), ("period", nanos(window))]);
                (window <= Span::LONGEST).then(one).ok_or(None)
            }
            _ => read(Type::Quota, text),
        },
        Type::Rate | Type::RateOr(_) | Type::Quota => {
            let Rate { count, period } = text.parse()?;
            Ok(table([("count", Plain::Integer(count as i64)), ("period", nanos(period))]))
        }
        Type::Share => share(text).ok_or(None),
        Type::Number(least, most) => {
            number.filter(|number| (least..=most).contains(number)).map(Plain::Float).ok_or(None)
        }
        Type::Amount(least) => {
            refuse_thousands_point(text)?;
            let fits = |number: &f64| (least..=Cost::MOST).contains(number);
            number.filter(fits).map(|number| Plain::Integer(Cost::of(number).0 as i64)).ok_or(None)
        }
        Type::Count(least, most) => whole(least.into(), most.into()),
        Type::CountOrUnlimited(_) if is_unlimited(text) => Ok(UNLIMITED.into()),
        Type::CountOrUnlimited(least) => whole(least.into(), (UNLIMITED - 1).into()),
        Type::Priority => whole(-1e6, 1e6),
        // Its 64 bits travel in a signed integer, the only kind that TOML has.
        Type::Seed => text.parse::<u64>().map(|seed| Plain::Integer(seed as i64)).map_err(|_| None),
        Type::Timestamp => Ok(nanos(Span(parse_timestamp(text)?))),
        Type::Jitter => jitter(text).ok_or(None),
        Type::TickJitter => match (text.parse::<Span>(), share(text)) {
            (Ok(most), _) => Ok(table([("later", nanos(most))])),
            // A bare 1 more likely lacks its unit than means 100%.
            (_, Some(share)) if number != Some(1.0) => Ok(table([("around", share)])),
            (Err(why), _) => Err(Some(why).filter(|_| !text.contains('%'))),
        },
        _ => Ok(text.into()),
    }
}

/// A rate that may be 0.
pub(super) fn per_second(name: &str, node: &Node) -> Result<f64, Error> {
    let text = node.spelling().unwrap_or_default();
    if text.split('/').next().is_some_and(|count| count.trim().parse() == Ok(0.0)) {
        return Ok(0.0);
    }
    let rate = Rate::split(&text).map_err(|why| node.error(format!("{}: {why}", quoted(name))));
    rate.map(|(count, period)| count / period.as_secs())
}

pub(super) fn is_unlimited(text: &str) -> bool {
    ["unlimited", "unbounded"].contains(&text)
}

fn share(text: &str) -> Option<Plain> {
    parse_share(text).filter(|share| (0.0..=1.0).contains(share)).map(Plain::Float)
}

fn jitter(text: &str) -> Option<Plain> {
    if ["none", "full", "equal"].contains(&text) {
        Some(text.into())
    } else if let Some(upward) = text.strip_prefix('+') {
        let share = parse_share(upward).filter(|share| (0.0..=100.0).contains(share))?;
        Some(table([("up", share.into())]))
    } else if let Some(share) = share(text) {
        Some(table([("around", share)]))
    } else {
        Some(table([("added", nanos(text.parse().ok()?))]))
    }
}

/// The quantile that a key such as `p50` or `p999` names.
pub(super) fn percentile(key: &str) -> Option<f64> {
    match key.strip_prefix('p')? {
        "999" => Some(0.999),
        "9999" => Some(0.9999),
        digits => {
            let percent =
                digits.parse::<u8>().ok().filter(|n| *n <= 100 && n.to_string() == digits);
            percent.map(|percent| f64::from(percent) / 100.0)
        }
    }
}

pub(super) fn in_words(kind: Type) -> String {
    match kind {
        Type::Duration => "a duration such as \"15m\"".into(),
        Type::DurationOrUnlimited => "a duration, or \"unlimited\"".into(),
        Type::Interval => "a duration above 0 such as \"15m\"".into(),
        Type::Rate => "a rate such as \"50/s\"".into(),
        Type::Quota => "a whole count per period such as \"5000/h\"".into(),
        Type::QuotaOrUnlimited => {
            "\"unlimited\", or a count per period (whole or below 1) such as \"5000/h\"".into()
        }
        Type::Share => "a share from 0 to 1 such as 0.1 or \"10%\"".into(),
        Type::Number(least, most) => format!("a number from {least} to {most}"),
        Type::Count(least, most) if least == most => least.to_string(),
        Type::Count(least, most) => {
            format!("a whole number from {least} to {}", grouped(most.into()))
        }
        Type::CountOrUnlimited(least) => format!("a whole number from {least}, or \"unlimited\""),
        Type::Priority => "a whole number within ± 1,000,000".into(),
        Type::Seed => "a whole number from 0".into(),
        Type::Flag => "true or false".into(),
        Type::Text => "text".into(),
        Type::File => "a path, relative to the scenario file".into(),
        Type::Timestamp => "a time such as 2026-01-01T00:00:00Z".into(),
        Type::Choice(choices) => format!("one of {}", choices.join(", ")),
        Type::Jitter => {
            "none, full, equal, a share (\"20%\" either way, \"+20%\" upward) or a duration to add"
                .into()
        }
        Type::Delay => "a duration, or a table with a `kind` of distribution".into(),
        Type::TickJitter => "a duration, or a share such as \"5%\"".into(),
        Type::Amount(least) => format!("a number from {least} to 10^12"),
        Type::Costs => "a number, or a table with a `kind` of distribution".into(),
        Type::RateOr(_) => "a rate such as \"50/s\", or a curve".into(),
        Type::Points => {
            "a table of times and rates such as { 4h = \"50/s\", 14h = \"900/s\" }".into()
        }
        Type::Partial => "part of a scenario such as { controller.poll.interval = \"1m\" }".into(),
        Type::Name(sections) => format!("the name of a {}", sections.join(" or ")),
        Type::List(item) => format!("a list, each {}", in_words(*item)),
        Type::Weights => "a table of priorities and weights such as { 1 = 3, 0 = 1 }".into(),
        Type::Table(_) => "a table".into(),
        Type::Named(_) => "tables with names".into(),
    }
}

/// "50,000,000".
pub(crate) fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

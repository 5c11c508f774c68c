//! Dates and times as logs and spreadsheets spell them. Without an offset they are in UTC.

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::number::{self, Marks};
use super::text::{shown, trim};
use super::time_column::Readings;
use crate::keys::choices;
use crate::time::Span;

choices! {
    /// In the order of [`Readings`].
    pub(crate) enum DateOrder { "month-first" => MonthFirst, "day-first" => DayFirst }
}

impl DateOrder {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let place = Self::NAMES.iter().position(|own| *own == name)?;
        [Self::MonthFirst, Self::DayFirst].get(place).copied()
    }
}

/// The Unix time at which the year 2200 ends.
pub(super) const LATEST: Span = Span::secs(7_289_654_400);

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// Nanoseconds since the Unix epoch.
pub(crate) fn parse_timestamp(text: &str) -> Result<u64, String> {
    match readings(trim(text))? {
        [Some(first), Some(second)] if first != second => Err(ambiguous(text)),
        [first, second] => first.or(second).ok_or_else(|| unreadable(text)),
    }
}

pub(super) fn ambiguous(text: &str) -> String {
    format!("{} may have the day or the month first: write dates as in 2026-01-31", shown(text))
}

fn unreadable(text: &str) -> String {
    format!(
        "{} is not a date and time: write it as in 2026-01-31T14:00:00Z, with the year in full \
         and any zone as an offset",
        shown(text)
    )
}

/// With the month first, and with the day first. At least one exists.
pub(super) fn readings(text: &str) -> Result<Readings, String> {
    let stamp = Stamp::iso(text).or_else(|| Stamp::spelled(text));
    let stamp = stamp.filter(|stamp| stamp.dates != [None; 2]).ok_or_else(|| unreadable(text))?;
    match stamp.dates.map(|date| stamp.unix(date?)) {
        [None, None] => Err(format!("{} is outside the years 1970 to 2200", shown(text))),
        readings => Ok(readings),
    }
}

struct Stamp {
    dates: [Option<Date>; 2],
    time: Time,
    offset: Offset,
}

impl Stamp {
    fn iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let unnamed_zone = pieces.time_zone_annotation().is_none().then_some(Offset::UTC);
        let offset = pieces.to_numeric_offset().or(unnamed_zone)?;
        let time = pieces.time().unwrap_or_default();
        Some(Self { dates: [Some(pieces.date()); 2], time, offset })
    }

    /// Takes the text apart around its clock: a list of formats would be long, and slow to try.
    fn spelled(text: &str) -> Option<Self> {
        let (date, clock, rest) = around_clock(text);
        let (words, offset) = match rest.find(['+', '-']) {
            Some(sign) => (&rest[..sign], offset(&rest[sign..])?),
            None => (rest, Offset::UTC),
        };
        let (mut time, mut late_year) = (time(clock)?, None);
        for word in words.split_whitespace() {
            let is = |names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
            let afternoon = is(&["pm", "p.m."]);
            if (afternoon || is(&["am", "a.m."])) && time.hour() <= 12 {
                let hour = time.hour() % 12 + 12 * i8::from(afternoon);
                time = time.with().hour(hour).build().ok()?;
            } else if !is(&["z", "utc", "gmt"]) && late_year.replace(word).is_some() {
                return None;
            }
        }
        Some(Self { dates: dates(date, late_year)?, time, offset })
    }

    fn unix(&self, date: Date) -> Option<u64> {
        let instant = self.offset.to_timestamp(date.to_datetime(self.time)).ok()?;
        u64::try_from(instant.as_nanosecond()).ok().filter(|nanos| *nanos < LATEST.0)
    }
}

/// The text before the clock, the clock, and the text after it.
fn around_clock(text: &str) -> (&str, &str, &str) {
    let Some(colon) = text.find(':') else { return (text, "0:00", "") };
    let hour = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    // In an access log the first colon follows the year.
    let (date, rest) = text.split_at(if colon - hour == 4 { colon + 1 } else { hour });
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
    (date.strip_suffix('T').unwrap_or(date), &rest[..rest.len() - after.len()], after)
}

fn time(clock: &str) -> Option<Time> {
    let mut parts = clock.splitn(3, ':');
    let (hour, minute) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let seconds = parts.next().unwrap_or("0");
    let marks = if seconds.contains(',') { Marks::COMMA } else { Marks::POINT };
    let nanos = number::nanos(seconds, marks).ok()?;
    let second = (nanos / Span::SECOND.0).try_into().ok()?;
    Time::new(hour, minute, second, (nanos % Span::SECOND.0) as i32).ok()
}

/// Reads "+01", "+0100" or "+01:00". The zone's name may follow, and adds nothing.
fn offset(text: &str) -> Option<Offset> {
    let (sign, rest) = text.split_at_checked(1)?;
    let digits = rest.trim_end_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
    let (hours, minutes) = match digits.split_once(':') {
        _ if rest.ends_with(" AM") || rest.ends_with(" PM") => return None,
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok().filter(|_| minutes < 60)
}

/// With the month first, and with the day first; the same twice if the spelling tells.
fn dates(text: &str, late_year: Option<&str>) -> Option<[Option<Date>; 2]> {
    let parts = text.split(|c: char| !c.is_alphanumeric()).chain(late_year);
    let mut parts = parts.filter(|part| !part.is_empty() && place(part, WEEKDAYS).is_none());
    let (first, second, third) = (parts.next()?, parts.next()?, parts.next()?);
    let date = |year: &str, month: &str, day: &str| {
        let month = month.parse().ok().or_else(|| place(month, MONTHS))?;
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        Date::new(year, month, day.parse().ok()?).ok()
    };
    let named_month = first.starts_with(char::is_alphabetic);
    Some(match parts.next() {
        Some(_) => return None,
        None if first.len() == 4 && !named_month => [date(first, second, third); 2],
        None if named_month => [date(third, first, second); 2],
        // Those who write dates with dots put the day first.
        None if text.contains('.') || second.starts_with(char::is_alphabetic) => {
            [date(third, second, first); 2]
        }
        None => [date(third, first, second), date(third, second, first)],
    })
}

/// Which of the `names` starts with `word`, counted from 1.
fn place(word: &str, names: &str) -> Option<i8> {
    if word.len() < 3 || !word.starts_with(char::is_alphabetic) {
        return None;
    }
    let starts = |name: &str| name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    names.split(' ').zip(1..).find_map(|(name, place)| starts(name).then_some(place))
}

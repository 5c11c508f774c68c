//! Instants, durations and rates, in integer nanoseconds. Arithmetic saturates.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An instant, counted from the start of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn elapsed(self) -> Span {
        Span(self.0)
    }

    pub(crate) fn shifted(self, nanos: i64) -> Self {
        Self(self.0.saturating_add_signed(nanos))
    }
}

/// A length of time.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Span(pub(crate) u64);

const UNITS: [(&str, Span); 7] = [
    ("d", Span::secs(86_400)),
    ("h", Span::secs(3600)),
    ("m", Span::secs(60)),
    ("s", Span::SECOND),
    ("ms", Span::millis(1)),
    ("us", Span(1000)),
    ("ns", Span(1)),
];

impl Span {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const SECOND: Self = Self::secs(1);
    pub(crate) const FOREVER: Self = Self(u64::MAX);
    /// Ten years, leap days included: the longest duration that a scenario may name.
    pub(crate) const LONGEST: Self = Self::secs(3653 * 86_400);

    pub(crate) const fn secs(seconds: u64) -> Self {
        Self(seconds * 1_000_000_000)
    }

    pub(crate) const fn millis(milliseconds: u64) -> Self {
        Self(milliseconds * 1_000_000)
    }

    pub(crate) fn from_secs(seconds: f64) -> Self {
        Self((seconds * 1e9).round() as u64)
    }

    pub(crate) fn as_secs(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub(crate) fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// The product, truncated as Go truncates it.
    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as u64)
    }

    pub(crate) fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }

    pub(crate) fn floor_to(self, step: Self) -> Self {
        if step.0 > 1 { Self(self.0 - self.0 % step.0) } else { self }
    }

    pub(crate) fn ceil_to(self, step: Self) -> Self {
        (self + Self(step.0.saturating_sub(1))).floor_to(step)
    }

    /// The shortest round length ("5s", "15m", "6h") that is at least this long.
    pub(crate) fn next_round(self) -> Self {
        let small = (0..9).flat_map(|power| [1, 2, 5].map(|digit| Self(digit * 10u64.pow(power))));
        let clock = [1, 60].into_iter().flat_map(|unit| [1, 2, 5, 10, 15, 30].map(|n| n * unit));
        let hours = [1, 2, 3, 6, 12].map(|n| n * 3600);
        let days = [1, 2, 5, 10, 30, 60, 180, 365, 730].map(|n| n * 86_400);
        let mut round = small.chain(clock.chain(hours).chain(days).map(Self::secs));
        round.find(|step| *step >= self).unwrap_or(self)
    }
}

/// Exact, and without a dot, so that it can be part of a metric's name: "1h30m", "1s500ms".
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0s");
        }
        let mut rest = self.0;
        for (name, unit) in UNITS {
            if rest >= unit.0 {
                write!(f, "{}{name}", rest / unit.0)?;
                rest %= unit.0;
            }
        }
        Ok(())
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.parse::<f64>() {
            Ok(0.0) => return Ok(Self::ZERO),
            Ok(number) if number.is_finite() && number > 0.0 => {
                return Err(format!("a duration needs a unit, as in \"{text}s\" or \"{text}m\""));
            }
            _ if text.starts_with('-') => return Err("a duration cannot be negative".into()),
            _ => {}
        }
        let calendar = |unit: &str| {
            let lower = unit.to_lowercase();
            unit == "M" || lower.starts_with("mo") || lower.starts_with('y')
        };
        if text.split(|c: char| !c.is_alphabetic()).any(calendar) {
            return Err("months and years vary in length: write days (\"30d\"), \
                        or a small m for minutes"
                .into());
        }
        // No real duration is this long, and the parser's sums overflow on some that are.
        let too_long = || "a duration can be at most 10 years (\"3653d\")".to_owned();
        if text.split(|c: char| !c.is_ascii_digit() && c != ' ').any(|digits| digits.len() > 18) {
            return Err(too_long());
        }
        match humantime::parse_duration(&text.to_lowercase()).map(Self::from) {
            Ok(span) if span <= Self::LONGEST => Ok(span),
            Ok(_) => Err(too_long()),
            Err(_) => Err("expected a duration such as \"250ms\", \"1.5s\" or \"1h30m\"".into()),
        }
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_nanos(span.0)
    }
}

macro_rules! saturating {
    ($($trait:ident::$method:ident($left:ident, $right:ident) -> $out:ident = $op:ident;)*) => {$(
        impl $trait<$right> for $left {
            type Output = $out;

            fn $method(self, other: $right) -> $out {
                $out(self.0.$op(other.0))
            }
        }
    )*};
}

saturating! {
    Add::add(Time, Span) -> Time = saturating_add;
    Add::add(Span, Span) -> Span = saturating_add;
    Sub::sub(Time, Span) -> Time = saturating_sub;
    Sub::sub(Time, Time) -> Span = saturating_sub;
    Sub::sub(Span, Span) -> Span = saturating_sub;
}

/// The wall clock: how long after the Unix epoch time 0 is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct Epoch(pub(crate) u64);

impl Epoch {
    pub(crate) fn unix(self, time: Time) -> Span {
        Span(self.0) + time.elapsed()
    }

    pub(crate) fn time(self, unix: Span) -> Time {
        Time(unix.0.saturating_sub(self.0))
    }
}

/// So many in a period. Both are above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Rate {
    pub(crate) count: u64,
    pub(crate) period: Span,
}

/// For a pace that has no rate of its own: more than any run can reach.
impl Default for Rate {
    fn default() -> Self {
        Self { count: 1_000_000_000_000, period: Span::SECOND }
    }
}

impl Rate {
    pub(crate) fn per_second(self) -> f64 {
        self.count as f64 / self.period.as_secs()
    }

    /// The two sides of "700/10m".
    pub(crate) fn split(text: &str) -> Result<(f64, Span), String> {
        let expected = || "expected a rate such as \"50/s\", \"5000/h\" or \"700/10m\"".to_owned();
        let (count, period) = text.split_once('/').ok_or_else(expected)?;
        refuse_thousands_point(count)?;
        let count: f64 = count.trim().replace('_', "").parse().map_err(|_| expected())?;
        let period = period.trim();
        let one = if period.starts_with(char::is_alphabetic) { "1" } else { "" };
        let period: Span = format!("{one}{period}").parse()?;
        if !(count > 0.0 && count <= 1e12) || period.is_zero() {
            return Err("a rate needs a count above 0 and up to 10^12, and a period".into());
        }
        Ok((count, period))
    }
}

impl FromStr for Rate {
    type Err = String;

    /// A fraction stays exact: "2.5/s" becomes 25 in 10 s.
    fn from_str(text: &str) -> Result<Self, String> {
        let (count, period) = Self::split(text)?;
        (0..=6)
            .map(|digits| 10u64.pow(digits))
            .map(|scale| (count * scale as f64, period.times(scale)))
            .find(|(count, _)| *count >= 0.5 && (count - count.round()).abs() < 1e-7)
            .filter(|(_, period)| *period <= Span::LONGEST)
            .map(|(count, period)| Self { count: count.round() as u64, period })
            .ok_or_else(|| "too many decimals in this rate: use a longer period".into())
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, unit)| *unit == self.period) {
            Some((name, _)) => write!(f, "{}/{name}", self.count),
            None => write!(f, "{}/{}", self.count, self.period),
        }
    }
}

/// Whether it is written as "5.000", which is five to some and five thousand to others.
pub(crate) fn has_thousands_point(number: &str) -> bool {
    let whole = number.trim().strip_suffix(".000").and_then(|whole| whole.parse::<u16>().ok());
    whole.is_some_and(|whole| (1..1000).contains(&whole))
}

/// For a count, in which such a point can hardly be a decimal one.
pub(crate) fn refuse_thousands_point(number: &str) -> Result<(), String> {
    match number.trim().split_once('.') {
        Some((whole, _)) if has_thousands_point(number) => {
            Err(format!("{whole}.000 can be read two ways: write {whole} or {whole}000"))
        }
        _ => Ok(()),
    }
}

/// Reads "0.1" or "10%".
pub(crate) fn parse_share(text: &str) -> Option<f64> {
    let text = text.trim();
    // Moving the point in the text keeps "99.9%" equal to 0.999, which a division does not.
    let number = text.strip_suffix('%').map_or(text.into(), |n| format!("{}e-2", n.trim_end()));
    number.parse().ok().filter(|share: &f64| share.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, millis) in [
            ("250ms", 250),
            ("1.5s", 1500),
            ("15 min", 900_000),
            ("1h30m", 5_400_000),
            ("2d", 172_800_000),
            ("1H", 3_600_000),
            ("0", 0),
        ] {
            let span: Span = text.parse().unwrap();
            assert_eq!(span, Span::millis(millis), "{text}");
            assert_eq!(span.to_string().parse(), Ok(span));
        }
        for text in ["10", "1M", "2 months", "1y", "-5s", "nan", "", "3654d", "5 parsecs"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn rates_stay_exact() {
        let rate = |count, seconds| Ok(Rate { count, period: Span::secs(seconds) });
        assert_eq!("700/10m".parse(), rate(700, 600));
        assert_eq!("2.5 / s".parse(), rate(25, 10));
        assert_eq!("5_000/hour".parse(), rate(5000, 3600));
        for text in ["50", "0/s", "nan/s", "5/0s", "-1/s", "1e-9/s"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_percentage_equals_its_decimal() {
        assert_eq!(parse_share("99.9%"), Some(0.999));
        assert_eq!(parse_share("nan"), None);
    }
}

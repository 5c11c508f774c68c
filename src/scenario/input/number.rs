//! Numbers as people write them. A time is read exactly: a float would lose nanoseconds of it.

use super::timestamp::LATEST;
use crate::time::Span;

const NOT_A_TIME: &str = "is neither seconds from time 0 (up to 10 years) nor a Unix time";

/// How decimals and thousands are marked.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    decimal: char,
    thousands: char,
}

impl Marks {
    pub(super) const POINT: Self = Self { decimal: '.', thousands: ',' };
    pub(super) const COMMA: Self = Self { decimal: ',', thousands: '.' };

    fn groups(self, c: char) -> bool {
        c == self.thousands || matches!(c, '\'' | '’') || c.is_whitespace()
    }
}

/// Whether it is meant as a number rather than as a date.
pub(super) fn is_number(text: &str) -> bool {
    let mantissa = split_exponent(text).0.trim_start_matches(['+', '-']);
    mantissa.chars().all(|c| c.is_ascii_digit() || c == '.' || Marks::POINT.groups(c))
}

fn split_exponent(text: &str) -> (&str, i32) {
    let split = text.split_once(['e', 'E']);
    let parsed = split.and_then(|(mantissa, power)| Some((mantissa, power.parse::<i8>().ok()?)));
    parsed.map_or((text, 0), |(mantissa, power)| (mantissa, power.into()))
}

/// Seconds; or Unix milli-, micro- or nanoseconds, whose ranges overlap neither those nor each
/// other. An error goes after the value in a sentence.
pub(super) fn nanos(text: &str, marks: Marks) -> Result<u64, &'static str> {
    if text.starts_with('-') {
        return Err("is negative: times count from 0");
    }
    let (mantissa, exponent) = split_exponent(text.strip_prefix('+').unwrap_or(text));
    let (digits, decimals) = digits(mantissa, marks).ok_or(NOT_A_TIME)?;
    let power = exponent - decimals;
    for unit in [9, 6, 3, 0] {
        match scaled(digits, power + unit).filter(|nanos| *nanos < LATEST.0) {
            None => {}
            Some(nanos) if nanos <= Span::LONGEST.0 && unit < 9 => break,
            Some(nanos) if nanos > Span::LONGEST.0 && power + unit > 9 => {
                return Err("has lost digits in a spreadsheet: export the column as plain numbers");
            }
            Some(nanos) => return Ok(nanos),
        }
    }
    Err(NOT_A_TIME)
}

/// A number that is not negative.
pub(super) fn real(text: &str, marks: Marks) -> Option<f64> {
    let (mantissa, exponent) = split_exponent(text.strip_prefix('+').unwrap_or(text));
    let (digits, decimals) = digits(mantissa, marks)?;
    let (digits, scale) = (digits as f64, libm::exp10((exponent - decimals).abs().into()));
    Some(if exponent < decimals { digits / scale } else { digits * scale })
}

/// The digits as one integer, and how many of them are decimals.
fn digits(text: &str, marks: Marks) -> Option<(u128, i32)> {
    let (whole, fraction) = text.split_once(marks.decimal).unwrap_or((text, ""));
    let mut groups = whole.split(|c| marks.groups(c));
    let lead = groups.next()?;
    let mut value = append(0, lead)?;
    for group in groups {
        let regular = group.len() == 3 && (1..=3).contains(&lead.len()) && !lead.starts_with('0');
        value = append(value, group).filter(|_| regular)?;
    }
    // What lies this far below a nanosecond is only checked.
    let (kept, rest) = fraction.split_at_checked(fraction.len().min(19))?;
    let valid = rest.bytes().all(|byte| byte.is_ascii_digit()) && lead.len() + kept.len() > 0;
    valid.then_some((append(value, kept)?, kept.len() as i32))
}

fn append(value: u128, digits: &str) -> Option<u128> {
    digits
        .chars()
        .try_fold(value, |value, c| value.checked_mul(10)?.checked_add(c.to_digit(10)?.into()))
}

/// Times ten to the `power`, to the nearest: a printed float may end in 99999.
fn scaled(digits: u128, power: i32) -> Option<u64> {
    let value = match 10u128.checked_pow(power.unsigned_abs()) {
        factor if power >= 0 => digits.checked_mul(factor?)?,
        Some(divisor) => digits.checked_add(divisor / 2)? / divisor,
        None => 0,
    };
    value.try_into().ok()
}

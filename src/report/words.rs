//! Numbers and names as a reader wants them.

use crate::metrics::Unit;
use crate::results::Estimate;

/// Stands for a value that does not exist.
pub(super) const NOTHING: &str = "–";

/// User text on one line, without anything that a terminal or an XML parser would act on.
pub(super) fn plain(text: &str) -> String {
    let safe = |c: char| match c {
        _ if c.is_whitespace() => ' ',
        // Marks that reorder text, and the two characters that XML forbids.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    };
    text.chars().map(safe).collect()
}

/// At most `room` characters. The middle goes, since names on a grid differ at their ends.
pub(super) fn shorten(text: &str, room: usize) -> String {
    let length = text.chars().count();
    if length <= room {
        return text.to_owned();
    }
    let head = room.saturating_sub(1) / 2;
    let tail = text.chars().skip(length - room.saturating_sub(head + 1));
    text.chars().take(head).chain(['…']).chain(tail).collect()
}

pub(super) fn capital(text: &str) -> String {
    let mut letters = text.chars();
    match letters.next() {
        Some(first) if !text.starts_with("p99") => first.to_uppercase().chain(letters).collect(),
        _ => text.to_owned(),
    }
}

/// "a, b and c"
pub(super) fn list(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// "1 variant", "1,200 variants"
pub(super) fn counted(count: f64, noun: &str) -> String {
    let count = number(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Three significant digits, or all of the whole part.
pub(super) fn number(value: f64) -> String {
    digits(value, 3)
}

/// So many significant digits, or all of the whole part.
pub(super) fn digits(value: f64, significant: i32) -> String {
    let size = value.abs();
    if !value.is_finite() {
        return NOTHING.into();
    } else if size == 0.0 {
        return "0".into();
    } else if !(1e-6..1e12).contains(&size) {
        return format!("{value:.1e}");
    }
    let decimals = (significant - 1 - libm::log10(size).floor() as i32).max(0) as usize;
    let text = format!("{size:.decimals$}");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut out = String::from(if value < 0.0 { "-" } else { "" });
    for (place, digit) in whole.chars().enumerate() {
        if place > 0 && (whole.len() - place) % 3 == 0 {
            out.push(',');
        }
        out.push(digit);
    }
    match fraction.trim_end_matches('0') {
        "" => out,
        fraction => format!("{out}.{fraction}"),
    }
}

/// Near the top it keeps two digits of what is missing, and so never reads "100%" for less.
pub(super) fn share(value: f64) -> String {
    let nines = if value < 1.0 { -libm::log10(1.0 - value).floor() as i32 } else { 0 };
    format!("{}%", digits(value * 100.0, (nines + 1).clamp(3, 12)))
}

/// In one unit below a minute, and in two above: "250ms", "12.5s", "1h30m".
pub(super) fn duration(seconds: f64) -> String {
    duration_to(seconds, 3)
}

fn duration_to(seconds: f64, significant: i32) -> String {
    const CLOCK: [(f64, &str); 4] = [(86_400.0, "d"), (3600.0, "h"), (60.0, "m"), (1.0, "s")];
    if seconds < 0.0 {
        return format!("-{}", duration_to(-seconds, significant));
    }
    for (&(large, large_name), &(small, small_name)) in CLOCK.iter().zip(&CLOCK[1..]) {
        let rounded = (seconds / small).round() * small;
        // The next unit down would round to a whole one of this.
        if seconds >= large * (1.0 - 1.0 / 2880.0) {
            let (whole, rest) = (number((rounded / large).floor()), rounded % large / small);
            let rest = if rest >= 1.0 { format!("{rest}{small_name}") } else { String::new() };
            return format!("{whole}{large_name}{rest}");
        }
    }
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let fitting = units.into_iter().find(|(unit, _)| seconds == 0.0 || seconds >= unit * 0.9995);
    let (unit, name) = fitting.unwrap_or((1e-9, "ns"));
    format!("{}{name}", digits(seconds / unit, significant))
}

pub(super) fn value(unit: Unit, value: f64) -> String {
    match unit {
        Unit::Count | Unit::Ratio => number(value),
        Unit::PerSecond => format!("{}/s", number(value)),
        Unit::Seconds => duration(value),
        Unit::Share | Unit::YesNo => share(value),
    }
}

/// " ± 1.2", or nothing where every replication agreed.
fn margin(unit: Unit, estimate: &Estimate) -> String {
    let Some((low, high)) = estimate.interval.filter(|(low, high)| high - low > high.abs() * 1e-9)
    else {
        return String::new();
    };
    let reach = (high - low) / 2.0;
    let reach = match unit {
        Unit::Seconds => duration_to(reach, 2),
        Unit::Share | Unit::YesNo => digits(reach * 100.0, 2),
        _ => digits(reach, 2),
    };
    format!(" ± {reach}")
}

/// A mean with its 95% interval.
pub(super) fn estimate(unit: Unit, estimate: &Estimate) -> String {
    let mean = value(unit, estimate.mean);
    match estimate.interval {
        // This interval is not even about its mean.
        Some((low, high)) if unit == Unit::YesNo => {
            format!("{mean} ({}–{})", number(low * 100.0), share(high))
        }
        _ => mean + &margin(unit, estimate),
    }
}

/// A signed change with its 95% interval. Shares change by percentage points.
pub(super) fn change(unit: Unit, change: &Estimate) -> String {
    let sign = if change.mean > 0.0 { "+" } else { "" };
    let size = match unit {
        _ if change.min == 0.0 && change.max == 0.0 => return "same".into(),
        Unit::Share | Unit::YesNo => format!("{} pt", number(change.mean * 100.0)),
        _ => value(unit, change.mean),
    };
    format!("{sign}{size}{}", margin(unit, change))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_their_whole_part() {
        let spelt = [1_234_567.8, 32.449, 0.012_345, -999.96, 0.0, 1e300].map(number);
        assert_eq!(spelt, ["1,234,568", "32.4", "0.0123", "-1,000", "0", "1.0e300"]);
    }

    #[test]
    fn a_share_below_one_never_reads_as_all() {
        assert_eq!([0.999_96, 0.9986, 1.0, 0.0].map(share), ["99.996%", "99.86%", "100%", "0%"]);
    }

    #[test]
    fn durations_carry_when_they_round() {
        let spelt = [900.0, 0.08, 0.999_9, 59.99, 3599.7, 5400.0, 86_399.0, -90.0].map(duration);
        assert_eq!(spelt, ["15m", "80ms", "1s", "1m", "1h", "1h30m", "1d", "-1m30s"]);
    }

    #[test]
    fn user_text_loses_its_controls_and_keeps_its_ends() {
        assert_eq!(plain("a\x1b[2J\nb\u{9b}"), "a\u{fffd}[2J b\u{fffd}");
        assert_eq!(shorten("startup_spread=15m", 10), "star…d=15m");
    }
}

//! Numbers and names as a reader wants them.

use crate::metrics::{Check, Relation, Unit};
use crate::results::{CutOff, Estimate};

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

pub(super) fn full_stop(text: &str) -> String {
    if text.ends_with(['.', '?']) { text.to_owned() } else { format!("{text}.") }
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
    let text = fixed(value, decimals(size, significant));
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// How many decimals give so many significant digits.
fn decimals(size: f64, significant: i32) -> usize {
    (f64::from(significant - 1) - libm::log10(size).floor()).clamp(0.0, 12.0) as usize
}

fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut out = String::from(if value < 0.0 { "-" } else { "" });
    for (place, digit) in whole.chars().enumerate() {
        if place > 0 && (whole.len() - place) % 3 == 0 {
            out.push(',');
        }
        out.push(digit);
    }
    if fraction.is_empty() { out } else { format!("{out}.{fraction}") }
}

pub(super) fn share(value: f64) -> String {
    format!("{}%", digits(value * 100.0, share_digits(value)))
}

/// Near the top it keeps two digits of what is missing, and so never reads "100%" for less.
fn share_digits(value: f64) -> i32 {
    let nines = if value < 1.0 { -libm::log10(1.0 - value).floor() as i32 } else { 0 };
    (nines + 1).clamp(3, 12)
}

/// A length of time in seconds, and its name.
type TimeUnit = (f64, &'static str);

/// The two units in which a minute or more is written.
fn clock_units(seconds: f64) -> Option<[TimeUnit; 2]> {
    const CLOCK: [TimeUnit; 4] = [(86_400.0, "d"), (3600.0, "h"), (60.0, "m"), (1.0, "s")];
    // The next unit down would round to a whole one of this.
    let fitting = CLOCK.windows(2).find(|it| seconds >= it[0].0 * (1.0 - 1.0 / 2880.0))?;
    Some([fitting[0], fitting[1]])
}

fn short_unit(seconds: f64) -> TimeUnit {
    let mut units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter();
    units.find(|(unit, _)| seconds == 0.0 || seconds >= unit * 0.9995).unwrap_or((1e-9, "ns"))
}

/// In one unit below a minute, and in two above: "250ms", "12.5s", "1h30m".
pub(super) fn duration(seconds: f64) -> String {
    if seconds < 0.0 {
        return format!("-{}", duration(-seconds));
    }
    let Some([(large, large_name), (small, small_name)]) = clock_units(seconds) else {
        let (unit, name) = short_unit(seconds);
        return format!("{}{name}", number(seconds / unit));
    };
    let rounded = (seconds / small).round() * small;
    let (whole, rest) = (number((rounded / large).floor()), rounded % large / small);
    let rest = if rest >= 1.0 { format!("{rest}{small_name}") } else { String::new() };
    format!("{whole}{large_name}{rest}")
}

pub(super) fn value(unit: Unit, value: f64) -> String {
    match unit {
        Unit::Count | Unit::Ratio => number(value),
        Unit::PerSecond => format!("{}/s", number(value)),
        Unit::Seconds => duration(value),
        Unit::Share | Unit::YesNo => share(value),
    }
}

/// "at least 10m", of a figure that the end of the run cut off.
pub(super) fn at_least(is_lower_bound: bool, figure: String) -> String {
    if is_lower_bound { format!("at least {figure}") } else { figure }
}

/// Without its interval.
pub(super) fn mean(unit: Unit, estimate: &Estimate) -> String {
    at_least(estimate.is_lower_bound, value(unit, estimate.mean))
}

/// "≤ 40/s"
pub(super) fn condition(check: &Check, unit: Unit) -> String {
    let sign = match check.relation {
        Relation::Below => '<',
        Relation::AtMost => '≤',
        Relation::Equal => '=',
        Relation::AtLeast => '≥',
        Relation::Above => '>',
    };
    format!("{sign} {}", value(unit, check.bound))
}

/// "26.9/s ± 1.3": both to the same last digit, or nothing where the margin rounds to zero.
fn with_margin(unit: Unit, estimate: &Estimate, percent: &str) -> Option<String> {
    let (mean, reach) = (estimate.mean, estimate.reach()?);
    let size = mean.abs().max(reach);
    if let (Unit::Seconds, Some([_, (small, _)])) = (unit, clock_units(size)) {
        let reach = (reach / small).round() * small;
        return (reach > 0.0).then(|| format!("{} ± {}", duration(mean), duration(reach)));
    }
    let (one, name, again, significant) = match (unit, short_unit(size)) {
        (Unit::Seconds, (one, name)) => (one, name, name, 3),
        (Unit::Share | Unit::YesNo, _) => (0.01, percent, "", share_digits(mean)),
        (Unit::PerSecond, _) => (1.0, "/s", "", 3),
        (Unit::Count | Unit::Ratio, _) => (1.0, "", "", 3),
    };
    let [mean, reach] = [mean, reach].map(|it| fixed(it / one, decimals(size / one, significant)));
    let shows = size < 1e12 && reach.contains(|digit| ('1'..='9').contains(&digit));
    shows.then(|| format!("{mean}{name} ± {reach}{again}"))
}

/// The ends of an interval that is not even about its mean, because more is not possible.
fn uneven(estimate: &Estimate) -> Option<(f64, f64)> {
    let (mean, (low, high)) = (estimate.mean, estimate.interval?);
    (((high - mean) - (mean - low)).abs() > 1e-12 * low.abs().max(high.abs()))
        .then_some((low, high))
}

/// A mean with its 95% interval. A lower bound has none, since it has no upper end.
pub(super) fn estimate(unit: Unit, estimate: &Estimate) -> String {
    let mean = mean(unit, estimate);
    match (estimate.interval, uneven(estimate)) {
        _ if estimate.is_lower_bound => mean,
        (Some((low, high)), _) if unit == Unit::YesNo => format!("{mean} ({})", chances(low, high)),
        (_, Some((low, high))) => {
            let low = value(unit, low);
            let low = low.trim_end_matches('%').trim_end_matches("/s");
            format!("{mean} ({low}–{})", value(unit, high))
        }
        _ => with_margin(unit, estimate, "%").unwrap_or(mean),
    }
}

/// "72–100%", rounded outward.
pub(super) fn chances(low: f64, high: f64) -> String {
    let [low, high] = [(low * 100.0 + 1e-9).floor(), (high * 100.0 - 1e-9).ceil()].map(number);
    format!("{low}–{high}%")
}

/// A signed change with its 95% interval, or as a bound. Shares change by percentage points.
pub(super) fn change(unit: Unit, change: &Estimate, cut_off: CutOff) -> String {
    let signed = |size: f64, text: String| if size > 0.0 { format!("+{text}") } else { text };
    let points = |size: f64| signed(size, number(size * 100.0));
    let size = match unit {
        Unit::Share | Unit::YesNo => format!("{} pt", points(change.mean)),
        _ => signed(change.mean, value(unit, change.mean)),
    };
    match (cut_off, uneven(change)) {
        (CutOff::Both, _) => "unknown".into(),
        (CutOff::Value, _) => format!("at least {size}"),
        (CutOff::Baseline, _) => format!("at most {size}"),
        _ if change.min == 0.0 && change.max == 0.0 => "same".into(),
        (_, Some((low, high))) => format!("{size} ({} to {})", points(low), points(high)),
        _ => with_margin(unit, change, " pt").map_or(size, |text| signed(change.mean, text)),
    }
}

impl Estimate {
    /// From the mean to the further end of the interval.
    pub(super) fn reach(&self) -> Option<f64> {
        self.interval.map(|(low, high)| (high - self.mean).max(self.mean - low))
    }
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
    fn a_margin_ends_on_the_same_digit_as_its_mean() {
        let spelt = |unit, mean: f64, reach: f64| {
            let interval = Some((mean - reach, mean + reach));
            estimate(unit, &Estimate { interval, ..Estimate::of(&[mean]).unwrap() })
        };
        assert_eq!(spelt(Unit::PerSecond, 41.0, 1.23), "41.0/s ± 1.2");
        assert_eq!(spelt(Unit::Count, 39_908.2, 10.7), "39,908 ± 11");
        assert_eq!(spelt(Unit::Share, 0.754, 0.000_014), "75.4%");
        assert_eq!(spelt(Unit::Share, 0.999_942, 0.000_023), "99.9942% ± 0.0023");
        assert_eq!(spelt(Unit::Seconds, 6.27, 0.371), "6.27s ± 0.37s");
        assert_eq!(spelt(Unit::Seconds, 891.0, 0.616), "14m51s ± 1s");
        assert_eq!(spelt(Unit::Seconds, 3606.0, 0.376), "1h");
        assert_eq!(spelt(Unit::Count, 0.0, 0.0), "0");
    }

    #[test]
    fn an_interval_that_meets_what_is_possible_is_a_range() {
        let spelt =
            |unit, values: &[f64]| estimate(unit, &Estimate::of(values).unwrap().possible(unit));
        assert_eq!(spelt(Unit::Share, &[0.38, 0.56]), "47% (0–100%)");
        // t(0.975, 1) = 12.7, and the standard error is 1.
        assert_eq!(spelt(Unit::Count, &[1.0, 3.0]), "2 (0–14.7)");
        assert_eq!(spelt(Unit::Seconds, &[1.0, 3.0]), "2s (0s–14.7s)");
        let wide = Estimate { interval: Some((-0.67, 1.0)), ..Estimate::of(&[0.47]).unwrap() };
        assert_eq!(change(Unit::Share, &wide, CutOff::Neither), "+47 pt (-67 to +100)");
    }

    #[test]
    fn user_text_loses_its_controls_and_keeps_its_ends() {
        assert_eq!(plain("a\x1b[2J\nb\u{9b}"), "a\u{fffd}[2J b\u{fffd}");
        assert_eq!(shorten("startup_spread=15m", 10), "star…d=15m");
    }
}

//! Numbers such as "2.500", whose point is a decimal one to some and marks thousands to others.

use super::quoted;
use super::tree::{Layer, Node};
use crate::keys::Type;

/// The first number in `text` that can be read both ways. A percentage cannot.
pub(super) fn find(text: &str) -> Option<&str> {
    let is_doubtful = |number: &&str| {
        let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        number.split_once('.').is_some_and(|(whole, rest)| {
            (1..=3).contains(&whole.len())
                && !whole.starts_with('0')
                && rest.len() == 3
                && digits(rest)
        })
    };
    let has_exponent = text.contains(['e', 'E']) && text.trim().parse::<f64>().is_ok();
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    numbers.find(is_doubtful).filter(|_| !text.contains('%') && !has_exponent)
}

/// Names both readings of such a number in `text`, which `subject` has.
pub(crate) fn warning(subject: &str, text: &str) -> Option<String> {
    let number = find(text)?;
    let read = number.trim_end_matches('0').trim_end_matches('.');
    let plain = if read == number { format!("{number}0") } else { read.to_owned() };
    let thousands = number.replace('.', "");
    Some(format!(
        "in {subject}, {number} is read as {read}, not as {thousands}: write {plain} or {thousands}"
    ))
}

/// Of a key's value. Durations, factors and the steps of a range often have three decimals, so
/// there only a needless zero at the end casts doubt.
pub(super) fn in_key(path: &str, kind: Type, node: &Node) -> Option<String> {
    let text = node.spelling().filter(|_| !node.origin.implied)?;
    let is_varied = node.origin.layer == Layer::Variant && node.origin.text.name.starts_with("--");
    // `--vary size=10,000` is a list of two values.
    if is_varied && text.len() == 3 && text.starts_with('0') && text.parse::<u16>().is_ok() {
        let cure = "a comma parts two values, so write thousands as in 10000";
        return Some(format!("{} is given the value {text}: {cure}", quoted(path)));
    }
    let is_padded = find(&text)?.ends_with('0');
    let doubtful = match kind {
        Type::Rate | Type::RateOr(_) | Type::Quota | Type::QuotaOrUnlimited => {
            is_padded || !is_varied
        }
        Type::Duration | Type::DurationOrUnlimited | Type::Interval | Type::Delay => is_padded,
        Type::Amount(_) | Type::Costs => is_padded,
        Type::Jitter | Type::TickJitter => is_padded && text.parse::<f64>().is_err(),
        Type::Number(_, most) => {
            is_padded && text.parse().is_ok_and(|number: f64| 1000.0 * number <= most)
        }
        _ => false,
    };
    warning(&quoted(path), &text).filter(|_| doubtful)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_point_before_three_digits_is_in_doubt() {
        for (text, number) in [("10.000", "10.000"), ("2.500/s", "2.500"), ("1h1.234s", "1.234")] {
            assert_eq!(find(text), Some(number));
        }
        for text in ["0.999", "99.900%", "1.50", "1.5000", "1000.000", "1.500e3", "10_000", ".500"]
        {
            assert_eq!(find(text), None, "{text}");
        }
    }
}

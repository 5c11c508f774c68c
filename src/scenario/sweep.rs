//! Ranges of a setting: the values between two ends, spelled as a scenario spells them.

use super::error::quoted;
use super::{BASELINE, Document, Error, Setting, export, paths};
use crate::keys::Type;
use crate::metrics::Unit;
use crate::time::{Rate, Span, parse_share, refuse_thousands_point};

/// How a setting's values map to numbers and back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    /// In seconds.
    Duration,
    Count,
    Number,
    Share,
    /// In counts per period; a quota's are whole.
    Rate {
        period: Span,
        whole: bool,
    },
}

impl Document {
    pub(crate) fn same_setting(&self, one: &str, other: &str) -> bool {
        let full = |path| paths::full_path(&self.baseline, path, false).ok().map(|(full, _)| full);
        full(one).is_some_and(|path| Some(path) == full(other))
    }

    /// Whether each of `settings` does to the exported `baseline` what it does here, after `fixed`.
    /// An export holds every default, so those that follow another key no longer follow it.
    pub(crate) fn export_follows(&self, fixed: &[Setting], settings: &[Setting]) -> bool {
        let text = |document: &Self, settings: &[Setting]| {
            document.with(BASELINE, settings).map(|variant| export::as_written(&[variant]))
        };
        let alike = || -> Result<bool, Error> {
            let exported = Self::parse(&self.file, &text(self, fixed)?)?;
            let exported = Self { files: self.files.clone(), ..exported };
            settings.iter().try_fold(true, |alike, setting| {
                let all = [fixed, std::slice::from_ref(setting)].concat();
                Ok(alike && text(self, &all)? == text(&exported, &all)?)
            })
        };
        alike().unwrap_or(false)
    }

    /// The scale of a setting, given its first and last value.
    pub(crate) fn scale(&self, path: &str, [sample, last]: [&str; 2]) -> Result<Scale, String> {
        let rate = |whole| split_from_zero(sample).map(|(_, period)| Scale::Rate { period, whole });
        match paths::full_path(&self.baseline, path, false)?.1 {
            Type::Duration | Type::DurationOrUnlimited | Type::Interval | Type::Delay => {
                Ok(Scale::Duration)
            }
            Type::Jitter | Type::TickJitter
                if parse_share(sample).and(parse_share(last)).is_none() =>
            {
                Ok(Scale::Duration)
            }
            Type::Count(..) | Type::CountOrUnlimited(_) | Type::Priority | Type::Seed => {
                Ok(Scale::Count)
            }
            Type::Number(..) | Type::Amount(_) | Type::Costs => Ok(Scale::Number),
            Type::Share | Type::Jitter | Type::TickJitter => Ok(Scale::Share),
            Type::Rate | Type::RateOr(_) => rate(false),
            Type::Quota => rate(true),
            Type::QuotaOrUnlimited => rate(Rate::split(sample)?.0.max(Rate::split(last)?.0) > 1.0),
            _ => Err("only a duration, count, rate or share has a range".into()),
        }
    }
}

/// A point of a curve can be 0. Any other rate is refused where it is set.
fn split_from_zero(text: &str) -> Result<(f64, Span), String> {
    match text.strip_prefix("0/") {
        Some(period) => Rate::split(&format!("1/{period}")).map(|(_, period)| (0.0, period)),
        None => Rate::split(text),
    }
}

impl Scale {
    pub(crate) fn read(self, text: &str) -> Result<f64, String> {
        let text = text.trim().trim_matches('"');
        let number = text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
        match self {
            Self::Duration => text.parse().map(Span::as_secs),
            Self::Count => refuse_thousands_point(text).and(
                number
                    .filter(|number| number.fract() == 0.0)
                    .ok_or("expected a whole number".into()),
            ),
            Self::Number => number.ok_or("expected a number".into()),
            Self::Share => parse_share(text).ok_or("expected a share such as 10%".into()),
            Self::Rate { period, .. } => {
                split_from_zero(text).map(|(count, own)| count * (period.as_secs() / own.as_secs()))
            }
        }
        .map_err(|why| format!("{}: {why}", quoted(text)))
    }

    /// The nearest value that the setting can have.
    pub(crate) fn spell(self, value: f64) -> String {
        let short = |number: f64| format!("{number:.5e}").parse().unwrap_or(number);
        match self {
            Self::Duration => {
                Span::from_secs(format!("{value:.9e}").parse().unwrap_or(value)).to_string()
            }
            Self::Count => value.round().to_string(),
            Self::Number => short(value).to_string(),
            Self::Share => format!("{}%", short(100.0 * value)),
            Self::Rate { period, whole } => {
                let count = if whole || value >= 1e5 {
                    value.round()
                } else {
                    (short(value) * 1e4).round() / 1e4
                };
                format!("{count}{}", Rate { count: 1, period }.to_string().trim_start_matches('1'))
            }
        }
    }

    /// So many values at even steps, rounded so that a seventh of a range has a readable name.
    pub(crate) fn steps(self, low: f64, high: f64, count: usize) -> Vec<String> {
        let step = (high - low) / (count - 1) as f64;
        let third_digit = libm::exp10(libm::log10(step.abs()).floor() - 2.0);
        let grain = if self == Self::Duration && step.abs() >= 10.0 { 1.0 } else { third_digit };
        let grain = grain.clamp(f64::MIN_POSITIVE, 1.0);
        let inner = (1..count - 1).filter(|_| low != high);
        let inner = inner.map(|index| ((low + step * index as f64) / grain).round() * grain);
        let values = [low].into_iter().chain(inner).chain([high]);
        let mut labels: Vec<String> = values.map(|value| self.spell(value)).collect();
        labels.dedup();
        labels
    }

    /// Both ends, and the round values between them that are 2% to 5% apart, or closer in a
    /// narrow range.
    pub(crate) fn round_values(self, one: f64, other: f64) -> Vec<String> {
        let (low, high) = (one.min(other), one.max(other));
        let finest = if low > 0.0 { 0.0 } else { (high - low) / 1000.0 };
        let next = |value: &f64| {
            let step = self.round_step((0.02 * value.abs()).max(finest).min((high - low) / 100.0));
            Some(next_multiple(*value, step)).filter(|next| next > value && *next < high)
        };
        let values = std::iter::successors(Some(low), next).chain([high]);
        let mut labels: Vec<String> = values.map(|value| self.spell(value)).collect();
        labels.dedup();
        labels
    }

    /// A value in the unit of a chart's axis.
    pub(crate) fn plotted(self, value: f64) -> f64 {
        if let Self::Rate { period, .. } = self { value / period.as_secs() } else { value }
    }

    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::Duration => Unit::Seconds,
            Self::Count => Unit::Count,
            Self::Number => Unit::Ratio,
            Self::Share => Unit::Share,
            Self::Rate { .. } => Unit::PerSecond,
        }
    }

    /// The smallest round step that is at least `least`.
    pub(crate) fn round_step(self, least: f64) -> f64 {
        let whole = matches!(self, Self::Count | Self::Rate { whole: true, .. });
        if self == Self::Duration {
            return Span::from_secs(least).next_round().as_secs();
        }
        let powers = if whole { 0..19 } else { -4..19 };
        let mut steps =
            powers.flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * libm::exp10(power.into())));
        steps.find(|step| *step >= least).unwrap_or(least)
    }
}

/// In the direction of the step. A value that is a multiple may fall just short of it in floating point.
pub(crate) fn next_multiple(value: f64, step: f64) -> f64 {
    ((value / step + 1e-6).floor() + 1.0) * step
}

/// The two ends of `LO..HI`.
pub(crate) fn ends(range: &str) -> Option<(&str, &str)> {
    range.split_once("..").filter(|(low, high)| {
        !low.trim().is_empty() && !low.ends_with('/') && !high.starts_with('/')
    })
}

/// Splits `A,B,C` at the commas that are outside brackets, braces and quotes.
pub(crate) fn list(text: &str) -> Vec<String> {
    let (mut depth, mut quoted) = (0i64, false);
    let separator = |c: char| {
        quoted ^= c == '"';
        depth += i64::from(!quoted && "[{".contains(c)) - i64::from(!quoted && "]}".contains(c));
        c == ',' && depth == 0 && !quoted
    };
    text.split(separator).map(|value| value.trim().to_owned()).collect()
}

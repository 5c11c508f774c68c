//! Checks: `peak_rps <= 40`, `mean(success_rate) >= 99.9%`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MetricId, Reading, Unit};
use crate::time::{Rate, Span, parse_share};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Relation {
    #[serde(rename = "<")]
    Below,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">")]
    Above,
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "==")]
    Equal,
}

/// A bound on a metric, for every replication or for their mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    /// As the user wrote it.
    pub(crate) text: String,
    pub(crate) metric: MetricId,
    pub(crate) of_mean: bool,
    pub(crate) relation: Relation,
    pub(crate) bound: f64,
}

impl Check {
    /// Reads a check; `find` turns the ending that the user wrote into a metric.
    pub(crate) fn parse(
        text: &str,
        find: impl FnOnce(&str) -> Result<MetricId, String>,
    ) -> Result<Self, String> {
        use Relation::*;
        let signs = [("<=", AtMost), (">=", AtLeast), ("==", Equal), ("<", Below), (">", Above)];
        let (left, relation, right) = signs
            .into_iter()
            .find_map(|(sign, relation)| {
                text.split_once(sign).map(|(left, right)| (left.trim(), relation, right.trim()))
            })
            .ok_or("a check reads \"METRIC <= VALUE\", with one of <, <=, >, >= and ==")?;
        let inside_mean = left.strip_prefix("mean(").and_then(|rest| rest.strip_suffix(')'));
        let metric = find(inside_mean.unwrap_or(left).trim())?;
        let bound = parse_bound(right, metric.definition().unit)?;
        let of_mean = inside_mean.is_some();
        Ok(Self { text: text.trim().to_owned(), metric, of_mean, relation, bound })
    }

    /// A missing value never holds.
    pub(crate) fn holds(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| match self.relation {
            Relation::Below => value < self.bound,
            Relation::AtMost => value <= self.bound,
            Relation::Above => value > self.bound,
            Relation::AtLeast => value >= self.bound,
            Relation::Equal => value == self.bound,
        })
    }

    /// Whether the run showed that it holds. Of a lower bound, that can only be a floor.
    pub(crate) fn passes(&self, reading: Reading) -> bool {
        self.holds(reading.value)
            && self.holds(reading.assured())
            && (!reading.is_cut_off || self.is_floor())
    }

    /// Whether it would fail however long the run went on.
    pub(crate) fn is_refuted(&self, reading: Reading) -> bool {
        let is_beyond = |value: f64| match self.relation {
            Relation::Below => value >= self.bound,
            Relation::AtMost | Relation::Equal => value > self.bound,
            Relation::Above | Relation::AtLeast => false,
        };
        match reading.is_cut_off {
            true => reading.value.is_some_and(is_beyond),
            false => !self.holds(reading.value),
        }
    }

    pub(crate) fn is_floor(&self) -> bool {
        matches!(self.relation, Relation::Above | Relation::AtLeast)
    }

    /// Grows as a value gets worse for this check.
    pub(crate) fn badness(&self, value: Option<f64>) -> f64 {
        value.map_or(f64::INFINITY, |value| match self.relation {
            Relation::Below | Relation::AtMost => value,
            Relation::Above | Relation::AtLeast => -value,
            Relation::Equal => (value - self.bound).abs(),
        })
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A bound must suit its metric: "5m" on a count, or 99.9 on a share, is a slip.
fn parse_bound(text: &str, unit: Unit) -> Result<f64, String> {
    let number = text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
    match unit {
        Unit::Seconds => number.map_or_else(|| text.parse().map(Span::as_secs), Ok),
        Unit::Share | Unit::YesNo => parse_share(text)
            .filter(|share| (0.0..=1.0).contains(share))
            .ok_or_else(|| "this metric is a share: write 0.999 or 99.9%".into()),
        Unit::PerSecond => number.map_or_else(|| text.parse().map(Rate::per_second), Ok),
        Unit::Ratio => parse_share(text).ok_or_else(|| "this metric is a plain number".into()),
        Unit::Count => number.ok_or_else(|| "this metric is a count: write a plain number".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Check, String> {
        Check::parse(text, |name| Ok(format!("source.api.{name}").parse()?))
    }

    #[test]
    fn bounds_take_the_unit_of_their_metric() {
        assert_eq!(parse("staleness_max_s<90m").unwrap().bound, 5400.0);
        assert_eq!(parse("peak_rps <= 120/m").unwrap().bound, 2.0);
        let check = parse("mean(success_rate) >= 99.9%").unwrap();
        assert!(check.of_mean && check.holds(Some(0.999)) && !check.holds(Some(0.9989)));
        assert!(!check.holds(None));
        for slip in ["success_rate >= 99.9", "requests < 5m", "peak_rps = 4", "peak_rps < nan"] {
            assert!(parse(slip).is_err(), "{slip}");
        }
    }
}

//! From values to places along an axis, and round values to mark.

use libm::{exp10, log10};

use super::{Axis, Extent};
use crate::metrics::Unit;
use crate::report::words::{self, digits};
use crate::time::Span;

/// An axis turns logarithmic when its largest value is so many times a usual one.
const SPIKY: f64 = 40.0;
/// The same for a fitted axis, where points soon crowd.
const CROWDED: f64 = 25.0 / 3.0;
/// The room, in decades, between zero and where a logarithmic axis begins.
const FOOT: f64 = 0.4;
const LOG_SECONDS: [f64; 8] = [1.0, 10.0, 60.0, 600.0, 3600.0, 21_600.0, 86_400.0, 864_000.0];

#[derive(Clone, Debug)]
pub(super) struct AxisScale<'a> {
    pub(super) axis: &'a Axis,
    from: f64,
    to: f64,
    /// Logarithmic above this, and linear below so that zero has a place.
    knee: Option<f64>,
    /// The share of a labelled axis that is kept free.
    pub(super) label_room: f64,
}

impl<'a> AxisScale<'a> {
    /// `groups` holds the values of each panel on this axis.
    pub(super) fn new(axis: &'a Axis, mut groups: Vec<Vec<f64>>) -> Self {
        for values in &mut groups {
            values.retain(|value| value.abs() < 1e100);
            values.sort_by(f64::total_cmp);
        }
        let least =
            groups.iter().filter_map(|it| it.first().copied()).reduce(f64::min).unwrap_or(0.0);
        let most =
            groups.iter().filter_map(|it| it.last().copied()).reduce(f64::max).unwrap_or(0.0);
        let positive =
            groups.iter().map(|values| &values[values.partition_point(|it| *it <= 0.0)..]);
        let usual = |part: usize| {
            let each =
                positive.clone().filter_map(|values| values.get(values.len() / part).copied());
            each.fold(most, f64::min)
        };
        let knee = |low: f64| Some(exp10(log10(low.max(most / 1e6)).floor()));
        let (from, to, knee) = match axis.extent {
            Extent::Between(from, to) | Extent::Ticked(from, to, _) => (from, to, None),
            Extent::Elastic if most > SPIKY * usual(2) && most > 0.0 => (0.0, most, knee(usual(8))),
            Extent::Fitted if most > CROWDED * usual(3) && least >= 0.0 => {
                (least, most, knee(usual(usize::MAX)))
            }
            Extent::Fitted if most - least > most.abs() * 1e-6 => (least, most, None),
            _ => (least.min(0.0), if most > 0.0 { most } else { 1.0 }, None),
        };
        let is_sound = from != to && (to - from).is_finite();
        let (from, to) = if is_sound { (from, to) } else { (0.0, 1.0) };
        Self { axis, from, to, knee, label_room: 0.0 }
    }

    pub(super) fn is_logarithmic(&self) -> bool {
        self.knee.is_some()
    }

    pub(super) fn title(&self) -> String {
        match self.is_logarithmic() {
            true => format!("{} (log scale)", self.axis.title).trim().to_owned(),
            false => self.axis.title.clone(),
        }
    }

    /// From 0 to 1, leaving a margin where the data set the extent.
    pub(super) fn place(&self, value: f64) -> f64 {
        let warp = |value: f64| match self.knee {
            Some(knee) if value > knee || self.from > 0.0 => FOOT + log10(value / knee),
            Some(knee) => FOOT * value / knee,
            None => value,
        };
        let (before, after) = match self.axis.extent {
            Extent::Between(..) | Extent::Ticked(..) => (0.0, 0.0),
            Extent::Fitted => (0.05, 0.05),
            Extent::Labelled => (0.0, self.label_room),
            Extent::FromZero | Extent::Elastic => (0.0, 0.08),
        };
        let part = (warp(value) - warp(self.from)) / (warp(self.to) - warp(self.from));
        before + part * (1.0 - before - after)
    }

    /// Places and labels, no two of them nearer than `room` says that their labels need.
    pub(super) fn ticks(&self, room: impl Fn(&str) -> f64) -> Vec<(f64, String)> {
        let placed = |ticks: Vec<(f64, String)>| -> Vec<(f64, String)> {
            let ticks = ticks.into_iter().map(|(value, label)| (self.place(value), label));
            ticks
                .filter(|(place, _)| (-1e-9..=1.0 + 1e-9 - self.label_room / 4.0).contains(place))
                .collect()
        };
        let clear = |a: &(f64, String), b: &(f64, String)| {
            (a.0 - b.0).abs() >= (room(&a.1) + room(&b.1)) / 2.0
        };
        let fits = |ticks: &Vec<(f64, String)>| ticks.windows(2).all(|it| clear(&it[0], &it[1]));
        let labelled =
            |values: Vec<f64>| placed(values.into_iter().map(|it| (it, self.label(it))).collect());
        let every =
            |ticks: &[(f64, String)], nth| ticks.iter().step_by(nth).cloned().collect::<Vec<_>>();
        let choices: Vec<Vec<(f64, String)>> = match (&self.axis.extent, self.knee) {
            (Extent::Ticked(.., ticks), _) => {
                let ticks = placed(ticks.clone());
                let mut thinned = (1..=ticks.len()).map(|nth| every(&ticks, nth));
                return thinned.find(fits).unwrap_or_default();
            }
            (_, Some(knee)) => {
                let within = |factors: &[f64]| {
                    let each = |decade| factors.iter().map(move |factor| decade * factor);
                    labelled(self.decades(knee).into_iter().flat_map(each).collect())
                };
                let decades = within(&[1.0]);
                let factors: &[f64] =
                    if self.axis.unit == Unit::Seconds { &[1.0, 3.0] } else { &[1.0, 2.0, 5.0] };
                let finer = (decades.len() < 4).then(|| within(factors));
                let thinned = (1..9).map(|nth| every(&decades, nth));
                let mut choices: Vec<_> = finer.into_iter().chain(thinned).collect();
                for ticks in &mut choices {
                    let zero = labelled(vec![0.0]).pop();
                    ticks.splice(
                        ..0,
                        zero.filter(|zero| ticks.first().is_none_or(|it| clear(zero, it))),
                    );
                }
                choices
            }
            _ => [8.0, 5.0, 3.0, 2.0, 1.0].map(|most| labelled(self.multiples(most))).into(),
        };
        choices.into_iter().find(fits).unwrap_or_default()
    }

    fn decades(&self, knee: f64) -> Vec<f64> {
        let decades = (0..8).map(|power| knee * exp10(power.into()));
        match self.axis.unit {
            Unit::Seconds => {
                let clock =
                    LOG_SECONDS.into_iter().chain([100.0 * 86_400.0]).filter(|it| *it >= knee);
                decades.filter(|it| *it < 0.5).chain(clock).collect()
            }
            _ => decades.collect(),
        }
    }

    /// Multiples of the smallest round step that cuts the axis into at most so many parts.
    fn multiples(&self, most: f64) -> Vec<f64> {
        let least = (self.to - self.from) / most;
        let step = match self.axis.unit {
            Unit::Seconds => Span::from_secs(least).next_round().as_secs(),
            unit => {
                let decade = exp10(log10(least).floor());
                let step =
                    [1.0, 2.0, 5.0].map(|it| it * decade).into_iter().find(|it| *it >= least);
                step.unwrap_or(10.0 * decade).max(if unit == Unit::Count && self.to >= 1.0 {
                    1.0
                } else {
                    0.0
                })
            }
        };
        let first = (self.from / step).floor();
        let values = (0..most as u32 + 3).map(|nth| (first + f64::from(nth)) * step);
        let is_share = matches!(self.axis.unit, Unit::Share | Unit::YesNo);
        let top = if is_share { 1.0 + 1e-9 } else { f64::INFINITY };
        values.filter(|value| (self.from.min(0.0)..=top).contains(value)).collect()
    }

    /// Exact, since ticks on a zoomed axis differ only in their last digits.
    fn label(&self, value: f64) -> String {
        match self.axis.unit {
            Unit::Seconds if value >= 60.0 => {
                Span::from_secs((value * 1e6).round() / 1e6).to_string()
            }
            Unit::Seconds if value >= 1.0 => format!("{}s", digits(value, 9)),
            Unit::Seconds => words::duration(value),
            Unit::Share | Unit::YesNo => format!("{}%", digits(value * 100.0, 9)),
            Unit::PerSecond if value > 0.0 => format!("{}/s", digits(value, 9)),
            _ => digits(value, 9),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(unit: Unit, extent: Extent, groups: &[&[f64]]) -> String {
        let axis = Axis::new("", unit, extent);
        let scale = AxisScale::new(&axis, groups.iter().map(|values| values.to_vec()).collect());
        scale.ticks(|_| 0.05).into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn times_are_round_at_every_length() {
        let times = |from, to| labels(Unit::Seconds, Extent::Between(from, to), &[]);
        assert_eq!(times(0.0, 5400.0), "0s 15m 30m 45m 1h 1h15m 1h30m");
        assert_eq!(times(0.0, 0.08), "0s 10ms 20ms 30ms 40ms 50ms 60ms 70ms 80ms");
        assert_eq!(times(0.0, 365.0 * 86_400.0), "0s 60d 120d 180d 240d 300d 360d");
        assert!(times(3600.0, 3604.0).starts_with("1h 1h500ms 1h1s"));
    }

    #[test]
    fn a_spike_in_one_panel_turns_the_axis_logarithmic() {
        let load = |peak| labels(Unit::Count, Extent::Elastic, &[&[5.0, 8.0, 9.0], &[peak]]);
        assert_eq!(load(40.0), "0 5 10 15 20 25 30 35 40");
        assert_eq!(load(10_000.0), "0 1 10 100 1,000 10,000");
    }
}

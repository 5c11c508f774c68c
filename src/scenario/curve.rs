//! The rate of a Poisson schedule: steady, or a curve over the run.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::input::{DateOrder, Rates};
use crate::keys::{Declared, Keys, keys};
use crate::time::{Epoch, Rate, Span, Time};

keys! {
    struct CurveKeys {
        /// The rate at times of the run, as in `{ 4h = "50/s", 14h = "900/s" }`. It is linear
        /// between them.
        at: Vec<(Span, f64)> = Points.required().instead_of("file"),
        /// The curve wraps round in this time. Left out, it is flat beyond its points.
        every: Option<Span> = Interval.optional(),
        /// A CSV of times and requests a second. Each rate holds until the next row, and the last
        /// as long as the one before.
        _file: IgnoredAny = File.optional().instead_of("at"),
        /// The file's column of rates. Left out, it is the only one besides the times.
        _column: IgnoredAny = Text.optional(),
        /// The file's column of times. Left out, it is `time` or `timestamp`.
        _time_column: IgnoredAny = Text.optional(),
        /// How the file writes a date such as 03/04/2026. Left out, one of its dates must tell.
        _date_order: IgnoredAny = Choice(DateOrder::NAMES).optional(),
    }
}

pub(super) fn curve_keys() -> Keys {
    CurveKeys::keys()
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(crate) enum Load {
    Steady(Rate),
    Curve(Curve),
}

impl Load {
    /// Of a curve, the mean over the run.
    pub(crate) fn per_second(&self) -> f64 {
        match self {
            Self::Steady(rate) => rate.per_second(),
            Self::Curve(curve) => curve.mean,
        }
    }

    pub(crate) fn highest(&self) -> f64 {
        match self {
            Self::Steady(rate) => rate.per_second(),
            Self::Curve(curve) => curve.corners.iter().map(|it| it.rate).fold(0.0, f64::max),
        }
    }
}

/// Linear from each corner to the next. It is flat after the last, or begins again there.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "CurveKeys")]
pub(crate) struct Curve {
    /// The first is at time 0, and two at one time make a step.
    corners: Arc<[Corner]>,
    every: Option<Span>,
    mean: f64,
    /// If it follows a file, and does not repeat.
    pub(super) file_ends: Option<Span>,
}

/// The time in a file at which the run begins, and the curve's `every`.
pub(super) type Frame = (u64, Option<Span>);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Corner {
    seconds: f64,
    rate: f64,
    /// The ticks that are expected before it.
    ticks: f64,
}

impl From<CurveKeys> for Curve {
    fn from(CurveKeys { at, every, .. }: CurveKeys) -> Self {
        let points = at.iter().map(|(time, rate)| (time.as_secs(), *rate));
        let (first, last) =
            points.clone().next().zip(points.clone().next_back()).unwrap_or_default();
        let Some(period) = every.map(Span::as_secs) else {
            return Self::through([(0.0, first.1)].into_iter().chain(points), None);
        };
        let gap = period - last.0 + first.0;
        let wrapped =
            if gap > 0.0 { first.1 + (last.1 - first.1) * first.0 / gap } else { first.1 };
        Self::through([(0.0, wrapped)].into_iter().chain(points).chain([(period, wrapped)]), every)
    }
}

impl Curve {
    fn through(points: impl Iterator<Item = (f64, f64)>, every: Option<Span>) -> Self {
        let corners =
            points.scan(Corner { seconds: 0.0, rate: 0.0, ticks: 0.0 }, |last, (seconds, rate)| {
                let ticks = last.ticks + (seconds - last.seconds) * rate.midpoint(last.rate);
                *last = Corner { seconds, rate, ticks };
                Some(*last)
            });
        Self { corners: corners.collect(), every, mean: 0.0, file_ends: None }
    }

    /// What decides its corners if it follows a file, besides that file.
    pub(super) fn frame(&self, file: &Rates, start: Epoch) -> Frame {
        (if file.absolute { start.0 } else { 0 }, self.every)
    }

    /// With the rates of a file. There are none before the first row or after the last.
    pub(super) fn following(file: &Rates, (origin, every): Frame) -> Self {
        let period = every.unwrap_or(Span::FOREVER);
        let seconds = |nanos: u64| Span(nanos.saturating_sub(origin)).min(period).as_secs();
        let before = [0.0].into_iter().chain(file.rows.iter().map(|(_, rate)| *rate));
        let rows = file.rows.iter().copied().chain([(file.end(), 0.0)]).zip(before);
        let steps =
            rows.flat_map(|((time, rate), before)| [before, rate].map(|it| (seconds(time), it)));
        let end = every.map(|period| (period.as_secs(), 0.0));
        Self {
            file_ends: every.is_none().then(|| Span(file.end().saturating_sub(origin))),
            ..Self::through([(0.0, 0.0)].into_iter().chain(steps).chain(end), every)
        }
    }

    /// Where its corners are in memory, which its clones share, and what they take.
    pub(super) fn memory(&self) -> (usize, u64) {
        (Arc::as_ptr(&self.corners).addr(), size_of_val(&*self.corners) as u64)
    }

    pub(super) fn has_clones(&self) -> bool {
        Arc::strong_count(&self.corners) > 1
    }

    pub(super) fn take_mean(&mut self, duration: Span) {
        self.mean = self.ticks_by(Time::ZERO + duration) / duration.as_secs();
    }

    /// The first time between the two at which it is highest, if it is clearly lower at that `time`.
    #[cfg(feature = "cli")]
    pub(crate) fn busier_than(&self, time: Span, (first, last): (Span, Span)) -> Option<Span> {
        let period = self.every.unwrap_or(Span::FOREVER);
        let rate = |time: &Span| {
            let seconds = Span(time.0 % period.0).as_secs();
            let (from, slope) = self.stretch(|corner| corner.seconds <= seconds);
            from.rate + slope * (seconds - from.seconds)
        };
        let corners = self.corners.iter().map(|corner| Span::SECOND.scaled(corner.seconds));
        let corners =
            corners.map(|at| if at < first { at + (first - at).ceil_to(period) } else { at });
        let times = corners.filter(|at| *at < last).chain([first, last]);
        let peak = times.max_by(|a, b| rate(a).total_cmp(&rate(b)).then(b.cmp(a)))?;
        (rate(&peak) > 1.1 * rate(&time)).then_some(peak)
    }

    /// Whether no tick is to come from then on.
    #[cfg(feature = "cli")]
    pub(crate) fn has_run_dry(&self, time: Time) -> bool {
        self.time_of(self.ticks_by(time) + 1.0) == Time::NEVER
    }

    pub(crate) fn period(&self) -> Option<Span> {
        self.every
    }

    fn last(&self) -> Corner {
        self.corners[self.corners.len() - 1]
    }

    /// The last corner that `is_passed`, and by how much the rate rises each second after it.
    fn stretch(&self, is_passed: impl Fn(&Corner) -> bool) -> (Corner, f64) {
        let next = self.corners.partition_point(is_passed).max(1);
        let from = self.corners[next - 1];
        let slope = |to: &Corner| (to.rate - from.rate) / (to.seconds - from.seconds);
        (from, self.corners.get(next).map_or(0.0, slope))
    }

    /// How many ticks are expected from time 0 until then.
    pub(crate) fn ticks_by(&self, time: Time) -> f64 {
        let period = self.every.unwrap_or(Span::FOREVER);
        let (rounds, seconds) = (time.0 / period.0, Span(time.0 % period.0).as_secs());
        let (from, slope) = self.stretch(|corner| corner.seconds <= seconds);
        let since = seconds - from.seconds;
        rounds as f64 * self.last().ticks + from.ticks + since * (from.rate + slope * since / 2.0)
    }

    /// How many are expected in so long a time before time 0: it wraps round, or is flat there.
    pub(crate) fn ticks_before(&self, span: Span) -> f64 {
        let Some(period) = self.every else {
            return self.stretch(|corner| corner.seconds <= 0.0).0.rate * span.as_secs();
        };
        let rounds = span.ceil_to(period);
        self.ticks_by(Time::ZERO + rounds) - self.ticks_by(Time::ZERO + (rounds - span))
    }

    /// When so many are expected: the inverse of [`Self::ticks_by`].
    pub(crate) fn time_of(&self, ticks: f64) -> Time {
        let (each, period) = (self.last().ticks, self.every.unwrap_or_default());
        let rounds = if self.every.is_some() { (ticks / each).floor() } else { 0.0 };
        let ticks = (ticks - rounds * each).max(0.0);
        let (from, slope) = self.stretch(|corner| corner.ticks <= ticks);
        let more = ticks - from.ticks;
        let rate_then = (from.rate * from.rate + 2.0 * slope * more).max(0.0).sqrt();
        let since = if more > 0.0 { more / from.rate.midpoint(rate_then) } else { 0.0 };
        Time::ZERO + period.times(rounds as u64) + Span::from_secs(from.seconds + since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(points: &[(u64, f64)], every: Option<u64>) -> Curve {
        let at = points.iter().map(|(seconds, rate)| (Span::secs(*seconds), *rate)).collect();
        let (_file, _column, _time_column, _date_order) = Default::default();
        CurveKeys { at, every: every.map(Span::secs), _file, _column, _time_column, _date_order }
            .into()
    }

    #[test]
    fn the_ticks_are_the_area_under_the_curve_and_each_has_its_time() {
        // It falls from 6 at 8 s to 0 at 12 s, which is 2 s of the next round.
        let wrapping = curve(&[(2, 0.0), (8, 6.0)], Some(10));
        let flat_beyond = curve(&[(2, 1.0), (8, 7.0)], None);
        for (curve, seconds, ticks) in [
            (&wrapping, 1, 2.25),
            (&wrapping, 4, 5.0),
            (&wrapping, 9, 26.25),
            (&wrapping, 34, 95.0),
            (&flat_beyond, 1, 1.0),
            (&flat_beyond, 10, 40.0),
        ] {
            let time = Time::ZERO + Span::secs(seconds);
            assert_eq!((curve.ticks_by(time), curve.time_of(ticks)), (ticks, time));
        }
    }

    #[test]
    fn a_curve_that_has_run_dry_has_no_further_tick() {
        assert_eq!(curve(&[(0, 2.0), (1, 0.0)], None).time_of(1.5), Time::NEVER);
        assert_eq!(curve(&[(0, 0.0)], Some(10)).time_of(1.0), Time::NEVER);
    }
}

//! Durations of which some are still running when the run ends, and whether that hides anything.

use super::{Histogram, Reading, Total, Trend, rank};
use crate::time::Span;

/// A figure that those still running could raise by no more than this stands as it is.
const MARGIN: f64 = 1.05;

#[derive(Clone, Debug, Default)]
pub(crate) struct Censored {
    pub(crate) ended: Histogram,
    /// How long each of the others had lasted at the end.
    pub(crate) running: Histogram,
    /// Those that left the same line with no such duration, as by a timeout.
    pub(crate) lost: Total,
}

impl Censored {
    pub(crate) fn merged<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        parts.fold(Self::default(), |mut all, part| {
            all.ended.absorb(&part.ended);
            all.running.absorb(&part.running);
            all.lost = all.lost + part.lost;
            all
        })
    }

    /// With each that is running counted as far as it has come.
    pub(crate) fn so_far(&self, quantile: f64) -> Reading {
        let mut all = self.ended.clone();
        all.absorb(&self.running);
        Reading::at_least_if(self.hides(quantile), all.quantile_s(quantile))
    }

    /// The same if it is cut off. Otherwise those that have only just begun must not pull it down, as a
    /// whole fleet's waits would after a late publication.
    pub(crate) fn in_the_end(&self, quantile: f64) -> Reading {
        let (so_far, all) = (self.so_far(quantile), self.ended.count() + self.running.count());
        let mut left = rank(quantile, all) as f64 - 1e-3;
        let estimate = self.weighted().into_iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        estimate.filter(|_| !so_far.is_cut_off).map_or(so_far, |(it, _)| it.as_secs().into())
    }

    pub(crate) fn mean_in_the_end(&self) -> Reading {
        let (ended, all) = (self.ended.total(), self.ended.total() + self.running.total());
        let rises = all.mean_s() > ended.mean_s().map(|mean| mean * MARGIN);
        if rises || self.running.count() == 0 {
            return Reading::at_least_if(rises, all.mean_s());
        }
        let sum: f64 = self.weighted().iter().map(|(time, weight)| time.as_secs() * weight).sum();
        (sum / all.count as f64).into()
    }

    /// Kaplan and Meier's estimate: each that is running hands its weight to those that have lasted longer.
    fn weighted(&self) -> Vec<(Span, f64)> {
        let mut all: Vec<_> =
            self.ended.values().map(|(time, count)| (time, false, count)).collect();
        all.extend(self.running.values().map(|(time, count)| (time, true, count)));
        all.sort_unstable();
        let (mut left, mut weight) = (self.ended.count() + self.running.count(), 1.0);
        let weigh = |(time, is_running, count): (Span, bool, u64)| {
            left -= count;
            if is_running && left > 0 {
                weight *= (left + count) as f64 / left as f64;
                return None;
            }
            Some((time, weight * count as f64))
        };
        all.into_iter().filter_map(weigh).collect()
    }

    /// Of those that ended, in a line that they joined during the `measured` time.
    pub(crate) fn quantile(&self, quantile: f64, measured: Span) -> Reading {
        let (trend, running) = (self.ended.trend(), self.running.total());
        let hides = piles_up(trend, (running, self.lost), measured)
            && (is_much_of(running, trend) || self.could_raise(quantile, running.count));
        Reading::at_least_if(hides || self.hides(quantile), self.ended.quantile_s(quantile))
    }

    pub(crate) fn mean(&self, measured: Span) -> Reading {
        censored_mean(self.ended.trend(), (self.running.total(), self.lost), measured)
    }

    /// Whether so many have already outlasted the quantile that it could be far higher. Younger
    /// ones say nothing, since any run cuts some short.
    fn hides(&self, quantile: f64) -> bool {
        let Some(seen) = self.ended.quantile(quantile) else { return self.running.count() > 0 };
        self.could_raise(quantile, self.running.count_above(seen))
    }

    /// If so many `more` took longer than all that have ended.
    fn could_raise(&self, quantile: f64, more: u64) -> bool {
        let highest = self.ended.at_rank(rank(quantile, self.ended.count() + more));
        let both = self.ended.quantile(quantile).zip(highest);
        both.is_none_or(|(seen, highest)| highest > seen.scaled(MARGIN).max(seen))
    }
}

/// The mean of those that have ended.
pub(crate) fn censored_mean(
    trend: Trend,
    (running, lost): (Total, Total),
    measured: Span,
) -> Reading {
    let (ended, all) = (trend.total(), trend.total() + running);
    let rises = all.mean_s() > ended.mean_s().map(|mean| mean * MARGIN);
    let piles_up = is_much_of(running, trend) && piles_up(trend, (running, lost), measured);
    Reading::at_least_if(rises || piles_up, ended.mean_s())
}

fn is_much_of(running: Total, ended: Trend) -> bool {
    100 * running.count > (ended.total() + running).count
}

/// Whether those that are running stand in a growing line. They are younger than those who came
/// through, and yet will wait longer. Such a line holds more than Little's law gives: twice as many if
/// it was empty when the measuring began.
fn piles_up(trend: Trend, (running, lost): (Total, Total), measured: Span) -> bool {
    let (waiting, all) = (running.count as f64, (trend.total() + running).count as f64);
    let mean = trend.total().mean_s().unwrap_or(0.0);
    let usual = (all * mean + lost.nanos as f64 / 1e9) / measured.as_secs();
    // A herd that has only just set out is no line.
    let has_waited = |time: f64| running.mean_s() > Some(time);
    // A line's length has a long tail, so a small part of the work must stand out more.
    let chance = if is_much_of(running, trend) {
        1.5 * usual + 4.0 * usual.sqrt() + 1.0
    } else {
        8.0 * usual + 10.0
    };
    let is_far_longer = waiting > chance && has_waited(0.75 * mean);
    // Those in a line have on average waited half as long as its first.
    let goes_on_rising = trend.risen_to_s().is_some_and(|latest| has_waited(0.4 * latest));
    is_far_longer || goes_on_rising && waiting > usual * (1.0 - waiting / all)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUN: Span = Span::secs(600);

    fn of(ended: impl Iterator<Item = u64>, running: impl Iterator<Item = u64>) -> Censored {
        let mut all = Censored::default();
        ended.for_each(|seconds| all.ended.record(Span::secs(seconds)));
        running.for_each(|seconds| all.running.record(Span::secs(seconds)));
        all
    }

    #[test]
    fn work_in_its_ordinary_course_hides_nothing() {
        let steady = of([100; 500].into_iter(), 0..100);
        assert_eq!([steady.quantile(1.0, RUN), steady.mean(RUN)], [100.0.into(); 2]);
    }

    #[test]
    fn overdue_work_hides_the_quantiles_that_it_could_reach() {
        let stuck = of([1; 1000].into_iter(), [60; 5].into_iter());
        assert_eq!([0.5, 0.99, 0.999, 1.0].map(|it| stuck.hides(it)), [false, false, true, true]);
        assert_eq!(stuck.so_far(1.0), Reading::at_least_if(true, Some(60.0)));
        assert!(stuck.mean(RUN).is_cut_off);
    }

    #[test]
    fn those_that_have_just_begun_pull_no_figure_down() {
        // One round of 1 to 100 s has ended, and a second is 10 s old.
        let late = of((1..=100).chain(1..=10), [10; 90].into_iter());
        assert_eq!(late.in_the_end(0.5), 50.0.into());
        let mean = late.mean_in_the_end();
        assert!(!mean.is_cut_off && (mean.value.unwrap() - 50.5).abs() < 1e-9);
    }

    #[test]
    fn a_growing_line_hides_its_waits_though_none_is_overdue() {
        // One a second comes for 600 s, and one in two seconds is served.
        let growing = of(0..300, 0..299);
        assert!(!growing.hides(1.0) && growing.quantile(0.99, RUN).is_cut_off);
        assert!(growing.mean(RUN).is_cut_off);
        // With five in six served, the median is 60 s, and those that have ended give 50 s.
        let slowly = of((0..500).map(|nth| nth / 5), 0..100);
        assert!(slowly.quantile(0.5, RUN).is_cut_off);
    }
}

//! Whether a check held, and how much that proves.

use statrs::distribution::{Beta, ContinuousCDF};

use super::VariantResults;
use crate::metrics::{Check, Doubt, MetricKind, Reading, Recovered};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CheckVerdict<'a> {
    pub(crate) check: &'a Check,
    pub(crate) passed: bool,
    /// The worst replication's value, or the mean for a check of the mean. None if one is missing.
    pub(crate) worst: Option<f64>,
    /// The replications in which the bound held, and how many ran.
    pub(crate) held: usize,
    pub(crate) of: usize,
    /// The replications in which the end of the run cut its metric off.
    pub(crate) cut_off: usize,
    /// The worst that overdue work could make of a success rate, if that would fail the check.
    pub(crate) lowest: Option<f64>,
    /// It failed only because of these two, and a longer run might pass.
    pub(crate) is_undecided: bool,
}

impl<'a> CheckVerdict<'a> {
    pub(super) fn of(check: &'a Check, variant: &VariantResults) -> Self {
        let (readings, cut_off) = (variant.readings(&check.metric), variant.cut_off(&check.metric));
        let deciding = if check.of_mean {
            let value = variant.estimate(&check.metric).map(|estimate| estimate.mean);
            let lowest = variant.lowest(&check.metric).map(|estimate| estimate.mean);
            vec![Reading { value, is_cut_off: cut_off > 0, lowest }]
        } else {
            readings.clone()
        };
        let worse = |a: &_, b: &_| check.badness(*a).total_cmp(&check.badness(*b));
        let passed = !deciding.is_empty() && deciding.iter().all(|it| check.passes(*it));
        let is_refuted = deciding.iter().any(|it| check.is_refuted(*it))
            || finishes_too_late(check, variant, &readings);
        Self {
            check,
            passed,
            worst: deciding.iter().map(|it| it.value).max_by(worse).flatten(),
            held: readings.iter().filter(|it| check.passes(**it)).count(),
            of: readings.len(),
            cut_off,
            lowest: deciding
                .iter()
                .filter_map(|it| it.lowest)
                .filter(|it| !check.holds(Some(*it)))
                .reduce(f64::min),
            is_undecided: !passed && !is_refuted && !is_lost(check, variant),
        }
    }

    pub(crate) fn failure_rate_at_most(&self) -> f64 {
        failure_rate_at_most(self.held, self.of)
    }
}

/// Whether a check of `finished_s` fails even if each unfinished batch ended with the run.
fn finishes_too_late(check: &Check, variant: &VariantResults, readings: &[Reading]) -> bool {
    let end = variant.measured_s.as_ref().filter(|_| check.metric.kind == MetricKind::Finished);
    let Some(end) = end.map(|measured| measured.end) else { return false };
    let mut soonest = readings.iter().map(|it| it.value.unwrap_or(end));
    let is_late = |time: f64| check.is_refuted(Reading::at_least_if(true, Some(time)));
    match check.of_mean {
        true => is_late(soonest.sum::<f64>() / readings.len() as f64),
        false => soonest.any(is_late),
    }
}

/// Whether a check of a recovery fails on replications that no longer run would bring back, or
/// make clear.
fn is_lost(check: &Check, variant: &VariantResults) -> bool {
    let endings = variant.recoveries(&check.metric.owner);
    let count = |test: fn(&&Recovered) -> bool| endings.iter().filter(test).count() as f64;
    let lost = count(|ending| match ending {
        Recovered::Never(_) => true,
        Recovered::Unknown(doubt) => {
            matches!(
                doubt,
                Doubt::NextEvent
                    | Doubt::OtherEvent
                    | Doubt::AlreadyBehind
                    | Doubt::TroubleAnyway
                    | Doubt::LoadEnds
                    | Doubt::Newcomer
            )
        }
        Recovered::After(_) => false,
    });
    match check.metric.kind {
        MetricKind::HasRecovered if check.of_mean => {
            1.0 - lost / (endings.len() as f64) < check.bound
        }
        _ => lost > 0.0,
    }
}

/// The highest failure rate that the count leaves possible, at 95% (Clopper–Pearson).
pub(crate) fn failure_rate_at_most(held: usize, of: usize) -> f64 {
    Beta::new((of - held) as f64 + 1.0, held as f64).map_or(1.0, |beta| beta.inverse_cdf(0.95))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Replication;

    fn check(text: &str) -> Check {
        Check::parse(text, |name| Ok(format!("event.e.{name}").parse()?)).unwrap()
    }

    /// Those at the places in `cut_off` are cut off.
    fn variant(metric: &str, values: &[Option<f64>], cut_off: &[usize]) -> VariantResults {
        let run = |(at, value): (usize, &Option<f64>)| Replication {
            values: vec![*value],
            cut_off: if cut_off.contains(&at) { vec![0] } else { Vec::new() },
            ..Replication::default()
        };
        let replications = values.iter().enumerate().map(run).collect();
        VariantResults {
            metrics: [format!("event.e.{metric}").parse().unwrap()].into(),
            replications,
            ..VariantResults::default()
        }
    }

    #[test]
    fn one_bad_replication_fails_a_check_but_not_its_mean() {
        let peaks = variant("peak_rps", &[Some(30.0), Some(41.0), Some(31.0)], &[]);
        let (each, mean) = (check("peak_rps <= 40"), check("mean(peak_rps) <= 40"));
        let verdict = CheckVerdict::of(&each, &peaks);
        assert_eq!((verdict.passed, verdict.worst, verdict.held), (false, Some(41.0), 2));
        assert!(CheckVerdict::of(&mean, &peaks).passed);
        assert!(!CheckVerdict::of(&each, &variant("peak_rps", &[Some(1.0), None], &[])).passed);
    }

    #[test]
    fn a_lower_bound_passes_only_a_floor() {
        let waits = variant("wait_p99_s", &[Some(10.0), Some(10.0)], &[1]);
        // Whether it passes, and whether a longer run might.
        for (bound, expected) in [
            ("< 20", (false, true)),
            ("<= 10", (false, true)),
            ("== 10", (false, true)),
            ("< 10", (false, false)),
            ("== 5", (false, false)),
            ("> 5", (true, false)),
            (">= 10", (true, false)),
        ] {
            for left in ["wait_p99_s", "mean(wait_p99_s)"] {
                let check = check(&format!("{left} {bound}"));
                let verdict = CheckVerdict::of(&check, &waits);
                assert_eq!((verdict.passed, verdict.is_undecided), expected, "{check}");
            }
        }
    }

    #[test]
    fn a_batch_that_is_unfinished_past_its_bound_needs_no_longer_run() {
        let mut batch = variant("finished_s", &[Some(20.0), None], &[1]);
        batch.measured_s = Some(0.0..300.0);
        let is_undecided = |text| CheckVerdict::of(&check(text), &batch).is_undecided;
        assert!(!is_undecided("finished_s <= 299") && is_undecided("finished_s <= 301"));
        assert!(
            !is_undecided("mean(finished_s) <= 159") && is_undecided("mean(finished_s) <= 161")
        );
    }

    #[test]
    fn a_mean_does_not_skip_what_was_cut_off() {
        let passes = |text, metric, cut_off: &[usize]| {
            CheckVerdict::of(&check(text), &variant(metric, &[Some(1.0), None], cut_off)).passed
        };
        assert!(passes("mean(recovery_s) <= 5", "recovery_s", &[]));
        assert!(!passes("mean(recovery_s) <= 5", "recovery_s", &[1]));
        assert!(passes("mean(recovered) >= 50%", "recovered", &[1]));
        assert!(!passes("mean(recovered) >= 51%", "recovered", &[1]));
    }

    #[test]
    #[cfg(feature = "cli")]
    fn the_worst_replication_may_be_one_that_was_cut_off() {
        let mut waits = variant("wait_p99_s", &[Some(12.0), Some(10.0)], &[1]);
        (waits.checks, waits.replications[1].number) = (vec![check("wait_p99_s < 15")], 2);
        assert_eq!((waits.worst_replication(), waits.replications_that_hold()), (Some(2), 1));
    }

    #[test]
    fn ten_of_ten_leaves_a_quarter_possible() {
        // 1 − 0.05^(1/10)
        let bound = failure_rate_at_most(10, 10);
        assert!((bound - 0.2589).abs() < 1e-3, "{bound}");
    }
}

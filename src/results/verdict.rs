//! Whether a check held, and how much that proves.

use statrs::distribution::{Beta, ContinuousCDF};

use super::Estimate;
use crate::metrics::Check;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Verdict<'a> {
    pub(crate) check: &'a Check,
    pub(crate) passed: bool,
    /// The worst replication's value, or the mean for a check of the mean. None if one is missing.
    pub(crate) worst: Option<f64>,
    /// The replications in which the bound held, and how many ran.
    pub(crate) held: usize,
    pub(crate) of: usize,
}

impl<'a> Verdict<'a> {
    pub(super) fn of(check: &'a Check, values: &[Option<f64>]) -> Self {
        let worst = if check.of_mean {
            let known: Vec<f64> = values.iter().copied().flatten().collect();
            Estimate::of(&known).map(|estimate| estimate.mean)
        } else {
            let worse = |a: &_, b: &_| check.badness(*a).total_cmp(&check.badness(*b));
            values.iter().copied().max_by(worse).flatten()
        };
        let held = values.iter().filter(|value| check.holds(**value)).count();
        Self { check, passed: check.holds(worst), worst, held, of: values.len() }
    }

    pub(crate) fn failure_rate_at_most(&self) -> f64 {
        failure_rate_at_most(self.held, self.of)
    }
}

/// The highest failure rate that the count leaves possible, at 95% (Clopper–Pearson).
pub(crate) fn failure_rate_at_most(held: usize, of: usize) -> f64 {
    Beta::new((of - held) as f64 + 1.0, held as f64).map_or(1.0, |beta| beta.inverse_cdf(0.95))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Check {
        Check::parse(text, |name| Ok(name.to_owned())).unwrap()
    }

    #[test]
    fn one_bad_replication_fails_a_check_but_not_its_mean() {
        let values = [Some(30.0), Some(41.0), Some(31.0)];
        let (each, mean) = (check("peak_rps <= 40"), check("mean(peak_rps) <= 40"));
        let verdict = Verdict::of(&each, &values);
        assert_eq!((verdict.passed, verdict.worst, verdict.held), (false, Some(41.0), 2));
        assert!(Verdict::of(&mean, &values).passed);
        assert!(!Verdict::of(&each, &[Some(1.0), None]).passed);
    }

    #[test]
    fn ten_of_ten_leaves_a_quarter_possible() {
        // 1 − 0.05^(1/10)
        let check = check("peak_rps <= 40");
        let bound = Verdict::of(&check, &[Some(1.0); 10]).failure_rate_at_most();
        assert!((bound - 0.2589).abs() < 1e-3, "{bound}");
    }
}

//! Every metric of one run.

use std::collections::BTreeMap;
use std::path::Path;

use fleetsim::Scenario;

use super::plan::Plan;
use super::trial::{Stop, Verdict, only_if};

/// By full name.
pub(super) struct Values(pub(super) BTreeMap<String, Option<f64>>);

impl Values {
    pub(super) fn of(plan: &Plan) -> Verdict<Self> {
        Self::first(Scenario::parse(&plan.text()))
    }

    pub(super) fn of_file(path: &Path) -> Verdict<Self> {
        Self::first(Scenario::load(path))
    }

    fn first(scenario: Result<Scenario, fleetsim::Error>) -> Verdict<Self> {
        let results = match scenario.and_then(|scenario| scenario.run()) {
            Ok(results) => results,
            Err(error) => {
                only_if(!is_endless(&error.to_string()))?;
                return Err(Stop::Broken(error.to_string()));
            }
        };
        let metrics = results.metrics("baseline").unwrap().into_iter();
        Ok(Self(metrics.map(|(name, metric)| (name, metric.values()[0])).collect()))
    }

    /// The entities that have this metric.
    pub(super) fn owners<'a>(&'a self, metric: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |name| name.strip_suffix(metric)?.strip_suffix('.'))
    }

    pub(super) fn sum(&self, owner: &str, metrics: &str) -> f64 {
        metrics.split(' ').map(|metric| self.0[&format!("{owner}.{metric}")].unwrap_or(0.0)).sum()
    }

    /// Holds sums of one entity's metrics against each other: "served + refused <= requests".
    pub(super) fn obey(&self, owner: &str, rules: &[&str]) -> Verdict {
        for rule in rules {
            let (left, right) = rule.split_once(" <= ").or(rule.split_once(" == ")).unwrap();
            let [left, right] = [left, right].map(|side| self.sum(owner, &side.replace(" +", "")));
            let holds = if rule.contains("==") { left == right } else { left <= right };
            ensure!(holds, "{owner}: {rule}, but they are {left} and {right}");
        }
        Ok(())
    }

    /// Holds each of its metrics against the same one in a run with some `change`.
    pub(super) fn against(
        &self,
        other: &Self,
        change: &str,
        holds: impl Fn(&str, Option<f64>, Option<f64>) -> bool,
    ) -> Verdict {
        for (name, before) in &self.0 {
            let after = other.0.get(name).copied().flatten();
            ensure!(
                holds(name, *before, after),
                "{name} goes from {before:?} to {after:?} with {change}"
            );
        }
        Ok(())
    }
}

/// Endless retries with no delay at all are rightly refused, beforehand or when they begin.
pub(super) fn is_endless(error: &str) -> bool {
    error.contains("without time advancing")
        || error.contains("over 10^15 requests, mostly the retries")
}

/// Whether a full name is of one of these metrics.
pub(super) fn is_among(name: &str, metrics: &str) -> bool {
    metrics.split_whitespace().any(|metric| name.rsplit('.').next() == Some(metric))
}

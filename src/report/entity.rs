//! Finding the metrics of one source, controller, queue or event.

use super::words;
use crate::metrics::Definition;
use crate::results::Variant;

/// Whether a name fits a pattern such as `source.*.peak_rps`.
pub(super) fn fits(name: &str, pattern: &str) -> bool {
    let (name, pattern) = (name.split('.'), pattern.split('.'));
    name.clone().count() == pattern.clone().count()
        && name.zip(pattern).all(|(part, wanted)| wanted == "*" || part == wanted)
}

/// Over the replications that have a value.
pub(super) fn mean(variant: &Variant, metric: &str) -> Option<f64> {
    Some(variant.estimate(metric)?.mean)
}

/// A source, controller, queue or event of one variant.
pub(super) struct Entity<'a> {
    pub(super) variant: &'a Variant,
    /// What its metrics begin with.
    pub(super) prefix: &'a str,
}

impl<'a> Entity<'a> {
    /// The owners of the metrics that fit a pattern such as `source.*.requests`.
    pub(super) fn like(variant: &'a Variant, pattern: &str) -> Vec<Self> {
        let fitting = variant.metrics.iter().filter(|name| fits(name, pattern));
        fitting
            .filter_map(|name| Some(Self { variant, prefix: name.rsplit_once('.')?.0 }))
            .collect()
    }

    /// "api" of `source.api`, and "burst" of `source.api.limit.burst`.
    pub(super) fn name(&self) -> &'a str {
        self.prefix.rsplit('.').next().unwrap_or_default()
    }

    pub(super) fn metric(&self, last: &str) -> String {
        format!("{}.{last}", self.prefix)
    }

    pub(super) fn mean(&self, last: &str) -> Option<f64> {
        mean(self.variant, &self.metric(last))
    }

    /// All its cycles or messages. Work from before the warm-up that is still undone counts too.
    pub(super) fn work(&self) -> Option<f64> {
        let (begun, fates): (_, &[&str]) = match self.mean("cycles") {
            Some(cycles) => (cycles, &["succeeded", "failed", "fallbacks", "unfinished"]),
            None => {
                (self.mean("messages")?, &["completed", "dead_letters", "rejected", "remaining"])
            }
        };
        let all = begun.max(fates.iter().filter_map(|fate| self.mean(fate)).sum());
        (all > 0.0).then_some(all)
    }

    /// The share of all its cycles that succeeded, the unfinished ones counting against it.
    pub(super) fn succeeded(&self) -> Option<f64> {
        Some(self.mean("succeeded")? / self.work()?)
    }

    /// The mean in words.
    pub(super) fn spelt(&self, last: &str) -> Option<String> {
        let estimate = self.variant.estimate(&self.metric(last))?;
        Some(words::mean(Definition::of(last).unit, &estimate))
    }

    /// The mean, if there was any.
    pub(super) fn some(&self, last: &str) -> Option<f64> {
        self.mean(last).filter(|mean| *mean > 0.0)
    }
}

//! Finding the metrics of one source, controller, queue or event.

use super::words;
use crate::metrics::MetricKind::{self, *};
use crate::metrics::{MetricId, Owner, Role};
use crate::results::VariantResults;

/// Over the replications that have a value.
pub(super) fn mean(variant: &VariantResults, metric: &MetricId) -> Option<f64> {
    Some(variant.estimate(metric)?.mean)
}

/// A source, controller, queue or event of one variant, or a part of one.
pub(super) struct Entity<'a> {
    pub(super) variant: &'a VariantResults,
    pub(super) owner: &'a Owner,
}

impl<'a> Entity<'a> {
    pub(super) fn all(variant: &'a VariantResults, role: Role) -> Vec<Self> {
        let owners = variant.topology.entities.iter().filter(|owner| owner.role() == role);
        owners.map(|owner| Self { variant, owner }).collect()
    }

    /// Its limits, its priorities, or the like.
    pub(super) fn parts(&self, role: Role) -> Vec<Self> {
        let mut parts = Self::all(self.variant, role);
        parts.retain(|part| part.owner.entity() == *self.owner);
        parts
    }

    pub(super) fn name(&self) -> &'a str {
        self.owner.name()
    }

    pub(super) fn metric(&self, kind: MetricKind) -> MetricId {
        self.owner.metric(kind)
    }

    pub(super) fn mean(&self, kind: MetricKind) -> Option<f64> {
        mean(self.variant, &self.metric(kind))
    }

    /// All its cycles or messages. Work from before the warm-up that is still undone counts too.
    pub(super) fn work(&self) -> Option<f64> {
        let (begun, fates): (_, &[_]) = match self.mean(Cycles) {
            Some(cycles) => (cycles, &[Succeeded, Failed, Fallbacks, Unfinished]),
            None => (self.mean(Messages)?, &[Completed, DeadLetters, Rejected, Remaining]),
        };
        let all = begun.max(fates.iter().filter_map(|fate| self.mean(*fate)).sum());
        (all > 0.0).then_some(all)
    }

    /// The share of all its cycles that succeeded, the unfinished ones counting against it.
    pub(super) fn succeeded(&self) -> Option<f64> {
        Some(self.mean(Succeeded)? / self.work()?)
    }

    /// The mean in words.
    pub(super) fn spelt(&self, kind: MetricKind) -> Option<String> {
        let estimate = self.variant.estimate(&self.metric(kind))?;
        Some(words::mean(kind.definition().unit, &estimate))
    }

    /// The mean, if there was any.
    pub(super) fn some(&self, kind: MetricKind) -> Option<f64> {
        self.mean(kind).filter(|mean| *mean > 0.0)
    }
}

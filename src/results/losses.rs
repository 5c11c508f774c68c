//! Work that a wait or a latency leaves out because it was lost, which makes the rest look fast.

use super::VariantResults;
use crate::metrics::MetricId;
use crate::metrics::MetricKind::{self, *};

impl VariantResults {
    /// The share of the work behind a wait or a latency that was lost, and so is not in it. None
    /// for any other metric.
    pub(crate) fn lost(&self, metric: &MetricId) -> Option<f64> {
        let MetricId { owner, kind } = metric;
        if !kind.is_latency() && !matches!(kind, WaitMean | WaitP99) {
            return None;
        }
        let total = |kind: &MetricKind| {
            self.values(&owner.metric(*kind)).into_iter().flatten().sum::<f64>()
        };
        let failures = total(&Failed) + total(&Fallbacks);
        let tried_again = if self.keeping_failed.contains(owner) { failures } else { 0.0 };
        let sum = |kinds: &[MetricKind]| kinds.iter().map(total).sum::<f64>();
        let shares = [
            (failures + total(&Dropped) - tried_again, sum(&[Cycles, Dropped]) - tried_again),
            (sum(&[DeadLetters, Rejected]), total(&Messages)),
            (sum(&[Refused, Errors, Unanswered]), total(&Requests)),
        ];
        shares.into_iter().find(|(_, all)| *all > 0.0).map(|(lost, all)| lost / all)
    }
}

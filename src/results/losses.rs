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
        let kinds: [(_, &[_]); 3] = [
            (Cycles, &[Failed, Fallbacks]),
            (Messages, &[DeadLetters, Rejected]),
            (Requests, &[Refused, Errors, Unanswered]),
        ];
        let (all, losses) = kinds.into_iter().find(|(all, _)| total(all) > 0.0)?;
        Some(losses.iter().map(total).sum::<f64>() / total(&all))
    }
}

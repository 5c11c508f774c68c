//! Work that a wait or a latency leaves out because it was lost, which makes the rest look fast.

use super::Variant;

impl Variant {
    /// The share of the work behind a wait or a latency that was lost, and so is not in it. None
    /// for any other metric.
    pub(crate) fn lost(&self, metric: &str) -> Option<f64> {
        let (owner, last) = metric.rsplit_once('.')?;
        if !last.starts_with("wait_") && !last.starts_with("latency_") {
            return None;
        }
        let total =
            |last: &str| self.values(&format!("{owner}.{last}")).into_iter().flatten().sum::<f64>();
        let kinds: [(&str, &[&str]); 3] = [
            ("cycles", &["failed", "fallbacks"]),
            ("messages", &["dead_letters", "rejected"]),
            ("requests", &["refused", "errors", "unanswered"]),
        ];
        let (all, losses) = kinds.into_iter().find(|(all, _)| total(all) > 0.0)?;
        Some(losses.iter().map(|loss| total(loss)).sum::<f64>() / total(all))
    }
}

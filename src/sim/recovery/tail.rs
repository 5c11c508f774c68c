//! The mean backlog late after an event. A line that is longer for good may still dip to its old mean.

use crate::metrics::Outlook;
use crate::time::Span;

/// Fewer samples cover too short a time to tell a lasting level from a wander.
const ENOUGH: usize = 64;

#[derive(Default)]
pub(super) struct Tail {
    /// In order, each with its time since the event's end.
    samples: Vec<(Span, u64)>,
    /// Their mean in the control run.
    control: Option<f64>,
}

fn mean(samples: &[(Span, u64)]) -> f64 {
    samples.iter().map(|it| it.1 as f64).sum::<f64>() / samples.len().max(1) as f64
}

impl Tail {
    pub(super) fn restart(&mut self) {
        self.samples.clear();
    }

    pub(super) fn sample(&mut self, since_end: Span, level: u64) {
        self.samples.push((since_end, level));
    }

    /// The means of its two halves since it seemed `back`, if each quarter is far above `usual`.
    pub(super) fn above(&self, back: Span, usual: f64) -> Option<(f64, f64)> {
        let since = &self.samples[self.samples.partition_point(|it| it.0 <= back)..];
        let quarter = |nth: usize| &since[nth * since.len() / 4..(nth + 1) * since.len() / 4];
        let means = [0, 1, 2, 3].map(|nth| mean(quarter(nth)));
        (since.len() >= ENOUGH && means.iter().all(|it| *it > 2.0 * usual + 1.0))
            .then_some((means[0].midpoint(means[1]), means[2].midpoint(means[3])))
    }

    pub(super) fn hold_against(&mut self, control: &Self) {
        self.control = Some(mean(&control.samples));
    }

    /// Only a control run tells such a level from that of a busier hour.
    pub(super) fn outlook(&self, back: Span, usual: f64) -> Outlook {
        match self.control.and_then(|control| self.above(back, usual.max(control))) {
            None => Outlook::BackAfter(back),
            Some((first, last)) if 1.5 * last < first => Outlook::Draining(None),
            Some(_) => Outlook::Stuck,
        }
    }
}

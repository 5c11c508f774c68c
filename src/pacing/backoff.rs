//! The wait before a retry, when no hint sets it.

use serde::Deserialize;

use super::RetryPolicy;
use super::decorrelated::grown;
use crate::time::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Shape {
    Decorrelated,
    DecorrelatedAws,
    DecorrelatedPolly,
    Exponential,
    Fixed,
    Random,
    #[default]
    None,
}

impl Shape {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Decorrelated => "decorrelated",
            Self::DecorrelatedAws => "decorrelated-aws",
            Self::DecorrelatedPolly => "decorrelated-polly",
            Self::Exponential => "exponential",
            Self::Fixed => "fixed",
            Self::Random => "random",
            Self::None => "no",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Jitter {
    #[default]
    None,
    Full,
    Equal,
    /// This share either way.
    Around(f64),
    /// Up to this share more.
    Up(f64),
    /// Up to this much more.
    Added(Span),
}

impl Jitter {
    pub(super) fn apply(self, wait: Span, random: f64) -> Span {
        match self {
            Self::None => wait,
            Self::Full => wait.scaled(random),
            Self::Equal => wait - Span(wait.0 / 2) + Span(wait.0 / 2).scaled(random),
            Self::Around(share) => wait - wait.scaled(share) + wait.scaled(2.0 * share * random),
            Self::Up(share) => wait + wait.scaled(share * random),
            Self::Added(most) => wait + most.scaled(random),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Backoff {
    #[serde(rename = "backoff")]
    pub(crate) shape: Shape,
    pub(crate) min_delay: Span,
    pub(crate) max_delay: Span,
    growth: f64,
    jitter: Jitter,
    jitter_before_cap: bool,
    first_delay: Option<Span>,
    refused_min_delay: Option<Span>,
    delay_step: Span,
}

/// How far a backoff has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(super) previous: Span,
    pub(super) steps: u32,
}

impl Progress {
    pub(super) fn advance(&mut self, previous: Span) {
        *self = Self { previous, steps: self.steps.saturating_add(1) };
    }
}

impl Backoff {
    pub(crate) fn next(&self, progress: &mut Progress, refused: bool, random: f64) -> Span {
        let Self { max_delay, growth, .. } = *self;
        let min_delay = self.refused_min_delay.filter(|_| refused).unwrap_or(self.min_delay);
        let Progress { previous, steps } = *progress;
        let wait = match self.shape {
            Shape::Decorrelated => {
                let policy = RetryPolicy { min_delay, max_delay, growth, max_retries: u32::MAX };
                policy.next_delay(previous.into(), random).into()
            }
            Shape::DecorrelatedAws => {
                let upper = grown(if previous.is_zero() { min_delay } else { previous }, growth);
                (min_delay + (upper - min_delay).scaled(random)).min(max_delay)
            }
            Shape::DecorrelatedPolly => return self.polly(progress, min_delay, random),
            Shape::Exponential => {
                let plain =
                    Span((min_delay.0 as f64 * libm::pow(growth, steps.into())).round() as u64);
                if self.jitter_before_cap {
                    self.jitter.apply(plain, random).min(max_delay)
                } else {
                    self.jitter.apply(plain.min(max_delay), random)
                }
            }
            Shape::Fixed => self.jitter.apply(min_delay, random),
            Shape::Random => min_delay + (max_delay - min_delay).scaled(random),
            Shape::None => Span::ZERO,
        };
        let wait =
            self.first_delay.filter(|_| steps == 0).unwrap_or(wait).floor_to(self.delay_step);
        progress.advance(wait);
        wait
    }

    /// Polly waits the distance between two random points on one rising curve.
    fn polly(&self, progress: &mut Progress, base: Span, random: f64) -> Span {
        let t = f64::from(progress.steps) + random;
        let point = base.scaled(libm::exp2(t) * libm::tanh((4.0 * t).sqrt()) / 1.4);
        let wait = if point == Span::FOREVER { point } else { point - progress.previous };
        progress.advance(point);
        wait.min(self.max_delay)
    }
}

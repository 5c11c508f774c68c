//! The wait before a retry, when no hint sets it.

use super::RetryPolicy;
use super::decorrelated::grown;
use crate::keys::{choices, keys};
use crate::random::Jitter;
use crate::time::Span;

choices! {
    #[derive(Default)]
    pub(crate) enum Shape {
        "decorrelated" => Decorrelated,
        "decorrelated-aws" => DecorrelatedAws,
        "decorrelated-polly" => DecorrelatedPolly,
        "exponential" => Exponential,
        "fixed" => Fixed,
        "random" => Random,
        #[default]
        "none" => None,
    }
}

keys! {
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct Backoff {
        /// How the waits are drawn.
        pub(crate) shape: Shape = Choice(Shape::NAMES).or("decorrelated").named("backoff"),
        /// The first and least wait.
        pub(crate) min_delay: Span = Duration.or("1s").unless("backoff", &["none"]),
        /// The cap.
        pub(crate) max_delay: Span = Duration.or("15m").unless("backoff", &["none", "fixed"]),
        /// The factor from one wait, or its upper bound, to the next.
        growth: f64 = Number(1.0, 1000.0).or_by("backoff", &[("exponential", "2")], "3")
            .with("backoff", &["decorrelated", "decorrelated-aws", "exponential"]),
        /// Spreads each wait.
        jitter: Jitter = Jitter.or("none").with("backoff", &["fixed", "exponential"]),
        /// The cap comes last, so waits at the cap lose their jitter.
        jitter_before_cap: bool = Flag.or("false").with("backoff", &["exponential"]),
        /// The wait before the first retry, with no jitter.
        first_delay: Option<Span> = Duration.optional().with("backoff", &["fixed", "exponential"]),
        /// Stands in for `min_delay` after a refusal.
        refused_min_delay: Option<Span> =
            Duration.optional().with("backoff", &["fixed", "exponential"]),
        /// Waits are rounded down to this.
        delay_step: Span = Interval.or("1ns").with("backoff", &["fixed", "exponential", "random"]),
    }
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
                let plain = match steps {
                    0 => min_delay,
                    _ => {
                        Span((min_delay.0 as f64 * libm::pow(growth, steps.into())).round() as u64)
                    }
                };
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

    /// About the longest wait that it can give.
    pub(crate) fn longest(&self) -> Span {
        let delays = [self.first_delay, self.refused_min_delay].into_iter().flatten();
        let delay = delays.fold(self.max_delay.max(self.min_delay), Span::max);
        delay.max(self.jitter.apply(delay, 1.0))
    }

    /// About the longest wait that it comes to in so long a trouble.
    #[cfg(feature = "cli")]
    pub(super) fn longest_after(&self, trouble: Span) -> Span {
        match self.shape {
            Shape::Decorrelated | Shape::DecorrelatedAws | Shape::Exponential => {
                trouble.scaled(self.growth - 1.0).min(self.longest())
            }
            Shape::DecorrelatedPolly => trouble.min(self.longest()),
            Shape::Random => self.longest(),
            Shape::Fixed => self.min_delay,
            Shape::None => Span::ZERO,
        }
    }

    /// What counts as the wait before the next. Polly goes on along its curve, as if it had no hint.
    pub(super) fn after_hint(&self, wait: Span, mut progress: Progress, random: f64) -> Span {
        if !matches!(self.shape, Shape::DecorrelatedPolly) {
            return wait;
        }
        self.next(&mut progress, true, random);
        progress.previous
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

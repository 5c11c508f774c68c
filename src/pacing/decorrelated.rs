//! Rule 3: decorrelated retry.

use std::time::Duration;

use super::{Error, require};
use crate::time::Span;

/// Decorrelated retry: each wait is drawn between the least delay and a multiple of the last.
///
/// The default is Starmap's: from 1 second to 15 minutes, threefold growth, 3 retries.
///
/// ```
/// use std::time::Duration;
/// use fleetsim::pacing::RetryPolicy;
///
/// let policy = RetryPolicy::new(Duration::from_millis(100), Duration::from_secs(5), 8)?;
/// let (mut spent, mut wait) = (0, Duration::ZERO);
/// while policy.allows(spent) {
///     wait = policy.next_delay(wait, 0.99);
///     spent += 1;
/// }
/// assert!(spent == 8 && wait < Duration::from_secs(5));
/// # Ok::<(), fleetsim::pacing::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryPolicy {
    pub(super) min_delay: Span,
    pub(super) max_delay: Span,
    pub(super) growth: f64,
    pub(super) max_retries: u32,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { min_delay: Span::SECOND, max_delay: Span::secs(900), growth: 3.0, max_retries: 3 }
    }
}

impl RetryPolicy {
    /// # Errors
    /// If `min_delay` is zero or longer than `max_delay`.
    pub fn new(min_delay: Duration, max_delay: Duration, max_retries: u32) -> Result<Self, Error> {
        require(!min_delay.is_zero(), "min_delay is zero, so the waits could never grow")?;
        require(min_delay <= max_delay, "min_delay is longer than max_delay")?;
        let (min_delay, max_delay) = (min_delay.into(), max_delay.into());
        Ok(Self { min_delay, max_delay, max_retries, ..Self::default() })
    }

    /// Replaces the threefold growth.
    ///
    /// # Errors
    /// If `growth` is below 1 or not finite.
    pub fn with_growth(self, growth: f64) -> Result<Self, Error> {
        require(growth >= 1.0 && growth.is_finite(), "growth is not a number from 1 up")?;
        Ok(Self { growth, ..self })
    }

    /// Whether the budget has room for another retry.
    pub fn allows(&self, retries_spent: u32) -> bool {
        retries_spent < self.max_retries
    }

    /// The wait before the next retry. With a `previous` of zero it is exactly the least delay.
    pub fn next_delay(&self, previous: Duration, random: f64) -> Duration {
        let upper = grown(previous.into(), self.growth).min(self.max_delay);
        (self.min_delay + (upper - self.min_delay).scaled(random.clamp(0.0, 1.0))).into()
    }
}

/// A whole factor multiplies exactly, even beyond the 53 bits of a float.
pub(super) fn grown(span: Span, growth: f64) -> Span {
    let whole = growth as u64;
    span.times(whole) + span.scaled(growth - whole as f64)
}

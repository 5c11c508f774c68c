//! A count of attempts and failures, and how surely one differs from another.

use super::wilson;
use crate::time::Span;

/// A lasting drop that is certain, but smaller than this, still counts as recovered.
pub(super) const NEGLIGIBLE: f64 = 0.01;
/// Standard errors. It takes many, since the stretch that must prove itself was picked for looking good.
pub(super) const PROOF: f64 = 5.0;
/// So many successes in a row are the start of a recovery, though too few to prove it, unless the
/// trouble before them would give such a streak more often than `LUCK`.
pub(super) const CLEAR_CALM: u64 = 20;
const LUCK: f64 = 1e-6;
/// So many can prove a calm.
pub(super) const ENOUGH: u64 = 225;

/// Attempts, and how many of them failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attempts {
    pub(super) attempts: u64,
    pub(super) failures: u64,
    pub(super) last_failure: Span,
}

impl Attempts {
    pub(crate) fn record(&mut self, failed: bool) {
        self.attempts += 1;
        self.failures += u64::from(failed);
    }

    pub(crate) fn is_empty(self) -> bool {
        self.attempts == 0
    }

    /// What is usual: all of these, or the `recent` among them if those did surely better, as after a boot.
    /// A healthy start does not make up for a collapse since.
    pub(crate) fn or_recent(self, recent: Self) -> Self {
        let is_apart = || self.worse_than(recent, 3.0).0 > 0.0 || recent.is_dead();
        if recent.attempts >= ENOUGH && is_apart() { recent } else { self }
    }

    pub(super) fn is_dead(self) -> bool {
        self.failing(0.0)[1] > 1.0 - NEGLIGIBLE
    }

    /// Whether they succeed less than half as often as those `before`.
    pub(super) fn have_collapsed(self, before: Self) -> bool {
        let [own, usual] = [self, before].map(|it| 1.0 - it.failing(0.0)[1]);
        own < usual / 2.0
    }

    pub(super) fn sum(bins: &[Self]) -> Self {
        let total = |count: fn(&Self) -> u64| bins.iter().map(count).sum();
        Self { attempts: total(|b| b.attempts), failures: total(|b| b.failures), ..Self::default() }
    }

    /// The share that failed, between its bounds.
    pub(super) fn failing(self, z: f64) -> [f64; 3] {
        let (failures, attempts) = (self.failures as f64, self.attempts as f64);
        let (low, high) = wilson(failures, attempts, z);
        [low, failures / attempts, high]
    }

    /// Whether they did too well for `trouble` that goes on.
    pub(super) fn is_clear_of(self, trouble: Self) -> bool {
        let is_streak = self.failures == 0
            && libm::pow(1.0 - trouble.failing(0.0)[1], self.attempts as f64) < LUCK;
        self.attempts >= CLEAR_CALM && (is_streak || trouble.worse_than(self, PROOF).0 > NEGLIGIBLE)
    }

    /// Newcombe's bounds on how much more often these failed than those `before`.
    pub(super) fn worse_than(self, before: Self, z: f64) -> (f64, f64) {
        let ([low, share, high], [was_low, was, was_high]) = (self.failing(z), before.failing(z));
        let (down, up) =
            (libm::hypot(share - low, was_high - was), libm::hypot(high - share, was - was_low));
        (share - was - down, share - was + up)
    }
}

//! Keyed random draws. A draw depends on what it is for and never on the draws before it, so
//! two variants see the same chance wherever their settings agree.

mod costs;
mod delay;
mod exp;
mod jitter;
mod normal;
mod zipf;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;

use crate::time::Span;
pub(crate) use costs::Costs;
pub(crate) use delay::Delay;
pub(crate) use jitter::Jitter;
pub(crate) use zipf::Zipf;

/// Names a family of draws. Each `with` narrows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn new(seed: u64, replication: u32) -> Self {
        Self(0).with(seed).with(replication.into())
    }

    /// The constants are SplitMix64's.
    pub(crate) fn with(self, part: u64) -> Self {
        let mut bits =
            self.0.wrapping_add(part.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self(bits ^ (bits >> 31))
    }

    pub(crate) fn named(self, name: &str) -> Self {
        name.bytes().fold(self.with(name.len() as u64), |key, byte| key.with(byte.into()))
    }

    pub(crate) fn draws(self) -> Draws {
        Draws(Pcg64Mcg::new(u128::from(self.0.rotate_left(32)) << 64 | u128::from(self.0)))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    /// Uniform in [0, 1).
    pub(crate) fn unit(self) -> f64 {
        self.draws().unit()
    }

    /// Uniform in [0, `span`).
    pub(crate) fn within(self, span: Span) -> Span {
        if span.is_zero() { span } else { Span(self.draws().below(span.0)) }
    }

    pub(crate) fn chance(self, probability: f64) -> bool {
        probability > 0.0 && self.unit() < probability
    }
}

/// The draws of one key. The samplers are written here so that no library update changes them.
pub(crate) struct Draws(Pcg64Mcg);

impl Draws {
    pub(crate) fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub(crate) fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }

    /// With a mean of 1.
    pub(crate) fn exponential(&mut self) -> f64 {
        exponential(self.unit())
    }
}

/// The quantile, below 1, of the exponential distribution with a mean of 1.
#[inline]
pub(crate) fn exponential(quantile: f64) -> f64 {
    -exp::ln(1.0 - quantile)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_keys_draw_evenly_and_independently() {
        let mut cells = [0.0; 100];
        for index in 0..100_000 {
            let digit = |part| Key::new(1, 1).with(part).draws().below(10) as usize;
            cells[digit(index) * 10 + digit(index + 1)] += 1.0;
        }
        let chi_squared: f64 = cells.iter().map(|n| (n - 1000.0) * (n - 1000.0) / 1000.0).sum();
        assert!((50.0..170.0).contains(&chi_squared), "{chi_squared} on 99 degrees");
    }

    #[test]
    fn the_order_of_parts_matters() {
        assert_ne!(Key::new(1, 2), Key::new(2, 1));
        assert_ne!(Key::default().named("ab").named("c"), Key::default().named("a").named("bc"));
    }
}

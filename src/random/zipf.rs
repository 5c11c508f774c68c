//! Zipf's law over any number of keys, with no table: Hörmann and Derflinger's rejection-inversion.

use super::Key;
use super::exp::{exp, ln};

/// Each k from 1 to `count` has the weight k^−`exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Zipf {
    count: u32,
    exponent: f64,
    /// The areas between which a draw is made.
    least: f64,
    most: f64,
    /// A point that lies no further below its key than this is accepted with no more ado.
    squeeze: f64,
}

/// The area under x^−`exponent` from 1 on. It stays exact near an exponent of 1, as its inverse does.
fn area(x: f64, exponent: f64) -> f64 {
    let rest = 1.0 - exponent;
    if rest == 0.0 { libm::log(x) } else { libm::expm1(rest * libm::log(x)) / rest }
}

fn inverse(area: f64, exponent: f64) -> f64 {
    let rest = 1.0 - exponent;
    exp(match rest.abs() {
        0.0 => area,
        // The quicker form below loses its digits here.
        ..0.01 => libm::log1p((rest * area).max(-1.0)) / rest,
        _ => ln((1.0 + rest * area).max(f64::MIN_POSITIVE)) / rest,
    })
}

/// The least area that is accepted for this key.
fn threshold(k: f64, exponent: f64) -> f64 {
    area(k + 0.5, exponent) - libm::pow(k, -exponent)
}

impl Zipf {
    pub(crate) fn new(count: u32, exponent: f64) -> Self {
        let (least, most) = (threshold(1.0, exponent), area(f64::from(count) + 0.5, exponent));
        Self {
            count,
            exponent,
            least,
            most,
            squeeze: 2.0 - inverse(threshold(2.0, exponent), exponent),
        }
    }

    pub(crate) fn is(&self, count: u32, exponent: f64) -> bool {
        (self.count, self.exponent) == (count, exponent)
    }

    pub(crate) fn draw(&self, key: Key) -> u32 {
        let (mut draws, Self { count, exponent, least, most, squeeze }) = (key.draws(), *self);
        if exponent == 0.0 {
            return 1 + draws.below(count.into()) as u32;
        }
        loop {
            let drawn = least + draws.unit() * (most - least);
            let point = inverse(drawn, exponent);
            let key = ((point + 0.5) as u32).clamp(1, count);
            let k = f64::from(key);
            if k - point <= squeeze || key == 1 || drawn >= threshold(k, exponent) {
                return key;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_comes_as_often_as_its_weight_says() {
        for exponent in [0.0, 0.5, 1.0, 1.001, 2.5] {
            let mut counts = [0.0; 5];
            (0..20_000).for_each(|draw| {
                counts[Zipf::new(5, exponent).draw(Key::new(1, 1).with(draw)) as usize - 1] += 1.0
            });
            let weights = [1.0_f64, 2.0, 3.0, 4.0, 5.0].map(|k| libm::pow(k, -exponent));
            for (count, weight) in counts.iter().zip(weights) {
                let mean = 20_000.0 * weight / weights.iter().sum::<f64>();
                assert!((count - mean).abs() < 4.0 * mean.sqrt(), "{exponent}: {counts:?}");
            }
        }
    }
}

//! Zipf's law over any number of keys, with no table: Hörmann and Derflinger's rejection-inversion.

use super::Key;

impl Key {
    /// One of 1 to `count`, each k with the weight k^−`exponent`.
    pub(crate) fn zipf(self, count: u32, exponent: f64) -> u32 {
        let (mut draws, rest) = (self.draws(), 1.0 - exponent);
        if exponent == 0.0 {
            return 1 + draws.below(count.into()) as u32;
        }
        // The area under x^−exponent from 1 on, and its inverse. Both stay exact near an exponent of 1.
        let area = |x: f64| {
            if rest == 0.0 { libm::log(x) } else { libm::expm1(rest * libm::log(x)) / rest }
        };
        let inverse = |a: f64| {
            libm::exp(if rest == 0.0 { a } else { libm::log1p((rest * a).max(-1.0)) / rest })
        };
        let (least, most) = (area(1.5) - 1.0, area(f64::from(count) + 0.5));
        loop {
            let drawn = least + draws.unit() * (most - least);
            let k = inverse(drawn).round().clamp(1.0, count.into());
            if k == 1.0 || drawn >= area(k + 0.5) - libm::pow(k, -exponent) {
                return k as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_comes_as_often_as_its_weight_says() {
        for exponent in [0.0, 0.5, 1.0, 2.5] {
            let mut counts = [0.0; 5];
            (0..20_000).for_each(|draw| {
                counts[Key::new(1, 1).with(draw).zipf(5, exponent) as usize - 1] += 1.0
            });
            let weights = [1.0_f64, 2.0, 3.0, 4.0, 5.0].map(|k| libm::pow(k, -exponent));
            for (count, weight) in counts.iter().zip(weights) {
                let mean = 20_000.0 * weight / weights.iter().sum::<f64>();
                assert!((count - mean).abs() < 4.0 * mean.sqrt(), "{exponent}: {counts:?}");
            }
        }
    }
}

//! Normal draws by Marsaglia and Tsang's ziggurat, which rarely needs a logarithm.

use std::sync::LazyLock;

use super::Draws;

const LAYERS: usize = 128;
/// Where the tail begins, and the area of each layer.
const TAIL: f64 = 3.442_619_855_899;
const AREA: f64 = 9.912_563_035_262_17e-3;

/// The half-width of each layer, from the base up.
static WIDTHS: LazyLock<[f64; LAYERS + 1]> = LazyLock::new(|| {
    let mut widths = [0.0; LAYERS + 1];
    (widths[0], widths[1]) = (AREA / density(TAIL), TAIL);
    for layer in 2..LAYERS {
        let below = widths[layer - 1];
        widths[layer] = (-2.0 * libm::log(AREA / below + density(below))).sqrt();
    }
    widths
});

fn density(x: f64) -> f64 {
    super::exp::exp(-x * x / 2.0)
}

impl Draws {
    /// With a mean of 0 and a standard deviation of 1.
    #[inline]
    pub(crate) fn normal(&mut self) -> f64 {
        let (widths, bits) = (&*WIDTHS, self.bits());
        let layer = bits as usize % LAYERS;
        let x = (bits as i64 >> 11) as f64 * (widths[layer] / (1u64 << 52) as f64);
        if x.abs() < widths[layer + 1] { x } else { self.beyond_the_core(layer, x) }
    }

    #[cold]
    fn beyond_the_core(&mut self, layer: usize, x: f64) -> f64 {
        if layer == 0 {
            return self.tail().copysign(x);
        }
        let (low, high) = (density(WIDTHS[layer]), density(WIDTHS[layer + 1]));
        if low + self.unit() * (high - low) < density(x) { x } else { self.normal() }
    }

    fn tail(&mut self) -> f64 {
        loop {
            let beyond = self.exponential() / TAIL;
            if 2.0 * self.exponential() > beyond * beyond {
                return TAIL + beyond;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::random::Key;

    #[test]
    fn draws_follow_the_normal_table_into_the_tails() {
        let count = 2_000_000;
        let draws: Vec<f64> = (0..count).map(|n| Key::new(1, 1).with(n).draws().normal()).collect();
        for (z, share) in [(-3.6, 1.591e-4), (-1.0, 0.158_655), (0.1, 0.539_828), (2.5, 0.993_790)]
        {
            let found = draws.iter().filter(|x| **x < z).count() as f64 / count as f64;
            let error = f64::sqrt(share * (1.0 - share) / count as f64);
            assert!((found - share).abs() < 4.0 * error, "{found} below {z}");
        }
    }
}

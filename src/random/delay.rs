//! Distributions of delay.

use std::f64::consts::{FRAC_2_PI, SQRT_2};
use std::ops::Add;

use super::Key;
use super::exp::exp;
use crate::keys::{Declared, Keys, Row, Type, keys};
use crate::time::Span;

/// The standard normal's 99th percentile.
const Z_99: f64 = 2.326_347_874_040_841;
/// One standard normal draw in a million is further than this from 0.
const Z_MILLION: f64 = 4.892;

const MEAN: Row = Type::Duration.required().about("The mean.");

keys! {
    #[derive(Clone, Debug)]
    pub(crate) enum Delay {
        /// The distribution. `percentiles` takes any of `p0` to `p100`, `p999` and `p9999`; it is
        /// linear between them and flat beyond them.
        kind = Choice(&Self::NAMES[1..]).required();
        /// A file gives it as a plain duration, so it is not among the choices.
        "constant" => Constant { value: Span = Supplied },
        "uniform" => Uniform {
            /// The least value.
            min: Span = Duration.required(),
            /// Values are below this.
            max: Span = Duration.required(),
        },
        "exponential" => Exponential { mean: Span = MEAN },
        "normal" => Normal {
            mean: Span = MEAN,
            /// The standard deviation. A negative draw counts by its absolute value.
            sd: Span = Duration.required(),
        },
        "lognormal" => Lognormal(Lognormal),
        "bimodal" => Bimodal {
            /// The usual value.
            fast: Span = Duration.required(),
            /// The other value.
            slow: Span = Duration.required(),
            /// How often it is the other.
            slow_share: f64 = Share.required(),
        },
        /// Pairs of a quantile and its value, in rising order. Flat beyond the first and the last.
        "percentiles" => Percentiles { points: Vec<(f64, Span)> = Supplied },
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Lognormal {
    median: Span,
    sigma: f64,
}

keys! {
    struct Quantiles {
        /// The median.
        median: Span = Interval.required(),
        /// The 99th percentile.
        p99: Span = Interval.required(),
    }
}

impl Declared for Lognormal {
    fn keys() -> Keys {
        Quantiles::keys()
    }

    fn from_values(values: &toml::Table) -> Result<Self, String> {
        Quantiles::from_values(values).map(Self::from)
    }
}

impl From<Quantiles> for Lognormal {
    fn from(Quantiles { median, p99 }: Quantiles) -> Self {
        Self { median, sigma: libm::log(p99.as_secs() / median.as_secs()) / Z_99 }
    }
}

impl Lognormal {
    #[inline(always)]
    fn sample(&self, key: Key) -> Span {
        whole(self.nanos(key.draws().normal()))
    }

    #[inline]
    fn nanos(&self, normal: f64) -> f64 {
        self.median.0 as i64 as f64 * exp(self.sigma * normal)
    }
}

/// By way of a signed number, since only those convert in one instruction.
fn whole(nanos: f64) -> Span {
    Span(nanos as i64 as u64)
}

#[inline]
fn exponential(mean: Span, key: Key) -> Span {
    whole(mean.0 as i64 as f64 * key.draws().exponential())
}

impl Default for Delay {
    fn default() -> Self {
        Self::Constant { value: Span::ZERO }
    }
}

impl Delay {
    /// The key is asked for only if there is something to draw.
    #[inline]
    pub(crate) fn draw(&self, key: impl FnOnce() -> Key) -> Span {
        match self {
            Self::Constant { value } => *value,
            // What real latencies are most often given as.
            Self::Lognormal(lognormal) => lognormal.sample(key()),
            Self::Exponential { mean } => exponential(*mean, key()),
            _ => self.sample(key()),
        }
    }

    /// A draw for each key. A stage at a time, which lets the processor work on several at once.
    pub(crate) fn draw_all<const N: usize>(
        &self,
        keys: impl Iterator<Item = Key>,
        all: &mut [Span; N],
    ) {
        let Self::Lognormal(lognormal) = self else {
            return all.iter_mut().zip(keys).for_each(|(one, key)| *one = self.draw(|| key));
        };
        let mut values = [0.0; N];
        let count =
            values.iter_mut().zip(keys).map(|(one, key)| *one = key.draws().normal()).count();
        values[..count].iter_mut().for_each(|value| *value = lognormal.nanos(*value));
        all.iter_mut().zip(&values[..count]).for_each(|(one, nanos)| *one = whole(*nanos));
    }

    fn sample(&self, key: Key) -> Span {
        let mut draws = key.draws();
        match *self {
            Self::Constant { value } => value,
            Self::Uniform { min, max } => min + key.within(max - min),
            Self::Exponential { mean } => exponential(mean, key),
            Self::Normal { mean, sd } => {
                Span((mean.0 as f64 + sd.0 as f64 * draws.normal()).abs() as u64)
            }
            Self::Lognormal(ref lognormal) => lognormal.sample(key),
            Self::Bimodal { slow, slow_share, .. } if draws.unit() < slow_share => slow,
            Self::Bimodal { fast, .. } => fast,
            Self::Percentiles { ref points } => interpolate(points, draws.unit()),
        }
    }

    /// Why its settings cannot describe a distribution.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        match self {
            Self::Uniform { min, max } if min > max => Some("min is above max"),
            Self::Lognormal(Lognormal { sigma, .. }) if *sigma < 0.0 => {
                Some("p99 is below the median")
            }
            Self::Percentiles { points } if points.len() < 2 => {
                Some("give at least two percentiles, such as p50 and p99")
            }
            Self::Percentiles { points } if !points.is_sorted_by_key(|point| point.1) => {
                Some("a higher percentile cannot be lower")
            }
            _ => None,
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        matches!(self, Self::Constant { value: Span::ZERO })
    }

    pub(crate) fn mean(&self) -> Span {
        match *self {
            Self::Constant { value } => value,
            Self::Uniform { min, max } => min + Span((max - min).0 / 2),
            Self::Exponential { mean } | Self::Normal { mean, sd: Span::ZERO } => mean,
            // Of the normal folded at 0.
            Self::Normal { mean, sd } => {
                let z = mean.as_secs() / sd.as_secs() / SQRT_2;
                mean.scaled(libm::erf(z)) + sd.scaled(FRAC_2_PI.sqrt() * libm::exp(-z * z))
            }
            Self::Lognormal(Lognormal { median, sigma }) => {
                median.scaled(libm::exp(sigma * sigma / 2.0))
            }
            Self::Bimodal { fast, slow, slow_share } => {
                fast.scaled(1.0 - slow_share) + slow.scaled(slow_share)
            }
            Self::Percentiles { ref points } => {
                let ends = [0.0].into_iter().chain(points.iter().map(|point| point.0)).chain([1.0]);
                let area = |(from, to): (f64, f64)| {
                    interpolate(points, from.midpoint(to)).scaled(to - from)
                };
                ends.clone().zip(ends.skip(1)).map(area).fold(Span::ZERO, Add::add)
            }
        }
    }

    /// What no draw exceeds, if there is such a length.
    pub(crate) fn bound(&self) -> Option<Span> {
        let has_tail =
            matches!(self, Self::Exponential { .. } | Self::Normal { .. } | Self::Lognormal(_));
        (!has_tail).then(|| self.longest())
    }

    /// What at most one draw in a million exceeds.
    pub(crate) fn longest(&self) -> Span {
        match *self {
            Self::Constant { value } | Self::Uniform { max: value, .. } => value,
            Self::Exponential { mean } => mean.scaled(libm::log(1e6)),
            Self::Normal { mean, sd } => mean + sd.scaled(Z_MILLION),
            Self::Lognormal(Lognormal { median, sigma }) => {
                median.scaled(libm::exp(sigma * Z_MILLION))
            }
            Self::Bimodal { fast, slow, .. } => fast.max(slow),
            Self::Percentiles { ref points } => interpolate(points, 1.0),
        }
    }
}

fn interpolate(points: &[(f64, Span)], quantile: f64) -> Span {
    let above = points.partition_point(|(at, _)| *at <= quantile);
    match (points[..above].last(), points.get(above)) {
        (Some(&(from, low)), Some(&(to, high))) => {
            low + (high - low).scaled((quantile - from) / (to - from))
        }
        (Some(&(_, value)), None) | (None, Some(&(_, value))) => value,
        (None, None) => Span::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_distribution_has_the_quantiles_that_define_it_and_the_mean_that_it_states() {
        let ms = Span::millis;
        let points = vec![(0.0, ms(10)), (0.5, ms(20)), (1.0, ms(120))];
        for (delay, median, p99) in [
            (Delay::Uniform { min: ms(100), max: ms(200) }, 150.0, 199.0),
            (Delay::Exponential { mean: ms(100) }, 69.31, 460.5),
            (Delay::Normal { mean: ms(0), sd: ms(100) }, 67.45, 257.6),
            (Delay::Lognormal(Quantiles { median: ms(40), p99: ms(200) }.into()), 40.0, 200.0),
            (Delay::Bimodal { fast: ms(10), slow: ms(900), slow_share: 0.02 }, 10.0, 900.0),
            (Delay::Percentiles { points }, 20.0, 118.0),
            (Delay::Percentiles { points: vec![(0.5, ms(20)), (0.9, ms(90))] }, 20.0, 90.0),
        ] {
            let mut draws: Vec<Span> =
                (0..200_000).map(|n| delay.draw(|| Key::new(7, n))).collect();
            draws.sort();
            let mean = draws.iter().map(|draw| draw.as_secs()).sum::<f64>() / 200_000.0;
            assert!((mean / delay.mean().as_secs() - 1.0).abs() < 0.03, "{delay:?}: {mean}");
            assert!(draws[199_995] <= delay.longest(), "{delay:?}");
            for (rank, expected) in [(100_000, median), (198_000, p99)] {
                let found = draws[rank].as_secs() * 1000.0;
                assert!((found / expected - 1.0).abs() < 0.03, "{delay:?}: {found}");
            }
        }
    }
}

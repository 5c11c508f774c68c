//! Quantiles of durations in bounded memory.

use super::{Total, Trend};
use crate::time::Span;

/// Each power of two has 2^10 buckets, so a bucket is at most 0.1% wide.
const BITS: u32 = 10;

/// A bucket remembers its longest value. A quantile is therefore a value that occurred, and is
/// exact where delays are constant, so that `latency_p99_s <= 100ms` holds at exactly 100 ms.
#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    count: u64,
    longest: Span,
}

type Octave = [Bucket; 1 << BITS];

#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    /// A power of two gets its buckets when it gets its first value.
    octaves: Vec<Option<Box<Octave>>>,
    trend: Trend,
}

impl Histogram {
    #[inline(always)]
    pub(crate) fn record(&mut self, value: Span) {
        self.add(value, 1);
        self.trend.record(value);
    }

    #[inline(always)]
    fn add(&mut self, value: Span, count: u64) {
        let shift = (value.0 | 1 << BITS).ilog2() - BITS;
        let leading = (value.0 >> shift) as usize;
        let octave = shift as usize + (leading >> BITS);
        let buckets = match self.octaves.get_mut(octave) {
            Some(Some(buckets)) => &mut **buckets,
            _ => self.open(octave),
        };
        let bucket = &mut buckets[leading % (1 << BITS)];
        (bucket.count, bucket.longest) = (bucket.count + count, bucket.longest.max(value));
    }

    #[cold]
    fn open(&mut self, octave: usize) -> &mut Octave {
        self.octaves.resize(self.octaves.len().max(octave + 1), None);
        self.octaves[octave].insert(Box::new([Bucket::default(); 1 << BITS]))
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        for bucket in other.buckets() {
            self.add(bucket.longest, bucket.count);
        }
        self.trend.absorb(other.trend);
    }

    pub(crate) fn total(&self) -> Total {
        self.trend.total()
    }

    pub(super) fn trend(&self) -> Trend {
        self.trend
    }

    /// The value at the nearest rank, or up to 0.1% above it. The quantile 1 is exact.
    pub(crate) fn quantile(&self, quantile: f64) -> Option<Span> {
        self.at_rank(super::rank(quantile, self.count()))
    }

    pub(crate) fn count(&self) -> u64 {
        self.total().count
    }

    pub(crate) fn count_above(&self, value: Span) -> u64 {
        self.buckets().filter(|bucket| bucket.longest > value).map(|bucket| bucket.count).sum()
    }

    /// From 1 for the shortest.
    pub(super) fn at_rank(&self, rank: u64) -> Option<Span> {
        let mut seen = 0;
        self.buckets().find_map(|bucket| {
            seen += bucket.count;
            (seen >= rank).then_some(bucket.longest)
        })
    }

    pub(crate) fn quantile_s(&self, quantile: f64) -> Option<f64> {
        self.quantile(quantile).map(Span::as_secs)
    }

    /// Points for a chart, closer together towards the tail.
    pub(crate) fn curve(&self) -> Vec<(f64, f64)> {
        let body = (0..90).step_by(2).map(|percent| f64::from(percent) / 100.0);
        let tail = (0..=30).map(|step| 1.0 - libm::pow(10.0, -1.0 - f64::from(step) / 10.0));
        let point = |quantile| Some((quantile, self.quantile_s(quantile)?));
        body.chain(tail).chain([1.0]).filter_map(point).collect()
    }

    /// Each value that it remembers, from the shortest, and how many it stands for.
    pub(super) fn values(&self) -> impl Iterator<Item = (Span, u64)> {
        self.buckets().map(|bucket| (bucket.longest, bucket.count))
    }

    fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.octaves
            .iter()
            .flatten()
            .flat_map(|octave| octave.iter())
            .filter(|bucket| bucket.count > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;

    #[test]
    fn quantiles_lie_within_a_thousandth_above_the_sorted_values() {
        let draw = |n| Span(Key::new(2, n).draws().bits() >> (8 + n % 56));
        let mut values: Vec<Span> = (0..10_000).map(draw).collect();
        let mut histogram = Histogram::default();
        assert_eq!(histogram.quantile(0.5), None);
        values.iter().for_each(|value| histogram.record(*value));
        values.sort();
        for (quantile, rank) in [(0.07, 700), (0.5, 5000), (0.99, 9900), (0.999, 9990)] {
            let (found, exact) = (histogram.quantile(quantile).unwrap(), values[rank - 1]);
            assert!(found >= exact && found <= exact + exact.scaled(0.001), "{quantile}");
        }
        assert_eq!(histogram.quantile(1.0), values.last().copied());
    }
}

//! Counts of recent results, which expire a bucket at a time.

use std::collections::VecDeque;

use crate::time::Span;

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    index: u64,
    samples: u32,
    errors: u32,
}

/// The newest bucket is kept inline, so a caller that seldom calls allocates nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct RollingCounts {
    newest: Bucket,
    older: VecDeque<Bucket>,
    samples: u64,
    errors: u64,
}

impl RollingCounts {
    /// Moves on to bucket `index` of a window that is `length` buckets long.
    pub(super) fn slide(&mut self, index: u64, length: u32) {
        let expired = |bucket: &Bucket| index.saturating_sub(bucket.index) >= length.into();
        if expired(&self.newest) {
            self.older.clear();
            (self.samples, self.errors) = (0, 0);
        } else if index <= self.newest.index {
            return;
        } else if self.newest.samples > 0 {
            self.older.push_back(self.newest);
        }
        self.newest = Bucket { index, ..Bucket::default() };
        while let Some(bucket) = self.older.pop_front_if(|bucket| expired(bucket)) {
            self.samples -= u64::from(bucket.samples);
            self.errors -= u64::from(bucket.errors);
        }
    }

    /// The buckets have another length from now on.
    pub(super) fn regroup(&mut self, from: Span, to: Span) {
        for bucket in self.older.iter_mut().chain([&mut self.newest]) {
            bucket.index = from.times(bucket.index).0 / to.0;
        }
    }

    pub(super) fn count(&mut self, error: bool) {
        if self.newest.samples < u32::MAX {
            self.newest.samples += 1;
            self.newest.errors += u32::from(error);
            self.samples += 1;
            self.errors += u64::from(error);
        }
    }

    pub(super) fn samples(&self) -> u64 {
        self.samples
    }

    pub(super) fn errors(&self) -> u64 {
        self.errors
    }

    pub(super) fn reaches(&self, rate: f64, min_samples: u32) -> bool {
        self.samples >= min_samples.into() && self.errors as f64 / self.samples as f64 >= rate
    }
}

//! How high a line or a backlog stands, and how high it has stood.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Height {
    pub(crate) now: u64,
    /// The most since it was last read, which shows a wave between two readings.
    pub(crate) lately: u64,
    pub(crate) most: u64,
}

impl std::iter::Sum for Height {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            now: sum.now + it.now,
            lately: sum.lately + it.lately,
            most: sum.most + it.most,
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HighWater {
    lately: u64,
    earlier: u64,
}

impl HighWater {
    pub(crate) fn note(&mut self, level: u64) {
        self.lately = self.lately.max(level);
    }

    pub(crate) fn read(&mut self, now: u64) -> Height {
        let lately = std::mem::replace(&mut self.lately, now);
        self.earlier = self.earlier.max(lately);
        Height { now, lately, most: self.earlier }
    }
}

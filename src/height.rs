//! How high a line or a backlog stands, and how high it has stood.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Height {
    pub(crate) now: u64,
    /// The most since it was last read, which shows a wave between two readings.
    pub(crate) lately: u64,
}

impl Height {
    /// Of a level whose waves are not followed.
    pub(crate) fn steady(now: u64) -> Self {
        Self { now, lately: now }
    }

    pub(crate) fn above(self, floor: u64) -> Self {
        Self { now: self.now.saturating_sub(floor), lately: self.lately.saturating_sub(floor) }
    }
}

impl std::iter::Sum for Height {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let add =
            |sum: Self, it: Self| Self { now: sum.now + it.now, lately: sum.lately + it.lately };
        all.fold(Self::default(), add)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HighWater(u64);

impl HighWater {
    pub(crate) fn note(&mut self, level: u64) {
        self.0 = self.0.max(level);
    }

    pub(crate) fn read(&mut self, now: u64) -> Height {
        Height { now, lately: std::mem::replace(&mut self.0, now) }
    }
}

//! What a source's arrivals cost, and the dearest second and minute of them.

use std::collections::VecDeque;

use crate::cost::Cost;
use crate::time::{Span, Time};

/// Costs, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spent(u128);

impl Spent {
    pub(crate) fn add(&mut self, cost: Cost) {
        self.0 += u128::from(cost.0);
    }

    pub(crate) fn number(self) -> f64 {
        self.0 as f64 / Cost::ONE.0 as f64
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(parts.map(|part| part.0).sum())
    }
}

/// The cost within a half-open window that ends on the latest arrival.
pub(crate) struct CostWindow {
    length: Span,
    inside: VecDeque<(Time, Cost)>,
    sum: Spent,
}

impl CostWindow {
    pub(crate) fn new(length: Span) -> Self {
        Self { length, inside: VecDeque::new(), sum: Spent::default() }
    }

    pub(crate) fn record(&mut self, now: Time, cost: Cost) -> Spent {
        while let Some((_, old)) = self.inside.pop_front_if(|(time, _)| now - *time >= self.length)
        {
            self.sum.0 -= u128::from(old.0);
        }
        self.inside.push_back((now, cost));
        self.sum.add(cost);
        self.sum
    }

    pub(crate) fn bytes(&self) -> usize {
        self.inside.capacity() * size_of::<(Time, Cost)>()
    }
}

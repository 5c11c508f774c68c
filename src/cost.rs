//! What a request costs: tokens, points, bytes, or whatever else a limit may count.

use std::fmt;
use std::ops::{Add, Sub};

use crate::keys::choices;

/// In millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost(pub(crate) u64);

impl Cost {
    pub(crate) const ONE: Self = Self(1_000_000);
    /// The most that a scenario may name.
    pub(crate) const MOST: f64 = 1e12;

    pub(crate) fn whole(count: u64) -> Self {
        Self(count.saturating_mul(Self::ONE.0))
    }

    pub(crate) fn of(number: f64) -> Self {
        Self((number * Self::ONE.0 as f64).round() as u64)
    }

    pub(crate) fn number(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }

    /// So many times `each`, rounded up.
    #[inline]
    pub(crate) fn times(self, each: u64) -> u128 {
        match self {
            Self::ONE => each.into(),
            Self(parts) => (u128::from(each) * u128::from(parts)).div_ceil(Self::ONE.0.into()),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}

choices! {
    #[derive(Default)]
    pub(crate) enum Counts { #[default] "requests" => Requests, "cost" => Cost }
}

impl Counts {
    /// What a request of this cost is charged.
    pub(crate) fn of(self, cost: Cost) -> Cost {
        if self == Self::Cost { cost } else { Cost::ONE }
    }
}

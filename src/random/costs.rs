//! Distributions of cost. They are those of delays, with a millionth in place of a nanosecond.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Delay, Key};
use crate::cost::Cost;
use crate::keys::{self, Declared, Keys, Type};
use crate::time::Span;

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Costs(Delay);

impl Default for Costs {
    fn default() -> Self {
        Self(Delay::Constant { value: Span(Cost::ONE.0) })
    }
}

impl Costs {
    pub(crate) fn keys() -> Keys {
        static KEYS: LazyLock<Vec<keys::Key>> = LazyLock::new(|| {
            let mut keys = Delay::keys().to_vec();
            for key in &mut keys {
                key.kind = match key.kind {
                    Type::Duration => Type::Amount(0.0),
                    Type::Interval => Type::Amount(1e-6),
                    other => other,
                };
            }
            keys
        });
        &KEYS
    }

    pub(crate) fn draw(&self, key: impl FnOnce() -> Key) -> Cost {
        Cost(self.0.draw(key).0)
    }

    pub(crate) fn is_always_one(&self) -> bool {
        matches!(self.0, Delay::Constant { value } if value.0 == Cost::ONE.0)
    }

    pub(crate) fn mean(&self) -> Cost {
        Cost(self.0.mean().0)
    }

    /// The share of draws that are above `bound`, if that is more than about one in 100,000.
    pub(crate) fn share_above(&self, bound: Cost) -> Option<f64> {
        const DRAWS: u32 = 100_000;
        let is_above = |number: &u32| self.draw(|| Key::new(0, *number)) > bound;
        let above = (self.0.longest().0 > bound.0).then(|| (0..DRAWS).filter(is_above).count())?;
        (above > 0).then(|| above as f64 / f64::from(DRAWS))
    }

    pub(crate) fn flaw(&self) -> Option<&'static str> {
        self.0.flaw()
    }
}

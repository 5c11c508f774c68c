//! The ways in which a wait is spread.

use serde::Deserialize;

use crate::time::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Jitter {
    #[default]
    None,
    Full,
    Equal,
    /// This share either way.
    Around(f64),
    /// Up to this share more.
    Up(f64),
    /// Up to this much more.
    Added(Span),
}

impl Jitter {
    pub(crate) fn apply(self, wait: Span, random: f64) -> Span {
        match self {
            Self::None => wait,
            Self::Full => wait.scaled(random),
            Self::Equal => wait - Span(wait.0 / 2) + Span(wait.0 / 2).scaled(random),
            Self::Around(share) => wait - wait.scaled(share) + wait.scaled(2.0 * share * random),
            Self::Up(share) => wait + wait.scaled(share * random),
            Self::Added(most) => wait + most.scaled(random),
        }
    }
}

//! How a request can end, and the hints that come with a refusal.

use serde::Deserialize;

use crate::time::{Span, Time};

// A whole word: copying an `Outcome` would stall on a byte that has just been written beside padding.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Failure {
    Refused,
    Error,
    Glitch,
    Fatal,
    Timeout,
    Unreachable,
    Conflict,
}

/// When a refused caller is told to come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    /// Counted from when the reply is received.
    After(Span),
    /// By the source's clock, which the caller's need not match.
    At(Time),
}

impl Hint {
    /// The wait that it asks of a caller whose own clock is `skew` nanoseconds ahead.
    pub(crate) fn wait(self, now: Time, skew: i64) -> Span {
        match self {
            Self::After(wait) => wait,
            Self::At(boundary) => boundary.shifted(-skew) - now,
        }
    }
}

/// How a request ended for its caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) failure: Option<Failure>,
    pub(crate) hint: Option<Hint>,
}

impl Outcome {
    pub(crate) const SERVED: Self = Self { failure: None, hint: None };

    pub(crate) fn refused(hint: Option<Hint>) -> Self {
        Self { failure: Some(Failure::Refused), hint }
    }

    /// Whether it tells a caller to slow down.
    pub(crate) fn is_overload(self) -> bool {
        matches!(self.failure, Some(Failure::Refused | Failure::Timeout))
    }

    /// Whether it speaks against the source's health; a bad request or a lost race does not.
    pub(crate) fn is_fault(self) -> bool {
        !matches!(self.failure, None | Some(Failure::Fatal | Failure::Conflict))
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), hint: None }
    }
}

//! The verdict on an event: whether the system came back, and if not or unknown, why.

use serde::{Deserialize, Serialize};

use super::{Reading, RecoveryMetrics};
use crate::time::Span;

/// What one replication showed of the time after an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Recovered {
    After(Span),
    Never(Harm),
    Unknown(Doubt),
}

impl Recovered {
    /// Whether the run broke off its answer. Leaving it out of a mean would flatter the rest.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Unknown(doubt) if ![Doubt::NothingBefore, Doubt::FewAttempts].contains(&doubt))
    }

    /// With the verdict on one of the callers, which counts unless that did too little to tell.
    pub(crate) fn with(self, one: Self) -> Self {
        match (self, one) {
            (Self::Never(_), _) => self,
            (_, Self::Never(_)) => one,
            (Self::After(time), Self::After(own)) => Self::After(time.max(own)),
            (Self::After(_), _) if one.is_open() => one,
            _ => self,
        }
    }

    pub(crate) fn harm(self) -> Option<Harm> {
        if let Self::Never(harm) = self { Some(harm) } else { None }
    }

    pub(crate) fn metrics(self) -> RecoveryMetrics {
        let (recovered, time) = match self {
            Self::After(time) => (Some(1.0), Some(time.as_secs())),
            Self::Never(_) => (Some(0.0), None),
            Self::Unknown(_) => (None, None),
        };
        let is_open = self.is_open();
        RecoveryMetrics {
            recovered: Reading::at_least_if(is_open, recovered),
            recovery_s: Reading::at_least_if(is_open || recovered == Some(0.0), time),
        }
    }
}

/// What had not come back, and was not on its way back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Harm {
    /// Attempts succeed less than half as often as before.
    Collapse,
    /// Attempts succeed less often than before, for good or in waves.
    Failures,
    /// Callers still wait for answers from the time of the event.
    Hung,
    /// A backlog, a queue or the line for a pace is longer than before, for good or in waves.
    Backlog,
    /// More streams are down than before.
    Streams,
    /// A batch works more slowly than before.
    Slow,
}

/// Why the run cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Doubt {
    /// No attempt was measured before the event, or next to none succeeded, so there is nothing to come back to.
    NothingBefore,
    /// The event does not end within the run.
    OutlastsRun,
    /// Another event, or its own repeat, begins before recovery could show.
    NextEvent,
    /// Another event goes on or has left its harm, and may be the cause of what has not come back.
    OtherEvent,
    /// The backlog was growing before the event.
    AlreadyBehind,
    /// The same run without the event has trouble too, which may be the cause.
    TroubleAnyway,
    FewAttempts,
    /// Attempts stop coming while they still fail.
    LoadEnds,
    /// A caller that only the event has set to work still fails, which may be usual for it.
    Newcomer,
    /// The run ends too soon. At the pace at which it was draining, it needs so much `more`.
    RunEnds {
        more: Option<Span>,
    },
}

//! How progress, traces and stories leave a run.

use crate::cost::Cost;
use crate::ids::{CallerId, ControllerId};
use crate::pacing;
use crate::scenario::Target;
use crate::serving::cache::Lookup;
use crate::time::{Span, Time};

pub(crate) trait Observer {
    /// Called every few milliseconds of work, and at the end.
    fn progress(&mut self, _usage: Usage) -> Result<(), Halt> {
        Ok(())
    }

    /// Whether it wants notes, which slow a run down.
    fn listens(&self) -> bool {
        false
    }

    fn note(&mut self, _note: Note<'_>) {}
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) now: Time,
    pub(crate) requests: u64,
    /// Retries past a cycle's tenth, under a policy that has no bound to speak of.
    pub(crate) endless: u64,
    /// The next beginning or end of one of the scenario's events, or the end of the run.
    pub(crate) undisturbed_until: Time,
    pub(crate) bytes: u64,
}

/// Why a run did not reach its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    /// A caller's cycles loop without time advancing.
    Loops {
        caller: CallerId,
        at: Time,
    },
    /// A batch's failed jobs do.
    Spins {
        controller: ControllerId,
        at: Time,
    },
    Requests(Time),
    /// Endless retries come so fast that they would pass the limit on requests.
    Storm(Time),
    Memory(Time),
    /// The observer has its own reason.
    Stopped,
}

/// Something that happened to an instance, or on its behalf further down a chain.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the program listens"))]
pub(crate) struct Note<'a> {
    pub(crate) now: Time,
    /// None for the health checks of something that is not an instance.
    pub(crate) controller: Option<ControllerId>,
    pub(crate) instance: u32,
    pub(crate) name: &'a str,
    pub(crate) what: Happening,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Happening {
    /// It booted long ago.
    Runs,
    /// Told ahead of time, as soon as it is settled.
    Boots {
        at: Time,
        offset: Span,
        spread: Span,
    },
    Stops,
    Skips(Skip),
    /// It has the settings of this edition from now on.
    Changes(u16),
    /// A tick waits in its buffer, which then holds so many.
    Buffers(usize),
    /// Work that failed will be tried again.
    Keeps,
    /// Its buffer is full.
    Drops,
    /// In a cycle of its own.
    Cycle(Facts, pacing::Note),
    /// Its long poll finds nothing new, and is held until then.
    IsHeld(Time),
    /// For one of its requests: a key is looked up in a cache, an onward call ends, or a source aborts.
    LooksUp(Target, u32, Lookup),
    CallEnds(CallerId, pacing::Ending),
    IsAborted(Target),
    LosesStream,
    /// A measured arrival. `serial` rises with each, and comes again when its fate is known.
    Arrives {
        serial: u64,
        target: Target,
        attempt: u32,
        cost: Cost,
    },
    Settles {
        serial: u64,
        fate: Fate,
    },
}

/// Of a cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Facts {
    pub(crate) cause: Cause,
    pub(crate) edition: u16,
    pub(crate) cost: Cost,
    /// In a buffer, since its tick.
    pub(crate) waited: Span,
}

/// What started a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Startup,
    Tick,
    /// Of a Poisson process or a replay.
    Arrival,
    Publication,
    Reconnect,
    /// Of a batch.
    Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Skip {
    Fresh,
    Busy,
    StreamIsWell,
}

/// How a request ended for its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Served,
    Refused,
    Error,
    Conflict,
    Unanswered,
}

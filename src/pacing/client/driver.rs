//! What a client asks of its surroundings. The simulator is one driver; [`super::Action`]s are
//! made by another.

use super::{Cycle, CycleHandle, Ending};
use crate::outcome::{Failure, Outcome};
use crate::pacing::retry::Rule;
use crate::time::{Span, Time};

/// There was no node to pick, or none has been picked yet.
pub(crate) const NO_NODE: u32 = u32::MAX;

/// The driver's name for a copy that has left. Its further requests keep it.
pub(crate) type Wire = u64;

/// A request that is to leave now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outgoing {
    /// Counts from 1. The next three count from 0.
    pub(crate) attempt: u32,
    pub(crate) backup: u8,
    pub(crate) connect_try: u8,
    pub(crate) index: u32,
    pub(crate) node: u32,
    /// With no answer before then, the driver reports a timeout. A further try to connect keeps
    /// the time of the first.
    pub(crate) expires: Time,
}

impl Outgoing {
    pub(crate) const FIRST: Self =
        Self { attempt: 1, backup: 0, connect_try: 0, index: 0, node: 0, expires: Time::NEVER };
}

/// What a random number is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Draw {
    Backoff,
    /// The first wait of a stream that was lost.
    Reconnect,
    OpenTime,
    Throttle {
        copy: u64,
    },
    Channel,
}

/// The rule that set a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Retry(Rule),
    Reconnect {
        offset: Span,
    },
    Pause,
    /// One that holds back more than its own cycle.
    Hint,
}

/// Something that happened in a cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Note {
    Begins,
    Sends {
        attempt: u32,
        backup: u8,
        index: u32,
    },
    /// The answer to a copy that first left at `sent`.
    Hears {
        attempt: u32,
        backup: u8,
        outcome: Outcome,
        sent: Time,
    },
    Waits(Span, Wait),
    /// For a slot of the pace.
    LinesUp,
    WaitsForPool,
    GetsSlot {
        waited: Span,
    },
    /// The wait for the pool runs out, or the channel is down, for a copy that was made at `since`.
    FailsUnsent {
        index: u32,
        failure: Failure,
        since: Time,
    },
    /// The breaker, the throttle or a hint stops a copy.
    ShortCircuits,
    /// The deadline comes while the attempt that was made at `since` is held.
    ExpiresUnsent {
        since: Time,
    },
    OpensBreaker,
    Ends(Ending),
}

/// The defaults are those of one caller that is never paused, and calls one address.
pub(crate) trait Driver<W> {
    fn now(&self) -> Time;
    /// Uniform in [0, 1).
    fn random(&mut self, cycle: &Cycle<W>, draw: Draw) -> f64;
    /// `wire` is that of the copy, unless this is its first request.
    fn send(&mut self, cycle: &mut Cycle<W>, wire: Option<Wire>, request: Outgoing) -> Wire;
    /// The client no longer waits for this copy. With `cancel`, the target should be told.
    fn hang_up(&mut self, cycle: &Cycle<W>, wire: Wire, cancel: bool);
    /// Timers are never withdrawn. One that is no longer needed does nothing.
    fn set_timer(&mut self, cycle: CycleHandle, at: Time);
    fn note(&mut self, cycle: &Cycle<W>, note: Note);

    /// A cycle has ended, and no copy of it is left.
    fn forget(&mut self, _: &Cycle<W>) {}

    /// From when on no pause holds a member.
    fn resumes(&self, _member: u32) -> Time {
        Time::ZERO
    }

    /// How many nanoseconds a member's wall clock is ahead.
    fn clock_skew(&self, _member: u32) -> i64 {
        0
    }

    /// The token or address that a member uses.
    fn key(&self, _member: u32) -> u32 {
        0
    }

    /// How many nodes there are, if there can be any but the first.
    fn nodes(&self) -> Option<u32> {
        None
    }

    /// Whether some nodes take connections while others do not.
    fn is_reachable_elsewhere(&self) -> bool {
        false
    }

    /// Whether the balancer could give the member this node, or with none, any node.
    fn offers(&self, _member: u32, _node: Option<u32>) -> bool {
        true
    }

    /// The balancer's choice among those that the client `accepts`. `copy` tells this choice from
    /// the cycle's others. A `shortlist` holds every node that it might accept.
    fn pick(
        &mut self,
        _: &Cycle<W>,
        _copy: u64,
        _shortlist: Option<Vec<u32>>,
        _accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        None
    }

    /// A copy to this node has opened (+1) or closed (−1).
    fn note_load(&mut self, _node: u32, _change: i32) {}

    /// Asks the health endpoint on behalf of a half-open breaker: that of a node, or with
    /// [`NO_NODE`] that of the whole target. The policy would wait for `patience`.
    fn probe(&mut self, cycle: &Cycle<W>, node: u32, patience: Option<Span>);
}

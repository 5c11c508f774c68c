//! One cycle: an attempt and its retries, and the copies of them that are under way.

use super::flights::{Flight, Flights};
use super::{CycleId, NO_NODE};
use crate::cost::Cost;
use crate::pacing::Policy;
use crate::pacing::backoff::Progress;
use crate::pacing::budget::Thousandths;
use crate::slab::Handle;
use crate::time::Time;

pub(crate) type CycleHandle = Handle<CycleId>;

/// How a cycle ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// An attempt succeeded.
    Succeeded,
    /// It was stopped before it left, and its breaker has a `fallback`.
    Fallback,
    /// It failed, for this reason.
    Failed(Stop),
}

/// The rule that ended a cycle in failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// `retry.on` does not list this failure.
    NotRetried,
    /// `retry.max_retries`
    MaxRetries,
    /// `retry.max_duration`
    MaxDuration,
    /// `retry.max_elapsed`
    MaxElapsed,
    /// `retry.budget`
    Budget,
    /// `retry.chain_stop`
    Chain,
    /// `retry.deadline_stop`
    DeadlinePassedDown,
    /// `deadline`
    Deadline,
    /// `breaker`
    Breaker,
    /// `throttle`
    Throttle,
    /// `retry.while_held`
    Held,
    /// `retry.long_hint`
    LongHint,
    /// The request that it worked for was aborted.
    Aborted,
}

impl Stop {
    /// Whether the client stops an attempt to spare its target.
    pub(super) fn is_short_circuit(self) -> bool {
        matches!(self, Self::Breaker | Self::Throttle | Self::Held)
    }
}

/// Who begins a cycle, and what is passed down to it along a chain of calls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// Which of the client's instances, nodes or consumers.
    pub(crate) member: u32,
    /// It only informs. A cycle ends at the `deadline` of its own policy.
    pub(crate) deadline: Time,
    /// Whether it works for a retry or a backup further up.
    pub(crate) is_repeat: bool,
    /// Of each of its requests, for the pace.
    pub(crate) cost: Cost,
    /// Its place among the client's policies.
    pub(crate) policy: u32,
}

impl Terms {
    /// At the head of a chain.
    pub(crate) fn of(member: u32) -> Self {
        Self { member, deadline: Time::NEVER, is_repeat: false, cost: Cost::ONE, policy: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Trying,
    BackingOff,
    Ended,
}

pub(crate) struct Cycle<W> {
    pub(crate) work: W,
    pub(super) id: CycleHandle,
    pub(super) terms: Terms,
    pub(super) began: Time,
    pub(super) deadline: Time,
    pub(super) state: State,
    /// Counts from 1.
    pub(super) attempt: u32,
    pub(super) backups: u8,
    /// Whether an attempt has left, or has been stopped by the breaker.
    pub(super) has_tried: bool,
    /// Where its latest copy went.
    pub(super) node: u32,
    pub(super) progress: Progress,
    /// What the budget took for its next copy.
    pub(super) paid: Option<Thousandths>,
    /// When its retry or its next backup is due.
    pub(super) timer: Time,
    pub(super) flights: Flights,
}

impl<W> Cycle<W> {
    #[inline]
    pub(super) fn new(id: CycleHandle, work: W, terms: Terms, policy: &Policy, now: Time) -> Self {
        Self {
            work,
            id,
            terms,
            began: now,
            deadline: policy.deadline.map_or(Time::NEVER, |deadline| now + deadline),
            state: State::Trying,
            attempt: 1,
            backups: 0,
            has_tried: false,
            node: NO_NODE,
            progress: Progress::default(),
            paid: None,
            timer: Time::NEVER,
            flights: Flights::default(),
        }
    }

    pub(crate) fn id(&self) -> CycleHandle {
        self.id
    }

    pub(crate) fn member(&self) -> u32 {
        self.terms.member
    }

    pub(crate) fn policy(&self) -> usize {
        self.terms.policy as usize
    }

    pub(crate) fn began(&self) -> Time {
        self.began
    }

    /// Its own or the one passed down, for passing on.
    pub(crate) fn earliest_deadline(&self) -> Time {
        self.deadline.min(self.terms.deadline)
    }

    pub(crate) fn attempt(&self) -> u32 {
        self.attempt
    }

    pub(crate) fn progress(&self) -> Progress {
        self.progress
    }

    pub(crate) fn has_tried(&self) -> bool {
        self.has_tried
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state != State::Ended
    }

    pub(crate) fn is_retrying(&self) -> bool {
        self.attempt > 1 || self.state == State::BackingOff
    }

    /// Whether an answer to a copy of this attempt would still decide it.
    pub(crate) fn is_trying(&self, attempt: u32) -> bool {
        self.state == State::Trying && self.attempt == attempt
    }

    /// When its attempt first left, if it is waiting for an answer to that.
    pub(crate) fn awaited_since(&self) -> Option<Time> {
        let is_out = |flight: &&Flight| flight.hold().is_none() && self.is_trying(flight.attempt);
        self.flights.iter().find(is_out).map(|flight| flight.began)
    }

    /// Since when each of its requests has waited for the pool.
    pub(crate) fn pool_waits(&self) -> impl Iterator<Item = Time> {
        self.flights.iter().filter_map(|flight| flight.hold()?.for_pool_since())
    }

    pub(super) fn is_over(&self) -> bool {
        self.state == State::Ended && self.flights.is_empty()
    }
}

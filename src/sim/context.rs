//! What every actor is handed: the time, the agenda, and a way to tell what happened.

use super::agenda::Agenda;
use super::event::Event;
use super::steps::{Row, Steps};
use super::{Halt, Happening};
use crate::ids::CallerId;
use crate::time::Time;

/// One of a caller's instances, nodes or consumers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Member {
    pub(super) caller: CallerId,
    pub(super) index: u32,
}

pub(super) struct Context {
    pub(super) now: Time,
    /// The step of the time series that `now` lies in.
    pub(super) row: Row,
    /// Before this time no step ends and none of the scenario's events begins or ends. What
    /// nothing else can touch until then may therefore be done early, without an event.
    pub(super) horizon: Time,
    pub(super) agenda: Agenda<Event>,
    pub(super) is_traced: bool,
    /// For the observer, if the run is traced. A balancer's health checks are nobody's.
    pub(super) notes: Vec<(Time, Option<Member>, Happening)>,
    /// Requests that have arrived, measured or not.
    pub(super) arrivals: u64,
    pub(super) halt: Option<Halt>,
}

impl Context {
    pub(super) fn new(steps: Steps, is_traced: bool) -> Self {
        Self {
            now: Time::ZERO,
            row: Row::UNMEASURED,
            horizon: Time::ZERO,
            agenda: Agenda::new(steps.end),
            is_traced,
            notes: Vec::new(),
            arrivals: 0,
            halt: None,
        }
    }

    #[inline(always)]
    pub(super) fn schedule(&mut self, at: Time, event: Event) {
        self.agenda.schedule(at, event);
    }

    #[inline]
    pub(super) fn tell(
        &mut self,
        who: impl Into<Option<Member>>,
        what: impl FnOnce() -> Happening,
    ) {
        if self.is_traced {
            std::hint::cold_path();
            self.notes.push((self.now, who.into(), what()));
        }
    }
}

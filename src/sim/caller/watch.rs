//! What a caller's cycles tell of recovery from the scenario's events.

use super::Work;
use crate::ids::CallerId;
use crate::pacing::{Cycle, Ending, Note};
use crate::sim::recovery::Recoveries;
use crate::time::{Span, Time};

pub(super) struct Watch {
    pub(super) caller: CallerId,
    /// By edition: that of its ticks, if a long cycle skips them.
    pub(super) intervals: Vec<Option<Span>>,
}

impl Watch {
    pub(super) fn note(
        &self,
        cycle: &Cycle<Work>,
        note: Note,
        now: Time,
        recoveries: &mut Recoveries,
    ) {
        match note {
            Note::Hears { attempt, outcome, sent, .. } => {
                recoveries.on_attempt(self.caller, sent, now, outcome.failure.is_some());
                if outcome.failure.is_none() && cycle.is_trying(attempt) {
                    self.on_wait(cycle, sent, now, recoveries);
                }
            }
            Note::ShortCircuits => recoveries.on_attempt(self.caller, now, now, true),
            Note::ExpiresUnsent { since } | Note::FailsUnsent { since, .. } => {
                recoveries.on_attempt(self.caller, since, now, true)
            }
            Note::Ends(ending) if cycle.is_retrying() || ending != Ending::Succeeded => {
                self.on_trouble(cycle, now, recoveries)
            }
            _ => {}
        }
    }

    /// The run ends before the answer to an attempt that was `sent` then.
    pub(super) fn on_unanswered(
        &self,
        cycle: &Cycle<Work>,
        sent: Time,
        end: Time,
        recoveries: &mut Recoveries,
    ) {
        if end - sent >= recoveries.hold(self.caller) {
            recoveries.on_attempt(self.caller, sent, end, true);
        }
        self.on_wait(cycle, sent, end, recoveries);
    }

    /// Each tick that a cycle in trouble skips is an attempt that did not succeed, or a fleet that
    /// sleeps in its backoff would look well.
    pub(super) fn on_trouble(&self, cycle: &Cycle<Work>, until: Time, recoveries: &mut Recoveries) {
        for tick in self.skipped(cycle, until) {
            recoveries.on_attempt(self.caller, tick, tick, true);
        }
    }

    /// So is one that a first attempt skips by taking longer than any did before the event.
    pub(super) fn on_wait(
        &self,
        cycle: &Cycle<Work>,
        sent: Time,
        until: Time,
        recoveries: &mut Recoveries,
    ) {
        for tick in self.skipped(cycle, until).take_while(|_| !cycle.is_retrying()) {
            recoveries.on_skipped_tick(self.caller, tick, tick - sent);
        }
    }

    fn skipped(&self, cycle: &Cycle<Work>, until: Time) -> impl Iterator<Item = Time> {
        let interval = self.intervals[cycle.policy()];
        let ticks = std::iter::successors(Some(cycle.began()), move |tick| Some(*tick + interval?));
        ticks.skip(1).take_while(move |tick| *tick < until)
    }
}

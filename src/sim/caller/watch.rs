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
                if cycle.is_trying(attempt) {
                    // The answer may be a backup's, which left later.
                    let sent = cycle.awaited_since().map_or(sent, |first| first.min(sent));
                    self.on_answer(cycle, (sent, now), outcome.failure.is_some(), recoveries);
                }
            }
            Note::ShortCircuits => recoveries.on_attempt(self.caller, now, now, true),
            Note::ExpiresUnsent { since } | Note::FailsUnsent { since, .. } => {
                recoveries.on_attempt(self.caller, since, now, true)
            }
            Note::Ends(ending) => {
                let has_failed = ending != Ending::Succeeded;
                if cycle.is_retrying() || has_failed {
                    self.on_release(cycle, cycle.work.judged.get(), now, recoveries);
                    // A tick at the very instant of its end is skipped too.
                    self.on_trouble(cycle, now + Span(has_failed.into()), recoveries)
                }
                recoveries.on_cycle(self.caller, cycle.began(), now);
            }
            _ => {}
        }
    }

    /// A retry that takes as long as any attempt would is no trouble, nor is the hold of a long poll.
    fn on_answer(
        &self,
        cycle: &Cycle<Work>,
        (sent, now): (Time, Time),
        failed: bool,
        recoveries: &mut Recoveries,
    ) {
        self.on_release(cycle, sent, now, recoveries);
        self.on_trouble(cycle, sent, recoveries);
        if !failed {
            self.on_wait(cycle, sent, now, recoveries);
        }
        let judged = if failed { now.min(sent + recoveries.hold(self.caller)) } else { now };
        cycle.work.judged.update(|until| until.max(judged));
    }

    fn on_release(&self, cycle: &Cycle<Work>, since: Time, now: Time, recoveries: &mut Recoveries) {
        if let Some(swallowed) = cycle.work.swallowed.filter(|time| *time >= since) {
            recoveries.on_freed(self.caller, swallowed, now);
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
        recoveries.on_unanswered(self.caller, sent, end);
        self.on_wait(cycle, sent, end, recoveries);
    }

    /// Each tick that a cycle skips while it fails or waits to send is an attempt that did not succeed,
    /// or a fleet that sleeps in its backoff or behind its pace would look well.
    pub(super) fn on_trouble(&self, cycle: &Cycle<Work>, until: Time, recoveries: &mut Recoveries) {
        for tick in self.skipped(cycle, until) {
            recoveries.on_attempt(self.caller, tick, tick, true);
        }
    }

    /// So is one that an attempt skips by taking longer than any did before the event.
    pub(super) fn on_wait(
        &self,
        cycle: &Cycle<Work>,
        sent: Time,
        until: Time,
        recoveries: &mut Recoveries,
    ) {
        for tick in self.skipped(cycle, until).filter(|tick| *tick > sent) {
            recoveries.on_skipped_tick(self.caller, tick, tick - sent);
        }
    }

    /// Those that have yet to be judged.
    fn skipped(&self, cycle: &Cycle<Work>, until: Time) -> impl Iterator<Item = Time> {
        let (interval, began) = (self.intervals[cycle.policy()], cycle.began());
        let judged = cycle.work.judged.get().max(began) - began;
        let first = interval.map(|it| began + judged.ceil_to(it).max(it));
        let ticks = std::iter::successors(first, move |tick| Some(*tick + interval?));
        ticks.take_while(move |tick| *tick < until)
    }
}

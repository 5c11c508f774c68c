//! A cycle's way back: what it learns from an answer, and how it ends.

use super::cycle::State;
use super::flights::Flight;
use super::step::Step;
use super::{Driver, Ending, Note, Stop, Wire};
use crate::branch::rarely;
use crate::outcome::{Failure, Outcome};
use crate::pacing::budget::Thousandths;
use crate::time::Time;

/// What still matters of a copy that has its result.
pub(super) struct Concluded {
    pub(super) attempt: u32,
    pub(super) node: u32,
    pub(super) paid: Option<Thousandths>,
    pub(super) wire: Option<Wire>,
}

impl<W, D: Driver<W>> Step<'_, W, D> {
    #[inline]
    pub(super) fn on_reply(&mut self, wire: Wire, outcome: Outcome, has_more: bool) {
        let Some((place, flight)) = self.cycle.flights.on_wire(wire) else {
            return std::hint::cold_path();
        };
        let Flight { attempt, backup, node, paid, began: sent, .. } = *flight;
        match outcome.failure {
            None if has_more => self.aside().go_on(place),
            Some(Failure::Unreachable) if self.aside().connect_again(place) => {}
            _ => {
                match rarely(self.guards.has_gates) {
                    true => self.aside().return_by_gates(place, outcome),
                    false => self.cycle.flights.remove(place),
                }
                let outcome =
                    Outcome { hint: self.policy.retry.hints.read(outcome.hint), ..outcome };
                let note = Note::Hears { attempt, backup, outcome, sent };
                self.conclude(Concluded { attempt, node, paid, wire: Some(wire) }, outcome, note);
            }
        }
    }

    #[inline(never)]
    fn return_by_gates(&mut self, place: usize, outcome: Outcome) {
        let Some(flight) = self.cycle.flights.get(place) else { return };
        self.cycle.flights.remove(place);
        self.tell_gates(flight, outcome);
    }

    /// A request has succeeded, and its attempt has a further one.
    #[inline(never)]
    fn go_on(&mut self, place: usize) {
        let Some(flight) = self.cycle.flights.get(place) else { return };
        if self.guards.has_gates {
            self.tell_gates(flight, Outcome::SERVED);
        }
        self.resume(
            place,
            Flight { index: flight.index + 1, connect_try: 0, gated: None, ..flight },
        );
    }

    /// A copy has its result. Every rule that learns from one is here.
    #[inline(always)]
    pub(super) fn conclude(&mut self, copy: Concluded, outcome: Outcome, note: Note) {
        let Concluded { attempt, node, paid, wire } = copy;
        let (retry, now) = (&self.policy.retry, self.now);
        // A backup that has lost gets no tokens back, or the budget would not bound backups.
        let has_lost = !self.cycle.is_trying(attempt);
        if let Some((budget, account)) = self.budget() {
            budget.ended(account, paid);
            let paid = paid.map(|paid| if has_lost { Thousandths::default() } else { paid });
            let is_retried =
                outcome.failure.is_some_and(|it| retry.covers(it, outcome.hint.is_some()));
            budget.answered(account, now, outcome, is_retried, paid);
        }
        if rarely(self.guards.has_gates) {
            self.aside().tell_throttle(outcome.is_fault());
        }
        self.tell_breaker(node, outcome);
        self.driver.note_load(node, -1);
        self.driver.note(self.cycle, note);
        if let Some(wire) = wire {
            self.driver.hang_up(self.cycle, wire, false);
        }
        if !rarely(has_lost) {
            self.cycle.node = node;
            self.settle_attempt();
            match outcome.failure {
                None => self.end(Ending::Succeeded),
                Some(failure) => self.aside().retry_or_fail(failure, outcome.hint),
            }
        }
    }

    /// The attempt is decided. Copies that have not left never do, and the rest may be cancelled.
    #[inline]
    pub(super) fn settle_attempt(&mut self) {
        self.cycle.timer = Time::NEVER;
        if rarely(!self.cycle.flights.is_empty()) {
            self.aside().drop_losers();
        }
    }

    #[cold]
    fn drop_losers(&mut self) {
        let cancels = self.policy.backup.is_some_and(|backup| backup.cancel);
        for flight in self.cycle.flights.take_placed() {
            match cancels || flight.wire.is_none() {
                true => self.give_up(flight, flight.hold().is_none()),
                false => self.cycle.flights.push_loser(flight),
            }
        }
    }

    /// Stops waiting for a copy that has no result, and gives back all that it took.
    pub(super) fn give_up(&mut self, flight: Flight, cancel: bool) {
        self.leave_line(flight.hold());
        let Some(wire) = flight.wire else { return self.refund(flight.paid) };
        self.release(flight.slot(), None);
        self.budget().into_iter().for_each(|(budget, account)| budget.ended(account, flight.paid));
        if let Some(breaker) = &self.policy.breaker {
            self.guards.cancel((breaker.per, self.cycle.member(), flight.node));
        }
        self.driver.note_load(flight.node, -1);
        self.driver.hang_up(self.cycle, wire, cancel);
    }

    pub(super) fn cancel(&mut self) {
        if self.cycle.is_running() {
            self.cycle
                .flights
                .take_all()
                .into_iter()
                .for_each(|flight| self.give_up(flight, false));
            self.settle_attempt();
            self.fail(Ending::Failed(Stop::Aborted));
        }
    }

    /// Its member's breakers and budget are reset, so nothing need be given back to those.
    pub(super) fn abandon(&mut self) {
        self.end_backoff();
        self.cycle.state = State::Ended;
        for flight in self.cycle.flights.take_all() {
            self.leave_line(flight.hold());
            self.release(flight.slot(), None);
            if let Some(wire) = flight.wire {
                self.driver.note_load(flight.node, -1);
                self.driver.hang_up(self.cycle, wire, false);
            }
        }
    }

    #[inline(never)]
    pub(super) fn fail(&mut self, ending: Ending) {
        self.end_backoff();
        self.end(ending);
    }

    #[inline]
    fn end(&mut self, ending: Ending) {
        if rarely(self.cycle.paid.is_some()) {
            let paid = self.cycle.paid.take();
            self.refund(paid);
        }
        self.cycle.state = State::Ended;
        self.driver.note(self.cycle, Note::Ends(ending));
    }
}

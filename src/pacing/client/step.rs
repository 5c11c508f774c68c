//! The order of a client's rules: what happens to a cycle between one event and the next. Here is
//! its way out; `answers.rs` has its way back.

use super::answers::Concluded;
use super::cycle::State;
use super::flights::{Flight, Gated};
use super::guards::Guards;
use super::{Cycle, Driver, Ending, Note, Outgoing, Stop, Wait};
use crate::branch::rarely;
use crate::outcome::Failure;
use crate::pacing::Policy;
use crate::pacing::budget::Thousandths;
use crate::time::Time;

pub(super) struct Step<'a, W, D> {
    pub(super) cycle: &'a mut Cycle<W>,
    pub(super) policy: &'a Policy,
    pub(super) guards: &'a mut Guards,
    pub(super) driver: &'a mut D,
    pub(super) now: Time,
}

/// Why a request does not leave.
#[derive(Clone, Copy)]
pub(super) enum Unsent {
    Stops(Stop),
    /// As if its target had answered so.
    Fails(Failure),
}

impl From<Stop> for Unsent {
    fn from(why: Stop) -> Self {
        Self::Stops(why)
    }
}

impl<W, D: Driver<W>> Step<'_, W, D> {
    /// For calling a method that is not inlined. It is given a copy, so that this one can stay in
    /// registers.
    #[inline]
    pub(super) fn aside(&mut self) -> Step<'_, W, D> {
        let Self { cycle, policy, guards, driver, now } = self;
        Step { cycle, policy, guards, driver, now: *now }
    }

    /// Makes the copy of the attempt that the cycle has come to.
    #[inline(never)]
    fn launch_next(&mut self) {
        let paid = self.cycle.paid.take();
        self.launch((self.cycle.attempt, self.cycle.backups), paid);
    }

    #[inline(always)]
    pub(super) fn launch(&mut self, copy: (u32, u8), paid: Option<Thousandths>) {
        match rarely(self.guards.has_gates) {
            true => self.aside().launch_by_gates(copy, paid),
            false => self.launch_past(false, copy, paid),
        }
    }

    #[inline(never)]
    fn launch_by_gates(&mut self, copy: (u32, u8), paid: Option<Thousandths>) {
        self.launch_past(true, copy, paid);
    }

    #[inline(always)]
    fn launch_past(
        &mut self,
        has_gates: bool,
        (attempt, backup): (u32, u8),
        paid: Option<Thousandths>,
    ) {
        let mut flight = Flight {
            attempt,
            backup,
            connect_try: 0,
            index: 0,
            node: 0,
            began: self.now,
            paid,
            expires: Time::NEVER,
            wire: None,
            gated: None,
        };
        match self.depart(&mut flight, has_gates) {
            Ok(None) if self.cycle.flights.is_empty() => self.cycle.flights.push_first(flight),
            // These two get a new value, so that the usual one can stay in registers.
            Ok(gated) => self.cycle.flights.push(Flight { gated, ..flight }),
            Err(why) => self.aside().stay(Flight { gated: None, ..flight }, why),
        }
    }

    /// Moves on the copy that is at this place among the cycle's flights.
    #[inline(never)]
    pub(super) fn resume(&mut self, place: usize, mut flight: Flight) {
        self.cycle.flights.remove(place);
        match self.depart(&mut flight, self.guards.has_gates) {
            Ok(gated) => self.cycle.flights.insert(place, Flight { gated, ..flight }),
            Err(why) => self.stay(flight, why),
        }
    }

    /// Sends a copy's next request, or gives what holds it. Every rule that comes before sending is
    /// here.
    #[inline(always)]
    fn depart(&mut self, flight: &mut Flight, has_gates: bool) -> Result<Option<Gated>, Unsent> {
        if rarely(self.now >= self.cycle.deadline) {
            return Err(Stop::Deadline.into());
        }
        let starts_retry = flight.attempt > 1 && flight.backup == 0 && flight.index == 0;
        if flight.hold().is_some() && starts_retry {
            self.may_retry_at(self.now)?;
        }
        let resumes = self.driver.resumes(self.cycle.member());
        if rarely(resumes > self.now) {
            let hold = self.aside().hold_until(flight.hold(), resumes, Wait::Pause);
            return Ok(Some(Gated::Held(hold)));
        }
        if has_gates && let Some(hold) = self.pass_gates(*flight)? {
            return Ok(Some(Gated::Held(hold)));
        }
        self.choose_node(flight)?;
        let slot = if has_gates { self.take_slots(flight.hold()) } else { None };
        self.send(flight);
        Ok(slot.map(Gated::Out))
    }

    #[inline]
    fn choose_node(&mut self, flight: &mut Flight) -> Result<(), Stop> {
        if flight.index == 0 {
            flight.node = self.route(flight)?;
            self.cycle.node = flight.node;
        }
        Ok(())
    }

    #[inline(always)]
    fn send(&mut self, flight: &mut Flight) {
        let (now, deadline) = (self.now, self.cycle.deadline);
        if flight.index == 0 {
            flight.began = now;
            self.count_attempt(flight);
            if rarely(self.policy.backup.is_some()) {
                self.aside().plan_backup();
            }
        }
        flight.expires = self.policy.timeout.map_or(deadline, |most| deadline.min(now + most));
        self.transmit(flight);
        let Flight { attempt, backup, index, .. } = *flight;
        self.driver.note(self.cycle, Note::Sends { attempt, backup, index });
    }

    #[inline]
    fn count_attempt(&mut self, flight: &Flight) {
        let now = self.now;
        self.cycle.has_tried = true;
        if let Some((budget, account)) = self.budget() {
            budget.sent(account, now, flight.attempt > 1 || flight.backup > 0);
        }
    }

    #[inline]
    pub(super) fn transmit(&mut self, flight: &mut Flight) {
        let Flight { attempt, backup, connect_try, index, node, expires, wire, .. } = *flight;
        let request = Outgoing { attempt, backup, connect_try, index, node, expires };
        flight.wire = Some(self.driver.send(self.cycle, wire, request));
    }

    fn plan_backup(&mut self) {
        let Some(backup) = &self.policy.backup else { return };
        let due = self.now + backup.after;
        if self.cycle.backups < backup.count
            && !self.is_stopped_by_chain()
            && due < self.cycle.deadline
        {
            self.set_timer(due);
        }
    }

    pub(super) fn set_timer(&mut self, at: Time) {
        self.cycle.timer = at;
        self.driver.set_timer(self.cycle.id, at);
    }

    /// Does the first thing that is due. Each has a timer of its own.
    pub(super) fn on_timer(&mut self) {
        let now = self.now;
        let is_due =
            |(_, flight): &(usize, &Flight)| flight.hold().is_some_and(|hold| self.is_due(hold));
        let due = self
            .cycle
            .flights
            .iter()
            .enumerate()
            .find(is_due)
            .map(|(place, flight)| (place, *flight));
        if let Some((place, flight)) = due {
            return self.resume(place, flight);
        }
        if now < self.cycle.timer {
            return;
        }
        self.cycle.timer = Time::NEVER;
        match self.cycle.state {
            State::BackingOff if now >= self.cycle.deadline => {
                self.fail(Ending::Failed(Stop::Deadline))
            }
            State::BackingOff => {
                self.end_backoff();
                let cycle = &mut *self.cycle;
                (cycle.state, cycle.attempt, cycle.backups) =
                    (State::Trying, cycle.attempt.saturating_add(1), 0);
                self.launch_next();
            }
            State::Trying => {
                if self.ask_budget(None).is_ok() {
                    self.cycle.backups += 1;
                    self.launch_next();
                }
            }
            State::Ended => {}
        }
    }

    #[cold]
    fn stay(&mut self, mut flight: Flight, why: Unsent) {
        let failure = match why {
            Unsent::Stops(why) => return self.stop(flight, why),
            Unsent::Fails(failure) => failure,
        };
        let (index, note) =
            (flight.index, Note::FailsUnsent { index: flight.index, failure, since: flight.began });
        if index == 0 && flight.backup > 0 {
            // The copies that are out may still answer.
            self.driver.note(self.cycle, note);
            self.give_up(flight, false);
            return self.plan_backup();
        } else if index == 0 {
            // The breaker counts only what it has let pass.
            match self.route_unsent(&flight) {
                Ok(node) => flight.node = node,
                Err(why) => return self.stop(flight, why),
            }
            self.count_attempt(&flight);
        }
        self.leave_line(flight.hold());
        let Flight { attempt, node, paid, wire, .. } = flight;
        let latest = self.cycle.node;
        self.conclude(Concluded { attempt, node, paid, wire }, failure.into(), note);
        self.cycle.node = latest;
    }

    /// A copy does not leave. If a backup is short-circuited, the others may still answer.
    fn stop(&mut self, flight: Flight, why: Stop) {
        let decides =
            self.cycle.is_trying(flight.attempt) && (!why.is_short_circuit() || flight.backup == 0);
        if why.is_short_circuit() {
            self.cycle.has_tried = true;
            self.driver.note(self.cycle, Note::ShortCircuits);
        } else if decides {
            self.driver.note(self.cycle, Note::ExpiresUnsent { since: flight.began });
        }
        self.give_up(flight, false);
        if decides {
            let falls_back =
                why.is_short_circuit() && self.policy.breaker.is_some_and(|it| it.fallback);
            self.settle_attempt();
            self.fail(if falls_back { Ending::Fallback } else { Ending::Failed(why) });
        } else if self.cycle.is_trying(flight.attempt) {
            self.plan_backup();
        }
    }
}

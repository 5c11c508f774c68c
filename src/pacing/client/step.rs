//! The order of a client's rules: what happens to a cycle between one event and the next.

use super::cycle::State;
use super::flights::{Flight, Gated};
use super::guards::Guards;
use super::{Cycle, Draw, Driver, Ending, Note, Outgoing, Stop, Wait, Wire};
use crate::branch::rarely;
use crate::outcome::{Failure, Hint, Outcome};
use crate::pacing::Policy;
use crate::pacing::backoff::Progress;
use crate::pacing::budget::{Account, Budget, Exhausted, Thousandths};
use crate::time::{Span, Time};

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

/// What still matters of a copy that has its result.
struct Concluded {
    attempt: u32,
    node: u32,
    paid: Option<Thousandths>,
    wire: Option<Wire>,
}

fn require(holds: bool, otherwise: Stop) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// On the way out.
impl<W, D: Driver<W>> Step<'_, W, D> {
    /// For calling a method that is not inlined. It is given a copy, so that this one can stay in
    /// registers.
    #[inline(always)]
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
            Ok(None) => self.cycle.flights.push(flight),
            Ok(gated) => self.aside().push_gated(Flight { ..flight }, gated),
            Err(why) => self.aside().stay(Flight { ..flight }, why),
        }
    }

    #[cold]
    fn push_gated(&mut self, flight: Flight, gated: Option<Gated>) {
        self.cycle.flights.push(Flight { gated, ..flight });
    }

    /// Moves on the copy that is at this place among the cycle's flights.
    #[inline(never)]
    fn resume(&mut self, place: usize, mut flight: Flight) {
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

    #[inline(always)]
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

    #[inline(always)]
    fn count_attempt(&mut self, flight: &Flight) {
        let now = self.now;
        self.cycle.has_tried = true;
        if let Some((budget, account)) = self.budget() {
            budget.sent(account, now, flight.attempt > 1 || flight.backup > 0);
        }
    }

    #[inline(always)]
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

    fn set_timer(&mut self, at: Time) {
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

/// On the way back.
impl<W, D: Driver<W>> Step<'_, W, D> {
    #[inline(always)]
    pub(super) fn on_reply(&mut self, wire: Wire, outcome: Outcome, has_more: bool) {
        let is_own = |flight: &Flight| flight.wire == Some(wire) && flight.hold().is_none();
        let Some((place, flight)) = self.cycle.flights.find(is_own) else {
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
    fn conclude(&mut self, copy: Concluded, outcome: Outcome, note: Note) {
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

    #[inline(never)]
    fn retry_or_fail(&mut self, failure: Failure, hint: Option<Hint>) {
        match self.judge_retry(failure, hint) {
            Ok((wait, rule)) => self.back_off(wait, rule),
            Err(why) => self.fail(Ending::Failed(why)),
        }
    }

    /// The attempt is decided. Copies that have not left never do, and the rest may be cancelled.
    #[inline(always)]
    fn settle_attempt(&mut self) {
        self.cycle.timer = Time::NEVER;
        if rarely(!self.cycle.flights.is_empty()) {
            self.aside().drop_losers();
        }
    }

    #[cold]
    fn drop_losers(&mut self) {
        let cancels = self.policy.backup.is_some_and(|backup| backup.cancel);
        for flight in self.cycle.flights.take_all() {
            match cancels || flight.wire.is_none() {
                true => self.give_up(flight, flight.hold().is_none()),
                false => self.cycle.flights.push(flight),
            }
        }
    }

    /// Stops waiting for a copy that has no result, and gives back all that it took.
    fn give_up(&mut self, flight: Flight, cancel: bool) {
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

    /// The wait before the retry. Every rule that can forbid one is here.
    fn judge_retry(&mut self, failure: Failure, hint: Option<Hint>) -> Result<(Span, Wait), Stop> {
        let (retry, now, began) = (&self.policy.retry, self.now, self.cycle.began);
        require(now < self.cycle.deadline, Stop::Deadline)?;
        require(retry.covers(failure, hint.is_some()), Stop::NotRetried)?;
        require(!self.is_stopped_by_chain(), Stop::Chain)?;
        require(retry.has_retries_after(self.cycle.attempt), Stop::MaxRetries)?;
        require(retry.max_duration.is_none_or(|most| now - began <= most), Stop::MaxDuration)?;
        let hint = hint.map(|hint| hint.wait(now, self.driver.clock_skew(self.cycle.member())));
        require(!hint.is_some_and(|hint| retry.hints.gives_up(hint)), Stop::LongHint)?;
        // If the wait then proves too long, the cycle's end gives back what was paid.
        self.ask_budget(Some(failure)).map_err(|_| Stop::Budget)?;
        let random = self.driver.random(self.cycle, Draw::Backoff);
        let (wait, rule) = retry.wait(failure, hint, &mut self.cycle.progress, random);
        self.may_retry_at(now + wait)?;
        Ok((wait, Wait::Retry(rule)))
    }

    /// Asked again of a retry that has been held.
    fn may_retry_at(&self, start: Time) -> Result<(), Stop> {
        let (retry, age) = (&self.policy.retry, start - self.cycle.began);
        require(retry.max_elapsed.is_none_or(|most| age <= most), Stop::MaxElapsed)?;
        let is_in_time = start < self.cycle.earliest_deadline();
        require(!retry.deadline_stop || is_in_time, Stop::DeadlinePassedDown)
    }

    pub(super) fn back_off_from(&mut self, progress: Progress, offset: Span) {
        let random = self.driver.random(self.cycle, Draw::Reconnect);
        (self.cycle.attempt, self.cycle.progress) = (0, progress);
        let wait = self.policy.retry.backoff.next(&mut self.cycle.progress, false, random);
        self.back_off(wait + offset, Wait::Reconnect { offset });
    }

    fn back_off(&mut self, wait: Span, rule: Wait) {
        self.cycle.state = State::BackingOff;
        let (count, most) = &mut self.guards.backing_off;
        *count += 1;
        *most = (*count).max(*most);
        self.driver.note(self.cycle, Note::Waits(wait, rule));
        self.set_timer((self.now + wait).min(self.cycle.deadline));
    }

    fn end_backoff(&mut self) {
        self.guards.backing_off.0 -= u64::from(self.cycle.state == State::BackingOff);
    }

    #[inline(never)]
    fn fail(&mut self, ending: Ending) {
        self.end_backoff();
        self.end(ending);
    }

    #[inline(always)]
    fn end(&mut self, ending: Ending) {
        if rarely(self.cycle.paid.is_some()) {
            let paid = self.cycle.paid.take();
            self.refund(paid);
        }
        self.cycle.state = State::Ended;
        self.driver.note(self.cycle, Note::Ends(ending));
    }
}

/// The retry budget.
impl<W, D: Driver<W>> Step<'_, W, D> {
    fn is_stopped_by_chain(&self) -> bool {
        self.policy.retry.chain_stop && self.cycle.terms.is_repeat
    }

    /// A cycle that may not retry neither pays into the budget nor draws on it.
    #[inline(always)]
    fn budget(&mut self) -> Option<(&Budget, &mut Account)> {
        let budget =
            self.policy.retry.budget.as_ref().filter(|_| rarely(!self.is_stopped_by_chain()))?;
        Some((budget, &mut self.guards.accounts[self.cycle.member() as usize]))
    }

    /// For a retry after `failure`, or for a backup.
    fn ask_budget(&mut self, failure: Option<Failure>) -> Result<(), Exhausted> {
        let now = self.now;
        let granted = self.budget().map(|(budget, account)| budget.grant(account, now, failure));
        self.cycle.paid = granted.transpose()?.flatten();
        Ok(())
    }

    #[inline(always)]
    fn refund(&mut self, paid: Option<Thousandths>) {
        if let Some(paid) = paid {
            self.guards.accounts[self.cycle.member() as usize].refund(paid);
        }
    }
}

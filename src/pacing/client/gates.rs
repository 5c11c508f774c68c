//! What a request passes before it leaves, in this order: a hint that holds it back, the throttle,
//! the channel, the pace and the pool. Most clients have none of them, and never come here.

use super::flights::{Flight, Hold};
use super::paces::{Waiter, Wake};
use super::pools::Slot;
use super::step::{Step, Unsent};
use super::{Draw, Driver, Note, Stop, Wait};
use crate::outcome::{Failure, Outcome};
use crate::pacing::line::Sharing;
use crate::pacing::pace::Pace;
use crate::pacing::pool::Pool;
use crate::time::{Span, Time};

type Passage = Result<Option<Hold>, Unsent>;

impl<W, D: Driver<W>> Step<'_, W, D> {
    fn scope(&self, per: Sharing) -> u32 {
        per.scope(self.cycle.member(), || self.driver.key(self.cycle.member()))
    }

    fn pace(&self) -> Option<(Pace, u32)> {
        self.guards.paces.settings.of(self.cycle.member()).map(|own| (own, self.scope(own.per)))
    }

    fn pool(&self) -> Option<(Pool, u32)> {
        self.guards.pools.settings.of(self.cycle.member()).map(|own| (own, self.scope(own.per)))
    }

    fn waiter(&self) -> Waiter {
        Waiter { cycle: self.cycle.id, member: self.cycle.member(), cost: self.cycle.terms.cost }
    }

    fn wake(&mut self, next: Wake) {
        next.into_iter().for_each(|(cycle, at)| self.driver.set_timer(cycle, at));
    }

    /// Whether what holds a request has let go of it, or its time is up.
    pub(super) fn is_due(&self, hold: Hold) -> bool {
        match hold {
            _ if self.now >= self.cycle.deadline => true,
            Hold::Until { until, .. } | Hold::ForHint { until, .. } => self.now >= until,
            Hold::ForPace { turn, .. } => self.guards.paces.is_due(turn, self.waiter(), self.now),
            Hold::ForPool { turn, until, .. } => {
                self.now >= until || self.guards.pools.has_turn(turn, self.cycle.member())
            }
        }
    }

    /// It loses any place in a line.
    #[cold]
    pub(super) fn hold_until(&mut self, hold: Option<Hold>, until: Time, why: Wait) -> Hold {
        self.leave_line(hold);
        self.driver.set_timer(self.cycle.id, until.min(self.cycle.deadline));
        self.driver.note(self.cycle, Note::Waits(until - self.now, why));
        let waited = Hold::pool_wait(hold, self.now);
        match why {
            Wait::Hint => Hold::ForHint { until, ticket: self.guards.held.join(), waited },
            _ => Hold::Until { until, waited },
        }
    }

    /// Gives what holds it, if anything does.
    #[inline(never)]
    pub(super) fn pass_gates(&mut self, flight: Flight) -> Passage {
        let (hints, member) = (&self.policy.retry.hints, self.cycle.member() as usize);
        let hinted =
            hints.shared_by().map(|per| self.guards.hinted[per as usize][self.scope(per) as usize]);
        match hinted.filter(|until| *until > self.now) {
            Some(_) if hints.drops() => return Err(Stop::Held.into()),
            Some(until) => return Ok(Some(self.hold_until(flight.hold(), until, Wait::Hint))),
            None => {}
        }
        let is_new = flight.index == 0
            && matches!(flight.hold(), None | Some(Hold::Until { .. } | Hold::ForHint { .. }));
        if let Some(throttle) = self.policy.throttle.filter(|_| is_new) {
            let random = self.driver.random(self.cycle, Draw::Throttle { copy: flight.number() });
            if throttle.stops(&mut self.guards.histories[member], self.now, random) {
                return Err(Stop::Throttle.into());
            }
        }
        if self.policy.channel.is_some() && self.guards.connections[member].is_down(self.now) {
            return Err(Unsent::Fails(Failure::Unreachable));
        }
        match self.wait_for_pace(flight)? {
            None => self.wait_for_pool(flight),
            hold => Ok(hold),
        }
    }

    /// It joins no line if its breaker is open already.
    fn may_line_up(&mut self, flight: Flight) -> Result<(), Stop> {
        if flight.index == 0 && self.is_open() { Err(Stop::Breaker) } else { Ok(()) }
    }

    fn wait_for_pace(&mut self, flight: Flight) -> Passage {
        let Some((pace, scope)) = self.pace() else { return Ok(None) };
        match flight.hold() {
            Some(Hold::ForPace { turn, .. }) if turn.per == pace.per => return Ok(None),
            Some(Hold::ForPool { .. }) => return Ok(None),
            _ => {}
        }
        let waiter = self.waiter();
        let (pacer, lines) = self.guards.paces.of(&pace);
        let slot = lines
            .first(scope)
            .is_none()
            .then(|| pacer.next_slot(scope, &pace, waiter.cost, self.now));
        if slot == Some(self.now) {
            return Ok(None);
        }
        self.may_line_up(flight)?;
        let turn = self.guards.paces.of(&pace).1.join(scope, waiter);
        self.leave_line(flight.hold());
        for at in slot.into_iter().chain([self.cycle.deadline]) {
            self.driver.set_timer(self.cycle.id, at);
        }
        self.driver.note(self.cycle, Note::LinesUp);
        Ok(Some(Hold::ForPace { turn, waited: Hold::pool_wait(flight.hold(), self.now) }))
    }

    fn wait_for_pool(&mut self, flight: Flight) -> Passage {
        let Some((pool, scope)) = self.pool() else { return Ok(None) };
        let runs_out = Err(Unsent::Fails(Failure::Timeout));
        let since = match flight.hold() {
            Some(Hold::ForPool { turn, until, .. }) if turn.per == pool.per => {
                return if self.now < until && self.guards.pools.has_turn(turn, self.cycle.member())
                {
                    Ok(None)
                } else {
                    runs_out
                };
            }
            _ if self.guards.pools.is_free(&pool, scope) => return Ok(None),
            hold => self.now - Hold::pool_wait(hold, self.now),
        };
        self.may_line_up(flight)?;
        self.pass_pace(flight.hold());
        let until = since + pool.wait.unwrap_or(Span::FOREVER);
        if until <= self.now {
            return runs_out;
        }
        let turn = self.guards.pools.join(&pool, scope, self.waiter());
        self.driver.set_timer(self.cycle.id, until.min(self.cycle.deadline));
        self.driver.note(self.cycle, Note::WaitsForPool);
        Ok(Some(Hold::ForPool { turn, since, until }))
    }

    /// Takes its slot of the pace, unless it did so to wait for the pool, and leaves its line.
    fn pass_pace(&mut self, hold: Option<Hold>) {
        if let Some((pace, scope)) =
            self.pace().filter(|_| !matches!(hold, Some(Hold::ForPool { .. })))
        {
            self.guards.paces.of(&pace).0.take(scope, &pace, self.cycle.terms.cost, self.now);
        }
        self.leave_line(hold);
    }

    /// It leaves now.
    #[inline(never)]
    pub(super) fn take_slots(&mut self, hold: Option<Hold>) -> Option<Slot> {
        let slot = self.pool().map(|(pool, scope)| self.guards.pools.take(&pool, scope, self.now));
        if slot.is_some() {
            self.driver
                .note(self.cycle, Note::GetsSlot { waited: Hold::pool_wait(hold, self.now) });
        }
        self.pass_pace(hold);
        slot
    }

    pub(super) fn leave_line(&mut self, hold: Option<Hold>) {
        let next = match hold {
            Some(Hold::ForPace { turn, .. }) => self.guards.paces.leave(turn, self.now),
            Some(Hold::ForPool { turn, .. }) => self.guards.pools.leave(turn, self.now),
            Some(Hold::ForHint { ticket, .. }) => return self.guards.held.leave(ticket),
            _ => None,
        };
        self.wake(next);
    }

    pub(super) fn release(&mut self, slot: Option<Slot>, answer: Option<Outcome>) {
        let next = slot.and_then(|slot| {
            self.guards.pools.release((self.cycle.member(), slot), answer, self.now)
        });
        self.wake(next);
    }

    /// The answer to one request.
    #[inline(never)]
    pub(super) fn tell_gates(&mut self, flight: Flight, outcome: Outcome) {
        let (member, now, hints) = (self.cycle.member(), self.now, &self.policy.retry.hints);
        let hint = hints
            .read(outcome.hint)
            .and_then(|hint| hints.taken(hint.wait(now, self.driver.clock_skew(member))));
        if let Some((per, hint)) = hints.shared_by().zip(hint) {
            let scope = self.scope(per) as usize;
            let until = &mut self.guards.hinted[per as usize][scope];
            *until = (now + hint).max(*until);
        }
        // With another address to go to, a channel stays up.
        let fails_over =
            outcome.failure == Some(Failure::Unreachable) && self.driver.is_reachable_elsewhere();
        if let Some(channel) = self.policy.channel.as_ref().filter(|_| !fails_over) {
            let random = self.driver.random(self.cycle, Draw::Channel);
            channel.learn(
                &mut self.guards.connections[member as usize],
                outcome,
                (flight.began, now),
                random,
            );
        }
        let next = self
            .pace()
            .and_then(|(pace, scope)| self.guards.paces.learn((&pace, scope), outcome, now));
        self.wake(next);
        self.release(flight.slot(), Some(outcome));
    }

    /// The result of a whole attempt.
    #[inline(never)]
    pub(super) fn tell_throttle(&mut self, is_fault: bool) {
        if let Some(throttle) = &self.policy.throttle {
            throttle.count(
                &mut self.guards.histories[self.cycle.member() as usize],
                !is_fault,
                self.now,
            );
        }
    }
}

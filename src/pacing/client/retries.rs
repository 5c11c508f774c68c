//! Whether a failed attempt is retried and when, and the budget that pays for it.

use super::cycle::State;
use super::step::Step;
use super::{Draw, Driver, Ending, Note, Stop, Wait};
use crate::branch::rarely;
use crate::outcome::{Failure, Hint};
use crate::pacing::backoff::Progress;
use crate::pacing::budget::{Account, Budget, Exhausted, Thousandths};
use crate::time::{Span, Time};

fn require(holds: bool, otherwise: Stop) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl<W, D: Driver<W>> Step<'_, W, D> {
    #[inline(never)]
    pub(super) fn retry_or_fail(&mut self, failure: Failure, hint: Option<Hint>) {
        match self.judge_retry(failure, hint) {
            Ok((wait, rule)) => self.back_off(wait, rule),
            Err(why) => self.fail(Ending::Failed(why)),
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
    pub(super) fn may_retry_at(&self, start: Time) -> Result<(), Stop> {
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
        let (count, high_water) = &mut self.guards.backing_off;
        *count += 1;
        high_water.note(*count);
        self.driver.note(self.cycle, Note::Waits(wait, rule));
        self.set_timer((self.now + wait).min(self.cycle.deadline));
    }

    pub(super) fn end_backoff(&mut self) {
        self.guards.backing_off.0 -= u64::from(self.cycle.state == State::BackingOff);
    }
}

/// The retry budget.
impl<W, D: Driver<W>> Step<'_, W, D> {
    pub(super) fn is_stopped_by_chain(&self) -> bool {
        self.policy.retry.chain_stop && self.cycle.terms.is_repeat
    }

    /// A cycle that may not retry neither pays into the budget nor draws on it.
    #[inline]
    pub(super) fn budget(&mut self) -> Option<(&Budget, &mut Account)> {
        let budget =
            self.policy.retry.budget.as_ref().filter(|_| rarely(!self.is_stopped_by_chain()))?;
        Some((budget, &mut self.guards.accounts[self.cycle.member() as usize]))
    }

    /// For a retry after `failure`, or for a backup.
    pub(super) fn ask_budget(&mut self, failure: Option<Failure>) -> Result<(), Exhausted> {
        let now = self.now;
        let granted = self.budget().map(|(budget, account)| budget.grant(account, now, failure));
        self.cycle.paid = granted.transpose()?.flatten();
        Ok(())
    }

    #[inline]
    pub(super) fn refund(&mut self, paid: Option<Thousandths>) {
        if let (Some(paid), Some(budget)) = (paid, &self.policy.retry.budget) {
            budget.refund(&mut self.guards.accounts[self.cycle.member() as usize], paid);
        }
    }
}

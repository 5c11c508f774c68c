//! From what a watch has seen to its verdict.

use super::leaks::HUNG_ONE_IN;
use super::scope::Supply;
use super::watch::Watch;
use crate::metrics::{Doubt, Drain, Harm, Outlook, Recovered, Recovery};
use crate::time::{Span, Time};

impl Watch {
    /// `is_shared` tells whether another event goes on at a time, and could be to blame.
    pub(super) fn verdict(&self, end: Time, is_shared: impl Fn(Time) -> bool) -> Recovered {
        let Some((from, until)) = self.deciding else {
            return Recovered::Unknown(Doubt::OutlastsRun);
        };
        let too_soon = |more| match until < end {
            true => Recovered::Unknown(Doubt::NextEvent),
            false => Recovered::Unknown(Doubt::RunEnds { more }),
        };
        if self.hung.values().any(|(hung, members)| hung * HUNG_ONE_IN >= *members) {
            return Recovered::Never(Harm::Hung);
        }
        // One among others may have been idle, as a fallback is, and yet pile up a backlog.
        let had_none = !self.attempts.has_before()
            && !self.had_streams
            && !self.is_partial
            && !self.standstill.was_draining();
        if had_none || self.attempts.was_dead() && !self.had_streams {
            return Recovered::Unknown(Doubt::NothingBefore);
        }
        if from == until {
            return too_soon(None);
        }
        if self.has_trouble_anyway {
            let was_growing = self.backlogs.1.was_growing();
            return Recovered::Unknown(if was_growing {
                Doubt::AlreadyBehind
            } else {
                Doubt::TroubleAnyway
            });
        }
        let Some(attempts) = self.judge_repeats((from, until), end) else {
            return Recovered::Unknown(Doubt::RunEnds { more: None });
        };
        let (backlogs, streams) = (self.backlog_outlook(attempts), self.streams.1.outlook());
        let harm = match (attempts, backlogs, streams) {
            _ if self.leaks.matter() && attempts.harm().is_none() => Recovered::Never(Harm::Hung),
            // A backlog that is seldom there does not explain a collapse that never lets up.
            (Recovered::Never(Harm::Collapse), ..)
                if self.backlogs.1.has_trouble()
                    && self.backlogs.1.is_mostly_back()
                    && self.attempts.late_trouble().is_none() =>
            {
                attempts
            }
            (_, Outlook::Draining(more), Outlook::Draining(other)) => {
                return too_soon(more.max(other));
            }
            (_, Outlook::Draining(more), _) => return too_soon(more),
            // A backlog that drains in steps first touches its usual level some steps before it stays there.
            (Recovered::Never(_), ..) | (_, Outlook::Stuck, _)
                if !self.steps.is_empty()
                    && self
                        .backlogs
                        .1
                        .first_return()
                        .is_some_and(|it| until - from < it.scaled(1.25)) =>
            {
                return too_soon(None);
            }
            // Attempts that failed in the backlog have had no time to show that they are back too.
            (Recovered::Never(_), Outlook::BackAfter(drained), _)
                if until - from < drained.scaled(1.25)
                    && self.backlogs.1.late_trouble().is_none() =>
            {
                return too_soon(None);
            }
            (Recovered::Never(harm), ..) => Recovered::Never(harm),
            (_, Outlook::Stuck, _) if self.backlogs.1.was_growing() => {
                return Recovered::Unknown(Doubt::AlreadyBehind);
            }
            (_, Outlook::Stuck, _) if !self.backlogs.1.knows_usual() => {
                return Recovered::Unknown(Doubt::OtherEvent);
            }
            (_, Outlook::Stuck, _) => Recovered::Never(Harm::Backlog),
            (.., Outlook::Stuck) => Recovered::Never(Harm::Streams),
            (.., Outlook::Draining(more)) => return too_soon(more),
            (Recovered::After(time), Outlook::BackAfter(drained), Outlook::BackAfter(reopened)) => {
                let at_work = self.freed_after.max(self.stalled_for);
                match self.speed.outlook() {
                    Outlook::BackAfter(fast) => {
                        return Recovered::After(
                            time.max(drained).max(reopened).max(at_work).max(fast),
                        );
                    }
                    Outlook::Draining(more) => return too_soon(more),
                    Outlook::Stuck => Recovered::Never(Harm::Slow),
                }
            }
            (Recovered::Unknown(Doubt::RunEnds { more }), ..) => return too_soon(more),
            (unknown, ..) => unknown,
        };
        if until - from <= self.length.scaled(0.25).max(self.grace) {
            too_soon(None)
        } else if matches!(harm, Recovered::Never(_)) && is_shared(until - Span(1)) {
            Recovered::Unknown(Doubt::OtherEvent)
        } else {
            harm
        }
    }

    /// The attempts of all its aftermaths. Earlier repeats cannot vouch for one whose trouble has lasted
    /// as long as theirs, and goes on. None if the run's `end` cuts that one short.
    fn judge_repeats(&self, (from, until): (Time, Time), end: Time) -> Option<Recovered> {
        let all = match self.attempts.has_before() {
            true => self.judge(&self.attempts, (from, until)),
            false if self.is_partial => self.judge_newcomer((from, until)),
            false => Recovered::After(Span::ZERO),
        };
        match (all, self.judge(&self.latest, self.current)) {
            _ if self.ends_stalled && self.current.1 == end => {
                Some(Recovered::Never(Harm::Collapse))
            }
            (
                Recovered::After(time),
                own @ (Recovered::Never(_) | Recovered::Unknown(Doubt::RunEnds { .. })),
            ) if self.latest.last_failure() >= time => match self.current {
                (start, stop) if stop - start >= until - from => Some(own),
                (_, stop) => (stop < end).then_some(Recovered::Unknown(Doubt::NextEvent)),
            },
            _ => Some(all),
        }
    }

    /// Where their sum is back, a lasting level, retry waits or a standstill may yet not be.
    fn backlog_outlook(&self, attempts: Recovered) -> Outlook {
        let [sum, waits, _] = self.drains().map(Drain::outlook);
        if !matches!(sum, Outlook::BackAfter(_)) || attempts.harm().is_some() {
            return sum;
        }
        let tail = self.seems_back().map(|(back, usual)| self.tail.outlook(back, usual));
        tail.unwrap_or(sum).max(waits).max(self.standstill.outlook())
    }

    /// When its backlogs came down to their usual mean, and that mean.
    pub(super) fn seems_back(&self) -> Option<(Span, f64)> {
        let Outlook::BackAfter(back) = self.backlogs.1.outlook() else { return None };
        Some((back, self.backlogs.1.mean_before()?))
    }

    pub(super) fn judge(&self, attempts: &Recovery, (from, until): (Time, Time)) -> Recovered {
        let told = match self.is_partial {
            true => attempts.judge_among_others(until - from, |ends| self.outlives(attempts, ends)),
            false => attempts.judge(),
        };
        // Work that has got through its trouble and is done leaves no attempts to prove a calm.
        let last = attempts.last_failure();
        let is_through = self.is_done
            && (!last.is_zero() || self.standstill.was_draining())
            && last.scaled(1.25) < until - from;
        let has_fallen_idle = self.supply == Supply::OnDemand
            && attempts.last_attempt().times(2) < until - from
            && (told.is_open() || told.harm().is_some());
        if is_through && !matches!(told, Recovered::After(_)) || has_fallen_idle {
            Recovered::After(last)
        } else if self.ends_in_trouble(attempts, told, until - from) {
            Recovered::Unknown(Doubt::LoadEnds)
        } else {
            told
        }
    }

    /// Callers that only the event has set to work are in trouble while most of their attempts fail.
    /// If that lasts, nothing shows whether it is usual.
    fn judge_newcomer(&self, aftermath: (Time, Time)) -> Recovered {
        let has_lost_work = self.supply == Supply::Finite
            && !self.is_done
            && !self.attempts.last_failure().is_zero();
        match self.judge(&self.attempts.against_even_odds(), aftermath) {
            told if told.harm().is_some() || has_lost_work => Recovered::Unknown(Doubt::Newcomer),
            told if told.is_open() || matches!(told, Recovered::After(_)) => told,
            _ => Recovered::After(Span::ZERO),
        }
    }

    /// Whether a trouble that `ends` then is over, and did not just have no attempts left.
    fn outlives(&self, attempts: &Recovery, ends: Span) -> bool {
        match self.supply {
            Supply::OnDemand => true,
            Supply::Steady => ends < attempts.last_attempt(),
            Supply::Recorded | Supply::Finite => ends.scaled(1.25) < attempts.last_attempt(),
        }
    }

    /// Whether its attempts stopped too soon to show a return. Finite work that goes on failing after
    /// the event has not recovered, but what the event itself used up had no chance to.
    fn ends_in_trouble(&self, attempts: &Recovery, told: Recovered, aftermath: Span) -> bool {
        if !attempts.has_after() {
            let had_no_chance = self.was_struck && attempts.has_before() && !aftermath.is_zero();
            return had_no_chance && self.supply >= Supply::Recorded && !self.is_done;
        }
        let has_stopped = attempts.last_attempt().times(2) < aftermath;
        match (told, self.supply) {
            (Recovered::Never(_), supply) => has_stopped && supply != Supply::Finite,
            (Recovered::Unknown(Doubt::RunEnds { .. }), supply) => {
                has_stopped && supply >= Supply::Recorded
            }
            _ => false,
        }
    }
}

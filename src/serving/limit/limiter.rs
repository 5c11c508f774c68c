//! A limit at work: its rule in every scope, its penalty, and what it charges for.

use super::{Ask, Kind, Limit, Meter, Verdict};
use crate::branch::rarely;
use crate::cost::{Cost, Counts};
use crate::random::Key;
use crate::time::{Epoch, Time};

pub(crate) struct Limiter {
    limit: Limit,
    meter: Meter,
    epoch: Epoch,
    /// Whether it needs to know more of a request than when it comes.
    is_particular: bool,
    /// By scope; empty without a penalty.
    locked_until: Vec<Time>,
    /// What its scopes have come to hold on the heap.
    bytes: usize,
}

/// What a limit may want to know of a request.
pub(crate) trait Applicant {
    fn cost(&self) -> Cost;
    /// Whether it finds no new version.
    fn is_unchanged(&self) -> bool;
    fn luck(&self) -> Key;
}

impl Limiter {
    pub(crate) fn new(limit: &Limit, scopes: usize, epoch: Epoch) -> Self {
        let Limit { kind, penalty, free_unchanged, counts, .. } = *limit;
        Self {
            limit: limit.clone(),
            meter: kind.meter(scopes),
            epoch,
            is_particular: penalty.is_some()
                || free_unchanged
                || counts == Counts::Cost
                || matches!(kind, Kind::Random(_)),
            locked_until: vec![Time::ZERO; penalty.map_or(0, |_| scopes)],
            bytes: 0,
        }
    }

    pub(crate) fn limit(&self) -> &Limit {
        &self.limit
    }

    /// Keeps what an `earlier` one has counted, if that counted the same for the same scopes.
    pub(crate) fn take_over(&mut self, earlier: Self, now: Time) {
        if self.limit.per != earlier.limit.per {
            return;
        }
        if self.locked_until.len() == earlier.locked_until.len() {
            self.locked_until = earlier.locked_until;
        }
        if self.limit.counts == earlier.limit.counts {
            self.meter.take_over(earlier.meter, Ask::one(now, self.epoch));
            self.bytes = earlier.bytes;
        }
    }

    /// If it `charges`, it does so where it admits.
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        scope: usize,
        request: &impl Applicant,
        charges: bool,
        now: Time,
    ) -> Verdict {
        if rarely(self.is_particular) {
            return self.examine(scope, request, charges, now);
        }
        self.meter.admit(scope, charges, Ask::one(now, self.epoch), &mut self.bytes)
    }

    /// A refusal starts the penalty, unless one is running.
    #[inline(never)]
    fn examine(
        &mut self,
        scope: usize,
        request: &impl Applicant,
        charges: bool,
        now: Time,
    ) -> Verdict {
        let Limit { kind, penalty, free_unchanged, counts, ref name, .. } = self.limit;
        let luck =
            if let Kind::Random(_) = kind { request.luck().named(name) } else { Key::default() };
        let ask = Ask { now, epoch: self.epoch, cost: counts.of(request.cost()), luck };
        let mut never_locked = Time::ZERO;
        let until = self.locked_until.get_mut(scope).unwrap_or(&mut never_locked);
        let is_free = now >= *until;
        let charges = charges && is_free && !(free_unchanged && request.is_unchanged());
        let verdict = match counts == Counts::Cost && ask.cost > kind.allowance() {
            true => Verdict::Refuse { boundary: Time::NEVER },
            false => self.meter.admit(scope, charges, ask, &mut self.bytes),
        };
        match verdict {
            Verdict::Admit { .. } if is_free => verdict,
            Verdict::Admit { .. } => Verdict::Refuse { boundary: *until },
            Verdict::Refuse { boundary } => {
                if is_free {
                    *until = now + penalty.unwrap_or_default();
                }
                Verdict::Refuse { boundary: boundary.max(*until) }
            }
        }
    }

    /// Whether it counts those that are inside, and so must hear of each answer.
    pub(crate) fn counts_concurrency(&self) -> bool {
        matches!(self.limit.kind, Kind::Concurrency(_))
    }

    /// Whether one more could be inside from the start.
    pub(crate) fn has_room(&mut self, scope: usize, cost: Cost) -> bool {
        let ask = Ask { cost: self.limit.counts.of(cost), ..Ask::one(Time::ZERO, self.epoch) };
        !self.counts_concurrency() || self.meter.admit(scope, false, ask, &mut 0) == Verdict::ADMIT
    }

    /// Counts one that is inside already, if it counts those.
    pub(crate) fn occupy(&mut self, scope: usize, cost: Cost) {
        if self.counts_concurrency() {
            let cost = self.limit.counts.of(cost);
            self.meter.charge(scope, Ask { cost, ..Ask::one(Time::ZERO, self.epoch) });
        }
    }

    pub(crate) fn release(&mut self, scope: usize, cost: Cost) {
        self.meter.release(scope, self.limit.counts.of(cost));
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

//! How a request that the limits have admitted ends: served, failed, turned away or withdrawn.

use super::workers::place;
use super::{Next, Seat, Source, error, outage_answer};
use crate::branch::rarely;
use crate::outcome::Failure;
use crate::scenario;
use crate::sim::chance::For;
use crate::sim::context::{Context, Member};
use crate::sim::request::{Answer, Request, Role, Sender, Stage};
use crate::sim::{Fate, Happening};
use crate::time::Time;

impl Source {
    /// Its service is over, and so is its onward call, which may not have `worked`.
    #[inline(always)]
    pub(in crate::sim) fn finish(
        &mut self,
        request: &mut Request,
        worked: bool,
        ctx: &Context,
    ) -> Next {
        self.free_worker(request, ctx.now);
        match worked {
            true => self.complete(request, ctx.now, ctx.horizon),
            false => self.reject(request, error(Failure::Error), ctx.now),
        }
    }

    /// Its work is done at that time.
    #[inline(always)]
    pub(super) fn complete(&mut self, request: &mut Request, at: Time, horizon: Time) -> Next {
        if rarely(self.is_fallible)
            && let Some(failure) = self.judge(request)
        {
            let fate = if failure == Failure::Conflict { Fate::Conflict } else { Fate::Error };
            return self.reject(request, Answer(fate, Some(failure.into())), at);
        }
        if rarely(self.admission.counts_concurrency()) {
            self.release(request, Fate::Served, at);
        }
        let Some(heard) = request.heard_early(at, horizon) else {
            request.answer(Answer::SERVED);
            return Next::Answered(at);
        };
        self.meters.count_answer(request, Fate::Served, (false, request.enter_in_ledger()));
        request.stage = Stage::Over;
        Next::Heard(heard)
    }

    /// Whether work that has been done fails.
    #[inline(never)]
    fn judge(&mut self, request: &Request) -> Option<Failure> {
        let scenario::Source { error_rate, glitch_rate, fatal_rate, conflicts, .. } =
            *self.settings();
        if error_rate + glitch_rate + fatal_rate > 0.0 {
            let mut luck = For::Fault.of(request.key()).unit();
            let rates = [
                (error_rate, Failure::Error),
                (glitch_rate, Failure::Glitch),
                (fatal_rate, Failure::Fatal),
            ];
            for (rate, failure) in rates {
                if luck < rate {
                    return Some(failure);
                }
                luck -= rate;
            }
        }
        if conflicts && request.is_last() && !request.is_check() {
            if request.found.commits != self.commits {
                return Some(Failure::Conflict);
            }
            self.commits += 1;
        }
        None
    }

    /// Ends a request that the limits have admitted, with no success.
    #[inline(never)]
    pub(super) fn reject(&mut self, request: &mut Request, answer: Answer, at: Time) -> Next {
        if self.admission.counts_concurrency() {
            self.release(request, answer.0, at);
        }
        request.answer(answer);
        Next::Answered(at)
    }

    /// Gives back its place in the limits, unless it opens a stream, which keeps that.
    #[inline(never)]
    fn release(&mut self, request: &Request, fate: Fate, now: Time) {
        let (Sender::Cycle { route, member, .. }, Some(seat)) = (request.sender, seat(request))
        else {
            return;
        };
        let opens = route.role == Role::Stream && fate == Fate::Served && request.is_last();
        match opens && request.is_in_time(now) {
            true => _ = self.seats.insert(Member { caller: route.caller, index: member }, seat),
            false => self.admission.release(seat),
        }
    }

    /// A long poll that it holds meets an outage as that begins, as a stream does.
    pub(in crate::sim) fn on_outage(&mut self, request: &mut Request, now: Time) -> Next {
        let answer =
            self.outage_at(request.node).map(|outage| outage_answer(outage, request.key()));
        answer.map_or(Next::Stays, |answer| self.withdraw(request, answer, now))
    }

    /// Its cancellation has arrived. One that is calling onward runs to its end, unless the source aborts.
    pub(in crate::sim) fn on_cancel(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        if !self.settings().abort && matches!(request.stage, Stage::Calling(_)) {
            return Next::Stays;
        }
        let next = self.withdraw(request, Answer(Fate::Unanswered, None), ctx.now);
        if next != Next::Stays && self.settings().abort {
            request.tell(ctx, |_| Happening::IsAborted(request.target));
        }
        next
    }

    /// Takes it from wherever it waits or is served.
    pub(super) fn withdraw(&mut self, request: &mut Request, answer: Answer, now: Time) -> Next {
        match (request.stage, place(request)) {
            (_, Some(place)) => {
                self.nodes[request.node as usize].holder_of(request).backlog.remove(place);
                self.meters.count_backlog(-1);
                self.meters.count_wait_in_vain(request, now);
            }
            (Stage::Serving { .. } | Stage::Calling(_), _) => self.free_worker(request, now),
            (Stage::Held { .. }, _) => self.meters.count_held(-1),
            (Stage::Polling { .. }, _) => self.meters.count_long_polls(-1),
            _ => return Next::Stays,
        }
        self.reject(request, answer, now)
    }
}

/// A health check passes no limit.
pub(super) fn seat(request: &Request) -> Option<Seat> {
    let Sender::Cycle { route, member, .. } = request.sender else { return None };
    Some(Seat { member: (route.client, member), node: request.node, cost: request.lineage.cost })
}

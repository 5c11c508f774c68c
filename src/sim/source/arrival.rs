//! The two ends of a request at a source: how it is counted and let in, and how it is answered.

use super::{Answer, SourceState, outage_answer};
use crate::outcome::{Failure, Outcome};
use crate::sim::call::{Calls, Interest, NO_NODE, Request};
use crate::sim::chance::For;
use crate::sim::steps::Row;
use crate::sim::store::Id;
use crate::sim::{Agenda, Event, Fate, World};
use crate::time::{Span, Time};

impl SourceState<'_> {
    #[inline(always)]
    fn count_arrival(&mut self, request: &Request, sender: u64, direct: bool, now: Time) {
        self.arrivals.record(now, sender, request.is_repeat());
        let step = &mut self.steps[request.row.index()];
        step.requests += 1;
        if request.backup > 0 {
            step.backups += 1;
        } else if request.attempt > 1 {
            step.retries += 1;
        }
        if !direct {
            self.count_indirect(sender);
        }
    }

    #[cold]
    fn count_indirect(&mut self, sender: u64) {
        *self.indirect.entry(sender).or_default() += 1;
    }

    /// The end of a request that does not get as far as the limits.
    #[inline(always)]
    fn ends_at_door(&self, request: &Request, is_check: bool, now: Time) -> Option<Answer> {
        if request.interest == Interest::Cancelled && request.expires <= now {
            Some((Fate::Unanswered, None))
        } else if let Some(outage) = self.outage_at(request.host) {
            let outcome = outage_answer(outage, request.key);
            Some((outcome.map_or(Fate::Unanswered, |_| Fate::Error), outcome))
        } else if request.host == NO_NODE {
            Some((Fate::Error, Some(Failure::Error.into())))
        } else {
            let is_shallow = is_check && !self.spec.health.is_some_and(|health| health.deep);
            is_shallow.then_some((Fate::Served, Some(Outcome::SERVED)))
        }
    }

    /// Whether its caller will hear of it.
    #[inline(always)]
    fn answer(
        &mut self,
        request: &mut Request,
        (fate, outcome): Answer,
        calls: &mut Calls,
        (now, row): (Time, Row),
        agenda: &mut Agenda<Event>,
    ) -> bool {
        let step = &mut self.steps[request.row.index()];
        if fate == Fate::Served {
            let (wasted, again) = calls.serve(request);
            step.served += 1;
            step.wasted += u64::from(wasted);
            step.duplicates += u64::from(again);
            if request.row.is_measured() || !calls[request.call].is_check() {
                let step = &mut self.steps[row.index()];
                step.completed += 1;
                step.completed_wasted += u64::from(wasted);
            }
            return request.reply(Some(Outcome::SERVED), now, agenda);
        }
        std::hint::cold_path();
        step.unanswered += u64::from(fate == Fate::Unanswered);
        step.refused += u64::from(fate == Fate::Refused);
        step.errors += u64::from(fate == Fate::Error);
        step.conflicts += u64::from(fate == Fate::Conflict);
        request.reply(outcome, now, agenda)
    }
}

impl World<'_> {
    #[inline(never)]
    pub(in crate::sim) fn reach_source(&mut self, source: usize, id: Id<Request>) {
        let (now, state, request) = (self.now, &mut self.sources[source], &mut self.requests[id]);
        request.arrive(&mut self.arrivals, self.row);
        let call = &self.calls[request.call];
        let (who, origin, is_check) = (call.who, call.lineage.origin, call.is_check());
        let from = &self.callers[origin.caller()];
        // A balancer's checks are sent in their own name, and are not counted.
        if is_check && from.client.is_none() {
            request.row = Row::UNMEASURED;
        }
        if request.row.is_measured() {
            state.count_arrival(request, from.sender(origin.index), call.is_cycle(), now);
        }
        if call.is_cycle() {
            self.controllers[who.caller()].arrive(who.index, request, &self.versions, now);
        }
        request.host = request.node;
        if request.node >= state.nodes() && request.node != NO_NODE {
            // It was removed while the request was on its way, or waited to leave.
            let key = || For::Node.of(request.key);
            request.host =
                (!is_check).then(|| state.pick(None, key, |_| true)).flatten().unwrap_or(NO_NODE);
        }
        if request.index == 0 {
            request.commits = state.commits;
        }
        let passage = match state.ends_at_door(request, is_check, now) {
            Some(answer) => Err(answer),
            None if is_check => Ok(Span::ZERO),
            None => {
                let caller = if call.is_cycle() { from } else { &self.callers[who.caller()] };
                let admitted = state.admission.admit(
                    caller.client.unwrap_or_default(),
                    who.index,
                    request,
                    now,
                );
                admitted.map_err(|hint| (Fate::Refused, Some(Outcome::refused(hint))))
            }
        };
        let answer = match passage {
            Ok(Span::ZERO) if state.is_instant && !state.admission.counts_concurrency => {
                state.judge_service(request, call)
            }
            Ok(hold) => {
                self.tell_of_request(id, None);
                return self.let_in(source, id, hold);
            }
            Err(answer) => answer,
        };
        let fate = answer.0;
        let heard =
            state.answer(request, answer, &mut self.calls, (now, self.row), &mut self.agenda);
        self.tell_of_request(id, None);
        self.answered(id, fate, heard);
    }

    /// Ends a request that the limits have admitted.
    #[inline(always)]
    pub(super) fn discharge(&mut self, source: usize, id: Id<Request>, answer: Answer) {
        let (state, request) = (&mut self.sources[source], &mut self.requests[id]);
        let heard =
            state.answer(request, answer, &mut self.calls, (self.now, self.row), &mut self.agenda);
        let (who, host) = (self.calls[request.call].who, request.host);
        if let Some(client) =
            self.callers[who.caller()].client.filter(|_| state.admission.counts_concurrency)
        {
            let is_stream =
                self.model.controllers.get(who.caller()).is_some_and(|it| it.schedule.is_stream());
            if is_stream && heard && answer.0 == Fate::Served && request.index + 1 == request.count
            {
                self.keep_place(who, host);
            } else {
                state.admission.release(client, who.index, host);
            }
        }
        self.answered(id, answer.0, heard);
    }

    #[inline(always)]
    pub(in crate::sim) fn answered(&mut self, id: Id<Request>, fate: Fate, heard: bool) {
        self.tell_of_request(id, Some(fate));
        if fate == Fate::Refused {
            self.count_refusal(id);
        }
        if !heard {
            self.drop_if_done(id);
        }
    }
}

//! Inside a node: the backlog, the workers, and how a request's service ends.

use super::{Answer, SourceState};
use crate::outcome::{Failure, Hint, Outcome};
use crate::scenario::Target;
use crate::serving::backlog::{Backlog, Place};
use crate::sim::call::{Call, Member, Parent, Request, Stage};
use crate::sim::chance::For;
use crate::sim::store::Id;
use crate::sim::{Agenda, Event, Fate, World};
use crate::time::{Span, Time};

#[derive(Clone, Default)]
pub(in crate::sim) struct Node {
    busy: u32,
    backlog: Backlog,
}

impl SourceState<'_> {
    #[inline(always)]
    pub(super) fn count_in_service(&mut self, now: Time, change: i64) {
        self.in_service.add(now, change);
        self.busy_workers.set(now, self.in_service.level().min(self.workers.level()));
    }

    /// Gives it a worker. It has waited since its `due`.
    #[inline(always)]
    fn serve(&mut self, request: &mut Request, now: Time, agenda: &mut Agenda<Event>) {
        let node = &mut self.nodes[request.host as usize];
        node.busy += 1;
        let busy = node.busy;
        self.count_in_service(now, 1);
        if request.row.is_measured() {
            self.waits.record(now - request.due);
        }
        let mut time = request.service_time + self.spec.contention.times(busy.into());
        if self.conditions.slowdown != 1.0 {
            std::hint::cold_path();
            time = time.scaled(self.conditions.slowdown);
        }
        request.stay(Stage::Serving, now + time, agenda);
    }

    #[inline(always)]
    pub(super) fn judge_service(&mut self, request: &Request, call: &Call) -> Answer {
        let (spec, error_rate) = (self.spec, self.conditions.error_rate);
        if error_rate + spec.glitch_rate + spec.fatal_rate > 0.0 {
            let mut luck = For::Fault.of(request.key).unit();
            let rates = [
                (error_rate, Failure::Error),
                (spec.glitch_rate, Failure::Glitch),
                (spec.fatal_rate, Failure::Fatal),
            ];
            for (rate, failure) in rates {
                if luck < rate {
                    return (Fate::Error, Some(failure.into()));
                }
                luck -= rate;
            }
        }
        if spec.conflicts && request.index + 1 == request.count && !call.is_check() {
            if request.commits != self.commits {
                return (Fate::Conflict, Some(Failure::Conflict.into()));
            }
            self.commits += 1;
        }
        (Fate::Served, Some(Outcome::SERVED))
    }
}

impl World<'_> {
    /// It has passed the limits, which may still `hold` it.
    #[inline(never)]
    pub(super) fn let_in(&mut self, source: usize, id: Id<Request>, hold: Span) {
        let (state, request) = (&mut self.sources[source], &mut self.requests[id]);
        request.due = self.now;
        if !hold.is_zero() {
            request.stay(Stage::Held, self.now + hold, &mut self.agenda);
        } else if state.is_instant {
            let answer = state.judge_service(request, &self.calls[request.call]);
            self.discharge(source, id, answer);
        } else if state.nodes[request.host as usize].busy < state.conditions.workers {
            state.serve(request, self.now, &mut self.agenda);
        } else {
            self.line_up(source, id);
        }
    }

    #[cold]
    fn line_up(&mut self, source: usize, id: Id<Request>) {
        let (state, request) = (&mut self.sources[source], &mut self.requests[id]);
        let (node, waiting) = (&mut state.nodes[request.host as usize], &state.spec.backlog);
        if node.backlog.len() < waiting.size as usize {
            state.tickets += 1;
            (request.stage, request.ticket) = (Stage::Backlogged, state.tickets);
            node.backlog.push(place(request, self.calls[request.call].lineage.priority), id.0);
            state.backlog.add(self.now, 1);
            request.watch_until(Time::NEVER, &mut self.agenda);
        } else {
            let wait =
                waiting.retry_after.as_ref().map(|wait| wait.draw(|| For::Hint.of(request.key)));
            self.discharge(
                source,
                id,
                (Fate::Refused, Some(Outcome::refused(wait.map(Hint::After)))),
            );
        }
    }

    #[inline(always)]
    pub(in crate::sim) fn proceed(&mut self, id: Id<Request>) {
        let Request { target, stage, due, .. } = self.requests[id];
        match (target, stage) {
            _ if due != self.now => {}
            (Target::Source(source), Stage::Held) => self.let_in(source, id, Span::ZERO),
            (Target::Source(source), Stage::Serving) => match self.sources[source].onward {
                Some(caller) => self.call_onward(caller, id),
                None => self.finish(id, true),
            },
            _ => {}
        }
    }

    #[cold]
    fn call_onward(&mut self, caller: usize, id: Id<Request>) {
        let request = &mut self.requests[id];
        request.stage = Stage::Calling;
        request.watch_until(Time::NEVER, &mut self.agenda);
        let (who, key) = (Member::new(caller, request.host), For::Onward.of(request.key));
        let call = self.open_call(who, Parent::Request(id), self.lineage_below(id), key, key);
        self.attempt(call);
    }

    /// Its service is over, and so is its onward call, which may not have `worked`.
    #[inline(never)]
    pub(in crate::sim) fn finish(&mut self, id: Id<Request>, worked: bool) {
        let request = &self.requests[id];
        let Request { target: Target::Source(source), host: node, .. } = *request else { return };
        let answer = if worked {
            self.sources[source].judge_service(request, &self.calls[request.call])
        } else {
            (Fate::Error, Some(Failure::Error.into()))
        };
        self.discharge(source, id, answer);
        self.free_worker(source, node);
    }

    #[inline(always)]
    fn free_worker(&mut self, source: usize, node: u32) {
        let state = &mut self.sources[source];
        let Node { busy, backlog } = &mut state.nodes[node as usize];
        *busy -= 1;
        let has_waiting = backlog.len() > 0;
        state.count_in_service(self.now, -1);
        if has_waiting {
            self.employ(source, node);
        }
    }

    /// Gives a node's free workers what waits for them.
    pub(super) fn employ(&mut self, source: usize, node: u32) {
        loop {
            let state = &mut self.sources[source];
            let (Node { busy, backlog }, waiting) =
                (&mut state.nodes[node as usize], &state.spec.backlog);
            if *busy >= state.conditions.workers {
                return;
            }
            let Some(id) = backlog.pop(&waiting.discipline, self.now, |_| true).map(Id::new) else {
                return;
            };
            state.backlog.add(self.now, -1);
            let request = &mut self.requests[id];
            if waiting.drop_expired
                && self.now >= request.expires.min(self.calls[request.call].lineage.deadline)
            {
                // A caller with no timeout of its own must not wait for ever.
                self.discharge(source, id, (Fate::Unanswered, Some(Failure::Timeout.into())));
            } else {
                state.serve(request, self.now, &mut self.agenda);
            }
        }
    }

    /// Its cancellation has arrived. One that is calling onward runs to its end.
    pub(in crate::sim) fn interrupt(&mut self, source: usize, id: Id<Request>) {
        let (state, request) = (&mut self.sources[source], self.requests[id]);
        match request.stage {
            Stage::Backlogged => {
                let place = place(&request, self.calls[request.call].lineage.priority);
                state.nodes[request.host as usize].backlog.remove(place);
                state.backlog.add(self.now, -1);
            }
            Stage::Held | Stage::Serving => {}
            _ => return,
        }
        self.discharge(source, id, (Fate::Unanswered, None));
        if request.stage == Stage::Serving {
            self.free_worker(source, request.host);
        }
    }
}

fn place(request: &Request, priority: i32) -> Place {
    Place { priority, ticket: request.ticket, since: request.due }
}

//! Inside a node: the backlog, the workers, and how a request's service ends.

use crate::outcome::{Failure, Hint, Outcome};
use crate::scenario::Target;
use crate::serving::backlog::{Backlog, Place};
use crate::sim::call::{Member, Parent, Request, Stage};
use crate::sim::chance::For;
use crate::sim::store::Id;
use crate::sim::{Event, Fate, World};
use crate::time::Time;

#[derive(Clone, Default)]
pub(in crate::sim) struct Node {
    busy: u32,
    backlog: Backlog,
}

impl World<'_> {
    /// It has passed the limits.
    #[inline(always)]
    pub(super) fn enter(&mut self, source: usize, id: Id<Request>) {
        let state = &mut self.sources[source];
        if state.is_instant {
            let (fate, outcome) = self.judge_service(source, id);
            return self.discharge(source, id, fate, Some(outcome));
        }
        let request = &mut self.requests[id];
        let (node, waiting) = (&mut state.nodes[request.node as usize], &state.spec.backlog);
        request.due = self.now;
        if node.busy < state.conditions.workers {
            self.serve(source, id);
        } else if node.backlog.len() < waiting.size as usize {
            state.tickets += 1;
            (request.stage, request.ticket) = (Stage::Backlogged, state.tickets);
            node.backlog.push(place(request, self.calls[request.call].lineage.priority), id.0);
            state.backlog.add(self.now, 1);
            self.watch_until(id, Time::NEVER);
        } else {
            let wait =
                waiting.retry_after.as_ref().map(|wait| wait.draw(|| For::Hint.of(request.key)));
            self.discharge(
                source,
                id,
                Fate::Refused,
                Some(Outcome::refused(wait.map(Hint::After))),
            );
        }
    }

    fn serve(&mut self, source: usize, id: Id<Request>) {
        let (state, request) = (&mut self.sources[source], &self.requests[id]);
        let node = &mut state.nodes[request.node as usize];
        node.busy += 1;
        state.in_service.add(self.now, 1);
        if request.row.is_measured() {
            state.waits =
                (state.waits.0 + u128::from((self.now - request.due).0), state.waits.1 + 1);
        }
        let mut time = state.spec.service_time.draw(|| For::Service.of(request.key))
            + state.spec.contention.times(node.busy.into());
        if state.conditions.slowdown != 1.0 {
            time = time.scaled(state.conditions.slowdown);
        }
        self.proceed_at(id, Stage::Serving, self.now + time);
    }

    #[inline(always)]
    pub(super) fn proceed_at(&mut self, id: Id<Request>, stage: Stage, due: Time) {
        let request = &mut self.requests[id];
        (request.stage, request.due) = (stage, due);
        self.watch_until(id, due);
        self.agenda.schedule(due, Event::Proceed(id));
    }

    #[inline(never)]
    pub(in crate::sim) fn proceed(&mut self, id: Id<Request>) {
        let due = Some(&self.requests[id]).filter(|request| request.due == self.now);
        let Some(&Request { target: Target::Source(source), stage, node, key, .. }) = due else {
            return;
        };
        match (stage, self.sources[source].onward) {
            (Stage::Held, _) => self.enter(source, id),
            (Stage::Serving, None) => self.finish(id, true),
            (Stage::Serving, Some(caller)) => {
                self.requests[id].stage = Stage::Calling;
                self.watch_until(id, Time::NEVER);
                let (lineage, key) = (self.lineage_below(id), For::Onward.of(key));
                let call = self.open_call(
                    Member::new(caller, node),
                    Parent::Request(id),
                    lineage,
                    key,
                    key,
                );
                self.attempt(call);
            }
            _ => {}
        }
    }

    /// Its service is over, and so is its onward call, which may not have `worked`.
    pub(in crate::sim) fn finish(&mut self, id: Id<Request>, worked: bool) {
        let Request { target: Target::Source(source), node, .. } = self.requests[id] else {
            return;
        };
        let (fate, outcome) = if worked {
            self.judge_service(source, id)
        } else {
            (Fate::Error, Failure::Error.into())
        };
        self.discharge(source, id, fate, Some(outcome));
        self.free_worker(source, node);
    }

    #[inline(always)]
    fn judge_service(&mut self, source: usize, id: Id<Request>) -> (Fate, Outcome) {
        let (state, request) = (&mut self.sources[source], &self.requests[id]);
        let (spec, error_rate) = (state.spec, state.conditions.error_rate);
        if error_rate + spec.glitch_rate + spec.fatal_rate > 0.0 {
            let mut luck = For::Fault.of(request.key).unit();
            let rates = [
                (error_rate, Failure::Error),
                (spec.glitch_rate, Failure::Glitch),
                (spec.fatal_rate, Failure::Fatal),
            ];
            for (rate, failure) in rates {
                if luck < rate {
                    return (Fate::Error, failure.into());
                }
                luck -= rate;
            }
        }
        let is_check = || {
            matches!(
                self.calls[request.call].parent,
                Parent::HealthCheck { .. } | Parent::Breaker { .. }
            )
        };
        if spec.conflicts && request.index + 1 == request.count && !is_check() {
            if request.commits != state.commits {
                return (Fate::Conflict, Failure::Conflict.into());
            }
            state.commits += 1;
        }
        (Fate::Served, Outcome::SERVED)
    }

    #[inline(always)]
    fn free_worker(&mut self, source: usize, node: u32) {
        let state = &mut self.sources[source];
        state.nodes[node as usize].busy -= 1;
        state.in_service.add(self.now, -1);
        self.employ(source, node);
    }

    /// Gives a node's free workers what waits for them.
    #[inline(always)]
    pub(super) fn employ(&mut self, source: usize, node: u32) {
        loop {
            let state = &mut self.sources[source];
            let (Node { busy, backlog }, waiting) =
                (&mut state.nodes[node as usize], &state.spec.backlog);
            if backlog.len() == 0 || *busy >= state.conditions.workers {
                return;
            }
            let Some(id) = backlog.pop(&waiting.discipline, self.now, |_| true).map(Id::new) else {
                return;
            };
            state.backlog.add(self.now, -1);
            let request = &self.requests[id];
            if waiting.drop_expired
                && self.now >= request.expires.min(self.calls[request.call].lineage.deadline)
            {
                // A caller with no timeout of its own must not wait for ever.
                self.discharge(source, id, Fate::Unanswered, Some(Failure::Timeout.into()));
            } else {
                self.serve(source, id);
            }
        }
    }

    /// Its cancellation has arrived. One that is calling onward runs to its end.
    pub(in crate::sim) fn interrupt(&mut self, source: usize, id: Id<Request>) {
        let (state, request) = (&mut self.sources[source], self.requests[id]);
        match request.stage {
            Stage::Backlogged => {
                let place = place(&request, self.calls[request.call].lineage.priority);
                state.nodes[request.node as usize].backlog.remove(place);
                state.backlog.add(self.now, -1);
            }
            Stage::Held | Stage::Serving => {}
            _ => return,
        }
        self.discharge(source, id, Fate::Unanswered, None);
        if request.stage == Stage::Serving {
            self.free_worker(source, request.node);
        }
    }
}

fn place(request: &Request, priority: i32) -> Place {
    Place { priority, ticket: request.ticket, since: request.due }
}

//! From the limits to a worker: the backlog, a request's turn, and the time of its service.

use super::{Conditions, Next, Source, refusal, stay};
use crate::branch::rarely;
use crate::outcome::Failure;
use crate::serving::backlog::Place;
use crate::sim::Fate;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::request::{Answer, Request, RequestHandle, Stage};
use crate::time::{Span, Time};

impl Source {
    /// It has passed the limits.
    #[inline(always)]
    pub(super) fn enter(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        if self.is_instant {
            return self.complete(request, ctx.now, ctx.horizon);
        }
        let (node, settings) =
            (self.nodes[request.node as usize].holder_of(request), &self.conditions.settings);
        if node.busy < settings.workers {
            self.serve(request, ctx.now, ctx)
        } else {
            self.wait(request, ctx)
        }
    }

    /// Its node has no worker free.
    #[cold]
    fn wait(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        let (node, settings) =
            (self.nodes[request.node as usize].holder_of(request), &self.conditions.settings);
        if node.backlog.len() >= settings.backlog.size as usize {
            let answer = self.shed(request);
            return self.reject(request, answer, ctx.now);
        }
        if let Some(most) = settings.backlog.max_wait {
            ctx.schedule(ctx.now + most, Event::ServiceEnd(request.id.tag()));
        }
        self.tickets += 1;
        request.stage = Stage::Backlogged { since: ctx.now, ticket: self.tickets };
        place(request).into_iter().for_each(|place| node.backlog.push(place, request.id));
        self.meters.count_backlog(1);
        request.expect_nothing_before(Time::NEVER, ctx);
        Next::Stays
    }

    /// Gives it a worker, for which it has waited `since`.
    #[inline(always)]
    fn serve(&mut self, request: &mut Request, since: Time, ctx: &mut Context) -> Next {
        if rarely(self.judges_turns)
            && let Some(answer) = self.judge_turn(request, ctx.now - since, ctx.now)
        {
            self.meters.count_wait_in_vain(request, ctx.now);
            return self.reject(request, answer, ctx.now);
        }
        let time = if rarely(self.adds_to_service) {
            self.service_time(request)
        } else {
            request.service_time
        };
        let ends = ctx.now + time;
        if self.is_predictable
            && ends < ctx.horizon
            && request.is_in_time(ends)
            && request.lineage.ledger.is_none()
        {
            self.meters.count_service(ctx.now, ends);
            return self.complete(request, ends, ctx.horizon);
        }
        std::hint::cold_path();
        self.nodes[request.node as usize].holder_of(request).busy += 1;
        self.count_busy(request, 1, ctx.now);
        self.meters.count_start(request, since, ctx.now);
        stay(request, Stage::Serving { until: ends }, ends, ctx)
    }

    /// What it gets in place of a worker, if anything. Every rule at the end of the backlog is here.
    #[inline(never)]
    fn judge_turn(&mut self, request: &Request, waited: Span, now: Time) -> Option<Answer> {
        let (backlog, waits) = (
            &self.conditions.settings.backlog,
            &mut self.nodes[request.node as usize].holder_of(request).waits,
        );
        if backlog.drop_expired && now >= request.expires.min(request.lineage.deadline) {
            // A caller with no timeout of its own must not wait for ever.
            return Some(Answer(Fate::Unanswered, Some(Failure::Timeout.into())));
        }
        let is_shed = backlog.max_wait.is_some_and(|most| waited >= most)
            || backlog.codel.is_some_and(|codel| codel.sheds(waits, waited, now));
        is_shed.then(|| self.shed(request))
    }

    /// The backlog's refusal.
    pub(super) fn shed(&self, request: &Request) -> Answer {
        Answer(
            Fate::Refused,
            Some(refusal(self.settings().backlog.retry_after.as_ref(), request.key())),
        )
    }

    #[inline(never)]
    fn service_time(&mut self, request: &Request) -> Span {
        let Conditions { settings, slowdown, .. } = &self.conditions;
        let for_cost = request.lineage.cost.times(settings.service_time_per_cost.0);
        let time = request.service_time
            + u64::try_from(for_cost).map_or(Span::FOREVER, Span)
            + settings
                .contention
                .times(u64::from(self.nodes[request.node as usize].holder_of(request).busy) + 1);
        if *slowdown == 1.0 { time } else { time.scaled(*slowdown) }
    }

    /// The next in a node's backlog, if it has a worker free. Pass it to [`Self::on_turn`].
    #[inline(always)]
    pub(in crate::sim) fn next_in_line(&mut self, node: u32, now: Time) -> Option<RequestHandle> {
        let (node, settings) = (self.nodes.get_mut(node as usize)?, &self.conditions.settings);
        let next = node.next_in_line(settings.workers, &settings.backlog.discipline, now)?;
        self.meters.count_backlog(-1);
        Some(next)
    }

    pub(in crate::sim) fn on_turn(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        self.serve(request, place(request).map_or(ctx.now, |place| place.since), ctx)
    }

    /// How many it has now, if the request holds one of those while it waits for its calls.
    pub(in crate::sim) fn workers_beside(&self, request: &Request) -> Option<u64> {
        let Conditions { nodes, .. } = self.conditions;
        let holds_one = matches!(request.stage, Stage::Calling(_))
            && request.node < nodes
            && self.nodes[request.node as usize].holds(request);
        holds_one.then(|| u64::from(nodes) * u64::from(self.conditions.counted_workers()))
    }

    /// While the request has its worker, unless that or its node has been removed.
    #[inline]
    fn count_busy(&mut self, request: &Request, change: i64, now: Time) {
        let node = &self.nodes[request.node as usize];
        if node.busy <= self.conditions.counted_workers()
            && request.node < self.conditions.nodes
            && node.holds(request)
        {
            self.meters.count_busy(change, now);
        }
    }

    #[inline]
    pub(super) fn free_worker(&mut self, request: &Request, now: Time) {
        self.count_busy(request, -1, now);
        self.nodes[request.node as usize].holder_of(request).busy -= 1;
        self.meters.count_in_service(-1, now);
    }
}

/// In the backlog, if it is there.
pub(super) fn place(request: &Request) -> Option<Place> {
    let Stage::Backlogged { since, ticket } = request.stage else { return None };
    Some(Place { priority: request.lineage.priority, ticket, since })
}

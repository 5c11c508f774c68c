//! Sources. A request meets, in turn: an outage, the limits, the hold of a long poll, the backlog, a
//! worker, the cache, the onward calls, and the chance of an error.

mod admission;
mod cache;
mod conditions;
mod costs;
mod meters;
mod node;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

use super::chance::For;
use super::context::{Context, Member};
use super::event::Event;
use super::request::{Answer, Answered, Interest, Request, RequestHandle, Role, Sender, Stage};
use super::steps::{Row, Steps};
use super::{Fate, Happening};
use crate::branch::rarely;
use crate::ids::SourceId;
use crate::outcome::{Failure, Hint, Outcome};
use crate::pacing::NO_NODE;
use crate::random::{Delay, Key};
use crate::scenario::{self, Outage, OutageMode, Plan, Target};
use crate::serving::backlog::Place;
use crate::time::{Span, Time};
use admission::Admission;
pub(super) use admission::Seat;
use cache::Cached;
pub(super) use conditions::Conditions;
use conditions::Scaling;
use meters::Meters;
pub(super) use node::Node;

pub(super) struct Source {
    id: SourceId,
    conditions: Conditions,
    admission: Admission,
    nodes: Vec<Node>,
    scaling: Option<Scaling>,
    ever_scales: bool,
    has_workers: bool,
    /// Whether it answers at the instant of arrival, so that nothing is ever in service.
    is_instant: bool,
    /// Whether the answer to a request is settled when its service starts.
    is_predictable: bool,
    /// Whether work that has been done can fail.
    is_fallible: bool,
    /// Whether a request can be turned away when it would get a worker.
    judges_turns: bool,
    /// Whether a service can take more, or less, than its draw.
    adds_to_service: bool,
    calls_onward: bool,
    cached: Option<Box<Cached>>,
    /// Attempts that have won their race, where there are conflicts.
    commits: u64,
    tickets: u64,
    /// The open streams that hold a place in a concurrency limit.
    seats: FxHashMap<Member, Seat>,
    meters: Meters,
}

/// What follows for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// The source keeps it, until an event or a free worker.
    Stays,
    /// Its stage has the answer, as of this time, which may be a later one that nothing can come
    /// before.
    Answered(Time),
    /// It is served and counted, and its caller may hear of that at once, as of this time.
    Heard(Time),
    /// It keeps its worker until its onward call ends.
    Calls,
}

/// What an outage answers.
pub(super) fn outage_answer(outage: &Outage, key: Key) -> Answer {
    let outcome = match outage.mode {
        OutageMode::Error => Failure::Error.into(),
        OutageMode::Unreachable => Failure::Unreachable.into(),
        OutageMode::Refuse => refusal(outage.retry_after.as_ref(), key),
        OutageMode::Hang => return Answer(Fate::Unanswered, None),
    };
    Answer(Fate::Error, Some(outcome))
}

fn refusal(retry_after: Option<&Delay>, key: Key) -> Outcome {
    Outcome::refused(retry_after.map(|wait| Hint::After(wait.draw(|| For::Hint.of(key)))))
}

fn error(failure: Failure) -> Answer {
    Answer(Fate::Error, Some(failure.into()))
}

impl Source {
    pub(super) fn new(plan: &Plan, id: SourceId, key: Key, steps: Steps) -> Self {
        let key = key.named("cache").named(&plan.sources[id].name);
        let conditions = Conditions::usual(&plan.sources[id], 0);
        let mut source = Self {
            id,
            conditions: conditions.clone(),
            admission: Admission::new(plan, id, &conditions.settings.limits),
            nodes: vec![Node::default(); plan.most_nodes(id) as usize],
            scaling: None,
            ever_scales: plan.ever_source(id).any(|it| it.autoscale.is_some()),
            has_workers: plan.has_workers(id),
            is_instant: plan.is_instant(id),
            is_predictable: plan.is_predictable(id),
            is_fallible: false,
            judges_turns: false,
            adds_to_service: false,
            calls_onward: plan.calls_of(Target::Source(id)).next().is_some(),
            cached: plan.sources[id].cache.map(|own| Box::new(Cached::new(own, key, steps))),
            commits: 0,
            tickets: 0,
            seats: FxHashMap::default(),
            meters: Meters::new(plan, id, steps),
        };
        source.take_up(conditions, 0, Time::ZERO);
        source
    }

    fn settings(&self) -> &scenario::Source {
        &self.conditions.settings
    }

    pub(super) fn meters(&self) -> &Meters {
        &self.meters
    }

    #[inline]
    pub(super) fn meters_mut(&mut self) -> &mut Meters {
        &mut self.meters
    }

    fn outage_at(&self, node: u32) -> Option<&Outage> {
        self.conditions.outages.iter().rfind(|outage| outage.covers(node))
    }

    /// None for a node that has been removed.
    pub(super) fn up_since(&self, node: u32) -> Option<Time> {
        (node < self.conditions.nodes).then(|| self.nodes[node as usize].added)
    }

    pub(super) fn is_up(&self, node: u32) -> bool {
        node < self.conditions.nodes && self.outage_at(node).is_none()
    }

    /// A long poll is held `until` then, or for as long as a limit holds it.
    #[inline]
    pub(super) fn on_arrival(
        &mut self,
        request: &mut Request,
        until: Option<Time>,
        ctx: &mut Context,
    ) -> Next {
        self.meters.count_arrival(request, ctx.now);
        if request.index == 0 {
            request.found.commits = self.commits;
        }
        match (self.admit(request, ctx.now), until) {
            (Ok(Span::ZERO), None) => self.enter(request, ctx),
            (Ok(hold), until) => self.hold(request, (ctx.now + hold, until), ctx),
            (Err(Answered { .. }), _) => Next::Answered(ctx.now),
        }
    }

    #[cold]
    fn hold(
        &mut self,
        request: &mut Request,
        (admitted, polls): (Time, Option<Time>),
        ctx: &mut Context,
    ) -> Next {
        let Some(until) = polls.map(|until| until.max(admitted)) else {
            self.meters.count_held(1);
            return stay(request, Stage::Held { until: admitted }, admitted, ctx);
        };
        self.meters.count_long_polls(1);
        request.tell(ctx, |_| Happening::IsHeld(until));
        stay(request, Stage::Polling { until }, until, ctx)
    }

    /// How long the limits hold it, unless it gets no further. Every rule at the door is here.
    #[inline(always)]
    fn admit(&mut self, request: &mut Request, now: Time) -> Result<Span, Answered> {
        if rarely(matches!(request.interest, Interest::Cancelled(heard) if heard <= now)) {
            return Err(request.answer(Answer(Fate::Unanswered, None)));
        }
        if rarely(!self.conditions.outages.is_empty())
            && let Some(outage) = self.outage_at(request.node)
        {
            return Err(request.answer(outage_answer(outage, request.key())));
        }
        if rarely(request.node == NO_NODE) {
            return Err(request.answer(error(Failure::Error)));
        }
        if let Sender::Cycle { route, member, .. } = request.sender {
            return self.admission.admit((route.client, member), request, now);
        }
        std::hint::cold_path();
        // A shallow health check is answered at the door.
        let is_deep = self.settings().health.is_some_and(|it| it.deep);
        if is_deep { Ok(Span::ZERO) } else { Err(request.answer(Answer::SERVED)) }
    }

    /// It has passed the limits.
    #[inline(always)]
    fn enter(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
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
    fn shed(&self, request: &Request) -> Answer {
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

    /// Its hold, the time that it may wait, or its service ends.
    #[inline]
    pub(super) fn on_service_end(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        match (request.stage, self.calls_onward) {
            (Stage::Held { until }, _) if until == ctx.now => {
                self.meters.count_held(-1);
                self.enter(request, ctx)
            }
            (Stage::Serving { until }, false) if until == ctx.now => {
                self.finish(request, true, ctx)
            }
            (Stage::Serving { until }, true) if until == ctx.now => {
                request.stage = Stage::Calling(None);
                request.expect_nothing_before(Time::NEVER, ctx);
                Next::Calls
            }
            _ => self.on_wait_end(request, ctx),
        }
    }

    #[cold]
    fn on_wait_end(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        let most = self.settings().backlog.max_wait.unwrap_or(Span::FOREVER);
        match request.stage {
            Stage::Polling { until } if until == ctx.now => {
                self.meters.count_long_polls(-1);
                request.found.commits = self.commits;
                self.enter(request, ctx)
            }
            Stage::Backlogged { since, .. } if ctx.now - since >= most => {
                self.withdraw(request, self.shed(request), ctx.now)
            }
            _ => Next::Stays,
        }
    }

    /// A long poll that it holds meets an outage as that begins, as a stream does.
    pub(super) fn on_outage(&mut self, request: &mut Request, now: Time) -> Next {
        let answer =
            self.outage_at(request.node).map(|outage| outage_answer(outage, request.key()));
        answer.map_or(Next::Stays, |answer| self.withdraw(request, answer, now))
    }

    /// Its service is over, and so is its onward call, which may not have `worked`.
    #[inline(always)]
    pub(super) fn finish(&mut self, request: &mut Request, worked: bool, ctx: &Context) -> Next {
        self.free_worker(request, ctx.now);
        match worked {
            true => self.complete(request, ctx.now, ctx.horizon),
            false => self.reject(request, error(Failure::Error), ctx.now),
        }
    }

    #[inline]
    fn free_worker(&mut self, request: &Request, now: Time) {
        self.nodes[request.node as usize].holder_of(request).busy -= 1;
        self.meters.count_in_service(-1, now);
    }

    /// Its work is done at that time.
    #[inline(always)]
    fn complete(&mut self, request: &mut Request, at: Time, horizon: Time) -> Next {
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
    fn reject(&mut self, request: &mut Request, answer: Answer, at: Time) -> Next {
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

    /// The next in a node's backlog, if it has a worker free. Pass it to [`Self::on_turn`].
    #[inline(always)]
    pub(super) fn next_in_line(&mut self, node: u32, now: Time) -> Option<RequestHandle> {
        let (node, settings) = (self.nodes.get_mut(node as usize)?, &self.conditions.settings);
        let next = node.next_in_line(settings.workers, &settings.backlog.discipline, now)?;
        self.meters.count_backlog(-1);
        Some(next)
    }

    pub(super) fn on_turn(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
        self.serve(request, place(request).map_or(ctx.now, |place| place.since), ctx)
    }

    /// Its cancellation has arrived. One that is calling onward runs to its end, unless the source aborts.
    pub(super) fn on_cancel(&mut self, request: &mut Request, ctx: &mut Context) -> Next {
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
    fn withdraw(&mut self, request: &mut Request, answer: Answer, now: Time) -> Next {
        match (request.stage, place(request)) {
            (_, Some(place)) => {
                self.nodes[request.node as usize].holder_of(request).backlog.remove(place);
                self.meters.count_backlog(-1);
            }
            (Stage::Serving { .. } | Stage::Calling(_), _) => self.free_worker(request, now),
            (Stage::Held { .. }, _) => self.meters.count_held(-1),
            (Stage::Polling { .. }, _) => self.meters.count_long_polls(-1),
            _ => return Next::Stays,
        }
        self.reject(request, answer, now)
    }

    /// Whether the limits have room for a stream that is open from the start.
    pub(super) fn seat(&mut self, who: Member, seat: Seat) -> bool {
        let has_room = self.admission.has_room(seat);
        if has_room && self.admission.counts_concurrency() {
            self.admission.occupy(seat);
            self.seats.insert(who, seat);
        }
        has_room
    }

    /// A stream closes.
    pub(super) fn unseat(&mut self, who: Member) {
        self.seats.remove(&who).into_iter().for_each(|seat| self.admission.release(seat));
    }

    pub(super) fn end_step(&mut self, row: Row, healthy: f64, now: Time) {
        let nodes = self.conditions.nodes;
        let down = self.conditions.outages.iter().map(|it| it.nodes_down.unwrap_or(nodes)).max();
        let starting = self.ever_scales.then(|| self.starting().unwrap_or(0).into());
        let step = self.meters.end_step(row, now);
        step.nodes_starting = starting;
        (step.nodes, step.nodes_healthy) = (nodes.into(), healthy);
        step.nodes_working = nodes.saturating_sub(down.unwrap_or(0)).into();
    }

    pub(super) fn refused_by(&self, limit: usize) -> u64 {
        self.admission.refused_by(limit)
    }

    pub(super) fn bytes(&self) -> usize {
        self.meters.bytes()
            + self.admission.bytes()
            + self.cached.as_ref().map_or(0, |own| own.bytes())
            + 48 * self.seats.len()
    }
}

#[inline(always)]
fn stay(request: &mut Request, stage: Stage, until: Time, ctx: &mut Context) -> Next {
    request.stage = stage;
    request.expect_nothing_before(until, ctx);
    ctx.schedule(until, Event::ServiceEnd(request.id.tag()));
    Next::Stays
}

/// In the backlog, if it is there.
fn place(request: &Request) -> Option<Place> {
    let Stage::Backlogged { since, ticket } = request.stage else { return None };
    Some(Place { priority: request.lineage.priority, ticket, since })
}

/// A health check passes no limit.
fn seat(request: &Request) -> Option<Seat> {
    let Sender::Cycle { route, member, .. } = request.sender else { return None };
    Some(Seat { member: (route.client, member), node: request.node, cost: request.lineage.cost })
}

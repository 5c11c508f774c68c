//! Sources. A request meets, in turn: an outage, the limits, the hold of a long poll, the backlog, a
//! worker, the cache, the onward calls, and the chance of an error.

mod admission;
mod cache;
mod conditions;
mod costs;
mod endings;
mod meters;
mod node;
#[cfg(test)]
mod tests;
mod workers;

use rustc_hash::FxHashMap;

use super::chance::For;
use super::context::{Context, Member};
use super::event::Event;
use super::request::{Answer, Answered, Interest, Request, Sender, Stage};
use super::steps::{Row, Steps};
use super::{Fate, Happening};
use crate::branch::rarely;
use crate::ids::SourceId;
use crate::outcome::{Failure, Hint, Outcome};
use crate::pacing::NO_NODE;
use crate::random::{Delay, Key};
use crate::scenario::{self, Outage, OutageMode, Plan, Target};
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
            cached: plan.sources[id]
                .cache
                .map(|own| Box::new(Cached::new(own, conditions.nodes, key, steps))),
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

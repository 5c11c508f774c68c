//! Sources. A request meets, in turn: an outage, the limits, the backlog, a worker, the onward
//! call, and the chance of an error.

mod admission;
mod health;
mod service;

use rustc_hash::FxHashMap;

use super::call::{Calls, Interest, NO_NODE, Request};
use super::chance::For;
use super::steps::{Row, Steps};
use super::store::Id;
use super::{Agenda, Event, Fate, World};
use crate::metrics::{Arrivals, Gauge, SourceStep};
use crate::outcome::{Failure, Hint, Outcome};
use crate::random::Key;
use crate::scenario::{Model, Outage, OutageMode, Source, Target};
use crate::serving::balancer::Balancer;
use crate::time::{Span, Time};
pub(super) use admission::Admission;
pub(super) use health::{Monitor, probe_policy};
pub(super) use service::Node;

pub(super) struct SourceState<'m> {
    spec: &'m Source,
    conditions: Conditions<'m>,
    pub(super) admission: Admission<'m>,
    balancer: Balancer,
    /// Whether the balancer has yet to hear of a change in the nodes or their health.
    rotation_is_stale: bool,
    pub(super) monitor: Option<Monitor<'m>>,
    nodes: Vec<Node>,
    /// Whether it answers at the instant of arrival, so that nothing is ever in service.
    pub(super) is_instant: bool,
    onward: Option<usize>,
    /// Attempts that have won their race, where there are conflicts.
    commits: u64,
    tickets: u64,
    pub(super) arrivals: Arrivals,
    /// By sender, the arrivals that no instance's own count holds: chained ones and checks.
    pub(super) indirect: FxHashMap<u64, u64>,
    pub(super) steps: Vec<SourceStep>,
    pub(super) in_service: Gauge,
    pub(super) backlog: Gauge,
    pub(super) workers: Gauge,
    /// The sum and the count of the waits for a worker.
    pub(super) waits: (u128, u64),
}

/// How a request ends for its source, and what its caller is told, if anything.
type Answer = (Fate, Option<Outcome>);

/// What the scenario's events have made of a source for now.
pub(super) struct Conditions<'m> {
    /// The latest comes last, and decides.
    pub(super) outages: Vec<&'m Outage>,
    pub(super) slowdown: f64,
    pub(super) error_rate: f64,
    pub(super) nodes: u32,
    pub(super) workers: u32,
}

impl Conditions<'_> {
    pub(super) fn usual(spec: &Source) -> Self {
        let Source { error_rate, nodes, workers, .. } = *spec;
        Self { outages: Vec::new(), slowdown: 1.0, error_rate, nodes, workers }
    }
}

/// What an outage answers, if anything.
pub(super) fn outage_answer(outage: &Outage, key: Key) -> Option<Outcome> {
    match outage.mode {
        OutageMode::Error => Some(Failure::Error.into()),
        OutageMode::Unreachable => Some(Failure::Unreachable.into()),
        OutageMode::Hang => None,
        OutageMode::Refuse => {
            let wait = outage.retry_after.as_ref().map(|wait| wait.draw(|| For::Hint.of(key)));
            Some(Outcome::refused(wait.map(Hint::After)))
        }
    }
}

impl<'m> SourceState<'m> {
    pub(super) fn new(model: &'m Model, index: usize, key: Key, steps: Steps) -> Self {
        let (spec, most_nodes) = (&model.sources[index], model.most_nodes(index));
        let admission = Admission::new(model, index);
        let key = key.named("source").named(&spec.name);
        Self {
            spec,
            conditions: Conditions::usual(spec),
            monitor: spec.health.as_ref().map(|health| Monitor::new(model, index, health, key)),
            admission,
            balancer: Balancer::new(spec.balance, most_nodes),
            rotation_is_stale: true,
            nodes: vec![Node::default(); most_nodes as usize],
            is_instant: spec.service_time.is_zero()
                && spec.contention.is_zero()
                && spec.call.is_none()
                && !model.has_workers(index),
            onward: model.caller_of(Target::Source(index)),
            commits: 0,
            tickets: 0,
            arrivals: Arrivals::new(model.windows(), model.collision_window),
            indirect: FxHashMap::default(),
            steps: vec![SourceStep::default(); steps.rows()],
            in_service: Gauge::default(),
            backlog: Gauge::default(),
            workers: Gauge::default(),
            waits: (0, 0),
        }
    }

    pub(super) fn nodes(&self) -> u32 {
        self.conditions.nodes
    }

    #[inline(always)]
    pub(super) fn outage_at(&self, node: u32) -> Option<&'m Outage> {
        self.conditions.outages.iter().rfind(|outage| outage.covers(node)).copied()
    }

    pub(super) fn client_number(&self, client: usize, member: u32) -> u32 {
        self.admission.first_member(client) + member
    }

    /// The balancer's choice among the nodes that the client trusts and `accepts`.
    #[inline]
    pub(super) fn pick(
        &mut self,
        client: Option<u32>,
        key: impl FnOnce() -> Key,
        mut accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let (monitor, nodes) = (self.monitor.as_ref(), self.conditions.nodes);
        if std::mem::take(&mut self.rotation_is_stale) {
            let in_rotation =
                |node: &u32| monitor.is_none_or(|monitor| monitor.balancer_trusts(*node));
            self.balancer.rotate((0..nodes).filter(in_rotation));
        }
        let trusted = |node| {
            monitor.zip(client).is_none_or(|(monitor, client)| monitor.client_trusts(client, node))
        };
        self.balancer.pick(key, |node| trusted(node) && accepts(node))
    }

    #[inline(always)]
    pub(super) fn note_load(&mut self, node: u32, change: i32) {
        self.balancer.note(node, change);
    }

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
        } else if let Some(outage) = self.outage_at(request.node) {
            let outcome = outage_answer(outage, request.key);
            Some((outcome.map_or(Fate::Unanswered, |_| Fate::Error), outcome))
        } else if request.node == NO_NODE {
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
        now: Time,
        agenda: &mut Agenda<Event>,
    ) -> bool {
        let step = &mut self.steps[request.row.index()];
        match fate {
            Fate::Served => {
                let (wasted, again) = calls.serve(request);
                step.served += 1;
                step.wasted += u64::from(wasted);
                step.duplicates += u64::from(again);
            }
            Fate::Refused => step.refused += 1,
            Fate::Error => step.errors += 1,
            Fate::Conflict => step.conflicts += 1,
            // These are what is left over at the end.
            Fate::Unanswered => {}
        }
        request.reply(outcome, now, agenda)
    }

    pub(super) fn end_step(&mut self, now: Time, row: Row) {
        let Conditions { nodes, ref outages, .. } = self.conditions;
        let down = outages.iter().map(|outage| outage.nodes_down.unwrap_or(nodes)).max();
        let step = &mut self.steps[row.index()];
        (step.peak_rps, step.peak_repeats) = self.arrivals.end_step();
        step.collisions = std::mem::take(&mut self.arrivals.collisions);
        step.peak_concurrency = self.in_service.end_step(now, row.is_measured());
        step.peak_backlog = self.backlog.end_step(now, row.is_measured());
        self.workers.end_step(now, row.is_measured());
        step.nodes = nodes.into();
        step.nodes_working = nodes.saturating_sub(down.unwrap_or(0)).into();
        step.nodes_healthy = self.monitor.as_ref().map_or(nodes.into(), Monitor::mean_healthy);
    }

    pub(super) fn bytes(&self) -> usize {
        // An entry of a map or of a backlog's tree, with its share of the empty room.
        self.arrivals.bytes() + 48 * (self.indirect.len() + self.backlog.level() as usize)
    }
}

impl<'m> World<'m> {
    pub(super) fn open_source(&mut self, source: usize) {
        self.set_conditions(source, Conditions::usual(&self.model.sources[source]));
        if self.sources[source].monitor.is_some() {
            self.agenda.schedule(self.now, Event::CheckHealth { source: source as u16 });
        }
    }

    pub(super) fn set_conditions(&mut self, source: usize, conditions: Conditions<'m>) {
        let state = &mut self.sources[source];
        state.workers.set(self.now, u64::from(conditions.nodes) * u64::from(conditions.workers));
        if let Some(monitor) = &mut state.monitor {
            monitor.follow(&conditions, state.spec, self.now);
        }
        (state.conditions, state.rotation_is_stale) = (conditions, true);
        (0..state.nodes.len() as u32).for_each(|node| self.employ(source, node));
    }

    #[inline(never)]
    pub(super) fn reach_source(&mut self, source: usize, id: Id<Request>) {
        let (now, state, request) = (self.now, &mut self.sources[source], &mut self.requests[id]);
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
        let heard = state.answer(request, answer, &mut self.calls, now, &mut self.agenda);
        self.tell_of_request(id, None);
        self.answered(id, fate, heard);
    }

    /// Ends a request that the limits have admitted.
    #[inline(always)]
    fn discharge(&mut self, source: usize, id: Id<Request>, answer: Answer) {
        let (state, request) = (&mut self.sources[source], &mut self.requests[id]);
        if state.admission.counts_concurrency {
            let who = self.calls[request.call].who;
            if let Some(client) = self.callers[who.caller()].client {
                state.admission.release(client, who.index, request);
            }
        }
        let heard = state.answer(request, answer, &mut self.calls, self.now, &mut self.agenda);
        self.answered(id, answer.0, heard);
    }

    #[inline(always)]
    pub(super) fn answered(&mut self, id: Id<Request>, fate: Fate, heard: bool) {
        self.tell_of_request(id, Some(fate));
        if fate == Fate::Refused {
            self.count_refusal(id);
        }
        if !heard {
            self.drop_if_done(id);
        }
    }
}

//! Sources. A request meets, in turn: an outage, the limits, the backlog, a worker, the onward
//! call, and the chance of an error.

mod admission;
mod health;
mod service;

use rustc_hash::FxHashMap;

use super::call::{Call, Interest, Member, NO_NODE, Parent, Request, Stage};
use super::chance::For;
use super::steps::{Row, Steps};
use super::store::Id;
use super::{Event, Fate, World};
use crate::metrics::{Arrivals, Gauge, SourceStep};
use crate::outcome::{Failure, Hint, Outcome};
use crate::random::Key;
use crate::scenario::{Group, Model, Outage, OutageMode, Source, Target};
use crate::serving::balancer::Balancer;
use crate::time::Time;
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

/// One number for an instance, whichever of its controllers sends.
pub(super) fn sender(group: Group, member: u32) -> u64 {
    let group = match group {
        Group::Fleet(fleet) => 3 * fleet,
        Group::Server(Target::Source(source)) => 3 * source + 1,
        Group::Server(Target::Queue(queue)) => 3 * queue + 2,
    };
    (group as u64) << 32 | u64::from(member)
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

    /// Whether a request could go anywhere but to its first node.
    #[inline(always)]
    pub(super) fn has_choice(&self) -> bool {
        self.nodes.len() > 1 || self.conditions.nodes == 0 || self.monitor.is_some()
    }

    #[inline(always)]
    pub(super) fn outage_at(&self, node: u32) -> Option<&'m Outage> {
        self.conditions.outages.iter().rfind(|outage| outage.covers(node)).copied()
    }

    pub(super) fn client_number(&self, client: usize, member: u32) -> u32 {
        self.admission.first_member(client) + member
    }

    /// The balancer's choice among the nodes that the client trusts and `accepts`.
    #[inline(always)]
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

    #[inline(always)]
    pub(super) fn reach_source(&mut self, source: usize, id: Id<Request>) {
        let request = &mut self.requests[id];
        let (parent, origin) =
            (self.calls[request.call].parent, self.calls[request.call].lineage.origin);
        let is_check = matches!(parent, Parent::HealthCheck { .. } | Parent::Breaker { .. });
        // A balancer's checks are sent in their own name, and are not counted.
        if is_check && self.callers[origin.caller()].client.is_none() {
            request.row = Row::UNMEASURED;
        }
        if request.row.is_measured() {
            self.record_arrival(source, id, origin, matches!(parent, Parent::Cycle(_)));
        }
        let (state, request) = (&self.sources[source], &self.requests[id]);
        if request.interest == Interest::Cancelled && request.expires <= self.now {
            self.answer(source, id, Fate::Unanswered, None);
        } else if let Some(outage) = state.outage_at(request.node) {
            let outcome = outage_answer(outage, request.key);
            self.answer(source, id, outcome.map_or(Fate::Unanswered, |_| Fate::Error), outcome);
        } else if request.node == NO_NODE {
            self.answer(source, id, Fate::Error, Some(Failure::Error.into()));
        } else if !is_check {
            self.meet_limits(source, id);
        } else if state.spec.health.is_some_and(|health| health.deep) {
            self.enter(source, id);
        } else {
            self.answer(source, id, Fate::Served, Some(Outcome::SERVED));
        }
    }

    #[inline(always)]
    fn record_arrival(&mut self, source: usize, id: Id<Request>, origin: Member, direct: bool) {
        let (state, request) = (&mut self.sources[source], &self.requests[id]);
        let sender = sender(self.callers[origin.caller()].group, origin.index);
        state.arrivals.record(self.now, sender, request.is_repeat());
        let step = &mut state.steps[request.row.index()];
        step.requests += 1;
        step.backups += u64::from(request.backup > 0);
        step.retries += u64::from(request.backup == 0 && request.attempt > 1);
        if !direct {
            *state.indirect.entry(sender).or_default() += 1;
        }
        self.count_arrival(id);
    }

    #[inline(always)]
    fn meet_limits(&mut self, source: usize, id: Id<Request>) {
        let (state, request) = (&mut self.sources[source], &mut self.requests[id]);
        let Call { who, parent, .. } = self.calls[request.call];
        if request.index == 0 {
            request.commits = state.commits;
            if let Parent::Cycle(_) = parent {
                let controller = &self.controllers[who.caller()];
                request.count = controller.spec.requests;
                if let Some(versions) =
                    controller.versions.filter(|_| !controller.spec.schedule.is_stream())
                {
                    request.version = self.versions[versions].current(self.now);
                    request.changed = self.versions[versions].lacks(who.index, request.version);
                    let on_change = controller.spec.requests_on_change.filter(|_| request.changed);
                    request.count = on_change.unwrap_or(request.count);
                }
            }
        }
        let client = self.callers[who.caller()].client.unwrap_or_default();
        match state.admission.admit(client, who.index, request, self.now) {
            Err(hint) => self.answer(source, id, Fate::Refused, Some(Outcome::refused(hint))),
            Ok(hold) if hold.is_zero() => self.enter(source, id),
            Ok(hold) => self.proceed_at(id, Stage::Held, self.now + hold),
        }
    }

    /// Ends a request that the limits have admitted.
    #[inline(always)]
    fn discharge(&mut self, source: usize, id: Id<Request>, fate: Fate, outcome: Option<Outcome>) {
        let admission = &mut self.sources[source].admission;
        if admission.counts_concurrency {
            let request = &self.requests[id];
            let who = self.calls[request.call].who;
            if let Some(client) = self.callers[who.caller()].client {
                admission.release(client, who.index, request);
            }
        }
        self.answer(source, id, fate, outcome);
    }

    fn answer(&mut self, source: usize, id: Id<Request>, fate: Fate, outcome: Option<Outcome>) {
        let request = &self.requests[id];
        let step = &mut self.sources[source].steps[request.row.index()];
        match fate {
            Fate::Served => {
                step.served += 1;
                step.wasted += u64::from(
                    !(request.is_awaited() && request.matters_to(&self.calls[request.call])),
                );
                step.duplicates += u64::from(self.calls.serve(request.call, request.index));
            }
            Fate::Refused => step.refused += 1,
            Fate::Error => step.errors += 1,
            Fate::Conflict => step.conflicts += 1,
            // These are what is left over at the end.
            Fate::Unanswered => {}
        }
        if request.row.is_measured() {
            self.count_fate(id, fate);
        }
        self.reply(id, outcome);
    }
}

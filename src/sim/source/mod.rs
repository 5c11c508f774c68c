//! Sources. A request meets, in turn: an outage, the limits, the backlog, a worker, the onward
//! call, and the chance of an error.

mod admission;
mod arrival;
mod health;
mod service;

use rustc_hash::FxHashMap;

use super::chance::For;
use super::steps::{Row, Steps};
use super::{Event, Fate, World};
use crate::metrics::{Arrivals, Gauge, SourceStep, Total};
use crate::outcome::{Failure, Hint, Outcome};
use crate::pacing::retry::UNLIMITED;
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
    /// Both are 0 while the workers are unlimited, when utilization has no meaning.
    pub(super) workers: Gauge,
    pub(super) busy_workers: Gauge,
    /// For a worker.
    pub(super) waits: Total,
    pub(super) still_waiting: Total,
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
            busy_workers: Gauge::default(),
            waits: Total::default(),
            still_waiting: Total::default(),
        }
    }

    pub(super) fn nodes(&self) -> u32 {
        self.conditions.nodes
    }

    #[inline(always)]
    pub(super) fn outage_at(&self, node: u32) -> Option<&'m Outage> {
        self.conditions.outages.iter().rfind(|outage| outage.covers(node)).copied()
    }

    pub(super) fn is_up(&self, node: u32) -> bool {
        node < self.nodes() && self.outage_at(node).is_none()
    }

    /// Whether the balancer could pick this node for the client.
    pub(super) fn offers(&self, client: Option<u32>, node: u32) -> bool {
        let trusted = |monitor: &Monitor<'_>| {
            monitor.balancer_trusts(node) && client.is_none_or(|it| monitor.client_trusts(it, node))
        };
        node < self.nodes() && self.monitor.as_ref().is_none_or(trusted)
    }

    pub(super) fn offers_any(&self, client: Option<u32>) -> bool {
        self.nodes() > 0 && self.monitor.as_ref().is_none_or(|monitor| monitor.trusts_any(client))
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

    pub(super) fn end_step(&mut self, now: Time, row: Row) {
        let Conditions { nodes, ref outages, .. } = self.conditions;
        let down = outages.iter().map(|outage| outage.nodes_down.unwrap_or(nodes)).max();
        let step = &mut self.steps[row.index()];
        (step.peak_rps, step.peak_repeats) = self.arrivals.end_step();
        step.collisions = std::mem::take(&mut self.arrivals.collisions);
        step.peak_concurrency = self.in_service.end_step(now, row.is_measured());
        step.peak_backlog = self.backlog.end_step(now, row.is_measured());
        self.workers.end_step(now, row.is_measured());
        self.busy_workers.end_step(now, row.is_measured());
        step.nodes = nodes.into();
        step.nodes_working = nodes.saturating_sub(down.unwrap_or(0)).into();
        step.nodes_healthy = self.monitor.as_ref().map_or(nodes.into(), Monitor::mean_healthy);
    }

    pub(super) fn bytes(&self) -> usize {
        // An entry of a map or of a backlog's tree, with its share of the empty room.
        self.arrivals.bytes()
            + self.admission.bytes()
            + 48 * (self.indirect.len() + self.backlog.level() as usize)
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
        let workers = if conditions.workers == UNLIMITED { 0 } else { conditions.workers };
        state.workers.set(self.now, u64::from(conditions.nodes) * u64::from(workers));
        state.count_in_service(self.now, 0);
        let removed = conditions.nodes..state.conditions.nodes;
        if let Some(monitor) = &mut state.monitor {
            monitor.follow(&conditions, state.spec, self.now);
        }
        (state.conditions, state.rotation_is_stale) = (conditions, true);
        (0..state.nodes.len() as u32).for_each(|node| self.employ(source, node));
        if removed.is_empty() {
            return;
        }
        self.close_streams(source);
        let (server, callers) = (Target::Source(source), self.model.callers().count());
        for caller in &mut self.callers[..callers] {
            if caller.policy.target == server {
                removed.clone().for_each(|node| caller.forget_node(node));
            } else if caller.group == Group::Server(server) {
                removed.clone().for_each(|node| caller.start_afresh(node));
            }
        }
    }
}

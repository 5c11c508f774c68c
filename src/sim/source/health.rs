//! Health checks, by the balancer or by every instance, and how soon and how rightly they act.

use super::Conditions;
use crate::pacing::retry::{NodeChoice, Retry};
use crate::random::Key;
use crate::scenario::{Group, Model, Policy, Source, Target};
use crate::serving::health::{Checker, Health, Opinion};
use crate::sim::call::{Call, Caller, Member, Parent};
use crate::sim::chance::For;
use crate::sim::store::Id;
use crate::sim::{Event, World};
use crate::time::{Span, Time};

/// A check is a call that goes to the node it is given, once.
pub(in crate::sim) fn probe_policy(source: usize) -> Policy {
    let mut retry = Retry::default();
    retry.node = NodeChoice::Same;
    Policy {
        target: Target::Source(source),
        timeout: None,
        retry,
        pace: None,
        breaker: None,
        backup: None,
    }
}

pub(in crate::sim) struct Monitor<'m> {
    health: &'m Health,
    key: Key,
    nodes: u32,
    /// By checker and then by node.
    opinions: Vec<Opinion>,
    /// By checker, the nodes that it holds to be down; and their sum.
    downs: Vec<u32>,
    all_downs: u64,
    /// By node, when its latest fault began and ended.
    faults: Vec<Option<(Time, Time)>>,
    /// The sum and the count of the times from a fault to its detection.
    pub(in crate::sim) detections: (u128, u64),
    pub(in crate::sim) false_downs: u64,
}

impl<'m> Monitor<'m> {
    pub(super) fn new(model: &Model, source: usize, health: &'m Health, key: Key) -> Self {
        let (checkers, most_nodes) =
            (model.checkers(source) as usize, model.most_nodes(source) as usize);
        Self {
            health,
            key: For::Probe.of(key),
            nodes: model.sources[source].nodes,
            opinions: vec![Opinion::default(); checkers * most_nodes],
            downs: vec![0; checkers],
            all_downs: 0,
            faults: vec![None; most_nodes],
            detections: (0, 0),
            false_downs: 0,
        }
    }

    fn trusts(&self, checker: u32, node: u32) -> bool {
        !self.opinions[checker as usize * self.faults.len() + node as usize].down
            || self.health.panics(self.nodes - self.downs[checker as usize], self.nodes)
    }

    pub(super) fn balancer_trusts(&self, node: u32) -> bool {
        self.health.by != Checker::Balancer || self.trusts(0, node)
    }

    pub(super) fn client_trusts(&self, client: u32, node: u32) -> bool {
        self.health.by != Checker::Instances || self.trusts(client, node)
    }

    pub(super) fn mean_healthy(&self) -> f64 {
        f64::from(self.nodes) - self.all_downs as f64 / self.downs.len().max(1) as f64
    }

    /// Notes which nodes an event now harms. A removed node is forgotten, and so returns healthy.
    pub(super) fn follow(&mut self, conditions: &Conditions<'_>, spec: &Source, now: Time) {
        let impaired = conditions.slowdown > 1.0 || conditions.error_rate > spec.error_rate;
        for (fault, node) in self.faults.iter_mut().zip(0..) {
            let harmed = impaired || conditions.outages.iter().any(|outage| outage.covers(node));
            *fault = match (*fault, harmed) {
                (Some((began, Time::NEVER)), false) => Some((began, now)),
                (Some((_, Time::NEVER)), true) | (_, false) => *fault,
                (_, true) => Some((now, Time::NEVER)),
            };
        }
        for (opinions, downs) in self.opinions.chunks_mut(self.faults.len()).zip(&mut self.downs) {
            for opinion in
                opinions.iter_mut().take(self.nodes as usize).skip(conditions.nodes as usize)
            {
                let was_down = std::mem::take(opinion).down;
                (*downs, self.all_downs) =
                    (*downs - u32::from(was_down), self.all_downs - u64::from(was_down));
            }
        }
        self.nodes = conditions.nodes;
    }

    /// Whether the check changed the checker's opinion.
    fn observe(&mut self, checker: u32, check: &Call, passed: bool, now: Time) -> bool {
        let opinion =
            &mut self.opinions[checker as usize * self.faults.len() + check.node as usize];
        if !self.health.observe(opinion, passed) {
            return false;
        }
        let downs = &mut self.downs[checker as usize];
        if passed {
            (*downs, self.all_downs) = (*downs - 1, self.all_downs - 1);
            return true;
        }
        (*downs, self.all_downs) = (*downs + 1, self.all_downs + 1);
        match self.faults[check.node as usize].filter(|(_, ended)| *ended > check.began) {
            _ if !check.row.is_measured() => {}
            Some((began, _)) => {
                self.detections =
                    (self.detections.0 + u128::from((now - began).0), self.detections.1 + 1)
            }
            None => self.false_downs += 1,
        }
        true
    }
}

impl World<'_> {
    fn prober(&self, source: usize) -> Member {
        Member::new(self.callers.len() - self.sources.len() + source, 0)
    }

    pub(in crate::sim) fn check_health(&mut self, source: usize) {
        let Some(Monitor { health, key, .. }) = self.sources[source].monitor else { return };
        self.agenda
            .schedule(self.now + health.interval, Event::CheckHealth { source: source as u16 });
        let key = key.with(self.now.0 / health.interval.0);
        if health.by == Checker::Balancer {
            return self.check_nodes(source, self.prober(source), 0, key);
        }
        for (client, group) in self.model.clients(Target::Source(source)).into_iter().enumerate() {
            let calls_it = |caller: &Caller<'_>| {
                caller.group == group && caller.policy.target == Target::Source(source)
            };
            let Some(caller) = self.callers.iter().position(calls_it) else { continue };
            for index in 0..self.model.size(group) {
                if self.is_up(group, index) {
                    let checker = self.sources[source].client_number(client, index);
                    self.check_nodes(source, Member::new(caller, index), checker, key);
                }
            }
        }
    }

    fn is_up(&self, group: Group, index: u32) -> bool {
        match group {
            Group::Fleet(fleet) => {
                self.fleets[fleet].boot(index).max(self.fleets[fleet].resumes(index)) <= self.now
            }
            Group::Server(Target::Source(source)) => index < self.sources[source].nodes(),
            Group::Server(Target::Queue(queue)) => self.queues[queue].is_on(index),
        }
    }

    fn check_nodes(&mut self, source: usize, origin: Member, checker: u32, key: Key) {
        let timeout = self.model.sources[source].health.map(|health| health.timeout);
        for node in 0..self.sources[source].nodes() {
            let parent = Parent::HealthCheck { source: source as u16, checker };
            self.probe(
                source,
                origin,
                parent,
                node,
                timeout,
                key.with(checker.into()).with(node.into()),
            );
        }
    }

    pub(in crate::sim) fn probe(
        &mut self,
        source: usize,
        origin: Member,
        parent: Parent,
        node: u32,
        timeout: Option<Span>,
        key: Key,
    ) {
        let lineage = self.new_lineage(origin, 0, timeout);
        let call = self.open_call(self.prober(source), parent, lineage, key, key);
        self.calls[call].node = node;
        self.attempt(call);
    }

    #[cold]
    pub(in crate::sim) fn health_checked(
        &mut self,
        source: usize,
        checker: u32,
        id: Id<Call>,
        passed: bool,
    ) {
        let (state, check) = (&mut self.sources[source], &self.calls[id]);
        if let Some(monitor) = state.monitor.as_mut().filter(|monitor| check.node < monitor.nodes) {
            let changed = monitor.observe(checker, check, passed, self.now);
            state.rotation_is_stale |= changed && monitor.health.by == Checker::Balancer;
        }
    }
}

//! Health checks, by the balancer or by every instance, and how soon and how rightly they act.

use super::Conditions;
use crate::metrics::{HealthMetrics, Reading, Total};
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
    /// By checker and then by node: its opinion, and the fault that the node had when it was last
    /// let back in. Taking it out again for that fault is no new detection.
    opinions: Vec<(Opinion, u32)>,
    checkers: Vec<Watcher>,
    /// By node.
    faults: Vec<Fault>,
    /// The times from a fault to its detection.
    detections: Total,
    false_downs: u64,
}

#[derive(Clone, Copy, Default)]
struct Watcher {
    /// The nodes that it holds to be down.
    downs: u32,
    /// Since when it has made every round of checks.
    since: Option<Time>,
}

/// What the scenario's events do to one node.
#[derive(Clone, Copy, Default)]
struct Fault {
    /// Its outages, its slowdown beyond 1, and its error rate beyond the usual.
    harms: [f64; 3],
    /// How often a harm has begun or grown, when that was last, and the time before if that harm
    /// still went on.
    number: u32,
    began: Time,
    earlier: Option<Time>,
    ended: Time,
}

impl<'m> Monitor<'m> {
    pub(super) fn new(model: &Model, source: usize, health: &'m Health, key: Key) -> Self {
        let (checkers, most_nodes) =
            (model.checkers(source) as usize, model.most_nodes(source) as usize);
        Self {
            health,
            key: For::Probe.of(key),
            nodes: model.sources[source].nodes,
            opinions: vec![Default::default(); checkers * most_nodes],
            checkers: vec![Watcher::default(); checkers],
            faults: vec![Fault::default(); most_nodes],
            detections: Total::default(),
            false_downs: 0,
        }
    }

    fn healthy(&self, checker: u32) -> u32 {
        self.nodes - self.checkers[checker as usize].downs
    }

    fn is_down(&self, checker: u32, node: u32) -> bool {
        self.opinions[checker as usize * self.faults.len() + node as usize].0.down
    }

    fn trusts(&self, checker: u32, node: u32) -> bool {
        !self.is_down(checker, node) || self.health.panics(self.healthy(checker), self.nodes)
    }

    pub(super) fn balancer_trusts(&self, node: u32) -> bool {
        self.health.by != Checker::Balancer || self.trusts(0, node)
    }

    pub(super) fn client_trusts(&self, client: u32, node: u32) -> bool {
        self.health.by != Checker::Instances || self.trusts(client, node)
    }

    pub(super) fn trusts_any(&self, client: Option<u32>) -> bool {
        let checker = if self.health.by == Checker::Balancer { Some(0) } else { client };
        checker.is_none_or(|it| self.healthy(it) > 0 || self.health.panics(0, self.nodes))
    }

    /// Over those who made the latest round of checks.
    pub(super) fn mean_healthy(&self) -> f64 {
        let on = self.checkers.iter().filter(|checker| checker.since.is_some());
        let (downs, count) = on.fold((0, 0u64), |sum, it| (sum.0 + u64::from(it.downs), sum.1 + 1));
        f64::from(self.nodes) - downs as f64 / count.max(1) as f64
    }

    /// Whether a checker takes part in this round.
    fn attend(&mut self, checker: u32, is_up: bool, now: Time) {
        let since = &mut self.checkers[checker as usize].since;
        *since = is_up.then(|| since.unwrap_or(now));
    }

    /// Notes which nodes an event now harms. A removed node is forgotten, and so returns healthy.
    pub(super) fn follow(&mut self, conditions: &Conditions<'_>, spec: &Source, now: Time) {
        let [slowdown, errors] =
            [conditions.slowdown - 1.0, conditions.error_rate - spec.error_rate]
                .map(|it| it.max(0.0));
        for (fault, node) in self.faults.iter_mut().zip(0..) {
            let outages = conditions.outages.iter().filter(|outage| outage.covers(node)).count();
            let harms =
                if node < conditions.nodes { [outages as f64, slowdown, errors] } else { [0.0; 3] };
            if harms.iter().zip(fault.harms).any(|(new, old)| *new > old) {
                let earlier = (fault.ended == Time::NEVER).then_some(fault.began);
                *fault = Fault {
                    harms,
                    number: fault.number.wrapping_add(1),
                    began: now,
                    earlier,
                    ended: Time::NEVER,
                };
            } else if harms == [0.0; 3] {
                fault.ended = fault.ended.min(now);
            }
            fault.harms = harms;
        }
        let removed = conditions.nodes as usize..self.nodes as usize;
        for (opinions, checker) in
            self.opinions.chunks_mut(self.faults.len()).zip(&mut self.checkers)
        {
            for opinion in opinions.get_mut(removed.clone()).unwrap_or_default() {
                checker.downs -= u32::from(std::mem::take(opinion).0.down);
            }
        }
        self.nodes = conditions.nodes;
    }

    /// Whether the check changed the checker's opinion.
    fn observe(&mut self, checker: u32, check: &Call, passed: bool, now: Time) -> bool {
        let (opinion, let_in_during) =
            &mut self.opinions[checker as usize * self.faults.len() + check.node as usize];
        if !self.health.observe(opinion, passed) {
            return false;
        }
        let (checker, fault) =
            (&mut self.checkers[checker as usize], self.faults[check.node as usize]);
        if passed {
            (checker.downs, *let_in_during) = (checker.downs - 1, fault.number);
            return true;
        }
        checker.downs += 1;
        if !check.row.is_measured() {
        } else if fault.ended <= check.began {
            self.false_downs += 1;
        } else if *let_in_during != fault.number {
            // Of overlapping faults, the latest that the first of the failed checks could meet.
            let first =
                check.began - self.health.interval.times((self.health.down_after - 1).into());
            let began = fault.earlier.filter(|_| fault.began > first).unwrap_or(fault.began);
            self.detections.record(now - began.max(checker.since.unwrap_or_default()));
        }
        true
    }

    pub(in crate::sim) fn metrics(&self, end: Time) -> HealthMetrics {
        let mut undetected = Total::default();
        for (fault, node) in self.faults.iter().zip(0..).filter(|(fault, _)| fault.harms[0] > 0.0) {
            for (checker, number) in self.checkers.iter().zip(0..) {
                if let Some(since) = checker.since.filter(|_| !self.is_down(number, node)) {
                    undetected.record(end - fault.began.max(since));
                }
            }
        }
        let detect_s = self.detections.mean_s();
        HealthMetrics {
            detect_s: Reading::at_least_if(undetected.mean_s() > detect_s, detect_s),
            false_downs: self.false_downs.into(),
        }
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
            self.attend(source, 0, true);
            return self.check_nodes(source, self.prober(source), 0, key);
        }
        for (client, group) in self.model.clients(Target::Source(source)).into_iter().enumerate() {
            let calls_it = |caller: &Caller<'_>| {
                caller.group == group && caller.policy.target == Target::Source(source)
            };
            let Some(caller) = self.callers.iter().position(calls_it) else { continue };
            for index in 0..self.model.size(group) {
                let (checker, is_up) =
                    (self.sources[source].client_number(client, index), self.is_up(group, index));
                self.attend(source, checker, is_up);
                if is_up {
                    self.check_nodes(source, Member::new(caller, index), checker, key);
                }
            }
        }
    }

    fn attend(&mut self, source: usize, checker: u32, is_up: bool) {
        if let Some(monitor) = &mut self.sources[source].monitor {
            monitor.attend(checker, is_up, self.now);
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

//! What health checks have found, and how soon and how rightly they act.

use crate::ids::SourceId;
use crate::metrics::{HealthMetrics, Reading, Total};
use crate::scenario::Plan;
use crate::serving::health::{Checker, Health, Opinion};
use crate::sim::source::Conditions;
use crate::time::Time;

/// A check that has ended.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Checked {
    pub(in crate::sim) node: u32,
    pub(in crate::sim) sent: Time,
    pub(in crate::sim) arrives: Time,
    pub(in crate::sim) is_measured: bool,
}

pub(super) struct Monitor {
    pub(super) health: Health,
    /// The source's own, with no event.
    usual_error_rate: f64,
    nodes: u32,
    /// By checker and then by node.
    opinions: Vec<View>,
    checkers: Vec<Watcher>,
    /// By node.
    faults: Vec<Fault>,
    /// The times from a fault to its detection.
    detections: Total,
    false_downs: u64,
}

/// What one checker knows of one node.
#[derive(Clone, Copy, Default)]
struct View {
    opinion: Opinion,
    /// When the node was last let back in. Taking it out again for a fault from before then is no new
    /// detection.
    let_in: Time,
    /// The beginning of the first fault that its latest failed checks in a row have met.
    met: Option<Time>,
}

#[derive(Clone, Copy, Default)]
struct Watcher {
    /// The nodes that it holds to be down.
    downs: u32,
    /// Since when it has been up, and has made every round of checks.
    since: Option<Time>,
}

/// What the scenario's events do to one node.
#[derive(Clone, Copy, Default)]
struct Fault {
    /// Whether it is out, its slowdown beyond 1, and its error rate beyond the usual; and since when each
    /// has not grown.
    harms: [(f64, Time); 3],
    /// Of the harm that a check would meet, or last did; and of the one before.
    began: Time,
    ended: Time,
    earlier: (Time, Time),
}

impl Fault {
    /// A check meets an outage before anything else, and otherwise the latest harm.
    fn follow(&mut self, harms: [f64; 3], now: Time) {
        for ((own, since), harm) in self.harms.iter_mut().zip(harms) {
            (*since, *own) = (if harm > *own { now } else { *since }, harm);
        }
        let [outage, slowdown, errors] =
            self.harms.map(|(harm, since)| (harm > 0.0).then_some(since));
        match outage.or(slowdown.max(errors)) {
            None => self.ended = self.ended.min(now),
            Some(began) if (began, Time::NEVER) == (self.began, self.ended) => {}
            Some(began) => {
                self.earlier = (self.began, self.ended.min(now));
                (self.began, self.ended) = (began, Time::NEVER);
            }
        }
    }

    fn is_outage(&self) -> bool {
        self.harms[0].0 > 0.0
    }

    /// When the one that went on at that time began.
    fn at(&self, time: Time) -> Option<Time> {
        let both = [self.earlier, (self.began, self.ended)].into_iter();
        both.filter(|(began, ended)| (began..ended).contains(&&time)).map(|it| it.0).next()
    }
}

impl Monitor {
    pub(super) fn new(plan: &Plan, source: SourceId, health: Health) -> Self {
        let (checkers, most_nodes) =
            (plan.checkers(source) as usize, plan.most_nodes(source) as usize);
        Self {
            health,
            usual_error_rate: plan.sources[source].error_rate,
            nodes: plan.sources[source].nodes,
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
        self.opinions[checker as usize * self.faults.len() + node as usize].opinion.down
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

    /// A checker takes part in this round if it is up.
    pub(super) fn attend(&mut self, checker: u32, up_since: Option<Time>) {
        let since = &mut self.checkers[checker as usize].since;
        *since = up_since.map(|up| since.unwrap_or(up));
    }

    pub(super) fn reset_checker(&mut self, checker: u32) {
        let nodes = self.faults.len();
        self.opinions[checker as usize * nodes..][..nodes].fill(Default::default());
        self.checkers[checker as usize] = Watcher::default();
    }

    /// Notes which nodes an event now harms. A removed node is forgotten, and so returns healthy.
    pub(super) fn follow(&mut self, conditions: &Conditions, now: Time) {
        self.health = conditions.settings.health.unwrap_or(self.health);
        let [slowdown, errors] =
            [conditions.slowdown - 1.0, conditions.settings.error_rate - self.usual_error_rate]
                .map(|it| it.max(0.0));
        for (fault, node) in self.faults.iter_mut().zip(0..) {
            let is_out = conditions.outages.iter().any(|outage| outage.covers(node));
            let harms = [f64::from(is_out), slowdown, errors];
            fault.follow(if node < conditions.nodes { harms } else { [0.0; 3] }, now);
        }
        let removed = conditions.nodes as usize..self.nodes as usize;
        for (opinions, checker) in
            self.opinions.chunks_mut(self.faults.len()).zip(&mut self.checkers)
        {
            for opinion in opinions.get_mut(removed.clone()).unwrap_or_default() {
                checker.downs -= u32::from(std::mem::take(opinion).opinion.down);
            }
        }
        self.nodes = conditions.nodes;
    }

    /// Whether the check changed the checker's opinion.
    pub(super) fn observe(
        &mut self,
        checker: u32,
        check: Checked,
        passed: bool,
        now: Time,
    ) -> bool {
        let View { opinion, let_in, met } =
            &mut self.opinions[checker as usize * self.faults.len() + check.node as usize];
        let (checker, fault) =
            (&mut self.checkers[checker as usize], self.faults[check.node as usize]);
        *met = met.or(fault.at(check.arrives)).filter(|_| !passed);
        if !self.health.observe(opinion, passed) {
            return false;
        }
        if passed {
            (checker.downs, *let_in) = (checker.downs - 1, now);
            return true;
        }
        checker.downs += 1;
        let began = met.unwrap_or(fault.began);
        if !check.is_measured {
        } else if fault.ended <= check.arrives {
            self.false_downs += 1;
        } else if *let_in <= began {
            self.detections.record(now - began.max(checker.since.unwrap_or_default()));
        }
        true
    }

    pub(super) fn metrics(&self, end: Time) -> HealthMetrics {
        let mut undetected = Total::default();
        for (fault, node) in self.faults.iter().zip(0..).filter(|(fault, _)| fault.is_outage()) {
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

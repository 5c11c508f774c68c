//! The balancer in front of a source: which node gets a request, and the health checks that take
//! nodes out of rotation.

mod monitor;

use super::chance::For;
use super::context::Context;
use super::event::Event;
use super::request::{Checker, Interest, Lineage, Origin, Path, Request, Requests, Sender, Stage};
use super::source::Conditions;
use crate::ids::SourceId;
use crate::metrics::HealthMetrics;
use crate::pacing::{NO_NODE, Outgoing};
use crate::random::Key;
use crate::scenario::{OutageMode, Plan, Target};
use crate::serving::health;
use crate::serving::rotation::{Balance, Rotation};
use crate::time::{Span, Time};
pub(super) use monitor::Checked;
use monitor::Monitor;

/// A member of one of the source's clients, by the number of that client.
pub(super) type ClientMember = (u16, u32);

pub(super) struct Balancer {
    source: SourceId,
    key: Key,
    path: Path,
    nodes: u32,
    rotation: Rotation,
    /// Whether the rotation has yet to hear of a change in the nodes or their health.
    is_stale: bool,
    is_partly_reachable: bool,
    monitor: Option<Monitor>,
    next_round: Time,
    /// The members of all clients are numbered in one run. By client, its first.
    first_members: Vec<u32>,
}

/// A request to the health endpoint.
pub(super) struct HealthCheck {
    pub(super) origin: Origin,
    pub(super) checker: Checker,
    /// With [`NO_NODE`], the balancer picks one.
    pub(super) node: u32,
    pub(super) timeout: Option<Span>,
    pub(super) key: Key,
}

impl Balancer {
    pub(super) fn new(plan: &Plan, source: SourceId, key: Key) -> Self {
        let (settings, target) = (&plan.sources[source], Target::Source(source));
        let counts_load = plan.ever_source(source).any(|it| it.balance == Balance::LeastBusy);
        Self {
            source,
            key: For::Probe.of(key.named("source").named(&settings.name)),
            path: Path::new(plan, target),
            nodes: settings.nodes,
            rotation: Rotation::new(
                settings.balance,
                if counts_load { plan.most_nodes(source) } else { 0 },
            ),
            is_stale: true,
            is_partly_reachable: false,
            monitor: settings.health.map(|health| Monitor::new(plan, source, health)),
            next_round: Time::NEVER,
            first_members: plan.first_members(target),
        }
    }

    pub(super) fn nodes(&self) -> u32 {
        self.nodes
    }

    pub(super) fn apply(&mut self, conditions: &Conditions, now: Time) {
        self.monitor.iter_mut().for_each(|monitor| monitor.follow(conditions, now));
        (self.nodes, self.is_stale) = (conditions.nodes, true);
        self.rotation.set_balance(conditions.settings.balance);
        let unreachable = conditions.outages.iter().filter(|it| it.mode == OutageMode::Unreachable);
        let down = unreachable.map(|it| it.nodes_down.unwrap_or(self.nodes)).max();
        self.is_partly_reachable = down.is_some_and(|down| down < self.nodes);
    }

    pub(super) fn is_partly_reachable(&self) -> bool {
        self.is_partly_reachable
    }

    pub(super) fn set_path(&mut self, path: Path) {
        self.path = path;
    }

    pub(super) fn check_timeout(&self) -> Option<Span> {
        self.monitor.as_ref().map(|monitor| monitor.health.timeout)
    }

    /// Plans its next round of checks, at a multiple of their interval from this time on.
    pub(super) fn plan_round(&mut self, from: Time, ctx: &mut Context) {
        let Some(monitor) = &self.monitor else { return };
        let due = Time::ZERO + from.elapsed().ceil_to(monitor.health.interval);
        if std::mem::replace(&mut self.next_round, due) != due {
            ctx.schedule(due, Event::CheckHealth(self.source));
        }
    }

    /// Who checks, if a round is due now.
    pub(super) fn begin_round(&mut self, ctx: &mut Context) -> Option<health::Checker> {
        let by = self.monitor.as_ref().filter(|_| self.next_round == ctx.now)?.health.by;
        self.plan_round(ctx.now + Span(1), ctx);
        Some(by)
    }

    fn number(&self, (client, member): ClientMember) -> u32 {
        self.first_members[usize::from(client)] + member
    }

    /// Whether it could give a client this node, or with none, any node.
    pub(super) fn offers(&self, client: Option<ClientMember>, node: Option<u32>) -> bool {
        let client = client.map(|client| self.number(client));
        let trusts = |monitor: &Monitor| match node {
            Some(node) => {
                monitor.balancer_trusts(node)
                    && client.is_none_or(|it| monitor.client_trusts(it, node))
            }
            None => monitor.trusts_any(client),
        };
        node.unwrap_or(0) < self.nodes && self.monitor.as_ref().is_none_or(trusts)
    }

    /// Its choice among the nodes that the client trusts and `accepts`.
    pub(super) fn pick(
        &mut self,
        client: Option<ClientMember>,
        key: impl FnOnce() -> Key,
        shortlist: Option<Vec<u32>>,
        mut accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let (monitor, client) = (self.monitor.as_ref(), client.map(|client| self.number(client)));
        if std::mem::take(&mut self.is_stale) {
            let is_in = |node: &u32| monitor.is_none_or(|monitor| monitor.balancer_trusts(*node));
            self.rotation.set((0..self.nodes).filter(is_in));
        }
        let trusted =
            |node| monitor.zip(client).is_none_or(|(it, client)| it.client_trusts(client, node));
        let accepts = |node| trusted(node) && accepts(node);
        match shortlist {
            Some(few) => self.rotation.pick_among(few, key, accepts),
            None => self.rotation.pick(key, accepts),
        }
    }

    /// A request or a stream to a node has opened (+1) or closed (−1).
    pub(super) fn note_load(&mut self, node: u32, change: i32) {
        self.rotation.note(node, change);
    }

    /// Finds another node for a request whose own was removed while it was on its way.
    #[cold]
    pub(super) fn redirect(&mut self, request: &mut Request) {
        if request.node != NO_NODE {
            let key = || For::Node.of(request.key());
            let other = match request.sender {
                Sender::Cycle { route, member, .. } => {
                    self.pick(Some((route.client, member)), key, None, |_| true)
                }
                _ => None,
            };
            request.node = other.unwrap_or(NO_NODE);
        }
    }

    /// One checker's part in a round: it checks every node, if it is up. With no client, it is
    /// the balancer's own.
    pub(super) fn check_nodes(
        &mut self,
        client: Option<(ClientMember, Origin)>,
        up_since: Option<Time>,
        requests: &mut Requests,
        ctx: &mut Context,
    ) {
        let own = (0, Origin::of_balancer(self.source));
        let (number, origin) = client.map_or(own, |(client, origin)| (self.number(client), origin));
        let Some(monitor) = &mut self.monitor else { return };
        monitor.attend(number, up_since);
        let (timeout, round) =
            (Some(monitor.health.timeout), ctx.now.0 / monitor.health.interval.0);
        for node in 0..if up_since.is_some() { self.nodes } else { 0 } {
            let key = self.key.with(round).with(number.into()).with(node.into());
            let check =
                HealthCheck { origin, checker: Checker::Monitor(number), node, timeout, key };
            self.send_check(check, requests, ctx);
        }
    }

    pub(super) fn send_check(
        &mut self,
        check: HealthCheck,
        requests: &mut Requests,
        ctx: &mut Context,
    ) {
        let HealthCheck { origin, checker, node: asked, timeout, key } = check;
        let node = match asked < self.nodes {
            true => asked,
            false => self
                .pick(None, || For::Node.of(key.with(1 << 16)), None, |_| true)
                .unwrap_or(NO_NODE),
        };
        let expires = timeout.map_or(Time::NEVER, |timeout| ctx.now + timeout);
        let outgoing = Outgoing { node, expires, ..Outgoing::FIRST };
        let delays = self.path.delays(key, &outgoing);
        let checked = Checked {
            node: asked,
            sent: ctx.now,
            arrives: ctx.now + delays.way_out,
            is_measured: ctx.row.is_measured(),
        };
        let ledger = self.path.leads_on.then(Default::default);
        let lineage = Lineage { deadline: expires, ledger, ..Lineage::new(origin, 0) };
        let sending = (Sender::Check(checker, checked), lineage, key);
        let make = |id| Request::new(id, sending, self.path.target, (outgoing, delays));
        requests.insert(make).1.leave(checked.arrives, ctx);
    }

    /// A check has ended for its checker. A source that aborts hears of that.
    pub(super) fn hang_up(&self, check: &mut Request, ctx: &mut Context) {
        if self.path.aborts && !matches!(check.stage, Stage::Over) {
            check.cancel(&self.path, ctx);
        } else {
            check.interest = Interest::Gone;
        }
    }

    pub(super) fn on_check(&mut self, checker: u32, check: Checked, passed: bool, now: Time) {
        if let Some(monitor) = self.monitor.as_mut().filter(|_| check.node < self.nodes) {
            let has_changed = monitor.observe(checker, check, passed, now);
            self.is_stale |= has_changed && monitor.health.by == health::Checker::Balancer;
        }
    }

    /// A client's member starts afresh, and knows nothing of the nodes' health.
    pub(super) fn reset_client(&mut self, client: ClientMember) {
        let number = self.number(client);
        let own = self.monitor.as_mut().filter(|it| it.health.by == health::Checker::Instances);
        own.into_iter().for_each(|monitor| monitor.reset_checker(number));
    }

    /// The nodes that pass their checks, as a mean over those who check.
    pub(super) fn healthy_nodes(&self) -> f64 {
        self.monitor.as_ref().map_or(self.nodes.into(), Monitor::mean_healthy)
    }

    pub(super) fn metrics(&self, end: Time) -> Option<HealthMetrics> {
        self.monitor.as_ref().map(|monitor| monitor.metrics(end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Id;
    use crate::sim::testing::{at, plan};

    #[test]
    fn a_node_leaves_the_rotation_after_its_failed_checks_and_returns_after_a_pass() {
        let plan = plan("source.api = { nodes = 3, health = { interval = '1s', down_after = 2 } }");
        let mut balancer = Balancer::new(&plan, SourceId::new(0), Key::default());
        let mut picks_after = |passed| {
            balancer.on_check(
                0,
                Checked { node: 1, sent: at(0), arrives: at(0), is_measured: true },
                passed,
                at(1),
            );
            let picks = [(); 3].map(|()| balancer.pick(None, Key::default, None, |_| true));
            picks.contains(&Some(1))
        };
        assert_eq!([false, false, true].map(&mut picks_after), [true, false, true]);
    }
}

//! Whether a copy of an attempt may go, and to which node.

use super::{Call, Caller, NO_NODE, Parent, Request};
use crate::outcome::{Failure, Outcome};
use crate::pacing::retry::NodeChoice;
use crate::scenario::{Group, Target};
use crate::sim::World;
use crate::sim::chance::For;
use crate::sim::store::Id;

impl World<'_> {
    /// None if the breaker stops it.
    pub(super) fn route(&mut self, id: Id<Request>) -> Option<u32> {
        let request = self.requests[id];
        let call = &self.calls[request.call];
        let (who, previous) = (call.who, call.node);
        let caller = &mut self.callers[who.caller()];
        let mut probes = Vec::new();
        let passes =
            caller.breaks_by_node() || caller.passes(who.index, NO_NODE, self.now, &mut probes);
        let node = if passes { self.pick_node(&request, previous, 0, &mut probes) } else { None };
        probes.into_iter().for_each(|node| self.probe_for_breaker(request.call, node));
        node
    }

    /// After `unreachable`: whether it tries again at once.
    #[cold]
    pub(super) fn connect_again(&mut self, id: Id<Request>) -> bool {
        let sent @ Request { call: call_id, target, node: failed, connect_try, .. } =
            self.requests[id];
        let call = self.calls[call_id];
        let Caller { policy, group, .. } = self.callers[call.who.caller()];
        let is_paused = matches!(group, Group::Fleet(fleet) if self.fleets[fleet].resumes(call.who.index) > self.now);
        let is_last = u32::from(connect_try) + 1 >= policy.retry.connect_tries;
        if is_last || is_paused {
            return false;
        }
        let mut probes = Vec::new();
        let node = self.pick_node(&sent, failed, connect_try + 1, &mut probes);
        probes.into_iter().for_each(|node| self.probe_for_breaker(call_id, node));
        let Some(node) = node else { return false };
        let caller = &mut self.callers[call.who.caller()];
        if caller.breaks_by_node() {
            caller.feed_breaker(&call, failed, Failure::Unreachable.into(), self.now);
        }
        let request = &mut self.requests[id];
        (request.node, request.connect_try) = (node, connect_try + 1);
        request.transmit(&call, caller, self.now, &mut self.agenda);
        self.note_load(target, failed, -1);
        true
    }

    fn pick_node(
        &mut self,
        request: &Request,
        previous: u32,
        connect_try: u8,
        probes: &mut Vec<u32>,
    ) -> Option<u32> {
        let (call, now) = (&self.calls[request.call], self.now);
        let (caller, member) = (&mut self.callers[call.who.caller()], call.who.index);
        let Target::Source(source) = caller.policy.target else { return Some(0) };
        let (source, choice, by_node) =
            (&mut self.sources[source], caller.policy.retry.node, caller.breaks_by_node());
        let checker = caller.client.map(|client| source.client_number(client, member));
        let shunned = if choice == NodeChoice::Other { previous } else { NO_NODE };
        let node = if choice == NodeChoice::Same && previous < source.nodes() {
            (!by_node || caller.passes(member, previous, now, probes)).then_some(previous)
        } else if !source.offers_any(checker) {
            Some(NO_NODE)
        } else if caller.breakers.as_ref().is_some_and(|it| it.are_mostly_tripped(member)) {
            let offered = |node| source.offers(checker, node);
            let next = caller.breakers.as_ref().and_then(|breakers| {
                let other = breakers.next_passable(member, now, |it| it != shunned && offered(it));
                other.or_else(|| breakers.next_passable(member, now, offered))
            });
            next.filter(|node| caller.passes(member, *node, now, probes))
        } else {
            let mut passes = |node| !by_node || caller.passes(member, node, now, probes);
            let place = u64::from(request.attempt) << 16
                | u64::from(request.backup) << 8
                | u64::from(connect_try);
            let key = || For::Node.of(call.key.with(place));
            let other = source.pick(checker, key, |node| node != shunned && passes(node));
            other.or_else(|| {
                let is_left = shunned != NO_NODE && source.offers(checker, shunned);
                (is_left && passes(shunned)).then_some(shunned)
            })
        };
        node.inspect(|node| {
            if !call.is_check() {
                source.note_load(*node, 1)
            }
        })
    }

    pub(super) fn note_load(&mut self, target: Target, node: u32, change: i32) {
        if let Target::Source(source) = target {
            self.sources[source].note_load(node, change);
        }
    }

    /// Asks the health endpoint in place of a call that a half-open breaker would have let go.
    fn probe_for_breaker(&mut self, id: Id<Call>, node: u32) {
        let Call { who, key, attempt, step, .. } = self.calls[id];
        let policy = self.callers[who.caller()].policy;
        let Target::Source(source) = policy.target else { return };
        let timeout =
            self.model.sources[source].health.map(|health| health.timeout).or(policy.timeout);
        let key = For::Probe.of(key).with(attempt.into()).with(node.into());
        self.probe(source, who, Parent::Breaker { node, step }, node, timeout, key);
    }

    pub(super) fn breaker_probed(&mut self, id: Id<Call>, node: u32, step: u32, passed: bool) {
        let probe = self.calls[id];
        let outcome = if passed { Outcome::SERVED } else { Failure::Error.into() };
        let on_behalf =
            Call { who: probe.lineage.origin, step, jitter: probe.key.with(1 << 32), ..probe };
        self.callers[on_behalf.who.caller()].feed_breaker(&on_behalf, node, outcome, self.now);
    }
}

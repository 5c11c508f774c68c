//! Whether a copy of an attempt may go, and to which node.

use super::{Call, Caller, NO_NODE, Parent, Request, State};
use crate::outcome::{Failure, Outcome};
use crate::pacing::retry::NodeChoice;
use crate::scenario::{Group, Target};
use crate::sim::World;
use crate::sim::chance::For;
use crate::sim::store::Id;

impl World<'_> {
    /// None if the breaker stops it.
    pub(super) fn route(&mut self, id: Id<Call>) -> Option<u32> {
        let call = &self.calls[id];
        let (who, previous) = (call.who, call.node);
        let caller = &mut self.callers[who.caller()];
        let mut probes = Vec::new();
        let passes =
            caller.breaks_by_node() || caller.passes(who.index, NO_NODE, self.now, &mut probes);
        let node = if passes { self.pick_node(id, previous, 0, &mut probes) } else { None };
        probes.into_iter().for_each(|node| self.probe_for_breaker(id, node));
        node
    }

    /// After `unreachable`: whether it tries again at once.
    #[cold]
    pub(super) fn connect_again(&mut self, id: Id<Request>) -> bool {
        let Request { call: call_id, target, node: failed, connect_try, .. } = self.requests[id];
        let call = self.calls[call_id];
        let Caller { policy, group, .. } = self.callers[call.who.caller()];
        let is_paused = matches!(group, Group::Fleet(fleet) if self.fleets[fleet].resumes(call.who.index) > self.now);
        let is_last = u32::from(connect_try) + 1 >= policy.retry.connect_tries;
        if is_last || is_paused || call.state == State::Abandoned {
            return false;
        }
        let mut probes = Vec::new();
        let node = self.pick_node(call_id, failed, connect_try + 1, &mut probes);
        probes.into_iter().for_each(|node| self.probe_for_breaker(call_id, node));
        let Some(node) = node else { return false };
        let caller = &mut self.callers[call.who.caller()];
        if caller.breaks_by_node() {
            caller.feed_breaker(&call, failed, Some(Failure::Unreachable.into()), self.now);
        }
        let request = &mut self.requests[id];
        (request.node, request.connect_try) = (node, connect_try + 1);
        request.transmit(&call, caller, self.now, &mut self.agenda);
        self.note_load(target, failed, -1);
        true
    }

    fn pick_node(
        &mut self,
        id: Id<Call>,
        previous: u32,
        connect_try: u8,
        probes: &mut Vec<u32>,
    ) -> Option<u32> {
        let (call, now) = (&self.calls[id], self.now);
        let caller = &mut self.callers[call.who.caller()];
        let Target::Source(source) = caller.policy.target else { return Some(0) };
        let (source, choice, by_node) =
            (&mut self.sources[source], caller.policy.retry.node, caller.breaks_by_node());
        let checker = caller.client.map(|client| source.client_number(client, call.who.index));
        let mut passes = |node| !by_node || caller.passes(call.who.index, node, now, probes);
        let node = if choice == NodeChoice::Same && previous < source.nodes() {
            passes(previous).then_some(previous)
        } else {
            let place = u64::from(call.attempt) << 16
                | u64::from(call.backups) << 8
                | u64::from(connect_try);
            let key = || For::Node.of(call.key.with(place));
            let shunned = if choice == NodeChoice::Other { previous } else { NO_NODE };
            source
                .pick(checker, key, |node| node != shunned && passes(node))
                .or_else(|| source.pick(checker, key, |node| node == shunned && passes(node)))
        };
        node.inspect(|node| source.note_load(*node, 1)).or((!by_node).then_some(NO_NODE))
    }

    pub(super) fn note_load(&mut self, target: Target, node: u32, change: i32) {
        if let Target::Source(source) = target {
            self.sources[source].note_load(node, change);
        }
    }

    /// Asks the health endpoint in place of a call that a half-open breaker would have let go.
    fn probe_for_breaker(&mut self, id: Id<Call>, node: u32) {
        let Call { who, key, attempt, .. } = self.calls[id];
        let policy = self.callers[who.caller()].policy;
        let Target::Source(source) = policy.target else { return };
        let timeout =
            self.model.sources[source].health.map(|health| health.timeout).or(policy.timeout);
        let key = For::Probe.of(key).with(attempt.into()).with(node.into());
        self.probe(source, who, Parent::Breaker { node }, node, timeout, key);
    }

    pub(super) fn breaker_probed(&mut self, id: Id<Call>, node: u32, passed: bool) {
        let probe = self.calls[id];
        let outcome = if passed { Outcome::SERVED } else { Failure::Error.into() };
        let on_behalf = Call { who: probe.lineage.origin, ..probe };
        self.callers[on_behalf.who.caller()].feed_breaker(
            &on_behalf,
            node,
            Some(outcome),
            self.now,
        );
    }
}

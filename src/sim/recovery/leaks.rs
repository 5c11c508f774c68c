//! Workers and places that a hang has taken for good. While spare ones carry the load, no attempt or
//! backlog shows that.

use std::collections::BTreeMap;

use crate::ids::CallerId;
use crate::scenario::{Calling, Event, Group, Plan, Target};
use crate::sim::caller::sizes;

/// If one in so many members or places still hangs from the event, the system has not recovered.
pub(super) const HUNG_ONE_IN: u64 = 20;

/// By caller: how many of its calls still hang, and how many places there are for them.
#[derive(Default)]
pub(super) struct Leaks(BTreeMap<CallerId, (u64, u64)>);

impl Leaks {
    pub(super) fn new(plan: &Plan, hang: &Event) -> Self {
        let meets_it =
            |own: &Calling<'_>| plan.awaited(own.call.target).any(|it| Some(it) == hang.target());
        let exposed = plan.callers().filter(meets_it);
        Self(exposed.filter_map(|own| Some((own.id, (0, places(plan, own)?)))).collect())
    }

    pub(super) fn count(&mut self, caller: CallerId) {
        self.0.entry(caller).and_modify(|(hung, _)| *hung += 1);
    }

    pub(super) fn matter(&self) -> bool {
        self.0.values().any(|(hung, places)| *hung > 0 && hung * HUNG_ONE_IN >= *places)
    }
}

/// The scarcest thing that a call holds while it waits.
fn places(plan: &Plan, caller: Calling<'_>) -> Option<u64> {
    let pools = |per| sizes(plan, caller.id).scopes(per) as u64;
    let slots = caller.call.pool.map(|pool| u64::from(pool.size) * pools(pool.per));
    // With a quorum, a call can hang and hold no request up.
    let holds_request = caller.onward.is_some_and(|call| call.need() == call.count);
    let (Group::Server(Target::Source(id)), true) = (caller.group, holds_request) else {
        return slots;
    };
    let source = &plan.sources[id];
    let workers = plan.has_workers(id).then(|| u64::from(source.workers) * u64::from(source.nodes));
    let admitted = source.limits.iter().filter_map(|limit| {
        Some(u64::from(limit.kind.most_inside()?).saturating_mul(plan.allowances(id, limit)))
    });
    admitted.chain(workers).chain(slots).min()
}

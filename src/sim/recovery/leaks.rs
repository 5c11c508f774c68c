//! Workers and consumers that a hang has taken for good. While spare ones carry the load, no attempt or
//! backlog shows that.

use std::collections::BTreeMap;

use crate::scenario::{Event, Plan, Target};

/// If one in so many members or workers still hangs from the event, the system has not recovered.
pub(super) const HUNG_ONE_IN: u64 = 20;

/// For each server whose calls can meet the hang: how many still hang, of how many.
#[derive(Default)]
pub(super) struct Leaks(BTreeMap<Target, (u64, u64)>);

impl Leaks {
    pub(super) fn new(plan: &Plan, hang: &Event) -> Self {
        let is_exposed = |server: &Target| {
            let mut awaited =
                plan.onward(*server).iter().flat_map(|it| plan.awaited(it.call.target));
            awaited.any(|hop| Some(hop) == hang.target())
        };
        Self(plan.targets().filter(is_exposed).map(|server| (server, (0, 0))).collect())
    }

    pub(super) fn count(&mut self, server: Target, of: u64) {
        self.0.entry(server).and_modify(|own| *own = (own.0 + 1, of));
    }

    pub(super) fn matter(&self) -> bool {
        self.0.values().any(|(hung, all)| *all > 0 && hung * HUNG_ONE_IN >= *all)
    }
}

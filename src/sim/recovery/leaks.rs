//! Workers and callers that a hang has taken for good. While spare ones carry the load, no attempt or
//! backlog shows that.

use std::collections::BTreeMap;

use crate::ids::SourceId;
use crate::scenario::{Event, Plan, Target};

/// If one in so many members or workers still hangs from the event, the system has not recovered.
pub(super) const HUNG_ONE_IN: u64 = 20;

#[derive(Default)]
pub(super) struct Leaks {
    /// For each source whose calls can meet the hang: how many still hang, of how many.
    workers: BTreeMap<SourceId, (u64, u64)>,
    /// Whether one does that counts alone: a caller without ticks, or the one fetch of a cache's key.
    pub(super) is_vital: bool,
}

impl Leaks {
    pub(super) fn new(plan: &Plan, hang: &Event) -> Self {
        let is_exposed = |id: &SourceId| {
            plan.awaited(Target::Source(*id)).skip(1).any(|hop| Some(hop) == hang.target())
        };
        let workers = plan.sources.ids().filter(is_exposed).map(|id| (id, (0, 0))).collect();
        Self { workers, is_vital: false }
    }

    pub(super) fn count(&mut self, source: SourceId, of: u64) {
        self.workers.entry(source).and_modify(|own| *own = (own.0 + 1, of));
    }

    pub(super) fn is_exposed(&self, source: SourceId) -> bool {
        self.workers.contains_key(&source)
    }

    pub(super) fn matter(&self) -> bool {
        self.is_vital
            || self.workers.values().any(|(hung, all)| *all > 0 && hung * HUNG_ONE_IN >= *all)
    }
}

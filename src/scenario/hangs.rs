//! Whether anything frees a call that a hang has swallowed.

use super::{Calling, Group, Plan, Target};
use crate::ids::SourceId;
use crate::time::Span;

impl Plan {
    /// In a hang of this `length`, or one without end. A backup that is sent during it hangs too.
    pub(crate) fn waits_for_ever(&self, caller: Calling<'_>, length: Option<Span>) -> bool {
        let last_copy = caller.call.backup.map(|it| it.after.times(it.count.into()));
        let is_outlasted = last_copy.zip(length).is_some_and(|(copy, length)| copy >= length);
        !is_outlasted && !gives_up(caller, &self.always_aborted())
    }

    /// The sources that hear of it in the end when a request of theirs hangs. No abort stops a cache's fetch.
    fn always_aborted(&self) -> Vec<SourceId> {
        let mut open: Vec<_> = self
            .sources
            .ids()
            .filter(|id| self.sources[*id].abort && self.sources[*id].cache.is_none())
            .collect();
        let mut found = Vec::new();
        while let Some(place) = open.iter().position(|id| {
            self.callers().all(|it| it.call.target != Target::Source(*id) || gives_up(it, &found))
        }) {
            found.push(open.swap_remove(place));
        }
        found
    }
}

fn gives_up(caller: Calling<'_>, aborted: &[SourceId]) -> bool {
    caller.call.timeout.or(caller.call.deadline).is_some()
        || matches!(caller.group, Group::Server(Target::Source(id)) if aborted.contains(&id))
}

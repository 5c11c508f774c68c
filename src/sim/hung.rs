//! The workers that still wait, as the run ends, for a request that a hang swallowed.

use rustc_hash::FxHashSet;

use super::joins::Purpose;
use super::world::Actors;
use crate::scenario::Target;

/// Each counts once, however many of its calls hang.
pub(super) fn report(actors: &mut Actors) {
    let Actors { callers, joins, requests, sources, recoveries, .. } = actors;
    let (mut seen_joins, mut seen_requests) = (FxHashSet::default(), FxHashSet::default());
    let hung = callers.iter().flat_map(|caller| caller.hung_joins());
    for (join, swallowed) in hung.filter(|(join, _)| seen_joins.insert(join.to_bits())) {
        let waiting = match joins.purpose(join) {
            None | Some(Purpose::Delivery(_)) => continue,
            Some(Purpose::Request(request)) => vec![request],
            Some(Purpose::Fetch(id, item, first)) => {
                sources[id].waiting_for(item).iter().copied().chain(first).collect()
            }
        };
        let waiting = waiting.into_iter().filter(|id| seen_requests.insert(id.to_bits()));
        for request in waiting.filter_map(|id| requests.get(id)) {
            if let Target::Source(id) = request.target
                && let Some(workers) = sources[id].workers_beside(request)
            {
                recoveries.on_leak(id, swallowed, workers);
            }
        }
    }
}

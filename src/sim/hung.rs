//! The workers and cache keys that still wait, as the run ends, for a request that a hang swallowed.

use rustc_hash::FxHashSet;

use super::joins::Purpose;
use super::world::Actors;
use crate::scenario::Target;
use crate::time::Span;

/// Each counts once, however many of its calls hang.
pub(super) fn report(actors: &mut Actors) {
    let Actors { callers, joins, requests, sources, recoveries, .. } = actors;
    let (mut seen_joins, mut seen_requests) = (FxHashSet::default(), FxHashSet::default());
    let hung = callers.iter().flat_map(|caller| caller.hung_joins());
    for (join, swallowed) in hung.filter(|(join, _)| seen_joins.insert(join.to_bits())) {
        let waiting = match joins.purpose(join) {
            None | Some(Purpose::Delivery(_)) => None,
            Some(Purpose::Request(request)) => Some(request),
            Some(Purpose::Fetch(id, _, first)) => {
                let blocks_for =
                    sources[id].conditions().settings.cache.and_then(|own| match own.coalesce {
                        true => Some(Span::FOREVER),
                        false => first.is_none().then_some(own.serve_stale),
                    });
                blocks_for
                    .into_iter()
                    .for_each(|it| recoveries.on_blocked_key(id, swallowed, swallowed + it));
                first
            }
        };
        let waiting = waiting.filter(|id| seen_requests.insert(id.to_bits()));
        if let Some(request) = waiting.and_then(|id| requests.get(id))
            && let Target::Source(id) = request.target
            && let Some(workers) = sources[id].workers_beside(request)
        {
            recoveries.on_leak(id, swallowed, workers);
        }
    }
}

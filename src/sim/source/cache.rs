//! A source's cache at work, and what is counted of it.

use super::Source;
use crate::metrics::{CacheMetrics, SourceStep, ratio};
use crate::random::{Key, Zipf};
use crate::serving::cache::{Cache, CacheScope, Caching, Item, Lookup};
use crate::sim::Happening;
use crate::sim::chance::For;
use crate::sim::context::Context;
use crate::sim::request::{Request, RequestHandle};
use crate::sim::steps::Steps;
use crate::time::Time;

pub(super) struct Cached {
    cache: Cache<RequestHandle>,
    popularity: Zipf,
    /// By the row in which a request arrived.
    rows: Vec<Lookups>,
}

#[derive(Clone, Copy, Default)]
struct Lookups {
    hits: u64,
    stale: u64,
    misses: u64,
    coalesced: u64,
}

impl Cached {
    pub(super) fn new(settings: Caching, nodes: u32, key: Key, steps: Steps) -> Self {
        Self {
            cache: Cache::new((settings, nodes), key),
            popularity: Zipf::new(settings.keys, settings.zipf),
            rows: vec![Lookups::default(); steps.rows()],
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.cache.bytes()
    }
}

impl Source {
    /// None without a cache, and for a health check, which is there to try what lies behind.
    pub(in crate::sim) fn look_up(
        &mut self,
        request: &Request,
        ctx: &mut Context,
    ) -> Option<(Item, Lookup)> {
        let (own, settings) = self
            .cached
            .as_mut()
            .zip(self.conditions.settings.cache)
            .filter(|_| !request.is_check())?;
        let node = (settings.per == CacheScope::Node).then_some(request.node);
        if !own.popularity.is(settings.keys, settings.zipf) {
            own.popularity = Zipf::new(settings.keys, settings.zipf);
        }
        let item = Item { node, key: own.popularity.draw(For::Item.of(request.cycle_key())) };
        let since = node.map_or(Time::ZERO, |node| self.nodes[node as usize].added);
        let lookup = own.cache.look_up(&settings, (item, since), request.id, ctx.now);
        let row = &mut own.rows[request.row.index()];
        match lookup {
            Lookup::Hit => row.hits += 1,
            Lookup::Stale { .. } => row.stale += 1,
            Lookup::Miss | Lookup::Coalesced => row.misses += 1,
        }
        row.coalesced += u64::from(lookup == Lookup::Coalesced);
        request.tell(ctx, |_| Happening::LooksUp(request.target, item.key, lookup));
        Some((item, lookup))
    }

    /// Gives the requests that waited for it.
    pub(in crate::sim) fn end_fetch(
        &mut self,
        (item, is_renewal): (Item, bool),
        worked: bool,
        fetch: Key,
        now: Time,
    ) -> Vec<RequestHandle> {
        let Some((own, settings)) = self.cached.as_mut().zip(self.conditions.settings.cache) else {
            return Vec::new();
        };
        own.cache.end_fetch(&settings, (item, is_renewal), worked, now, For::Ttl.of(fetch).unit())
    }

    pub(in crate::sim) fn flush(&mut self, share: f64, key: Key) {
        self.cached.iter_mut().for_each(|own| own.cache.flush(share, key));
    }

    fn lookups(&self) -> &[Lookups] {
        self.cached.as_ref().map_or(&[], |own| &own.rows)
    }

    pub(in crate::sim) fn cache_metrics(&self) -> CacheMetrics {
        let sum =
            |count: fn(&Lookups) -> u64| self.lookups().iter().skip(1).map(count).sum::<u64>();
        let (answered, misses) = (sum(|row| row.hits + row.stale), sum(|row| row.misses));
        CacheMetrics {
            hit_rate: ratio(answered, answered + misses).into(),
            misses: misses.into(),
            coalesced: sum(|row| row.coalesced).into(),
            stale: sum(|row| row.stale).into(),
        }
    }

    pub(in crate::sim) fn series(&self) -> Vec<SourceStep> {
        let mut series = self.meters.series();
        for (step, row) in series.iter_mut().zip(self.lookups()) {
            (step.cache_hits, step.cache_stale, step.cache_misses) =
                (Some(row.hits), Some(row.stale), Some(row.misses));
        }
        series
    }
}

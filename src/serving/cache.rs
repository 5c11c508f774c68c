//! A cache with expiry and no eviction. It has an entry only for a key that has been asked for, so
//! its warm start and its flushes are worked out when a key is next looked up.

use rustc_hash::FxHashMap;

use crate::keys::{choices, keys};
use crate::random::Jitter;
use crate::random::Key;
use crate::time::{Span, Time};

choices! {
    pub(crate) enum CacheScope { "source" => Source, "node" => Node }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Caching {
        /// Each cycle that calls the source draws one of so many.
        pub(crate) keys: u32 = Count(1, ANY).required(),
        /// Key k has the weight k^−this. 0 is even.
        pub(crate) zipf: f64 = Number(0.0, 10.0).or("0"),
        /// How long an entry is fresh, from the end of its fetch.
        pub(crate) ttl: Span = Duration.required(),
        /// Spreads each `ttl`.
        ttl_jitter: Jitter = Jitter.or("none"),
        /// Misses of a key that is being fetched wait for that fetch, and share its outcome.
        pub(crate) coalesce: bool = Flag.or("false"),
        /// For so long after its expiry an entry is still answered, while one fetch renews it in the
        /// background.
        pub(crate) serve_stale: Span = Duration.or("0s"),
        /// One cache for all nodes, or one on each. That of a new node is empty.
        pub(crate) per: CacheScope = Choice(CacheScope::NAMES).or("source"),
        /// Every key is stored at time 0, with a uniform random part of its `ttl` left.
        warm: bool = Flag.or("false"),
    }
}

/// A key, in the cache of one node or of all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub(crate) node: Option<u32>,
    pub(crate) key: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    Hit,
    /// It is answered, and may have to start the fetch in the background.
    Stale {
        fetches: bool,
    },
    Miss,
    /// It waits for another's fetch.
    Coalesced,
}

#[derive(Debug)]
struct Entry {
    /// When it was stored, and when it expires.
    value: Option<(Time, Time)>,
    /// The flushes that it has been through, and the fetches that are under way.
    flushes: u32,
    fetches: u32,
    /// Whether a fetch in the background has begun for this value.
    is_renewing: bool,
}

/// `W` is a request that waits for a fetch.
#[derive(Debug)]
pub(crate) struct Cache<W> {
    at_first: Caching,
    nodes_at_first: u32,
    /// For what each key has left at the start.
    chance: Key,
    entries: FxHashMap<Item, Entry>,
    waiting: FxHashMap<Item, Vec<W>>,
    /// The share of each, and its draw.
    flushes: Vec<(f64, Key)>,
}

impl<W> Cache<W> {
    /// With the empty room of a map.
    pub(crate) const BYTES_OF_A_KEY: usize = 2 * size_of::<(Item, Entry)>();

    pub(crate) fn new((at_first, nodes_at_first): (Caching, u32), chance: Key) -> Self {
        let (entries, waiting, flushes) = Default::default();
        Self { at_first, nodes_at_first, chance, entries, waiting, flushes }
    }

    /// The cache has been there `since` then. Each fetch that this starts must be [`ended`](Self::end_fetch).
    pub(crate) fn look_up(
        &mut self,
        settings: &Caching,
        (item, since): (Item, Time),
        who: W,
        now: Time,
    ) -> Lookup {
        let entry = self.entries.entry(item).or_insert_with(|| {
            let Caching { warm, ttl, ttl_jitter, keys, per, .. } = self.at_first;
            let was_there = match item.node {
                Some(node) => per == CacheScope::Node && node < self.nodes_at_first,
                None => per == CacheScope::Source,
            };
            let warm = warm && was_there && item.key <= keys;
            let mut draws =
                self.chance.with(item.key.into()).with(item.node.unwrap_or(0).into()).draws();
            let left = ttl_jitter.apply(ttl, draws.unit()).scaled(draws.unit());
            Entry {
                value: warm.then_some((Time::ZERO, Time::ZERO + left)),
                flushes: 0,
                fetches: 0,
                is_renewing: false,
            }
        });
        let mut missed = self.flushes[entry.flushes as usize..].iter();
        entry.value.take_if(|(stored, _)| {
            *stored < since || missed.any(|(share, own)| own.with(item.key.into()).chance(*share))
        });
        entry.flushes = self.flushes.len() as u32;
        let lookup = match entry.value {
            Some((_, expires)) if now < expires => Lookup::Hit,
            Some((_, expires)) if now < expires + settings.serve_stale => {
                Lookup::Stale { fetches: !std::mem::replace(&mut entry.is_renewing, true) }
            }
            _ if settings.coalesce && entry.fetches > 0 => Lookup::Coalesced,
            _ => Lookup::Miss,
        };
        match lookup {
            Lookup::Miss | Lookup::Stale { fetches: true } => entry.fetches += 1,
            Lookup::Coalesced => self.waiting.entry(item).or_default().push(who),
            _ => {}
        }
        lookup
    }

    /// Gives those who waited for it.
    pub(crate) fn end_fetch(
        &mut self,
        settings: &Caching,
        (item, is_renewal): (Item, bool),
        worked: bool,
        now: Time,
        random: f64,
    ) -> Vec<W> {
        if let Some(entry) = self.entries.get_mut(&item) {
            entry.fetches -= 1;
            entry.is_renewing &= !worked && !is_renewal;
            if worked {
                entry.value = Some((now, now + settings.ttl_jitter.apply(settings.ttl, random)));
                entry.flushes = self.flushes.len() as u32;
            }
        }
        self.waiting.remove(&item).unwrap_or_default()
    }

    /// Each key goes with the chance `share`.
    pub(crate) fn flush(&mut self, share: f64, chance: Key) {
        self.flushes.push((share, chance));
    }

    pub(crate) fn bytes(&self) -> usize {
        self.entries.len() * Self::BYTES_OF_A_KEY + size_of_val(&self.flushes[..])
    }
}

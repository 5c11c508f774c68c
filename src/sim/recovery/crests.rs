//! How high each level has been since any earlier reading. Many watches read one level, each at
//! times of its own.

use rustc_hash::FxHashMap;

use super::Level;
use crate::height::Height;
use crate::time::Time;

/// For each level, the readings that no later one has matched: when each was, and its crest.
#[derive(Default)]
pub(super) struct Crests(FxHashMap<Level, Vec<(Time, u64)>>);

impl Crests {
    /// Takes a reading, and gives it with `lately` reaching back to that of `since`.
    pub(super) fn note(&mut self, level: Level, own: Height, (since, now): (Time, Time)) -> Height {
        let crests = self.0.entry(level).or_default();
        while crests.pop_if(|last| last.1 <= own.lately).is_some() {}
        crests.push((now, own.lately));
        let highest = crests.get(crests.partition_point(|it| it.0 <= since));
        Height { lately: highest.map_or(own.now, |it| it.1), ..own }
    }
}

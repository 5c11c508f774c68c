//! Every run of a search, so that none is made twice.

use std::collections::HashMap;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::ranking::{Criteria, Score};
use super::space::{Point, Space};
use crate::experiment::runs::RunSpec;
use crate::experiment::{Runner, empty_results};
use crate::results::{Replication, VariantResults};
use crate::scenario::{Document, Error, Setting, Variant};

/// The random numbers of one run. All points share them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Draw {
    pub(super) seed: u64,
    pub(super) replication: u32,
}

pub(super) struct Ledger<'a> {
    runner: &'a Runner<'a>,
    document: &'a Document,
    pub(super) space: Space,
    pub(super) criteria: Criteria,
    /// In the order tried. None for settings that do not go together, or are too large to run.
    tried: IndexMap<Point, Option<Entry>>,
}

struct Entry {
    found: VariantResults,
    /// With the place of its replication.
    scores: HashMap<Draw, (usize, Score)>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(
        runner: &'a Runner<'a>,
        document: &'a Document,
        space: Space,
        criteria: Criteria,
    ) -> Self {
        Self { runner, document, space, criteria, tried: IndexMap::new() }
    }

    pub(super) fn variant(&self, point: &Point, more: &[Setting]) -> Result<Variant, Error> {
        let own = self.space.settings(point);
        let variant = self.document.with(&Setting::spelled(&own), &[more, &own].concat())?;
        self.runner.admit(std::slice::from_ref(&variant), None).map(|()| variant)
    }

    /// Makes the runs that it lacks.
    pub(super) fn run<'p>(
        &mut self,
        wanted: impl IntoIterator<Item = (&'p Point, &'p [Draw])>,
    ) -> Result<(), Error> {
        let mut lacking = IndexMap::<(&Point, u64), indexmap::IndexSet<u32>>::new();
        for (point, draws) in wanted {
            let is_lacking = |draw: &&Draw| {
                self.tried.get(point).is_none_or(|own| {
                    own.as_ref().is_some_and(|own| !own.scores.contains_key(draw))
                })
            };
            for draw in draws.iter().filter(is_lacking) {
                lacking.entry((point, draw.seed)).or_default().insert(draw.replication);
            }
        }
        let keys: Vec<_> = lacking.keys().copied().collect();
        let build = |(point, seed): &(&Point, u64)| {
            self.variant(point, &[Setting::new("--seed", "seed", seed)]).ok()
        };
        let built: Vec<Option<Variant>> = keys.par_iter().map(build).collect();
        let (mut variants, mut jobs, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for (((point, seed), replications), own) in lacking.into_iter().zip(built) {
            let Some(own) = own else {
                self.tried.insert(point.clone(), None);
                continue;
            };
            let variant = variants.len();
            jobs.extend(replications.into_iter().map(|replication| RunSpec {
                variant,
                replication,
                detailed: false,
            }));
            variants.push(own);
            owners.push((point, seed));
        }
        for (job, (run, _)) in jobs.iter().zip(self.runner.run_all(&variants, &jobs)?) {
            let (point, seed) = owners[job.variant];
            self.tried.entry(point.clone()).or_insert_with(|| {
                Some(Entry { found: empty_results(&variants[job.variant]), scores: HashMap::new() })
            });
            self.note(point, seed, run);
        }
        Ok(())
    }

    /// Another run of a point that has been tried.
    pub(super) fn note(&mut self, point: &Point, seed: u64, run: Replication) {
        let Some(Some(Entry { found, scores })) = self.tried.get_mut(point) else { return };
        let score = self.criteria.score(|metric| found.reading(&run, metric));
        scores.insert(Draw { seed, replication: run.number }, (found.replications.len(), score));
        found.replications.push(run);
    }

    /// None unless it has had them all.
    pub(super) fn scores(&self, point: &Point, draws: &[Draw]) -> Option<Vec<Score>> {
        let own = self.tried.get(point)?.as_ref()?;
        draws.iter().map(|draw| Some(own.scores.get(draw)?.1.clone())).collect()
    }

    /// On these draws alone.
    pub(super) fn results(&self, point: &Point, draws: &[Draw]) -> Option<VariantResults> {
        let Entry { found, scores } = self.tried.get(point)?.as_ref()?;
        let runs = draws.iter().map(|draw| Some(found.replications[scores.get(draw)?.0].clone()));
        Some(VariantResults { replications: runs.collect::<Option<_>>()?, ..found.clone() })
    }

    /// On every draw that it has had.
    pub(super) fn passes(&self, point: &Point) -> bool {
        self.tried.get(point).and_then(Option::as_ref).is_some_and(|own| own.found.passes())
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&Point, &VariantResults)> {
        self.tried.iter().filter_map(|(point, own)| Some((point, &own.as_ref()?.found)))
    }
}

//! `results.json`: all that `plot` and `merge` need of an output folder.

use std::collections::BTreeMap;
use std::io::{self, Write};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::metrics::{CallerDetail, Owner};
use crate::results::{
    Dependency, Replication, ResultSet, Shard, ShownReplication, Topology, VariantResults,
};

pub(crate) const FILE: &str = "results.json";
/// A new field takes `#[serde(default)]`. Any other change takes a new version and a migration.
const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    version: u64,
    /// None if the experiment is whole.
    pub(crate) shard: Option<Shard>,
    pub(crate) shown: ShownReplication,
    /// The copies of inventories and logs in the folder.
    pub(crate) inputs: Vec<String>,
    pub(crate) results: ResultSet,
}

impl Stored {
    pub(crate) fn new(
        results: ResultSet,
        shown: ShownReplication,
        shard: Option<Shard>,
        inputs: Vec<String>,
    ) -> Self {
        Self { version: VERSION, shard, shown, inputs, results }
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let damaged = |error: serde_json::Error| {
            format!(
                "it is damaged, or not fleetsim's, at line {} column {}",
                error.line(),
                error.column()
            )
        };
        match serde_json::from_slice::<Head>(bytes).map_err(damaged)?.version {
            VERSION => {}
            version => {
                return Err(format!(
                    "it has format version {version}; this fleetsim reads up to version {VERSION}: install a newer one"
                ));
            }
        }
        let mut stored: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        stored.results.variants.iter_mut().for_each(VariantResults::infer_topology);
        if stored.is_sound() {
            Ok(stored)
        } else {
            Err("it is damaged: its tables do not fit together".into())
        }
    }

    fn is_sound(&self) -> bool {
        let ResultSet { variants, axes, search, .. } = &self.results;
        let sound = |variant: &VariantResults| {
            let placed = variant.point.len() == axes.len()
                && variant.point.iter().zip(axes).all(|(place, axis)| *place < axis.labels.len());
            let fits = |run: &Replication| {
                run.values.len() == variant.metrics.len()
                    && run.cut_off.iter().all(|place| *place < run.values.len())
            };
            (placed || variant.point.is_empty())
                && variant.replications.iter().all(fits)
                && variant.measured_s.as_ref().is_none_or(|it| (0.0..it.end).contains(&it.start))
                && variant.detail.as_ref().is_none_or(|detail| {
                    detail.step_s > 0.0 && (0.0..detail.duration_s).contains(&detail.warmup_s)
                })
        };
        !variants.is_empty()
            && variants.iter().all(sound)
            && axes.iter().all(|axis| {
                axis.numbers.as_ref().is_none_or(|(_, numbers)| numbers.len() == axis.labels.len())
            })
            && search.iter().all(|search| {
                search.trials.iter().all(|trial| {
                    trial.held <= trial.of
                        && trial.estimates.len() == search.checked.len() + search.delays.len()
                        && [0, trial.estimates.len()].contains(&trial.omitted.len())
                })
            })
            && self.shard.is_none_or(|shard| (1..=shard.of).contains(&shard.number))
    }

    /// Joins shards, each with the name of its folder, into what one run would have stored.
    pub(crate) fn merge(shards: Vec<(String, Self)>) -> Result<Self, String> {
        let mut parts: BTreeMap<u32, (String, Self)> = BTreeMap::new();
        for (name, stored) in shards {
            let shard = stored
                .shard
                .ok_or(format!("{name} holds a whole experiment, not the output of --shard"))?;
            if let Some((other, difference)) = parts
                .values()
                .next()
                .and_then(|(other, first)| Some((other, first.difference(&stored)?)))
            {
                return Err(format!(
                    "{name} and {other} are not shards of one experiment: they differ in {difference}"
                ));
            }
            if let Some((other, _)) = parts.insert(shard.number, (name.clone(), stored)) {
                return Err(format!("shard {shard} is repeated: it is in {other} and in {name}"));
            }
        }
        let of = parts.values().find_map(|(_, stored)| stored.shard).map_or(1, |shard| shard.of);
        let missing: Vec<String> = (1..=of)
            .filter(|number| !parts.contains_key(number))
            .take(13)
            .map(|number| format!("{number}/{of}"))
            .collect();
        let mut parts = parts.into_values().map(|(_, stored)| stored);
        let Some(mut whole) = parts.next().filter(|_| missing.is_empty()) else {
            return Err(format!("a shard is missing: {}", crate::scenario::listed(missing)));
        };
        for part in parts {
            whole
                .results
                .variants
                .iter_mut()
                .zip(part.results.variants)
                .for_each(|(own, more)| own.absorb(more));
        }
        Ok(Self { shard: None, ..whole })
    }

    fn difference(&self, other: &Self) -> Option<&'static str> {
        let (own, theirs) = (&self.results, &other.results);
        let alike = |(a, b): (&VariantResults, &VariantResults)| {
            (&a.name, &a.metrics, &a.checks) == (&b.name, &b.metrics, &b.checks)
        };
        let same_variants = own.variants.len() == theirs.variants.len()
            && own.variants.iter().zip(&theirs.variants).all(alike);
        let release = |results: &ResultSet| results.baseline().map(VariantResults::is_unmarked);
        let aspects = [
            (
                own.program == theirs.program && release(own) == release(theirs),
                "the version of fleetsim",
            ),
            (
                self.shard.map(|shard| shard.of) == other.shard.map(|shard| shard.of),
                "the number of shards",
            ),
            (
                own.scenario == theirs.scenario && same_variants,
                "scenario, seed or settings (compare their scenario.toml)",
            ),
            (own.axes == theirs.axes, "--vary"),
            (self.shown == other.shown, "--show-replication"),
        ];
        aspects.into_iter().find(|(same, _)| !same).map(|(_, aspect)| aspect)
    }
}

impl VariantResults {
    /// Fills in what results without a topology tell of it. The metrics' owners are its entities,
    /// and the shown replication, which a shard may lack, has its calls.
    pub(crate) fn infer_topology(&mut self) {
        let Topology { entities, calls } = &mut self.topology;
        if entities.is_empty() {
            let owners: IndexSet<&Owner> = self.metrics.iter().map(|it| &it.owner).collect();
            entities.extend(owners.into_iter().cloned());
        }
        let call = |caller: &CallerDetail| {
            let queue = Owner::Queue(caller.target.as_str().into(), None);
            let is_queue = entities.contains(&queue);
            let target = if is_queue { queue } else { Owner::Source(queue.name().clone()) };
            Dependency { caller: caller.owner.clone(), target }
        };
        if calls.is_empty() {
            calls.extend(self.detail.iter().flat_map(|detail| &detail.callers).map(call));
        }
    }

    /// With `--show-replication worst` each shard has shown its own worst, and one of them is it.
    fn absorb(&mut self, more: Self) {
        self.replications.extend(more.replications);
        self.replications.sort_by_key(|run| run.number);
        if let Some(detail) = more.detail
            && (self.detail.is_none() || self.worst_replication() == Some(detail.replication))
        {
            self.detail = Some(detail);
        }
        self.infer_topology();
    }
}

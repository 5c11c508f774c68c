//! Experiments: variants × replications over the cores, grids of values, and the searches of `tune` and `stress`.

#[cfg(feature = "cli")]
pub(crate) mod grid;
#[cfg(feature = "cli")]
mod inspect;
pub(crate) mod limits;
#[cfg(feature = "cli")]
pub(crate) mod profile;
mod runs;
#[cfg(feature = "cli")]
pub(crate) mod stress;
#[cfg(feature = "cli")]
mod trials;
#[cfg(feature = "cli")]
pub(crate) mod tune;

use std::sync::atomic::AtomicBool;

use crate::results::{self, Dependency, ResultSet, Shard, ShownReplication, Topology};
use crate::scenario::{Calling, Error, Plan, Variant, export, idle_keys};

pub(crate) use limits::Limits;
#[cfg(feature = "cli")]
pub(crate) use runs::PARTS_OF_A_RUN;
use runs::RunSpec;

/// Runs that are drawn: a larger experiment keeps the detail of its first variants only.
const MOST_DETAILED: usize = 100;

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the program shows progress"))]
pub(crate) enum RunProgress {
    /// In thousandths of a run, as is the next.
    Planned(u64),
    Done(u64),
    /// About this share of a search is done. It cannot know its runs beforehand.
    Searched(f64),
}

/// Runs experiments on the current rayon pool. No result depends on how many threads that has.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub(crate) limits: Limits,
    pub(crate) progress: &'a (dyn Fn(RunProgress) + Sync),
    /// Once it is set, every run ends in an error.
    pub(crate) interrupted: &'a AtomicBool,
}

impl Runner<'_> {
    /// It shows no progress, and nothing interrupts it.
    pub(crate) fn silent(limits: Limits) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self { limits, progress: &|_| (), interrupted: &NEVER }
    }

    /// Refuses what can be known, before it runs, to pass a limit.
    pub(crate) fn admit(
        &self,
        variants: &[Variant],
        shown: Option<ShownReplication>,
    ) -> Result<(), Error> {
        self.limits.admit(variants, shown.map_or(0, |_| detailed_count(variants)))?;
        let fewest = variants.iter().map(|variant| variant.plan.replications).min().unwrap_or(0);
        match shown {
            Some(ShownReplication::Number(number)) if number > fewest => Err(Error::new(format!(
                "--show-replication {number}: the scenario has only {fewest} replications"
            ))),
            _ => Ok(()),
        }
    }

    /// With nothing `shown`, no detail is kept.
    pub(crate) fn run(
        &self,
        variants: &[Variant],
        shown: Option<ShownReplication>,
        shard: Shard,
    ) -> Result<Vec<results::VariantResults>, Error> {
        self.admit(variants, shown)?;
        let with_detail = shown.map_or(0, |_| detailed_count(variants));
        let all = variants.iter().enumerate().flat_map(|(variant, own)| {
            (1..=own.plan.replications).map(move |replication| {
                let detailed =
                    variant < with_detail && shown == Some(ShownReplication::Number(replication));
                RunSpec { variant, replication, detailed }
            })
        });
        let jobs: Vec<RunSpec> =
            all.zip(0..).filter(|(_, index)| shard.has(*index)).map(|(job, _)| job).collect();
        let mut found: Vec<results::VariantResults> = variants.iter().map(empty_results).collect();
        for (job, (replication, detail)) in jobs.iter().zip(self.run_all(variants, &jobs)?) {
            let variant = &mut found[job.variant];
            variant.replications.push(replication);
            variant.detail = detail.or(variant.detail.take());
        }
        if shown == Some(ShownReplication::Worst) {
            let again = |(variant, own): (usize, &results::VariantResults)| {
                Some(RunSpec { variant, replication: own.worst_replication()?, detailed: true })
            };
            let jobs: Vec<RunSpec> =
                found.iter().enumerate().take(with_detail).filter_map(again).collect();
            for (job, (_, detail)) in jobs.iter().zip(self.run_all(variants, &jobs)?) {
                found[job.variant].detail = detail;
            }
        }
        Ok(found)
    }
}

#[cfg(feature = "page")]
impl Runner<'_> {
    /// Adds to each variant's results the replications that it lacks, up to so many. The first is shown.
    pub(crate) fn extend(
        &self,
        variants: &[Variant],
        found: &mut [results::VariantResults],
        most: u32,
    ) -> Result<(), Error> {
        let lacking =
            variants.iter().zip(&*found).enumerate().flat_map(|(variant, (own, found))| {
                let numbers = found.replications.len() as u32 + 1..=most.min(own.plan.replications);
                numbers.map(move |replication| RunSpec {
                    variant,
                    replication,
                    detailed: replication == 1,
                })
            });
        let jobs: Vec<RunSpec> = lacking.collect();
        for (job, (replication, detail)) in jobs.iter().zip(self.run_all(variants, &jobs)?) {
            let own = &mut found[job.variant];
            own.replications.push(replication);
            own.detail = own.detail.take().or(detail);
        }
        Ok(())
    }
}

/// Its results before any replication.
pub(crate) fn empty_results(variant: &Variant) -> results::VariantResults {
    let (name, metrics, checks) =
        (variant.name.clone(), variant.metrics.clone(), variant.checks.clone());
    let measured_s = Some(variant.plan.warmup.as_secs()..variant.plan.duration.as_secs());
    let topology = topology(&variant.plan);
    let keeps = |it: &Calling<'_>| {
        let mut editions = variant.plan.revised().map(|own| own.caller(it.id).controller);
        editions.all(|own| own.and_then(|it| it.buffer).is_some_and(|it| it.keep_failed))
    };
    let keeping = variant.plan.callers().filter(keeps);
    let keeping_failed = keeping.map(|it| variant.plan.caller_owner(it)).collect();
    results::VariantResults {
        name,
        metrics,
        checks,
        measured_s,
        topology,
        keeping_failed,
        ..Default::default()
    }
}

fn topology(plan: &Plan) -> Topology {
    let mut entities: Vec<_> = plan.sections().into_iter().map(|(owner, _)| owner).collect();
    entities.dedup();
    let calls = plan.callers().map(|caller| Dependency {
        caller: plan.caller_owner(caller),
        target: plan.owner(caller.call.target),
    });
    Topology { entities, calls: calls.collect() }
}

/// As many as fit the stated limit on time-series rows, and at least one.
fn detailed_count(variants: &[Variant]) -> usize {
    let rows = variants.iter().scan(0, |sum, variant| {
        *sum += variant.plan.duration.0.div_ceil(variant.plan.resolution.0);
        Some(*sum)
    });
    rows.take(MOST_DETAILED).take_while(|rows| *rows <= crate::scenario::MOST_ROWS).count().max(1)
}

/// Each warning once. One that the baseline does not have names the first variant that has it.
pub(crate) fn warnings(variants: &[Variant]) -> Vec<String> {
    const MOST: usize = 20;
    let mut seen = std::collections::HashSet::new();
    let own = variants.iter().enumerate().flat_map(|(index, variant)| {
        variant.warnings.iter().map(move |text| (index, text.clone()))
    });
    let all = own.chain(idle_keys(variants));
    let worded =
        all.filter(|(_, text)| seen.insert(text.clone())).map(|(index, text)| match index {
            0 => text,
            _ => format!("in variant {}, {text}", variants[index].name),
        });
    worded.take(MOST).chain(unequal_times(variants)).collect()
}

fn unequal_times(variants: &[Variant]) -> Option<String> {
    let lengths = variants.iter().map(|variant| variant.plan.duration - variant.plan.warmup);
    let (least, most) = (lengths.clone().min()?, lengths.max()?);
    (least < most).then(|| {
        format!(
            "the variants measure unequal durations, from {least} to {most} after the warm-up: \
             totals such as requests and retries cannot be compared, and peaks and maxima grow \
             with time. Compare rates and shares, or give all the same duration and warmup"
        )
    })
}

/// The results of `variants`, with what the report tells of them.
pub(crate) fn results(variants: &[Variant], found: Vec<results::VariantResults>) -> ResultSet {
    let baseline = variants.first().map(|variant| &variant.plan);
    let mut warnings = warnings(variants);
    if detailed_count(variants) < variants.len() {
        warnings.push(format!(
            "only the first {} variants have time series and instances",
            detailed_count(variants)
        ));
    }
    ResultSet {
        title: baseline.map(|plan| plan.title.clone()).unwrap_or_default(),
        description: baseline.map(|plan| plan.description.clone()).unwrap_or_default(),
        program: env!("CARGO_PKG_VERSION").to_owned(),
        scenario: export::with_copies(variants),
        warnings,
        headline: variants.first().map(|own| own.headline.clone()).unwrap_or_default(),
        variants: found,
        ..ResultSet::default()
    }
}

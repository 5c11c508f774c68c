//! What searches ask of the runner: runs that stop when enough is known, or when the user has had enough.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::runs::{RunSpec, tabulate};
use super::{RunProgress, Runner, empty_results};
use crate::results::{Replication, VariantResults};
use crate::scenario::{Error, Variant, input_bytes};
use crate::sim::{self, Halt};

impl Runner<'_> {
    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// The error by which a search unwinds.
    pub(super) fn go_on(&self) -> Result<(), Error> {
        if self.is_interrupted() { Err(Error::new("interrupted")) } else { Ok(()) }
    }

    /// None if an interruption cut the work short.
    pub(super) fn unless_interrupted<T>(
        &self,
        ended: Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        match ended {
            Err(_) if self.is_interrupted() => Ok(None),
            ended => ended.map(Some),
        }
    }

    /// For what is left to do after an interruption.
    pub(super) fn regardless(&self) -> Self {
        Self { progress: self.progress, ..Self::silent(self.limits) }
    }

    pub(super) fn searched(&self, share: f64) {
        (self.progress)(RunProgress::Searched(share));
    }

    /// Each variant's replications in order, up to the first that settles it. Any that other
    /// threads ran beyond that are dropped. After an interruption it gives what it has.
    pub(super) fn run_until(
        &self,
        variants: &[Variant],
        is_settled: impl Fn(&Variant, &VariantResults) -> bool,
    ) -> Result<Vec<VariantResults>, Error> {
        self.admit(variants, None)?;
        let mut found: Vec<VariantResults> = variants.iter().map(empty_results).collect();
        let (mut open, mut done) = (vec![true; variants.len()], 0);
        while let count @ 1.. = open.iter().filter(|is_open| **is_open).count() {
            let wave = (rayon::current_num_threads().div_ceil(count) as u32).max(done / 8 * 2);
            let jobs = (0..variants.len()).filter(|at| open[*at]).flat_map(|variant| {
                let last = variants[variant].plan.replications.min(done + wave);
                (done + 1..=last).map(move |replication| RunSpec {
                    variant,
                    replication,
                    detailed: false,
                })
            });
            let jobs: Vec<RunSpec> = jobs.collect();
            let Some(runs) = self.unless_interrupted(self.run_all(variants, &jobs))? else { break };
            for (RunSpec { variant: at, replication, .. }, (run, _)) in jobs.into_iter().zip(runs) {
                if open[at] {
                    found[at].replications.push(run);
                    open[at] = replication < variants[at].plan.replications
                        && !is_settled(&variants[at], &found[at]);
                }
            }
            done += wave;
        }
        Ok(found)
    }

    /// One replication, while every other thread may be running another. If it outgrows its share
    /// of the memory, it waits its turn to have all.
    pub(super) fn run_one(&self, variant: &Variant, number: u32) -> Result<Replication, Error> {
        static TURN: Mutex<()> = Mutex::new(());
        let (plan, variants) = (&variant.plan, std::slice::from_ref(variant));
        self.admit(variants, None)?;
        let run = |bytes| {
            let (limits, cancelled) =
                (super::Limits { bytes, ..self.limits }, AtomicBool::new(false));
            sim::run(plan, number, false, &mut self.supervisor(plan, limits, &cancelled, None))
        };
        let spare = self.limits.bytes.saturating_sub(input_bytes(variants));
        let share = spare / rayon::current_num_threads() as u64;
        let ended = match (sim::footprint(plan, false) <= share).then(|| run(share)) {
            None | Some(Err(Halt::Memory(_))) => {
                let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
                run(spare)
            }
            Some(ended) => ended,
        };
        Ok(tabulate(variant, number, ended.map_err(|halt| self.limits.explain(halt, variant))?).0)
    }
}

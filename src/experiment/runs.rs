//! Spreads runs over the threads, as far as memory allows.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Limits, RunProgress, Runner};
use crate::metrics::Detail;
use crate::results::Replication;
use crate::scenario::{Error, Plan, Variant, input_bytes};
use crate::sim::{self, Halt, Note, Observer, Run, Usage};

pub(crate) const PARTS_OF_A_RUN: u64 = 1000;
/// The pace of endless retries is taken over so many of them.
const RETRIES_TO_JUDGE: u64 = 3_000_000;

#[derive(Clone, Copy)]
pub(super) struct RunSpec {
    pub(super) variant: usize,
    pub(super) replication: u32,
    pub(super) detailed: bool,
}

pub(super) type Finished = (Replication, Option<Detail>);

/// Puts the readings into the variant's columns, where a million runs take little room.
pub(super) fn tabulate(variant: &Variant, number: u32, run: Run) -> Finished {
    let Run { readings, recoveries, detail } = run;
    debug_assert_eq!(readings.len(), variant.metrics.len());
    let row = || variant.metrics.iter().map(|it| readings.get(it).copied().unwrap_or_default());
    let values = row().map(|reading| reading.value).collect();
    let cut_off = row().zip(0..).filter(|(it, _)| it.is_cut_off).map(|(_, at)| at).collect();
    let lowest = row().zip(0..).filter_map(|(it, at)| Some((at, it.lowest?))).collect();
    (Replication { number, values, cut_off, lowest, recoveries }, detail)
}

/// Holds one run to its limits, and passes on its progress and its notes.
struct Supervisor<'a> {
    plan: &'a Plan,
    runner: Runner<'a>,
    parts_done: u64,
    /// When that pace was last taken.
    judged: Usage,
    /// Set when another run has failed.
    cancelled: &'a AtomicBool,
    listener: Option<&'a mut dyn FnMut(Note<'_>) -> bool>,
}

impl Observer for Supervisor<'_> {
    fn progress(&mut self, usage: Usage) -> Result<(), Halt> {
        let parts =
            (usage.now.0 as f64 / self.plan.duration.0 as f64 * PARTS_OF_A_RUN as f64) as u64;
        let Runner { limits, progress, interrupted } = self.runner;
        progress(RunProgress::Done(parts - std::mem::replace(&mut self.parts_done, parts)));
        limits.judge(usage)?;
        if usage.endless - self.judged.endless >= RETRIES_TO_JUDGE {
            limits.judge_storm(std::mem::replace(&mut self.judged, usage), usage)?;
        }
        if self.cancelled.load(Relaxed) || interrupted.load(Relaxed) {
            Err(Halt::Stopped)
        } else {
            Ok(())
        }
    }

    fn listens(&self) -> bool {
        self.listener.is_some()
    }

    fn note(&mut self, note: Note<'_>) {
        if self.listener.as_mut().is_some_and(|listener| !listener(note)) {
            self.listener = None;
            self.cancelled.store(true, Relaxed);
        }
    }
}

impl Runner<'_> {
    /// In the order of the jobs.
    pub(super) fn run_all(
        &self,
        variants: &[Variant],
        jobs: &[RunSpec],
    ) -> Result<Vec<Finished>, Error> {
        let footprint = |job: &RunSpec| sim::footprint(&variants[job.variant].plan, job.detailed);
        let largest =
            jobs.chunk_by(|a, b| a.variant == b.variant).map(|own| footprint(&own[0])).max();
        let spare = Limits {
            bytes: self.limits.bytes.saturating_sub(input_bytes(variants)),
            ..self.limits
        };
        let fitting = spare.bytes / largest.unwrap_or(0).max(1);
        let workers = rayon::current_num_threads().min(jobs.len()).min(fitting as usize).max(1);
        let (next, cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
        let run = |job: &RunSpec, limits| {
            let variant = &variants[job.variant];
            let run = sim::run(
                &variant.plan,
                job.replication,
                job.detailed,
                &mut self.supervisor(&variant.plan, limits, &cancelled, None),
            )?;
            Ok(tabulate(variant, job.replication, run))
        };
        let share = Limits { bytes: spare.bytes / workers as u64, ..spare };
        let work = |_| {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let turns = turns.take_while(|turn| *turn < jobs.len() && !cancelled.load(Relaxed));
            let ended = turns.map(|turn| (turn, run(&jobs[turn], share)));
            let ended = ended.inspect(|(_, run)| _ = cancelled.fetch_or(run.is_err(), Relaxed));
            ended.collect::<Vec<_>>()
        };
        (self.progress)(RunProgress::Planned(jobs.len() as u64 * PARTS_OF_A_RUN));
        let mut runs: Vec<Option<Finished>> = jobs.iter().map(|_| None).collect();
        let explained = |job: &RunSpec, halt| self.limits.explain(halt, &variants[job.variant]);
        for (turn, run) in (0..workers).into_par_iter().flat_map_iter(work).collect::<Vec<_>>() {
            match run {
                Ok(run) => runs[turn] = Some(run),
                Err(Halt::Stopped) => {}
                // It may fit when it has the memory to itself, so the rest go one at a time.
                Err(Halt::Memory(_)) if workers > 1 => {}
                Err(halt) => return Err(explained(&jobs[turn], halt)),
            }
        }
        cancelled.store(false, Relaxed);
        let alone = |job| run(job, spare).map_err(|halt| explained(job, halt));
        jobs.iter().zip(runs).map(|(job, run)| run.map_or_else(|| alone(job), Ok)).collect()
    }

    pub(super) fn supervisor<'a>(
        &'a self,
        plan: &'a Plan,
        limits: Limits,
        cancelled: &'a AtomicBool,
        listener: Option<&'a mut dyn FnMut(Note<'_>) -> bool>,
    ) -> impl Observer {
        let (runner, judged) = (Runner { limits, ..*self }, Usage::default());
        Supervisor { plan, runner, parts_done: 0, judged, cancelled, listener }
    }
}

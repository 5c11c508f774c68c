//! Work that waits for a free instance: the jobs of a batch, or ticks in each instance's buffer.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use crate::height::Height;
use crate::metrics::{Gauge, Reading, WorkMetrics};
use crate::scenario::Buffer;
use crate::sim::Cause;
use crate::sim::steps::{Row, Steps};
use crate::time::Time;

/// One cycle's worth of work.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) cause: Cause,
    pub(super) number: u64,
    /// Its cycles that have failed, or that a restart cut off.
    pub(super) tries: u32,
    /// When its tick came. A batch has none.
    pub(super) ticked: Option<Time>,
}

pub(super) struct Jobs {
    batch: Option<Batch>,
    /// By instance, for those that have any.
    buffers: FxHashMap<u32, Waiting>,
    running: FxHashMap<u32, Job>,
    /// In all buffers, and in the fullest.
    waiting: Gauge,
    lengths: Vec<u32>,
    fullest: Gauge,
    /// By row: the jobs left at its end, and those dropped during it.
    series: Vec<(u64, u64)>,
}

#[derive(Default)]
struct Batch {
    size: u64,
    taken: u64,
    returned: VecDeque<Job>,
    /// The instances that found no job.
    idle: BTreeSet<u32>,
    last_end: Time,
    /// How many jobs returned at that instant.
    returns: u64,
}

#[derive(Default)]
struct Waiting {
    ready: VecDeque<Job>,
    /// Until the next tick.
    failed: Vec<Job>,
}

impl Waiting {
    fn len(&self) -> usize {
        self.ready.len() + self.failed.len()
    }
}

/// What becomes of a tick, or of work that failed.
pub(super) enum Fared {
    Runs(Job),
    /// With so many in the buffer now.
    Waits(usize),
    IsDropped,
    Returns,
    Ends,
}

impl Jobs {
    /// Of a batch of so many, or else of buffers.
    pub(super) fn new(batch: Option<u32>, steps: Steps) -> Self {
        let (buffers, running, waiting, lengths, fullest) = Default::default();
        let batch = batch.map(|size| Batch { size: size.into(), ..Batch::default() });
        Self {
            batch,
            buffers,
            running,
            waiting,
            lengths,
            fullest,
            series: vec![(0, 0); steps.rows()],
        }
    }

    /// Changes an instance's buffer, and keeps the counts true.
    fn change<T>(&mut self, instance: u32, act: impl FnOnce(&mut Waiting) -> T) -> T {
        let own = self.buffers.entry(instance).or_default();
        let (was, result, is) = (own.len(), act(own), own.len());
        if is == 0 {
            self.buffers.remove(&instance);
        }
        self.waiting.add(is as i64 - was as i64);
        // How many buffers have each length tells the fullest without a search.
        self.lengths.resize(self.lengths.len().max(is), 0);
        was.checked_sub(1).into_iter().for_each(|place| self.lengths[place] -= 1);
        is.checked_sub(1).into_iter().for_each(|place| self.lengths[place] += 1);
        while self.lengths.pop_if(|count| *count == 0).is_some() {}
        self.fullest.set(self.lengths.len() as u64);
        result
    }

    /// A tick comes. If the instance is free it runs the oldest work that it has.
    pub(super) fn on_tick(
        &mut self,
        instance: u32,
        job: Job,
        is_free: bool,
        buffer: Buffer,
        row: Row,
    ) -> Fared {
        let fared = self.change(instance, |own| {
            own.ready.extend(own.failed.drain(..));
            if !is_free && own.len() >= buffer.size as usize {
                return Fared::IsDropped;
            }
            own.ready.push_back(job);
            own.ready.pop_front_if(|_| is_free).map_or(Fared::Waits(own.len()), Fared::Runs)
        });
        self.note(instance, fared, row)
    }

    fn note(&mut self, instance: u32, fared: Fared, row: Row) -> Fared {
        match fared {
            Fared::Runs(job) => _ = self.running.insert(instance, job),
            Fared::IsDropped => self.series[row.index()].1 += 1,
            _ => {}
        }
        fared
    }

    /// Whether an instance that is free should look for work.
    pub(super) fn may_have_some(&self, instance: u32) -> bool {
        self.batch.is_some() || self.buffers.get(&instance).is_some_and(|own| !own.ready.is_empty())
    }

    pub(super) fn take(&mut self, instance: u32) -> Option<Job> {
        let job = match &mut self.batch {
            Some(batch) if batch.taken < batch.size => {
                batch.taken += 1;
                Some(Job { cause: Cause::Job, number: batch.taken, tries: 0, ticked: None })
            }
            Some(batch) => batch.returned.pop_front().or_else(|| {
                batch.idle.insert(instance);
                None
            }),
            None => self.change(instance, |own| own.ready.pop_front()),
        };
        job.inspect(|job| _ = self.running.insert(instance, *job))
    }

    /// An instance's cycle is over. With `returns_to`, its work is to be tried again.
    pub(super) fn on_end(
        &mut self,
        instance: u32,
        returns_to: Option<Buffer>,
        (now, row): (Time, Row),
    ) -> Fared {
        let job = self.running.remove(&instance);
        let again =
            job.map(|job| Job { tries: job.tries.saturating_add(1), ..job }).zip(returns_to);
        if let Some(batch) = self.batch.as_mut().filter(|_| job.is_some()) {
            let earlier = if batch.last_end == now { batch.returns } else { 0 };
            (batch.last_end, batch.returns) = (now, earlier + u64::from(again.is_some()));
            batch.returned.extend(again.map(|(job, _)| job));
            return again.map_or(Fared::Ends, |_| Fared::Returns);
        }
        let Some((job, buffer)) = again else { return Fared::Ends };
        let fared = self.change(instance, |own| {
            if own.len() >= buffer.size as usize {
                return Fared::IsDropped;
            }
            own.failed.push(job);
            Fared::Waits(own.len())
        });
        self.note(instance, fared, row)
    }

    /// Whether failed jobs come round so often at one instant that time will never advance.
    pub(super) fn spins(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.returns > 1_000_000 + 4 * self.left())
    }

    /// An instance stops. A batch gets its job back, and a buffer is lost unless it is `kept`.
    /// Gives an idle instance that can take the job.
    pub(super) fn stop(
        &mut self,
        instance: u32,
        kept: Option<Buffer>,
        (now, row): (Time, Row),
    ) -> Option<u32> {
        if let Some(batch) = &mut self.batch {
            batch.idle.remove(&instance);
            if let Some(job) = self.running.remove(&instance) {
                batch.returned.push_front(Job { tries: job.tries.saturating_add(1), ..job });
            }
            // It may itself have just been called to take one.
            return batch.returned.front().and_then(|_| batch.idle.pop_first());
        }
        if kept.is_none() {
            self.series[row.index()].1 += self.change(instance, std::mem::take).len() as u64;
        }
        self.on_end(instance, kept.filter(|buffer| buffer.keep_failed), (now, row));
        None
    }

    /// The batch has so many jobs from now on. Gives the instances that had found none.
    pub(super) fn resize(&mut self, size: u32) -> BTreeSet<u32> {
        let Some(batch) = &mut self.batch else { return BTreeSet::new() };
        batch.size = size.into();
        std::mem::take(&mut batch.idle)
    }

    fn left(&self) -> u64 {
        let of_batch = |it: &Batch| it.size.saturating_sub(it.taken) + it.returned.len() as u64;
        self.batch.as_ref().map_or(self.waiting.level(), of_batch) + self.running.len() as u64
    }

    /// How many wait in buffers.
    pub(super) fn backlog(&mut self) -> Height {
        self.waiting.height()
    }

    /// When the ticks came that wait in buffers.
    pub(super) fn waiting_since(&self, counts: impl Fn(u32) -> bool) -> impl Iterator<Item = Time> {
        let buffers = self.buffers.iter().filter(move |(index, _)| counts(**index));
        let all = buffers.flat_map(|(_, own)| own.ready.iter().chain(&own.failed));
        all.filter_map(|job| job.ticked)
    }

    pub(super) fn begin_measuring(&mut self) {
        self.fullest.forget_step();
    }

    pub(super) fn end_step(&mut self, row: Row) {
        self.series[row.index()].0 = self.left();
        self.fullest.end_step(row.is_measured());
    }

    pub(super) fn series(&self) -> &[(u64, u64)] {
        &self.series
    }

    pub(super) fn metrics(&self) -> WorkMetrics {
        let (left, batch) = (self.left(), self.batch.as_ref());
        let finished = batch.filter(|_| left == 0).map(|batch| batch.last_end.elapsed().as_secs());
        WorkMetrics {
            finished_s: Reading::at_least_if(batch.is_some() && left > 0, finished),
            jobs_left: left.into(),
            dropped: self.series[1..].iter().map(|(_, dropped)| dropped).sum::<u64>().into(),
            peak_buffer: self.fullest.peak().into(),
        }
    }

    /// With the empty room of their lines and maps.
    pub(super) fn bytes(&self) -> usize {
        let returned = self.batch.as_ref().map_or(0, |batch| batch.returned.len());
        let jobs =
            self.waiting.level() as usize + returned + self.running.len() + 4 * self.buffers.len();
        2 * jobs * size_of::<Job>()
    }
}

//! What is kept of each instance of a controller, and how fresh its data is.

use rustc_hash::FxHashMap;

use super::editions::{Edition, Editions};
use crate::branch::rarely;
use crate::metrics::Censored;
use crate::scenario::KeptState;
use crate::sim::steps::Steps;
use crate::time::{Span, Time};

#[derive(Clone, Copy)]
pub(super) enum Flag {
    /// It has booted, and its startup wait is over.
    Ready,
    /// A cycle runs, and no other may.
    Busy,
    HasData,
    /// A cycle of it has failed, or was overdue when a restart or the end cut it off.
    Failed,
    Succeeded,
    /// Its stream is open, as far as it knows. For a fallback: the stream that it stands in for.
    Open,
    /// An outage has closed its stream, and the news is on its way.
    Closing,
    /// Its stream was lost, or could not be opened.
    Failing,
}

/// Packed, since there may be fifty million.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed)]
pub(super) struct Instance {
    /// Its last success, or else its first boot.
    pub(super) fresh_at: Time,
    pub(super) longest_gap: Span,
    pub(super) requests: u32,
    pub(super) refused: u32,
    flags: u8,
}

impl Instance {
    pub(super) fn is(&self, flag: Flag) -> bool {
        self.flags & 1 << flag as u8 != 0
    }

    pub(super) fn set(&mut self, flag: Flag, on: bool) {
        self.flags = self.flags & !(1 << flag as u8) | u8::from(on) << flag as u8;
    }

    /// Sets it, or else leaves it as it is.
    pub(super) fn raise(&mut self, flag: Flag, on: bool) {
        self.flags |= u8::from(on) << flag as u8;
    }

    /// Whether a cycle of it can start.
    pub(super) fn is_free(&self) -> bool {
        self.is(Flag::Ready) && !self.is(Flag::Busy)
    }

    pub(super) fn has_booted(&self, now: Time) -> bool {
        self.fresh_at.0 < now.0
    }

    /// Reads both of its ends, which may lie in two cache lines.
    pub(super) fn touch(&self) -> u64 {
        self.fresh_at.0 ^ u64::from(self.flags)
    }
}

/// Measures the gaps between the successes of a controller's instances.
pub(super) struct Freshness {
    steps: Steps,
    /// The least that any edition has.
    stale_after: Span,
    /// By instance, where editions differ: its own, and since when.
    limits: Vec<(Span, Time)>,
    pub(super) first_success: Censored,
    /// By instance, where restarts can lose data: the boot since which it has had none.
    cold_since: FxHashMap<u32, Time>,
    /// By row, how many more are stale at its end than at the end of the row before.
    stale_changes: Vec<i64>,
}

/// The age at which data is stale.
fn limit(Edition { settings, .. }: &Edition) -> Span {
    if settings.schedule.is_stream() {
        Span::ZERO
    } else {
        settings.stale_after.unwrap_or(Span::FOREVER)
    }
}

impl Freshness {
    pub(super) fn new(editions: &Editions, size: u32, steps: Steps) -> Self {
        let stale_after = editions.all().map(limit).min().unwrap_or(Span::FOREVER);
        let rows =
            if steps.are_drawn && stale_after != Span::FOREVER { steps.rows() + 1 } else { 0 };
        let differ = editions.all().any(|edition| limit(edition) != stale_after);
        Self {
            steps,
            stale_after,
            limits: vec![
                (limit(&editions.usual), Time::ZERO);
                if differ { size as usize } else { 0 }
            ],
            first_success: Censored::default(),
            cold_since: FxHashMap::default(),
            stale_changes: vec![0; rows],
        }
    }

    #[inline]
    pub(super) fn succeed(
        &mut self,
        (instance, index): (&mut Instance, u32),
        now: Time,
        boot: impl FnOnce() -> Time,
    ) {
        self.close_gap((instance, index), now, boot);
        instance.fresh_at = now;
        instance.set(Flag::HasData, true);
        instance.set(Flag::Succeeded, true);
    }

    /// At a success, or at the end of the run.
    #[inline]
    pub(super) fn close_gap(
        &mut self,
        (instance, index): (&mut Instance, u32),
        now: Time,
        boot: impl FnOnce() -> Time,
    ) {
        if rarely(instance.is(Flag::Open)) {
            return;
        }
        let since = instance.fresh_at;
        if now >= self.steps.warmup {
            instance.longest_gap = (now - since).max(instance.longest_gap);
        }
        if !instance.is(Flag::HasData) {
            self.close_first_gap(index, boot(), now);
        } else if rarely(now - since > self.stale_after) {
            self.mark_expired(index, since, now);
        }
    }

    #[cold]
    fn close_first_gap(&mut self, index: u32, first_boot: Time, now: Time) {
        let boot = self.cold_since.remove(&index).unwrap_or(first_boot);
        self.mark_stale(boot, now);
        if now >= self.steps.warmup && boot <= now {
            let Censored { ended, running, .. } = &mut self.first_success;
            if now < self.steps.end { ended } else { running }.record(now - boot);
        }
    }

    pub(super) fn stop(
        &mut self,
        (instance, index): (&mut Instance, u32),
        now: Time,
        kept: KeptState,
        boot: Time,
    ) {
        if rarely(instance.is(Flag::Open)) {
            instance.fresh_at = now;
        }
        for flag in [Flag::Ready, Flag::Busy, Flag::Open, Flag::Closing, Flag::Failing] {
            instance.set(flag, false);
        }
        if kept == KeptState::Lose && instance.is(Flag::HasData) {
            self.mark_expired(index, instance.fresh_at, now);
            instance.set(Flag::HasData, false);
            self.cold_since.insert(index, boot);
        } else if let Some(since) = self.cold_since.get_mut(&index).filter(|since| **since > now) {
            *since = boot;
        }
    }

    /// The time so far is judged by the limit that it had.
    pub(super) fn revise(
        &mut self,
        (instance, index): (&Instance, u32),
        edition: &Edition,
        now: Time,
    ) {
        if (index as usize) < self.limits.len() {
            if instance.is(Flag::HasData) && !instance.is(Flag::Open) {
                self.mark_expired(index, instance.fresh_at, now);
            }
            self.limits[index as usize] = (limit(edition), now);
        }
    }

    #[inline(never)]
    fn mark_expired(&mut self, index: u32, fresh_at: Time, now: Time) {
        let (limit, since) =
            self.limits.get(index as usize).copied().unwrap_or((self.stale_after, Time::ZERO));
        self.mark_stale((fresh_at + limit).max(since), now);
    }

    fn mark_stale(&mut self, from: Time, until: Time) {
        if from < until && !self.stale_changes.is_empty() {
            let Self { steps, stale_changes, .. } = self;
            stale_changes[steps.row_at(from).index()] += 1;
            stale_changes
                [if until < steps.end { steps.row_at(until).index() } else { steps.rows() }] -= 1;
        }
    }

    /// At the end of each row; none if nothing can go stale.
    pub(super) fn stale_counts(&self) -> impl Iterator<Item = u64> {
        self.stale_changes.iter().scan(0, |count, change| {
            *count += change;
            Some(*count as u64)
        })
    }
}

//! An instance's latest tick and cycle, from which a new schedule counts.

use super::Start;
use crate::slab::Handle;
use crate::time::{Span, Time};

/// Its times are in nanoseconds, as they may lie before the run.
#[derive(Clone, Copy, Default)]
pub(super) struct Latest {
    /// Without its jitter. A share as jitter is drawn ahead, so this may be still to come.
    pub(super) tick: i64,
    tick_before: i64,
    /// Or the start of a tick that was put off before the latest.
    pub(super) cycle_end: i64,
    put_off: Option<PutOff>,
}

/// A tick whose jitter has been drawn.
#[derive(Clone, Copy)]
pub(super) struct PutOff {
    /// Its point of the grid.
    pub(super) tick: i64,
    pub(super) at: i64,
    pub(super) start: Handle<Start>,
}

impl Latest {
    pub(super) fn at(time: i64) -> Self {
        Self { tick: time, tick_before: time, cycle_end: time, put_off: None }
    }

    /// So long before the run.
    pub(super) fn ago(span: Span) -> Self {
        Self::at(-(span.min(Span::LONGEST).0 as i64))
    }

    pub(super) fn note_tick(&mut self, tick: i64) {
        self.tick_before = std::mem::replace(&mut self.tick, tick);
    }

    /// Between its last two ticks, which a change can bring closer than an interval.
    pub(super) fn gap(&self) -> Option<Span> {
        (self.tick > self.tick_before).then(|| Span(self.tick.abs_diff(self.tick_before)))
    }

    pub(super) fn note_cycle(&mut self, until: Time) {
        self.cycle_end = self.cycle_end.max(until.0 as i64);
    }

    pub(super) fn note_put_off(&mut self, tick: PutOff) {
        self.cycle_end = self.sleeps_from();
        self.put_off = Some(tick);
    }

    /// A tick that is put off counts as a cycle.
    pub(super) fn sleeps_from(&self) -> i64 {
        self.put_off.map_or(self.cycle_end, |tick| self.cycle_end.max(tick.at))
    }

    /// What a ticker of that interval counts from: the last tick that has come, or whose point has.
    pub(super) fn ticks_from(&self, interval: Span, now: Time) -> i64 {
        match self.put_off.filter(|it| it.tick == self.tick && it.tick > now.0 as i64) {
            Some(ahead) if ahead.at >= now.0 as i64 => self.tick_before,
            Some(early) => self.tick.min(early.at + interval.0 as i64),
            None => self.tick,
        }
    }

    /// Forgets the tick that was drawn ahead if neither its point nor its time has come, and gives its start.
    pub(super) fn take_ahead(&mut self, now: Time) -> Option<Handle<Start>> {
        let ahead = self.put_off.take_if(|it| it.tick > now.0 as i64 && it.at >= now.0 as i64)?;
        self.tick = if self.tick == ahead.tick { self.tick_before } else { self.tick };
        Some(ahead.start)
    }
}

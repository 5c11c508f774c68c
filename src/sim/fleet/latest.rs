//! An instance's latest tick and cycle, from which a new schedule counts.

use super::Start;
use crate::slab::Handle;
use crate::time::{Span, Time};

/// Its times are in nanoseconds, as they may lie before the run.
#[derive(Clone, Copy, Default)]
pub(super) struct Latest {
    /// Without its jitter. A share as jitter is drawn ahead, so this may be still to come.
    pub(super) tick: i64,
    /// Or the start of a tick that was put off before the latest.
    pub(super) cycle_end: i64,
    put_off: Option<PutOff>,
    /// Of the latest tick on a grid.
    number: Option<u64>,
}

/// A tick whose jitter has been drawn.
#[derive(Clone, Copy)]
pub(super) struct PutOff {
    /// Its point of the grid.
    pub(super) tick: i64,
    pub(super) at: Time,
    pub(super) start: Handle<Start>,
}

impl Latest {
    pub(super) fn at(time: i64) -> Self {
        Self { tick: time, cycle_end: time, ..Self::default() }
    }

    /// So long before the run.
    pub(super) fn ago(span: Span) -> Self {
        Self::at(-(span.min(Span::LONGEST).0 as i64))
    }

    /// Gives the number for its draws. A new phase can put two ticks in one interval, which would share it.
    pub(super) fn note_tick(&mut self, tick: i64, number: u64) -> u64 {
        const APART: u64 = 1 << 60;
        self.tick = tick;
        if self.number.replace(number) == Some(number) { APART | tick as u64 } else { number }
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
        self.put_off.map_or(self.cycle_end, |tick| self.cycle_end.max(tick.at.0 as i64))
    }

    /// Forgets the tick that was drawn ahead on a grid, if neither its point nor its time has come.
    pub(super) fn take_ahead(&mut self, interval: Span, now: Time) -> Option<Handle<Start>> {
        let ahead = self.put_off.take_if(|it| it.tick > now.0 as i64 && it.at >= now)?;
        if self.tick == ahead.tick {
            (self.tick, self.number) = (ahead.tick - interval.0 as i64, None);
        }
        Some(ahead.start)
    }
}

//! Schedules that belong to a whole fleet: Poisson processes and replays.

use super::schedule::Ticks;
use crate::random::Key;
use crate::scenario::{Controller, Plan, Schedule};
use crate::sim::Cause;
use crate::sim::agenda::AHEAD;
use crate::sim::chance::For;
use crate::time::{Epoch, Span, Time};

/// The processes that add up to a Poisson schedule. A replay has only the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Flow {
    Usual,
    /// A process of its own, so that it moves none of the other ticks.
    Surge,
    /// What jitter carries into the run from before it.
    Carried,
}

pub(super) struct Processes {
    start: Epoch,
    size: u32,
    /// Ticks a second.
    rate: f64,
    surge: f64,
    /// By [`Flow`].
    flows: [Process; 3],
    /// When the latest cycle that has been dealt starts.
    latest: Time,
}

#[derive(Default)]
struct Process {
    key: Key,
    /// Made together, so that none waits for another: those of the tick of that number and after.
    drawn: (u64, Vec<Drawn>),
    /// Of the tick that is due.
    number: u64,
    due: Time,
    /// The part of a nanosecond that `due` leaves out, so that no rate is rounded.
    fraction: f64,
    instance: u32,
    /// Decides whether it outlives a surge whose factor is below 1.
    luck: f64,
}

/// What is random about a tick.
#[derive(Clone, Copy)]
struct Drawn {
    /// Since the one before, at one tick a second.
    gap: f64,
    instance: u32,
    luck: f64,
}

impl Process {
    #[inline]
    fn draw(&mut self, size: u32) -> Drawn {
        let (first, all) = &mut self.drawn;
        if self.number - *first >= all.len() as u64 {
            let draw = |number| {
                let mut draws = self.key.with(number).draws();
                let gap = draws.exponential() * 1e9;
                Drawn { gap, instance: draws.below(size.into()) as u32, luck: draws.unit() }
            };
            *first = self.number;
            all.clear();
            all.extend((self.number..).take(AHEAD).map(draw));
        }
        all[(self.number - *first) as usize]
    }
}

/// A tick that is dealt to an instance.
pub(super) struct Dealt {
    pub(super) instance: u32,
    pub(super) number: u64,
    pub(super) delay: Span,
}

impl Processes {
    pub(super) fn new(plan: &Plan, settings: &Controller, key: Key) -> Self {
        let process = |purpose: For| Process { key: purpose.of(key), ..Process::default() };
        let mut flows = [For::Arrival, For::Surge, For::Carried].map(process);
        let size = plan.fleets[settings.fleet].size;
        let rows = settings.log.as_ref().map(|log| log.rows_within(plan.start, plan.duration));
        flows[Flow::Usual as usize].number = rows.map_or(0, |rows| rows.start as u64);
        Self {
            start: plan.start,
            size,
            rate: settings.schedule.tick_rate(size),
            surge: 1.0,
            flows,
            latest: Time::ZERO,
        }
    }

    /// The row of a log that a cycle of this number replays.
    pub(super) fn log_row(number: u64) -> u32 {
        (number / 2) as u32
    }

    /// The tick of the surge that was due is void.
    pub(super) fn set_surge(&mut self, factor: f64) {
        self.surge = factor;
        self.flows[Flow::Surge as usize].number += 1;
    }

    /// Draws a flow's next tick, and gives when it is due.
    #[inline]
    pub(super) fn plan(&mut self, flow: Flow, settings: &Controller, now: Time) -> Time {
        let process = &mut self.flows[flow as usize];
        let factor = match flow {
            Flow::Usual => 1.0,
            Flow::Surge => self.surge - 1.0,
            Flow::Carried => f64::from(now.elapsed() < settings.tick_jitter),
        };
        process.due = Time::NEVER;
        if let Some(log) = settings.log.as_ref().filter(|_| flow == Flow::Usual) {
            let row = process.number as usize;
            if let Some(time) = log.time(row, self.start) {
                (process.due, process.instance) = (time, log.instance(row, self.size));
            }
        } else if matches!(settings.schedule, Schedule::Poisson { .. }) && factor > 0.0 {
            let Drawn { gap, instance, luck } = process.draw(self.size);
            let gap = process.fraction + gap / (self.rate * factor);
            let whole = Span(gap as u64);
            (process.due, process.fraction) = (now + whole, (gap - whole.0 as f64).min(1.0));
            (process.instance, process.luck) = (instance, luck);
        }
        process.due
    }

    pub(super) fn has_rows_left(&self, end: Time) -> bool {
        self.latest >= end || self.flows[Flow::Usual as usize].due != Time::NEVER
    }

    pub(super) fn is_due(&self, flow: Flow, now: Time) -> bool {
        self.flows[flow as usize].due == now
    }

    /// Takes the tick that is due. None if it is thinned out.
    #[inline]
    pub(super) fn take(
        &mut self,
        flow: Flow,
        settings: &Controller,
        ticks: &Ticks,
        now: Time,
    ) -> Option<Dealt> {
        let Process { number: own, instance, luck, .. } = self.flows[flow as usize];
        self.flows[flow as usize].number += 1;
        let number =
            if flow == Flow::Carried { u64::MAX / 16 - own } else { 2 * own + flow as u64 };
        let scatter = match settings.schedule {
            Schedule::Replay { time_spread } => {
                For::Scatter.of(ticks.key).with(own).within(time_spread)
            }
            _ => Span::ZERO,
        };
        let delay = scatter + ticks.jitter(instance, Cause::Arrival, number);
        // One that ticked before the run lands now only if its jitter is long enough.
        let delay = match flow {
            Flow::Carried => (delay > now.elapsed()).then_some(Span::ZERO)?,
            Flow::Usual | Flow::Surge => delay,
        };
        self.latest = self.latest.max(now + delay);
        (luck < self.surge).then_some(Dealt { instance, number, delay })
    }
}

//! Schedules that belong to a whole fleet: Poisson processes and replays.

use super::Start;
use crate::scenario::Schedule;
use crate::sim::call::Member;
use crate::sim::chance::For;
use crate::sim::{Cause, Event, World};
use crate::time::{Span, Time};

/// The processes that add up to a Poisson schedule. A replay has only the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Flow {
    Usual,
    Surge,
    /// What jitter carries into the run from before it.
    Carried,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Process {
    /// Of the arrival that is due.
    number: u64,
    due: Time,
    /// The part of a nanosecond that `due` leaves out, so that no rate is rounded.
    fraction: f64,
    instance: u32,
    /// Decides whether it outlives a surge whose factor is below 1.
    luck: f64,
}

impl World<'_> {
    pub(super) fn open_arrivals(&mut self, controller: u16) {
        let state = &mut self.controllers[usize::from(controller)];
        if let Some(log) = &state.spec.log {
            state.processes[0].number =
                log.rows_within(self.model.start, self.model.duration).start as u64;
        }
        self.plan_arrival(controller, Flow::Usual);
        self.plan_arrival(controller, Flow::Carried);
    }

    /// A surge is a process of its own, so that it moves none of the other arrivals.
    pub(in crate::sim) fn set_surge(&mut self, controller: usize, factor: f64) {
        self.controllers[controller].surge = factor;
        self.controllers[controller].processes[Flow::Surge as usize].number += 1;
        self.plan_arrival(controller as u16, Flow::Surge);
    }

    fn plan_arrival(&mut self, controller: u16, flow: Flow) {
        let state = &mut self.controllers[usize::from(controller)];
        let size = self.model.fleets[state.spec.fleet].size;
        let process = &mut state.processes[flow as usize];
        process.due = Time::NEVER;
        if let Some(log) = state.spec.log.as_ref().filter(|_| flow == Flow::Usual) {
            let row = process.number as usize;
            let Some(time) = log.time(row, self.model.start) else { return };
            (process.due, process.instance) = (time, log.instance(row, size));
        } else if let Schedule::Poisson { .. } = state.spec.schedule {
            let (purpose, factor) = match flow {
                Flow::Usual => (For::Arrival, 1.0),
                Flow::Surge => (For::Surge, state.surge - 1.0),
                Flow::Carried => {
                    (For::Carried, f64::from(self.now.elapsed() < state.spec.tick_jitter))
                }
            };
            if factor <= 0.0 {
                return;
            }
            let mut draws = purpose.of(state.key).with(process.number).draws();
            let rate = state.spec.schedule.tick_rate(size) * factor;
            let gap = process.fraction + draws.exponential() * 1e9 / rate;
            let whole = Span(gap as u64);
            (process.due, process.fraction) = (self.now + whole, (gap - whole.0 as f64).min(1.0));
            (process.instance, process.luck) = (draws.below(size.into()) as u32, draws.unit());
        }
        self.agenda.schedule(process.due, Event::Arrival { controller, flow });
    }

    pub(in crate::sim) fn deal_arrival(&mut self, controller: u16, flow: Flow) {
        let state = &mut self.controllers[usize::from(controller)];
        let Process { number, due, instance, luck, .. } = state.processes[flow as usize];
        if due != self.now {
            return;
        }
        state.processes[flow as usize].number += 1;
        if luck < state.surge {
            let who = Member { caller: controller, index: instance };
            let number_of_all = match flow {
                Flow::Carried => u64::MAX / 16 - number,
                _ => 2 * number + flow as u64,
            };
            let start = Start { who, cause: Cause::Arrival, number: number_of_all, life: 0 };
            let scatter = match state.spec.schedule {
                Schedule::Replay { time_spread } => {
                    For::Scatter.of(state.key).with(number).within(time_spread)
                }
                _ => Span::ZERO,
            };
            let delay = scatter + state.tick_jitter(start);
            if flow != Flow::Carried {
                self.defer(start, delay);
            } else if delay > self.now.elapsed() {
                self.start(start);
            }
        }
        self.plan_arrival(controller, flow);
    }
}

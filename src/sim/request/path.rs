//! The delays that a request meets on its way to a target, there, and on its way home.

use std::ops::Range;

use super::{Number, Request, key};
use crate::pacing::Outgoing;
use crate::random::{Delay, Key};
use crate::scenario::{Plan, Target};
use crate::sim::agenda::AHEAD;
use crate::sim::chance::For;
use crate::time::Span;

const FIRST: Number = (1, 0, 0, 0);

/// The way to a target: its delays, which are drawn for each request.
#[derive(Clone)]
pub(in crate::sim) struct Path {
    pub(in crate::sim) target: Target,
    pub(super) network: Delay,
    /// A broker takes no time to accept a message.
    service_time: Delay,
    /// Those of every request, if there is nothing to draw.
    fixed: Option<Delays>,
    drawn: Drawn,
    /// Whether the target calls another.
    pub(in crate::sim) leads_on: bool,
    /// Whether the target hears of it when a caller gives up.
    pub(in crate::sim) aborts: bool,
}

/// The delays of one request. They are drawn together, so that the processor can overlap them.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Delays {
    pub(in crate::sim) way_out: Span,
    pub(super) service: Span,
    pub(super) way_home: Span,
}

/// The delays of the first requests of cycles that have yet to begin.
#[derive(Clone, Default)]
struct Drawn {
    /// The places in the rest that are still to be used.
    left: Range<usize>,
    cycles: [Key; AHEAD],
    way_out: [Span; AHEAD],
    service: [Span; AHEAD],
    way_home: [Span; AHEAD],
}

impl Path {
    pub(in crate::sim) fn new(plan: &Plan, target: Target) -> Self {
        let (network, service_time) = match target {
            Target::Source(id) => {
                (&plan.sources[id].network, plan.sources[id].service_time.clone())
            }
            Target::Queue(id) => (&plan.queues[id].network, Delay::default()),
        };
        let leads_on = plan.calls_of(target).next().is_some();
        let fixed = match (network, &service_time) {
            (&Delay::Constant { value: way }, &Delay::Constant { value: service }) => {
                Some(Delays { way_out: way, service, way_home: way })
            }
            _ => None,
        };
        Self {
            target,
            network: network.clone(),
            service_time,
            fixed,
            drawn: Drawn::default(),
            leads_on,
            aborts: matches!(target, Target::Source(id) if plan.sources[id].abort),
        }
    }

    /// To a real server, which has its own delays and sees a connection close.
    #[cfg(feature = "drive")]
    pub(in crate::sim) fn direct(plan: &Plan, target: Target) -> Self {
        let fixed = Some(Delays { way_out: Span::ZERO, service: Span::ZERO, way_home: Span::ZERO });
        Self {
            network: Delay::default(),
            fixed,
            leads_on: false,
            aborts: true,
            ..Self::new(plan, target)
        }
    }

    /// Of a request of the cycle that has this key.
    #[inline]
    pub(in crate::sim) fn delays(&mut self, cycle: Key, request: &Outgoing) -> Delays {
        let Outgoing { attempt, backup, connect_try, index, .. } = *request;
        let number = (attempt, backup, connect_try, index);
        if let Some(fixed) = self.fixed {
            return fixed;
        }
        let Drawn { left, cycles, way_out, service, way_home } = &mut self.drawn;
        let next = left.start % AHEAD;
        if number != FIRST || left.start == left.end || cycles[next] != cycle {
            std::hint::cold_path();
            // Field by field, so that the other two ways leave theirs in registers.
            return Delays { ..self.draw(cycle, number) };
        }
        left.start += 1;
        Delays { way_out: way_out[next], service: service[next], way_home: way_home[next] }
    }

    /// Draws for the cycles that will begin next, all together, so that no draw waits for another.
    #[inline(never)]
    pub(in crate::sim) fn draw_ahead(&mut self, upcoming: impl Iterator<Item = Key>) {
        if self.fixed.is_some() {
            return;
        }
        let Drawn { left, cycles, way_out, service, way_home } = &mut self.drawn;
        *left = 0..cycles.iter_mut().zip(upcoming).map(|(own, cycle)| *own = cycle).count();
        let mut keys = *cycles;
        keys[..left.end].iter_mut().for_each(|cycle| *cycle = key(*cycle, FIRST));
        let keys = |purpose: For| keys[..left.end].iter().map(move |key| purpose.of(*key));
        self.network.draw_all(keys(For::Outward), way_out);
        self.service_time.draw_all(keys(For::Service), service);
        self.network.draw_all(keys(For::Homeward), way_home);
    }

    #[inline(never)]
    fn draw(&self, cycle: Key, number: Number) -> Delays {
        let key = key(cycle, number);
        Delays {
            way_out: self.network.draw(|| For::Outward.of(key)),
            service: self.service_time.draw(|| For::Service.of(key)),
            way_home: self.network.draw(|| For::Homeward.of(key)),
        }
    }

    /// The delays that a request still has before it are those of this path.
    pub(in crate::sim) fn take_over(&self, request: &mut Request) {
        let Delays { service, way_home, .. } = self.draw(request.cycle_key, request.number());
        (request.service_time, request.way_home) = (service, way_home);
    }
}

//! The order of events that share an instant. What ends goes before what begins; ticks and
//! arrivals go by a keyed draw, so that no instance always wins; the rest keep their order.

use super::agenda::Entry;
use super::call::{Call, Calls, Request};
use super::chance::For;
use super::controller::{self, ControllerState, Start};
use super::queue::QueueState;
use super::store::Store;
use super::{Event, World};
use crate::random::Key;
use crate::time::Time;

#[derive(Clone, Copy)]
enum Class {
    Restart,
    Timeout,
    LeaseEnd,
    ServiceEnd,
    JobEnd,
    Poll,
    Reply,
    Autoscale,
    StreamLost,
    Publish,
    Health,
    Tick,
    Start,
    Arrival,
}

fn rank(class: Class, order: u64) -> u64 {
    (class as u64) << 60 | order & (u64::MAX >> 4)
}

fn draw(key: Key, now: Time) -> u64 {
    For::Tie.of(key).with(now.0).bits()
}

struct Ties<'a, 'm> {
    controllers: &'a [ControllerState<'m>],
    starts: &'a Store<Start>,
    calls: &'a Calls,
    requests: &'a Store<Request>,
    queues: &'a [QueueState<'m>],
}

impl Ties<'_, '_> {
    fn in_log_order(&self, controller: usize, row: u64, now: Time) -> u64 {
        draw(self.controllers[controller].key, now) << 36 | row
    }

    fn of_arrival(&self, request: &Request, now: Time) -> u64 {
        let call: &Call = &self.calls[request.call];
        match call.log_row.filter(|_| !request.is_repeat()) {
            Some(row) => self.in_log_order(call.who.caller(), row, now),
            None => draw(request.key, now),
        }
    }

    fn rank(&self, (now, event): Entry<Event>) -> u64 {
        let of_instance = |controller: u16, index: u32| {
            draw(self.controllers[usize::from(controller)].key.with(index.into()), now)
        };
        match event {
            Event::Restart { event, instance } => {
                rank(Class::Restart, u64::from(event) << 32 | u64::from(instance))
            }
            Event::Expire(id) => rank(Class::Timeout, draw(self.requests[id].key, now)),
            Event::Return { queue, message } => rank(
                Class::LeaseEnd,
                self.queues[usize::from(queue)].messages[message].place.ticket,
            ),
            Event::Proceed(id) => rank(Class::ServiceEnd, self.requests[id].serial),
            Event::Consumer { queue, consumer } => {
                match self.queues[usize::from(queue)].ticket_in_service(consumer) {
                    Some(ticket) => {
                        rank(Class::JobEnd, ticket << 20 | u64::from(consumer) & 0xF_FFFF)
                    }
                    None => rank(Class::Poll, u64::from(queue) << 32 | u64::from(consumer)),
                }
            }
            Event::Reply(id) => rank(Class::Reply, self.requests[id].serial),
            Event::Autoscale { queue } => rank(Class::Autoscale, queue.into()),
            Event::StreamLost(controller, index) => {
                rank(Class::StreamLost, of_instance(controller, index))
            }
            Event::Publish { stream } => rank(Class::Publish, stream.into()),
            Event::CheckHealth { source } => rank(Class::Health, source.into()),
            Event::Wake(controller, index) => rank(Class::Tick, of_instance(controller, index)),
            Event::Arrival { controller, flow } => {
                rank(Class::Start, of_instance(controller, u32::MAX - flow as u32))
            }
            Event::Start(id) => {
                let start = self.starts[id];
                let state = &self.controllers[start.who.caller()];
                let order = match state.log_row(start) {
                    Some(row) => self.in_log_order(start.who.caller(), row, now),
                    None => draw(state.keys(start).0, now),
                };
                rank(Class::Start, order)
            }
            Event::Timer(id) => rank(Class::Start, draw(self.calls[id].key, now)),
            Event::ReachSource(_, id) | Event::ReachQueue(_, id) => {
                rank(Class::Arrival, self.of_arrival(&self.requests[id], now))
            }
        }
    }
}

impl World<'_> {
    #[inline(always)]
    pub(super) fn next_event(&mut self, limit: Time) -> Option<Entry<Event>> {
        let Self { controllers, starts, calls, requests, queues, agenda, .. } = self;
        let ties = Ties { controllers, starts, calls, requests, queues };
        loop {
            let upcoming = |batch: &[_]| controller::read_ahead(ties.controllers, batch);
            let (entry, rank) = agenda.pop(limit, upcoming, |entry| ties.rank(entry))?;
            // A timer whose item has made way for another must not fire for that one, out of turn.
            let is_timer = matches!(
                entry.1,
                Event::Timer(_) | Event::Expire(_) | Event::Proceed(_) | Event::Return { .. }
            );
            if rank.is_none_or(|rank| !is_timer || rank == ties.rank(entry)) {
                return Some(entry);
            }
        }
    }
}

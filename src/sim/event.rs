//! What can be in the agenda, and the order of events that share an instant.

use super::chance::For;
use super::fleet::{Flow, Start};
use super::queue::Message;
use super::request::{Request, Sender};
use super::world::Actors;
use crate::ids::{CallerId, ControllerId, EventId, Id, QueueId, SourceId};
use crate::pacing::CycleId;
use crate::prefetch::read_ahead;
use crate::random::Key;
use crate::slab::Tag;
use crate::time::Time;

/// Eight bytes, since an idle instance costs little more than its entry in the agenda. Timers are
/// never removed: one that fires checks that its item is still due.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// A change reaches an instance, or is undone.
    Revise(ControllerId, u32),
    Restart(EventId, u32),
    /// A request times out, or its cancellation reaches the source.
    Timeout(Tag<Request>),
    /// A message's lease, or its delay after a failure, ends.
    Return(QueueId, Tag<Message>),
    /// A request's hold, its time in the backlog, or its service ends.
    ServiceEnd(Tag<Request>),
    /// A consumer ends its service, has started, or polls.
    Consumer(QueueId, u32),
    Reply(Tag<Request>),
    /// A cancellation has freed a worker of a node. The next in line waits for all those of that instant.
    Turn(SourceId, u32),
    Autoscale(QueueId),
    /// A message that waits has aged enough to preempt another.
    Outranks(QueueId),
    /// A source's autoscaler looks, or nodes that it ordered have started.
    ScaleNodes(SourceId),
    StreamLost(ControllerId, u32),
    Publish(ControllerId),
    CheckHealth(SourceId),
    /// An instance looks for a job in its batch or its buffer.
    Free(ControllerId, u32),
    /// An instance's startup wait ends, or it ticks.
    Tick(ControllerId, u32),
    /// The next tick of a Poisson process or a replay.
    FleetTick(ControllerId, Flow),
    /// A cycle that was deferred starts.
    Start(Tag<Start>),
    /// A retry, a backup or a request that was held is due.
    Timer(CallerId, Tag<CycleId>),
    Arrival(Tag<Request>),
}

const _: () = assert!(size_of::<Event>() == 8);

/// At one instant, what ends goes before what begins.
#[derive(Clone, Copy)]
enum Class {
    /// Changes, and then restarts.
    Scenario,
    Timeout,
    LeaseEnd,
    ServiceEnd,
    JobEnd,
    Poll,
    Reply,
    Turn,
    Autoscale,
    StreamLost,
    Publish,
    Health,
    Free,
    Tick,
    Start,
    Arrival,
}

impl Event {
    /// Its place among the events of its instant, lowest first. Ticks, retries and arrivals go by a
    /// keyed draw, so that no instance always wins. The rest keep the order in which they came.
    pub(super) fn rank(self, now: Time, actors: &Actors) -> u64 {
        // An event whose item is gone does nothing, whenever it comes.
        let (class, order) = self.order(now, actors).unwrap_or((Class::Scenario, 0));
        (class as u64) << 60 | order & (u64::MAX >> 4)
    }

    /// Of the items of events that are about to come, unless few enough are under way to stay in the cache.
    pub(super) fn read_ahead(events: impl Iterator<Item = Self>, actors: &Actors) {
        if actors.outgrow_the_cache() {
            read_ahead(events.filter_map(|event| event.touch(actors)));
        }
    }

    fn touch(self, Actors { fleets, callers, requests, .. }: &Actors) -> Option<u64> {
        match self {
            Self::Tick(controller, index) => Some(fleets.touch(controller, index)),
            Self::Timer(caller, cycle) => callers[caller].touch(cycle, requests),
            Self::Arrival(own) | Self::ServiceEnd(own) | Self::Reply(own) | Self::Timeout(own) => {
                let request = requests.find(own)?;
                let Sender::Cycle { route, member, cycle } = request.sender else { return None };
                let instance = request.controller().map_or(0, |own| fleets.touch(own, member));
                let cycle = callers[route.caller].touch(cycle.tag(), requests).unwrap_or(0);
                Some(request.touch() ^ instance ^ cycle)
            }
            _ => None,
        }
    }

    fn order(self, now: Time, actors: &Actors) -> Option<(Class, u64)> {
        let Actors { fleets, callers, queues, requests, .. } = actors;
        let draw = |key: Key| For::Tie.of(key).with(now.0).bits();
        let of_instance = |controller, index: u32| draw(fleets.key(controller).with(index.into()));
        let in_log_order =
            |controller, row: u32| draw(fleets.key(controller)) << 36 | u64::from(row);
        let pair = |first: usize, second: u32| (first as u64) << 32 | u64::from(second);
        Some(match self {
            Self::Revise(controller, index) => (Class::Scenario, pair(controller.index(), index)),
            Self::Restart(event, index) => (Class::Scenario, 1 << 48 | pair(event.index(), index)),
            Self::Timeout(request) => (Class::Timeout, draw(requests.find(request)?.key())),
            Self::Return(queue, message) => (Class::LeaseEnd, queues[queue].ticket(message)?),
            Self::ServiceEnd(request) => (Class::ServiceEnd, requests.find(request)?.serial),
            Self::Consumer(queue, consumer) => match queues[queue].ticket_in_service(consumer) {
                Some(ticket) => (Class::JobEnd, ticket << 20 | u64::from(consumer) & 0xF_FFFF),
                None => (Class::Poll, pair(queue.index(), consumer)),
            },
            Self::Reply(request) => (Class::Reply, requests.find(request)?.serial),
            Self::Turn(source, node) => (Class::Turn, pair(source.index(), node)),
            Self::Autoscale(queue) => (Class::Autoscale, queue.index() as u64),
            Self::ScaleNodes(source) => (Class::Autoscale, pair(1, source.index() as u32)),
            Self::Outranks(queue) => (Class::Autoscale, pair(2, queue.index() as u32)),
            Self::Free(controller, index) => (Class::Free, of_instance(controller, index)),
            Self::StreamLost(stream, index) => (Class::StreamLost, of_instance(stream, index)),
            Self::Publish(stream) => (Class::Publish, stream.index() as u64),
            Self::CheckHealth(source) => (Class::Health, source.index() as u64),
            Self::Tick(controller, index) => (Class::Tick, of_instance(controller, index)),
            Self::FleetTick(controller, flow) => {
                (Class::Start, of_instance(controller, u32::MAX - flow.number()))
            }
            Self::Start(start) => {
                let (controller, key, log_row) = fleets.deferred(start)?;
                (
                    Class::Start,
                    log_row.map_or_else(|| draw(key), |row| in_log_order(controller, row)),
                )
            }
            Self::Timer(caller, cycle) => (Class::Start, draw(callers[caller].key_of(cycle)?)),
            Self::Arrival(request) => {
                let request = requests.find(request)?;
                let row = request.controller().zip(request.log_row);
                (
                    Class::Arrival,
                    row.map_or_else(|| draw(request.key()), |(own, row)| in_log_order(own, row)),
                )
            }
        })
    }
}

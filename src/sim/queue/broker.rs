//! The broker: it keeps each message until that is completed or a dead letter.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::tally::Tally;
use crate::ids::QueueId;
use crate::random::Key;
use crate::scenario;
use crate::serving::backlog::{Backlog, Place};
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::request::Lineage;
use crate::slab::{Handle, Slab, Tag};
use crate::time::{Span, Time};

pub(super) type MessageHandle = Handle<Message>;

/// What does not change about a message. Consumers that still work on it when the broker is done
/// with it keep it.
pub(super) struct Envelope {
    pub(super) ticket: u64,
    pub(super) accepted: Time,
    /// Its priority's place among the queue's.
    pub(super) class: usize,
    pub(super) is_measured: bool,
    pub(super) key: Key,
    pub(super) lineage: Lineage,
    /// Whether a consumer has finished it, in time or not.
    pub(super) is_finished: Cell<bool>,
}

pub(in crate::sim) struct Message {
    id: MessageHandle,
    envelope: Rc<Envelope>,
    place: Place,
    state: State,
    deliveries: u32,
    /// When its lease, or its delay after a failure, ends.
    due: Time,
    remainder: Option<Remainder>,
}

/// What a preemption left of a delivery.
#[derive(Clone, Copy)]
pub(super) struct Remainder {
    pub(super) service: Span,
    pub(super) lease: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Behind another of its session.
    Blocked,
    Waiting,
    Leased {
        since: Time,
        /// Its consumer has crashed, so it only awaits the end of its lease.
        is_abandoned: bool,
    },
    /// In its delay after a failure.
    Returning,
    /// Before it is accepted, and once it is done with.
    Outside,
}

/// A message as a consumer gets it.
#[derive(Clone)]
pub(super) struct Delivery {
    pub(super) message: MessageHandle,
    pub(super) envelope: Rc<Envelope>,
    /// Which of the message's deliveries it is.
    pub(super) number: u32,
    /// The level to which the message had aged.
    pub(super) level: i64,
}

pub(super) struct Broker {
    id: QueueId,
    messages: Slab<Message>,
    backlog: Backlog<MessageHandle>,
    /// By sender and then in order.
    sessions: BTreeMap<(u64, u64), MessageHandle>,
    pub(super) tally: Tally,
}

impl Broker {
    pub(super) fn new(id: QueueId, tally: Tally) -> Self {
        Self {
            id,
            messages: Slab::default(),
            backlog: Backlog::default(),
            sessions: BTreeMap::new(),
            tally,
        }
    }

    /// A message also has an entry in a tree and in the backlog.
    pub(super) fn bytes(&self) -> usize {
        self.messages.bytes() + (96 + size_of::<Envelope>()) * self.sessions.len()
    }

    pub(super) fn ticket(&self, message: Tag<Message>) -> Option<u64> {
        self.messages.find(message).map(|message| message.place.ticket)
    }

    pub(super) fn first_of_session(&self, sender: u64) -> Option<MessageHandle> {
        self.sessions.range((sender, 0)..=(sender, u64::MAX)).next().map(|(_, id)| *id)
    }

    /// The oldest that waits with this priority: its place, and when it was accepted.
    pub(super) fn first(&self, priority: i32) -> Option<(Place, Time)> {
        self.backlog.first(priority).map(|(place, id)| (place, self.messages[id].envelope.accepted))
    }

    fn set_state(&mut self, id: MessageHandle, state: State, now: Time) {
        let message = &mut self.messages[id];
        // It ages only while it waits.
        if let State::Leased { since, .. } = message.state {
            message.place.since = message.place.since + (now - since);
        }
        let waits = |state| i64::from(matches!(state, State::Blocked | State::Waiting));
        self.tally.count_waiting(message.envelope.class, waits(state) - waits(message.state));
        let returns = |state| {
            i64::from(matches!(state, State::Returning | State::Leased { is_abandoned: true, .. }))
        };
        self.tally.count_returning(returns(state) - returns(message.state));
        (message.state, message.due) = (state, Time::NEVER);
        if state == State::Waiting {
            self.backlog.push(message.place, id);
        }
    }

    pub(super) fn accept(&mut self, envelope: Envelope, settings: &scenario::Queue) {
        let Envelope { ticket, accepted, .. } = envelope;
        let (sender, priority) = (envelope.lineage.origin.number(), envelope.lineage.priority);
        let is_blocked = settings.sessions && self.first_of_session(sender).is_some();
        let (id, _) = self.messages.insert(|id| Message {
            id,
            envelope: Rc::new(envelope),
            place: Place { priority, ticket, since: accepted },
            state: State::Outside,
            deliveries: 0,
            due: Time::NEVER,
            remainder: None,
        });
        self.sessions.insert((sender, ticket), id);
        self.set_state(id, if is_blocked { State::Blocked } else { State::Waiting }, accepted);
    }

    /// Leases out the next message of these priorities. One that was preempted comes with the rest
    /// of its service and its lease, and is no new delivery.
    pub(super) fn lease(
        &mut self,
        priorities: &[i32],
        settings: &scenario::Queue,
        ctx: &Context,
    ) -> Option<(Delivery, Option<Remainder>)> {
        let id = self.backlog.pop(&settings.discipline, ctx.now, |it| priorities.contains(&it))?;
        self.set_state(id, State::Leased { since: ctx.now, is_abandoned: false }, ctx.now);
        let message = &mut self.messages[id];
        let remainder = message.remainder.take();
        if remainder.is_none() {
            message.deliveries += 1;
            self.tally.count_delivery(&message.envelope, message.deliveries == 1, ctx);
        }
        let (envelope, level) =
            (message.envelope.clone(), settings.discipline.level(message.place, ctx.now));
        Some((Delivery { message: id, envelope, number: message.deliveries, level }, remainder))
    }

    /// Whether its lease still holds.
    pub(super) fn holds(&self, delivery: &Delivery) -> bool {
        self.messages.get(delivery.message).is_some_and(|message| {
            matches!(message.state, State::Leased { .. }) && message.deliveries == delivery.number
        })
    }

    pub(super) fn abandon(&mut self, delivery: &Delivery) {
        if self.holds(delivery)
            && let State::Leased { is_abandoned, .. } = &mut self.messages[delivery.message].state
        {
            *is_abandoned = true;
            self.tally.count_returning(1);
        }
    }

    /// The message comes back at that time, unless something happens to it first.
    pub(super) fn set_due(&mut self, id: MessageHandle, due: Time, ctx: &mut Context) {
        self.messages[id].due = due;
        ctx.schedule(due, Event::Return(self.id, id.tag()));
    }

    /// Whether it was due.
    pub(super) fn on_due(
        &mut self,
        message: Tag<Message>,
        settings: &scenario::Queue,
        ctx: &mut Context,
    ) -> bool {
        let due = self.messages.find(message).filter(|it| it.due == ctx.now).map(|it| it.id);
        due.inspect(|id| self.give_back(*id, Span::ZERO, settings, ctx)).is_some()
    }

    /// It waits again in its place, with the `rest` of its delivery to come.
    pub(super) fn suspend(
        &mut self,
        id: MessageHandle,
        rest: Remainder,
        settings: &scenario::Queue,
        now: Time,
    ) {
        self.messages[id].remainder = Some(rest);
        self.wait_again(id, settings, now);
    }

    /// Sessions may have begun since it was delivered.
    fn wait_again(&mut self, id: MessageHandle, settings: &scenario::Queue, now: Time) {
        let is_blocked = settings.sessions && !self.leads_its_session(&self.messages[id]);
        self.set_state(id, if is_blocked { State::Blocked } else { State::Waiting }, now);
    }

    fn leads_its_session(&self, message: &Message) -> bool {
        let first = self.first_of_session(message.envelope.lineage.origin.number());
        first.map(Handle::to_bits) == Some(message.id.to_bits())
    }

    /// Its delivery has failed. It waits again after `delay`, unless that was its last.
    pub(super) fn give_back(
        &mut self,
        id: MessageHandle,
        delay: Span,
        settings: &scenario::Queue,
        ctx: &mut Context,
    ) {
        let message = &self.messages[id];
        if message.deliveries >= settings.max_deliveries {
            self.tally.count_dead_letter(&message.envelope, ctx);
            self.retire(id, settings, ctx.now);
        } else if delay.is_zero() {
            self.wait_again(id, settings, ctx.now);
        } else {
            self.set_state(id, State::Returning, ctx.now);
            self.set_due(id, ctx.now + delay, ctx);
        }
    }

    /// A consumer has done its work. The first to do so completes it, unless it is a dead letter.
    pub(super) fn acknowledge(
        &mut self,
        delivery: &Delivery,
        settings: &scenario::Queue,
        ctx: &Context,
    ) {
        let (id, envelope) = (delivery.message, &*delivery.envelope);
        let was_finished = envelope.is_finished.replace(true);
        let Some(message @ &Message { state, place, .. }) = self.messages.get(id) else {
            return self.tally.count_late_finish(envelope, was_finished);
        };
        let is_out_of_order = !self.leads_its_session(message);
        self.tally.count_completion(envelope, is_out_of_order, ctx);
        if state == State::Waiting {
            self.backlog.remove(place);
        }
        self.retire(id, settings, ctx.now);
    }

    fn retire(&mut self, id: MessageHandle, settings: &scenario::Queue, now: Time) {
        self.set_state(id, State::Outside, now);
        let envelope = &self.messages[id].envelope;
        let sender = envelope.lineage.origin.number();
        self.sessions.remove(&(sender, envelope.ticket));
        self.messages.remove(id);
        let next = settings.sessions.then(|| self.first_of_session(sender)).flatten();
        if let Some(next) = next.filter(|next| self.messages[*next].state == State::Blocked) {
            self.set_state(next, State::Waiting, now);
        }
    }

    /// Those that wait now wait for earlier ones of their session.
    pub(super) fn block(&mut self, now: Time) {
        let behind = self
            .messages
            .iter()
            .filter(|own| own.state == State::Waiting && !self.leads_its_session(own));
        for (id, place) in behind.map(|own| (own.id, own.place)).collect::<Vec<_>>() {
            self.backlog.remove(place);
            self.set_state(id, State::Blocked, now);
        }
    }

    /// Messages no longer wait for earlier ones of their session.
    pub(super) fn unblock(&mut self, now: Time) {
        let blocked = self.messages.iter().filter(|message| message.state == State::Blocked);
        for id in blocked.map(|message| message.id).collect::<Vec<_>>() {
            self.set_state(id, State::Waiting, now);
        }
    }

    /// The run ends.
    pub(super) fn close(&mut self, end: Time) {
        for message in self.messages.iter() {
            self.tally.count_remaining(&message.envelope, message.deliveries > 0, end);
        }
    }
}

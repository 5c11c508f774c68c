//! Queues: the broker accepts messages, and keeps each until it is completed or a dead letter.

mod consumers;
mod delivery;
mod tally;

use std::collections::BTreeMap;

use super::call::{Lineage, Request};
use super::chance::For;
use super::source::outage_answer;
use super::steps::Steps;
use super::store::{Id, Store};
use super::{Event, Fate, World};
use crate::metrics::Gauge;
use crate::outcome::{Hint, Outcome};
use crate::random::Key;
use crate::scenario::{Model, Outage, Queue, Target};
use crate::serving::backlog::{Backlog, Place};
use crate::serving::limit::{FixedWindow, Rule, Verdict};
use crate::time::{Span, Time};
pub(super) use consumers::Consumer;
use consumers::PoolState;
pub(super) use tally::Class;

pub(super) struct QueueState<'m> {
    spec: &'m Queue,
    key: Key,
    outage: Option<&'m Outage>,
    partitions: Vec<<FixedWindow as Rule>::State>,
    pub(super) messages: Store<Message>,
    backlog: Backlog,
    /// The messages that are not done, by sender and then in order.
    sessions: BTreeMap<(u64, u64), Id<Message>>,
    pub(super) pools: Vec<PoolState<'m>>,
    consumers: Vec<Consumer>,
    onward: Option<usize>,
    /// By priority, highest first.
    pub(super) classes: Vec<Class>,
    /// Of all priorities; `waiting` is told to the gauge once an event has had its whole effect.
    waiting: u64,
    pub(super) peak_waiting: Gauge,
    /// At the end of each step.
    pub(super) consumer_counts: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Message {
    pub(super) place: Place,
    pub(super) accepted: Time,
    /// When it was last given to a consumer.
    leased: Time,
    pub(super) class: usize,
    pub(super) measured: bool,
    pub(super) state: State,
    sender: u64,
    key: Key,
    lineage: Lineage,
    pub(super) deliveries: u32,
    /// When its lease, or its delay after a failure, ends.
    due: Time,
    /// The service that a preemption left undone.
    remainder: Option<Span>,
    /// Whether a consumer has finished it, in time or not.
    finished: bool,
    /// Consumers at work on it. It is forgotten when it is done and the last of them is.
    workers: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Behind another of its session.
    Blocked,
    Waiting,
    Leased,
    Returning,
    Done,
}

impl<'m> QueueState<'m> {
    pub(super) fn new(model: &'m Model, index: usize, key: Key, steps: Steps) -> Self {
        let spec = &model.queues[index];
        let (pools, consumers) = PoolState::all(model, index);
        Self {
            spec,
            key: key.named("queue").named(&spec.name),
            outage: None,
            partitions: vec![
                Default::default();
                spec.partition_rate.map_or(0, |_| spec.partitions as usize)
            ],
            messages: Store::new(),
            backlog: Backlog::default(),
            sessions: BTreeMap::new(),
            pools,
            consumers,
            onward: model.caller_of(Target::Queue(index)),
            classes: spec.priorities.iter().map(|priority| Class::new(*priority, steps)).collect(),
            waiting: 0,
            peak_waiting: Gauge::default(),
            consumer_counts: Vec::new(),
        }
    }

    pub(super) fn class_of(&self, priority: i32) -> usize {
        self.spec.priorities.partition_point(|higher| *higher > priority)
    }

    /// A message also has an entry in two trees.
    pub(super) fn bytes(&self) -> usize {
        self.messages.bytes() + 96 * self.sessions.len()
    }

    fn set_state(&mut self, id: Id<Message>, state: State, now: Time) {
        let message = &mut self.messages[id];
        // It ages only while it waits.
        if message.state == State::Leased {
            message.place.since = message.place.since + (now - message.leased);
        }
        message.leased = now;
        let waits = |state| u64::from(matches!(state, State::Blocked | State::Waiting));
        let class = &mut self.classes[message.class];
        class.waiting = class.waiting + waits(state) - waits(message.state);
        self.waiting = self.waiting + waits(state) - waits(message.state);
        (message.state, message.due) = (state, Time::NEVER);
        if state == State::Waiting {
            self.backlog.push(message.place, id.0);
        }
    }

    fn first_of_session(&self, sender: u64) -> Option<Id<Message>> {
        self.sessions.range((sender, 0)..=(sender, u64::MAX)).next().map(|(_, id)| *id)
    }
}

impl<'m> World<'m> {
    /// `sizes` has, for each pool, the size at which a scale event holds it.
    pub(super) fn set_queue_conditions(
        &mut self,
        queue: usize,
        outage: Option<&'m Outage>,
        sizes: impl Iterator<Item = Option<u32>>,
    ) {
        self.queues[queue].outage = outage;
        sizes.enumerate().for_each(|(pool, size)| self.pin_pool(queue, pool, size));
        self.dispatch(queue);
    }

    #[cold]
    pub(super) fn reach_queue(&mut self, queue: usize, id: Id<Request>) {
        self.requests[id].arrive(&mut self.arrivals, self.row);
        let (lineage, row) = (self.lineage_below(id), self.row);
        let sender = self.callers[lineage.origin.caller()].sender(lineage.origin.index);
        let (fate, outcome) = self.judge_message(queue, id, lineage.priority, sender);
        let class = self.queues[queue].class_of(lineage.priority);
        let step = &mut self.queues[queue].classes[class].steps[row.index()];
        step.messages += 1;
        step.rejected += u64::from(fate != Fate::Served);
        let request = &mut self.requests[id];
        if self.calls[request.call].is_cycle() {
            let who = lineage.origin;
            self.controllers[who.caller()].arrive(who.index, request, &self.versions, self.now);
        }
        self.tell_of_request(id, None);
        if fate == Fate::Served {
            let Request { serial, key, .. } = self.requests[id];
            let message = Message {
                place: Place { priority: lineage.priority, ticket: serial, since: self.now },
                accepted: self.now,
                leased: self.now,
                class,
                measured: row.is_measured(),
                state: State::Returning,
                sender,
                key,
                // The producer's cycle ends here, and its deadline and its mark with it.
                lineage: Lineage { deadline: Time::NEVER, marked: false, ..lineage },
                deliveries: 0,
                due: Time::NEVER,
                remainder: None,
                finished: false,
                workers: 0,
            };
            self.accept(queue, message);
        }
        let heard = self.requests[id].reply(outcome, self.now, &mut self.agenda);
        self.answered(id, fate, heard);
    }

    fn judge_message(
        &mut self,
        queue: usize,
        id: Id<Request>,
        priority: i32,
        sender: u64,
    ) -> (Fate, Option<Outcome>) {
        let (state, request, now) = (&mut self.queues[queue], &self.requests[id], self.now);
        if let Some(outage) = state.outage {
            let outcome = outage_answer(outage, request.key);
            return (outcome.map_or(Fate::Unanswered, |_| Fate::Error), outcome);
        }
        let partition =
            (self.calls[request.call].lineage.origin.index % state.spec.partitions) as usize;
        let window = state.spec.partition_rate.map(FixedWindow::by_the_clock);
        if let Some(Verdict::Refuse { boundary }) =
            window.map(|window| window.check(&state.partitions[partition], now, self.model.start))
        {
            return (Fate::Refused, Some(Outcome::refused(Some(Hint::After(boundary - now)))));
        }
        let blocked = || state.spec.sessions && state.first_of_session(sender).is_some();
        if state.waiting >= state.spec.size.into()
            && (blocked() || !state.delivers_at_once(priority))
        {
            return (Fate::Refused, Some(Outcome::refused(None)));
        }
        window.inspect(|window| {
            window.charge(&mut state.partitions[partition], now, self.model.start)
        });
        (Fate::Served, Some(Outcome::SERVED))
    }

    fn accept(&mut self, queue: usize, message: Message) {
        let state = &mut self.queues[queue];
        if state.onward.is_some() {
            self.calls.hold(message.lineage.root);
        }
        let blocked = state.spec.sessions && state.first_of_session(message.sender).is_some();
        let id = state.messages.insert(message);
        state.sessions.insert((message.sender, message.place.ticket), id);
        state.set_state(id, if blocked { State::Blocked } else { State::Waiting }, self.now);
        self.dispatch(queue);
    }

    fn set_due(&mut self, queue: usize, message: Id<Message>, due: Time) {
        self.queues[queue].messages[message].due = due;
        self.agenda.schedule(due, Event::Return { queue: queue as u16, message });
    }

    pub(super) fn message_due(&mut self, queue: usize, id: Id<Message>) {
        if self.queues[queue].messages[id].due == self.now {
            self.give_back(queue, id, Span::ZERO);
            self.dispatch(queue);
        }
    }

    /// Its delivery has failed. It waits again after `delay`, unless that was its last.
    fn give_back(&mut self, queue: usize, id: Id<Message>, delay: Span) {
        let state = &mut self.queues[queue];
        let Message { deliveries, class, measured, .. } = state.messages[id];
        if deliveries >= state.spec.max_deliveries {
            state.classes[class].count_dead_letter(self.row, measured);
            self.retire(queue, id);
        } else if delay.is_zero() {
            state.set_state(id, State::Waiting, self.now);
        } else {
            state.set_state(id, State::Returning, self.now);
            self.set_due(queue, id, self.now + delay);
        }
    }

    /// A consumer has done its work. The first to do so completes it, unless it is a dead letter.
    fn acknowledge(&mut self, queue: usize, id: Id<Message>) {
        let state = &mut self.queues[queue];
        let message = state.messages[id];
        state.messages[id].finished = true;
        if message.state == State::Done {
            state.classes[message.class].duplicates +=
                u64::from(message.finished && message.measured);
            return;
        }
        let overtook = state.first_of_session(message.sender) != Some(id);
        state.classes[message.class].count_completion(&message, overtook, self.now, self.row);
        if message.state == State::Waiting {
            state.backlog.remove(message.place);
        }
        self.retire(queue, id);
    }

    fn retire(&mut self, queue: usize, id: Id<Message>) {
        let state = &mut self.queues[queue];
        let Message { sender, place, .. } = state.messages[id];
        state.set_state(id, State::Done, self.now);
        state.sessions.remove(&(sender, place.ticket));
        if let Some(next) = state.spec.sessions.then(|| state.first_of_session(sender)).flatten() {
            state.set_state(next, State::Waiting, self.now);
        }
        self.forget_if_done(queue, id);
    }

    fn forget_if_done(&mut self, queue: usize, id: Id<Message>) {
        let state = &mut self.queues[queue];
        if let Message { state: State::Done, workers: 0, lineage, .. } = state.messages[id] {
            state.messages.free(id);
            state.messages[id].due = Time::NEVER;
            if state.onward.is_some() {
                self.calls.release(lineage.root);
            }
        }
    }
}

impl Message {
    fn is_poison(&self, spec: &Queue) -> bool {
        For::Poison.of(self.key).chance(spec.poison_rate)
    }
}

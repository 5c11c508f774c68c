//! Which attempts tell whether an event was recovered from.

use crate::metrics::{Recovered, Recovery};
use crate::scenario::{Calling, Effect, Event, Group, Model, Restart, Target};
use crate::time::{Span, Time};

pub(super) struct Watch {
    pub(super) event: usize,
    own: Stretches,
    /// The other events that have an end.
    others: Vec<Stretches>,
    warmup: Time,
    end: Time,
    /// The longest that an attempt took to succeed before the event. One that began less than
    /// this before the watch ends is left out, since it may be slow without being in trouble.
    grace: Span,
    recovery: Recovery,
}

/// The times during which an event goes on.
#[derive(Clone, Copy)]
struct Stretches {
    first: Time,
    length: Span,
    every: Span,
}

impl Stretches {
    fn of(event: &Event) -> Option<Self> {
        let every = event.every.unwrap_or(Span::FOREVER);
        Some(Self { first: Time::ZERO + event.at, length: event.length()?, every })
    }

    fn latest_start(self, time: Time) -> Option<Time> {
        (time >= self.first).then(|| self.first + (time - self.first).floor_to(self.every))
    }

    fn next_start(self, time: Time) -> Time {
        self.latest_start(time).map_or(self.first, |start| start + self.every)
    }

    fn covers(self, time: Time) -> bool {
        self.latest_start(time).is_some_and(|start| time < start + self.length)
    }
}

impl Watch {
    pub(super) fn all(model: &Model) -> Vec<Self> {
        let bounded = || {
            model
                .events
                .iter()
                .enumerate()
                .filter_map(|(index, event)| Some((index, Stretches::of(event)?)))
        };
        let watch = |(event, own)| Self {
            event,
            own,
            others: bounded()
                .filter(|(other, _)| *other != event)
                .map(|(_, other)| other)
                .collect(),
            warmup: Time::ZERO + model.warmup,
            end: Time::ZERO + model.duration,
            grace: Span::ZERO,
            recovery: Recovery::default(),
        };
        bounded().map(watch).collect()
    }

    /// Those at the head of a chain tell how it went for users. A queue begins a new chain, so its
    /// consumers count too where the event changes what it is sent or what it delivers.
    pub(super) fn concerns(&self, model: &Model, caller: Calling<'_>) -> bool {
        let event = &model.events[self.event];
        let is_head = !matches!(caller.group, Group::Server(Target::Source(_)));
        let consumes = |from: Target| {
            is_head && model.chain(from).any(|hop| caller.group == Group::Server(hop))
        };
        match event.effect {
            Effect::Restart(Restart { fleet, .. }) | Effect::Pause { fleet, .. } => {
                let mut own = model.controllers.iter().filter(|own| own.fleet == fleet);
                caller.group == Group::Fleet(fleet) || own.any(|own| consumes(own.policy.target))
            }
            Effect::Surge { controller, .. } => {
                let target = model.controllers[controller].policy.target;
                is_head && caller.policy.target == target || consumes(target)
            }
            _ => {
                let mut chain = model.chain(caller.policy.target);
                let reached = chain
                    .find(|hop| Some(*hop) == event.target() || matches!(hop, Target::Queue(_)));
                is_head && reached == event.target() || event.target().is_some_and(consumes)
            }
        }
    }

    pub(super) fn record(&mut self, began: Time, now: Time, failed: bool) {
        let disturbed = |time| self.others.iter().any(|other| other.covers(time));
        let Some(start) = self.own.latest_start(began) else {
            if now < self.own.first && began >= self.warmup && !disturbed(began) && !disturbed(now)
            {
                self.recovery.record_before(failed);
                self.grace = self.grace.max(if failed { Span::ZERO } else { now - began });
            }
            return;
        };
        let over = start + self.own.length;
        let cuts = self.others.iter().map(|other| other.next_start(over - Span(1)));
        let until = cuts.fold(self.end.min(start + self.own.every), Time::min);
        if began >= over && began + self.grace < until {
            self.recovery.record_after(began - over, failed);
        }
    }

    /// As late as still counts for a stretch that ends `now`.
    pub(super) fn record_just_before(&mut self, now: Time, failed: bool) {
        let time = now - self.grace - Span(1);
        self.record(time, time, failed);
    }

    /// The attempt of a caller that makes one at a time is still unanswered at the end.
    pub(super) fn record_unanswered(&mut self, began: Time, callers: u32) {
        let over = self.own.latest_start(began).map(|start| start + self.own.length);
        if over.is_some_and(|over| began < over && over + self.grace < self.end) {
            self.recovery.record_hung(1.0 / f64::from(callers));
        }
    }

    pub(super) fn judge(&self) -> Recovered {
        self.recovery.judge()
    }
}

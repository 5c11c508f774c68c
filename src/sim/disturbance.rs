//! The scenario's events. Whenever one begins or ends, what it hits is set anew from all that are
//! under way, so overlapping events need no undoing.

use std::collections::BTreeSet;

use super::call::Member;
use super::fleet::Pause;
use super::source::Conditions;
use super::{Event, World};
use crate::random::Key;
use crate::scenario::{self, Effect, Model, Restart, Target};
use crate::time::{Span, Time};

/// At one instant, ends come before beginnings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    End,
    Begin,
}

pub(super) struct Disturbances {
    key: Key,
    turns: BTreeSet<(Time, Turn, usize)>,
    /// In the order in which they began.
    under_way: Vec<usize>,
    /// By event, the servers whose load or answers it can change.
    reaches: Vec<Vec<Target>>,
    /// By event and source: the busiest second from its start to that of the next event that
    /// touches the source.
    pub(super) peaks: Vec<Vec<Option<u64>>>,
}

impl Disturbances {
    pub(super) fn new(model: &Model, key: Key) -> Self {
        let first =
            |(index, event): (usize, &scenario::Event)| (Time::ZERO + event.at, Turn::Begin, index);
        Self {
            key: key.named("event"),
            turns: model.events.iter().enumerate().map(first).collect(),
            under_way: Vec::new(),
            reaches: model.events.iter().map(|event| model.reach(event)).collect(),
            peaks: vec![vec![None; model.sources.len()]; model.events.len()],
        }
    }

    pub(super) fn next(&self) -> Time {
        self.turns.first().map_or(Time::NEVER, |turn| turn.0)
    }
}

impl<'m> World<'m> {
    /// Takes every turn that is due now.
    pub(super) fn disturb(&mut self) {
        let (now, events) = (self.now, &self.model.events);
        let (mut begun, mut changed) = (Vec::new(), Vec::new());
        let Disturbances { turns, under_way, .. } = &mut self.disturbances;
        while let Some(&(_, turn, index)) = turns.first().filter(|turn| turn.0 == now) {
            turns.pop_first();
            under_way.retain(|other| *other != index);
            changed.push(index);
            if turn == Turn::Begin {
                turns.extend(events[index].lasts.map(|lasts| (now + lasts, Turn::End, index)));
                turns.extend(events[index].every.map(|every| (now + every, Turn::Begin, index)));
                under_way.push(index);
                begun.push(index);
            }
        }
        changed.into_iter().for_each(|index| self.refresh(&events[index]));
        begun.iter().for_each(|index| self.strike(*index));
        for source in 0..if begun.is_empty() { 0 } else { self.sources.len() } {
            let reach = |event: &usize| &self.disturbances.reaches[*event];
            if begun.iter().any(|event| self.model.touches(reach(event), Target::Source(source))) {
                self.end_stretches(source);
            }
            begun.iter().for_each(|event| self.sources[source].arrivals.begin_stretch(*event, now));
        }
    }

    pub(super) fn end_stretches(&mut self, source: usize) {
        for (event, peak) in self.sources[source].arrivals.end_stretches() {
            let highest = &mut self.disturbances.peaks[event][source];
            *highest = Some(peak).filter(|_| self.now > self.steps.warmup).max(*highest);
        }
    }

    /// The effects under way on what `event` hits, the latest last.
    fn effects_like(&self, event: &scenario::Event) -> Vec<&'m Effect> {
        let under_way = self.disturbances.under_way.iter().map(|index| &self.model.events[*index]);
        under_way
            .filter(|other| other.target() == event.target())
            .map(|other| &other.effect)
            .collect()
    }

    fn refresh(&mut self, event: &scenario::Event) {
        let effects = self.effects_like(event);
        match (event.target(), &event.effect) {
            (Some(Target::Source(source)), _) => self.refresh_source(source, &effects),
            (Some(Target::Queue(queue)), _) => self.refresh_queue(queue, &effects),
            (None, Effect::Surge { controller, .. }) => {
                let factor = |effect: &&Effect| match effect {
                    Effect::Surge { controller: other, factor } if other == controller => *factor,
                    _ => 1.0,
                };
                self.set_surge(*controller, effects.iter().map(factor).product());
            }
            (None, _) => {}
        }
    }

    fn refresh_source(&mut self, source: usize, effects: &[&'m Effect]) {
        let mut conditions = Conditions::usual(&self.model.sources[source]);
        for effect in effects {
            match effect {
                Effect::Outage(outage) => conditions.outages.push(outage),
                Effect::Slowdown { factor } => conditions.slowdown *= factor,
                Effect::Errors { error_rate } => conditions.error_rate = *error_rate,
                Effect::Scale(scale) => {
                    conditions.nodes = scale.nodes.unwrap_or(conditions.nodes);
                    conditions.workers = scale.workers.unwrap_or(conditions.workers);
                }
                Effect::Surge { .. } | Effect::Restart(_) | Effect::Pause { .. } => {}
            }
        }
        self.set_conditions(source, conditions);
    }

    fn refresh_queue(&mut self, queue: usize, effects: &[&'m Effect]) {
        let outage = effects.iter().rev().find_map(|effect| match effect {
            Effect::Outage(outage) => Some(outage),
            _ => None,
        });
        let size = |pool| {
            effects.iter().rev().find_map(|effect| match effect {
                Effect::Scale(scale) if scale.is_of(pool) => scale.consumers,
                _ => None,
            })
        };
        self.set_queue_conditions(queue, outage, self.model.queues[queue].pools.iter().map(size));
    }

    /// What an event does once, as it begins.
    fn strike(&mut self, index: usize) {
        let event = &self.model.events[index];
        let occurrence = (self.now.elapsed() - event.at).0 / event.every.unwrap_or(Span::FOREVER).0;
        let key = self.disturbances.key.named(&event.name).with(occurrence);
        match (&event.effect, event.target()) {
            (Effect::Outage(_), Some(Target::Source(source))) => self.close_streams(source),
            (Effect::Restart(restart), _) => self.plan_restarts(index, restart, key),
            (&Effect::Pause { fleet, over }, _) => {
                let ends = event.lasts.map_or(Time::NEVER, |lasts| self.now + lasts);
                self.fleets[fleet].pause(self.now, Pause { began: self.now, ends, over, key });
            }
            _ => {}
        }
    }

    /// Selection sampling, so that exactly the share restarts.
    fn plan_restarts(&mut self, event: usize, restart: &Restart, key: Key) {
        let size = self.model.fleets[restart.fleet].size;
        let mut wanted = (f64::from(size) * restart.share).round() as u64;
        for instance in 0..size {
            let mut draws = key.with(instance.into()).draws();
            if draws.below((size - instance).into()) < wanted {
                wanted -= 1;
                let at = self.now + Span(draws.below(restart.over.0));
                self.agenda.schedule(at, Event::Restart { event: event as u16, instance });
            }
        }
    }

    pub(super) fn restart(&mut self, event: usize, instance: u32) {
        let Effect::Restart(restart) = self.model.events[event].effect else { return };
        if self.fleets[restart.fleet].boot(instance) > self.now {
            return;
        }
        let controllers = self.model.controllers.iter().enumerate();
        let own = controllers.filter(|(_, controller)| controller.fleet == restart.fleet);
        let own = own.map(|(controller, _)| Member::new(controller, instance));
        let boot = self.now + restart.down_for;
        own.clone().for_each(|who| self.stop(who, restart.state, boot));
        self.fleets[restart.fleet].reboot(instance, boot, restart.new_names);
        own.for_each(|who| self.boot(who));
    }
}

//! The scenario's events. Whenever one begins or ends, what it hits is set anew from all that are
//! under way, so overlapping events need no undoing.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::Context;
use super::event;
use super::fleet::Pause;
use super::source::Conditions;
use crate::ids::{ControllerId, EventId, FleetId, QueueId, SourceId};
use crate::random::Key;
use crate::scenario::{Effect, Event, Outage, Plan, Restart, Target};
use crate::time::{Span, Time};

/// At one instant, ends come before beginnings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    End,
    Begin,
}

pub(super) struct Disturbances {
    key: Key,
    turns: BTreeSet<(Time, Turn, EventId)>,
    /// In the order in which they began.
    under_way: Vec<EventId>,
}

/// What an actor is to take up.
pub(super) enum Change {
    Source(SourceId, Conditions),
    /// Its outage, and the size at which each pool is held.
    Queue(QueueId, Option<Outage>, Vec<Option<u32>>),
    Surge(ControllerId, f64),
    Pause(FleetId, Pause),
    /// An outage begins, which closes streams.
    Outage(SourceId),
}

impl Disturbances {
    pub(super) fn new(plan: &Plan, key: Key) -> Self {
        let turns =
            plan.events.entries().map(|(id, event)| (Time::ZERO + event.at, Turn::Begin, id));
        Self { key: key.named("event"), turns: turns.collect(), under_way: Vec::new() }
    }

    pub(super) fn next(&self) -> Time {
        self.turns.first().map_or(Time::NEVER, |turn| turn.0)
    }

    /// Takes every turn that is due now. Gives what that changes, and the events that begin.
    pub(super) fn on_due(&mut self, plan: &Plan, ctx: &mut Context) -> (Vec<Change>, Vec<EventId>) {
        let (now, mut turned, mut begun) = (ctx.now, Vec::new(), Vec::new());
        while let Some(&(_, turn, id)) = self.turns.first().filter(|turn| turn.0 == now) {
            self.turns.pop_first();
            self.under_way.retain(|other| *other != id);
            turned.push(id);
            if turn == Turn::Begin {
                self.turns.extend(plan.events[id].lasts.map(|lasts| (now + lasts, Turn::End, id)));
                self.turns
                    .extend(plan.events[id].every.map(|every| (now + every, Turn::Begin, id)));
                self.under_way.push(id);
                begun.push(id);
            }
        }
        let lasting = turned.into_iter().filter_map(|id| self.in_force(plan, &plan.events[id]));
        let once = begun.iter().filter_map(|id| self.begin(plan, *id, ctx));
        (lasting.chain(once).collect(), begun)
    }

    /// For what this event hits, from all the effects on that.
    fn in_force(&self, plan: &Plan, event: &Event) -> Option<Change> {
        let under_way = self.under_way.iter().map(|id| &plan.events[*id]);
        let effects =
            under_way.filter(|other| other.target() == event.target()).map(|it| &it.effect);
        match (event.target(), &event.effect) {
            (Some(Target::Source(id)), _) => Some(Change::Source(
                id,
                effects.fold(Conditions::usual(&plan.sources[id]), affected),
            )),
            (Some(Target::Queue(id)), _) => {
                let outage = effects.clone().rev().find_map(|effect| match effect {
                    Effect::Outage(outage) => Some(outage.clone()),
                    _ => None,
                });
                let size = |pool| {
                    effects.clone().rev().find_map(|effect| match effect {
                        Effect::Scale(scale) if scale.is_of(pool) => scale.consumers,
                        _ => None,
                    })
                };
                Some(Change::Queue(id, outage, plan.queues[id].pools.iter().map(size).collect()))
            }
            (None, &Effect::Surge { controller, .. }) => {
                let factor = |effect: &Effect| match *effect {
                    Effect::Surge { controller: other, factor } if other == controller => factor,
                    _ => 1.0,
                };
                Some(Change::Surge(controller, effects.map(factor).product()))
            }
            (None, _) => None,
        }
    }

    /// What an event does once, as it begins.
    fn begin(&self, plan: &Plan, id: EventId, ctx: &mut Context) -> Option<Change> {
        let (event, now) = (&plan.events[id], ctx.now);
        let occurrence = (now.elapsed() - event.at).0 / event.every.unwrap_or(Span::FOREVER).0;
        let key = self.key.named(&event.name).with(occurrence);
        match (&event.effect, event.target()) {
            (Effect::Outage(_), Some(Target::Source(source))) => Some(Change::Outage(source)),
            (&Effect::Pause { fleet, over }, _) => {
                let ends = event.lasts.map_or(Time::NEVER, |lasts| now + lasts);
                Some(Change::Pause(fleet, Pause { began: now, ends, over, key }))
            }
            (Effect::Restart(restart), _) => {
                for (instance, delay) in restarting(restart, plan.fleets[restart.fleet].size, key) {
                    ctx.schedule(now + delay, event::Event::Restart(id, instance));
                }
                None
            }
            _ => None,
        }
    }
}

/// The plan's settings stay as they are: the source gets a handle to a changed copy.
fn affected(mut conditions: Conditions, effect: &Effect) -> Conditions {
    match effect {
        Effect::Outage(outage) => conditions.outages.push(outage.clone()),
        Effect::Slowdown { factor } => conditions.slowdown *= factor,
        Effect::Errors { error_rate } => {
            Arc::make_mut(&mut conditions.settings).error_rate = *error_rate
        }
        Effect::Scale(scale) => {
            let settings = Arc::make_mut(&mut conditions.settings);
            settings.nodes = scale.nodes.unwrap_or(settings.nodes);
            settings.workers = scale.workers.unwrap_or(settings.workers);
        }
        Effect::Surge { .. } | Effect::Restart(_) | Effect::Pause { .. } => {}
    }
    conditions
}

/// Who restarts, and how much later. By selection sampling, so that it is exactly the share.
fn restarting(restart: &Restart, size: u32, key: Key) -> impl Iterator<Item = (u32, Span)> {
    let mut wanted = (f64::from(size) * restart.share).round() as u64;
    (0..size).filter_map(move |instance| {
        let mut draws = key.with(instance.into()).draws();
        (draws.below((size - instance).into()) < wanted).then(|| {
            wanted -= 1;
            (instance, Span(draws.below(restart.over.0)))
        })
    })
}

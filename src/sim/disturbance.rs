//! The scenario's events. Whenever one begins or ends, what it hits is set anew from all that are
//! under way, so overlapping events need no undoing.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::Context;
use super::event;
use super::fleet::Pause;
use super::rollout::Rollout;
use super::source::Conditions;
use crate::ids::{ControllerId, EventId, FleetId, QueueId, SourceId};
use crate::random::Key;
use crate::scenario::{Effect, Event, Fleet, Outage, Plan, Restart, Stack, Subject, Target};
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
    pub(super) rollout: Rollout,
}

/// What an actor is to take up.
pub(super) enum Change {
    Source(SourceId, Conditions),
    /// The edition of its settings, its outage, and the size at which each pool is held.
    Queue(QueueId, usize, Option<Outage>, Vec<Option<u32>>),
    Surge(ControllerId, f64),
    Pause(FleetId, Pause),
    /// An outage begins, which closes streams.
    Outage(SourceId),
    /// A share of a cache is emptied, by this draw.
    Flush(SourceId, f64, Key),
}

impl Disturbances {
    pub(super) fn new(plan: &Plan, key: Key) -> Self {
        let turns =
            plan.events.entries().map(|(id, event)| (Time::ZERO + event.at, Turn::Begin, id));
        let rollout = Rollout::new(plan, key);
        Self { key: key.named("event"), turns: turns.collect(), under_way: Vec::new(), rollout }
    }

    /// Before the run.
    pub(super) fn leave_out(&mut self, is_left_out: impl Fn(EventId) -> bool) {
        self.turns.retain(|(.., id)| !is_left_out(*id));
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
        let lasting = turned.into_iter().map(|id| &plan.events[id]).flat_map(|event| {
            let servers = event.servers().map(|server| self.in_force(plan, server));
            servers.chain(self.surge(plan, event))
        });
        let once = begun.iter().filter_map(|id| self.begin(plan, *id, ctx));
        (lasting.chain(once).collect(), begun)
    }

    /// From all the changes of a server, and then all the other effects on it.
    fn in_force(&self, plan: &Plan, server: Target) -> Change {
        let (subject, under_way) = (Subject::Server(server), self.under_way.iter().copied());
        let stack: Stack =
            under_way.clone().filter(|id| plan.events[*id].changes(subject)).collect();
        let editions = plan.editions(subject);
        let edition = editions.get_index_of(&stack).unwrap_or(0);
        let own =
            under_way.map(|id| &plan.events[id]).filter(|event| event.target() == Some(server));
        let effects = own.map(|event| &event.effect);
        match server {
            Target::Source(id) => Change::Source(
                id,
                effects.fold(Conditions::usual(&editions[edition].sources[id], edition), affected),
            ),
            Target::Queue(id) => {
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
                Change::Queue(id, edition, outage, plan.queues[id].pools.iter().map(size).collect())
            }
        }
    }

    /// From all the surges of the controller that this event hits, if it is one.
    fn surge(&self, plan: &Plan, event: &Event) -> Option<Change> {
        let Effect::Surge { controller, .. } = event.effect else { return None };
        let factor = |id: &EventId| match plan.events[*id].effect {
            Effect::Surge { controller: other, factor } if other == controller => factor,
            _ => 1.0,
        };
        Some(Change::Surge(controller, self.under_way.iter().map(factor).product()))
    }

    /// What an event does once, as it begins.
    fn begin(&self, plan: &Plan, id: EventId, ctx: &mut Context) -> Option<Change> {
        let (event, now) = (&plan.events[id], ctx.now);
        let occurrence = (now.elapsed() - event.at).0 / event.every.unwrap_or(Span::FOREVER).0;
        let key = self.key.named(&event.name).with(occurrence);
        match (&event.effect, event.target()) {
            (Effect::Outage(_), Some(Target::Source(source))) => Some(Change::Outage(source)),
            (&Effect::Flush { share }, Some(Target::Source(source))) => {
                Some(Change::Flush(source, share, key))
            }
            (&Effect::Pause { fleet, over }, _) => {
                let ends = event.lasts.map_or(Time::NEVER, |lasts| now + lasts);
                Some(Change::Pause(fleet, Pause { began: now, ends, over, key }))
            }
            (Effect::Restart(restart), _) => {
                for (instance, delay) in restarting(restart, &plan.fleets[restart.fleet], key) {
                    ctx.schedule(now + delay, event::Event::Restart(id, instance));
                }
                None
            }
            (Effect::Change(_), _) => {
                self.rollout.begin(plan, id, ctx);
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
            settings.workers = scale.workers.unwrap_or(settings.workers);
            conditions.nodes = scale.nodes.unwrap_or(conditions.nodes);
            conditions.is_pinned |= scale.nodes.is_some();
        }
        Effect::Change(_) | Effect::Publish | Effect::Flush { .. } => {}
        Effect::Surge { .. } | Effect::Restart(_) | Effect::Pause { .. } => {}
    }
    conditions
}

/// Who restarts, and how much later. By selection sampling, so that it is exactly the share.
fn restarting(restart: &Restart, fleet: &Fleet, key: Key) -> impl Iterator<Item = (u32, Span)> {
    let (size, mut wanted) = (fleet.size, u64::from(fleet.count(restart.share)));
    (0..size).filter_map(move |instance| {
        let mut draws = key.with(instance.into()).draws();
        (draws.below((size - instance).into()) < wanted).then(|| {
            wanted -= 1;
            (instance, Span(draws.below(restart.over.0)))
        })
    })
}

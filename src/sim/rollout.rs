//! Which changes are in force for an instance. That follows from the time and keyed draws alone, so
//! changes that meet at one instant need no order.

use super::chance::For;
use super::context::Context;
use super::event::Event;
use crate::ids::{ControllerId, EventId, FleetId, Table};
use crate::random::Key;
use crate::scenario::{Plan, Stack, Subject};
use crate::time::{Span, Time};

pub(super) struct Rollout {
    key: Key,
    /// By instance, a random order in which shares take them; empty where all change together.
    ranks: Table<FleetId, Vec<u32>>,
}

impl Rollout {
    pub(super) fn new(plan: &Plan, key: Key) -> Self {
        let key = key.named("rollout");
        let ranks = plan.fleets.map(|id, fleet| {
            let is_own = |it: &Subject| matches!(*it, Subject::Controller(own) if plan.controllers[own].fleet == id);
            let mut changes = plan.events.iter().filter_map(|event| event.change());
            let is_staged = changes.any(|change| change.share < 1.0 && change.subjects.iter().any(is_own));
            let mut ranks: Vec<u32> = (0..if is_staged { fleet.size } else { 0 }).collect();
            let mut draws = For::Rank.of(key).named(&fleet.name).draws();
            (1..ranks.len()).for_each(|last| ranks.swap(last, draws.below(last as u64 + 1) as usize));
            ranks
        });
        Self { key, ranks }
    }

    /// When the latest occurrence of a change reaches an instance and when it is undone, if it is
    /// among those that it takes.
    fn span(
        &self,
        plan: &Plan,
        id: EventId,
        (fleet, instance): (FleetId, u32),
        now: Time,
    ) -> Option<(Time, Time)> {
        let (event, own) = (&plan.events[id], &plan.fleets[fleet]);
        let (change, start) = event.change().zip(event.latest_start(now))?;
        let rank = self.ranks[fleet].get(instance as usize).copied().unwrap_or(0);
        let key =
            || self.key.named(&event.name).named(&own.name).with(start.0).with(instance.into());
        let from = if change.over.is_zero() { start } else { start + key().within(change.over) };
        (rank < own.count(change.share))
            .then(|| (from, from + event.lasts.unwrap_or(Span::FOREVER)))
    }

    /// A change begins now.
    pub(super) fn begin(&self, plan: &Plan, id: EventId, ctx: &mut Context) {
        let changed = plan
            .controllers
            .entries()
            .filter(|(own, _)| plan.events[id].changes(Subject::Controller(*own)));
        for (controller, fleet) in changed.map(|(id, own)| (id, own.fleet)) {
            for instance in 0..plan.fleets[fleet].size {
                let times = self.span(plan, id, (fleet, instance), ctx.now).map(<[Time; 2]>::from);
                times
                    .into_iter()
                    .flatten()
                    .for_each(|at| ctx.schedule(at, Event::Revise(controller, instance)));
            }
        }
    }

    pub(super) fn stack(
        &self,
        plan: &Plan,
        controller: ControllerId,
        instance: u32,
        now: Time,
    ) -> Stack {
        let who = (plan.controllers[controller].fleet, instance);
        let holds = |id: &EventId| {
            plan.events[*id].changes(Subject::Controller(controller))
                && self
                    .span(plan, *id, who, now)
                    .is_some_and(|(from, until)| (from..until).contains(&now))
        };
        let mut stack: Stack = plan.events.ids().filter(holds).collect();
        stack.sort_by_key(|id| plan.events[*id].latest_start(now));
        stack
    }
}

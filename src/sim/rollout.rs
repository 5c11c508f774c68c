//! Which changes are in force for an instance. That follows from the time and keyed draws alone, so
//! changes that meet at one instant need no order.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::chance::For;
use super::context::Context;
use super::event::Event;
use crate::ids::{ControllerId, EventId, FleetId, Table};
use crate::random::Key;
use crate::scenario::{Begun, Plan, Stack, Subject};
use crate::time::{Span, Time};

pub(super) struct Rollout {
    key: Key,
    /// By instance, a random order in which shares take them; empty where all change together.
    ranks: Table<FleetId, Vec<u32>>,
    /// By number, the changes that make each edition of a controller.
    stacks: Table<ControllerId, IndexSet<Stack>>,
    stretches: Table<ControllerId, Stretch>,
}

/// A time in which no change of a controller begins, reaches all or ends. Its instances differ only
/// in the few changes that are partial, however many lie beneath those.
#[derive(Default)]
struct Stretch {
    until: Time,
    begun: Vec<Begun>,
    partial: Vec<EventId>,
    /// By the partial changes that an instance has.
    editions: FxHashMap<Stack, Option<u16>>,
}

impl Stretch {
    fn new(plan: &Plan, controller: ControllerId, now: Time) -> Self {
        let mut begun = plan.changes_begun(now);
        begun.retain(|it| plan.events[it.id].changes(Subject::Controller(controller)));
        let partial = begun.iter().filter(|it| !it.is_everywhere()).map(|it| it.id).collect();
        Self { until: plan.next_turn_of_changes(now), begun, partial, editions: Default::default() }
    }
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
        let stacks = plan
            .controllers
            .map(|id, _| plan.editions(Subject::Controller(id)).into_keys().collect());
        Self { key, ranks, stacks, stretches: plan.controllers.map(|_, _| Stretch::default()) }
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

    /// The number of the edition that an instance has now.
    pub(super) fn edition(
        &mut self,
        plan: &Plan,
        controller: ControllerId,
        instance: u32,
        now: Time,
    ) -> Option<u16> {
        if now >= self.stretches[controller].until {
            self.stretches[controller] = Stretch::new(plan, controller, now);
        }
        let who = (plan.controllers[controller].fleet, instance);
        let holds = |id: &EventId| {
            self.span(plan, *id, who, now).is_some_and(|(from, until)| (from..until).contains(&now))
        };
        let own: Stack = self.stretches[controller].partial.iter().copied().filter(holds).collect();
        let Stretch { begun, editions, .. } = &mut self.stretches[controller];
        *editions.entry(own).or_insert_with_key(|own| {
            let held = begun.iter().filter(|it| it.is_everywhere() || own.contains(&it.id));
            let stack: Stack = held.map(|it| it.id).collect();
            self.stacks[controller].get_index_of(&stack).map(|number| number as u16)
        })
    }
}

//! The plans that `change` events make of a plan: one for each stack of changes that can be in force.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::*;
use crate::ids::{CallerId, EventId, Id};
use crate::serving::limit::Limit;
use crate::time::{Span, Time};

/// Of all `change` events of a run, repeats included.
const MOST_OCCURRENCES: u64 = 10_000;

/// Changes that are in force together, in the order in which they began.
pub(crate) type Stack = Vec<EventId>;

/// A change that some instances may have.
pub(crate) struct Begun {
    pub(crate) id: EventId,
    /// Of the instances that it takes, and whether all of those have it.
    pub(crate) share: f64,
    pub(crate) is_sure: bool,
}

impl Begun {
    pub(crate) fn is_everywhere(&self) -> bool {
        self.is_sure && self.share == 1.0
    }
}

#[derive(Debug, Default)]
pub(super) struct Revisions {
    /// Each has the same entities as the plan, and no revisions of its own.
    pub(super) plans: IndexMap<Stack, Plan>,
    pub(super) survey: Survey,
}

/// Which stacks can occur.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// With roughly the share of all instances' time for which each holds.
    pub(super) stacks: IndexMap<Stack, f64>,
    /// From when on each holds for what changes at once.
    timeline: Vec<(Time, Stack)>,
}

impl Survey {
    /// Fails if there would be more than `most` stacks.
    pub(super) fn of(plan: &Plan, most: usize) -> Result<Self, String> {
        let changes: Vec<_> = plan
            .events
            .entries()
            .filter_map(|(id, event)| Some((id, event, event.change()?)))
            .collect();
        let occurrences = |event: &Event| event.occurrences(plan.duration).max(1);
        if changes.iter().map(|it| occurrences(it.1)).fold(0, u64::saturating_add)
            > MOST_OCCURRENCES
        {
            return Err(format!(
                "a run can have {} changes, repeats included",
                grouped(MOST_OCCURRENCES)
            ));
        }
        let mut times = BTreeSet::from([Time::ZERO, Time::NEVER]);
        for (_, event, change) in &changes {
            for round in 0..occurrences(event) {
                let begins = Time::ZERO + event.at + event.every.unwrap_or_default().times(round);
                let ends = begins + event.lasts.unwrap_or(Span::FOREVER);
                times.extend([begins, begins + change.over, ends, ends + change.over]);
            }
        }
        let (mut survey, end) = (Self::default(), Time::ZERO + plan.duration);
        for (&from, &until) in times.iter().zip(times.iter().skip(1)) {
            let begun = plan.changes_begun(from);
            let mut shares: Vec<f64> = begun.iter().map(|it| it.share).chain([1.0]).collect();
            shares.sort_by(f64::total_cmp);
            shares.dedup();
            let length = (until.min(end) - from).as_secs() / plan.duration.as_secs();
            for (below, share) in [0.0].iter().chain(&shares).zip(&shares) {
                let own = begun.iter().filter(|it| it.share >= *share);
                let stacks = possible(own, most).ok_or_else(|| too_many(most))?;
                let each = length * (share - below) / stacks.len() as f64;
                survey
                    .timeline
                    .extend(stacks.first().filter(|_| *share == 1.0).map(|it| (from, it.clone())));
                stacks
                    .into_iter()
                    .for_each(|stack| *survey.stacks.entry(stack).or_default() += each);
                if survey.stacks.len() > most {
                    return Err(too_many(most));
                }
            }
        }
        Ok(survey)
    }
}

/// With and without each change that is not sure. The first has none of those.
fn possible<'a>(changes: impl Iterator<Item = &'a Begun>, most: usize) -> Option<Vec<Stack>> {
    let mut stacks = vec![Stack::new()];
    for &Begun { id, is_sure, .. } in changes {
        let without = if is_sure { 0 } else { stacks.len() };
        stacks.extend_from_within(..without);
        stacks[without..].iter_mut().for_each(|stack| stack.push(id));
        (stacks.len() <= most).then_some(())?;
    }
    Some(stacks)
}

fn too_many(most: usize) -> String {
    format!(
        "these changes can stack in more than {} ways, which is the limit",
        grouped(most as u64)
    )
}

impl Plan {
    /// Itself, and each revision.
    pub(crate) fn revised(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(self.revisions.plans.values())
    }

    fn revision(&self, stack: &Stack) -> &Self {
        self.revisions.plans.get(stack).unwrap_or(self)
    }

    /// Each with the share of all instances' time for which it holds.
    pub(super) fn weighed(&self) -> impl Iterator<Item = (&Self, f64)> {
        let stacks = self.revisions.survey.stacks.iter();
        let alone = self.revisions.survey.stacks.is_empty().then_some((self, 1.0));
        stacks.map(|(stack, share)| (self.revision(stack), *share)).chain(alone)
    }

    /// From when on which of them holds for the servers.
    pub(super) fn timeline(&self) -> impl Iterator<Item = (Time, &Self)> {
        let timeline = &self.revisions.survey.timeline;
        let alone = timeline.is_empty().then_some((Time::ZERO, self));
        timeline.iter().map(|(from, stack)| (*from, self.revision(stack))).chain(alone)
    }

    /// With the changes that every instance has just before that time.
    pub(crate) fn before(&self, time: Time) -> &Self {
        self.timeline().take_while(|it| it.0 < time).last().map_or(self, |it| it.1)
    }

    /// In the order of a stack.
    pub(crate) fn changes_begun(&self, now: Time) -> Vec<Begun> {
        let begun = self.events.entries().filter_map(|(id, event)| {
            let (change, age) = (event.change()?, now - event.latest_start(now)?);
            let lasts = event.lasts.unwrap_or(Span::FOREVER);
            let is_sure = (change.over..lasts).contains(&age);
            (age < lasts + change.over).then_some(Begun { id, share: change.share, is_sure })
        });
        let mut begun: Vec<_> = begun.collect();
        begun.sort_by_key(|it| self.events[it.id].latest_start(now));
        begun
    }

    /// Until when [`Self::changes_begun`] stays as it is now.
    pub(crate) fn next_turn_of_changes(&self, now: Time) -> Time {
        let timeline = &self.revisions.survey.timeline;
        timeline.get(timeline.partition_point(|it| it.0 <= now)).map_or(Time::NEVER, |it| it.0)
    }

    pub(crate) fn changes(&self, subject: Subject) -> bool {
        self.events.iter().any(|event| event.changes(subject))
    }

    /// The settings that one subject can have: a plan for each stack of its own changes, of which
    /// the first is empty. The actors number its editions in this order.
    pub(crate) fn editions(&self, subject: Subject) -> IndexMap<Stack, &Self> {
        let mut editions = IndexMap::from([(Stack::new(), self)]);
        for (stack, plan) in &self.revisions.plans {
            let own = stack.iter().copied().filter(|id| self.events[*id].changes(subject));
            editions.entry(own.collect()).or_insert(plan);
        }
        editions
    }

    pub(crate) fn subject(&self, caller: CallerId) -> Subject {
        match self.edges[caller].from {
            Group::Server(server) => Subject::Server(server),
            Group::Fleet(_) => Subject::Controller(ControllerId::new(caller.index())),
        }
    }

    /// All the settings that a source ever has, some perhaps more than once.
    pub(crate) fn ever_source(&self, id: SourceId) -> impl Iterator<Item = &Source> + Clone {
        self.revised().map(move |plan| &*plan.sources[id])
    }

    pub(crate) fn ever_controller(
        &self,
        id: ControllerId,
    ) -> impl Iterator<Item = &Controller> + Clone {
        self.revised().map(move |plan| &*plan.controllers[id])
    }

    /// Whether a controller's cycles may always overlap, so that none holds up its instance.
    pub(crate) fn overlaps(&self, id: ControllerId) -> bool {
        self.ever_controller(id).all(|own| own.overlaps())
    }

    /// The same at one time, at which all its instances have the same settings.
    pub(crate) fn overlaps_at(&self, id: ControllerId, time: Time) -> bool {
        let is_partial =
            |it: &Begun| !it.is_everywhere() && self.events[it.id].changes(Subject::Controller(id));
        self.before(time + Span(1)).controllers[id].overlaps()
            && !self.changes_begun(time).iter().any(is_partial)
    }

    /// Each limit that a source ever has, as it first is.
    pub(crate) fn ever_limits(&self, id: SourceId) -> Vec<&Limit> {
        let mut by_name = IndexMap::new();
        for limit in self.ever_source(id).flat_map(|source| &source.limits) {
            by_name.entry(&limit.name).or_insert(limit);
        }
        by_name.into_values().collect()
    }
}

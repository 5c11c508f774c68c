//! The settings that a controller's instances can have, and which each has now.

use std::sync::Arc;

use indexmap::IndexSet;

use super::timing::Timing;
use crate::ids::ControllerId;
use crate::random::Key;
use crate::scenario::{self, Plan, Subject};

pub(super) struct Edition {
    pub(super) settings: Arc<scenario::Controller>,
    pub(super) timing: Timing,
    pub(super) one_at_a_time: bool,
}

pub(super) struct Editions {
    /// Number 0, with no change in force.
    pub(super) usual: Edition,
    others: Vec<Edition>,
    /// By instance; empty if nothing changes the controller.
    numbers: Vec<u16>,
}

impl Editions {
    pub(super) fn new(plan: &Plan, id: ControllerId, key: Key) -> Self {
        let (plans, base) = (plan.editions(Subject::Controller(id)), &plan.controllers[id]);
        let (changes, mut grids) = (plans.len() > 1, IndexSet::new());
        let mut edition = |plan: &Plan| {
            let settings = plan.controllers[id].clone();
            let flexible = changes || settings.buffer.is_some();
            let timing = Timing::new(&settings, &plan.fleets[base.fleet], key, flexible);
            let timing = timing.in_series(grids.insert_full(timing.points()).0);
            Edition { timing, one_at_a_time: !settings.overlaps(), settings }
        };
        Self {
            usual: edition(plan),
            others: plans.values().skip(1).map(|plan| edition(plan)).collect(),
            numbers: vec![0; if changes { plan.fleets[base.fleet].size as usize } else { 0 }],
        }
    }

    pub(super) fn are_several(&self) -> bool {
        !self.others.is_empty()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Edition> + Clone {
        std::iter::once(&self.usual).chain(&self.others)
    }

    #[inline]
    pub(super) fn nth(&self, number: u16) -> &Edition {
        self.others.get(usize::from(number).wrapping_sub(1)).unwrap_or(&self.usual)
    }

    #[inline]
    pub(super) fn number_of(&self, instance: u32) -> u16 {
        self.numbers.get(instance as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn of(&self, instance: u32) -> &Edition {
        self.nth(self.number_of(instance))
    }

    /// Gives the numbers that it had and has, if they differ.
    pub(super) fn put_under(&mut self, instance: u32, to: u16) -> Option<(u16, u16)> {
        let from = std::mem::replace(self.numbers.get_mut(instance as usize)?, to);
        (from != to).then_some((from, to))
    }
}

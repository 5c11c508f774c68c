//! What all controllers of an instance share: its name, its boot, its clock and its pauses.

use super::chance::For;
use crate::random::Key;
use crate::scenario::{Fleet, Model};
use crate::time::{Span, Time};

pub(super) struct FleetState<'m> {
    pub(super) spec: &'m Fleet,
    key: Key,
    /// By instance; empty if the fleet never restarts.
    lives: Vec<Life>,
    pauses: Vec<Pause>,
}

/// The default is an instance that has not restarted.
#[derive(Clone, Copy, Default)]
pub(super) struct Life {
    boot: Time,
    restarts: u32,
    renamings: u32,
}

pub(super) struct Pause {
    pub(super) began: Time,
    pub(super) ends: Time,
    pub(super) over: Span,
    pub(super) key: Key,
}

impl<'m> FleetState<'m> {
    pub(super) fn new(model: &'m Model, index: usize, key: Key) -> Self {
        let spec = &model.fleets[index];
        let lives =
            vec![Life::default(); if model.restarts(index) { spec.size as usize } else { 0 }];
        Self { spec, key: key.named("fleet").named(&spec.name), lives, pauses: Vec::new() }
    }

    fn life(&self, instance: u32) -> Life {
        self.lives.get(instance as usize).copied().unwrap_or_default()
    }

    fn draw(&self, purpose: For, instance: u32) -> Key {
        purpose.of(self.key.with(instance.into()))
    }

    pub(super) fn name(&self, instance: u32, out: &mut String) {
        let renamings = self.life(instance).renamings;
        let random = self.draw(For::Name, instance).with(renamings.into()).draws().bits();
        self.spec.roster.name(instance, random, renamings > 0, out);
    }

    pub(super) fn restarts(&self, instance: u32) -> u32 {
        self.life(instance).restarts
    }

    /// Its latest boot, which may be still to come.
    pub(super) fn boot(&self, instance: u32) -> Time {
        match self.life(instance) {
            Life { restarts: 1.., boot, .. } => boot,
            _ => self.first_boot(instance),
        }
    }

    pub(super) fn first_boot(&self, instance: u32) -> Time {
        Time::ZERO + self.spec.boot_at + self.draw(For::Boot, instance).within(self.spec.boot_over)
    }

    pub(super) fn reboot(&mut self, instance: u32, boot: Time, renamed: bool) {
        let life = &mut self.lives[instance as usize];
        *life = Life {
            boot,
            restarts: life.restarts.saturating_add(1),
            renamings: life.renamings.saturating_add(renamed.into()),
        };
    }

    /// How many nanoseconds its wall clock is ahead.
    pub(super) fn skew(&self, instance: u32) -> i64 {
        let most = self.spec.clock_skew;
        self.draw(For::Skew, instance).within(most.times(2)).0 as i64 - most.0 as i64
    }

    pub(super) fn pause(&mut self, now: Time, pause: Pause) {
        self.pauses.retain(|earlier| earlier.ends + earlier.over > now);
        self.pauses.push(pause);
    }

    /// From when on no pause holds it.
    pub(super) fn resumes(&self, instance: u32) -> Time {
        self.pauses.iter().map(|pause| pause.releases(instance)).max().unwrap_or_default()
    }

    pub(super) fn paused_since(&self, instance: u32, now: Time) -> Option<Time> {
        self.pauses.iter().find(|pause| pause.releases(instance) >= now).map(|pause| pause.began)
    }
}

impl Pause {
    fn releases(&self, instance: u32) -> Time {
        self.ends + self.key.with(instance.into()).within(self.over)
    }
}

//! What all controllers of an instance share: its name, its boot, its clock and its pauses.

use std::cell::RefCell;
use std::sync::Arc;

use crate::random::Key;
use crate::scenario::Fleet;
use crate::sim::chance::For;
use crate::time::{Span, Time};

pub(in crate::sim) struct Hosts {
    settings: Arc<Fleet>,
    key: Key,
    /// By instance; empty if the fleet never restarts.
    lives: Vec<Life>,
    pauses: Vec<Pause>,
    /// Names are made when needed, and never stored.
    name: RefCell<String>,
}

/// The default is an instance that has not restarted.
#[derive(Clone, Copy, Default)]
pub(super) struct Life {
    boot: Time,
    restarts: u32,
    renamings: u32,
}

#[derive(Clone, Copy)]
pub(in crate::sim) struct Pause {
    pub(in crate::sim) began: Time,
    pub(in crate::sim) ends: Time,
    /// Each instance resumes at a random time in this span after the end.
    pub(in crate::sim) over: Span,
    pub(in crate::sim) key: Key,
}

impl Pause {
    fn releases(&self, instance: u32) -> Time {
        self.ends + self.key.with(instance.into()).within(self.over)
    }
}

impl Hosts {
    pub(super) fn new(settings: Arc<Fleet>, restarts: bool, key: Key) -> Self {
        let lives = vec![Life::default(); if restarts { settings.size as usize } else { 0 }];
        let key = key.named("fleet").named(&settings.name);
        Self { settings, key, lives, pauses: Vec::new(), name: RefCell::default() }
    }

    pub(super) fn settings(&self) -> &Fleet {
        &self.settings
    }

    fn life(&self, instance: u32) -> Life {
        self.lives.get(instance as usize).copied().unwrap_or_default()
    }

    fn draw(&self, purpose: For, instance: u32) -> Key {
        purpose.of(self.key.with(instance.into()))
    }

    pub(in crate::sim) fn with_name<T>(&self, instance: u32, read: impl FnOnce(&str) -> T) -> T {
        let (renamings, mut name) = (self.life(instance).renamings, self.name.borrow_mut());
        let random = self.draw(For::Name, instance).with(renamings.into()).draws().bits();
        self.settings.roster.name(instance, random, renamings > 0, &mut name);
        read(&name)
    }

    /// The token or address that it uses.
    pub(in crate::sim) fn key(&self, instance: u32) -> u32 {
        self.settings.roster.key(instance)
    }

    pub(super) fn restarts(&self, instance: u32) -> u32 {
        self.life(instance).restarts
    }

    /// Its latest boot, which may be still to come.
    pub(in crate::sim) fn boot(&self, instance: u32) -> Time {
        match self.life(instance) {
            Life { restarts: 1.., boot, .. } => boot,
            _ => self.first_boot(instance),
        }
    }

    pub(in crate::sim) fn first_boot(&self, instance: u32) -> Time {
        let Fleet { boot_at, boot_over, .. } = *self.settings;
        Time::ZERO + boot_at + self.draw(For::Boot, instance).within(boot_over)
    }

    pub(super) fn reboot(&mut self, instance: u32, boot: Time, renamed: bool) {
        let life = &mut self.lives[instance as usize];
        *life = Life {
            boot,
            restarts: life.restarts.saturating_add(1),
            renamings: life.renamings.saturating_add(renamed.into()),
        };
    }

    /// How many nanoseconds its wall clock is ahead, by at `most` so much either way.
    pub(super) fn skew(&self, instance: u32, most: Span) -> i64 {
        self.draw(For::Skew, instance).within(most.times(2)).0 as i64 - most.0 as i64
    }

    /// One that follows another with no gap counts from the beginning of that.
    pub(super) fn pause(&mut self, pause: Pause) {
        let unbroken = self.pauses.iter().filter(|earlier| earlier.ends >= pause.began);
        let began = unbroken.fold(pause.began, |first, earlier| first.min(earlier.began));
        self.pauses.retain(|earlier| earlier.ends + earlier.over > pause.began);
        self.pauses.push(Pause { began, ..pause });
    }

    /// From when on no pause holds it.
    pub(in crate::sim) fn resumes(&self, instance: u32) -> Time {
        self.pauses.iter().fold(Time::ZERO, |latest, pause| latest.max(pause.releases(instance)))
    }

    pub(in crate::sim) fn paused_since(&self, instance: u32, now: Time) -> Option<Time> {
        self.pauses.iter().rfold(None, |since, pause| {
            let reached = since.unwrap_or(now);
            (pause.releases(instance) >= reached).then(|| reached.min(pause.began)).or(since)
        })
    }

    /// None before its boot, and while it is paused.
    pub(in crate::sim) fn up_since(&self, instance: u32, now: Time) -> Option<Time> {
        Some(self.boot(instance).max(self.resumes(instance))).filter(|up| *up <= now)
    }
}

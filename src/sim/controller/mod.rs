//! Controllers: each instance boots, waits its startup offset, and then starts cycles.

mod arrivals;
mod cycles;
mod instance;
mod stream;
mod ticks;
mod versions;

use std::collections::BTreeSet;

use super::agenda::Entry;
use super::call::{Member, Request};
use super::fleet::FleetState;
use super::steps::Steps;
use super::store::Id;
use super::{Agenda, Cause, Event, Happening, Skip, World};
use crate::pacing::Identity;
use crate::random::Key;
use crate::scenario::{Controller, KeptState, Model, Schedule, Startup, Target};
use crate::time::{Span, Time};
use arrivals::Process;
pub(super) use instance::{Flag, Freshness, Instance};
pub(super) use stream::Stream;
pub(super) use versions::Versions;

/// The parts of the interval in which the last ticks are counted, for the chart of phases.
const PHASE_BINS: usize = 120;

pub(super) struct ControllerState<'m> {
    pub(super) spec: &'m Controller,
    key: Key,
    same_random: bool,
    /// These two are its schedule's, at hand for every tick.
    interval: Option<Span>,
    one_at_a_time: bool,
    /// The third field of the phase hash.
    identity: &'m str,
    pub(super) instances: Vec<Instance>,
    /// See [`ticks`]. This and the next two are empty where the scenario has no use for them.
    last_ticks: Vec<i64>,
    /// When each instance expects to wake. An earlier life's alarm is thereby known.
    alarms: Vec<Time>,
    streams: Vec<Stream>,
    /// Instances and their running cycles, where a restart must find them.
    running: BTreeSet<(u32, u32)>,
    /// Of a Poisson schedule, its own and that which a surge adds. A replay uses the first.
    processes: [Process; 2],
    surge: f64,
    pub(super) versions: Option<usize>,
    pub(super) freshness: Freshness,
    phases_from: Time,
    pub(super) phases: Vec<u64>,
}

/// A cycle that is about to start.
#[derive(Clone, Copy)]
pub(super) struct Start {
    who: Member,
    cause: Cause,
    /// Tells it from the instance's other cycles of the same cause, alike in every variant.
    number: u64,
}

impl<'m> ControllerState<'m> {
    pub(super) fn new(
        model: &'m Model,
        index: usize,
        key: Key,
        versions: &[Versions],
        steps: Steps,
        detailed: bool,
    ) -> Self {
        let spec = &model.controllers[index];
        let fleet = &model.fleets[spec.fleet];
        let size_if = |needed: bool| if needed { fleet.size as usize } else { 0 };
        let interval = spec.schedule.interval().filter(|_| detailed);
        Self {
            spec,
            key: key.named("controller").named(&spec.name),
            same_random: fleet.same_random,
            interval: spec.schedule.interval(),
            one_at_a_time: !spec.schedule.overlaps(),
            identity: match spec.policy.target {
                Target::Source(source) => &model.sources[source].identity,
                queue => model.name(queue),
            },
            instances: vec![Instance::default(); fleet.size as usize],
            last_ticks: vec![0; size_if(ticks::are_remembered(spec))],
            alarms: vec![Time::NEVER; size_if(model.restarts(spec.fleet))],
            streams: vec![Stream::default(); size_if(spec.schedule.is_stream())],
            running: BTreeSet::new(),
            processes: Default::default(),
            surge: 1.0,
            versions: versions.iter().position(|versions| versions.are_of(spec)),
            freshness: Freshness::new(spec, steps, detailed),
            phases_from: interval.map_or(Time::NEVER, |one| (steps.end - one).max(steps.warmup)),
            phases: interval.map_or(Vec::new(), |_| vec![0; PHASE_BINS]),
        }
    }

    pub(super) fn bytes_per_instance(model: &Model, spec: &Controller) -> usize {
        size_of::<Instance>()
            + size_of::<Entry<Event>>()
            + usize::from(ticks::are_remembered(spec)) * size_of::<i64>()
            + usize::from(model.restarts(spec.fleet)) * size_of::<Time>()
            + usize::from(spec.schedule.is_stream()) * size_of::<Stream>()
    }

    /// The keys of a cycle: for what it meets, and for the jitter of its own policy.
    #[inline(always)]
    fn keys(&self, Start { who, cause, number }: Start) -> (Key, Key) {
        let common = self.key.with(number.wrapping_mul(8) + cause as u64);
        let own = common.with(who.index.into());
        (own, if self.same_random { common } else { own })
    }

    #[inline(always)]
    fn set_alarm(&mut self, who: Member, at: Time, agenda: &mut Agenda<Event>) {
        if let Some(alarm) = self.alarms.get_mut(who.index as usize) {
            *alarm = at;
        }
        agenda.schedule(at, Event::Wake(who.caller, who.index));
    }

    /// An instance's request arrives. What the first of an attempt finds sets how many follow.
    #[inline(always)]
    pub(super) fn arrive(
        &mut self,
        index: u32,
        request: &mut Request,
        all: &[Versions],
        now: Time,
    ) {
        let instance = &mut self.instances[index as usize];
        instance.requests = instance.requests.saturating_add(request.row.is_measured().into());
        if request.index == 0 {
            request.count = self.spec.requests;
            if let Some(versions) = self.versions.filter(|_| !self.spec.schedule.is_stream()) {
                request.version = all[versions].current(now);
                request.changed = all[versions].lacks(index, request.version);
                let on_change = self.spec.requests_on_change.filter(|_| request.changed);
                request.count = on_change.unwrap_or(request.count);
            }
        }
    }

    /// For the chart of phases.
    #[cold]
    fn count_phase(&mut self, unix: Span) {
        if let Some(interval) = self.interval {
            let phase = u128::from(unix.0 % interval.0);
            self.phases[(phase * PHASE_BINS as u128 / u128::from(interval.0)) as usize] += 1;
        }
    }

    pub(super) fn identity(
        &self,
        fleet: &FleetState<'_>,
        instance: u32,
        name: &mut String,
    ) -> Option<Identity> {
        fleet.name(instance, name);
        Identity::new(name, &self.spec.name, self.identity).ok()
    }
}

/// Reads the instances of a batch in one tight loop, so that their cache misses overlap.
pub(super) fn read_ahead(controllers: &[ControllerState<'_>], batch: &[Entry<Event>]) {
    let touch = |(_, event): &Entry<Event>| match *event {
        Event::Wake(controller, index) => {
            controllers[usize::from(controller)].instances[index as usize].touch()
        }
        _ => 0,
    };
    std::hint::black_box(batch.iter().map(touch).fold(0, u64::wrapping_add));
}

impl World<'_> {
    pub(super) fn instance(&mut self, who: Member) -> &mut Instance {
        &mut self.controllers[who.caller()].instances[who.index as usize]
    }

    #[cold]
    pub(super) fn count_refusal(&mut self, id: Id<Request>) {
        let Request { call, row, .. } = self.requests[id];
        if self.calls[call].is_cycle() && row.is_measured() {
            let instance = self.instance(self.calls[call].who);
            instance.refused = instance.refused.saturating_add(1);
        }
    }

    pub(super) fn open_controller(&mut self, controller: usize) {
        let spec = &self.model.controllers[controller];
        let fleet = &self.model.fleets[spec.fleet];
        for who in (0..fleet.size).map(|index| Member::new(controller, index)) {
            if fleet.running {
                self.tell(who, Happening::Runs);
                self.instance(who).set(Flag::Ready, true);
                self.instance(who).set(Flag::HasData, true);
                match spec.schedule {
                    Schedule::Stream { .. } => self.assume_open(who),
                    _ => self.plan_tick_under_way(who),
                }
            } else {
                self.instance(who).fresh_at = self.fleets[spec.fleet].boot(who.index);
                self.boot(who);
            }
        }
        self.open_arrivals(controller as u16);
        self.plan_publication(controller as u16);
    }

    pub(super) fn boot(&mut self, who: Member) {
        let (offset, state) = (self.startup_offset(who), &self.controllers[who.caller()]);
        let at = self.fleets[state.spec.fleet].boot(who.index);
        // The one tick of `once` is its startup.
        let jitter = match state.spec.schedule {
            Schedule::Once => state.tick_jitter(self.startup(who)),
            _ => Span::ZERO,
        };
        self.tell(who, Happening::Boots { at, offset });
        self.controllers[who.caller()].set_alarm(who, at + offset + jitter, &mut self.agenda);
    }

    fn startup_offset(&mut self, who: Member) -> Span {
        let state = &self.controllers[who.caller()];
        let spread = state.spec.startup_spread;
        if spread.is_zero() {
            return spread;
        }
        let identity = state.identity(&self.fleets[state.spec.fleet], who.index, &mut self.name);
        identity.map_or(Span::ZERO, |identity| identity.startup_offset(spread.into()).into())
    }

    fn startup(&self, who: Member) -> Start {
        let fleet = &self.fleets[self.model.controllers[who.caller()].fleet];
        Start { who, cause: Cause::Startup, number: fleet.restarts(who.index).into() }
    }

    #[inline(never)]
    pub(super) fn wake(&mut self, who: Member) {
        let state = &mut self.controllers[who.caller()];
        match state.alarms.get_mut(who.index as usize) {
            Some(alarm) if *alarm != self.now => return,
            Some(alarm) => *alarm = Time::NEVER,
            None => {}
        }
        let number = state.tick_number(who.index, self.now);
        if self.start(Start { who, cause: Cause::Tick, number }) {
            return;
        }
        if self.instance(who).is(Flag::Ready) {
            self.controllers[who.caller()].plan_next_tick(
                who,
                self.now,
                self.now,
                &mut self.agenda,
            );
        } else {
            self.start_up(who);
        }
    }

    #[cold]
    fn start_up(&mut self, who: Member) {
        let (spec, now) = (&self.model.controllers[who.caller()], self.now);
        let instance = self.instance(who);
        instance.set(Flag::Ready, true);
        let too_old = spec.stale_after.is_some_and(|stale| now - instance.fresh_at >= stale);
        let runs = match spec.startup {
            Startup::Always => true,
            Startup::IfStale => too_old || !instance.is(Flag::HasData),
            Startup::Never => false,
        };
        if !runs && spec.startup == Startup::IfStale {
            self.tell(who, Happening::Skips(Skip::Fresh));
        }
        if !(runs && self.start(self.startup(who))) {
            self.plan_first_tick(who, now);
        }
    }

    /// Ends an instance's life. It does nothing more until it boots.
    pub(super) fn stop(&mut self, who: Member, kept: KeptState) {
        self.tell(who, Happening::Stops);
        let state = &mut self.controllers[who.caller()];
        state.freshness.stop(&mut state.instances[who.index as usize], self.now, kept);
        if let Some(versions) = state.versions.filter(|_| kept == KeptState::Lose) {
            self.versions[versions].forget(who.index);
        }
        let own = (who.index, 0)..=(who.index, u32::MAX);
        let running: Vec<_> = state.running.extract_if(own, |_| true).collect();
        running.into_iter().for_each(|(_, call)| self.abandon(Id::new(call)));
        self.callers[who.caller()].start_afresh(who.index);
    }
}

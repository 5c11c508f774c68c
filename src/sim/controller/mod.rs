//! Controllers: each instance boots, waits its startup offset, and then starts cycles.

mod arrivals;
mod cycles;
mod instance;
mod stream;
mod ticks;
mod versions;

use std::collections::BTreeSet;

use super::agenda::Entry;
use super::call::{Call, Member, Request};
use super::fleet::FleetState;
use super::steps::Steps;
use super::store::Id;
use super::{Agenda, Cause, Event, Happening, Skip, World};
use crate::metrics::Censored;
use crate::pacing::Identity;
use crate::random::Key;
use crate::scenario::{Controller, KeptState, Model, Schedule, Startup, Target};
use crate::time::{Span, Time};
pub(super) use arrivals::Flow;
use arrivals::Process;
pub(super) use instance::{Flag, Freshness, Instance};
pub(super) use stream::Stream;
pub(super) use versions::Versions;

/// The parts of the interval in which the last ticks are counted, for the chart of phases.
const PHASE_BINS: usize = 120;

pub(super) struct ControllerState<'m> {
    pub(super) spec: &'m Controller,
    pub(super) key: Key,
    same_random: bool,
    /// These two are its schedule's, at hand for every tick.
    interval: Option<Span>,
    one_at_a_time: bool,
    /// The third field of the phase hash.
    identity: &'m str,
    pub(super) instances: Vec<Instance>,
    defers_ticks: bool,
    /// For `sleep` the ticks so far, and with jitter those that found the instance busy. This and
    /// the next three are empty where the scenario has no use for them.
    counts: Vec<u64>,
    /// Whether a publication came while the instance could not fetch it.
    missed: Vec<bool>,
    /// When each instance expects to wake. An earlier life's alarm is thereby known.
    alarms: Vec<Time>,
    streams: Vec<Stream>,
    open_streams: u64,
    /// Instances and their running cycles, where a restart must find them.
    running: BTreeSet<(u32, u32)>,
    /// By [`Flow`].
    processes: [Process; 3],
    surge: f64,
    pub(super) versions: Option<usize>,
    pub(super) freshness: Freshness,
    pub(super) staleness: Censored,
    phases_from: Time,
    pub(super) phases: Vec<u64>,
}

/// A cycle that is about to start.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) who: Member,
    cause: Cause,
    /// Tells it from the instance's other cycles of the same cause, alike in every variant.
    number: u64,
    /// The instance's restarts so far. A later life drops it, unless it comes from outside.
    life: u32,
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
            defers_ticks: ticks::are_deferred(spec),
            counts: vec![0; size_if(ticks::are_counted(spec))],
            missed: vec![false; size_if(model.triggers(index).next().is_some())],
            open_streams: 0,
            alarms: vec![Time::NEVER; size_if(model.restarts(spec.fleet))],
            streams: vec![Stream::default(); size_if(spec.schedule.is_stream())],
            running: BTreeSet::new(),
            processes: Default::default(),
            surge: 1.0,
            versions: versions.iter().position(|versions| versions.are_of(spec)),
            freshness: Freshness::new(spec, steps, detailed),
            staleness: Censored::default(),
            phases_from: interval.map_or(Time::NEVER, |one| (steps.end - one).max(steps.warmup)),
            phases: interval.map_or(Vec::new(), |_| vec![0; PHASE_BINS]),
        }
    }

    pub(super) fn bytes_per_instance(model: &Model, spec: &Controller) -> usize {
        let interval = spec.schedule.interval().filter(|_| ticks::are_deferred(spec));
        let deferred =
            interval.map_or(0, |interval| spec.tick_jitter.0.div_ceil(interval.0)) as usize;
        size_of::<Instance>()
            + deferred
                .saturating_mul(size_of::<Start>() + size_of::<Entry<Event>>())
                .min(usize::MAX / 2)
            + size_of::<Entry<Event>>()
            + usize::from(ticks::are_counted(spec)) * size_of::<u64>()
            + usize::from(model.restarts(spec.fleet)) * size_of::<Time>()
            + usize::from(spec.schedule.is_stream()) * size_of::<Stream>()
    }

    /// The keys of a cycle: for what it meets, and for the jitter of its own policy.
    #[inline(always)]
    pub(super) fn keys(&self, Start { who, cause, number, .. }: Start) -> (Key, Key) {
        let common = self.key.with(number.wrapping_mul(8) + cause as u64);
        let own = common.with(who.index.into());
        (own, if self.same_random { common } else { own })
    }

    /// Its place in the log that is replayed.
    pub(super) fn log_row(&self, start: Start) -> Option<u64> {
        (self.spec.log.is_some() && start.cause == Cause::Arrival).then_some(start.number / 2)
    }

    /// How many of its instances have no open stream, and how many it has.
    pub(super) fn lost_streams(&self) -> (u64, u64) {
        (self.streams.len() as u64 - self.open_streams, self.streams.len() as u64)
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

    fn life(&self, who: Member) -> u32 {
        self.fleets[self.model.controllers[who.caller()].fleet].restarts(who.index)
    }

    fn startup(&self, who: Member) -> Start {
        let life = self.life(who);
        Start { who, cause: Cause::Startup, number: life.into(), life }
    }

    #[inline(never)]
    pub(super) fn wake(&mut self, who: Member) {
        let (now, state) = (self.now, &mut self.controllers[who.caller()]);
        match state.alarms.get_mut(who.index as usize) {
            Some(alarm) if *alarm != now => return,
            Some(alarm) => *alarm = Time::NEVER,
            None => {}
        }
        if !state.instances[who.index as usize].is(Flag::Ready) {
            return self.start_up(who);
        }
        let start =
            Start { who, cause: Cause::Tick, number: state.tick_number(who.index, now), life: 0 };
        if state.defers_ticks {
            state.plan_next_tick(who, now, now, &mut self.agenda);
            let jitter = state.tick_jitter(start);
            self.defer(Start { life: self.life(who), ..start }, jitter);
        } else if !self.start(start) {
            self.controllers[who.caller()].plan_next_tick(who, now, now, &mut self.agenda);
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
            self.fetch_missed(who);
        }
    }

    /// Ends an instance's life. It does nothing more until it boots.
    pub(super) fn stop(&mut self, who: Member, kept: KeptState, boot: Time) {
        self.tell(who, Happening::Stops);
        self.drop_stream(who);
        let (state, index) = (&mut self.controllers[who.caller()], who.index as usize);
        state.freshness.stop((&mut state.instances[index], who.index), self.now, kept, boot);
        if let Some(versions) = state.versions.filter(|_| kept == KeptState::Lose) {
            let first_boot = self.fleets[state.spec.fleet].first_boot(who.index);
            self.versions[versions].forget(who.index, self.now, boot, first_boot);
        }
        if state.defers_ticks {
            state.counts[index] = 0;
        }
        if let Some(missed) = state.missed.get_mut(index) {
            *missed = false;
        }
        let own = (who.index, 0)..=(who.index, u32::MAX);
        let mut running: Vec<Id<Call>> =
            state.running.extract_if(own, |_| true).map(|(_, call)| Id::new(call)).collect();
        running.sort_by_key(|call| self.calls[*call].key.bits());
        self.callers[who.caller()].start_afresh(who.index);
        running.into_iter().for_each(|call| self.abandon(call));
    }
}

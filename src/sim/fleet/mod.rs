//! Fleets: their instances, and the controllers that decide when those start cycles.

mod controller;
mod hosts;
mod instance;
mod metrics;
mod process;
mod schedule;
mod streams;
#[cfg(test)]
mod tests;
mod versions;

use std::num::NonZeroU64;

use super::agenda::Entry;
use super::caller::Call;
use super::context::Context;
use super::event::Event;
use super::request::{Found, Request};
use super::steps::Steps;
use super::{Cause, Happening, Skip};
use crate::branch::rarely;
use crate::ids::{ControllerId, FleetId, Table};
use crate::random::Key;
use crate::scenario::{KeptState, Plan, Restart, Startup};
use crate::slab::{Slab, Tag};
use crate::time::{Span, Time};
use controller::Controller;
pub(super) use hosts::{Hosts, Pause};
use instance::Flag;
pub(super) use process::Flow;
pub(super) use schedule::Start;
use versions::Versions;

pub(super) struct Fleets {
    hosts: Table<FleetId, Hosts>,
    controllers: Table<ControllerId, Controller>,
    versions: Vec<Versions>,
    deferred: Slab<Start>,
    fit_in_cache: bool,
    end: Time,
}

/// A cycle that has ended.
#[derive(Clone, Copy)]
pub(super) struct Ended {
    pub(super) cause: Cause,
    pub(super) began: Time,
    /// Whether an attempt left, or was stopped by the breaker.
    pub(super) has_tried: bool,
    /// The one that it found, if it succeeded.
    pub(super) version: Option<u64>,
}

/// Setting up, and what the scenario's events do.
impl Fleets {
    pub(super) fn new(plan: &Plan, key: Key, steps: Steps) -> Self {
        let versions = Versions::all(plan);
        let controllers = plan.controllers.map(|id, own| {
            Controller::new(plan, id, versions.iter().position(|it| it.are_of(own)), key, steps)
        });
        let hosts = plan.fleets.map(|id, own| Hosts::new(own.clone(), plan.restarts(id), key));
        let fit_in_cache = Self::footprint(plan) < 1 << 20;
        Self {
            hosts,
            controllers,
            versions,
            deferred: Slab::default(),
            fit_in_cache,
            end: steps.end,
        }
    }

    /// In bytes, with every instance idle.
    pub(super) fn footprint(plan: &Plan) -> u64 {
        let size = |fleet: FleetId| u64::from(plan.fleets[fleet].size);
        let controllers = plan.controllers.iter();
        let controllers = controllers
            .map(|it| size(it.fleet).saturating_mul(Controller::bytes_per_instance(plan, it)));
        let life = (size_of::<hosts::Life>() + size_of::<Entry<Event>>()) as u64;
        let lives = plan.fleets.ids().filter(|it| plan.restarts(*it)).map(|it| size(it) * life);
        let versions =
            Versions::needed(plan).map(|(fleet, _)| size(fleet) * size_of::<u64>() as u64);
        controllers.chain(lives).chain(versions).fold(0, u64::saturating_add)
    }

    pub(super) fn bytes(&self) -> usize {
        self.deferred.bytes()
    }

    #[inline(always)]
    pub(super) fn hosts(&self, fleet: FleetId) -> &Hosts {
        &self.hosts[fleet]
    }

    /// Boots an instance, or takes it up where it is if its fleet is running.
    pub(super) fn open(&mut self, id: ControllerId, index: u32, ctx: &mut Context) {
        let controller = &mut self.controllers[id];
        let (hosts, instance) =
            (&self.hosts[controller.settings.fleet], &mut controller.instances[index as usize]);
        if !hosts.settings().running {
            instance.fresh_at = hosts.boot(index);
            return controller.boot(index, hosts, ctx);
        }
        instance.set(Flag::Ready, true);
        instance.set(Flag::HasData, true);
        ctx.tell(controller.member(index), || Happening::Runs);
        let point = controller.wall_clock_tick(index, hosts);
        let Some(first) = controller.ticks.first_under_way(index, point) else { return };
        controller.set_alarm(index, first, ctx);
        for (number, at) in controller.ticks.carried_in(index, first).collect::<Vec<_>>() {
            self.defer(self.controllers[id].start_of(index, Cause::Tick, number), at, ctx);
        }
    }

    /// Starts what belongs to the whole fleet.
    pub(super) fn open_schedule(&mut self, id: ControllerId, ctx: &mut Context) {
        [Flow::Usual, Flow::Carried]
            .into_iter()
            .for_each(|flow| self.plan_fleet_tick(id, flow, ctx));
    }

    pub(super) fn set_surge(&mut self, id: ControllerId, factor: f64, ctx: &mut Context) {
        self.controllers[id].processes.set_surge(factor);
        self.plan_fleet_tick(id, Flow::Surge, ctx);
    }

    pub(super) fn pause(&mut self, fleet: FleetId, pause: Pause) {
        self.hosts[fleet].pause(pause);
    }

    /// Ends an instance's life in one controller. It does nothing more until it boots.
    pub(super) fn stop(
        &mut self,
        id: ControllerId,
        index: u32,
        restart: &Restart,
        ctx: &mut Context,
    ) {
        let (controller, boot) = (&mut self.controllers[id], ctx.now + restart.down_for);
        ctx.tell(controller.member(index), || Happening::Stops);
        let instance = &mut controller.instances[index as usize];
        controller.open_streams -=
            u64::from(instance.is(Flag::Open) && !controller.streams.is_empty());
        controller.freshness.stop((instance, index), ctx.now, restart.state, boot);
        if let Some(versions) = controller.versions.filter(|_| restart.state == KeptState::Lose) {
            let first_boot = self.hosts[restart.fleet].first_boot(index);
            self.versions[versions].forget(index, ctx.now, boot, first_boot);
        } else if let Some(versions) = controller.versions {
            self.versions[versions].put_off_boot(index, ctx.now, boot);
        }
        if controller.ticks.are_deferred() {
            controller.ticks.take_late(index, None, ctx.now);
        }
        if let Some(missed) = controller.missed.get_mut(index as usize) {
            *missed = None;
        }
    }

    /// Begins its next life, once all its controllers have stopped.
    pub(super) fn reboot(&mut self, index: u32, restart: &Restart, ctx: &mut Context) {
        let hosts = &mut self.hosts[restart.fleet];
        hosts.reboot(index, ctx.now + restart.down_for, restart.new_names);
        let own = self.controllers.iter_mut().filter(|it| it.settings.fleet == restart.fleet);
        own.for_each(|controller| controller.boot(index, hosts, ctx));
    }

    /// A cycle of it was overdue when a restart or the end of the run cut it off.
    pub(super) fn mark_failed(&mut self, id: ControllerId, index: u32) {
        self.controllers[id].instances[index as usize].set(Flag::Failed, true);
    }

    pub(super) fn key(&self, id: ControllerId) -> Key {
        self.controllers[id].ticks.key
    }
}

/// Starting cycles. Each method that gives a call has marked its instance as busy.
impl Fleets {
    /// An instance's startup wait ends, or it ticks.
    #[inline(always)]
    pub(super) fn on_tick(
        &mut self,
        id: ControllerId,
        index: u32,
        ctx: &mut Context,
    ) -> Option<Call> {
        let (controller, now) = (&mut self.controllers[id], ctx.now);
        if !controller.take_alarm(index, now) {
            return None;
        }
        if controller.is_prompt && controller.instances[index as usize].is_free() {
            let keys = controller.ticks.keys_at(index, now);
            return Some(controller.call(index, Cause::Tick, keys, now));
        }
        let (cause, number) = self.judge_tick(id, index, ctx)?;
        Some(self.open_cycle(Start::new(id, index, cause, number), now))
    }

    /// The cause and the number of the cycle that it starts now, if any.
    #[cold]
    fn judge_tick(
        &mut self,
        id: ControllerId,
        index: u32,
        ctx: &mut Context,
    ) -> Option<(Cause, u64)> {
        let (controller, now) = (&mut self.controllers[id], ctx.now);
        if !controller.instances[index as usize].is(Flag::Ready) {
            return self.start_up(id, index, ctx).map(|number| (Cause::Startup, number));
        }
        let start = Start::new(id, index, Cause::Tick, controller.ticks.number(index, now));
        let starts = if controller.ticks.are_deferred() {
            controller.plan_next_tick(index, now, ctx);
            let jitter = controller.ticks.jitter(index, Cause::Tick, start.number);
            let is_skipped = jitter.is_zero() && controller.ticks.has_just_overrun(index, now);
            !is_skipped && self.starts_after(start, jitter, ctx)
        } else if self.starts(start, ctx) {
            true
        } else {
            self.controllers[id].plan_next_tick(index, now, ctx);
            false
        };
        starts.then_some((Cause::Tick, start.number))
    }

    #[inline(always)]
    fn open_cycle(&mut self, start: Start, now: Time) -> Call {
        self.controllers[start.controller].open_cycle(start, now)
    }

    /// The keys of the cycles that these ticks, of which it is the controller, are likely to start.
    pub(super) fn foresee(
        &mut self,
        id: ControllerId,
        ticks: &[Entry<Event>],
    ) -> impl Iterator<Item = Key> {
        let Controller { ticks: own, instances, .. } = &mut self.controllers[id];
        ticks.iter().filter_map(move |entry| match *entry {
            (at, Event::Tick(of, index)) if of == id && instances[index as usize].is_free() => {
                Some(own.keys_at(index, at).0)
            }
            _ => None,
        })
    }

    /// See [`Plan::ticks_alone`].
    pub(super) fn ticks_alone(&self, id: ControllerId) -> bool {
        self.controllers[id].ticks_alone
    }

    /// The number of its startup cycle, if that starts.
    fn start_up(&mut self, id: ControllerId, index: u32, ctx: &mut Context) -> Option<u64> {
        let controller = &mut self.controllers[id];
        let (settings, instance) =
            (&controller.settings, &mut controller.instances[index as usize]);
        instance.set(Flag::Ready, true);
        let too_old =
            settings.stale_after.is_some_and(|stale| ctx.now - instance.fresh_at >= stale);
        let runs = match settings.startup {
            Startup::Always => true,
            Startup::IfStale => too_old || !instance.is(Flag::HasData),
            Startup::Never => false,
        };
        if !runs && settings.startup == Startup::IfStale {
            ctx.tell(controller.member(index), || Happening::Skips(Skip::Fresh));
        }
        let fleet = settings.fleet;
        let start =
            controller.start_of(index, Cause::Startup, self.hosts[fleet].restarts(index).into());
        if runs && self.starts(start, ctx) {
            return Some(start.number);
        }
        self.controllers[id].plan_first_tick(index, ctx.now, &self.hosts[fleet], ctx);
        self.fetch_missed(id, index, ctx);
        None
    }

    fn plan_fleet_tick(&mut self, id: ControllerId, flow: Flow, ctx: &mut Context) {
        let Controller { processes, settings, .. } = &mut self.controllers[id];
        ctx.schedule(processes.plan(flow, settings, ctx.now), Event::FleetTick(id, flow));
    }

    #[inline(always)]
    pub(super) fn on_fleet_tick(
        &mut self,
        id: ControllerId,
        flow: Flow,
        ctx: &mut Context,
    ) -> Option<Call> {
        let Controller { processes, settings, ticks, .. } = &mut self.controllers[id];
        if !processes.is_due(flow, ctx.now) {
            return None;
        }
        let dealt = processes.take(flow, settings, ticks, ctx.now);
        ctx.schedule(processes.plan(flow, settings, ctx.now), Event::FleetTick(id, flow));
        let dealt = dealt?;
        let start = Start::new(id, dealt.instance, Cause::Arrival, dealt.number);
        self.starts_after(start, dealt.delay, ctx).then(|| self.open_cycle(start, ctx.now))
    }

    /// Whether it starts now.
    #[inline]
    fn starts_after(&mut self, start: Start, delay: Span, ctx: &mut Context) -> bool {
        if !delay.is_zero() {
            self.defer(start, ctx.now + delay, ctx);
        }
        delay.is_zero() && self.starts(start, ctx)
    }

    /// What the instance itself put off does not outlive a restart. What comes from outside does.
    fn defer(&mut self, start: Start, at: Time, ctx: &mut Context) {
        if at < self.end {
            let life = (start.cause != Cause::Arrival).then(|| self.life(start));
            let (deferred, _) = self.deferred.insert(|_| Start { life, ..start });
            ctx.schedule(at, Event::Start(deferred.tag()));
        }
    }

    fn life(&self, start: Start) -> u32 {
        self.hosts[self.controllers[start.controller].settings.fleet].restarts(start.instance)
    }

    /// Its controller, its key and its row of a log.
    pub(super) fn deferred(&self, start: Tag<Start>) -> Option<(ControllerId, Key, Option<u32>)> {
        let start = *self.deferred.find(start)?;
        let controller = &self.controllers[start.controller];
        let (key, _) = controller.ticks.keys(start.instance, start.cause, start.number);
        Some((start.controller, key, controller.log_row(start)))
    }

    pub(super) fn on_deferred(
        &mut self,
        start: Tag<Start>,
        ctx: &mut Context,
    ) -> Option<(ControllerId, Call)> {
        let start = self.deferred.take(start)?;
        let is_void = start.life.is_some_and(|life| life != self.life(start));
        (!is_void && self.starts(start, ctx))
            .then(|| (start.controller, self.open_cycle(start, ctx.now)))
    }

    /// Whether a cycle that is due can start.
    #[inline(always)]
    fn starts(&mut self, start: Start, ctx: &mut Context) -> bool {
        let (controller, index) = (&self.controllers[start.controller], start.instance as usize);
        let is_failing = |stream| self.controllers[stream].instances[index].is(Flag::Failing);
        let is_needed = controller.settings.while_down.is_none_or(is_failing);
        let starts = is_needed && controller.instances[index].is_free();
        if !starts {
            self.skip(start, is_needed, ctx);
        }
        starts
    }

    /// A publication or a jittered tick that cannot start now is made up for later.
    #[cold]
    fn skip(&mut self, start: Start, is_needed: bool, ctx: &mut Context) {
        let (controller, index) = (&mut self.controllers[start.controller], start.instance);
        match start.cause {
            Cause::Publication if is_needed => {
                controller.missed[index as usize] = NonZeroU64::new(start.number)
            }
            Cause::Tick if is_needed && controller.ticks.are_deferred() => {
                controller.ticks.note_late(index, start.number)
            }
            _ => {}
        }
        if controller.instances[index as usize].is(Flag::Ready) {
            let why = if is_needed { Skip::Busy } else { Skip::StreamIsWell };
            ctx.tell(controller.member(index), || Happening::Skips(why));
        }
    }

    fn fetch_missed(&mut self, id: ControllerId, index: u32, ctx: &mut Context) {
        let missed = self.controllers[id].missed.get_mut(index as usize);
        if let Some(number) = missed.and_then(Option::take)
            && self.may_be_behind(id, index, ctx.now)
        {
            let start = self.controllers[id].start_of(index, Cause::Publication, number.get());
            self.defer(start, ctx.now, ctx);
        }
    }

    fn may_be_behind(&self, id: ControllerId, index: u32, now: Time) -> bool {
        self.controllers[id].versions.is_none_or(|it| self.versions[it].may_be_behind(index, now))
    }

    /// Reads the instances that are about to tick in one tight loop, so that their cache misses
    /// overlap.
    pub(super) fn read_ahead(&self, upcoming: &[Entry<Event>]) {
        if self.fit_in_cache {
            return;
        }
        let touch = |(_, event): &Entry<Event>| match *event {
            Event::Tick(id, index) => self.controllers[id].instances[index as usize].touch(),
            _ => 0,
        };
        std::hint::black_box(upcoming.iter().map(touch).fold(0, u64::wrapping_add));
    }
}

/// Cycles under way, and their ends.
impl Fleets {
    /// An instance's request arrives. What the first of an attempt finds sets how many follow.
    #[inline(always)]
    pub(super) fn on_arrival(&mut self, id: ControllerId, request: &mut Request, now: Time) {
        let (controller, index) = (&mut self.controllers[id], request.lineage.origin.index());
        let instance = &mut controller.instances[index as usize];
        if request.row.is_measured() && instance.requests != u32::MAX {
            instance.requests += 1;
        }
        if rarely(request.index > 0) {
            return;
        }
        let (settings, found) = (&controller.settings, &mut request.found);
        found.requests = settings.requests;
        if let Some(versions) = controller.fetches() {
            let version = self.versions[versions].current(now);
            let is_new = self.versions[versions].lacks(index, version);
            let requests = settings.requests_on_change.filter(|_| is_new).unwrap_or(found.requests);
            *found = Found { requests, version, is_new, ..*found };
        }
    }

    pub(super) fn count_refusal(&mut self, id: ControllerId, index: u32) {
        let instance = &mut self.controllers[id].instances[index as usize];
        instance.refused = instance.refused.saturating_add(1);
    }

    #[inline(always)]
    pub(super) fn on_end(&mut self, id: ControllerId, index: u32, ended: Ended, ctx: &mut Context) {
        let (controller, now) = (&mut self.controllers[id], ctx.now);
        let hosts = || &self.hosts[controller.settings.fleet];
        let instance = &mut controller.instances[index as usize];
        instance.set(Flag::Busy, false);
        if let Some(version) = ended.version {
            controller.freshness.succeed((instance, index), now, || hosts().first_boot(index));
            if let Some(versions) = controller.fetches() {
                self.versions[versions].fetch(index, version, now, hosts());
            }
        } else if ended.has_tried || hosts().paused_since(index, now).is_none() {
            instance.set(Flag::Failed, true);
        }
        if ended.cause == Cause::Tick && controller.is_prompt {
            controller.plan_next_tick(index, ended.began, ctx);
        } else if rarely(ended.cause != Cause::Arrival) {
            self.plan_after(id, index, (ended.cause, ended.began), ctx);
        }
    }

    /// What an instance does next, once the cycle that had this cause and beginning has ended.
    #[inline(never)]
    fn plan_after(
        &mut self,
        id: ControllerId,
        index: u32,
        (cause, began): (Cause, Time),
        ctx: &mut Context,
    ) {
        let (controller, now) = (&mut self.controllers[id], ctx.now);
        let are_deferred = controller.ticks.are_deferred();
        match cause {
            Cause::Tick if !are_deferred => controller.plan_next_tick(index, began, ctx),
            Cause::Startup => controller.plan_first_tick(
                index,
                began,
                &self.hosts[controller.settings.fleet],
                ctx,
            ),
            _ => {}
        }
        let tick_began = (cause == Cause::Tick).then_some(began);
        if are_deferred && let Some(number) = controller.ticks.take_late(index, tick_began, now) {
            self.defer(Start::new(id, index, Cause::Tick, number), now, ctx);
        }
        self.fetch_missed(id, index, ctx);
    }
}

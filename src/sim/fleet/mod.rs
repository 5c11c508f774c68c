//! Fleets: their instances, and the controllers that decide when those start cycles.

mod controller;
mod editions;
mod hosts;
mod instance;
mod jobs;
mod metrics;
mod planning;
mod process;
mod schedule;
mod streams;
#[cfg(test)]
mod tests;
mod timing;
mod versions;

use std::num::NonZeroU64;

use super::agenda::Entry;
use super::caller::Call;
use super::chance::For;
use super::context::Context;
use super::event::Event;
use super::request::{Found, Request};
use super::steps::{Row, Steps};
use super::{Cause, Halt, Happening, Skip};
use crate::branch::rarely;
use crate::ids::{ControllerId, FleetId, Table};
use crate::prefetch::read_ahead;
use crate::random::Key;
use crate::scenario::{KeptState, Plan, Restart, Startup};
use crate::slab::{Slab, Tag};
use crate::time::{Span, Time};
use controller::Controller;
pub(super) use hosts::{Hosts, Pause};
use instance::Flag;
use jobs::{Fared, Job};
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
    pub(super) has_failed: bool,
    /// Of the settings under which it ran.
    pub(super) edition: u16,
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
        let controllers = plan.controllers.entries();
        let controllers = controllers.map(|(id, it)| {
            size(it.fleet).saturating_mul(Controller::bytes_per_instance(plan, id))
        });
        let life = (size_of::<hosts::Life>() + size_of::<Entry<Event>>()) as u64;
        let lives = plan.fleets.ids().filter(|it| plan.restarts(*it)).map(|it| size(it) * life);
        let versions =
            Versions::needed(plan).map(|(fleet, _)| size(fleet) * size_of::<u64>() as u64);
        controllers.chain(lives).chain(versions).fold(0, u64::saturating_add)
    }

    pub(super) fn bytes(&self) -> usize {
        self.deferred.bytes()
            + self.controllers.iter().flat_map(|it| &it.jobs).map(|it| it.bytes()).sum::<usize>()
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
        self.look_for_work(id, index, ctx);
        self.plan_under_way(id, index, ctx);
    }

    /// Starts what belongs to the whole fleet.
    pub(super) fn open_schedule(&mut self, id: ControllerId, ctx: &mut Context) {
        self.plan_flows(id, Flow::AT_START, ctx);
    }

    pub(super) fn set_surge(&mut self, id: ControllerId, factor: f64, ctx: &mut Context) {
        let flows = self.controllers[id].processes.set_surge(factor);
        self.plan_flows(id, flows, ctx);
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
        controller.ticks.take_late(index, (None, None), ctx.now);
        if let Some(missed) = controller.missed.get_mut(index as usize) {
            *missed = None;
        }
        let kept = controller
            .editions
            .of(index)
            .settings
            .buffer
            .filter(|_| restart.state == KeptState::Keep);
        if let Some(idle) =
            controller.jobs.as_mut().and_then(|it| it.stop(index, kept, (ctx.now, ctx.row)))
        {
            self.look_for_work(id, idle, ctx);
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
        self.controllers[id].editions.usual.timing.key
    }

    /// How many nanoseconds an instance's wall clock is ahead.
    pub(super) fn skew(&self, id: ControllerId, index: u32) -> i64 {
        let controller = &self.controllers[id];
        self.hosts[controller.settings.fleet].skew(index, controller.timing(index).clock_skew)
    }

    pub(super) fn begin_measuring(&mut self) {
        self.controllers.iter_mut().flat_map(|it| &mut it.jobs).for_each(|it| it.begin_measuring());
    }

    pub(super) fn end_step(&mut self, row: Row) {
        self.controllers.iter_mut().flat_map(|it| &mut it.jobs).for_each(|it| it.end_step(row));
    }
}

/// Starting cycles. Each method that gives a call has marked its instance as busy.
impl Fleets {
    /// The tick of a free instance whose cycle begins at once. Any other is for [`Self::on_tick`].
    #[inline(always)]
    pub(super) fn on_prompt_tick(
        &mut self,
        id: ControllerId,
        index: u32,
        now: Time,
    ) -> Option<Call> {
        let controller = &mut self.controllers[id];
        let is_prompt = controller.is_prompt && controller.instances[index as usize].is_free();
        if rarely(!is_prompt || !controller.take_alarm(index, now)) {
            return None;
        }
        let keys = controller.ticks.keys_at(&controller.editions.usual.timing, index, now);
        Some(controller.call(index, (Cause::Tick, keys), true, now))
    }

    /// An instance's startup wait ends, or it ticks.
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
        if !controller.instances[index as usize].is(Flag::Ready) {
            return self.start_up(id, index, ctx);
        }
        let timing = *controller.timing(index);
        let start =
            Start::new(id, index, Cause::Tick, controller.ticks.number(&timing, index, now));
        if !timing.are_deferred {
            let call = self.start(start, ctx);
            if call.is_none() {
                self.plan_next_tick(id, index, now, ctx);
            }
            return call;
        }
        self.plan_next_tick(id, index, now, ctx);
        let jitter = timing.jitter(index, Cause::Tick, start.number);
        if jitter.is_zero() && self.controllers[id].ticks.has_just_overrun(index, now) {
            return None;
        }
        self.due_after(start, jitter, ctx).and_then(|start| self.start(start, ctx))
    }

    /// The keys of the cycles that these ticks, of which it is the controller, are likely to start.
    pub(super) fn foresee(
        &mut self,
        id: ControllerId,
        ticks: &[Entry<Event>],
    ) -> impl Iterator<Item = Key> {
        let Controller { ticks: own, instances, editions, .. } = &mut self.controllers[id];
        ticks.iter().filter_map(move |entry| match *entry {
            (at, Event::Tick(of, index)) if of == id && instances[index as usize].is_free() => {
                Some(own.keys_at(&editions.usual.timing, index, at).0)
            }
            _ => None,
        })
    }

    /// See [`Plan::ticks_alone`].
    pub(super) fn ticks_alone(&self, id: ControllerId) -> bool {
        self.controllers[id].ticks_alone
    }

    /// Its startup cycle, if that starts.
    fn start_up(&mut self, id: ControllerId, index: u32, ctx: &mut Context) -> Option<Call> {
        let (controller, now) = (&mut self.controllers[id], ctx.now.0 as i64);
        controller.note_latest(index, |latest| (latest.tick, latest.cycle_end) = (now, now));
        let (settings, instance) =
            (&controller.editions.of(index).settings, &mut controller.instances[index as usize]);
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
        let start = controller.start_of(
            index,
            Cause::Startup,
            self.hosts[settings.fleet].restarts(index).into(),
        );
        // With a buffer, no tick is lost to a long startup cycle.
        let ticks_meanwhile =
            settings.buffer.is_some() && controller.timing(index).grid().is_some();
        let call = if runs { self.start(start, ctx) } else { None };
        if call.is_none() || ticks_meanwhile {
            self.plan_first_tick(id, index, ctx.now, ctx);
        }
        if call.is_none() {
            self.fetch_missed(id, index, ctx);
            self.look_for_work(id, index, ctx);
        }
        call
    }

    /// It does so before any tick of this instant. Gives whether there may be any.
    fn look_for_work(&self, id: ControllerId, index: u32, ctx: &mut Context) -> bool {
        let has_some = self.controllers[id].jobs.as_ref().is_some_and(|it| it.may_have_some(index));
        if has_some {
            ctx.schedule(ctx.now, Event::Free(id, index));
        }
        has_some
    }

    /// An instance takes the next job of its batch or its buffer.
    pub(super) fn on_free(
        &mut self,
        id: ControllerId,
        index: u32,
        ctx: &mut Context,
    ) -> Option<Call> {
        let controller = &mut self.controllers[id];
        let jobs =
            controller.jobs.as_mut().filter(|_| controller.instances[index as usize].is_free())?;
        if jobs.spins() {
            ctx.halt = Some(Halt::Spins { controller: id, at: ctx.now });
        }
        let job = jobs.take(index)?;
        Some(controller.open_job(index, job, ctx.now))
    }

    /// Gives the cycle that is due now, if any.
    #[inline(always)]
    pub(super) fn on_fleet_tick(
        &mut self,
        id: ControllerId,
        flow: Flow,
        ctx: &mut Context,
    ) -> Option<Start> {
        let Controller { processes, settings, editions, .. } = &mut self.controllers[id];
        if !processes.is_due(flow, ctx.now) {
            return None;
        }
        let dealt = processes.take(flow, editions, ctx.now);
        ctx.schedule(processes.plan(flow, settings, ctx.now), Event::FleetTick(id, flow));
        let dealt = dealt?;
        self.due_after(
            Start::new(id, dealt.instance, Cause::Arrival, dealt.number),
            dealt.delay,
            ctx,
        )
    }

    /// Gives it back if it is due now.
    #[inline(always)]
    fn due_after(&mut self, start: Start, delay: Span, ctx: &mut Context) -> Option<Start> {
        if delay.is_zero() {
            return Some(start);
        }
        self.defer(Start { ..start }, ctx.now + delay, ctx);
        None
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
        let (key, _) =
            controller.timing(start.instance).keys(start.instance, start.cause, start.number);
        Some((start.controller, key, controller.log_row(start.cause, start.number)))
    }

    pub(super) fn on_deferred(
        &mut self,
        start: Tag<Start>,
        ctx: &mut Context,
    ) -> Option<(ControllerId, Call)> {
        let start = self.deferred.take(start)?;
        let is_void = start.life.is_some_and(|life| life != self.life(start));
        Some((start.controller, if is_void { None } else { self.start(start, ctx) }?))
    }

    /// As [`Self::on_prompt_tick`], for a cycle that is due. Any other is for [`Self::start`].
    #[inline(always)]
    pub(super) fn start_promptly(&mut self, start: Start, now: Time) -> Option<Call> {
        let controller = &mut self.controllers[start.controller];
        let is_prompt =
            controller.is_prompt && controller.instances[start.instance as usize].is_free();
        if rarely(!is_prompt) { None } else { Some(controller.open_usual(start, now)) }
    }

    /// A cycle that is due starts, if it can.
    pub(super) fn start(&mut self, start: Start, ctx: &mut Context) -> Option<Call> {
        let (controller, index) = (&self.controllers[start.controller], start.instance as usize);
        let is_failing = |stream| self.controllers[stream].instances[index].is(Flag::Failing);
        let is_needed = controller.settings.while_down.is_none_or(is_failing);
        if is_needed && controller.instances[index].is_free() && controller.jobs.is_none() {
            return Some(self.controllers[start.controller].open_cycle(start, ctx.now));
        }
        self.hold(start, is_needed, ctx)
    }

    /// It goes through the buffer if there is one. Else a publication or a jittered tick that cannot
    /// start now is made up for later, and any other is skipped.
    #[cold]
    fn hold(&mut self, start: Start, is_needed: bool, ctx: &mut Context) -> Option<Call> {
        let Start { instance: index, cause, number, .. } = start;
        let (controller, now) = (&mut self.controllers[start.controller], ctx.now);
        let (edition, instance) =
            (controller.editions.of(index), controller.instances[index as usize]);
        let is_due = is_needed && instance.is(Flag::Ready);
        if let Some((jobs, buffer)) =
            controller.jobs.as_mut().zip(edition.settings.buffer).filter(|_| is_due)
        {
            let job = Job { cause, number, tries: 0, ticked: Some(now) };
            match jobs.on_tick(index, job, instance.is_free(), buffer, ctx.row) {
                Fared::Runs(job) => return Some(controller.open_job(index, job, now)),
                Fared::Waits(count) => {
                    ctx.tell(controller.member(index), || Happening::Buffers(count))
                }
                _ => ctx.tell(controller.member(index), || Happening::Drops),
            }
            return None;
        }
        match cause {
            Cause::Arrival if is_due && !edition.one_at_a_time => {
                return Some(controller.open_cycle(start, now));
            }
            Cause::Publication if is_needed => {
                controller.missed[index as usize] = NonZeroU64::new(number)
            }
            Cause::Tick if is_needed && edition.timing.are_deferred => {
                controller.ticks.note_late(index, number)
            }
            _ => {}
        }
        if instance.is(Flag::Ready) {
            let why = if is_needed { Skip::Busy } else { Skip::StreamIsWell };
            ctx.tell(controller.member(index), || Happening::Skips(why));
        }
        None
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
        let Controller { versions, is_told_by_another, .. } = self.controllers[id];
        versions.is_none_or(|it| self.versions[it].may_be_behind(index, is_told_by_another, now))
    }

    /// Of the instances that are about to tick.
    pub(super) fn read_ahead(&self, upcoming: &[Entry<Event>]) {
        if self.fit_in_cache {
            return;
        }
        let touch = |(_, event): &Entry<Event>| match *event {
            Event::Tick(id, index) => self.controllers[id].instances[index as usize].touch(),
            _ => 0,
        };
        read_ahead(upcoming.iter().map(touch));
    }

    /// The same for a flow. Gives those instances.
    #[inline(always)]
    pub(super) fn read_flow_ahead(&self, id: ControllerId, flow: Flow) -> Option<&[u32]> {
        let Controller { processes, instances, .. } = &self.controllers[id];
        let upcoming = processes.upcoming(flow)?;
        read_ahead(upcoming.iter().map(|index| instances[*index as usize].touch()));
        Some(upcoming)
    }
}

/// Cycles under way, and their ends.
impl Fleets {
    /// An instance's request arrives. Gives until when the source is to hold it, if it is a long poll
    /// that finds nothing new.
    #[inline(always)]
    pub(super) fn on_arrival(
        &mut self,
        id: ControllerId,
        request: &mut Request,
        now: Time,
    ) -> Option<Time> {
        let (controller, index) = (&mut self.controllers[id], request.lineage.origin.index());
        let instance = &mut controller.instances[index as usize];
        if request.row.is_measured() && instance.requests != u32::MAX {
            instance.requests += 1;
        }
        if rarely(controller.minds_arrivals) { self.meet(id, request, now) } else { None }
    }

    #[inline(never)]
    fn meet(&self, id: ControllerId, request: &mut Request, now: Time) -> Option<Time> {
        if request.index == 0 {
            self.find(id, request, now);
        }
        let controller = &self.controllers[id];
        let (settings, versions) =
            (&controller.editions.nth(request.lineage.edition).settings, controller.fetches()?);
        if let Some(costs) =
            settings.request_cost_on_change.as_ref().filter(|_| request.found.is_new)
        {
            request.lineage.cost = costs.draw(|| For::Cost.of(request.cycle_key()));
        }
        let longest =
            settings.long_poll.as_ref().filter(|_| request.index == 0 && !request.found.is_new)?;
        let published = self.versions[versions].publications.next_after(now);
        Some(published.min(now + longest.draw(|| For::LongPoll.of(request.key()))))
    }

    /// What the first request of an attempt finds sets how many follow.
    pub(super) fn find(&self, id: ControllerId, request: &mut Request, now: Time) {
        let (controller, found) = (&self.controllers[id], &mut request.found);
        let settings = &controller.editions.nth(request.lineage.edition).settings;
        found.requests = settings.requests;
        if let Some(versions) = controller.fetches() {
            let version = self.versions[versions].current(now);
            let is_new = self.versions[versions].lacks(request.lineage.origin.index(), version);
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
        let was_busy = instance.is(Flag::Busy);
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
            controller.plan_usual_tick(index, ended.began, ctx);
        } else if rarely(ended.cause != Cause::Arrival || controller.is_flexible) {
            self.plan_after(id, index, (Ended { ..ended }, was_busy), ctx);
        }
    }

    /// What an instance does next, once a cycle has ended.
    #[inline(never)]
    fn plan_after(
        &mut self,
        id: ControllerId,
        index: u32,
        (ended, was_busy): (Ended, bool),
        ctx: &mut Context,
    ) {
        let (controller, now) = (&mut self.controllers[id], ctx.now);
        let (own, timing) = (controller.editions.nth(ended.edition), *controller.timing(index));
        // A cycle that overlaps others did not make its instance busy, and does not free it.
        controller.instances[index as usize].raise(Flag::Busy, was_busy && !own.one_at_a_time);
        let returns_to = own.settings.buffer.filter(|it| it.keep_failed && ended.has_failed);
        match controller.jobs.as_mut().map(|jobs| jobs.on_end(index, returns_to, (now, ctx.row))) {
            Some(Fared::Waits(_) | Fared::Returns) => {
                ctx.tell(controller.member(index), || Happening::Keeps)
            }
            Some(Fared::IsDropped) => ctx.tell(controller.member(index), || Happening::Drops),
            _ => {}
        }
        controller.note_latest(index, |latest| latest.cycle_end = now.0 as i64);
        let is_planned =
            controller.alarm(index).is_some() || !controller.instances[index as usize].is_free();
        let (is_flexible, keeps_late) = (controller.is_flexible, controller.jobs.is_none());
        match ended.cause {
            _ if self.look_for_work(id, index, ctx) || is_planned => {}
            Cause::Startup => self.plan_first_tick(id, index, ended.began, ctx),
            Cause::Tick if !timing.are_deferred => self.plan_next_tick(id, index, ended.began, ctx),
            _ if is_flexible && timing.sleeps => self.controllers[id].sleep(index, ctx),
            _ => {}
        }
        let cycle = ((ended.cause == Cause::Tick).then_some(ended.began), timing.grid());
        if keeps_late
            && (timing.are_deferred || is_flexible)
            && let Some(number) = self.controllers[id].ticks.take_late(index, cycle, now)
        {
            self.defer(Start::new(id, index, Cause::Tick, number), now, ctx);
        }
        self.fetch_missed(id, index, ctx);
    }
}

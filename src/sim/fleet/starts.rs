//! Starting cycles. Each method that gives a call has marked its instance as busy.

use std::num::NonZeroU64;

use super::controller::Controller;
use super::instance::Flag;
use super::jobs::{Fared, Job};
use super::latest::{Latest, PutOff};
use super::process::Dealt;
use super::{Fleets, Flow, Start};
use crate::branch::rarely;
use crate::ids::ControllerId;
use crate::prefetch::read_ahead;
use crate::random::Key;
use crate::scenario::Startup;
use crate::sim::agenda::Entry;
use crate::sim::caller::Call;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::{Cause, Halt, Happening, Skip};
use crate::slab::{Handle, Tag};
use crate::time::Time;

impl Fleets {
    /// The tick of a free instance whose cycle begins at once. Any other is for [`Self::on_tick`].
    #[inline]
    pub(in crate::sim) fn on_prompt_tick(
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
    pub(in crate::sim) fn on_tick(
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
            // With a buffer it has yet to run, and a sleep counts from the end of that.
            let controller = &self.controllers[id];
            let waits =
                controller.jobs.is_some() && !controller.instances[index as usize].is_free();
            if call.is_none() && !waits {
                self.plan_next_tick(id, index, now, ctx);
            }
            return call;
        }
        let tick = (now + timing.lead).0 as i64;
        controller.note_latest(index, |latest| latest.note_tick(tick));
        self.plan_next_tick(id, index, now, ctx);
        let jitter = timing.jitter(index, Cause::Tick, start.number);
        if jitter.is_zero() && self.controllers[id].ticks.has_just_overrun(index, now) {
            return None;
        }
        if jitter.is_zero() {
            return self.start(start, ctx);
        }
        self.put_off(start, tick, (now + jitter).0 as i64, ctx);
        None
    }

    /// The keys of the cycles that these ticks, of which it is the controller, are likely to start.
    pub(in crate::sim) fn foresee(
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

    /// See [`Plan::ticks_alone`](crate::scenario::Plan::ticks_alone).
    pub(in crate::sim) fn ticks_alone(&self, id: ControllerId) -> bool {
        self.controllers[id].ticks_alone
    }

    /// Its startup cycle, if that starts.
    fn start_up(&mut self, id: ControllerId, index: u32, ctx: &mut Context) -> Option<Call> {
        let (controller, now) = (&mut self.controllers[id], ctx.now.0 as i64);
        controller.note_latest(index, |latest| *latest = Latest::at(now));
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
    pub(super) fn look_for_work(&self, id: ControllerId, index: u32, ctx: &mut Context) -> bool {
        let has_some = self.controllers[id].jobs.as_ref().is_some_and(|it| it.may_have_some(index));
        if has_some {
            ctx.schedule(ctx.now, Event::Free(id, index));
        }
        has_some
    }

    /// An instance takes the next job of its batch or its buffer.
    pub(in crate::sim) fn on_free(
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

    /// Gives the instance and the number of the cycle that is due now, if any.
    #[inline]
    pub(in crate::sim) fn on_fleet_tick(
        &mut self,
        id: ControllerId,
        flow: Flow,
        ctx: &mut Context,
    ) -> Option<(u32, u64)> {
        let Controller { processes, settings, editions, .. } = &mut self.controllers[id];
        if !processes.is_due(flow, ctx.now) {
            return None;
        }
        let dealt = processes.take(flow, editions, ctx.now);
        ctx.agenda
            .schedule_soon(processes.plan(flow, settings, ctx.now), Event::FleetTick(id, flow));
        let Dealt { instance, number, delay } = dealt?;
        if !delay.is_zero() {
            self.defer(Start::new(id, instance, Cause::Arrival, number), ctx.now + delay, ctx);
        }
        delay.is_zero().then_some((instance, number))
    }

    /// What the instance itself put off does not outlive a restart. What comes from outside does.
    pub(super) fn defer(&mut self, start: Start, at: Time, ctx: &mut Context) -> Handle<Start> {
        if at >= self.end {
            return Handle::NONE;
        }
        let life = (start.cause != Cause::Arrival).then(|| self.life(start));
        let (deferred, _) = self.deferred.insert(|_| Start { life, ..start });
        ctx.schedule(at, Event::Start(deferred.tag()));
        deferred
    }

    /// Jitter moves the `tick` at that point of the grid. Either may lie before the run.
    pub(super) fn put_off(&mut self, start: Start, tick: i64, at: i64, ctx: &mut Context) {
        let deferred =
            u64::try_from(at).map_or(Handle::NONE, |at| self.defer(start, Time(at), ctx));
        let put_off = PutOff { tick, at, start: deferred };
        self.controllers[start.controller]
            .note_latest(start.instance, |it| it.note_put_off(put_off));
    }

    fn life(&self, start: Start) -> u32 {
        self.hosts[self.controllers[start.controller].settings.fleet].restarts(start.instance)
    }

    /// Its controller, its key and its row of a log.
    pub(in crate::sim) fn deferred(
        &self,
        start: Tag<Start>,
    ) -> Option<(ControllerId, Key, Option<u32>)> {
        let start = *self.deferred.find(start)?;
        let controller = &self.controllers[start.controller];
        let (key, _) =
            controller.timing(start.instance).keys(start.instance, start.cause, start.number);
        Some((start.controller, key, controller.log_row(start.cause, start.number)))
    }

    pub(in crate::sim) fn on_deferred(
        &mut self,
        start: Tag<Start>,
        ctx: &mut Context,
    ) -> Option<(ControllerId, Call)> {
        let start = self.deferred.take(start)?;
        let is_void = start.is_withdrawn || start.life.is_some_and(|life| life != self.life(start));
        Some((start.controller, if is_void { None } else { self.start(start, ctx) }?))
    }

    /// As [`Self::on_prompt_tick`], for a cycle that is due. Any other is for [`Self::start`].
    #[inline]
    pub(in crate::sim) fn start_promptly(&mut self, start: Start, now: Time) -> Option<Call> {
        let controller = &mut self.controllers[start.controller];
        let is_prompt =
            controller.is_prompt && controller.instances[start.instance as usize].is_free();
        if rarely(!is_prompt) { None } else { Some(controller.open_usual(start, now)) }
    }

    /// A cycle that is due starts, if it can.
    pub(in crate::sim) fn start(&mut self, start: Start, ctx: &mut Context) -> Option<Call> {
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
                controller.missed[index as usize] = Some(NonZeroU64::MIN.saturating_add(number))
            }
            Cause::Tick if is_needed && (start.life.is_some() || edition.timing.has_jitter()) => {
                if let Some(interval) = edition.timing.grid() {
                    let gap = controller.latest.get(index as usize).and_then(Latest::gap);
                    controller.ticks.note_late(index, number, gap.unwrap_or(interval).min(interval))
                }
            }
            _ => {}
        }
        if instance.is(Flag::Ready) {
            let why = if is_needed { Skip::Busy } else { Skip::StreamIsWell };
            ctx.tell(controller.member(index), || Happening::Skips(why));
        }
        None
    }

    pub(super) fn fetch_missed(&mut self, id: ControllerId, index: u32, ctx: &mut Context) {
        let missed = self.controllers[id].missed.get_mut(index as usize);
        if let Some(number) = missed.and_then(Option::take)
            && self.may_be_behind(id, index, ctx.now)
        {
            let start = self.controllers[id].start_of(index, Cause::Publication, number.get() - 1);
            self.defer(start, ctx.now, ctx);
        }
    }

    pub(super) fn may_be_behind(&self, id: ControllerId, index: u32, now: Time) -> bool {
        let versions = self.controllers[id].versions.map(|it| &self.versions[it]);
        versions.is_none_or(|it| it.lacks(index, it.current(now)))
    }

    pub(in crate::sim) fn touch(&self, id: ControllerId, index: u32) -> u64 {
        self.controllers[id].instances[index as usize].touch()
    }

    /// Of the instances that are about to tick.
    pub(in crate::sim) fn read_ahead(&self, upcoming: &[Entry<Event>]) {
        if self.fit_in_cache {
            return;
        }
        let touch = |(_, event): &Entry<Event>| match *event {
            Event::Tick(id, index) => self.touch(id, index),
            _ => 0,
        };
        read_ahead(upcoming.iter().map(touch));
    }

    /// The same for a flow. Gives those instances.
    #[inline]
    pub(in crate::sim) fn read_flow_ahead(&self, id: ControllerId, flow: Flow) -> Option<&[u32]> {
        let Controller { processes, instances, .. } = &self.controllers[id];
        let upcoming = processes.upcoming(flow)?;
        read_ahead(upcoming.iter().map(|index| instances[*index as usize].touch()));
        Some(upcoming)
    }
}

//! Cycles under way: what their requests find, and what follows their ends.

use super::instance::Flag;
use super::jobs::Fared;
use super::{Fleets, Start};
use crate::branch::rarely;
use crate::ids::ControllerId;
use crate::sim::chance::For;
use crate::sim::context::Context;
use crate::sim::request::{Found, Request};
use crate::sim::{Cause, Happening};
use crate::time::Time;

/// A cycle that has ended.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Ended {
    pub(in crate::sim) cause: Cause,
    pub(in crate::sim) began: Time,
    /// Whether an attempt left, or was stopped by the breaker.
    pub(in crate::sim) has_tried: bool,
    pub(in crate::sim) has_failed: bool,
    /// Of the settings under which it ran.
    pub(in crate::sim) edition: u16,
    /// The one that it found, if it succeeded.
    pub(in crate::sim) version: Option<u64>,
}

impl Fleets {
    /// An instance's request arrives. Gives until when the source is to hold it, if it is a long poll
    /// that finds nothing new.
    #[inline]
    pub(in crate::sim) fn on_arrival(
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
    pub(in crate::sim) fn find(&self, id: ControllerId, request: &mut Request, now: Time) {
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

    pub(in crate::sim) fn count_refusal(&mut self, id: ControllerId, index: u32) {
        let instance = &mut self.controllers[id].instances[index as usize];
        instance.refused = instance.refused.saturating_add(1);
    }

    #[inline(always)]
    pub(in crate::sim) fn on_end(
        &mut self,
        id: ControllerId,
        index: u32,
        ended: Ended,
        ctx: &mut Context,
    ) {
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
        controller.note_latest(index, |latest| latest.note_cycle(now));
        if timing.sleeps && ended.cause == Cause::Tick {
            // It may be one that an earlier schedule had put off.
            controller.clear_alarm(index);
        }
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
        if keeps_late && (timing.are_deferred || is_flexible) {
            self.make_up_late(id, index, ended, ctx);
        }
        self.fetch_missed(id, index, ctx);
    }

    /// Of the ticks that came during a cycle, and one that comes as it ends.
    fn make_up_late(&mut self, id: ControllerId, index: u32, ended: Ended, ctx: &mut Context) {
        let (controller, length) = (&mut self.controllers[id], ctx.now - ended.began);
        let (timing, is_tick) = (controller.timing(index), ended.cause == Cause::Tick);
        let overruns = match timing.has_jitter() {
            true => is_tick && Some(length) >= timing.grid(),
            false => {
                let is_own = is_tick || ended.cause == Cause::Startup;
                is_own && !length.is_zero() && controller.alarm(index) == Some(ctx.now)
            }
        };
        if overruns {
            controller.ticks.note_overrun(index, ctx.now);
        }
        if let Some(number) = controller.ticks.take_late(index, is_tick.then_some(length)) {
            self.defer(Start::new(id, index, Cause::Tick, number), ctx.now, ctx);
        }
    }
}

//! When an instance next wakes: after its startup, after a tick, and after a change of its settings.

use super::controller::Latest;
use super::instance::Flag;
use super::timing::first_after;
use super::{Fleets, Flow, Start};
use crate::ids::ControllerId;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::{Cause, Happening};
use crate::time::{Span, Time};

impl Fleets {
    pub(super) fn plan_flows(
        &mut self,
        id: ControllerId,
        flows: impl IntoIterator<Item = Flow>,
        ctx: &mut Context,
    ) {
        let controller = &mut self.controllers[id];
        for flow in flows {
            let due = controller.processes.plan(flow, &controller.settings, ctx.now);
            ctx.schedule(due, Event::FleetTick(id, flow));
        }
    }

    fn wall_clock_tick(&self, id: ControllerId, index: u32) -> Option<i64> {
        let controller = &self.controllers[id];
        controller.wall_clock_tick(index, &self.hosts[controller.settings.fleet])
    }

    /// At time 0, for an instance that booted long ago.
    pub(super) fn plan_under_way(&mut self, id: ControllerId, index: u32, ctx: &mut Context) {
        let (point, controller) = (self.wall_clock_tick(id, index), &mut self.controllers[id]);
        let timing = *controller.timing(index);
        let Some((first, interval)) = timing.first_under_way(index, point).zip(timing.interval)
        else {
            return;
        };
        controller.set_alarm(index, first, ctx);
        let tick = (first + timing.lead).0 as i64 - interval.0 as i64;
        controller.note_latest(index, |latest| *latest = Latest { tick, cycle_end: tick.min(0) });
        for (number, at) in timing.carried_in(index, first) {
            self.defer(Start::new(id, index, Cause::Tick, number), at, ctx);
        }
    }

    /// After the startup wait, which ended at `ready`, and the startup cycle if there was one.
    pub(super) fn plan_first_tick(
        &mut self,
        id: ControllerId,
        index: u32,
        ready: Time,
        ctx: &mut Context,
    ) {
        let timing = self.controllers[id].timing(index);
        if let Some(interval) = timing.grid() {
            let point = self.wall_clock_tick(id, index).unwrap_or(ready.0 as i64);
            self.wake_for(
                id,
                index,
                (first_after(ctx.now.0 as i64, point, interval), interval),
                ctx,
            );
        } else if timing.sleeps {
            self.controllers[id].sleep(index, ctx);
        }
    }

    /// After the tick for which it woke then.
    pub(super) fn plan_next_tick(
        &mut self,
        id: ControllerId,
        index: u32,
        woke: Time,
        ctx: &mut Context,
    ) {
        let controller = &mut self.controllers[id];
        let timing = *controller.timing(index);
        match timing.grid() {
            _ if timing.sleeps => controller.sleep(index, ctx),
            _ if !controller.editions.are_several() => controller.plan_usual_tick(index, woke, ctx),
            Some(interval) => {
                self.plan_on_grid(id, index, ((woke + timing.lead).0 as i64, interval), ctx)
            }
            None => {}
        }
    }

    /// By its phase, or one interval after its `latest` tick, and at once if that has passed.
    fn plan_on_grid(
        &mut self,
        id: ControllerId,
        index: u32,
        (latest, interval): (i64, Span),
        ctx: &mut Context,
    ) {
        let now = ctx.now.0 as i64;
        let tick = match self.wall_clock_tick(id, index) {
            Some(point) => first_after(latest.max(now - 1), point, interval),
            None => Time((latest + interval.0 as i64).max(now) as u64),
        };
        self.wake_for(id, index, (tick, interval), ctx);
    }

    /// A tick whose jitter could have begun by now is drawn at once, and comes no sooner than now.
    fn wake_for(
        &mut self,
        id: ControllerId,
        index: u32,
        (mut tick, interval): (Time, Span),
        ctx: &mut Context,
    ) {
        let timing = *self.controllers[id].timing(index);
        if tick < ctx.now + timing.lead {
            let number = timing.number(tick.0 as i64 - timing.lead.0 as i64);
            let at = tick + timing.jitter(index, Cause::Tick, number) - timing.lead;
            self.defer(Start::new(id, index, Cause::Tick, number), at.max(ctx.now), ctx);
            tick = tick + interval;
        }
        let controller = &mut self.controllers[id];
        controller.note_latest(index, |latest| latest.tick = tick.0 as i64 - interval.0 as i64);
        controller.set_alarm(index, tick - timing.lead, ctx);
    }

    /// An instance has this edition from now on. Gives those that it had and has, if they differ.
    pub(in crate::sim) fn revise(
        &mut self,
        id: ControllerId,
        index: u32,
        edition: u16,
        ctx: &mut Context,
    ) -> Option<(u16, u16)> {
        let controller = &mut self.controllers[id];
        let (from, to) = controller.editions.put_under(index, edition)?;
        ctx.tell(controller.member(index), || Happening::Changes(to));
        let ([was, is], instance) = (
            [from, to].map(|it| controller.editions.nth(it)),
            controller.instances[index as usize],
        );
        controller.freshness.revise((&instance, index), is, ctx.now);
        let jobs =
            is.settings.schedule.jobs().filter(|jobs| Some(*jobs) != was.settings.schedule.jobs());
        let idle = jobs.zip(controller.jobs.as_mut()).map(|(size, jobs)| jobs.resize(size));
        let is_retimed = was.timing != is.timing && controller.alarm(index) != Some(ctx.now);
        let boots_otherwise =
            was.settings.startup_spread != is.settings.startup_spread || was.timing != is.timing;
        let flows = controller.processes.move_member(from, to);
        if !instance.is(Flag::Ready) && boots_otherwise {
            controller.boot(index, &self.hosts[controller.settings.fleet], ctx);
        } else if is_retimed {
            self.plan_afresh(id, index, ctx);
        }
        self.plan_flows(id, flows, ctx);
        idle.into_iter().flatten().for_each(|idle| _ = self.look_for_work(id, idle, ctx));
        Some((from, to))
    }

    fn plan_afresh(&mut self, id: ControllerId, index: u32, ctx: &mut Context) {
        let controller = &mut self.controllers[id];
        let (timing, latest) = (*controller.timing(index), controller.latest[index as usize]);
        controller.clear_alarm(index);
        if let Some(interval) = timing.grid() {
            self.plan_on_grid(id, index, (latest.tick, interval), ctx);
        } else if timing.sleeps && controller.instances[index as usize].is_free() {
            let length = controller.ticks.next_sleep(&timing, index);
            let wakes = (Time::ZERO + length).shifted(latest.cycle_end);
            controller.set_alarm(index, wakes.max(ctx.now), ctx);
        }
    }
}

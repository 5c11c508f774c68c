//! When an instance next wakes: after its startup, after a tick, and after a change of its settings.

use super::controller::Controller;
use super::instance::Flag;
use super::latest::Latest;
use super::timing::{Timing, first_after};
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
        if timing.sleeps {
            let (rest, luck) = timing.sleep_under_way(index);
            controller
                .note_latest(index, |latest| *latest = Latest::ago(timing.sleep(luck) - rest));
            return controller.set_alarm(index, Time::ZERO + rest, ctx);
        }
        let Some(interval) = timing.interval else {
            let Controller { latest, processes, .. } = controller;
            let ago = || Latest::ago(processes.since_latest_tick(timing.under_way(index)));
            return latest.get_mut(index as usize).into_iter().for_each(|it| *it = ago());
        };
        let point = point.unwrap_or_else(|| timing.under_way(index).within(interval).0 as i64);
        let first = first_after(-1, point - timing.lead.0 as i64, interval);
        controller.set_alarm(index, first, ctx);
        let tick = (first + timing.lead).0 as i64 - interval.0 as i64;
        controller.note_latest(index, |latest| {
            *latest = Latest::at(tick - interval.0 as i64);
            latest.note_tick(tick);
        });
        for (number, tick, at) in timing.ticks_before(index, first) {
            self.put_off(Start::new(id, index, Cause::Tick, number), tick, at, ctx);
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
            let (point, fleet) =
                (self.wall_clock_tick(id, index), self.controllers[id].settings.fleet);
            // A restart has gone before any tick of its instant, which must not be lost between two lives.
            let takes_up =
                point.is_some() && ready == ctx.now && self.hosts[fleet].restarts(index) > 0;
            let after = ctx.now.0 as i64 - i64::from(takes_up);
            let tick = first_after(after, point.unwrap_or(ready.0 as i64), interval);
            // A ticker goes on from the last tick that its startup cycle skipped.
            let skipped = point.is_none().then_some(tick.0 as i64 - interval.0 as i64);
            self.controllers[id].note_latest(index, |it| it.tick = skipped.unwrap_or(it.tick));
            self.wake_for(id, index, (tick, interval), Some(ready), ctx);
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
        self.wake_for(id, index, (tick, interval), None, ctx);
    }

    fn wake_for(
        &mut self,
        id: ControllerId,
        index: u32,
        (mut tick, interval): (Time, Span),
        begins: Option<Time>,
        ctx: &mut Context,
    ) {
        let timing = *self.controllers[id].timing(index);
        if tick < ctx.now + timing.lead {
            self.draw_at_once((id, index), tick, begins, ctx);
            tick = tick + interval;
        }
        self.controllers[id].set_alarm(index, tick - timing.lead, ctx);
    }

    /// For a tick whose jitter could have begun by now. It is missed if it falls before a new schedule
    /// `begins`, and else comes in what is left of its range.
    fn draw_at_once(
        &mut self,
        (id, index): (ControllerId, u32),
        tick: Time,
        begins: Option<Time>,
        ctx: &mut Context,
    ) {
        let controller = &mut self.controllers[id];
        let timing = *controller.timing(index);
        let number = timing.number(tick.0 as i64);
        let late = tick + timing.jitter(index, Cause::Tick, number);
        let at = match begins {
            _ if late >= ctx.now + timing.lead => late - timing.lead,
            Some(begins) if late < begins + timing.lead => return,
            Some(_) => ctx.now,
            None => ctx.now + timing.jitter_within(tick + timing.lead - ctx.now, index, number),
        };
        controller.note_latest(index, |latest| latest.note_tick(tick.0 as i64));
        self.put_off(Start::new(id, index, Cause::Tick, number), tick.0 as i64, at.0 as i64, ctx);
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
        let earlier = Some(was.timing).filter(|timing| *timing != is.timing);
        let boots_otherwise =
            was.settings.startup_spread != is.settings.startup_spread || earlier.is_some();
        let flows = controller.processes.move_member(from, to);
        if !instance.is(Flag::Ready) && boots_otherwise {
            controller.boot(index, &self.hosts[controller.settings.fleet], ctx);
        } else if let Some(earlier) = earlier {
            self.plan_afresh(id, index, &earlier, ctx);
        }
        self.plan_flows(id, flows, ctx);
        idle.into_iter().flatten().for_each(|idle| _ = self.look_for_work(id, idle, ctx));
        Some((from, to))
    }

    /// A tick that is due at this very instant runs.
    fn plan_afresh(&mut self, id: ControllerId, index: u32, earlier: &Timing, ctx: &mut Context) {
        let controller = &mut self.controllers[id];
        let (timing, alarm) = (*controller.timing(index), controller.alarm(index));
        let is_free = controller.instances[index as usize].is_free();
        let can_run = is_free || controller.jobs.is_some();
        let is_due = alarm == Some(ctx.now)
            && earlier.wakes_ahead().is_zero()
            && (can_run || !timing.sleeps);
        // Only the end of a startup cycle has yet to plan a tick on a grid.
        let starts_up = alarm.is_none() && earlier.grid().is_some();
        if starts_up || is_due && timing.wakes_ahead().is_zero() {
            return;
        }
        controller.clear_alarm(index);
        if let Some(interval) = timing.grid() {
            if is_due {
                self.draw_at_once((id, index), ctx.now, None, ctx);
            }
            return self.change_grid(
                id,
                index,
                (alarm.map(|it| it + earlier.wakes_ahead()), interval),
                ctx,
            );
        }
        self.withdraw_ahead(id, index, ctx.now);
        if timing.sleeps && is_free {
            let controller = &mut self.controllers[id];
            // With a new draw, many would be overdue after the slightest change.
            let length = match earlier.sleeps && alarm.is_some() {
                true => timing.sleep(
                    controller
                        .ticks
                        .luck_of_sleep([&controller.editions.usual.timing, &timing], index),
                ),
                false => controller.ticks.next_sleep(&timing, index),
            };
            let wakes =
                (Time::ZERO + length).shifted(controller.latest[index as usize].sleeps_from());
            controller.set_alarm(index, wakes.max(ctx.now), ctx);
        }
    }

    /// Given the tick for which it was to wake. Of the ticks whose points are to come, the old grid's have
    /// run up to now and the new one's run from now. So the load has no gap and no overlap.
    fn change_grid(
        &mut self,
        id: ControllerId,
        index: u32,
        (awaited, interval): (Option<Time>, Span),
        ctx: &mut Context,
    ) {
        let (point, now) = (self.wall_clock_tick(id, index), ctx.now.0 as i64);
        let latest = self.controllers[id].latest[index as usize];
        let first = match point {
            Some(point) => first_after(now - i64::from(latest.tick != now), point, interval),
            None => {
                Time((latest.ticks_from(interval, ctx.now) + interval.0 as i64).max(now) as u64)
            }
        };
        if latest.tick > now && latest.tick == first.0 as i64 {
            return self.wake_for(id, index, (first + interval, interval), None, ctx);
        }
        self.withdraw_ahead(id, index, ctx.now);
        let is_new_phase = point.is_some() && Some(first) != awaited;
        self.wake_for(id, index, (first, interval), is_new_phase.then_some(ctx.now), ctx);
    }

    fn withdraw_ahead(&mut self, id: ControllerId, index: u32, now: Time) {
        let ahead = self.controllers[id].latest[index as usize].take_ahead(now);
        if let Some(start) = ahead.and_then(|start| self.deferred.get_mut(start)) {
            start.is_withdrawn = true;
        }
    }
}

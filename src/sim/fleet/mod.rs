//! Fleets: their instances, and the controllers that decide when those start cycles.

mod controller;
mod cycles;
mod editions;
mod hosts;
mod instance;
mod jobs;
mod latest;
mod metrics;
mod planning;
mod process;
mod schedule;
mod starts;
mod streams;
#[cfg(test)]
mod tests;
mod timing;
mod versions;

use super::Happening;
use super::agenda::Entry;
use super::context::Context;
use super::event::Event;
use super::steps::{Row, Steps};
use crate::ids::{ControllerId, FleetId, Table};
use crate::random::Key;
use crate::scenario::{KeptState, Plan, Restart};
use crate::slab::Slab;
use crate::time::Time;
use controller::Controller;
pub(super) use cycles::Ended;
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

    #[inline]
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
        controller.ticks.take_late(index, None);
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

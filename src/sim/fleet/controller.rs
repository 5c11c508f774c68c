//! One controller: each instance boots, waits its startup offset, and then starts cycles.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::hosts::Hosts;
use super::instance::{Flag, Freshness, Instance};
use super::process::Processes;
use super::schedule::{Start, Ticks};
use super::streams::Stream;
use crate::branch::rarely;
use crate::ids::ControllerId;
use crate::metrics::Censored;
use crate::pacing::Identity;
use crate::random::Key;
use crate::scenario::{self, Plan, Schedule, Target};
use crate::sim::agenda::Entry;
use crate::sim::caller::{Call, Parent};
use crate::sim::context::{Context, Member};
use crate::sim::event::Event;
use crate::sim::steps::Steps;
use crate::sim::{Cause, Happening};
use crate::time::{Epoch, Span, Time};

/// The parts of the interval in which the last ticks are counted, for the chart of phases.
const PHASE_BINS: usize = 120;

pub(super) struct Controller {
    pub(super) id: ControllerId,
    pub(super) settings: Arc<scenario::Controller>,
    epoch: Epoch,
    /// The third field of the phase hash.
    identity: String,
    one_at_a_time: bool,
    pub(super) ticks_alone: bool,
    /// Whether only its own ticks start its cycles, each at once if the instance is free.
    pub(super) is_prompt: bool,
    pub(super) ticks: Ticks,
    pub(super) processes: Processes,
    pub(super) instances: Vec<Instance>,
    /// When each instance expects to wake, which tells an earlier life's tick. This and the next
    /// two are empty where the scenario has no use for them.
    alarms: Vec<Time>,
    /// The number of the fetch that was called for while the instance could not make it.
    pub(super) missed: Vec<Option<NonZeroU64>>,
    pub(super) streams: Vec<Stream>,
    pub(super) open_streams: u64,
    /// Its place among the fleets' versions.
    pub(super) versions: Option<usize>,
    pub(super) freshness: Freshness,
    pub(super) staleness: Censored,
    phases_from: Time,
    pub(super) phases: Vec<u64>,
}

impl Controller {
    pub(super) fn new(
        plan: &Plan,
        id: ControllerId,
        versions: Option<usize>,
        key: Key,
        steps: Steps,
    ) -> Self {
        let settings = plan.controllers[id].clone();
        let fleet = &plan.fleets[settings.fleet];
        let size_if = |needed: bool| if needed { fleet.size as usize } else { 0 };
        let drawn = settings.schedule.interval().filter(|_| steps.are_drawn);
        let ticks = Ticks::new(&settings, fleet.size, fleet.same_random, key);
        let is_triggered = plan.triggers(id).next().is_some();
        Self {
            id,
            epoch: plan.start,
            identity: match settings.call.target {
                Target::Source(source) => plan.sources[source].identity.clone(),
                queue => plan.name(queue).to_owned(),
            },
            one_at_a_time: !settings.schedule.overlaps(),
            ticks_alone: plan.ticks_alone(id),
            is_prompt: !ticks.are_deferred() && settings.while_down.is_none() && !is_triggered,
            processes: Processes::new(plan, &settings, ticks.key),
            ticks,
            instances: vec![Instance::default(); fleet.size as usize],
            alarms: vec![Time::NEVER; size_if(plan.restarts(settings.fleet))],
            missed: vec![None; size_if(is_triggered)],
            streams: vec![Stream::default(); size_if(settings.schedule.is_stream())],
            open_streams: 0,
            versions,
            freshness: Freshness::new(&settings, steps, steps.are_drawn),
            staleness: Censored::default(),
            phases_from: drawn.map_or(Time::NEVER, |one| (steps.end - one).max(steps.warmup)),
            phases: drawn.map_or(Vec::new(), |_| vec![0; PHASE_BINS]),
            settings,
        }
    }

    pub(super) fn bytes_per_instance(plan: &Plan, settings: &scenario::Controller) -> u64 {
        let (schedule, entry) = (settings.schedule, size_of::<Entry<Event>>());
        let sleeps = matches!(schedule, Schedule::Sleep { .. });
        let grid = schedule.interval().filter(|_| !sleeps);
        let deferred = grid.map_or(0, |interval| settings.tick_jitter.0.div_ceil(interval.0));
        let fixed = size_of::<Instance>()
            + entry
            + usize::from(sleeps || matches!(schedule, Schedule::Triggered)) * size_of::<u64>()
            + usize::from(plan.restarts(settings.fleet)) * size_of::<Time>()
            + usize::from(schedule.is_stream()) * size_of::<Stream>();
        deferred.saturating_mul((size_of::<Start>() + entry) as u64).saturating_add(fixed as u64)
    }

    /// Its place among the fleets' versions, unless it only listens for them.
    #[inline]
    pub(super) fn fetches(&self) -> Option<usize> {
        self.versions.filter(|_| rarely(self.streams.is_empty()))
    }

    pub(super) fn member(&self, index: u32) -> Member {
        Member { caller: self.id.into(), index }
    }

    pub(super) fn start_of(&self, instance: u32, cause: Cause, number: u64) -> Start {
        Start::new(self.id, instance, cause, number)
    }

    #[inline(always)]
    pub(super) fn set_alarm(&mut self, instance: u32, at: Time, ctx: &mut Context) {
        if let Some(alarm) = self.alarms.get_mut(instance as usize) {
            std::hint::cold_path();
            *alarm = at;
        }
        ctx.schedule(at, Event::Tick(self.id, instance));
    }

    /// False for an alarm that an earlier life set.
    #[inline(always)]
    pub(super) fn take_alarm(&mut self, instance: u32, now: Time) -> bool {
        let Some(alarm) = self.alarms.get_mut(instance as usize) else { return true };
        std::hint::cold_path();
        let is_own = *alarm == now;
        *alarm = if is_own { Time::NEVER } else { *alarm };
        is_own
    }

    /// After the cycle of the tick that came at `ticked`.
    #[inline(always)]
    pub(super) fn plan_next_tick(&mut self, instance: u32, ticked: Time, ctx: &mut Context) {
        if let Some(next) = self.ticks.next(instance, ticked.0 as i64, ctx.now) {
            self.set_alarm(instance, next, ctx);
        }
    }

    /// After the startup wait, which ended at `ready`, and the startup cycle if there was one.
    pub(super) fn plan_first_tick(
        &mut self,
        instance: u32,
        ready: Time,
        hosts: &Hosts,
        ctx: &mut Context,
    ) {
        let point = self.wall_clock_tick(instance, hosts).unwrap_or(ready.0 as i64);
        if let Some(first) = self.ticks.next(instance, point, ctx.now) {
            self.set_alarm(instance, first, ctx);
        }
    }

    pub(super) fn boot(&mut self, instance: u32, hosts: &Hosts, ctx: &mut Context) {
        let (at, offset) = (hosts.boot(instance), self.startup_offset(instance, hosts));
        // The one tick of `once` is its startup.
        let jitter = match self.settings.schedule {
            Schedule::Once => {
                self.ticks.jitter(instance, Cause::Startup, hosts.restarts(instance).into())
            }
            _ => Span::ZERO,
        };
        ctx.tell(self.member(instance), || Happening::Boots { at, offset });
        self.set_alarm(instance, at + offset + jitter, ctx);
    }

    fn identity(&self, instance: u32, hosts: &Hosts) -> Option<Identity> {
        hosts.with_name(instance, |name| {
            Identity::new(name, &self.settings.name, &self.identity).ok()
        })
    }

    pub(super) fn startup_offset(&self, instance: u32, hosts: &Hosts) -> Span {
        let spread = self.settings.startup_spread;
        let identity = (!spread.is_zero()).then(|| self.identity(instance, hosts)).flatten();
        identity.map_or(Span::ZERO, |identity| identity.startup_offset(spread.into()).into())
    }

    /// Where in the interval it ticks, by its own wall clock.
    pub(super) fn phase(&self, instance: u32, hosts: &Hosts) -> Option<Span> {
        match self.settings.schedule {
            Schedule::StablePhase { interval } => {
                self.identity(instance, hosts)?.stable_phase(interval.into()).ok().map(Span::from)
            }
            Schedule::Aligned { interval, offset } => Some(Span(offset.0 % interval.0)),
            _ => None,
        }
    }

    /// A point of its grid, if the wall clock sets that.
    pub(super) fn wall_clock_tick(&self, instance: u32, hosts: &Hosts) -> Option<i64> {
        let into_interval = self.epoch.0 % self.settings.schedule.interval()?.0;
        Some(self.phase(instance, hosts)?.0 as i64 - into_interval as i64 - hosts.skew(instance))
    }

    pub(super) fn log_row(&self, start: Start) -> Option<u32> {
        (start.cause == Cause::Arrival && self.settings.log.is_some())
            .then(|| Processes::log_row(start.number))
    }

    /// The cycle is to begin.
    #[inline]
    pub(super) fn open_cycle(&mut self, start: Start, now: Time) -> Call {
        let keys = self.ticks.keys(start.instance, start.cause, start.number);
        Call { log_row: self.log_row(start), ..self.call(start.instance, start.cause, keys, now) }
    }

    #[inline(always)]
    pub(super) fn call(
        &mut self,
        member: u32,
        cause: Cause,
        (key, jitter): (Key, Key),
        now: Time,
    ) -> Call {
        self.instances[member as usize].set(Flag::Busy, self.one_at_a_time);
        if now >= self.phases_from {
            self.count_phase(now);
        }
        Call { member, parent: Parent::Instance(cause), key, jitter, log_row: None, lineage: None }
    }

    #[cold]
    fn count_phase(&mut self, now: Time) {
        if let Some(interval) = self.settings.schedule.interval() {
            let phase = u128::from(self.epoch.unix(now).0 % interval.0);
            self.phases[(phase * PHASE_BINS as u128 / u128::from(interval.0)) as usize] += 1;
        }
    }
}

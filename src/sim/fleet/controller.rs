//! One controller: each instance boots, waits its startup offset, and then starts cycles.

use std::num::NonZeroU64;
use std::rc::Rc;
use std::sync::Arc;

use super::editions::Editions;
use super::hosts::Hosts;
use super::instance::{Flag, Freshness, Instance};
use super::jobs::{Job, Jobs};
use super::latest::Latest;
use super::process::Processes;
use super::schedule::{Start, Ticks};
use super::streams::Stream;
use super::timing::{Phase, Timing};
use crate::branch::rarely;
use crate::ids::ControllerId;
use crate::metrics::Censored;
use crate::pacing::Identity;
use crate::random::Key;
use crate::scenario::{self, Group, Plan, Schedule, Subject, Target};
use crate::sim::agenda::Entry;
use crate::sim::caller::{Call, Parent};
use crate::sim::chance::For;
use crate::sim::context::{Context, Member};
use crate::sim::event::Event;
use crate::sim::request::{Lineage, Origin};
use crate::sim::steps::Steps;
use crate::sim::{Cause, Happening};
use crate::time::{Epoch, Span, Time};

/// The parts of the interval in which the last ticks are counted, for the chart of phases.
const PHASE_BINS: usize = 120;

pub(super) struct Controller {
    pub(super) id: ControllerId,
    /// For what cannot change.
    pub(super) settings: Arc<scenario::Controller>,
    pub(super) editions: Editions,
    epoch: Epoch,
    /// The third field of the phase hash.
    identity: String,
    pub(super) ticks_alone: bool,
    /// Whether only its own schedule starts its cycles, each at once if the instance is free.
    pub(super) is_prompt: bool,
    /// Whether its cycles differ in their settings or their cost, and so each needs a lineage.
    is_varied: bool,
    /// Whether what a request finds can matter to it, or an attempt can have several.
    pub(super) minds_arrivals: bool,
    /// Whether the end of any cycle can concern what its instance does next.
    pub(super) is_flexible: bool,
    pub(super) jobs: Option<Box<Jobs>>,
    pub(super) ticks: Ticks,
    pub(super) processes: Processes,
    pub(super) instances: Vec<Instance>,
    /// When each instance expects to wake, which tells an earlier life's tick. This and the next
    /// three are empty where the scenario has no use for them.
    alarms: Vec<Time>,
    pub(super) latest: Vec<Latest>,
    /// One more than the number of the fetch that was called for while the instance could not make it.
    pub(super) missed: Vec<Option<NonZeroU64>>,
    pub(super) streams: Vec<Stream>,
    pub(super) open_streams: u64,
    pub(super) tried_streams: u64,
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
        let (settings, editions) = (plan.controllers[id].clone(), Editions::new(plan, id, key));
        let fleet = &plan.fleets[settings.fleet];
        let size_if = |needed: bool| if needed { fleet.size as usize } else { 0 };
        let interval = settings.schedule.interval();
        let keeps_interval = editions.all().all(|it| it.timing.interval == interval);
        let drawn = interval.filter(|_| steps.are_drawn && keeps_interval);
        let (is_triggered, changes) = (plan.triggers(id).next().is_some(), editions.are_several());
        let has_jobs = settings.buffer.is_some() || settings.schedule.jobs().is_some();
        let sleeps = editions.all().any(|it| it.timing.sleeps);
        let is_varied = changes || settings.has_costs();
        let is_led =
            editions.usual.timing.are_deferred || settings.while_down.is_some() || is_triggered;
        Self {
            id,
            epoch: plan.start,
            identity: match settings.call.target {
                Target::Source(source) => plan.sources[source].identity.clone(),
                queue => plan.name(queue).to_owned(),
            },
            ticks_alone: plan.ticks_alone(id),
            is_prompt: !(is_led || is_varied || has_jobs),
            is_varied,
            minds_arrivals: versions.is_some() || changes || settings.requests > 1,
            is_flexible: changes || has_jobs,
            jobs: has_jobs.then(|| Box::new(Jobs::new(settings.schedule.jobs(), steps))),
            processes: Processes::new(plan, &editions),
            ticks: Ticks::new(size_if(sleeps)),
            instances: vec![Instance::default(); fleet.size as usize],
            alarms: vec![
                Time::NEVER;
                size_if(plan.restarts(settings.fleet) || changes || has_jobs)
            ],
            latest: vec![Latest::default(); size_if(changes)],
            missed: vec![None; size_if(is_triggered)],
            streams: vec![Stream::default(); size_if(settings.schedule.is_stream())],
            open_streams: 0,
            tried_streams: 0,
            versions,
            freshness: Freshness::new(&editions, fleet.size, steps),
            staleness: Censored::default(),
            phases_from: drawn.map_or(Time::NEVER, |one| (steps.end - one).max(steps.warmup)),
            phases: drawn.map_or(Vec::new(), |_| vec![0; PHASE_BINS]),
            settings,
            editions,
        }
    }

    pub(super) fn bytes_per_instance(plan: &Plan, id: ControllerId) -> u64 {
        let (settings, entry) = (&plan.controllers[id], size_of::<Entry<Event>>());
        let sleeps = |own: &scenario::Controller| matches!(own.schedule, Schedule::Sleep { .. });
        let deferred = plan.ever_controller(id).filter(|own| !sleeps(own));
        let deferred =
            deferred.filter_map(|own| Some(own.tick_jitter.0.div_ceil(own.schedule.interval()?.0)));
        let is_counted = plan.ever_controller(id).any(sleeps)
            || matches!(settings.schedule, Schedule::Triggered);
        let (changes, has_jobs) = (
            plan.changes(Subject::Controller(id)),
            settings.buffer.is_some() || settings.schedule.jobs().is_some(),
        );
        // Its edition, its rank and its limit of staleness; and a change, its undoing and a void tick.
        let of_changes = size_of::<(Latest, u16, u32, Span, Time)>() + 3 * entry;
        let fixed = size_of::<Instance>()
            + entry
            + usize::from(is_counted) * size_of::<u64>()
            + usize::from(plan.restarts(settings.fleet) || changes || has_jobs) * size_of::<Time>()
            + usize::from(changes) * of_changes
            + usize::from(settings.schedule.jobs().is_some()) * 2 * size_of::<Job>()
            + usize::from(settings.schedule.is_stream()) * size_of::<Stream>();
        let deferred =
            deferred.max().unwrap_or(0).saturating_mul((size_of::<Start>() + entry) as u64);
        deferred.saturating_add(fixed as u64)
    }

    pub(super) fn timing(&self, instance: u32) -> &Timing {
        &self.editions.of(instance).timing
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

    #[inline]
    pub(super) fn set_alarm(&mut self, instance: u32, at: Time, ctx: &mut Context) {
        if let Some(alarm) = self.alarms.get_mut(instance as usize) {
            std::hint::cold_path();
            *alarm = at;
        }
        ctx.schedule(at, Event::Tick(self.id, instance));
    }

    /// False for an alarm that an earlier life set.
    #[inline]
    pub(super) fn take_alarm(&mut self, instance: u32, now: Time) -> bool {
        let Some(alarm) = self.alarms.get_mut(instance as usize) else { return true };
        std::hint::cold_path();
        let is_own = *alarm == now;
        *alarm = if is_own { Time::NEVER } else { *alarm };
        is_own
    }

    /// None if it has none, or the controller keeps none.
    pub(super) fn alarm(&self, instance: u32) -> Option<Time> {
        self.alarms.get(instance as usize).copied().filter(|at| *at != Time::NEVER)
    }

    pub(super) fn clear_alarm(&mut self, instance: u32) {
        self.alarms.get_mut(instance as usize).into_iter().for_each(|at| *at = Time::NEVER);
    }

    /// After the cycle of the tick that came at `ticked`, for a controller that never changes.
    #[inline]
    pub(super) fn plan_usual_tick(&mut self, instance: u32, ticked: Time, ctx: &mut Context) {
        let timing = &self.editions.usual.timing;
        if let Some(next) = self.ticks.next(timing, instance, ticked.0 as i64, ctx.now) {
            self.set_alarm(instance, next, ctx);
        }
    }

    /// From now on.
    pub(super) fn sleep(&mut self, instance: u32, ctx: &mut Context) {
        let length = self.ticks.next_sleep(&self.editions.of(instance).timing, instance);
        self.note_latest(instance, |latest| latest.cycle_end = ctx.now.0 as i64);
        self.set_alarm(instance, ctx.now + length, ctx);
    }

    pub(super) fn note_latest(&mut self, instance: u32, change: impl FnOnce(&mut Latest)) {
        self.latest.get_mut(instance as usize).map(change);
    }

    pub(super) fn boot(&mut self, instance: u32, hosts: &Hosts, ctx: &mut Context) {
        let (at, offset) = (hosts.boot(instance), self.startup_offset(instance, hosts));
        let edition = self.editions.of(instance);
        // The one tick of `once` is its startup.
        let jitter = match edition.settings.schedule {
            Schedule::Once => {
                edition.timing.jitter(instance, Cause::Startup, hosts.restarts(instance).into())
            }
            _ => Span::ZERO,
        };
        let spread = edition.settings.startup_spread;
        ctx.tell(self.member(instance), || Happening::Boots { at, offset, spread });
        self.set_alarm(instance, (at + offset + jitter).max(ctx.now), ctx);
    }

    fn identity(&self, instance: u32, hosts: &Hosts) -> Option<Identity> {
        hosts.with_name(instance, |name| {
            Identity::new(name, &self.settings.name, &self.identity).ok()
        })
    }

    pub(super) fn startup_offset(&self, instance: u32, hosts: &Hosts) -> Span {
        let spread = self.editions.of(instance).settings.startup_spread;
        let identity = (!spread.is_zero()).then(|| self.identity(instance, hosts)).flatten();
        identity.map_or(Span::ZERO, |identity| identity.startup_offset(spread.into()).into())
    }

    /// Where in the interval it ticks, by its own wall clock.
    pub(super) fn phase(&self, instance: u32, hosts: &Hosts) -> Option<Span> {
        let timing = self.timing(instance);
        match timing.phase {
            Phase::Stable => self
                .identity(instance, hosts)?
                .stable_phase(timing.interval?.into())
                .ok()
                .map(Span::from),
            Phase::At(offset) => Some(offset),
            Phase::Free => None,
        }
    }

    /// A point of its grid, if the wall clock sets that.
    pub(super) fn wall_clock_tick(&self, instance: u32, hosts: &Hosts) -> Option<i64> {
        let (phase, timing) = (self.phase(instance, hosts)?, self.timing(instance));
        let into_interval = self.epoch.0 % timing.interval?.0;
        Some(phase.0 as i64 - into_interval as i64 - hosts.skew(instance, timing.clock_skew))
    }

    pub(super) fn log_row(&self, cause: Cause, number: u64) -> Option<u32> {
        (cause == Cause::Arrival && self.settings.log.is_some()).then(|| Processes::log_row(number))
    }

    /// The cycle is to begin.
    pub(super) fn open_cycle(&mut self, start: Start, now: Time) -> Call {
        let Start { instance, cause, number, .. } = start;
        match self.is_varied {
            true => self.open_job(instance, Job { cause, number, tries: 0, ticked: None }, now),
            false => self.open_usual(start, now),
        }
    }

    /// The same, where all cycles are alike.
    #[inline(always)]
    pub(super) fn open_usual(
        &mut self,
        Start { instance, cause, number, .. }: Start,
        now: Time,
    ) -> Call {
        let keys = self.editions.usual.timing.keys(instance, cause, number);
        let log_row = self.log_row(cause, number);
        Call {
            log_row,
            ..self.call(instance, (cause, keys), self.editions.usual.one_at_a_time, now)
        }
    }

    /// The same, under the instance's own settings. A job costs the same each time that it is tried.
    #[inline(never)]
    pub(super) fn open_job(&mut self, instance: u32, job: Job, now: Time) -> Call {
        let (own, log_row) = (self.editions.of(instance), self.log_row(job.cause, job.number));
        let (key, jitter) = match job.cause {
            Cause::Job => own.timing.keys_of_job(job.number),
            cause => own.timing.keys(instance, cause, job.number),
        };
        let logged = log_row.and_then(|row| self.settings.log.as_ref()?.cost(row as usize));
        let origin = Origin::new(Some(self.id.into()), Group::Fleet(self.settings.fleet), instance);
        let lineage = Lineage {
            cost: logged.unwrap_or_else(|| own.settings.request_cost.draw(|| For::Cost.of(key))),
            edition: self.editions.number_of(instance),
            ..Lineage::new(origin, own.settings.priority)
        };
        let again =
            |key: Key| if job.tries == 0 { key } else { For::Again.of(key).with(job.tries.into()) };
        let (one_at_a_time, has_grid) = (own.one_at_a_time, own.timing.grid().is_some());
        if !has_grid {
            self.note_latest(instance, |latest| latest.tick = now.0 as i64);
        }
        Call {
            log_row: log_row.filter(|_| job.tries == 0),
            lineage: self.is_varied.then(|| Rc::new(lineage)),
            waited: now - job.ticked.unwrap_or(now),
            ..self.call(instance, (job.cause, (again(key), again(jitter))), one_at_a_time, now)
        }
    }

    #[inline]
    pub(super) fn call(
        &mut self,
        member: u32,
        (cause, keys): (Cause, (Key, Key)),
        one_at_a_time: bool,
        now: Time,
    ) -> Call {
        self.instances[member as usize].raise(Flag::Busy, one_at_a_time);
        if now >= self.phases_from {
            self.count_phase(now);
        }
        Call::new(member, Parent::Instance(cause), keys, None)
    }

    #[cold]
    fn count_phase(&mut self, now: Time) {
        if let Some(interval) = self.settings.schedule.interval() {
            let phase = u128::from(self.epoch.unix(now).0 % interval.0);
            self.phases[(phase * PHASE_BINS as u128 / u128::from(interval.0)) as usize] += 1;
        }
    }
}

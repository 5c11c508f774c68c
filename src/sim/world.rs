//! Builds the actors and takes events from the agenda. Its modules pass what one actor gives to the
//! next.

mod calls;
mod checks;
mod events;
#[cfg(feature = "drive")]
mod live;
mod streams;
mod way;

use super::balancer::Balancer;
use super::caller::Caller;
use super::context::Context;
use super::disturbance::Disturbances;
use super::event::Event;
use super::fleet::Fleets;
use super::joins::Joins;
use super::queue::Queue;
use super::recovery::{Level, Recoveries};
use super::request::Requests;
use super::source::Source;
use super::steps::Steps;
use super::{Halt, Note, Observer, Usage, footprint};
use crate::height::Height;
use crate::ids::{CallerId, QueueId, SourceId, Table};
use crate::random::Key;
use crate::scenario::{Plan, Target};
use crate::time::{Span, Time};

/// The observer hears of progress after so many events.
const EVENTS_PER_REPORT: u32 = 1 << 16;

pub(super) struct World<'a> {
    plan: &'a Plan,
    observer: &'a mut dyn Observer,
    ctx: Context,
    /// Whether real servers stand in for its sources.
    is_live: bool,
    pub(super) actors: Actors,
}

pub(super) struct Actors {
    pub(super) steps: Steps,
    pub(super) fleets: Fleets,
    pub(super) callers: Table<CallerId, Caller>,
    pub(super) requests: Requests,
    pub(super) balancers: Table<SourceId, Balancer>,
    pub(super) sources: Table<SourceId, Source>,
    pub(super) queues: Table<QueueId, Queue>,
    pub(super) joins: Joins,
    pub(super) disturbances: Disturbances,
    pub(super) recoveries: Recoveries,
}

impl Actors {
    /// Whether so many requests have been under way that their slots no longer fit it.
    pub(super) fn outgrow_the_cache(&self) -> bool {
        self.requests.bytes() > 1 << 20
    }
}

impl<'a> World<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        replication: u32,
        detailed: bool,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let (key, steps) = (Key::new(plan.seed as u64, replication), Steps::new(plan, detailed));
        let actors = Actors {
            steps,
            fleets: Fleets::new(plan, key, steps),
            callers: plan.edges.map(|id, _| Caller::new(plan, id, steps, observer.listens())),
            requests: Requests::default(),
            balancers: plan.sources.map(|id, _| Balancer::new(plan, id, key)),
            sources: plan.sources.map(|id, _| Source::new(plan, id, key, steps)),
            queues: plan.queues.map(|id, _| Queue::new(plan, id, key, steps)),
            joins: Joins::new(plan),
            disturbances: Disturbances::new(plan, key),
            recoveries: Recoveries::new(plan),
        };
        Self {
            plan,
            ctx: Context::new(steps, observer.listens()),
            is_live: false,
            observer,
            actors,
        }
    }

    fn open(&mut self) {
        let plan = self.plan;
        for (source, balancer) in
            self.actors.sources.iter_mut().zip(self.actors.balancers.iter_mut())
        {
            source.apply(source.conditions().clone(), &mut self.ctx);
            balancer.plan_round(Time::ZERO, &mut self.ctx);
        }
        self.actors.queues.iter_mut().for_each(|queue| queue.open(&mut self.ctx));
        for (id, controller) in plan.controllers.entries() {
            let fleet = &plan.fleets[controller.fleet];
            let stream = plan.stream_source(id).filter(|_| fleet.running);
            for index in 0..fleet.size {
                self.actors.fleets.open(id, index, &mut self.ctx);
                stream.into_iter().for_each(|source| self.assume_stream_open(id, index, source));
                self.flush_notes();
            }
            self.actors.fleets.open_schedule(id, &mut self.ctx);
            self.plan_publication(id, None);
        }
    }

    /// Frees its agenda.
    pub(super) fn into_actors(self) -> Actors {
        self.actors
    }

    /// Gives what it used in all.
    pub(super) fn run(&mut self) -> Result<Usage, Halt> {
        self.advance(|world, limit, most| Ok(world.dispatch(limit, most)))
    }

    /// With a way to take the events, as [`Self::dispatch`] is.
    fn advance(
        &mut self,
        mut dispatch: impl FnMut(&mut Self, Time, u32) -> Result<u32, Halt>,
    ) -> Result<Usage, Halt> {
        self.open();
        let (steps, idle_bytes) =
            (self.actors.steps, footprint::besides_agenda(self.plan, self.actors.steps));
        let mut until_report = EVENTS_PER_REPORT;
        while self.ctx.now < steps.end {
            // Steps and the scenario's events stay out of the agenda, to go first at their instant.
            let step_end = steps.end_of(self.ctx.row);
            let warms_up = steps.warmup > Time::ZERO && self.ctx.now <= steps.warmup;
            let settled = if warms_up { steps.warmup + Span(1) } else { Time::NEVER };
            let next_turn = self.actors.disturbances.next().min(self.actors.recoveries.next());
            let limit = step_end.min(settled).min(next_turn);
            // Notes are told in order of time, so with a listener nothing is done early.
            self.ctx.horizon = if self.ctx.is_traced || self.is_live { Time::ZERO } else { limit };
            until_report = dispatch(self, limit, until_report)?;
            while until_report == 0 {
                self.report(idle_bytes)?;
                until_report = dispatch(self, limit, EVENTS_PER_REPORT)?;
            }
            self.ctx.now = limit;
            if limit == settled {
                self.begin_measuring();
            }
            if limit == step_end {
                self.end_step();
            }
            self.sample_recoveries();
            if limit < steps.end {
                self.disturb();
            }
        }
        self.report(idle_bytes)
    }

    /// Takes the events before `limit`, but at most so many. Gives how many more it could have taken.
    #[inline(never)]
    fn dispatch(&mut self, limit: Time, most: u32) -> u32 {
        for taken in 0..most {
            let rank = |(now, event): (Time, Event)| event.rank(now, &self.actors);
            let foresee = |tied: [Event; _]| Event::read_ahead(tied.into_iter(), &self.actors);
            let Some(&(now, event)) = self.ctx.agenda.pop(limit, rank, foresee) else {
                return most - taken;
            };
            self.ctx.now = now;
            self.on_event(event);
            self.flush_notes();
        }
        0
    }

    #[inline(always)]
    fn on_event(&mut self, event: Event) {
        match event {
            Event::Arrival(request) => self.on_arrival(request),
            Event::Tick(id, index) => self.on_tick(id, index),
            Event::FleetTick(id, flow) => self.on_fleet_tick(id, flow),
            Event::Timer(id, cycle) => self.on_timer(id, cycle),
            Event::ServiceEnd(request) => self.on_service_end(request),
            Event::Reply(request) => self.on_reply(request),
            Event::Timeout(request) => self.on_timeout(request),
            other => self.on_other(other),
        };
    }

    #[inline(never)]
    fn on_other(&mut self, event: Event) -> Option<()> {
        let (Actors { fleets, queues, .. }, ctx) = (&mut self.actors, &mut self.ctx);
        match event {
            Event::Start(start) => {
                fleets.on_deferred(start, ctx).map(|(id, call)| self.begin(id.into(), call))?
            }
            Event::Free(id, index) => {
                fleets.on_free(id, index, ctx).map(|call| self.begin(id.into(), call))?
            }
            Event::ScaleNodes(id) => {
                let source = &mut self.actors.sources[id];
                let conditions = source.on_scale(ctx).then(|| source.conditions().clone())?;
                self.change_source(id, conditions);
            }
            Event::Turn(id, node) => self.serve_backlog(id, node),
            Event::Revise(id, index) => self.revise_instance(id, index)?,
            Event::Consumer(id, consumer) => {
                queues[id].on_consumer(consumer, ctx);
                self.poll_queue(id);
            }
            Event::Return(id, message) => {
                queues[id].on_return(message, ctx);
                self.poll_queue(id);
            }
            Event::Autoscale(id) => {
                queues[id].on_autoscale(ctx);
                self.poll_queue(id);
            }
            Event::Outranks(id) => {
                queues[id].dispatch(ctx);
                self.poll_queue(id);
            }
            Event::StreamLost(id, index) => {
                let (call, wait) = fleets.on_stream_lost(id, index, ctx)?;
                let (caller, peers) = self.caller(id.into());
                caller.reconnect(call, wait, peers);
            }
            Event::Publish(id) => {
                fleets.on_publish(id, ctx);
                self.plan_publication(id, Some(self.ctx.now));
            }
            Event::CheckHealth(id) => self.check_health(id)?,
            Event::Restart(event, instance) => self.restart(event, instance),
            _ => {}
        }
        Some(())
    }

    /// Once the instant at which the warm-up ends is over.
    fn begin_measuring(&mut self) {
        let Actors { sources, queues, fleets, .. } = &mut self.actors;
        sources.iter_mut().for_each(|source| source.meters_mut().begin_measuring());
        queues.iter_mut().for_each(Queue::begin_measuring);
        fleets.begin_measuring();
    }

    fn end_step(&mut self) {
        let (Actors { sources, balancers, queues, callers, fleets, .. }, Context { now, row, .. }) =
            (&mut self.actors, &mut self.ctx);
        for (source, balancer) in sources.iter_mut().zip(balancers.iter()) {
            source.end_step(*row, balancer.healthy_nodes(), *now);
        }
        queues.iter_mut().for_each(|queue| queue.end_step(*row, *now));
        callers.iter_mut().for_each(|caller| caller.end_step(*row, fleets, *now));
        fleets.end_step(*row);
        *row = row.next();
    }

    fn sample_recoveries(&mut self) {
        let Actors { recoveries, sources, queues, callers, fleets, .. } = &mut self.actors;
        recoveries.on_due(self.ctx.now, |level| match level {
            Level::Backlog(Target::Source(id)) => sources[id].meters_mut().backlog(),
            Level::Backlog(Target::Queue(id)) => queues[id].tally_mut().backlog(),
            Level::Priority(id, class) => queues[id].tally_mut().backlog_of(class),
            Level::Returning(id) => queues[id].tally_mut().returning(),
            Level::Contending(id, healthy) => sources[id].meters_mut().in_service().above(healthy),
            Level::InLine(id) => callers[id].in_line(),
            Level::BackingOff(id) => callers[id].backing_off(),
            Level::Buffered(id) => fleets.buffered(id),
            Level::OpenStreams(id) => fleets.open_streams(id),
            Level::LostStreams(id) => fleets.lost_streams(id),
            Level::Refused(id, limit) => Height::steady(sources[id].refused_by(limit)),
        });
    }

    fn report(&mut self, idle_bytes: u64) -> Result<Usage, Halt> {
        let usage = Usage {
            now: self.ctx.now,
            requests: self.ctx.arrivals,
            endless: self.actors.callers.iter().map(Caller::endless_retries).sum(),
            undisturbed_until: self.actors.disturbances.next().min(self.actors.steps.end),
            bytes: idle_bytes + (self.ctx.agenda.bytes() + footprint::grown(&self.actors)) as u64,
        };
        self.ctx.halt.map_or_else(|| self.observer.progress(usage), Err).map(|()| usage)
    }

    #[inline]
    fn flush_notes(&mut self) {
        if self.ctx.is_traced {
            self.tell_observer();
        }
    }

    #[cold]
    fn tell_observer(&mut self) {
        for (now, who, what) in self.ctx.notes.drain(..) {
            let controller = who.and_then(|who| self.plan.controller_of(who.caller));
            let instance = who.map_or(0, |who| who.index);
            let mut tell =
                |name: &str| self.observer.note(Note { now, controller, instance, name, what });
            match controller.map(|id| self.plan.controllers[id].fleet) {
                Some(fleet) => self.actors.fleets.hosts(fleet).with_name(instance, tell),
                None => tell(""),
            }
        }
    }
}

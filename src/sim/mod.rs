//! One replication of one model.
//!
//! [`World`] owns all state. Each actor has a module that holds its state and the part of `World`
//! that moves it: a `controller` starts cycles, a `call` sends their requests, and a `source` or a
//! `queue` answers them. `disturbance` applies the scenario's events, and `measure` reads the result.
//!
//! What every request passes through is `#[inline(always)]`, and what only some do is `#[cold]`, so
//! that an event is one straight run of code.

mod agenda;
mod call;
mod chance;
mod controller;
mod disturbance;
mod fleet;
mod footprint;
mod measure;
mod observer;
mod queue;
mod recovery;
mod source;
mod steps;
mod store;
mod ties;

use crate::metrics::{Detail, Recovered};
use crate::random::Key;
use crate::scenario::{Model, Policy, Target};
use crate::time::Time;
use agenda::Agenda;
use call::{Call, Caller, Calls, Member, Request};
use controller::{ControllerState, Flow, Start, Versions};
use disturbance::Disturbances;
use fleet::FleetState;
pub(crate) use footprint::footprint;
pub(crate) use observer::*;
use queue::{Message, QueueState};
use recovery::{Level, Recoveries};
use source::SourceState;
use steps::{Row, Steps};
use store::{Id, Store};

/// The observer hears of progress after so many events.
const EVENTS_PER_REPORT: u32 = 1 << 16;

pub(crate) struct Run {
    /// In the order of [`Model::metric_names`].
    pub(crate) values: Vec<Option<f64>>,
    /// The places in `values` that the end of the run cut off.
    pub(crate) cut_off: Vec<usize>,
    pub(crate) recoveries: Vec<(String, Recovered)>,
    pub(crate) detail: Option<Detail>,
}

/// The metrics are the same whether or not it is `detailed`.
pub(crate) fn run(
    model: &Model,
    replication: u32,
    detailed: bool,
    observer: &mut dyn Observer,
) -> Result<Run, Halt> {
    let probes: Vec<Policy> = (0..model.sources.len()).map(source::probe_policy).collect();
    let mut world = World::new(model, &probes, replication, detailed, observer);
    world.run()?;
    Ok(world.measure(replication))
}

/// Eight bytes, since an idle instance costs little more than its entry in the agenda.
#[derive(Clone, Copy)]
enum Event {
    /// Of a controller's instance: its startup wait ends, or it ticks.
    Wake(u16, u32),
    Arrival {
        controller: u16,
        flow: Flow,
    },
    Start(Id<Start>),
    Publish {
        stream: u16,
    },
    StreamLost(u16, u32),
    Restart {
        event: u16,
        instance: u32,
    },
    /// A retry, a backup or a request that was held back is due.
    Timer(Id<Call>),
    ReachSource(u16, Id<Request>),
    ReachQueue(u16, Id<Request>),
    /// A limit's hold on a request, or its service, ends.
    Proceed(Id<Request>),
    Reply(Id<Request>),
    /// It times out, or its cancellation reaches the source.
    Expire(Id<Request>),
    CheckHealth {
        source: u16,
    },
    Consumer {
        queue: u16,
        consumer: u32,
    },
    /// Its lease, or its delay after a failure, ends.
    Return {
        queue: u16,
        message: Id<Message>,
    },
    Autoscale {
        queue: u16,
    },
}

struct World<'m> {
    model: &'m Model,
    observer: &'m mut dyn Observer,
    listened_to: bool,
    detailed: bool,
    now: Time,
    steps: Steps,
    row: Row,
    agenda: Agenda<Event>,
    fleets: Vec<FleetState<'m>>,
    controllers: Vec<ControllerState<'m>>,
    versions: Vec<Versions>,
    starts: Store<Start>,
    /// Those of the model, and then one for each source's health checks.
    callers: Vec<Caller<'m>>,
    calls: Calls,
    requests: Store<Request>,
    sources: Vec<SourceState<'m>>,
    queues: Vec<QueueState<'m>>,
    disturbances: Disturbances,
    recoveries: Recoveries<'m>,
    /// Requests that have arrived, measured or not.
    arrivals: u64,
    endless: u64,
    footprint: u64,
    halt: Option<Halt>,
    /// Room for an instance's name.
    name: String,
}

impl<'m> World<'m> {
    fn new(
        model: &'m Model,
        probes: &'m [Policy],
        replication: u32,
        detailed: bool,
        observer: &'m mut dyn Observer,
    ) -> Self {
        let (key, steps) = (Key::new(model.seed as u64, replication), Steps::new(model, detailed));
        let versions = Versions::all(model);
        let controller =
            |index| ControllerState::new(model, index, key, &versions, steps, detailed);
        Self {
            model,
            listened_to: observer.listens(),
            observer,
            detailed,
            now: Time::ZERO,
            steps,
            row: Row::UNMEASURED,
            agenda: Agenda::new(steps.end),
            fleets: (0..model.fleets.len()).map(|at| FleetState::new(model, at, key)).collect(),
            controllers: (0..model.controllers.len()).map(controller).collect(),
            versions,
            starts: Store::new(),
            callers: Caller::all(model, probes, steps),
            calls: Calls::new(),
            requests: Store::new(),
            sources: (0..probes.len()).map(|at| SourceState::new(model, at, key, steps)).collect(),
            queues: (0..model.queues.len())
                .map(|at| QueueState::new(model, at, key, steps))
                .collect(),
            disturbances: Disturbances::new(model, key),
            recoveries: Recoveries::new(model),
            endless: 0,
            arrivals: 0,
            footprint: footprint::at_start(model, detailed),
            halt: None,
            name: String::new(),
        }
    }

    fn run(&mut self) -> Result<(), Halt> {
        (0..self.sources.len()).for_each(|source| self.open_source(source));
        (0..self.queues.len()).for_each(|queue| self.open_queue(queue));
        (0..self.controllers.len()).for_each(|controller| self.open_controller(controller));
        let mut unreported = 0;
        while self.now < self.steps.end {
            // Steps and the scenario's events stay out of the agenda, to go first at their instant.
            let step_end = self.steps.end_of(self.row);
            let limit = step_end.min(self.disturbances.next()).min(self.recoveries.next());
            while let Some((now, event)) = self.next_event(limit) {
                self.now = now;
                self.handle(event);
                unreported += 1;
                if unreported == EVENTS_PER_REPORT {
                    unreported = 0;
                    self.report()?;
                }
            }
            self.now = limit;
            if limit == step_end {
                self.end_step();
            }
            self.recoveries.on_due(limit, |level| match level {
                Level::Backlog(Target::Source(source)) => self.sources[source].backlog.reading(),
                Level::Backlog(Target::Queue(queue)) => self.queues[queue].peak_waiting.reading(),
                Level::Paced(caller) => self.callers[caller].paced(),
                Level::LostStreams(controller) => self.controllers[controller].lost_streams(),
            });
            if limit < self.steps.end {
                self.disturb();
            }
        }
        self.report()
    }

    #[inline(always)]
    fn handle(&mut self, event: Event) {
        match event {
            Event::Wake(caller, index) => self.wake(Member { caller, index }),
            Event::Arrival { controller, flow } => self.deal_arrival(controller, flow),
            Event::Start(start) => self.start_deferred(start),
            Event::Publish { stream } => self.publish(stream),
            Event::StreamLost(caller, index) => self.reconnect(Member { caller, index }),
            Event::Restart { event, instance } => self.restart(event.into(), instance),
            Event::Timer(call) => self.ring(call),
            Event::ReachSource(source, request) => self.reach_source(source.into(), request),
            Event::ReachQueue(queue, request) => self.reach_queue(queue.into(), request),
            Event::Proceed(request) => self.proceed(request),
            Event::Reply(request) => self.receive(request),
            Event::Expire(request) => self.expire(request),
            Event::CheckHealth { source } => self.check_health(source.into()),
            Event::Consumer { queue, consumer } => self.rouse_consumer(queue.into(), consumer),
            Event::Return { queue, message } => self.message_due(queue.into(), message),
            Event::Autoscale { queue } => self.autoscale(queue.into()),
        }
    }

    fn end_step(&mut self) {
        let (now, row) = (self.now, self.row);
        self.sources.iter_mut().for_each(|source| source.end_step(now, row));
        self.queues.iter_mut().for_each(|queue| queue.end_step(now, row));
        self.callers.iter_mut().for_each(|caller| caller.end_step(row));
        self.row = row.next();
    }

    fn report(&mut self) -> Result<(), Halt> {
        let usage = Usage {
            now: self.now,
            requests: self.arrivals,
            endless: self.endless,
            undisturbed_until: self.disturbances.next().min(self.steps.end),
            bytes: self.bytes(),
        };
        self.halt.map_or_else(|| self.observer.progress(usage), Err)
    }

    #[inline(always)]
    fn tell(&mut self, who: Member, what: Happening) {
        if self.listened_to {
            self.note(who, what);
        }
    }

    #[cold]
    fn note(&mut self, who: Member, what: Happening) {
        let controller = self.model.controllers.get(who.caller());
        self.name.clear();
        if let Some(controller) = controller {
            self.fleets[controller.fleet].name(who.index, &mut self.name);
        }
        let controller = controller.map(|_| who.caller());
        let note = Note { now: self.now, controller, instance: who.index, name: &self.name, what };
        self.observer.note(note);
    }
}

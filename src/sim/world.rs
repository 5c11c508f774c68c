//! Builds the actors, takes events from the agenda, and passes what one actor gives to the next.

mod calls;
mod events;
#[cfg(feature = "drive")]
mod live;

use super::balancer::Balancer;
use super::caller::{Call, Caller, News, Parent, Peers};
use super::context::{Context, Member};
use super::disturbance::Disturbances;
use super::event::Event;
use super::fleet::{Fleets, Flow};
use super::joins::Joins;
use super::queue::Queue;
use super::recovery::{Level, Recoveries};
use super::request::*;
use super::source::{Next, Seat, Source};
use super::steps::Steps;
use super::{Fate, Halt, Note, Observer, Usage, footprint};
use crate::ids::{CallerId, ControllerId, QueueId, SourceId, Table};
use crate::outcome::{Failure, Outcome};
use crate::pacing::CycleId;
use crate::pacing::backoff::Progress;
use crate::random::Key;
use crate::scenario::{Group, Plan, Schedule, Target};
use crate::serving::health;
use crate::slab::Tag;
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

/// The run.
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

    pub(super) fn run(&mut self) -> Result<(), Halt> {
        self.advance(|world, limit, most| Ok(world.dispatch(limit, most)))
    }

    /// With a way to take the events, as [`Self::dispatch`] is.
    fn advance(
        &mut self,
        mut dispatch: impl FnMut(&mut Self, Time, u32) -> Result<u32, Halt>,
    ) -> Result<(), Halt> {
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
            let Some(&(now, event)) = self.ctx.agenda.pop(limit, rank) else { return most - taken };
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
            Level::Backlog(Target::Source(id)) => sources[id].meters().backlog(),
            Level::Backlog(Target::Queue(id)) => queues[id].backlog(),
            Level::InLine(id) => callers[id].in_line(),
            Level::BackingOff(id) => callers[id].backing_off(),
            Level::Buffered(id) => fleets.buffered(id),
            Level::LostStreams(id) => fleets.lost_streams(id),
        });
    }

    fn report(&mut self, idle_bytes: u64) -> Result<(), Halt> {
        let usage = Usage {
            now: self.ctx.now,
            requests: self.ctx.arrivals,
            endless: self.actors.callers.iter().map(Caller::endless_retries).sum(),
            undisturbed_until: self.actors.disturbances.next().min(self.actors.steps.end),
            bytes: idle_bytes + (self.ctx.agenda.bytes() + footprint::grown(&self.actors)) as u64,
        };
        self.ctx.halt.map_or_else(|| self.observer.progress(usage), Err)
    }

    #[inline(always)]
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

/// The way of a request.
impl World<'_> {
    #[inline(always)]
    fn caller(&mut self, id: CallerId) -> (&mut Caller, Peers<'_>) {
        let Actors { callers, requests, fleets, balancers, recoveries, .. } = &mut self.actors;
        (&mut callers[id], Peers { ctx: &mut self.ctx, requests, fleets, balancers, recoveries })
    }

    /// With a tick go those that follow it, where nothing else can tell.
    #[inline(never)]
    fn on_tick(&mut self, id: ControllerId, index: u32) -> Option<()> {
        let (caller, peers) = self.caller(id.into());
        let (upcoming, now) = (peers.ctx.agenda.upcoming(), peers.ctx.now);
        let horizon = if peers.fleets.ticks_alone(id) { peers.ctx.horizon } else { Time::ZERO };
        peers.fleets.read_ahead(upcoming);
        caller.read_ahead(upcoming.iter().filter_map(|entry| match entry.1 {
            Event::Tick(own, index) if own == id => Some(index),
            _ => None,
        }));
        if horizon > now && !upcoming.is_empty() {
            caller.draw_ahead(peers.fleets.foresee(id, upcoming));
        }
        let follows = |entry: &(Time, Event)| match *entry {
            (at, Event::Tick(own, index)) if own == id && at < horizon => Some((at, index)),
            _ => None,
        };
        let (mut caller, mut index) = (caller.with(peers), index);
        loop {
            let Peers { ctx, fleets, .. } = caller.peers();
            match fleets.on_prompt_tick(id, index, ctx.now) {
                Some(call) => caller.begin_tick(call),
                None => caller.on_tick(id, index),
            }
            let ctx = &mut *caller.peers().ctx;
            let Some(next) = ctx.agenda.take_upcoming(follows) else { break };
            (ctx.now, index) = next;
        }
        self.ctx.now = now;
        Some(())
    }

    #[inline(never)]
    fn on_fleet_tick(&mut self, id: ControllerId, flow: Flow) -> Option<()> {
        let start = self.actors.fleets.on_fleet_tick(id, flow, &mut self.ctx)?;
        let (caller, peers) = self.caller(id.into());
        if let Some(members) = peers.fleets.read_flow_ahead(id, flow) {
            caller.read_ahead(members.iter().copied());
        }
        match peers.fleets.start_promptly(start, peers.ctx.now) {
            Some(call) => caller.with(peers).begin_unless_open(call),
            None => peers.fleets.start(start, peers.ctx).map(|call| self.begin(id.into(), call))?,
        }
        Some(())
    }

    #[inline(never)]
    fn begin(&mut self, id: CallerId, call: Call) {
        let (caller, peers) = self.caller(id);
        caller.with(peers).begin(call);
        caller.take_news().and_then(|news| self.on_news(id, news));
    }

    #[inline(never)]
    fn on_timer(&mut self, id: CallerId, cycle: Tag<CycleId>) -> Option<()> {
        let (caller, peers) = self.caller(id);
        caller.on_timer(cycle, peers);
        caller.take_news().and_then(|news| self.on_news(id, news))
    }

    #[inline(always)]
    fn on_arrival(&mut self, request: Tag<Request>) -> Option<()> {
        let (Actors { requests, callers, fleets, balancers, sources, .. }, ctx) =
            (&mut self.actors, &mut self.ctx);
        let request = requests.find_mut(request)?;
        let opening =
            if let Stage::Leading(opening) = request.stage { Some(opening) } else { None };
        request.arrive(ctx);
        let until = request.controller().and_then(|own| fleets.on_arrival(own, request, ctx.now));
        request.announce(ctx);
        let Target::Source(id) = request.target else {
            let id = request.id;
            return self.enqueue(id);
        };
        let source = &mut sources[id];
        if request.node >= source.conditions().nodes {
            balancers[id].redirect(request);
        }
        let next = source.on_arrival(request, until, ctx);
        let id = request.id;
        match (opening, request.sender, next) {
            (Some(opening), Sender::Cycle { route, member, .. }, Next::Heard(at)) => {
                let found = (member, request.found.version);
                ctx.now = at;
                requests.remove(id);
                callers[route.caller].on_leader_served(found, opening, fleets, ctx);
            }
            (Some(opening), Sender::Cycle { route, .. }, _) => {
                let (caller, peers) = self.caller(route.caller);
                caller.open_late(id, Opening { ..opening }, peers);
                self.follow(id, next);
            }
            _ => self.follow(id, next),
        }
        Some(())
    }

    #[cold]
    fn enqueue(&mut self, id: RequestHandle) -> Option<()> {
        let request = &mut self.actors.requests[id];
        let Target::Queue(queue) = request.target else { return None };
        let answer = self.actors.queues[queue].on_arrival(request, &mut self.ctx);
        request.answer(answer);
        self.answer(id);
        self.poll_queue(queue);
        Some(())
    }

    #[inline(never)]
    fn on_service_end(&mut self, request: Tag<Request>) -> Option<()> {
        let request = self.actors.requests.find_mut(request)?;
        if matches!(request.stage, Stage::Polling { until } if until == self.ctx.now) {
            self.actors.fleets.find(request.controller()?, request, self.ctx.now);
        }
        let id = request.id;
        self.at_source(id, |source, request, ctx| source.on_service_end(request, ctx))
    }

    /// Lets its source act on a request, and then on those for which that frees a worker.
    fn at_source(
        &mut self,
        id: RequestHandle,
        act: impl FnOnce(&mut Source, &mut Request, &mut Context) -> Next,
    ) -> Option<()> {
        let request = self.actors.requests.get_mut(id)?;
        let (Target::Source(source), node) = (request.target, request.node) else { return None };
        let next = act(&mut self.actors.sources[source], request, &mut self.ctx);
        self.follow(id, next);
        self.serve_backlog(source, node);
        Some(())
    }

    #[inline(always)]
    fn serve_backlog(&mut self, source: SourceId, node: u32) {
        while let Some(id) = self.actors.sources[source].next_in_line(node, self.ctx.now) {
            let next =
                self.actors.sources[source].on_turn(&mut self.actors.requests[id], &mut self.ctx);
            self.follow(id, next);
        }
    }

    /// A shortcut answers as of a later time, so the clock is put back afterwards.
    #[inline(always)]
    fn follow(&mut self, id: RequestHandle, next: Next) {
        let now = self.ctx.now;
        match next {
            Next::Stays => {}
            Next::Heard(at) => {
                self.ctx.now = at;
                self.hear_success(id);
            }
            Next::Answered(at) => {
                self.ctx.now = at;
                self.answer(id);
            }
            Next::Calls => _ = self.call_onward(id),
        }
        self.ctx.now = now;
    }

    /// Its target is done with a request.
    #[inline(never)]
    fn answer(&mut self, id: RequestHandle) {
        let (Actors { requests, callers, sources, fleets, .. }, ctx) =
            (&mut self.actors, &mut self.ctx);
        let request = &mut requests[id];
        let Stage::Answered(answer @ Answer(fate, _)) = request.stage else { return };
        if let Target::Source(source) = request.target {
            let waste = match request.sender {
                _ if fate != Fate::Served => (false, false),
                Sender::Cycle { route, cycle, .. } => {
                    (!callers[route.caller].on_served(cycle, request), request.enter_in_ledger())
                }
                Sender::Check(..) => (!request.is_awaited(), false),
            };
            sources[source].meters_mut().count_answer(request, fate, waste);
        }
        if let Some(controller) =
            request.controller().filter(|_| fate == Fate::Refused && request.row.is_measured())
        {
            fleets.count_refusal(controller, request.lineage.origin.index());
        }
        match request.settle(answer, ctx) {
            Some((heard, outcome)) => {
                request.stage = Stage::Replying(outcome);
                ctx.schedule(heard, Event::Reply(id.tag()));
            }
            None if request.is_closed() => requests.remove(id),
            None if answer.1.is_none() => _ = self.on_swallowed(id),
            None => {}
        }
    }

    #[inline(never)]
    fn on_reply(&mut self, request: Tag<Request>) -> Option<()> {
        let request = self.actors.requests.find_mut(request)?;
        let (id, Stage::Replying(outcome)) = (request.id, request.stage) else { return None };
        request.stage = Stage::Over;
        if request.is_awaited() {
            self.hear(id, outcome)
        } else {
            self.actors.requests.remove(id)
        }
        Some(())
    }

    #[inline(never)]
    fn on_timeout(&mut self, request: Tag<Request>) -> Option<()> {
        let (request, now) = (self.actors.requests.find(request)?, self.ctx.now);
        if request.is_awaited() && request.expires == now {
            self.deliver(request.receipt(), Failure::Timeout.into(), false);
        } else if request.interest == Interest::Cancelled(now) {
            self.on_cancel(request.id);
        }
        Some(())
    }

    /// Its sender learns how a request ended.
    #[inline(never)]
    fn hear(&mut self, id: RequestHandle, outcome: Outcome) {
        let request = &self.actors.requests[id];
        self.deliver(request.receipt(), outcome, !request.is_last());
    }

    /// The same, for the success of an attempt's last request.
    #[inline(never)]
    fn hear_success(&mut self, id: RequestHandle) {
        self.deliver(self.actors.requests[id].receipt(), Outcome::SERVED, false);
    }

    #[inline(always)]
    fn deliver(&mut self, request: Receipt, outcome: Outcome, has_more: bool) {
        let Sender::Cycle { route, cycle, .. } = request.sender else {
            return self.hear_check(request.id, outcome.failure.is_none());
        };
        let (caller, peers) = self.caller(route.caller);
        caller.on_reply((cycle, request), outcome, has_more, peers);
        caller.take_news().and_then(|news| self.on_news(route.caller, news));
    }

    #[inline(never)]
    fn on_news(&mut self, caller: CallerId, news: News) -> Option<()> {
        self.note_news(caller, news);
        self.poll_joins();
        Some(())
    }

    fn note_news(&mut self, caller: CallerId, news: News) -> Option<()> {
        match news {
            News::StreamOpens { member, progress, node } => {
                let id = self.plan.controller_of(caller)?;
                self.on_stream_open((id, member), progress, self.plan.stream_source(id)?, node);
            }
            News::Ends { parent: Parent::Join(join, place), worked } => {
                self.actors.joins.on_end(join, place, worked)
            }
            News::Ends { parent: Parent::Instance(_), .. } => {}
        }
        Some(())
    }
}

/// Health checks and streams.
impl World<'_> {
    fn check_health(&mut self, id: SourceId) -> Option<()> {
        let (plan, ctx, target) = (self.plan, &mut self.ctx, Target::Source(id));
        let Actors { balancers, requests, fleets, sources, queues, .. } = &mut self.actors;
        if balancers[id].begin_round(ctx)? == health::Checker::Balancer {
            balancers[id].check_nodes(None, Some(ctx.now), requests, ctx);
            return Some(());
        }
        for (group, client) in plan.clients(target).into_iter().zip(0..) {
            let caller =
                plan.callers().find(|it| it.group == group && it.call.target == target)?.id;
            for index in 0..plan.size(group) {
                let up_since = match group {
                    Group::Fleet(fleet) => fleets.hosts(fleet).up_since(index, ctx.now),
                    Group::Server(Target::Source(source)) => sources[source].up_since(index),
                    Group::Server(Target::Queue(queue)) => queues[queue].up_since(index),
                };
                let origin = Origin::new(Some(caller), group, index);
                balancers[id].check_nodes(Some(((client, index), origin)), up_since, requests, ctx);
            }
        }
        Some(())
    }

    #[cold]
    fn hear_check(&mut self, id: RequestHandle, passed: bool) {
        let (Actors { requests, balancers, callers, fleets, sources, queues, .. }, now) =
            (&mut self.actors, self.ctx.now);
        let request = &mut requests[id];
        let booted = |who: Member| match self.plan.edges[who.caller].from {
            Group::Fleet(fleet) => fleets.hosts(fleet).boot(who.index),
            Group::Server(Target::Source(id)) => {
                sources[id].up_since(who.index).unwrap_or(Time::NEVER)
            }
            Group::Server(Target::Queue(id)) => queues[id].on_since(who.index),
        };
        match (request.sender, request.target, request.lineage.origin.member()) {
            // An earlier life sent it.
            (Sender::Check(_, check), _, Some(who)) if check.sent < booted(who) => {}
            (Sender::Check(Checker::Monitor(checker), check), Target::Source(source), _) => {
                balancers[source].on_check(checker, check, passed, now);
            }
            (Sender::Check(Checker::Breaker { step }, check), _, Some(who)) => {
                callers[who.caller].on_probe(request, (check.node, step), passed, now);
            }
            _ => {}
        }
        match request.target {
            Target::Source(source) => balancers[source].hang_up(request, &mut self.ctx),
            Target::Queue(_) => request.interest = Interest::Gone,
        }
        if request.is_closed() {
            requests.remove(id);
        }
    }

    /// The first of the run, or the one `after` a time.
    fn plan_publication(&mut self, stream: ControllerId, after: Option<Time>) {
        let schedule = &self.plan.controllers[stream].schedule;
        let fetches = matches!(schedule, Schedule::Stream { fetch_on_publish: Some(_), .. });
        if let Some(source) = self.plan.stream_source(stream).filter(|_| fetches) {
            let all = &self.plan.publications[source];
            let next = after.map_or_else(|| all.time_of(1), |time| all.next_after(time));
            self.ctx.schedule(next, Event::Publish(stream));
        }
    }

    /// More streams than a concurrency limit admits cannot have been open.
    fn assume_stream_open(&mut self, id: ControllerId, index: u32, source: SourceId) {
        let (node, client) =
            (index % self.plan.sources[source].nodes, self.plan.edges[id.into()].client);
        let seat =
            Seat { member: (client, index), node, cost: self.actors.fleets.stream_cost(id, index) };
        self.actors.fleets.open_stream((id, index), node, None, Time::ZERO);
        self.actors.balancers[source].note_load(node, 1);
        if !self.actors.sources[source].seat(Member { caller: id.into(), index }, seat) {
            self.close_stream(id, index, source);
        }
    }

    /// Its node may have gone while the reply was on its way.
    fn on_stream_open(
        &mut self,
        (id, index): (ControllerId, u32),
        progress: Progress,
        source: SourceId,
        node: u32,
    ) {
        self.actors.fleets.open_stream((id, index), node, Some(progress), self.ctx.now);
        self.actors.balancers[source].note_load(node, 1);
        match self.actors.sources[source].is_up(node) {
            true => self.actors.fleets.fetch_on_open(id, index, &mut self.ctx),
            false => self.close_stream(id, index, source),
        }
    }

    /// Gives back what a stream holds at its source.
    fn release_stream(&mut self, id: ControllerId, index: u32, source: SourceId) {
        self.actors.sources[source].unseat(Member { caller: id.into(), index });
        if let Some(node) = self.actors.fleets.stream_node(id, index) {
            self.actors.balancers[source].note_load(node, -1);
        }
    }

    fn close_stream(&mut self, id: ControllerId, index: u32, source: SourceId) {
        self.release_stream(id, index, source);
        let network = &self.actors.sources[source].conditions().settings.network;
        self.actors.fleets.close_stream(id, index, network, &mut self.ctx);
    }

    /// Those on nodes that are out or gone.
    fn close_streams(&mut self, source: SourceId) {
        let plan = self.plan;
        for id in plan.controllers.ids().filter(|id| plan.stream_source(*id) == Some(source)) {
            for index in 0..plan.fleets[plan.controllers[id].fleet].size {
                let node = self.actors.fleets.stream_node(id, index);
                if node.is_some_and(|node| !self.actors.sources[source].is_up(node)) {
                    self.close_stream(id, index, source);
                }
            }
        }
    }
}

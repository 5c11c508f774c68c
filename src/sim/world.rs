//! Builds the actors, takes events from the agenda, and passes what one actor gives to the next.

use super::balancer::Balancer;
use super::caller::{Call, Caller, News, Parent, Peers};
use super::chance::For;
use super::context::{Context, Member};
use super::disturbance::{Change, Disturbances};
use super::event::Event;
use super::fleet::{Fleets, Flow};
use super::queue::{self, Queue};
use super::recovery::{Level, Recoveries};
use super::request::*;
use super::source::{Conditions, Next, Source};
use super::steps::Steps;
use super::{Fate, Halt, Note, Observer, Usage, footprint};
use crate::ids::{CallerId, ControllerId, EventId, Id, QueueId, SourceId, Table};
use crate::outcome::{Failure, Outcome};
use crate::pacing::CycleId;
use crate::pacing::backoff::Progress;
use crate::random::Key;
use crate::scenario::{Edge, Effect, Group, Plan, Restart, Schedule, Target};
use crate::serving::health;
use crate::slab::Tag;
use crate::time::Time;

/// The observer hears of progress after so many events.
const EVENTS_PER_REPORT: u32 = 1 << 16;

pub(super) struct World<'a> {
    plan: &'a Plan,
    observer: &'a mut dyn Observer,
    ctx: Context,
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
            sources: plan.sources.map(|id, _| Source::new(plan, id, steps)),
            queues: plan.queues.map(|id, _| Queue::new(plan, id, key, steps)),
            disturbances: Disturbances::new(plan, key),
            recoveries: Recoveries::new(plan),
        };
        Self { plan, ctx: Context::new(steps, observer.listens()), observer, actors }
    }

    fn open(&mut self) {
        let plan = self.plan;
        for (id, _) in plan.sources.entries().filter(|(_, source)| source.health.is_some()) {
            self.ctx.schedule(Time::ZERO, Event::CheckHealth(id));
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
            self.plan_publication(id);
        }
    }

    pub(super) fn run(&mut self) -> Result<(), Halt> {
        self.open();
        let (steps, idle_bytes) =
            (self.actors.steps, footprint::besides_agenda(self.plan, self.actors.steps));
        let mut until_report = EVENTS_PER_REPORT;
        while self.ctx.now < steps.end {
            // Steps and the scenario's events stay out of the agenda, to go first at their instant.
            let step_end = steps.end_of(self.ctx.row);
            let limit =
                step_end.min(self.actors.disturbances.next()).min(self.actors.recoveries.next());
            // Notes are told in order of time, so with a listener nothing is done early.
            self.ctx.horizon = if self.ctx.is_traced { Time::ZERO } else { limit };
            until_report = self.dispatch(limit, until_report);
            while until_report == 0 {
                self.report(idle_bytes)?;
                until_report = self.dispatch(limit, EVENTS_PER_REPORT);
            }
            self.ctx.now = limit;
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
            let Some((now, event)) = self.ctx.agenda.pop(limit, rank) else { return most - taken };
            self.ctx.now = *now;
            match *event {
                Event::Arrival(request) => self.on_arrival(request),
                Event::Tick(id, index) => self.on_tick(id, index),
                Event::FleetTick(id, flow) => self.on_fleet_tick(id, flow),
                Event::Timer(id, cycle) => self.on_timer(id, cycle),
                Event::ServiceEnd(request) => self.on_service_end(request),
                Event::Reply(request) => self.on_reply(request),
                Event::Timeout(request) => self.on_timeout(request),
                other => self.on_other(other),
            };
            self.flush_notes();
        }
        0
    }

    #[inline(never)]
    fn on_other(&mut self, event: Event) -> Option<()> {
        let (Actors { fleets, queues, .. }, ctx) = (&mut self.actors, &mut self.ctx);
        match event {
            Event::Start(start) => {
                fleets.on_deferred(start, ctx).map(|(id, call)| self.begin(id.into(), call))?
            }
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
                self.plan_publication(id);
            }
            Event::CheckHealth(id) => self.check_health(id)?,
            Event::Restart(event, instance) => self.restart(event, instance),
            _ => {}
        }
        Some(())
    }

    fn end_step(&mut self) {
        let (Actors { sources, balancers, queues, callers, .. }, Context { now, row, .. }) =
            (&mut self.actors, &mut self.ctx);
        for (source, balancer) in sources.iter_mut().zip(balancers.iter()) {
            source.end_step(*row, balancer.healthy_nodes(), *now);
        }
        queues.iter_mut().for_each(|queue| queue.end_step(*row, *now));
        callers.iter_mut().for_each(|caller| caller.end_step(*row));
        *row = row.next();
    }

    fn sample_recoveries(&mut self) {
        let Actors { recoveries, sources, queues, callers, fleets, .. } = &mut self.actors;
        recoveries.on_due(self.ctx.now, |level| match level {
            Level::Backlog(Target::Source(id)) => sources[id].meters().backlog(),
            Level::Backlog(Target::Queue(id)) => queues[id].backlog(),
            Level::Paced(id) => callers[id].paced(),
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
            if let Some(call) = fleets.on_tick(id, index, ctx) {
                caller.begin(call);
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
        let call = self.actors.fleets.on_fleet_tick(id, flow, &mut self.ctx)?;
        let (caller, peers) = self.caller(id.into());
        caller.with(peers).begin(call);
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
        let (Actors { requests, fleets, balancers, sources, .. }, ctx) =
            (&mut self.actors, &mut self.ctx);
        let request = requests.find_mut(request)?;
        request.arrive(ctx);
        if let Some(controller) = request.controller() {
            fleets.on_arrival(controller, request, ctx.now);
        }
        let Target::Source(id) = request.target else {
            let id = request.id;
            return self.enqueue(id);
        };
        let source = &mut sources[id];
        if request.node >= source.settings().nodes {
            balancers[id].redirect(request);
        }
        let next = source.on_arrival(request, ctx);
        let request = request.receipt();
        match next {
            // As `follow` would, but inlined: this is the most common way by far.
            Next::Heard(at) => {
                ctx.now = at;
                self.deliver(request, Outcome::SERVED, false);
            }
            Next::Stays => {}
            _ => self.follow(request.id, next),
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
        let id = self.actors.requests.find(request)?.id;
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
                self.hear(id, Outcome::SERVED);
            }
            Next::Answered(at) => {
                self.ctx.now = at;
                self.answer(id);
            }
            Next::Calls => _ = self.call_onward(id),
        }
        self.ctx.now = now;
    }

    #[inline(never)]
    fn call_onward(&mut self, id: RequestHandle) -> Option<()> {
        let request = &self.actors.requests[id];
        let (key, lineage) = (For::Onward.of(request.key()), Some(request.lineage_below().into()));
        let (member, parent) = (request.node, Parent::Request(id));
        let caller = self.plan.calls_of(request.target).next()?;
        self.begin(caller, Call { member, parent, key, jitter: key, log_row: None, lineage });
        Some(())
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

    /// A request that is awaited will have no answer. Tells each cycle up its chain.
    #[cold]
    fn on_swallowed(&mut self, mut id: RequestHandle) -> Option<()> {
        while let Sender::Cycle { route, cycle, .. } = self.actors.requests.get(id)?.sender {
            let parent = self.actors.callers[route.caller].on_swallowed(cycle, self.ctx.now)?;
            let Parent::Request(above) = parent else { break };
            id = above;
        }
        Some(())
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
        let request = self.actors.requests.find(request).filter(|it| it.expires == self.ctx.now)?;
        match request.interest {
            Interest::Awaited | Interest::AwaitedWithTimer => {
                self.hear(request.id, Failure::Timeout.into())
            }
            Interest::Cancelled => self
                .at_source(request.id, |source, request, ctx| source.on_cancel(request, ctx.now))?,
            Interest::Gone => {}
        }
        Some(())
    }

    /// Its sender learns how a request ended.
    #[inline(never)]
    fn hear(&mut self, id: RequestHandle, outcome: Outcome) {
        let request = &self.actors.requests[id];
        self.deliver(request.receipt(), outcome, !request.is_last());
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
        match news {
            News::StreamOpens { member, progress, node } => {
                let id = self.plan.controller_of(caller)?;
                self.on_stream_open((id, member), progress, self.plan.stream_source(id)?, node);
            }
            News::Ends { parent: Parent::Request(id), worked, .. } => {
                self.at_source(id, |source, request, ctx| source.finish(request, worked, ctx))?
            }
            News::Ends { parent: Parent::Consumer(queue), member, worked } => {
                self.actors.queues[queue].on_call_end(member, worked, &mut self.ctx);
                self.poll_queue(queue);
            }
            News::Ends { parent: Parent::Instance(_), .. } => {}
        }
        Some(())
    }

    fn poll_queue(&mut self, id: QueueId) {
        while let Some(next) = self.actors.queues[id].poll() {
            match next {
                queue::Next::Calls(caller, call) => self.begin(caller, call),
                queue::Next::Leaves(caller, consumer) => self.reset_member(caller, consumer),
            }
        }
    }
}

/// Health checks and streams.
impl World<'_> {
    fn check_health(&mut self, id: SourceId) -> Option<()> {
        let (plan, ctx, target) = (self.plan, &mut self.ctx, Target::Source(id));
        let (Actors { balancers, requests, fleets, sources, queues, .. }, health) =
            (&mut self.actors, plan.sources[id].health?);
        ctx.schedule(ctx.now + health.interval, Event::CheckHealth(id));
        if health.by == health::Checker::Balancer {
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
        request.interest = Interest::Gone;
        if request.is_closed() {
            requests.remove(id);
        }
    }

    fn plan_publication(&mut self, stream: ControllerId) {
        let fetches = matches!(
            self.plan.controllers[stream].schedule,
            Schedule::Stream { fetch_on_publish: Some(_), .. }
        );
        let source = self.plan.stream_source(stream).filter(|_| fetches);
        if let Some(every) = source.and_then(|source| self.plan.sources[source].publish_every) {
            self.ctx.schedule(self.ctx.now + every, Event::Publish(stream));
        }
    }

    /// More streams than a concurrency limit admits cannot have been open.
    fn assume_stream_open(&mut self, id: ControllerId, index: u32, source: SourceId) {
        let (node, client) =
            (index % self.plan.sources[source].nodes, self.plan.edges[id.into()].client);
        self.actors.fleets.open_stream((id, index), node, None, Time::ZERO);
        self.actors.balancers[source].note_load(node, 1);
        if !self.actors.sources[source].seat(Member { caller: id.into(), index }, client, node) {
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
        self.actors.fleets.close_stream(
            id,
            index,
            &self.plan.sources[source].network,
            &mut self.ctx,
        );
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

/// The scenario's events.
impl World<'_> {
    fn disturb(&mut self) {
        let (changes, begun) = self.actors.disturbances.on_due(self.plan, &mut self.ctx);
        for change in changes {
            match change {
                Change::Source(id, conditions) => self.change_source(id, conditions),
                Change::Queue(id, outage, sizes) => {
                    self.actors.queues[id].apply(outage, &sizes, &mut self.ctx);
                    self.poll_queue(id);
                }
                Change::Surge(id, factor) => {
                    self.actors.fleets.set_surge(id, factor, &mut self.ctx)
                }
                Change::Pause(fleet, pause) => self.actors.fleets.pause(fleet, pause),
                Change::Outage(source) => self.close_streams(source),
            }
        }
        for id in self.plan.sources.ids().filter(|_| !begun.is_empty()) {
            let meters = self.actors.sources[id].meters_mut();
            if begun.iter().any(|event| self.plan.touches(*event, Target::Source(id))) {
                meters.end_stretches(self.ctx.now);
            }
            begun.iter().for_each(|event| meters.begin_stretch(event.index(), self.ctx.now));
        }
        self.flush_notes();
    }

    fn change_source(&mut self, id: SourceId, conditions: Conditions) {
        let (was, is) = (self.actors.balancers[id].nodes(), conditions.settings.nodes);
        // A node that returns is reset again, since it finished what it held after its removal.
        let (changed, server) = (was.min(is)..was.max(is), Target::Source(id));
        self.actors.balancers[id].apply(&conditions, self.ctx.now);
        self.actors.sources[id].apply(conditions, self.ctx.now);
        (0..self.plan.most_nodes(id)).for_each(|node| self.serve_backlog(id, node));
        if is < was {
            self.close_streams(id);
        }
        for (caller, edge) in self.plan.edges.entries().filter(|_| is != was) {
            if edge.to == server {
                changed.clone().for_each(|node| self.actors.callers[caller].reset_node(node));
            } else if edge.from == Group::Server(server) {
                changed.clone().for_each(|node| self.reset_member(caller, node));
            }
        }
    }

    /// An instance, a node or a consumer leaves, and what it has learnt goes with it.
    fn reset_member(&mut self, caller: CallerId, member: u32) {
        self.actors.callers[caller].reset_member(member);
        if let Edge { to: Target::Source(source), client, .. } = self.plan.edges[caller] {
            self.actors.balancers[source].reset_client((client, member));
        }
    }

    fn restart(&mut self, event: EventId, index: u32) {
        let plan = self.plan;
        let Effect::Restart(restart) = &plan.events[event].effect else { return };
        let hosts = self.actors.fleets.hosts(restart.fleet);
        if hosts.first_boot(index) > self.ctx.now {
            return;
        }
        // One that is down already stays so for the longer of the two.
        let down_for = restart.down_for.max(hosts.boot(index) - self.ctx.now);
        let restart = &Restart { down_for, ..*restart };
        for id in plan.controllers.ids().filter(|id| plan.controllers[*id].fleet == restart.fleet) {
            plan.stream_source(id)
                .into_iter()
                .for_each(|source| self.release_stream(id, index, source));
            self.reset_member(id.into(), index);
            self.actors.fleets.stop(id, index, restart, &mut self.ctx);
            let (caller, peers) = self.caller(id.into());
            if caller.restart(index, peers) {
                self.actors.fleets.mark_failed(id, index);
            }
        }
        // Under the name that it had.
        self.flush_notes();
        self.actors.fleets.reboot(index, restart, &mut self.ctx);
    }
}

//! The way of a request: each hand-over from its tick to its answer.

use super::{Actors, World};
use crate::branch::rarely;
use crate::ids::{CallerId, ControllerId, SourceId};
use crate::outcome::{Failure, Outcome};
use crate::pacing::CycleId;
use crate::scenario::Target;
use crate::sim::caller::{Call, Caller, News, Parent, Peers};
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::fleet::{Flow, Start};
use crate::sim::request::{
    Answer, Interest, Opening, Receipt, Request, RequestHandle, Sender, Stage,
};
use crate::sim::source::{Next, Source};
use crate::sim::{Cause, Fate};
use crate::slab::Tag;
use crate::time::Time;

impl World<'_> {
    #[inline]
    pub(super) fn caller(&mut self, id: CallerId) -> (&mut Caller, Peers<'_>) {
        let Actors { callers, requests, fleets, balancers, recoveries, .. } = &mut self.actors;
        (&mut callers[id], Peers { ctx: &mut self.ctx, requests, fleets, balancers, recoveries })
    }

    /// With a tick go those that follow it, where nothing else can tell.
    #[inline(never)]
    pub(super) fn on_tick(&mut self, id: ControllerId, index: u32) -> Option<()> {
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
    pub(super) fn on_fleet_tick(&mut self, id: ControllerId, flow: Flow) -> Option<()> {
        let (instance, number) = self.actors.fleets.on_fleet_tick(id, flow, &mut self.ctx)?;
        // Made anew for each use, so that the usual one stays in registers.
        let start = || Start::new(id, instance, Cause::Arrival, number);
        let (caller, peers) = self.caller(id.into());
        if let Some(members) = peers.fleets.read_flow_ahead(id, flow) {
            caller.read_ahead(members.iter().copied());
        }
        match peers.fleets.start_promptly(start(), peers.ctx.now) {
            Some(call) => caller.with(peers).begin_unless_open(call),
            None => {
                peers.fleets.start(start(), peers.ctx).map(|call| self.begin(id.into(), call))?
            }
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn begin(&mut self, id: CallerId, call: Call) {
        let (caller, peers) = self.caller(id);
        caller.with(peers).begin(call);
        caller.take_news().and_then(|news| self.on_news(id, news));
    }

    #[inline(never)]
    pub(super) fn on_timer(&mut self, id: CallerId, cycle: Tag<CycleId>) -> Option<()> {
        self.read_ahead();
        let (caller, peers) = self.caller(id);
        caller.on_timer(cycle, peers);
        caller.take_news().and_then(|news| self.on_news(id, news))
    }

    #[inline]
    pub(super) fn on_arrival(&mut self, request: Tag<Request>) -> Option<()> {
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
    pub(super) fn on_service_end(&mut self, request: Tag<Request>) -> Option<()> {
        let request = self.actors.requests.find_mut(request)?;
        if matches!(request.stage, Stage::Polling { until } if until == self.ctx.now) {
            self.actors.fleets.find(request.controller()?, request, self.ctx.now);
        }
        let id = request.id;
        self.at_source(id, |source, request, ctx| source.on_service_end(request, ctx))
    }

    /// Lets its source act on a request, and then on those for which that frees a worker.
    pub(super) fn at_source(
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
    pub(super) fn serve_backlog(&mut self, source: SourceId, node: u32) {
        while let Some(id) = self.actors.sources[source].next_in_line(node, self.ctx.now) {
            let next =
                self.actors.sources[source].on_turn(&mut self.actors.requests[id], &mut self.ctx);
            self.follow(id, next);
        }
    }

    /// A shortcut answers as of a later time, so the clock is put back afterwards.
    #[inline]
    pub(super) fn follow(&mut self, id: RequestHandle, next: Next) {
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
    pub(super) fn answer(&mut self, id: RequestHandle) {
        let (Actors { requests, callers, sources, fleets, .. }, ctx) =
            (&mut self.actors, &mut self.ctx);
        let request = &mut requests[id];
        let Stage::Answered(answer @ Answer(fate, _)) = request.stage else { return };
        if let Target::Source(source) = request.target {
            let waste = match request.sender {
                _ if fate != Fate::Served => (false, false),
                Sender::Cycle { route, cycle, .. } => {
                    let is_tried = callers[route.caller].on_served(cycle, request);
                    (!is_tried || !request.is_in_time(ctx.now), request.enter_in_ledger())
                }
                Sender::Check(..) => (!request.is_in_time(ctx.now), false),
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
    pub(super) fn on_reply(&mut self, request: Tag<Request>) -> Option<()> {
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
    pub(super) fn on_timeout(&mut self, request: Tag<Request>) -> Option<()> {
        self.read_ahead();
        let (request, now) = (self.actors.requests.find(request)?, self.ctx.now);
        if request.is_awaited() && request.expires == now {
            self.deliver(request.receipt(), Failure::Timeout.into(), false);
        } else if request.interest == Interest::Cancelled(now) {
            self.on_cancel(request.id);
        }
        Some(())
    }

    /// Timers come from far ahead, so their cycles and requests have left the cache.
    fn read_ahead(&mut self) {
        if rarely(self.actors.outgrow_the_cache()) {
            Event::read_ahead(self.ctx.agenda.upcoming().iter().map(|entry| entry.1), &self.actors);
        }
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

    pub(super) fn note_news(&mut self, caller: CallerId, news: News) -> Option<()> {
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

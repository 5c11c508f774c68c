//! A run whose requests go to a [`Remote`], on its clock.

use rustc_hash::FxHashMap;

use super::{Actors, World};
use crate::outcome::{Failure, Outcome};
use crate::scenario::Target;
use crate::sim::event::Event;
use crate::sim::remote::{Departure, Remote, Reply};
use crate::sim::request::{Answer, Interest, Path, Request, RequestHandle, Stage};
use crate::sim::{Fate, Halt};
use crate::slab::Tag;
use crate::time::Time;

struct Live<'a> {
    remote: &'a mut dyn Remote,
    /// By serial.
    out: FxHashMap<u64, RequestHandle>,
}

impl World<'_> {
    pub(in crate::sim) fn run_live(&mut self, remote: &mut dyn Remote) -> Result<(), Halt> {
        self.is_live = true;
        for (id, edge) in self.plan.edges.entries() {
            self.actors.callers[id].set_path(Path::direct(self.plan, edge.to));
        }
        let mut live = Live { remote, out: FxHashMap::default() };
        self.advance(|world, limit, _| world.follow_clock(&mut live, limit)).map(drop)
    }

    /// Gives 0 when it is time to report, and comes again for the rest.
    fn follow_clock(&mut self, live: &mut Live<'_>, limit: Time) -> Result<u32, Halt> {
        const WAITS_PER_REPORT: u32 = 500;
        for _ in 0..WAITS_PER_REPORT {
            let (now, reply) = live.remote.wait(limit)?;
            self.catch_up(live, now)?;
            self.ctx.now = now;
            if now == limit {
                return Ok(1);
            }
            reply.and_then(|reply| self.on_remote_reply(live.out.remove(&reply.serial)?, reply));
        }
        Ok(0)
    }

    fn catch_up(&mut self, live: &mut Live<'_>, until: Time) -> Result<(), Halt> {
        while let Some(&(now, event)) =
            self.ctx.agenda.pop(until, |(now, event)| event.rank(now, &self.actors), |_| {})
        {
            self.ctx.now = now;
            match event {
                Event::Arrival(request) => self.send(live, request)?,
                Event::Timeout(request) if self.cancel(live, request).is_some() => {}
                // These are the server's own affair.
                Event::CheckHealth(_) | Event::ScaleNodes(_) => {}
                _ => self.on_event(event),
            }
            self.flush_notes();
            self.ctx.halt.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn send(&mut self, live: &mut Live<'_>, request: Tag<Request>) -> Result<(), Halt> {
        let (Actors { requests, fleets, sources, .. }, ctx) = (&mut self.actors, &mut self.ctx);
        let Some(request) = requests.find_mut(request) else { return Ok(()) };
        let (Target::Source(source), Some(controller)) = (request.target, request.controller())
        else {
            return Ok(());
        };
        request.arrive(ctx);
        fleets.on_arrival(controller, request, ctx.now);
        request.announce(ctx);
        sources[source].meters_mut().count_arrival(request, ctx.now);
        request.stage = Stage::Serving { until: Time::NEVER };
        request.expect_nothing_before(Time::NEVER, ctx);
        live.out.insert(request.serial, request.id);
        let (fleet, index) =
            (self.plan.controllers[controller].fleet, request.lineage.origin.index());
        let (serial, due, key) =
            (request.serial, ctx.now, &self.plan.fleets[fleet].roster.key_name(index));
        fleets.hosts(fleet).with_name(index, |instance| {
            live.remote.send(Departure { serial, due, source, instance, key })
        })
    }

    /// None unless its caller has given up on it just now.
    fn cancel(&mut self, live: &mut Live<'_>, request: Tag<Request>) -> Option<()> {
        let request = self
            .actors
            .requests
            .find_mut(request)
            .filter(|it| matches!(it.interest, Interest::Cancelled(_)))?;
        if let Some(id) = live.out.remove(&request.serial) {
            live.remote.hang_up(request.serial);
            request.answer(Answer(Fate::Unanswered, None));
            self.answer(id);
        }
        Some(())
    }

    fn on_remote_reply(
        &mut self,
        id: RequestHandle,
        Reply { failure, hints, .. }: Reply,
    ) -> Option<()> {
        let request = self.actors.requests.get_mut(id)?;
        let reader = &self.plan.controllers[request.controller()?].call.retry.hints;
        let hint = hints.into_iter().find_map(|hint| reader.read(hint)).or(hints[0]).or(hints[1]);
        let fate = match failure {
            None => Fate::Served,
            Some(Failure::Refused) => Fate::Refused,
            Some(_) => Fate::Error,
        };
        request.answer(Answer(fate, Some(Outcome { failure, hint })));
        self.answer(id);
        Some(())
    }
}

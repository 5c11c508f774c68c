//! A server's onward calls and its cache, where that concerns more than one actor.

use super::World;
use crate::ids::QueueId;
use crate::scenario::Target;
use crate::serving::cache::Lookup;
use crate::sim::caller::Parent;
use crate::sim::chance::For;
use crate::sim::event::Event;
use crate::sim::joins::{self, Errand, Purpose};
use crate::sim::queue;
use crate::sim::request::{Lineage, RequestHandle, Sender, Stage};
use crate::time::Time;

impl World<'_> {
    /// A request's service is over, and it keeps its worker.
    #[inline(never)]
    pub(super) fn call_onward(&mut self, id: RequestHandle) -> Option<()> {
        let request = &mut self.actors.requests[id];
        let server @ Target::Source(source) = request.target else { return None };
        let (member, key, lineage) =
            (request.node, For::Onward.of(request.key()), request.lineage_below());
        let errand =
            |purpose, lineage: Lineage| Errand { purpose, member, key, lineage: lineage.into() };
        let joins = &mut self.actors.joins;
        match self.actors.sources[source].look_up(request, &mut self.ctx) {
            None => {
                request.stage =
                    Stage::Calling(Some(joins.begin(server, errand(Purpose::Request(id), lineage))))
            }
            Some((item, Lookup::Miss)) => {
                _ = joins.begin(server, errand(Purpose::Fetch(source, item, Some(id)), lineage))
            }
            Some((item, Lookup::Stale { fetches: true })) => {
                let alone = Lineage { deadline: Time::NEVER, is_repeat: false, ..lineage };
                joins.begin(server, errand(Purpose::Fetch(source, item, None), alone));
                self.finish(id, true);
            }
            Some((_, Lookup::Hit | Lookup::Stale { .. })) => self.finish(id, true),
            Some((_, Lookup::Coalesced)) => {}
        }
        self.poll_joins();
        Some(())
    }

    pub(super) fn poll_joins(&mut self) {
        while let Some(next) = self.actors.joins.poll() {
            match next {
                joins::Next::Calls(id, call) => {
                    let (parent, (caller, peers)) = (call.parent, self.caller(id));
                    let (cycle, news) = (caller.with(peers).begin(call), caller.take_news());
                    if let Parent::Join(join, _) = parent {
                        self.actors.joins.on_begun(join, id, cycle);
                    }
                    news.and_then(|news| self.note_news(id, news));
                }
                joins::Next::Ends(errand, worked) => self.end_errand(&errand, worked),
            }
        }
    }

    fn end_errand(&mut self, errand: &Errand, worked: bool) {
        match errand.purpose {
            Purpose::Request(id) => self.finish(id, worked),
            Purpose::Delivery(queue) => {
                self.actors.queues[queue].on_call_end(errand.member, worked, &mut self.ctx);
                self.poll_queue(queue);
            }
            Purpose::Fetch(source, item, request) => {
                let waiting = self.actors.sources[source].end_fetch(
                    (item, request.is_none()),
                    worked,
                    errand.key,
                    self.ctx.now,
                );
                request.into_iter().chain(waiting).for_each(|id| self.finish(id, worked));
            }
        }
    }

    /// One that has been aborted meanwhile is gone.
    fn finish(&mut self, id: RequestHandle, worked: bool) {
        if self.actors.requests.get(id).is_some_and(|it| matches!(it.stage, Stage::Calling(_))) {
            self.at_source(id, |source, request, ctx| source.finish(request, worked, ctx));
        }
    }

    pub(super) fn poll_queue(&mut self, id: QueueId) {
        while let Some(next) = self.actors.queues[id].poll() {
            match next {
                queue::Next::Calls(errand) => {
                    self.actors.joins.begin(Target::Queue(id), errand);
                    self.poll_joins();
                }
                queue::Next::Leaves(consumer) => {
                    self.plan
                        .calls_of(Target::Queue(id))
                        .for_each(|caller| self.reset_member(caller, consumer));
                }
            }
        }
    }

    /// A source hears that a request's caller has given up.
    pub(super) fn on_cancel(&mut self, id: RequestHandle) -> Option<()> {
        let request = self.actors.requests.get(id)?;
        if let (Stage::Calling(Some(join)), Target::Source(source)) =
            (request.stage, request.target)
            && self.actors.sources[source].conditions().settings.abort
        {
            for (id, cycle) in self.actors.joins.abort(join) {
                let (caller, peers) = self.caller(id);
                caller.abort(cycle, peers);
            }
        }
        let request = self.actors.requests.get_mut(id)?;
        let Target::Source(source) = request.target else { return None };
        if matches!(request.stage, Stage::Serving { .. } | Stage::Calling(_)) {
            self.ctx.schedule(self.ctx.now, Event::Turn(source, request.node));
        }
        let next = self.actors.sources[source].on_cancel(request, &mut self.ctx);
        self.follow(id, next);
        Some(())
    }

    /// A request that is awaited will have no answer. Tells each cycle up its chain.
    #[cold]
    pub(super) fn on_swallowed(&mut self, mut id: RequestHandle) -> Option<()> {
        while let Sender::Cycle { route, cycle, .. } = self.actors.requests.get(id)?.sender {
            let parent = self.actors.callers[route.caller].on_swallowed(cycle, self.ctx.now)?;
            let Parent::Join(join, _) = parent else { break };
            id = self.actors.joins.request(join)?;
        }
        Some(())
    }
}

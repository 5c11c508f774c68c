//! Most cycles are one request that succeeds. Where the client would learn nothing from that, the
//! request leads the way alone, and its cycle is opened, as of when it began, only if more follows.

use super::{Call, Caller, Linked, Parent, Peers};
use crate::branch::rarely;
use crate::pacing::{CycleHandle, Ending, Outgoing, Policy};
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::fleet::{Ended, Fleets};
use crate::sim::request::{Lineage, Opening, Request, RequestHandle, Sender, Stage};
use crate::time::Span;

/// From the beginning of a cycle.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    first_request: Span,
    cycle: Span,
}

impl Patience {
    pub(super) fn of(policy: &Policy) -> Self {
        let cycle = policy.deadline.unwrap_or(Span::FOREVER);
        Self { first_request: policy.timeout.map_or(cycle, |own| own.min(cycle)), cycle }
    }
}

impl Linked<'_, '_> {
    /// The cycle of an instance's own tick.
    #[inline(always)]
    pub(in crate::sim) fn begin_tick(&mut self, call: Call) {
        if !self.lead(&call) {
            self.begin_aside(Call { ..call });
        }
    }

    #[inline(never)]
    fn begin_aside(&mut self, call: Call) {
        self.begin(call);
    }

    /// Sends the first request alone, if it arrives before anything can ask for its cycle.
    #[inline(always)]
    fn lead(&mut self, call: &Call) -> bool {
        let (books, Peers { ctx, requests, .. }) = (&mut *self.link.books, &mut self.link.peers);
        let (Some(patience), Parent::Instance(cause), None) =
            (books.patience, call.parent, &call.lineage)
        else {
            return false;
        };
        let (began, &Call { member, key, jitter, .. }) = (ctx.now, call);
        let first = Outgoing { expires: began + patience.first_request, ..Outgoing::FIRST };
        let delays = books.path.delays(key, &first);
        let arrives = began + delays.way_out;
        if rarely(arrives >= ctx.horizon || arrives >= first.expires) {
            return false;
        }
        let (id, _) = requests.insert(
            #[inline(always)]
            |id| {
                let sender = Sender::Cycle { route: books.route, member, cycle: CycleHandle::NONE };
                let head = Lineage::new(books.origin.with_index(member), books.priority);
                let lineage = Lineage { deadline: began + patience.cycle, ..head };
                let mut request =
                    Request::new(id, (sender, lineage, key), books.path.target, (first, delays));
                request.stage = Stage::Leading(Opening { began, jitter, cause });
                request
            },
        );
        ctx.schedule(arrives, Event::Arrival(id.tag()));
        true
    }
}

impl Caller {
    /// A member hears that a request that led the way was served, and met this version.
    #[inline(always)]
    pub(in crate::sim) fn on_leader_served(
        &mut self,
        (member, version): (u32, u64),
        Opening { began, cause, .. }: Opening,
        fleets: &mut Fleets,
        ctx: &mut Context,
    ) {
        let tally = &mut self.books.tally;
        let step = tally.count_cycle(None, ctx.row);
        tally.step(step).attempts += 1;
        tally.count_ending(step, Ending::Succeeded, began, ctx.now);
        let version = Some(version);
        let ended = Ended { cause, began, has_tried: true, has_failed: false, edition: 0, version };
        fleets.on_end(self.books.controller(), member, ended, ctx);
    }

    #[inline(never)]
    pub(in crate::sim) fn open_late(
        &mut self,
        id: RequestHandle,
        opening: Opening,
        peers: Peers<'_>,
    ) {
        let (Opening { began, jitter, cause }, request) = (opening, &peers.requests[id]);
        let (member, key) = (request.lineage.origin.index(), request.cycle_key());
        let now = std::mem::replace(&mut peers.ctx.now, began);
        let mut linked = self.with(peers);
        linked.link.leader = Some(id);
        linked.begin_aside(Call::new(member, Parent::Instance(cause), (key, jitter), None));
        linked.peers().ctx.now = now;
    }
}

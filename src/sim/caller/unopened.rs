//! Cycles of which the client need not hear, since it would learn nothing from them.
//!
//! Most are one request that succeeds. It leads the way alone, and its cycle is opened, as of when it
//! began, only if more follows. In a storm, most find their breaker open.

use super::{Books, Call, Caller, Linked, Parent, Peers};
use crate::branch::rarely;
use crate::pacing::{CycleHandle, Ending, Outgoing, Policy};
use crate::sim::Cause;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::fleet::{Ended, Fleets};
use crate::sim::request::{Lineage, Opening, Request, RequestHandle, Sender, Stage};
use crate::time::{Span, Time};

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
        self.begin_unless_open(call);
    }

    /// The cycle of an instance.
    #[inline(always)]
    pub(in crate::sim) fn begin_unless_open(&mut self, call: Call) {
        let (books, Peers { ctx, fleets, .. }) = (&mut *self.link.books, &mut self.link.peers);
        match (books.short_circuit, call.parent, &call.lineage) {
            (Some(ending), Parent::Instance(cause), None)
                if call.waited.is_zero() && self.client.guards().is_open(call.member, ctx.now) =>
            {
                let step = books.tally.count_cycle(None, ctx.row);
                books.tally.step(step).short_circuited += 1;
                books.end_unopened(
                    (call.member, step),
                    (cause, ctx.now),
                    (ending, None),
                    fleets,
                    ctx,
                );
            }
            _ => _ = self.begin(call),
        }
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
    #[inline]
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
        let ending = (Ending::Succeeded, Some(version));
        self.books.end_unopened((member, step), (cause, began), ending, fleets, ctx);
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

impl Books {
    #[inline(always)]
    fn end_unopened(
        &mut self,
        (member, step): (u32, u32),
        (cause, began): (Cause, Time),
        (ending, version): (Ending, Option<u64>),
        fleets: &mut Fleets,
        ctx: &mut Context,
    ) {
        self.tally.count_ending(step, ending, began, ctx.now);
        let has_failed = matches!(ending, Ending::Failed(_));
        let ended = Ended { cause, began, has_tried: true, has_failed, edition: 0, version };
        fleets.on_end(self.controller(), member, ended, ctx);
    }
}

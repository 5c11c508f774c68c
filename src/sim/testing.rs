//! What the unit tests of the actors share.

use std::path::Path;

use super::context::{Context, Member};
use super::event::Event;
use super::request::{Lineage, Origin, Path as Way, Request, Requests, Role, Route, Sender};
use super::steps::Steps;
use crate::ids::{CallerId, Id};
use crate::pacing::{CycleHandle, Outgoing};
use crate::random::Key;
use crate::scenario::{BASELINE, Document, Plan};
use crate::time::{Span, Time};

pub(super) fn at(millis: u64) -> Time {
    Time::ZERO + Span::millis(millis)
}

/// A minute with a fleet of two, and unless `keys` has one, a controller that runs once.
pub(super) fn plan(keys: &str) -> Plan {
    let controller =
        if keys.contains("controller.") { "" } else { "controller.c.schedule = 'once'" };
    let text = format!("duration = '1m'\nfleet.f.size = 2\n{controller}\n{keys}");
    Document::parse(Path::new("test"), &text).unwrap().with(BASELINE, &[]).unwrap().plan
}

/// At time 0, in the first step that is measured.
pub(super) fn context(plan: &Plan) -> (Context, Steps) {
    let steps = Steps::new(plan, false);
    (Context { row: steps.row_at(Time::ZERO), ..Context::new(steps, false) }, steps)
}

/// Takes the next event, and moves the clock to it.
pub(super) fn next(ctx: &mut Context) -> Option<Event> {
    let (now, event) = ctx.agenda.pop(Time::NEVER, |_| 0, |_| {}).copied()?;
    ctx.now = now;
    Some(event)
}

/// A request of the first controller that arrives now. It leaves no event in the agenda.
pub(super) fn arrival<'a>(
    plan: &Plan,
    requests: &'a mut Requests,
    ctx: &mut Context,
) -> &'a mut Request {
    let who = Member { caller: CallerId::new(0), index: 0 };
    let edge = plan.edges[who.caller];
    let route = Route { caller: who.caller, client: 0, role: Role::Controller, is_solitary: false };
    let sender = Sender::Cycle { route, member: 0, cycle: CycleHandle::NONE };
    let lineage = Lineage::new(Origin::new(Some(who.caller), edge.from, 0), 0);
    let first = (Outgoing::FIRST, Way::new(plan, edge.to).delays(Key::default(), &Outgoing::FIRST));
    let (_, request) =
        requests.insert(|id| Request::new(id, (sender, lineage, Key::default()), edge.to, first));
    request.arrive(ctx);
    request
}

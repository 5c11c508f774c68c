//! Health checks: who sends them, and who hears how they went.

use super::{Actors, World};
use crate::ids::SourceId;
use crate::scenario::{Group, Target};
use crate::serving::health;
use crate::sim::context::Member;
use crate::sim::request::{Checker, Interest, Origin, RequestHandle, Sender};
use crate::time::Time;

impl World<'_> {
    pub(super) fn check_health(&mut self, id: SourceId) -> Option<()> {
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
    pub(super) fn hear_check(&mut self, id: RequestHandle, passed: bool) {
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
}

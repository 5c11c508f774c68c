//! What the scenario's events do, where that concerns more than one actor.

use super::World;
use crate::ids::{CallerId, ControllerId, EventId, Id, SourceId};
use crate::scenario::{Edge, Effect, Group, Plan, Restart, Subject, Target};
use crate::sim::disturbance::Change;
use crate::sim::request::{Path, Stage};
use crate::sim::source::Conditions;

impl World<'_> {
    pub(super) fn disturb(&mut self) {
        let (changes, begun) = self.actors.disturbances.on_due(self.plan, &mut self.ctx);
        for change in changes {
            match change {
                // What befalls a real server is the user's to cause.
                Change::Source(..) | Change::Queue(..) | Change::Outage(_) if self.is_live => {}
                Change::Source(id, conditions) => self.change_source(id, conditions),
                Change::Queue(id, edition, outage, sizes) => {
                    let server = Target::Queue(id);
                    let revised = self.plan.editions(Subject::Server(server))[edition];
                    if self.actors.queues[id].revise(&revised.queues[id], &mut self.ctx) {
                        self.revise_calls(server, (revised, edition));
                    }
                    self.actors.queues[id].apply(outage, &sizes, &mut self.ctx);
                    self.poll_queue(id);
                }
                Change::Surge(id, factor) => {
                    self.actors.fleets.set_surge(id, factor, &mut self.ctx)
                }
                Change::Pause(fleet, pause) => self.actors.fleets.pause(fleet, pause),
                Change::Flush(source, share, key) => self.actors.sources[source].flush(share, key),
                Change::Outage(source) => {
                    self.close_streams(source);
                    self.cut_long_polls(source);
                }
            }
        }
        for id in self.plan.sources.ids().filter(|_| !begun.is_empty()) {
            let meters = self.actors.sources[id].meters_mut();
            if begun.iter().any(|event| self.plan.touches(*event, Target::Source(id))) {
                meters.end_stretches();
            }
            begun.iter().for_each(|event| meters.begin_stretch(event.index(), self.ctx.now));
        }
        self.flush_notes();
    }

    pub(super) fn change_source(&mut self, id: SourceId, conditions: Conditions) {
        let (server, source) = (Target::Source(id), &mut self.actors.sources[id]);
        let (was, edition) = (source.conditions().nodes, conditions.edition);
        let is_revised = source.conditions().edition != edition;
        source.apply(conditions, &mut self.ctx);
        let is = source.conditions().nodes;
        let changed = was.min(is)..was.max(is);
        self.actors.balancers[id].apply(source.conditions(), self.ctx.now);
        if is_revised {
            let inside =
                self.actors.requests.iter().filter(|it| it.target == server && it.is_inside());
            source.revise(self.plan, inside, &mut self.ctx);
            self.actors.balancers[id].plan_round(self.ctx.now, &mut self.ctx);
            self.revise_calls(
                server,
                (self.plan.editions(Subject::Server(server))[edition], edition),
            );
        }
        (0..self.plan.most_nodes(id)).for_each(|node| self.serve_backlog(id, node));
        if is < was {
            self.close_streams(id);
        }
        for (caller, edge) in self.plan.edges.entries().filter(|_| is != was) {
            if edge.to == server {
                changed.clone().for_each(|node| self.actors.callers[caller].reset_node(node));
            } else if edge.from == Group::Server(server) {
                for node in is..was {
                    self.actors.callers[caller].retire_member(node);
                    self.forget_health(caller, node);
                }
                (was..is).for_each(|node| self.reset_member(caller, node));
            }
        }
    }

    /// The calls to a server and from it follow another edition of its settings.
    fn revise_calls(&mut self, server: Target, (revised, edition): (&Plan, usize)) {
        let (plan, path) = (self.plan, Path::new(revised, server));
        self.actors
            .requests
            .iter_mut()
            .filter(|it| it.target == server)
            .for_each(|it| path.take_over(it));
        self.actors.joins.revise(revised, server);
        for (id, edge) in plan.edges.entries() {
            let (caller, peers) = self.caller(id);
            if edge.to == server {
                caller.set_path(path.clone());
            } else if edge.from == Group::Server(server) {
                caller.revise(plan.size(edge.from), edition as u16, peers);
            }
        }
        if let Target::Source(id) = server {
            self.actors.balancers[id].set_path(path);
        }
    }

    pub(super) fn revise_instance(&mut self, id: ControllerId, index: u32) -> Option<()> {
        let edition =
            self.actors.disturbances.rollout.edition(self.plan, id, index, self.ctx.now)?;
        let editions = self.actors.fleets.revise(id, index, edition, &mut self.ctx)?;
        let (caller, peers) = self.caller(id.into());
        caller.revise_member(index, editions, peers);
        Some(())
    }

    /// In the order in which they came.
    fn cut_long_polls(&mut self, source: SourceId) {
        let held =
            self.actors.requests.iter().filter(|it| matches!(it.stage, Stage::Polling { .. }));
        let mut own: Vec<_> = held
            .filter(|it| it.target == Target::Source(source))
            .map(|it| (it.serial, it.id))
            .collect();
        own.sort_by_key(|(serial, _)| *serial);
        for (_, id) in own {
            self.at_source(id, |source, request, ctx| source.on_outage(request, ctx.now));
        }
    }

    /// An instance, a node or a consumer starts afresh.
    pub(super) fn reset_member(&mut self, caller: CallerId, member: u32) {
        let (own, peers) = self.caller(caller);
        own.reset_member(member, peers);
        self.forget_health(caller, member);
    }

    fn forget_health(&mut self, caller: CallerId, member: u32) {
        if let Edge { to: Target::Source(source), client, .. } = self.plan.edges[caller] {
            self.actors.balancers[source].reset_client((client, member));
        }
    }

    pub(super) fn restart(&mut self, event: EventId, index: u32) {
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
            let size = plan.fleets[restart.fleet].size.into();
            if caller.restart(index, (!plan.overlaps(id)).then_some(size), peers) {
                self.actors.fleets.mark_failed(id, index);
            }
        }
        // Under the name that it had.
        self.flush_notes();
        self.actors.fleets.reboot(index, restart, &mut self.ctx);
    }
}

//! Streams: what one holds at its source while it is open, and the publications that it tells of.

use super::World;
use crate::ids::{ControllerId, SourceId};
use crate::pacing::backoff::Progress;
use crate::scenario::Schedule;
use crate::sim::context::Member;
use crate::sim::event::Event;
use crate::sim::source::Seat;
use crate::time::Time;

impl World<'_> {
    /// The first of the run, or the one `after` a time.
    pub(super) fn plan_publication(&mut self, stream: ControllerId, after: Option<Time>) {
        let schedule = &self.plan.controllers[stream].schedule;
        let fetches = matches!(schedule, Schedule::Stream { fetch_on_publish: Some(_), .. });
        if let Some(source) = self.plan.stream_source(stream).filter(|_| fetches) {
            let all = &self.plan.publications[source];
            let next = after.map_or_else(|| all.time_of(1), |time| all.next_after(time));
            self.ctx.schedule(next, Event::Publish(stream));
        }
    }

    /// More streams than a concurrency limit admits cannot have been open.
    pub(super) fn assume_stream_open(&mut self, id: ControllerId, index: u32, source: SourceId) {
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
    pub(super) fn on_stream_open(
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
    pub(super) fn release_stream(&mut self, id: ControllerId, index: u32, source: SourceId) {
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
    pub(super) fn close_streams(&mut self, source: SourceId) {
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

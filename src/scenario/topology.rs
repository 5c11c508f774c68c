//! Who calls whom in a plan.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{
    Call, Controller, Effect, Event, Onward, Plan, Publications, Restart, Scale, Subject, Target,
};
use crate::ids::*;
use crate::pacing::retry::UNLIMITED;
use crate::serving::health::Checker;
use crate::serving::limit::{Kind, Limit, Scope};
use crate::time::Span;

pub(crate) const LONGEST_CHAIN: usize = 16;

/// Those who make calls: a fleet's instances, a source's nodes or a queue's consumers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Group {
    Fleet(FleetId),
    Server(Target),
}

/// An edge of the call graph. The controllers come first, and then the servers' calls in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub(crate) from: Group,
    pub(crate) to: Target,
    /// The place of `from` among the [clients](Plan::clients) of `to`.
    pub(crate) client: u16,
    /// Among the calls of a server.
    place: usize,
}

/// A controller, or an onward call of a source or queue, with its settings.
#[derive(Clone, Copy)]
pub(crate) struct Calling<'m> {
    pub(crate) id: CallerId,
    pub(crate) group: Group,
    pub(crate) call: &'m Call,
    pub(crate) controller: Option<&'m Controller>,
    pub(crate) onward: Option<&'m Onward>,
}

impl Plan {
    /// Works out the call graph, how far each event reaches in it, and when versions appear.
    pub(super) fn link(&mut self) {
        let controllers =
            self.controllers.iter().map(|own| (Group::Fleet(own.fleet), own.call.target, 0));
        let servers = self.targets().flat_map(|it| {
            self.onward(it)
                .iter()
                .enumerate()
                .map(move |(place, own)| (Group::Server(it), own.call.target, place))
        });
        let mut clients = FxHashMap::<Target, IndexSet<Group>>::default();
        let edge = |(from, to, place)| Edge {
            from,
            to,
            client: clients.entry(to).or_default().insert_full(from).0 as u16,
            place,
        };
        self.edges = controllers.chain(servers).map(edge).collect();
        self.reaches = self.events.map(|_, event| self.reach(event));
        self.publications = self.sources.map(|id, _| Publications::of(self, id));
    }

    pub(crate) fn controller_of(&self, caller: CallerId) -> Option<ControllerId> {
        (caller.index() < self.controllers.len()).then(|| ControllerId::new(caller.index()))
    }

    pub(crate) fn caller(&self, id: CallerId) -> Calling<'_> {
        match self.edges[id] {
            Edge { from: group @ Group::Server(server), place, .. } => {
                let onward = &self.onward(server)[place];
                Calling { id, group, call: &onward.call, controller: None, onward: Some(onward) }
            }
            Edge { from: group, .. } => {
                let controller = &*self.controllers[ControllerId::new(id.index())];
                Calling {
                    id,
                    group,
                    call: &controller.call,
                    controller: Some(controller),
                    onward: None,
                }
            }
        }
    }

    pub(crate) fn callers(&self) -> impl Iterator<Item = Calling<'_>> {
        self.edges.ids().map(|id| self.caller(id))
    }

    /// The calls that a server makes.
    pub(crate) fn calls_of(&self, server: Target) -> impl Iterator<Item = CallerId> + use<> {
        let (edges, own) = (self.edges.iter().as_slice(), Group::Server(server));
        (edges.partition_point(|it| it.from < own)..edges.partition_point(|it| it.from <= own))
            .map(CallerId::new)
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = Target> + use<> {
        self.sources.ids().map(Target::Source).chain(self.queues.ids().map(Target::Queue))
    }

    /// The source of a controller that is a stream.
    #[inline]
    pub(crate) fn stream_source(&self, id: ControllerId) -> Option<SourceId> {
        let controller = &self.controllers[id];
        match controller.call.target {
            Target::Source(source) if controller.schedule.is_stream() => Some(source),
            _ => None,
        }
    }

    pub(crate) fn onward(&self, server: Target) -> &[Onward] {
        match server {
            Target::Source(source) => &self.sources[source].calls,
            Target::Queue(queue) => &self.queues[queue].calls,
        }
    }

    /// `first` and all that it calls, directly or not, nearest first and each once.
    pub(crate) fn chain(&self, first: Target) -> impl Iterator<Item = Target> + use<> {
        self.walk(first, |_| true)
    }

    /// The same, but not beyond a queue: all that a call to `first` waits for.
    pub(crate) fn awaited(&self, first: Target) -> impl Iterator<Item = Target> + use<> {
        self.walk(first, |server| matches!(server, Target::Source(_)))
    }

    fn walk(&self, first: Target, goes_on: fn(Target) -> bool) -> indexmap::set::IntoIter<Target> {
        let mut found = IndexSet::<_, rustc_hash::FxBuildHasher>::from_iter([first]);
        let mut visited = 0;
        while let Some(&server) = found.get_index(visited) {
            found.extend(
                self.onward(server).iter().filter(|_| goes_on(server)).map(|own| own.call.target),
            );
            visited += 1;
        }
        found.into_iter()
    }

    /// How often one request to `first` leads to one at `server`, if nothing fails or is cached.
    fn visits(&self, first: Target, server: Target) -> f64 {
        let each =
            |own: &Onward| own.share * f64::from(own.count) * self.visits(own.call.target, server);
        if first == server { 1.0 } else { self.onward(first).iter().map(each).sum() }
    }

    /// Whether a server ever drops a request that its caller has given up.
    pub(crate) fn aborts(&self, server: Target) -> bool {
        matches!(server, Target::Source(id) if self.ever_source(id).any(|own| own.abort))
    }

    pub(crate) fn name(&self, server: Target) -> &str {
        match server {
            Target::Source(source) => &self.sources[source].name,
            Target::Queue(queue) => &self.queues[queue].name,
        }
    }

    /// "source.api"
    pub(crate) fn path(&self, server: Target) -> String {
        let section = if let Target::Source(_) = server { "source" } else { "queue" };
        format!("{section}.{}", self.name(server))
    }

    /// "controller.poll" or "source.api.call"
    pub(crate) fn caller_path(&self, caller: Calling<'_>) -> String {
        self.caller_owner(caller).to_string()
    }

    pub(crate) fn events_of(&self, server: Target) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.target() == Some(server))
    }

    fn reach(&self, event: &Event) -> Vec<Target> {
        let sends = |(index, own): &(ControllerId, &Arc<Controller>)| match event.effect {
            Effect::Surge { controller, .. } => controller == *index,
            _ => event.fleet() == Some(own.fleet) || event.changes(Subject::Controller(*index)),
        };
        let firsts = self.controllers.entries().filter(sends);
        let firsts = firsts.map(|(_, own)| own.call.target).chain(event.servers());
        let mut reached: IndexSet<_> = firsts.flat_map(|it| self.chain(it)).collect();
        // A controller that meets trouble sends more or less to all that it calls. A stream that is
        // lost also starts other controllers, which may call elsewhere.
        let (mut others, mut known) = (Vec::from_iter(self.controllers.entries()), 0);
        while std::mem::replace(&mut known, reached.len()) < reached.len() {
            others.retain(|(index, own)| {
                let stream = own.while_down.map(|stream| &*self.controllers[stream]);
                let mut causes = self.triggers(*index).chain(stream).chain([&***own]);
                let is_met =
                    causes.any(|it| self.chain(it.call.target).any(|hop| reached.contains(&hop)));
                reached.extend(is_met.then(|| self.chain(own.call.target)).into_iter().flatten());
                !is_met
            });
        }
        reached.into_iter().collect()
    }

    /// Whether an event can change what a server is sent or what it answers.
    pub(crate) fn touches(&self, event: EventId, server: Target) -> bool {
        self.chain(server).any(|hop| self.reaches[event].contains(&hop))
    }

    /// Roughly how many first attempts of cycles reach a server in a run.
    pub(crate) fn first_attempts_at(&self, server: Target) -> f64 {
        let sent = |own: &Arc<Controller>| {
            let rows =
                own.log.as_ref().map_or(0, |log| log.rows_within(self.start, self.duration).len());
            let ticks =
                own.schedule.tick_rate(self.fleets[own.fleet].size) * self.duration.as_secs();
            (ticks + rows as f64 + f64::from(own.schedule.jobs().unwrap_or(0)))
                * f64::from(own.requests)
                * self.visits(own.call.target, server)
        };
        self.controllers.iter().map(sent).sum()
    }

    fn scalings(&self, server: Target) -> impl Iterator<Item = &Scale> {
        self.events_of(server).filter_map(|event| match &event.effect {
            Effect::Scale(scale) => Some(scale),
            _ => None,
        })
    }

    pub(crate) fn most_nodes(&self, source: SourceId) -> u32 {
        let scaled = self.scalings(Target::Source(source)).filter_map(|scale| scale.nodes);
        let own =
            self.ever_source(source).map(|it| it.nodes.max(it.autoscale.map_or(0, |it| it.max)));
        own.chain(scaled).max().unwrap_or(0)
    }

    /// Whether its nodes can come and go.
    pub(crate) fn is_resized(&self, source: SourceId) -> bool {
        let differs =
            |it: &super::Source| it.autoscale.is_some() || it.nodes != self.sources[source].nodes;
        self.ever_source(source).any(differs)
            || self.scalings(Target::Source(source)).next().is_some()
    }

    /// Whether a request can ever have to wait for a worker.
    pub(crate) fn has_workers(&self, source: SourceId) -> bool {
        let scaled = self.scalings(Target::Source(source)).filter_map(|scale| scale.workers);
        self.ever_source(source).map(|it| it.workers).chain(scaled).any(|it| it != UNLIMITED)
    }

    /// Whether a request that reaches a server can cost anything but 1.
    pub(crate) fn gets_costs(&self, server: Target) -> bool {
        let reaches = |id: &ControllerId| {
            self.chain(self.controllers[*id].call.target).any(|it| it == server)
        };
        let costly = self
            .controllers
            .ids()
            .filter(|id| self.ever_controller(*id).any(Controller::has_costs));
        costly.into_iter().any(|id| reaches(&id))
    }

    pub(crate) fn gets_long_polls(&self, server: Target) -> bool {
        let mut own =
            self.controllers.ids().filter(|id| self.controllers[*id].call.target == server);
        own.any(|id| self.ever_controller(id).any(|it| it.long_poll.is_some()))
    }

    /// For each pool of a queue.
    pub(crate) fn most_consumers(&self, queue: QueueId) -> impl Iterator<Item = u32> {
        self.queues[queue].pools.iter().enumerate().map(move |(place, pool)| {
            let own = self.revised().map(|plan| &plan.queues[queue]);
            let own =
                own.map(|it| it.pools[place].consumers.max(it.autoscale.map_or(0, |it| it.max)));
            let scalings = self.scalings(Target::Queue(queue)).filter(|scale| scale.is_of(pool));
            own.chain(scalings.filter_map(|scale| scale.consumers)).max().unwrap_or(0)
        })
    }

    /// The most members that it ever has.
    pub(crate) fn size(&self, group: Group) -> u32 {
        match group {
            Group::Fleet(fleet) => self.fleets[fleet].size,
            Group::Server(Target::Source(source)) => self.most_nodes(source),
            Group::Server(Target::Queue(queue)) => self.most_consumers(queue).sum(),
        }
    }

    pub(crate) fn restarts(&self, fleet: FleetId) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event.effect, Effect::Restart(restart) if restart.fleet == fleet))
    }

    pub(crate) fn pauses(&self, group: Group) -> bool {
        let hits = |effect: &Effect| matches!(effect, Effect::Pause { fleet, .. } if Group::Fleet(*fleet) == group);
        self.events.iter().any(|event| hits(&event.effect))
    }

    /// Whether a request to it could ever go anywhere but to a first node.
    pub(crate) fn balances(&self, target: Target) -> bool {
        let Target::Source(source) = target else { return false };
        let spec = &self.sources[source];
        spec.nodes > 1 || spec.health.is_some() || self.is_resized(source)
    }

    /// How many check a source's health, each for itself.
    pub(crate) fn checkers(&self, source: SourceId) -> u64 {
        let clients = self.clients(Target::Source(source)).into_iter();
        self.sources[source].health.map_or(0, |health| match health.by {
            Checker::Balancer => 1,
            Checker::Instances => clients.map(|group| u64::from(self.size(group))).sum(),
        })
    }

    /// The groups that call a server, each once.
    pub(crate) fn clients(&self, server: Target) -> Vec<Group> {
        let own = self.edges.iter().filter(|edge| edge.to == server);
        own.map(|edge| edge.from).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// The members of a server's clients are numbered in one run. For each client, its first.
    pub(crate) fn first_members(&self, server: Target) -> Vec<u32> {
        let sizes = self.clients(server).into_iter().map(|group| self.size(group));
        sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
    }

    /// How many allowances a limit of this source hands out at the start.
    pub(crate) fn allowances(&self, source: SourceId, limit: &Limit) -> u64 {
        let clients =
            self.clients(Target::Source(source)).into_iter().filter(|group| applies(limit, *group));
        match limit.per {
            Scope::Source => 1,
            Scope::Node => self.sources[source].nodes.into(),
            Scope::Instance => clients.map(|group| u64::from(self.size(group))).sum(),
            Scope::Key => super::roster::count_keys(self, clients),
        }
    }

    /// 1 s, 1 min, and then those of `peak_windows`.
    pub(crate) fn windows(&self) -> impl Iterator<Item = Span> {
        [Span::SECOND, Span::secs(60)].into_iter().chain(self.peak_windows.iter().copied())
    }
}

impl super::Source {
    /// Whether a limit can make a request wait.
    pub(crate) fn can_hold(&self) -> bool {
        self.limits.iter().any(|limit| matches!(limit.kind, Kind::Nginx(_)))
    }
}

impl Event {
    /// Those that it hits, or whose settings it changes.
    pub(crate) fn servers(&self) -> impl Iterator<Item = Target> {
        let subjects = self.change().into_iter().flat_map(|change| &change.subjects);
        let changed = subjects
            .filter_map(|it| if let Subject::Server(server) = it { Some(*server) } else { None });
        changed.chain(self.target())
    }

    pub(crate) fn fleet(&self) -> Option<FleetId> {
        match self.effect {
            Effect::Restart(Restart { fleet, .. }) | Effect::Pause { fleet, .. } => Some(fleet),
            _ => None,
        }
    }
}

/// Whether a limit counts this group's requests.
pub(crate) fn applies(limit: &Limit, group: Group) -> bool {
    let named = |fleets: &Vec<FleetId>| fleets.iter().any(|fleet| group == Group::Fleet(*fleet));
    limit.fleets.as_ref().is_none_or(named)
}

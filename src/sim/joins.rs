//! A server's calls for one request or message: the stages, and when enough have ended.

use std::collections::VecDeque;
use std::rc::Rc;

use super::caller::{Call, Parent};
use super::chance::For;
use super::request::{Lineage, RequestHandle};
use crate::ids::{CallerId, Id, QueueId, SourceId};
use crate::pacing::CycleHandle;
use crate::random::Key;
use crate::scenario::{Onward, Plan, Target};
use crate::serving::cache::Item;
use crate::slab::{Handle, Slab};

pub(super) type JoinHandle = Handle<Join>;

/// What a server's calls are for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Request(RequestHandle),
    Delivery(QueueId),
    /// Of a key that a cache lacks: for a request, or else in the background.
    Fetch(SourceId, Item, Option<RequestHandle>),
}

/// A node or a consumer is to make its server's calls.
#[derive(Clone)]
pub(super) struct Errand {
    pub(super) purpose: Purpose,
    pub(super) member: u32,
    pub(super) key: Key,
    pub(super) lineage: Rc<Lineage>,
}

pub(super) enum Next {
    Calls(CallerId, Call),
    /// Whether all the calls that are required have worked.
    Ends(Errand, bool),
}

/// A server's calls, by stage.
type Stages = Rc<[(CallerId, Onward)]>;

pub(super) struct Join {
    errand: Errand,
    calls: Stages,
    /// For each call so far: how many more must succeed, and how many more failures it takes to fail.
    quorums: Vec<(u32, u32)>,
    /// The calls of this stage that have not ended.
    open: u32,
    /// Only where the request can be aborted.
    cycles: Option<Vec<(CallerId, CycleHandle)>>,
}

pub(super) struct Joins {
    /// By server, the sources first; and whether it ever aborts.
    servers: Vec<(Stages, bool)>,
    sources: usize,
    joins: Slab<Join>,
    outbox: VecDeque<Next>,
}

fn stages(plan: &Plan, server: Target) -> Stages {
    let mut calls: Vec<_> =
        plan.calls_of(server).zip(plan.onward(server).iter().cloned()).collect();
    calls.sort_by_key(|(_, own)| own.stage);
    calls.into()
}

impl Joins {
    pub(super) fn new(plan: &Plan) -> Self {
        let servers = plan.targets().map(|it| (stages(plan, it), plan.aborts(it))).collect();
        Self {
            servers,
            sources: plan.sources.len(),
            joins: Slab::default(),
            outbox: VecDeque::new(),
        }
    }

    fn of(&mut self, server: Target) -> &mut (Stages, bool) {
        match server {
            Target::Source(id) => &mut self.servers[id.index()],
            Target::Queue(id) => &mut self.servers[self.sources + id.index()],
        }
    }

    /// For the errands that begin from now on.
    pub(super) fn revise(&mut self, revised: &Plan, server: Target) {
        self.of(server).0 = stages(revised, server);
    }

    /// Call it after `begin` and `on_end`, until it gives none.
    pub(super) fn poll(&mut self) -> Option<Next> {
        self.outbox.pop_front()
    }

    pub(super) fn begin(&mut self, server: Target, errand: Errand) -> JoinHandle {
        let (calls, aborts) = self.of(server).clone();
        let (quorums, cycles) = (Vec::with_capacity(calls.len()), aborts.then(Vec::new));
        let (id, _) = self.joins.insert(|_| Join { errand, calls, quorums, open: 0, cycles });
        self.next_stage(id);
        id
    }

    /// Begins the next stage that has a call to make, or else ends.
    fn next_stage(&mut self, id: JoinHandle) {
        let Join { errand, calls, quorums, open, .. } = &mut self.joins[id];
        for stage in calls[quorums.len()..].chunk_by(|one, next| one.1.stage == next.1.stage) {
            for (caller, own) in stage {
                let parent = Parent::Join(id, quorums.len() as u16);
                quorums.push((own.need(), own.count - own.need() + 1));
                let key =
                    if own.name.is_empty() { errand.key } else { errand.key.named(&own.name) };
                if own.share == 1.0 || For::Share.of(key).chance(own.share) {
                    *open += 1;
                    let copies = (0..own.count).map(|copy| errand.call(parent, (own, key), copy));
                    self.outbox.extend(copies.map(|call| Next::Calls(*caller, call)));
                }
            }
            if *open > 0 {
                return;
            }
        }
        self.end(id, true);
    }

    fn end(&mut self, id: JoinHandle, worked: bool) {
        self.outbox.push_back(Next::Ends(self.joins[id].errand.clone(), worked));
        self.joins.remove(id);
    }

    pub(super) fn on_begun(&mut self, id: JoinHandle, caller: CallerId, cycle: CycleHandle) {
        if let Some(Join { cycles: Some(cycles), .. }) = self.joins.get_mut(id) {
            cycles.push((caller, cycle));
        }
    }

    /// One cycle of the call at this place has ended. Those that run on after it is decided do not count.
    pub(super) fn on_end(&mut self, id: JoinHandle, place: u16, worked: bool) {
        let Some(join) = self.joins.get_mut(id) else { return };
        let (needed @ 1.., allowed @ 1..) = &mut join.quorums[usize::from(place)] else { return };
        *(if worked { &mut *needed } else { &mut *allowed }) -= 1;
        if *allowed == 0 && !join.calls[usize::from(place)].1.optional {
            self.end(id, false);
        } else if *allowed == 0 || *needed == 0 {
            join.open -= 1;
            if join.open == 0 {
                self.next_stage(id);
            }
        }
    }

    /// Nobody waits for it any more. Gives the cycles that it has begun.
    pub(super) fn abort(&mut self, id: JoinHandle) -> Vec<(CallerId, CycleHandle)> {
        let cycles = self.joins.get_mut(id).and_then(|join| join.cycles.take());
        self.joins.remove(id);
        cycles.unwrap_or_default()
    }

    /// None once it has ended.
    pub(super) fn purpose(&self, id: JoinHandle) -> Option<Purpose> {
        Some(self.joins.get(id)?.errand.purpose)
    }

    /// The request that waits for it, if one does.
    pub(super) fn request(&self, id: JoinHandle) -> Option<RequestHandle> {
        match self.purpose(id)? {
            Purpose::Request(request) => Some(request),
            Purpose::Fetch(.., request) => request,
            Purpose::Delivery(_) => None,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.joins.bytes() + self.joins.len() * 2 * size_of::<Lineage>()
    }
}

impl Errand {
    /// Each copy of each named call is a piece of work of its own, with draws of its own.
    fn call(&self, parent: Parent, (own, key): (&Onward, Key), copy: u32) -> Call {
        if own.name.is_empty() {
            return Call::new(self.member, parent, (key, key), Some(self.lineage.clone()));
        }
        let piece =
            Key::default().with(self.lineage.piece).named(&own.name).with(copy.into()).bits();
        let (key, lineage) =
            (key.with(copy.into()), Lineage { piece, ..Lineage::clone(&self.lineage) });
        Call::new(self.member, parent, (key, key), Some(lineage.into()))
    }
}

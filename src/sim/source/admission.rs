//! A source's limits together: whose allowance a request draws on, and which hint it gets.

use crate::outcome::Hint;
use crate::scenario::{Fleet, Group, Model, Target, applies, number_keys};
use crate::serving::limit::{Kind, Limit, Limiter, Scope, Verdict};
use crate::sim::call::Request;
use crate::sim::chance::For;
use crate::time::{Epoch, Span, Time};

pub(in crate::sim) struct Admission<'m> {
    gate: Gate<'m>,
    clients: Vec<Client<'m>>,
    pub(super) counts_concurrency: bool,
}

type Passage = Result<Span, Option<Hint>>;

struct Gate<'m> {
    limits: &'m [Limit],
    limiters: Vec<Limiter>,
    /// By limit. A request that two limits refuse counts for both.
    refused: Vec<u64>,
    epoch: Epoch,
}

impl Gate<'_> {
    /// `scopes` has each limit that applies, with the allowance that the request draws on.
    #[inline(always)]
    fn pass(
        &mut self,
        scopes: impl Iterator<Item = (usize, usize)> + Clone,
        request: &Request,
        now: Time,
    ) -> Passage {
        let (mut longest_hold, mut latest) = (Span::ZERO, None);
        for (limit, scope) in scopes.clone() {
            match self.limiters[limit].check(scope, now) {
                Verdict::Admit { hold } => longest_hold = longest_hold.max(hold),
                Verdict::Refuse { boundary } => {
                    std::hint::cold_path();
                    self.refused[limit] += u64::from(request.row.is_measured());
                    if latest.is_none_or(|(latest, _)| boundary > latest) {
                        latest = Some((boundary, limit));
                    }
                }
            }
        }
        if let Some((boundary, limit)) = latest {
            return Err(self.limits[limit].hint(
                boundary,
                now,
                self.epoch,
                For::Hint.of(request.key),
            ));
        }
        for (limit, scope) in scopes {
            if request.changed || !self.limits[limit].free_unchanged {
                self.limiters[limit].charge(scope, now);
            }
        }
        Ok(longest_hold)
    }
}

/// A group that calls the source.
struct Client<'m> {
    fleet: Option<&'m Fleet>,
    /// The members of all clients are numbered in one run.
    first_member: u32,
    /// The source's number for each of the group's keys.
    keys: Vec<u32>,
    /// The limits that apply to it.
    limits: Vec<(usize, Scope)>,
}

impl Client<'_> {
    #[inline(always)]
    fn scope(&self, per: Scope, member: u32, node: u32) -> usize {
        if per == Scope::Source { 0 } else { self.own_scope(per, member, node) as usize }
    }

    #[inline(never)]
    fn own_scope(&self, per: Scope, member: u32, node: u32) -> u32 {
        match per {
            Scope::Source => 0,
            Scope::Node => node,
            Scope::Key => {
                self.keys[self.fleet.map_or(0, |fleet| fleet.roster.key(member)) as usize]
            }
            Scope::Instance => self.first_member + member,
        }
    }
}

impl<'m> Admission<'m> {
    pub(super) fn new(model: &'m Model, source: usize) -> Self {
        let (limits, groups) =
            (&model.sources[source].limits, model.clients(Target::Source(source)));
        let by_key = limits.iter().any(|limit| limit.per == Scope::Key);
        let (keys, key_count) = number_keys(model, groups.iter().copied().filter(|_| by_key));
        let (mut keys, mut members) = (keys.into_iter(), 0);
        let client = |group: &Group| {
            members += model.size(*group);
            Client {
                fleet: if let Group::Fleet(fleet) = group {
                    Some(&model.fleets[*fleet])
                } else {
                    None
                },
                first_member: members - model.size(*group),
                keys: keys.next().unwrap_or_default(),
                limits: (0..limits.len())
                    .filter(|limit| applies(&limits[*limit], *group))
                    .map(|limit| (limit, limits[limit].per))
                    .collect(),
            }
        };
        let clients = groups.iter().map(client).collect();
        let scopes = |per| match per {
            Scope::Source => 1,
            Scope::Node => model.most_nodes(source),
            Scope::Key => key_count,
            Scope::Instance => members,
        };
        let limiter = |limit: &Limit| Limiter::new(limit, scopes(limit.per) as usize, model.start);
        let (limiters, refused) = (limits.iter().map(limiter).collect(), vec![0; limits.len()]);
        Self {
            gate: Gate { limits, limiters, refused, epoch: model.start },
            clients,
            counts_concurrency: limits
                .iter()
                .any(|limit| matches!(limit.kind, Kind::Concurrency(_))),
        }
    }

    pub(in crate::sim) fn refused_by(&self, limit: usize) -> u64 {
        self.gate.refused[limit]
    }

    pub(super) fn first_member(&self, client: usize) -> u32 {
        self.clients[client].first_member
    }

    /// How long it is held before it goes on, or else the hint of its refusal.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        client: usize,
        member: u32,
        request: &Request,
        now: Time,
    ) -> Passage {
        let client = &self.clients[client];
        let scoped =
            |&(limit, per): &(usize, Scope)| (limit, client.scope(per, member, request.host));
        match &client.limits[..] {
            // The same, but the compiler can then join the check and the charge.
            [only] => self.gate.pass([scoped(only)].into_iter(), request, now),
            all => self.gate.pass(all.iter().map(scoped), request, now),
        }
    }

    /// Gives a stream that is open from the start its place in the concurrency limits, if it can.
    pub(in crate::sim) fn seat(&mut self, client: usize, member: u32, node: u32) -> bool {
        let (client, Gate { limits, limiters, .. }) = (&self.clients[client], &mut self.gate);
        let own =
            client.limits.iter().filter(|it| matches!(limits[it.0].kind, Kind::Concurrency(_)));
        let own = own.map(|&(limit, per)| (limit, client.scope(per, member, node)));
        let admits = |(limit, scope): (usize, _)| {
            matches!(limiters[limit].check(scope, Time::ZERO), Verdict::Admit { .. })
        };
        let has_room = own.clone().all(admits);
        own.filter(|_| has_room)
            .for_each(|(limit, scope)| limiters[limit].charge(scope, Time::ZERO));
        has_room
    }

    #[cold]
    pub(in crate::sim) fn release(&mut self, client: usize, member: u32, node: u32) {
        let client = &self.clients[client];
        for &(limit, per) in &client.limits {
            self.gate.limiters[limit].release(client.scope(per, member, node));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.gate.limiters.iter().map(Limiter::bytes).sum()
    }
}

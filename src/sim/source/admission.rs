//! A source's limits together: whose allowance a request draws on, and which hint it gets.

use crate::outcome::Hint;
use crate::scenario::{Fleet, Group, Model, Target, applies, number_keys};
use crate::serving::limit::{Kind, Limit, Limiter, Scope, Verdict};
use crate::sim::call::Request;
use crate::sim::chance::For;
use crate::time::{Epoch, Span, Time};

pub(in crate::sim) struct Admission<'m> {
    limits: &'m [Limit],
    limiters: Vec<Limiter>,
    clients: Vec<Client<'m>>,
    epoch: Epoch,
    pub(super) counts_concurrency: bool,
    /// By limit. A request that two limits refuse counts for both.
    pub(in crate::sim) refused: Vec<u64>,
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
        (match per {
            Scope::Source => 0,
            Scope::Node => node,
            Scope::Key => {
                self.keys[self.fleet.map_or(0, |fleet| fleet.roster.key(member)) as usize]
            }
            Scope::Instance => self.first_member + member,
        }) as usize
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
        Self {
            limits,
            limiters: limits.iter().map(limiter).collect(),
            clients,
            epoch: model.start,
            counts_concurrency: limits
                .iter()
                .any(|limit| matches!(limit.kind, Kind::Concurrency(_))),
            refused: vec![0; limits.len()],
        }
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
    ) -> Result<Span, Option<Hint>> {
        let client = &self.clients[client];
        let scope = |per| client.scope(per, member, request.node);
        let (mut longest_hold, mut latest) = (Span::ZERO, None);
        for &(limit, per) in &client.limits {
            match self.limiters[limit].check(scope(per), now) {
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
        for &(limit, per) in &client.limits {
            if request.changed || !self.limits[limit].free_unchanged {
                self.limiters[limit].charge(scope(per), now);
            }
        }
        Ok(longest_hold)
    }

    #[cold]
    pub(super) fn release(&mut self, client: usize, member: u32, request: &Request) {
        let client = &self.clients[client];
        for &(limit, per) in &client.limits {
            self.limiters[limit].release(client.scope(per, member, request.node));
        }
    }
}

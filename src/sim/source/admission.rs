//! A source's limits together: whose allowance a request draws on, and which hint it gets.

use std::sync::Arc;

use crate::ids::SourceId;
use crate::outcome::Hint;
use crate::scenario::{Fleet, Group, Plan, Target, applies, number_keys};
use crate::serving::limit::{Kind, Limit, Limiter, Scope, Verdict};
use crate::sim::balancer::ClientMember;
use crate::sim::chance::For;
use crate::sim::request::Request;
use crate::time::{Epoch, Span, Time};

pub(super) struct Admission {
    limits: Vec<Enforced>,
    groups: Vec<ClientGroup>,
    epoch: Epoch,
    counts_concurrency: bool,
}

struct Enforced {
    limit: Limit,
    limiter: Limiter,
    /// A request that two limits refuse counts for both.
    refused: u64,
}

/// A group that calls the source.
struct ClientGroup {
    fleet: Option<Arc<Fleet>>,
    first_member: u32,
    /// The source's number for each of the group's keys.
    keys: Vec<u32>,
    /// The limits that apply to it.
    limits: Vec<(usize, Scope)>,
}

impl ClientGroup {
    /// Each limit that applies, with the allowance that a member's request to a node draws on.
    #[inline(always)]
    fn allowances(&self, member: u32, node: u32) -> impl Iterator<Item = (usize, usize)> + Clone {
        let own = move |per| if per == Scope::Source { 0 } else { self.scope(per, member, node) };
        self.limits.iter().map(move |&(limit, per)| (limit, own(per) as usize))
    }

    fn scope(&self, per: Scope, member: u32, node: u32) -> u32 {
        match per {
            Scope::Source => 0,
            Scope::Node => node,
            Scope::Key => {
                self.keys[self.fleet.as_ref().map_or(0, |it| it.roster.key(member)) as usize]
            }
            Scope::Instance => self.first_member + member,
        }
    }
}

impl Admission {
    pub(super) fn new(plan: &Plan, source: SourceId) -> Self {
        let (limits, target) = (&plan.sources[source].limits, Target::Source(source));
        let (groups, by_key) = (plan.clients(target), limits.iter().any(|it| it.per == Scope::Key));
        let (keys, key_count) = number_keys(plan, groups.iter().copied().filter(|_| by_key));
        let scopes = |per| match per {
            Scope::Source => 1,
            Scope::Node => plan.most_nodes(source),
            Scope::Key => key_count,
            Scope::Instance => groups.iter().map(|group| plan.size(*group)).sum(),
        };
        let enforced = |limit: &Limit| Enforced {
            limiter: Limiter::new(limit, scopes(limit.per) as usize, plan.start),
            limit: limit.clone(),
            refused: 0,
        };
        let mut keys = keys.into_iter();
        let group = |(group, first_member): (&Group, u32)| ClientGroup {
            fleet: if let Group::Fleet(fleet) = group {
                Some(plan.fleets[*fleet].clone())
            } else {
                None
            },
            first_member,
            keys: keys.next().unwrap_or_default(),
            limits: (0..)
                .zip(limits)
                .filter(|it| applies(it.1, *group))
                .map(|it| (it.0, it.1.per))
                .collect(),
        };
        Self {
            limits: limits.iter().map(enforced).collect(),
            groups: groups.iter().zip(plan.first_members(target)).map(group).collect(),
            epoch: plan.start,
            counts_concurrency: limits.iter().any(|it| matches!(it.kind, Kind::Concurrency(_))),
        }
    }

    /// How long it is held before it goes on, or else the hint of its refusal.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        (group, member): ClientMember,
        request: &Request,
        now: Time,
    ) -> Result<Span, Option<Hint>> {
        let allowances = self.groups[usize::from(group)].allowances(member, request.node);
        let (mut longest_hold, mut latest) = (Span::ZERO, None);
        for (limit, scope) in allowances.clone() {
            match self.limits[limit].limiter.check(scope, now) {
                Verdict::Admit { hold } => longest_hold = longest_hold.max(hold),
                Verdict::Refuse { boundary } => {
                    self.limits[limit].refused += u64::from(request.row.is_measured());
                    if latest.is_none_or(|(latest, _)| boundary > latest) {
                        latest = Some((boundary, limit));
                    }
                }
            }
        }
        if let Some((boundary, limit)) = latest {
            return Err(self.limits[limit].limit.hint(
                boundary,
                now,
                self.epoch,
                For::Hint.of(request.key),
            ));
        }
        for (limit, scope) in allowances {
            let Enforced { limit, limiter, .. } = &mut self.limits[limit];
            if request.found.is_new || !limit.free_unchanged {
                limiter.charge(scope, now);
            }
        }
        Ok(longest_hold)
    }

    /// Gives a stream that is open from the start its place in the concurrency limits, if it can.
    pub(super) fn seat(&mut self, (group, member): ClientMember, node: u32) -> bool {
        let mut own: Vec<_> = self.groups[usize::from(group)].allowances(member, node).collect();
        own.retain(|(limit, _)| matches!(self.limits[*limit].limit.kind, Kind::Concurrency(_)));
        let has_room = own.iter().all(|(limit, scope)| {
            matches!(self.limits[*limit].limiter.check(*scope, Time::ZERO), Verdict::Admit { .. })
        });
        for (limit, scope) in own.into_iter().filter(|_| has_room) {
            self.limits[limit].limiter.charge(scope, Time::ZERO);
        }
        has_room
    }

    pub(super) fn counts_concurrency(&self) -> bool {
        self.counts_concurrency
    }

    pub(super) fn release(&mut self, (group, member): ClientMember, node: u32) {
        for (limit, scope) in self.groups[usize::from(group)].allowances(member, node) {
            self.limits[limit].limiter.release(scope);
        }
    }

    pub(super) fn refused_by(&self, limit: usize) -> u64 {
        self.limits[limit].refused
    }

    pub(super) fn bytes(&self) -> usize {
        self.limits.iter().map(|it| it.limiter.bytes()).sum()
    }
}

//! A source's limits together: whose allowance a request draws on, and which hint it gets.

use std::sync::Arc;

use crate::branch::rarely;
use crate::ids::SourceId;
use crate::outcome::Outcome;
use crate::scenario::{Fleet, Group, Plan, Target, applies, number_keys};
use crate::serving::limit::{Kind, Limit, Limiter, Scope, Verdict};
use crate::sim::Fate;
use crate::sim::balancer::ClientMember;
use crate::sim::chance::For;
use crate::sim::request::{Answer, Answered, Request};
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

impl Enforced {
    /// If it `charges`, it does so at once where it admits.
    #[inline(always)]
    fn ask(&mut self, scope: usize, request: &Request, charges: bool, now: Time) -> Verdict {
        let charges = charges && (!rarely(self.limit.free_unchanged) || request.found.is_new);
        let verdict = self.limiter.admit(scope, charges, now);
        if let Verdict::Refuse { .. } = verdict {
            self.refused += u64::from(request.row.is_measured());
        }
        verdict
    }

    #[cold]
    fn refuse(&self, request: &mut Request, boundary: Time, now: Time, epoch: Epoch) -> Answered {
        let hint = self.limit.hint(boundary, now, epoch, For::Hint.of(request.key()));
        request.answer(Answer(Fate::Refused, Some(Outcome::refused(hint))))
    }
}

impl ClientGroup {
    /// Each limit that applies, with the allowance that a member's request to a node draws on.
    fn allowances(&self, member: u32, node: u32) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.limits.iter().map(move |&(limit, per)| (limit, self.scope(per, member, node)))
    }

    #[inline]
    fn scope(&self, per: Scope, member: u32, node: u32) -> usize {
        if per == Scope::Source { 0 } else { self.own_scope(per, member, node) as usize }
    }

    #[cold]
    fn own_scope(&self, per: Scope, member: u32, node: u32) -> u32 {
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

    /// How long it is held before it goes on, unless it is refused.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        (group, member): ClientMember,
        request: &mut Request,
        now: Time,
    ) -> Result<Span, Answered> {
        let own = &self.groups[usize::from(group)];
        let (limit, per) = match own.limits[..] {
            [only] => only,
            [] => return Ok(Span::ZERO),
            _ => return self.ask_all((group, member), request, now),
        };
        let (scope, only) = (own.scope(per, member, request.node), &mut self.limits[limit]);
        match only.ask(scope, request, true, now) {
            Verdict::Admit { hold } => Ok(hold),
            Verdict::Refuse { boundary } => Err(only.refuse(request, boundary, now, self.epoch)),
        }
    }

    /// The longest hold, or the refusal that ends last. What one limit refuses is charged to none.
    #[cold]
    fn ask_all(
        &mut self,
        (group, member): ClientMember,
        request: &mut Request,
        now: Time,
    ) -> Result<Span, Answered> {
        let allowances = self.groups[usize::from(group)].allowances(member, request.node);
        let mut strictest = (Verdict::Admit { hold: Span::ZERO }, 0);
        for (limit, scope) in allowances.clone() {
            let verdict = self.limits[limit].ask(scope, request, false, now);
            if verdict > strictest.0 {
                strictest = (verdict, limit);
            }
        }
        match strictest {
            (Verdict::Admit { hold }, _) => {
                allowances.for_each(|(limit, scope)| {
                    _ = self.limits[limit].ask(scope, request, true, now)
                });
                Ok(hold)
            }
            (Verdict::Refuse { boundary }, limit) => {
                Err(self.limits[limit].refuse(request, boundary, now, self.epoch))
            }
        }
    }

    /// Gives a stream that is open from the start its place in the concurrency limits, if it can.
    pub(super) fn seat(&mut self, (group, member): ClientMember, node: u32) -> bool {
        let mut own: Vec<_> = self.groups[usize::from(group)].allowances(member, node).collect();
        own.retain(|(limit, _)| matches!(self.limits[*limit].limit.kind, Kind::Concurrency(_)));
        let has_room = own.iter().all(|(limit, scope)| {
            matches!(
                self.limits[*limit].limiter.admit(*scope, false, Time::ZERO),
                Verdict::Admit { .. }
            )
        });
        for (limit, scope) in own.into_iter().filter(|_| has_room) {
            self.limits[limit].limiter.admit(scope, true, Time::ZERO);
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

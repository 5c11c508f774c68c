//! A source's limits together: whose allowance a request draws on, and which hint it gets.

use std::sync::Arc;

use crate::cost::Cost;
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
    /// One for each limit that the source ever has, in force or not.
    limits: Vec<Enforced>,
    groups: Vec<ClientGroup>,
    epoch: Epoch,
    /// Whether any of them ever does.
    counts_concurrency: bool,
}

struct Enforced {
    limiter: Limiter,
    is_in_force: bool,
    /// A request that two limits refuse counts for both.
    refused: u64,
}

/// A place in the concurrency limits.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Seat {
    pub(in crate::sim) member: ClientMember,
    pub(in crate::sim) node: u32,
    pub(in crate::sim) cost: Cost,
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
        let verdict = self.limiter.admit(scope, request, charges, now);
        if let Verdict::Refuse { .. } = verdict {
            self.refused += u64::from(request.row.is_measured());
        }
        verdict
    }

    #[cold]
    fn refuse(&self, request: &mut Request, boundary: Time, now: Time, epoch: Epoch) -> Answered {
        let hint = self.limiter.limit().hint(boundary, now, epoch, For::Hint.of(request.key()));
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
    /// With these limits in force.
    pub(super) fn new(plan: &Plan, source: SourceId, in_force: &[Limit]) -> Self {
        let (target, ever) = (Target::Source(source), plan.ever_limits(source).into_iter());
        let own = |limit: &Limit| in_force.iter().find(|it| it.name == limit.name);
        let limits: Vec<_> =
            ever.map(|limit| own(limit).map_or((limit, false), |own| (own, true))).collect();
        let (groups, by_key) =
            (plan.clients(target), in_force.iter().any(|it| it.per == Scope::Key));
        let (keys, key_count) = number_keys(plan, groups.iter().copied().filter(|_| by_key));
        let scopes = |per| match per {
            Scope::Source => 1,
            Scope::Node => plan.most_nodes(source),
            Scope::Key => key_count,
            Scope::Instance => groups.iter().map(|group| plan.size(*group)).sum(),
        };
        let enforced = |&(limit, is_in_force): &(&Limit, bool)| Enforced {
            limiter: Limiter::new(
                limit,
                if is_in_force { scopes(limit.per) as usize } else { 0 },
                plan.start,
            ),
            is_in_force,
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
                .zip(&limits)
                .filter(|(_, (limit, is_in_force))| *is_in_force && applies(limit, *group))
                .map(|(place, (limit, _))| (place, limit.per))
                .collect(),
        };
        Self {
            limits: limits.iter().map(enforced).collect(),
            groups: groups.iter().zip(plan.first_members(target)).map(group).collect(),
            epoch: plan.start,
            counts_concurrency: plan
                .ever_source(source)
                .flat_map(|it| &it.limits)
                .any(|it| matches!(it.kind, Kind::Concurrency(_))),
        }
    }

    /// Each limit that stays in force keeps what it has counted, but for those that are inside.
    pub(super) fn take_over(&mut self, earlier: Self, now: Time) {
        for (own, earlier) in self.limits.iter_mut().zip(earlier.limits) {
            own.refused = earlier.refused;
            if own.is_in_force && earlier.is_in_force {
                own.limiter.take_over(earlier.limiter, now);
            }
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

    /// For a stream that is open from the start.
    pub(super) fn has_room(&mut self, Seat { member: (group, member), node, cost }: Seat) -> bool {
        let mut own = self.groups[usize::from(group)].allowances(member, node);
        own.all(|(limit, scope)| self.limits[limit].limiter.has_room(scope, cost))
    }

    pub(super) fn counts_concurrency(&self) -> bool {
        self.counts_concurrency
    }

    /// Counts one that is inside already.
    pub(super) fn occupy(&mut self, Seat { member: (group, member), node, cost }: Seat) {
        for (limit, scope) in self.groups[usize::from(group)].allowances(member, node) {
            self.limits[limit].limiter.occupy(scope, cost);
        }
    }

    pub(super) fn release(&mut self, Seat { member: (group, member), node, cost }: Seat) {
        for (limit, scope) in self.groups[usize::from(group)].allowances(member, node) {
            self.limits[limit].limiter.release(scope, cost);
        }
    }

    pub(super) fn refused_by(&self, limit: usize) -> u64 {
        self.limits[limit].refused
    }

    pub(super) fn bytes(&self) -> usize {
        self.limits.iter().map(|it| it.limiter.bytes()).sum()
    }
}

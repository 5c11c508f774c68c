//! What outlives a call: the breakers, budgets and paces of those who call, and their tallies.

use super::{Call, Request};
use crate::metrics::{CallerStep, Histogram};
use crate::outcome::{Failure, Outcome};
use crate::pacing::budget::{Account, Exhausted, Thousandths};
use crate::pacing::pace::PaceScope;
use crate::pacing::{Breaker, BreakerState};
use crate::random::Delay;
use crate::scenario::{BreakerScope, Calling, Fleet, Group, Model, Policy, Target};
use crate::sim::Ending;
use crate::sim::chance::For;
use crate::sim::recovery::Watch;
use crate::sim::steps::{Row, Steps};
use crate::time::{Span, Time};

/// All the instances, nodes or consumers that call with one policy.
pub(in crate::sim) struct Caller<'m> {
    pub(in crate::sim) policy: &'m Policy,
    pub(in crate::sim) group: Group,
    /// Its group's place among its target's clients. Health checks have none.
    pub(in crate::sim) client: Option<usize>,
    /// Its group's part of [`Self::sender`].
    senders: u64,
    /// Its target's. A broker takes no time to accept a message.
    pub(super) network: &'m Delay,
    pub(super) service_time: &'m Delay,
    /// With no node to pick, breaker to pass, pace or pause to wait for, or backup to cancel.
    pub(super) sends_straight: bool,
    pub(in crate::sim) breakers: Vec<Breaker>,
    breakers_each: usize,
    open: u64,
    half_open: u64,
    accounts: Vec<Account>,
    paces: Vec<u128>,
    /// The events whose recovery its attempts show.
    pub(in crate::sim) watches: Vec<usize>,
    /// One, or for consumers one for each priority.
    pub(in crate::sim) tallies: Vec<Tally>,
    /// By row and then by tally.
    steps: Vec<CallerStep>,
}

#[derive(Clone, Default)]
pub(in crate::sim) struct Tally {
    pub(in crate::sim) latency: Histogram,
    pub(in crate::sim) last_success: Option<Time>,
    pub(in crate::sim) oldest_unfinished: Option<Span>,
}

/// How many breakers each member has, and how many accounts and paces there are in all.
fn sizes(model: &Model, Calling { group, policy, .. }: Calling<'_>) -> (usize, usize, usize) {
    let members = model.size(group);
    let breakers_each = match (policy.breaker.map(|breaker| breaker.per), policy.target) {
        (Some(BreakerScope::Node), Target::Source(source)) => model.most_nodes(source),
        (breaker, _) => breaker.is_some().into(),
    };
    let paces = match (policy.pace.map(|pace| pace.per), group) {
        (Some(PaceScope::Instance), _) => members,
        (Some(PaceScope::Key), Group::Fleet(fleet)) => {
            model.fleets[fleet].roster.key_count(members)
        }
        (pace, _) => pace.is_some().into(),
    };
    (breakers_each as usize, policy.retry.budget.map_or(0, |_| members as usize), paces as usize)
}

impl<'m> Caller<'m> {
    pub(in crate::sim) fn all(
        model: &'m Model,
        probes: &'m [Policy],
        watches: &[Watch],
        steps: Steps,
    ) -> Vec<Self> {
        let probing = probes.iter().map(|policy| Calling {
            group: Group::Server(policy.target),
            policy,
            controller: None,
        });
        let new = |calling: Calling<'m>| {
            let Calling { group, policy, .. } = calling;
            let (breakers_each, accounts, paces) = sizes(model, calling);
            let classes = match group {
                Group::Server(Target::Queue(queue)) => model.queues[queue].priorities.len().max(1),
                _ => 1,
            };
            let (network, service_time) = match policy.target {
                Target::Source(to) => (&model.sources[to].network, &model.sources[to].service_time),
                Target::Queue(to) => {
                    (&model.queues[to].network, &Delay::Constant { value: Span::ZERO })
                }
            };
            let watching =
                watches.iter().enumerate().filter(|(_, watch)| watch.concerns(model, calling));
            Self {
                policy,
                group,
                client: model.clients(policy.target).iter().position(|client| *client == group),
                senders: match group {
                    Group::Fleet(fleet) => 3 * fleet,
                    Group::Server(Target::Source(source)) => 3 * source + 1,
                    Group::Server(Target::Queue(queue)) => 3 * queue + 2,
                } as u64,
                network,
                service_time,
                sends_straight: !(model.balances(policy.target) || model.pauses(group))
                    && matches!(policy, Policy { breaker: None, pace: None, backup: None, .. }),
                breakers: vec![Breaker::default(); breakers_each * model.size(group) as usize],
                breakers_each,
                open: 0,
                half_open: 0,
                accounts: vec![Account::default(); accounts],
                paces: vec![0; paces],
                watches: watching.map(|(index, _)| index).collect(),
                tallies: vec![Tally::default(); classes],
                steps: vec![CallerStep::default(); steps.rows() * classes],
            }
        };
        model.callers().chain(probing).map(new).collect()
    }

    /// A window of results is taken to have a few buckets in use.
    pub(in crate::sim) fn footprint(model: &Model, calling: Calling<'_>) -> u64 {
        const WINDOW: usize = 64;
        let (breakers_each, accounts, paces) = sizes(model, calling);
        let breakers = breakers_each as u64 * u64::from(model.size(calling.group));
        breakers * (size_of::<Breaker>() + WINDOW) as u64
            + (accounts * (size_of::<Account>() + WINDOW) + paces * size_of::<u128>()) as u64
    }

    /// One number for an instance, whichever of its controllers sends.
    #[inline(always)]
    pub(in crate::sim) fn sender(&self, member: u32) -> u64 {
        self.senders << 32 | u64::from(member)
    }

    pub(super) fn is_stopped_by_chain(&self, call: &Call) -> bool {
        self.policy.retry.chain_stop && call.lineage.marked
    }

    pub(super) fn reserve_slot(&mut self, member: u32, fleet: Option<&Fleet>, now: Time) -> Time {
        let Some(pace) = &self.policy.pace else { return now };
        let scope = match pace.per {
            PaceScope::Instance => member,
            PaceScope::Key => fleet.map_or(0, |fleet| fleet.roster.key(member)),
            PaceScope::Fleet => 0,
        };
        pace.reserve(&mut self.paces[scope as usize], now)
    }

    /// Asks the budget for a retry after `failure`, or for a backup.
    pub(super) fn grant(
        &mut self,
        member: u32,
        now: Time,
        failure: Option<Failure>,
    ) -> Result<Option<Thousandths>, Exhausted> {
        let budget = self.policy.retry.budget;
        budget.map_or(Ok(None), |budget| {
            budget.grant(&mut self.accounts[member as usize], now, failure)
        })
    }

    pub(super) fn breaks_by_node(&self) -> bool {
        self.policy.breaker.as_ref().is_some_and(|breaker| breaker.per == BreakerScope::Node)
    }

    /// A breaker that would rather ask the health endpoint adds its node to `probes`.
    pub(super) fn passes(
        &mut self,
        member: u32,
        node: u32,
        now: Time,
        probes: &mut Vec<u32>,
    ) -> bool {
        let Some(breaking) = &self.policy.breaker else { return true };
        let mut allowed = false;
        let (_, state) = self.with_breaker(member, node, |breaker| {
            allowed = breaker.allow(&breaking.policy, now.elapsed().into());
        });
        let asks = allowed && breaking.probe_health && state == BreakerState::HalfOpen;
        probes.extend(asks.then_some(node));
        allowed && !asks
    }

    /// With no `outcome`, the copy was cancelled.
    #[cold]
    pub(super) fn feed_breaker(
        &mut self,
        call: &Call,
        node: u32,
        outcome: Option<Outcome>,
        now: Time,
    ) {
        let Some(breaking) = &self.policy.breaker else { return };
        let (policy, now) = (&breaking.policy, now.elapsed().into());
        let (was, is) = self.with_breaker(call.who.index, node, |breaker| match outcome {
            Some(outcome) if outcome.is_fault() => {
                breaker.failed(
                    policy,
                    now,
                    For::Breaker.of(call.jitter.with(call.attempt.into())).unit(),
                );
            }
            Some(_) => breaker.succeeded(policy, now),
            None => breaker.cancelled(),
        });
        self.step(call).breaker_opens += u64::from(is == BreakerState::Open && was != is);
    }

    /// Keeps count of the breakers in each state, and gives this one's before and after.
    fn with_breaker(
        &mut self,
        member: u32,
        node: u32,
        act: impl FnOnce(&mut Breaker),
    ) -> (BreakerState, BreakerState) {
        let own = if self.breaks_by_node() { node as usize } else { 0 };
        let breaker = &mut self.breakers[member as usize * self.breakers_each + own];
        let was = breaker.state();
        act(breaker);
        let is = breaker.state();
        for (count, state) in
            [(&mut self.open, BreakerState::Open), (&mut self.half_open, BreakerState::HalfOpen)]
        {
            *count = *count + u64::from(is == state) - u64::from(was == state);
        }
        (was, is)
    }

    pub(in crate::sim) fn start_afresh(&mut self, member: u32) {
        for node in 0..self.breakers_each as u32 {
            self.with_breaker(member, node, |breaker| *breaker = Breaker::default());
        }
        if let Some(account) = self.accounts.get_mut(member as usize) {
            *account = Account::default();
        }
        if self.policy.pace.is_some_and(|pace| pace.per == PaceScope::Instance) {
            self.paces[member as usize] = 0;
        }
    }

    #[inline(always)]
    pub(super) fn step(&mut self, call: &Call) -> &mut CallerStep {
        &mut self.steps[call.step as usize]
    }

    /// Counts a call, and gives the step in which the rest of it counts.
    #[inline(always)]
    pub(super) fn count_cycle(&mut self, class: usize, row: Row) -> u32 {
        let step = row.index() * self.tallies.len() + class;
        self.steps[step].cycles += 1;
        step as u32
    }

    /// Each row has a step for each tally.
    pub(in crate::sim) fn rows(&self) -> impl Iterator<Item = &[CallerStep]> {
        self.steps.chunks(self.tallies.len())
    }

    #[inline(always)]
    pub(super) fn count_attempt(&mut self, call: &Call, repeat: bool, now: Time) {
        self.step(call).attempts += 1;
        if let Some(budget) =
            self.policy.retry.budget.as_ref().filter(|_| !self.is_stopped_by_chain(call))
        {
            budget.sent(&mut self.accounts[call.who.index as usize], now, repeat);
        }
    }

    /// Tells all that keep score how a copy ended.
    #[inline(always)]
    pub(super) fn hear(
        &mut self,
        call: &Call,
        request: &Request,
        now: Time,
        watches: &mut [Watch],
    ) {
        let failure = request.outcome.failure;
        if failure == Some(Failure::Timeout) {
            self.step(call).timeouts += 1;
        }
        if self.policy.retry.budget.is_some() {
            self.feed_budget(call, request, now);
        }
        if self.policy.breaker.is_some() {
            self.feed_breaker(call, request.node, Some(request.outcome), now);
        }
        if !self.watches.is_empty() {
            self.watch(watches, request.began, now, failure.is_some());
        }
    }

    #[cold]
    fn feed_budget(&mut self, call: &Call, &Request { outcome, paid, .. }: &Request, now: Time) {
        let retry = &self.policy.retry;
        if let Some(budget) = retry.budget.as_ref().filter(|_| !self.is_stopped_by_chain(call)) {
            let covered = |failure| retry.covers(failure, outcome.hint.is_some());
            let account = &mut self.accounts[call.who.index as usize];
            budget.answered(account, now, outcome, outcome.failure.is_some_and(covered), paid);
        }
    }

    #[inline(always)]
    pub(super) fn count_ending(&mut self, call: &Call, ending: Ending, now: Time) {
        if !call.row.is_measured() {
            return;
        }
        let tally = &mut self.tallies[usize::from(call.class)];
        let step = &mut self.steps[call.step as usize];
        match ending {
            Ending::Succeeded => {
                step.succeeded += 1;
                tally.latency.record(now - call.began);
                tally.last_success = Some(now);
            }
            Ending::Fallback => step.fallbacks += 1,
            Ending::Failed(_) => step.failed += 1,
        }
    }

    pub(in crate::sim) fn count_unfinished(&mut self, call: &Call, now: Time) {
        let oldest = &mut self.tallies[usize::from(call.class)].oldest_unfinished;
        *oldest = (*oldest).max(call.row.is_measured().then(|| now - call.began));
    }

    /// Shows an attempt to the events whose recovery it tells of.
    #[cold]
    pub(in crate::sim) fn watch(
        &self,
        watches: &mut [Watch],
        began: Time,
        now: Time,
        failed: bool,
    ) {
        self.watches.iter().for_each(|watch| watches[*watch].record(began, now, failed));
    }

    pub(in crate::sim) fn end_step(&mut self, row: Row) {
        let step = &mut self.steps[row.index() * self.tallies.len()];
        (step.breakers_open, step.breakers_half_open) = (self.open, self.half_open);
    }
}

//! What outlives a call: the breakers, budgets and paces of those who call, and their tallies.

use super::{Call, NO_NODE, Request};
use crate::metrics::{CallerStep, Censored};
use crate::outcome::{Failure, Outcome};
use crate::pacing::breakers::Breakers;
use crate::pacing::budget::{Account, Exhausted, Thousandths};
use crate::pacing::pace::{PaceScope, Pacer};
use crate::pacing::{Breaker, BreakerState};
use crate::random::Delay;
use crate::scenario::{BreakerScope, Calling, Fleet, Group, Model, Policy, Target};
use crate::sim::Ending;
use crate::sim::chance::For;
use crate::sim::recovery::Recoveries;
use crate::sim::steps::{Row, Steps};
use crate::sim::store::Id;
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
    pub(in crate::sim) breakers: Option<Breakers>,
    accounts: Vec<Account>,
    pub(super) pacer: Option<Pacer<Id<Request>>>,
    /// Its number, if its attempts tell of recovery from events.
    watched_as: Option<usize>,
    /// The longest that a cycle took to succeed, in the warm-up too.
    pub(super) slowest: Option<Span>,
    /// One, or for consumers one for each priority.
    pub(in crate::sim) tallies: Vec<Tally>,
    /// By row and then by tally.
    steps: Vec<CallerStep>,
}

#[derive(Clone, Default)]
pub(in crate::sim) struct Tally {
    pub(in crate::sim) latency: Censored,
    pub(in crate::sim) last_success: Option<Time>,
    pub(in crate::sim) unfinished: u64,
    /// Those of them that began in the warm-up.
    pub(in crate::sim) carried: u64,
    pub(in crate::sim) oldest_unfinished: Span,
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
    pub(in crate::sim) fn all(model: &'m Model, probes: &'m [Policy], steps: Steps) -> Vec<Self> {
        let probing = probes.iter().map(|policy| Calling {
            group: Group::Server(policy.target),
            policy,
            controller: None,
        });
        let new = |(number, calling): (usize, Calling<'m>)| {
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
            let is_stream = calling.controller.is_some_and(|own| own.schedule.is_stream());
            let restarts = matches!(group, Group::Fleet(fleet) if model.restarts(fleet));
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
                sends_straight: !(model.balances(policy.target) || model.pauses(group) || restarts)
                    && matches!(policy, Policy { breaker: None, pace: None, backup: None, .. }),
                breakers: policy
                    .breaker
                    .map(|it| Breakers::new(it.policy, model.size(group) as usize, breakers_each)),
                accounts: vec![Account::default(); accounts],
                pacer: policy.pace.map(|pace| Pacer::new(pace, paces)),
                watched_as: (!is_stream && !model.events.is_empty()).then_some(number),
                slowest: None,
                tallies: vec![Tally::default(); classes],
                steps: vec![CallerStep::default(); steps.rows() * classes],
            }
        };
        model.callers().chain(probing).enumerate().map(new).collect()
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

    pub(super) fn pace_scope(&self, member: u32, fleet: Option<&Fleet>) -> u32 {
        match self.policy.pace.map(|pace| pace.per) {
            Some(PaceScope::Instance) => member,
            Some(PaceScope::Key) => fleet.map_or(0, |fleet| fleet.roster.key(member)),
            Some(PaceScope::Fleet) | None => 0,
        }
    }

    /// How many wait for the pace, and the most that ever did.
    pub(in crate::sim) fn paced(&self) -> (u64, u64) {
        self.pacer.as_ref().map_or((0, 0), Pacer::waiting)
    }

    pub(super) fn refund(&mut self, member: u32, paid: Option<Thousandths>) {
        if let Some(paid) = paid {
            self.accounts[member as usize].refund(paid);
        }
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
        let own = if self.breaks_by_node() { node } else { 0 };
        let Some((breakers, spec)) = self.breakers.as_mut().zip(self.policy.breaker) else {
            return true;
        };
        let state = breakers.allow(member, own, now);
        let asks = spec.probe_health && state == Some(BreakerState::HalfOpen);
        probes.extend(asks.then_some(node));
        state.is_some() && !asks
    }

    /// Whether its one breaker would stop a call, which then need not wait for the pace.
    pub(super) fn would_stop(&self, member: u32, now: Time) -> bool {
        !self.breaks_by_node()
            && self.breakers.as_ref().is_some_and(|it| !it.would_allow(member, now))
    }

    /// The breakers, and which of a member's guards this node.
    fn breaker_for(&mut self, node: u32) -> Option<(&mut Breakers, u32)> {
        let own = if self.breaks_by_node() { node } else { 0 };
        self.breakers.as_mut().filter(|_| own != NO_NODE).map(|breakers| (breakers, own))
    }

    pub(super) fn cancel(&mut self, member: u32, node: u32) {
        if let Some((breakers, own)) = self.breaker_for(node) {
            breakers.cancel(member, own);
        }
    }

    #[cold]
    pub(super) fn feed_breaker(&mut self, call: &Call, node: u32, outcome: Outcome, now: Time) {
        let Some((breakers, own)) = self.breaker_for(node) else { return };
        let random = || For::Breaker.of(call.jitter.with(call.attempt.into())).unit();
        let opens = breakers.report(call.who.index, own, outcome, now, random);
        self.step(call).breaker_opens += u64::from(opens);
    }

    /// Its target has lost this node.
    pub(in crate::sim) fn forget_node(&mut self, node: u32) {
        if let (true, Some(breakers)) = (self.breaks_by_node(), &mut self.breakers) {
            breakers.reset_node(node);
        }
    }

    pub(in crate::sim) fn start_afresh(&mut self, member: u32) {
        if let Some(breakers) = &mut self.breakers {
            breakers.reset_member(member);
        }
        if let Some(account) = self.accounts.get_mut(member as usize) {
            *account = Account::default();
        }
        let is_own = self.policy.pace.is_some_and(|pace| pace.per == PaceScope::Instance);
        if let Some(pacer) = self.pacer.as_mut().filter(|_| is_own) {
            pacer.refill(member);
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
        recoveries: &mut Recoveries<'_>,
    ) {
        let failure = request.outcome.failure;
        if failure == Some(Failure::Timeout) {
            self.step(call).timeouts += 1;
        }
        if self.policy.retry.budget.is_some() {
            self.feed_budget(call, request, now);
        }
        if self.policy.breaker.is_some() {
            self.feed_breaker(call, request.node, request.outcome, now);
        }
        self.watch(recoveries, request.began, now, failure.is_some());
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
        if ending == Ending::Succeeded {
            self.slowest = self.slowest.max(Some(now - call.began));
        }
        if !call.row.is_measured() {
            return;
        }
        let tally = &mut self.tallies[usize::from(call.class)];
        let step = &mut self.steps[call.step as usize];
        match ending {
            Ending::Succeeded => {
                step.succeeded += 1;
                tally.latency.ended.record(now - call.began);
                tally.last_success = Some(now);
            }
            Ending::Fallback => step.fallbacks += 1,
            Ending::Failed(_) => step.failed += 1,
        }
    }

    /// `is_waiting`: the end of the run found it at work.
    pub(super) fn count_unfinished(&mut self, call: &Call, age: Span, is_waiting: bool) {
        let tally = &mut self.tallies[usize::from(call.class)];
        tally.unfinished += 1;
        tally.carried += u64::from(!call.row.is_measured());
        tally.oldest_unfinished = tally.oldest_unfinished.max(age);
        if is_waiting {
            tally.latency.running.record(age);
        }
    }

    /// Shows an attempt to the events whose recovery it tells of.
    #[inline(always)]
    pub(in crate::sim) fn watch(
        &self,
        recoveries: &mut Recoveries<'_>,
        began: Time,
        now: Time,
        failed: bool,
    ) {
        if let Some(number) = self.watched_as {
            recoveries.on_attempt(number, began, now, failed);
        }
    }

    pub(in crate::sim) fn end_step(&mut self, row: Row) {
        let step = &mut self.steps[row.index() * self.tallies.len()];
        (step.breakers_open, step.breakers_half_open) =
            self.breakers.as_ref().map_or((0, 0), Breakers::tripped);
    }
}

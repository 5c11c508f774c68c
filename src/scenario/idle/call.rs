//! The rules for a call's policy.

use super::reach::Setback;
use super::server::ALL_COST_ONE;
use super::{Rule, Written, keys, whole};
use crate::ids::ControllerId;
use crate::outcome::{Failure, Outcome};
use crate::pacing::adaptive::Adapt;
use crate::pacing::backoff::Shape;
use crate::pacing::budget::{self, Budget};
use crate::pacing::hints::NotBefore;
use crate::pacing::line::Sharing;
use crate::pacing::pool::Sizing;
use crate::scenario::*;
use crate::time::Span;

const WAITS: &str = "retry.backoff retry.min_delay retry.max_delay retry.growth retry.jitter \
                     retry.jitter_before_cap retry.first_delay retry.refused_min_delay \
                     retry.delay_step retry.max_duration retry.max_elapsed retry.deadline_stop";
const AFTER_REFUSAL: &str = "retry.refused_min_delay retry.not_before";
const OF_HINTED_WAIT: &str = "retry.not_before_jitter retry.after_hint retry.hint_over_backoff";
const OF_HINT: &str =
    "retry.hint_stretch retry.min_hint retry.max_hint retry.long_hint retry.hint_margin";
const OF_REPEATS: &str = "retry.chain_stop retry.budget";

pub(super) fn of_policy(plan: &Plan, caller: Calling<'_>, table: Written<'_>) -> Vec<Rule> {
    let met = plan.setbacks(caller);
    let mut rules = of_retries(plan, caller, &met, table);
    rules.extend(of_hints(caller.call, &met, table));
    rules.extend(of_guards(plan, caller, &met, table));
    rules.extend(of_timing(plan, caller));
    rules.extend(of_adapting(plan, caller, &met));
    rules.extend(caller.onward.into_iter().flat_map(|own| of_onward(own, &met)));
    rules
}

fn can_meet(setbacks: &[Setback], failure: Failure) -> bool {
    setbacks.iter().any(|(met, _)| *met == failure)
}

fn why_no_retry(policy: &Call, met: &[Setback]) -> &'static str {
    match (policy.retry.max_retries, met) {
        (0, _) => "`max_retries` is 0",
        (_, []) => "nothing can make an attempt fail",
        _ => "`retry.on` names none of the failures that can happen",
    }
}

#[rustfmt::skip]
fn of_retries(plan: &Plan, caller: Calling<'_>, met: &[Setback], table: Written<'_>) -> Vec<Rule> {
    let Calling { call: policy @ Call { policy: Policy { retry, .. }, .. }, group, controller, .. } = caller;
    let (retried, why) = (policy.retried(met), why_no_retry(policy, met));
    let no_retry = retried.is_empty() && !caller.controller.is_some_and(|own| plan.loses_stream(own));
    let no_repeat = no_retry && policy.backup.is_none();
    let connects_again = retry.connect_tries > 1 && can_meet(met, Failure::Unreachable);
    let hurries = retried.iter().any(|(failure, hint)| retry.is_at_once(*failure, hint.is_some()));
    let deadline = controller.and_then(|own| own.call.deadline);
    let (marked, timed) = match group {
        Group::Fleet(_) => (false, deadline.is_some()),
        Group::Server(server) => (plan.gets_marks(server), plan.gets_deadlines(server)),
    };
    vec![
        keys(WAITS, no_retry, why),
        keys(OF_REPEATS, no_repeat, why),
        keys("retry.max_retries", retried.is_empty(), why),
        keys("retry.on retry.at_once_on", no_repeat && (met.is_empty() || retry.max_retries == 0), why),
        keys("retry.at_once_on", !retried.is_empty() && !hurries, "none of these failures can happen"),
        keys("retry.node", no_repeat && !connects_again, why),
        keys("retry.node", plan.has_one_node(policy.target), "there is no other node to go to"),
        keys("retry.connect_tries", !connects_again, "no outage makes the target `unreachable`"),
        keys("retry.growth", retry.max_retries == 1 && retry.backoff.shape == Shape::Exponential, "there is only one retry"),
        keys("retry.jitter_before_cap", table.is("retry.jitter", "none"), "there is no `jitter`"),
        keys("retry.max_duration", deadline.is_some() && retry.max_duration >= deadline, "the `deadline` ends the cycle first"),
        keys("retry.chain_stop", !marked, "no retry or backup from further up a chain can reach it"),
        keys("retry.max_hint retry.long_hint", controller.is_some_and(|own| own.schedule.is_stream()) && table.is("retry.long_hint", "give-up"), "a stream never gives up"),
        keys("retry.deadline_stop", !timed, "no `deadline` is passed down to it"),
    ]
}

#[rustfmt::skip]
fn of_hints(policy: &Call, met: &[Setback], table: Written<'_>) -> Vec<Rule> {
    let (retry, retried) = (&policy.retry, policy.retried(met));
    // A hint that holds back others counts whether or not a retry follows.
    let (is_shared, is_read) = (retry.hints.shared_by().is_some(), met.iter().any(|(_, hint)| retry.hints.read(*hint).is_some()));
    let holds = is_shared && is_read;
    let no_refusal = !can_meet(&retried, Failure::Refused);
    let none_sent = met.iter().all(|(_, hint)| hint.is_none());
    let no_hint = retried.iter().all(|(_, hint)| hint.is_none());
    let why = match () {
        () if retry.max_retries == 0 => "`max_retries` is 0",
        () if !can_meet(met, Failure::Refused) => "nothing can refuse it",
        () if no_refusal => "it retries none of the refusals that it can meet",
        () if none_sent => "no refusal comes with a hint",
        () => "`retry.hints` names no kind of hint that can come",
    };
    let unhinted = no_hint && retry.hints.not_before == NotBefore::IfHinted;
    // With these, `if-hinted` is chosen over the default `always`.
    let is_starmaps = retry.backoff.shape == Shape::Decorrelated || !retry.hints.not_before_jitter.is_zero();
    let ignores = retry.hints.not_before == NotBefore::Never && !retry.asks_for_hint();
    vec![
        keys(AFTER_REFUSAL, no_refusal && !holds, why),
        keys("retry.not_before", unhinted && !is_starmaps && !holds, why),
        keys(OF_HINTED_WAIT, no_refusal || unhinted, why),
        keys(OF_HINT, no_hint && !holds, why),
        keys("retry.hint_scope retry.while_held", !is_read, "no refusal comes with a hint that it reads"),
        keys("retry.while_held", !is_shared, "`hint_scope` is cycle"),
        keys("retry.hints", retry.max_retries == 0 && policy.backup.is_none() && !is_shared, why),
        keys("retry.hints", none_sent, "no refusal comes with a hint"),
        keys("retry.hints", ignores && policy.backup.is_none(), "`not_before` is never, and no retry depends on a hint"),
        keys("retry.long_hint", table.at("retry.max_hint").is_none(), "there is no `max_hint`"),
        keys("retry.after_hint", table.at("retry.hint_over_backoff").is_some(), "with `hint_over_backoff` the backoff always advances"),
        keys("retry.after_hint", matches!(retry.backoff.shape, Shape::None | Shape::Random), "this backoff does not depend on earlier waits"),
    ]
}

/// Of its budget and its breaker.
#[rustfmt::skip]
fn of_guards(plan: &Plan, caller: Calling<'_>, met: &[Setback], table: Written<'_>) -> Vec<Rule> {
    let policy = caller.call;
    let too_few = |needed: Option<f64>, window: Option<Span>| {
        let (needed, window) = needed.zip(window)?;
        let most = most_attempts(plan, caller, met, window).filter(|most| *most < needed)?;
        Some(format!("it acts only on {needed} attempts of one instance within {window}, and an instance makes at most {most}"))
    };
    let by_samples = matches!(policy.retry.budget, Some(Budget::ErrorRate { .. } | Budget::Share { .. }));
    let budget = too_few(by_samples.then_some(budget::MIN_SAMPLES.into()), Some(budget::WINDOW));
    let breaker = too_few(table.number("breaker.min_samples").or(table.number("breaker.errors")), table.span("breaker.window"));
    let faultless = !met.iter().any(|(failure, _)| Outcome::from(*failure).is_fault());
    let one_in_flight = caller.controller.is_some_and(|own| !own.overlaps())
        && policy.backup.is_none()
        && policy.breaker.is_some_and(|breaker| !breaker.probe_health);
    let lends_fallback = policy.breaker.is_some_and(|breaker| breaker.fallback) && (policy.throttle.is_some() || policy.retry.hints.drops());
    let capped = table.span("breaker.open_max").is_some_and(|most| Some(most) <= table.span("breaker.open_for"));
    vec![
        whole("retry.budget", budget.is_some(), budget.unwrap_or_default()),
        keys("retry.budget.refused_cost", !can_meet(met, Failure::Refused), "nothing can refuse it"),
        keys("retry.budget.timeout_cost", !can_meet(met, Failure::Timeout), "nothing can time out"),
        whole("breaker", faultless && !lends_fallback, "no failure that it counts can happen"),
        whole("breaker", breaker.is_some() && !lends_fallback, breaker.unwrap_or_default()),
        keys("breaker.open_max", table.number("breaker.open_growth") == Some(1.0), "`open_growth` is 1"),
        keys("breaker.open_growth", capped, "`open_max` is not above `open_for`"),
        keys("breaker.probes", one_in_flight, "an instance has only one attempt in flight at a time"),
        keys("breaker.per", !plan.balances(policy.target) && policy.retry.connect_tries == 1, "the source has one node"),
    ]
}

#[rustfmt::skip]
fn of_timing(plan: &Plan, Calling { call: policy, group, controller, .. }: Calling<'_>) -> Vec<Rule> {
    let deadline = controller.and_then(|own| own.call.deadline).unwrap_or(Span::FOREVER);
    let requests = controller.map_or(1, |own| own.requests.max(own.requests_on_change.unwrap_or(1)));
    // Between the requests of an attempt, no timeout runs.
    let unbroken = requests == 1 || (policy.pace.is_none() && !policy.adapts() && !plan.pauses(group));
    let longest = policy.timeout.filter(|_| unbroken).map_or(Span::FOREVER, |each| each.times(requests.into()));
    let (after, count) = policy.backup.map_or((Span::ZERO, 1), |backup| (backup.after, backup.count));
    let has_costs = match group {
        Group::Server(server) => plan.gets_costs(server),
        Group::Fleet(_) => controller.is_some_and(Controller::has_costs),
    };
    let times_probes = policy.breaker.is_some_and(|breaker| breaker.probe_health);
    vec![
        keys("timeout", policy.timeout >= Some(deadline) && !times_probes, "the `deadline` ends the cycle first"),
        whole("backup", count == 0, "`count` is 0"),
        whole("backup", after > longest, format!("an attempt has timed out before {after} (`after`) have passed")),
        whole("backup", after >= deadline, format!("the `deadline` ends the cycle before a copy is due at {after}")),
        keys("pace.per", plan.size(group) == 1, "there is only one to keep the pace"),
        keys("pace.counts", !has_costs, ALL_COST_ONE),
    ]
}

#[rustfmt::skip]
fn of_adapting(plan: &Plan, Calling { call: policy, group, controller, .. }: Calling<'_>, met: &[Setback]) -> Vec<Rule> {
    let any = |test: fn(Outcome) -> bool| met.iter().any(|(failure, _)| test((*failure).into()));
    let one_each = controller.is_some_and(|own| !own.overlaps()) && policy.backup.is_none();
    let is_roomy = policy.pool.is_some_and(|pool| {
        let least = if let Sizing::Aimd { min, .. } = pool.sizing { min } else { pool.size };
        one_each && (pool.per == Sharing::Instance || least >= plan.size(group))
    });
    let adapt = policy.pace.map(|pace| (pace.adapt, pace.rate.per_second()));
    let is_floored = matches!(adapt, Some((Adapt::Aimd(aimd), most)) if aimd.min_rate.per_second() >= most);
    vec![
        whole("pool", is_roomy, "an instance has only one request in flight at a time, so none ever waits"),
        keys("pool.per", plan.size(group) == 1, "there is only one to use the pool"),
        keys("pace.adapt", !any(Outcome::is_overload), "nothing can refuse it, or time out"),
        keys("pace.adapt", matches!(adapt, Some((Adapt::Aws, _))) && !can_meet(met, Failure::Refused), "nothing can refuse it"),
        keys("pace.adapt", is_floored, "`min_rate` is not below `rate`"),
        whole("throttle", !any(Outcome::is_fault), "no failure that it counts can happen"),
        keys("channel", !can_meet(met, Failure::Unreachable), "no outage makes the target `unreachable`"),
    ]
}

fn of_onward(own: &Onward, met: &[Setback]) -> [Rule; 2] {
    [
        whole("", own.share == 0.0, "its `share` is 0"),
        keys("optional", met.is_empty(), "nothing can make it fail"),
    ]
}

/// The most attempts that one instance makes within a `window`, where its schedule bounds them.
fn most_attempts(plan: &Plan, caller: Calling<'_>, met: &[Setback], window: Span) -> Option<f64> {
    let (controller, policy) = (caller.controller?, caller.call);
    let index = plan.controller_of(caller.id)?;
    let retried = policy.retried(met);
    // The losers among backups are heard of late.
    let window = window + policy.backup.and(policy.timeout).unwrap_or_default();
    let ticks = |every: Span| (window + controller.tick_jitter).0.div_ceil(every.0) as f64;
    // One cycle may be under way when the window opens, or be that of the startup.
    let mut cycles = match &controller.schedule {
        _ if controller.buffer.is_some() => return None,
        Schedule::Poisson { .. } => most_arrivals(plan, caller, index, &retried, window)?,
        Schedule::Replay { .. } | Schedule::Stream { .. } | Schedule::Batch { .. } => return None,
        schedule => 1.0 + schedule.interval().map_or(0.0, ticks),
    };
    // A tick that jitter put off may have waited for that cycle.
    cycles += f64::from(!controller.tick_jitter.is_zero());
    for stream in plan.triggers(index) {
        let (Schedule::Stream { fetch_on_open: false, .. }, Target::Source(source)) =
            (&stream.schedule, stream.call.target)
        else {
            return None;
        };
        let events =
            plan.events_of(stream.call.target).filter(|it| matches!(it.effect, Effect::Publish));
        let periods = events
            .map(|it| it.every.unwrap_or(plan.duration))
            .chain(plan.sources[source].publish_every);
        // A publication from before the window may still be due.
        cycles += 1.0 + periods.map(ticks).sum::<f64>();
    }
    let by_count =
        if retried.is_empty() { 0.0 } else { cycles * f64::from(policy.retry.max_retries) };
    let hinted = retried.iter().any(|(_, hint)| hint.is_some());
    let shortest =
        policy.waits(&retried, 0.0).into_iter().min().filter(|_| !hinted && !controller.overlaps());
    let by_time = shortest.map_or(f64::INFINITY, |wait| (window.as_secs() / wait.as_secs()).ceil());
    let copies = 1.0 + policy.backup.map_or(0.0, |backup| backup.count.into());
    let by_node = policy.breaker.is_some_and(|breaker| breaker.per == BreakerScope::Node);
    let tries = if by_node { policy.retry.connect_tries } else { 1 };
    Some((cycles + by_count.min(by_time)) * copies * f64::from(tries))
}

/// More Poisson cycles than one instance ever has in a `window`, unless something gathers them.
fn most_arrivals(
    plan: &Plan,
    Calling { call: policy, group, .. }: Calling<'_>,
    index: ControllerId,
    retried: &[Setback],
    window: Span,
) -> Option<f64> {
    let holds = |hop| matches!(hop, Target::Source(source) if plan.has_workers(source));
    let gathers = plan.pauses(group)
        || policy.adapts()
        || plan.controllers[index].long_poll.is_some()
        || retried.iter().any(|(_, hint)| hint.is_some())
        || plan.chain(policy.target).any(holds);
    let surges = plan.events.iter().map(|event| match event.effect {
        Effect::Surge { controller, factor } if controller == index => factor.max(1.0),
        _ => 1.0,
    });
    let size = plan.size(group);
    let rate = match &plan.controllers[index].schedule {
        Schedule::Poisson { rate: Some(rate), .. } => rate.highest(),
        schedule => schedule.tick_rate(size),
    } / f64::from(size);
    let mean = rate * surges.product::<f64>() * window.as_secs();
    (!gathers).then(|| (mean + 8.0 * mean.sqrt() + 8.0).ceil())
}

//! The rules for fleets and for a controller's own keys.

use super::{Rule, Written, keys};
use crate::ids::FleetId;
use crate::outcome::{Failure, Hint};
use crate::pacing::line::Sharing;
use crate::scenario::*;
use crate::serving::backlog::Order;
use crate::serving::limit::Scope;

#[rustfmt::skip]
pub(super) fn of_fleet(plan: &Plan, index: FleetId, top: Written<'_>) -> Vec<Rule> {
    let group = Group::Fleet(index);
    let any = |test: &dyn Fn(Calling<'_>) -> bool| plan.callers().any(|own| own.group == group && test(own));
    let by_key = any(&|Calling { call: policy, .. }| {
        let limits = if let Target::Source(source) = policy.target { &plan.sources[source].limits[..] } else { &[] };
        limits.iter().any(|limit| limit.per == Scope::Key && applies(limit, group))
            || policy.pace.is_some_and(|pace| pace.per == Sharing::Key)
            || policy.pool.is_some_and(|pool| pool.per == Sharing::Key)
            || policy.retry.hints.shared_by() == Some(Sharing::Key)
    });
    let reads_clock = any(&|caller| {
        let obeyed = |(_, hint): &(_, Option<Hint>)| matches!(hint, Some(Hint::At(_))) && caller.call.obeys(*hint);
        matches!(caller.controller.map(|own| &own.schedule), Some(Schedule::StablePhase { .. } | Schedule::Aligned { .. }))
            || plan.setbacks(caller).iter().any(obeyed)
    });
    vec![
        keys("keys keys_column", !by_key, "no limit or `pace` that it meets has per = \"key\""),
        keys("clock_skew", !reads_clock, "no controller ticks by the wall clock or obeys a `reset` hint"),
        keys("same_random", !any(&|caller| has_jitter(plan, caller, top)), "no tick, retry or breaker of its controllers has any jitter"),
    ]
}

fn has_jitter(plan: &Plan, caller: Calling<'_>, top: Written<'_>) -> bool {
    let mut retried = caller.call.retried(&plan.setbacks(caller));
    retried.extend(
        caller
            .controller
            .is_some_and(|own| plan.loses_stream(own))
            .then_some((Failure::Error, None)),
    );
    let open_jitter = top.at(&format!("{}.breaker.open_jitter", plan.caller_path(caller)));
    caller.controller.is_some_and(|own| !own.tick_jitter.is_zero())
        || caller.call.waits(&retried, 0.0) != caller.call.waits(&retried, 0.999)
        || caller.call.throttle.is_some()
        || caller.call.channel.is_some()
        || open_jitter.is_some_and(|jitter| jitter.word() != Some("none"))
}

impl Plan {
    /// Whether a controller's phase or startup offset, which come from a name, ever counts.
    pub(super) fn hashes_names(&self, controller: &Controller) -> bool {
        let waits = self.boots(controller.fleet) || self.loses_stream(controller);
        matches!(controller.schedule, Schedule::StablePhase { .. })
            || (waits && !controller.startup_spread.is_zero())
    }
}

#[rustfmt::skip]
pub(super) fn of_controller(plan: &Plan, caller: Calling<'_>, controller: &Controller) -> Vec<Rule> {
    let can_fail = !plan.setbacks(caller).is_empty() || plan.restarts(controller.fleet);
    let is_triggered = plan.controller_of(caller.id).is_some_and(|id| plan.triggers(id).next().is_some());
    let sleeps_alone = matches!(controller.schedule, Schedule::Sleep { .. }) && !is_triggered;
    const RUNNING: &str = "its fleet is `running`, and no event restarts it";
    let (boots, loses) = (plan.boots(controller.fleet), plan.loses_stream(controller));
    let Controller { tick_jitter, tick_jitter_step, .. } = *controller;
    let forgets = |event: &Event| {
        matches!(event.effect, Effect::Restart(Restart { fleet, state: KeptState::Lose, .. }) if fleet == controller.fleet)
    };
    let is_ever_behind = plan.publishes_to(controller)
        || !plan.fleets[controller.fleet].running
        || plan.events.iter().any(forgets);
    let chain = || plan.chain(controller.call.target);
    // A queue measures each priority apart, whatever its order.
    let ranks = |hop| match hop {
        Target::Source(index) => plan.has_workers(index) && plan.sources[index].backlog.discipline.order == Order::Priority,
        Target::Queue(_) => true,
    };
    let competes = |hop| ranks(hop) && (matches!(hop, Target::Queue(_)) || plan.gets_priorities(hop));
    vec![
        keys("startup_spread", !boots && !loses, RUNNING),
        keys("startup", !boots, RUNNING),
        keys("tick_jitter_step", tick_jitter.is_zero(), "there is no `tick_jitter`"),
        keys("tick_jitter", tick_jitter <= tick_jitter_step, "`tick_jitter_step` rounds every draw down to 0"),
        keys("time_column instance_column", controller.log.as_ref().is_some_and(|log| !log.rows.has_columns), "an access log has no columns"),
        keys("requests_on_change request_cost_on_change", !is_ever_behind, "its fleet is `running`, and its source has no `publish_every` or `publish` event"),
        keys("buffer.size", controller.schedule.jobs().is_some(), "the jobs of a batch wait in no buffer"),
        keys("buffer.size", sleeps_alone && controller.buffer.is_some_and(|it| !it.keep_failed), "after a `sleep` no tick finds its instance busy"),
        keys("buffer.keep_failed", !can_fail, "nothing can make a cycle fail"),
        keys("priority", !chain().any(ranks), "no source that it reaches has `workers` and backlog.order = \"priority\""),
        keys("priority", !chain().any(competes), "all that wait with it have the same priority"),
        keys("healthy_after", !loses, "no event closes the stream"),
        keys("fetch_on_open", !boots && !loses, "the stream is open from the start, and nothing closes it"),
    ]
}

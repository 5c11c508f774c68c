//! The rules for sources and queues.

use super::{Rule, Written, keys, whole};
use crate::ids::{QueueId, SourceId};
use crate::outcome::Hint;
use crate::scenario::*;
use crate::serving::health::Checker;
use crate::serving::limit::{Limit, Scope};
use crate::time::{Span, Time};

pub(super) const NO_HINT_IS_OBEYED: &str = "no caller waits for such a hint";
pub(super) const ALL_COST_ONE: &str = "no request that meets it has a `request_cost`";
const ONE_PRIORITY: &str = "all that reach it have the same priority";

impl Plan {
    pub(super) fn has_one_node(&self, server: Target) -> bool {
        match server {
            Target::Source(source) => self.most_nodes(source) == 1,
            Target::Queue(_) => true,
        }
    }

    fn may_hang_up(&self, Calling { call, group, .. }: Calling<'_>) -> bool {
        call.timeout.or(call.deadline).is_some()
            || call.backup.is_some_and(|backup| backup.cancel)
            || match group {
                Group::Fleet(fleet) => self.restarts(fleet),
                Group::Server(server) => self.aborts(server),
            }
    }

    /// Whether it answers every request at the instant of its arrival.
    fn answers_at_once(&self, index: SourceId) -> bool {
        self.is_instant(index)
            && !self.sources[index].can_hold()
            && !self.gets_long_polls(Target::Source(index))
    }
}

/// Whether anything fetches from a source, or listens for its versions.
pub(super) fn is_followed(plan: &Plan, server: Target) -> bool {
    let listens = |own: &Controller| {
        matches!(own.schedule, Schedule::Stream { fetch_on_publish: Some(_), .. })
    };
    plan.callers_of(server).any(|caller| fetches(caller) || caller.controller.is_some_and(listens))
}

/// Whether it fetches versions, as a stream and an onward call do not.
fn fetches(caller: Calling<'_>) -> bool {
    caller.controller.is_some_and(|own| !own.schedule.is_stream())
}

#[rustfmt::skip]
pub(super) fn of_source(plan: &Plan, index: SourceId, table: Written<'_>) -> Vec<Rule> {
    let (source @ Source { backlog, .. }, server) = (&*plan.sources[index], Target::Source(index));
    let any = |test: &dyn Fn(Calling<'_>) -> bool| plan.callers_of(server).any(test);
    let any_controller = |test: &dyn Fn(&Controller) -> bool| any(&|caller| caller.controller.is_some_and(test));
    let only_reports = plan.has_one_node(server)
        && source.health.is_some_and(|health| health.by == Checker::Balancer && !health.deep && health.panics(0, 1))
        && !any(&|caller| caller.call.breaker.is_some_and(|breaker| breaker.probe_health));
    let spans_time = !plan.answers_at_once(index) || any_controller(&|own| own.requests > 1 || own.requests_on_change > Some(1));
    let expires = any(&|caller| caller.call.timeout.is_some()) || plan.gets_deadlines(server);
    let never_busy = !source.takes_time() && source.calls.is_empty() && table.number("workers") > Some(0.0);
    vec![
        keys("identity", !any_controller(&|own| plan.hashes_names(own)), "no controller that calls it has a stable phase or a startup offset"),
        keys("balance", plan.has_one_node(server), "the source has one node"),
        whole("health", only_reports, "with one node, which `panic_below` keeps in rotation, the checks only report"),
        keys("workers", never_busy, "with no `service_time`, no worker is ever busy"),
        keys("publish_every", source.publish_every >= Some(plan.duration), "the run ends before the first publication"),
        keys("publish_every", !is_followed(plan, server), "no controller fetches from the source"),
        keys("conflicts", !spans_time, "attempts of one request with no `service_time` never overlap"),
        keys("backlog", !plan.has_workers(index), "the source has unlimited `workers`, so nothing ever waits in its backlog"),
        keys("backlog.order backlog.aging backlog.max_wait backlog.codel", backlog.size == 0, "the backlog's `size` is 0"),
        keys("backlog.order backlog.aging", table.is("backlog.order", "priority") && !plan.gets_priorities(server), ONE_PRIORITY),
        keys("abort", !any(&|caller| plan.may_hang_up(caller)), "no caller has a `timeout` or a `deadline`, restarts or is aborted"),
        keys("abort", plan.answers_at_once(index), "with no `service_time`, a request is answered before anyone can give up"),
        keys("cache.zipf", source.cache.is_some_and(|cache| cache.keys == 1), "there is only one key"),
        keys("cache.per", plan.has_one_node(server), "the source has one node"),
        keys("backlog.drop_expired", !expires, "no request comes with a `timeout` or a `deadline`"),
        keys("backlog.retry_after", !backlog.can_refuse(), "a backlog with no `size`, `max_wait` or `codel` never refuses"),
        keys("autoscale.utilization autoscale.down_after", source.autoscale.is_some_and(|it| it.min == it.max), "`min` equals `max`"),
        keys("backlog.retry_after", !any(&|caller| caller.call.heeds_retry_after()), NO_HINT_IS_OBEYED),
    ]
}

#[rustfmt::skip]
pub(super) fn of_limit(plan: &Plan, index: SourceId, limit: &Limit, table: Written<'_>) -> Vec<Rule> {
    let server = Target::Source(index);
    let any = |test: &dyn Fn(Calling<'_>) -> bool| plan.callers_of(server).any(|own| applies(limit, own.group) && test(own));
    let hints = [Hint::After(Span::ZERO), Hint::At(Time::ZERO)];
    let allowances = if limit.per == Scope::Node { plan.most_nodes(index).into() } else { plan.allowances(index, limit) };
    let holds_places = !plan.answers_at_once(index) || any(&|caller| caller.controller.is_some_and(|own| own.schedule.is_stream()));
    vec![
        whole("", limit.fleets.as_ref().is_some_and(Vec::is_empty), "`fleets` is empty; leave it out to limit every caller"),
        whole("", limit.fleets.is_some() && !any(&|_| true), "none of its `fleets` calls this source itself"),
        keys("max", !holds_places, "with no `service_time`, no request is unanswered when the next arrives"),
        keys("per", limit.per != Scope::Source && allowances == 1, "there is only one to share the allowance among"),
        keys("per", table.is("kind", "random") && table.at("penalty").is_none(), "it sheds the same share of everyone's requests"),
        keys("counts", !plan.gets_costs(server), ALL_COST_ONE),
        keys("hint", !any(&|caller| hints.iter().any(|hint| caller.call.heeds(Some(*hint)))), "no caller acts on a hint"),
        keys("rounding hint_jitter", !any(&|caller| caller.call.obeys(plan.hint_of(limit))), NO_HINT_IS_OBEYED),
        keys("nodelay delay", table.number("burst") == Some(0.0), "with no `burst` there is no excess"),
        keys("free_unchanged", !any(&fetches), "no controller polls under this limit"),
    ]
}

#[rustfmt::skip]
pub(super) fn of_queue(plan: &Plan, index: QueueId) -> Vec<Rule> {
    let (queue, server) = (&plan.queues[index], Target::Queue(index));
    let fails = queue.poison_rate > 0.0 || plan.onward_can_fail(server);
    let lapses_after = |lease| queue.crash_rate > 0.0 || !queue.calls.is_empty() || queue.service_time.bound().is_none_or(|most| most >= lease);
    let is_scaled = plan.events_of(server).any(|event| matches!(event.effect, Effect::Scale(_)));
    let is_fixed = queue.autoscale.is_some_and(|scale| scale.min == scale.max) && !is_scaled;
    vec![
        keys("order aging preempt weights", queue.priorities.len() < 2, ONE_PRIORITY),
        keys("partitions", queue.partition_rate.is_none(), "there is no `partition_rate`"),
        keys("lease_renew", queue.lease_renew <= queue.lease, format!("it is not longer than the `lease` of {}", queue.lease)),
        keys("lease_renew", !lapses_after(queue.lease), "every service ends within the `lease`"),
        keys("max_deliveries", !fails && !lapses_after(queue.lease.max(queue.lease_renew)), "no delivery can fail or outlast its lease"),
        keys("redeliver_after", !fails, "there is no `poison_rate`, and no `call` that can fail"),
        keys("redeliver_after", queue.max_deliveries == 1, "`max_deliveries` is 1"),
        keys("restart_after", queue.crash_rate == 0.0, "there is no `crash_rate`"),
        keys("autoscale.every autoscale.startup autoscale.down_after", is_fixed, "`min` equals `max`"),
    ]
}

pub(super) fn of_pool(queue: &Queue, pool: &Pool) -> Vec<Rule> {
    let serves = pool.priorities.iter().any(|priority| queue.priorities.contains(priority));
    vec![whole("", !serves, "no message has one of its `priorities`")]
}

//! What a plan allows the engine to settle early, without an event.
//!
//! Each property names every key of a source, a controller or a policy, so a new one does not
//! compile until it is decided here. An inner table, such as `retry`, is judged as a whole. A run
//! that is traced takes no shortcut, and the property tests compare the two.

use super::*;
use crate::pacing::BreakerScope;
use crate::serving::rotation::Balance;

impl Plan {
    /// Whether a source answers at the instant of arrival, so that nothing is ever in service.
    pub(crate) fn is_instant(&self, id: SourceId) -> bool {
        !self.has_workers(id)
            && self.ever_source(id).all(|it| !it.takes_time() && it.calls.is_empty())
    }

    /// Whether nothing that happens during a request's service can change its answer, or depends
    /// on when it ends.
    pub(crate) fn is_predictable(&self, id: SourceId) -> bool {
        self.revised().all(|plan| plan.is_predictable_as_it_is(id))
    }

    fn is_predictable_as_it_is(&self, id: SourceId) -> bool {
        let Source {
            contention,
            conflicts,
            limits,
            calls,
            // These matter only with calls, or to a request that outlasts its caller.
            call: _,
            cache: _,
            abort: _,
            // Judged below, with the events that scale them.
            workers: _,
            backlog: _,
            autoscale: _,
            // These are settled before the service starts, or drawn by the request's key.
            name: _,
            _preset,
            identity: _,
            network: _,
            service_time: _,
            service_time_per_cost: _,
            nodes: _,
            balance: _,
            error_rate: _,
            glitch_rate: _,
            fatal_rate: _,
            publish_every: _,
            health: _,
        } = &*self.sources[id];
        let mut callers = self.callers().filter(|caller| caller.call.target == Target::Source(id));
        contention.is_zero()
            && !conflicts
            && calls.is_empty()
            && !self.has_workers(id)
            && limits.iter().all(|limit| limit.kind.is_done_on_arrival())
            && callers.all(|caller| self.keeps_waiting(caller))
    }

    /// Whether a caller waits for each request until its answer or its timeout.
    fn keeps_waiting(&self, caller: Calling<'_>) -> bool {
        let Policy {
            backup,
            timeout: _,
            deadline: _,
            retry: _,
            pace: _,
            breaker: _,
            pool: _,
            throttle: _,
            channel: _,
        } = &caller.call.policy;
        let is_aborted = matches!(caller.group, Group::Server(server) if self.aborts(server));
        backup.is_none()
            && !is_aborted
            && !caller.controller.is_some_and(|own| self.restarts(own.fleet))
    }

    /// Whether a cycle whose first request succeeds leaves no trace in its client, which then need
    /// not hear of it.
    pub(crate) fn opens_late(&self, id: ControllerId) -> bool {
        let Controller { fleet, call, .. } = &*self.controllers[id];
        let Policy {
            retry,
            breaker,
            // The request carries these.
            timeout: _,
            deadline: _,
            // One that ticks alone has none of these.
            pace: _,
            backup: _,
            pool: _,
            throttle: _,
            channel: _,
        } = &call.policy;
        self.ticks_alone(id)
            && breaker.is_none()
            && retry.budget.is_none()
            && !self.pauses(Group::Fleet(*fleet))
            && matches!(call.target, Target::Source(it) if self.is_predictable(it))
    }

    /// Whether nothing comes before one breaker, so that a cycle that finds it open ends there.
    pub(crate) fn meets_breaker_first(&self, id: ControllerId) -> bool {
        let Controller { fleet, call, .. } = &*self.controllers[id];
        let Policy {
            breaker,
            pace,
            // These are what `adapts` asks about.
            retry: _,
            pool: _,
            throttle: _,
            channel: _,
            // These begin with a request.
            timeout: _,
            deadline: _,
            backup: _,
        } = &call.policy;
        breaker.is_some_and(|breaker| breaker.per == BreakerScope::Source)
            && pace.is_none()
            && !call.adapts()
            && !self.pauses(Group::Fleet(*fleet))
    }

    /// Whether the beginning of a cycle, too, concerns its instance alone.
    pub(crate) fn ticks_alone(&self, id: ControllerId) -> bool {
        let call = &self.controllers[id].call;
        let Policy {
            pace,
            backup: _,
            timeout: _,
            deadline: _,
            retry: _,
            breaker: _,
            pool: _,
            throttle: _,
            channel: _,
        } = &call.policy;
        self.is_solitary(id) && pace.is_none() && !self.balances(call.target)
    }

    /// Whether a success of a controller's instance concerns that instance alone, and nothing else
    /// can touch the instance while it is on the way.
    pub(crate) fn is_solitary(&self, id: ControllerId) -> bool {
        let Controller {
            fleet,
            call,
            schedule,
            tick_jitter,
            while_down,
            buffer,
            // These only say when its own next cycle starts, and what that sends.
            name: _,
            _file,
            _time_column,
            _instance_column,
            _cost_column,
            _date_order,
            jitter: _,
            tick_lead: _,
            tick_jitter_step: _,
            startup_spread: _,
            startup: _,
            stale_after: _,
            requests: _,
            requests_on_change: _,
            request_cost: _,
            request_cost_on_change: _,
            long_poll: _,
            priority: _,
            log: _,
        } = &*self.controllers[id];
        let starts_only_itself = match schedule {
            Schedule::Sleep { .. } | Schedule::Once => true,
            Schedule::StablePhase { .. } | Schedule::Aligned { .. } | Schedule::Ticker { .. } => {
                tick_jitter.is_zero()
            }
            Schedule::Poisson { .. }
            | Schedule::Replay { .. }
            | Schedule::Triggered
            | Schedule::Batch { .. }
            | Schedule::Stream { .. } => false,
        };
        // The controllers of a fleet share the versions of a source.
        let alike = self
            .controllers
            .iter()
            .filter(|it| it.fleet == *fleet && it.call.target == call.target);
        // The balancer counts its request, or a node that goes takes the instance's breaker for it along.
        let minds_others = |it: &Source| it.balance == Balance::LeastBusy || it.autoscale.is_some();
        let is_minded =
            matches!(call.target, Target::Source(it) if self.ever_source(it).any(minds_others));
        starts_only_itself
            && while_down.is_none()
            && self.triggers(id).next().is_none()
            && alike.count() == 1
            && !is_minded
            && buffer.is_none()
            && !call.adapts()
            && !self.changes(Subject::Controller(id))
            && !call.breaker.is_some_and(|breaker| breaker.probe_health)
            && self.keeps_waiting(self.caller(id.into()))
    }
}

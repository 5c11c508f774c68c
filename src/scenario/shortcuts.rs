//! What a plan allows the engine to settle early, without an event.
//!
//! Each property names every key of a source, a controller or a policy, so a new one does not
//! compile until it is decided here. An inner table, such as `retry`, is judged as a whole. A run that is traced takes no shortcut, and the property tests compare the two.

use super::*;
use crate::serving::rotation::Balance;

impl Plan {
    /// Whether a source answers at the instant of arrival, so that nothing is ever in service.
    pub(crate) fn is_instant(&self, id: SourceId) -> bool {
        let Source { service_time, contention, call, .. } = &*self.sources[id];
        service_time.is_zero() && contention.is_zero() && call.is_none() && !self.has_workers(id)
    }

    /// Whether nothing that happens during a request's service can change its answer, or depends
    /// on when it ends.
    pub(crate) fn is_predictable(&self, id: SourceId) -> bool {
        let Source {
            contention,
            conflicts,
            limits,
            call,
            // Judged below, with the events that scale them.
            workers: _,
            backlog: _,
            // These are settled before the service starts, or drawn by the request's key.
            name: _,
            _preset,
            identity: _,
            network: _,
            service_time: _,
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
            && call.is_none()
            && !self.has_workers(id)
            && limits.iter().all(|limit| limit.kind.is_done_on_arrival())
            && callers.all(|caller| self.keeps_waiting(caller))
    }

    /// Whether a caller waits for each request until its answer or its timeout.
    fn keeps_waiting(&self, caller: Calling<'_>) -> bool {
        let Policy { backup, timeout: _, deadline: _, retry: _, pace: _, breaker: _ } =
            &caller.call.policy;
        backup.is_none() && !caller.controller.is_some_and(|own| self.restarts(own.fleet))
    }

    /// Whether the beginning of a cycle, too, concerns its instance alone.
    pub(crate) fn ticks_alone(&self, id: ControllerId) -> bool {
        let call = &self.controllers[id].call;
        let Policy { pace, backup: _, timeout: _, deadline: _, retry: _, breaker: _ } =
            &call.policy;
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
            // These only say when its own next cycle starts, and what that sends.
            name: _,
            _file,
            _time_column,
            _instance_column,
            tick_jitter_step: _,
            startup_spread: _,
            startup: _,
            stale_after: _,
            requests: _,
            requests_on_change: _,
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
            | Schedule::Stream { .. } => false,
        };
        // The controllers of a fleet share the versions of a source.
        let alike = self
            .controllers
            .iter()
            .filter(|it| it.fleet == *fleet && it.call.target == call.target);
        let counts_load = matches!(call.target, Target::Source(it) if self.sources[it].balance == Balance::LeastBusy);
        starts_only_itself
            && while_down.is_none()
            && self.triggers(id).next().is_none()
            && alike.count() == 1
            && !counts_load
            && !call.breaker.is_some_and(|breaker| breaker.probe_health)
            && self.keeps_waiting(self.caller(id.into()))
    }
}

//! The settings of a client.

use super::channel::Channel;
use super::pace::Pace;
use super::pool::Pool;
use super::retry::Retry;
use super::throttle::Throttle;
use super::{BreakerKeys, BreakerPolicy};
use crate::keys::{choices, keys};
use crate::time::Span;

keys! {
    /// How a controller, a chained source or a consumer calls. The default tries once.
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Policy {
        /// For each request, from its sending. The source keeps working, unless it has `abort`.
        pub(crate) timeout: Option<Span> = Interval.optional(),
        /// What follows a failed attempt. The defaults are Starmap's.
        pub(crate) retry: Retry = Table(Retry::keys()).or("{}"),
        /// The caller's own rate limit: each request first waits for a slot.
        pub(crate) pace: Option<Pace> = Table(Pace::keys()).optional(),
        /// The most requests in flight. One that finds no slot free waits its turn, after the pace.
        pub(crate) pool: Option<Pool> = Table(Pool::keys()).optional().unless("schedule", &["stream"]),
        /// Each instance, node or consumer stops some of its own attempts while too few are
        /// accepted. That ends the cycle as a breaker would.
        pub(crate) throttle: Option<Throttle> = Table(Throttle::keys()).optional().unless("schedule", &["stream"]),
        /// gRPC's. After `unreachable`, attempts fail at once and unsent until it has reconnected by
        /// a backoff of its own.
        pub(crate) channel: Option<Channel> = Table(Channel::keys()).optional().unless("schedule", &["stream"]),
        /// A circuit breaker for each instance, node or consumer that calls.
        pub(crate) breaker: Option<Breaking> =
            Table(Breaking::keys()).optional().unless("schedule", &["stream"]),
        /// Sends further copies of an attempt while none has answered. The first answer wins, even
        /// a failure or a timeout.
        pub(crate) backup: Option<Backup> =
            Table(Backup::keys()).optional().unless("schedule", &["stream"]),
        // Only a controller has one.
        /// Ends a cycle as failed at this age, and is passed down a chain.
        pub(crate) deadline: Option<Span> =
            Interval.optional().unless("schedule", &["stream"]).before("priority"),
    }
}

impl Policy {
    /// About how long its backoff and its breaker may keep a caller away after so long a trouble.
    /// Where each wait is `growth` times the last, the next is `growth - 1` times all before it.
    #[cfg(feature = "cli")]
    pub(crate) fn longest_rest_after(&self, trouble: Span) -> Span {
        let Self { retry, breaker, .. } = self;
        let backoff = retry.has_retries_after(1).then(|| retry.backoff.longest_after(trouble));
        backoff.max(breaker.map(|it| it.policy.longest_after(trouble))).unwrap_or_default()
    }

    /// After so many failures, however slowly they come, a budget or a breaker holds a caller back.
    #[cfg(feature = "cli")]
    pub(crate) fn failures_to_give_way(&self) -> impl Iterator<Item = u32> {
        let budget = self.retry.budget.and_then(|it| it.failures_to_spend());
        budget.into_iter().chain(self.breaker.and_then(|it| it.policy.streak()))
    }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Breaking {
        pub(crate) policy: BreakerPolicy = flatten::<BreakerKeys>(),
        /// Half-open, it asks the health endpoint and still stops the work. A probe fails at
        /// the soonest of the caller's own `timeout` and `deadline` and the source's `health.timeout`.
        pub(crate) probe_health: bool = Flag.or("false"),
        /// A cycle that it stops ends as a fallback, not a failure.
        pub(crate) fallback: bool = Flag.or("false"),
        /// With a breaker for each node, attempts go round the open ones, and stop only when all
        /// are open, or the one that `retry.node` holds them to.
        pub(crate) per: BreakerScope = Choice(BreakerScope::NAMES).or("source"),
    }
}

choices! {
    pub(crate) enum BreakerScope { "source" => Source, "node" => Node }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Backup {
        /// The time from one copy to the next.
        pub(crate) after: Span = Duration.required(),
        /// The most copies besides the first.
        pub(crate) count: u8 = Count(0, 100).or("1"),
        /// The losers are cancelled, one network delay after the first answer.
        pub(crate) cancel: bool = Flag.or("false"),
    }
}

impl Policy {
    /// Whether one cycle's answers can hold up another in any way but by the breaker, the budget
    /// or a steady pace.
    pub(crate) fn adapts(&self) -> bool {
        self.pace.is_some_and(|pace| pace.adapts())
            || self.pool.is_some()
            || self.throttle.is_some()
            || self.channel.is_some()
            || self.retry.hints.shared_by().is_some()
    }

    /// The key by which it can end a cycle in no time, as failed.
    pub(crate) fn short_circuits(&self) -> Option<&'static str> {
        match () {
            () if self.breaker.is_some_and(|breaker| breaker.fallback) => None,
            () if self.breaker.is_some() => Some("breaker"),
            () if self.throttle.is_some() => Some("throttle"),
            () => (self.retry.hints.shared_by().is_some() && self.retry.hints.drops())
                .then_some("retry.while_held"),
        }
    }
}

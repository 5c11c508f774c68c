//! When a run of health checks takes a node out, or brings it back.

use crate::keys::{choices, keys};
use crate::time::Span;

choices! {
    pub(crate) enum Checker { "balancer" => Balancer, "instances" => Instances }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Health {
        /// Every node is checked at each multiple of this, from time 0.
        pub(crate) interval: Span = Interval.required(),
        /// A check that takes this long fails.
        pub(crate) timeout: Span = Interval.or_else("`interval`", SameAs("interval")),
        /// Failures in a row that take a node out.
        pub(crate) down_after: u16 = Count(1, 10_000).or("3"),
        /// Passes in a row that bring it back.
        pub(crate) up_after: u16 = Count(1, 10_000).or("1"),
        /// A check goes through the backlog, a worker and `call`. A shallow one meets only the
        /// network and outages.
        pub(crate) deep: bool = Flag.or("false"),
        /// Who checks. Instances each check for themselves, and their checks count as requests.
        pub(crate) by: Checker = Choice(Checker::NAMES).or("balancer"),
        /// With a smaller share of healthy nodes, all nodes get traffic.
        panic_below: f64 = Share.or("50%"),
    }
}

/// What one checker thinks of one node. Nodes start healthy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Opinion {
    pub(crate) down: bool,
    /// Checks in a row that said otherwise.
    doubts: u16,
}

impl Health {
    /// Whether this check changed the opinion.
    pub(crate) fn observe(&self, opinion: &mut Opinion, passed: bool) -> bool {
        opinion.doubts = if passed == opinion.down { opinion.doubts + 1 } else { 0 };
        let changes = opinion.doubts >= if opinion.down { self.up_after } else { self.down_after };
        if changes {
            *opinion = Opinion { down: !opinion.down, doubts: 0 };
        }
        changes
    }

    /// With too few healthy nodes, the checks are ignored and all nodes get traffic.
    pub(crate) fn panics(&self, healthy: u32, nodes: u32) -> bool {
        f64::from(healthy) / f64::from(nodes) < self.panic_below
    }
}

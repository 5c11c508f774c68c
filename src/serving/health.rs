//! When a run of health checks takes a node out, or brings it back.

use serde::Deserialize;

use crate::time::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Checker {
    Balancer,
    Instances,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Health {
    pub(crate) interval: Span,
    pub(crate) timeout: Span,
    pub(crate) down_after: u16,
    up_after: u16,
    pub(crate) deep: bool,
    pub(crate) by: Checker,
    panic_below: f64,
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

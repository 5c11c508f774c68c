//! One replication of one plan.
//!
//! Actors own their state: [`fleet`]s start cycles, [`caller`]s turn those into requests,
//! [`balancer`]s pick their nodes, and [`source`]s and [`queue`]s answer them. An actor's methods
//! take the [`context`] and give what follows, which the [`world`] passes to the next actor.

mod agenda;
mod balancer;
mod caller;
mod chance;
mod context;
mod control;
mod disturbance;
mod event;
mod fleet;
mod footprint;
mod hung;
mod joins;
mod measure;
mod observer;
mod queue;
mod recovery;
#[cfg(feature = "drive")]
pub(crate) mod remote;
mod request;
mod rollout;
mod source;
mod steps;
#[cfg(test)]
mod testing;
mod world;

use rustc_hash::FxHashMap;

use crate::metrics::{Detail, MetricId, Reading, Recovered};
use crate::scenario::Plan;
pub(crate) use footprint::footprint;
pub(crate) use observer::*;

pub(crate) struct Run {
    /// Each of [`Plan::metrics`].
    pub(crate) readings: FxHashMap<MetricId, Reading>,
    pub(crate) recoveries: Vec<(String, Recovered)>,
    pub(crate) detail: Option<Detail>,
}

/// The metrics are the same whether or not it is `detailed`.
pub(crate) fn run(
    plan: &Plan,
    replication: u32,
    detailed: bool,
    observer: &mut dyn Observer,
) -> Result<Run, Halt> {
    let mut world = world::World::new(plan, replication, detailed, observer);
    let usage = world.run()?;
    let (run, mut recoveries) =
        measure::read(plan, world.into_actors(), detailed.then_some(replication));
    control::discount(&mut recoveries, (plan, replication), observer, usage)?;
    Ok(measure::judge(plan, run, &recoveries))
}

/// The first replication, against real servers.
#[cfg(feature = "drive")]
pub(crate) fn run_live(
    plan: &Plan,
    observer: &mut dyn Observer,
    remote: &mut dyn remote::Remote,
) -> Result<Run, Halt> {
    let mut world = world::World::new(plan, 1, true, observer);
    world.run_live(remote)?;
    let (run, recoveries) = measure::read(plan, world.into_actors(), Some(1));
    Ok(measure::judge(plan, run, &recoveries))
}

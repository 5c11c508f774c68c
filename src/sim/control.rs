//! A second run of a replication without its passing events, which tells the trouble that they cause
//! from what chance or a busy hour brings anyway.

use super::recovery::Recoveries;
use super::world::World;
use super::{Halt, Observer, Usage, measure};
use crate::ids::EventId;
use crate::scenario::Plan;

/// The observer hears only what it needs to stop a control run, which adds nothing to the progress.
struct Quiet<'a> {
    observer: &'a mut dyn Observer,
    at_the_end: Usage,
}

impl Observer for Quiet<'_> {
    fn progress(&mut self, Usage { requests, bytes, .. }: Usage) -> Result<(), Halt> {
        self.observer.progress(Usage { requests, bytes, ..self.at_the_end })
    }
}

/// Runs it only if a verdict may rest on such trouble.
pub(super) fn discount(
    recoveries: &mut Recoveries,
    (plan, replication): (&Plan, u32),
    observer: &mut dyn Observer,
    at_the_end: Usage,
) -> Result<(), Halt> {
    // Changes stack, and their editions are known only for the stacks that the plan has.
    let keeps_changes = plan.events.iter().any(|it| it.change().is_some() && it.lasts.is_none());
    let leaves_out = |id: EventId| {
        let event = &plan.events[id];
        event.length().is_some() && !(keeps_changes && event.change().is_some())
    };
    if !recoveries.needs_control(leaves_out) {
        return Ok(());
    }
    let mut quiet = Quiet { observer, at_the_end };
    let mut world = World::new(plan, replication, false, &mut quiet);
    world.actors.disturbances.leave_out(leaves_out);
    world.run()?;
    measure::close(plan, &mut world.actors);
    recoveries.discount(&mut world.actors.recoveries, leaves_out);
    Ok(())
}

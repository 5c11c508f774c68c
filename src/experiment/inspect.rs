//! One replication, run again for a closer look.

use std::sync::atomic::AtomicBool;

use super::runs::{PARTS_OF_A_RUN, RunSpec};
use super::{RunProgress, Runner};
use crate::metrics::Detail;
use crate::scenario::{Error, Variant};
use crate::sim::{Halt, Note};

impl Runner<'_> {
    pub(crate) fn detail(&self, variant: &Variant, replication: u32) -> Result<Detail, Error> {
        let job = RunSpec { variant: 0, replication, detailed: true };
        let runs = self.run_all(std::slice::from_ref(variant), &[job])?;
        Ok(runs.into_iter().find_map(|(_, detail)| detail).unwrap_or_default())
    }

    /// Runs one replication and tells all of it to `listener`, until that says it has had enough.
    pub(crate) fn trace(
        &self,
        variant: &Variant,
        replication: u32,
        listener: &mut dyn FnMut(Note<'_>) -> bool,
    ) -> Result<(), Error> {
        (self.progress)(RunProgress::Planned(PARTS_OF_A_RUN));
        let (job, cancelled) =
            (RunSpec { variant: 0, replication, detailed: false }, AtomicBool::new(false));
        match self.simulate(
            &variant.plan,
            job,
            self.limits,
            &cancelled,
            Some(&mut |note| listener(note)),
        ) {
            Ok(_) | Err(Halt::Stopped) => Ok(()),
            Err(halt) => Err(self.limits.explain(halt, variant)),
        }
    }
}

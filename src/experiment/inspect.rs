//! One replication, run again for a closer look.

use std::sync::atomic::AtomicBool;

use super::runs::{PARTS_OF_A_RUN, RunSpec};
use super::{RunProgress, Runner};
use crate::metrics::Detail;
use crate::scenario::{Error, Variant};
use crate::sim::{self, Halt, Note};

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
        let (plan, cancelled, listener) =
            (&variant.plan, AtomicBool::new(false), &mut |note: Note<'_>| listener(note));
        match sim::run(
            plan,
            replication,
            false,
            &mut self.supervisor(plan, self.limits, &cancelled, Some(listener)),
        ) {
            Ok(_) | Err(Halt::Stopped) => Ok(()),
            Err(halt) => Err(self.limits.explain(halt, variant)),
        }
    }

    /// Its first replication against real servers. None if `remote` stops it.
    #[cfg(feature = "drive")]
    pub(crate) fn run_live(
        &self,
        variant: &Variant,
        remote: &mut dyn sim::remote::Remote,
        listener: &mut dyn FnMut(Note<'_>),
    ) -> Result<Option<super::runs::Finished>, Error> {
        (self.progress)(RunProgress::Planned(PARTS_OF_A_RUN));
        let (plan, cancelled) = (&variant.plan, AtomicBool::new(false));
        let listener = &mut |note: Note<'_>| {
            listener(note);
            true
        };
        match sim::run_live(
            plan,
            &mut self.supervisor(plan, self.limits, &cancelled, Some(listener)),
            remote,
        ) {
            Ok(run) => Ok(Some(super::runs::tabulate(variant, 1, run))),
            Err(Halt::Stopped) => Ok(None),
            Err(halt) => Err(self.limits.explain(halt, variant)),
        }
    }
}

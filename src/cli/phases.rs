//! `fleetsim phases`

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;

use super::clumps::worst_clump;
use super::{CliError, ExitStatus, console};
use crate::experiment::Limits;
use crate::pacing::Identity;
use crate::results::files::tables;
use crate::scenario::input::{Inventory, Room, with_file};
use crate::scenario::{grouped, listed};
use crate::time::Span;

/// Print each real host's stable phase and startup offset as CSV, and warn of clumps and duplicates
#[derive(Args)]
#[command(after_help = "\
Examples:
  fleetsim phases hosts.txt --controller source --source public_github --interval 1h
  fleetsim phases inventory.csv --column hostname --controller poll --source api --interval 5m")]
pub(super) struct PhasesArgs {
    /// The inventory: one name a line, a CSV with --column, Ansible's INI or YAML, or kubectl's table
    hosts: PathBuf,
    /// The controller's name, the second field of the hash
    #[arg(long, value_name = "NAME")]
    controller: String,
    /// The source's identity, the third field of the hash
    #[arg(long, value_name = "NAME")]
    source: String,
    /// The time between one host's ticks
    #[arg(long, value_name = "DURATION")]
    interval: Span,
    /// The startup spread
    #[arg(long, value_name = "DURATION", default_value = "15m")]
    spread: Span,
    /// The CSV's column of names
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
}

impl PhasesArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let room = Room::new(Limits::default().bytes, 0);
        let inventory = with_file(&self.hosts, |file| {
            Inventory::parse(file, self.column.as_deref(), None, &room)
        })?;
        inventory.warning().inspect(|warning| console::warn(warning));
        let names = inventory.names;
        let places = |name| {
            let identity = Identity::new(name, &self.controller, &self.source)?;
            Ok([
                identity.stable_phase(self.interval.into())?,
                identity.startup_offset(self.spread.into()),
            ]
            .map(Span::from))
        };
        let places: Vec<[Span; 2]> = names
            .iter()
            .map(places)
            .collect::<Result<_, crate::pacing::Error>>()
            .map_err(|error| error.to_string())?;
        console::stream(|out| {
            let mut sheet = tables::sheet(out);
            sheet
                .write_record(["instance", "phase_ns", "startup_offset_ns"])
                .map_err(tables::io_error)?;
            let mut rows = names.iter().map(tables::text).zip(&places);
            rows.try_for_each(|row| sheet.serialize(row)).map_err(tables::io_error)?;
            sheet.flush()
        })?;
        let mut seen = HashSet::new();
        let (distinct, repeats): (Vec<_>, Vec<_>) =
            names.iter().zip(&places).partition(|(name, _)| seen.insert(*name));
        if !repeats.is_empty() {
            let repeated: indexmap::IndexSet<&str> =
                repeats.iter().map(|(name, _)| *name).collect();
            console::warn(&format!(
                "duplicate names share one phase, and so collide at every tick: {}",
                listed(repeated)
            ));
        }
        for (column, what, period) in
            [(0, "phases", self.interval), (1, "startup offsets", self.spread)]
        {
            if let Some(clump) =
                worst_clump(distinct.iter().map(|(_, places)| places[column]).collect(), period)
            {
                let (count, from) =
                    (grouped(clump.count as u64), clump.from.floor_to(Span::millis(1)));
                console::warn(&format!(
                    "a clump: {count} {what} fall within {} from {from}, where an even spread gives {:.2}",
                    clump.width, clump.expected
                ));
            }
        }
        Ok(ExitStatus::Passed)
    }
}

//! `fleetsim explain`

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::options::{Changes, Resources, chosen_variants};
use super::story::{Story, Who};
use super::{CliError, ExitStatus, console};
use crate::experiment::Runner;
use crate::ids::{FleetId, Id};
use crate::results::{Shard, ShownReplication};
use crate::scenario::{BASELINE, Error, Variant, quoted};
use crate::sim::Happening;

/// Tell one instance's story: each tick, request, reply and wait, with the rule that set it
#[derive(Args)]
#[command(group = ArgGroup::new("whom").required(true), after_help = "\
Examples:
  fleetsim explain fleet.toml --worst
  fleetsim explain fleet.toml --instance web-042 --only no-spread")]
pub(super) struct ExplainArgs {
    /// The scenario
    file: PathBuf,
    /// The instance, by a name from instances.csv or the inventory
    #[arg(long, group = "whom", value_name = "NAME", allow_hyphen_values = true)]
    instance: Option<String>,
    /// The instance that was refused most, or else that went longest without a success
    #[arg(long, group = "whom")]
    worst: bool,
    /// The variant
    #[arg(long, value_name = "NAME", default_value = BASELINE)]
    only: String,
    /// The replication, or `worst`
    #[arg(long, value_name = "N", default_value = "1")]
    show_replication: ShownReplication,
    /// Print JSON in place of the text
    #[arg(long)]
    json: bool,
    /// Print only the story, with no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    resources: Resources,
}

impl ExplainArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        self.resources.with_runner(self.quiet, |runner, bar| {
            let mut variants = chosen_variants(
                &self.changes.load(&self.file, runner)?,
                std::slice::from_ref(&self.only),
            )?;
            if variants.len() > 2 {
                return Err("--only: a story is of one variant".to_owned().into());
            }
            let variant = variants.split_off(variants.len() - 1);
            runner.admit(&variant, Some(self.show_replication))?;
            let replication = match self.show_replication {
                ShownReplication::Number(number) => number,
                ShownReplication::Worst => {
                    runner.run(&variant, None, Shard::WHOLE)?[0].worst_replication().unwrap_or(1)
                }
            };
            let variant = &variant[0];
            let (fleet, instance) = self.find(runner, variant, replication)?;
            let who = Who { variant, replication, fleet, instance };
            bar.clear();
            let mut simulated = Ok(());
            console::stream(|out| {
                let (mut story, mut told) = (Story::new(who, self.json, out), Ok(()));
                simulated = runner.trace(variant, replication, &mut |note| {
                    told = story.tell(note);
                    told.is_ok()
                });
                told.and_then(|()| story.end())
            })?;
            simulated?;
            Ok(ExitStatus::Passed)
        })
    }

    /// Its fleet, and its place in that. Of clones, it is the first.
    fn find(
        &self,
        runner: &Runner<'_>,
        variant: &Variant,
        replication: u32,
    ) -> Result<(FleetId, u32), Error> {
        let Some(name) = &self.instance else {
            let callers = runner
                .detail(variant, replication)?
                .callers
                .into_iter()
                .zip(&variant.plan.controllers);
            let worst = callers.filter_map(|(caller, controller)| {
                Some((caller.worst_instances.into_iter().next()?, controller.fleet))
            });
            let worst = worst.rev().max_by(|(a, _), (b, _)| {
                a.refused.cmp(&b.refused).then(a.staleness_s.total_cmp(&b.staleness_s))
            });
            return Ok(worst.map_or((FleetId::new(0), 0), |(row, fleet)| (fleet, row.number - 1)));
        };
        let (mut found, mut example) = (None, None);
        runner.trace(variant, replication, &mut |note| {
            if let (Happening::Boots { .. } | Happening::Runs, Some(id)) =
                (note.what, note.controller)
            {
                let fleet = variant.plan.controllers[id].fleet;
                example.get_or_insert_with(|| quoted(note.name));
                found = (note.name == name.trim()).then_some((fleet, note.instance));
            }
            found.is_none()
        })?;
        let fix = format!(
            "names look like {}; instances.csv lists some, and --worst needs none",
            example.unwrap_or_default()
        );
        found.ok_or_else(|| {
            Error::new(format!("replication {replication} has no instance {}", quoted(name)))
                .help(fix)
        })
    }
}

//! `fleetsim validate`

use std::path::PathBuf;

use clap::Args;

use super::options::{Changes, Resources, chosen_variants};
use super::{CliError, ExitStatus, console};
use crate::experiment::{self, limits::size};
use crate::results::ShownReplication;
use crate::scenario::{Variant, export, grouped, input_bytes};
use crate::sim;

/// Print a scenario with every default and preset filled in, and the work that it implies
#[derive(Args)]
#[command(after_help = "\
Examples:
  fleetsim validate fleet.toml
  fleetsim validate fleet.toml --set controller.poll.preset=grpc")]
pub(super) struct ValidateArgs {
    /// The scenario
    file: PathBuf,
    /// Look only at these variants beside the baseline
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Print JSON in place of TOML
    #[arg(long)]
    json: bool,
    /// Print only mistakes and warnings
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    resources: Resources,
}

impl ValidateArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let variants = self.resources.with_runner(true, |runner, _| {
            let variants = chosen_variants(&self.changes.load(&self.file, runner)?, &self.only)?;
            runner.admit(&variants, Some(ShownReplication::Number(1)))?;
            Ok(variants)
        })?;
        if !self.quiet {
            console::tell_inputs(&variants);
        }
        let warnings = experiment::warnings(&variants);
        warnings.iter().for_each(|warning| console::warn(warning));
        if self.json {
            let variants: Vec<_> = variants.iter().map(as_json).collect();
            console::print(&format!(
                "{:#}\n",
                serde_json::json!({ "warnings": warnings, "variants": variants })
            ))?;
        } else if !self.quiet {
            let work: String = variants.iter().map(work_in_words).collect();
            console::print(&format!(
                "{}\n# The work of one run, before refusals add their retries:\n{work}",
                export::as_written(&variants)
            ))?;
        }
        Ok(ExitStatus::Passed)
    }
}

/// Of one run, with the inventories and logs that it reads.
fn bytes(variant: &Variant) -> u64 {
    sim::footprint(&variant.plan, true).saturating_add(input_bytes(std::slice::from_ref(variant)))
}

fn work_in_words(variant: &Variant) -> String {
    let (plan, work) = (&variant.plan, variant.plan.work());
    format!(
        "#   {}: {} instance{}, about {} requests and {} of memory; it runs {}×\n",
        variant.name,
        grouped(work.instances),
        if work.instances == 1 { "" } else { "s" },
        grouped(work.requests.round() as u64),
        size(bytes(variant)),
        grouped(plan.replications.into()),
    )
}

fn as_json(variant: &Variant) -> serde_json::Value {
    let work = variant.plan.work();
    serde_json::json!({
        "name": variant.name,
        "scenario": variant.written,
        "instances": work.instances,
        "requests": work.requests.round() as u64,
        "bytes": bytes(variant),
        "metrics": variant.metrics,
    })
}

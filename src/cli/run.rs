//! `fleetsim run`

use std::path::{Path, PathBuf};

use clap::Args;

use super::common::Common;
use super::fit::Layout;
use super::options::chosen_variants;
use super::{CliError, ExitStatus};
use crate::fit;
use crate::results::Shard;

/// Run a scenario's baseline and variants, and write tables, charts and a report
#[derive(Args)]
#[command(mut_group("Layout", |group| group.requires("against")), after_help = "\
Examples:
  fleetsim run fleet.toml
  fleetsim run fleet.toml --set size=50000 --only no-spread -o output/large
  fleetsim run fleet.toml --check 'peak_rps <= 40' --no-charts --json
  fleetsim run fleet.toml --against access.log")]
pub(super) struct RunArgs {
    /// The scenario
    file: PathBuf,
    /// Run only these variants beside the baseline
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Run only the Kth of N parts, for `merge` to join
    #[arg(long, value_name = "K/N", conflicts_with = "trace")]
    shard: Option<Shard>,
    /// Set the baseline beside the log of its server. The exit status is 1 if they disagree
    #[arg(long, value_name = "[SOURCE=]LOG", conflicts_with = "shard")]
    against: Option<String>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    layout: Layout,
}

impl RunArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { file, only, shard, against, common, layout } = self;
        common.resources.with_runner(common.output.quiet, |runner, bar| {
            let variants = chosen_variants(&common.changes.load(&file, runner)?, &only)?;
            let compare = |given: &String| {
                runner.admit(&variants, None)?;
                let named = given.split_once('=').filter(|_| !Path::new(given).exists());
                let (source, log) =
                    named.map_or((None, given.as_str()), |(source, log)| (Some(source), log));
                layout.with_log(Path::new(log), (runner, common.output.quiet), |input| {
                    fit::against(runner, &variants[0], source, input)
                })
            };
            let agreement = against.as_ref().map(compare).transpose()?;
            common.simulate(runner, bar, &file, &variants, shard, |results| {
                (results.command, results.agreement) = (common.command("run", &[]), agreement)
            })
        })
    }
}

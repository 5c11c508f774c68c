//! `fleetsim merge`

use std::path::PathBuf;

use clap::Args;

use super::output::{self, Output};
use super::{CliError, ExitStatus, console};
use crate::results::files::folder;
use crate::results::files::stored::Stored;

/// Join the output of --shard runs into the results of the whole experiment
#[derive(Args)]
#[command(mut_arg("out", |out| out.required(true).help("The folder for the results")), after_help = "\
Example:
  fleetsim run fleet.toml --shard 1/2 -o shards/1
  fleetsim run fleet.toml --shard 2/2 -o shards/2
  fleetsim merge shards/1 shards/2 -o output/fleet")]
pub(super) struct MergeArgs {
    /// The output folder of each shard, in any order
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl MergeArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let shards =
            self.dirs.iter().map(|dir| Ok((dir.display().to_string(), output::read(dir)?)));
        let whole = Stored::merge(shards.collect::<Result<_, CliError>>()?)?;
        let (first, dir) = (&self.dirs[0], self.output.out.clone().unwrap_or_default());
        let folder = self.output.open(&dir, &whole.results)?;
        for input in &whole.inputs {
            let content = folder::read(first, input)?;
            for other in &self.dirs[1..] {
                if folder::read(other, input)? != content {
                    let (first, other) = (first.display(), other.display());
                    return Err(format!("{first} and {other} are not shards of one experiment: they differ in {input}").into());
                }
            }
            folder.write(input, |out| out.write_all(&content))?;
        }
        whole.results.warnings.iter().for_each(|warning| console::warn(warning));
        self.output.deliver(&dir, folder, &whole)
    }
}

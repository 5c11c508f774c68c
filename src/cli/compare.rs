//! `fleetsim compare`

use std::path::{Path, PathBuf};

use clap::Args;

use super::common::Common;
use super::options::chosen_variants;
use super::{CliError, ExitStatus};
use crate::experiment::grid::Grid;
use crate::results::{ResultSet, Shard};
use crate::scenario::{BASELINE, Error, Setting};

/// Run several files, or a grid of values, against the first as baseline
#[derive(Args)]
#[command(after_help = "\
Examples:
  fleetsim compare today.toml proposed.toml
  fleetsim compare fleet.toml --vary backoff=decorrelated,exponential,fixed
  fleetsim compare fleet.toml --vary startup_spread=1m..15m:8 --vary size=5000,10000")]
pub(super) struct CompareArgs {
    /// The scenarios. Of each, the baseline is run; a lone file without --vary runs its variants
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Try each value of a list A,B,C, or STEPS even values of a range LO..HI:STEPS
    #[arg(long, value_name = "PATH=VALUES", value_parser = |text: &str| Setting::parse("--vary", text))]
    vary: Vec<Setting>,
    /// Run only the Kth of N parts, for `merge` to join
    #[arg(long, value_name = "K/N", conflicts_with = "trace")]
    shard: Option<Shard>,
    #[command(flatten)]
    common: Common,
}

impl CompareArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { files, vary, shard, common } = self;
        common.resources.with_runner(common.output.quiet, |runner, bar| {
            let documents = files.iter().map(|file| common.changes.load(file, runner));
            let documents: Vec<_> = names(&files)
                .into_iter()
                .zip(documents.collect::<Result<Vec<_>, Error>>()?)
                .collect();
            let mut command = common.command("run", &[]);
            if let ([(_, document)], []) = (&documents[..], &vary[..]) {
                let variants = chosen_variants(document, &[])?;
                return common.simulate(runner, bar, &files[0], &variants, shard, |results| {
                    results.command = command
                });
            }
            let grid = Grid::new(&documents, &vary, runner.limits)?;
            if matches!(&documents[..], [(_, document)] if grid.repeats_from_export(document)) {
                let flags = vary.iter().flat_map(|setting| {
                    ["--vary".to_owned(), format!("{}={}", setting.path, setting.value)]
                });
                command = common.command("compare", &flags.collect::<Vec<_>>());
            }
            let Grid { axes, variants, points } = grid;
            common.simulate(runner, bar, &files[0], &variants, shard, |results: &mut ResultSet| {
                (results.axes, results.command) = (axes, command);
                for (variant, (name, point)) in results.variants.iter_mut().zip(points) {
                    (variant.name, variant.point) = (name, point);
                }
            })
        })
    }
}

/// The stem of each file, with a number if that alone would not tell it from the others.
fn names(files: &[PathBuf]) -> Vec<String> {
    let stem = |file: &Path| {
        file.file_stem().unwrap_or_default().to_string_lossy().replace(char::is_control, " ")
    };
    let mut names: Vec<String> = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let is_free = |name: &String| {
            !names.contains(name) && (index == 0 || name != BASELINE) && !name.trim().is_empty()
        };
        let numbered = (index + 1..).map(|number| format!("{}-{number}", stem(file)));
        names.extend([stem(file)].into_iter().chain(numbered).find(is_free));
    }
    names
}

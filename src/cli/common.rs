//! The flags and the steps of every command that simulates and writes an output folder.

use std::path::Path;

use clap::Args;

use super::console::{self, Bar};
use super::options::{Changes, Resources};
use super::output::Output;
use super::{CliError, ExitStatus, trace};
use crate::experiment::{self, Runner, empty_results};
use crate::results::files::folder::Folder;
use crate::results::files::stored::Stored;
use crate::results::files::tables::QUEUE_SERIES;
use crate::results::{ResultSet, Shard, ShownReplication};
use crate::scenario::{Variant, export};

#[derive(Args)]
pub(super) struct Common {
    #[command(flatten)]
    pub(super) changes: Changes,
    #[command(flatten)]
    pub(super) output: Output,
    /// The replication that is drawn and traced, or `worst` for each variant's worst
    #[arg(long, value_name = "N", default_value = "1")]
    pub(super) show_replication: ShownReplication,
    /// Write trace.csv, with a row for each arrival
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    pub(super) resources: Resources,
}

// For a command that always shows its first replication, and has no trace.
#[derive(Args)]
pub(super) struct Basics {
    #[command(flatten)]
    pub(super) changes: Changes,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) resources: Resources,
}

impl From<Basics> for Common {
    fn from(Basics { changes, output, resources }: Basics) -> Self {
        let show_replication = ShownReplication::Number(1);
        Self { changes, output, show_replication, trace: false, resources }
    }
}

impl Common {
    /// Runs the variants and delivers their results, once `describe` has had its say.
    pub(super) fn simulate(
        &self,
        runner: &Runner<'_>,
        bar: &Bar,
        file: &Path,
        variants: &[Variant],
        shard: Option<Shard>,
        describe: impl FnOnce(&mut ResultSet),
    ) -> Result<ExitStatus, CliError> {
        let shown = Some(self.show_replication);
        runner.admit(variants, shown)?;
        self.tell_inputs(variants);
        experiment::warnings(variants).iter().for_each(|warning| console::warn(warning));
        let dir = self.output.dir(file);
        let mut results =
            experiment::results(variants, variants.iter().map(empty_results).collect());
        describe(&mut results);
        let folder = self.open(&dir, &results)?;
        let copies = export::copies(variants);
        let queued = variants.iter().any(|variant| !variant.plan.queues.is_empty());
        let files = copies.values().map(String::as_str).chain(queued.then_some(QUEUE_SERIES));
        folder.reserve(&files.collect::<Vec<_>>())?;
        let found = runner.run(variants, shown, shard.unwrap_or(Shard::WHOLE))?;
        for (variant, found) in results.variants.iter_mut().zip(found) {
            (variant.replications, variant.detail) = (found.replications, found.detail);
        }
        let stored = self.store(runner, &folder, variants, results, shard)?;
        bar.clear();
        self.output.deliver(&dir, folder, &stored)
    }

    pub(super) fn tell_inputs(&self, variants: &[Variant]) {
        if !self.output.quiet {
            console::tell_inputs(variants);
        }
    }

    pub(super) fn open(&self, dir: &Path, planned: &ResultSet) -> Result<Folder, CliError> {
        let folder = self.output.open(dir, planned)?;
        folder.reserve(if self.trace { &[trace::FILE] } else { &[] })?;
        Ok(folder)
    }

    /// Stages what needs the variants themselves: the copies of their input files, and the trace.
    pub(super) fn store(
        &self,
        runner: &Runner<'_>,
        folder: &Folder,
        variants: &[Variant],
        results: ResultSet,
        shard: Option<Shard>,
    ) -> Result<Stored, CliError> {
        let copies = export::copies(variants);
        copies.iter().try_for_each(|(original, copy)| folder.copy(copy, original))?;
        if self.trace {
            trace::write(runner, folder, variants, &results)?;
        }
        Ok(Stored::new(results, self.show_replication, shard, copies.into_values().collect()))
    }

    /// What gives the same results from inside the output folder.
    pub(super) fn command(&self, name: &str, arguments: &[String]) -> String {
        let shown =
            Some(self.show_replication).filter(|shown| *shown != ShownReplication::Number(1));
        let shown = shown
            .into_iter()
            .flat_map(|shown| ["--show-replication".to_owned(), shown.to_string()]);
        // The shell needs no quotes round `=`, though the library would add them.
        let is_plain =
            |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "=.,:/%_-".contains(c));
        let quoted = |word: String| {
            if is_plain(&word) {
                word
            } else {
                shlex::try_quote(&word).unwrap_or_default().into_owned()
            }
        };
        let words = arguments.iter().cloned().chain(shown).map(|word| format!(" {}", quoted(word)));
        format!("fleetsim {name} scenario.toml{}", words.collect::<String>())
    }
}

//! `fleetsim fit`, and the log that it shares with `run --against`.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;

use super::common::{Basics, Common};
use super::options::{Changes, Resources};
use super::output::Output;
use super::{CliError, ExitStatus, console};
use crate::experiment::Runner;
use crate::fit::{self, Input};
use crate::scenario::input::{Columns, DateOrder, Replay, Room, with_file};

/// Make a model of the server that wrote a log, and say how well it explains that log
#[derive(Args)]
#[command(mut_arg("out", |out| out.help("The folder for the results [default: output/<log's stem>]")), after_help = "\
The model is fitted.toml, in the output folder. If the fit is poor, the exit status is 1.

Examples:
  fleetsim fit access.log.gz
  fleetsim fit requests.csv --time-column start --instance-column client -o output/model")]
pub(super) struct FitArgs {
    /// The log: nginx, Apache, HAProxy, Envoy, Caddy, ALB, k6 or a CSV. It may be gzipped
    log: PathBuf,
    /// Use other random draws
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<i64>,
    /// Run the model so many times
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    replications: Option<u32>,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Args)]
#[command(next_help_heading = "Log")]
pub(super) struct Layout {
    /// The column of arrival times, in a CSV or JSON [default: time]
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column of clients
    #[arg(long, value_name = "NAME")]
    instance_column: Option<String>,
    /// How the log writes a date such as 03/04/2026
    #[arg(long, value_name = "ORDER", value_parser = PossibleValuesParser::new(DateOrder::NAMES))]
    date_order: Option<String>,
}

impl Layout {
    /// Reads a log for `work`, and says what it held.
    pub(super) fn with_log<T>(
        &self,
        file: &Path,
        (runner, quiet): (&Runner<'_>, bool),
        work: impl FnOnce(Input<'_>) -> Result<T, crate::scenario::Error>,
    ) -> Result<T, CliError> {
        let columns = Columns {
            time: self.time_column.as_deref().unwrap_or(Columns::USUAL.time),
            instance: self.instance_column.as_deref(),
            cost: None,
            date_order: self.date_order.as_deref().and_then(DateOrder::named),
        };
        // A fit keeps several times as much of each row as a replay does.
        let rows = with_file(file, |bytes| {
            Replay::parse(bytes, columns, &Room::new(runner.limits.bytes / 6, 0))
        })
        .map_err(as_flags)?;
        if !quiet {
            console::note(&console::plain(&format!(
                "read {} as {}",
                file.display(),
                rows.in_words()
            )));
        }
        Ok(work(Input { file, columns, rows: &rows })?)
    }
}

/// A reader's message names the keys of a scenario.
fn as_flags(message: String) -> String {
    let keys = ["time_column", "instance_column", "date_order"];
    keys.iter().fold(message, |message, key| {
        message.replace(&format!("`{key}`"), &format!("--{}", key.replace('_', "-")))
    })
}

impl FitArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { log, seed, replications, layout, output, resources } = self;
        let head = [("seed", seed), ("replications", replications.map(i64::from))];
        let head: String = head
            .iter()
            .filter_map(|(key, value)| Some(format!("{key} = {}\n", (*value)?)))
            .collect();
        let common = Common::from(Basics { changes: Changes::default(), output, resources });
        common.resources.with_runner(common.output.quiet, |runner, bar| {
            let (mut variant, agreement) =
                layout.with_log(&log, (runner, common.output.quiet), |input| {
                    fit::fit(runner, input, &head)
                })?;
            // The fit has said what it read, and its remarks stand in for these.
            (variant.digests, variant.warnings) = Default::default();
            common.simulate(runner, bar, &log, &[variant], None, |results| {
                (results.command, results.agreement) =
                    (common.command("run", &[]), Some(agreement));
            })
        })
    }
}

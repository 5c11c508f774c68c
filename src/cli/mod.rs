//! The command line: arguments, progress and exit status. Each command has a file.

mod clumps;
mod common;
mod compare;
mod console;
#[cfg(feature = "drive")]
mod drive;
mod explain;
#[cfg(feature = "explore")]
mod explore;
mod failure;
mod fit;
mod interrupt;
mod merge;
mod new;
mod options;
mod output;
mod phases;
mod plot;
mod run;
mod story;
mod stress;
mod trace;
mod tune;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use failure::{CliError, ExitStatus};

/// Simulates a fleet of paced clients against rate-limited sources, before it ships.
#[derive(Parser)]
#[command(
    name = "fleetsim",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  fleetsim new cold-start > fleet.toml
  fleetsim run fleet.toml
  fleetsim compare fleet.toml --vary startup_spread=1m,5m,15m
  fleetsim tune fleet.toml --smallest startup_spread=0s..30m
  fleetsim stress fleet.toml

Exit status: 0; 1 if a check failed; 2 for bad input or a limit passed; 3 for anything else."
)]
enum Command {
    Run(run::RunArgs),
    Compare(compare::CompareArgs),
    Tune(tune::TuneArgs),
    Stress(stress::StressArgs),
    Fit(fit::FitArgs),
    #[cfg(feature = "drive")]
    Drive(drive::DriveArgs),
    #[cfg(feature = "explore")]
    Explore(explore::ExploreArgs),
    Plot(plot::PlotArgs),
    Validate(validate::ValidateArgs),
    Explain(explain::ExplainArgs),
    Phases(phases::PhasesArgs),
    New(new::NewArgs),
    Merge(merge::MergeArgs),
    /// Print the JSON Schema of scenario files, for editors
    #[command(after_help = "Example:\n  fleetsim schema > fleetsim.schema.json")]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(fleetsim completions bash)")]
    Completions {
        /// The shell to complete for
        shell: Shell,
    },
}

impl Command {
    fn execute(self) -> Result<ExitStatus, CliError> {
        match self {
            Self::Run(command) => command.execute(),
            Self::Compare(command) => command.execute(),
            Self::Tune(command) => command.execute(),
            Self::Stress(command) => command.execute(),
            Self::Fit(command) => command.execute(),
            #[cfg(feature = "drive")]
            Self::Drive(command) => command.execute(),
            #[cfg(feature = "explore")]
            Self::Explore(command) => command.execute(),
            Self::Plot(command) => command.execute(),
            Self::Validate(command) => command.execute(),
            Self::Explain(command) => command.execute(),
            Self::Phases(command) => command.execute(),
            Self::New(command) => command.execute(),
            Self::Merge(command) => command.execute(),
            Self::Schema => console::print(&format!("{:#}\n", crate::scenario::schema::schema()))
                .map(|()| ExitStatus::Passed),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "fleetsim", &mut script);
                console::print(&String::from_utf8_lossy(&script)).map(|()| ExitStatus::Passed)
            }
        }
    }
}

/// The whole program. It is not part of the library's promise.
pub fn main() -> ExitCode {
    match Command::parse().execute() {
        Ok(ending) => ExitCode::from(ending as u8),
        Err(failure) => {
            console::note(&failure.message);
            ExitCode::from(failure.status)
        }
    }
}

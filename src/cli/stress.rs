//! `fleetsim stress`

use std::path::PathBuf;

use clap::Args;

use super::common::{Basics, Common};
use super::options::chosen_variants;
use super::{CliError, ExitStatus, interrupt};
use crate::experiment::Runner;
use crate::experiment::stress::{Options, Stress};
use crate::results::{Fault, ResultSet};
use crate::time::Span;

/// Find the smallest outage, hang, slowdown, surge, restart or flush that each design does not come back from
#[derive(Args)]
#[command(after_help = "\
The scenario's own events and checks are left out. Ctrl-C stops it, and keeps what was found.

Examples:
  fleetsim stress api.toml
  fleetsim stress api.toml --only baseline --fault outage,hang --survive 2m")]
pub(super) struct StressArgs {
    /// The scenario. Its baseline and each variant are a design
    file: PathBuf,
    /// Try only these faults
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    fault: Vec<Fault>,
    /// Try no fault that lasts longer [default: 10m, or less if the search would be slow]
    #[arg(long, value_name = "DURATION", value_parser = parse_length)]
    longest: Option<Span>,
    /// The exit status is 1 unless the baseline comes back from every fault of this length
    #[arg(long, value_name = "DURATION", value_parser = parse_length)]
    survive: Option<Span>,
    /// When each fault strikes [default: once the design is steady]
    #[arg(long, value_name = "TIME", value_parser = parse_length)]
    at: Option<Span>,
    /// Stress only these variants beside the baseline
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    #[command(flatten)]
    basics: Basics,
}

fn parse_length(text: &str) -> Result<Span, String> {
    let is_fit = |length: &Span| (Span::millis(10)..=Span::secs(365 * 86_400)).contains(length);
    Some(text.parse()?).filter(is_fit).ok_or("expected a duration from 10ms to 365d".into())
}

impl StressArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { file, fault, longest, survive, at, only, basics } = self;
        let common = Common::from(basics);
        if !common.changes.checks().is_empty() {
            return Err("--check: stress asks only whether a design comes back; use --survive"
                .to_owned()
                .into());
        }
        let options = Options { faults: fault, longest, required: survive, at };
        common.resources.with_runner(common.output.quiet, |runner, bar| {
            let document = common.changes.load(&file, runner)?;
            let variants = chosen_variants(&document, &only)?;
            let searcher = Runner { interrupted: interrupt::flag(), ..*runner };
            let stress = Stress::new(&searcher, &document, &variants, &options)?;
            common.tell_inputs(&variants);
            let dir = common.output.dir(&file);
            let folder = common.open(&dir, &ResultSet::default())?;
            folder.reserve(&["comparison.csv", "stress.csv"])?;
            interrupt::watch();
            let (results, breaks) = stress.run()?;
            for (name, text) in &breaks {
                folder.write(name, |out| out.write_all(text.as_bytes()))?;
            }
            let results =
                ResultSet { command: common.command("stress", &arguments(&options)), ..results };
            let stored = common.store(runner, &folder, &variants, results, None)?;
            bar.clear();
            let ending = common.output.deliver(&dir, folder, &stored)?;
            common.output.tell_if_quiet(&stored.results).map(|()| ending)
        })
    }
}

fn arguments(Options { faults, longest, required, at }: &Options) -> Vec<String> {
    let times = [("longest", *longest), ("survive", *required), ("at", *at)];
    let times = times.into_iter().filter_map(|(flag, time)| Some(format!("--{flag}={}", time?)));
    faults.iter().map(|fault| format!("--fault={}", fault.name())).chain(times).collect()
}

//! `fleetsim tune`

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::run::Common;
use super::{CliError, ExitStatus, console};
use crate::experiment::search::Tuner;
use crate::results::{Goal, ResultSet, Search, Trial};
use crate::scenario::Setting;

/// Find the smallest or largest value from which the checks hold, and what it costs in delay
#[derive(Args)]
#[command(group = ArgGroup::new("goal").required(true), after_help = "\
The last line is PATH=VALUE, ready for --set. If there is no such value, the exit status is 1.

Examples:
  fleetsim tune fleet.toml --smallest startup_spread=0s..30m
  fleetsim tune fleet.toml --largest size=1000..100000 --check 'refused == 0'")]
pub(super) struct TuneArgs {
    /// The scenario. Its baseline is tuned, against its checks
    file: PathBuf,
    /// Find the value from which on every larger one is safe
    #[arg(long, group = "goal", value_name = "PATH=LO..HI", value_parser = |text: &str| Setting::parse("--smallest", text))]
    smallest: Option<Setting>,
    /// Find the value up to which every smaller one is safe
    #[arg(long, group = "goal", value_name = "PATH=LO..HI", value_parser = |text: &str| Setting::parse("--largest", text))]
    largest: Option<Setting>,
    #[command(flatten)]
    common: Common,
}

impl TuneArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { file, smallest, largest, common } = self;
        let goal = if smallest.is_some() { Goal::Smallest } else { Goal::Largest };
        let setting = smallest.or(largest).ok_or("give --smallest or --largest".to_owned())?;
        common.resources.with_runner(common.output.quiet, |runner, bar| {
            let document = common.changes.load(&file, runner)?;
            let tuner = Tuner::new(runner, &document, goal, &setting, common.show_replication)?;
            let command = match tuner.arguments() {
                Some(arguments) => common.command("tune", &arguments),
                None => common.command("run", &[]),
            };
            let dir = common.output.dir(&file);
            let folder = common.open(&dir, &ResultSet::default())?;
            folder.reserve(&["checks.csv", "comparison.csv", "tune.csv"])?;
            let (mut results, variants) = tuner.run()?;
            results.command = command;
            let stored = common.store(runner, &folder, &variants, results, None)?;
            bar.clear();
            common.tell_inputs(&variants);
            stored.results.warnings.iter().for_each(|warning| console::warn(warning));
            let ending = common.output.deliver(&dir, folder, &stored)?;
            let Some(search) = &stored.results.search else { return Ok(ending) };
            match search.answer() {
                Some(_) if common.output.json => {}
                Some(answer) => console::print(&format!("{}={}\n", setting.path, answer.label))?,
                None => console::note(&console::plain(&why_none(search))),
            }
            Ok(ending)
        })
    }
}

/// Where the checks held, or how the end that should be safest fared, and what to try next.
fn why_none(search: &Search) -> String {
    let Search { path, range, .. } = search;
    if let Some(window) = search.window() {
        let (held, advice) = (window.in_words(), window.advice());
        return format!("{path} has no answer in {range}, but the checks held {held}. {advice}");
    }
    let mut text = format!("no value of {path} in {range} was confirmed to be safe");
    if let Some(Trial { label, held, of, .. }) = search.boldest_first().pop() {
        text += &format!(": at {label} the checks held in {held} of {of} replications");
    }
    text + match search.trials.iter().any(|trial| trial.is_undecided) {
        true => ". The run ends too soon to judge some values: set a longer duration.",
        false => ". Widen the range, or tune another setting.",
    }
}

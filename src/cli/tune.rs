//! `fleetsim tune`

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::common::Common;
use super::options::variant_names;
use super::{CliError, ExitStatus, console, interrupt};
use crate::experiment::Runner;
use crate::experiment::tune::{Question, Tuning};
use crate::results::{Aim, Goal, Optimum, ResultSet, Search, Trial};
use crate::scenario::Setting;

/// Find the settings that are best for a metric, or the smallest or largest value that is safe
#[derive(Args)]
#[command(
    group = ArgGroup::new("goal").required(true),
    override_usage = "\
fleetsim tune <FILE> --smallest|--largest <PATH=LO..HI> [OPTIONS]
       fleetsim tune <FILE> --minimize|--maximize <METRIC> --vary <PATH=VALUES>... [OPTIONS]",
    group = ArgGroup::new("aim").requires("vary"),
    after_help = "\
For one design, the last line is PATH=VALUE for each setting. If there is no answer, the exit status is 1.
Ctrl-C stops it, and keeps what was tried.

Examples:
  fleetsim tune fleet.toml --smallest startup_spread=0s..30m
  fleetsim tune fleet.toml --largest size=1000..100000 --check 'refused == 0'
  fleetsim tune fleet.toml --smallest startup_spread=0s..1h --for size=1000,5000,20000
  fleetsim tune api.toml --minimize latency_p99_s --vary timeout=200ms..5s --vary max_retries=0..5"
)]
pub(super) struct TuneArgs {
    /// The scenario. Its baseline is tuned, against its checks
    file: PathBuf,
    /// Find the value from which on every larger one is safe
    #[arg(long, group = "goal", value_name = "PATH=LO..HI", value_parser = |text: &str| Setting::parse("--smallest", text))]
    smallest: Option<Setting>,
    /// Find the value up to which every smaller one is safe
    #[arg(long, group = "goal", value_name = "PATH=LO..HI", value_parser = |text: &str| Setting::parse("--largest", text))]
    largest: Option<Setting>,
    /// Find the values of --vary that make this metric lowest while the checks hold
    #[arg(long, groups = ["goal", "aim"], value_name = "METRIC")]
    minimize: Option<String>,
    /// The same, for the highest
    #[arg(long, groups = ["goal", "aim"], value_name = "METRIC")]
    maximize: Option<String>,
    /// A setting that may vary, over a range LO..HI or a list A,B,C. Give up to six
    #[arg(long, requires = "aim", value_name = "PATH=VALUES", value_parser = |text: &str| Setting::parse("--vary", text))]
    vary: Vec<Setting>,
    /// Tune each of these variants in place of the baseline, which may be among them
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Find an answer for each of these values
    #[arg(long = "for", value_name = "PATH=A,B,C", value_parser = |text: &str| Setting::parse("--for", text))]
    across: Option<Setting>,
    #[command(flatten)]
    common: Common,
}

impl TuneArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { file, smallest, largest, minimize, maximize, vary, only, across, common } = self;
        let question = match (smallest, largest, minimize, maximize) {
            (Some(setting), ..) => Question::Edge(Goal::Smallest, setting),
            (_, Some(setting), ..) => Question::Edge(Goal::Largest, setting),
            (.., Some(metric), _) => Question::Best(Aim::Minimize, metric, vary),
            (.., metric) => Question::Best(Aim::Maximize, metric.unwrap_or_default(), vary),
        };
        common.resources.with_runner(common.output.quiet, |runner, bar| {
            let document = common.changes.load(&file, runner)?;
            let cases = (&variant_names(&document, &only)?[..], across.as_ref());
            let searcher = Runner { interrupted: interrupt::flag(), ..*runner };
            let tuning =
                Tuning::new(&searcher, &document, &question, cases, common.show_replication)?;
            let command = match tuning.arguments() {
                Some(arguments) => common.command("tune", &arguments),
                None => common.command("run", &[]),
            };
            let dir = common.output.dir(&file);
            let folder = common.open(&dir, &ResultSet::default())?;
            let own =
                if cases.0.len() > 1 || across.is_some() { "answers.csv" } else { "tune.csv" };
            folder.reserve(&["checks.csv", "comparison.csv", own])?;
            interrupt::watch();
            let (results, variants) = tuning.run()?;
            let stored =
                common.store(runner, &folder, &variants, ResultSet { command, ..results }, None)?;
            bar.clear();
            common.tell_inputs(&variants);
            stored.results.warnings.iter().for_each(|warning| console::warn(warning));
            let ending = common.output.deliver(&dir, folder, &stored)?;
            let ResultSet { search, optimum, .. } = &stored.results;
            let edge = search
                .as_ref()
                .and_then(|own| Some(format!("{}={}", own.path, own.answer()?.label)));
            match (
                edge.or_else(|| Some(optimum.as_ref().and_then(Optimum::answer)?.label.clone())),
                search,
            ) {
                (Some(_), _) if common.output.json => {}
                (Some(answer), _) => console::print(&(answer + "\n"))?,
                (None, Some(search)) => console::note(&console::plain(&why_none(search))),
                (None, None) => common.output.tell_if_quiet(&stored.results)?,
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

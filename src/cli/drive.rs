//! `fleetsim drive`

use std::path::PathBuf;

use clap::Args;

use super::common::{Basics, Common};
use super::console::{self, Bar};
use super::{CliError, ExitStatus, interrupt};
use crate::drive::{self, Endpoint, Forecast, Session, Stop, Template};
use crate::experiment::{self, Runner, empty_results};
use crate::ids::SourceId;
use crate::results::{ResultSet, Shard, ShownReplication};
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, export, grouped};
use crate::time::{Span, Time};

/// Send a scenario's requests to a real server, and set what happens beside the simulation
#[derive(Args)]
#[command(after_help = "\
{instance} and {key} may stand in the URL's path and query, in headers and in the body.
Ctrl-C stops it, and keeps what was measured.

Examples:
  fleetsim drive fleet.toml --to api=http://127.0.0.1:8080/item
  fleetsim drive fleet.toml --to api=https://staging.example/v1 --header 'X-Client: {instance}' --yes")]
pub(super) struct DriveArgs {
    /// The scenario. Its baseline is driven, for its whole `duration`
    file: PathBuf,
    /// Where a source's requests go. Give one for each source that a controller calls
    #[arg(long, value_name = "SOURCE=URL", required = true)]
    to: Vec<String>,
    /// Send to an address that is not on this machine
    #[arg(long)]
    yes: bool,
    /// Stop before more than this is sent in a second [default: twice the expected peak]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_rps: Option<u64>,
    /// Add a header, as 'Name: value'. It is never stored
    #[arg(long, value_name = "HEADER")]
    header: Vec<String>,
    /// The HTTP method [default: GET, or POST with --body]
    #[arg(long)]
    method: Option<String>,
    /// The body of each request
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
    /// Count this status as a refusal, as 429 is
    #[arg(long, value_name = "STATUS", value_parser = clap::value_parser!(u16).range(400..600))]
    refusal: Vec<u16>,
    #[command(flatten)]
    basics: Basics,
}

const SHOWN: Option<ShownReplication> = Some(ShownReplication::Number(1));
/// A small fleet's peak doubles by chance.
const LEAST_MAX_RPS: u64 = 10;
const NOT_LOCAL: &str =
    "not every address is on this machine: if that server is yours to load, add --yes";

impl DriveArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Self { file, to, yes, max_rps, header, method, body, refusal, basics } = self;
        let template = Template::new(method.as_deref(), &header, body.as_deref())?;
        let given = to.iter().map(|text| text.parse().map_err(|why| format!("--to: {why}")));
        let given: Vec<Endpoint> = given.collect::<Result<_, String>>()?;
        let common = Common::from(basics);
        common.resources.with_runner(true, |runner, _| {
            let document = common.changes.load(&file, runner)?;
            let mut variants = [document.with(BASELINE, &[])?.for_real_servers()];
            runner.admit(&variants, SHOWN)?;
            let endpoints = drive::endpoints(&variants[0].plan, given)?;
            common.tell_inputs(&variants);
            experiment::warnings(&variants).iter().for_each(|warning| console::warn(warning));
            let forecast = Forecast::of(runner, &variants[0])?;
            let most = max_rps.unwrap_or((2 * forecast.peak).max(LEAST_MAX_RPS));
            let origins = origins(&endpoints);
            announce(&forecast, &origins, variants[0].plan.duration, most);
            if !yes && endpoints.iter().any(|(_, own)| !own.is_loopback) {
                return Err(NOT_LOCAL.to_owned().into());
            }
            let (dir, planned) = (common.output.dir(&file), vec![empty_results(&variants[0]); 2]);
            let folder = common.open(&dir, &experiment::results(&variants, planned))?;
            let copies = export::copies(&variants);
            let files = copies.values().map(String::as_str).chain(["agreement.csv"]);
            folder.reserve(&files.collect::<Vec<_>>())?;

            let session = Session::new(endpoints, (template, &refusal), most, interrupt::watch());
            let mut session =
                session.map_err(|why| CliError::other(format!("cannot set up HTTP: {why}")))?;
            let bar = Bar::labelled("driving", common.output.quiet);
            let driver = Runner { progress: &|progress| bar.advance(progress), ..*runner };
            let mut live = drive::drive(&driver, &variants[0], &forecast, &mut session)?;
            bar.clear();
            let mut summary = session.close();
            summary.warnings.iter().for_each(|warning| console::warn(warning));
            let stop = summary.stop.map(|(why, at)| (stopped(why, at, most), at));
            if let Some((stop, at)) = stop.as_ref().filter(|(_, at)| *at > Time::ZERO) {
                variants = [cut_short(&document, &variants[0], *at)?];
                let forecast = Forecast::of(runner, &variants[0])?;
                live = drive::drive(runner, &variants[0], &forecast, &mut summary.recording)?;
                let cause = stop.message.replacen("error: ", "", 1);
                summary.warnings.push(cause + "; both variants end there");
            }
            let stop = stop.map(|(stop, _)| stop);
            let Some((live, mut agreement)) = live else {
                let mut stop = stop.unwrap_or_else(|| CliError::other("the run stopped"));
                stop.message += ", and nothing was measured";
                return Err(stop);
            };

            let remark = format!("The variant live is what {origins} answered.");
            agreement.remarks.push(format!("{remark} {}", summary.remark));
            let mut found = runner.run(&variants, SHOWN, Shard::WHOLE)?;
            found.push(live);
            let mut results = ResultSet {
                agreement: Some(agreement),
                command: common.command("run", &[]),
                ..experiment::results(&variants, found)
            };
            results.warnings.extend(summary.warnings);
            let stored = common.store(runner, &folder, &variants, results, None)?;
            let status = common.output.deliver(&dir, folder, &stored)?;
            let unreached = || CliError::other(format!("no request reached {origins}"));
            stop.or(summary.is_unreached.then(unreached)).map_or(Ok(status), Err)
        })
    }
}

fn origins(endpoints: &[(SourceId, Endpoint)]) -> String {
    Vec::from_iter(endpoints.iter().map(|(_, own)| own.origin.as_str())).join(" and ")
}

/// Before anything is sent.
fn announce(forecast: &Forecast, origins: &str, duration: Span, most_rps: u64) {
    let [requests, peak, most] = [forecast.requests, forecast.peak, most_rps].map(grouped);
    console::note(&format!(
        "expecting about {requests} requests to {origins} in {duration}, with a peak of {peak} a second; stopping above {most}"
    ));
    if most_rps < forecast.peak {
        console::warn(&format!(
            "--max-rps {most_rps} is below the expected peak of {peak} a second, so the run may stop early"
        ));
    }
}

fn stopped(why: Stop, at: Time, most: u64) -> CliError {
    let at = at.elapsed().floor_to(Span::millis(1));
    match why {
        Stop::Interrupted => CliError::other(format!("interrupted at {at}")),
        Stop::TooFast => format!(
            "stopped at {at}, before it sent more than {} requests in a second (--max-rps)",
            grouped(most)
        )
        .into(),
        Stop::OutOfFiles => CliError::other(format!(
            "stopped at {at}, with more requests in flight than this machine has files for (ulimit -n)"
        )),
        Stop::Unsendable => {
            format!("stopped at {at}, since an instance's name or key cannot stand in a request")
                .into()
        }
    }
}

/// The baseline, ending at that time. If that is within its warm-up, all of it is measured.
fn cut_short(document: &Document, whole: &Variant, end: Time) -> Result<Variant, Error> {
    let setting = |path, value: Span| Setting::new("--set", path, value);
    let warmup = if whole.plan.warmup < end.elapsed() { whole.plan.warmup } else { Span::ZERO };
    let settings = [setting("duration", end.elapsed()), setting("warmup", warmup)];
    document.with(BASELINE, &settings).map(Variant::for_real_servers)
}

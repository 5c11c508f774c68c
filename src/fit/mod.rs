//! A model of the server that wrote a log, and any model beside a log.
//!
//! Each part is estimated from the log by itself: [`refusals`] by the rule that would have refused
//! the same requests, and [`workers`] by who must have waited for whom. The simulator then runs the
//! candidates on the log's arrivals, and has the last word.

mod guard;
mod log;
mod model;
mod polling;
mod refusals;
mod rules;
mod service;
mod statistics;
mod workers;

use std::path::Path;

use crate::experiment::Runner;
use crate::experiment::profile::Stretches;
use crate::results::{Agreement, Witness};
use crate::scenario::input::{Columns, DateOrder, Replay};
use crate::scenario::{BASELINE, Document, Error, Target, Variant, export};
use crate::time::{Span, Time};
use log::Log;
use model::Model;

pub(crate) const FEWEST_REQUESTS: usize = 100;

/// A log, and how it is to be read.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) file: &'a Path,
    pub(crate) columns: Columns<'a>,
    pub(crate) rows: &'a Replay,
}

/// `head` is lines for the top of the scenario.
pub(crate) fn fit(
    runner: &Runner<'_>,
    input: Input<'_>,
    head: &str,
) -> Result<(Variant, Agreement), Error> {
    let refusal = |why: &str| Error::new(format!("{}: {why}", input.file.display()));
    let mut log = Log::new(input.rows, None).map_err(|why| refusal(&why))?;
    if log.requests.len() < FEWEST_REQUESTS {
        return Err(refusal(&format!(
            "a fit needs {FEWEST_REQUESTS} requests, and it has {}",
            log.requests.len()
        )));
    }
    let stretches = log.hold_out();
    let (observed, polling) = (log.outline(stretches), polling::remark(&log));
    let scenario =
        |model: &Model, file: &str| scenario(model, (&log, input, file), head, polling.as_deref());
    let files = Document::parse(Path::new("fitted.toml"), "")?.within(runner.limits.bytes);
    let mut best: Option<(f64, _, _, _)> = None;
    for model in Model::candidates(&log) {
        let variant =
            files.sibling(&scenario(&model, &input.file.to_string_lossy()))?.with(BASELINE, &[])?;
        runner.admit(std::slice::from_ref(&variant), None)?;
        let outlines = runner.outlines(&variant, server(&variant, None)?, stretches)?;
        let misfit = observed.misfit_where_fitted(&outlines);
        if best.as_ref().is_none_or(|(least, ..)| misfit < 0.8 * least) {
            best = Some((misfit, model, variant, outlines));
        }
        if misfit <= 1.0 {
            break;
        }
    }
    let (_, model, variant, outlines) = best.ok_or_else(|| refusal("no model could be made"))?;
    let copies = export::copies(std::slice::from_ref(&variant));
    let of_log = log.remark_on_held_out().into_iter().chain(log.remarks());
    let agreement = Agreement {
        remarks: model.remarks().chain(polling.clone()).chain(of_log).collect(),
        fitted: copies.values().next().map(|copy| scenario(&model, copy)),
        ..observed.agreement(&outlines, Witness::FittedLog)
    };
    Ok((variant, agreement))
}

/// `file` is where it finds the log.
fn scenario(
    model: &Model,
    (log, input, file): (&Log, Input<'_>, &str),
    head: &str,
    polling: Option<&str>,
) -> String {
    let text = |text: &str| toml::Value::from(text).to_string();
    let name = input.file.file_name().unwrap_or_default().to_string_lossy();
    let title = text(&format!("A model of the server that wrote {name}"));
    let size = if input.rows.instances.is_none() { "size = 1\n" } else { "" };
    let Columns { time, instance, date_order, .. } = input.columns;
    let keys = [
        ("file", Some(file)),
        ("time_column", Some(time).filter(|time| *time != Columns::USUAL.time)),
        ("instance_column", instance),
        ("date_order", date_order.map(|order| DateOrder::NAMES[order as usize])),
    ];
    let keys: String = keys
        .iter()
        .filter_map(|(key, value)| Some(format!("{key} = {}\n", text((*value)?))))
        .collect();
    let traffic = model::comment(&format!(
        "Put your own traffic in place of the log's. {}",
        polling.unwrap_or_default()
    ));
    format!(
        "title = {title}\nduration = \"{}\"\n{head}\n[source.server]\n{}\n{traffic}[fleet.clients]\n{size}\n[controller.log]\nschedule = \"replay\"\n{keys}",
        log.length(),
        model.keys(),
    )
}

/// The source of that name, or else the only one that controllers call.
fn server(variant: &Variant, name: Option<&str>) -> Result<Target, Error> {
    let plan = &variant.plan;
    let is_meant = |source: &Target| match name {
        Some(name) => plan.name(*source) == name,
        None => plan.controllers.iter().any(|own| own.call.target == *source),
    };
    let sources = || plan.sources.ids().map(Target::Source);
    match sources().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => {
            Err(Error::new("--against: say which source wrote the log, as in --against SOURCE=LOG")
                .help(format!(
                    "the sources are {}",
                    crate::scenario::listed(sources().map(|it| plan.name(it)))
                )))
        }
    }
}

/// A scenario as it is written, beside the log of one of its sources.
pub(crate) fn against(
    runner: &Runner<'_>,
    variant: &Variant,
    source: Option<&str>,
    input: Input<'_>,
) -> Result<Agreement, Error> {
    let (plan, server) = (&variant.plan, server(variant, source)?);
    let refusal = |why: &str| Error::new(format!("{}: {why}", input.file.display()));
    let log = Log::new(input.rows, Some(plan.start)).map_err(|why| refusal(&why))?;
    let (from, to) = (Time::ZERO + plan.warmup, log.end().min(Time::ZERO + plan.duration));
    if from >= to {
        return Err(refusal("it ends within the scenario's `warmup`"));
    }
    let stretches = Stretches::new(from, to, log.requests.len());
    let outlines = runner.outlines(variant, server, stretches)?;
    let [from, to] = [from, to].map(|time| time.elapsed().floor_to(Span::millis(1)));
    let origin = if log.follows_clock { "the scenario's `start`" } else { "the log's beginning" };
    let compared = format!(
        "The log is set against {} from {from} to {to}, counted from {origin}.",
        plan.path(server)
    );
    Ok(Agreement {
        remarks: [compared].into_iter().chain(log.remarks()).collect(),
        ..log.outline(stretches).agreement(&outlines, Witness::Log)
    })
}

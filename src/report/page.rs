//! Results as the page of `explore` shows them.

use maud::html;
use serde::Serialize;

use super::caveats::caveats;
use super::figure::probe::Probe;
use super::figure::{Figure, lay_out, svg};
use super::headline::MetricIndex;
use super::table::TextTable;
use super::words::{capital, list, plain};
use super::{View, charts, html, verdicts};
use crate::results::{ResultSet, VariantResults};

/// Unless the reader picks others.
const DRAWN: usize = 3;

#[derive(Serialize)]
pub(crate) struct Picture {
    /// Of the design that is being tried. None without checks.
    passes: Option<bool>,
    verdict: String,
    /// As HTML.
    tables: String,
    caveats: Vec<String>,
    charts: Vec<PageChart>,
}

#[derive(Serialize)]
struct PageChart {
    name: String,
    title: String,
    /// None unless it is drawn.
    svg: Option<String>,
    probes: Vec<Probe>,
}

/// `tried` is the place of the design in question. With a zoom, `timed` has that stretch in detail.
pub(crate) fn picture(
    (results, tried): (&ResultSet, usize),
    timed: Option<&ResultSet>,
    view: &View,
    wanted: Option<&[String]>,
) -> Result<Picture, String> {
    let mut figures = charts::figures(results, &View { from_s: None, to_s: None, ..*view })?;
    for own in timed.map(|timed| charts::figures(timed, view)).transpose()?.into_iter().flatten() {
        let whole = figures
            .iter_mut()
            .find(|whole| whole.name == own.name && own.panels.iter().any(|it| it.x.is_time()));
        whole.into_iter().for_each(|whole| *whole = own.clone());
    }
    // Their order follows how the designs differ, and must not change under the reader's eyes.
    let usual =
        ["load", "queue-backlog", "goodput", "cycles", "jobs", "latency", "backlog", "queue-wait"];
    figures.sort_by_cached_key(|own| {
        let is_of = |stem: &&str| {
            own.name
                .strip_prefix(*stem)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let leads = own.metric.as_ref().is_some_and(|metric| results.headline.contains(metric));
        (!leads, usual.iter().position(is_of).unwrap_or(usual.len()), own.name.clone())
    });
    let chart = |(at, figure): (usize, Figure)| {
        let is_drawn = wanted.map_or(at < DRAWN, |names| names.contains(&figure.name));
        let canvas = is_drawn.then(|| lay_out(&figure, view));
        PageChart {
            svg: canvas.as_ref().map(|canvas| svg::paint(canvas, &figure.heading())),
            probes: canvas.and_then(|canvas| canvas.probes).unwrap_or_default(),
            title: plain(&figure.title),
            name: figure.name,
        }
    };
    let (metrics, own) = (MetricIndex::of(results).in_brief(), &results.variants[tried]);
    let means = TextTable::of_means(results, &metrics).transposed();
    let tables = html! {
        @if let Some(checks) = verdicts::table(results) { div.verdicts { (html::table(&checks.transposed())) } }
        div { (html::table(&means)) }
    };
    let caveats = caveats(results, &metrics).into_iter().flatten();
    Ok(Picture {
        passes: (!own.checks.is_empty()).then(|| own.passes()),
        verdict: verdict(own, tried > 0),
        tables: tables.into_string(),
        caveats: caveats.chain(results.warnings.iter().map(|it| capital(&plain(it)))).collect(),
        charts: figures.into_iter().enumerate().map(chart).collect(),
    })
}

fn verdict(variant: &VariantResults, is_changed: bool) -> String {
    let failed: Vec<String> =
        variant.verdicts().iter().filter(|it| !it.passed).map(|it| plain(&it.check.text)).collect();
    let subject = if is_changed { "With these settings" } else { "As written" };
    match (variant.checks.len(), &failed[..]) {
        (0, _) => format!("{subject}, it has no checks to pass."),
        (_, []) => format!("{subject}, every check holds."),
        (_, [only]) => format!("{subject}, {only} fails."),
        (_, all) => format!("{subject}, {} fail.", list(all)),
    }
}

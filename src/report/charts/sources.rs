//! A source over time: its load, how requests ended, and the state of its workers and nodes.

use super::shown::{Shown, Subject};
use super::timeline::{COARSE, FINE, Timeline, Window, highest};
use crate::metrics::{SourceDetail, SourceStep, Unit};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::words::{duration, number, value};
use crate::results::Results;

type Source<'a> = Subject<'a, SourceDetail>;

/// A count, its ink, and its key in the legend.
type Part = (fn(&SourceStep) -> u64, Ink, &'static str);

/// In a shorter view, the busiest second would blur all that there is to see.
const SHORT_S: f64 = 10.0;

pub(super) fn figures(results: &Results, window: Window) -> Vec<Figure> {
    let sources = Subject::all(results, |detail| &detail.sources, |source| source.name.clone());
    let charts = [load, outcomes, goodput, backlog, nodes];
    charts.iter().flat_map(|chart| sources.iter().filter_map(|it| chart(it, window))).collect()
}

fn timeline<'a>(
    shown: &Shown<'a, SourceDetail>,
    window: Window,
    most: f64,
) -> Timeline<'a, SourceStep> {
    Timeline::new(shown.detail, &shown.part.steps, window, most)
}

fn ever(source: &Source, test: impl Fn(&SourceStep) -> bool) -> bool {
    source.any(|part| part.steps.iter().any(&test))
}

/// Says what a column is, unless the variants disagree.
fn each(source: &Source, window: Window, most: f64) -> String {
    let mut widths: Vec<_> =
        source.shown.iter().map(|it| duration(timeline(it, window, most).width_s)).collect();
    widths.dedup();
    format!("each {}", if widths.len() == 1 { &widths[0] } else { "step" })
}

fn per_second() -> Axis {
    Axis::new("Requests a second", Unit::Ratio, Extent::Elastic)
}

fn load(source: &Source, window: Window) -> Option<Figure> {
    let is_short =
        window.length() < SHORT_S && source.shown.iter().all(|it| it.detail.step_s < 1.0);
    let columns = if is_short { COARSE } else { FINE };
    let has_backups = ever(source, |step| step.backups > 0);
    let repeated = if has_backups { "retries and backups" } else { "retries" };
    let panel = |shown: &Shown<SourceDetail>| {
        let time = timeline(shown, window, columns);
        let means = time.rate(|step| step.requests);
        let (all, repeats) = match is_short {
            true => (means.clone(), time.rate(|step| step.retries.saturating_add(step.backups))),
            false => (
                time.most(|step| step.peak_rps as f64),
                time.at_most(|step| step.peak_rps, |step| step.peak_repeats as f64),
            ),
        };
        let firsts =
            all.iter().zip(&repeats).map(|(all, repeats)| (all - repeats).max(0.0)).collect();
        let mut marks =
            time.stack(vec![(firsts, Ink::Usual, "first attempts"), (repeats, Ink::Bad, repeated)]);
        if time.width_s > 1.0 {
            marks.extend(time.lines(vec![(means, Ink::Other, "mean rate")]));
        }
        let peak = highest(&all);
        for limit in &shown.part.limits {
            let key = format!("limit {} ({})", limit.name, limit.rule);
            // One that is far out of reach would only flatten the load.
            let rps = limit.rps.filter(|rps| *rps <= 10.0 * peak);
            marks.extend(rps.map(|rps| Form::Level(rps).keyed(Ink::Text, key)));
        }
        let mut note = String::from("no requests");
        if let Some((column, _)) =
            time.columns.iter().zip(&all).find(|it| *it.1 == peak && peak > 0.0)
        {
            let middle = (column.from + column.to) / 2.0;
            marks.push(Form::Ring((middle, peak)).keyed(Ink::Text, "peak"));
            let metric = |last| shown.variant.shown(&format!("source.{}.{last}", shown.part.name));
            let is_run_peak = |at: &f64| {
                !is_short
                    && metric("peak_rps") == Some(peak)
                    && (column.from - 1.0..column.to).contains(at)
            };
            let when = match metric("peak_at_s").filter(is_run_peak) {
                Some(at) => format!("at {}", duration(at)),
                None => format!("near {}", duration(column.from)),
            };
            let width = column.to - column.from;
            note = match is_short {
                true => {
                    format!("peak {} in {} {when}", number((peak * width).round()), duration(width))
                }
                false => format!("peak {} {when}", value(Unit::PerSecond, peak)),
            };
        }
        Panel { note, ..time.panel(per_second(), marks) }
    };
    let each = each(source, window, columns);
    let how =
        match (is_short, source.shown.iter().any(|it| timeline(it, window, FINE).width_s > 1.0)) {
            (true, _) => format!("the rate within {each}"),
            (false, true) => format!("bars show the busiest second of {each}"),
            (false, false) => "bars count the requests in a sliding second".into(),
        };
    Some(source.panels("load", format!("Load on {}", source.name), panel).noting(how))
}

/// Parts of the mean rate, stacked. On a logarithmic axis the upper layers of a stack would look
/// far smaller than they are, so there each is a line.
fn parts(source: &Source, window: Window, (stem, title): (&str, String), parts: &[Part]) -> Figure {
    let figure = |is_stacked: bool| {
        source.panels(stem, title.clone(), |shown| {
            let time = timeline(shown, window, COARSE);
            let layers =
                parts.iter().map(|&(count, ink, key)| (time.rate(count), ink, key)).collect();
            let marks = if is_stacked { time.stack(layers) } else { time.lines(layers) };
            time.panel(per_second(), marks)
        })
    };
    let figure = Some(figure(true)).filter(|it| !it.has_log_y()).unwrap_or_else(|| figure(false));
    figure.noting(format!("means over {}, by time of arrival", each(source, window, COARSE)))
}

fn outcomes(source: &Source, window: Window) -> Option<Figure> {
    let layers: [Part; _] = [
        (|step| step.served, Ink::Usual, "served"),
        (|step| step.refused, Ink::Bad, "refused"),
        (|step| step.errors, Ink::Odd, "errors"),
        (|step| step.conflicts, Ink::Warning, "conflicts"),
        (|step| step.unanswered, Ink::Other, "unanswered"),
    ];
    Some(parts(
        source,
        window,
        ("outcomes", format!("How requests to {} ended", source.name)),
        &layers,
    ))
}

fn goodput(source: &Source, window: Window) -> Option<Figure> {
    let layers: [Part; _] = [
        (|it| it.served.saturating_sub(it.wasted), Ink::Usual, "served while the caller waited"),
        (|step| step.wasted, Ink::Bad, "served after it gave up"),
        (|it| it.requests.saturating_sub(it.served), Ink::Other, "not served"),
    ];
    let naming = ("goodput", format!("Goodput of {}", source.name));
    ever(source, |step| step.wasted > 0).then(|| parts(source, window, naming, &layers))
}

fn backlog(source: &Source, window: Window) -> Option<Figure> {
    let (stem, what, count): (_, _, fn(&SourceStep) -> u64) = match () {
        _ if ever(source, |it| it.peak_backlog > 0) => {
            ("backlog", "waiting for a worker", |it| it.peak_backlog)
        }
        _ if ever(source, |it| it.wasted > 0) => {
            ("concurrency", "in progress", |it| it.peak_concurrency)
        }
        _ => return None,
    };
    let figure = source.panels(stem, format!("Requests {what} at {}", source.name), |shown| {
        let time = timeline(shown, window, FINE);
        let counts = time.most(|step| count(step) as f64);
        let note = format!("peak {}", number(highest(&counts)));
        let y = Axis::new("Requests", Unit::Count, Extent::FromZero);
        Panel { note, ..time.panel(y, time.stack(vec![(counts, shown.ink, "")])) }
    });
    Some(figure.noting(format!("the most in {}", each(source, window, FINE))))
}

fn nodes(source: &Source, window: Window) -> Option<Figure> {
    let panel = |shown: &Shown<SourceDetail>| {
        let time = timeline(shown, window, FINE);
        let down = |step: &SourceStep| step.nodes.saturating_sub(step.nodes_working);
        let mut marks = time.stack(vec![
            (time.at_most(down, |step| step.nodes_working as f64), Ink::Usual, "working"),
            (time.most(|step| down(step) as f64), Ink::Bad, "down"),
        ]);
        if shown.part.has_health {
            let healthy = time.line(&time.least(|step| step.nodes_healthy));
            marks.push(healthy.keyed(Ink::Text, "passing health checks"));
        }
        time.panel(Axis::new("Nodes", Unit::Count, Extent::FromZero), marks)
    };
    let changes = |part: &SourceDetail| {
        let differs = |it: &[SourceStep]| {
            (it[0].nodes, it[0].nodes_working) != (it[1].nodes, it[1].nodes_working)
        };
        part.has_health
            || (part.steps.iter().any(|it| it.nodes > 1) && part.steps.windows(2).any(differs))
    };
    source.any(changes).then(|| source.panels("nodes", format!("Nodes of {}", source.name), panel))
}

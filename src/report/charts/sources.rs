//! A source over time: what its requests cost, how they ended, and the state of its workers and nodes.

use super::load::load;
use super::shown::{Sample, Subject};
use super::timeline::{COARSE, FINE, TimeSeries, Viewport, highest};
use crate::metrics::{LimitDetail, Owner, SourceDetail, SourceStep, Unit};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel};
use crate::report::words::{duration, number};
use crate::results::ResultSet;

pub(super) type SourceSubject<'a> = Subject<'a, SourceDetail>;

/// A count, its ink, and its key in the legend.
type Series = (fn(&SourceStep) -> u64, Ink, &'static str);

/// A line so many times above the peak would only flatten the load.
pub(super) const FAR_ABOVE: f64 = 10.0;

pub(super) fn figures(results: &ResultSet, viewport: Viewport) -> Vec<Figure> {
    let all = || {
        Subject::all(
            results,
            |detail| &detail.sources,
            |source| Owner::Source(source.name.as_str().into()),
        )
    };
    // No client sees into a live server.
    let (sources, mut modelled) = (all(), all());
    modelled.iter_mut().for_each(|source| source.shown.retain(|shown| !shown.detail.is_live));
    let mut figures = Vec::new();
    let mut draw = |charts: &[fn(&SourceSubject, Viewport) -> Option<Figure>],
                    sources: &[SourceSubject]| {
        figures.extend(
            charts.iter().flat_map(|chart| sources.iter().filter_map(|it| chart(it, viewport))),
        );
    };
    draw(&[load, cost], &sources);
    draw(&[cache], &modelled);
    draw(&[outcomes, goodput], &sources);
    draw(&[backlog, long_polls, nodes], &modelled);
    figures
}

pub(super) fn timeline<'a>(
    shown: &Sample<'a, SourceDetail>,
    viewport: Viewport,
    most: f64,
) -> TimeSeries<'a, SourceStep> {
    TimeSeries::new(shown.detail, &shown.part.steps, viewport, most)
}

pub(super) fn ever(source: &SourceSubject, test: impl Fn(&SourceStep) -> bool) -> bool {
    source.any(|part| part.steps.iter().any(&test))
}

/// Says what a column is, unless the variants disagree.
pub(super) fn each(source: &SourceSubject, viewport: Viewport, most: f64) -> String {
    let mut widths: Vec<_> =
        source.shown.iter().map(|it| duration(timeline(it, viewport, most).width_s)).collect();
    widths.dedup();
    format!("each {}", if widths.len() == 1 { &widths[0] } else { "step" })
}

pub(super) fn per_second() -> Axis {
    Axis::new("Requests a second", Unit::Ratio, Extent::Elastic)
}

/// On a logarithmic axis the upper parts of a stack would look far smaller than they are, so there
/// several parts are drawn apart, as lines.
pub(super) fn stacked_if_linear(has_parts: bool, figure: impl Fn(bool) -> Figure) -> Figure {
    let stacked = figure(true);
    if has_parts && stacked.is_logarithmic() { figure(false) } else { stacked }
}

fn cost(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let panel = |shown: &Sample<SourceDetail>, is_stacked: bool| {
        let time = timeline(shown, viewport, COARSE);
        // In a variant with no costs, each request costs 1.
        let all = time.flow(|step| step.cost.unwrap_or(step.requests as f64));
        let served = time.flow(|step| step.cost_served.unwrap_or(step.served as f64));
        let rest = all.iter().zip(&served).map(|(all, served)| (all - served).max(0.0)).collect();
        let layers = vec![(served, Ink::Usual, "served"), (rest, Ink::Bad, "not served")];
        let mut marks = if is_stacked { time.stack(layers) } else { time.lines(layers) };
        marks.extend(limits(source, shown.part, highest(&all), |limit| limit.cost_per_s));
        let dearest = time.most(|step| step.peak_cost_1s.unwrap_or(step.peak_rps as f64));
        let note = format!("dearest second: {}", number(highest(&dearest)));
        Panel {
            note,
            ..time.panel(Axis::new("Cost a second", Unit::Ratio, Extent::Elastic), marks)
        }
    };
    let how = format!("means over {}, by time of arrival", each(source, viewport, COARSE));
    let title = format!("Cost of the requests to {}", source.name);
    let figure = |is_stacked| source.panels("cost", title.clone(), |it| panel(it, is_stacked));
    ever(source, |step| step.cost.is_some()).then(|| stacked_if_linear(true, figure).noting(how))
}

/// A line for each limit that has a `level` in this chart.
pub(super) fn limits(
    source: &SourceSubject,
    part: &SourceDetail,
    peak: f64,
    level: fn(&LimitDetail) -> Option<f64>,
) -> Vec<Mark> {
    let line = |(limit, ink): (&LimitDetail, Ink)| {
        let differs = |it: &LimitDetail| it.name == limit.name && it.rule != limit.rule;
        let key = match source.any(|part| part.limits.iter().any(differs)) {
            true if part.limits.len() == 1 => "rate limit".to_owned(),
            true => format!("the “{}” limit", limit.name),
            false if part.limits.len() == 1 => format!("limit: {}", limit.rule),
            false => format!("the “{}” limit: {}", limit.name, limit.rule),
        };
        Some(Form::Level(level(limit).filter(|rate| *rate <= FAR_ABOVE * peak)?).keyed(ink, key))
    };
    let inks = [Ink::Text, Ink::Odd, Ink::Warning].into_iter().cycle();
    part.limits.iter().zip(inks).filter_map(line).collect()
}

/// Parts of the mean rate of arrivals, by what became of them.
fn parts(
    source: &SourceSubject,
    viewport: Viewport,
    (stem, title): (&str, String),
    parts: &[Series],
) -> Figure {
    let y = || Axis::new("Arrivals a second", Unit::Ratio, Extent::Elastic);
    let panel = |shown: &Sample<SourceDetail>, is_stacked: bool| {
        let time = timeline(shown, viewport, COARSE);
        let layers = parts.iter().map(|&(count, ink, key)| (time.rate(count), ink, key)).collect();
        if is_stacked {
            return time.panel(y(), time.stack(layers));
        }
        let all = time.stack(vec![(time.rate(|step| step.requests), Ink::Haze, "all requests")]);
        time.panel(y(), [all, time.lines(layers)].concat())
    };
    let present = parts.iter().filter(|(count, ..)| ever(source, |step| count(step) > 0));
    let figure = stacked_if_linear(present.count() > 1, |is_stacked| {
        source.panels(stem, title.clone(), |shown| panel(shown, is_stacked))
    });
    figure.noting(format!("means over {}, by time of arrival", each(source, viewport, COARSE)))
}

fn outcomes(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let layers: [Series; _] = [
        (|step| step.served, Ink::Usual, "served, then or later"),
        (|step| step.refused, Ink::Bad, "refused"),
        (|step| step.errors, Ink::Odd, "errors"),
        (|step| step.conflicts, Ink::Warning, "conflicts"),
        (|step| step.unanswered, Ink::Soft, "still inside at the end, hung or dropped"),
    ];
    Some(parts(
        source,
        viewport,
        ("outcomes", format!("How requests to {} ended", source.name)),
        &layers,
    ))
}

fn cache(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let layers: [Series; _] = [
        (|step| step.cache_hits.unwrap_or(0), Ink::Usual, "hits"),
        (|step| step.cache_stale.unwrap_or(0), Ink::Warning, "stale answers"),
        (|step| step.cache_misses.unwrap_or(0), Ink::Bad, "misses"),
    ];
    let title = format!("What requests found in the cache of {}", source.name);
    ever(source, |step| step.cache_hits.is_some())
        .then(|| parts(source, viewport, ("cache", title), &layers))
}

fn goodput(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    if !ever(source, |step| step.wasted > 0 || step.completed_wasted > 0) {
        return None;
    } else if source.shown.iter().any(|shown| shown.variant.is_unmarked()) {
        return Some(goodput_by_arrival(source, viewport));
    }
    let panel = |shown: &Sample<SourceDetail>, is_stacked: bool| {
        let time = timeline(shown, viewport, COARSE);
        let in_time = time.rate(|step| step.completed.saturating_sub(step.completed_wasted));
        let layers = vec![
            (in_time, Ink::Usual, "served while the caller waited"),
            (time.rate(|step| step.completed_wasted), Ink::Bad, "served after it gave up"),
        ];
        let arrivals = time.line(&time.rate(|step| step.requests)).keyed(Ink::Soft, "arrivals");
        let served = if is_stacked { time.stack(layers) } else { time.lines(layers) };
        time.panel(per_second(), [served, vec![arrivals]].concat())
    };
    let title = format!("Goodput of {}", source.name);
    let figure = |is_stacked| source.panels("goodput", title.clone(), |it| panel(it, is_stacked));
    let how = format!("means over {}, by time of completion", each(source, viewport, COARSE));
    Some(stacked_if_linear(true, figure).noting(how))
}

/// For results that counted no completions.
fn goodput_by_arrival(source: &SourceSubject, viewport: Viewport) -> Figure {
    let layers: [Series; _] = [
        (|it| it.served.saturating_sub(it.wasted), Ink::Usual, "later served in time"),
        (|step| step.wasted, Ink::Bad, "later served too late"),
        (|it| it.requests.saturating_sub(it.served), Ink::Soft, "not served by the end of the run"),
    ];
    let title = format!("Which arrivals at {} were served in time", source.name);
    parts(source, viewport, ("goodput", title), &layers)
}

fn backlog(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let (stem, what, count): (_, _, fn(&SourceStep) -> u64) = match () {
        _ if ever(source, |it| it.peak_backlog > 0) => {
            ("backlog", "waiting for a worker", |it| it.peak_backlog)
        }
        _ if ever(source, |it| it.wasted > 0) => {
            ("concurrency", "in progress", |it| it.peak_concurrency)
        }
        _ => return None,
    };
    Some(inside(source, viewport, (stem, what), count))
}

fn long_polls(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let held = |step: &SourceStep| step.peak_long_polls.unwrap_or(0);
    ever(source, |step| held(step) > 0)
        .then(|| inside(source, viewport, ("long-polls", "held as long polls"), held))
}

/// How many requests are in some state.
fn inside(
    source: &SourceSubject,
    viewport: Viewport,
    (stem, what): (&str, &str),
    count: fn(&SourceStep) -> u64,
) -> Figure {
    let figure = source.panels(stem, format!("Requests {what} at {}", source.name), |shown| {
        let time = timeline(shown, viewport, FINE);
        let counts = time.most(|step| count(step) as f64);
        let note = format!("peak {}", number(highest(&counts)));
        let y = Axis::new("Requests", Unit::Count, Extent::FromZero);
        Panel { note, ..time.panel(y, time.stack(vec![(counts, shown.ink, "")])) }
    });
    figure.noting(format!("the most in {}", each(source, viewport, FINE)))
}

fn nodes(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let panel = |shown: &Sample<SourceDetail>| {
        let time = timeline(shown, viewport, FINE);
        let down = |step: &SourceStep| step.nodes.saturating_sub(step.nodes_working);
        let ejected = |step: &SourceStep| (step.nodes_working as f64 - step.nodes_healthy).max(0.0);
        let lost = |step: &SourceStep| down(step).saturating_add(ejected(step).ceil() as u64);
        let mut marks = time.stack(vec![
            (time.at_most(lost, |it| it.nodes_working as f64 - ejected(it)), Ink::Usual, "working"),
            (time.at_most(lost, ejected), Ink::Warning, "working, but failing its checks"),
            (time.at_most(lost, |it| down(it) as f64), Ink::Bad, "down"),
            (time.at_most(lost, |it| it.nodes_starting.unwrap_or(0) as f64), Ink::Soft, "starting"),
        ]);
        if shown.part.has_health {
            let healthy = time.line(&time.least(|step| step.nodes_healthy));
            marks.push(healthy.keyed(Ink::Text, "passing health checks"));
        }
        time.panel(Axis::new("Nodes", Unit::Count, Extent::FromZero), marks)
    };
    let changes = |part: &SourceDetail| {
        let differs = |it: &[SourceStep]| {
            let state = |it: &SourceStep| (it.nodes, it.nodes_working, it.nodes_starting);
            state(&it[0]) != state(&it[1])
        };
        part.has_health
            || (part.steps.iter().any(|it| it.nodes > 1 || it.nodes_starting > Some(0))
                && part.steps.windows(2).any(differs))
    };
    source.any(changes).then(|| source.panels("nodes", format!("Nodes of {}", source.name), panel))
}

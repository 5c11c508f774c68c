//! The load on a source over time, against its limits, its capacity and the checks of its peak.

use super::shown::Sample;
use super::sources::{
    FAR_ABOVE, SourceSubject, each, ever, limits, per_second, stacked_if_linear, timeline,
};
use super::timeline::{COARSE, FINE, SHORT_S, TimeSeries, Viewport, highest};
use crate::metrics::MetricKind::{PeakAt, PeakRps};
use crate::metrics::{Owner, SourceDetail, SourceStep, Unit};
use crate::report::figure::{Figure, Form, Ink, Mark, Panel};
use crate::report::words::{condition, duration, number, value};

/// What the bars of a load chart stand for, by how wide they are.
#[derive(Clone, Copy, PartialEq)]
enum Bars {
    /// Over a second wide: the mean rate, in front of the busiest second.
    Wide,
    /// The requests in a sliding second.
    Sliding,
    /// In a short view: the rate within each.
    Narrow,
}

/// The arrivals of one second.
#[derive(Clone, Copy, Default)]
struct Second {
    requests: u64,
    repeats: u64,
}

/// A step has a busiest second only if a request arrives in it. Where steps are shorter than a
/// second, an empty one gets the second that ends with it, or the load would seem to stop.
fn seconds(steps: &[SourceStep], step_s: f64) -> Vec<(f64, Second)> {
    let (span, mut sum) = ((1.0 / step_s + 1e-9) as usize, Second::default());
    let second = |(at, step): (usize, &SourceStep)| {
        let (requests, repeated) =
            at.checked_sub(span).map_or((0, 0), |old| (steps[old].requests, repeats(&steps[old])));
        sum.requests = sum.requests.wrapping_add(step.requests).wrapping_sub(requests);
        sum.repeats = sum.repeats.wrapping_add(repeats(step)).wrapping_sub(repeated);
        let own = Second { requests: step.peak_rps, repeats: step.peak_repeats };
        (step.time_s, if step.requests == 0 { sum } else { own })
    };
    steps.iter().enumerate().map(second).collect()
}

fn repeats(step: &SourceStep) -> u64 {
    step.retries.saturating_add(step.backups)
}

pub(super) fn load(source: &SourceSubject, viewport: Viewport) -> Option<Figure> {
    let widths = |most| source.shown.iter().map(move |it| timeline(it, viewport, most).width_s);
    let (bars, columns) = match widths(FINE).fold(0.0, f64::max) {
        width if width > 1.0 => (Bars::Wide, COARSE),
        width if width < 1.0 && viewport.length() <= SHORT_S => (Bars::Narrow, COARSE),
        _ => (Bars::Sliding, FINE),
    };
    let has_backups = ever(source, |step| step.backups > 0);
    let repeated = if has_backups { "retries and backups" } else { "retries" };
    let panel = |shown: &Sample<SourceDetail>, is_stacked: bool| {
        let time = timeline(shown, viewport, columns);
        let seconds = seconds(&shown.part.steps, shown.detail.step_s);
        let sliding = TimeSeries::new(shown.detail, &seconds, viewport, columns);
        let busiest = sliding.most(|(_, second)| second.requests as f64);
        let (all, repeats) = match bars {
            Bars::Sliding => (
                busiest.clone(),
                sliding.at_most(|(_, it)| it.requests, |(_, it)| it.repeats as f64),
            ),
            _ => (time.rate(|it| it.requests), time.rate(repeats)),
        };
        let firsts =
            all.iter().zip(&repeats).map(|(all, repeats)| (all - repeats).max(0.0)).collect();
        let layers = vec![(firsts, Ink::Usual, "first attempts"), (repeats, Ink::Bad, repeated)];
        let tops = if bars == Bars::Narrow { &all } else { &busiest };
        let mut marks = match bars {
            Bars::Wide => time.stack(vec![(tops.clone(), Ink::Haze, "busiest second")]),
            _ if is_stacked => Vec::new(),
            _ => time.stack(vec![(tops.clone(), Ink::Haze, "all requests")]),
        };
        marks.extend(if is_stacked { time.stack(layers) } else { time.lines(layers) });
        let peak = highest(tops);
        // Narrow bars of a steady load stand far above its rate, and would seem to pass its limits.
        let has_line = bars == Bars::Narrow && peak < FAR_ABOVE * highest(&busiest);
        marks.extend(has_line.then(|| time.line(&busiest).keyed(Ink::Soft, "in a sliding second")));
        if has_line || (bars == Bars::Sliding && time.width_s < 1.0) {
            marks.splice(..0, first_second(shown, viewport));
        }
        marks.extend(limits(source, shown.part, peak, |limit| limit.rps));
        marks.extend(capacity(shown, &time, peak));
        marks.extend(
            shown
                .part
                .publish_every_s
                .into_iter()
                .flat_map(|every| time.moments(every, "publication")),
        );
        // A check of the busiest second says nothing of the rate within less than one.
        marks.extend(checks(shown, peak).into_iter().filter(|_| bars != Bars::Narrow));
        let top = time.columns.iter().zip(tops).find(|it| *it.1 == peak && peak > 0.0);
        let note = top.map_or("no requests".into(), |(column, _)| {
            let (from, width) = (column.from, column.to - column.from);
            let key = if bars == Bars::Narrow { "fullest" } else { "peak" };
            marks.push(Form::Ring((from + width / 2.0, peak)).keyed(Ink::Text, key));
            let metric = |kind| shown.variant.shown(&owner(shown).metric(kind));
            let is_run_peak =
                |at: &f64| metric(PeakRps) == Some(peak) && (from - 1.0..column.to).contains(at);
            let rate = value(Unit::PerSecond, peak);
            match (bars, metric(PeakAt).filter(is_run_peak)) {
                (Bars::Narrow, _) => {
                    let count = number((peak * width).round());
                    format!("fullest {}: {count} near {}", duration(width), duration(from))
                }
                (_, Some(at)) => format!("peak {rate} at {}", duration(at)),
                _ => format!("peak {rate} near {}", duration(from)),
            }
        });
        Panel { note, ..time.panel(per_second(), marks) }
    };
    let how = match (bars, each(source, viewport, columns)) {
        (Bars::Wide, each) => format!("the mean rate and the busiest second of {each}"),
        (Bars::Sliding, _) => "the most requests in a sliding second".into(),
        (Bars::Narrow, each) => format!("the rate within {each}"),
    };
    let title = format!("Load on {}", source.name);
    let figure = |is_stacked| source.panels("load", title.clone(), |it| panel(it, is_stacked));
    let has_repeats = has_backups || ever(source, |step| step.retries > 0);
    Some(stacked_if_linear(has_repeats, figure).noting(how))
}

/// No second counts the arrivals of the warm-up, so a steady load would seem to rise from nothing.
fn first_second(shown: &Sample<SourceDetail>, viewport: Viewport) -> Option<Mark> {
    let start = shown.detail.warmup_s;
    (start > 0.0 && viewport.from < start + 1.0 && viewport.to > start).then(|| {
        Form::Stretch(start, start + 1.0).keyed(Ink::Grid, "under a second since the warm-up")
    })
}

/// What the nodes could serve with no fault.
fn capacity(
    shown: &Sample<SourceDetail>,
    time: &TimeSeries<SourceStep>,
    peak: f64,
) -> Option<Mark> {
    let each = shown.part.node_capacity_rps.filter(|_| !shown.detail.is_live)?;
    let all = time.least(|step| step.nodes as f64 * each);
    (highest(&all) <= FAR_ABOVE * peak).then(|| time.line(&all).keyed(Ink::Other, "usual capacity"))
}

/// A line for each check of the peak, unless a limit's line is already there.
fn checks(shown: &Sample<SourceDetail>, peak: f64) -> Vec<Mark> {
    let metric = owner(shown).metric(PeakRps);
    let limits = || shown.part.limits.iter().filter_map(|limit| limit.rps);
    let shows = |bound: f64| {
        bound <= FAR_ABOVE * peak && limits().all(|rps| (rps - bound).abs() > 0.01 * bound)
    };
    let checks = shown.variant.checks.iter().filter(|it| it.metric == metric && shows(it.bound));
    let key = |check| format!("check: peak {}", condition(check, Unit::PerSecond));
    checks.map(|check| Form::Level(check.bound).keyed(Ink::Check, key(check))).collect()
}

fn owner(shown: &Sample<SourceDetail>) -> Owner {
    Owner::Source(shown.part.name.as_str().into())
}

//! Distributions over a whole run: phases, latency, and who takes the refusals.

use libm::log10;

use super::callers::{CallerSubject, callers};
use super::shown::Sample;
use super::timeline::highest;
use crate::metrics::MetricKind::{LatencyP999, RefusalsTop1pct};
use crate::metrics::{CallerDetail, Unit};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::words::{digits, duration, number, share};
use crate::results::ResultSet;

pub(super) fn figures(results: &ResultSet, most_bars: usize) -> Vec<Figure> {
    let callers = callers(results);
    let phases = callers.iter().filter_map(|caller| phases(caller, most_bars));
    let refusals = callers.iter().filter_map(|caller| refusals(caller, most_bars));
    phases.chain(callers.iter().filter_map(latency)).chain(refusals).collect()
}

/// Bars of equal width, side by side from zero. Where they are too many, the tallest stands for
/// its neighbours.
fn bars(heights: &[f64], width: f64, most: usize) -> Form {
    let group = heights.len().div_ceil(most).max(1);
    let sides = |(at, heights): (usize, &[f64])| {
        [0, heights.len()].map(|side| ((at * group + side) as f64 * width, 0.0, highest(heights)))
    };
    Form::Area(heights.chunks(group).enumerate().flat_map(sides).collect())
}

fn phases(caller: &CallerSubject, most_bars: usize) -> Option<Figure> {
    let mut intervals: Vec<f64> = caller.shown.iter().filter_map(|it| it.part.interval_s).collect();
    intervals.dedup();
    let (x, length) = match intervals[..] {
        [interval] => (
            Axis::new(
                "Place in the interval, by the wall clock",
                Unit::Seconds,
                Extent::Between(0.0, interval),
            ),
            interval,
        ),
        _ => (
            Axis::new("Place in each variant's interval", Unit::Share, Extent::Between(0.0, 1.0)),
            1.0,
        ),
    };
    let panel = |shown: &Sample<CallerDetail>| {
        let counts: Vec<f64> = shown.part.phases.iter().map(|count| *count as f64).collect();
        let (all, parts) = (counts.iter().sum::<f64>(), counts.len() as f64);
        let y = Axis::new("Cycles begun", Unit::Count, Extent::Elastic);
        let Some(interval) = shown.part.interval_s.filter(|_| all > 0.0) else {
            return Panel { note: "no cycles".into(), ..Panel::new(x.clone(), y, Vec::new()) };
        };

        let note = format!("fullest {}: {}", duration(interval / parts), number(highest(&counts)));
        let even = Form::Level(all / parts).keyed(Ink::Text, "if spread evenly");
        let marks = vec![bars(&counts, length / parts, most_bars).ink(shown.ink), even];
        Panel { note, ..Panel::new(x.clone(), y, marks) }
    };
    let has_phases = caller.any(|it| it.size > 1 && it.phases.iter().any(|count| *count > 0));
    let title = format!("Phases across the interval ({})", caller.in_words());
    has_phases.then(|| caller.panels("phases", title, panel).noting("the last interval of the run"))
}

fn latency(caller: &CallerSubject) -> Option<Figure> {
    // Each further nine gets the same room, since the tail is what matters.
    const NINES: f64 = 3.0;
    let nines = |quantile: f64| -log10(1.0 - quantile);
    let tick = |quantile: f64| (nines(quantile), format!("p{}", digits(quantile * 100.0, 6)));
    let ticks = [0.0, 0.5, 0.9, 0.99, 0.999].map(tick).into();
    let x = Axis::new(
        "Percentile of the cycles that succeeded",
        Unit::Ratio,
        Extent::Ticked(0.0, NINES, ticks),
    );
    let panel = |shown: &Sample<CallerDetail>| {
        let points =
            shown.part.latency.iter().map(|&(quantile, seconds)| (nines(quantile), seconds));
        let line = Form::Line(points.filter(|point| point.0 <= NINES + 1e-6).collect());
        let y = Axis::new("Latency, waits included", Unit::Seconds, Extent::Elastic);
        // A policy that gives up early would otherwise look fast.
        let note = shown.succeeded().filter(|part| *part < 0.99);
        let note = note.map(|part| format!("{} succeeded", share(part)));
        let tail = shown.variant.shown_reading(&shown.part.owner.metric(LatencyP999));
        let tail = tail.filter(|it| it.is_cut_off).map(|_| "tail cut off".to_owned());
        let note = note.into_iter().chain(tail).collect::<Vec<_>>().join(", ");
        Panel { note, ..Panel::new(x.clone(), y, vec![line.ink(shown.ink)]) }
    };
    let varies = |it: &CallerDetail| {
        it.latency.first().zip(it.latency.last()).is_some_and(|(a, b)| b.1 > 1.05 * a.1)
    };
    caller
        .any(varies)
        .then(|| caller.overlaid("latency", format!("Latency ({})", caller.in_words()), panel))
}

fn refusals(caller: &CallerSubject, most_bars: usize) -> Option<Figure> {
    let refused =
        |it: &CallerDetail| it.worst_instances.iter().filter(|row| row.refused > 0).count();
    let widest = caller.shown.iter().map(|shown| refused(shown.part)).max()?;
    let x = Axis::new(
        "Instances, the most refused first",
        Unit::Count,
        Extent::Between(0.0, widest as f64),
    );
    let panel = |shown: &Sample<CallerDetail>| {
        let counts = shown.part.worst_instances.iter().take(widest).map(|row| row.refused as f64);
        let bars = bars(&counts.collect::<Vec<_>>(), 1.0, most_bars);
        let note = match shown.variant.shown(&shown.part.owner.metric(RefusalsTop1pct)) {
            _ if refused(shown.part) == 0 => "no refusals".into(),
            Some(part) if shown.part.size >= 100 => {
                format!("the unluckiest 1% took {}", share(part))
            }
            _ => String::new(),
        };
        let y = Axis::new("Refusals in the run", Unit::Count, Extent::Elastic);
        Panel { note, ..Panel::new(x.clone(), y, vec![bars.ink(shown.ink)]) }
    };
    let size = caller.shown.iter().map(|shown| shown.part.size).max()?;
    let note = format!("the worst {} of {} instances", number(widest as f64), number(size as f64));
    let title = format!("Who takes the refusals ({})", caller.in_words());
    // Where all take about as many, the bars would make one block.
    let is_uneven = |it: &CallerDetail| {
        let ends = it.worst_instances.first().zip(it.worst_instances.last());
        ends.is_some_and(|(first, last)| first.refused / 2 > last.refused)
    };
    caller.any(is_uneven).then(|| caller.panels("refusals", title, panel).noting(note))
}

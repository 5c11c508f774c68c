//! What a lighter load costs in delay, variant by variant.

use super::shown::MOST_PANELS;
use super::variants::{checks_of, fails, means_note};
use crate::metrics::MetricKind::{self, *};
use crate::report::entity::mean;
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel, Point};
use crate::report::headline::MetricIndex;
use crate::report::names::{grid_note, short_name, variant_list};
use crate::report::words::{capital, condition};
use crate::results::{ResultSet, VariantResults};

/// Load against staleness or lag, with the variants that nothing beats on both. A startup spread
/// leaves staleness alone, and is paid for in the time to the first success.
pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let metrics = MetricIndex::of(results);
    let telling = metrics.telling(usize::MAX);
    // Best of all is the metric that decides a verdict.
    let find = |tests: &[fn(MetricKind) -> bool]| {
        let fitting = tests.iter().flat_map(|test| telling.iter().filter(|it| test(it.id.kind)));
        fitting.min_by_key(|metric| {
            (!results.variants.iter().any(|it| fails(it, metric)), !metrics.is_checked(metric))
        })
    };
    let load = find(&[|kind| kind == PeakRps, |kind| kind == MeanRps])?;
    let is_lag =
        |kind| matches!(kind, VersionLagMean | VersionLagP50 | VersionLagP99 | VersionLagMax);
    let delay = find(&[MetricKind::is_staleness, |kind| kind == FirstSuccessP99, is_lag])?;
    let point = |it: &VariantResults| mean(it, &delay.id).zip(mean(it, &load.id));
    let points = results.variants.iter().enumerate();
    let mut points: Vec<_> = points.filter_map(|(at, it)| Some((point(it)?, at, it))).collect();
    points.sort_by(|(a, ..), (b, ..)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    // A variant that fails a check is no rival to one that passes.
    let passing = points.iter().filter(|(.., it)| it.passes()).count();
    // Nor can one win whose delay is only a lower bound.
    let is_cut_off = |variant: &VariantResults| variant.cut_off(&delay.id) > 0;
    let competes =
        |variant: &VariantResults| (passing == 0 || variant.passes()) && !is_cut_off(variant);
    let mut front: Vec<Point> = Vec::new();
    for (point, ..) in points.iter().filter(|(.., it)| competes(it)) {
        if front.last().is_none_or(|best| point.1 < best.1) {
            front.push(*point);
        }
    }
    let (best, rest) = match (1..points.len()).contains(&passing) {
        true => ("passes, and none that passes beats it on both", "beaten, or fails"),
        false => ("no other variant beats it on both", "beaten"),
    };
    let (best, rest) = match points.iter().any(|(.., it)| is_cut_off(it)) {
        true => (format!("{best}, as far as the run shows"), format!("{rest}, or cut off")),
        false => (best.to_owned(), rest.to_owned()),
    };
    let mut marks = vec![
        Form::Dot((f64::NAN, f64::NAN)).keyed(Ink::Soft, best),
        Form::Ring((f64::NAN, f64::NAN)).keyed(Ink::Soft, rest),
        Form::Line(front.clone()).ink(Ink::Grid),
    ];
    let sides =
        [(load, Form::Level as fn(f64) -> Form, Ink::Text), (delay, Form::Moment, Ink::Check)];
    for (metric, form, ink) in sides {
        let key = |check| format!("check: {} {}", metric.label, condition(check, metric.unit));
        marks.extend(checks_of(results, metric).map(|it| form(it.bound).keyed(ink, key(it))));
    }
    // The unbeaten have the first claim on room for a label.
    let is_best =
        |point: &Point, variant: &VariantResults| competes(variant) && front.contains(point);
    points.sort_by_key(|(point, _, it)| !is_best(point, it));
    marks.extend(points.iter().rev().map(|(point, at, it)| {
        let form = if is_best(point, it) { Form::Dot } else { Form::Ring };
        form(*point).ink(Ink::Variant(*at))
    }));
    marks.extend(points.iter().take(MOST_PANELS).map(|(point, _, it)| {
        let (cross, ink) = if it.passes() { ("", Ink::Text) } else { (" ✗", Ink::Bad) };
        let at_least = if is_cut_off(it) { " ≥" } else { "" };
        Form::Label(*point, short_name(results, it) + at_least + cross).ink(ink)
    }));
    let [x, y] = [delay, load].map(|it| Axis::new(capital(&it.label), it.unit, Extent::Fitted));
    let title = format!("{} against {}", capital(&load.label), delay.label);
    let figure = Figure::new("tradeoff", title, vec![Panel::new(x, y, marks)]);
    let unbeaten = points
        .iter()
        .filter(|(point, _, it)| is_best(point, it))
        .map(|(.., it)| short_name(results, it));
    let finding = Some(variant_list(unbeaten.collect())).filter(|names| !names.is_empty());
    let rivals =
        if (1..points.len()).contains(&passing) { "nothing that passes" } else { "nothing" };
    (points.len() > 2).then(|| {
        figure
            .finding(finding.map(|names| format!("{rivals} beats {names} on both")))
            .noting(means_note(results, false))
            .noting(grid_note(results))
            .noting("lower left is better")
            .noting(match points.iter().any(|(.., it)| is_cut_off(it)) {
                true => "≥ the delay is at least this",
                false => "",
            })
            .noting(if passing < points.len() { "✗ fails a check" } else { "" })
    })
}

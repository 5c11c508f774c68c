//! Variants side by side, over all replications.

use super::finding;
use super::shown::MOST_PANELS;
use crate::metrics::MetricKind::{self, *};
use crate::metrics::{Check, Relation, Role, Unit};
use crate::report::choice::Choice;
use crate::report::entity::mean;
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel, Point};
use crate::report::headline::{LabelledMetric, MetricIndex};
use crate::report::names::{grid_note, short_name, variant_list};
use crate::report::words::{self, capital, condition, duration};
use crate::results::{Estimate, ResultSet, VariantResults};

/// With more variants, there is no room for the yardstick to have a bar of its own.
const MOST_PAIRS: usize = 8;

pub(super) fn figures(results: &ResultSet) -> Vec<Figure> {
    [overview(results), trade_off(results)].into_iter().flatten().collect()
}

/// What a chart of means says of itself.
pub(super) fn means_note(results: &ResultSet, has_intervals: bool) -> String {
    let counts = results.variants.iter().map(|variant| variant.replications.len());
    let intervals = if has_intervals { ", with 95% intervals" } else { "" };
    match (counts.clone().min(), counts.max()) {
        (_, Some(1)) => "one replication".into(),
        (Some(fewest), Some(most)) if fewest == most => {
            format!("means of {most} replications{intervals}")
        }
        _ => format!("means over the replications{intervals}"),
    }
}

/// The baseline's checks that put a bound on a metric.
fn checks_of<'a>(
    results: &'a ResultSet,
    metric: &'a LabelledMetric,
) -> impl Iterator<Item = &'a Check> {
    let checks = results.baseline().into_iter().flat_map(|baseline| &baseline.checks);
    checks.filter(|it| it.metric == metric.id && it.relation != Relation::Equal)
}

/// A line at each bound. All look alike, so they share a key, and `bounds_note` tells them apart.
pub(super) fn bounds(
    results: &ResultSet,
    metric: &LabelledMetric,
    form: fn(f64) -> Form,
) -> Vec<Mark> {
    checks_of(results, metric)
        .map(|it| form(it.bound).keyed(Ink::Text, "bound of a check"))
        .collect()
}

/// "check: ≤ 40/s"
pub(super) fn bounds_note(results: &ResultSet, metric: &LabelledMetric) -> String {
    let bound = |check| format!("check: {}", condition(check, metric.unit));
    checks_of(results, metric).map(bound).collect::<Vec<_>>().join(", ")
}

/// A mean can lie within a bound that single replications pass.
fn fails(variant: &VariantResults, metric: &LabelledMetric) -> bool {
    variant.verdicts().iter().any(|it| it.check.metric == metric.id && !it.passed)
}

/// A lower bound has none, since it has no upper end.
pub(super) fn interval(estimate: &Estimate) -> (f64, f64) {
    let interval = estimate.interval.filter(|_| !estimate.is_lower_bound);
    interval.unwrap_or((estimate.mean, estimate.mean))
}

/// Marks a point whose true place is at least this far along.
pub(super) fn lower_bound(point: Point) -> Mark {
    Form::Wedge(point).keyed(Ink::Text, "at least: cut off by the end of the run")
}

/// A bar with its interval and its value. The pair is its middle and half its height.
fn bar(
    variant: &VariantResults,
    metric: &LabelledMetric,
    (y, half): Point,
    ink: Ink,
    key: &str,
) -> Vec<Mark> {
    let Some(estimate) = variant.estimate(&metric.id) else {
        return vec![Form::Label((0.0, y), "no value".into()).ink(Ink::Soft)];
    };
    let (low, high) = interval(&estimate);
    let text = words::mean(metric.unit, &estimate);
    let (cross, ink_of_text) =
        if fails(variant, metric) { (" ✗", Ink::Bad) } else { ("", Ink::Text) };
    let mut marks = vec![
        Form::Cell((0.0, y - half), (estimate.mean, y + half), String::new()).keyed(ink, key),
        Form::Label((high, y), text + cross).ink(ink_of_text),
    ];
    marks.extend(
        (high - low > high * 1e-3).then(|| Form::Line(vec![(low, y), (high, y)]).ink(Ink::Text)),
    );
    marks
}

/// A row for each variant, as far as they fit, and a panel for each of these.
fn by_row(
    results: &ResultSet,
    (name, title): (&str, &str),
    panels: impl Fn(&[VariantResults]) -> Vec<(Axis, String, Vec<Mark>)>,
) -> Figure {
    let shown = &results.variants[..results.variants.len().min(MOST_PANELS)];
    let y = Axis::rows(shown.iter().map(|variant| short_name(results, variant)));
    let panels = panels(shown)
        .into_iter()
        .map(|(x, note, marks)| Panel { note, ..Panel::new(x, y.clone(), marks) });
    let figure = Figure::new(name, title, panels.collect())
        .noting(means_note(results, true))
        .noting(grid_note(results));
    match results.variants.len() {
        all if all > shown.len() => {
            figure.noting(format!("the first {} of {all} variants", shown.len()))
        }
        _ => figure,
    }
}

fn overview(results: &ResultSet) -> Option<Figure> {
    let metrics = MetricIndex::of(results).telling(4);
    let panel = |metric: &LabelledMetric, shown: &[VariantResults]| {
        let half = (0.12 * shown.len() as f64).min(0.34);
        let bars = shown.iter().enumerate();
        let bars =
            bars.flat_map(|(at, it)| bar(it, metric, (at as f64, half), Ink::Variant(at), ""));
        let x = Axis::new(capital(&metric.label), metric.unit, Extent::Labelled);
        let marks = bars.chain(bounds(results, metric, Form::Moment)).collect();
        (x, bounds_note(results, metric), marks)
    };
    let panels =
        |shown: &[VariantResults]| metrics.iter().map(|metric| panel(metric, shown)).collect();
    let has_rows = !metrics.is_empty() && !results.is_search();
    let has_failures =
        results.variants.iter().any(|it| metrics.iter().any(|metric| fails(it, metric)));
    let note = if has_failures { "✗ fails the check" } else { "" };
    has_rows.then(|| {
        let finding = Choice::of(results)
            .and_then(|own| own.in_brief(results))
            .or_else(|| finding::of_means(results, &metrics[0].id));
        by_row(results, ("variants", "The variants compared"), panels).finding(finding).noting(note)
    })
}

pub(super) fn collisions(results: &ResultSet) -> Vec<Figure> {
    let metrics = MetricIndex::of(results);
    let rates = metrics.like(Role::Source, CollisionRate);
    let details = results.variants.iter().filter_map(|variant| variant.detail.as_ref());
    let mut windows: Vec<String> = details.map(|it| duration(it.collision_window_s)).collect();
    windows.dedup();
    let window = if windows.len() == 1 { &windows[0] } else { "the collision window" };
    let figure = |rate: &LabelledMetric| {
        let source = rate.id.owner.name();
        let random = metrics.named(&rate.id.owner.metric(CollisionRateRandom));
        let title = format!("Share of requests within {window} of another instance's");
        let row = |(at, variant): (usize, &VariantResults)| {
            let (y, ink, key) = (at as f64, Ink::Variant(at), "the same requests at random times");
            if results.variants.len() <= MOST_PAIRS {
                let own = bar(variant, rate, (y - 0.19, 0.17), ink, "");
                return [own, bar(variant, &random, (y + 0.19, 0.17), Ink::Haze, key)].concat();
            }
            let ring =
                mean(variant, &random.id).map(|it| Form::Ring((it, y)).keyed(Ink::Text, key));
            bar(variant, rate, (y, 0.3), ink, "").into_iter().chain(ring).collect()
        };
        let x = Axis::new(title, Unit::Share, Extent::Labelled);
        let name =
            if rates.len() > 1 { format!("collisions-{source}") } else { "collisions".into() };
        let title = format!("Collisions at {source}, against the random yardstick");
        by_row(results, (&name, &title), |shown| {
            vec![(x.clone(), String::new(), shown.iter().enumerate().flat_map(row).collect())]
        })
        .finding(finding::of_means(results, &rate.id))
    };
    let happens = |it: &&LabelledMetric| {
        results.variants.iter().any(|variant| mean(variant, &it.id) > Some(0.0))
    };
    rates.iter().filter(happens).take(MOST_PANELS).map(figure).collect()
}

/// Load against staleness or lag, with the variants that nothing beats on both. A startup spread
/// leaves staleness alone, and is paid for in the time to the first success.
fn trade_off(results: &ResultSet) -> Option<Figure> {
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

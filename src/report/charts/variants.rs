//! Variants side by side, over all replications.

use super::finding;
use super::shown::MOST_PANELS;
use crate::metrics::MetricKind::{CollisionRate, CollisionRateRandom};
use crate::metrics::{Check, Relation, Role, Unit};
use crate::report::choice::Choice;
use crate::report::entity::mean;
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel, Point};
use crate::report::headline::{LabelledMetric, MetricIndex};
use crate::report::names::{grid_note, short_name};
use crate::report::words::{self, capital, condition, duration};
use crate::results::{Estimate, ResultSet, VariantResults};

/// With more variants, there is no room for the yardstick to have a bar of its own.
const MOST_PAIRS: usize = 8;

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
pub(super) fn checks_of<'a>(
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
pub(super) fn fails(variant: &VariantResults, metric: &LabelledMetric) -> bool {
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

pub(super) fn overview(results: &ResultSet) -> Option<Figure> {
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

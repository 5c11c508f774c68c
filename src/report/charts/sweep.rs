//! A grid of variants: curves against one swept setting, and heat maps of two.

use super::variants::{bounds, bounds_note, interval, lower_bound, means_note};
use crate::metrics::Unit;
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel};
use crate::report::headline::{LabelledMetric, MetricIndex};
use crate::report::words::{self, capital, list};
use crate::results::{self, Estimate, ResultSet, VariantResults};

const MOST_CURVES: usize = 5;

pub(super) fn figures(results: &ResultSet) -> Vec<Figure> {
    let metrics = MetricIndex::of(results).telling(4);
    let swept = results.axes.iter().enumerate().filter(|(_, axis)| axis.labels.len() > 1);
    let swept: Vec<(usize, &results::Dimension)> = swept.collect();
    // Any further settings are held at their first value.
    let held = swept.iter().skip(2).map(|(_, it)| format!("{}={}", it.path, it.labels[0]));
    let held = list(&held.collect::<Vec<_>>());
    let cell = |variant: &VariantResults| {
        let point = &variant.point;
        let place = |nth: usize| match swept.get(nth) {
            Some((at, axis)) => point.get(*at).copied().filter(|place| *place < axis.labels.len()),
            None => Some(0),
        };
        (2..swept.len()).all(|nth| place(nth) == Some(0)).then_some((place(0)?, place(1)?))
    };
    let cells = results.variants.iter().filter_map(|it| cell(it).map(|(x, y)| (x, y, it)));
    let cells: Vec<Cell> = cells.collect();
    let figures = match swept[..] {
        _ if cells.is_empty() || metrics.is_empty() => Vec::new(),
        [] => Vec::new(),
        [(_, x)] => vec![curves(results, &metrics, &cells, x, None)],
        [(_, x), (_, y), ..] => {
            let maps = metrics
                .iter()
                .take(3)
                .enumerate()
                .map(|(at, it)| heat_map(results, it, &cells, [x, y], at));
            let curves = (y.labels.len() <= MOST_CURVES)
                .then(|| curves(results, &metrics, &cells, x, Some(y)));
            curves.into_iter().chain(maps).collect()
        }
    };
    let held = if held.is_empty() { held } else { format!("with {held}") };
    figures.into_iter().map(|figure| figure.noting(&held)).collect()
}

/// Its place on the first two axes.
type Cell<'a> = (usize, usize, &'a VariantResults);

/// Shares often differ only in their last nines, which an axis from zero would hide.
pub(super) fn metric_axis(metric: &LabelledMetric) -> Axis {
    let extent = if metric.unit == Unit::Share { Extent::Fitted } else { Extent::Elastic };
    Axis::new(capital(&metric.label), metric.unit, extent)
}

/// A line through means. Their intervals are a band, or whiskers if it has a key among others.
pub(super) fn curve(mut points: Vec<(f64, Estimate)>, ink: Ink, key: &str) -> Vec<Mark> {
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let edges = points.iter().map(|(x, it)| (*x, interval(it).0, interval(it).1));
    let mut marks = match key {
        "" => vec![Form::Area(edges.collect()).ink(Ink::Haze)],
        _ => edges.map(|(x, low, high)| Form::Line(vec![(x, low), (x, high)]).ink(ink)).collect(),
    };
    marks.push(Form::Line(points.iter().map(|(x, it)| (*x, it.mean)).collect()).keyed(ink, key));
    let cut_off = points.iter().filter(|(_, it)| it.is_lower_bound);
    marks.extend(cut_off.map(|(x, it)| lower_bound((*x, it.mean))));
    marks
}

fn curves(
    results: &ResultSet,
    metrics: &[LabelledMetric],
    cells: &[Cell],
    x: &results::Dimension,
    by: Option<&results::Dimension>,
) -> Figure {
    let numbers = x.numbers.as_ref().filter(|(_, numbers)| numbers.len() == x.labels.len());
    let axis = match numbers {
        Some((unit, _)) => Axis::new(&x.path, *unit, Extent::Fitted),
        None => Axis::named(&x.path, x.labels.clone()),
    };
    let place = |at: usize| numbers.map_or(at as f64, |(_, numbers)| numbers[at]);
    let keys = by.map_or(vec![String::new()], |by| {
        by.labels.iter().map(|it| format!("{}={it}", by.path)).collect()
    });
    let panel = |metric: &LabelledMetric| {
        let mut marks = bounds(results, metric, Form::Level);
        for (row, key) in keys.iter().enumerate() {
            let ink = if by.is_some() { Ink::nth(row) } else { Ink::Other };
            let own = cells.iter().filter(|cell| cell.1 == row);
            let points: Vec<_> =
                own.filter_map(|it| Some((place(it.0), it.2.estimate(&metric.id)?))).collect();
            let dots = points.iter().filter(|_| x.labels.len() <= 40);
            let dots: Vec<_> = dots.map(|(x, it)| Form::Dot((*x, it.mean)).ink(ink)).collect();
            marks.extend(curve(points, ink, key).into_iter().chain(dots));
        }
        Panel {
            note: bounds_note(results, metric),
            ..Panel::new(axis.clone(), metric_axis(metric), marks)
        }
    };
    let paths: Vec<String> = [x].into_iter().chain(by).map(|axis| axis.path.clone()).collect();
    let title = format!("The effect of {}", list(&paths));
    Figure::new("sweep", title, metrics.iter().map(panel).collect())
        .finding(metrics.first().and_then(|own| super::finding::of_means(results, &own.id)))
        .noting(means_note(results, true))
}

fn heat_map(
    results: &ResultSet,
    metric: &LabelledMetric,
    cells: &[Cell],
    [x, y]: [&results::Dimension; 2],
    nth: usize,
) -> Figure {
    let means: Vec<_> =
        cells.iter().filter_map(|cell| Some((cell, cell.2.estimate(&metric.id)?))).collect();
    let values = means.iter().map(|(_, estimate)| estimate.mean);
    let (least, most) = (values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max));
    let is_log = least > 0.0 && most > 25.0 * least;
    let heat = |value: f64| match is_log {
        true => libm::log(value / least) / libm::log(most / least),
        false => (value - least) / (most - least).max(f64::MIN_POSITIVE),
    };
    let value = |heat: f64| {
        if is_log { least * libm::pow(most / least, heat) } else { least + heat * (most - least) }
    };
    let key = |heat| {
        Form::Stretch(f64::NAN, f64::NAN)
            .keyed(Ink::Heat(heat), words::value(metric.unit, value(heat)))
    };
    let mut marks: Vec<Mark> = [0.0, 0.25, 0.5, 0.75, 1.0].map(key).into();
    marks.truncate(if most > least { usize::MAX } else { 0 });
    let has_values = !means.is_empty();
    let has_bounds = means.iter().any(|(_, estimate)| estimate.is_lower_bound);
    let mut has_failures = false;
    for (&(column, row, variant), Estimate { mean, is_lower_bound, .. }) in means {
        let (column, row, fails) = (column as f64, row as f64, !variant.passes());
        has_failures |= fails;
        let at_least = if is_lower_bound { "≥ " } else { "" };
        let text = format!("{at_least}{}", words::value(metric.unit, mean))
            + if fails { " ✗" } else { "" };
        let cell = Form::Cell((column - 0.49, row - 0.48), (column + 0.49, row + 0.48), text);
        marks.push(cell.ink(Ink::Heat(heat(mean))));
    }
    let title = format!("{} by {} and {}", capital(&metric.label), x.path, y.path);
    let [x, y] = [x, y].map(|axis| Axis::named(&axis.path, axis.labels.clone()));
    let name = if nth == 0 { "heatmap".into() } else { format!("heatmap-{}", nth + 1) };
    let [least, most] = [least, most].map(|end| words::value(metric.unit, end));
    Figure::new(name, title, vec![Panel::new(x, y, marks)])
        .finding((has_values && !has_bounds).then(|| format!("from {least} to {most}")))
        .noting(means_note(results, false))
        .noting(if is_log { "colours on a log scale" } else { "" })
        .noting(if has_bounds { "≥ at least: cut off by the end of the run" } else { "" })
        .noting(if has_failures { "✗ fails a check" } else { "" })
}

//! What a search tried, and what each value costs in delay.

use super::sweep::{curve, metric_axis};
use super::variants::bounds;
use crate::metrics::Relation;
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::headline::Metric;
use crate::report::search::metrics;

use crate::report::words::value;
use crate::results::{Goal, Results, Stage};

/// Of the checked metrics, and of the delays.
const MOST_PANELS: usize = 2;

pub(super) fn figure(results: &Results) -> Option<Figure> {
    let search = results.search.as_ref().filter(|search| !search.trials.is_empty())?;
    let x = Axis::new(&search.path, search.unit, Extent::Fitted);
    let panel = |(at, metric): (usize, &Metric)| {
        let trials = search.trials.iter().filter_map(|it| Some((it, (*it.estimates.get(at)?)?)));
        let searched = trials.clone().filter(|(trial, _)| trial.stage != Stage::Confirm);
        let means = searched.clone().map(|(trial, estimate)| (trial.value, estimate)).collect();
        let mut marks = curve(metric.unit, means, Ink::Usual, "");
        marks.extend(bounds(results, metric, Form::Level));

        // A check of every replication is decided by the worst, which the mean does not show.
        let mut checks = results.baseline().into_iter().flat_map(|baseline| &baseline.checks);
        if let Some(check) = checks.find(|it| it.metric == metric.name && !it.of_mean) {
            let is_floor = matches!(check.relation, Relation::Above | Relation::AtLeast);
            let mut worst: Vec<_> = searched
                .map(|(trial, it)| (trial.value, if is_floor { it.min } else { it.max }))
                .collect();
            worst.sort_by(|a, b| a.0.total_cmp(&b.0));
            marks.push(Form::Line(worst).keyed(Ink::Warning, "worst replication"));
        }
        let answer = search
            .answer()
            .map(|it| Form::Moment(it.value).keyed(Ink::Odd, format!("answer: {}", it.label)));
        marks.extend(answer);
        marks.extend(trials.map(|(trial, estimate)| match trial.passed {
            true => Form::Dot((trial.value, estimate.mean)).keyed(Ink::Other, "passed"),
            false => Form::Ring((trial.value, estimate.mean)).keyed(Ink::Bad, "failed"),
        }));
        let cost = if at < search.checked.len() { "" } else { "Cost: " };
        let note = search.answer().and_then(|answer| {
            let mean = (*answer.estimates.get(at)?)?.mean;
            Some(format!("{} at {}", value(metric.unit, mean), answer.label))
        });
        Panel {
            note: note.unwrap_or_default(),
            ..Panel::new(x.clone(), metric_axis(metric, cost), marks)
        }
    };
    let metrics = metrics(results, search);
    let checked = metrics.iter().enumerate().take(search.checked.len().min(MOST_PANELS));
    let delays = metrics.iter().enumerate().skip(search.checked.len()).take(MOST_PANELS);
    let goal = if search.goal == Goal::Smallest { "smallest" } else { "largest" };
    let title = match search.answer() {
        Some(answer) => format!("The {goal} safe {} found is {}", search.path, answer.label),
        None => format!("No safe {} was found in {}", search.path, search.range),
    };
    let panels = checked.chain(delays).map(panel).collect();
    Some(
        Figure::new("search", title, panels)
            .noting("each value tried: the mean and its 95% interval"),
    )
}

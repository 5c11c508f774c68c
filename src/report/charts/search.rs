//! What a search tried, and what each value costs in delay.

use super::sweep::{curve, metric_axis};
use super::variants::{bounds, bounds_note};
use crate::report::answer::edge::{Measure, checked, checked_costs, costs, goal};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::words::mean;
use crate::results::{ResultSet, SearchStage};

const MOST_CHECKED: usize = 2;
const MOST_PANELS: usize = 3;

pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let search = results.search.as_ref().filter(|search| !search.trials.is_empty())?;
    let x = Axis::new(&search.path, search.unit, Extent::Fitted);
    let checks = || results.baseline().into_iter().flat_map(|baseline| &baseline.checks);
    let panel = |measure: &Measure| {
        let metric = &measure.metric;
        let trials = search.trials.iter().filter_map(|it| Some((it, measure.of(it)?)));
        let searched = trials.clone().filter(|(trial, _)| trial.stage != SearchStage::Confirm);
        let means = searched.clone().map(|(trial, estimate)| (trial.value, estimate)).collect();
        let mut marks = curve(means, Ink::Usual, "");
        marks.extend(bounds(results, metric, Form::Level));

        // A check of every replication is decided by the worst, which the mean does not show.
        if let Some(check) = checks().find(|it| it.metric == metric.id && !it.of_mean) {
            let is_floor = check.is_floor();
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
            true => Form::Dot((trial.value, estimate.mean)).keyed(Ink::Other, "all checks held"),
            false => Form::Ring((trial.value, estimate.mean)).keyed(Ink::Bad, "a check failed"),
        }));
        let answer = search.answer().and_then(|answer| {
            Some(format!("{} at {}", mean(metric.unit, &measure.of(answer)?), answer.label))
        });
        let mut notes: Vec<String> =
            answer.into_iter().chain([bounds_note(results, metric)]).collect();
        notes.retain(|note| !note.is_empty());
        Panel { note: notes.join(" · "), ..Panel::new(x.clone(), metric_axis(metric), marks) }
    };
    // A check that held at every value had no part in the answer.
    let decides = |measure: &Measure| {
        let mut own = checks().filter(|check| check.metric == measure.metric.id);
        own.any(|check| search.trials.iter().any(|trial| measure.fails(check, trial)))
    };
    let mut shown = checked(results, search);
    if shown.iter().any(decides) {
        shown.retain(decides);
    }
    shown.truncate(MOST_CHECKED);
    let mut delays = checked_costs(results, search);
    delays.retain(|delay| shown.iter().all(|it| it.metric.id != delay.metric.id));
    shown.extend(delays.into_iter().chain(costs(results, search)));
    let path = &search.path;
    let title = match (search.answer(), search.window()) {
        (Some(it), _) => format!("The {} safe {path} found is {}", goal(search.goal), it.label),
        _ if results.is_interrupted => {
            format!("The values of {path} tried before the interruption")
        }
        (_, Some(window)) => format!("The checks held for {path} {}", window.in_words()),
        _ => format!("No safe {path} was found in {}", search.range),
    };
    let panels = shown.iter().take(MOST_PANELS).map(panel).collect();
    Some(
        Figure::new("search", title, panels)
            .noting("each value tried, and what it costs in delay: means with 95% intervals"),
    )
}

//! The best settings: the trade-off that they lie on, and what each of them does.

use super::sweep::{curve, metric_axis};
use crate::report::answer::optimum::{binding, in_words, superlative};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel, Point};
use crate::report::headline::{LabelledMetric, MetricIndex};
use crate::report::words::{self, capital, condition};
use crate::results::{Optimum, Profile, ResultSet, SearchStage, Trial};

/// A pass on fewer replications says little.
const FEW: usize = 5;

pub(super) fn figures(results: &ResultSet) -> Vec<Figure> {
    let Some(optimum) = &results.optimum else { return Vec::new() };
    let metric = MetricIndex::of(results).named(&optimum.metric);
    [trade_off(results, optimum, &metric), settings(optimum, &metric)]
        .into_iter()
        .flatten()
        .collect()
}

fn dot(trial: &Trial, at: Point) -> Mark {
    match trial.passed {
        true if trial.of < FEW => {
            Form::Dot(at).keyed(Ink::Haze, format!("held in under {FEW} runs"))
        }
        true => Form::Dot(at).keyed(Ink::Usual, "all checks held"),
        false => Form::Ring(at).keyed(Ink::Bad, "a check failed"),
    }
}

/// The metric against the check that holds it back.
fn trade_off(results: &ResultSet, optimum: &Optimum, metric: &LabelledMetric) -> Option<Figure> {
    let (check, measure) = binding(results, optimum)?;
    let place = |trial: &Trial| {
        let own = measure.of(trial)?;
        let worst = if check.is_floor() { own.min } else { own.max };
        Some((if check.of_mean { own.mean } else { worst }, trial.sought()?.mean))
    };
    let searched = optimum.trials.iter().filter(|trial| trial.stage != SearchStage::Confirm);
    let is_sparse = 2 * searched.clone().filter(|it| it.of == 1).count() > searched.clone().count();
    let mut marks: Vec<Mark> =
        searched.filter_map(|trial| Some(dot(trial, place(trial)?))).collect();
    let bound = format!("check: {}", condition(check, measure.metric.unit));
    marks.push(Form::Moment(check.bound).keyed(Ink::Text, bound));
    let answer = optimum.answer().and_then(|trial| Some((trial, place(trial)?)));
    marks.extend(answer.iter().flat_map(|(_, at)| {
        [Form::Level(at.1).keyed(Ink::Check, "the answer"), Form::Dot(*at).ink(Ink::Check)]
    }));
    let title = match answer {
        Some((trial, _)) => {
            let (best, value) =
                (superlative(optimum.aim), words::mean(metric.unit, &trial.sought()?));
            format!("The {best} {} found is {value}, with {}", metric.label, in_words(&trial.label))
        }
        None => "No settings tried were confirmed to pass the checks".into(),
    };
    let of = if check.of_mean { "mean" } else { "worst replication" };
    let x = Axis::new(
        format!("{}, {of}", capital(&measure.metric.label)),
        measure.metric.unit,
        Extent::Fitted,
    );
    let y = Axis { extent: Extent::Fitted, ..metric_axis(metric) };
    Some(
        Figure::new("optimum", title, vec![Panel::new(x, y, marks)])
            .noting("a mark for each combination tried")
            .noting(if is_sparse { "most had one replication" } else { "" }),
    )
}

fn settings(optimum: &Optimum, metric: &LabelledMetric) -> Option<Figure> {
    let panel = |profile: &Profile| {
        let measured = || {
            profile
                .trials
                .iter()
                .filter_map(|trial| Some((trial, trial.sought()?.possible(metric.unit))))
        };
        let line = measured().map(|(trial, own)| (trial.value, own)).collect();
        let (x, mut marks) = match profile.unit {
            Some(unit) => {
                (Axis::new(&profile.path, unit, Extent::Fitted), curve(line, Ink::Usual, ""))
            }
            None => {
                let ticks: Vec<_> =
                    profile.trials.iter().map(|it| (it.value, it.label.clone())).collect();
                let end = ticks.last().map_or(0.0, |tick| tick.0) + 0.5;
                (
                    Axis::new(&profile.path, metric.unit, Extent::Ticked(-0.5, end, ticks)),
                    Vec::new(),
                )
            }
        };
        let chosen = profile.trials.iter().find(|trial| trial.label == profile.chosen);
        let key = if optimum.answer.is_some() { "the answer" } else { "the nearest" };
        marks.extend(chosen.map(|trial| Form::Moment(trial.value).keyed(Ink::Check, key)));
        marks.extend(measured().map(|(trial, own)| dot(trial, (trial.value, own.mean))));
        Panel { note: profile.chosen.clone(), ..Panel::new(x, metric_axis(metric), marks) }
    };
    let replications = optimum.profiles.first()?.trials.first()?.of;
    let title = format!("What each setting does to {}, with the others held", metric.label);
    let figure = Figure::new("settings", title, optimum.profiles.iter().map(panel).collect());
    Some(
        figure.noting(format!(
            "means of {replications} replications; the band is their 95% interval"
        )),
    )
}

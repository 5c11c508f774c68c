//! The best settings in words: what they give, what stops them, and which of them matter.

use super::edge::{Measure, measures};
use crate::metrics::{Check, Unit};
use crate::report::headline::MetricIndex;
use crate::report::losses;
use crate::report::table::TextTable;
use crate::report::words::{self, NOTHING, counted, list, plain};
use crate::results::{
    Aim, CheckVerdict, Estimate, Optimum, Profile, ResultSet, Trial, VariantResults,
};

/// A setting that moves the metric by less than this share of it makes no difference.
const SLIGHT: f64 = 0.02;

pub(in crate::report) fn superlative(aim: Aim) -> &'static str {
    if aim == Aim::Minimize { "lowest" } else { "highest" }
}

/// "a=1, b=2 and c=3"
pub(in crate::report) fn in_words(settings: &str) -> String {
    let mut parts: Vec<String> = Vec::new();
    for word in settings.split(' ') {
        // A table as a value has spaces of its own.
        match parts.last_mut().filter(|last| {
            last.matches('{').count() > last.matches('}').count() || !word.contains('=')
        }) {
            Some(last) => *last += &format!(" {word}"),
            None => parts.push(word.to_owned()),
        }
    }
    list(&parts)
}

pub(super) fn conclusion(results: &ResultSet, optimum: &Optimum) -> Vec<String> {
    let metric = MetricIndex::of(results).named(&optimum.metric);
    let (best, runs) = (superlative(optimum.aim), counted(optimum.runs as f64, "run"));
    let figure = |variant: &VariantResults| {
        Some(words::estimate(metric.unit, &variant.estimate(&metric.id)?))
    };
    let [written, shown, ..] = &results.variants[..] else {
        return vec![format!("The search ended after {runs}, with nothing to show.")];
    };
    let (settings, label) = (in_words(&shown.name), &metric.label);
    let own = figure(shown).unwrap_or("no value".into());
    let lead = match optimum.answer() {
        Some(Trial { held, of, .. }) => {
            let fails = if written.passes() { "" } else { ", which fails a check" };
            let against = figure(written)
                .map(|it| format!(", against {it} as written{fails}"))
                .unwrap_or_default();
            let passing = if shown.checks.is_empty() { "" } else { " that passes" };
            let evidence = match shown.checks.is_empty() {
                true => format!("measured on {of} fresh replications"),
                false => format!("every check held in {held} of {of} fresh replications"),
            };
            let lost =
                shown.lost(&metric.id).filter(|lost| losses::matter(false, [*lost].into_iter()));
            let lost = losses::aside(&metric.id.owner, lost);
            let lowest = shown.lowest(&metric.id).map(|it| words::share(it.mean));
            let lost = lowest.filter(|it| !own.starts_with(it)).map_or(lost, |it| {
                format!(" ({it} if the cycles that are overdue at the end fail)")
            });
            format!(
                "With {settings}, {label} is {own}{lost}, the {best} found{passing}{against}; {evidence}."
            )
        }
        None if results.is_interrupted => format!(
            "The search was interrupted after {runs}, and has confirmed nothing; so far {settings} leads, with {label} at {own}."
        ),
        None => match misses(shown) {
            misses if misses.is_empty() && figure(shown).is_none() => {
                format!("No settings tried give {label} a value.")
            }
            misses if misses.is_empty() => format!(
                "No settings tried were confirmed: at the nearest, {settings}, a check of the mean holds too narrowly to hold in another run."
            ),
            misses => format!(
                "No settings tried pass the checks: at the nearest, {settings}, {}.",
                misses.join("; ")
            ),
        },
    };
    let is_bound = optimum.aim == Aim::Minimize && shown.cut_off(&metric.id) > 0;
    let cut_off = is_bound.then(|| {
        format!("The end of the run cuts off {label}, so other settings may be better. Run longer to know: raise duration.")
    });
    let is_short = optimum.answer.is_none() && shown.verdicts().iter().any(|it| it.is_undecided);
    let short = is_short.then(|| {
        "A check fails only on figures that the end of the run cut off: raise duration.".to_owned()
    });
    let notes = [idle(optimum), at_an_end(optimum)]
        .into_iter()
        .flatten()
        .filter(|_| optimum.answer.is_some());
    [lead].into_iter().chain(cut_off).chain(short).chain(notes).map(|it| plain(&it)).collect()
}

/// Each check that fails, and by how much.
pub(in crate::report) fn misses(variant: &VariantResults) -> Vec<String> {
    let miss = |CheckVerdict { check, worst, held, of, is_undecided, .. }: CheckVerdict<'_>| {
        let (unit, text) = (check.metric.definition().unit, &check.text);
        let often = format!("in {} of {of} replications", of - held);
        let Some(worst) = worst.filter(|_| (check.of_mean || unit != Unit::YesNo) && !is_undecided)
        else {
            return format!("{text} fails {often}");
        };
        let gap = (worst - check.bound).abs();
        let gap = match unit {
            Unit::Share | Unit::YesNo => format!("{} points", words::number(100.0 * gap)),
            _ => words::value(unit, gap),
        };
        match check.of_mean {
            true => format!("{text} fails by {gap}"),
            false => format!("{text} fails {often}, by up to {gap}"),
        }
    };
    variant.verdicts().into_iter().filter(|it| !it.passed).map(miss).collect()
}

/// The least and the most that the metric is along a profile.
fn extremes(profile: &Profile) -> Option<[Estimate; 2]> {
    let all = || profile.trials.iter().filter_map(Trial::sought);
    let by_mean = |a: &Estimate, b: &Estimate| a.mean.total_cmp(&b.mean);
    Some([all().min_by(by_mean)?, all().max_by(by_mean)?])
}

/// Whether it moves the metric by more than a little, and by more than noise.
fn moves(unit: Unit, profile: &Profile) -> bool {
    extremes(profile).is_none_or(|[least, most]| {
        let size = if unit == Unit::Share { most.mean.min(1.0 - least.mean) } else { most.mean };
        let gap = most.mean - least.mean;
        gap > SLIGHT * size && [least, most].iter().any(|it| it.reach() < Some(gap))
    })
}

/// Whether it has a value of the metric that the end of the run did not cut off.
fn is_known(trial: &Trial) -> bool {
    trial.sought().is_some() && trial.omitted.first().is_none_or(|own| own.cut_off == 0)
}

fn matters(optimum: &Optimum, profile: &Profile) -> bool {
    let fails = profile.trials.iter().any(|trial| !trial.passed || !is_known(trial));
    fails || profile.trials.len() < 2 || moves(optimum.metric.definition().unit, profile)
}

fn idle(optimum: &Optimum) -> Option<String> {
    let idle = optimum.profiles.iter().filter(|profile| !matters(optimum, profile));
    let paths: Vec<String> = idle.map(|profile| profile.path.clone()).collect();
    let verb = if paths.len() == 1 { "does" } else { "do" };
    (!paths.is_empty()).then(|| {
        format!("Around this answer, {} {verb} not matter: no value tried made a clear difference or failed a check.", list(&paths))
    })
}

fn at_an_end(optimum: &Optimum) -> Option<String> {
    let is_at_end = |profile: &&Profile| {
        let mut ends = [profile.trials.first(), profile.trials.last()].into_iter().flatten();
        profile.unit.is_some()
            && ends.any(|end| end.label == profile.chosen && end.value != 0.0)
            && moves(optimum.metric.definition().unit, profile)
    };
    let paths: Vec<String> =
        optimum.profiles.iter().filter(is_at_end).map(|it| it.path.clone()).collect();
    (!paths.is_empty()).then(|| {
        format!(
            "The answer is at the end of the range for {}: a wider one may do better.",
            list(&paths)
        )
    })
}

/// The check that most often stops a point that is better than the answer, or else any point.
pub(in crate::report) fn binding<'a>(
    results: &'a ResultSet,
    optimum: &Optimum,
) -> Option<(&'a Check, Measure)> {
    let sign = if optimum.aim == Aim::Minimize { 1.0 } else { -1.0 };
    let cost = |trial: &Trial| trial.sought().map(|it| sign * it.mean);
    let to_beat = optimum.answer().and_then(cost).unwrap_or(f64::MAX);
    let checks = results.baseline()?.checks.iter().filter(|check| {
        // Two columns of yes and no would show no trade-off.
        check.metric != optimum.metric && check.metric.definition().unit != Unit::YesNo
    });
    let measured = checks.filter_map(|check| {
        let mut all = measures(results, &optimum.metrics, 0).into_iter();
        Some((check, all.find(|it| it.metric.id == check.metric)?))
    });
    measured.rev().max_by_key(|(check, measure)| {
        let failed = || optimum.trials.iter().filter(|trial| measure.fails(check, trial));
        (failed().filter(|trial| cost(trial) < Some(to_beat)).count(), failed().count())
    })
}

pub(super) fn settings(results: &ResultSet, optimum: &Optimum) -> Option<TextTable> {
    let metric = MetricIndex::of(results).named(&optimum.metric);
    let has_checks = !results.baseline()?.checks.is_empty();
    let cells = |[setting, chosen, tried, held, span]: [&str; 5]| -> Vec<String> {
        let held = Some(held).filter(|_| has_checks);
        [setting, chosen, tried].into_iter().chain(held).chain([span]).map(plain).collect()
    };
    let row = |profile: &Profile| {
        let labels = |all: &[Trial]| match all {
            [first, .., last] if profile.unit.is_some() => {
                format!("{} to {}", first.label, last.label)
            }
            _ => all.iter().map(|it| it.label.as_str()).collect::<Vec<_>>().join(", "),
        };
        let held = profile.trials.chunk_by(|a, b| a.passed == b.passed).filter(|run| run[0].passed);
        let held = held.map(labels).collect::<Vec<_>>().join(", ");
        let span = extremes(profile).map_or(NOTHING.into(), |[least, most]| {
            match moves(metric.unit, profile) {
                true => format!(
                    "{} to {}",
                    words::mean(metric.unit, &least),
                    words::mean(metric.unit, &most)
                ),
                false => "no clear change".into(),
            }
        });
        let unknown = profile
            .trials
            .chunk_by(|a, b| is_known(a) == is_known(b))
            .filter(|run| !is_known(&run[0]));
        let span = match unknown.map(labels).collect::<Vec<_>>().join(", ") {
            unknown if unknown.is_empty() || span == NOTHING => span,
            unknown if moves(metric.unit, profile) => format!("{span}; not known at {unknown}"),
            unknown => format!("not known at {unknown}"),
        };
        let held = if held.is_empty() { "none".into() } else { held };
        cells([&profile.path, &profile.chosen, &labels(&profile.trials), &held, &span])
    };
    let chosen = if optimum.answer.is_some() { "answer" } else { "nearest" };
    let head = cells(["setting", chosen, "tried", "checks held at", &metric.label]);
    let replications = optimum.profiles.first()?.trials.first()?.of;
    let points =
        optimum.trials.iter().filter(|it| it.stage != crate::results::SearchStage::Confirm).count();
    Some(TextTable {
        title: format!(
            "Each setting alone, with the others held; {replications} replications a value"
        ),
        rows: [head].into_iter().chain(optimum.profiles.iter().map(row)).collect(),
        note: format!(
            "The search tried {} in {}.",
            counted(points as f64, "combination"),
            counted(optimum.runs as f64, "run")
        ),
    })
}

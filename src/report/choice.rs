//! The design that the results favour, if the checks and the noise allow one.

use std::cmp::Ordering;

use super::answer::optimum::misses;
use super::comparison::{Contrast, changes_from};
use super::headline::{LabelledMetric, MetricIndex, are_far_apart};
use super::names::{short_name, variant_list};
use super::words::{self, list, plain};
use crate::metrics::{Better, MetricId, MetricKind};
use crate::results::{CheckVerdict, ResultSet, VariantResults};
use crate::scenario::BASELINE;

/// Among more, each against each would take too long, and no lead would be clear of all.
const MOST_RIVALS: usize = 30;

pub(super) enum Choice<'a> {
    /// It alone passes.
    Only(&'a VariantResults),
    /// Of several that pass or have no checks, it is clearly ahead on these metrics, and behind on none.
    Best(&'a VariantResults, Vec<LabelledMetric>),
    /// These pass, and each may lead on some metrics.
    Open(Vec<(&'a VariantResults, Vec<LabelledMetric>)>),
    /// So many pass or have no checks that they were not ranked.
    Unranked(usize),
    /// One passes, but the others fail only by what the run could not show.
    Unproven(&'a VariantResults),
    /// With the nearest to passing, if one stands out.
    NonePasses(Option<&'a VariantResults>),
}

impl<'a> Choice<'a> {
    /// None if nothing is compared, or nothing says what is better.
    pub(super) fn of(results: &'a ResultSet) -> Option<Self> {
        let (metrics, variants) = (MetricIndex::of(results), &results.variants);
        let has_checks = variants.iter().any(|own| !own.checks.is_empty());
        let is_comparison =
            variants.len() > 1 && !results.is_search() && results.agreement.is_none();
        if !is_comparison || !has_checks && results.headline.is_empty() {
            return None;
        }
        // One that drops a check of the baseline has not passed it.
        let has_all = |own: &VariantResults| {
            variants[0].checks.iter().all(|check| own.checks.iter().any(|it| it.text == check.text))
        };
        let passing: Vec<&VariantResults> =
            variants.iter().filter(|own| own.passes() && has_all(own)).collect();
        let mut deciding: Vec<LabelledMetric> = match results.headline.first() {
            Some(first) => vec![metrics.named(first)],
            None => metrics.in_brief(),
        };
        deciding.retain(|metric| metrics.better(metric) != Better::Neither);
        Some(match passing[..] {
            [] => Self::NonePasses(nearest(variants.iter().filter(|own| has_all(own)))),
            [only] if variants.iter().any(|own| !own.passes() && fails_by_chance(own)) => {
                Self::Unproven(only)
            }
            [only] => Self::Only(only),
            _ if passing.len() > MOST_RIVALS => Self::Unranked(passing.len()),
            _ => among(&metrics, &passing, &deciding),
        })
    }

    pub(super) fn in_words(&self, results: &ResultSet) -> String {
        let labels = |metrics: &[LabelledMetric]| {
            list(&metrics.iter().take(3).map(|it| it.label.clone()).collect::<Vec<_>>())
        };
        let has_checks = results.variants.iter().any(|own| !own.checks.is_empty());
        plain(&match self {
            Self::Only(own) => {
                format!("The results favour {}: no other design passes every check.", name(own))
            }
            Self::Best(own, metrics) => {
                let figure = |it: &LabelledMetric| {
                    Some(format!("{} ({})", it.label, words::mean(it.unit, &own.estimate(&it.id)?)))
                };
                let of = if has_checks { "of the designs that pass, it" } else { "it" };
                format!(
                    "The results favour {}: {of} is ahead in {}.",
                    name(own),
                    list(&metrics.iter().take(3).filter_map(figure).collect::<Vec<_>>())
                )
            }
            Self::Open(all) => {
                let leads = all.iter().filter(|(_, metrics)| !metrics.is_empty()).take(3);
                let leads: Vec<String> = leads
                    .map(|(own, metrics)| format!("{} leads in {}", name(own), labels(metrics)))
                    .collect();
                let names = variant_list(all.iter().map(|(own, _)| name(own)).collect());
                match leads.len() {
                    0 => format!(
                        "The results favour no one design: none of {names} is clearly ahead of the rest."
                    ),
                    1 => format!(
                        "The results favour no one design among {names}: {}, but not in all.",
                        leads[0]
                    ),
                    _ => format!("The choice among {names} is a trade-off: {}.", leads.join("; ")),
                }
            }
            Self::Unranked(count) => format!(
                "{} are too many to rank, so none is favoured: compare at most {MOST_RIVALS}.",
                match has_checks {
                    true => format!("The {count} designs that pass"),
                    false => format!("The {count} designs"),
                }
            ),
            Self::Unproven(own) => {
                format!(
                    "Only {} passes every check, but another fails too narrowly, or for too short a run, to rule it out.",
                    name(own)
                )
            }
            Self::NonePasses(None) => {
                "No design passes every check, so the results favour none.".into()
            }
            Self::NonePasses(Some(own)) => format!(
                "No design passes every check. The nearest is {}: {}.",
                name(own),
                misses(own).join("; ")
            ),
        })
    }

    /// For a chart's title.
    pub(super) fn in_brief(&self, results: &ResultSet) -> Option<String> {
        match self {
            Self::Only(own) | Self::Unproven(own) => {
                Some(format!("only {} passes", short_name(results, own)))
            }
            Self::Best(own, _) => Some(format!("{} does best", short_name(results, own))),
            Self::NonePasses(_) => Some("none passes every check".into()),
            Self::Open(_) | Self::Unranked(_) => None,
        }
    }
}

fn name(variant: &VariantResults) -> String {
    if variant.name == BASELINE { "the baseline".into() } else { variant.name.clone() }
}

/// The one that fails fewest checks, or misses the same single check by least.
fn nearest<'a>(variants: impl Iterator<Item = &'a VariantResults>) -> Option<&'a VariantResults> {
    let failures = |own: &'a VariantResults| {
        (own, Vec::from_iter(own.verdicts().into_iter().filter(|it| !it.passed)))
    };
    let mut all: Vec<_> = variants.map(failures).collect();
    let fewest = all.iter().map(|(_, failed)| failed.len()).min()?;
    all.retain(|(_, failed)| failed.len() == fewest);
    let miss = |failed: &[CheckVerdict<'_>]| {
        failed.first().map(|it| it.check.badness(it.lowest.or(it.worst)))
    };
    all.sort_by(|a, b| miss(&a.1).partial_cmp(&miss(&b.1)).unwrap_or(Ordering::Equal));
    let (own, first) = all.first()?;
    let is_further = |(_, other): &(_, Vec<CheckVerdict<'_>>)| match (&first[..], &other[..]) {
        ([a], [b]) => a.check.text == b.check.text && a.cut_off == 0 && miss(first) < miss(other),
        _ => false,
    };
    all[1..].iter().all(is_further).then_some(own)
}

/// Whether each check that it fails might hold in another run, or in a longer one.
fn fails_by_chance(variant: &VariantResults) -> bool {
    variant.verdicts().iter().filter(|verdict| !verdict.passed).all(|verdict| {
        let check = verdict.check;
        let interval = variant
            .estimate(&check.metric)
            .filter(|it| !it.is_lower_bound)
            .and_then(|it| it.interval);
        let is_close = match check.of_mean {
            true => interval
                .is_some_and(|(low, high)| check.holds(Some(low)) || check.holds(Some(high))),
            false => verdict.held > 0 && verdict.of - verdict.held <= 1,
        };
        is_close || verdict.is_undecided
    })
}

/// Whether it has no such time because nothing got through, or because it never recovered.
fn never_gets_there(variant: &VariantResults, metric: &MetricId) -> bool {
    let never_recovers = || {
        let endings = variant.recoveries(&metric.owner);
        !endings.is_empty() && endings.iter().all(|it| it.harm().is_some())
    };
    variant.estimate(metric).is_none()
        && (variant.lost(metric) > Some(0.0)
            || metric.kind == MetricKind::RecoveryTime && never_recovers())
}

fn among<'a>(
    metrics: &MetricIndex<'_>,
    passing: &[&'a VariantResults],
    deciding: &[LabelledMetric],
) -> Choice<'a> {
    // For each rival and metric: 1 if this one is clearly ahead, −1 if it may be far behind.
    let standing = |own: &VariantResults| -> Vec<Vec<i8>> {
        let rivals = passing.iter().copied().filter(|rival| !std::ptr::eq(*rival, own));
        let side = |rival: &VariantResults, change: Option<Contrast>, metric: &LabelledMetric| {
            // Lost work shortens a delay, so that lead is not trusted.
            let is_flattered = own.lost(&metric.id).is_some_and(|lost| lost > 0.01);
            let Some(change) = change else {
                return i8::from(
                    never_gets_there(rival, &metric.id)
                        && own.estimate(&metric.id).is_some_and(|it| !it.is_lower_bound)
                        && !is_flattered,
                );
            };
            let (from, to) = (change.difference.baseline, change.difference.value);
            let counts = are_far_apart(metric.unit, from, to) || metrics.leads(metric);
            match (to > from) == (metrics.better(metric) == Better::Lower) {
                true => i8::from(counts && change.is_clear && !is_flattered),
                false => -i8::from(counts && to != from && !change.are_times_unequal),
            }
        };
        let rows = changes_from(own, rivals.clone(), deciding).into_iter().zip(rivals);
        rows.map(|(row, rival)| {
            row.into_iter().zip(deciding).map(|it| side(rival, it.0, it.1)).collect()
        })
        .collect()
    };
    let chosen =
        |rows: &[Vec<i8>], test: fn(&mut dyn Iterator<Item = i8>) -> bool| -> Vec<LabelledMetric> {
            let own = deciding
                .iter()
                .enumerate()
                .filter(|(at, _)| test(&mut rows.iter().map(|row| row[*at])));
            own.map(|(_, metric)| metric.clone()).collect()
        };
    let mut all = Vec::new();
    for own in passing {
        let rows = standing(own);
        if rows.iter().all(|row| row.contains(&1) && !row.contains(&-1)) {
            return Choice::Best(
                own,
                chosen(&rows, |sides| sides.filter(|side| *side == 1).count() > 0),
            );
        }
        all.push((*own, chosen(&rows, |sides| sides.filter(|side| *side != 1).count() == 0)));
    }
    Choice::Open(all)
}

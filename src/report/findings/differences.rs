//! How each variant differs from the baseline, as far as the replications can tell.

use super::is_crowded;
use crate::metrics::{Better, MetricId};
use crate::report::comparison::{Contrast, changes, tests};
use crate::report::entity::Entity;
use crate::report::headline::{LabelledMetric, MetricIndex, are_far_apart};
use crate::report::losses;
use crate::report::words::{self, counted, list, plain};
use crate::results::{CutOff, ResultSet, VariantResults};

const MOST_METRICS: usize = 3;

pub(super) fn differences(results: &ResultSet) -> Vec<String> {
    let Some((baseline, others)) = results.variants.split_first() else { return Vec::new() };
    let metrics = MetricIndex::of(results);
    let telling = metrics.telling(usize::MAX);
    let rows = changes(results, &telling);
    let mut sentences = Vec::new();
    if is_crowded(results) {
        sentences.extend(metrics.telling(MOST_METRICS).iter().filter_map(|it| range(results, it)));
        let clear = rows.iter().filter(|row| row.iter().flatten().any(|it| it.is_clear)).count();
        sentences.extend((tests(&rows) > 0).then(|| {
            format!(
                "{clear} of the {} other variants differ from {} by more than noise, \
                 allowing for {}.",
                others.len(),
                baseline.name,
                counted(tests(&rows) as f64, "test")
            )
        }));
    } else {
        for (variant, row) in others.iter().zip(&rows) {
            let row =
                telling.iter().zip(row).filter_map(|(it, change)| Some((it, change.as_ref()?)));
            sentences.push(against(&metrics, baseline, variant, row.collect()));
        }
    }
    sentences.iter().map(|sentence| plain(sentence)).collect()
}

fn against(
    metrics: &MetricIndex,
    baseline: &VariantResults,
    variant: &VariantResults,
    row: Vec<(&LabelledMetric, &Contrast)>,
) -> String {
    let (name, base) = (&variant.name, &baseline.name);
    if variant.metrics == baseline.metrics && variant.replications == baseline.replications {
        return format!("Variant {name} gives exactly the results of {base}.");
    }
    let is_large = |(metric, change): &(&LabelledMetric, &Contrast)| {
        are_far_apart(metric.unit, change.difference.baseline, change.difference.value)
    };
    let (unequal, row): (Vec<_>, Vec<_>) = row.into_iter().partition(|it| it.1.are_times_unequal);
    let (open, row): (Vec<_>, Vec<_>) = row.into_iter().partition(|it| it.1.is_open());
    let (mut clear, unclear): (Vec<_>, Vec<_>) = row.into_iter().partition(|it| it.1.is_clear);
    // Paired runs can prove differences too small to care about, which would bury the others.
    if clear.iter().any(is_large) {
        clear.retain(|it| is_large(it) || metrics.is_checked(it.0));
    }
    let word = |(metric, change): &(&LabelledMetric, &Contrast)| match (
        metrics.better(metric),
        change.difference.change.mean > 0.0,
    ) {
        (_, true) if change.cut_off != CutOff::Neither => "higher",
        (_, false) if change.cut_off != CutOff::Neither => "lower",
        (Better::Neither, _) => "different",
        (Better::Higher, true) | (Better::Lower, false) => "better",
        _ => "worse",
    };
    let step = |(metric, change): &(&LabelledMetric, &Contrast)| {
        movement(baseline, variant, metric, change)
    };
    let side = |wanted: &str| {
        let mut items: Vec<String> =
            clear.iter().filter(|it| word(it) == wanted).map(step).collect();
        if items.len() > MOST_METRICS + 1 {
            let more = items.drain(MOST_METRICS..).count();
            items.push(format!("{more} more"));
        }
        (!items.is_empty()).then(|| format!("{wanted} in {}", list(&items)))
    };
    let sides: Vec<String> =
        ["better", "worse", "higher", "lower", "different"].into_iter().filter_map(side).collect();
    let runs = counted(variant.replications.len() as f64, "replication");
    let mut found = match sides.is_empty() {
        true => {
            format!("In {runs}, no headline metric tells {name} from {base} by more than noise.")
        }
        false => {
            format!("Against {base}, and by more than noise, {name} is {}.", sides.join("; it is "))
        }
    };
    // Unproven is not absent.
    let matters = |it: &&(&LabelledMetric, &Contrast)| {
        is_large(it) && (metrics.is_checked(it.0) || !clear.iter().any(is_large))
    };
    let rest = [
        ("It would take more replications to judge", unclear.iter().filter(matters).collect()),
        ("It would take a longer run to judge", Vec::from_iter(&open)),
        ("The measured durations differ, so nothing follows from", Vec::from_iter(&unequal)),
    ];
    for (lead, items) in rest.into_iter().filter(|(_, items)| !items.is_empty()) {
        let items: Vec<String> = items.into_iter().take(MOST_METRICS).map(step).collect();
        found += &format!(" {lead} {}.", list(&items));
    }
    found
}

/// "peak load (38/s → 10,000/s)"
fn movement(
    baseline: &VariantResults,
    variant: &VariantResults,
    metric: &LabelledMetric,
    change: &Contrast,
) -> String {
    let difference = &change.difference;
    let [from, to] = [(baseline, difference.baseline), (variant, difference.value)]
        .map(|(of, it)| words::at_least(of.cut_off(&metric.id) > 0, words::value(metric.unit, it)));
    let mut step = match from == to && change.cut_off == CutOff::Neither {
        true => words::change(metric.unit, &difference.change, change.cut_off),
        false => format!("{from} → {to}"),
    };
    if difference.change.count < variant.replications.len() {
        step += &format!(", in the {} runs where both have one", difference.change.count);
    }
    // Giving up early shortens the delay of what is left.
    let MetricId { owner, kind } = &metric.id;
    let [from, to] = [baseline, variant].map(|variant| Entity { variant, owner }.succeeded());
    if kind.is_latency() && from.zip(to).is_some_and(|(from, to)| (from - to).abs() >= 0.01) {
        step += ", of successes only";
    } else if let [Some(from), Some(to)] = [baseline, variant].map(|it| it.lost(&metric.id))
        && losses::matter(losses::is_queue(owner), [from, to].into_iter())
    {
        let [from, to] = [from, to].map(words::share);
        step += &format!(", with {from} → {to} {}", losses::kind(owner));
    }
    match metric.label.strip_suffix(')') {
        Some(label) => format!("{label}: {step})"),
        None => format!("{} ({step})", metric.label),
    }
}

fn range(results: &ResultSet, metric: &LabelledMetric) -> Option<String> {
    let means = results.variants.iter().filter_map(|it| Some((it.estimate(&metric.id)?, &it.name)));
    let mut means: Vec<_> = means.collect();
    means.sort_by(|a, b| a.0.mean.total_cmp(&b.0.mean));
    let [least, most] = [means.first()?, means.last()?].map(|(end, name)| {
        let value = words::mean(metric.unit, end);
        match means.iter().filter(|it| words::mean(metric.unit, &it.0) == value).count() {
            1 => format!("{value} ({name})"),
            alike => format!("{value} ({alike} variants)"),
        }
    });
    (least != most).then(|| format!("The means of {} run from {least} to {most}.", metric.label))
}

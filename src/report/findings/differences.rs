//! How each variant differs from the baseline, as far as the replications can tell.

use crate::metrics::{Better, Definition};
use crate::report::comparison::{Change, changes};
use crate::report::headline::{Metric, Metrics};
use crate::report::words::{self, counted, list, plain};
use crate::results::{Results, Variant};

const MOST_VARIANTS: usize = 5;
const MOST_METRICS: usize = 3;

pub(super) fn differences(results: &Results) -> Vec<String> {
    let Some((baseline, others)) = results.variants.split_first() else { return Vec::new() };
    let metrics = Metrics::of(results).telling(usize::MAX);
    let rows = changes(results, &metrics);
    let tested = rows.iter().flatten().flatten().filter_map(Change::p_value).count();
    let mut sentences = Vec::new();
    if others.len() <= MOST_VARIANTS {
        let each = others.iter().zip(&rows);
        sentences.extend(each.map(|(it, row)| against(baseline, it, metrics.iter().zip(row))));
    } else {
        sentences.extend(metrics.iter().take(MOST_METRICS).filter_map(|it| range(results, it)));
        let clear = rows.iter().filter(|row| row.iter().flatten().any(|it| it.is_clear)).count();
        sentences.extend((tested > 0).then(|| {
            format!(
                "{clear} of the {} other variants differ from {} by more than noise, allowing for {}.",
                others.len(),
                baseline.name,
                counted(tested as f64, "test")
            )
        }));
    }
    sentences.iter().map(|sentence| plain(sentence)).collect()
}

fn against<'a>(
    baseline: &Variant,
    variant: &Variant,
    row: impl Iterator<Item = (&'a Metric, &'a Option<Change>)>,
) -> String {
    let (name, base) = (&variant.name, &baseline.name);
    if variant.metrics == baseline.metrics && variant.replications == baseline.replications {
        return format!("{name} gives exactly the results of {base}.");
    }
    let row: Vec<_> = row.filter_map(|(metric, change)| Some((metric, change.as_ref()?))).collect();
    let side = |word: &str, wanted: Option<bool>| {
        let is_better = |metric: &Metric, change: &Change| match Definition::of(&metric.name).better
        {
            Better::Lower => Some(change.difference.change.mean < 0.0),
            Better::Higher => Some(change.difference.change.mean > 0.0),
            Better::Neither => None,
        };
        let clear =
            row.iter().filter(|(it, change)| change.is_clear && is_better(it, change) == wanted);
        let mut items: Vec<String> =
            clear.map(|(it, change)| movement(variant, it, change)).collect();
        if items.len() > MOST_METRICS + 1 {
            let more = items.drain(MOST_METRICS..).count();
            items.push(format!("{more} more"));
        }
        (!items.is_empty()).then(|| format!("{word} in {}", list(&items)))
    };
    let sides = [side("better", Some(true)), side("worse", Some(false)), side("different", None)];
    let sides: Vec<String> = sides.into_iter().flatten().collect();
    if !sides.is_empty() {
        format!("Against {base}, and by more than noise, {name} is {}.", sides.join("; it is "))
    } else if variant.replications.len() < 2 {
        format!("One replication cannot tell {name} from {base}: use --replications.")
    } else {
        let runs = counted(variant.replications.len() as f64, "replication");
        format!("In {runs}, no headline metric tells {name} from {base} by more than noise.")
    }
}

/// "peak load (38/s → 10,000/s)"
fn movement(variant: &Variant, metric: &Metric, change: &Change) -> String {
    let difference = &change.difference;
    let [from, to] =
        [difference.baseline, difference.value].map(|it| words::value(metric.unit, it));
    let mut step = match from == to {
        true => words::change(metric.unit, &difference.change),
        false => format!("{from} → {to}"),
    };
    if difference.change.count < variant.replications.len() {
        step += &format!(", in the {} runs where both have one", difference.change.count);
    }
    match metric.label.strip_suffix(')') {
        Some(label) => format!("{label}: {step})"),
        None => format!("{} ({step})", metric.label),
    }
}

fn range(results: &Results, metric: &Metric) -> Option<String> {
    let means =
        results.variants.iter().filter_map(|it| Some((it.estimate(&metric.name)?.mean, it)));
    let least = means.clone().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let most = means.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let [least, most] = [least, most]
        .map(|(mean, it)| format!("{} ({})", words::value(metric.unit, mean), it.name));
    Some(format!("{} averages from {least} to {most}.", words::capital(&metric.label)))
}

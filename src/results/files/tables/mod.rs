//! The CSV tables of an output folder. `docs/output.md` describes their columns.

mod searches;
mod shown;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::results::{Aspect, Estimate, ResultSet, VariantResults};
use crate::scenario::BASELINE;

type Sheet<'a> = csv::Writer<&'a mut dyn Write>;

pub(crate) struct CsvTable {
    pub(crate) file: &'static str,
    /// Whether these results have anything for it.
    pub(crate) applies: fn(&ResultSet) -> bool,
    fill: fn(&ResultSet, &mut Sheet<'_>) -> csv::Result<()>,
}

pub(crate) const QUEUE_SERIES: &str = "timeseries-queues.csv";

pub(crate) const SUMMARY: CsvTable =
    CsvTable { file: "summary.csv", applies: |_| true, fill: summary };

pub(crate) const REPLICATIONS: CsvTable =
    CsvTable { file: "replications.csv", applies: |_| true, fill: replications };

pub(crate) const ALL: [CsvTable; 13] = [
    SUMMARY,
    REPLICATIONS,
    CsvTable {
        file: "comparison.csv",
        applies: |results| results.variants.len() > 1,
        fill: comparison,
    },
    CsvTable {
        file: "checks.csv",
        applies: |results| results.variants.iter().any(|own| !own.checks.is_empty()),
        fill: checks,
    },
    CsvTable { file: "timeseries.csv", applies: |_| true, fill: shown::source_series },
    CsvTable { file: "timeseries-cycles.csv", applies: |_| true, fill: shown::cycle_series },
    CsvTable {
        file: QUEUE_SERIES,
        applies: |results| shown::details(results).any(|(_, detail)| !detail.queues.is_empty()),
        fill: shown::queue_series,
    },
    CsvTable { file: "instances.csv", applies: |_| true, fill: shown::instances },
    CsvTable {
        file: "variants.csv",
        applies: |results| results.baseline().is_some_and(|first| first.name != BASELINE),
        fill: variants,
    },
    CsvTable {
        file: "tune.csv",
        applies: |results| results.search.is_some() || results.optimum.is_some(),
        fill: searches::trials,
    },
    CsvTable {
        file: "answers.csv",
        applies: |results| results.answers.is_some(),
        fill: searches::answers,
    },
    CsvTable {
        file: "stress.csv",
        applies: |results| results.margins.is_some(),
        fill: searches::margins,
    },
    CsvTable {
        file: "agreement.csv",
        applies: |results| results.agreement.is_some(),
        fill: agreement,
    },
];

impl CsvTable {
    pub(crate) fn write(&self, results: &ResultSet, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = sheet(out);
        (self.fill)(results, &mut sheet)?;
        sheet.flush()
    }
}

pub(crate) fn sheet(out: &mut dyn Write) -> Sheet<'_> {
    csv::WriterBuilder::new().has_headers(false).from_writer(out)
}

/// The cause itself, so that a closed pipe is still known for one.
pub(crate) fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// A user's text, which a spreadsheet must not take for a formula, nor a terminal for a command.
pub(crate) fn text(cell: &str) -> Cow<'_, str> {
    let cell: Cow<'_, str> = match cell.contains(char::is_control) {
        true => cell.replace(char::is_control, " ").into(),
        false => cell.into(),
    };
    if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{cell}").into()
    } else {
        cell
    }
}

/// In full and with no exponent; a whole number has no point, and no value is an empty cell.
struct Number(Option<f64>);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            // Adding 0 makes −0 into 0.
            Some(number) => serializer.collect_str(&(number + 0.0)),
            None => serializer.serialize_none(),
        }
    }
}

fn mean_min_max(estimate: Option<Estimate>) -> [Number; 3] {
    estimate.map_or([None; 3], |own| [own.mean, own.min, own.max].map(Some)).map(Number)
}

fn interval(interval: Option<(f64, f64)>) -> (Number, Number) {
    let (low, high) = interval.unzip();
    (Number(low), Number(high))
}

/// Empty where the results do not say what was cut off.
fn marked<T>(variant: &VariantResults, cut_off: T) -> Option<T> {
    (!variant.is_unmarked()).then_some(cut_off)
}

fn named(results: &ResultSet) -> impl Iterator<Item = (Cow<'_, str>, &VariantResults)> {
    results.named().map(|(name, variant)| (text(name), variant))
}

fn summary(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record([
        "variant", "metric", "mean", "ci_low", "ci_high", "min", "max", "cut_off",
    ])?;
    for (name, variant) in named(results) {
        for metric in variant.metrics.iter() {
            let estimate = variant.estimate(metric);
            let [mean, min, max] = mean_min_max(estimate);
            sheet.serialize((
                &name,
                text(&metric.to_string()),
                mean,
                interval(estimate.and_then(|own| own.interval)),
                min,
                max,
                marked(variant, variant.cut_off(metric)),
            ))?;
        }
    }
    Ok(())
}

fn replications(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record(["variant", "replication", "metric", "value", "cut_off"])?;
    for (name, variant) in named(results) {
        for run in &variant.replications {
            for (place, (metric, value)) in variant.metrics.iter().zip(&run.values).enumerate() {
                let cut_off = marked(variant, u8::from(run.cut_off.contains(&place)));
                sheet.serialize((
                    &name,
                    run.number,
                    text(&metric.to_string()),
                    Number(*value),
                    cut_off,
                ))?;
            }
        }
    }
    Ok(())
}

fn comparison(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record([
        "variant",
        "metric",
        "baseline",
        "value",
        "difference",
        "ci_low",
        "ci_high",
        "cut_off",
    ])?;
    let Some(baseline) = results.baseline() else { return Ok(()) };
    for (name, variant) in named(results).skip(1) {
        for metric in variant.metrics.iter() {
            let mean = |of: &VariantResults| of.estimate(metric).map(|estimate| estimate.mean);
            let (means, change) = match variant.difference(baseline, metric) {
                Some(paired) => ([Some(paired.baseline), Some(paired.value)], Some(paired.change)),
                None => ([mean(baseline), mean(variant)], None),
            };
            let difference = Number(change.map(|change| change.mean));
            sheet.serialize((
                &name,
                text(&metric.to_string()),
                means.map(Number),
                difference,
                interval(change.and_then(|change| change.interval)),
                marked(variant, variant.cut_off_against(baseline, metric)),
            ))?;
        }
    }
    Ok(())
}

fn checks(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record([
        "variant",
        "check",
        "metric",
        "passed",
        "worst",
        "held",
        "replications",
        "failure_rate_at_most",
        "cut_off",
    ])?;
    for (name, variant) in named(results) {
        for verdict in variant.verdicts() {
            let (check, at_most) = (verdict.check, Number(Some(verdict.failure_rate_at_most())));
            sheet.serialize((
                &name,
                text(&check.text),
                text(&check.metric.to_string()),
                verdict.passed,
                Number(verdict.worst),
                verdict.held,
                verdict.of,
                at_most,
                marked(variant, verdict.cut_off),
            ))?;
        }
    }
    Ok(())
}

/// What each variant of a comparison stands for, the baseline included.
fn variants(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.serialize((
        "variant",
        "label",
        results.axes.iter().map(|axis| text(&axis.path)).collect::<Vec<_>>(),
    ))?;
    for (name, variant) in named(results) {
        let value = |(index, axis): (usize, &'_ crate::results::Dimension)| {
            variant.point.get(index).map(|place| text(&axis.labels[*place]).into_owned())
        };
        sheet.serialize((
            name,
            text(&variant.name),
            results.axes.iter().enumerate().map(value).collect::<Vec<_>>(),
        ))?;
    }
    Ok(())
}

fn agreement(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record(["from_s", "to_s", "held_out", "figure", "observed", "model"])?;
    for step in results.agreement.iter().flat_map(|own| &own.steps) {
        for aspect in Aspect::ALL {
            let [observed, model] =
                [step.observed, step.model].map(|all| Number(all[aspect as usize]));
            let times = [step.from_s, step.to_s].map(|time| Number(Some(time)));
            sheet.serialize((times, step.is_held_out, aspect, observed, model))?;
        }
    }
    Ok(())
}

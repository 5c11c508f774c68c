//! The tables that the terminal, the page and the Markdown all show.

use super::comparison::{Contrast, changes, tests};
use super::headline::{LabelledMetric, MetricIndex};
use super::names::{grid_key, short_name};
use super::words::{self, NOTHING, counted};
use crate::results::{ResultSet, VariantResults};

/// More variants than this are left to the CSV files.
const MOST_VARIANTS: usize = 24;

const CUT_OFF: &str = "\"At least\" marks what the end of the run cut off: it may be far higher. ";

/// Plain text in rows of equal length. The first row and the first column are headings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TextTable {
    pub(super) title: String,
    pub(super) rows: Vec<Vec<String>>,
    pub(super) note: String,
}

impl TextTable {
    /// Each metric's mean in each variant.
    pub(super) fn of_means(results: &ResultSet, metrics: &[LabelledMetric]) -> Self {
        let cells =
            |variant: &VariantResults| metrics.iter().map(|it| mean_cell(variant, it)).collect();
        let rows = results.variants.iter().map(|variant| (variant, cells(variant)));
        let counts = results.variants.iter().map(|variant| variant.replications.len());
        let over = match (counts.clone().min(), counts.max().unwrap_or(0)) {
            (Some(fewest), most) if fewest < most => format!("{fewest} to {most}"),
            (_, most) => most.to_string(),
        };
        let title = match over.as_str() {
            "1" => "One replication, so no intervals".into(),
            _ => format!("Mean of {over} replications, ± its 95% interval unless that rounds to 0"),
        };
        let mut table = Self::by_variant(results, title, labels(metrics), rows, "summary.csv");
        let mut cells = table.rows.iter().skip(1).flat_map(|row| &row[1..]);
        if cells.any(|cell| cell.starts_with("at least")) {
            table.note.insert_str(0, CUT_OFF);
        }
        table
    }

    /// So many headlines' differences from the baseline; none without a second variant.
    pub(super) fn of_changes(results: &ResultSet, most: usize) -> Option<Self> {
        let (baseline, others) = results.variants.split_first().filter(|it| !it.1.is_empty())?;
        // All are tested, since picking the largest differences first would flatter them.
        let [all, shown] = [usize::MAX, most].map(|most| MetricIndex::of(results).telling(most));
        let changes = changes(results, &all);
        let cells = |row: &Vec<Option<Contrast>>| {
            row.iter().zip(&all).filter(|it| shown.contains(it.1)).map(change_cell).collect()
        };
        let rows = others.iter().zip(changes.iter().map(cells));
        let title =
            format!("Difference from {}, paired by replication", words::plain(&baseline.name));
        let mut table = Self::by_variant(results, title, labels(&shown), rows, "comparison.csv");
        if let tested @ 1.. = tests(&changes) {
            let tests = counted(tested as f64, "test");
            table.note.insert_str(
                0,
                &format!("* marks more than noise, allowing for {tests} (Holm, 5%). "),
            );
        }
        (!shown.is_empty()).then_some(table)
    }

    pub(super) fn by_variant<'a>(
        results: &ResultSet,
        title: String,
        columns: Vec<String>,
        rows: impl ExactSizeIterator<Item = (&'a VariantResults, Vec<String>)>,
        file: &str,
    ) -> Self {
        let note = match rows.len().saturating_sub(MOST_VARIANTS) {
            0 => String::new(),
            more => format!("See {file} for {}.", counted(more as f64, "more variant")),
        };
        let head = (grid_key(results).unwrap_or_default(), columns);
        let rows = rows.take(MOST_VARIANTS).map(|(it, cells)| (short_name(results, it), cells));
        let rows = [head].into_iter().chain(rows).map(|(name, cells)| [vec![name], cells].concat());
        Self { title, rows: rows.collect(), note }
    }

    pub(super) fn transposed(&self) -> Self {
        let width = self.rows.first().map_or(0, Vec::len);
        let column = |at| self.rows.iter().filter_map(|row| row.get(at).cloned()).collect();
        Self { rows: (0..width).map(column).collect(), ..self.clone() }
    }

    /// A few variants read best side by side, and many one below the other.
    pub(super) fn upright(self) -> Self {
        if self.rows.len() <= 6 { self.transposed() } else { self }
    }
}

fn labels(metrics: &[LabelledMetric]) -> Vec<String> {
    metrics.iter().map(|metric| metric.label.clone()).collect()
}

fn mean_cell(variant: &VariantResults, metric: &LabelledMetric) -> String {
    let Some(estimate) = variant.estimate(&metric.id) else { return NOTHING.into() };
    let cell = words::estimate(metric.unit, &estimate);
    match variant.replications.len() {
        all if estimate.count < all => format!("{cell} in {} of {all}", estimate.count),
        _ => cell,
    }
}

fn change_cell((change, metric): (&Option<Contrast>, &LabelledMetric)) -> String {
    let Some(change) = change else { return NOTHING.into() };
    let star = if change.is_clear { " *" } else { "" };
    match change.are_times_unequal {
        true => "unequal durations".into(),
        false => words::change(metric.unit, &change.difference.change, change.cut_off) + star,
    }
}

//! The tables of the shown replication: its time series and its worst-off instances.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use super::{Sheet, named, text};
use crate::metrics::{
    CallerStep, CsvRow, Detail, InstanceRow, QueueStep, Role, SourceDetail, SourceStep,
};
use crate::results::{ResultSet, VariantResults};

pub(super) fn details(results: &ResultSet) -> impl Iterator<Item = (Cow<'_, str>, &Detail)> {
    named(results).filter_map(|(name, variant)| Some((name, variant.detail.as_ref()?)))
}

/// So many of a row's columns, with some of them left empty.
struct First<'a, R>(&'a R, usize, &'a [&'a str]);

impl<R: CsvRow> Serialize for First<'_, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(self.1, self.2, serializer)
    }
}

/// A table of the shown replication, whose rows have some columns `before` their own. Those from
/// `left_out` on are not written.
fn table<R: CsvRow>(
    results: &ResultSet,
    sheet: &mut Sheet<'_>,
    (before, left_out): (&[&str], Option<&str>),
    groups: impl Fn(&Detail) -> Vec<(Vec<String>, Cow<'_, [R]>)>,
) -> csv::Result<()>
where
    [R]: ToOwned,
{
    let columns = R::COLUMNS.iter().take_while(|column| Some(**column) != left_out);
    let count = columns.clone().count();
    sheet.write_record(["variant", "replication"].iter().chain(before).chain(columns))?;
    for (name, detail) in details(results) {
        for (cells, rows) in groups(detail) {
            let mut rows = rows.iter().map(|row| First(row, count, detail.unknown_columns()));
            rows.try_for_each(|row| sheet.serialize((&name, detail.replication, &cells, row)))?;
        }
    }
    Ok(())
}

pub(super) fn source_series(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    let firsts =
        || details(results).flat_map(|(_, it)| &it.sources).filter_map(|it| it.steps.first());
    let left_out = match () {
        // The first release, whose shards may be merged, did not count these. They are not zeros.
        () if results.baseline().is_some_and(VariantResults::is_unmarked) => Some("completed"),
        () if firsts().any(|it| it.cache_hits.is_some()) => None,
        () if firsts()
            .any(|it| it.cost.is_some() || it.peak_long_polls.or(it.nodes_starting).is_some()) =>
        {
            Some("cache_hits")
        }
        () => Some("cost"),
    };
    table::<SourceStep>(results, sheet, (&["source"], left_out), |detail| {
        let name = |source: &SourceDetail| vec![text(&source.name).into()];
        detail.sources.iter().map(|source| (name(source), Cow::from(&source.steps))).collect()
    })
}

pub(super) fn cycle_series(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    let steps = || details(results).flat_map(|(_, it)| &it.callers).flat_map(|it| &it.steps);
    let left_out = match () {
        () if steps().any(|it| it.pool_timeouts.is_some() || it.pace_rate.is_some()) => None,
        () if steps().any(|it| it.jobs_left.is_some()) => Some("pool_timeouts"),
        () => Some("jobs_left"),
    };
    table::<CallerStep>(results, sheet, (&["caller"], left_out), |detail| {
        detail
            .callers
            .iter()
            .map(|caller| (vec![text(&caller.owner.to_string()).into()], Cow::from(&caller.steps)))
            .collect()
    })
}

pub(super) fn queue_series(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    table::<QueueStep>(results, sheet, (&["queue", "priority"], None), |detail| {
        let classes = detail
            .queues
            .iter()
            .flat_map(|queue| queue.priorities.iter().map(move |class| (queue, class)));
        classes
            .map(|(queue, class)| {
                (
                    vec![text(&queue.name).into(), class.priority.to_string()],
                    Cow::from(&class.steps),
                )
            })
            .collect()
    })
}

pub(super) fn instances(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    let guarded = |row: &InstanceRow| InstanceRow {
        name: text(&row.name).into(),
        key: text(&row.key).into(),
        ..*row
    };
    table::<InstanceRow>(results, sheet, (&["controller"], None), |detail| {
        let controllers =
            detail.callers.iter().filter(|caller| caller.owner.role() == Role::Controller);
        controllers
            .map(|caller| {
                (
                    vec![text(caller.owner.name()).into()],
                    caller.worst_instances.iter().map(guarded).collect(),
                )
            })
            .collect()
    })
}

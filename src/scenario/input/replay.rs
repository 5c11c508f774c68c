//! Recorded arrivals, from a CSV or an access log.

use std::io::Read;
use std::path::Path;

use super::amounts::Amounts;
use super::header::Header;
use super::names::{Distinct, Names};
use super::text::{Text, with_file};
use super::time_column::TimeColumn;
use super::{Room, access_log};
use crate::cost::Cost;
use crate::time::Span;

/// Everything that a replay file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Replay {
    /// At least one, by time; ties keep the file's order.
    pub(crate) arrivals: Vec<Arrival>,
    /// Distinct, in the order first seen. None for a CSV without an instance column.
    pub(crate) instances: Option<Names>,
    /// In the file's order. Empty without a column of costs.
    pub(crate) costs: Vec<Cost>,
    /// Whether times count from the Unix epoch rather than from time 0.
    pub(crate) absolute: bool,
    /// Whether times are absolute and none has a fraction of a second.
    pub(crate) whole_seconds: bool,
    /// Whether it is a CSV, and not an access log.
    pub(crate) has_columns: bool,
}

/// One recorded request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arrival {
    pub(crate) nanos: u64,
    /// An index into [`Replay::instances`], or 0 without them.
    pub(crate) instance: u32,
    /// Its place in the file's order.
    pub(crate) row: u32,
}

impl Replay {
    pub(crate) fn read(
        path: &Path,
        time_column: &str,
        others: [Option<&str>; 2],
        room: &Room,
    ) -> Result<Self, String> {
        with_file(path, |file| Self::parse(file, time_column, others, room))
    }

    /// An access log has no columns to name, so it ignores them.
    pub(crate) fn parse(
        bytes: impl Read,
        time_column: &str,
        [instance_column, cost_column]: [Option<&str>; 2],
        room: &Room,
    ) -> Result<Self, String> {
        let text = Text::new(bytes, room)?;
        let named = [Some(time_column), instance_column, cost_column].into_iter();
        let named = named.zip(["time_column", "instance_column", "cost_column"]);
        let (wanted, keys): (Vec<_>, Vec<_>) =
            named.filter_map(|(name, key)| Some((name?, key))).unzip();
        let is_entry = |line: &[u8]| access_log::entry(line, |_, _| ()).is_some();
        let header = match Header::find(&text, &wanted, &keys) {
            // A logged URL may hold a column's name between commas.
            _ if text.first_lines().next().is_some_and(is_entry) => None,
            Err(_) if text.first_lines().any(is_entry) => None,
            header => Some(header?),
        };
        let semicolons = header.as_ref().is_some_and(|header| header.delimiter == ';');
        let (mut times, mut costs) = (TimeColumn::new(semicolons), Amounts::new(semicolons));
        let mut instances = Distinct::default();
        let mut add = |line, time: &str, instance: Option<&str>, cost: Option<&str>| {
            times.push(line, time, instance.map_or(Ok(0), |name| instances.number(name))?)?;
            cost.map_or(Ok(()), |cost| costs.push(line, cost, 1.0))?;
            room.keep(times.bytes() + instances.bytes() + costs.bytes())
        };
        let has_columns = header.is_some();
        match header {
            Some(header) => header.cells(text, |line, [time, second, third]| {
                let (instance, cost) =
                    if instance_column.is_some() { (second, third) } else { (None, second) };
                add(line, time.unwrap_or_default(), instance, cost)
            })?,
            None => access_log::rows(text, |line, time, instance| add(line, time, instance, None))?,
        }
        let (mut arrivals, absolute) = times.finish(time_column)?;
        arrivals.shrink_to_fit();
        arrivals.sort_by_key(|arrival| arrival.nanos);
        let whole = |arrival: &Arrival| arrival.nanos.is_multiple_of(Span::SECOND.0);
        Ok(Self {
            whole_seconds: absolute && arrivals.iter().all(whole),
            instances: Some(instances.names).filter(|names| !names.is_empty()),
            costs: costs.finish()?.into_iter().map(Cost::of).collect(),
            arrivals,
            absolute,
            has_columns,
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        let names = self.instances.as_ref().map_or(0, Names::bytes);
        (size_of_val(self.arrivals.as_slice()) + size_of_val(self.costs.as_slice()) + names) as u64
    }
}

//! Recorded arrivals, from a CSV or an access log.

use std::io::Read;
use std::path::Path;

use super::header::Header;
use super::names::{Distinct, Names};
use super::text::{Text, with_file};
use super::time_column::TimeColumn;
use super::{Room, access_log};
use crate::time::Span;

/// Everything that a replay file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Replay {
    /// At least one, by time; ties keep the file's order.
    pub(crate) arrivals: Vec<Arrival>,
    /// Distinct, in the order first seen. None for a CSV without an instance column.
    pub(crate) instances: Option<Names>,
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
}

impl Replay {
    pub(crate) fn read(
        path: &Path,
        time_column: &str,
        instance_column: Option<&str>,
        room: &Room,
    ) -> Result<Self, String> {
        with_file(path, |file| Self::parse(file, time_column, instance_column, room))
    }

    /// An access log has no columns to name, so it ignores both.
    pub(crate) fn parse(
        bytes: impl Read,
        time_column: &str,
        instance_column: Option<&str>,
        room: &Room,
    ) -> Result<Self, String> {
        let text = Text::new(bytes, room)?;
        let wanted: Vec<_> = [time_column].into_iter().chain(instance_column).collect();
        let is_entry = |line: &[u8]| access_log::entry(line, |_, _| ()).is_some();
        let header = match Header::find(&text, &wanted, &["time_column", "instance_column"]) {
            // A logged URL may hold a column's name between commas.
            _ if text.first_lines().next().is_some_and(is_entry) => None,
            Err(_) if text.first_lines().any(is_entry) => None,
            header => Some(header?),
        };
        let mut times = TimeColumn::new(header.as_ref().is_some_and(|h| h.delimiter == ';'));
        let mut instances = Distinct::default();
        let add = |line, time: &str, instance: Option<&str>| {
            times.push(line, time, instance.map_or(Ok(0), |name| instances.number(name))?)?;
            room.keep(times.bytes() + instances.bytes())
        };
        let has_columns = header.is_some();
        match header {
            Some(header) => header.rows(text, add)?,
            None => access_log::rows(text, add)?,
        }
        let (mut arrivals, absolute) = times.finish(time_column)?;
        arrivals.shrink_to_fit();
        arrivals.sort_by_key(|arrival| arrival.nanos);
        let whole = |arrival: &Arrival| arrival.nanos.is_multiple_of(Span::SECOND.0);
        Ok(Self {
            whole_seconds: absolute && arrivals.iter().all(whole),
            instances: Some(instances.names).filter(|names| !names.is_empty()),
            arrivals,
            absolute,
            has_columns,
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        let names = self.instances.as_ref().map_or(0, Names::bytes);
        (size_of_val(self.arrivals.as_slice()) + names) as u64
    }
}

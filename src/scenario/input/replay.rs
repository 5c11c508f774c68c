//! Recorded requests, from a CSV or a server's log.

use std::io::Read;

use super::amounts::Amounts;
use super::digest::{Digest, stretch};
use super::logs::{self, Entry, Reply};
use super::names::{Distinct, Names};
use super::text::Text;
use super::time_column::TimeColumn;
use super::{DateOrder, Room};
use crate::cost::Cost;
use crate::scenario::values::counted;

/// Everything that a replay file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Replay {
    /// At least one, by time; ties keep the file's order.
    pub(crate) arrivals: Vec<Arrival>,
    /// Distinct, in the order first seen. None if the file names no clients.
    pub(crate) instances: Option<Names>,
    /// In the file's order. Empty without a column of costs.
    pub(crate) costs: Vec<Cost>,
    /// In the file's order. It ends with the last row that says anything of its reply.
    replies: Vec<Reply>,
    /// Whether times count from the Unix epoch rather than from time 0.
    pub(crate) absolute: bool,
    /// Whether stamps are absolute and none has a fraction of a second.
    pub(crate) whole_seconds: bool,
    /// Whether its fields have names, as in a CSV or JSON.
    pub(crate) has_columns: bool,
    digest: Digest,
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

/// What a scenario says of a file. A log whose fields have no names needs none of it.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub(crate) time: &'a str,
    pub(crate) instance: Option<&'a str>,
    pub(crate) cost: Option<&'a str>,
    pub(crate) date_order: Option<DateOrder>,
}

impl Columns<'_> {
    pub(crate) const USUAL: Self =
        Self { time: "time", instance: None, cost: None, date_order: None };
}

impl Replay {
    pub(crate) fn parse(
        bytes: impl Read,
        columns: Columns<'_>,
        room: &Room,
    ) -> Result<Self, String> {
        let text = Text::new(bytes, room)?;
        let format = logs::Format::of(&text, columns)?;
        let semicolons = format.has_semicolons();
        let mut times = TimeColumn::new(semicolons, columns.date_order);
        let (mut costs, mut instances) = (Amounts::new(semicolons), Distinct::default());
        let (mut replies, mut rows) = (Vec::new(), 0);
        let digest = format.read(text, &mut |line, entry| {
            if let Some(Entry { time, lead, client, cost, reply }) = entry {
                times.push(line, time, client.map_or(Ok(0), |name| instances.number(name))?)?;
                times.move_back(lead);
                cost.map_or(Ok(()), |cost| costs.push(line, cost, 1.0))?;
                if reply != Reply::UNKNOWN {
                    replies.resize(rows, Reply::UNKNOWN);
                    replies.push(reply);
                }
                rows += 1;
            }
            room.keep(times.bytes() + instances.bytes() + costs.bytes() + size_of_val(&replies[..]))
        })?;
        let has_fractions = times.has_fractions();
        let (mut arrivals, absolute) = times.finish(columns.time)?;
        arrivals.shrink_to_fit();
        replies.shrink_to_fit();
        arrivals.sort_by_key(|arrival| arrival.nanos);
        Ok(Self {
            whole_seconds: absolute && !has_fractions,
            instances: Some(instances.names).filter(|names| !names.is_empty()),
            costs: costs.finish()?.into_iter().map(Cost::of).collect(),
            has_columns: format.has_columns(),
            arrivals,
            replies,
            absolute,
            digest,
        })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn reply(&self, arrival: &Arrival) -> Reply {
        self.replies.get(arrival.row as usize).copied().unwrap_or(Reply::UNKNOWN)
    }

    pub(crate) fn in_words(&self) -> String {
        let [first, last] =
            [self.arrivals.first(), self.arrivals.last()].map(|it| it.map_or(0, |it| it.nanos));
        let clients = self.instances.as_ref().map_or(String::new(), |names| {
            let has_nameless = names.iter().any(|name| name == "-");
            let remark = if has_nameless { " (those with no address count as one)" } else { "" };
            format!(" from {}{remark}", counted(names.len(), "client"))
        });
        let (requests, span) =
            (counted(self.arrivals.len(), "request"), stretch(first, last, self.absolute));
        self.digest.in_words(&format!("{requests}{clients}, {span}"))
    }

    pub(crate) fn bytes(&self) -> u64 {
        let names = self.instances.as_ref().map_or(0, Names::bytes);
        let lists = size_of_val(&self.arrivals[..])
            + size_of_val(&self.costs[..])
            + size_of_val(&self.replies[..]);
        (lists + names) as u64
    }
}

//! What happened to one instance, as text or as JSON. It is written as it comes, since it may be long.

mod words;

use std::io::{self, Write};

use serde_json::{Value, json};

use super::console::plain;
use crate::ids::FleetId;
use crate::pacing::{self, Ending};
use crate::scenario::{Subject, Variant};
use crate::sim::{Facts, Fate, Happening, Note};
use crate::time::Time;
use words::{clock, in_words};

/// Whose story it is.
#[derive(Clone, Copy)]
pub(super) struct Who<'a> {
    pub(super) variant: &'a Variant,
    pub(super) replication: u32,
    pub(super) fleet: FleetId,
    /// Its place in the fleet, from 0.
    pub(super) instance: u32,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    cycles: u64,
    succeeded: u64,
    requests: u64,
    refused: u64,
}

pub(super) struct Story<'a> {
    who: Who<'a>,
    is_json: bool,
    out: &'a mut dyn Write,
    /// The name that the latest line was told under.
    name: Option<String>,
    has_lines: bool,
    counts: Counts,
}

impl<'a> Story<'a> {
    pub(super) fn new(who: Who<'a>, is_json: bool, out: &'a mut dyn Write) -> Self {
        Self { who, is_json, out, name: None, has_lines: false, counts: Counts::default() }
    }

    /// It passes over what happens to others.
    pub(super) fn tell(&mut self, note: Note<'_>) -> io::Result<()> {
        let Who { variant: Variant { plan, .. }, fleet, instance, .. } = self.who;
        let is_own = |id: &_| note.instance == instance && plan.controllers[*id].fleet == fleet;
        let Some(id) = note.controller.filter(is_own) else { return Ok(()) };
        let editions = plan.editions(Subject::Controller(id));
        let edition = match note.what {
            Happening::Cycle(Facts { edition, .. }, _) | Happening::Changes(edition) => edition,
            _ => 0,
        };
        let Some((stack, revised)) = editions.get_index(edition.into()) else { return Ok(()) };
        let (controller, events) =
            (&revised.controllers[id], stack.iter().map(|id| &*plan.events[*id].name));
        let name = plain(note.name);
        match self.name.replace(name.clone()) {
            None => self.begin()?,
            Some(earlier) if earlier != name && !self.is_json => {
                writeln!(self.out, "\nIt is now named {name}.")?;
            }
            Some(_) => {}
        }
        self.counts.add(note.what);
        let words = in_words(note.what, (controller, events.collect()), plan);
        words.map_or(Ok(()), |words| self.line(note.now, &controller.name, &words))
    }

    fn begin(&mut self) -> io::Result<()> {
        let Who { variant: Variant { name: variant, plan, .. }, replication, fleet, instance } =
            self.who;
        let (name, number, fleet) = (self.name.as_deref(), instance + 1, &plan.fleets[fleet].name);
        if self.is_json {
            let who = members(&[
                ("instance", json!(name)),
                ("number", json!(number)),
                ("fleet", json!(fleet)),
                ("variant", json!(variant)),
                ("replication", json!(replication)),
            ]);
            return write!(self.out, "{{\n{who},\n  \"lines\": [");
        }
        let name = name.map(|name| format!("{name}: ")).unwrap_or_default();
        writeln!(
            self.out,
            "{name}instance {number} of fleet {fleet}; {variant}, replication {replication}\n"
        )
    }

    fn line(&mut self, now: Time, controller: &str, words: &str) -> io::Result<()> {
        let comma = if std::mem::replace(&mut self.has_lines, true) { "," } else { "" };
        if self.is_json {
            let line = json!({
                "time_s": now.elapsed().as_secs(),
                "instance": self.name,
                "controller": controller,
                "text": words.trim_start(),
            });
            return write!(self.out, "{comma}\n    {line}");
        }
        let controllers = self.who.variant.plan.controllers.iter();
        let width = controllers.map(|own| own.name.len()).max().unwrap_or(0);
        writeln!(self.out, "{:>13}  {controller:width$}  {words}", clock(now))
    }

    pub(super) fn end(mut self) -> io::Result<()> {
        // An instance to which nothing happens never gets a name.
        if self.name.is_none() {
            self.begin()?;
        }
        let Counts { cycles, succeeded, requests, refused } = self.counts;
        if self.is_json {
            let counts = members(&[
                ("cycles", json!(cycles)),
                ("succeeded", json!(succeeded)),
                ("requests", json!(requests)),
                ("refused", json!(refused)),
            ]);
            return writeln!(self.out, "\n  ],\n{counts}\n}}");
        }
        writeln!(
            self.out,
            "\nCycles: {cycles}, of which {succeeded} succeeded. Requests: {requests}. Refusals: {refused}."
        )
    }
}

impl Counts {
    fn add(&mut self, what: Happening) {
        match what {
            Happening::Cycle(_, pacing::Note::Begins) => self.cycles += 1,
            Happening::Cycle(_, pacing::Note::Ends(Ending::Succeeded)) => self.succeeded += 1,
            Happening::Cycle(_, pacing::Note::Sends { .. }) => self.requests += 1,
            Happening::Settles { fate: Fate::Refused, .. } => self.refused += 1,
            _ => {}
        }
    }
}

/// Of a JSON object, one on a line.
fn members(all: &[(&str, Value)]) -> String {
    Vec::from_iter(all.iter().map(|(name, value)| format!("  \"{name}\": {value}"))).join(",\n")
}

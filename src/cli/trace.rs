//! `trace.csv`: the shown replication is run again, and each arrival written as its fate is known.

use std::collections::VecDeque;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::CliError;
use crate::cost::Cost;
use crate::experiment::Runner;
use crate::ids::ControllerId;
use crate::results::ResultSet;
use crate::results::files::folder::Folder;
use crate::results::files::tables;
use crate::scenario::{Plan, Target, Variant};
use crate::sim::{Fate, Happening, Note};
use crate::time::Time;

pub(super) const FILE: &str = "trace.csv";
/// Rows wait for earlier ones, to come in order of time. One that holds up more is set aside.
const MOST_WAITING: usize = 1 << 20;

struct TraceRow {
    serial: u64,
    time: Time,
    target: Target,
    controller: Option<ControllerId>,
    instance: String,
    attempt: u32,
    cost: Cost,
    fate: Option<Fate>,
}

struct Tracer<'a, 'w> {
    sheet: &'a mut csv::Writer<&'w mut dyn Write>,
    variant: &'a str,
    plan: &'a Plan,
    /// Whether the table has a column for them.
    has_costs: bool,
    waiting: VecDeque<TraceRow>,
    set_aside: FxHashMap<u64, TraceRow>,
}

pub(super) fn write(
    runner: &Runner<'_>,
    folder: &Folder,
    variants: &[Variant],
    results: &ResultSet,
) -> Result<(), CliError> {
    let mut simulated = Ok(());
    folder.write(FILE, |out| {
        let mut sheet = tables::sheet(out);
        let columns =
            ["variant", "time_ns", "source", "controller", "instance", "attempt", "outcome"];
        let has_costs =
            variants.iter().any(|it| it.plan.targets().any(|own| it.plan.gets_costs(own)));
        sheet.write_record(columns.into_iter().chain(has_costs.then_some("cost")))?;
        for (variant, (name, found)) in variants.iter().zip(results.named()) {
            let Some(detail) = found.detail.as_ref().filter(|_| simulated.is_ok()) else { break };
            let (waiting, set_aside) = Default::default();
            let mut tracer = Tracer {
                sheet: &mut sheet,
                variant: &tables::text(name),
                plan: &variant.plan,
                has_costs,
                waiting,
                set_aside,
            };
            let mut written = Ok(());
            simulated = runner.trace(variant, detail.replication, &mut |note| {
                written = tracer.hear(note);
                written.is_ok()
            });
            written.and_then(|()| tracer.finish())?;
        }
        sheet.flush()
    })?;
    Ok(simulated?)
}

impl Tracer<'_, '_> {
    fn hear(&mut self, note: Note<'_>) -> io::Result<()> {
        match note.what {
            Happening::Arrives { serial, target, attempt, cost } => {
                let (time, controller, instance) =
                    (note.now, note.controller, note.name.to_owned());
                self.waiting.push_back(TraceRow {
                    serial,
                    time,
                    target,
                    controller,
                    instance,
                    attempt,
                    cost,
                    fate: None,
                });
            }
            Happening::Settles { serial, fate } => {
                if let Ok(place) = self.waiting.binary_search_by_key(&serial, |row| row.serial) {
                    self.waiting[place].fate = Some(fate);
                } else if let Some(row) = self.set_aside.remove(&serial) {
                    self.put(&TraceRow { fate: Some(fate), ..row })?;
                }
            }
            _ => return Ok(()),
        }
        let crowded = self.waiting.len() > MOST_WAITING;
        if let Some(row) = self.waiting.pop_front_if(|row| crowded && row.fate.is_none()) {
            self.set_aside.insert(row.serial, row);
        }
        while let Some(row) = self.waiting.pop_front_if(|row| row.fate.is_some()) {
            self.put(&row)?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        let mut rest: Vec<TraceRow> =
            self.set_aside.drain().map(|(_, row)| row).chain(self.waiting.drain(..)).collect();
        rest.sort_by_key(|row| row.serial);
        rest.iter().try_for_each(|row| self.put(row))
    }

    fn put(&mut self, row: &TraceRow) -> io::Result<()> {
        let controller = row.controller.map_or("", |index| &self.plan.controllers[index].name);
        let [source, controller, instance] =
            [self.plan.name(row.target), controller, &row.instance].map(tables::text);
        let outcome = fate_name(row.fate.unwrap_or(Fate::Unanswered));
        Ok(self.sheet.serialize((
            self.variant,
            row.time.0,
            source,
            controller,
            instance,
            row.attempt,
            outcome,
            self.has_costs.then(|| row.cost.to_string()).as_slice(),
        ))?)
    }
}

fn fate_name(fate: Fate) -> &'static str {
    match fate {
        Fate::Served => "served",
        Fate::Refused => "refused",
        Fate::Error => "error",
        Fate::Conflict => "conflict",
        Fate::Unanswered => "unanswered",
    }
}

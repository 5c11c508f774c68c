//! The user's own files, each read in every way that a scenario can ask for.
//!
//! A parser gets the bytes first, since building a scenario takes far longer than refusing them.

use super::{SMALL, is_short, run, run_text};
use crate::experiment::Runner;
use crate::fit::{self, Input};
use crate::scenario::Error;
use crate::scenario::input::{Columns, DateOrder, Inventory, Rates, Replay, Room};

/// A fit of more requests is slow, and takes no other path.
const MOST_FITTED: usize = 500;

/// Reads a log or a table of rates, and runs it. A log is also fitted.
pub fn logs(bytes: &[u8]) {
    rate_runs(bytes).into_iter().chain(log_runs(bytes)).for_each(is_short);
}

/// Reads an inventory, and runs it as a fleet.
pub fn inventories(bytes: &[u8]) {
    inventory_runs(bytes).into_iter().for_each(is_short);
}

pub(super) fn inventory_runs(bytes: &[u8]) -> [Result<(), Error>; 3] {
    [(None, None), (Some("host"), None), (Some("host"), Some("token"))].map(|(names, keys)| {
        Inventory::parse(bytes, names, keys, &room())?;
        let head = "duration = '1m'\ncontroller.c.interval = '1m'\n[fleet.f]\nnames_file = 'input'";
        run_with(bytes, head, &[("names_column", names), ("keys_column", keys)])
    })
}

pub(super) fn rate_runs(bytes: &[u8]) -> [Result<(), Error>; 2] {
    [[None; 3], [Some("at"), Some("amount"), Some("day-first")]].map(|[time, column, order]| {
        Rates::parse(bytes, time, column, order.and_then(DateOrder::named), &room())?;
        let head = "duration = '1m'\nfleet.f.size = 2\ncontroller.c.schedule = 'poisson'\n\
                    [controller.c.rate]\nfile = 'input'";
        run_with(bytes, head, &[("time_column", time), ("column", column), ("date_order", order)])
    })
}

pub(super) fn log_runs(bytes: &[u8]) -> [Result<(), Error>; 2] {
    [[None; 3], [Some("client"), Some("cost"), Some("month-first")]].map(
        |[instance, cost, order]| {
            let date_order = order.and_then(DateOrder::named);
            let columns = Columns { instance, cost, date_order, ..Columns::USUAL };
            let rows = Replay::parse(bytes, columns, &room())?;
            let size = if rows.instances.is_none() { "size = 2" } else { "" };
            let head =
                format!("[fleet.f]\n{size}\n[controller.c]\nschedule = 'replay'\nfile = 'input'");
            let keys =
                [("instance_column", instance), ("cost_column", cost), ("date_order", order)];
            run_with(bytes, &head, &keys)?;
            let is_fitted = (fit::FEWEST_REQUESTS..=MOST_FITTED).contains(&rows.arrivals.len());
            if is_fitted { run_fit(bytes, columns, &rows) } else { Ok(()) }
        },
    )
}

fn run_fit(bytes: &[u8], columns: Columns<'_>, rows: &Replay) -> Result<(), Error> {
    // The model is a scenario that reads its log from disk.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (runner, input) = (Runner::silent(SMALL), Input { file: file.path(), columns, rows });
    let (variant, agreement) = fit::fit(&runner, input, "")?;
    fit::against(&runner, &variant, None, input)?;
    run(&[variant], Some(agreement))
}

/// `head` ends in the table that gets the `keys`, and names the file `input`.
fn run_with(bytes: &[u8], head: &str, keys: &[(&str, Option<&str>)]) -> Result<(), Error> {
    let keys = keys.iter().filter_map(|(key, value)| Some(format!("{key} = '{}'\n", (*value)?)));
    run_text(&format!("source.s = {{}}\n{head}\n{}", keys.collect::<String>()), &[("input", bytes)])
}

fn room() -> Room {
    Room::new(SMALL.bytes, 0)
}

//! The user's own files: inventories of hosts, arrivals to replay, and tables of rates.
//!
//! A file gives what a clean copy of it would give, or an error that names the file, the line and
//! the likely fix. Nothing is guessed or dropped in silence.

mod amounts;
mod digest;
mod gzip;
mod header;
mod inventory;
mod line_limit;
mod logs;
mod names;
mod number;
mod rates;
mod replay;
mod room;
mod rows;
#[cfg(test)]
mod tests;
mod text;
mod time_column;
mod timestamp;

pub(crate) use inventory::{Inventory, Keys};
pub(crate) use names::Names;
pub(crate) use rates::Rates;
pub(crate) use replay::{Columns, Replay};
pub(crate) use room::Room;
pub(crate) use text::{is_invisible, read_text, with_file};
pub(crate) use timestamp::{DateOrder, parse_timestamp};

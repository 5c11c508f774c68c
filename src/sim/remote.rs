//! Real servers in place of the sources. Fleets, callers and meters are the simulator's own; only
//! the clock and the answers come from outside.

use super::Halt;
use crate::ids::SourceId;
use crate::outcome::{Failure, Hint};
use crate::time::Time;

pub(crate) trait Remote {
    fn send(&mut self, request: Departure<'_>) -> Result<(), Halt>;
    /// Nobody waits for that request any more.
    fn hang_up(&mut self, serial: u64);
    /// Lets a little time pass, and gives how far the clock has come: to `limit`, or to a time
    /// before it, at which a reply may have come. It never goes back.
    fn wait(&mut self, limit: Time) -> Result<(Time, Option<Reply>), Halt>;
}

pub(crate) struct Departure<'a> {
    /// Counts from 1.
    pub(crate) serial: u64,
    pub(crate) due: Time,
    pub(crate) source: SourceId,
    pub(crate) instance: &'a str,
    pub(crate) key: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reply {
    pub(crate) serial: u64,
    pub(crate) failure: Option<Failure>,
    /// A client takes the first of a kind that it reads.
    pub(crate) hints: [Option<Hint>; 2],
}

//! A discrete-event simulator for paced fleets and the sources that they call.

mod metrics;
mod outcome;
pub mod pacing;
mod random;
#[cfg(feature = "cli")]
mod report;
mod results;
mod scenario;
mod serving;
mod sim;
mod time;

//! A discrete-event simulator for paced fleets and the sources that they call.

mod metrics;
#[cfg(feature = "cli")]
mod report;
mod results;
mod time;

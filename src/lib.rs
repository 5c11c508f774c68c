//! A discrete-event simulator for paced fleets and the sources that they call.

mod metrics;
mod results;
mod time;

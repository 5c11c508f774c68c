//! A discrete-event simulator for paced fleets and the rate-limited sources that they call.
//!
//! Most people use the `fleetsim` program. The library offers two things: the [`pacing`] rules,
//! for a service that wants to behave as it was simulated, and a [`Scenario`] to run from code.
//!
//! ```
//! let scenario = fleetsim::Scenario::parse(r#"
//!     duration = "1h"
//!     [fleet.agents]
//!     size = 1000
//!     [source.api]
//!     [controller.poll]
//!     interval = "1h"
//!     [variant.no-spread]
//!     controller.poll.startup_spread = "0s"
//! "#)?;
//! let results = scenario.run()?;
//! assert!(results.metric("baseline", "peak_rps")?.mean() < Some(10.0));
//! assert!(results.metric("no-spread", "peak_rps")?.mean() >= Some(1000.0));
//! # Ok::<(), fleetsim::Error>(())
//! ```
//!
//! With `default-features = false` the crate builds without the command line, and also for
//! `wasm32-unknown-unknown`, where it runs on one thread. [`Results`] draws its charts and its
//! report there too.

mod api;
mod branch;
mod bucket;
#[cfg(feature = "cli")]
mod cli;
mod cost;
#[cfg(feature = "drive")]
mod drive;
mod experiment;
#[cfg(feature = "page")]
mod explore;
#[cfg(feature = "cli")]
mod fit;
#[cfg(any(fuzzing, all(test, feature = "cli")))]
pub mod fuzzing;
mod height;
mod ids;
mod keys;
mod metrics;
mod outcome;
pub mod pacing;
mod prefetch;
mod random;
mod report;
mod results;
mod scenario;
mod serving;
mod sim;
mod slab;
mod time;

pub use api::{Metric, Results, Scenario};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __main;
#[cfg(feature = "page")]
#[doc(hidden)]
pub use explore::answer_page as __answer_page;
pub use report::Chart;
pub use scenario::Error;

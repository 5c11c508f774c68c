//! The client's rules: when to call, when to call again, and when to stop calling.
//!
//! [`Client`] is all of them together, read from the same TOML as a scenario's controller.
//!
//! The simulator runs on these very functions, so a service that uses them behaves as it was
//! simulated. They read no clock and draw no random number: the caller passes both. A `random`
//! is uniform in `[0, 1)`, and a `now` is the time since any fixed origin.
//!
//! The four rules and their defaults are Starmap's, to the nanosecond:
//!
//! ```
//! use std::time::Duration;
//! use fleetsim::pacing::{self, Identity, RetryPolicy};
//!
//! // 1 and 2: every instance has its own place in the hour, and its own wait after boot.
//! let me = Identity::new("host-a", "source", "public_github")?;
//! assert_eq!(me.stable_phase(Duration::from_secs(3600))?.as_nanos(), 2_787_928_092_021);
//! assert_eq!(me.startup_offset(pacing::STARTUP_SPREAD).as_nanos(), 87_928_092_021);
//!
//! // 3: after a failure.
//! let retry = RetryPolicy::default();
//! let first = retry.next_delay(Duration::ZERO, 0.5);
//! assert_eq!((first.as_secs(), retry.next_delay(first, 0.5).as_secs()), (1, 2));
//! assert!(retry.allows(2) && !retry.allows(3));
//!
//! // 4: after a refusal that names the time of the reset.
//! let (now, reset) = (Duration::from_secs(3000), Duration::from_secs(3600));
//! assert_eq!(pacing::not_before(now, Some(reset), pacing::NOT_BEFORE_JITTER, 0.5).as_secs(), 3750);
//! # Ok::<(), pacing::Error>(())
//! ```

pub(crate) mod adaptive;
mod aimd;
pub(crate) mod backoff;
mod breaker;
pub(crate) mod breakers;
pub(crate) mod budget;
mod channel;
mod client;
mod cubic;
mod decorrelated;
pub(crate) mod hints;
pub(crate) mod line;
pub(crate) mod pace;
mod phase;
mod policy;
pub(crate) mod pool;
pub(crate) mod retry;
mod throttle;
mod window;

use std::fmt;

pub(crate) use breaker::BreakerKeys;
pub use breaker::{Breaker, BreakerPolicy, BreakerState, Trip};
pub use client::{Action, Client, CycleId, Ending, Reply, RequestId, Stop};
pub(crate) use client::{
    Cycle, CycleHandle, Draw, Driver, NO_NODE, Note, Outgoing, Sizes, Terms, Wait, Wire,
};
pub use decorrelated::RetryPolicy;
pub use hints::{NOT_BEFORE_JITTER, not_before};
pub use phase::{Identity, STARTUP_SPREAD};
pub(crate) use policy::{Backup, BreakerScope, Breaking, Policy};

/// A setting that a rule cannot work with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(&'static str);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Error {}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error(otherwise)) }
}

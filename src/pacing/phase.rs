//! Rules 1 and 2: the stable phase and the startup offset.

use std::time::Duration;

use super::{Error, require};

/// Starmap's default for [`Identity::startup_offset`]: 15 minutes.
pub const STARTUP_SPREAD: Duration = Duration::from_secs(15 * 60);

/// The hash from which one controller of one instance takes its place in time.
///
/// It is 64-bit FNV-1a over the three names, each followed by a zero byte, with the top bit clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(u64);

impl Identity {
    /// Hashes the names exactly as they are: case and spaces matter.
    ///
    /// # Errors
    /// If `instance` or `controller` is empty. `source` may be.
    pub fn new(instance: &str, controller: &str, source: &str) -> Result<Self, Error> {
        require(!instance.is_empty(), "the instance's name is empty")?;
        require(!controller.is_empty(), "the controller's name is empty")?;
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3);
        let field = |hash, name: &str| step(name.bytes().fold(hash, step), 0);
        let hash = [instance, controller, source].into_iter().fold(0xCBF2_9CE4_8422_2325, field);
        Ok(Self(hash & (u64::MAX >> 1)))
    }

    /// The controller ticks whenever Unix time modulo `interval` equals this.
    ///
    /// # Errors
    /// If `interval` is zero.
    pub fn stable_phase(self, interval: Duration) -> Result<Duration, Error> {
        require(!interval.is_zero(), "the interval is zero")?;
        Ok(self.startup_offset(interval))
    }

    /// How long the controller waits after boot: less than `spread`, or zero if that is zero.
    pub fn startup_offset(self, spread: Duration) -> Duration {
        let spread = u64::try_from(spread.as_nanos()).unwrap_or(u64::MAX);
        Duration::from_nanos(self.0.checked_rem(spread).unwrap_or(0))
    }
}

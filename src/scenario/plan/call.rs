//! Whom a controller, a source or a consumer calls, and how.

use std::ops::Deref;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::ids::{QueueId, SourceId};
use crate::keys::{Absent, Computed, Declared, Key, Keys, keys};
use crate::pacing::Policy;
use crate::scenario::presets;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Target {
    Source(SourceId),
    Queue(QueueId),
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Call {
        /// The source or queue that it calls.
        pub(crate) target: Target =
            Name(&["source", "queue"]).or_else("the only one", OnlyTarget).before("schedule"),
        /// A real library's policy, as ordinary keys. Keys given beside it win.
        _preset: IgnoredAny = Choice(presets::CLIENT_NAMES).optional(),
        pub(crate) policy: Policy = flatten::<Policy>(),
    }
}

keys! {
    /// One of a server's calls.
    #[derive(Clone, Debug)]
    pub(crate) struct Onward {
        /// Empty for its `call`.
        pub(crate) name: String = Supplied,
        pub(crate) call: Call = flatten::<Call>(),
        /// Calls of one stage run in parallel, and the next stage begins when they have ended.
        pub(crate) stage: u32 = Count(1, 1000).or("1"),
        /// So many at once, each a cycle of its own.
        pub(crate) count: u32 = Count(1, MOST_FAN_OUT).or("1"),
        /// The call ends when so many have succeeded, or cannot; all by default. The rest run on.
        pub(crate) need: Option<u32> = Count(1, MOST_FAN_OUT).optional(),
        /// The chance that a request makes this call.
        pub(crate) share: f64 = Share.or("100%"),
        /// It is waited for, but its failure does not fail the request.
        pub(crate) optional: bool = Flag.or("false"),
    }
}

/// The most calls that one request can lead to, retries apart.
pub(crate) const MOST_FAN_OUT: u32 = 100_000;

/// A server's call has the deadline that is passed down to it, and does not call that server.
fn of_a_server(keys: Keys) -> Vec<Key> {
    let mut keys = keys.to_vec();
    keys.retain(|key| key.name != "deadline");
    for target in keys.iter_mut().filter(|key| key.name == "target") {
        target.absent = Absent::Computed("the only other one", Computed::OnlyTarget);
    }
    keys
}

impl Onward {
    pub(super) fn keys_of_call() -> Keys {
        static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| of_a_server(Call::keys()));
        &KEYS
    }

    pub(super) fn keys_of_calls() -> Keys {
        static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| of_a_server(Onward::keys()));
        &KEYS
    }

    pub(in crate::scenario) fn single(call: Call) -> Self {
        Self {
            name: String::new(),
            call,
            stage: 1,
            count: 1,
            need: None,
            share: 1.0,
            optional: false,
        }
    }

    pub(crate) fn need(&self) -> u32 {
        self.need.unwrap_or(self.count)
    }

    /// "call" or "calls.stock"
    pub(crate) fn key(&self) -> String {
        if self.name.is_empty() { "call".to_owned() } else { format!("calls.{}", self.name) }
    }
}

impl Deref for Call {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}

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

impl Call {
    /// A server's call has the deadline that is passed down to it, and does not call that server.
    pub(super) fn onward_keys() -> Keys {
        static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
            let mut keys = Call::keys().to_vec();
            keys.retain(|key| key.name != "deadline");
            for target in keys.iter_mut().filter(|key| key.name == "target") {
                target.absent = Absent::Computed("the only other one", Computed::OnlyTarget);
            }
            keys
        });
        &KEYS
    }
}

impl Deref for Call {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}

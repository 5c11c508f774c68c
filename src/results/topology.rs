//! What a variant is made of, and who calls whom.

use serde::{Deserialize, Serialize};

use crate::metrics::Owner;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Topology {
    /// The entities and their parts, in the order of their metrics.
    pub(crate) entities: Vec<Owner>,
    pub(crate) calls: Vec<Dependency>,
}

/// From a controller or an onward call, to a source or a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub(crate) caller: Owner,
    pub(crate) target: Owner,
}

impl Topology {
    pub(crate) fn target_of(&self, caller: &Owner) -> Option<&Owner> {
        self.calls.iter().find(|call| call.caller == *caller).map(|call| &call.target)
    }

    pub(crate) fn callers_of(&self, target: &Owner) -> impl Iterator<Item = &Owner> {
        self.calls.iter().filter(move |call| call.target == *target).map(|call| &call.caller)
    }
}

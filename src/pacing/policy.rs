//! The settings of a client.

use serde::{Deserialize, Deserializer, de};

use super::pace::Pace;
use super::retry::Retry;
use super::{BreakerKeys, BreakerPolicy};
use crate::time::Span;

/// How a controller, a chained source or a consumer calls. The default tries once.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Policy {
    pub(crate) timeout: Option<Span>,
    /// Only a controller has one.
    pub(crate) deadline: Option<Span>,
    pub(crate) retry: Retry,
    pub(crate) pace: Option<Pace>,
    pub(crate) breaker: Option<Breaking>,
    pub(crate) backup: Option<Backup>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Breaking {
    #[serde(flatten, deserialize_with = "breaker_policy")]
    pub(crate) policy: BreakerPolicy,
    pub(crate) probe_health: bool,
    pub(crate) fallback: bool,
    pub(crate) per: BreakerScope,
}

fn breaker_policy<'de, D: Deserializer<'de>>(keys: D) -> Result<BreakerPolicy, D::Error> {
    BreakerKeys::deserialize(keys)?.policy().map_err(de::Error::custom)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum BreakerScope {
    Source,
    Node,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Backup {
    pub(crate) after: Span,
    pub(crate) count: u8,
    pub(crate) cancel: bool,
}

//! What the unit tests of the actors share.

use std::path::Path;

use crate::scenario::{BASELINE, Document, Plan};
use crate::time::{Span, Time};

pub(super) fn at(millis: u64) -> Time {
    Time::ZERO + Span::millis(millis)
}

/// A minute with a fleet of two, and unless `keys` has one, a controller that runs once.
pub(super) fn plan(keys: &str) -> Plan {
    let controller =
        if keys.contains("controller.") { "" } else { "controller.c.schedule = 'once'" };
    let text = format!("duration = '1m'\nfleet.f.size = 2\n{controller}\n{keys}");
    Document::parse(Path::new("test"), &text).unwrap().with(BASELINE, &[]).unwrap().plan
}

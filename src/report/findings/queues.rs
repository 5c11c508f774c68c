//! Who waits in a queue, and what happens to messages that should not.

use super::Finding;
use crate::metrics::MetricKind::*;
use crate::metrics::{Owner, Role};
use crate::report::entity::Entity;
use crate::report::words::{counted, duration, list, share};
use crate::results::VariantResults;

pub(super) fn priorities(variant: &VariantResults) -> Vec<Finding> {
    let finding = |queue: &Entity| {
        let levels =
            queue.parts(Role::Priority).into_iter().filter_map(|level| match level.owner {
                Owner::Queue(_, Some(priority)) => level.some(Messages).map(|_| (priority, level)),
                _ => None,
            });
        let mut levels: Vec<_> = levels.collect();
        levels.sort_by_key(|(priority, _)| *priority);
        let [(low, lowest), .., (high, highest)] = levels.as_slice() else { return None };
        let left = |level: &Entity| Some(level.mean(Remaining)? / level.work()?);
        let name = queue.name();
        let (low_left, high_left) = (left(lowest)?, left(highest)?);
        if low_left >= 0.1 && low_left > 10.0 * high_left {
            let text = format!(
                "priority {low} starves in {name}: {} of its messages remained at the end, the \
                 oldest for {} on average, against {} of priority {high}'s.",
                share(low_left),
                duration(lowest.mean(OldestAge)?),
                share(high_left),
            );
            return Some((f64::INFINITY, text));
        }
        let text = format!(
            "the mean wait in {name} was {} at priority {high} and {} at priority {low}.",
            highest.spelt(WaitMean)?,
            lowest.spelt(WaitMean)?,
        );
        Some((lowest.mean(WaitMean)?, text))
    };
    Entity::all(variant, Role::Queue).iter().filter_map(finding).collect()
}

pub(super) fn mishaps(variant: &VariantResults) -> Vec<Finding> {
    let finding = |queue: &Entity| {
        let messages = queue.some(Messages)?;
        let kinds =
            [(DeadLetters, "dead letter"), (Rejected, "rejection"), (Duplicates, "duplicate")];
        let counts = kinds.into_iter().filter_map(|(it, what)| Some((queue.some(it)?, what)));
        let most = counts.clone().map(|(count, _)| count).reduce(f64::max)?;
        let parts = list(&counts.map(|(count, what)| counted(count, what)).collect::<Vec<_>>());
        let (name, all) = (queue.name(), counted(messages, "message"));
        Some((most / messages, format!("queue {name} had {parts} for its {all} a run.")))
    };
    Entity::all(variant, Role::Queue).iter().filter_map(finding).collect()
}

//! Who waits in a queue, and what happens to messages that should not.

use super::Finding;
use crate::report::entity::Entity;
use crate::report::words::{counted, duration, list, share};
use crate::results::Variant;

pub(super) fn priorities(variant: &Variant) -> Vec<Finding> {
    let finding = |queue: &Entity| {
        let mut levels = Entity::like(variant, &queue.metric("priority.*.messages"));
        levels.retain(|level| level.some("messages").is_some());
        levels.sort_by_key(|level| level.name().parse::<i64>().ok());
        let [lowest, .., highest] = levels.as_slice() else { return None };
        let left = |level: &Entity| Some(level.mean("remaining")? / level.work()?);
        let (name, low, high) = (queue.name(), lowest.name(), highest.name());
        let (low_left, high_left) = (left(lowest)?, left(highest)?);
        if low_left >= 0.1 && low_left > 10.0 * high_left {
            let text = format!(
                "priority {low} starves in {name}: {} of its messages remained at the end, the \
                 oldest for {} on average, against {} of priority {high}'s.",
                share(low_left),
                duration(lowest.mean("oldest_s")?),
                share(high_left),
            );
            return Some((f64::INFINITY, text));
        }
        let text = format!(
            "the mean wait in {name} was {} at priority {high} and {} at priority {low}.",
            highest.spelt("wait_mean_s")?,
            lowest.spelt("wait_mean_s")?,
        );
        Some((lowest.mean("wait_mean_s")?, text))
    };
    Entity::like(variant, "queue.*.messages").iter().filter_map(finding).collect()
}

pub(super) fn mishaps(variant: &Variant) -> Vec<Finding> {
    let finding = |queue: &Entity| {
        let messages = queue.some("messages")?;
        let kinds = [
            ("dead_letters", "dead letter"),
            ("rejected", "rejection"),
            ("duplicates", "duplicate"),
        ];
        let counts = kinds.into_iter().filter_map(|(it, what)| Some((queue.some(it)?, what)));
        let most = counts.clone().map(|(count, _)| count).reduce(f64::max)?;
        let parts = list(&counts.map(|(count, what)| counted(count, what)).collect::<Vec<_>>());
        let (name, all) = (queue.name(), counted(messages, "message"));
        Some((most / messages, format!("queue {name} had {parts} for its {all} a run.")))
    };
    Entity::like(variant, "queue.*.messages").iter().filter_map(finding).collect()
}

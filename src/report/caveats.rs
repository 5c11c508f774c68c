//! Where work left undone could make a rate or a quantile look better than it is.

use super::findings::{Finding, gather};
use super::headline::Entity;
use super::names::caller_name;
use super::words::{counted, duration, share};
use crate::results::{Results, Variant};

pub(super) fn caveats(results: &Results) -> Vec<String> {
    [unfinished, starved, remaining].into_iter().flat_map(|topic| gather(results, topic)).collect()
}

/// The mean count of what was left undone, its share, and the age of the oldest, unless it is
/// only the few young ones that any run cuts short.
fn undone(entity: &Entity, [left, all, age]: [&str; 3]) -> Option<(f64, f64, String)> {
    let (count, all) = (entity.some(left)?, entity.some(all)?);
    let most = |last| Some(entity.variant.estimate(&entity.metric(last))?.max);
    let oldest = most(age)?;
    let outlasts_all = most("latency_max_s").is_none_or(|slowest| oldest > slowest);
    // A thousandth is what it takes to move the finest quantile.
    (outlasts_all || count / all >= 0.001).then(|| (count, count / all, duration(oldest)))
}

fn unfinished(variant: &Variant) -> Vec<Finding> {
    let callers = ["controller.*.cycles", "*.*.call.cycles"].map(|it| Entity::like(variant, it));
    let caveat = |caller: &Entity| {
        let (count, part, oldest) = undone(caller, ["unfinished", "cycles", "unfinished_max_s"])?;
        let text = format!(
            "on average {} of {} ({}) went unfinished, the oldest for {oldest}. Success rate and latency \
             leave them out; counted as failures, they make the success rate {}.",
            counted(count, "cycle"),
            caller_name(caller.prefix),
            share(part),
            share(caller.mean("succeeded")? / caller.some("cycles")?),
        );
        Some((part, text))
    };
    callers.iter().flatten().filter_map(caveat).collect()
}

fn starved(variant: &Variant) -> Vec<Finding> {
    let caveat = |controller: &Entity| {
        let count = controller.some("starved")?;
        let (instances, name) = (counted(count, "instance"), controller.name());
        let text = format!(
            "on average {instances} tried {name} and never succeeded. Latency counts only successes."
        );
        Some((count, text))
    };
    Entity::like(variant, "controller.*.starved").iter().filter_map(caveat).collect()
}

fn remaining(variant: &Variant) -> Vec<Finding> {
    let caveat = |queue: &Entity| {
        let (count, part, oldest) = undone(queue, ["remaining", "messages", "oldest_s"])?;
        let text = format!(
            "queue {} held on average {} at the end ({}), the oldest for {oldest}. Latency leaves them \
             out, and waits leave out those never delivered.",
            queue.name(),
            counted(count, "message"),
            share(part),
        );
        Some((part, text))
    };
    Entity::like(variant, "queue.*.messages").iter().filter_map(caveat).collect()
}

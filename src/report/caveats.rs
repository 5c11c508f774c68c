//! Where work left undone could make a rate or a quantile look better than it is.

use super::entity::Entity;
use super::findings::{Finding, gather, is_crowded};
use super::headline::Metrics;
use super::names::{caller_name, variant_list};
use super::words::{counted, duration, share};
use crate::metrics::{EventDetail, PriorityDetail, QueueDetail};
use crate::results::{Results, Variant};

const MOST_OTHERS: usize = 4;

pub(super) fn caveats(results: &Results) -> Vec<String> {
    let of_topic = |topic: fn(&Variant) -> Vec<Finding>| {
        let mut sentences = gather(results, topic, MOST_OTHERS);
        let affected = results.variants.iter().filter(|variant| !topic(variant).is_empty());
        let names: Vec<String> = affected.map(|variant| variant.name.clone()).collect();
        // Of many variants only the extreme one is spoken of, which must not clear the others.
        if let Some(last) = sentences.last_mut().filter(|_| is_crowded(results) && names.len() > 1)
        {
            *last += &match names.len() == results.variants.len() {
                true => " Every variant has such a caveat.".into(),
                false => format!(" Such a caveat applies to {}.", variant_list(names)),
            };
        }
        sentences
    };
    let mut caveats: Vec<_> =
        [unfinished, starved, remaining].into_iter().flat_map(of_topic).collect();
    if Metrics::of(results).in_brief().iter().any(|it| it.name.ends_with(".recovery_s")) {
        caveats.extend(of_topic(lingering));
    }
    caveats
}

/// Attempts can succeed again long before a queue has caught up.
fn lingering(variant: &Variant) -> Vec<Finding> {
    let Some(detail) = &variant.detail else { return Vec::new() };
    let caveat = |event: &EventDetail, queue: &QueueDetail| {
        let recovery = variant.shown(&format!("event.{}.recovery_s", event.name))?;
        let end = event.at_s + event.lasts_s.filter(|_| event.every_s.is_none())?;
        // When a priority's backlog is first no larger than it had been before the event.
        let cleared = |level: &PriorityDetail| {
            let before =
                level.steps.iter().take_while(|it| it.time_s + detail.step_s <= event.at_s);
            let usual = before.map(|step| step.peak_backlog).max()?;
            let mut after = level.steps.iter().filter(|step| step.time_s >= end);
            Some(
                after.find(|it| it.peak_backlog <= usual).map_or(detail.duration_s, |it| it.time_s),
            )
        };
        let cleared = queue.priorities.iter().filter_map(cleared).reduce(f64::max)?;
        let lasted = match cleared < detail.duration_s {
            true => format!("{} beyond the event", duration(cleared - end)),
            false => "to the end of the run".into(),
        };
        let text = format!(
            "the time to recover from event {} ends when attempts succeed again, but the backlog of \
             queue {} lasted {lasted} (replication {}).",
            event.name, queue.name, detail.replication,
        );
        (cleared - end > 2.0 * recovery + 5.0 * detail.step_s).then_some((cleared - end, text))
    };
    let of_event = |event| detail.queues.iter().filter_map(move |queue| caveat(event, queue));
    detail.events.iter().flat_map(of_event).collect()
}

/// The mean count of what was left undone, its share, and the age of the oldest, unless it is
/// only the work of an ordinary age that any run cuts short.
fn undone(entity: &Entity, [left, all, age]: [&str; 3]) -> Option<(f64, f64, String)> {
    let (count, all) = (entity.some(left)?, entity.some(all)?);
    let most = |last| Some(entity.variant.estimate(&entity.metric(last))?.max);
    let (part, oldest) = (count / all, most(age)?);
    let outlasts = |latency| most(latency).is_none_or(|latency| oldest > latency);
    // A thousandth is what it takes to move the finest quantile.
    (outlasts("latency_max_s") || (part >= 0.001 && outlasts("latency_p99_s")) || part >= 0.05)
        .then(|| (count, part, duration(oldest)))
}

fn unfinished(variant: &Variant) -> Vec<Finding> {
    let callers = ["controller.*.cycles", "*.*.call.cycles"].map(|it| Entity::like(variant, it));
    let caveat = |caller: &Entity| {
        let (count, part, oldest) = undone(caller, ["unfinished", "cycles", "unfinished_max_s"])?;
        let text = format!(
            "{} left {} a run unfinished ({}), the oldest for {oldest}. Latency leaves them out; \
             counted as failures, they make the success rate {}.",
            caller_name(caller.prefix),
            counted(count, "cycle"),
            share(part),
            share(caller.succeeded()?),
        );
        Some((part, text))
    };
    callers.iter().flatten().filter_map(caveat).collect()
}

fn starved(variant: &Variant) -> Vec<Finding> {
    let caveat = |controller: &Entity| {
        let count = controller.mean("starved").filter(|count| *count >= 0.5)?;
        let (instances, name) = (counted(count, "instance"), caller_name(controller.prefix));
        let text = format!(
            "{name} never succeeded on {instances} a run. Latency leaves them out, and their \
             staleness and time to first success stop at the end of the run."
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

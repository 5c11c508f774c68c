//! Where work left undone could make a rate or a quantile look better than it is.

use super::entity::Entity;
use super::findings::{Finding, gather, is_crowded};
use super::headline::LabelledMetric;
use super::losses;
use super::names::{caller_name, variant_list};
use super::words::{counted, duration, share};
use crate::metrics::MetricKind::{self, *};
use crate::metrics::{EventDetail, Role};
use crate::results::{ResultSet, VariantResults};

const MOST_OTHERS: usize = 4;

const UNMARKED: &str = "These results were stored by a release that did not mark what the end of \
    the run cut off, and that judged recovery by attempts alone. A delay may be longer than shown, \
    and its check may not hold. Run the scenario again to know.";

/// For a reader who is `shown` these metrics. Those of one cause are together.
pub(super) fn caveats(results: &ResultSet, shown: &[LabelledMetric]) -> Vec<Vec<String>> {
    let of_topic = |topic: fn(&VariantResults) -> Vec<Finding>| {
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
    let mut caveats = Vec::from([unfinished, starved, remaining, lost_jobs].map(of_topic));
    caveats.push(losses::caveats(results, shown));
    caveats.extend(results.baseline().filter(|it| it.is_unmarked()).map(|_| vec![UNMARKED.into()]));
    caveats.retain(|own| !own.is_empty());
    caveats
}

/// Whether a pause goes on at the end of the run, and may hold a controller's cycles on purpose.
fn may_be_paused(caller: &Entity) -> bool {
    let Some(detail) = &caller.variant.detail else { return false };
    let goes_on = |event: &EventDetail| {
        let age = detail.duration_s - event.at_s;
        // A repeat that is due just as the run ends has not begun.
        let age = event.every_s.map_or(age, |every| age - ((age / every).ceil() - 1.0) * every);
        event.at_s < detail.duration_s && event.lasts_s.is_none_or(|lasts| age <= lasts)
    };
    caller.owner.role() == Role::Controller
        && detail.events.iter().any(|event| event.kind == "pause" && goes_on(event))
}

/// The mean count of what was left undone, its share, and the age of the oldest, unless it is
/// only the work of an ordinary age that any run cuts short.
fn undone(entity: &Entity, [left, age]: [MetricKind; 2]) -> Option<(f64, f64, String)> {
    let (count, all) = (entity.some(left)?, entity.work()?);
    let most = |kind| Some(entity.variant.estimate(&entity.metric(kind))?.max);
    let (part, oldest) = (count / all, most(age)?);
    let outlasts = |latency| most(latency).is_none_or(|latency| oldest > latency);
    // A thousandth is what it takes to move the finest quantile.
    let is_late = outlasts(LatencyMax) || (part >= 0.001 && outlasts(LatencyP99));
    // What a pause holds is counted, but has no age.
    let is_many = part >= 0.05 && !may_be_paused(entity);
    (oldest > 0.0 && (is_late || is_many)).then(|| (count, part, duration(oldest)))
}

fn unfinished(variant: &VariantResults) -> Vec<Finding> {
    let callers = [Role::Controller, Role::Call].map(|role| Entity::all(variant, role));
    let caveat = |caller: &Entity| {
        let (count, part, oldest) = undone(caller, [Unfinished, UnfinishedMax])?;
        let effect = match may_be_paused(caller) {
            true => "A pause goes on at the end, and any that it holds are counted too".into(),
            false => format!(
                "Latency leaves them out; counted as failures, they make the success rate {}",
                share(caller.succeeded()?)
            ),
        };
        let text = format!(
            "{} left {} a run unfinished ({}), the oldest for {oldest}. {effect}.",
            caller_name(caller.owner),
            counted(count, "cycle"),
            share(part),
        );
        Some((part, text))
    };
    callers.iter().flatten().filter_map(caveat).collect()
}

fn starved(variant: &VariantResults) -> Vec<Finding> {
    let caveat = |controller: &Entity| {
        let count = controller.mean(Starved).filter(|count| *count >= 0.5)?;
        let (instances, name) = (counted(count, "instance"), caller_name(controller.owner));
        let paused = match variant.is_unmarked() && may_be_paused(controller) {
            true => " A pause goes on at the end, and any that it holds are counted too.",
            false => "",
        };
        let text = format!(
            "{name} never succeeded on {instances} a run. Latency leaves them out, and their \
             staleness and time to first success stop at the end of the run.{paused}"
        );
        Some((count, text))
    };
    Entity::all(variant, Role::Controller).iter().filter_map(caveat).collect()
}

/// A batch ends sooner for the jobs that fail, and a latency is shorter for the work that is dropped.
fn lost_jobs(variant: &VariantResults) -> Vec<Finding> {
    let caveat = |controller: &Entity| {
        let (name, cycles) = (caller_name(controller.owner), controller.some(Cycles)?);
        if let Some(dropped) = controller.some(Dropped) {
            let text = format!(
                "{name} dropped the work of {} a run from its buffers. The success rate and latency leave it out.",
                counted(dropped, "tick")
            );
            return Some((dropped / cycles, text));
        }
        let mut callers = variant.detail.iter().flat_map(|detail| &detail.callers);
        callers.find(|it| it.owner == *controller.owner && it.keeps_failed_jobs == Some(false))?;
        let failed = controller.some(Failed)?;
        let text = format!(
            "{name} gave up on {} a run ({}), which its time to finish counts as ended. With keep_failed, a buffer tries them again.",
            counted(failed, "job"),
            share(failed / cycles)
        );
        Some((failed / cycles, text))
    };
    Entity::all(variant, Role::Controller).iter().filter_map(caveat).collect()
}

fn remaining(variant: &VariantResults) -> Vec<Finding> {
    let caveat = |queue: &Entity| {
        let (count, part, oldest) = undone(queue, [Remaining, OldestAge])?;
        let text = format!(
            "queue {} held on average {} at the end ({}), the oldest for {oldest}. Latency leaves them \
             out, and waits leave out those never delivered.",
            queue.name(),
            counted(count, "message"),
            share(part),
        );
        Some((part, text))
    };
    Entity::all(variant, Role::Queue).iter().filter_map(caveat).collect()
}

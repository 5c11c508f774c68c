//! Whether the system came back after each event, and if that is not known, why not.

use super::Finding;
use crate::metrics::MetricKind::*;
use crate::metrics::{Doubt, Harm, Recovered, Role, wilson};
use crate::report::entity::Entity;
use crate::report::words::{capital, chances, counted, duration, share};
use crate::results::{VariantResults, Z_95};
use crate::time::Span;

pub(super) fn all(variant: &VariantResults) -> Vec<Finding> {
    events(variant).iter().filter_map(finding).collect()
}

/// Those that explain a failed check, a verdict that is missing, or a loss that is no plain collapse.
#[cfg(feature = "cli")]
pub(super) fn pressing(variant: &VariantResults) -> Vec<Finding> {
    let verdicts = variant.verdicts();
    let presses = |event: &&Entity| {
        let own = [HasRecovered, RecoveryTime].map(|kind| event.metric(kind));
        let fails = verdicts.iter().any(|it| !it.passed && own.contains(&it.check.metric));
        let is_plain =
            |it: &Recovered| matches!(it, Recovered::After(_) | Recovered::Never(Harm::Collapse));
        (fails && variant.values(&own[1]).contains(&None))
            || !variant.recoveries(event.owner).iter().all(is_plain)
    };
    events(variant).iter().filter(presses).filter_map(finding).collect()
}

fn events(variant: &VariantResults) -> Vec<Entity<'_>> {
    Entity::all(variant, Role::Event)
}

/// A sentence for each way in which the replications ended, the bad ones first.
fn finding(event: &Entity) -> Option<Finding> {
    let endings = event.variant.recoveries(event.owner);
    if endings.is_empty() {
        return without_reasons(event);
    }
    let kind = |ending: &Recovered| match *ending {
        Recovered::Never(harm) => (0, harm_in_words(harm)),
        Recovered::Unknown(doubt) => (1, doubt_in_words(doubt)),
        Recovered::After(_) => (2, ""),
    };
    let mut sorted = endings.clone();
    sorted.sort_by_key(kind);
    let (name, all) = (event.name(), endings.len());
    let is_told = !endings.iter().any(|it| matches!(it, Recovered::Unknown(_)));
    let cut_short = next_event(event).map_or(String::new(), |next| {
        format!(" Only the time up to the next event that can affect it is judged, and event {next} comes later.")
    });
    let sentence = |alike: &[Recovered]| {
        let (why, runs) = (kind(&alike[0]).1, out_of(alike.len(), all));
        match alike[0] {
            Recovered::Never(harm) => format!(
                "the system {} in {}: after event {name}, {why}.{cut_short}",
                if harm == Harm::Collapse { "collapsed" } else { "did not recover" },
                if is_told { how_often(alike.len(), all) } else { runs },
            ),
            Recovered::Unknown(Doubt::RunEnds { .. }) => format!(
                "the run was too short to judge recovery from event {name} in {runs}: {why}. Try \
                 duration = \"{}\".",
                longer_run(event, alike),
            ),
            Recovered::Unknown(Doubt::FewAttempts) => format!(
                "recovery from event {name} cannot be judged in {runs}: {why}. Run longer, both \
                 before and after it."
            ),
            Recovered::Unknown(_) => {
                format!("recovery from event {name} cannot be judged in {runs}: {why}.")
            }
            Recovered::After(_) => {
                format!("the system recovered from event {name} in {runs}{}.", when(event))
            }
        }
    };
    let sentences = sorted.chunk_by(|a, b| kind(a) == kind(b)).map(sentence);
    let text = sentences.reduce(|text, next| format!("{text} {}", capital(&next)))?;
    let weight = endings.iter().map(|it| f64::from(2 - kind(it).0)).sum::<f64>() / all as f64;
    Some((weight, text))
}

/// The first to begin after its end, but for those that never end a watch.
fn next_event<'a>(event: &Entity<'a>) -> Option<&'a str> {
    let detail = event.variant.detail.as_ref()?;
    let own = detail.events.iter().find(|it| it.name == event.name())?;
    let during = own.at_s + own.lasts_s.unwrap_or(0.0)..detail.duration_s;
    let later = detail.events.iter().filter(|it| {
        let is_cure = it.kind == "scale" && it.lasts_s.is_none();
        it.name != own.name && during.contains(&it.at_s) && !is_cure && it.kind != "publish"
    });
    Some(&later.min_by(|a, b| a.at_s.total_cmp(&b.at_s))?.name)
}

pub(in crate::report) fn harm_in_words(harm: Harm) -> &'static str {
    match harm {
        Harm::Collapse => {
            "attempts succeeded less than half as often as before, for as long as it was watched"
        }
        Harm::Failures => {
            "attempts succeeded less often than before, skipped ticks counting as failures, to the end of the watch or in waves"
        }
        Harm::Hung => "callers still waited at the end for answers from the time of the event",
        Harm::Backlog => {
            "a backlog stayed longer than before and was not draining, or came back in waves"
        }
        Harm::Slow => "a batch worked more slowly than before, and was not gaining speed",
        Harm::Streams => {
            "fewer streams were open than before, new ones aside, and they were not coming back"
        }
    }
}

pub(in crate::report) fn doubt_in_words(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::NothingBefore => {
            "before it first began, the callers that it hits made no measured attempt, or next to none succeeded, so there is nothing to come back to"
        }
        Doubt::OutlastsRun => "it does not end within the run",
        Doubt::NextEvent => "another event, or its own repeat, begins before recovery could show",
        Doubt::OtherEvent => {
            "another event goes on or has left its harm, and may be the cause of what has not come back"
        }
        Doubt::AlreadyBehind => "the backlog was already growing before it",
        Doubt::TroubleAnyway => {
            "attempts fail or a backlog grows later on, as they do without the event, so it may not be to blame"
        }
        Doubt::FewAttempts => "too few attempts came around it to prove a return or a lasting drop",
        Doubt::LoadEnds => "the load ends while attempts still fail, so none could show a return",
        Doubt::Newcomer => {
            "a caller that was idle until then still fails, and nothing shows whether that is usual for it"
        }
        Doubt::RunEnds { .. } => "it ended before a recovery could show",
    }
}

/// Twice as long after the event, since a calm must outlast the trouble to count, and twice what
/// the slowest still needed to drain.
fn longer_run(event: &Entity, endings: &[Recovered]) -> Span {
    let variant = event.variant;
    let end = variant.measured_s.as_ref().map_or(0.0, |measured| measured.end);
    let mut known = variant.detail.iter().flat_map(|detail| &detail.events);
    let after = known.find(|it| it.name == event.name()).map_or(end, |it| {
        let lasts = it.lasts_s.unwrap_or(0.0);
        // Twice next to nothing would be too short again.
        (end - it.at_s - lasts).max(lasts)
    });
    let needs = endings.iter().filter_map(|ending| match ending {
        Recovered::Unknown(Doubt::RunEnds { more }) => Some(2.0 * (*more)?.as_secs()),
        _ => None,
    });
    let longer = Span::from_secs(end + after + needs.fold(0.0, f64::max));
    longer.ceil_to(longer.scaled(0.1).next_round())
}

fn out_of(count: usize, all: usize) -> String {
    format!("{count} of {}", counted(all as f64, "run"))
}

/// "70% of runs (7 of 10; 95% interval 39–90%)"
fn how_often(count: usize, all: usize) -> String {
    let (low, high) = wilson(count as f64, all as f64, Z_95);
    let interval =
        if all > 1 { format!("; 95% interval {}", chances(low, high)) } else { String::new() };
    format!("{} of runs ({count} of {all}{interval})", share(count as f64 / all as f64))
}

/// Of the replications that recovered.
fn when(event: &Entity) -> String {
    match event.variant.estimate(&event.metric(RecoveryTime)) {
        None => String::new(),
        Some(time) if time.max == 0.0 => ", as soon as it ended".into(),
        Some(time) => format!(", {} after it ended on average", duration(time.mean)),
    }
}

/// The first release stored no reasons, and judged by attempts alone.
fn without_reasons(event: &Entity) -> Option<Finding> {
    let (name, values) = (event.name(), event.variant.values(&event.metric(HasRecovered)));
    let count = |wanted| values.iter().filter(|value| **value == wanted).count();
    let (back, lost, untold) = (count(Some(1.0)), count(Some(0.0)), count(None));
    if lost == 0 && back > 0 && event.some(RecoveryTime).is_none() && is_beside_the_point(event) {
        return None;
    }
    let subject = format!("after event {name}, the share of attempts that succeed");
    let runs = |count| out_of(count, values.len());
    let sentences = [
        (lost, format!("{subject} had not come back by the end in {}.", runs(lost))),
        (untold, format!("recovery from event {name} was not judged in {}.", runs(untold))),
        (back, format!("{subject} came back in {}{}.", runs(back), when(event))),
    ];
    let sentences = sentences.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text);
    let text = sentences.reduce(|text, next| format!("{text} {}", capital(&next)))?;
    Some((lost as f64 / values.len() as f64, text))
}

/// A surge need not make an attempt fail, and a queue goes on accepting messages however badly its
/// consumers fare. That attempts succeed at once afterwards then says nothing.
fn is_beside_the_point(event: &Entity) -> bool {
    let mut events = event.variant.detail.iter().flat_map(|detail| &detail.events);
    events.any(|it| it.name == event.name() && it.kind == "surge")
        || !Entity::all(event.variant, Role::Queue).is_empty()
}

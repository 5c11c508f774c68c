//! When callers are at work in a run with no fault, and when they come in herds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::metrics::{Owner, Role};
use crate::results::VariantResults;
use crate::scenario::Error;
use crate::time::Span;

const MOST_HERDS: usize = 4;
const MOST_TICKS: u64 = 6;
/// Even a short fault meets two herds that are so close.
pub(super) const TOGETHER: Span = Span::millis(250);
/// After so long a rest, even a few cycles must be aimed at.
const LULL: Span = Span::secs(10);
/// A herd is placed within its step to one part in so many, as far as a run may have the rows.
const PARTS: u64 = 50;
const MOST_ROWS: u64 = 500_000;

/// The cycles that begin in each step.
struct Load(Vec<(Span, u64)>);

/// The busiest step of a load, and its longest rest.
struct Crest {
    time: Span,
    step: Span,
    cycles: u64,
    mean: f64,
    /// Where its work resumes after its longest rest, if that is a lull.
    resumes: Option<Span>,
}

impl Load {
    fn of(found: &VariantResults, counts: impl Fn(&Owner) -> bool) -> Self {
        let mut steps = BTreeMap::new();
        let callers = found.detail.iter().flat_map(|detail| &detail.callers);
        for step in callers.filter(|it| counts(&it.owner)).flat_map(|it| &it.steps) {
            *steps.entry(Span::from_secs(step.time_s)).or_default() += step.cycles;
        }
        Self(steps.into_iter().collect())
    }

    fn crest(&self, from: Span) -> Option<Crest> {
        let steps = &self.0[self.0.partition_point(|it| it.0 < from)..];
        let mean = steps.iter().map(|it| it.1).sum::<u64>() as f64 / steps.len() as f64;
        let (time, cycles) = *steps.iter().rev().max_by_key(|it| it.1)?;
        let step = self.0.windows(2).map(|pair| pair[1].0 - pair[0].0).max().unwrap_or_default();
        let busy: Vec<Span> = steps.iter().filter(|it| it.1 > 0).map(|it| it.0).collect();
        let round_the_end = busy.first().zip(busy.last());
        let round_the_end = round_the_end
            .map(|(first, last)| (step.times(steps.len() as u64) + *first - *last, *first));
        let rests = busy.windows(2).map(|pair| (pair[1] - pair[0], pair[1])).chain(round_the_end);
        let resumes = rests.max().filter(|it| it.0 > LULL + step).map(|it| it.1);
        Some(Crest { time, step, cycles, mean, resumes })
    }

    fn first(&self) -> Option<Span> {
        self.0.iter().find(|it| it.1 > 0).map(|it| it.0)
    }
}

impl Crest {
    fn is_herd(&self) -> bool {
        self.cycles as f64 > 3.0 * self.mean + 10.0
    }

    fn is_beyond_chance(&self) -> bool {
        self.cycles as f64 > self.mean + 6.0 * self.mean.sqrt() + 10.0
    }
}

/// The first and last steps in which these callers, or these queues' consumers, begin a cycle.
pub(super) fn busy(found: &VariantResults, owners: &[Owner]) -> Option<(Span, Span)> {
    let Load(steps) = Load::of(found, |it| owners.contains(it) || owners.contains(&it.entity()));
    let mut steps = steps.into_iter().filter(|it| it.1 > 0).map(|it| it.0);
    let first = steps.next()?;
    Some((first, steps.next_back().unwrap_or(first)))
}

pub(super) fn is_at_work(found: &VariantResults, owners: &[Owner], time: Span) -> bool {
    busy(found, owners).is_some_and(|(first, last)| first < time && time <= last)
}

/// When herds come, `from` then on: as the onward calls among `callers` bring them, and as they leave the `heads`.
/// Each caller counts alone, so that a steady one hides no other. `closely` runs a stretch again in
/// shorter steps.
pub(super) fn herds(
    found: &VariantResults,
    from: Span,
    (heads, callers): (&[Owner], &[Owner]),
    closely: impl Fn(Span, Span, Span) -> Result<VariantResults, Error>,
) -> Result<Vec<Span>, Error> {
    let crest =
        |run: &VariantResults, own: &[Owner]| Load::of(run, |it| own.contains(it)).crest(from);
    let largest_first = |groups: Vec<_>, counts: fn(&Crest) -> bool| {
        let all = groups.into_iter().filter_map(|own| {
            Some((own, crest(found, own).filter(|it| counts(it) || it.resumes.is_some())?))
        });
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|it| Reverse(it.1.cycles));
        all.into_iter().take(MOST_HERDS).collect::<Vec<_>>()
    };
    let leaving = largest_first(heads.chunks(1).chain([heads]).collect(), Crest::is_herd);
    // One call carries steady traffic and a herd alike.
    let calls = callers
        .chunks(1)
        .filter(|own| !leaving.is_empty() && own[0].role() == Role::Call)
        .collect();
    let mut times: Vec<Span> = Vec::new();
    for (own, found) in largest_first(calls, Crest::is_beyond_chance).into_iter().chain(leaving) {
        let resumes = found.resumes.filter(|_| !found.is_herd());
        let (time, step) = (resumes.unwrap_or(found.time), found.step);
        let part = finest(Span(step.0 / PARTS), time + step);
        let within = (part < step).then(|| closely(time, time + step, part)).transpose()?;
        let within = within.map(|run| Load::of(&run, |it| own.contains(it))).and_then(|load| {
            load.crest(from).filter(Crest::is_herd).map(|it| it.time).or(resumes.and(load.first()))
        });
        let time = within.unwrap_or(time);
        if times.iter().all(|other| time.max(*other) - time.min(*other) > TOGETHER) {
            times.push(time);
        }
    }
    times.truncate(MOST_HERDS);
    Ok(times)
}

/// A round step of at least that length, of which a run `until` then may have all the rows.
pub(super) fn finest(step: Span, until: Span) -> Span {
    step.max(Span(until.0 / MOST_ROWS)).next_round()
}

/// The lengths that end a fault as a herd comes, and those that only just catch it.
pub(super) fn ends_on_ticks(first: Span, interval: Span, longest: Span) -> Vec<Span> {
    let count = longest.0 / interval.0.max(1);
    let ticks = (0..=count)
        .step_by(1 + (count / MOST_TICKS) as usize)
        .map(|nth| first + interval.times(nth));
    ticks.flat_map(|tick| [tick, tick + Span::SECOND.min(interval.scaled(0.1))]).collect()
}

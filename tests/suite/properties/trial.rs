//! Tries a check on many seeds, and reports each one that breaks it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fleetsim::Scenario;
use rayon::prelude::*;

use super::generator::{Dice, generate};
use super::plan::Plan;

/// A seed that takes longer is named. That is no failure.
const SLOW: Duration = Duration::from_secs(2);

pub(super) enum Stop {
    /// The check says nothing about this scenario.
    Skipped,
    Broken(String),
}

pub(super) type Verdict<T = ()> = Result<T, Stop>;

pub(super) fn only_if(applies: bool) -> Verdict {
    if applies { Ok(()) } else { Err(Stop::Skipped) }
}

/// Each test usually has seeds of its own, so that together they try more pairs of features.
pub(super) fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(asked) = std::env::var("SCENARIOS") else { return usual };
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    first.parse().unwrap()..end.parse().unwrap()
}

/// A check's own draws, apart from those that made the scenario.
fn dice(seed: u64) -> Dice {
    Dice::new(seed + (1 << 40))
}

fn guarded(check: impl FnOnce() -> Verdict) -> Verdict {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or(Err(Stop::Broken("it panicked".to_owned())))
}

fn report(usual: Range<u64>, trial: impl Fn(u64) -> Verdict + Sync) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let told = |seed| {
        let (began, verdict) = (Instant::now(), trial(seed));
        match &verdict {
            Err(Stop::Broken(why)) => println!("# {test}, seed {seed}: {why}\n"),
            _ if began.elapsed() > SLOW => println!("# {test}, seed {seed}: {:?}", began.elapsed()),
            _ => {}
        }
        (seed, verdict)
    };
    // One by one, or a core is left alone with the last long stretch.
    let verdicts: Vec<_> =
        Vec::from_iter(seeds(usual)).into_par_iter().with_max_len(1).map(told).collect();
    let (tried, held) = (verdicts.len(), verdicts.iter().filter(|own| own.1.is_ok()).count());
    let broken = verdicts.iter().filter(|own| matches!(own.1, Err(Stop::Broken(_))));
    let broken: Vec<_> = broken.map(|own| own.0).collect();
    println!("# {test}: {held} of {tried} hold");
    assert!(broken.is_empty(), "{} of {tried} seeds break it: {broken:?}", broken.len());
    assert!(2 * held >= tried, "it says something about only {held} of {tried} scenarios");
}

/// On scenarios that the check makes for itself.
pub(super) fn for_seeds(usual: Range<u64>, check: impl Fn(&mut Dice) -> Verdict + Sync) {
    report(usual, |seed| guarded(|| check(&mut dice(seed))));
}

/// On generated scenarios. One that breaks it is shrunk.
pub(super) fn for_all(usual: Range<u64>, check: impl Fn(&Plan, &mut Dice) -> Verdict + Sync) {
    report(usual, |seed| {
        let (plan, _) = generate(seed);
        let judge = |plan: &Plan| guarded(|| check(plan, &mut dice(seed)));
        judge(&plan).map_err(|stop| match stop {
            Stop::Skipped => stop,
            Stop::Broken(why) => Stop::Broken(shrink(plan, why, judge)),
        })
    });
}

/// Drops tables and keys for as long as the check stays broken.
fn shrink(mut plan: Plan, mut why: String, judge: impl Fn(&Plan) -> Verdict) -> String {
    // The checks read these, and do not know their defaults.
    let needed = "duration resolution replications target fleet source queue network schedule";
    loop {
        let before = plan.clone();
        let tables = before.0.iter().flat_map(|(key, _)| {
            key.match_indices('.').skip(1).map(|(dot, _)| &key[..dot]).chain([key.as_str()])
        });
        for part in tables.collect::<indexmap::IndexSet<_>>() {
            let is_needed = needed.split(' ').any(|key| part.rsplit('.').next() == Some(key));
            let smaller = plan.without(part);
            if !is_needed
                && part != "controller.c"
                && smaller != plan
                && Scenario::parse(&smaller.text()).is_ok()
                && let Err(Stop::Broken(still)) = judge(&smaller)
            {
                (plan, why) = (smaller, still);
            }
        }
        if plan == before {
            return format!("{why}\n{}", plan.text());
        }
    }
}

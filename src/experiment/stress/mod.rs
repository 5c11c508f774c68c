//! `stress`: the smallest fault of each kind that each design does not come back from.

mod bracket;
mod load;
mod survey;
mod targets;
mod timers;
mod timing;
mod trial;
mod unsteady;
mod verdict;

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Runner;
use crate::results::{
    Fault, Margin, Margins, Obstacle, ResultSet, Shard, ShownReplication, VariantResults,
};
use crate::scenario::{BASELINE, Document, Effect, Error, Setting, Variant, export};
use crate::time::Span;
use bracket::Bracket;
use survey::Survey;
use targets::{Aim, leaks, targets};
use timers::start_spread;
use timing::Timing;
use trial::{EVENT, Strike};
use verdict::{Ending, Verdict};

const LONGEST_S: [u64; 5] = [600, 300, 120, 60, 30];
/// Faults of about so many requests, with their retries, take a minute on two cores.
const QUICK_WORK: f64 = 100e6;

pub(crate) struct Options {
    /// Empty for all.
    pub(crate) faults: Vec<Fault>,
    /// None for the longest of [`LONGEST_S`] that is quick to search.
    pub(crate) longest: Option<Span>,
    pub(crate) required: Option<Span>,
    pub(crate) at: Option<Span>,
}

pub(crate) struct Stress<'a> {
    runner: &'a Runner<'a>,
    options: &'a Options,
    /// The designs as they are written, and each without its checks and its events but `publish`.
    written: &'a [Variant],
    documents: Vec<Document>,
    quiet: Vec<Variant>,
}

/// A fault, and when it strikes.
struct Moment<'a> {
    design: usize,
    fault: Fault,
    target: &'a str,
    timing: Arc<Timing>,
}

/// A file's place in the output folder, and its text.
type File = (String, String);

impl<'a> Stress<'a> {
    /// Whatever can be refused is refused here.
    pub(crate) fn new(
        runner: &'a Runner<'a>,
        document: &Document,
        written: &'a [Variant],
        options: &'a Options,
    ) -> Result<Self, Error> {
        let quieten = |own: &Variant| {
            // Publications are part of the usual load.
            let usual = own
                .plan
                .events
                .iter()
                .filter(|it| matches!(it.effect, Effect::Publish) && it.name != EVENT);
            let design = document.design(&own.name).without(&["checks", "headline", "resolution"]);
            design.with_events(&Vec::from_iter(usual.map(|it| &it.name[..])))
        };
        let documents: Vec<Document> = written.iter().map(quieten).collect();
        let quiet =
            documents.iter().zip(written).map(|(document, own)| document.with(&own.name, &[]));
        let quiet: Vec<Variant> = quiet.collect::<Result<_, _>>()?;
        runner.admit(&quiet, Some(ShownReplication::Number(1)))?;
        let has = |fault: &&Fault| quiet.iter().any(|own| !targets(&own.plan, **fault).is_empty());
        if let Some(fault) = options.faults.iter().find(|fault| !has(fault)) {
            let needs = match fault {
                Fault::Slowdown => "source with a service time",
                Fault::Surge => "Poisson controller",
                Fault::Flush => "cache",
                _ => "source that is called",
            };
            return Err(Error::new(format!(
                "--fault {}: the scenario has no {needs}",
                fault.name()
            )));
        }
        if let Some((at, own)) =
            options.at.and_then(|at| Some((at, quiet.iter().find(|own| at <= own.plan.warmup)?)))
        {
            return Err(Error::new(format!(
                "--at {at}: a fault must come after the warm-up of {}",
                own.plan.warmup
            )));
        }
        Ok(Self { runner, options, written, documents, quiet })
    }

    /// The results, which are of the designs with no fault, and a scenario for each break.
    pub(crate) fn run(&self) -> Result<(ResultSet, Vec<File>), Error> {
        let (runner, options) = (self.runner, self.options);
        runner.searched(0.0);
        let found = runner.regardless().run(
            &self.quiet,
            Some(ShownReplication::Number(1)),
            Shard::WHOLE,
        )?;
        let moments = self.moments(&found)?;
        let strikes = moments.iter().map(|Moment { design, fault, target, timing }| {
            let (document, seed) = (&self.documents[*design], self.quiet[*design].plan.seed as u64);
            let known = Default::default();
            (*design, Strike { runner, document, timing, seed, fault: *fault, target, known })
        });
        let strikes: Vec<(usize, Strike<'_>)> = strikes.collect();
        let longest = options
            .longest
            .unwrap_or_else(|| quick(&strikes))
            .max(options.required.unwrap_or_default());
        let (mut rows, mut files) = (Vec::new(), Vec::<File>::new());
        let searched: Vec<_> = strikes.iter().zip(self.search(&strikes, longest)?).collect();
        let fault = |(design, strike): &'_ (usize, Strike<'_>)| {
            (*design, strike.fault, strike.target.to_owned())
        };
        let worst = searched
            .chunk_by(|one, next| fault(one.0) == fault(next.0))
            .filter_map(|own| own.iter().min_by(|one, other| one.1.by_margin(&other.1)));
        for ((design, strike), bracket) in worst {
            let mut row = margin(&self.quiet[*design], strike, bracket);
            if let Some(text) = self.reproduction(strike, bracket, &row)? {
                let name = file_name(&row, |name| files.iter().all(|file| file.0 != name));
                row.scenario = Some(name.clone());
                files.push((name, text));
            }
            rows.push(row);
        }
        let busier = |(_, strike): &(usize, Strike<'_>)| strike.timing.busier_at;
        let timings = strikes.iter().map(|(_, strike)| strike.timing);
        let short_vigil = timings.filter(|it| it.is_vigil_short).map(|it| it.vigil).min();
        let margins = Margins {
            watched_only_s: short_vigil.map(Span::as_secs),
            busier_at_s: strikes.iter().find_map(busier).map(Span::as_secs),
            longest_s: longest.as_secs(),
            is_shortened: options.longest.is_none() && longest < Span::secs(LONGEST_S[0]),
            required_s: options.required.map(Span::as_secs),
            rows,
        };
        let results = ResultSet {
            margins: Some(margins),
            is_interrupted: runner.is_interrupted(),
            scenario: export::with_copies(self.written),
            // Keys that do nothing without a fault are what is being tested.
            warnings: Vec::new(),
            ..super::results(&self.quiet, found)
        };
        Ok((results, files))
    }

    /// One for each fault of each design, and one more for any herd, publication or work that the first
    /// misses. `found` are the results with no fault.
    fn moments(&self, found: &[VariantResults]) -> Result<Vec<Moment<'_>>, Error> {
        let (options, mut moments) = (self.options, Vec::new());
        let faults = <Fault as clap::ValueEnum>::value_variants().iter().copied();
        let faults = faults.filter(|it| options.faults.is_empty() || options.faults.contains(it));
        for (design, own) in self.quiet.iter().enumerate() {
            let mut known = HashMap::<(Aim, Span), Arc<Timing>>::new();
            let mut timing = |aim: Aim, spread: Span| match known.entry((aim, spread)) {
                Entry::Occupied(entry) => Ok::<_, Error>(entry.get().clone()),
                Entry::Vacant(entry) => {
                    let aim = &entry.key().0;
                    let survey = Survey {
                        runner: &self.runner.regardless(),
                        document: &self.documents[design],
                        quiet: own,
                        whole: &found[design],
                        written: &self.written[design].plan,
                        aim,
                        at: aim.at.or(options.at),
                    };
                    let longest = options.longest.unwrap_or(Span::secs(LONGEST_S[0]));
                    let timing = Timing::of(&survey, longest, spread)?;
                    Ok(entry.insert(timing.into()).clone())
                }
            };
            for fault in faults.clone() {
                for target in targets(&own.plan, fault) {
                    let aim = Aim::of(&own.plan, fault, target);
                    let mut timing = |aim| timing(aim, start_spread(&own.plan, fault, target));
                    let common = timing(aim.clone())?;
                    let herds = common.other_herds.iter();
                    let herds = herds.map(|at| Aim { at: Some(*at), ..aim.clone() });
                    let timings =
                        common.missed.iter().map(Aim::alone).chain(herds).map(&mut timing);
                    let mut timings = timings.collect::<Result<Vec<_>, _>>()?;
                    timings.retain(|own| !own.meets_nothing);
                    if timings.is_empty() || !common.meets_nothing {
                        timings.insert(0, common);
                    }
                    let timings = timings.into_iter();
                    moments.extend(timings.map(|timing| Moment { design, fault, target, timing }));
                }
            }
        }
        Ok(moments)
    }

    /// Designs that differ only in their events are searched once.
    fn search(
        &self,
        strikes: &[(usize, Strike<'_>)],
        longest: Span,
    ) -> Result<Vec<Arc<Bracket>>, Error> {
        let is_same = |(a, one): &(usize, Strike<'_>), (b, other): &(usize, Strike<'_>)| {
            (one.fault, one.target) == (other.fault, other.target)
                && one.timing.is_like(other.timing)
                && self.quiet[*a].written == self.quiet[*b].written
        };
        let mut distinct: Vec<&(usize, Strike<'_>)> = Vec::new();
        let place = |own| {
            distinct.iter().position(|other| is_same(other, own)).unwrap_or_else(|| {
                distinct.push(own);
                distinct.len() - 1
            })
        };
        let places: Vec<usize> = strikes.iter().map(place).collect();
        let (done, abreast) = (
            AtomicUsize::new(0),
            (2 * rayon::current_num_threads()).div_ceil(distinct.len().max(1)).max(2),
        );
        let search = |(_, strike): &&(usize, Strike<'_>)| {
            let mut bracket = Bracket::default();
            let ended = self
                .runner
                .go_on()
                .and_then(|()| bracket.search(strike, (longest, self.options.required), abreast));
            if self.runner.unless_interrupted(ended)?.is_none() {
                bracket.obstacle = Some(Obstacle::Interrupted);
            }
            self.runner.searched((done.fetch_add(1, Relaxed) + 1) as f64 / distinct.len() as f64);
            Ok(bracket.into())
        };
        // Collected whole, so that the error is the first one at any number of threads.
        let found: Vec<_> = distinct.par_iter().with_max_len(1).map(search).collect();
        let found: Vec<Arc<Bracket>> = found.into_iter().collect::<Result<_, Error>>()?;
        Ok(places.into_iter().map(|place| found[place].clone()).collect())
    }

    /// Its baseline breaks, and its variant survives.
    fn reproduction(
        &self,
        strike: &Strike<'_>,
        bracket: &Bracket,
        row: &Margin,
    ) -> Result<Option<String>, Error> {
        let Some(broken) = bracket.broken() else { return Ok(None) };
        let survived = bracket.survived().filter(|(size, _)| *size > 0.0);
        let duration = broken.1.duration.max(survived.unwrap_or(broken).1.duration);
        let title = format!(
            "{} does not come back from this {} of {}",
            row.variant,
            row.fault.name(),
            row.target
        );
        let more = [
            Setting::new("stress", "title", toml::Value::from(title)),
            Setting::new("stress", "description", "''"),
            Setting::new("stress", "checks", format!("['mean(event.{EVENT}.recovered) >= 90%']")),
        ];
        let sizes = [(BASELINE, broken)].into_iter().chain(survived.map(|own| ("survived", own)));
        let variants: Vec<Variant> = sizes
            .map(|(name, (size, own))| {
                strike.scenario(name, size, (duration, own.replications), &more)
            })
            .collect::<Result<_, _>>()?;
        let copies = export::copies(self.written)
            .into_iter()
            .map(|(file, copy)| (file, format!("../{copy}")));
        Ok(Some(export::with_paths(&variants, &copies.collect())))
    }
}

fn quick(strikes: &[(usize, Strike<'_>)]) -> Span {
    let [lengths @ .., shortest] = LONGEST_S.map(Span::secs);
    let timed = || strikes.iter().map(|(_, own)| own).filter(|own| own.fault.is_timed());
    // Cycles that never give up gather while a fault lasts, so their requests grow as its square.
    let gathering = timed().filter(|own| own.timing.retries_without_end);
    let surplus: f64 = gathering.filter_map(|own| own.surplus(shortest)).sum();
    let is_quick = |longest: &Span| {
        let usual: f64 = timed().map(|own| own.timing.work(*longest)).sum();
        let growth = longest.as_secs() / shortest.as_secs();
        usual + 12.0 * surplus.max(0.0) * growth * growth <= QUICK_WORK
    };
    lengths.into_iter().find(is_quick).unwrap_or(shortest)
}

fn margin(variant: &Variant, strike: &Strike<'_>, bracket: &Bracket) -> Margin {
    let ending = |found: Option<(f64, Verdict)>| found.map(|(_, own)| own.ending);
    let (recovery_s, peak_rps) = match ending(bracket.survived().filter(|(size, _)| *size > 0.0)) {
        Some(Ending::Back { recovery_s, peak_rps }) => (Some(recovery_s), peak_rps),
        _ => (None, None),
    };
    Margin {
        variant: variant.name.clone(),
        fault: strike.fault,
        target: strike.target.to_owned(),
        at_s: strike.timing.at.as_secs(),
        survives: bracket.survived().map(|it| it.0),
        breaks_at: bracket.broken().map(|it| it.0),
        losses: bracket
            .survived()
            .map(|(_, own)| (own.lost().count() as u32, own.replications))
            .filter(|it| it.0 > 0),
        gradual_from: bracket.gradual_from,
        recovery_s,
        peak_rps,
        harm: if let Some(Ending::Lost(harm)) = ending(bracket.broken()) {
            Some(harm)
        } else {
            None
        },
        may_shed_later: strike.timing.sheds_later,
        leaks: strike.fault == Fault::Hang
            && leaks(
                &variant.plan,
                strike.target,
                bracket.survived().map(|it| Span::from_secs(it.0)),
            ),
        obstacle: match ending(bracket.not_survived()) {
            Some(Ending::Unclear(obstacle)) => bracket.obstacle.or(Some(obstacle)),
            _ => bracket.obstacle,
        },
        scenario: None,
    }
}

/// In lower case, since some file systems do not tell the cases apart.
fn file_name(row: &Margin, is_free: impl Fn(&str) -> bool) -> String {
    let safe = |name: &str| -> String {
        name.chars()
            .take(60)
            .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
            .collect()
    };
    let stem = format!(
        "breaks/{}-{}-{}",
        safe(&row.variant).trim_start_matches('-'),
        row.fault.name(),
        safe(&row.target)
    );
    let numbered = (2..).map(|number| format!("{stem}-{number}.toml"));
    [format!("{stem}.toml")]
        .into_iter()
        .chain(numbered)
        .find(|name| is_free(name))
        .unwrap_or_default()
}

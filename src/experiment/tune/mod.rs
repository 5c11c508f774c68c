//! `tune`: one question, put to each design and each value of a setting.

mod edge;
mod fresh;
mod optimum;

use super::{Runner, grid};
use crate::results::{
    Aim, Answer, Answers, Dimension, Goal, Optimum, ResultSet, Search, Shard, ShownReplication,
    Sought,
};
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, quoted};
use edge::EdgeFinder;
use optimum::Optimizer;

const MOST_CASES: usize = 200;
const VALUES_UNLESS_GIVEN: usize = 5;

/// Each setting has a list or a range as its value.
pub(crate) enum Question {
    Edge(Goal, Setting),
    /// Of the metric that ends so.
    Best(Aim, String, Vec<Setting>),
}

/// A design, with one value of `--for`.
struct Case {
    design: String,
    place: usize,
    /// The two in words; empty for the baseline as written.
    name: String,
    document: Document,
}

/// Where a search ends.
#[derive(Default)]
struct Outcome {
    search: Option<Search>,
    optimum: Option<Optimum>,
    /// What the report shows: the answer, or else what came nearest, if the search can tell.
    shown: Vec<Setting>,
    /// The seed and the replications of its last test.
    fresh: Vec<Setting>,
    warnings: Vec<String>,
}

trait Tuner {
    /// The values that decide whether a stored scenario can repeat it.
    fn ends(&self) -> Vec<Setting>;

    /// `tell` hears what share is done. An interruption ends it with what it has.
    fn run(self: Box<Self>, tell: &dyn Fn(f64)) -> Result<Outcome, Error>;
}

pub(crate) struct Tuning<'a> {
    runner: &'a Runner<'a>,
    document: &'a Document,
    question: &'a Question,
    shown: ShownReplication,
    across: Option<Dimension>,
    cases: Vec<Case>,
}

impl<'a> Tuning<'a> {
    /// Whatever can be refused is refused here.
    pub(crate) fn new(
        runner: &'a Runner<'a>,
        document: &'a Document,
        question: &'a Question,
        (designs, across): (&[&str], Option<&Setting>),
        shown: ShownReplication,
    ) -> Result<Self, Error> {
        let designs = if designs.is_empty() { &[BASELINE] } else { designs };
        let (first, sought) = (document.design(designs[0]), question.settings());
        if let Some(own) =
            across.filter(|own| sought.iter().any(|it| first.same_setting(&it.path, &own.path)))
        {
            return Err(Error::new(format!(
                "--for {}: that is the setting being tuned",
                quoted(&own.path)
            )));
        }
        let fill = |scale: crate::scenario::sweep::Scale, low, high| {
            scale.steps(low, high, VALUES_UNLESS_GIVEN)
        };
        let across = grid::axes(&first, &Vec::from_iter(across.cloned()), fill)?.pop();
        let places = across.as_ref().map_or(1, |axis| axis.labels.len());
        if designs.len() * places > MOST_CASES {
            let count = designs.len() * places;
            return Err(Error::new(format!(
                "--only and --for make {count} searches; the limit is {MOST_CASES}"
            )));
        }
        let case = |(design, place): (&str, usize)| {
            let value =
                across.iter().map(|axis| Setting { flag: "--for", ..grid::setting(axis, place) });
            let (value, mut own) = (Vec::from_iter(value), document.design(design));
            value.iter().try_for_each(|setting| own.set(setting))?;
            let named = if design == BASELINE && designs.len() == 1 { "" } else { design };
            let name = format!("{named} {}", Setting::spelled(&value)).trim().to_owned();
            Ok(Case { design: design.to_owned(), place, name, document: own })
        };
        let all = designs.iter().flat_map(|design| (0..places).map(move |place| (*design, place)));
        let cases = all.map(case).collect::<Result<_, Error>>()?;
        let tuning = Self { runner, document, question, shown, across, cases };
        for case in &tuning.cases {
            tuning.tuner(case)?;
        }
        Ok(tuning)
    }

    fn tuner<'b>(&'b self, case: &'b Case) -> Result<Box<dyn Tuner + 'b>, Error> {
        let (runner, document) = (self.runner, &case.document);
        let tuner = || -> Result<Box<dyn Tuner + 'b>, Error> {
            let written = document.with(BASELINE, &[])?;
            runner.admit(std::slice::from_ref(&written), Some(self.shown))?;
            Ok(match self.question {
                Question::Edge(goal, setting) => {
                    Box::new(EdgeFinder::new(runner, document, &written, *goal, setting)?)
                }
                Question::Best(aim, metric, varied) => {
                    Box::new(Optimizer::new(runner, document, &written, (*aim, metric), varied)?)
                }
            })
        };
        tuner().map_err(|error| case.blame(error))
    }

    /// What repeats the search from the stored scenario, if anything does. That scenario has the
    /// seed and the replications of the confirmation.
    pub(crate) fn arguments(&self) -> Option<Vec<String>> {
        let [case] = &self.cases[..] else { return None };
        let plan = case.document.with(BASELINE, &[]).ok()?.plan;
        let aim = match self.question {
            Question::Edge(..) => Vec::new(),
            Question::Best(aim, metric, _) => vec![aim.flag().to_owned(), metric.clone()],
        };
        let settings = self.question.settings().iter();
        let settings =
            settings.flat_map(|it| [it.flag.to_owned(), format!("{}={}", it.path, it.value)]);
        let draws = [
            format!("--seed={}", plan.seed as u64),
            format!("--replications={}", plan.replications),
        ];
        let follows = case.document.export_follows(&[], &self.tuner(case).ok()?.ends());
        follows.then(|| aim.into_iter().chain(settings).chain(draws).collect())
    }

    /// The results, and the variants that they are of: the design as written, and each answer.
    pub(crate) fn run(&self) -> Result<(ResultSet, Vec<Variant>), Error> {
        let mut outcomes = Vec::new();
        for (done, case) in self.cases.iter().enumerate() {
            let tell = |share: f64| {
                self.runner.searched((done as f64 + 0.9 * share) / self.cases.len() as f64)
            };
            outcomes.push(self.tuner(case)?.run(&tell).map_err(|error| case.blame(error))?);
            if self.runner.is_interrupted() {
                break;
            }
        }
        let is_interrupted = self.runner.is_interrupted();
        let only = (self.cases.len() == 1).then(|| &self.cases[0]);
        let written = only.map_or(self.document, |case| &case.document);
        let mut variants = vec![written.with(BASELINE, &outcomes[0].fresh)?];
        for (case, own) in self.cases.iter().zip(&outcomes).filter(|it| !it.1.shown.is_empty()) {
            let name = format!(
                "{} {}",
                only.map_or(case.name.as_str(), |_| ""),
                Setting::spelled(&own.shown)
            );
            variants.push(case.document.with(name.trim(), &[&own.fresh[..], &own.shown].concat())?);
        }
        let found = self.runner.regardless().run(&variants, Some(self.shown), Shard::WHOLE)?;
        let mut results = ResultSet { is_interrupted, ..super::results(&variants, found) };
        results.lead_with(outcomes[0].optimum.iter().map(|own| own.metric.clone()));
        match only {
            Some(case) => {
                let own = outcomes.swap_remove(0);
                results.warnings.extend(own.warnings);
                (results.search, results.optimum) = (own.search, own.optimum);
                results.title +=
                    &if case.name.is_empty() { String::new() } else { format!(" ({})", case.name) };
            }
            None => results.answers = self.answers(&outcomes),
        }
        Ok((results, variants))
    }

    fn answers(&self, outcomes: &[Outcome]) -> Option<Answers> {
        let sought = match outcomes.first()? {
            Outcome { search: Some(Search { goal, path, unit, range, .. }), .. } => {
                Sought::Edge { goal: *goal, path: path.clone(), unit: *unit, range: range.clone() }
            }
            Outcome { optimum, .. } => optimum
                .as_ref()
                .map(|own| Sought::Best { aim: own.aim, metric: own.metric.clone() })?,
        };
        let row = |(case, own): (&Case, &Outcome)| {
            let edge = own.search.as_ref().and_then(Search::answer);
            Answer {
                design: case.design.clone(),
                place: case.place,
                settings: Setting::spelled(&own.shown),
                trial: edge.or(own.optimum.as_ref().and_then(Optimum::answer)).cloned(),
                is_at_end: !own.warnings.is_empty(),
            }
        };
        let mut rows: Vec<Answer> = self.cases.iter().zip(outcomes).map(row).collect();
        rows.pop_if(|last| self.runner.is_interrupted() && last.trial.is_none());
        Some(Answers { sought, across: self.across.clone(), rows })
    }
}

impl Question {
    fn settings(&self) -> &[Setting] {
        match self {
            Self::Edge(_, setting) => std::slice::from_ref(setting),
            Self::Best(.., varied) => varied,
        }
    }
}

impl Case {
    fn blame(&self, error: Error) -> Error {
        if self.name.is_empty() { error } else { error.in_variant(&self.name) }
    }
}

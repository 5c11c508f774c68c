//! The search for the settings that give the best value of a metric while the checks hold.
//!
//! [`evolution`] looks widely on one draw, and [`climb`] closely on ever more. The leader is then
//! tested on a fresh seed. If it fails, the draws that failed it join the others, and it climbs on.

mod climb;
mod evolution;
mod ledger;
mod ranking;
mod space;

use super::fresh::{Fresh, Test};
use super::{Outcome, Tuner};
use crate::experiment::{Runner, grid};
use crate::metrics::MetricId;
use crate::results::{Aim, Optimum, Profile, SearchStage, Trial, VariantResults};
use crate::scenario::{Document, Error, Setting, Variant, metric_finder};
use climb::Climb;
use ledger::{Draw, Ledger};
use ranking::Criteria;
use space::{Point, Space, moved};

/// The last climb has so many times the scenario's replications.
const LAST_CLIMB: u32 = 3;
const MOST_TESTS: usize = 8;
const PROFILE_REPLICATIONS: u32 = 5;

pub(super) struct Optimizer<'a> {
    runner: &'a Runner<'a>,
    ledger: Ledger<'a>,
    fresh: Fresh<'a>,
    seed: u64,
    /// The one that is sought, and then those of the checks.
    metrics: Vec<MetricId>,
    climb: Option<Climb>,
    tests: Vec<(Point, Test)>,
}

impl<'a> Optimizer<'a> {
    pub(super) fn new(
        runner: &'a Runner<'a>,
        document: &'a Document,
        written: &Variant,
        (aim, metric): (Aim, &str),
        varied: &[Setting],
    ) -> Result<Self, Error> {
        let metric = metric_finder(&written.metrics)(metric.trim())
            .map_err(|why| Error::new(format!("{}: {why}", aim.flag())))?;
        let checked = written.checks.iter().map(|check| check.metric.clone());
        let metrics: indexmap::IndexSet<MetricId> =
            [metric.clone()].into_iter().chain(checked).collect();
        let criteria = Criteria {
            aim,
            metric,
            checks: written.checks.clone(),
            replications: written.plan.replications,
        };
        let optimizer = Self {
            runner,
            ledger: Ledger::new(runner, document, Space::new(document, varied)?, criteria),
            fresh: Fresh::new(runner, document, &written.plan),
            seed: written.plan.seed as u64,
            metrics: metrics.into_iter().collect(),
            climb: None,
            tests: Vec::new(),
        };
        optimizer.extremes().try_for_each(|(axis, place)| optimizer.admit(axis, place))?;
        Ok(optimizer)
    }

    /// The ends of each range, and every choice.
    fn extremes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.ledger.space.0.iter().enumerate().flat_map(|(axis, own)| {
            let last = own.labels.len() - 1;
            (0..=last)
                .step_by(if own.numbers.is_some() { last.max(1) } else { 1 })
                .map(move |place| (axis, place))
        })
    }

    /// Some values cannot go together, but one that goes with no corner of the others is a mistake.
    fn admit(&self, axis: usize, place: usize) -> Result<(), Error> {
        let space = &self.ledger.space;
        let corner = |bits: usize| {
            space.at(&Vec::from_iter((0..space.0.len()).map(|at| (bits >> at & 1) as f64)))
        };
        let with = |point: Point| self.ledger.variant(&moved(&point, axis, place), &[]).map(drop);
        let goes_with_a_corner = || (0..1 << space.0.len()).any(|bits| with(corner(bits)).is_ok());
        with(space.at(&vec![0.5; space.0.len()]))
            .or_else(|error| goes_with_a_corner().then_some(()).ok_or(error))
    }

    fn draws(&self, count: u32) -> Vec<Draw> {
        (1..=count).map(|replication| Draw { seed: self.seed, replication }).collect()
    }

    fn find(&mut self, tell: &dyn Fn(f64)) -> Result<(), Error> {
        let (first, replications) = (self.draws(1)[0], self.ledger.criteria.replications);
        let best = evolution::evolve(&mut self.ledger, first, &|share| tell(0.3 * share))?;
        let leader = best
            .first()
            .ok_or_else(|| Error::new("--vary: none of the values tried go together"))?
            .clone();
        let [draws, more] = [1, LAST_CLIMB].map(|times| self.draws(times * replications));
        let ledger = &mut self.ledger;
        let climb = self.climb.insert(Climb { leader, draws, screening: 1 });
        climb.go(ledger, best)?;
        tell(0.5);
        (climb.draws, climb.screening) = (more, 2);
        let mut runner_up = None;
        for done in 0..MOST_TESTS {
            climb.go(ledger, Vec::new())?;
            tell(0.9 - 0.2 / (done + 1) as f64);
            let is_hopeless = climb.excess(ledger) > 0.0;
            if is_hopeless && runner_up.is_some() {
                break;
            }
            let test = self.fresh.test(&ledger.space.settings(&climb.leader))?;
            // Failures of single replications are kept one by one. A mean needs them all.
            for run in &test.found.replications {
                ledger.note(&climb.leader, test.seed, run.clone());
                let is_hard = test.held == 0 || !test.found.holds_in(run);
                climb
                    .draws
                    .extend(is_hard.then_some(Draw { seed: test.seed, replication: run.number }));
            }
            runner_up = runner_up.or(test.nearly_held().then(|| climb.leader.clone()));
            let passed = test.passed;
            self.tests.push((climb.leader.clone(), test));
            if passed {
                return Ok(());
            } else if is_hopeless {
                break;
            }
        }
        let Some(point) = runner_up else { return Ok(()) };
        let test = self.fresh.second_chance(&ledger.space.settings(&point))?;
        self.tests.push((point, test));
        Ok(())
    }

    /// What each setting does, with the others held at this point.
    fn profiles(&mut self, point: &Point) -> Result<Vec<Profile>, Error> {
        let draws = self.draws(PROFILE_REPLICATIONS);
        let lines: Vec<_> =
            (0..point.len()).map(|axis| self.ledger.space.line(point, axis)).collect();
        self.ledger.run(lines.iter().flatten().map(|point| (point, &draws[..])))?;
        let profile = |(at, line): (usize, &Vec<Point>)| {
            let axis = &self.ledger.space.0[at];
            let trial = |own: &Point| {
                let (place, found) = (own[at], self.ledger.results(own, &draws)?);
                let value =
                    axis.numbers.as_ref().map_or(place as f64, |(_, numbers)| numbers[place]);
                let label = axis.labels[place].clone();
                let trial = found.trial(SearchStage::Refine, (value, label), self.metrics.iter());
                // These few draws may miss a failure that the search saw.
                let passed = trial.passed && (own == point || self.ledger.passes(own));
                Some(Trial { passed, ..trial })
            };
            Profile {
                path: axis.path.clone(),
                unit: axis.numbers.as_ref().map(|(unit, _)| *unit),
                chosen: axis.labels[point[at]].clone(),
                trials: line.iter().filter_map(trial).collect(),
            }
        };
        Ok(lines.iter().enumerate().map(profile).collect())
    }

    fn trial(&self, stage: SearchStage, point: &Point, found: &VariantResults) -> Trial {
        found.trial(
            stage,
            (0.0, Setting::spelled(&self.ledger.space.settings(point))),
            self.metrics.iter(),
        )
    }

    /// Without a climb, the best on the first draw.
    fn leader(&self) -> Option<Point> {
        let (ledger, first) = (&self.ledger, self.draws(1));
        let rank = |point| {
            ledger.scores(point, &first).map(|own| (ledger.criteria.rank(&own, &own), point))
        };
        let best =
            || ledger.all().filter_map(|(point, _)| rank(point)).min_by(|a, b| a.0.order(&b.0));
        self.climb.as_ref().map(|climb| &climb.leader).or_else(|| Some(best()?.1)).cloned()
    }
}

impl Tuner for Optimizer<'_> {
    fn ends(&self) -> Vec<Setting> {
        self.extremes()
            .map(|(axis, place)| grid::setting(&self.ledger.space.0[axis], place))
            .collect()
    }

    fn run(mut self: Box<Self>, tell: &dyn Fn(f64)) -> Result<Outcome, Error> {
        let found = self.find(tell);
        let last = self.runner.unless_interrupted(found)?.and(self.tests.last());
        let has_value = |test: &Test| test.found.estimate(&self.metrics[0]).is_some();
        let is_answer = last.is_some_and(|(_, test)| test.passed && has_value(test));
        let fresh = last.map(|(_, test)| test.settings.clone()).unwrap_or_default();
        let point = last.map(|(point, _)| point.clone()).or_else(|| self.leader());
        let profiles = point.as_ref().map_or(Ok(Vec::new()), |point| self.profiles(point));
        let profiles = self.runner.unless_interrupted(profiles)?.unwrap_or_default();

        let searched = self.ledger.all().map(|(point, found)| {
            let stage =
                if found.replications.len() > 1 { SearchStage::Refine } else { SearchStage::Scan };
            self.trial(stage, point, found)
        });
        let mut trials: Vec<Trial> = searched.collect();
        let runs = trials.iter().map(|trial| trial.of).sum();
        trials.extend(self.tests.iter().map(|(point, test)| Trial {
            passed: test.passed,
            held: test.held,
            ..self.trial(SearchStage::Confirm, point, &test.found)
        }));
        let Criteria { aim, metric, .. } = self.ledger.criteria;
        let answer = is_answer.then(|| trials.len() - 1);
        let optimum =
            Optimum { aim, metric, metrics: self.metrics, trials, answer, profiles, runs };
        let shown = point.map(|point| self.ledger.space.settings(&point)).unwrap_or_default();
        Ok(Outcome { optimum: Some(optimum), shown, fresh, ..Outcome::default() })
    }
}

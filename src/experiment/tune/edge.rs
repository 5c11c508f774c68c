//! The search for the smallest or largest value from which the checks hold.
//!
//! Metrics are noisy and not monotone, so it never bisects. It scans the range, takes the edge
//! beyond which every tried value passed, refines around that edge, and confirms on new seeds.

use super::fresh::{self, Fresh, Test};
use super::{Outcome, Tuner};
use crate::experiment::Runner;
use crate::metrics::{MetricId, MetricKind};
use crate::results::{Goal, Search, SearchStage, Trial, VariantResults};
use crate::scenario::sweep::{self, Scale};
use crate::scenario::{Document, Error, Setting, Variant, quoted};

const SCAN_STEPS: u32 = 16;
/// The answer is round to about this share of itself.
const PRECISION: f64 = 0.02;
const MOST_REFINEMENTS: usize = 8;
/// Each step back from a value that fresh seeds refuted is so much longer than the last.
const RETREAT: f64 = 1.5;
/// What a safer value may cost, the most telling first.
const DELAYS: [MetricKind; 6] = {
    use MetricKind::*;
    [Finished, FirstSuccessP99, VersionLagP99, WaitP99, LatencyP99, StalenessMax]
};

pub(super) struct EdgeFinder<'a> {
    runner: &'a Runner<'a>,
    document: &'a Document,
    flag: &'static str,
    scale: Scale,
    range: (f64, f64),
    fresh: Fresh<'a>,
    search: Search,
}

impl<'a> EdgeFinder<'a> {
    /// `setting` has a range as its value.
    pub(super) fn new(
        runner: &'a Runner<'a>,
        document: &'a Document,
        baseline: &Variant,
        goal: Goal,
        setting: &Setting,
    ) -> Result<Self, Error> {
        let blamed =
            |why: String| Error::new(format!("{} {}: {why}", setting.flag, quoted(&setting.path)));
        let (low, high) = sweep::ends(&setting.value)
            .ok_or_else(|| blamed("expected a range, as in 0s..30m".into()))?;
        let scale = document.scale(&setting.path, [low, high]).map_err(blamed)?;
        let range = (scale.read(low).map_err(blamed)?, scale.read(high).map_err(blamed)?);
        if range.0 >= range.1 {
            return Err(blamed("the range must rise from LO to HI".into()));
        }

        if baseline.checks.is_empty() {
            let fix = "add checks = [\"peak_rps <= 40\"] at the top of the file, or pass --check 'peak_rps <= 40'";
            return Err(Error::new("the scenario has no checks, so every value would be safe")
                .help(fix.to_owned()));
        }
        let checked: indexmap::IndexSet<MetricId> =
            baseline.checks.iter().map(|check| check.metric.clone()).collect();
        let delays = DELAYS.iter().flat_map(|delay| {
            baseline
                .metrics
                .iter()
                .filter(move |it| it.kind == *delay && it.owner == it.owner.entity())
        });
        let search = Search {
            path: setting.path.clone(),
            goal,
            unit: scale.unit(),
            range: setting.value.clone(),
            delays: delays.filter(|name| !checked.contains(*name)).cloned().collect(),
            checked: checked.into_iter().collect(),
            trials: Vec::new(),
            answer: None,
        };
        let fresh = Fresh::new(runner, document, &baseline.plan);
        let finder = Self { runner, document, flag: setting.flag, scale, range, fresh, search };
        runner.admit(&[finder.variant(range.0)?, finder.variant(range.1)?], None)?;
        Ok(finder)
    }

    /// The answer, and the test that confirmed it.
    fn find(&mut self, tell: &dyn Fn(f64)) -> Result<Option<(f64, Test)>, Error> {
        tell(0.0);
        self.try_values(self.scan(), SearchStage::Scan)?;
        tell(0.4);
        for _ in 0..MOST_REFINEMENTS {
            self.try_values(self.refinement(), SearchStage::Refine)?;
        }
        tell(0.7);
        self.confirm()
    }

    /// The end of the range that should be safe, and then the other.
    fn safe_and_bold(&self) -> (f64, f64) {
        let (low, high) = self.range;
        if self.search.goal == Goal::Smallest { (high, low) } else { (low, high) }
    }

    fn setting(&self, value: f64) -> Setting {
        Setting { flag: self.flag, path: self.search.path.clone(), value: self.scale.spell(value) }
    }

    fn variant(&self, value: f64) -> Result<Variant, Error> {
        let own = [self.setting(value)];
        self.document.with(&Setting::spelled(&own), &own)
    }

    /// Even steps, and where the range spans orders of magnitude, even ratios too.
    fn scan(&self) -> Vec<f64> {
        let (low, high) = self.range;
        let least = if low > 0.0 { low } else { high / 1000.0 };
        let shares = (1..SCAN_STEPS).map(|step| f64::from(step) / f64::from(SCAN_STEPS));
        let even = shares
            .clone()
            .map(|share| self.rounded(low + (high - low) * share, (high - low) / 32.0));
        let ratios = shares
            .step_by(2)
            .filter(|_| low >= 0.0 && high > 20.0 * least)
            .map(|share| least * libm::pow(high / least, share));
        [low, high]
            .into_iter()
            .chain(even)
            .chain(ratios.map(|value| self.rounded(value, value / 8.0)))
            .collect()
    }

    fn rounded(&self, value: f64, grain: f64) -> f64 {
        let step = self.scale.round_step(grain);
        (value / step).round() * step
    }

    /// The trials so far, from the safe end of the range towards the other.
    fn safest_first(&self) -> Vec<&Trial> {
        let mut trials: Vec<&Trial> = self.search.trials.iter().collect();
        trials.sort_by(|a, b| a.value.total_cmp(&b.value));
        if self.search.goal == Goal::Smallest {
            trials.reverse();
        }
        trials
    }

    /// Round values between the last that passed and the first that failed, and a little beyond.
    fn refinement(&self) -> Vec<f64> {
        let trials = self.safest_first();
        let Some(edge @ 1..) = trials.iter().position(|trial| !trial.passed) else {
            return Vec::new();
        };
        let (safe, failed) = (trials[edge - 1].value, trials[edge].value);
        let finest =
            (PRECISION * safe.abs().max(failed.abs())).min((self.range.1 - self.range.0) / 100.0);
        let step = self.scale.round_step(((safe - failed).abs() / 8.0).max(finest));
        let beyond = safe + 4.0 * step * (safe - failed).signum();
        let multiples =
            (failed.min(beyond) / step).ceil() as i64..=(failed.max(beyond) / step).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).collect()
    }

    fn try_values(&mut self, mut values: Vec<f64>, stage: SearchStage) -> Result<(), Error> {
        let (low, high) = self.range;
        values.sort_by(f64::total_cmp);
        values.retain(|value| (low..=high).contains(value));
        values.dedup_by_key(|value| self.scale.spell(*value));
        values.retain(|value| {
            self.search.trials.iter().all(|trial| trial.label != self.scale.spell(*value))
        });
        let variants: Vec<Variant> =
            values.iter().map(|value| self.variant(*value)).collect::<Result<_, _>>()?;
        for (value, found) in
            values.into_iter().zip(self.runner.run_until(&variants, fresh::is_lost)?)
        {
            let trial = (!found.replications.is_empty()).then(|| self.trial(value, stage, &found));
            self.search.trials.extend(trial);
        }
        self.runner.go_on()
    }

    fn trial(&self, value: f64, stage: SearchStage, found: &VariantResults) -> Trial {
        let metrics = self.search.checked.iter().chain(&self.search.delays);
        found.trial(stage, (value, self.scale.spell(value)), metrics)
    }

    /// The edge, and then round values at ever longer steps from it, up to the safe end.
    fn candidates(&self) -> Vec<f64> {
        let (trials, (safe_end, other_end)) = (self.safest_first(), self.safe_and_bold());
        let Some(edge) = trials.iter().take_while(|trial| trial.passed).last() else {
            let unlucky = trials.first().filter(|trial| fresh::nearly_held(trial.held, trial.of));
            return unlucky.map(|trial| trial.value).into_iter().collect();
        };
        let direction = (safe_end - other_end).signum();
        let size = if edge.value == 0.0 { safe_end.abs() / 100.0 } else { edge.value.abs() };
        let mut stride = PRECISION * size;
        let next = |value: &f64| {
            let step = direction * self.scale.round_step(stride);
            stride *= RETREAT;
            let multiple = sweep::next_multiple(*value, step);
            let is_inside = (safe_end - multiple) / step > 1e-6;
            (*value != safe_end).then_some(if is_inside { multiple } else { safe_end })
        };
        std::iter::successors(Some(edge.value), next).collect()
    }

    /// The first candidate that holds in every fresh replication. If none does, the first that
    /// nearly held gets a second chance.
    fn confirm(&mut self) -> Result<Option<(f64, Test)>, Error> {
        let mut runner_up = None;
        for value in self.candidates() {
            let test = self.fresh.test(&[self.setting(value)])?;
            self.record(value, &test);
            if test.passed {
                return Ok(Some((value, test)));
            }
            runner_up = runner_up.or(test.nearly_held().then_some(value));
        }
        let Some(value) = runner_up else { return Ok(None) };
        let test = self.fresh.second_chance(&[self.setting(value)])?;
        self.record(value, &test);
        Ok(test.passed.then_some((value, test)))
    }

    fn record(&mut self, value: f64, test: &Test) {
        let trial = self.trial(value, SearchStage::Confirm, &test.found);
        self.search.trials.push(Trial { passed: test.held == trial.of, held: test.held, ..trial });
    }
}

impl Tuner for EdgeFinder<'_> {
    fn ends(&self) -> Vec<Setting> {
        vec![self.setting(self.range.0), self.setting(self.range.1)]
    }

    fn run(mut self: Box<Self>, tell: &dyn Fn(f64)) -> Result<Outcome, Error> {
        let (found, mut outcome) = (self.find(tell), Outcome::default());
        if let Some((value, test)) = self.runner.unless_interrupted(found)?.flatten() {
            self.search.answer = Some(self.search.trials.len() - 1);
            (outcome.shown, outcome.fresh) = (vec![self.setting(value)], test.settings);
            let Search { path, range, .. } = &self.search;
            outcome.warnings.extend((value == self.safe_and_bold().1).then(|| {
                format!("every value of {path} tried in {range} is safe: widen the range to find the edge")
            }));
        }
        for trial in &mut self.search.trials {
            trial.value = self.scale.plotted(trial.value);
        }
        self.search.drop_delays_without_a_value();
        Ok(Outcome { search: Some(self.search), ..outcome })
    }
}

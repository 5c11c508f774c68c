//! The search for the smallest or largest value from which the checks hold.
//!
//! Metrics are noisy and not monotone, so it never bisects. It scans the range, takes the edge
//! beyond which every tried value passed, refines around that edge, and confirms on new seeds.

use super::Runner;
use crate::metrics::{MetricId, MetricKind};
use crate::results::{
    self, Goal, Omitted, ResultSet, Search, SearchStage, Shard, ShownReplication, Trial,
};
use crate::scenario::sweep::{self, Scale};
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, quoted};

const SCAN_STEPS: u32 = 16;
/// The answer is round to about this share of itself.
const PRECISION: f64 = 0.02;
const MOST_REFINEMENTS: usize = 8;
/// Each step back from a value that fresh seeds refuted is so much longer than the last.
const RETREAT: f64 = 1.5;
/// The share of replications in which an answer may fail.
const TOLERATED: f64 = 0.1;
/// A value that fails that often survives so many once in 550 times. Several values get a try.
const FRESH_REPLICATIONS: u32 = 60;
/// Enough to tell a failure rate of 5% from one of 10%.
const REPLICATIONS_OF_A_SECOND_CHANCE: u32 = 200;
/// What a safer value may cost, the most telling first.
const DELAYS: [MetricKind; 5] = {
    use MetricKind::*;
    [FirstSuccessP99, VersionLagP99, WaitP99, LatencyP99, StalenessMax]
};

pub(crate) struct Tuner<'a> {
    runner: &'a Runner<'a>,
    document: &'a Document,
    flag: &'static str,
    scale: Scale,
    range: (f64, f64),
    /// As written.
    seed: u64,
    replications: u32,
    shown: ShownReplication,
    search: Search,
}

impl<'a> Tuner<'a> {
    /// `setting` has a range as its value. Whatever can be refused is refused here.
    pub(crate) fn new(
        runner: &'a Runner<'a>,
        document: &'a Document,
        goal: Goal,
        setting: &Setting,
        shown: ShownReplication,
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
        let baseline = document.with(BASELINE, &[])?;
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
        let (seed, replications) = (baseline.plan.seed as u64, baseline.plan.replications);
        let flag = setting.flag;
        let tuner =
            Self { runner, document, flag, scale, range, seed, replications, shown, search };
        runner.admit(
            &[baseline, tuner.variant(range.0, &[])?, tuner.variant(range.1, &[])?],
            Some(shown),
        )?;
        Ok(tuner)
    }

    /// What repeats the search from the stored scenario, if anything does. That scenario has the
    /// seed and the replications of the confirmation.
    pub(crate) fn arguments(&self) -> Option<[String; 4]> {
        let ends = [self.range.0, self.range.1].map(|end| self.setting(end));
        self.document.export_follows(&[], &ends).then(|| {
            [
                self.flag.to_owned(),
                format!("{}={}", self.search.path, self.search.range),
                format!("--seed={}", self.seed),
                format!("--replications={}", self.replications),
            ]
        })
    }

    /// The results, and the variants that they are of: the baseline, and the answer if there is one.
    pub(crate) fn run(mut self) -> Result<(ResultSet, Vec<Variant>), Error> {
        self.try_values(self.scan(), SearchStage::Scan)?;
        for _ in 0..MOST_REFINEMENTS {
            self.try_values(self.refinement(), SearchStage::Refine)?;
        }
        let (answer, fresh) = self.confirm()?.unzip();
        self.search.answer = answer.map(|_| self.search.trials.len() - 1);
        let fresh = fresh.unwrap_or_default();
        let mut variants = vec![self.document.with(BASELINE, &fresh)?];
        variants.extend(answer.map(|value| self.variant(value, &fresh)).transpose()?);
        let found = self.runner.run(&variants, Some(self.shown), Shard::WHOLE)?;
        let mut results = super::results(&variants, found);
        if answer == Some(self.ends().1) {
            let Search { path, range, .. } = &self.search;
            results.warnings.push(format!(
                "every value of {path} tried in {range} is safe: widen the range to find the edge"
            ));
        }
        for trial in &mut self.search.trials {
            trial.value = self.scale.plotted(trial.value);
        }
        self.search.drop_delays_without_a_value();
        Ok((ResultSet { search: Some(self.search), ..results }, variants))
    }

    /// The end of the range that should be safe, and then the other.
    fn ends(&self) -> (f64, f64) {
        let (low, high) = self.range;
        if self.search.goal == Goal::Smallest { (high, low) } else { (low, high) }
    }

    fn setting(&self, value: f64) -> Setting {
        Setting { flag: self.flag, path: self.search.path.clone(), value: self.scale.spell(value) }
    }

    fn variant(&self, value: f64, more: &[Setting]) -> Result<Variant, Error> {
        let own = self.setting(value);
        self.document.with(&format!("{}={}", own.path, own.value), &[more, &[own]].concat())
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
            values.iter().map(|value| self.variant(*value, &[])).collect::<Result<_, _>>()?;
        for (value, found) in
            values.into_iter().zip(self.runner.run(&variants, None, Shard::WHOLE)?)
        {
            self.search.trials.push(self.trial(value, stage, &found));
        }
        Ok(())
    }

    fn trial(&self, value: f64, stage: SearchStage, found: &results::VariantResults) -> Trial {
        let metrics = self.search.checked.iter().chain(&self.search.delays);
        let omitted = |metric: &MetricId| Omitted {
            cut_off: found.cut_off(metric),
            lost: found.lost(metric),
        };
        Trial {
            stage,
            value,
            label: self.scale.spell(value),
            passed: found.passes(),
            held: found.replications_that_hold(),
            of: found.replications.len(),
            estimates: metrics.clone().map(|metric| found.estimate(metric)).collect(),
            omitted: metrics.map(omitted).collect(),
            is_undecided: found.is_undecided(),
        }
    }

    /// The edge, and then round values at ever longer steps from it, up to the safe end.
    fn candidates(&self) -> Vec<f64> {
        let (trials, (safe_end, other_end)) = (self.safest_first(), self.ends());
        let Some(edge) = trials.iter().take_while(|trial| trial.passed).last() else {
            let unlucky = trials.first().filter(|trial| nearly_held(trial));
            return unlucky.map(|trial| trial.value).into_iter().collect();
        };
        let direction = (safe_end - other_end).signum();
        let size = if edge.value == 0.0 { safe_end.abs() / 100.0 } else { edge.value.abs() };
        let mut stride = PRECISION * size;
        let next = |value: &f64| {
            let step = direction * self.scale.round_step(stride);
            stride *= RETREAT;
            // A value that is a multiple may fall just short of it in floating point.
            let multiple = ((value / step + 1e-6).floor() + 1.0) * step;
            let is_inside = (safe_end - multiple) / step > 1e-6;
            (*value != safe_end).then_some(if is_inside { multiple } else { safe_end })
        };
        std::iter::successors(Some(edge.value), next).collect()
    }

    /// The first candidate that holds in every fresh replication, with the settings of those. If
    /// none does, a rare failure may be beyond this setting's reach: then the first that nearly
    /// held gets a second, longer test.
    fn confirm(&mut self) -> Result<Option<(f64, Vec<Setting>)>, Error> {
        let mut runner_up = None;
        for value in self.candidates() {
            let (trial, fresh) = self.try_afresh(value, FRESH_REPLICATIONS)?;
            if trial.passed {
                return Ok(Some((value, fresh)));
            }
            runner_up = runner_up.or(nearly_held(&trial).then_some(value));
        }
        let Some(value) = runner_up else { return Ok(None) };
        let (trial, fresh) = self.try_afresh(value, REPLICATIONS_OF_A_SECOND_CHANCE)?;
        let is_safe = results::verdict::failure_rate_at_most(trial.held, trial.of) <= TOLERATED;
        Ok(is_safe.then_some((value, fresh)))
    }

    /// On a seed that no earlier trial has had.
    fn try_afresh(&mut self, value: f64, least: u32) -> Result<(Trial, Vec<Setting>), Error> {
        let earlier = self.search.trials.iter().filter(|trial| trial.stage == SearchStage::Confirm);
        let seed = self.seed.wrapping_add(earlier.count() as u64 + 1);
        let set = |path: &str, value: u64| Setting {
            flag: self.flag,
            path: path.to_owned(),
            value: value.to_string(),
        };
        let fresh =
            vec![set("seed", seed), set("replications", self.replications.max(least).into())];
        let found = self.runner.run(&[self.variant(value, &fresh)?], None, Shard::WHOLE)?;
        let mut trial = self.trial(value, SearchStage::Confirm, &found[0]);
        if !found[0].means_would_hold(self.replications) {
            (trial.passed, trial.held) = (false, 0);
        }
        self.search.trials.push(trial.clone());
        Ok((trial, fresh))
    }
}

fn nearly_held(trial: &Trial) -> bool {
    (trial.of - trial.held) as f64 <= TOLERATED * trial.of as f64
}

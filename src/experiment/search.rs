//! The search for the smallest or largest value from which the checks hold.
//!
//! Metrics are noisy and not monotone, so it never bisects. It scans the range, takes the edge
//! beyond which every tried value passed, refines around that edge, and confirms on new seeds.

use super::Lab;
use crate::results::{self, Goal, Results, Search, Shard, Shown, Stage, Trial};
use crate::scenario::sweep::{self, Scale};
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, quoted};

const SCAN_STEPS: u32 = 16;
/// The answer is round to about this share of itself.
const PRECISION: f64 = 0.01;
const MOST_REFINEMENTS: usize = 8;
const MOST_CONFIRMATIONS: usize = 8;
const LEAST_FRESH_REPLICATIONS: u32 = 20;
/// What a safer value may cost.
const DELAYS: [&str; 5] =
    ["first_success_p99_s", "staleness_max_s", "latency_p99_s", "version_lag_p99_s", "wait_p99_s"];

pub(crate) struct Tuner<'a> {
    lab: &'a Lab<'a>,
    document: &'a Document,
    scale: Scale,
    range: (f64, f64),
    /// As written.
    seed: i64,
    replications: u32,
    shown: Shown,
    search: Search,
}

impl<'a> Tuner<'a> {
    /// `setting` has a range as its value. Whatever can be refused is refused here.
    pub(crate) fn new(
        lab: &'a Lab<'a>,
        document: &'a Document,
        goal: Goal,
        setting: &Setting,
        shown: Shown,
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
        let checked: indexmap::IndexSet<String> =
            baseline.checks.iter().map(|check| check.metric.clone()).collect();
        let is_delay = |name: &&String| matches!(name.split('.').collect::<Vec<_>>()[..], [_, _, last] if DELAYS.contains(&last));
        let search = Search {
            path: setting.path.clone(),
            goal,
            unit: scale.unit(),
            range: setting.value.clone(),
            delays: baseline
                .metrics
                .iter()
                .filter(is_delay)
                .filter(|name| !checked.contains(*name))
                .cloned()
                .collect(),
            checked: checked.into_iter().collect(),
            trials: Vec::new(),
            answer: None,
        };
        let (seed, replications) = (baseline.model.seed, baseline.model.replications);
        let tuner = Self { lab, document, scale, range, seed, replications, shown, search };
        lab.admit(
            &[baseline, tuner.variant(range.0, &[])?, tuner.variant(range.1, &[])?],
            Some(shown),
        )?;
        Ok(tuner)
    }

    /// What the search began with, since the stored scenario has those of its confirmation.
    pub(crate) fn arguments(&self) -> [String; 2] {
        [format!("--seed={}", self.seed), format!("--replications={}", self.replications)]
    }

    /// The results, and the variants that they are of: the baseline, and the answer if there is one.
    pub(crate) fn run(mut self) -> Result<(Results, Vec<Variant>), Error> {
        self.try_values(self.scan(), Stage::Scan)?;
        for _ in 0..MOST_REFINEMENTS {
            self.try_values(self.refinement(), Stage::Refine)?;
        }
        let (answer, fresh) = self.confirm()?.unzip();
        let fresh = fresh.unwrap_or_default();
        let mut variants = vec![self.document.with(BASELINE, &fresh)?];
        variants.extend(answer.map(|value| self.variant(value, &fresh)).transpose()?);
        let found = self.lab.run(&variants, Some(self.shown), Shard::WHOLE)?;
        for trial in &mut self.search.trials {
            trial.value = self.scale.plotted(trial.value);
        }
        Ok((Results { search: Some(self.search), ..super::results(&variants, found) }, variants))
    }

    fn variant(&self, value: f64, more: &[Setting]) -> Result<Variant, Error> {
        let own = Setting {
            flag: "tune",
            path: self.search.path.clone(),
            value: self.scale.spell(value),
        };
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

    /// The search's own trials, from the safe end of the range towards the other.
    fn safest_first(&self) -> Vec<&Trial> {
        let mut trials: Vec<&Trial> =
            self.search.trials.iter().filter(|trial| trial.stage != Stage::Confirm).collect();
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

    fn try_values(&mut self, mut values: Vec<f64>, stage: Stage) -> Result<(), Error> {
        let (low, high) = self.range;
        values.sort_by(f64::total_cmp);
        values.retain(|value| (low..=high).contains(value));
        values.dedup_by_key(|value| self.scale.spell(*value));
        values.retain(|value| {
            self.search.trials.iter().all(|trial| trial.label != self.scale.spell(*value))
        });
        let variants: Vec<Variant> =
            values.iter().map(|value| self.variant(*value, &[])).collect::<Result<_, _>>()?;
        for (value, found) in values.into_iter().zip(self.lab.run(&variants, None, Shard::WHOLE)?) {
            self.record(value, stage, &found);
        }
        Ok(())
    }

    fn record(&mut self, value: f64, stage: Stage, found: &results::Variant) {
        let metrics = self.search.checked.iter().chain(&self.search.delays);
        let estimates = metrics.map(|metric| found.estimate(metric)).collect();
        let (held, of) = (found.replications_that_hold(), found.replications.len());
        let label = self.scale.spell(value);
        self.search.trials.push(Trial {
            stage,
            value,
            label,
            passed: found.passes(),
            held,
            of,
            estimates,
        });
    }

    /// Tries the values that passed, from the edge on, each with a seed of its own. The answer is
    /// the first that passes again, or failing that the first that holds 9 times in 10.
    fn confirm(&mut self) -> Result<Option<(f64, Vec<Setting>)>, Error> {
        let trials = self.safest_first();
        let nearly = |trial: &Trial| 10 * trial.held >= 9 * trial.of;
        let passing = trials.iter().take_while(|trial| trial.passed).count();
        let candidates =
            trials.iter().take(passing.max(1)).rev().filter(|trial| trial.passed || nearly(trial));
        let mut candidates: Vec<f64> = candidates.map(|trial| trial.value).collect();
        // The safe end always gets its turn.
        candidates.drain(
            (MOST_CONFIRMATIONS - 1).min(candidates.len().saturating_sub(1))
                ..candidates.len().saturating_sub(1),
        );
        let mut answer = None;
        for (value, turn) in candidates.into_iter().zip(1..) {
            let set =
                |path: &str, value: String| Setting { flag: "tune", path: path.to_owned(), value };
            let replications = self.replications.max(LEAST_FRESH_REPLICATIONS);
            let fresh = vec![
                set("seed", self.seed.wrapping_add(turn).to_string()),
                set("replications", replications.to_string()),
            ];
            let found = self.lab.run(&[self.variant(value, &fresh)?], None, Shard::WHOLE)?;
            self.record(value, Stage::Confirm, &found[0]);
            let index = self.search.trials.len() - 1;
            let trial = &self.search.trials[index];
            if trial.passed || (answer.is_none() && nearly(trial)) {
                (self.search.answer, answer) = (Some(index), Some((value, fresh)));
            }
            if trial.passed {
                break;
            }
        }
        Ok(answer)
    }
}

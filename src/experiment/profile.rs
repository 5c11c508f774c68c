//! Traffic over time, as a log, a live run or a model has it, and how far two of those agree.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Runner;
use crate::metrics::{Unit, rank};
use crate::results::{Agreement, Aspect, Beside, Figures, ModelError, Witness};
use crate::scenario::{Error, Target, Variant};
use crate::sim::{Fate, Happening, Note};
use crate::time::{Span, Time};

const STRETCHES: usize = 20;
/// A step with fewer requests would draw only noise.
const REQUESTS_OF_A_STEP: usize = 40;
/// What lies within so many standard deviations of the model's replications may be chance.
const CHANCE: f64 = 2.5;

/// Equal stretches of time, each of some steps.
#[derive(Clone, Copy)]
pub(crate) struct Stretches {
    from: Time,
    to: Time,
    steps_in_each: usize,
    /// Which of the two halves is kept from a fit. None without a fit.
    pub(crate) holds_out_odd: Option<bool>,
}

impl Stretches {
    pub(crate) fn new(from: Time, to: Time, requests: usize) -> Self {
        let steps_in_each = (requests / (STRETCHES * REQUESTS_OF_A_STEP)).clamp(1, 5);
        Self { from, to, steps_in_each, holds_out_odd: None }
    }

    fn steps(self) -> usize {
        STRETCHES * self.steps_in_each
    }

    fn step_s(self) -> f64 {
        (self.to - self.from).as_secs() / self.steps() as f64
    }

    fn step_at(self, time: Time) -> Option<usize> {
        let part = u128::from((time - self.from).0) * self.steps() as u128;
        (self.from..self.to)
            .contains(&time)
            .then(|| (part / u128::from((self.to - self.from).0)) as usize)
    }

    /// One of each pair, in the Thue–Morse order, with which no limit's window can keep step.
    fn holds_out(self, stretch: usize) -> bool {
        self.holds_out_odd == Some(stretch.count_ones() % 2 == 1)
    }

    pub(crate) fn is_held_out(self, time: Time) -> bool {
        self.step_at(time).is_some_and(|step| self.holds_out(step / self.steps_in_each))
    }
}

/// The requests that came in one step.
#[derive(Clone, Default)]
struct Step {
    requests: u64,
    served: u64,
    refused: u64,
    errors: u64,
    /// Of those that were served.
    latencies_s: Vec<f32>,
}

pub(crate) struct Profile {
    stretches: Stretches,
    steps: Vec<Step>,
}

impl Profile {
    pub(crate) fn new(stretches: Stretches) -> Self {
        Self { stretches, steps: vec![Step::default(); stretches.steps()] }
    }

    pub(crate) fn count_request(&mut self, came: Time) {
        self.stretches.step_at(came).into_iter().for_each(|step| self.steps[step].requests += 1);
    }

    pub(crate) fn count_answer(&mut self, came: Time, fate: Fate, latency: Option<Span>) {
        let Some(step) = self.stretches.step_at(came).map(|step| &mut self.steps[step]) else {
            return;
        };
        match fate {
            Fate::Served => {
                step.served += 1;
                step.latencies_s.extend(latency.map(|it| it.as_secs() as f32));
            }
            Fate::Refused => step.refused += 1,
            Fate::Error | Fate::Conflict => step.errors += 1,
            Fate::Unanswered => {}
        }
    }

    /// Of the steps that `include` picks, taken together.
    fn figures(&self, include: impl Fn(usize) -> bool) -> Figures {
        let steps = || self.steps.iter().enumerate().filter(|(at, _)| include(*at)).map(|it| it.1);
        let total = |count: fn(&Step) -> u64| steps().map(count).sum::<u64>() as f64;
        let (requests, seconds) = (total(|it| it.requests), total(|_| 1) * self.stretches.step_s());
        let mut latencies: Vec<f32> = steps().flat_map(|it| &it.latencies_s).copied().collect();
        let mut latency = |quantile| {
            let place = rank(quantile, latencies.len() as u64) as usize - 1;
            (place < latencies.len())
                .then(|| f64::from(*latencies.select_nth_unstable_by(place, f32::total_cmp).1))
        };
        let share = |count| (requests > 0.0).then(|| total(count) / requests);
        [
            Some(requests / seconds),
            Some(total(|it| it.served) / seconds),
            share(|it| it.refused),
            share(|it| it.errors),
            latency(0.5),
            latency(0.99),
        ]
    }

    pub(crate) fn outline(&self) -> Outline {
        let Stretches { steps_in_each, holds_out_odd, .. } = self.stretches;
        let is_judged =
            |step| holds_out_odd.is_none() || self.stretches.holds_out(step / steps_in_each);
        Outline {
            stretches: self.stretches,
            steps: (0..self.steps.len()).map(|own| self.figures(|step| step == own)).collect(),
            by_stretch: (0..STRETCHES)
                .map(|own| self.figures(|step| step / steps_in_each == own))
                .collect(),
            judged: self.figures(is_judged),
        }
    }
}

/// All that is kept of a profile.
pub(crate) struct Outline {
    stretches: Stretches,
    steps: Vec<Figures>,
    by_stretch: Vec<Figures>,
    /// Of the stretches that are held out, or else of all.
    judged: Figures,
}

/// The mean of the values that there are, and how far a further one may lie from it by chance.
fn spread(values: impl Iterator<Item = Option<f64>> + Clone) -> Option<(f64, f64)> {
    let count = values.clone().flatten().count() as f64;
    let mean = values.clone().flatten().sum::<f64>() / count;
    let squares: f64 = values.flatten().map(|value| (value - mean) * (value - mean)).sum();
    (count > 0.0)
        .then(|| (mean, CHANCE * (squares / (count - 1.0).max(1.0) * (1.0 + 1.0 / count)).sqrt()))
}

impl Outline {
    /// The totals, with each latency as the mean of the stretches'. A quantile of idle and full
    /// stretches together can lie in the gap between them, where chance moves it far.
    fn steady_totals(&self) -> Figures {
        let is_judged =
            |stretch| self.stretches.holds_out_odd.is_none() || self.stretches.holds_out(stretch);
        let judged =
            || self.by_stretch.iter().enumerate().filter(|(at, _)| is_judged(*at)).map(|it| it.1);
        let mean = |aspect: Aspect| {
            let weighed = judged()
                .filter_map(|own| own[aspect as usize].zip(own[Aspect::ServedPerS as usize]));
            let (sum, weights) = weighed.fold((0.0, 0.0), |(sum, all), (value, weight)| {
                (sum + value * weight, all + weight)
            });
            (weights > 0.0).then(|| sum / weights)
        };
        Aspect::ALL.map(|aspect| {
            if aspect.unit() == Unit::Seconds { mean(aspect) } else { self.judged[aspect as usize] }
        })
    }

    /// How far the `models` are off beyond chance in one part. None if this has no value there.
    fn excess(
        &self,
        models: &[Self],
        aspect: Aspect,
        part: impl Fn(&Self) -> Figures + Copy,
    ) -> Option<f64> {
        let observed = part(self)[aspect as usize]?;
        let Some((mean, chance)) = spread(models.iter().map(|it| part(it)[aspect as usize])) else {
            return Some(if aspect.unit() == Unit::Share { observed } else { 1.0 });
        };
        let (slack, scale) = match aspect.unit() {
            Unit::Share => (0.0, 1.0),
            Unit::Seconds => (Aspect::LATENCY_SLACK_S, observed.max(mean)),
            _ => (0.0, observed.max(mean)),
        };
        Some(((observed - mean).abs() - chance - slack).max(0.0) / scale.max(f64::MIN_POSITIVE))
    }

    /// The same, as a mean over some stretches. Each weighs as much as it has requests.
    fn misfit(&self, models: &[Self], aspect: Aspect, include: impl Fn(usize) -> bool) -> f64 {
        let (mut sum, mut weights) = (0.0, f64::MIN_POSITIVE);
        for stretch in (0..STRETCHES).filter(|stretch| include(*stretch)) {
            let Some(excess) = self.excess(models, aspect, |it| it.by_stretch[stretch]) else {
                continue;
            };
            let requests =
                |own: &Self| own.by_stretch[stretch][Aspect::RequestsPerS as usize].unwrap_or(0.0);
            let weight = models.iter().take(1).map(requests).fold(requests(self), f64::max);
            (sum, weights) = (sum + weight * excess, weights + weight);
        }
        sum / weights
    }

    /// On the stretches that a fit may use: the worst misfit, as a multiple of what is tolerated.
    pub(crate) fn misfit_where_fitted(&self, models: &[Self]) -> f64 {
        let of = |aspect: Aspect| {
            self.misfit(models, aspect, |it| !self.stretches.holds_out(it)) / aspect.tolerance()
        };
        Aspect::ALL.map(of).into_iter().fold(0.0, f64::max)
    }

    /// `models` are the replications of one.
    pub(crate) fn agreement(&self, models: &[Self], witness: Witness) -> Agreement {
        let means = |part: &dyn Fn(&Self) -> Figures| {
            Aspect::ALL
                .map(|aspect| Some(spread(models.iter().map(|it| part(it)[aspect as usize]))?.0))
        };
        let error = |aspect: Aspect| {
            let held_out = self.misfit(models, aspect, |stretch| self.stretches.holds_out(stretch));
            let misfit = self
                .excess(models, aspect, Self::steady_totals)?
                .max(held_out)
                .max(self.misfit(models, aspect, |_| true));
            Some(ModelError {
                aspect,
                observed: self.judged[aspect as usize]?,
                model: means(&|it| it.judged)[aspect as usize],
                misfit,
            })
        };
        let time_s = |step: usize| {
            self.stretches.from.elapsed().as_secs() + step as f64 * self.stretches.step_s()
        };
        let beside = |(step, observed): (usize, &Figures)| Beside {
            from_s: time_s(step),
            to_s: time_s(step + 1),
            is_held_out: self.stretches.holds_out(step / self.stretches.steps_in_each),
            observed: *observed,
            model: means(&|it| it.steps[step]),
        };
        let has_requests = self.judged[Aspect::RequestsPerS as usize] > Some(0.0);
        Agreement {
            witness,
            steps: self.steps.iter().enumerate().map(beside).collect(),
            errors: Aspect::ALL.into_iter().filter(|_| has_requests).filter_map(error).collect(),
            remarks: Vec::new(),
            fitted: None,
        }
    }
}

impl Runner<'_> {
    /// What `of` makes of each of a variant's first replications: enough to show what is chance.
    pub(crate) fn sample<T: Send>(
        &self,
        variant: &Variant,
        of: impl Fn(u32) -> Result<T, Error> + Sync + Send,
    ) -> Result<Vec<T>, Error> {
        let most = match variant.plan.work().requests {
            ..50_000.0 => 30,
            ..500_000.0 => 10,
            _ => 3,
        };
        (1..=most).into_par_iter().map(of).collect()
    }

    /// As the log of one of its servers would have them.
    pub(crate) fn outlines(
        &self,
        variant: &Variant,
        server: Target,
        stretches: Stretches,
    ) -> Result<Vec<Outline>, Error> {
        self.sample(variant, |replication| {
            let (mut profile, mut inside) = (Profile::new(stretches), FxHashMap::default());
            self.trace(variant, replication, &mut |Note { now, what, .. }| {
                match what {
                    Happening::Arrives { serial, target, .. } if target == server => {
                        profile.count_request(now);
                        inside.insert(serial, now);
                    }
                    Happening::Settles { serial, fate } => {
                        inside
                            .remove(&serial)
                            .into_iter()
                            .for_each(|came| profile.count_answer(came, fate, Some(now - came)));
                    }
                    _ => {}
                }
                true
            })?;
            Ok(profile.outline())
        })
    }
}

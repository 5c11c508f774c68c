//! Which rule would have refused the requests that the log has as refused?
//!
//! For each shape, the size is the one that refuses as many. Shapes then compete on when.

use rayon::prelude::*;

use super::log::{Ending, Request};
use super::rules::{Opening, Rule, Shape, Traffic};
use super::statistics::rounded;
use crate::time::Span;

/// Fewer cannot tell one rule from another.
const FEWEST: usize = 5;
/// Of a longer log, the search takes so many requests around its densest refusals.
const MOST_SEARCHED: usize = 200_000;
/// Errors are summed over runs of so many requests before they are squared. Single ones tell the
/// shapes apart, and long runs see through the blur of the stamps.
const RUNS: [usize; 4] = [1, 8, 64, 512];
const PERIODS_S: [u64; 15] = [1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86_400];

pub(super) enum Cause {
    /// With another kind that does about as well.
    Rule(Rule, Option<Rule>),
    /// No rule does clearly better than this chance.
    Chance(f64),
}

/// For each length of [`RUNS`].
#[derive(Clone, Copy, Default)]
struct Loss([f64; RUNS.len()]);

impl Loss {
    fn total(self) -> f64 {
        self.0.iter().sum()
    }

    fn of_long_runs(self) -> f64 {
        self.0[2] + self.0[3]
    }
}

#[derive(Default)]
struct Scorer {
    count: usize,
    sums: [f64; RUNS.len()],
    loss: Loss,
}

impl Scorer {
    fn add(&mut self, error: f64) {
        self.count += 1;
        for ((sum, loss), length) in self.sums.iter_mut().zip(&mut self.loss.0).zip(RUNS) {
            *sum += error;
            if self.count & (length - 1) == 0 {
                *loss += *sum * std::mem::take(sum);
            }
        }
    }

    fn finish(self) -> Loss {
        Loss(std::array::from_fn(|at| self.loss.0[at] + self.sums[at] * self.sums[at]))
    }
}

struct Search<'a> {
    traffic: Traffic<'a>,
    refusal: Ending,
    /// Among the evidence.
    refused: usize,
}

type Scored = (Rule, Loss);

fn best(all: impl IntoIterator<Item = Scored>) -> Option<Scored> {
    all.into_iter().min_by(|a, b| a.1.total().total_cmp(&b.1.total()))
}

/// Of the refusals with this status. If requests are seen to queue, a full backlog is the likelier.
pub(super) fn cause(traffic: Traffic<'_>, status: u16, queues: bool) -> Cause {
    let refusal = Ending::Refused(status);
    let share = |requests: &[Request]| {
        let evidence = || requests.iter().filter(|it| it.is_evidence);
        let refused = evidence().filter(|it| it.ending == refusal).count();
        (refused, refused as f64 / evidence().count().max(1) as f64)
    };
    let all = traffic.requests;
    let starts = (0..=all.len().saturating_sub(MOST_SEARCHED)).rev().step_by(MOST_SEARCHED / 4);
    let parts = starts.map(|start| &all[start..all.len().min(start + MOST_SEARCHED)]);
    let requests = parts.max_by_key(|part| share(part).0).unwrap_or(all);
    let (refused, chance) = share(requests);
    let search = Search { traffic: Traffic { requests, ..traffic }, refusal, refused };
    let mut by_chance = Scorer::default();
    requests
        .iter()
        .filter(|it| it.is_evidence)
        .for_each(|it| by_chance.add(f64::from(it.ending == refusal) - chance));
    let by_chance = by_chance.finish();
    let explains = |loss: Loss| {
        loss.total() < 0.6 * by_chance.total()
            || refused >= 50 && loss.of_long_runs() < 0.3 * by_chance.of_long_runs()
    };
    let mut rules = if refused >= FEWEST { search.best_of_each_kind() } else { Vec::new() };
    rules.retain(|(_, loss)| explains(*loss));
    // A less usual kind must do clearly better.
    let weighed = |(rule, loss): &Scored| {
        let handicap = match rule.shape {
            Shape::Cap if queues => 0.75,
            Shape::Bucket { .. } | Shape::Cap => 1.0,
            Shape::Window { opening: Opening::Shifted(_), .. } => 1.5,
            _ => 1.15,
        };
        (loss.total() + 4.0) * handicap * if rule.per_client { 1.15 } else { 1.0 }
    };
    rules.sort_by(|a, b| weighed(a).total_cmp(&weighed(b)));
    match rules.split_first() {
        Some((first, others)) => {
            let rival = others.first().filter(|other| weighed(other) < 1.25 * weighed(first));
            Cause::Rule(first.0, rival.map(|(rule, _)| *rule))
        }
        None => Cause::Chance(share(all).1),
    }
}

impl Search<'_> {
    fn score(&self, rule: Rule) -> Scored {
        let mut scorer = Scorer::default();
        rule.apply(self.traffic, |request, refuses, _| {
            if request.is_evidence {
                scorer.add(f64::from(request.ending == self.refusal) - f64::from(refuses));
            }
        });
        (rule, scorer.finish())
    }

    /// The best of the sizes that refuse about as many as the log.
    fn sized(&self, shape: Shape, per_client: bool) -> Option<Scored> {
        let refuses_more = |size| {
            let mut count = 0;
            Rule { shape, size, per_client }.apply(self.traffic, |it, refuses, _| {
                count += usize::from(refuses && it.is_evidence)
            });
            count > self.refused
        };
        let enough = (0..31).map(|power| 1 << power).find(|size| !refuses_more(*size))?;
        let (mut short, mut enough) = (enough / 2, enough);
        while enough - short > 1 {
            let middle = u32::midpoint(short, enough);
            *if refuses_more(middle) { &mut short } else { &mut enough } = middle;
        }
        best((short.max(1)..=enough + 1).map(|size| self.score(Rule { shape, size, per_client })))
    }

    fn best_of(&self, shapes: Vec<Shape>, per_client: bool) -> Option<Scored> {
        best(
            shapes
                .into_par_iter()
                .filter_map(|shape| self.sized(shape, per_client))
                .collect::<Vec<_>>(),
        )
    }

    fn length_s(&self) -> f64 {
        let requests = self.traffic.requests;
        requests
            .first()
            .zip(requests.last())
            .map_or(0.0, |(first, last)| last.at - first.at)
            .max(0.001)
    }

    fn best_of_each_kind(&self) -> Vec<Scored> {
        let periods = || {
            PERIODS_S.into_iter().filter(|period| *period as f64 <= self.length_s()).map(Span::secs)
        };
        let windows = |opening| periods().map(move |period| Shape::Window { period, opening });
        let shifted = self.reopening().into_iter().flat_map(|time| windows(Opening::Shifted(time)));
        let has_durations = self.traffic.requests.iter().any(|it| it.lasted.is_some());
        let of_scope = |per_client| {
            [
                self.bucket(per_client),
                self.best_of(Vec::from_iter(has_durations.then_some(Shape::Cap)), per_client),
                self.best_of(
                    windows(Opening::Clock).chain(windows(Opening::FirstRequest)).collect(),
                    per_client,
                ),
                self.best_of(shifted.clone().filter(|_| !per_client).collect(), per_client),
                self.best_of(
                    periods().map(|period| Shape::Sliding { period }).collect(),
                    per_client,
                ),
            ]
        };
        let scopes =
            [false, true].into_iter().filter(|per_client| !per_client || self.traffic.clients > 1);
        scopes.flat_map(of_scope).flatten().collect()
    }

    /// The most exactly known moment at which a run of refusals gave way to a run of admissions.
    fn reopening(&self) -> Option<f64> {
        let turns = self.traffic.requests.windows(6).filter(|run| {
            run.iter()
                .enumerate()
                .all(|(at, it)| it.is_evidence && (it.ending == self.refusal) == (at < 3))
        });
        let gaps = turns.map(|run| (run[3].at - run[2].at, run[3].at.midpoint(run[2].at)));
        gaps.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, time)| time)
    }

    /// Of the client that is let in most, or of all together.
    fn admitted_per_s(&self, per_client: bool) -> f64 {
        let mut counts = vec![0.0; self.traffic.clients];
        for request in self.traffic.requests.iter().filter(|it| it.ending != self.refusal) {
            counts[if per_client { request.client as usize } else { 0 }] += 1.0;
        }
        counts.into_iter().fold(0.0, f64::max) / self.length_s()
    }

    /// Closes in on the rate, and then takes the roundest that does about as well.
    fn bucket(&self, per_client: bool) -> Option<Scored> {
        const TRIED: i32 = 12;
        let try_rates = |rates: Vec<f64>| {
            self.best_of(
                rates.into_iter().map(|per_second| Shape::Bucket { per_second }).collect(),
                per_client,
            )
        };
        let rate_of = |(rule, _): Scored| {
            if let Shape::Bucket { per_second } = rule.shape { per_second } else { 0.0 }
        };
        // From one request in the whole log to a thousand times the mean.
        let (least, most) =
            (1.0 / self.length_s(), 1000.0 * self.traffic.requests.len() as f64 / self.length_s());
        let mut step = 1.35;
        let mut found = try_rates(
            std::iter::successors(Some(least), |rate| Some(rate * step).filter(|it| *it < most))
                .collect(),
        )?;
        for _ in 0..3 {
            step = libm::pow(step, 2.5 / f64::from(TRIED));
            found = try_rates(
                (-TRIED / 2..=TRIED / 2)
                    .map(|nth| rate_of(found) * libm::pow(step, nth.into()))
                    .collect(),
            )?;
        }
        // Under lasting overload the true rate does far better than any near it, and the steps may
        // miss it. It is then a round number a little above what was let in.
        let admitted = self.admitted_per_s(per_client);
        let round = |(period, nth): (f64, i32)| {
            rounded(admitted * period * libm::pow(1.01, nth.into()), 2) / period
        };
        let mut rates: Vec<f64> = [1.0, 60.0]
            .into_iter()
            .flat_map(|period| (-3..20).map(move |nth| (period, nth)))
            .map(round)
            .collect();
        rates.dedup();
        let found = best([found].into_iter().chain(try_rates(rates)))?;
        let near = |digits| {
            let rates =
                [1.0, 60.0, 3600.0].map(|period| rounded(rate_of(found) * period, digits) / period);
            try_rates(
                rates
                    .into_iter()
                    .filter(|rate| (rate / rate_of(found) - 1.0).abs() < 0.1)
                    .collect(),
            )
        };
        let round: Vec<Scored> = (1..=3).filter_map(near).collect();
        let least = best(round.iter().copied().chain([found]))?.1.total();
        let is_close = |(_, loss): &Scored| loss.total() <= 1.1 * least + 4.0;
        let chosen @ (rule, _) = round.iter().copied().find(is_close).or(best(round))?;
        let size = rule.burst_seen(self.traffic, self.refusal)?;
        Some(self.score(Rule { size, ..rule })).filter(is_close).or(Some(chosen))
    }
}

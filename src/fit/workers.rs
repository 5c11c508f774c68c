//! How many workers, and does their service slow under load?
//!
//! With c workers and one line, a request starts once all but c − 1 of the earlier ones have ended.
//! So each c implies a wait for every request, and what is left of its duration is its service. The
//! right c leaves the services that vary least. Unlike Little's law, that holds even if they are
//! longer when the server is full.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::log::{Ending, Request};
use super::statistics::{PROOF, lead, mean, misses, quantile};
use crate::time::Span;

/// Service that slows by less than this share is taken as steady.
const LEAST_SLOWING: f64 = 0.05;
/// Less than that still costs capacity, and is worth a remark.
const LEAST_SLOWING_TOLD: f64 = 0.02;
const FEWEST_WAITS: usize = 30;
const UNLIMITED: u32 = u32::MAX;

/// A request that was let in.
#[derive(Clone, Copy)]
struct Visit {
    at: f64,
    lasted: f64,
    /// With itself, as it came.
    inside: u32,
    is_served: bool,
    is_evidence: bool,
}

pub(super) struct Visits(Vec<Visit>);

/// One way to explain the durations.
pub(super) struct Account {
    pub(super) workers: Option<u32>,
    /// The counts that the log cannot tell from it.
    pub(super) plausible: RangeInclusive<u32>,
    /// Seconds for each request in service.
    pub(super) contention: f64,
    /// Of the evidence, without contention.
    pub(super) services: Vec<f64>,
    pub(super) longest_wait: f64,
    /// Each one's squared distance from the mean.
    misses: Vec<f64>,
    waits: usize,
}

impl Account {
    fn loss(&self) -> f64 {
        self.misses.iter().sum()
    }

    pub(super) fn variance(&self) -> f64 {
        mean(self.misses.iter().copied())
    }

    fn lead_over(&self, other: &Self) -> f64 {
        lead(&self.misses, &other.misses)
    }
}

impl Visits {
    /// None if the log has no durations of requests that were served.
    pub(super) fn new(requests: &[Request]) -> Option<Self> {
        let mut ends = BinaryHeap::new();
        let visit = |request: &Request| {
            let (at, lasted) = (request.at, request.lasted.filter(|_| !request.is_refused())?);
            while ends.peek().is_some_and(|Reverse(end)| *end <= Span::from_secs(at)) {
                ends.pop();
            }
            ends.push(Reverse(Span::from_secs(at + lasted)));
            let is_served = request.ending == Ending::Served;
            let is_evidence = request.is_evidence && is_served;
            Some(Visit { at, lasted, inside: ends.len() as u32, is_served, is_evidence })
        };
        let visits: Vec<Visit> = requests.iter().filter_map(visit).collect();
        visits.iter().any(|it| it.is_evidence).then_some(Self(visits))
    }

    pub(super) fn most_inside(&self) -> u32 {
        self.0.iter().map(|it| it.inside).max().unwrap_or(1)
    }

    /// Each visit, and its wait.
    fn with_waits(&self, workers: u32) -> impl Iterator<Item = (&Visit, f64)> {
        let mut latest = BinaryHeap::new();
        self.0.iter().map(move |visit| {
            if workers == UNLIMITED {
                return (visit, 0.0);
            }
            let frees = latest.peek().filter(|_| latest.len() == workers as usize);
            let wait =
                frees.map_or(0.0, |Reverse(end): &Reverse<Span>| end.as_secs() - visit.at).max(0.0);
            latest.push(Reverse(Span::from_secs(visit.at + visit.lasted)));
            if latest.len() > workers as usize {
                latest.pop();
            }
            (visit, wait)
        })
    }

    fn account(&self, workers: u32, slows: bool) -> Account {
        let evidence: Vec<_> =
            self.with_waits(workers).filter(|(visit, _)| visit.is_evidence).collect();
        let busy: Vec<f64> =
            evidence.iter().map(|(visit, _)| visit.inside.min(workers).into()).collect();
        let services: Vec<f64> = evidence.iter().map(|(visit, wait)| visit.lasted - wait).collect();
        // A few very slow requests must not decide.
        let most = quantile(&services, 0.995);
        let tamed = || services.iter().map(|service| service.min(most)).zip(&busy);
        let (usual, usually_busy) = (mean(tamed().map(|it| it.0)), mean(busy.iter().copied()));
        let slope = mean(tamed().map(|(service, busy)| (service - usual) * (busy - usually_busy)))
            / mean(busy.iter().map(|busy| (busy - usually_busy) * (busy - usually_busy))).max(1e-9);
        let range = quantile(&busy, 0.98) - quantile(&busy, 0.02);
        let matters = slows && slope * range > LEAST_SLOWING * usual.abs() + 0.001;
        let contention = if matters { slope.min(usual / usually_busy).max(0.0) } else { 0.0 };
        let miss =
            |(service, busy): (f64, &f64)| service - usual - contention * (busy - usually_busy);
        let waits: Vec<f64> =
            evidence.iter().map(|(_, wait)| *wait).filter(|wait| *wait > 0.0).collect();
        Account {
            workers: (workers != UNLIMITED).then_some(workers),
            plausible: workers..=workers,
            contention,
            misses: tamed().map(miss).map(|miss| miss * miss).collect(),
            services: services
                .iter()
                .zip(&busy)
                .map(|(service, busy)| service - contention * busy)
                .collect(),
            longest_wait: quantile(&waits, 0.99),
            waits: waits.len(),
        }
    }

    /// Tries a ladder of counts, and then ever more of those between the best one's neighbours.
    fn pool(&self, slows: bool) -> Option<Account> {
        let most = self.most_inside();
        let mut next: Vec<u32> =
            std::iter::successors(Some(1), |count| Some(count + 1 + count / 4))
                .take_while(|count| *count < most)
                .collect();
        let (mut losses, mut best) = (BTreeMap::new(), 0);
        while !next.is_empty() {
            losses.extend(
                next.par_iter()
                    .map(|count| (*count, self.account(*count, slows).loss()))
                    .collect::<Vec<_>>(),
            );
            best = *losses.iter().min_by(|a, b| a.1.total_cmp(b.1))?.0;
            let neighbours = [
                losses.range(..best).next_back().map(|it| *it.0),
                losses.range(best + 1..).next().map(|it| *it.0).or(Some(most)),
            ];
            next = neighbours
                .into_iter()
                .flatten()
                .map(|other| best.midpoint(other))
                .filter(|count| !losses.contains_key(count))
                .collect();
        }
        let account =
            (best > 0).then(|| self.account(best, slows)).filter(|it| it.waits >= FEWEST_WAITS)?;
        let is_close = |count: &&u32| account.lead_over(&self.account(**count, slows)) < 2.0;
        let least = losses.range(..best).rev().map(|it| it.0).take_while(is_close).last();
        let most = losses.range(best + 1..).map(|it| it.0).take_while(is_close).last();
        let (least, most) = (*least.unwrap_or(&best), *most.unwrap_or(&best));
        // Where services vary widely, this bound is far sharper than their variance.
        match Some(self.fewest_workers(0.002)).filter(|fewest| (least..=best).contains(fewest)) {
            Some(fewest) => {
                Some(Account { plausible: fewest..=most, ..self.account(fewest, slows) })
            }
            None => Some(Account { plausible: least..=most, ..account }),
        }
    }

    /// The richest that the log proves, and then the simpler ones.
    pub(super) fn accounts(&self) -> Vec<Account> {
        let mut proven = vec![self.account(UNLIMITED, false)];
        let slowing = |account: &Account| account.contention > 0.0;
        let richer = [
            self.pool(false),
            Some(self.account(UNLIMITED, true)).filter(slowing),
            self.pool(true).filter(slowing),
        ];
        for account in richer.into_iter().flatten() {
            if account.lead_over(&proven[0]) > PROOF {
                proven.insert(0, account);
            }
        }
        proven
    }

    /// How much longer service takes for those that waited, if the whole log proves that it does.
    pub(super) fn slowing_when_full(&self, workers: u32) -> Option<f64> {
        let [(full, of_full), (idle, of_idle)] = [true, false].map(|waited| {
            let own = self
                .with_waits(workers)
                .filter(|(it, wait)| it.is_served && (*wait > 0.0) == waited);
            let services: Vec<f64> = own.map(|(visit, wait)| visit.lasted - wait).collect();
            let variance = (services.len() >= FEWEST_WAITS)
                .then(|| mean(misses(&services).into_iter()) / services.len() as f64);
            (mean(services.into_iter()), variance)
        });
        let least = (PROOF * (of_full? + of_idle?).sqrt()).max(LEAST_SLOWING_TOLD * idle + 0.001);
        Some(full - idle).filter(|longer| *longer > least)
    }

    /// With fewer workers, some request would have been served faster than any that found one free.
    pub(super) fn fewest_workers(&self, slack: f64) -> u32 {
        let shortest = self.0.iter().map(|it| it.lasted).fold(f64::INFINITY, f64::min);
        let is_too_few = |count: &u32| {
            self.with_waits(*count).any(|(visit, wait)| visit.lasted - wait < shortest - slack)
        };
        let counts: Vec<u32> = (1..self.most_inside()).collect();
        counts.partition_point(is_too_few) as u32 + 1
    }
}

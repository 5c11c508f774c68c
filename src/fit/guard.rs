//! What gave a log's refusals of one status: a limit, one that also holds requests back, or a long wait.

use super::log::{Ending, Log, Request};
use super::refusals::{self, Cause};
use super::rules::{Rule, Shape, Traffic};
use super::statistics::{PROOF, lead, mean, misses, quantile};
use super::workers::Account;

/// What turns requests away, with the status that it gives them.
pub(super) enum Guard {
    Limit(Cause),
    /// nginx's `limit_req` without `nodelay`: all but so much of the excess is held to the rate.
    Holding(Rule, u32),
    MaxWait(f64),
}

/// None if no evidence has this status. What a limit holds is taken out of the `requests`.
pub(super) fn guard(
    log: &Log,
    requests: &mut [Request],
    status: u16,
    queue: Option<&Account>,
) -> Option<Guard> {
    let own =
        || requests.iter().filter(|it| it.is_evidence && it.ending == Ending::Refused(status));
    own().next()?;
    let waited = quantile(&own().filter_map(|it| it.lasted).collect::<Vec<_>>(), 0.5);
    if queue.is_some_and(|queue| waited > 0.8 * queue.longest_wait && waited > 0.005) {
        return Some(Guard::MaxWait(waited));
    }
    let traffic = Traffic { requests, clients: log.clients, origin: log.origin };
    let cause = refusals::cause(traffic, status, queue.is_some());
    let Cause::Rule(rule @ Rule { shape: Shape::Bucket { per_second }, .. }, _) = cause else {
        return Some(Guard::Limit(cause));
    };
    let mut levels = Vec::new();
    rule.apply(traffic, |_, _, level| levels.push(level));
    let hold = |level: f64, delay: u32| (level - f64::from(delay)).max(0.0) / per_second;
    let missed = |delay: u32| {
        let served = requests
            .iter()
            .zip(&levels)
            .filter(|(it, _)| it.is_evidence && it.ending == Ending::Served);
        let rests = served.filter_map(|(it, level)| Some(it.lasted? - hold(*level, delay)));
        misses(&rests.collect::<Vec<_>>())
    };
    let variance = |delay: u32| mean(missed(delay).into_iter());
    let delays =
        (0..rule.size).step_by(1 + rule.size as usize / 200).map(|delay| (delay, variance(delay)));
    // A wait for workers grows with the load too, and may explain the durations better.
    let rival = queue.map_or(f64::MAX, |queue| queue.variance().max(0.5 * variance(rule.size)));
    let holding = delays
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|(delay, own)| *own < rival && lead(&missed(*delay), &missed(rule.size)) > PROOF);
    let Some((delay, _)) = holding else { return Some(Guard::Limit(cause)) };
    for (request, level) in requests.iter_mut().zip(levels).filter(|(it, _)| !it.is_refused()) {
        let held = hold(level, delay).min(request.lasted.unwrap_or(0.0));
        (request.at, request.lasted) =
            (request.at + held, request.lasted.map(|lasted| lasted - held));
    }
    requests.sort_by(|a, b| a.at.total_cmp(&b.at));
    Some(Guard::Holding(rule, delay))
}

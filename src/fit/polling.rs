//! Do a log's clients poll, and how far are they bunched?

use super::log::Log;
use super::statistics::{quantile, rounded};
use crate::time::Span;

/// Requests that follow more closely are of one cycle, or its retries.
const SAME_CYCLE_S: f64 = 0.5;
const PARTS: usize = 20;

pub(super) fn remark(log: &Log) -> Option<String> {
    let (mut latest, mut gaps, mut ticks) = (vec![None; log.clients], Vec::new(), Vec::new());
    for request in &log.requests {
        let last: &mut Option<f64> = &mut latest[request.client as usize];
        if last.is_none_or(|last| request.at - last > SAME_CYCLE_S) {
            gaps.extend(last.replace(request.at).map(|last| request.at - last));
            ticks.push(request.at);
        }
    }
    let usual = quantile(&gaps, 0.5);
    let slack = 0.1 * usual + if log.whole_seconds { 0.5 } else { 0.0 };
    let regular = gaps.iter().filter(|gap| (*gap - usual).abs() <= slack).count();
    if usual < 1.8 * SAME_CYCLE_S
        || slack > 0.25 * usual
        || regular < 20
        || regular * 10 < gaps.len() * 7
    {
        return None;
    }
    let round = Span::from_secs(0.97 * usual).next_round();
    let interval = if round.as_secs() < 1.03 * usual {
        round
    } else {
        Span::millis(rounded(1000.0 * usual, 3) as u64)
    };
    let mut parts = [0_u32; PARTS];
    ticks
        .iter()
        .for_each(|at| parts[(at / interval.as_secs() * PARTS as f64) as usize % PARTS] += 1);
    let busiest = f64::from(parts.into_iter().max()?) / ticks.len() as f64;
    Some(format!(
        "Clients poll every {interval}. The busiest twentieth of that interval has {:.0}% of their polls, where an even spread has 5%.",
        100.0 * busiest
    ))
}

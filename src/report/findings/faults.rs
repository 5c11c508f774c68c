//! Work done for nothing, and what health checks saw.

use super::Finding;
use crate::metrics::MetricKind::*;
use crate::metrics::{Role, Unit};
use crate::report::entity::Entity;
use crate::report::words::{self, counted, list, share};
use crate::results::VariantResults;

pub(super) fn waste(variant: &VariantResults) -> Vec<Finding> {
    let finding = |source: &Entity| {
        let served = source.some(Served)?;
        let kinds = [
            (Wasted, "finished after the caller had given up"),
            (Duplicates, "repeated work already done for the same cycle"),
        ];
        let parts =
            kinds.into_iter().filter_map(|(it, what)| Some((source.some(it)? / served, what)));
        let parts: Vec<_> = parts.filter(|(part, _)| *part >= 0.01).collect();
        let most = parts.iter().map(|(part, _)| *part).reduce(f64::max)?;
        let parts: Vec<_> =
            parts.iter().map(|(it, what)| format!("{} {what}", share(*it))).collect();
        Some((most, format!("of the requests that {} served, {}.", source.name(), list(&parts))))
    };
    Entity::all(variant, Role::Source).iter().filter_map(finding).collect()
}

pub(super) fn health(variant: &VariantResults) -> Vec<Finding> {
    let finding = |health: &Entity| {
        let all = variant.replications.len();
        let detected = variant.estimate(&health.metric(DetectionTime)).map(|time| {
            let runs = format!(" in the {} of {all} runs where they found one", time.count);
            let runs = if time.count < all { runs.as_str() } else { "" };
            format!("took {} on average to find a fault{runs}", words::mean(Unit::Seconds, &time))
        });
        let false_downs = health.some(FalseDowns);
        let ejected = false_downs.map(|it| format!("made {} a run", counted(it, "false ejection")));
        let parts: Vec<String> = detected.into_iter().chain(ejected).collect();
        let text = format!("the health checks of {} {}.", health.name(), list(&parts));
        (!parts.is_empty()).then(|| (false_downs.unwrap_or(0.0), text))
    };
    Entity::all(variant, Role::Health).iter().filter_map(finding).collect()
}

//! Recovery from events, work done for nothing, and what health checks saw.

use super::Finding;
use crate::report::entity::Entity;
use crate::report::words::{chances, counted, duration, list, share};
use crate::results::Variant;

pub(super) fn recovery(variant: &Variant) -> Vec<Finding> {
    let finding = |event: &Entity| {
        let name = event.name();
        let Some(recovered) = variant.estimate(&event.metric("recovered")) else {
            let text =
                format!("there were too few attempts around event {name} to judge recovery.");
            return Some((0.0, text));
        };
        let runs = recovered.count as f64;
        let lost = (runs * (1.0 - recovered.mean)).round();
        let time = variant.estimate(&event.metric("recovery_s"));
        let when = time.map(|time| match time.max {
            0.0 => "as soon as it ended".into(),
            _ => format!("{} after it ended on average", duration(time.mean)),
        });
        let mut text = if lost > 0.0 {
            let interval = recovered.interval.map(|(low, high)| chances(1.0 - high, 1.0 - low));
            format!(
                "the system {} in {} of runs ({lost} of {runs}{}): after event {name}, the share of \
                 attempts that succeed had not come back by the end{}.",
                if has_collapsed(event) { "collapsed" } else { "did not recover" },
                share(lost / runs),
                interval.map(|it| format!("; 95% interval {it}")).unwrap_or_default(),
                when.map(|it| format!(". In the others it came back {it}")).unwrap_or_default(),
            )
        } else if event.some("recovery_s").is_none() && is_beside_the_point(event) {
            return None;
        } else {
            format!(
                "the share of attempts that succeed recovered from event {name} in {runs} of {}{}.",
                counted(runs, "run"),
                when.map(|it| format!(", {it}")).unwrap_or_default(),
            )
        };
        if let untold @ 1.. = variant.replications.len() - recovered.count {
            text +=
                &format!(" {} had too few attempts to tell.", counted(untold as f64, "more run"));
        }
        Some((lost / runs, text))
    };
    Entity::like(variant, "event.*.recovered").iter().filter_map(finding).collect()
}

/// A small lasting drop is no collapse: most cycles must have failed, in each run that had one.
fn has_collapsed(event: &Entity) -> bool {
    let recovered = event.variant.values(&event.metric("recovered"));
    Entity::like(event.variant, "controller.*.success_rate").iter().any(|controller| {
        let rates = event.variant.values(&controller.metric("success_rate"));
        recovered.iter().zip(rates).all(|(it, rate)| *it != Some(0.0) || rate < Some(0.5))
    })
}

/// A surge need not make an attempt fail, and a queue goes on accepting messages however badly its
/// consumers fare. That attempts succeed at once afterwards then says nothing.
fn is_beside_the_point(event: &Entity) -> bool {
    let mut events = event.variant.detail.iter().flat_map(|detail| &detail.events);
    events.any(|it| it.name == event.name() && it.kind == "surge")
        || !Entity::like(event.variant, "queue.*.messages").is_empty()
}

pub(super) fn waste(variant: &Variant) -> Vec<Finding> {
    let finding = |source: &Entity| {
        let served = source.some("served")?;
        let kinds = [
            ("wasted", "finished after the caller had given up"),
            ("duplicates", "repeated work already done for the same cycle"),
        ];
        let parts =
            kinds.into_iter().filter_map(|(it, what)| Some((source.some(it)? / served, what)));
        let parts: Vec<_> = parts.filter(|(part, _)| *part >= 0.01).collect();
        let most = parts.iter().map(|(part, _)| *part).reduce(f64::max)?;
        let parts: Vec<_> =
            parts.iter().map(|(it, what)| format!("{} {what}", share(*it))).collect();
        Some((most, format!("of the requests that {} served, {}.", source.name(), list(&parts))))
    };
    Entity::like(variant, "source.*.served").iter().filter_map(finding).collect()
}

pub(super) fn health(variant: &Variant) -> Vec<Finding> {
    let finding = |source: &Entity| {
        let all = variant.replications.len();
        let detected = variant.estimate(&source.metric("health.detect_s")).map(|time| {
            let runs = format!(" in the {} of {all} runs where they found one", time.count);
            let runs = if time.count < all { runs.as_str() } else { "" };
            format!("took {} on average to find a fault{runs}", duration(time.mean))
        });
        let false_downs = source.some("health.false_downs");
        let ejected = false_downs.map(|it| format!("made {} a run", counted(it, "false ejection")));
        let parts: Vec<String> = detected.into_iter().chain(ejected).collect();
        let text = format!("the health checks of {} {}.", source.name(), list(&parts));
        (!parts.is_empty()).then(|| (false_downs.unwrap_or(0.0), text))
    };
    Entity::like(variant, "source.*.served").iter().filter_map(finding).collect()
}

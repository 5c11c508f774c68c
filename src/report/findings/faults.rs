//! Recovery from events, work done for nothing, and what health checks saw.

use super::Finding;
use crate::report::headline::Entity;
use crate::report::words::{counted, duration, list, number, share};
use crate::results::Variant;

pub(super) fn recovery(variant: &Variant) -> Vec<Finding> {
    let finding = |event: &Entity| {
        let name = event.name();
        let Some(recovered) = variant.estimate(&event.metric("recovered")) else {
            let text =
                format!("there was too little traffic around event {name} to judge recovery.");
            return (0.0, text);
        };
        let runs = recovered.count as f64;
        let lost = (runs * (1.0 - recovered.mean)).round();
        let mut text = if lost == 0.0 {
            format!("the system recovered from event {name} in {runs} of {}", counted(runs, "run"))
        } else {
            let interval = recovered.interval.map(|(low, high)| {
                format!("; 95% interval {} to {}", share(1.0 - high), share(1.0 - low))
            });
            format!(
                "the system collapsed in {} of runs ({lost} of {runs}{}): after event {name}, the \
                 share of attempts that succeed had not come back by the end",
                share(lost / runs),
                interval.unwrap_or_default()
            )
        };
        let lead = if lost == 0.0 { "," } else { ". The other runs recovered" };
        text += &match variant.estimate(&event.metric("recovery_s")) {
            Some(time) if time.max == 0.0 => format!("{lead} as soon as it ended."),
            Some(time) => format!("{lead} {} after it ended on average.", duration(time.mean)),
            None => ".".into(),
        };
        if let untold @ 1.. = variant.replications.len() - recovered.count {
            text +=
                &format!(" {} had too little traffic to tell.", counted(untold as f64, "more run"));
        }
        (lost / runs, text)
    };
    Entity::like(variant, "event.*.recovered").iter().map(finding).collect()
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
        let ejected = false_downs.map(|it| format!("made {} false ejections a run", number(it)));
        let parts: Vec<String> = detected.into_iter().chain(ejected).collect();
        let text = format!("the health checks of {} {}.", source.name(), list(&parts));
        (!parts.is_empty()).then(|| (false_downs.unwrap_or(0.0), text))
    };
    Entity::like(variant, "source.*.served").iter().filter_map(finding).collect()
}

//! What made up the peak, who refused, who was refused, and whether arrivals bunch.

use super::Finding;
use crate::metrics::MetricKind::*;
use crate::metrics::{CallerDetail, Detail, EventDetail, InstanceRow, Owner, Role, SourceDetail};
use crate::report::entity::Entity;
use crate::report::names::caller_name;
use crate::report::words::{counted, duration, list, number, share};
use crate::results::VariantResults;

pub(super) fn peak(variant: &VariantResults) -> Vec<Finding> {
    let Some(detail) = &variant.detail else { return Vec::new() };
    let finding = |source: &SourceDetail| {
        let step = source.steps.iter().rev().max_by_key(|step| step.peak_rps)?;
        let (peak, repeats) = (step.peak_rps as f64, step.peak_repeats as f64);
        let owner = Owner::Source(source.name.as_str().into());
        let at = variant.shown(&owner.metric(PeakAt))?;
        let has_backups = source.steps.iter().any(|step| step.backups > 0);
        let kind = if has_backups { "retries or backups" } else { "retries" };
        // What a retry further up sends down the chain arrives as a first attempt.
        let mut callers = variant.topology.callers_of(&owner);
        let chained = match callers.any(|it| it.role() == Role::Call) {
            true => " A retry further up the chain counts as a first attempt here.",
            false => "",
        };
        let made_of = match repeats / peak {
            0.0 => "all first attempts".into(),
            1.0.. => format!("all {kind}"),
            part => format!("{} of them {kind}", share(part)),
        };
        let text = format!(
            "the busiest second at {} had {}, {made_of}, and began at {}{} (replication {}).{chained}",
            source.name,
            counted(peak, "request"),
            duration(at),
            occasion(detail, at).unwrap_or_default(),
            detail.replication,
        );
        (peak > 1.0).then_some((peak, text))
    };
    detail.sources.iter().filter_map(finding).collect()
}

/// The latest event before this instant, if it is near enough to be worth naming.
fn occasion(detail: &Detail, at: f64) -> Option<String> {
    let age = |event: &EventDetail| match event.every_s {
        Some(every) if every > 0.0 => (at - event.at_s) % every,
        _ => at - event.at_s,
    };
    let begun = detail.events.iter().filter(|event| event.at_s <= at);
    let event = begun.min_by(|a, b| age(a).total_cmp(&age(b)))?;
    let (name, age) = (&event.name, age(event));
    let near = detail.duration_s / 10.0;
    match event.lasts_s {
        Some(lasts) if age < lasts => Some(format!(", during event {name}")),
        Some(lasts) if lasts > 0.0 => (age - lasts < near)
            .then(|| format!(", {} after event {name} ended", duration(age - lasts))),
        _ => (age < near).then(|| format!(", {} after event {name} began", duration(age))),
    }
}

pub(super) fn refusals(variant: &VariantResults) -> Vec<Finding> {
    let finding = |source: &Entity| {
        let (refused, rate) = (source.some(Refused)?, source.some(RefusalRate)?);
        let limits = source.parts(Role::Limit);
        let counts = limits.iter().filter_map(|part| match part.owner {
            Owner::Limit { limit, .. } => Some((part.some(Refused)?, &**limit)),
            _ => None,
        });
        let by = match counts.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((count, limit)) => {
                let known = variant.detail.iter().flat_map(|detail| &detail.sources);
                let mut known =
                    known.filter(|it| it.name == source.name()).flat_map(|it| &it.limits);
                let rule = known.find(|it| it.name == limit).map(|it| format!(" ({})", it.rule));
                let part = if count == refused { "all".into() } else { share(count / refused) };
                let rank = if limits.len() > 1 && count < refused {
                    ", the most of any limit"
                } else {
                    ""
                };
                format!("; limit {limit}{} refused {part} of those{rank}", rule.unwrap_or_default())
            }
            None if limits.is_empty() => String::new(),
            None => "; no limit refused any of them".into(),
        };
        let (name, count) = (source.name(), number(refused));
        Some((
            rate,
            format!("source {name} refused {} of requests, {count} a run{by}.", share(rate)),
        ))
    };
    Entity::all(variant, Role::Source).iter().filter_map(finding).collect()
}

pub(super) fn worst_hit(variant: &VariantResults) -> Vec<Finding> {
    let Some(detail) = &variant.detail else { return Vec::new() };
    let finding = |caller: &CallerDetail| {
        let target = variant.topology.target_of(&caller.owner)?;
        let refused = variant.shown(&target.metric(Refused))?;
        let rows = caller.worst_instances.iter().filter(|row| row.refused > 0).take(3);
        let named = |row: &InstanceRow| {
            let [refused, all] = [row.refused, row.requests].map(|count| number(count as f64));
            format!("{} ({refused} of its {all})", row.name)
        };
        let worst: Vec<String> = rows.map(named).collect();
        let text = format!(
            "source {} refused {} in replication {}. Worst hit in {}: {}. See instances.csv.",
            target.name(),
            counted(refused, "request"),
            detail.replication,
            caller_name(&caller.owner),
            list(&worst),
        );
        (!worst.is_empty()).then_some((refused, text))
    };
    detail.callers.iter().filter_map(finding).collect()
}

pub(super) fn fairness(variant: &VariantResults) -> Vec<Finding> {
    let Some(detail) = &variant.detail else { return Vec::new() };
    let finding = |caller: &CallerDetail| {
        let part = variant.shown(&caller.owner.metric(RefusalsTop1pct))?;
        let unluckiest = caller.worst_instances.get(..caller.size.div_ceil(100) as usize);
        // The list of instances is cut short in a large fleet; the source's count then bounds theirs.
        let all = match unluckiest {
            Some(rows) => rows.iter().map(|row| row.refused as f64).sum::<f64>() / part,
            None if detail.callers.len() > 1 => return None,
            None => variant.shown(&variant.topology.target_of(&caller.owner)?.metric(Refused))?,
        };
        let worst = caller.worst_instances.first()?;
        let by_chance = top_share_by_chance(all / caller.size as f64);
        let text = format!(
            "the same instances keep losing: the unluckiest 1% took {} of the refusals of {}, where \
             refusals dealt at random would give them about {}. The worst, {}, had {} of its {} \
             refused (replication {}).",
            share(part),
            caller_name(&caller.owner),
            share((by_chance * 100.0).round() / 100.0),
            worst.name,
            number(worst.refused as f64),
            counted(worst.requests as f64, "request"),
            detail.replication,
        );
        // One unlucky cycle and its retries can be refused four times without any pattern.
        let is_pattern =
            caller.size >= 100 && worst.refused > 4 && part >= (2.0 * by_chance).max(0.1);
        is_pattern.then_some((part, text))
    };
    detail.callers.iter().filter_map(finding).collect()
}

/// The share that falls on the top 1% if each instance's count is Poisson with this mean. Few
/// refusals are concentrated by chance alone: 100 among 10,000 instances all fall on 1%.
fn top_share_by_chance(mean: f64) -> f64 {
    if mean > 100.0 {
        // The top 1% of a normal distribution lie 2.665 standard deviations out on average.
        return 0.01 * (1.0 + 2.665 / mean.sqrt());
    }
    let (mut room, mut taken) = (0.01_f64, 0.0);
    for count in (1..200).rev().map(f64::from) {
        let chance = libm::exp(count * libm::log(mean) - mean - libm::lgamma(count + 1.0));
        taken += count * chance.min(room);
        room -= chance.min(room);
    }
    taken / mean
}

pub(super) fn collisions(variant: &VariantResults) -> Vec<Finding> {
    let finding = |source: &Entity| {
        let own = variant.estimate(&source.metric(CollisionRate))?;
        let random = variant.estimate(&source.metric(CollisionRateRandom))?;
        let text = format!(
            "arrivals at {} bunch together: {} of requests collide, against {} if they were \
             spread at random over the run.",
            source.name(),
            share(own.mean),
            share(random.mean),
        );
        let is_bunched = own.min > random.max && own.mean > (1.5 * random.mean).max(0.05);
        is_bunched.then_some((own.mean - random.mean, text))
    };
    Entity::all(variant, Role::Source).iter().filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chance_concentrates_few_refusals_and_spreads_many() {
        assert!((top_share_by_chance(0.005) - 1.0).abs() < 1e-6);
        // Of mean 1: the 0.366% with five or more, and enough of those with four, hold 4.43%.
        assert!((top_share_by_chance(1.0) - 0.0443).abs() < 1e-4);
        assert!((top_share_by_chance(99.9) - top_share_by_chance(100.1)).abs() < 2e-4);
    }
}

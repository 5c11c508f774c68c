//! The baseline as a diagram: who calls whom, with sizes, rates, limits and capacity.

use super::Chart;
use crate::metrics::Unit;
use crate::report::design::{Design, Keys};
use crate::report::figure::{Arrow, Diagram, Figure, Ink, Part};
use crate::report::words::{self, counted, plain};
use crate::results::ResultSet;

/// Any more boxes could not be read.
const MOST_PARTS: usize = 40;
/// A box has room for the rules of so many.
const MOST_CALLS: usize = 6;

pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let design = Design::of(results);
    let top = design.keys();
    let sections = ["controller", "source", "queue"].into_iter();
    let all: Vec<_> = sections
        .flat_map(|section| top.entries(section).map(move |(name, own)| (section, name, own)))
        .collect();
    let shown = &all[..all.len().min(MOST_PARTS)];
    let part = |&(section, name, own): &(&str, &str, Keys<'_>)| {
        let (facts, ink) = match section {
            "controller" => (controller(top, own), Ink::Usual),
            "source" => ([source(results, name, own), onward(own)].concat(), Ink::Other),
            _ => ([queue(own), onward(own)].concat(), Ink::Warning),
        };
        let title =
            if section == "queue" { format!("{} (queue)", plain(name)) } else { plain(name) };
        Part { title, facts: facts.into_iter().flatten().collect(), ink }
    };
    let mut arrows: Vec<Arrow> = Vec::new();
    for (from, (section, _, own)) in shown.iter().enumerate() {
        for call in calls(*own).chain((*section == "controller").then_some(*own)) {
            let target = call.text("target");
            let to = shown.iter().position(|(section, name, _)| {
                *section != "controller" && Some(plain(name)) == target
            });
            let to = to.filter(|to| arrows.iter().all(|it| (it.from, it.to) != (from, *to)));
            arrows.extend(to.map(|to| Arrow { from, to, label: label(call) }));
        }
    }
    let mut fleets: Vec<_> =
        top.entries("controller").filter_map(|(_, own)| own.text("fleet")).collect();
    fleets.sort();
    fleets.dedup();
    let size =
        |fleet: &String| top.entries("fleet").find(|(name, _)| name == fleet)?.1.count("size");
    let counts =
        [(top.entries("source").count(), "source"), (top.entries("queue").count(), "queue")];
    let servers: Vec<String> = counts
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(count, noun)| counted(count as f64, noun))
        .collect();
    let instances: f64 = fleets.iter().filter_map(size).sum();
    let finding = format!("{} calling {}", counted(instances, "instance"), words::list(&servers));
    let figure = Figure {
        diagram: Some(Diagram { parts: shown.iter().map(part).collect(), arrows }),
        ..Figure::new(Chart::SYSTEM, "The system", Vec::new())
    };
    let cut = if shown.len() < all.len() {
        format!("{} of {} parts", shown.len(), all.len())
    } else {
        String::new()
    };
    (!all.is_empty()).then(|| {
        figure.finding(Some(finding)).noting("the baseline; an arrow is a call").noting(cut)
    })
}

fn label(call: Keys<'_>) -> String {
    let count = call.unless("count", "1").map(|count| {
        call.text("need").map_or(format!("× {count}"), |need| format!("{need} of {count}"))
    });
    let optional = call.unless("optional", "false").map(|_| "optional".to_owned());
    let stage = call.unless("stage", "1").map(|stage| format!("stage {stage}"));
    [count, call.unless("share", "100%"), optional, stage]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

fn controller(top: Keys<'_>, own: Keys<'_>) -> Vec<Option<String>> {
    let fleet = top.entries("fleet").find(|(name, _)| Some(*name) == own.text("fleet").as_deref());
    let size = fleet.and_then(|(name, fleet)| {
        Some(format!("{} × {}", words::number(fleet.count("size")?), plain(name)))
    });
    let schedule = own.text("schedule").unwrap_or_default();
    let when = match (&schedule[..], own.text("interval")) {
        (_, Some(interval)) => format!("every {interval} ({schedule})"),
        ("poisson", _) if own.entries("rate").next().is_some() => "at a rate that varies".into(),
        ("poisson", _) => format!("{} in all, at random", own.text("rate").unwrap_or_default()),
        ("batch", _) => format!("a batch of {} jobs", own.text("jobs").unwrap_or_default()),
        ("replay", _) => "replays a log".into(),
        ("stream", _) => "holds a stream".into(),
        _ => schedule,
    };
    let mut facts = vec![
        size,
        Some(when),
        own.unless("startup_spread", "0s").map(|it| format!("starts within {it}")),
    ];
    facts.extend(policy(own));
    facts
}

fn policy(own: Keys<'_>) -> [Option<String>; 5] {
    let retries = own.text("retry.max_retries").map(|most| match &most[..] {
        "0" => "no retries".into(),
        "1" => "1 retry".into(),
        _ => format!("{most} retries"),
    });
    let guards = ["retry.budget", "breaker", "throttle", "backup", "buffer"]
        .into_iter()
        .filter(|key| own.at(key).is_some());
    let guards: Vec<String> = guards.map(|key| key.replace('.', " ")).collect();
    [
        own.text("timeout").map(|it| format!("timeout {it}")),
        retries,
        own.text("pace.rate").map(|it| format!("paced at {it}")),
        own.text("pool.size").map(|it| format!("pool of {it}")),
        (!guards.is_empty()).then(|| guards.join(", ")),
    ]
}

/// The timeout and the retries of each of its calls.
fn onward(own: Keys<'_>) -> Vec<Option<String>> {
    let fact = |call: Keys<'_>| {
        let [timeout, retries, ..] = policy(call);
        let rules: Vec<String> = [timeout, retries].into_iter().flatten().collect();
        Some(format!("to {}: {}", call.text("target")?, rules.join(", ")))
            .filter(|_| !rules.is_empty())
    };
    if calls(own).count() > MOST_CALLS { Vec::new() } else { calls(own).map(fact).collect() }
}

fn calls(own: Keys<'_>) -> impl Iterator<Item = Keys<'_>> {
    own.at("call").into_iter().chain(own.entries("calls").map(|(_, call)| call))
}

fn service(own: Keys<'_>) -> Option<String> {
    let typical = ["mean", "median", "p50", "value", "fast"]
        .into_iter()
        .find_map(|key| own.text(&format!("service_time.{key}")));
    let time =
        typical.map(|time| format!("about {time}")).or_else(|| own.unless("service_time", "0s"))?;
    Some(format!("takes {time}"))
}

fn source(results: &ResultSet, name: &str, own: Keys<'_>) -> Vec<Option<String>> {
    let detail = results
        .baseline()
        .and_then(|it| it.detail.as_ref()?.sources.iter().find(|it| it.name == name));
    let nodes = own.count("nodes").unwrap_or(1.0);
    let workers = own.count("workers").map(|count| counted(count, "worker"));
    let size = [(nodes > 1.0).then(|| counted(nodes, "node")), workers]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" × ");
    let capacity = detail
        .and_then(|it| it.node_capacity_rps)
        .map(|each| format!("capacity {}", words::value(Unit::PerSecond, each * nodes)));
    let limit = |(name, limit): (&str, Keys<'_>)| {
        let told = detail
            .and_then(|it| it.limits.iter().find(|own| own.name == name))
            .map(|it| plain(&it.rule));
        Some(format!("limit {}", told.or_else(|| limit.text("rate").or(limit.text("max")))?))
    };
    let cache = own
        .text("cache.keys")
        .zip(own.text("cache.ttl"))
        .map(|(keys, ttl)| format!("caches {keys} keys for {ttl}"));
    let mut facts = vec![(!size.is_empty()).then_some(size), service(own), capacity];
    facts.extend(own.entries("limit").map(limit));
    facts.extend([
        cache,
        own.unless("backlog.size", "unlimited").map(|it| format!("backlog of {it}")),
        own.at("autoscale").map(|_| "autoscales".into()),
        own.at("health").map(|_| "health checks".into()),
        own.text("publish_every").map(|it| format!("publishes every {it}")),
    ]);
    if facts.iter().all(Option::is_none) { vec![Some("no limit".into())] } else { facts }
}

fn queue(own: Keys<'_>) -> Vec<Option<String>> {
    let pools = own.entries("pool").filter_map(|(_, pool)| pool.count("consumers"));
    vec![
        Some(counted(own.count("consumers").unwrap_or_else(|| pools.sum()), "consumer")),
        service(own),
        own.unless("order", "fifo").map(|it| format!("{it} order")),
        own.unless("size", "unlimited").map(|it| format!("holds {it}")),
        own.text("lease").map(|it| format!("lease {it}")),
        own.at("autoscale").map(|_| "autoscales".into()),
    ]
}

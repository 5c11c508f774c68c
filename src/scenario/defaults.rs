//! The defaults that depend on the rest of the scenario.

use std::sync::Arc;

use super::Error;
use super::error::listed;
use super::input::{Rates, Replay};
use super::resolve::Scope;
use super::tree::{Node, Table};
use crate::keys::Computed;
use crate::time::Span;

type Default = Result<Option<String>, Error>;

const MOST_ROWS_BY_DEFAULT: u64 = 2000;

pub(super) fn compute(default: Computed, scope: &Scope<'_>) -> Default {
    match default {
        Computed::SameAs(key) => Ok(text(scope.done, key)),
        Computed::FileName => title(scope),
        Computed::OwnName => own_name(scope),
        Computed::LogStart => start(scope),
        Computed::LogLength => duration(scope),
        Computed::RoundStep => resolution(scope),
        Computed::FleetSize => fleet_size(scope),
        Computed::TimeSpread => time_spread(scope),
        Computed::StaleAfter => stale_after(scope),
        Computed::OnlyFleet => only_fleet(scope),
        Computed::OnlyTarget => only_target(scope),
        Computed::OnlyPoisson => poisson_controller(scope),
        Computed::EventSource => event_source(scope),
        Computed::EventQueue => event_queue(scope),
    }
}

fn text(table: &Table, key: &str) -> Option<String> {
    table.get(key)?.spelling()
}

fn span(table: &Table, key: &str) -> Option<Span> {
    text(table, key)?.parse().ok()
}

fn title(scope: &Scope<'_>) -> Default {
    Ok(Some(scope.file.file_stem().unwrap_or_default().to_string_lossy().into_owned()))
}

fn own_name(scope: &Scope<'_>) -> Default {
    Ok(scope.path.split('.').nth(1).map(str::to_owned))
}

fn stale_after(scope: &Scope<'_>) -> Default {
    let held = scope.done.get("long_poll").and_then(|node| scope.delay(node));
    let held = held.map_or(Span::ZERO, |delay| delay.bound().unwrap_or(delay.mean().times(4)));
    let longer = |usual: Span| (usual + Span(usual.0 / 2)).min(Span::LONGEST);
    Ok(span(scope.done, "interval").map(|interval| longer(interval + held).to_string()))
}

fn resolution(scope: &Scope<'_>) -> Default {
    let step = |duration: Span| Span(duration.0.div_ceil(MOST_ROWS_BY_DEFAULT)).next_round();
    Ok(span(scope.done, "duration").map(|duration| step(duration).to_string()))
}

fn only(scope: &Scope<'_>, key: &str, kind: &str, names: Vec<&str>) -> Default {
    match names[..] {
        [name] => Ok(Some(name.to_owned())),
        [] => Err(scope.lacks(key, format!("the scenario has no {kind} for it: add one"))),
        _ => Err(scope.lacks(key, format!("more than one could be meant: {}", listed(names)))),
    }
}

fn only_fleet(scope: &Scope<'_>) -> Default {
    only(scope, "fleet", "[fleet.NAME]", scope.names("fleet").collect())
}

fn only_target(scope: &Scope<'_>) -> Default {
    let others = ["source", "queue"].into_iter().flat_map(|section| {
        scope
            .names(section)
            .filter(move |name| !scope.path.starts_with(&format!("{section}.{name}.")))
    });
    only(scope, "target", "[source.NAME] or [queue.NAME]", others.collect())
}

fn poisson_controller(scope: &Scope<'_>) -> Default {
    let poisson = |node: &Node| node.get("schedule").and_then(Node::word) == Some("poisson");
    let names = controllers(scope).filter(|(_, node)| poisson(node)).map(|(name, _)| name);
    only(scope, "controller", "controller with schedule = \"poisson\"", names.collect())
}

fn event_source(scope: &Scope<'_>) -> Default {
    let kind = text(scope.done, "kind").unwrap_or_default();
    let queues = scope.names("queue").filter(|_| kind == "outage");
    let no_source = kind == "outage" && scope.names("source").next().is_none();
    if no_source || scope.given.get("consumers").is_some() {
        return Ok(None);
    }
    let is_cached =
        |name: &&str| scope.top().given.towards(&format!("source.{name}")).get("cache").is_some();
    let cached: Vec<_> = scope.names("source").filter(is_cached).collect();
    if kind == "flush" && !cached.is_empty() {
        return only(scope, "source", "[source.NAME]", cached);
    }
    only(scope, "source", "[source.NAME]", scope.names("source").chain(queues).collect())
}

fn event_queue(scope: &Scope<'_>) -> Default {
    if scope.done.contains_key("source") {
        return Ok(None);
    }
    only(scope, "queue", "[source.NAME] or [queue.NAME]", scope.names("queue").collect())
}

fn controllers<'a>(scope: &'a Scope<'_>) -> impl Iterator<Item = (&'a str, &'a Node)> {
    scope.top().done.get("controller").into_iter().flat_map(Node::entries)
}

/// What the controllers that `include` picks replay.
fn logs(scope: &Scope<'_>, include: impl Fn(&Table) -> bool) -> Result<Vec<Arc<Replay>>, Error> {
    let tables =
        controllers(scope).filter_map(|(_, node)| node.table()).filter(|table| include(table));
    tables.filter_map(|table| scope.files.replay(scope.file, table).transpose()).collect()
}

fn tables_of_rates(scope: &Scope<'_>) -> Result<Vec<Arc<Rates>>, Error> {
    let tables = controllers(scope).filter_map(|(_, node)| node.table());
    tables.filter_map(|table| scope.files.rates(scope.file, table).transpose()).collect()
}

fn time_spread(scope: &Scope<'_>) -> Default {
    let log = scope.files.replay(scope.file, scope.done)?;
    Ok(log.map(|log| if log.whole_seconds { "1s" } else { "0s" }.to_owned()))
}

fn fleet_size(scope: &Scope<'_>) -> Default {
    if let Some(inventory) = scope.files.inventory(scope.file, scope.done)? {
        return Ok(Some(inventory.names.len().to_string()));
    }
    let name = own_name(scope)?;
    let logs = logs(scope, |controller| text(controller, "fleet") == name)?;
    match logs.iter().filter_map(|log| Some(log.instances.as_ref()?.len())).max() {
        Some(clients) => Ok(Some(clients.to_string())),
        None => Err(scope.lacks("size", "give the number of instances, or a names_file".into())),
    }
}

fn start(scope: &Scope<'_>) -> Default {
    let logs = logs(scope, |_| true)?;
    let firsts = logs.iter().filter(|log| log.absolute).filter_map(|log| log.arrivals.first());
    let rates = tables_of_rates(scope)?.into_iter().filter(|rates| rates.absolute);
    let first = firsts.map(|arrival| arrival.nanos).chain(rates.map(|rates| rates.rows[0].0)).min();
    let stamp = first.and_then(|nanos| jiff::Timestamp::from_nanosecond(nanos.into()).ok());
    Ok(Some(stamp.map_or("2026-01-01T00:00:00Z".to_owned(), |stamp| stamp.to_string())))
}

fn duration(scope: &Scope<'_>) -> Default {
    let start = text(scope.done, "start").unwrap_or_default();
    let start = super::input::parse_timestamp(&start)?;
    let last = |log: &Arc<Replay>| {
        Some(Span(log.arrivals.last()?.nanos.saturating_sub(if log.absolute { start } else { 0 })))
    };
    let replays = controllers(scope).filter_map(|(_, node)| node.table());
    let lag = replays.filter_map(|controller| longest_lag(scope, controller)).max();
    let replayed = logs(scope, |_| true)?.iter().filter_map(last).max();
    let replayed = replayed.map(|last| (last + lag.unwrap_or_default()).ceil_to(Span::SECOND));
    let end = |rates: Arc<Rates>| {
        Span(rates.end().saturating_sub(if rates.absolute { start } else { 0 }))
    };
    match tables_of_rates(scope)?.into_iter().map(end).chain(replayed).max() {
        Some(end) => Ok(Some(end.to_string())),
        None => Err(scope.lacks("duration", "put duration = \"3h\" at the top of the file".into())),
    }
}

/// From the time of a replayed row to a moment by which its request has arrived.
fn longest_lag(scope: &Scope<'_>, controller: &Table) -> Option<Span> {
    let scatter = span(controller, "time_spread")? + span(controller, "tick_jitter")?;
    let target = text(controller, "target")?;
    let server =
        ["source", "queue"].iter().find_map(|section| scope.done.get(*section)?.get(&target));
    let way = scope.delay(server?.get("network")?).map_or(Span::ZERO, |network| network.longest());
    Some(scatter + (way + Span(1)).max(Span::SECOND))
}

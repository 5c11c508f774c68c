//! What no run may exceed, judged from its trace and its time series.

use std::collections::BTreeMap;

use super::plan::Plan;
use super::traced::{Arrival, Traced, cost, is_of, most_within, nanos};
use super::trial::Verdict;
use crate::support::Row;

pub(super) fn hold(run: &Traced<'_>) -> Verdict {
    for source in run.values.owners("served") {
        limits_are_kept(run, source)?;
        nodes_hold_no_more_than_they_can(run, source)?;
        nothing_is_served_by_nobody(run, source)?;
    }
    run.plan.tables_with("pace.rate").try_for_each(|caller| the_pace_is_kept(run, caller))?;
    run.plan.tables_with("pool.size").try_for_each(|caller| the_pool_is_kept(run, caller))?;
    if run.plan.has("queue.q") && !run.plan.changes("queue.q") {
        pools_keep_their_size(run)
    } else {
        Ok(())
    }
}

pub(super) fn names_tell_apart(plan: &Plan) -> bool {
    plan.get("fleet.f.names") != Some("clone") && plan.tables_with("new_names").next().is_none()
}

/// The greatest value that a key has at the start, or from some `scale` or `change` event.
fn most(plan: &Plan, server: &str, key: &str, default: f64) -> f64 {
    let path = format!("{server}.{key}");
    let changed = plan.events("change").filter_map(|own| plan.number(&format!("{own}.set.{path}")));
    let scaled =
        plan.events_at("scale", server).filter_map(|own| plan.number(&format!("{own}.{key}")));
    scaled.chain(changed).fold(plan.number(&path).unwrap_or(default), f64::max)
}

fn most_nodes(plan: &Plan, source: &str) -> f64 {
    let is_changed = plan.changes(&format!("{source}.autoscale"));
    let scaled = if is_changed { f64::INFINITY } else { most(plan, source, "autoscale.max", 0.0) };
    most(plan, source, "nodes", 1.0).max(scaled)
}

/// Health checks pass no limit and wait for no pace, and the trace does not mark them.
fn is_checked(plan: &Plan, server: &str) -> bool {
    plan.get(&format!("{server}.health.by")) == Some("instances")
        || plan.callers_of(server).any(|own| plan.has(&format!("{own}.breaker.probe_health")))
}

/// The fleet of the instance that sent it. None for an onward call.
fn fleet_of<'a>(plan: &'a Plan, row: &Row) -> Option<&'a str> {
    let is_direct = plan.get(&format!("controller.{}.target", row["controller"]))? == row["source"];
    plan.get(&format!("controller.{}.fleet", row["controller"])).filter(|_| is_direct)
}

/// The times and amounts of arrivals, for each instance or key that can be told, or else for all together.
fn by_scope(run: &Traced<'_>, (rule, per): (&str, &str), rows: &[&Row]) -> Vec<Vec<Arrival>> {
    let counts_cost = run.plan.get(&format!("{rule}.counts")) == Some("cost");
    let instances = if per == "key" { run.table("instances") } else { Vec::new() };
    let scope = |row: &Row| {
        if per != "instance" && per != "key" {
            return Some(String::new());
        }
        let fleet = fleet_of(run.plan, row).filter(|_| names_tell_apart(run.plan))?;
        let key =
            instances.iter().find(|own| own["name"] == row["instance"]).map(|own| &own["key"]);
        Some(format!("{fleet} {}", key.unwrap_or(&row["instance"])))
    };
    let mut scopes = BTreeMap::<_, Vec<_>>::new();
    for (scope, row) in rows.iter().filter_map(|row| Some((scope(row)?, row))) {
        scopes
            .entry(scope)
            .or_default()
            .push((nanos(row), if counts_cost { cost(row) } else { 1.0 }));
    }
    scopes.into_values().collect()
}

/// The smallest bucket that would have admitted them all.
fn burst_of(times: &[Arrival], (count, period): (f64, u64)) -> f64 {
    let (mut level, mut highest, mut last) = (0.0_f64, 0.0_f64, 0);
    for (time, amount) in times {
        level = (level - (time - last) as f64 * count / period as f64).max(0.0) + amount;
        (highest, last) = (highest.max(level), *time);
    }
    highest - 1e-4
}

fn limits_are_kept(run: &Traced<'_>, source: &str) -> Verdict {
    let (plan, prefix) = (run.plan, format!("{source}.limit."));
    for limit in plan.tables_with("kind").filter(|own| own.starts_with(&prefix)) {
        let key = |key| format!("{limit}.{key}");
        let (per, fleets) = (plan.get(&key("per")).unwrap_or("source"), plan.get(&key("fleets")));
        let shares = if per == "node" { most_nodes(plan, source) } else { 1.0 };
        let is_loose =
            plan.has(&key("free_unchanged")) || plan.has(&key("share")) || plan.changes(limit);
        if is_checked(plan, source) || is_loose {
            continue;
        }
        let Some((count, period)) = plan.rate(&key("rate")) else {
            let is_whole =
                matches!(per, "source" | "node") && fleets.is_none() && !plan.has(&key("counts"));
            let peak = run.values.sum(source, "peak_concurrency");
            let fits = peak <= shares * plan.number(&key("max")).unwrap();
            let is_loose = !is_whole || plan.has(&format!("{source}.health.deep"));
            ensure!(fits || is_loose, "{limit} let {peak} in at once");
            continue;
        };
        let mut served = run.arrivals(source);
        served.retain(|row| {
            let is_named = |list: &str| fleet_of(plan, row).is_some_and(|own| list.contains(own));
            matches!(&*row["outcome"], "served" | "conflict") && fleets.is_none_or(is_named)
        });
        let (rate, burst) = ((count * shares, period), plan.number(&key("burst")));
        for times in by_scope(run, (limit, per), &served) {
            let (found, allowed) = match plan.get(&key("kind")).unwrap() {
                "token-bucket" => (burst_of(&times, rate), burst.unwrap_or(1.0)),
                // It counts in whole milliseconds.
                "nginx" => (burst_of(&times, rate), burst.unwrap_or(0.0) + 1.0 + count / 1000.0),
                _ if plan.get(&key("exact")) == Some("true") => {
                    (most_within(&times, period), count)
                }
                _ if plan.get(&key("align")) == Some("first-request") || plan.has("start") => {
                    (most_within(&times, period), 2.0 * count)
                }
                _ => {
                    let windows = times.chunk_by(|one, next| one.0 / period == next.0 / period);
                    (windows.map(|own| most_within(own, period)).fold(0.0, f64::max), count)
                }
            };
            ensure!(found <= allowed * shares + 1e-4, "{limit} let through {found} for {allowed}");
        }
    }
    Ok(())
}

fn the_pace_is_kept(run: &Traced<'_>, caller: &str) -> Verdict {
    let (plan, key) = (run.plan, |key| format!("{caller}.{key}"));
    let (target, per) = (plan.target(caller), plan.get(&key("pace.per")).unwrap_or("instance"));
    // Only over a constant network does an arrival tell when it left. Connect tries take no slot.
    let is_plain = plan.network(&target).is_some() && !is_checked(plan, &target);
    // A pace does not know the cost on change.
    let has_other_costs = plan.tables_with("request_cost_on_change").next().is_some();
    // A request that has its slot may yet wait for the pool.
    if plan.changes(&key("pace"))
        || plan.ever_has(&key("pool"))
        || (plan.has(&key("pace.counts")) && has_other_costs)
    {
        return Ok(());
    }
    if !is_plain || plan.has(&key("retry.connect_tries")) || plan.has(&key("preset")) {
        return Ok(());
    }
    // botocore's has no set rate.
    if plan.get(&key("pace.adapt")) == Some("aws") {
        return Ok(());
    }
    // An instance that restarts has forgotten its own pace.
    if per == "instance" && plan.events("restart").next().is_some() {
        return Ok(());
    }
    let mut sent = run.arrivals(&target);
    let scopes = if caller.starts_with("controller") {
        sent.retain(|row| is_of(row, "controller", caller));
        by_scope(run, (&key("pace"), per), &sent)
    } else {
        sent.retain(|row| fleet_of(plan, row).is_none());
        sent.retain(|_| {
            plan.callers_of(&target).filter(|own| !own.starts_with("controller")).count() == 1
        });
        by_scope(run, (&key("pace"), if per == "instance" { per } else { "fleet" }), &sent)
    };
    let (rate, allowed) = (plan.rate(&key("pace.rate")).unwrap(), plan.number(&key("pace.burst")));
    for times in &scopes {
        // What is dearer than the burst saves up for itself.
        let (burst, dearest) =
            (burst_of(times, rate), times.iter().map(|own| own.1).fold(0.0, f64::max));
        ensure!(
            burst <= allowed.unwrap_or(1.0).max(dearest),
            "{caller} passed its pace, with a burst of {burst}"
        );
    }
    Ok(())
}

/// A source that has no other caller, and none that gives up, never has more in service.
fn the_pool_is_kept(run: &Traced<'_>, caller: &str) -> Verdict {
    let (plan, key) = (run.plan, |key: &str| format!("{caller}.{key}"));
    let (target, text) = (plan.target(caller), plan.text());
    let gives_up = ["timeout", "deadline", "preset", "cancel", "restart", "abort", "health"]
        .iter()
        .any(|word| text.contains(word));
    let is_shared = plan.get(&key("pool.per")) == Some("fleet") && !plan.changes(&key("pool"));
    if gives_up || !is_shared || plan.callers_of(&target).count() > 1 || target == "queue.q" {
        return Ok(());
    }
    let most = plan.number(&key("pool.max")).or(plan.number(&key("pool.size"))).unwrap();
    let peak = run.values.sum(&target, "peak_concurrency");
    ensure!(peak <= most, "{caller} had {peak} in flight with a pool of {most}");
    Ok(())
}

fn nodes_hold_no_more_than_they_can(run: &Traced<'_>, source: &str) -> Verdict {
    let nodes = most_nodes(run.plan, source);
    let workers = most(run.plan, source, "workers", f64::INFINITY);
    let places = most(run.plan, source, "backlog.size", f64::INFINITY);
    // Those that are removed finish what they hold, even when others have taken their place.
    let key = |event: &str, key: &str| format!("{event}.{key}");
    let scales = run.plan.events_at("scale", source).filter(|own| run.plan.has(&key(own, "nodes")));
    let set = format!("set.{source}.nodes");
    let scales =
        scales.chain(run.plan.events("change").filter(|own| run.plan.has(&key(own, &set))));
    let repeats = |own| {
        let every = run.plan.span(&key(own, "every"));
        every.map_or(1, |every| run.plan.span("duration").unwrap().div_ceil(every))
    };
    let removed = nodes * scales.map(repeats).sum::<u64>() as f64;
    for (metric, each) in [("peak_concurrency", workers), ("peak_backlog", places)] {
        let peak = run.values.sum(source, metric);
        ensure!(
            peak == 0.0 || peak <= (nodes + removed) * each || nodes.is_infinite(),
            "{source}.{metric} is {peak}, on {nodes} nodes of {each}"
        );
    }
    for row in run.table("timeseries").iter().filter(|row| is_of(row, "source", source)) {
        let cell = |column| row[column].parse::<f64>().unwrap_or(0.0);
        let fits = cell("nodes_working").max(cell("nodes_healthy")) <= cell("nodes");
        ensure!(fits && cell("nodes") <= nodes, "too many nodes in {row:?}");
    }
    Ok(())
}

/// Neither during an outage of all nodes, nor if it was sent when there were none.
fn nothing_is_served_by_nobody(run: &Traced<'_>, source: &str) -> Verdict {
    let plan = run.plan;
    let is_on = |event: &str, time: u64| {
        let span = |key| plan.span(&format!("{event}.{key}"));
        let since = time.checked_sub(span("at").unwrap());
        let since = since.map(|since| since % span("every").unwrap_or(u64::MAX));
        since.is_some_and(|since| since < span("lasts").unwrap_or(u64::MAX))
    };
    let nodes = |event: &str| plan.number(&format!("{event}.nodes"));
    let network = plan.network(source);
    for row in run.arrivals(source).into_iter().filter(|row| row["outcome"] == "served") {
        let time = nanos(row);
        let mut outages = plan.events_at("outage", source);
        let is_out = outages.any(|own| is_on(own, time) && !plan.has(&format!("{own}.nodes_down")));
        ensure!(!is_out, "{source} served in an outage: {row:?}");
        let Some(sent) = network.map(|network| time - network) else { continue };
        let scales =
            plan.events_at("scale", source).filter(|own| is_on(own, sent) && is_on(own, time));
        let scaled = scales.filter_map(nodes).reduce(f64::max);
        ensure!(scaled != Some(0.0), "{source} served with no nodes: {row:?}");
    }
    Ok(())
}

fn pools_keep_their_size(run: &Traced<'_>) -> Verdict {
    let plan = run.plan;
    let pools = plan.tables_with("priorities").count().max(1) as f64;
    let sizes = ["queue.q.pool.all.consumers", "queue.q.autoscale.max"];
    let sizes = sizes.into_iter().filter_map(|key| plan.number(key));
    let allowed = pools * sizes.fold(most(plan, "queue.q", "consumers", 1.0), f64::max);
    for row in run.table("timeseries-queues") {
        let cell = |column| row[column].parse::<f64>().unwrap();
        let fits = cell("consumers").max(cell("consumers_busy")) <= allowed;
        ensure!(fits, "more than {allowed} consumers in {row:?}");
    }
    // A full queue takes back the messages that return.
    let returns = ["lease", "poison_rate", "crash_rate", "preempt", "call", "calls"];
    if let Some(size) = plan.number("queue.q.size")
        && !returns.iter().any(|key| plan.has(&format!("queue.q.{key}")))
    {
        let peak = run.values.sum("queue.q", "peak_backlog");
        ensure!(peak <= size, "{peak} messages waited in a queue of size {size}");
    }
    Ok(())
}

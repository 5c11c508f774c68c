//! The rules that span several keys, and the stated limits that need no estimate.

use rustc_hash::FxHashMap;

use super::error::{listed, quoted, suggestion};
use super::topology::LONGEST_CHAIN;
use super::tree::Node;
use super::values::grouped;
use super::*;
use crate::pacing::RetryPolicy;
use crate::pacing::backoff::Shape;
use crate::pacing::pool::Sizing;
use crate::pacing::retry::UNLIMITED;
use crate::random::{Costs, Delay};
use crate::serving::backlog::Order;
use crate::serving::limit::Kind;
use crate::time::Span;

/// Of a plan, or of one revision of it.
pub(super) fn entities(plan: &Plan, written: &Node) -> Result<(), Error> {
    let judge = Judge { plan, written, path: String::new() };
    judge.top()?;
    let mut depths = FxHashMap::default();
    for server in plan.targets() {
        judge.graph(&mut vec![server], &mut depths)?;
        judge.within(plan.path(server)).server(server)?;
    }
    for caller in plan.callers() {
        let judge = judge.within(plan.caller_path(caller));
        judge.policy(caller.call)?;
        let is_reachable = caller.onward.is_none_or(|own| own.need() <= own.count);
        judge.require(is_reachable, "need", "`need` is above `count`")?;
        caller.controller.map_or(Ok(()), |controller| judge.controller(controller))?;
    }
    Ok(())
}

/// Of a plan that has its revisions.
pub(super) fn events(plan: &Plan, written: &Node) -> Result<(), Error> {
    let judge = Judge { plan, written, path: String::new() };
    for stream in &plan.controllers {
        if let Schedule::Stream { fetch_on_publish: Some(_), .. } = stream.schedule {
            let cause = format!(
                "{} has no `publish_every` and no `publish` event, so there would be nothing to fetch",
                plan.path(stream.call.target)
            );
            let judge = judge.within(format!("controller.{}", stream.name));
            judge.require(plan.publishes_to(stream), "fetch_on_publish", cause)?;
        }
    }
    plan.events
        .iter()
        .try_for_each(|event| judge.within(format!("event.{}", event.name)).event(event))
}

/// Judges one table, and points its errors at that table's keys.
struct Judge<'a> {
    plan: &'a Plan,
    written: &'a Node,
    path: String,
}

impl Judge<'_> {
    fn within(&self, path: String) -> Self {
        Self { path: path + ".", ..*self }
    }

    fn node(&self, key: &str) -> &Node {
        self.written.towards(&format!("{}{key}", self.path))
    }

    fn require(&self, holds: bool, key: &str, otherwise: impl Into<String>) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.node(key).error(otherwise)) }
    }

    fn top(&self) -> Result<(), Error> {
        let Plan { duration, warmup, resolution, controllers, fleets, .. } = self.plan;
        self.require(
            !controllers.is_empty(),
            "controller",
            "nothing would happen: add a [controller.NAME]",
        )?;
        self.require(*duration <= Span::LONGEST, "duration", "a run can be at most 10 years long")?;
        self.require(
            warmup < duration,
            "warmup",
            "the warmup takes the whole run, so nothing would be measured",
        )?;
        self.require(
            self.plan.peak_windows.iter().filter(|window| **window != SHORT_WINDOW).count() <= 100,
            "peak_windows",
            "there can be at most 100 peak windows",
        )?;
        let rows = duration.0.div_ceil(resolution.0);
        let cause = format!(
            "this resolution gives {} time-series rows; the limit is {}",
            grouped(rows),
            grouped(MOST_ROWS)
        );
        self.require(rows <= MOST_ROWS, "resolution", cause)?;
        let instances: u64 =
            controllers.iter().map(|controller| u64::from(fleets[controller.fleet].size)).sum();
        let cause = format!(
            "{} controller instances; the limit is {}",
            grouped(instances),
            grouped(MOST_INSTANCES.into())
        );
        self.require(instances <= MOST_INSTANCES.into(), "fleet", cause)
    }

    /// Of the last server on a `way` of calls: how deep its graph is, and to how many calls one
    /// request leads.
    fn graph(
        &self,
        way: &mut Vec<Target>,
        known: &mut FxHashMap<Target, (usize, u64)>,
    ) -> Result<(usize, u64), Error> {
        let (server, mut depth, mut calls) = (way[way.len() - 1], 1, 0);
        if let Some(own) = known.get(&server) {
            return Ok(*own);
        }
        for own in self.plan.onward(server) {
            let (judge, target) =
                (self.within(format!("{}.{}", self.plan.path(server), own.key())), own.call.target);
            if let Some(again) = way.iter().position(|hop| *hop == target) {
                let names: Vec<&str> =
                    way[again..].iter().chain([&target]).map(|hop| self.plan.name(*hop)).collect();
                return Err(judge
                    .node("target")
                    .error(format!("this chain loops: {}", names.join(" → "))));
            }
            way.push(target);
            let below = self.graph(way, known)?;
            way.pop();
            (depth, calls) = (depth.max(1 + below.0), calls + u64::from(own.count) * (1 + below.1));
            judge.require(
                depth <= LONGEST_CHAIN,
                "target",
                format!("a chain can be at most {LONGEST_CHAIN} deep"),
            )?;
            let cause = format!(
                "one request to {} leads to {} calls or more; the limit is {}",
                self.plan.path(server),
                grouped(calls),
                grouped(MOST_FAN_OUT.into())
            );
            judge.require(calls <= MOST_FAN_OUT.into(), "count", cause)?;
        }
        known.insert(server, (depth, calls));
        Ok((depth, calls))
    }

    fn server(&self, server: Target) -> Result<(), Error> {
        match server {
            Target::Source(source) => self.source(&self.plan.sources[source]),
            Target::Queue(queue) => self.queue(&self.plan.queues[queue]),
        }
    }

    fn source(&self, source: &Source) -> Result<(), Error> {
        self.delay("network", Some(&source.network))?;
        self.delay("service_time", Some(&source.service_time))?;
        self.delay("backlog.retry_after", source.backlog.retry_after.as_ref())?;
        let failing = source.error_rate + source.glitch_rate + source.fatal_rate;
        self.require(
            failing <= 1.0 + 1e-9,
            "error_rate",
            "error_rate, glitch_rate and fatal_rate add up to more than 100%",
        )?;
        let cause = "a cache stands before a source's calls: give it a `call`";
        self.require(source.cache.is_none() || !source.calls.is_empty(), "cache", cause)?;
        if let Some(scaling) = source.autoscale {
            self.require(scaling.min <= scaling.max, "autoscale.min", "min is above max")?;
            self.require(
                scaling.utilization > 0.0,
                "autoscale.utilization",
                "the target must be above 0",
            )?;
            let cause =
                "an autoscaler goes by the workers' utilization: give each node some `workers`";
            self.require((1..UNLIMITED).contains(&source.workers), "autoscale", cause)?;
        }
        source.limits.iter().try_for_each(|limit| {
            let too_slow = matches!(limit.kind, Kind::Nginx(_))
                && limit.kind.rate().is_some_and(|rate| rate.per_second() < 0.001);
            self.require(
                !too_slow,
                &format!("limit.{}.rate", limit.name),
                "nginx cannot count less than one request in 1,000 s",
            )
        })
    }

    fn queue(&self, queue: &Queue) -> Result<(), Error> {
        self.delay("network", Some(&queue.network))?;
        self.delay("service_time", Some(&queue.service_time))?;
        self.require(
            queue.autoscale.is_none_or(|scale| scale.min <= scale.max),
            "autoscale.min",
            "min is above max",
        )?;
        self.require(!queue.pools.is_empty(), "pool", "a queue needs `consumers` or a pool")?;
        for priority in
            queue.priorities.iter().filter(|_| queue.discipline.order == Order::Weighted)
        {
            let weighed = queue.discipline.weights.iter().any(|(of, _)| of == priority);
            self.require(weighed, "weights", format!("priority {priority} has no weight"))?;
        }
        Ok(())
    }

    fn delay(&self, key: &str, delay: Option<&Delay>) -> Result<(), Error> {
        delay.and_then(Delay::flaw).map_or(Ok(()), |flaw| Err(self.node(key).error(flaw)))
    }

    fn policy(&self, policy: &Call) -> Result<(), Error> {
        let backoff = policy.retry.backoff;
        let (least, most) = (backoff.min_delay, backoff.max_delay);
        // Of the two, the one that the user wrote is the one to show.
        let key = if self.node("retry.min_delay").origin.implied {
            "retry.max_delay"
        } else {
            "retry.min_delay"
        };
        let cause = format!("min_delay ({least}) is longer than max_delay ({most})");
        self.require(least <= most || backoff.shape == Shape::Fixed, key, cause)?;
        if matches!(backoff.shape, Shape::Decorrelated | Shape::DecorrelatedAws) {
            RetryPolicy::new(least.into(), most.into(), 0)
                .map_err(|why| self.node(key).error(why.to_string()))?;
        }
        if let Some((size, Sizing::Aimd { min, max })) =
            policy.pool.map(|pool| (pool.size, pool.sizing))
        {
            let cause = format!("`size` must be from `min` ({min}) to `max` ({max})");
            self.require((min..=max).contains(&size), "pool.size", cause)?;
        }
        let is_ordered = policy.channel.is_none_or(|own| own.min_delay <= own.max_delay);
        self.require(is_ordered, "channel.min_delay", "min_delay is longer than max_delay")?;
        let needs_source = policy
            .breaker
            .is_some_and(|breaker| breaker.probe_health || breaker.per == BreakerScope::Node);
        let cause = "a queue has neither nodes nor a health endpoint";
        self.require(!needs_source || matches!(policy.target, Target::Source(_)), "breaker", cause)
    }

    fn controller(&self, controller: &Controller) -> Result<(), Error> {
        let sibling = |key: &str, other: ControllerId, is_stream: bool| {
            let other = &self.plan.controllers[other];
            let kind = if is_stream { "a stream" } else { "a controller that is not a stream" };
            let fits = other.fleet == controller.fleet && other.schedule.is_stream() == is_stream;
            self.require(fits, key, format!("`{key}` must name {kind}, in the same fleet"))
        };
        controller.while_down.map_or(Ok(()), |stream| sibling("while_down", stream, true))?;
        self.work(controller)?;
        if let Target::Queue(_) = controller.call.target {
            let versioned = [
                ("long_poll", controller.long_poll.is_some()),
                ("request_cost_on_change", controller.request_cost_on_change.is_some()),
            ];
            for (key, is_given) in versioned {
                self.require(
                    !is_given,
                    key,
                    format!("`{key}` needs a source: a queue has no versions"),
                )?;
            }
            self.require(
                !controller.schedule.is_stream(),
                "target",
                "a stream needs a source, not a queue",
            )?;
            let key = if controller.requests == 1 { "requests_on_change" } else { "requests" };
            let single = controller.requests == 1 && controller.requests_on_change == Some(1);
            return self.require(single, key, "an attempt sends one message to a queue");
        }
        let Schedule::Stream { fetch_on_publish, fetch_on_open, .. } = controller.schedule else {
            return Ok(());
        };
        self.require(
            controller.startup == Startup::Always,
            "startup",
            "a stream opens at every startup",
        )?;
        let Some(fetcher) = fetch_on_publish else {
            return self.require(
                !fetch_on_open,
                "fetch_on_open",
                "`fetch_on_open` needs `fetch_on_publish`",
            );
        };
        sibling("fetch_on_publish", fetcher, false)?;
        let is_batch = self.plan.controllers[fetcher].schedule.jobs().is_some();
        self.require(
            !is_batch,
            "fetch_on_publish",
            "a batch runs its jobs, and fetches no publications",
        )
    }

    /// What its cycles are, and when they come.
    fn work(&self, controller: &Controller) -> Result<(), Error> {
        let on_change = controller.request_cost_on_change.as_ref();
        for (key, costs) in [
            ("request_cost", Some(&controller.request_cost)),
            ("request_cost_on_change", on_change),
        ] {
            costs.and_then(Costs::flaw).map_or(Ok(()), |flaw| Err(self.node(key).error(flaw)))?;
        }
        self.delay("long_poll", controller.long_poll.as_ref())?;
        let has_no_costs = controller.log.as_ref().is_some_and(|log| !log.rows.has_columns);
        let has_column =
            self.written.towards(self.path.trim_end_matches('.')).get("cost_column").is_some();
        self.require(!(has_no_costs && has_column), "cost_column", "an access log has no columns")?;
        let waits = controller.while_down.is_some() && controller.schedule.jobs().is_some();
        self.require(
            !waits,
            "while_down",
            "a batch has no ticks that could wait for a stream to fail",
        )?;
        let is_kept =
            controller.schedule.jobs().and(controller.buffer).is_some_and(|it| it.keep_failed);
        if let Some(key) = controller.call.short_circuits().filter(|_| is_kept) {
            return Err(self.node(key).error(format!(
                "`{key}` can fail a job in no time, so with `keep_failed` a batch would spin: use endless \
                 retries with a backoff, or a breaker's `fallback`"
            )));
        }
        let Schedule::Poisson { rate: Some(Load::Curve(_)), .. } = controller.schedule else {
            return Ok(());
        };
        let curve = self.node("rate");
        let Some(points) = curve.get("at") else { return Ok(()) };
        if let Some(column) = curve
            .get("column")
            .or(curve.get("time_column"))
            .or(curve.get("date_order"))
            .filter(|it| it.origin.layer >= points.origin.layer)
        {
            return Err(column.error("a column needs a `file`"));
        }
        let every = curve.get("every").and_then(|every| every.spelling()?.parse::<Span>().ok());
        match points.entries().find(|(time, _)| every.is_some() && time.parse().ok() > every) {
            Some((time, point)) => {
                Err(point.error(format!("{} is beyond the curve's `every`", quoted(time))))
            }
            None => Ok(()),
        }
    }

    fn event(&self, event: &Event) -> Result<(), Error> {
        let fits = matches!(event.effect, Effect::Publish)
            || event.every.is_none_or(|every| event.length().is_some_and(|length| length <= every));
        let fix = match (&event.effect, event.length()) {
            (Effect::Restart(_), Some(length)) => {
                format!("`over` and `down_for` add up to {length}, which is more than `every`")
            }
            (Effect::Pause { .. } | Effect::Change(_), Some(length)) => {
                format!("`lasts` and `over` add up to {length}, which is more than `every`")
            }
            _ => "give it a `lasts` of at most `every`".to_owned(),
        };
        self.require(fits, "every", format!("an event must end before it repeats: {fix}"))?;
        match (&event.effect, event.target()) {
            (Effect::Outage(outage), target) => {
                self.delay("retry_after", outage.retry_after.as_ref())?;
                let Some(down) = outage.nodes_down else { return Ok(()) };
                let Some(Target::Source(source)) = target else {
                    return Err(self.node("nodes_down").error("a queue has no nodes"));
                };
                let nodes = self.plan.most_nodes(source);
                self.require(
                    down <= nodes,
                    "nodes_down",
                    format!("the source has only {nodes} in `nodes`"),
                )
            }
            (Effect::Flush { .. }, Some(Target::Source(source))) => self.require(
                self.plan.sources[source].cache.is_some(),
                "source",
                "this source has no `cache` to flush",
            ),
            (Effect::Surge { controller, .. }, _) => {
                let mut own = self.plan.ever_controller(*controller);
                let poisson = own.any(|it| matches!(it.schedule, Schedule::Poisson { .. }));
                self.require(
                    poisson,
                    "controller",
                    "a surge needs a controller with schedule = \"poisson\". To add to a log's traffic, replay it in a second controller, with a `time_spread`",
                )
            }
            (Effect::Scale(scale), Some(Target::Queue(queue))) => {
                self.scale(scale, &self.plan.queues[queue])
            }
            (Effect::Scale(Scale { workers, nodes, pool, consumers }), _) => {
                let fits = workers.or(*nodes).is_some() && pool.is_none() && consumers.is_none();
                self.require(fits, "kind", "a source is scaled by `workers` or `nodes`")
            }
            _ => Ok(()),
        }
    }

    fn scale(&self, scale: &Scale, queue: &Queue) -> Result<(), Error> {
        let fits = scale.consumers.is_some() && scale.workers.or(scale.nodes).is_none();
        self.require(fits, "kind", "a queue is scaled by `consumers`")?;
        let pools =
            queue.pools.iter().map(|pool| pool.name.as_str()).filter(|name| !name.is_empty());
        match &scale.pool {
            Some(name) if pools.clone().all(|known| known != name) => Err(self
                .node("pool")
                .error(format!("the queue has no pool {}", quoted(name)))
                .help(suggestion(name, pools))),
            Some(_) => Ok(()),
            None => self.require(
                queue.pools.len() == 1,
                "kind",
                format!("say which `pool`: {}", listed(pools)),
            ),
        }
    }
}

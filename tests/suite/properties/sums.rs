//! Nothing is lost or counted twice, within one entity or on the way to the next.

use super::plan::Plan;
use super::trial::{Verdict, for_all};
use super::values::{Values, is_among};

#[test]
fn everything_ends_in_exactly_one_way() {
    for_all(0..160, |plan, _| {
        let values = Values::of(plan)?;
        sums_hold(&values)?;
        parts_make_the_whole(&values)?;
        // A warm-up cuts between the two sides of a hand-over.
        if plan.has("warmup") {
            let plan = plan.without("warmup");
            hand_overs_agree(&plan, &Values::of(&plan)?)
        } else {
            no_job_is_lost(plan, &values)?;
            hand_overs_agree(plan, &values)
        }
    });
}

fn sums_hold(values: &Values) -> Verdict {
    let of_source = [
        "requests == served + refused + errors + conflicts + unanswered",
        "retries + backups <= requests",
        "wasted <= served",
        "duplicates <= served",
        "peak_100ms <= peak_rps",
        "peak_rps <= peak_rpm",
        "cost_served <= cost",
        "peak_cost_1s <= peak_cost_1m",
        "peak_cost_1m <= cost",
    ];
    let of_caller = [
        "cycles == succeeded + failed + fallbacks + unfinished",
        "succeeded + timeouts + pool_timeouts <= attempts",
        "fallbacks <= short_circuited",
        "latency_p50_s <= latency_p90_s",
        "latency_p90_s <= latency_p95_s",
        "latency_p95_s <= latency_p99_s",
        "failed_latency_p50_s <= failed_latency_p99_s",
        "latency_p99_s <= latency_p999_s",
        "latency_p999_s <= latency_max_s",
    ];
    let of_queue = [
        "messages == completed + dead_letters + rejected + remaining",
        "completed + dead_letters <= deliveries",
        "completed + duplicates <= deliveries",
        "out_of_order <= completed",
    ];
    values.owners("served").try_for_each(|source| values.obey(source, &of_source))?;
    values.owners("cycles").try_for_each(|caller| values.obey(caller, &of_caller))?;
    values.owners("messages").try_for_each(|queue| values.obey(queue, &of_queue))?;
    values.owners("misses").try_for_each(|cache| values.obey(cache, &["coalesced <= misses"]))?;
    for (count, age) in [("unfinished", "unfinished_max_s"), ("remaining", "oldest_s")] {
        for owner in values.owners(count) {
            let has_cause = values.sum(owner, count) > 0.0 || values.sum(owner, age) == 0.0;
            ensure!(has_cause, "{owner} has an {age}, but no {count}");
        }
    }
    let shares =
        "refusal_rate collision_rate collision_rate_random utilization success_rate hit_rate";
    for (name, value) in &values.0 {
        let most = if is_among(name, shares) { 1.0 } else { f64::MAX };
        ensure!(value.is_none_or(|value| (0.0..=most).contains(&value)), "{name} is {value:?}");
    }
    Ok(())
}

/// A batch's jobs, and the ticks that a buffer takes, have ended, were dropped, or are left.
fn no_job_is_lost(plan: &Plan, values: &Values) -> Verdict {
    let is_changed =
        |keys: &str| keys.split(' ').any(|key| plan.changes(&format!("controller.c.{key}")));
    if is_changed("jobs buffer")
        || !(plan.has("controller.c.buffer") || plan.has("controller.c.jobs"))
    {
        return Ok(());
    }
    let is_kept = plan.has("controller.c.buffer.keep_failed");
    let ended = if is_kept { "succeeded fallbacks" } else { "succeeded fallbacks failed" };
    let counted =
        values.sum("controller.c", ended) + values.sum("controller.c", "dropped jobs_left");
    let is_scheduled =
        matches!(plan.get("controller.c.schedule"), Some("aligned" | "ticker" | "poisson"));
    let is_disturbed = plan.events("restart").chain(plan.events("pause")).next().is_some();
    let jobs = match plan.number("controller.c.jobs") {
        Some(jobs) => jobs,
        // With a source that answers at once, each tick is one cycle.
        None if is_scheduled
            && !is_disturbed
            && !plan.has("controller.s")
            && plan.get("controller.c.startup") != Some("if-stale") =>
        {
            let (mut own, name) = (plan.clone(), plan.get("controller.c.target").unwrap());
            // The offset of a startup is a hash of it.
            let identity = format!("source.{name}.identity");
            own.0.retain(|(key, _)| {
                let is_tick = |part| {
                    is_among(part, TICKS)
                        && key.contains("controller.c")
                        && !key.contains(".pace")
                        && !key.contains(".breaker")
                };
                let is_kept = !key.contains('.') || key.starts_with("fleet") || *key == identity;
                is_kept || key.split('.').any(is_tick)
            });
            if own.has("event") || plan.has("event.surge") || plan.changes("fleet") {
                return Ok(());
            }
            let alone = own.with(&format!(
                "source.{name}: network = 0\ncontroller.c: fleet = 'f'; buffer.size = 'unlimited'"
            ));
            Values::of(&alone)?.sum("controller.c", "cycles")
        }
        None => return Ok(()),
    };
    ensure!(counted == jobs, "of {jobs} jobs, {counted} have ended, were dropped or are left");
    let most = plan.number("controller.c.buffer.size").unwrap_or(f64::INFINITY);
    ensure!(values.sum("controller.c", "peak_buffer") <= most, "a buffer held more than {most}");
    Ok(())
}

const TICKS: &str =
    "schedule interval offset rate tick_jitter tick_jitter_step startup startup_spread stale_after";

fn parts_make_the_whole(values: &Values) -> Verdict {
    let counts = "messages completed dead_letters rejected remaining deliveries duplicates \
                  call.cycles call.succeeded call.failed call.unfinished call.attempts";
    for metric in counts.split(' ') {
        let Some(Some(whole)) = values.0.get(&format!("queue.q.{metric}")) else { continue };
        let parts = values.owners(metric).filter(|owner| owner.contains(".priority."));
        let parts: f64 = parts.map(|part| values.sum(part, metric)).sum();
        ensure!(parts == *whole, "queue.q.{metric} is {whole}, but {parts} over its priorities");
    }
    for limit in values.owners("refused") {
        let Some((source, _)) = limit.split_once(".limit.") else { continue };
        let fits = values.sum(limit, "refused") <= values.sum(source, "refused");
        ensure!(fits, "{limit} refused more than its source");
    }
    Ok(())
}

fn hand_overs_agree(plan: &Plan, values: &Values) -> Verdict {
    for server in values.owners("served").chain(plan.has("queue.q").then_some("queue.q")) {
        let (own, is_queue) = (|metrics| values.sum(server, metrics), server == "queue.q");
        let sent =
            |metrics| plan.callers_of(server).map(|own| values.sum(own, metrics)).sum::<f64>();
        let any_caller_has = |keys: &str| {
            let has = |caller| keys.split(' ').any(|key| plan.ever_has(&format!("{caller}.{key}")));
            plan.callers_of(server).any(has)
        };
        let is_checked =
            plan.has(&format!("{server}.health")) || any_caller_has("breaker.probe_health");
        let is_one_each = !is_checked
            && !any_caller_has("requests requests_on_change retry.connect_tries preset");
        let is_near = plan.network(server) == Some(0);
        let (arrived, answered) = if is_queue {
            (own("messages"), own("messages") - own("rejected"))
        } else {
            (own("requests"), own("served") - own("wasted"))
        };
        let (attempts, succeeded) = (sent("attempts") - sent("pool_timeouts"), sent("succeeded"));
        let is_near = is_near && !any_caller_has("channel preset");
        let is_near =
            is_near && !(any_caller_has("pool") && any_caller_has("requests requests_on_change"));
        let fits = (!is_one_each || arrived <= attempts) && (!is_near || arrived >= attempts);
        ensure!(fits, "{attempts} attempts were sent to {server}, and {arrived} arrived");
        let unheard = if is_queue { "timeout deadline backup" } else { "backup" };
        let is_all_heard = is_one_each && is_near && !any_caller_has(unheard);
        let is_all_heard = is_all_heard && plan.events("restart").next().is_none();
        let is_all_heard = is_all_heard && !plan.text().contains("abort");
        let fits = if is_all_heard { succeeded == answered } else { succeeded <= answered };
        ensure!(fits, "{server} served {answered} in time, and {succeeded} cycles succeeded");

        if is_queue || !is_checked {
            calls_agree(plan, values, server)?;
        }
    }
    Ok(())
}

/// What a server's calls have come to, against what it has answered.
fn calls_agree(plan: &Plan, values: &Values, server: &str) -> Verdict {
    let has = |key: &str| plan.ever_has(&format!("{server}.{key}"));
    let (own, is_queue) = (|metrics| values.sum(server, metrics), server == "queue.q");
    let (mut asked, mut answered) = match is_queue {
        true => (own("deliveries"), own("completed duplicates")),
        false => (own("requests") - own("refused"), own("served conflicts")),
    };
    if has("cache") {
        let [misses, coalesced, stale, rate] = ["misses", "coalesced", "stale", "hit_rate"]
            .map(|it| values.sum(&format!("{server}.cache"), it));
        ensure!(
            rate == 1.0 || misses / (1.0 - rate) <= asked + 1e-6,
            "{server} has more lookups than requests"
        );
        let fetches = values.sum(server, "call.cycles");
        let fits = (misses - coalesced..=misses - coalesced + stale).contains(&fetches);
        ensure!(fits || !has("call"), "{server} made {fetches} fetches for {misses} misses");
        (asked, answered) = (misses - coalesced + stale, 0.0);
    }
    for call in
        plan.tables_with("target").filter(|call| call.starts_with(server) && !plan.changes(call))
    {
        let (number, sum) =
            (|key| plan.number(&format!("{call}.{key}")), |metrics| values.sum(call, metrics));
        let count = number("count").unwrap_or(1.0);
        ensure!(
            sum("cycles") <= count * asked && sum("cycles") % count == 0.0,
            "{call} began {} cycles",
            sum("cycles")
        );
        let is_required = number("optional").or(number("share")).is_none();
        let fits = sum("succeeded fallbacks") >= answered * number("need").unwrap_or(count);
        ensure!(fits || !is_required, "{server} answered {answered} without {call}");
    }
    if has("call") && !is_queue && !["calls", "cache", "abort"].into_iter().any(has) {
        values.obey(server, &["call.failed <= errors", "call.unfinished <= unanswered"])?;
    }
    Ok(())
}

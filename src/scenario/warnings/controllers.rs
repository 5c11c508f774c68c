//! What is doubtful in a controller.

use crate::scenario::values::{counted, grouped};
use crate::scenario::*;
use crate::time::Span;

pub(super) fn long_poll(controller: &Controller) -> Option<String> {
    let Policy { timeout, deadline, .. } = controller.call.policy;
    let patience = [timeout, deadline].into_iter().flatten().min()?;
    (controller.long_poll.as_ref()?.mean() >= patience).then(|| {
        format!(
            "gives up after {patience}, within its `long_poll`: a poll that finds nothing new fails"
        )
    })
}

pub(super) fn of_controller(plan: &Plan, index: ControllerId, warn: &mut impl FnMut(String)) {
    let controller = &plan.controllers[index];
    let fleet = &plan.fleets[controller.fleet];
    let starts_up = controller.startup != Startup::Never && plan.boots(controller.fleet);
    let never = match controller.schedule {
        _ if fleet.boot_at >= plan.duration => Some("its fleet boots after the end of the run"),
        _ if plan.triggers(index).next().is_some() || plan.changes(Subject::Controller(index)) => {
            None
        }
        Schedule::Poisson { rate: Some(ref rate), .. }
            if rate.per_second() == 0.0 && !starts_up =>
        {
            Some("its `rate` is 0 for the whole run")
        }
        Schedule::Triggered => Some("no stream names it in `fetch_on_publish`"),
        Schedule::Once if fleet.running && !starts_up => {
            Some("`once` does not run in a `running` fleet")
        }
        Schedule::Once if !starts_up => Some("`once` is the startup cycle, and `startup` is never"),
        Schedule::Aligned { interval, offset } if !starts_up && fleet.clock_skew.is_zero() => {
            let wait =
                (offset.0 % interval.0 + interval.0 - plan.start.0 % interval.0) % interval.0;
            let first = if wait == 0 && !fleet.running { interval } else { Span(wait) };
            (first >= plan.duration).then_some("its first tick comes after the end of the run")
        }
        Schedule::Ticker { interval } | Schedule::Sleep { interval }
            if !starts_up && !fleet.running =>
        {
            (interval >= plan.duration).then_some("its first tick comes after the end of the run")
        }
        _ => None,
    };
    if let Some(why) = never {
        warn(format!("never ticks: {why}"));
    }
    long_poll(controller).into_iter().for_each(&mut *warn);
    if controller.long_poll.is_some()
        && let Target::Source(source) = controller.call.target
    {
        let is_free = plan.sources[source].limits.iter().any(|limit| limit.free_unchanged);
        let keys = [
            (is_free, "a limit with `free_unchanged`"),
            (controller.request_cost_on_change.is_some(), "`request_cost_on_change`"),
        ];
        for (_, what) in keys.into_iter().filter(|(is_used, _)| *is_used) {
            warn(format!(
                "has a `long_poll`, which is charged as it arrives: {what} misses each version that a held poll fetches"
            ));
        }
    }
    if let Some(curve) = controller.schedule.curve()
        && let Some(end) = curve.file_ends.filter(|end| *end < plan.duration)
    {
        warn(format!("has no rate after {end}, where its file ends"));
    }
    of_replay(plan, controller, warn);
}

fn of_replay(plan: &Plan, controller: &Controller, warn: &mut impl FnMut(String)) {
    let (Some(log), &Schedule::Replay { time_spread }) = (&controller.log, &controller.schedule)
    else {
        return;
    };
    let fleet = &plan.fleets[controller.fleet];
    let rows_before = |end| log.rows_within(plan.start, end).len();
    let left_out = log.rows.arrivals.len() - rows_before(plan.duration);
    if left_out > 0 {
        warn(format!("leaves out {} outside `start` and `duration`", counted(left_out, "row")));
    }
    let scatter = time_spread + controller.tick_jitter;
    let safe = (plan.duration + Span(1) - scatter).min(plan.duration);
    let late = rows_before(plan.duration) - rows_before(safe);
    if late > 0 {
        warn(format!(
            "can lose up to {}, which `tick_jitter` and `time_spread` carry past the end of the run: add {scatter} to `duration`",
            counted(late, "row")
        ));
    }
    if log.rows.whole_seconds && !time_spread.is_zero() {
        warn(format!(
            "has a log in whole seconds, so each arrival is scattered across {time_spread} (`time_spread`)"
        ));
    }
    let is_alone = plan.controllers.iter().filter(|own| own.fleet == controller.fleet).count() == 1;
    if let Some(clients) = log.rows.instances.as_ref().map(|names| names.len() as u64)
        && clients < fleet.size.into()
        && is_alone
        && fleet.roster.inventory.is_none()
    {
        warn(format!(
            "has {} clients in its log, and the rest of fleet.{} send nothing: a larger `size` adds no load to a replay",
            grouped(clients),
            fleet.name
        ));
    }
    if log.rows.instances.is_none() && !fleet.roster.is_random() && fleet.size > 1 {
        warn(format!(
            "has no `instance_column`, so its rows are dealt to the hosts of fleet.{} in turn, and figures for each host or key mean nothing",
            fleet.name
        ));
    }
    for event in &plan.events {
        if let Effect::Restart(Restart { fleet, down_for, .. }) = event.effect
            && fleet == controller.fleet
            && !down_for.is_zero()
        {
            let name = &event.name;
            warn(format!("drops the rows that come while their instance is down for event.{name}"));
        }
    }
    let booted = (fleet.boot_at + fleet.boot_over).min(plan.duration);
    let early = rows_before(booted);
    if early > 0 {
        warn(format!(
            "drops the rows that come before their instance boots: up to {} in the first {booted} (`boot_at`, `boot_over`)",
            grouped(early as u64)
        ));
    }
}

//! The verdict on an event, against the same scenario without it.

use super::generator::Dice;
use super::plan::Plan;
use super::relations::add_one;
use super::trial::{Verdict, for_all};
use super::values::Values;

const IDLE: &[&str] = &[
    "event.it: kind = 'outage'; source = SOURCE_NAME; mode = $mode; nodes_down = 0; $passing",
    "event.it: kind = 'slowdown'; source = SOURCE_NAME; factor = 1; $passing",
    "event.it: kind = 'surge'; controller = 'c'; factor = 1; $passing",
    "event.it: kind = 'change'; share = 0; set.controller.c.timeout = '1ms'; $passing",
];
const FAULTS: &[&str] = &[
    "event.it: kind = 'outage'; source = SOURCE_NAME; mode = $mode; $passing",
    "event.it: kind = 'slowdown'; source = SOURCE_NAME; factor = 20; $passing",
    "event.it: kind = 'surge'; controller = 'c'; factor = 5; $passing",
    "event.it: kind = 'pause'; fleet = 'f'; $passing",
];

/// With no other event, and time for a verdict on one that ends by 26 s.
fn with_one_of(events: &[&str], plan: &Plan, dice: &mut Dice) -> Verdict<(Plan, String)> {
    let calm = plan.without("event").without("warmup");
    let larger = dice.settle(": duration = '60s'; resolution = '60s'\nfleet.f: size = <8|30>");
    add_one(&calm.with(&larger), events, dice)
}

#[test]
fn an_event_that_does_nothing_is_never_blamed() {
    for_all(9000..9060, |plan, dice| {
        let (plan, event) = with_one_of(IDLE, plan, dice)?;
        let values = Values::of(&plan)?.0;
        ensure!(values["event.it.recovered"] != Some(0.0), "it did not recover from {event}");
        let took = values["event.it.recovery_s"].unwrap_or(0.0);
        ensure!(took == 0.0, "it took {took} s to recover from {event}");
        Ok(())
    });
}

#[test]
fn what_has_recovered_succeeds_again() {
    for_all(9100..9160, |plan, dice| {
        let (plan, event) = with_one_of(FAULTS, plan, dice)?;
        if Values::of(&plan)?.0["event.it.recovery_s"].is_none_or(|took| took > 14.0) {
            return Ok(());
        }
        let late = plan.with(": warmup = '40s'");
        let (usual, after) = (Values::of(&late.without("event"))?, Values::of(&late)?);
        let is_busy = |own: &&str| usual.sum(own, "cycles") >= 100.0;
        for caller in plan.tables_with("schedule").filter(is_busy) {
            // A tick that is skipped is no cycle. A batch has no ticks, and need not be at full speed.
            let [due, done] = [&usual, &after].map(|run| run.sum(caller, "succeeded"));
            let is_batch = usual.0[&format!("{caller}.jobs_left")].is_some();
            let keeps_up = is_batch || due < 100.0 || done > due / 3.0;
            ensure!(keeps_up, "{caller}: {done} cycles succeed, not {due}, after {event}");
            let [usual, after] = [&usual, &after]
                .map(|run| run.sum(caller, "succeeded") / run.sum(caller, "cycles").max(1.0));
            ensure!(after > usual - 0.3, "{caller}: {after} succeed, not {usual}, after {event}");
        }
        Ok(())
    });
}

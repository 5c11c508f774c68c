//! Puts one thing that happened into words.

use crate::outcome::{Failure, Hint, Outcome};
use crate::pacing::backoff::Shape;
use crate::pacing::retry::Rule;
use crate::pacing::{self, Ending, Stop, Wait};
use crate::scenario::{Controller, Plan, Schedule};
use crate::serving::cache::Lookup;
use crate::sim::{Cause, Facts, Happening, Skip};
use crate::time::{Span, Time};

pub(super) fn clock(time: Time) -> String {
    let (seconds, millis) = (time.0 / Span::SECOND.0, time.0 / 1_000_000 % 1000);
    format!("{}:{:02}:{:02}.{millis:03}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// To the millisecond, unless it is shorter than that.
fn about(span: Span) -> Span {
    if span < Span::millis(1) { span } else { span.floor_to(Span::millis(1)) }
}

/// Under the settings that these changes give its controller.
pub(super) fn in_words(
    what: Happening,
    (controller, changes): (&Controller, Vec<&str>),
    plan: &Plan,
) -> Option<String> {
    let target = plan.name(controller.call.target);
    Some(match what {
        Happening::Runs => "is running, with fresh data".into(),
        Happening::Boots { at, offset, .. } if offset.is_zero() => {
            format!("boots at {}", clock(at))
        }
        Happening::Boots { at, offset, spread } => {
            format!(
                "boots at {}, then waits {} (its startup offset within {})",
                clock(at),
                about(offset),
                spread
            )
        }
        Happening::Stops => "stops for a restart".into(),
        Happening::Skips(Skip::Fresh) => {
            "no startup cycle: its data is not stale (if-stale)".into()
        }
        Happening::Skips(Skip::Busy) => "no cycle yet: the last one still runs".into(),
        Happening::Skips(Skip::StreamIsWell) => {
            "no cycle: its stream is not failing (while_down)".into()
        }
        Happening::Changes(_) if changes.is_empty() => "is back at its usual settings".into(),
        Happening::Changes(_) => format!("has the settings of event {}", changes.join(", then ")),
        Happening::Buffers(count) => format!("tick: it waits in the buffer, which holds {count}"),
        Happening::Keeps => "  its work will be tried again (keep_failed)".into(),
        Happening::Drops => "drops work: the buffer is full".into(),
        Happening::IsHeld(until) => {
            format!("  nothing new: it is held until {} (long_poll)", clock(until))
        }
        Happening::Cycle(facts, note) => return of_cycle(facts, note, controller, target),
        Happening::LooksUp(source, key, lookup) => {
            format!("    {} looks up key {key}: {}", plan.name(source), found(lookup))
        }
        Happening::CallEnds(caller, end) => {
            let caller = plan.caller(caller);
            format!(
                "    {} to {} {}",
                plan.caller_path(caller),
                plan.name(caller.call.target),
                ending(end)
            )
        }
        Happening::IsAborted(source) => {
            format!("    {} drops the request (abort)", plan.name(source))
        }
        Happening::LosesStream => "loses its stream".into(),
        Happening::Arrives { .. } | Happening::Settles { .. } => return None,
    })
}

fn of_cycle(
    Facts { cause, cost, waited, .. }: Facts,
    note: pacing::Note,
    controller: &Controller,
    target: &str,
) -> Option<String> {
    use pacing::Note::*;
    let copy = |attempt, backup| {
        if backup == 0 {
            format!("attempt {attempt}")
        } else {
            format!("backup {backup} of attempt {attempt}")
        }
    };
    Some(match note {
        Begins => {
            let why = match cause {
                _ if !waited.is_zero() => {
                    format!("cycle for work that waited {} (buffer)", about(waited))
                }
                Cause::Startup => "startup cycle".into(),
                Cause::Tick | Cause::Arrival => {
                    format!("tick ({})", schedule(&controller.schedule))
                }
                Cause::Publication => "cycle for a new version (fetch_on_publish)".into(),
                Cause::Reconnect => "cycle to open its stream again".into(),
                Cause::Job => "takes a job of the batch".into(),
            };
            let cost = (cost.number() * 100.0).round() / 100.0;
            if controller.has_costs() { format!("{why}, at a cost of {cost}") } else { why }
        }
        Sends { attempt, backup, index: 0 } => {
            format!("  {}: request to {target}", copy(attempt, backup))
        }
        Sends { attempt, backup, index } => {
            format!("  {}: request {} to {target}", copy(attempt, backup), index + 1)
        }
        Hears { attempt, backup, outcome, .. } => {
            format!("  {}: {}", copy(attempt, backup), reply(outcome))
        }
        Waits(wait, _) if wait > Span::LONGEST.times(10) => "  waits for good".into(),
        Waits(wait, rule) => {
            format!("  waits {} ({})", about(wait), reason(rule, controller))
        }
        LinesUp => "  waits for a slot of its pace".into(),
        WaitsForPool => "  waits for a slot of its pool".into(),
        GetsSlot { waited } if !waited.is_zero() => {
            format!("  gets a slot of its pool after {}", about(waited))
        }
        FailsUnsent { failure: Failure::Timeout, .. } => {
            "  timeout, unsent: no slot came free (pool.wait)".into()
        }
        FailsUnsent { .. } => "  unreachable, unsent: its channel waits to reconnect".into(),
        Ends(end) => format!("  {}", ending(end)),
        ShortCircuits | ExpiresUnsent { .. } | OpensBreaker | GetsSlot { .. } => return None,
    })
}

fn ending(ending: Ending) -> String {
    match ending {
        Ending::Succeeded => "succeeds".into(),
        Ending::Fallback => "falls back: its attempt is stopped (breaker.fallback)".into(),
        Ending::Failed(stop) => format!("fails: {}", stopped_by(stop)),
    }
}

fn found(lookup: Lookup) -> &'static str {
    match lookup {
        Lookup::Hit => "a hit",
        Lookup::Stale { fetches: true } => "stale, so it answers and fetches in the background",
        Lookup::Stale { fetches: false } => "stale, and being fetched",
        Lookup::Miss => "a miss",
        Lookup::Coalesced => "a miss, which waits for another's fetch (coalesce)",
    }
}

fn schedule(schedule: &Schedule) -> String {
    match schedule {
        Schedule::StablePhase { interval } => format!("its stable phase in {interval}"),
        Schedule::Aligned { interval, .. } => format!("aligned, every {interval}"),
        Schedule::Ticker { interval } => format!("ticker, every {interval}"),
        Schedule::Sleep { interval } => format!("after a sleep of {interval}"),
        Schedule::Replay { .. } => "replay".into(),
        _ => "poisson".into(),
    }
}

fn reply(outcome: Outcome) -> String {
    let result = outcome.failure.map_or("served", failure_name);
    match outcome.hint {
        Some(Hint::After(wait)) => format!("{result}, retry after {}", about(wait)),
        Some(Hint::At(reset)) => format!("{result}, reset at {}", clock(reset)),
        None => result.into(),
    }
}

fn reason(rule: Wait, controller: &Controller) -> String {
    let retry = &controller.call.retry;
    let backoff = format!("{} backoff", shape_name(retry.backoff.shape));
    match rule {
        Wait::Retry(Rule::AtOnce) => "at_once_on".into(),
        Wait::Retry(Rule::Backoff) => backoff,
        Wait::Retry(Rule::NotBefore) => match retry.hints.not_before_jitter {
            Span::ZERO => "not before the hint".into(),
            jitter => format!("not before any hint, plus a random part of {jitter}"),
        },
        Wait::Reconnect { offset: Span::ZERO } => backoff,
        Wait::Reconnect { offset } => {
            format!("{backoff}, plus its startup offset of {}", about(offset))
        }
        Wait::Pause => "the fleet is paused".into(),
        Wait::Hint => "an earlier hint holds it back: hint_scope".into(),
    }
}

fn stopped_by(stop: Stop) -> &'static str {
    match stop {
        Stop::NotRetried => "this failure is not retried (retry.on)",
        Stop::MaxRetries => "its retries are spent (max_retries)",
        Stop::MaxDuration => "the cycle is too old for a retry (max_duration)",
        Stop::MaxElapsed => "the retry would come too late (max_elapsed)",
        Stop::Budget => "the retry budget is spent",
        Stop::Chain => "it works for a retry (chain_stop)",
        Stop::DeadlinePassedDown => "the retry could not start before the deadline (deadline_stop)",
        Stop::Deadline => "its deadline has come",
        Stop::Breaker => "the breaker is open",
        Stop::Throttle => "too few attempts are accepted (throttle)",
        Stop::Held => "an earlier hint holds it back (while_held)",
        Stop::LongHint => "the hint is too long (long_hint)",
        Stop::Aborted => "the request that it works for is aborted",
    }
}

fn failure_name(failure: Failure) -> &'static str {
    match failure {
        Failure::Refused => "refused",
        Failure::Error => "error",
        Failure::Glitch => "glitch",
        Failure::Fatal => "fatal",
        Failure::Timeout => "timeout",
        Failure::Unreachable => "unreachable",
        Failure::Conflict => "conflict",
    }
}

fn shape_name(shape: Shape) -> &'static str {
    match shape {
        Shape::Decorrelated => "decorrelated",
        Shape::DecorrelatedAws => "decorrelated-aws",
        Shape::DecorrelatedPolly => "decorrelated-polly",
        Shape::Exponential => "exponential",
        Shape::Fixed => "fixed",
        Shape::Random => "random",
        Shape::None => "no",
    }
}

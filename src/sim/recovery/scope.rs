//! Whom an event concerns, and where their work can wait.

use super::turnover::Turnover;
use crate::ids::{CallerId, ControllerId, QueueId, SourceId};
use crate::pacing::retry::Retry;
use crate::random::Delay;
use crate::scenario::{Calling, Controller, Effect, Event, Group, Plan, Schedule, Subject, Target};
use crate::time::Span;

/// A queue with more is watched as a whole.
const MOST_PRIORITIES: usize = 16;

/// Something that piles up, and that must come down again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::sim) enum Level {
    Backlog(Target),
    /// A queue's in parts, so that a priority whose line always stands hides no other: those that
    /// wait at the priority in this place, and those that await redelivery.
    Priority(QueueId, usize),
    Returning(QueueId),
    /// Where requests slow each other, they pile up in service and need no line: those beyond so many.
    Contending(SourceId, u64),
    /// What a caller's hints hold back, and the lines for its pace and pool.
    InLine(CallerId),
    /// Those without ticks that wait to retry. They take no other work, and have no tick to skip.
    BackingOff(CallerId),
    /// What waits in the buffers of a controller's instances.
    Buffered(ControllerId),
    /// The instances of a controller whose stream is not open, and those whose is.
    LostStreams(ControllerId),
    OpenStreams(ControllerId),
    /// How many requests the limit at this place has refused so far.
    Refused(SourceId, usize),
}

/// Those at the head of a chain tell how it went for users. A queue begins a new chain, so its
/// consumers count too where the event changes what it is sent or what it delivers.
pub(super) fn concerns(plan: &Plan, event: &Event, caller: Calling<'_>) -> bool {
    let is_head = !matches!(caller.group, Group::Server(Target::Source(_)));
    let consumes =
        |from: Target| is_head && plan.chain(from).any(|hop| caller.group == Group::Server(hop));
    let shares_target = |controller: ControllerId| {
        let target = plan.controllers[controller].call.target;
        is_head && caller.call.target == target || consumes(target)
    };
    let depends_on = |server: Target| {
        is_head && plan.awaited(caller.call.target).any(|hop| hop == server) || consumes(server)
    };
    match (event.fleet(), &event.effect) {
        (Some(fleet), _) => {
            let mut own = plan.controllers.iter().filter(|own| own.fleet == fleet);
            caller.group == Group::Fleet(fleet) || own.any(|own| consumes(own.call.target))
        }
        (_, Effect::Surge { controller, .. }) => shares_target(*controller),
        (_, Effect::Change(change)) => change.subjects.iter().any(|subject| match *subject {
            Subject::Controller(controller) => shares_target(controller),
            Subject::Server(server) => depends_on(server),
        }),
        _ => event.target().is_some_and(depends_on),
    }
}

/// Whether a source's call can fail for good, and its callers never see that.
pub(super) fn hides_failures(plan: &Plan, caller: Calling<'_>) -> bool {
    plan.revised().map(|own| own.caller(caller.id)).any(|own| {
        own.onward.is_some_and(|it| it.optional) || own.call.breaker.is_some_and(|it| it.fallback)
    }) || blocks_renewal_for(plan, caller).is_some()
}

/// For how long a call of this caller that hangs can keep a stale key from being renewed.
pub(super) fn blocks_renewal_for(plan: &Plan, caller: Calling<'_>) -> Option<Span> {
    let Group::Server(Target::Source(id)) = caller.group else { return None };
    let caches = plan.ever_source(id).flat_map(|own| own.cache);
    caches.map(|it| it.serve_stale).max().filter(|it| !it.is_zero())
}

/// The longest between two of its attempts, during an event or after it. Some waits can come only once
/// a limit has refused.
pub(super) fn longest_waits(
    plan: &Plan,
    event: &Event,
    caller: Calling<'_>,
) -> Vec<(Option<Level>, Span)> {
    let Retry { backoff, hints, .. } = &caller.call.retry;
    let own = backoff.longest().max(hints.not_before_jitter)
        + caller.controller.map_or(Span::ZERO, |own| own.startup_spread);
    let Target::Source(id) = caller.call.target else { return vec![(None, own)] };
    let of_event =
        if let Effect::Outage(outage) = &event.effect { &outage.retry_after } else { &None };
    let given = [of_event, &plan.sources[id].backlog.retry_after].into_iter().flatten();
    let given = given.map(Delay::longest).max().unwrap_or_default();
    let periods = plan.ever_limits(id).into_iter().enumerate();
    let periods =
        periods.map(|(place, it)| (Some(Level::Refused(id, place)), own + it.longest_hold()));
    periods.chain([(None, own + given)]).collect()
}

/// The time between the lumps in which a caller's work gets through, once a limit has refused.
pub(super) fn steps(plan: &Plan, caller: Calling<'_>) -> Vec<(Option<Level>, Span)> {
    let sources = plan.chain(caller.call.target);
    let sources =
        sources.filter_map(|it| if let Target::Source(id) = it { Some(id) } else { None });
    let limits = sources.flat_map(|id| {
        let own = plan.ever_limits(id).into_iter().enumerate().filter(|it| it.1.admits_in_steps());
        own.map(move |(place, it)| (Some(Level::Refused(id, place)), it.longest_hold()))
    });
    limits.collect()
}

/// The longest that a source may hold a caller's long poll.
pub(super) fn longest_hold(plan: &Plan, caller: CallerId) -> Span {
    let editions = plan.controller_of(caller).into_iter().flat_map(|id| plan.ever_controller(id));
    let hold = editions.filter_map(|own| Some(own.long_poll.as_ref()?.longest())).max();
    let Target::Source(source) = plan.edges[caller].to else { return hold.unwrap_or_default() };
    hold.unwrap_or_default().min(plan.sources[source].publish_every.unwrap_or(Span::FOREVER))
}

/// Whether a cycle keeps its member from work, and yet no skipped tick shows that.
fn is_tickless(caller: Calling<'_>) -> bool {
    use Schedule::{Batch, Once, Triggered};
    matches!(caller.group, Group::Server(Target::Queue(_)))
        || caller.controller.is_some_and(|own| {
            own.buffer.is_some() || matches!(own.schedule, Batch { .. } | Once | Triggered)
        })
}

/// How long a caller's attempts go on. The later a kind, the sooner they end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Supply {
    Steady,
    /// It stops when all is well again, as a stream's fallback does.
    OnDemand,
    /// A curve or a log, which may run dry.
    Recorded,
    /// A batch or a single call, which ends by design.
    Finite,
}

/// Of its own controller, or of those that feed it.
pub(super) fn supply(plan: &Plan, caller: Calling<'_>) -> Supply {
    let of = |own: &Controller| match own.schedule {
        Schedule::Batch { .. } | Schedule::Once => Supply::Finite,
        Schedule::Replay { .. } => Supply::Recorded,
        _ if own.schedule.curve().is_some() => Supply::Recorded,
        _ if own.while_down.is_some() => Supply::OnDemand,
        _ => Supply::Steady,
    };
    let feeds =
        |own: &&Controller| plan.chain(own.call.target).any(|it| caller.group == Group::Server(it));
    let feeders = plan.controllers.iter().map(|own| &**own).filter(feeds);
    feeders.chain(caller.controller).map(of).max().unwrap_or(Supply::Steady)
}

/// For a controller whose work goes on coming, and yet skips no tick.
pub(super) fn turnover(plan: &Plan, caller: CallerId) -> Option<Turnover> {
    let own = plan
        .ever_controller(plan.controller_of(caller)?)
        .find(|own| own.buffer.is_some() || matches!(own.schedule, Schedule::Triggered))?;
    Some(Turnover::new(plan.fleets[own.fleet].size))
}

/// Every place in which a caller's work can wait, under the schedule that it has `then`.
pub(super) fn backlogs(plan: &Plan, then: &Plan, caller: Calling<'_>) -> Vec<Level> {
    let first = if let Group::Server(queue) = caller.group { queue } else { caller.call.target };
    let has_line = |id: &CallerId| {
        plan.revised().any(|own| {
            let call = own.caller(*id).call;
            call.pace.is_some() || call.pool.is_some() || call.retry.hints.shared_by().is_some()
        })
    };
    let buffers = caller.controller.and_then(|own| own.buffer).and(plan.controller_of(caller.id));
    let mut levels = Vec::from_iter(Some(caller.id).filter(has_line).map(Level::InLine));
    levels.extend(buffers.map(Level::Buffered));
    levels.extend(is_tickless(then.caller(caller.id)).then_some(Level::BackingOff(caller.id)));
    for server in plan.chain(first) {
        levels.extend(lines(plan, server));
        levels.extend(contending(plan, server));
        levels.extend(plan.calls_of(server).filter(has_line).map(Level::InLine));
    }
    levels
}

fn lines(plan: &Plan, server: Target) -> Vec<Level> {
    let whole = vec![Level::Backlog(server)];
    match server {
        Target::Source(id)
            if plan.has_workers(id) || plan.ever_source(id).any(|it| it.can_hold()) =>
        {
            whole
        }
        Target::Source(_) => Vec::new(),
        Target::Queue(id) => match plan.queues[id].priorities.len() {
            count @ 2..=MOST_PRIORITIES => {
                (0..count).map(|it| Level::Priority(id, it)).chain([Level::Returning(id)]).collect()
            }
            _ => whole,
        },
    }
}

/// Those in service count once contention has doubled the service time, and added a millisecond.
/// Fewer are healthy load.
fn contending(plan: &Plan, server: Target) -> Option<Level> {
    let Target::Source(id) = server else { return None };
    let healthy = plan.ever_source(id).filter_map(|own| {
        let alone = own.service_time.mean().max(Span::millis(1));
        Some(alone.0.checked_div(own.contention.0)?.saturating_mul(own.nodes.into()))
    });
    Some(Level::Contending(id, healthy.min()?))
}

/// Whether only passing events change the load, so that the time before one shows what is usual after it.
pub(super) fn is_steady(plan: &Plan) -> bool {
    let is_level =
        |own: &Schedule| matches!(own, Schedule::Poisson { .. }) && own.curve().is_none();
    plan.controllers.iter().all(|own| is_level(&own.schedule))
        && plan.fleets.iter().all(|own| (own.boot_at + own.boot_over).is_zero())
        && plan.events.iter().all(|own| own.length().is_some())
}

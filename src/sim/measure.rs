//! Reads a finished run: its metrics, and for the one that is drawn, its detail.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::recovery::Recoveries;
use super::steps::Steps;
use super::world::Actors;
use crate::cost::Counts;
use crate::ids::{CallerId, EventId, Id, QueueId, SourceId};
use crate::metrics::*;
use crate::pacing::retry::UNLIMITED;
use crate::scenario::{
    self, Calling, Controller, Event, Group, Plan, Schedule, Section, Target, applies,
};
use crate::serving::limit::{Limit, Scope};
use crate::time::Span;

/// The share of its cycles that must succeed for finite work to count as done.
const NEARLY_ALL: f64 = 0.99;

/// With the number of the replication, if it is to be drawn. The run has yet to be [judged](judge).
pub(super) fn read(plan: &Plan, mut actors: Actors, drawn: Option<u32>) -> (Run, Recoveries) {
    close(plan, &mut actors);
    let goes_on = plan.controllers.entries().any(|(id, own)| match own.schedule {
        Schedule::Once | Schedule::Replay { .. } | Schedule::Batch { .. } => {
            call_metrics(plan, &actors, id.into(), None).last_success_s.is_cut_off
        }
        _ => true,
    });
    let own = |(owner, it): (Owner, Section)| {
        let readings = section(plan, &actors, it).into_iter();
        readings.map(move |(kind, reading)| {
            let is_cut_off = reading.is_cut_off || goes_on && outlasts(kind, plan);
            (owner.metric(kind), Reading { is_cut_off, ..reading })
        })
    };
    let readings = plan.sections().into_iter().flat_map(own).collect();
    let detail = drawn.map(|replication| detail(plan, &actors, replication));
    (Run { readings, recoveries: Vec::new(), detail }, actors.recoveries)
}

/// Adds the verdict on each event with an end.
pub(super) fn judge(plan: &Plan, mut run: Run, recoveries: &Recoveries) -> Run {
    let verdicts: BTreeMap<_, _> = recoveries.verdicts().collect();
    for (owner, section) in plan.sections() {
        if let Section::Recovery(id) = section {
            let readings = verdicts.get(&id).into_iter().flat_map(|it| it.metrics().readings());
            run.readings.extend(readings.map(|(kind, reading)| (owner.metric(kind), reading)));
        }
    }
    let named = |(event, verdict): (EventId, _)| (plan.events[event].name.clone(), verdict);
    Run { recoveries: verdicts.into_iter().map(named).collect(), ..run }
}

/// Whether it is the peak of a window that is longer than the measured time.
fn outlasts(kind: MetricKind, plan: &Plan) -> bool {
    let window = match kind {
        MetricKind::PeakRps | MetricKind::PeakCost1s => Span::SECOND,
        MetricKind::PeakRpm | MetricKind::PeakCost1m => Span::secs(60),
        MetricKind::PeakIn(window) => window,
        _ => Span::ZERO,
    };
    window > plan.duration - plan.warmup
}

/// Whatever is still under way counts as it stands.
pub(super) fn close(plan: &Plan, actors: &mut Actors) {
    let Actors { fleets, callers, requests, sources, queues, recoveries, steps, .. } = actors;
    for (own, caller) in plan.callers().zip(callers.iter_mut()) {
        let controller = plan.controller_of(own.id);
        // Only where each cycle that hangs takes one member out of action.
        let members = match (own.group, controller) {
            (_, Some(id)) => (!plan.overlaps(id)).then(|| plan.size(own.group).into()),
            (Group::Server(server @ Target::Queue(id)), _) => {
                let is_single = matches!(plan.onward(server), [only] if only.count == 1);
                queues[id].sizes().last().copied().filter(|_| is_single)
            }
            _ => None,
        };
        let overdue = caller.close(steps.end, members, fleets, recoveries);
        if let Some(controller) = controller {
            fleets
                .buffered_since(controller)
                .for_each(|since| caller.count_buffered(steps.end - since));
            overdue.into_iter().for_each(|index| fleets.mark_failed(controller, index));
        }
    }
    for request in requests.iter() {
        if let (Target::Source(source), true) = (request.target, request.is_inside()) {
            sources[source].meters_mut().count_left_inside(request);
        }
    }
    sources.iter_mut().for_each(|source| source.meters_mut().end_stretches());
    queues.iter_mut().for_each(|queue| queue.close(steps.end));
    fleets.close();
    super::hung::report(actors);
    actors.recoveries.on_end(&done(plan, actors));
}

/// Finite work that has finished and lost next to none, and the calls to which only such work leads.
fn done(plan: &Plan, actors: &Actors) -> BTreeSet<CallerId> {
    let succeeds = |calls: &CallMetrics| calls.success_rate.value >= Some(NEARLY_ALL);
    let is_finished = |own: &Calling<'_>| {
        own.controller
            .is_some_and(|it| matches!(it.schedule, Schedule::Once | Schedule::Batch { .. }))
            && {
                let calls = call_metrics(plan, actors, own.id, None);
                !calls.last_success_s.is_cut_off && succeeds(&calls)
            }
    };
    let (controllers, onward): (Vec<_>, Vec<_>) =
        plan.callers().partition(|it| it.controller.is_some());
    let (finished, others): (Vec<_>, Vec<_>) = controllers.into_iter().partition(is_finished);
    if finished.is_empty() {
        return BTreeSet::new();
    }
    let is_emptied = |id: &QueueId| {
        let QueueMetrics { remaining, completed, messages, .. } = actors.queues[*id].metrics(None);
        remaining.value == Some(0.0)
            && completed.value >= messages.value.map(|all| NEARLY_ALL * all)
    };
    let queues = plan.queues.ids().filter(|id| !is_emptied(id)).map(Target::Queue);
    let firsts = others.iter().map(|it| it.call.target).chain(queues);
    let busy: BTreeSet<_> = firsts.flat_map(|first| plan.chain(first)).collect();
    let follows = |own: &Calling<'_>| match own.group {
        Group::Server(server) if busy.contains(&server) => false,
        // A message whose call fails is delivered again, but not one that falls back.
        Group::Server(Target::Queue(_)) => {
            let CallMetrics { fallbacks, cycles, .. } = call_metrics(plan, actors, own.id, None);
            fallbacks.value <= cycles.value.map(|all| (1.0 - NEARLY_ALL) * all)
        }
        _ => succeeds(&call_metrics(plan, actors, own.id, None)),
    };
    finished.into_iter().chain(onward.into_iter().filter(follows)).map(|it| it.id).collect()
}

fn section(plan: &Plan, actors: &Actors, section: Section) -> Vec<(MetricKind, Reading)> {
    let Actors { fleets, sources, balancers, queues, steps, .. } = actors;
    match section {
        Section::Source(id) => {
            let meters = sources[id].meters();
            meters.metrics(&fleets.senders(Target::Source(id), meters.indirect())).readings()
        }
        Section::Windows(id) => {
            let peaks = sources[id].meters().window_peaks();
            peaks.map(|(window, peak)| (MetricKind::PeakIn(window), peak.into())).collect()
        }
        Section::Spending(id) => sources[id].meters().spending().readings(),
        Section::Cache(id) => sources[id].cache_metrics().readings(),
        Section::Work(id) => fleets.work_metrics(id).readings(),
        Section::Limit(id, limit) => {
            LimitMetrics { refused: sources[id].refused_by(limit).into() }.readings()
        }
        Section::Health(id) => {
            balancers[id].metrics(steps.end).map(HealthMetrics::readings).unwrap_or_default()
        }
        Section::Calls(id, class) => call_metrics(plan, actors, id, class).readings(),
        Section::Fleet(id) => fleets.metrics(id).readings(),
        Section::Queue(id, class) => queues[id].metrics(class).readings(),
        Section::Recovery(_) => Vec::new(),
        Section::EventPeak(event, id) => {
            let peak = sources[id].meters().event_peak(event.index());
            vec![(MetricKind::PeakRps, peak.map(|peak| peak as f64).into())]
        }
    }
}

/// `last_success_s` is cut off while a `once`, `replay` or `batch` controller has work left.
fn call_metrics(plan: &Plan, actors: &Actors, id: CallerId, class: Option<usize>) -> CallMetrics {
    let (caller, controller) = (&actors.callers[id], plan.controller_of(id));
    let mut metrics = caller.metrics(class);
    metrics.last_success_s.is_cut_off =
        controller.is_some_and(|own| match plan.controllers[own].schedule {
            Schedule::Once => actors.fleets.has_unsettled_instances(own),
            Schedule::Replay { .. } => {
                caller.has_cycles_at_work()
                    || actors.fleets.has_rows_left(own)
                    || actors.fleets.buffered_since(own).next().is_some()
            }
            Schedule::Batch { .. } => actors.fleets.work_metrics(own).finished_s.is_cut_off,
            _ => false,
        });
    metrics
}

fn detail(plan: &Plan, actors: &Actors, replication: u32) -> Detail {
    let event = |event: &Event| EventDetail {
        name: event.name.clone(),
        kind: event.kind().to_owned(),
        at_s: event.at.as_secs(),
        lasts_s: event.length().map(Span::as_secs),
        every_s: event.every.map(Span::as_secs),
    };
    Detail {
        replication,
        duration_s: plan.duration.as_secs(),
        warmup_s: plan.warmup.as_secs(),
        step_s: plan.resolution.as_secs(),
        collision_window_s: plan.collision_window.as_secs(),
        sources: plan.sources.ids().map(|id| source_detail(plan, actors, id)).collect(),
        callers: plan.edges.ids().map(|id| caller_detail(plan, actors, id)).collect(),
        queues: plan.queues.ids().map(|id| queue_detail(plan, actors, id)).collect(),
        events: plan.events.iter().map(event).collect(),
        is_live: false,
    }
}

/// The measured rows, each with its time.
fn timed<T: Clone>(steps: Steps, rows: &[T], time_s: fn(&mut T) -> &mut f64) -> Vec<T> {
    let mut rows = rows[1..].to_vec();
    rows.iter_mut().zip(steps.starts()).for_each(|(row, start)| *time_s(row) = start);
    rows
}

fn source_detail(plan: &Plan, actors: &Actors, id: SourceId) -> SourceDetail {
    let (source, clients) = (&plan.sources[id], plan.clients(Target::Source(id)));
    let limits = plan.ever_limits(id).into_iter().map(|limit| {
        let line = |plan: &Plan, own: &Limit| {
            let bounds_all =
                !own.free_unchanged && clients.iter().all(|group| applies(own, *group));
            let is_steady = own.per != Scope::Node || plan.sources[id].autoscale.is_none();
            let rate = own.kind.rate().filter(|_| bounds_all && is_steady);
            (own.in_words(), rate.map(|rate| rate.per_second() * plan.allowances(id, own) as f64))
        };
        let mut lines = plan.revised().map(|plan| {
            plan.sources[id]
                .limits
                .iter()
                .find(|own| own.name == limit.name)
                .map(|own| line(plan, own))
        });
        let (rule, rate) = match lines.next().flatten() {
            Some(first) if lines.all(|other| other.as_ref() == Some(&first)) => first,
            Some(_) => (format!("{} until it changes", limit.in_words()), None),
            None => (format!("{} once it is switched on", limit.in_words()), None),
        };
        let [rps, cost_per_s] =
            [Counts::Requests, Counts::Cost].map(|it| rate.filter(|_| limit.counts == it));
        LimitDetail { name: limit.name.clone(), rule, rps, cost_per_s }
    });
    let capacity = |own: &scenario::Source| {
        let is_alone = (own.contention + own.service_time_per_cost).is_zero();
        let capacity = f64::from(own.workers) / own.service_time.mean().as_secs();
        (is_alone && own.workers != UNLIMITED && capacity.is_finite()).then_some(capacity)
    };
    let rescaled = |event: &Event| matches!(&event.effect, scenario::Effect::Scale(own) if own.workers.is_some());
    let is_steady = plan
        .ever_source(id)
        .all(|own| capacity(own) == capacity(source) && own.publish_every == source.publish_every)
        && !plan.events_of(Target::Source(id)).any(rescaled);
    SourceDetail {
        node_capacity_rps: capacity(source)
            .filter(|_| is_steady && plan.onward(Target::Source(id)).is_empty()),
        publish_every_s: source.publish_every.filter(|_| is_steady).map(Span::as_secs),
        name: source.name.clone(),
        limits: limits.collect(),
        has_workers: plan.has_workers(id),
        has_health: source.health.is_some(),
        steps: timed(actors.steps, &actors.sources[id].series(), |step| &mut step.time_s),
    }
}

fn caller_detail(plan: &Plan, actors: &Actors, id: CallerId) -> CallerDetail {
    let (calling, controller, fleets) = (plan.caller(id), plan.controller_of(id), &actors.fleets);
    let (mut steps, latency, breakers) = actors.callers[id].detail();
    let stale = controller.into_iter().flat_map(|own| fleets.stale_counts(own));
    let goes_stale =
        steps.iter_mut().zip(stale).map(|(step, stale)| step.stale = stale).count() > 0;
    for (step, (left, dropped)) in
        steps.iter_mut().zip(controller.map_or(&[][..], |own| fleets.work_series(own)))
    {
        (step.jobs_left, step.dropped) = (Some(*left), Some(*dropped));
    }
    // What a change alters has no one value.
    let steady = |value: fn(&Controller) -> Option<Span>| {
        let first = value(calling.controller?);
        first.filter(|_| {
            controller.is_some_and(|own| plan.ever_controller(own).all(|it| value(it) == first))
        })
    };
    let batch = calling.controller.filter(|own| own.schedule.jobs().is_some());
    CallerDetail {
        owner: plan.caller_owner(calling),
        target: plan.name(calling.call.target).to_owned(),
        size: plan.size(calling.group).into(),
        is_stream: calling.controller.is_some_and(|own| own.schedule.is_stream()),
        goes_stale,
        stale_after_s: steady(|own| own.stale_after).map(Span::as_secs),
        keeps_failed_jobs: batch.map(|own| own.buffer.is_some_and(|it| it.keep_failed)),
        breakers,
        interval_s: steady(|own| own.schedule.interval()).map(Span::as_secs),
        phases: controller.map(|own| fleets.phases(own)).unwrap_or_default(),
        latency,
        steps: timed(actors.steps, &steps, |step| &mut step.time_s),
        worst_instances: controller.map(|own| fleets.worst_instances(own)).unwrap_or_default(),
    }
}

fn queue_detail(plan: &Plan, actors: &Actors, id: QueueId) -> QueueDetail {
    let (queue, settings) = (&actors.queues[id], &plan.queues[id]);
    let priorities =
        settings.priorities.iter().enumerate().map(|(class, priority)| PriorityDetail {
            priority: *priority,
            steps: timed(actors.steps, queue.series(class), |step| &mut step.time_s),
        });
    QueueDetail {
        name: settings.name.clone(),
        priorities: priorities.collect(),
        consumers: queue.sizes()[1..].to_vec(),
    }
}

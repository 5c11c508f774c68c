//! When a fault strikes a design, and how long the design is then watched.

use super::load::{TOGETHER, busy, ends_on_ticks, herds, is_at_work};
use super::targets::{Aim, Work, owner};
use super::unsteady::{falls_behind, mostly_fails, mostly_fails_after, storms};
use crate::experiment::Runner;
use crate::metrics::MetricId;
use crate::metrics::MetricKind::{self, Failed, Fallbacks, Succeeded};
use crate::pacing::Policy;
use crate::results::{Shard, ShownReplication, VariantResults};
use crate::scenario::{
    BASELINE, Controller, Curve, Document, Error, Plan, Schedule, Setting, Target, Variant,
};
use crate::serving::limit::Limit;
use crate::time::{Rate, Span, Time};

/// So many attempts show what is usual, even if many of them fail.
const ATTEMPTS_BEFORE: f64 = 1000.0;
/// A slow controller beside a fast one must not make every run huge.
const MOST_ATTEMPTS_BEFORE: f64 = 200_000.0;
const LEAST_BEFORE: Span = Span::secs(10);
/// Caches, autoscalers and adaptive paces get up to this long to settle.
const MOST_SETTLING: Span = Span::secs(600);
/// The most that a run spends on looking for late harm.
const MOST_REQUESTS_AFTER: f64 = 300_000.0;
const MOST_DOUBLINGS: u32 = 12;
/// A line that grows slowly shows only in a run so many times as long as the time before a fault.
const LATER: u64 = 8;
/// Durations that hold nothing in a bad state, however long they are. The first takes time to settle.
const NO_TIMERS: [&str; 7] = [
    "ttl",
    "interval",
    "max_delay",
    "not_before_jitter",
    "publish_every",
    "stale_after",
    "startup_spread",
];

pub(super) struct Timing {
    pub(super) warmup: Span,
    pub(super) at: Span,
    /// What needs a fault of its own: work that is not going on then, and curves that waited for others.
    pub(super) missed: Vec<Work>,
    /// None of the work that it is aimed at goes on then.
    pub(super) meets_nothing: bool,
    /// When herds come that a fault at that time would miss.
    pub(super) other_herds: Vec<Span>,
    /// The next publication that brings a herd, if a run can afford to get there.
    pub(super) publication: Option<Span>,
    /// When a rate curve peaks or a far publication comes, if that is not then and no time was asked for.
    pub(super) busier_at: Option<Span>,
    /// Where a replayed log ends. No run can go beyond it.
    pub(super) end: Option<Span>,
    /// The lengths that end a fault on a herd's tick.
    pub(super) ticks: Vec<Span>,
    /// With no fault, most cycles of some controller fail, or a line grows without end. Coming back
    /// to that would prove nothing.
    pub(super) is_failing: bool,
    /// No caller ever gives up on an answer, so what hangs is lost for good.
    pub(super) never_gives_up: bool,
    pub(super) retries_without_end: bool,
    /// A throttle, an autoscaler or a pace that adapts comes back step by step, at first too slowly to see.
    pub(super) creeps_back: bool,
    /// With no fault.
    pub(super) requests_per_s: f64,
    /// How long a design that seems back is still watched, and whether late harm could take longer.
    pub(super) vigil: Span,
    pub(super) is_vigil_short: bool,
    /// Work that a quota or a penalty refuses can use up the next one too, so a debt is paid off in waves.
    pub(super) has_quota: bool,
    /// The longest that a restarted instance waits before its first attempt.
    pub(super) start_spread: Span,
    /// Where only fetchers meet a fault, the time for publications to bring enough of their attempts.
    pub(super) fetches: Span,
    /// The least that shows a recovery.
    watch: Span,
    /// The longest that a breaker, a window or a lease may take to let go.
    patience: Span,
    /// Their waits grow with a fault's length.
    calls: Vec<Policy>,
}

impl Timing {
    /// `quiet` is the design without its events, `whole` its results, and `written` has the events.
    pub(super) fn of(
        runner: &Runner<'_>,
        (document, quiet): (&Document, &Variant),
        (written, whole): (&Plan, &VariantResults),
        (at, longest): (Option<Span>, Span),
        aim: &Aim,
    ) -> Result<Self, Error> {
        let plan = &quiet.plan;
        let probe_in_steps = |warmup: Span, duration: Span, step: Option<Span>| {
            let values = [
                ("warmup", warmup.to_string()),
                ("duration", duration.to_string()),
                ("replications", "1".into()),
            ];
            let values = values.into_iter().chain(step.map(|it| ("resolution", it.to_string())));
            let values = values.map(|(path, value)| Setting::new("stress", path, value));
            let variant = document.with(BASELINE, &Vec::from_iter(values))?;
            Ok::<_, Error>(
                runner
                    .run(&[variant], Some(ShownReplication::Number(1)), Shard::WHOLE)?
                    .swap_remove(0),
            )
        };
        let probe = |warmup, duration| probe_in_steps(warmup, duration, None);
        let aimed: Vec<_> = aim.work.iter().map(|it| &*plan.controllers[it.controller]).collect();
        let herds_in = |found: &VariantResults, from| {
            let heads: Vec<_> = aimed.iter().copied().map(owner).collect();
            let closely = |from, until, step| probe_in_steps(from, until, Some(step));
            herds(found, from, (&heads, &aim.callers), closely)
        };
        let awaited: Vec<&Controller> = match aim.is_alone {
            true => aimed.clone(),
            false => plan.controllers.iter().map(|own| &**own).collect(),
        };
        let schedules = || awaited.iter().map(|own| &own.schedule);
        let interval = schedules().filter_map(Schedule::interval).max().unwrap_or_default();
        let first_event =
            written.events.iter().map(|event| event.at).filter(|at| *at > plan.warmup).min();
        let (mut watch, patience) = (
            before(plan, &awaited).max(interval),
            longest_of(&quiet.written, &NO_TIMERS).max(longest_joint_wait(plan)),
        );
        let autoscales = plan.sources.iter().any(|own| own.autoscale.is_some())
            || plan.queues.iter().any(|own| own.autoscale.is_some());
        let is_replay =
            plan.controllers.iter().any(|own| matches!(own.schedule, Schedule::Replay { .. }));
        let storms = storms(whole);
        let goes_on = |own: &Schedule| own.tick_rate(1) > 0.0 || own.is_stream();
        let (warmup, start, ticks, found);
        let (mut is_failing, mut other_herds) = (storms, Vec::new());
        if is_replay || storms || !schedules().any(goes_on) {
            (warmup, ticks, found) = (plan.warmup, Vec::new(), probe(plan.warmup, plan.duration)?);
            let heads: Vec<_> = aim.work.iter().flat_map(|it| it.heads.clone()).collect();
            let (first, last) =
                busy(&found, &aim.callers).or(busy(&found, &heads)).unwrap_or((warmup, warmup));
            start = at
                .or(first_event.filter(|at| !aim.is_alone || (first..=last).contains(at)))
                .unwrap_or((first + (last - first).scaled(1.0 / 3.0)).ceil_to(Span::SECOND));
        } else {
            let boots = awaited.iter().map(|own| booted(plan, own));
            let settled = boots.max().unwrap_or_default().max(plan.warmup);
            for _ in 0..MOST_DOUBLINGS {
                if interval.is_zero()
                    || shows_usual(
                        plan,
                        &awaited,
                        &probe(settled + watch, settled + watch.times(2))?,
                        watch,
                    )
                {
                    break;
                }
                watch = watch.times(2);
            }
            let slowest = longest_of(&quiet.written, &NO_TIMERS[1..]) + watch;
            let settling = first_event.unwrap_or(plan.duration.scaled(0.25)).min(if autoscales {
                MOST_SETTLING
            } else {
                slowest.min(MOST_SETTLING)
            });
            let steady = at.unwrap_or((settled + watch).max(settling).ceil_to(Span::SECOND));
            let own = (steady - watch.min(steady)).min(steady.scaled(0.5)).floor_to(Span::SECOND);
            warmup = if settled < steady { own.max(settled) } else { own };
            found = probe(warmup, steady + interval)?;
            is_failing = plan.controllers.iter().all(|own| own.schedule.curve().is_none())
                && probe(warmup, (steady + interval).times(LATER))
                    .is_ok_and(|later| falls_behind(&found, &later));
            let mut herds = herds_in(&found, steady)?.into_iter();
            let herd = herds.next();
            other_herds.extend(herds.filter(|_| at.is_none()));
            start = at.or(herd).unwrap_or(steady);
            let own = aimed.iter().filter_map(|own| own.schedule.interval());
            let every = own.max().unwrap_or(interval);
            ticks =
                herd.map(|herd| ends_on_ticks(herd - start, every, longest)).unwrap_or_default();
        }
        let curve = |work: &Work| plan.controllers[work.controller].schedule.curve();
        // A batch that is not done by the scenario's end may still be at work later.
        let outlasts = |work: &Work| {
            let left = owner(&plan.controllers[work.controller]).metric(MetricKind::JobsLeft);
            start >= plan.duration && found.estimate(&left).is_some_and(|it| it.mean > 0.0)
        };
        let is_idle = |work: &Work| match curve(work) {
            Some(own) => own.has_run_dry(Time::ZERO + start),
            None => work.passes(plan) && !is_at_work(whole, &work.heads, start) && !outlasts(work),
        };
        let is_missed = |work: &&Work| match curve(work) {
            Some(_) => awaited.len() > 1,
            None => awaited.len() > 1 && at.is_none() && is_idle(work),
        };
        let missed: Vec<_> = aim.work.iter().filter(is_missed).cloned().collect();
        is_failing |= plan.controllers.iter().any(|own| mostly_fails(&owner(own), &found, whole));
        is_failing |= mostly_fails_after(start, whole);
        let end = is_replay.then_some(plan.duration);
        let requests = found.metrics.iter().filter(|it| counts_requests(it));
        let requests: f64 = requests.filter_map(|it| Some(found.estimate(it)?.mean)).sum();
        let busier = |work: &Work| {
            curve(work)?.busier_than(start, (plan.warmup + LEAST_BEFORE, plan.duration))
        };
        let requests_per_s = requests / found.measured_length_s().unwrap_or(1.0);
        let (watch, late) = (watch.max(interval.times(2)), latest_harm(plan));
        let affordable = MOST_REQUESTS_AFTER / requests_per_s;
        let is_vigil_short = late.as_secs() > affordable.max(watch.as_secs());
        let late = if is_vigil_short { Span::from_secs(affordable) } else { late };
        let publication = aim.publication(plan, start).filter(|time| {
            at.is_none() && !is_failing && *time > start && end.is_none_or(|end| *time < end)
        });
        let is_near = |time: &Span| (*time - start).as_secs() <= affordable;
        // Only an earlier one shows what is usual for fetchers.
        let only_fetches = aimed.iter().all(|own| matches!(own.schedule, Schedule::Triggered));
        let second = publication.and_then(|first| aim.publication(plan, first + Span(1)));
        let publication =
            second.filter(|it| only_fetches && end.is_none() && is_near(it)).or(publication);
        if let Some(time) = publication.filter(is_near).filter(|_| end.is_none()) {
            let reach = watch.max(patience.times(2).min(Span::from_secs(affordable)));
            let later = herds_in(&probe(time, time + reach)?, time)?;
            other_herds.extend(later.into_iter().filter(|it| *it > time + TOGETHER));
        }
        let fetchers: u64 = aimed.iter().map(|own| u64::from(plan.fleets[own.fleet].size)).sum();
        let gap = aim.publication(plan, start + Span(1)).map(|next| next - start);
        let rounds = (ATTEMPTS_BEFORE / 2.0 / fetchers.max(1) as f64).ceil();
        Ok(Self {
            fetches: gap.filter(|_| only_fetches).unwrap_or_default().scaled(rounds),
            publication: publication.filter(is_near),
            // Harm that is due within the usual watch shows there.
            vigil: if late.times(2) > watch { late + watch } else { watch },
            has_quota: !is_vigil_short
                && limits(plan).any(|it| {
                    it.longest_hold().times(2) > watch
                        || it.admits_in_steps() && it.longest_hold() >= LEAST_BEFORE
                }),
            start_spread: plan
                .controllers
                .iter()
                .map(|it| it.startup_spread)
                .max()
                .unwrap_or_default(),
            is_vigil_short: is_vigil_short && end.is_none(),
            busier_at: aim
                .work
                .iter()
                .find_map(busier)
                .filter(|_| at.is_none() && awaited.len() == 1)
                .or(publication.filter(|time| !is_near(time))),
            meets_nothing: aim.work.iter().all(is_idle) || only_fetches && publication.is_some(),
            never_gives_up: plan.callers().all(|own| {
                own.call.timeout.or(own.call.deadline).is_none() && own.call.backup.is_none()
            }) && plan.queues.is_empty(),
            creeps_back: autoscales
                || plan.callers().any(|own| {
                    own.call.throttle.is_some() || own.call.pace.is_some_and(|it| it.adapts())
                }),
            retries_without_end: plan.callers().any(|own| own.call.retry.is_endless()),
            requests_per_s,
            warmup,
            at: start,
            missed,
            other_herds,
            end,
            ticks,
            is_failing,
            watch,
            patience,
            calls: plan.callers().map(|own| Policy::clone(own.call)).collect(),
        })
    }

    /// How long a run must go on, if trouble that ended so long after a fault could still come again.
    pub(super) fn vigil_after(&self, trouble: Span, watched: Span) -> Option<Span> {
        let enough = trouble + self.vigil;
        (self.vigil > self.watch && watched + self.watch < enough).then_some(enough)
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.warmup, self.at, self.watch) == (other.warmup, other.at, other.watch)
    }

    /// The requests of a search that finds no break up to this length: ten runs of it, and ten
    /// looks whose faults last twice as long together.
    pub(super) fn work(&self, longest: Span) -> f64 {
        let seconds =
            longest.times(12) + (self.at + self.aftermaths(longest).0.max(self.vigil)).times(20);
        self.requests_per_s * seconds.as_secs()
    }

    /// How long a run goes on after a fault of this length: at first, and before it counts as lost.
    pub(super) fn aftermaths(&self, length: Span) -> (Span, Span) {
        let first = self.watch.max(length.scaled(1.0 / 3.0));
        let rest =
            self.calls.iter().map(|it| it.longest_rest_after(length)).fold(length, Span::max);
        (first, first.times(4).max(rest + length.max(first)).max(self.patience.times(2)))
    }
}

pub(super) fn counts_requests(metric: &MetricId) -> bool {
    matches!(metric.kind, MetricKind::Requests | MetricKind::Messages)
        && metric.owner == metric.owner.entity()
}

/// How long a fault's harm can stay hidden: until a quota runs out, or a cache has nothing left to serve.
fn latest_harm(plan: &Plan) -> Span {
    let caches = plan.sources.iter().flat_map(|it| &it.cache).map(|it| it.ttl + it.serve_stale);
    let periods = limits(plan).filter_map(|limit| Some(limit.kind.rate()?.period));
    periods.chain(caches).max().unwrap_or_default()
}

fn limits(plan: &Plan) -> impl Iterator<Item = &Limit> {
    plan.sources.iter().flat_map(|it| &it.limits)
}

/// When its boot no longer shows. A ticker's first round is part of that.
fn booted(plan: &Plan, own: &Controller) -> Span {
    let fleet = &plan.fleets[own.fleet];
    let last = fleet.boot_at + fleet.boot_over + own.startup_spread;
    if fleet.running {
        Span::ZERO
    } else {
        last + own.schedule.interval().unwrap_or_default().scaled(0.5)
    }
}

fn before(plan: &Plan, controllers: &[&Controller]) -> Span {
    // A curve's rate through its first attempts may be far from its mean.
    let early = |curve: &Curve| {
        let from = Time::ZERO + plan.warmup;
        let takes = curve.time_of(curve.ticks_by(from) + ATTEMPTS_BEFORE) - from;
        (takes < plan.duration).then(|| ATTEMPTS_BEFORE / takes.as_secs())
    };
    let rates = controllers.iter().filter(|own| own.while_down.is_none()).map(|own| {
        let mean = own.schedule.tick_rate(plan.fleets[own.fleet].size);
        own.schedule.curve().and_then(early).unwrap_or(mean)
    });
    let rates: Vec<f64> = rates.filter(|rate| *rate > 0.0).collect();
    let enough = rates.iter().map(|rate| ATTEMPTS_BEFORE / rate).fold(0.0, f64::max);
    let affordable = MOST_ATTEMPTS_BEFORE / rates.iter().sum::<f64>();
    Span::from_secs(enough.min(affordable).min(Span::LONGEST.as_secs() / 1000.0)).max(LEAST_BEFORE)
}

/// Whether a stretch of this `length` has enough cycles. Long polls and slow calls give far fewer than
/// their interval would.
fn shows_usual(
    plan: &Plan,
    controllers: &[&Controller],
    found: &VariantResults,
    length: Span,
) -> bool {
    let mean = |metric: &MetricId| Some(found.estimate(metric)?.mean);
    let requests: f64 =
        found.metrics.iter().filter(|it| counts_requests(it)).filter_map(mean).sum();
    let has_enough = |own: &Controller| {
        let size = plan.fleets[own.fleet].size;
        let planned = own.schedule.tick_rate(size) * length.as_secs();
        let metric = |kind| mean(&owner(own).metric(kind));
        let ended: f64 = [Succeeded, Failed, Fallbacks].into_iter().filter_map(metric).sum();
        own.schedule.interval().is_none()
            || own.while_down.is_some()
            || ended >= (planned / 2.0).min(ATTEMPTS_BEFORE.max(2.0 * f64::from(size)))
    };
    requests > MOST_ATTEMPTS_BEFORE / 2.0 || controllers.iter().copied().all(has_enough)
}

/// Of the waits that take two settings: health checks in a row, and what is added to a server's hint.
fn longest_joint_wait(plan: &Plan) -> Span {
    let checks = plan.sources.iter().flat_map(|it| it.health);
    let checks = checks.map(|own| own.interval.times(own.up_after.into()));
    let gives_hints = |server| match server {
        Target::Source(id) => {
            let own = &plan.sources[id];
            own.backlog.retry_after.is_some()
                || own.limits.iter().any(|it| it.kind.rate().is_some())
        }
        Target::Queue(id) => plan.queues[id].partition_rate.is_some(),
    };
    let hinted = plan.callers().filter(|own| gives_hints(own.call.target)).map(|own| {
        let skew = own.controller.map(|it| plan.fleets[it.fleet].clock_skew).unwrap_or_default();
        own.call.retry.hints.not_before_jitter + skew
    });
    checks.chain(hinted).max().unwrap_or_default()
}

/// The longest duration or period among the settings of callers and servers, but for some keys.
fn longest_of(written: &toml::Table, but: &[&str]) -> Span {
    fn longest(value: &toml::Value, but: &[&str]) -> Option<Span> {
        match value {
            toml::Value::Table(table) => table
                .iter()
                .filter(|(key, _)| !but.contains(&key.as_str()))
                .filter_map(|it| longest(it.1, but))
                .max(),
            toml::Value::String(text) => {
                text.parse().or_else(|_| Rate::split(text).map(|it| it.1)).ok()
            }
            _ => None,
        }
    }
    ["controller", "source", "queue"]
        .iter()
        .filter_map(|key| longest(written.get(*key)?, but))
        .max()
        .unwrap_or_default()
}

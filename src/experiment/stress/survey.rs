//! Runs with no fault, which tell when a design has settled and when a fault meets its work.

use super::load::{TOGETHER, busy, ends_on_ticks, finest, herds, is_at_work};
use super::targets::{Aim, Work, owner};
use super::timers::slowest_to_settle;
use super::unsteady::{falls_behind, mostly_fails, mostly_fails_after, storms};
use crate::experiment::Runner;
use crate::metrics::MetricId;
use crate::metrics::MetricKind::{self, Failed, Fallbacks, Succeeded};
use crate::results::{Shard, ShownReplication, VariantResults};
use crate::scenario::{
    BASELINE, Controller, Curve, Document, Error, Plan, Schedule, Setting, Variant,
};
use crate::time::{Span, Time};

/// So many attempts show what is usual, even if many of them fail.
const ATTEMPTS_BEFORE: f64 = 1000.0;
/// A slow controller beside a fast one must not make every run huge.
const MOST_ATTEMPTS_BEFORE: f64 = 200_000.0;
pub(super) const LEAST_BEFORE: Span = Span::secs(10);
/// Caches, autoscalers and adaptive paces get up to this long to settle.
const MOST_SETTLING: Span = Span::secs(600);
/// A run of more intervals than this has too few steps in each to show a round.
const COARSE_AFTER: u64 = 40;
const MOST_DOUBLINGS: u32 = 12;
/// A line that grows slowly shows only in a run so many times as long as the time before a fault.
const LATER: u64 = 8;

pub(super) struct Survey<'a> {
    pub(super) runner: &'a Runner<'a>,
    /// The design without its events, and its results.
    pub(super) document: &'a Document,
    pub(super) quiet: &'a Variant,
    pub(super) whole: &'a VariantResults,
    /// The design with them.
    pub(super) written: &'a Plan,
    pub(super) aim: &'a Aim,
    /// The time of the fault, if that is settled.
    pub(super) at: Option<Span>,
}

/// The time up to a fault, which strikes at `start`.
pub(super) struct Opening {
    pub(super) warmup: Span,
    pub(super) start: Span,
    /// Long enough to show what is usual.
    pub(super) watch: Span,
    /// A run of that time.
    pub(super) found: VariantResults,
    pub(super) ticks: Vec<Span>,
    pub(super) other_herds: Vec<Span>,
    pub(super) is_failing: bool,
}

impl Survey<'_> {
    pub(super) fn opening(&self, longest: Span) -> Result<Opening, Error> {
        let goes_on =
            |own: &&Controller| own.schedule.tick_rate(1) > 0.0 || own.schedule.is_stream();
        let storms = storms(self.whole);
        let mut own = match self.end().is_none() && !storms && self.awaited().iter().any(goes_on) {
            true => self.once_settled(longest)?,
            false => self.within_the_run()?,
        };
        let fails = |it: &Controller| mostly_fails(&owner(it), &own.found, self.whole);
        own.is_failing |= storms
            || self.quiet.plan.controllers.iter().any(|it| fails(it))
            || mostly_fails_after(own.start, self.whole);
        own.other_herds.retain(|_| self.at.is_none() && !own.is_failing);
        Ok(own)
    }

    /// For work that goes on for as long as a run does.
    fn once_settled(&self, longest: Span) -> Result<Opening, Error> {
        let (plan, awaited, interval) = (&self.quiet.plan, self.awaited(), self.interval());
        let boots = awaited.iter().map(|own| booted(plan, own));
        let settled = boots.max().unwrap_or_default().max(plan.warmup);
        let mut watch = before(plan, &awaited).max(interval);
        for _ in (0..MOST_DOUBLINGS).filter(|_| !interval.is_zero()) {
            let found = self.probe(settled + watch, settled + watch.times(2), None)?;
            if shows_usual(plan, &awaited, &found, watch) {
                break;
            }
            watch = watch.times(2);
        }
        let slowest =
            if self.autoscales() { MOST_SETTLING } else { slowest_to_settle(self.quiet) + watch };
        let settling = self
            .first_event()
            .unwrap_or(plan.duration.scaled(0.25))
            .min(slowest)
            .min(MOST_SETTLING);
        let steady = self.at.unwrap_or((settled + watch).max(settling).ceil_to(Span::SECOND));
        let own = (steady - watch.min(steady)).min(steady.scaled(0.5)).floor_to(Span::SECOND);
        // What is usual for fetchers must reach back to a publication.
        let own = if self.only_fetchers_attempt() { Span::ZERO } else { own };
        let warmup = if settled < steady { own.max(settled) } else { own };
        let found = self.probe(warmup, steady + interval, None)?;
        let later = |times| self.probe(warmup, (steady + interval).times(times), None).ok();
        let is_level = plan.controllers.iter().all(|own| own.schedule.curve().is_none());
        // An autoscaler's sawtooth looks the same for a while, but does not go on growing.
        let is_failing = is_level
            && later(LATER).is_some_and(|first| {
                falls_behind(&found, &first)
                    && (!self.autoscales()
                        || later(LATER * LATER).is_none_or(|last| falls_behind(&first, &last)))
            });
        // A few slow callers make the run so long that its steps hide their rounds.
        let is_coarse = !interval.is_zero() && steady > interval.times(COARSE_AFTER);
        let step = finest(interval.scaled(0.005), steady + interval);
        let round =
            is_coarse.then(|| self.probe(steady, steady + interval, Some(step))).transpose()?;
        let mut herds = self.herds(round.as_ref().unwrap_or(&found), steady, |_| true)?.into_iter();
        let herd = herds.next();
        let start = self.at.or(herd).unwrap_or(steady);
        let every =
            self.aimed().filter_map(|own| own.schedule.interval()).max().unwrap_or(interval);
        let ticks =
            herd.map(|herd| ends_on_ticks(herd - start, every, longest)).unwrap_or_default();
        Ok(Opening { warmup, start, watch, found, ticks, other_herds: herds.collect(), is_failing })
    }

    /// For a log, a batch or a single call.
    fn within_the_run(&self) -> Result<Opening, Error> {
        let (plan, aim) = (&self.quiet.plan, self.aim);
        let (warmup, found) = (plan.warmup, self.probe(plan.warmup, plan.duration, None)?);
        let heads: Vec<_> = aim.work.iter().flat_map(|it| it.heads.clone()).collect();
        let (first, last) =
            busy(&found, &aim.callers).or(busy(&found, &heads)).unwrap_or((warmup, warmup));
        let start = self
            .at
            .or(self.first_event().filter(|at| !aim.is_alone || (first..=last).contains(at)))
            .unwrap_or((first + (last - first).scaled(1.0 / 3.0)).ceil_to(Span::SECOND));
        let mut other_herds = self.herds(&found, start, |own| own.schedule.interval().is_some())?;
        // A later one would leave too little of a log to judge it.
        other_herds.retain(|it| start + TOGETHER < *it && it.times(2) < start + plan.duration);
        let watch = before(plan, &self.awaited()).max(self.interval());
        Ok(Opening {
            warmup,
            start,
            watch,
            found,
            ticks: Vec::new(),
            other_herds,
            is_failing: false,
        })
    }

    fn probe(
        &self,
        warmup: Span,
        duration: Span,
        step: Option<Span>,
    ) -> Result<VariantResults, Error> {
        let times = [("warmup", Some(warmup)), ("duration", Some(duration)), ("resolution", step)];
        let times = times.into_iter().filter_map(|(key, time)| Some((key, time?.to_string())));
        let values = times.chain([("replications", "1".into())]);
        let values = values.map(|(path, value)| Setting::new("stress", path, value));
        let variant = self.document.with(BASELINE, &Vec::from_iter(values))?;
        Ok(self
            .runner
            .run(&[variant], Some(ShownReplication::Number(1)), Shard::WHOLE)?
            .swap_remove(0))
    }

    fn herds(
        &self,
        found: &VariantResults,
        from: Span,
        counts: fn(&&Controller) -> bool,
    ) -> Result<Vec<Span>, Error> {
        let heads: Vec<_> = self.aimed().filter(counts).map(owner).collect();
        herds(found, from, (&heads, &self.aim.callers), |from, until, step| {
            self.probe(from, until, Some(step))
        })
    }

    /// Those that a publication brings with some delay.
    pub(super) fn herds_after(&self, publication: Span, within: Span) -> Result<Vec<Span>, Error> {
        let until = self.end().map_or(publication + within, |end| end.min(publication + within));
        let mut all = self.herds(&self.probe(publication, until, None)?, publication, |_| true)?;
        all.retain(|it| *it > publication + TOGETHER);
        Ok(all)
    }

    /// The next that brings a herd. For fetchers the third, since only one in the later half of the time before it
    /// shows what is usual.
    pub(super) fn publication(
        &self,
        opening: &Opening,
        is_near: impl Fn(&Span) -> bool,
    ) -> Option<Span> {
        let next = |from| {
            self.aim
                .publication(&self.quiet.plan, from)
                .filter(|it| self.end().is_none_or(|end| *it < end))
        };
        let first = next(opening.start)
            .filter(|it| self.at.is_none() && !opening.is_failing && *it > opening.start)?;
        let later = |time: &Span| {
            next(*time + Span(1)).filter(|it| self.only_fetchers_attempt() && is_near(it))
        };
        std::iter::successors(Some(first), later).take(3).last()
    }

    pub(super) fn only_fetches(&self) -> bool {
        self.aimed().all(|own| matches!(own.schedule, Schedule::Triggered))
    }

    /// Open streams make no attempts.
    fn only_fetchers_attempt(&self) -> bool {
        let is_fetcher = |own: &Controller| matches!(own.schedule, Schedule::Triggered);
        self.aimed().any(is_fetcher)
            && self.aimed().all(|own| is_fetcher(own) || own.schedule.is_stream())
    }

    pub(super) fn time_for_fetches(&self, start: Span) -> Span {
        let plan = &self.quiet.plan;
        let fetchers: f64 = self
            .aimed()
            .filter(|own| !own.schedule.is_stream())
            .map(|own| f64::from(plan.fleets[own.fleet].size))
            .sum();
        let next =
            self.aim.publication(plan, start + Span(1)).filter(|_| self.only_fetchers_attempt());
        next.map_or(Span::ZERO, |next| {
            // The last herd needs time to end.
            (next - start).scaled((ATTEMPTS_BEFORE / 2.0 / fetchers).ceil() + 0.5)
        })
    }

    pub(super) fn is_idle(&self, work: &Work, Opening { start, found, .. }: &Opening) -> bool {
        let (plan, own) = (&self.quiet.plan, &self.quiet.plan.controllers[work.controller]);
        // A batch that is not done by the scenario's end may still be at work later.
        let left = found.estimate(&owner(own).metric(MetricKind::JobsLeft));
        let outlasts = *start >= plan.duration && left.is_some_and(|it| it.mean > 0.0);
        match own.schedule.curve() {
            Some(curve) => curve.has_run_dry(Time::ZERO + *start),
            None => work.passes(plan) && !is_at_work(self.whole, &work.heads, *start) && !outlasts,
        }
    }

    pub(super) fn missed(&self, opening: &Opening) -> Vec<Work> {
        let is_missed = |work: &&Work| {
            self.quiet.plan.controllers[work.controller].schedule.curve().is_some()
                || self.at.is_none() && self.is_idle(work, opening)
        };
        let has_neighbours = self.awaited().len() > 1;
        self.aim.work.iter().filter(|it| has_neighbours && is_missed(it)).cloned().collect()
    }

    /// When it is busier than at `start`, if no time was asked for.
    pub(super) fn peak_of_curve(&self, start: Span) -> Option<Span> {
        let run = (self.quiet.plan.warmup + LEAST_BEFORE, self.quiet.plan.duration);
        let peak = self.aimed().find_map(|own| own.schedule.curve()?.busier_than(start, run));
        peak.filter(|_| self.at.is_none() && self.awaited().len() == 1)
    }

    /// Where a replayed log ends.
    pub(super) fn end(&self) -> Option<Span> {
        let Plan { controllers, duration, .. } = &self.quiet.plan;
        controllers
            .iter()
            .any(|own| matches!(own.schedule, Schedule::Replay { .. }))
            .then_some(*duration)
    }

    pub(super) fn interval(&self) -> Span {
        self.awaited().iter().filter_map(|own| own.schedule.interval()).max().unwrap_or_default()
    }

    pub(super) fn autoscales(&self) -> bool {
        let Plan { sources, queues, .. } = &self.quiet.plan;
        sources.iter().any(|own| own.autoscale.is_some())
            || queues.iter().any(|own| own.autoscale.is_some())
    }

    fn first_event(&self) -> Option<Span> {
        self.written
            .events
            .iter()
            .map(|event| event.at)
            .filter(|at| *at > self.quiet.plan.warmup)
            .min()
    }

    fn aimed(&self) -> impl Iterator<Item = &Controller> {
        self.aim.work.iter().map(|it| &*self.quiet.plan.controllers[it.controller])
    }

    /// The controllers that must have settled before the fault.
    fn awaited(&self) -> Vec<&Controller> {
        match self.aim.is_alone {
            true => self.aimed().collect(),
            false => self.quiet.plan.controllers.iter().map(|own| &**own).collect(),
        }
    }
}

pub(super) fn counts_requests(metric: &MetricId) -> bool {
    matches!(metric.kind, MetricKind::Requests | MetricKind::Messages)
        && metric.owner == metric.owner.entity()
}

pub(super) fn requests(found: &VariantResults) -> f64 {
    let own = found.metrics.iter().filter(|it| counts_requests(it));
    own.filter_map(|it| Some(found.estimate(it)?.mean)).sum()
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
    let has_enough = |own: &Controller| {
        let size = plan.fleets[own.fleet].size;
        let planned = own.schedule.tick_rate(size) * length.as_secs();
        let metric = |kind| mean(&owner(own).metric(kind));
        let ended: f64 = [Succeeded, Failed, Fallbacks].into_iter().filter_map(metric).sum();
        own.schedule.interval().is_none()
            || own.while_down.is_some()
            || ended >= (planned / 2.0).min(ATTEMPTS_BEFORE.max(2.0 * f64::from(size)))
    };
    requests(found) > MOST_ATTEMPTS_BEFORE / 2.0 || controllers.iter().copied().all(has_enough)
}

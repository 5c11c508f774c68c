//! When a fault strikes a design, and how long the design is then watched.

use super::survey::{LEAST_BEFORE, Survey, requests};
use super::targets::Work;
use super::timers::{latest_harm, limits, patience, times_to_shed};
use crate::pacing::Policy;
use crate::scenario::{Error, Schedule};
use crate::time::Span;

/// The most that a run spends on looking for late harm.
const MOST_REQUESTS_AFTER: f64 = 300_000.0;

pub(super) struct Timing {
    pub(super) warmup: Span,
    pub(super) at: Span,
    /// What needs a fault of its own: work that is not going on then, and curves that waited for others.
    pub(super) missed: Vec<Work>,
    /// None of the work that it is aimed at goes on then.
    pub(super) meets_nothing: bool,
    /// When the herds and publications come that it misses, if a run can afford to get there.
    pub(super) other_herds: Vec<Span>,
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
    /// So does a herd that sleeps between its cycles, as it drifts apart.
    pub(super) creeps_back: bool,
    /// By then budgets and breakers have shed what they can; and whether some take longer than a run can afford.
    pub(super) shed_by: Span,
    pub(super) sheds_later: bool,
    /// With no fault.
    pub(super) requests_per_s: f64,
    /// How long a design that seems back is still watched, and whether late harm could take longer.
    pub(super) vigil: Span,
    pub(super) is_vigil_short: bool,
    /// Work that a quota or a penalty refuses can use up the next one too, so a debt is paid off in waves.
    pub(super) has_quota: bool,
    /// The longest that a restarted instance waits before its first attempt. Zero for other faults.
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
    /// No fault lasts longer than `longest`. After it, instances start again across `start_spread`.
    pub(super) fn of(
        survey: &Survey<'_>,
        longest: Span,
        start_spread: Span,
    ) -> Result<Self, Error> {
        let (plan, aim, opening) = (&survey.quiet.plan, survey.aim, survey.opening(longest)?);
        let (start, end, patience) = (opening.start, survey.end(), patience(survey.quiet));
        let requests_per_s =
            requests(&opening.found) / opening.found.measured_length_s().unwrap_or(1.0);
        let affordable = Span::from_secs(MOST_REQUESTS_AFTER / requests_per_s);
        let watch = opening.watch.max(survey.interval().times(2));
        // Startups and ticks add up most at the end of the spread.
        let harm = latest_harm(plan).max(start_spread);
        let is_too_late = |harm: Span| harm > affordable.max(watch);
        let late = if is_too_late(harm) { affordable } else { harm };
        let is_near = |time: &Span| *time - start <= affordable;
        let publication = survey.publication(&opening, is_near);
        let mut other_herds = opening.other_herds.clone();
        if let Some(time) = publication.filter(is_near) {
            let reach = watch.max(patience.times(2).min(affordable));
            other_herds.extend(survey.herds_after(time, reach)?.into_iter().chain([time]));
        }
        let shed = times_to_shed(plan, &opening.found).into_iter().map(|it| it.times(2));
        let (sheds, sheds_later): (Vec<_>, Vec<_>) = shed.partition(|it| !is_too_late(*it));
        let is_idle = |work| survey.is_idle(work, &opening);
        let calls = || plan.callers().map(|own| own.call);
        Ok(Self {
            warmup: opening.warmup,
            at: start,
            missed: survey.missed(&opening),
            meets_nothing: aim.work.iter().all(is_idle)
                || survey.only_fetches() && publication.is_some(),
            other_herds,
            busier_at: survey.peak_of_curve(start).or(publication.filter(|time| !is_near(time))),
            end,
            is_failing: opening.is_failing,
            never_gives_up: plan.queues.is_empty()
                && calls().all(|it| it.timeout.or(it.deadline).is_none() && it.backup.is_none()),
            retries_without_end: calls().any(|it| it.retry.is_endless()),
            creeps_back: survey.autoscales()
                || plan.controllers.iter().any(|it| matches!(it.schedule, Schedule::Sleep { .. }))
                || calls().any(|it| it.throttle.is_some() || it.pace.is_some_and(|it| it.adapts())),
            shed_by: sheds.into_iter().max().unwrap_or_default(),
            sheds_later: !sheds_later.is_empty(),
            requests_per_s,
            // Harm that is due within the usual watch shows there.
            vigil: if late.times(2) > watch { late + watch } else { watch },
            is_vigil_short: is_too_late(harm) && end.is_none(),
            has_quota: !is_too_late(latest_harm(plan))
                && limits(plan).any(|it| {
                    it.longest_hold().times(2) > watch
                        || it.admits_in_steps() && it.longest_hold() >= LEAST_BEFORE
                }),
            start_spread,
            fetches: survey.time_for_fetches(start),
            watch,
            patience,
            calls: calls().map(|it| Policy::clone(it)).collect(),
            ticks: opening.ticks,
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

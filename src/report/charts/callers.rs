//! A controller or an onward call over time: its cycles, breakers, staleness and peaks.

use super::shown::{Sample, Subject};
use super::timeline::{COARSE, FINE, TimeSeries, Viewport};
use crate::metrics::{CallerDetail, CallerStep, MetricKind, Unit};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::names::caller_name;
use crate::report::words::{duration, number, share};
use crate::results::ResultSet;

pub(super) type CallerSubject<'a> = Subject<'a, CallerDetail>;

pub(super) fn callers(results: &ResultSet) -> Vec<CallerSubject<'_>> {
    Subject::all(results, |detail| &detail.callers, |caller| caller.owner.clone())
}

impl CallerSubject<'_> {
    pub(super) fn in_words(&self) -> String {
        self.shown.first().map(|shown| caller_name(&shown.part.owner)).unwrap_or_default()
    }
}

impl Sample<'_, CallerDetail> {
    /// The share of its cycles that succeeded, of the whole run.
    pub(super) fn succeeded(&self) -> Option<f64> {
        let metric = |kind| self.variant.shown(&self.part.owner.metric(kind));
        Some(
            metric(MetricKind::Succeeded)?
                / metric(MetricKind::Cycles).filter(|cycles| *cycles > 0.0)?,
        )
    }
}

pub(super) fn figures(results: &ResultSet, viewport: Viewport) -> Vec<Figure> {
    let callers = callers(results);
    let charts = [jobs, cycles, pool, pace, breakers, stale, peaks];
    charts.iter().flat_map(|chart| callers.iter().filter_map(|it| chart(it, viewport))).collect()
}

fn ever(caller: &CallerSubject, test: impl Fn(&CallerStep) -> bool) -> bool {
    caller.any(|part| part.steps.iter().any(&test))
}

/// A batch as it is worked off, or buffers as they fill and drain.
fn jobs(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let is_batch = caller.any(|part| part.keeps_failed_jobs.is_some());
    let panel = |shown: &Sample<CallerDetail>| {
        let time = TimeSeries::new(shown.detail, &shown.part.steps, viewport, FINE);
        let left = time.most(|step| step.jobs_left.unwrap_or(0) as f64);
        let metric = |kind| shown.variant.shown(&shown.part.owner.metric(kind));
        let failed = metric(MetricKind::Failed).unwrap_or(0.0);
        let note = match (metric(MetricKind::Finished), metric(MetricKind::JobsLeft)) {
            (Some(finished), _) if shown.part.keeps_failed_jobs == Some(false) && failed > 0.0 => {
                format!("ended in {}, {} failed", duration(finished), number(failed))
            }
            (Some(finished), _) => format!("done in {}", duration(finished)),
            (None, Some(left)) if is_batch => format!("{} left", number(left)),
            (None, Some(_)) => {
                format!("{} dropped", number(metric(MetricKind::Dropped).unwrap_or(0.0)))
            }
            (None, None) => "no buffer".into(),
        };
        let y = Axis::new(
            if is_batch { "Jobs" } else { "Ticks, waiting or running" },
            Unit::Count,
            Extent::FromZero,
        );
        Panel { note, ..time.panel(y, vec![time.line(&left).ink(shown.ink)]) }
    };
    let title = format!(
        "{} ({})",
        if is_batch { "Jobs left" } else { "Work in the buffers" },
        caller.in_words()
    );
    ever(caller, |step| step.jobs_left > Some(0)).then(|| caller.overlaid("jobs", title, panel))
}

fn cycles(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let panel = |shown: &Sample<CallerDetail>| {
        let time = TimeSeries::new(shown.detail, &shown.part.steps, viewport, COARSE);
        let all = time.rate(|step| step.cycles);
        let part = |count: fn(&CallerStep) -> u64| {
            let counts = time.rate(count).into_iter().zip(&all);
            counts.map(|(count, all)| if *all > 0.0 { count / all } else { 0.0 }).collect()
        };
        let unfinished = |it: &CallerStep| {
            [it.succeeded, it.failed, it.fallbacks].into_iter().fold(it.cycles, u64::saturating_sub)
        };
        let marks = time.stack(vec![
            (part(|step| step.succeeded), Ink::Usual, "succeeded"),
            (part(|step| step.fallbacks), Ink::Warning, "fell back"),
            (part(|step| step.failed), Ink::Bad, "failed"),
            (part(unfinished), Ink::Soft, "still running at the end, or restarted"),
        ]);
        let note = shown.succeeded().map(|it| format!("{} succeeded by the end", share(it)));
        let y = Axis::new("Share of cycles", Unit::Share, Extent::FromZero);
        Panel { note: note.unwrap_or_default(), ..time.panel(y, marks) }
    };
    let title = format!("How cycles ended ({})", caller.in_words());
    let figure =
        || caller.panels("cycles", title, panel).noting("by when they began; blank where none did");
    ever(caller, |step| step.failed > 0 || step.fallbacks > 0).then(figure)
}

fn pool(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let y = || Axis::new("Slots", Unit::Ratio, Extent::FromZero);
    allowance(caller, viewport, ("pool", "Size of the pool"), y, |step| step.pool_size)
}

fn pace(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let y = || Axis::new("Slots a second", Unit::Ratio, Extent::FromZero);
    allowance(caller, viewport, ("pace", "Rate of the pace"), y, |step| step.pace_rate)
}

/// What a caller allows itself, if that ever moves.
fn allowance(
    caller: &CallerSubject,
    viewport: Viewport,
    (stem, title): (&str, &str),
    y: fn() -> Axis,
    level: fn(&CallerStep) -> Option<f64>,
) -> Option<Figure> {
    let panel = |shown: &Sample<CallerDetail>| {
        let time = TimeSeries::new(shown.detail, &shown.part.steps, viewport, FINE);
        let last = time.columns.iter().filter_map(|it| Some((it.to, level(it.steps.last()?)?)));
        let points: Vec<_> = last.collect();
        let note = if points.is_empty() { format!("no {stem}") } else { String::new() };
        Panel { note, ..time.panel(y(), vec![Form::Line(points).ink(shown.ink)]) }
    };
    let moves =
        caller.any(|part| part.steps.windows(2).any(|pair| level(&pair[0]) != level(&pair[1])));
    let title = format!("{title} ({})", caller.in_words());
    moves.then(|| caller.overlaid(stem, title, panel).noting("the mean over those who call"))
}

fn breakers(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let tripped = |step: &CallerStep| step.breakers_open.saturating_add(step.breakers_half_open);
    let panel = |shown: &Sample<CallerDetail>| {
        let time = TimeSeries::new(shown.detail, &shown.part.steps, viewport, FINE);
        let all = shown.part.breakers;
        let part = |count: &dyn Fn(&CallerStep) -> u64| {
            time.at_most(tripped, |it| count(it) as f64 / all as f64)
        };
        let marks = time.stack(vec![
            (part(&|step| step.breakers_open), Ink::Bad, "open"),
            (part(&|step| step.breakers_half_open), Ink::Warning, "half-open"),
            (part(&|step| all.saturating_sub(tripped(step))), Ink::Usual, "closed"),
        ]);
        let note = if all == 0 { "no breaker".into() } else { String::new() };
        Panel {
            note,
            ..time.panel(Axis::new("Share of breakers", Unit::Share, Extent::FromZero), marks)
        }
    };
    let title = format!("Circuit breakers ({})", caller.in_words());
    ever(caller, |step| tripped(step) > 0).then(|| caller.panels("breakers", title, panel))
}

fn stale(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let panel = |shown: &Sample<CallerDetail>| {
        let steps = if shown.part.goes_stale { shown.part.steps.as_slice() } else { &[] };
        let time = TimeSeries::new(shown.detail, steps, viewport, FINE);
        let parts = time.most(|step| step.stale as f64 / shown.part.size as f64);
        let seen = time.columns.iter().flat_map(|column| column.steps);
        let note = match seen.clone().count() as f64 * shown.part.size as f64 {
            0.0 => "not measured".into(),
            all => format!("mean {}", share(seen.map(|step| step.stale as f64).sum::<f64>() / all)),
        };
        let marks = vec![time.line(&parts).ink(shown.ink)];
        Panel {
            note,
            ..time.panel(Axis::new("Share of instances", Unit::Share, Extent::FromZero), marks)
        }
    };
    let state =
        if caller.any(|part| part.is_stream) { "disconnected" } else { "without fresh data" };
    let age = caller.shown.first()?.part.stale_after_s;
    let note = match age.filter(|_| !caller.any(|part| part.stale_after_s != age)) {
        Some(age) => format!("fresh: newer than {}", duration(age)),
        None if caller.any(|part| part.is_stream) => String::new(),
        None => "fresh: newer than each variant's stale_after".to_owned(),
    };
    let title = format!("Share of the fleet {state} ({})", caller.in_words());
    let happens =
        caller.any(|part| part.goes_stale && part.steps.iter().any(|step| step.stale > 0));
    happens.then(|| caller.overlaid("stale", title, panel).noting(note))
}

/// Is the herd dissolving?
fn peaks(caller: &CallerSubject, viewport: Viewport) -> Option<Figure> {
    let first = caller.shown.first()?;
    let interval = first.part.interval_s?;
    let target: &str = first.variant.topology.target_of(&first.part.owner)?.name();
    // An interval's peak is exact only if the interval is a whole number of steps.
    let fits = |shown: &Sample<CallerDetail>| {
        let steps = interval / shown.detail.step_s;
        steps > 0.5
            && (steps - steps.round()).abs() < 1e-6
            && shown.detail.sources.iter().any(|it| it.name == *target)
    };
    let panel = |shown: &Sample<CallerDetail>| {
        let source = shown.detail.sources.iter().find(|source| source.name == *target);
        let steps = source.map_or(&[][..], |source| &source.steps);
        let time = TimeSeries::of_width(shown.detail, steps, viewport, interval);
        // Part of an interval may miss its herd, which would then seem to have dissolved.
        let peaks = time.columns.iter().zip(time.most(|step| step.peak_rps as f64));
        let whole = peaks.filter(|(column, _)| column.to - column.from > 0.999 * interval);
        let points: Vec<_> = whole.map(|(it, peak)| ((it.from + it.to) / 2.0, peak)).collect();
        let dots = points.iter().filter(|_| points.len() <= 30).map(|point| Form::Dot(*point));
        let marks =
            [Form::Line(points.clone())].into_iter().chain(dots).map(|it| it.ink(shown.ink));
        time.panel(
            Axis::new("Requests in the busiest second", Unit::Count, Extent::Elastic),
            marks.collect(),
        )
    };
    let title = format!("Peak load on {target} in each {} interval", duration(interval));
    let says_something =
        interval >= 2.0 && (3.0..=2000.0).contains(&(viewport.length() / interval));
    (says_something && first.part.size > 1 && caller.shown.iter().all(fits))
        .then(|| caller.overlaid("peaks", title, panel))
}

//! A queue over time: backlog and wait by priority, and its consumers.

use super::shown::{Sample, Subject};
use super::timeline::{COARSE, FINE, TimeSeries, Viewport};
use crate::metrics::{QueueDetail, QueueStep, Unit};
use crate::report::figure::{Axis, Extent, Figure, Ink};
use crate::results::ResultSet;

type QueueSubject<'a> = Subject<'a, QueueDetail>;

pub(super) fn figures(results: &ResultSet, viewport: Viewport) -> Vec<Figure> {
    let queues = Subject::all(
        results,
        |detail| &detail.queues,
        |queue| crate::metrics::Owner::Queue(queue.name.as_str().into(), None),
    );
    let charts = [backlog, wait, consumers];
    charts.iter().flat_map(|chart| queues.iter().map(|queue| chart(queue, viewport))).collect()
}

/// A line for each priority through the most of a value, in the same ink in every panel.
fn by_priority(
    queue: &QueueSubject,
    stem: &str,
    title: &str,
    y: &Axis,
    viewport: Viewport,
    value: fn(&QueueStep) -> f64,
) -> Figure {
    let all = queue.shown.iter().flat_map(|shown| &shown.part.priorities);
    let mut levels: Vec<i32> = all.map(|level| level.priority).collect();
    levels.sort_by(|a, b| b.cmp(a));
    levels.dedup();
    let by = if levels.len() > 1 { ", by priority" } else { "" };
    queue.panels(stem, format!("{title} {}{by}", queue.name), |shown| {
        let timeline = |steps| TimeSeries::new(shown.detail, steps, viewport, COARSE);
        let lines = shown.part.priorities.iter().map(|level| {
            let time = timeline(&level.steps);
            let line = time.line(&time.most(value));
            match levels.iter().position(|it| *it == level.priority).filter(|_| levels.len() > 1) {
                Some(place) => line.keyed(Ink::nth(place), format!("priority {}", level.priority)),
                None => line.ink(shown.ink),
            }
        });
        timeline(&[]).panel(y.clone(), lines.collect())
    })
}

fn backlog(queue: &QueueSubject, viewport: Viewport) -> Figure {
    let y = Axis::new("Messages waiting", Unit::Count, Extent::Elastic);
    by_priority(queue, "queue-backlog", "Backlog of", &y, viewport, |step| step.peak_backlog as f64)
        .noting("the most in each step")
}

fn wait(queue: &QueueSubject, viewport: Viewport) -> Figure {
    let y = Axis::new("Longest wait", Unit::Seconds, Extent::Elastic);
    // A starved message never gets a wait, only an age.
    let longest =
        |it: &QueueStep| it.wait_max_s.unwrap_or(f64::NAN).max(it.oldest_s.unwrap_or(f64::NAN));
    by_priority(queue, "queue-wait", "Waiting in", &y, viewport, longest)
        .noting("of the messages delivered in each step or still waiting at its end")
}

fn consumers(queue: &QueueSubject, viewport: Viewport) -> Figure {
    let panel = |shown: &Sample<QueueDetail>| {
        let levels = &shown.part.priorities;
        let step = |(at, all): (usize, &u64)| {
            let steps = levels.iter().filter_map(|level| level.steps.get(at));
            let busy: f64 = steps.clone().map(|step| step.consumers_busy as f64).sum();
            Some((steps.clone().next()?.time_s, (*all as f64, busy)))
        };
        let steps: Vec<_> = shown.part.consumers.iter().enumerate().filter_map(step).collect();
        let time = TimeSeries::new(shown.detail, &steps, viewport, FINE);
        let mean_busy = |it: &[(f64, (f64, f64))]| {
            it.iter().map(|(_, (_, busy))| busy).sum::<f64>() / it.len() as f64
        };
        let busy = time.columns.iter().map(|column| mean_busy(column.steps)).collect();
        let mut marks = time.stack(vec![(busy, Ink::Usual, "at work")]);
        marks.push(time.line(&time.most(|(_, (all, _))| *all)).keyed(Ink::Text, "running"));
        time.panel(Axis::new("Consumers", Unit::Count, Extent::FromZero), marks)
    };
    queue.panels("consumers", format!("Consumers of {}", queue.name), panel)
}

//! A time series cut to the view and gathered into columns wide enough to see.

use crate::metrics::{CallerStep, Detail, QueueStep, SourceStep, Unit};
use crate::report::figure::{Axis, Extent, Form, Ink, Mark, Panel, Point};
use crate::report::words::duration;
use crate::time::Span;

/// The stretch of time in view, in seconds.
#[derive(Clone, Copy)]
pub(super) struct Viewport {
    pub(super) from: f64,
    pub(super) to: f64,
    /// Whether it leaves out the rest of the run because nothing happens there.
    pub(super) ends_early: bool,
    /// With any more in a panel, one that holds a spike could fall between two pixels.
    pub(super) most_columns: f64,
}

impl Viewport {
    pub(super) fn length(self) -> f64 {
        self.to - self.from
    }
}

/// In a shorter view, the busiest second would blur all that there is to see.
pub(super) const SHORT_S: f64 = 10.0;
/// For maxima, which lose nothing in a narrow column.
pub(super) const FINE: f64 = 400.0;
/// For means, which are noisy in a narrow one.
pub(super) const COARSE: f64 = 200.0;
/// An event that repeats more often in the view would shade all of it.
const MOST_REPEATS: f64 = 120.0;

/// The end of the last step in which anything happened.
pub(super) fn last_change(detail: &Detail) -> f64 {
    fn last<S: TimeStep>(steps: &[S], happens: fn(&S, &S) -> bool) -> Option<f64> {
        Some(steps.windows(2).rfind(|it| happens(&it[0], &it[1]))?[1].time_s())
    }
    let sources = detail.sources.iter().map(|source| {
        last(&source.steps, |before, it| {
            it.requests > 0
                || it.peak_concurrency > 0
                || it.peak_backlog > 0
                || it.peak_long_polls > Some(0)
                || it.nodes != before.nodes
        })
    });
    let callers = detail.callers.iter().map(|caller| {
        last(&caller.steps, |before, it| {
            it.cycles > 0 || it.jobs_left > Some(0) || it.stale != before.stale
        })
    });
    let queues = detail.queues.iter().flat_map(|queue| &queue.priorities).map(|level| {
        last(&level.steps, |before, it| {
            it.peak_backlog > 0
                || it.deliveries > 0
                || it.consumers_busy > 0
                || it.consumers != before.consumers
        })
    });
    let events = detail.events.iter().map(|event| match event.every_s {
        Some(_) => Some(detail.duration_s),
        None => Some(event.at_s + event.lasts_s.unwrap_or(0.0)),
    });
    let times = sources.chain(callers).chain(queues).chain(events).flatten();
    times.fold(detail.warmup_s, f64::max) + detail.step_s
}

pub(super) trait TimeStep {
    fn time_s(&self) -> f64;
}

macro_rules! steps {
    ($($step:ty),*) => {$(
        impl TimeStep for $step {
            fn time_s(&self) -> f64 {
                self.time_s
            }
        }
    )*};
}
steps!(SourceStep, CallerStep, QueueStep);

impl<T> TimeStep for (f64, T) {
    fn time_s(&self) -> f64 {
        self.0
    }
}

pub(super) struct Column<'a, S> {
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) steps: &'a [S],
}

pub(super) struct TimeSeries<'a, S> {
    detail: &'a Detail,
    viewport: Viewport,
    pub(super) width_s: f64,
    pub(super) columns: Vec<Column<'a, S>>,
}

/// A value for each column, its ink, and its key in the legend.
pub(super) type StackLayer<'a> = (Vec<f64>, Ink, &'a str);

impl<'a, S: TimeStep> TimeSeries<'a, S> {
    /// In at most about so many columns, each a whole number of steps.
    pub(super) fn new(detail: &'a Detail, steps: &'a [S], viewport: Viewport, most: f64) -> Self {
        let round = Span::from_secs(viewport.length() / most.min(viewport.most_columns))
            .next_round()
            .as_secs();
        let width_s = ((round / detail.step_s - 1e-9).ceil().max(1.0) * detail.step_s).max(round);
        Self::of_width(detail, steps, viewport, width_s)
    }

    pub(super) fn of_width(
        detail: &'a Detail,
        steps: &'a [S],
        viewport: Viewport,
        width_s: f64,
    ) -> Self {
        let place = |step: &S| (step.time_s() / width_s + 1e-6).floor();
        let mut chunks = steps.chunk_by(|a, b| place(a) == place(b)).peekable();
        let mut columns = Vec::new();
        while let Some(steps) = chunks.next() {
            let from = steps[0].time_s().max(detail.warmup_s);
            let to = chunks.peek().map_or(detail.duration_s, |next| next[0].time_s());
            if from < to && from < viewport.to && to > viewport.from {
                columns.push(Column { from, to, steps });
            }
        }
        Self { detail, viewport, width_s, columns }
    }

    /// Not a number in a column where no step has a value.
    pub(super) fn most(&self, value: impl Fn(&S) -> f64) -> Vec<f64> {
        self.columns.iter().map(|it| it.steps.iter().map(&value).fold(f64::NAN, f64::max)).collect()
    }

    pub(super) fn least(&self, value: impl Fn(&S) -> f64) -> Vec<f64> {
        self.most(|step| -value(step)).into_iter().map(|value| -value).collect()
    }

    /// A second.
    pub(super) fn rate(&self, count: impl Fn(&S) -> u64) -> Vec<f64> {
        self.flow(|step| count(step) as f64)
    }

    /// The same, of an amount.
    pub(super) fn flow(&self, amount: impl Fn(&S) -> f64) -> Vec<f64> {
        let sum = |column: &Column<S>| column.steps.iter().map(&amount).sum::<f64>();
        self.columns.iter().map(|column| sum(column) / (column.to - column.from)).collect()
    }

    /// The step of each column in which a value is highest, so that its parts add up.
    pub(super) fn at_most(&self, value: impl Fn(&S) -> u64, part: impl Fn(&S) -> f64) -> Vec<f64> {
        let top = |column: &Column<'a, S>| column.steps.iter().max_by_key(|step| value(step));
        self.columns.iter().map(|column| top(column).map_or(0.0, &part)).collect()
    }

    pub(super) fn line(&self, values: &[f64]) -> Form {
        Form::Line(self.corners(values))
    }

    fn corners(&self, values: &[f64]) -> Vec<Point> {
        let level = |(column, y): (&Column<S>, &f64)| [(column.from, *y), (column.to, *y)];
        self.columns.iter().zip(values).flat_map(level).collect()
    }

    /// Each layer on the one before. Those that are zero throughout are left out.
    pub(super) fn stack(&self, layers: Vec<StackLayer>) -> Vec<Mark> {
        let mut floor = vec![0.0; self.columns.len()];
        let area = |(values, ink, key): StackLayer| {
            let mut edges = Vec::new();
            for ((column, low), value) in self.columns.iter().zip(&mut floor).zip(values) {
                edges.extend([column.from, column.to].map(|x| (x, *low, *low + value)));
                *low += value;
            }
            Form::Area(edges).keyed(ink, key)
        };
        layers.into_iter().filter(|layer| highest(&layer.0) > 0.0).map(area).collect()
    }

    /// A line for each layer, the highest at the back. It is left out where it stays at zero.
    pub(super) fn lines(&self, mut layers: Vec<StackLayer>) -> Vec<Mark> {
        layers.retain(|layer| highest(&layer.0) > 0.0);
        layers.sort_by(|a, b| highest(&b.0).total_cmp(&highest(&a.0)));
        let line = |(values, ink, key): StackLayer| {
            let points = self.corners(&values);
            let point = |at: usize| {
                let shows = points.iter().skip(at.saturating_sub(1)).take(3).any(|it| it.1 > 0.0);
                (points[at].0, if shows { points[at].1 } else { f64::NAN })
            };
            Form::Line((0..points.len()).map(point).collect()).keyed(ink, key)
        };
        layers.into_iter().map(line).collect()
    }

    /// The marks over time, in front of the events.
    pub(super) fn panel(&self, y: Axis, marks: Vec<Mark>) -> Panel {
        let title = if self.viewport.ends_early {
            "Time (nothing happens in the rest of the run)"
        } else {
            "Time"
        };
        let x =
            Axis::new(title, Unit::Seconds, Extent::Between(self.viewport.from, self.viewport.to));
        Panel::new(x, y, self.events().into_iter().chain(marks).collect())
    }

    /// At each multiple of a period, unless they are too many to tell apart.
    pub(super) fn moments(&self, every: f64, key: &str) -> Vec<Mark> {
        let (first, end) = (
            (self.viewport.from / every).ceil().max(1.0),
            self.viewport.to.min(self.detail.duration_s),
        );
        if self.viewport.length() / every > MOST_REPEATS / 4.0 {
            let key = format!("{key} every {}: too often to mark", duration(every));
            return vec![Form::Moment(f64::NAN).keyed(Ink::Soft, key)];
        }
        let times = (0..MOST_REPEATS as u32).map(|nth| (first + f64::from(nth)) * every);
        times.take_while(|at| *at < end).map(|at| Form::Moment(at).keyed(Ink::Soft, key)).collect()
    }

    fn events(&self) -> Vec<Mark> {
        let (start, end) = (self.viewport.from, self.viewport.to.min(self.detail.duration_s));
        let mut marks = Vec::new();
        for (place, event) in self.detail.events.iter().enumerate() {
            let key = match event.name.contains(&event.kind) {
                true => event.name.clone(),
                false => format!("{} ({})", event.name, event.kind),
            };
            let every = event.every_s.filter(|every| *every > 0.0).unwrap_or(f64::MAX);
            if (end - start) / every > MOST_REPEATS {
                let key = format!("{key}, every {}: too often to shade", duration(every));
                marks.push(Form::Stretch(f64::NAN, f64::NAN).keyed(Ink::Event(place), key));
                continue;
            }
            // A restart, a publication or a change without an end is a moment, not a fault that goes on.
            let goes_on =
                !["restart", "scale", "change", "publish", "flush"].contains(&event.kind.as_str());
            let lasts = event.lasts_s.or(goes_on.then_some(f64::INFINITY));
            // All moments look alike, so the time tells them apart.
            let moment = match event.every_s {
                Some(_) => format!("{key} begins"),
                None => format!("{key} at {}", duration(event.at_s)),
            };
            let first = ((start - event.at_s) / every).floor().max(0.0);
            let times = (0..MOST_REPEATS as u32 + 2)
                .map(|nth| event.at_s + (first + f64::from(nth)) * every);
            for at in times.take_while(|at| *at < end) {
                marks.extend(match lasts.filter(|lasts| *lasts > 0.0) {
                    Some(lasts) => (at + lasts > start).then(|| {
                        Form::Stretch(at, (at + lasts).min(end)).keyed(Ink::Event(place), &key)
                    }),
                    None => (at >= start).then(|| Form::Moment(at).keyed(Ink::Soft, &moment)),
                });
            }
        }
        marks
    }
}

pub(super) fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

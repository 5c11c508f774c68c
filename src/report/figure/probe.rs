//! The values behind a panel, for a page to give on hover.

use serde::Serialize;

use super::plot::Plot;
use super::{Extent, Form, Ink, Mark, Panel, Point};
use crate::report::words::{self, NOTHING, plain};

#[derive(Serialize)]
pub(crate) struct Probe {
    /// Left, top, right and bottom, in pixels.
    frame: [f64; 4],
    title: String,
    /// The time at its left and right, if that is its x.
    time_s: Option<[f64; 2]>,
    series: Vec<Series>,
}

#[derive(Serialize)]
struct Series {
    key: String,
    /// From each pixel on, rising: its x and its y in words.
    points: Vec<(i32, String, String)>,
}

impl Probe {
    /// None for bars, which have their values beside them.
    pub(super) fn of(plot: &Plot<'_>, panel: &Panel) -> Option<Self> {
        let point = |(x, y): Point| {
            let value = if y.is_nan() { NOTHING.into() } else { words::value(panel.y.unit, y) };
            Some((plot.at((x, 0.0))?.0.round() as i32, words::value(panel.x.unit, x), value))
        };
        let series = |Mark { form, key, ink }: &Mark| {
            let values: Vec<Point> = match form {
                Form::Area(edges) if !key.is_empty() => {
                    edges.iter().map(|(x, low, high)| (*x, high - low)).collect()
                }
                Form::Line(points) if *ink != Ink::Grid => points.clone(),
                Form::Dot(at) | Form::Ring(at) if !panel.x.is_time() => vec![*at],
                _ => return None,
            };
            let mut points: Vec<_> = values.into_iter().filter_map(point).collect();
            // Of a step's two corners, the later holds from there on.
            points.reverse();
            points.dedup_by_key(|point| point.0);
            points.reverse();
            Some(Series { key: plain(if key.is_empty() { &panel.y.title } else { key }), points })
                .filter(|own| !own.points.is_empty())
        };
        let frame = plot.frame;
        let probe = Self {
            frame: [frame.left, frame.top, frame.right, frame.bottom],
            title: plain(&panel.title),
            time_s: match panel.x.extent {
                Extent::Between(from, to) if panel.x.is_time() => Some([from, to]),
                _ => None,
            },
            series: panel.marks.iter().filter_map(series).collect(),
        };
        (!matches!(panel.y.extent, Extent::Ticked(..)) && !probe.series.is_empty()).then_some(probe)
    }
}

//! Shapes in pixels: what a figure is laid out into, and all that the two painters know.

use plotters_backend::BackendColor;

use super::font::Font;
use super::{Ink, Point};
use crate::report::Theme;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Frame {
    pub(super) left: f64,
    pub(super) top: f64,
    pub(super) right: f64,
    pub(super) bottom: f64,
}

impl Frame {
    pub(super) fn between((x0, y0): Point, (x1, y1): Point) -> Self {
        Self { left: x0.min(x1), top: y0.min(y1), right: x0.max(x1), bottom: y0.max(y1) }
    }

    pub(super) fn around((x, y): Point, width: f64, height: f64) -> Self {
        Self::between((x - width / 2.0, y - height / 2.0), (x + width / 2.0, y + height / 2.0))
    }

    pub(super) fn width(self) -> f64 {
        self.right - self.left
    }

    pub(super) fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub(super) fn centre(self) -> Point {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    pub(super) fn grown(self, by: f64) -> Self {
        Self::around(self.centre(), self.width() + 2.0 * by, self.height() + 2.0 * by)
    }

    pub(super) fn meets(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    pub(super) fn holds(self, other: Self) -> bool {
        self.left <= other.left
            && other.right <= self.right
            && self.top <= other.top
            && other.bottom <= self.bottom
    }

    /// In whole pixels, and at least one each way.
    pub(super) fn corners(self) -> [(i32, i32); 2] {
        let (from, to) = (pixel((self.left, self.top)), pixel((self.right, self.bottom)));
        [from, (to.0.max(from.0 + 1), to.1.max(from.1 + 1))]
    }
}

pub(super) fn pixel((x, y): Point) -> (i32, i32) {
    (x.round() as i32, y.round() as i32)
}

/// Which part of a text is at its point. Across its line it is always centred.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
    /// The middle, reading upward.
    Upward,
}

#[derive(Clone, Debug)]
pub(super) enum Primitive {
    Block(Frame),
    /// Rising x, each with the y of two edges.
    Band(Vec<(f64, f64, f64)>),
    /// With its width.
    Stroke(Vec<Point>, f64),
    /// With its radius.
    Disc(Point, f64),
    Text(String, Point, Font, Anchor),
}

#[derive(Default)]
pub(crate) struct Canvas {
    pub(super) size: (u32, u32),
    pub(super) theme: Theme,
    pub(super) shapes: Vec<(Primitive, BackendColor)>,
    /// The labels that found no room.
    pub(super) unlabelled: usize,
    /// Only for a page that gives values on hover.
    #[cfg(feature = "page")]
    pub(in crate::report) probes: Option<Vec<super::probe::Probe>>,
}

impl Canvas {
    pub(super) fn new(size: (u32, u32), theme: Theme) -> Self {
        Self { size, theme, ..Self::default() }
    }

    pub(super) fn add(&mut self, shape: Primitive, ink: Ink) {
        self.shapes.push((shape, ink.colour(self.theme)));
    }

    pub(super) fn text(&mut self, text: &str, at: Point, font: Font, anchor: Anchor, ink: Ink) {
        if !text.is_empty() {
            self.add(Primitive::Text(text.to_owned(), at, font, anchor), ink);
        }
    }

    /// A level or upright line, on whole pixels so that it is sharp.
    pub(super) fn rule(&mut self, from: Point, to: Point, width: f64, ink: Ink) {
        self.add(
            Primitive::Block(Frame::between(from, to).grown(width.round().max(1.0) / 2.0)),
            ink,
        );
    }

    pub(super) fn dashes(&mut self, from: Point, to: Point, width: f64, ink: Ink) {
        self.broken_rule((from, to), 7.0 * width, width, ink);
    }

    pub(super) fn dots(&mut self, from: Point, to: Point, width: f64, ink: Ink) {
        self.broken_rule((from, to), 2.6 * width, width, ink);
    }

    fn broken_rule(&mut self, (from, to): (Point, Point), period: f64, width: f64, ink: Ink) {
        let length = (to.0 - from.0).abs() + (to.1 - from.1).abs();
        let count = (length / period).round().max(2.0);
        let along = |dashes: f64| {
            let part = dashes / (count - 0.5);
            (from.0 + (to.0 - from.0) * part, from.1 + (to.1 - from.1) * part)
        };
        for dash in (0..count as u32).map(f64::from) {
            self.rule(along(dash), along(dash + 0.5), width, ink);
        }
    }
}

//! Shapes as SVG.

use std::convert::Infallible;

use maud::html;
use plotters_backend::text_anchor::{HPos, Pos, VPos};
use plotters_backend::{
    BackendColor, BackendStyle, BackendTextStyle, DrawingBackend, FontFamily, FontStyle,
    FontTransform,
};
use plotters_svg::SVGBackend;

use super::Point;
use super::canvas::{Anchor, Canvas, Primitive, pixel};
use super::font::Font;
use crate::report::words::plain;

/// Where the reader lacks DejaVu, Verdana has nearly the same widths.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters divides an SVG's font size by this.
const SIZE_PER_EM: f64 = 1.24;

pub(in crate::report) fn paint(canvas: &Canvas, title: &str) -> String {
    let mut text = String::new();
    let mut svg = SVGBackend::with_string(&mut text, canvas.size);
    for (shape, colour) in &canvas.shapes {
        // Writing to a string cannot fail.
        _ = match shape {
            Primitive::Block(frame) => {
                let [from, to] = frame.corners();
                svg.draw_rect(from, to, colour, true)
            }
            Primitive::Band(edges) => {
                let there = edges.iter().map(|&(x, y, _)| (x, y));
                let back = edges.iter().rev().map(|&(x, _, y)| (x, y));
                svg.fill_polygon(corners(there.chain(back)), colour)
            }
            Primitive::Stroke(points, width) => {
                let style = Pen(*colour, width.round().max(1.0) as u32);
                svg.draw_path(corners(points.iter().copied()), &style)
            }
            Primitive::Disc(at, radius) => {
                svg.draw_circle(pixel(*at), radius.round() as u32, colour, true)
            }
            Primitive::Text(text, at, font, anchor) => {
                svg.draw_text(text, &Lettering(*colour, *font, *anchor), pixel(*at))
            }
        };
    }
    drop(svg);
    // plotters has no way to name the picture for screen readers or to round the joints of lines.
    let title = html! { title { (plain(title)) } }.into_string();
    let rest = format!(r#" role="img" stroke-linejoin="round" stroke-linecap="round">{title}"#);
    text.replacen('>', &rest, 1)
}

/// With its width.
struct Pen(BackendColor, u32);

impl BackendStyle for Pen {
    fn color(&self) -> BackendColor {
        self.0
    }

    fn stroke_width(&self) -> u32 {
        self.1
    }
}

struct Lettering(BackendColor, Font, Anchor);

impl BackendTextStyle for Lettering {
    type FontError = Infallible;

    fn color(&self) -> BackendColor {
        self.0
    }

    fn family(&self) -> FontFamily<'_> {
        FontFamily::Name(FAMILY)
    }

    fn size(&self) -> f64 {
        (self.1.em * 4.0).round() / 4.0 * SIZE_PER_EM
    }

    fn style(&self) -> FontStyle {
        if self.1.bold { FontStyle::Bold } else { FontStyle::Normal }
    }

    fn transform(&self) -> FontTransform {
        if self.2 == Anchor::Upward { FontTransform::Rotate270 } else { FontTransform::None }
    }

    fn anchor(&self) -> Pos {
        let side = match self.2 {
            Anchor::Start => HPos::Left,
            Anchor::Middle | Anchor::Upward => HPos::Center,
            Anchor::End => HPos::Right,
        };
        Pos::new(side, VPos::Center)
    }

    fn layout_box(&self, text: &str) -> Result<((i32, i32), (i32, i32)), Infallible> {
        Ok(((0, 0), pixel((self.1.width(text), self.1.em))))
    }

    /// Pixel by pixel, which an SVG leaves to its reader.
    fn draw<E, Put: FnMut(i32, i32, BackendColor) -> Result<(), E>>(
        &self,
        _: &str,
        _: (i32, i32),
        _: Put,
    ) -> Result<Result<(), E>, Infallible> {
        Ok(Ok(()))
    }
}

/// Without the points along level runs, which are most of a quiet series.
fn corners(points: impl Iterator<Item = Point>) -> Vec<(i32, i32)> {
    let mut kept: Vec<(i32, i32)> = Vec::new();
    for point in points.map(pixel) {
        match kept.as_mut_slice() {
            [.., a, b]
                if *b == point
                    || (a.1 == b.1 && b.1 == point.1 && (a.0 < b.0) == (b.0 < point.0)) =>
            {
                *b = point;
            }
            _ => kept.push(point),
        }
    }
    kept
}

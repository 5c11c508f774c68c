//! Shapes as SVG.

use maud::html;
use plotters::prelude::{DrawingBackend, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, FontTransform};

use super::Point;
use super::canvas::{Anchor, Canvas, Shape, pixel};
use crate::report::words::plain;

/// plotters divides an SVG's font size by this.
const SIZE_PER_EM: f64 = 1.24;

pub(super) fn paint(canvas: &Canvas, title: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut svg = SVGBackend::with_string(&mut text, canvas.size);
    for (shape, colour) in &canvas.shapes {
        let painted = match shape {
            Shape::Block(frame) => {
                let [from, to] = frame.corners();
                svg.draw_rect(from, to, colour, true)
            }
            Shape::Band(edges) => {
                let there = edges.iter().map(|&(x, y, _)| (x, y));
                let back = edges.iter().rev().map(|&(x, _, y)| (x, y));
                svg.fill_polygon(corners(there.chain(back)), colour)
            }
            Shape::Stroke(points, width) => {
                let style = colour.stroke_width(width.round().max(1.0) as u32);
                svg.draw_path(corners(points.iter().copied()), &style)
            }
            Shape::Disc(at, radius) => {
                svg.draw_circle(pixel(*at), radius.round() as u32, colour, true)
            }
            Shape::Text(text, at, font, anchor) => {
                let (side, turn) = match anchor {
                    Anchor::Start => (HPos::Left, FontTransform::None),
                    Anchor::Middle => (HPos::Center, FontTransform::None),
                    Anchor::End => (HPos::Right, FontTransform::None),
                    Anchor::Upward => (HPos::Center, FontTransform::Rotate270),
                };
                let font = font.sized((font.em * 4.0).round() / 4.0 * SIZE_PER_EM).transform(turn);
                svg.draw_text(
                    text,
                    &font.color(colour).pos(Pos::new(side, VPos::Center)),
                    pixel(*at),
                )
            }
        };
        painted.map_err(|error| error.to_string())?;
    }
    drop(svg);
    // plotters has no way to name the picture for screen readers or to round the joints of lines.
    let title = html! { title { (plain(title)) } }.into_string();
    let rest = format!(r#" role="img" stroke-linejoin="round" stroke-linecap="round">{title}"#);
    Ok(text.replacen('>', &rest, 1))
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

//! Boxes in layers, with arrows from each layer to later ones.

use super::canvas::{Anchor, Canvas, Frame, Primitive};
use super::font::Font;
use super::{Ink, Point};

/// The sizes of type that are tried, in ems of the page.
const SIZES: [f64; 10] = [1.25, 1.12, 1.0, 0.9, 0.8, 0.72, 0.65, 0.58, 0.52, 0.46];
/// In ems of a box.
const WIDEST: f64 = 17.0;
const PADDING: f64 = 0.45;

/// Its arrows make no loop.
#[derive(Clone, Debug)]
pub(in crate::report) struct Diagram {
    pub(in crate::report) parts: Vec<Part>,
    pub(in crate::report) arrows: Vec<Arrow>,
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Part {
    pub(in crate::report) title: String,
    /// The most telling first.
    pub(in crate::report) facts: Vec<String>,
    pub(in crate::report) ink: Ink,
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Arrow {
    pub(in crate::report) from: usize,
    pub(in crate::report) to: usize,
    pub(in crate::report) label: String,
}

/// A part, or the gap through which an arrow passes a layer.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Part(usize),
    Passage(usize),
}

/// One way to divide the page.
#[derive(Clone, Copy)]
struct Grid {
    font: Font,
    /// Whether the layers go down the page, and not across it.
    is_downward: bool,
    /// Of a box.
    width: f64,
    most_lines: usize,
}

impl Diagram {
    /// Each part lies just beyond the last of its callers, and near them.
    fn layers(&self) -> Vec<Vec<Slot>> {
        let mut depths = vec![0; self.parts.len()];
        for _ in &self.parts {
            self.arrows.iter().for_each(|it| {
                depths[it.to] = depths[it.to].max(depths[it.from] + 1).min(self.parts.len())
            });
        }
        let mut layers = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        depths.iter().enumerate().for_each(|(part, depth)| layers[*depth].push(Slot::Part(part)));
        for (at, arrow) in self.arrows.iter().enumerate() {
            (depths[arrow.from] + 1..depths[arrow.to])
                .for_each(|depth| layers[depth].push(Slot::Passage(at)));
        }
        for depth in 1..layers.len() {
            let before = layers[depth - 1].clone();
            let middle = |slot: &Slot| {
                let own = self
                    .arrows
                    .iter()
                    .enumerate()
                    .filter(|(at, it)| [Slot::Passage(*at), Slot::Part(it.to)].contains(slot));
                let places = own.filter_map(|(at, it)| {
                    before
                        .iter()
                        .position(|own| [Slot::Passage(at), Slot::Part(it.from)].contains(own))
                });
                let (sum, count) =
                    places.fold((0, 0), |(sum, count), place| (sum + place, count + 1));
                100 * sum / count.max(1)
            };
            layers[depth].sort_by_cached_key(middle);
        }
        layers
    }

    /// For each layer: in the largest type in which every fact fits, or else in that which holds most.
    fn grids(&self, layers: &[Vec<Slot>], free: Frame, em: f64) -> Vec<Grid> {
        let (deep, broadest) =
            (layers.len() as f64, layers.iter().map(|own| breadth(own)).fold(1.0, f64::max));
        let has_labels = self.arrows.iter().any(|it| !it.label.is_empty());
        let grid = |font: Font, is_downward: bool, layer: &[Slot]| {
            let gap = font.em
                * if is_downward {
                    1.1
                } else if has_labels {
                    5.5
                } else {
                    2.5
                };
            let (width, height) = match is_downward {
                true => {
                    (free.width() / broadest - 0.6 * font.em, (free.height() + gap) / deep - gap)
                }
                false => (
                    (free.width() + gap) / deep - gap,
                    free.height() / breadth(layer).max(1.0) - 0.3 * font.em,
                ),
            };
            let most_lines = ((height - 2.0 * PADDING * font.em) / font.line()).max(0.0) as usize;
            Grid {
                font,
                is_downward,
                width: width.min(if most_lines < 5 { 4.0 } else { 1.0 } * WIDEST * font.em),
                most_lines,
            }
        };
        let lacking = |(grid, layer): (&Grid, &Vec<Slot>)| {
            let own = self.parts_of(layer).map(|part| {
                let is_narrow = grid.width
                    < (grid.font.bold().width(&part.title) + 1.5 * grid.font.em)
                        .clamp(9.0 * grid.font.em, 12.0 * grid.font.em);
                grid.lines(part).len().saturating_sub(grid.most_lines)
                    + if is_narrow || grid.most_lines == 0 { 100 } else { 0 }
            });
            own.sum::<usize>()
        };
        let all = SIZES.into_iter().flat_map(|size| {
            [false, true].map(|is_downward| {
                layers
                    .iter()
                    .map(|layer| grid(Font::near(size * em), is_downward, layer))
                    .collect::<Vec<_>>()
            })
        });
        all.min_by_key(|grids| grids.iter().zip(layers).map(lacking).sum::<usize>())
            .unwrap_or_default()
    }

    fn parts_of(&self, layer: &[Slot]) -> impl Iterator<Item = &Part> {
        layer.iter().filter_map(|slot| {
            if let Slot::Part(part) = slot { Some(&self.parts[*part]) } else { None }
        })
    }

    pub(super) fn lay_out(&self, canvas: &mut Canvas, free: Frame, em: f64) {
        let layers = self.layers();
        let grids = self.grids(&layers, free, em);
        let Some(&grid) = grids.first() else { return };
        // Each layer's boxes are as large as its largest needs: along the arrows, and across them.
        let turned = |(x, y): Point| if grid.is_downward { (y, x) } else { (x, y) };
        let largest = |(own, layer): (&Grid, &Vec<Slot>)| {
            let sizes = self.parts_of(layer).map(|part| own.size(part));
            turned(sizes.fold((0.0, 0.0), |most, size| (size.0.max(most.0), size.1.max(most.1))))
        };
        let (sizes, (length, room)): (Vec<Point>, _) = (
            grids.iter().zip(&layers).map(largest).collect(),
            turned((free.width(), free.height())),
        );
        let (filled, gaps) =
            (sizes.iter().map(|size| size.0).sum::<f64>(), layers.len() as f64 - 1.0);
        let gap = ((length - filled) / gaps.max(1.0)).min(12.0 * grid.font.em);
        let (mut frames, mut along) = (Vec::new(), -(filled + gaps * gap) / 2.0);
        for ((layer, (thickness, extent)), own_grid) in layers.iter().zip(sizes).zip(&grids) {
            let each = (room / breadth(layer)).min(extent + 2.0 * grid.font.em);
            let mut across = -each * breadth(layer) / 2.0;
            for slot in layer {
                let (own, (x, y)) = (each * breadth(&[*slot]), free.centre());
                let (right, down) = turned((along + thickness / 2.0, across + own / 2.0));
                let (width, height) = match *slot {
                    Slot::Part(part) => {
                        (turned((thickness, extent)).0, own_grid.size(&self.parts[part]).1)
                    }
                    Slot::Passage(_) => turned((thickness, 0.0)),
                };
                frames.push((
                    *slot,
                    Frame::around((x + right, y + down), width, height),
                    *own_grid,
                ));
                across += own;
            }
            along += thickness + gap;
        }
        let mut labels = Vec::new();
        for (at, arrow) in self.arrows.iter().enumerate() {
            let own = [Slot::Part(arrow.from), Slot::Passage(at), Slot::Part(arrow.to)];
            let way = frames
                .iter()
                .filter(|(slot, ..)| own.contains(slot))
                .flat_map(|(_, frame, _)| grid.doors(*frame));
            if let [_, way @ .., _] = &way.collect::<Vec<_>>()[..] {
                // Where many cross, colour tells whose each is.
                let ink = if self.arrows.len() > self.parts.len() + 2 {
                    Ink::Variant(arrow.from)
                } else {
                    Ink::Soft
                };
                labels.extend(
                    grid.arrow(canvas, way, (ink, !arrow.label.is_empty()))
                        .map(|end| (end, &arrow.label)),
                );
            }
        }
        labels.into_iter().for_each(|(end, label)| grid.label(canvas, end, label, gap));
        for (slot, frame, grid) in frames {
            if let Slot::Part(part) = slot {
                grid.part(canvas, &self.parts[part], frame);
            }
        }
    }
}

/// In boxes.
fn breadth(layer: &[Slot]) -> f64 {
    layer.iter().map(|slot| if let Slot::Part(_) = slot { 1.0 } else { 0.2 }).sum()
}

impl Grid {
    fn room(self) -> f64 {
        self.width - 1.4 * self.font.em
    }

    /// Where a box is low, facts share a line, and the first of them that of the title.
    fn lines(self, part: &Part) -> Vec<String> {
        let is_wide = self.most_lines <= part.facts.len();
        let mut lines = vec![String::new()];
        for fact in &part.facts {
            let taken = if lines.len() == 1 {
                self.font.bold().width(&part.title) + self.font.em
            } else {
                0.0
            };
            let joined = |line: &String| {
                if line.is_empty() { fact.clone() } else { format!("{line} · {fact}") }
            };
            match lines
                .last_mut()
                .filter(|line| is_wide && taken + self.font.width(&joined(line)) <= self.room())
            {
                Some(line) => *line = joined(line),
                None => lines.extend(self.font.wrap(fact, self.room(), 3)),
            }
        }
        lines
    }

    /// The width and the height that a part's box needs.
    fn size(self, part: &Part) -> Point {
        let (lines, font) = (self.lines(part), self.font);
        let width = |(nth, line): (usize, &String)| {
            font.width(line) + if nth == 0 { font.bold().width(&part.title) + font.em } else { 0.0 }
        };
        let widest = lines.iter().enumerate().map(width).fold(0.0, f64::max);
        let height =
            lines.len().min(self.most_lines.max(1)) as f64 * font.line() + 2.0 * PADDING * font.em;
        ((widest + 1.6 * font.em).min(self.width), height)
    }

    /// Where arrows come in, and where they leave.
    fn doors(self, frame: Frame) -> [Point; 2] {
        let (x, y) = frame.centre();
        if self.is_downward {
            [(x, frame.top), (x, frame.bottom)]
        } else {
            [(frame.left, y), (frame.right, y)]
        }
    }

    /// Gives where its head is.
    fn arrow(
        self,
        canvas: &mut Canvas,
        way: &[Point],
        (ink, is_labelled): (Ink, bool),
    ) -> Option<Point> {
        let (em, (dx, dy)) = (self.font.em, if self.is_downward { (0.0, 1.0) } else { (1.0, 0.0) });
        let curve = |ends: &[Point]| {
            let ((x0, y0), (x1, y1)) = (ends[0], ends[1]);
            (0..=24).map(move |step| {
                // It turns early, and runs straight beside its label.
                let along = f64::from(step) / 24.0;
                let early = (along / if is_labelled { 0.45 } else { 0.85 }).min(1.0);
                let across = early * early * (3.0 - 2.0 * early);
                (
                    x0 + (x1 - x0) * (dx * along + dy * across),
                    y0 + (y1 - y0) * (dy * along + dx * across),
                )
            })
        };
        canvas.add(
            Primitive::Stroke(way.windows(2).flat_map(curve).collect(), (em / 11.0).max(1.5)),
            ink,
        );
        let (x, y) = *way.last()?;
        let barb = |side: f64| {
            (x - 0.45 * em * dx + side * 0.28 * em * dy, y - 0.45 * em * dy + side * 0.28 * em * dx)
        };
        canvas
            .add(Primitive::Stroke(vec![barb(1.0), (x, y), barb(-1.0)], (em / 9.0).max(1.5)), ink);
        Some((x, y))
    }

    fn label(self, canvas: &mut Canvas, (x, y): Point, label: &str, gap: f64) {
        let font = Font::near(0.82 * self.font.em);
        let (at, anchor, room) = match self.is_downward {
            true => ((x + 0.6 * font.em, y - 0.65 * font.em), Anchor::Start, self.width / 2.0),
            false => ((x - 0.7 * font.em, y - 0.75 * font.em), Anchor::End, gap - font.em),
        };
        canvas.text(&font.fit(label, room), at, font, anchor, Ink::Text);
    }

    fn part(self, canvas: &mut Canvas, part: &Part, frame: Frame) {
        let (font, bold) = (self.font, self.font.bold());
        canvas.add(Primitive::Block(frame), Ink::Shade);
        canvas
            .add(Primitive::Block(Frame { right: frame.left + 0.28 * font.em, ..frame }), part.ink);
        let (mut lines, left) = (self.lines(part), frame.left + 0.8 * font.em);
        if lines.len() > self.most_lines.max(1) {
            lines.truncate(self.most_lines.max(1));
            lines.last_mut().into_iter().for_each(|last| *last += " …");
        }
        let (title, y) = (bold.fit(&part.title, self.room()), |nth: usize| {
            frame.top + PADDING * font.em + (nth as f64 + 0.5) * font.line()
        });
        canvas.text(&title, (left, y(0)), bold, Anchor::Start, Ink::Text);
        for (nth, line) in lines.iter().enumerate() {
            let indent = if nth == 0 { bold.width(&title) + 0.8 * font.em } else { 0.0 };
            canvas.text(
                &font.fit(line, self.room() - indent + 0.4 * font.em),
                (left + indent, y(nth)),
                font,
                Anchor::Start,
                Ink::Text,
            );
        }
    }
}

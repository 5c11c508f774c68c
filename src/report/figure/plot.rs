//! One panel: its grid lines, tick labels and marks.

use super::canvas::{Anchor, Canvas, Frame, Primitive};
use super::font::Font;
use super::scale::AxisScale;
use super::{Axis, Extent, Form, Ink, Mark, Point};
use crate::metrics::Unit;

pub(super) struct Plot<'a> {
    pub(super) frame: Frame,
    pub(super) x: &'a AxisScale<'a>,
    pub(super) y: &'a AxisScale<'a>,
    /// Lines and dots are sized by it too.
    pub(super) font: Font,
}

/// A mark in miniature, for the legend.
pub(super) fn swatch(canvas: &mut Canvas, mark: &Mark, frame: Frame, font: Font) {
    let form = match mark.form {
        Form::Line(_) => Form::Line(vec![(0.0, 0.5), (1.0, 0.5)]),
        Form::Dot(_) => Form::Dot((0.5, 0.5)),
        Form::Ring(_) => Form::Ring((0.5, 0.5)),
        Form::Wedge(_) => Form::Wedge((0.5, 0.0)),
        Form::Level(_) => Form::Level(0.5),
        Form::Moment(_) => Form::Moment(0.5),
        _ => Form::Stretch(0.0, 1.0),
    };
    let axis = Axis::new("", Unit::Ratio, Extent::Between(0.0, 1.0));
    let scale = &AxisScale::new(&axis, Vec::new());
    Plot { frame, x: scale, y: scale, font }.marks(canvas, &[form.ink(mark.ink)]);
}

impl Plot<'_> {
    /// `y_room` is the width for the labels of y, if this panel has them.
    pub(super) fn axes(&self, canvas: &mut Canvas, has_x_labels: bool, y_room: Option<f64>) {
        let (frame, font) = (self.frame, self.font);
        let hair = font.em / 18.0;
        let is_named = matches!(self.y.axis.extent, Extent::Ticked(..));
        let spacing = if is_named { 1.05 } else { 1.5 } * font.em;
        for (place, label) in self.y.ticks(|_| spacing / frame.height()) {
            let y = frame.bottom - place * frame.height();
            if !is_named {
                canvas.rule((frame.left, y), (frame.right, y), hair, Ink::Grid);
            }
            if let Some(room) = y_room {
                let (at, ink) =
                    ((frame.left - 0.6 * font.em, y), if is_named { Ink::Text } else { Ink::Soft });
                canvas.text(&font.fit(&label, room), at, font, Anchor::End, ink);
            }
        }
        let room = match &self.x.axis.extent {
            Extent::Ticked(.., ticks) => frame.width() / ticks.len().min(8) as f64 - 1.5 * font.em,
            _ => f64::MAX,
        };
        let fit = |label: &str| font.fit(label, room.max(4.0 * font.em));
        for (place, label) in
            self.x.ticks(|it| (font.width(&fit(it)) + 1.4 * font.em) / frame.width())
        {
            let x = frame.left + place * frame.width();
            if is_named {
                canvas.rule((x, frame.top), (x, frame.bottom), hair, Ink::Grid);
            }
            canvas.rule((x, frame.bottom), (x, frame.bottom + 0.2 * font.em), hair, Ink::Soft);
            if has_x_labels {
                // A label at either end leans inward, clear of the next panel and the page's edge.
                let inset = (font.width(&fit(&label)) / 2.0 - 0.7 * font.em).max(0.0);
                let at =
                    (x.max(frame.left + inset).min(frame.right - inset), frame.bottom + font.em);
                canvas.text(&fit(&label), at, font, Anchor::Middle, Ink::Soft);
            }
        }
        canvas.rule((frame.left, frame.bottom), (frame.right, frame.bottom), hair, Ink::Soft);
    }

    pub(super) fn marks(&self, canvas: &mut Canvas, marks: &[Mark]) {
        let (frame, em) = (self.frame, self.font.em);
        let (mut taken, mut dots) = (Vec::new(), Vec::new());
        for Mark { form, ink, .. } in marks {
            match form {
                Form::Area(edges) => {
                    let edge = |&(x, low, high): &(f64, f64, f64)| {
                        let ((x, low), (_, high)) = (self.at((x, low))?, self.at((x, high))?);
                        Some((x, low, high))
                    };
                    canvas.add(Primitive::Band(edges.iter().filter_map(edge).collect()), *ink);
                }
                Form::Line(points) => {
                    let points: Vec<_> = points.iter().map(|point| self.at(*point)).collect();
                    // A thick line through many points would hide its own detail.
                    let width = em / if points.len() > 100 { 9.0 } else { 6.5 };
                    for run in points.split(Option::is_none).filter(|run| run.len() > 1) {
                        canvas.add(
                            Primitive::Stroke(run.iter().flatten().copied().collect(), width),
                            *ink,
                        );
                    }
                }
                Form::Dot(at) | Form::Ring(at) => {
                    let Some(at) = self.at(*at) else { continue };
                    taken.push(Frame::around(at, 0.7 * em, 0.7 * em));
                    dots.push(at);
                    canvas.add(Primitive::Disc(at, 0.33 * em), *ink);
                    if matches!(form, Form::Ring(_)) {
                        canvas.add(Primitive::Disc(at, 0.21 * em), Ink::Paper);
                    }
                }
                Form::Wedge(at) => {
                    let Some((x, y)) = self.at(*at) else { continue };
                    // Just above its point, where a dot may be.
                    let (base, half) = (y - 0.2 * em, 0.36 * em);
                    taken.push(Frame::around((x, base - half), 2.0 * half, 2.0 * half));
                    let edges = [(-half, 0.0), (0.0, 1.8 * half), (half, 0.0)];
                    let edges = edges.map(|(side, height)| (x + side, base, base - height));
                    canvas.add(Primitive::Band(edges.into()), *ink);
                }
                Form::Cell(from, to, text) => {
                    let Some((from, to)) = self.at(*from).zip(self.at(*to)) else { continue };
                    let cell = Frame::between(from, to);
                    taken.push(cell);
                    canvas.add(Primitive::Block(cell), *ink);
                    if cell.holds(self.around(cell.centre(), text).grown(0.1 * em)) {
                        let ink =
                            if let Ink::Heat(heat) = ink { Ink::OnHeat(*heat) } else { Ink::Paper };
                        canvas.text(text, cell.centre(), self.font, Anchor::Middle, ink);
                    }
                }
                Form::Level(y) => {
                    let Some((_, y)) = self.at((0.0, *y)) else { continue };
                    taken.push(Frame::between((frame.left, y), (frame.right, y)));
                    canvas.dashes((frame.left, y), (frame.right, y), em / 10.0, *ink);
                }
                Form::Moment(x) => {
                    let Some((x, _)) = self.at((*x, 0.0)) else { continue };
                    canvas.dots((x, frame.top), (x, frame.bottom), em / 10.0, *ink);
                }
                Form::Stretch(from, to) => {
                    let Some((from, to)) = self.at((*from, 0.0)).zip(self.at((*to, 0.0))) else {
                        continue;
                    };
                    let right = to.0.max(from.0 + em / 6.0);
                    let shade = Frame::between((from.0, frame.top), (right, frame.bottom));
                    canvas.add(Primitive::Block(shade), *ink);
                    if let Ink::Event(place) = ink {
                        let edge = Frame { bottom: frame.top + em / 6.0, ..shade };
                        canvas.add(Primitive::Block(edge), Ink::EventEdge(*place));
                    }
                }
                Form::Label(..) => {}
            }
        }
        // Last, so that they can keep clear of all the rest.
        for mark in marks {
            if let Form::Label(at, text) = &mark.form {
                self.label(canvas, *at, text, mark.ink, &mut taken, &dots);
            }
        }
    }

    /// In the first free place around its point. Failing that, a dot's label stands further off, at
    /// the end of a line.
    fn label(
        &self,
        canvas: &mut Canvas,
        at: Point,
        text: &str,
        ink: Ink,
        taken: &mut Vec<Frame>,
        dots: &[Point],
    ) {
        let Some((x, y)) = self.at(at) else { return };
        let em = self.font.em;
        let text = self.font.fit(text, (self.frame.width() * 0.3).max(8.0 * em));
        let beside = self.font.width(&text) / 2.0 + 0.55 * em;
        let (near, above) = (beside - 0.8 * em, 0.95 * em);
        let shifts = [
            (beside, 0.0),
            (0.0, -above),
            (near, -above),
            (-near, -above),
            (-beside, 0.0),
            (0.0, above),
            (near, above),
            (-near, above),
        ];
        let places = shifts.map(|(dx, dy)| self.around((x + dx, y + dy), &text));
        // A dot's label that came as near to another dot could be taken for that one's.
        let is_dot = dots.contains(&(x, y));
        let rivals = dots.iter().filter(|dot| is_dot && **dot != (x, y));
        let rivals: Vec<_> = rivals.map(|dot| Frame::around(*dot, 2.0 * em, 1.6 * em)).collect();
        let is_free = |place: &Frame| {
            self.frame.grown(0.3 * em).holds(*place)
                && !taken.iter().chain(&rivals).any(|it| it.meets(*place))
        };
        let further = [2.0, -2.0, 3.2, -3.2, 4.4, -4.4].into_iter().filter(|_| is_dot);
        let further =
            further.flat_map(|up| [1.0, -1.0].map(|side| (side * (beside + em), up * em)));
        let further = further.map(|(dx, up)| (self.around((x + dx, y - up), &text), true));
        let mut places = places.into_iter().map(|place| (place, false)).chain(further);
        if let Some((place, is_far)) = places.find(|(place, _)| is_free(place)) {
            if is_far {
                let end = (x.max(place.left).min(place.right), place.centre().1);
                let part = 0.4 * em / libm::hypot(end.0 - x, end.1 - y);
                let start = (x + part * (end.0 - x), y + part * (end.1 - y));
                canvas.add(Primitive::Stroke(vec![start, end], em / 18.0), Ink::Soft);
            }
            // Lines that run behind it stop short.
            canvas.add(Primitive::Block(place.grown(0.1 * em)), Ink::Paper);
            canvas.text(&text, place.centre(), self.font, Anchor::Middle, ink);
            taken.push(place);
        } else {
            canvas.unlabelled += 1;
        }
    }

    fn around(&self, at: Point, text: &str) -> Frame {
        Frame::around(at, self.font.width(text), self.font.em)
    }

    /// Never outside the panel; none for what is not a number.
    pub(super) fn at(&self, (x, y): Point) -> Option<Point> {
        let (x, y) = (self.x.place(x).clamp(0.0, 1.0), self.y.place(y).clamp(0.0, 1.0));
        let frame = self.frame;
        (x + y)
            .is_finite()
            .then(|| (frame.left + x * frame.width(), frame.bottom - y * frame.height()))
    }
}

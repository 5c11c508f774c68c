//! Dividing the page: title, legend, and a grid of panels with their axes.

use std::mem::discriminant;

use super::canvas::{Anchor, Canvas, Frame, Primitive};
use super::font::Font;
use super::plot::{Plot, swatch};
use super::scale::AxisScale;
use super::{Axis, Extent, Figure, Form, Ink, Mark, Panel, Point};
use crate::report::view::{Size, View};
use crate::report::words::counted;

/// From a key's swatch to its text, in ems.
const LEAD: f64 = 1.9;

pub(in crate::report) fn lay_out(figure: &Figure, view: &View) -> Canvas {
    let size = view.size.pixels();
    let page = Frame::between((0.0, 0.0), (size.0.into(), size.1.into()));
    let em = (page.width() / view.size.ems_across()).min(page.height() / 40.0);
    let mut canvas = Canvas::new(size, view.theme);
    #[cfg(feature = "page")]
    {
        canvas.probes = view.is_interactive.then(Vec::new);
    }
    canvas.add(Primitive::Block(page), Ink::Paper);

    let mut free = page.grown(-1.2 * em);
    let (large, small) = (Font::near(1.35 * em).bold(), Font::near(0.85 * em));
    let notes = figure.notes.iter().filter(|note| !note.is_empty()).cloned().collect::<Vec<_>>();
    for (text, font, ink) in
        [(&figure.heading(), large, Ink::Text), (&notes.join(" · "), small, Ink::Soft)]
    {
        for line in font.wrap(text, free.width(), if view.size == Size::Phone { 4 } else { 2 }) {
            canvas.text(&line, (free.left, free.top + font.em / 2.0), font, Anchor::Start, ink);
            free.top += font.line();
        }
    }
    free.top += 0.3 * em;
    if let Some(diagram) = &figure.diagram {
        diagram.lay_out(&mut canvas, Frame { top: free.top + 0.5 * em, ..free }, em);
        return canvas;
    }
    free.top += legend(&mut canvas, figure, free, Font::near(0.9 * em)) + 0.4 * em;
    let shrink = match figure.panels.len() {
        0..=4 => 0.9,
        5..=12 => 0.78,
        _ => 0.66,
    };
    grid(&mut canvas, figure, free, Font::near(shrink * em), Font::near(0.9 * em));
    if canvas.unlabelled > 0 {
        let (text, font) = (
            format!("no room for {}: see the tables", counted(canvas.unlabelled as f64, "label")),
            Font::near(0.7 * em),
        );
        canvas.text(
            &text,
            (page.right - 1.2 * em, page.bottom - 0.6 * em),
            font,
            Anchor::End,
            Ink::Soft,
        );
    }
    canvas
}

/// Above the panels, so that it covers nothing. Returns its height.
fn legend(canvas: &mut Canvas, figure: &Figure, free: Frame, font: Font) -> f64 {
    let mut entries: Vec<&Mark> = Vec::new();
    for mark in figure.panels.iter().flat_map(|panel| &panel.marks) {
        let is_same = |it: &&Mark| {
            (&it.key, it.ink, discriminant(&it.form))
                == (&mark.key, mark.ink, discriminant(&mark.form))
        };
        if !mark.key.is_empty() && !entries.iter().any(is_same) {
            entries.push(mark);
        }
    }
    entries.sort_by_key(|mark| {
        let (is_area, is_line) =
            (matches!(mark.form, Form::Area(_)), matches!(mark.form, Form::Line(_)));
        (matches!(mark.ink, Ink::Event(_) | Ink::Soft), !is_area, !is_line)
    });
    // Long keys are shortened, and then the type shrinks, until all fit.
    let flow = |(per_row, font): (f64, Font)| {
        let (mut x, mut row, lead) = (0.0, 0, LEAD * font.em);
        let place = |mark: &&Mark| {
            let key = font.fit(&mark.key, free.width() / per_row - lead - font.em);
            let width = lead + font.width(&key) + font.em;
            if x + width > free.width() + 1.0 {
                (x, row) = (0.0, row + 1);
            }
            x += width;
            (key, x - width, row)
        };
        (entries.iter().map(place).collect::<Vec<_>>(), font)
    };
    let rows = |flow: &[(String, f64, usize)]| flow.last().map_or(0, |last| last.2 + 1);
    let (small, room) = (Font::near(0.72 * font.em), 0.2 * free.height());
    let tries =
        [(1.0, font), (2.0, font), (3.0, font), (3.0, small), (4.0, small), (6.0, small)].map(flow);
    let fitting = tries.iter().position(|(flow, font)| rows(flow) as f64 * font.line() <= room);
    let (mut flow, font) = tries[fitting.unwrap_or(tries.len() - 1)].clone();
    let (lead, all) = (LEAD * font.em, flow.len());
    flow.retain(|(.., row)| (*row + 1) as f64 * font.line() <= room.max(font.line()));
    let height = rows(&flow) as f64 * font.line();
    if let Some((_, x, row)) = (flow.len() < all).then(|| flow.pop()).flatten() {
        let at = (free.left + x, free.top + (row as f64 + 0.5) * font.line());
        canvas.text(&format!("and {} more", all - flow.len()), at, font, Anchor::Start, Ink::Soft);
    }
    for (mark, (key, x, row)) in entries.iter().zip(&flow) {
        let (x, y) = (free.left + x, free.top + (*row as f64 + 0.5) * font.line());
        swatch(
            canvas,
            mark,
            Frame::around((x + 0.75 * font.em, y), 1.4 * font.em, 0.8 * font.em),
            font,
        );
        canvas.text(key, (x + lead, y), font, Anchor::Start, Ink::Text);
    }
    height
}

/// A panel's two scales, each over all panels that have the same axis.
pub(super) fn scales<'a>(figure: &Figure, panel: &'a Panel) -> (AxisScale<'a>, AxisScale<'a>) {
    let scale = |axis: fn(&Panel) -> &Axis, value: fn(Point) -> f64| {
        let is_given = matches!(axis(panel).extent, Extent::Between(..) | Extent::Ticked(..));
        let sharing = figure.panels.iter().filter(|other| !is_given && axis(other) == axis(panel));
        let values =
            |it: &Panel| it.marks.iter().flat_map(|mark| mark.form.points()).map(value).collect();
        AxisScale::new(axis(panel), sharing.map(values).collect())
    };
    (scale(|panel| &panel.x, |point| point.0), scale(|panel| &panel.y, |point| point.1))
}

fn columns(panels: usize) -> usize {
    match panels {
        0..=3 => 1,
        4..=8 => 2,
        9..=15 => 3,
        16..=20 => 4,
        _ => 5,
    }
}

/// About how many pixels wide each of so many panels is, if they share their x.
pub(in crate::report) fn panel_width(panels: usize, view: &View) -> f64 {
    0.8 * f64::from(view.size.pixels().0) / columns(panels) as f64
}

fn grid(canvas: &mut Canvas, figure: &Figure, mut free: Frame, font: Font, titles: Font) {
    let panels = &figure.panels;
    let Some(first) = panels.first() else { return };
    let same_x = panels.iter().all(|panel| panel.x == first.x);
    let same_y = panels.iter().all(|panel| panel.y == first.y);
    let shared = scales(figure, first);
    let columns = if same_x { columns(panels.len()) } else { panels.len() };
    let rows = panels.len().div_ceil(columns);
    let scales: Vec<_> = panels
        .iter()
        .map(|it| if same_x && same_y { shared.clone() } else { scales(figure, it) })
        .collect();

    // An axis that all panels share is titled once; any other titles its panel.
    let (x_title, y_title) = (shared.0.title(), shared.1.title());
    let (has_x_title, has_y_title) = (same_x && !x_title.is_empty(), same_y && !y_title.is_empty());
    let edges = free;
    free.left += if has_y_title { 1.3 * titles.line() } else { 0.0 };
    free.bottom -= if has_x_title { 1.1 * titles.line() } else { 0.0 } + 1.1 * font.line();
    let title = |(panel, (x, y)): (&Panel, &(AxisScale, AxisScale))| match (same_x, same_y) {
        (false, _) => x.title(),
        (_, false) => y.title(),
        _ => panel.title.clone(),
    };
    let headings: Vec<String> = panels.iter().zip(&scales).map(title).collect();

    let widest = |(_, y): &(AxisScale, AxisScale)| {
        y.ticks(|_| 0.0).iter().map(|(_, label)| font.width(label)).fold(0.0, f64::max)
    };
    let labels = scales.iter().map(widest).fold(0.0, f64::max).min(free.width() * 0.27);
    free.left += labels + 0.6 * font.em;
    let gutter = if same_y { 1.8 * font.em } else { labels + 2.0 * font.em };
    let width = (free.width() - gutter * (columns - 1) as f64) / columns as f64;
    let bold = font.bold();
    let lines = |(title, panel): (&String, &Panel)| {
        let needed = bold.width(title) + font.width(&panel.note) + 2.2 * font.em;
        let is_bare = title.is_empty() && panel.note.is_empty();
        usize::from(!is_bare) + usize::from(needed > width && columns > 1)
    };
    let heading_lines = headings.iter().zip(panels).map(lines).max().unwrap_or(0);
    let gap = if rows > 4 { 0.45 } else { 0.8 } * font.em;
    let heading = heading_lines as f64 * font.line() + gap + 0.15 * font.em;
    let height = free.height() / rows as f64;

    for (at, (panel, (x, y))) in panels.iter().zip(&scales).enumerate() {
        let left = free.left + (at % columns) as f64 * (width + gutter);
        let top = free.top + (at / columns) as f64 * height;
        let above = Frame::between((left, top + gap), (left + width, top + heading));
        head(canvas, panel, &headings[at], above, font, heading_lines);
        let frame = Frame::between((left, top + heading), (left + width, top + height));
        let mut x = x.clone();
        if x.axis.extent == Extent::Labelled {
            let widths = panel.marks.iter().map(|mark| match &mark.form {
                Form::Label(_, text) => font.width(text),
                _ => 0.0,
            });
            x.label_room = ((widths.fold(0.0, f64::max) + font.em) / width).min(0.7);
        }
        let plot = Plot { frame, x: &x, y, font };
        plot.axes(
            canvas,
            at + columns >= panels.len(),
            (at % columns == 0 || !same_y).then_some(labels),
        );
        plot.marks(canvas, &panel.marks);
        #[cfg(feature = "page")]
        if let Some(probes) = &mut canvas.probes {
            probes.extend(super::probe::Probe::of(&plot, panel));
        }
    }
    if has_x_title {
        let at = (free.centre().0, edges.bottom - titles.em / 2.0);
        canvas.text(&titles.fit(&x_title, free.width()), at, titles, Anchor::Middle, Ink::Text);
    }
    if has_y_title {
        let at = (edges.left + titles.em / 2.0, free.centre().1);
        canvas.text(&titles.fit(&y_title, free.height()), at, titles, Anchor::Upward, Ink::Text);
    }
}

/// A panel's title and note, on one line or two.
fn head(
    canvas: &mut Canvas,
    panel: &Panel,
    title: &str,
    mut free: Frame,
    font: Font,
    lines: usize,
) {
    let y = |line: usize| free.top + (line as f64 + 0.45) * font.line();
    let (first, last) = (y(0), y(lines.saturating_sub(1)));
    if let Some(ink) = panel.ink {
        canvas.add(
            Primitive::Block(Frame::around(
                (free.left + 0.35 * font.em, first),
                0.7 * font.em,
                0.7 * font.em,
            )),
            ink,
        );
        free.left += 1.1 * font.em;
    }
    let note = font.fit(&panel.note, free.width() * if lines > 1 { 1.0 } else { 0.6 });
    let (at, anchor) =
        if lines > 1 { (free.left, Anchor::Start) } else { (free.right, Anchor::End) };
    canvas.text(&note, (at, last), font, anchor, Ink::Text);
    let taken = if lines > 1 || note.is_empty() { 0.0 } else { font.width(&note) + font.em };
    let most = if note.is_empty() { lines.max(1) } else { 1 };
    for (line, y) in font.bold().wrap(title, free.width() - taken, most).iter().zip([first, last]) {
        canvas.text(line, (free.left, y), font.bold(), Anchor::Start, Ink::Text);
    }
}

//! Shapes as PNG.
//!
//! plotters' own thick lines and text look right only when drawn several times too large and
//! averaged down, which takes ten times as long as working out each edge pixel's coverage here.

use std::collections::HashMap;

use std::error::Error;

use ab_glyph::ScaleFont;
use plotters_backend::{BackendColor, DrawingBackend};
use plotters_bitmap::BitMapBackend;

use super::Point;
use super::canvas::{Anchor, Canvas, Frame, Primitive, pixel};
use super::font::{Font, LINE_PER_EM};

type Painted = Result<(), Box<dyn Error>>;

pub(crate) fn paint(canvas: &Canvas) -> Result<Vec<u8>, String> {
    encode(canvas).map_err(|error| error.to_string())
}

fn encode(canvas: &Canvas) -> Result<Vec<u8>, Box<dyn Error>> {
    let (width, height) = canvas.size;
    let mut pixels = vec![0; width as usize * height as usize * 3];
    let bitmap = BitMapBackend::with_buffer(&mut pixels, canvas.size);
    let mut painter = Painter { bitmap, glyphs: HashMap::new() };
    for (shape, colour) in &canvas.shapes {
        painter.shape(shape, *colour)?;
    }
    drop(painter);

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_deflate_compression(png::DeflateCompression::Level(1));
    // Most rows of a chart repeat the one above, so trying the other filters is wasted time.
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}

struct Painter<'a> {
    bitmap: BitMapBackend<'a>,
    glyphs: HashMap<(char, u64, bool), Glyph>,
}

struct Glyph {
    advance: f64,
    /// From the pen to the first column.
    bearing: f64,
    /// Each pixel's column, row and coverage.
    pixels: Vec<(i32, i32, f32)>,
}

impl Painter<'_> {
    fn shape(&mut self, shape: &Primitive, colour: BackendColor) -> Painted {
        match shape {
            Primitive::Block(frame) => self.block(*frame, colour),
            Primitive::Band(edges) => {
                edges.windows(2).try_for_each(|it| self.band(it[0], it[1], colour))
            }
            Primitive::Stroke(points, width) => {
                points.windows(2).try_for_each(|it| self.segment(it[0], it[1], width / 2.0, colour))
            }
            Primitive::Disc(at, radius) => self.segment(*at, *at, *radius, colour),
            Primitive::Text(text, at, font, anchor) => self.text(text, *at, *font, *anchor, colour),
        }
    }

    fn block(&mut self, frame: Frame, colour: BackendColor) -> Painted {
        let [from, to] = frame.corners();
        Ok(self.bitmap.draw_rect(from, to, &colour, true)?)
    }

    fn dab(&mut self, at: (i32, i32), colour: BackendColor, coverage: f64) -> Painted {
        if coverage > 0.0 {
            self.bitmap.draw_pixel(at, colour.mix(coverage.min(1.0)))?;
        }
        Ok(())
    }

    fn band(
        &mut self,
        from: (f64, f64, f64),
        to: (f64, f64, f64),
        colour: BackendColor,
    ) -> Painted {
        let (left, right) = (from.0.round(), to.0.round());
        let is_level = (from.1, from.2) == (to.1, to.2);
        let width = if is_level { (right - left).max(1.0) } else { 1.0 };
        for x in (left as i32..right as i32).step_by(width as usize).map(f64::from) {
            let part = (x + 0.5 - left) / (right - left);
            let (low, high) = (from.1 + (to.1 - from.1) * part, from.2 + (to.2 - from.2) * part);
            if low.round() != high.round() {
                self.block(Frame::between((x, low), (x + width, high)), colour)?;
            }
        }
        Ok(())
    }

    /// Everything within the radius of the line between two points.
    fn segment(&mut self, from: Point, to: Point, radius: f64, colour: BackendColor) -> Painted {
        let (dx, dy) = (to.0 - from.0, to.1 - from.1);
        let squared = (dx * dx + dy * dy).max(1e-9);
        let reach = radius + 1.0;
        let [(left, top), (right, bottom)] = Frame::between(from, to).grown(reach).corners();
        for column in left..right {
            let x = f64::from(column) + 0.5 - from.0;
            // Only the rows near the line, or a long slope would cost its whole rectangle.
            let [a, b] = [x - reach, x + reach].map(|x| from.1 + dy * (x / dx).clamp(0.0, 1.0));
            let rows = (a.min(b) - reach) as i32..(a.max(b) + reach) as i32 + 1;
            for row in if dx == 0.0 { top..bottom } else { rows } {
                let y = f64::from(row) + 0.5 - from.1;
                let along = ((x * dx + y * dy) / squared).clamp(0.0, 1.0);
                let (x, y) = (x - along * dx, y - along * dy);
                self.dab((column, row), colour, radius + 0.5 - (x * x + y * y).sqrt())?;
            }
        }
        Ok(())
    }

    fn text(
        &mut self,
        text: &str,
        at: Point,
        font: Font,
        anchor: Anchor,
        colour: BackendColor,
    ) -> Painted {
        let mut pen = match anchor {
            Anchor::Start => 0.0,
            Anchor::Middle | Anchor::Upward => -font.width(text) / 2.0,
            Anchor::End => -font.width(text),
        };
        // A glyph has its baseline half a line down, and an SVG half an x's height below the point.
        let rise = (font.em * (0.273 - LINE_PER_EM / 2.0)).round() as i32;
        let (x, y) = pixel(at);
        for letter in font.drawable(text).chars() {
            let key = (letter, font.em.to_bits(), font.bold);
            let glyph = self.glyphs.remove(&key).unwrap_or_else(|| Glyph::of(letter, font));
            let start = (pen + glyph.bearing).round() as i32;
            for &(column, row, coverage) in &glyph.pixels {
                let (along, down) = (start + column, rise + row);
                let at = if anchor == Anchor::Upward {
                    (x + down, y - along)
                } else {
                    (x + along, y + down)
                };
                self.dab(at, colour, coverage.into())?;
            }
            pen += glyph.advance;
            self.glyphs.insert(key, glyph);
        }
        Ok(())
    }
}

impl Glyph {
    fn of(letter: char, font: Font) -> Self {
        let line = (font.em * LINE_PER_EM).round();
        let (face, mut pixels) = (font.face(line), Vec::new());
        if let Some(outline) = face.outline_glyph(face.scaled_glyph(letter)) {
            let top = (line as f32 / 2.0 + outline.px_bounds().min.y) as i32;
            outline.draw(|column, row, coverage| {
                pixels.extend((coverage > 0.0).then_some((
                    column as i32,
                    top + row as i32,
                    coverage,
                )))
            });
        }
        // Centred in its advance, which spaces letters evenly.
        let inked = pixels.iter().map(|pixel| pixel.0 + 1).max().unwrap_or(0);
        let advance = font.width(&letter.to_string());
        Self { advance, bearing: (advance - f64::from(inked)) / 2.0, pixels }
    }
}

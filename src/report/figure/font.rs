//! The embedded font, and fitting text into a width.

use std::sync::OnceLock;

use plotters::style::{FontDesc, FontFamily, FontStyle, register_font};

use crate::report::words::{plain, shorten};

/// Where an SVG's reader lacks DejaVu, Verdana has nearly the same widths.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters sizes a bitmap's text by the height of a line, which in DejaVu is so many ems.
pub(super) const LINE_PER_EM: f64 = 1.164;
/// No chart has room for more characters in a row.
const LONGEST: usize = 400;

pub(super) fn register() -> Result<(), String> {
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    let faces =
        [(FontStyle::Normal, dejavu::sans::regular()), (FontStyle::Bold, dejavu::sans::bold())];
    let register =
        || faces.into_iter().all(|(style, face)| register_font(FAMILY, style, face).is_ok());
    REGISTERED
        .get_or_init(register)
        .then_some(())
        .ok_or_else(|| "the built-in font is damaged".into())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Font {
    /// In pixels.
    pub(super) em: f64,
    pub(super) bold: bool,
}

impl Font {
    /// plotters keeps glyphs on one baseline only where the height of a line is an even number.
    pub(super) fn near(em: f64) -> Self {
        Self { em: (em * LINE_PER_EM / 2.0).round() * 2.0 / LINE_PER_EM, bold: false }
    }

    pub(super) fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    pub(super) fn sized(self, size: f64) -> FontDesc<'static> {
        let style = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FontFamily::Name(FAMILY), size, style)
    }

    pub(super) fn line(self) -> f64 {
        self.em * 1.35
    }

    pub(super) fn width(self, text: &str) -> f64 {
        // Measured large, since plotters answers in whole pixels.
        let (width, _) = self.sized(1000.0 * LINE_PER_EM).box_size(text).unwrap_or_default();
        f64::from(width) * self.em / 1000.0
    }

    /// Safe to draw, and no wider than the room.
    pub(super) fn fit(self, text: &str, room: f64) -> String {
        let text = shorten(&plain(text), LONGEST);
        let mut length = text.chars().count();
        loop {
            let short = shorten(&text, length);
            let width = self.width(&short);
            if width <= room + 0.5 || length <= 1 {
                return short;
            }
            length = ((length as f64 * room / width) as usize).clamp(1, length - 1);
        }
    }

    /// Broken at spaces; the last line takes whatever is left.
    pub(super) fn wrap(self, text: &str, room: f64, most: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in shorten(&plain(text), LONGEST * most).split_whitespace() {
            let is_last = lines.len() == most;
            match lines.last_mut() {
                Some(line) if is_last || self.width(&format!("{line} {word}")) <= room => {
                    *line += &format!(" {word}");
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines.iter().map(|line| self.fit(line, room)).collect()
    }
}

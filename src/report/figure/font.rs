//! The embedded font, and fitting text into a width.

use std::borrow::Cow;
use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, PxScaleFont, ScaleFont};

use crate::report::words::{plain, shorten};

/// A face is scaled by the height of a line, which in DejaVu is so many ems.
pub(super) const LINE_PER_EM: f64 = 1.164;
/// No chart has room for more characters in a row.
const LONGEST: usize = 400;

/// Regular, then bold.
static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|face| FontRef::try_from_slice(face).expect("the embedded font is sound"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Font {
    /// In pixels.
    pub(super) em: f64,
    pub(super) bold: bool,
}

impl Font {
    /// Glyphs stay on one baseline only where the height of a line is an even number.
    pub(super) fn near(em: f64) -> Self {
        Self { em: (em * LINE_PER_EM / 2.0).round() * 2.0 / LINE_PER_EM, bold: false }
    }

    pub(super) fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    /// With lines of so many pixels.
    pub(super) fn face(self, line: f64) -> PxScaleFont<&'static FontRef<'static>> {
        FACES[usize::from(self.bold)].as_scaled(line as f32)
    }

    /// What the font lacks is spelled in Latin letters. An SVG keeps the text, for its reader's fonts.
    pub(super) fn drawable(self, text: &str) -> Cow<'_, str> {
        let has = |letter: char| {
            letter.is_ascii() || FACES[usize::from(self.bold)].glyph_id(letter).0 != 0
        };
        if text.chars().all(has) {
            return text.into();
        }
        let spelled = |letter: char| {
            if has(letter) {
                letter.to_string()
            } else {
                deunicode::deunicode_char(letter).unwrap_or("?").to_owned()
            }
        };
        text.chars()
            .map(spelled)
            .collect::<String>()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .into()
    }

    pub(super) fn line(self) -> f64 {
        self.em * 1.35
    }

    pub(super) fn width(self, text: &str) -> f64 {
        // In whole thousandths of an em.
        let face = self.face(1000.0 * LINE_PER_EM);
        let (mut width, mut last) = (0.0, None);
        for glyph in self.drawable(text).chars().map(|letter| face.glyph_id(letter)) {
            width += face.h_advance(glyph);
            width += last.replace(glyph).map_or(0.0, |last| face.kern(last, glyph));
        }
        f64::from(width.trunc()) * self.em / 1000.0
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

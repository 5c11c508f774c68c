//! How charts are shown: the stretch of time, the size and the theme.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct View {
    /// Charts over time begin and end here; the others always cover the whole run.
    pub(crate) from_s: Option<f64>,
    pub(crate) to_s: Option<f64>,
    pub(crate) size: Size,
    pub(crate) theme: Theme,
    /// Whether its charts give values on hover.
    pub(crate) is_interactive: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Size {
    /// 16:9.
    #[default]
    Slide,
    /// For the width of a page, with larger type in proportion.
    Document,
    /// Upright, with type that can be read at a phone's width.
    Phone,
    Pixels(u32, u32),
}

impl Size {
    const SMALLEST: (u32, u32) = (640, 360);
    const LARGEST: u32 = 8000;

    pub(super) fn ems_across(self) -> f64 {
        if self == Self::Phone { 30.0 } else { 58.0 }
    }

    pub(super) fn pixels(self) -> (u32, u32) {
        match self {
            Self::Slide => (1920, 1080),
            Self::Document => (1600, 1200),
            Self::Phone => (800, 1100),
            Self::Pixels(width, height) => (
                width.clamp(Self::SMALLEST.0, Self::LARGEST),
                height.clamp(Self::SMALLEST.1, Self::LARGEST),
            ),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let sides = text.split_once(['x', '×']);
        let sides = sides.and_then(|(w, h)| w.trim().parse().ok().zip(h.trim().parse().ok()));
        match (text.as_str(), sides) {
            ("slide", _) => Ok(Self::Slide),
            ("document", _) => Ok(Self::Document),
            ("phone", _) => Ok(Self::Phone),
            (_, Some((w, h))) if Self::Pixels(w, h).pixels() == (w, h) => Ok(Self::Pixels(w, h)),
            _ => {
                let ((width, height), most) = (Self::SMALLEST, Self::LARGEST);
                Err(format!(
                    "expected slide, document, phone, or pixels from {width}x{height} to {most}x{most}"
                ))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Theme {
    #[default]
    Light,
    Dark,
}

impl FromStr for Theme {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "light" => Ok(Self::Light),
            "dark" => Ok(Self::Dark),
            _ => Err("expected light or dark".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_named_or_within_bounds() {
        assert_eq!("Document".parse(), Ok(Size::Document));
        assert_eq!("1600x900".parse(), Ok(Size::Pixels(1600, 900)));
        for text in ["10x10", "1600x90000", "1600", "-1x900", "poster"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}

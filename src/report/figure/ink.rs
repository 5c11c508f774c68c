//! Colours by meaning, for both themes.

use plotters_backend::BackendColor;

use crate::report::Theme;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::report) enum Ink {
    Paper,
    Text,
    Soft,
    Grid,
    /// Of a box that holds text.
    Shade,
    /// By its place in the results, so that it is the same in every chart.
    Variant(usize),
    /// Pale enough to lie behind other marks.
    Haze,
    /// The parts of a whole have colours that no variant has.
    Usual,
    Bad,
    Warning,
    Odd,
    Other,
    /// The bound of a check, among the lines of limits.
    Check,
    /// Pale, by the event's place in the scenario.
    Event(usize),
    /// Along the top of an event, where it shows even if areas cover the rest.
    EventEdge(usize),
    /// From 0 to 1.
    Heat(f64),
    /// For text on that heat.
    OnHeat(f64),
}

/// Okabe and Ito's colours, with two of Tol's in place of yellow and black. Light, then dark.
const VARIANTS: [(u32, u32); 8] = [
    (0x0072b2, 0x3d9be0),
    (0xe69f00, 0xe69f00),
    (0x009e73, 0x1fbf92),
    (0xcc79a7, 0xe08fbd),
    (0x56b4e9, 0xa5dcfa),
    (0xd55e00, 0xf0702a),
    (0x332288, 0x9a8cf0),
    (0x999933, 0xe6dc5a),
];
/// Unlike the first variants' colours, which they lie behind.
const EVENTS: [u32; 3] = [0xa066d3, 0xb08a4f, 0x2ab0b8];
/// Viridis from light to dark, which keeps its order in grey and for every kind of colour vision.
const HEAT: [u32; 5] = [0xfde725, 0x5ec962, 0x21918c, 0x3b528b, 0x440154];

impl Ink {
    /// So many variants have colours that every reader can tell apart.
    pub(in crate::report) const DISTINCT: usize = VARIANTS.len();

    /// For parts that have an order but no meaning of their own, such as priorities.
    pub(in crate::report) fn nth(place: usize) -> Self {
        [Self::Other, Self::Usual, Self::Warning, Self::Odd, Self::Bad][place % 5]
    }

    pub(super) fn colour(self, theme: Theme) -> BackendColor {
        let (light, dark) = match self {
            Self::Paper => (0xffffff, 0x14181f),
            Self::Text => (0x1d2430, 0xeef1f5),
            Self::Soft => (0x566070, 0xa9b2c0),
            Self::Shade => (0xf1f4f8, 0x1f2631),
            Self::Grid => (0xe3e6eb, 0x2e3541),
            Self::Variant(place) if place < VARIANTS.len() => VARIANTS[place],
            Self::Variant(place) => return further_variant(place, theme),
            Self::Usual => (0x6389b5, 0x7aa2cf),
            Self::Bad => (0xb2182b, 0xff7a80),
            Self::Warning => (0xe0bd4a, 0xf2dd8a),
            Self::Odd => (0x5e3c99, 0xb79cf0),
            Self::Other => (0x3d4a45, 0xc9d1cd),
            Self::Check => (0x00875a, 0x4fd6a3),
            Self::Haze => (0xc8cfda, 0x4b5565),
            Self::Event(place) => return Self::EventEdge(place).colour(theme).mix(0.16),
            Self::EventEdge(place) => return rgb(EVENTS[place % EVENTS.len()]),
            Self::Heat(heat) => return heat_colour(heat),
            Self::OnHeat(heat) if heat < 0.45 => (0x000000, 0x000000),
            Self::OnHeat(_) => (0xffffff, 0xffffff),
        };
        rgb(if theme == Theme::Light { light } else { dark })
    }
}

fn rgb(hex: u32) -> BackendColor {
    let [_, red, green, blue] = hex.to_be_bytes();
    BackendColor { rgb: (red, green, blue), alpha: 1.0 }
}

/// Round the hues by the golden angle, which never comes back to one, and at three depths.
fn further_variant(place: usize, theme: Theme) -> BackendColor {
    let hue = place as f64 * 2.399_963;
    let middle = [95.0, 135.0, 75.0][place % 3] + if theme == Theme::Light { 0.0 } else { 55.0 };
    let channel =
        |third: f64| (middle + 65.0 * libm::cos(hue - third * std::f64::consts::TAU / 3.0)) as u8;
    BackendColor { rgb: (channel(0.0), channel(1.0), channel(2.0)), alpha: 1.0 }
}

fn heat_colour(heat: f64) -> BackendColor {
    let place = heat.clamp(0.0, 1.0) * (HEAT.len() - 1) as f64;
    let below = (place as usize).min(HEAT.len() - 2);
    let (from, to, part) = (rgb(HEAT[below]).rgb, rgb(HEAT[below + 1]).rgb, place - below as f64);
    let mix = |from: u8, to: u8| (f64::from(from) * (1.0 - part) + f64::from(to) * part) as u8;
    BackendColor { rgb: (mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2)), alpha: 1.0 }
}

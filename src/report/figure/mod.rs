//! A chart as data: panels of marks on axes. It is laid out once, as shapes, which are then
//! painted as SVG or as PNG.

mod canvas;
mod diagram;
mod font;
mod ink;
mod layout;
mod plot;
#[cfg(feature = "page")]
pub(crate) mod probe;
#[cfg(feature = "cli")]
pub(super) mod raster;
mod scale;
pub(super) mod svg;

use crate::metrics::{MetricId, Unit};
pub(crate) use canvas::Canvas;
pub(super) use diagram::{Arrow, Diagram, Part};
pub(super) use ink::Ink;
pub(super) use layout::{lay_out, panel_width};

pub(super) type Point = (f64, f64);

#[derive(Clone, Debug, Default)]
pub(super) struct Figure {
    /// What its files are called.
    pub(super) name: String,
    pub(super) title: String,
    /// What it found, to follow the title.
    pub(super) finding: Option<String>,
    /// The metric that it is about, if it is about one.
    pub(super) metric: Option<MetricId>,
    /// Small print under the title.
    pub(super) notes: Vec<String>,
    /// Those whose axes are equal share a scale.
    pub(super) panels: Vec<Panel>,
    /// In place of panels.
    pub(super) diagram: Option<Diagram>,
}

#[derive(Clone, Debug)]
pub(super) struct Panel {
    pub(super) title: String,
    /// A swatch before the title.
    pub(super) ink: Option<Ink>,
    /// Opposite the title, where it cannot cover any data.
    pub(super) note: String,
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) marks: Vec<Mark>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Axis {
    pub(super) title: String,
    pub(super) unit: Unit,
    pub(super) extent: Extent,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Extent {
    FromZero,
    /// From zero, with room for a label after the longest bar.
    Labelled,
    /// From zero, and logarithmic where the largest value would flatten the usual ones.
    Elastic,
    /// Around the values, and logarithmic where they crowd at the low end.
    Fitted,
    Between(f64, f64),
    /// From the first number to the second, with these ticks.
    Ticked(f64, f64, Vec<(f64, String)>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mark {
    pub(super) form: Form,
    pub(super) ink: Ink,
    /// Its entry in the legend, if any.
    pub(super) key: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    /// Rising x, each with a low and a high y.
    Area(Vec<(f64, f64, f64)>),
    /// Where a value is not a number, this has a gap, and other forms appear only in the legend.
    Line(Vec<Point>),
    Dot(Point),
    Ring(Point),
    /// It points up from a lower bound.
    Wedge(Point),
    /// Beside a point, wherever there is room.
    Label(Point, String),
    /// Between two corners, with text inside if it fits.
    Cell(Point, Point, String),
    /// A dashed line across the panel at this y.
    Level(f64),
    /// A dotted line up the panel at this x.
    Moment(f64),
    /// Shading between two x.
    Stretch(f64, f64),
}

impl Figure {
    pub(super) fn new(
        name: impl Into<String>,
        title: impl Into<String>,
        panels: Vec<Panel>,
    ) -> Self {
        Self { name: name.into(), title: title.into(), panels, ..Self::default() }
    }

    pub(super) fn finding(self, finding: Option<String>) -> Self {
        Self { finding, ..self }
    }

    pub(super) fn heading(&self) -> String {
        self.finding
            .as_ref()
            .map_or_else(|| self.title.clone(), |own| format!("{}: {own}", self.title))
    }

    pub(super) fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Whether the y that its panels share has turned logarithmic.
    pub(super) fn is_logarithmic(&self) -> bool {
        self.panels.first().is_some_and(|panel| layout::scales(self, panel).1.is_logarithmic())
    }
}

impl Panel {
    pub(super) fn new(x: Axis, y: Axis, marks: Vec<Mark>) -> Self {
        Self { title: String::new(), ink: None, note: String::new(), x, y, marks }
    }
}

impl Axis {
    pub(super) fn new(title: impl Into<String>, unit: Unit, extent: Extent) -> Self {
        Self { title: title.into(), unit, extent }
    }

    /// Whether it is the run's own clock.
    pub(super) fn is_time(&self) -> bool {
        self.unit == Unit::Seconds
            && matches!(self.extent, Extent::Between(..))
            && self.title.starts_with("Time")
    }

    /// Names at 0, 1, 2 and so on.
    pub(super) fn named(title: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(names).collect();
        Self::new(title, Unit::Count, Extent::Ticked(-0.5, ticks.len() as f64 - 0.5, ticks))
    }

    /// Names from the top down.
    pub(super) fn rows(names: impl IntoIterator<Item = String>) -> Self {
        let mut axis = Self::named("", names);
        if let Extent::Ticked(from, to, _) = &mut axis.extent {
            std::mem::swap(from, to);
        }
        axis
    }
}

impl Form {
    pub(super) fn ink(self, ink: Ink) -> Mark {
        self.keyed(ink, "")
    }

    pub(super) fn keyed(self, ink: Ink, key: impl Into<String>) -> Mark {
        Mark { form: self, ink, key: key.into() }
    }

    /// What the axes must make room for.
    fn points(&self) -> Vec<Point> {
        match self {
            Self::Area(edges) => {
                edges.iter().flat_map(|&(x, low, high)| [(x, low), (x, high)]).collect()
            }
            Self::Line(points) => points.clone(),
            Self::Dot(at) | Self::Ring(at) | Self::Wedge(at) | Self::Label(at, _) => vec![*at],
            Self::Cell(from, to, _) => vec![*from, *to],
            Self::Level(y) => vec![(f64::NAN, *y)],
            Self::Moment(x) => vec![(*x, f64::NAN)],
            Self::Stretch(..) => Vec::new(),
        }
    }
}

//! The settings that may vary, and the points near a point.

use crate::experiment::grid;
use crate::results::Dimension;
use crate::scenario::sweep::Scale;
use crate::scenario::{Document, Error, Setting};

const MOST_SETTINGS: usize = 6;
const MOST_CHOICES: usize = 100;
/// How many values a move may pass along a setting that has an order.
const STRIDES: [usize; 3] = [1, 2, 6];
const PROFILED: usize = 7;
const OF_THE_RUN: [&str; 4] = ["seed", "replications", "duration", "warmup"];

/// A place on each axis.
pub(super) type Point = Vec<usize>;

/// An axis that has numbers has them in rising order.
pub(super) struct Space(pub(super) Vec<Dimension>);

impl Space {
    pub(super) fn new(document: &Document, varied: &[Setting]) -> Result<Self, Error> {
        if varied.len() > MOST_SETTINGS {
            let count = varied.len();
            return Err(Error::new(format!(
                "--vary: {count} settings are given; the limit is {MOST_SETTINGS}"
            )));
        }
        let is_of_the_run =
            |own: &&Setting| OF_THE_RUN.iter().any(|key| document.same_setting(key, &own.path));
        if let Some(Setting { path, .. }) = varied.iter().find(is_of_the_run) {
            return Err(Error::new(format!(
                "--vary {path}: that changes how a design is measured, and not the design"
            )));
        }
        let mut axes = grid::axes(document, varied, Scale::round_values)?;
        for Dimension { path, labels, numbers } in &mut axes {
            match numbers {
                Some((_, numbers)) => {
                    let mut both: Vec<_> = numbers.drain(..).zip(labels.drain(..)).collect();
                    both.sort_by(|a, b| a.0.total_cmp(&b.0));
                    (*numbers, *labels) = both.into_iter().unzip();
                }
                None if labels.len() > MOST_CHOICES => {
                    return Err(Error::new(format!(
                        "--vary {path}: there can be at most {MOST_CHOICES} choices"
                    )));
                }
                None => {}
            }
        }
        Ok(Self(axes))
    }

    pub(super) fn settings(&self, point: &Point) -> Vec<Setting> {
        self.0.iter().zip(point).map(|(axis, place)| grid::setting(axis, *place)).collect()
    }

    /// Each coordinate is from 0 to 1.
    pub(super) fn at(&self, coordinates: &[f64]) -> Point {
        let place = |(axis, share): (&Dimension, &f64)| {
            ((share * axis.labels.len() as f64) as usize).min(axis.labels.len() - 1)
        };
        self.0.iter().zip(coordinates).map(place).collect()
    }

    /// The points that differ from this one along an axis alone: near it, and across the range,
    /// since a setting may do nothing nearby.
    pub(super) fn neighbours(&self, point: &Point, axis: usize) -> Vec<Point> {
        let near = (0..self.0[axis].labels.len())
            .filter(|place| STRIDES.contains(&place.abs_diff(point[axis])));
        let all: indexmap::IndexSet<Point> =
            near.map(|place| moved(point, axis, place)).chain(self.line(point, axis)).collect();
        all.into_iter().filter(|own| own != point).collect()
    }

    /// This point, and some others from one end of an axis to the other.
    pub(super) fn line(&self, point: &Point, axis: usize) -> Vec<Point> {
        let last = self.0[axis].labels.len() - 1;
        let steps = if self.0[axis].numbers.is_some() { PROFILED - 1 } else { last.max(1) };
        let places = (0..=steps).map(|step| (step * last + steps / 2) / steps).chain([point[axis]]);
        let places: std::collections::BTreeSet<usize> = places.collect();
        places.into_iter().map(|place| moved(point, axis, place)).collect()
    }
}

pub(super) fn moved(point: &Point, axis: usize, place: usize) -> Point {
    let mut point = point.clone();
    point[axis] = place;
    point
}

//! The settings that the page offers, each with the values that its slider takes.

use super::protocol::Slider;
use crate::scenario::sweep::Scale;
use crate::scenario::{Document, Variant};

const MOST_SLIDERS: usize = 60;
/// A slider reaches so many times above and below what is written.
const REACH: f64 = 10.0;
/// They are of the experiment, and not of the design.
const LEFT_OUT: [&str; 5] = ["version", "seed", "replications", "resolution", "warmup"];

/// Those that are `varied`, or else those written in the file; and any other that is `moved`.
pub(super) fn sliders<'a>(
    document: &Document,
    design: Option<&Variant>,
    varied: &[(String, Vec<String>)],
    moved: impl Iterator<Item = &'a str>,
) -> Vec<Slider> {
    let written = document.written_settings();
    let value_of = |path: &str| {
        let (full, _) = document.setting(path)?;
        let resolved = || {
            let (first, rest) = full.split_once('.').unwrap_or((&full, ""));
            let value = rest
                .split_terminator('.')
                .try_fold(design?.written.get(first)?, |own, key| own.get(key))?;
            Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        written
            .iter()
            .find(|(own, _)| *own == full)
            .map(|(_, value)| value.clone())
            .or_else(resolved)
    };
    let mut sliders: Vec<Slider> = match varied {
        [] => {
            let own = written.iter().filter(|(path, _)| !LEFT_OUT.contains(&path.as_str()));
            let mut own: Vec<_> = own
                .filter_map(|(path, value)| {
                    Some(slider(document, path, value, around(document, path, value)?))
                })
                .collect();
            // The run's length is seldom the question.
            own.sort_by_key(|slider| !slider.path.contains('.'));
            own.into_iter().take(MOST_SLIDERS).collect()
        }
        _ => varied
            .iter()
            .map(|(path, values)| {
                slider(document, path, &value_of(path).unwrap_or_default(), values.clone())
            })
            .collect(),
    };
    for path in moved.take(MOST_SLIDERS) {
        if sliders.iter().all(|own| own.path != path) {
            sliders.push(slider(document, path, &value_of(path).unwrap_or_default(), Vec::new()));
        }
    }
    sliders
}

/// None for a setting that has neither a range nor choices that stand alone.
fn around(document: &Document, path: &str, value: &str) -> Option<Vec<String>> {
    let (_, choices) = document.setting(path)?;
    if !choices.is_empty() {
        // Another kind takes other keys, which is for the editor.
        let is_kind = path.ends_with(".kind") || path.ends_with(".schedule");
        return (!is_kind).then(|| choices.iter().map(|word| (*word).to_owned()).collect());
    }
    let scale = document.scale(path, [value, value]).ok()?;
    let own = scale.read(value).ok()?;
    let (low, high) = match scale {
        Scale::Share => (0.0, 1.0),
        Scale::Count if own <= 5.0 => (own.min(f64::from(!path.ends_with("retries"))), 20.0),
        Scale::Count | Scale::Rate { whole: true, .. } => {
            ((own / REACH).floor().max(1.0), own * REACH)
        }
        Scale::Duration if own == 0.0 => (0.0, 600.0),
        _ if own <= 0.0 => (own, REACH),
        _ => (own / REACH, own * REACH),
    };
    Some(scale.round_values(low, high))
}

/// The written value takes its place among the others, as it is spelled.
fn slider(document: &Document, path: &str, written: &str, mut values: Vec<String>) -> Slider {
    let scale = values
        .first()
        .zip(values.last())
        .and_then(|(first, last)| document.scale(path, [first, last]).ok());
    let numbers: Option<Vec<f64>> =
        scale.and_then(|scale| values.iter().map(|value| scale.read(value).ok()).collect());
    let own = scale.and_then(|scale| scale.read(written).ok());
    if let Some((numbers, own)) = numbers.as_ref().filter(|all| all.is_sorted()).zip(own) {
        let place = numbers.partition_point(|number| *number < own);
        match numbers.get(place) {
            Some(number) if *number == own => written.clone_into(&mut values[place]),
            Some(_) if place > 0 => values.insert(place, written.to_owned()),
            _ => {}
        }
    }
    Slider {
        path: path.to_owned(),
        written: written.to_owned(),
        is_choice: numbers.is_none(),
        values,
    }
}

//! The answer for each design: a curve against the values of `--for`, or else a bar.

use crate::report::answer::cases;
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel};
use crate::report::words::capital;
use crate::results::{Answer, Answers, Dimension, ResultSet};

/// With more answers, their labels would cover the curves.
const MOST_LABELLED: usize = 24;

pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let answers = results.answers.as_ref().filter(|own| !own.rows.is_empty())?;
    let (what, unit) = cases::sought(results, answers);
    let axis = |extent| Axis::new(capital(&what), unit, extent);
    let (panel, by) = match &answers.across {
        Some(across) => (curves(answers, across, axis(Extent::Elastic)), across.path.as_str()),
        None => (bars(answers, axis(Extent::Labelled)), "design"),
    };
    let figure = Figure::new("answers", format!("The {what} for each {by}"), vec![panel]);
    let is_gappy = answers.across.is_some() && answers.rows.iter().any(|row| row.trial.is_none());
    Some(figure.noting("each confirmed on fresh replications").noting(if is_gappy {
        "no mark: nothing tried was safe"
    } else {
        ""
    }))
}

fn curves(answers: &Answers, across: &Dimension, y: Axis) -> Panel {
    let x = match &across.numbers {
        Some((unit, _)) => Axis::new(&across.path, *unit, Extent::Fitted),
        None => Axis::named(&across.path, across.labels.clone()),
    };
    let point = |row: &Answer| {
        let number =
            across.numbers.as_ref().and_then(|(_, numbers)| numbers.get(row.place).copied());
        (number.unwrap_or(row.place as f64), answers.figure(row).unwrap_or(f64::NAN))
    };
    let mut marks: Vec<Mark> = Vec::new();
    for (at, design) in cases::designs(answers).into_iter().enumerate() {
        let mut own: Vec<&Answer> =
            answers.rows.iter().filter(|row| row.design == design).collect();
        own.sort_by(|a, b| point(a).0.total_cmp(&point(b).0));
        marks.push(
            Form::Line(own.iter().map(|row| point(row)).collect()).keyed(Ink::Variant(at), design),
        );
        marks.extend(own.iter().map(|row| Form::Dot(point(row)).ink(Ink::Variant(at))));
    }
    let labelled = answers.rows.iter().filter(|_| answers.rows.len() <= MOST_LABELLED);
    marks.extend(labelled.filter_map(|row| {
        Some(Form::Label(point(row), cases::figure(answers, row)?).ink(Ink::Text))
    }));
    Panel::new(x, y, marks)
}

fn bars(answers: &Answers, x: Axis) -> Panel {
    let half = (0.12 * answers.rows.len() as f64).min(0.34);
    let bar = |(at, row): (usize, &Answer)| {
        let (y, length) = (at as f64, answers.figure(row).unwrap_or(0.0));
        let text = cases::figure(answers, row).unwrap_or("nothing tried was safe".into());
        [
            Form::Cell((0.0, y - half), (length, y + half), String::new()).ink(Ink::Variant(at)),
            Form::Label((length, y), text).ink(Ink::Text),
        ]
    };
    let y = Axis::rows(answers.rows.iter().map(|row| row.design.clone()));
    Panel::new(x, y, answers.rows.iter().enumerate().flat_map(bar).collect())
}

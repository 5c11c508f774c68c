//! How much of each fault each design survives: a panel for each design, and a bar for each fault.

use indexmap::IndexSet;

use crate::metrics::Unit;
use crate::report::answer::margins::{designs, extent, fault, of_baseline, size};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Mark, Panel};
use crate::report::words::duration;
use crate::results::{Fault, Margin, ResultSet};

const MOST_DESIGNS: usize = 10;
const MOST_FAULTS: usize = 26;
/// The bars end here, and leave room for their labels.
const FULL: f64 = 0.6;

pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let margins = results.margins.as_ref().filter(|own| !own.rows.is_empty())?;
    let designs = designs(margins);
    // If not all fit, those that break something go first.
    let mut rows: Vec<&Margin> = margins.rows.iter().collect();
    let all = rows.iter().map(|row| fault(row)).collect::<IndexSet<_>>().len();
    rows.sort_by_key(|row| (all > MOST_FAULTS && row.breaks_at.is_none(), row.fault as u8));
    let mut faults: IndexSet<String> = rows.into_iter().map(fault).collect();
    faults.truncate(MOST_FAULTS);

    let place = |fault, size| FULL * extent(margins, fault, size);
    let ticks = [1.0, 60.0, 3600.0].into_iter().filter(|tick| *tick <= margins.longest_s);
    let ticks: Vec<_> = ticks.map(|tick| (place(Fault::Outage, tick), duration(tick))).collect();
    let half = (0.1 * faults.len() as f64).min(0.36);
    let bar = |row: &&Margin| {
        let y = faults.get_index_of(&fault(row))? as f64;
        let survived = row.survives.unwrap_or(0.0);
        let length = place(row.fault, survived).max(0.01);
        let (ink, key, text) = match (row.breaks_at, row.obstacle) {
            (Some(amount), _) => (Ink::Bad, "✗ breaks at", format!("✗ {}", size(row, amount))),
            (None, None) => {
                (Ink::Check, "✓ survives all that was tried", format!("✓ {}", size(row, survived)))
            }
            (None, Some(_)) => {
                let text =
                    row.survives.map_or("?".into(), |amount| format!("? {}", size(row, amount)));
                (Ink::Haze, "? not known beyond", text)
            }
        };
        let bar = Form::Cell((0.0, y - half), (length, y + half), String::new()).keyed(ink, key);
        Some([
            bar,
            Form::Label((length, y), text).ink(if ink == Ink::Bad { ink } else { Ink::Text }),
        ])
    };
    let panel = |(name, rows): (&&str, &Vec<&Margin>)| {
        let marks: Vec<Mark> = rows.iter().filter_map(bar).flatten().collect();
        let x = Axis::new(
            *name,
            Unit::Seconds,
            Extent::Ticked(0.0, 1.0 + 0.06 * designs.len().min(MOST_DESIGNS) as f64, ticks.clone()),
        );
        Panel::new(x, Axis::rows(faults.iter().cloned()), marks)
    };
    let cut = |shown: usize, all: usize, what: &str| {
        if all > shown { format!("{shown} of {all} {what}") } else { String::new() }
    };
    let figure = Figure::new(
        "margins",
        of_baseline(margins),
        designs.iter().take(MOST_DESIGNS).map(panel).collect(),
    );
    Some(
        figure
            .noting("a bar is what 9 of 10 replications come back from: time on a log scale, or a share of the full bar")
            .noting(cut(MOST_DESIGNS, designs.len(), "designs"))
            .noting(cut(MOST_FAULTS, all, "faults")),
    )
}

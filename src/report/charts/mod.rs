//! Which charts a run gets. Each appears only where it has something to say.

mod callers;
mod fleet;
mod queues;
mod search;
mod shown;
mod sources;
mod sweep;
mod timeline;
mod variants;

use std::collections::HashSet;

use rayon::prelude::*;

use super::View;
use super::figure::{Figure, panel_width};
use super::words::{duration, plain, shorten};
use crate::results::Results;
use shown::MOST_PANELS;
use timeline::{SHORT_S, Window, last_change};

/// One chart, in both formats.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chart {
    /// A file stem of lower-case letters, digits, - and _, unlike that of any other chart.
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) svg: String,
    pub(crate) png: Vec<u8>,
}

/// The most telling first. Fails if the view's stretch of time holds none of the run.
pub(crate) fn charts(results: &Results, view: &View) -> Result<Vec<Chart>, String> {
    let chart = |figure: Figure| {
        let (svg, png) =
            figure.draw(view).map_err(|why| format!("cannot draw {}: {why}", figure.name))?;
        Ok(Chart { title: plain(&figure.title), name: figure.name, svg, png })
    };
    figures(results, view)?.into_par_iter().map(chart).collect()
}

fn figures(results: &Results, view: &View) -> Result<Vec<Figure>, String> {
    let details = || results.variants.iter().filter_map(|variant| variant.detail.as_ref());
    let start = details().map(|detail| detail.warmup_s).reduce(f64::min).unwrap_or(0.0);
    let end = details().map(|detail| detail.duration_s).reduce(f64::max).unwrap_or(f64::MAX);
    let from = view.from_s.unwrap_or(start).max(start);
    let busy_until = details().map(last_change).fold(start, f64::max);
    // A run that is over long before its end would leave most of the chart empty.
    let early_end = (start + 1.1 * (busy_until - start)).max(start + 1.5 * SHORT_S);
    let ends_early = view.from_s.or(view.to_s).is_none() && early_end - start < (end - start) / 2.0;
    let window = Window {
        from,
        to: if ends_early { early_end } else { view.to_s.unwrap_or(end).min(end) },
        ends_early,
        most_columns: panel_width(details().take(MOST_PANELS).count(), view) / 2.0,
    };
    if window.from >= window.to && view.from_s.or(view.to_s).is_some() {
        let (start, end) = (duration(start), duration(end));
        return Err(format!(
            "--from and --to leave nothing to draw: the series run from {start} to {end}"
        ));
    }

    let mut figures: Vec<Figure> = search::figure(results).into_iter().collect();
    figures.extend(sweep::figures(results));
    // The comparison comes straight after the first chart of what happened.
    let place = figures.len() + 1;
    figures.extend(sources::figures(results, window));
    figures.extend(queues::figures(results, window));
    let place = place.min(figures.len());
    figures.splice(place..place, variants::figures(results));
    figures.extend(callers::figures(results, window));
    figures.extend(fleet::figures(results, window.most_columns as usize));
    figures.extend(variants::collisions(results));

    let mut taken = HashSet::new();
    for figure in &mut figures {
        figure.name = unique_stem(&figure.name, &mut taken);
        figure.notes.insert(0, shorten(&results.title, 90));
    }
    Ok(figures)
}

/// In lower case, because some file systems would take `load-API` and `load-api` for one file.
fn unique_stem(name: &str, taken: &mut HashSet<String>) -> String {
    let safe =
        |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
    let stem: String = name.chars().take(80).map(safe).collect();
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    [stem.clone()].into_iter().chain(numbered).find(|it| taken.insert(it.clone())).unwrap_or(stem)
}

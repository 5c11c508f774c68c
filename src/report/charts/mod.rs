//! Which charts a run gets. Each appears only where it has something to say.

mod agreement;
mod answers;
mod callers;
mod finding;
mod fleet;
mod load;
mod margins;
mod optimum;
mod queues;
mod search;
mod shown;
mod sources;
mod sweep;
mod system;
mod timeline;
mod trade_off;
mod variants;

use std::collections::HashSet;

use rayon::prelude::*;

use super::View;
use super::figure::{Canvas, Figure, lay_out, panel_width, svg};
use super::words::{duration, plain, shorten};
use crate::results::ResultSet;
use shown::MOST_PANELS;
use timeline::{SHORT_S, Viewport, last_change};

/// One of the charts of a scenario that has run.
#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) svg: String,
}

impl Chart {
    /// The name of the diagram of the system.
    pub(super) const SYSTEM: &str = "system";

    /// Such as `load` or `queue-wait`: lower-case letters, digits, `-` and `_`, and unlike that of
    /// any other chart of the same results, so that it can name a file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it shows, in plain text.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// An `<svg>` element, for a page or for a file of its own.
    pub fn svg(&self) -> &str {
        &self.svg
    }
}

/// Of the whole run, the most telling first.
pub(crate) fn charts(results: &ResultSet) -> Vec<Chart> {
    // Only a zoom can leave nothing to draw.
    let drawn = charts_with(results, &View::default(), |_| ()).unwrap_or_default();
    drawn.into_iter().map(|(chart, ())| chart).collect()
}

/// Each with what `paint` makes of its shapes. Fails if the view holds none of the run.
pub(crate) fn charts_with<T: Send>(
    results: &ResultSet,
    view: &View,
    paint: fn(&Canvas) -> T,
) -> Result<Vec<(Chart, T)>, String> {
    let chart = |figure: Figure| {
        let canvas = lay_out(&figure, view);
        let svg = svg::paint(&canvas, &figure.heading());
        (Chart { title: plain(&figure.title), name: figure.name, svg }, paint(&canvas))
    };
    Ok(figures(results, view)?.into_par_iter().map(chart).collect())
}

pub(super) fn figures(results: &ResultSet, view: &View) -> Result<Vec<Figure>, String> {
    let details = || results.variants.iter().filter_map(|variant| variant.detail.as_ref());
    let start = details().map(|detail| detail.warmup_s).reduce(f64::min).unwrap_or(0.0);
    let end = details().map(|detail| detail.duration_s).reduce(f64::max).unwrap_or(f64::MAX);
    let from = view.from_s.unwrap_or(start).max(start);
    let busy_until = details().map(last_change).fold(start, f64::max);
    // A run that is over long before its end would leave most of the chart empty.
    let early_end = (start + 1.1 * (busy_until - start)).max(start + 1.5 * SHORT_S);
    let ends_early = view.from_s.or(view.to_s).is_none() && early_end - start < (end - start) / 2.0;
    let viewport = Viewport {
        from,
        to: if ends_early { early_end } else { view.to_s.unwrap_or(end).min(end) },
        ends_early,
        most_columns: panel_width(details().take(MOST_PANELS).count(), view) / 2.0,
    };
    if viewport.from >= viewport.to && view.from_s.or(view.to_s).is_some() {
        let (start, end) = (duration(start), duration(end));
        return Err(format!(
            "--from and --to leave nothing to draw: the series run from {start} to {end}"
        ));
    }

    // These answer for many designs, whose runs are beside the point.
    let overview: Vec<Figure> =
        margins::figure(results).into_iter().chain(answers::figure(results)).collect();
    let mut figures = if overview.is_empty() { of_variants(results, viewport) } else { overview };
    figures.extend(system::figure(results));
    let mut taken = HashSet::new();
    for figure in &mut figures {
        // It is of the whole run, which a zoom does not show.
        figure.finding.take_if(|_| {
            view.from_s.or(view.to_s).is_some() && figure.panels.iter().any(|it| it.x.is_time())
        });
        figure.name = unique_stem(&figure.name, &mut taken);
        figure.notes.insert(0, shorten(&results.title, 90));
    }
    Ok(figures)
}

fn of_variants(results: &ResultSet, viewport: Viewport) -> Vec<Figure> {
    let mut figures: Vec<Figure> = search::figure(results).into_iter().collect();
    figures.extend(optimum::figures(results));
    figures.extend(agreement::figure(results));
    figures.extend(sweep::figures(results));
    // The comparison comes straight after the first chart of what happened.
    let place = figures.len() + 1;
    figures.extend(sources::figures(results, viewport));
    figures.extend(queues::figures(results, viewport));
    let place = place.min(figures.len());
    figures.splice(
        place..place,
        variants::overview(results).into_iter().chain(trade_off::figure(results)),
    );
    figures.extend(callers::figures(results, viewport));
    figures.extend(fleet::figures(results, viewport.most_columns as usize));
    figures.extend(variants::collisions(results));
    // What the headline names comes forward, and what tells no variants apart goes back.
    figures[place.saturating_sub(1)..].sort_by_key(|own| {
        let lead = results.headline.iter().position(|metric| own.metric.as_ref() == Some(metric));
        (
            lead.unwrap_or(usize::MAX),
            own.finding.as_ref().is_some_and(|it| it.ends_with(finding::ALIKE)),
        )
    });
    figures
}

/// In lower case, because some file systems would take `load-API` and `load-api` for one file.
fn unique_stem(name: &str, taken: &mut HashSet<String>) -> String {
    let safe =
        |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
    let stem: String = name.chars().take(80).map(safe).collect();
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    [stem.clone()].into_iter().chain(numbered).find(|it| taken.insert(it.clone())).unwrap_or(stem)
}

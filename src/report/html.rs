//! The full report: one page that needs no other file.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::front::Front;
use super::headline::{LabelledMetric, MetricIndex};
use super::table::TextTable;
use super::words::{counted, plain};
use super::{Chart, answer};
use crate::results::ResultSet;

/// The rest fold away.
const OPEN_CHARTS: usize = 2;
/// A large grid's scenario runs to megabytes, which the file beside the page holds anyway.
const MOST_SCENARIO_LINES: usize = 600;

pub(crate) fn html(results: &ResultSet, charts: &[Chart]) -> String {
    let (title, front) = (plain(&results.title), Front::of(results, charts));
    let head = html! { style { (PreEscaped(include_str!("report.css"))) } };
    let body = html! {
        h1 { (title) }
        @for paragraph in results.description.split("\n\n").filter(|it| !it.trim().is_empty()) {
            p.description { (plain(paragraph)) }
        }
        (verdict(&front))
        (model(&front))
        (findings(&front))
        (the_rest(results, &front))
        footer { "Simulated by fleetsim " (plain(results.program.trim_start_matches("fleetsim "))) }
    };
    document(&title, "", head, body)
}

/// A page that may use its own styles, and nothing else but what `allowed` adds to its content
/// security policy.
pub(crate) fn document(title: &str, allowed: &str, head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content={
                    "default-src 'none'; style-src 'unsafe-inline'"
                    @if !allowed.is_empty() { "; " (allowed) }
                };
                title { (title) }
                (head)
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

fn verdict(front: &Front<'_>) -> Markup {
    html! {
        @if let Some((first, others)) = front.verdicts.split_first() {
            p.verdict { strong { (first) } @for other in others { " " (other) } }
        }
    }
}

fn model(front: &Front<'_>) -> Markup {
    let terms = |heading: &str, all: &[(String, String)]| {
        html! {
            @if !all.is_empty() {
                h3 { (heading) }
                dl { @for (name, what) in all { dt { (name) } dd { (what) } } }
            }
        }
    };
    html! {
        section.model {
            @if let Some(chart) = front.system { (figure(chart)) }
            div {
                (terms("What each variant changes", &front.variants))
                (terms("Events", &front.events))
                p.note { (front.assumptions) }
            }
        }
        @for own in &front.evidence { h3 { (own.title) } div.verdicts { (grid(own)) } }
        @if !front.remarks.is_empty() { ul { @for remark in &front.remarks { li { (remark) } } } }
    }
}

fn findings(front: &Front<'_>) -> Markup {
    html! {
        @if !front.findings.is_empty() {
            h2 { "Findings" }
            ul.findings { @for finding in &front.findings { li { (finding) } } }
        }
        @for (first, others) in &front.caveats {
            div.caveat {
                strong { "Caveat. " } (first)
                @if !others.is_empty() {
                    details { summary { (others.len()) " more of this kind" } @for other in others { p { (other) } } }
                }
            }
        }
        @for chart in front.charts.iter().take(OPEN_CHARTS) { (figure(chart)) }
    }
}

fn figure(chart: &Chart) -> Markup {
    html! { figure id=(chart.name) { (PreEscaped(&chart.svg)) } }
}

/// A list of contents, in which each entry unfolds.
fn the_rest(results: &ResultSet, front: &Front<'_>) -> Markup {
    let fold = |heading: &str, body: Markup| html! { details { summary { (heading) } (body) } };
    let fitted = results.agreement.as_ref().and_then(|own| own.fitted.as_ref());
    html! {
        h2 { "Contents of the rest" }
        nav.contents {
            @if !front.further_findings.is_empty() {
                (fold(&counted(front.further_findings.len() as f64, "further finding"), html! {
                    ul { @for finding in &front.further_findings { li { (finding) } } }
                }))
            }
            (fold("Tables", tables(results)))
            @for chart in front.charts.iter().skip(OPEN_CHARTS) { (fold(&format!("Chart: {}", chart.title), figure(chart))) }
            @if let Some(fitted) = fitted {
                (fold("The model, fitted.toml", html! { pre { (fitted.lines().map(plain).collect::<Vec<_>>().join("\n")) } }))
            }
            (fold("The scenario, and how to reproduce this", scenario(results)))
        }
    }
}

fn tables(results: &ResultSet) -> Markup {
    let metrics = MetricIndex::of(results);
    let by_name =
        |metric: LabelledMetric| LabelledMetric { label: plain(&metric.id.to_string()), ..metric };
    let all: Vec<LabelledMetric> = metrics.all().into_iter().map(by_name).collect();
    html! {
        (table(&TextTable::of_means(results, &metrics.in_full()).upright()))
        @if let Some(changes) = TextTable::of_changes(results, usize::MAX) { (table(&changes.upright())) }
        @if let Some(own) = answer::table(results, usize::MAX).filter(|_| results.search.is_some()) { (table(&own)) }
        details {
            summary { "All " (counted(all.len() as f64, "metric")) }
            (table(&TextTable::of_means(results, &all).transposed()))
        }
    }
}

pub(super) fn table(table: &TextTable) -> Markup {
    html! { h3 { (table.title) } (grid(table)) }
}

pub(super) fn grid(table: &TextTable) -> Markup {
    let data = |cell: &str| match cell.split_once(' ') {
        Some((word @ ("PASS" | "FAIL"), evidence)) => {
            html! { td { b class=(word.to_lowercase()) { (word) } " " (evidence) } }
        }
        _ => html! { td { (cell) } },
    };
    html! {
        @if let Some((head, body)) = table.rows.split_first() {
            div.scrolls {
                table {
                    thead { tr { @for cell in head { th scope="col" { (cell) } } } }
                    tbody {
                        @for (name, cells) in body.iter().filter_map(|row| row.split_first()) {
                            tr { th scope="row" { (name) } @for cell in cells { (data(cell)) } }
                        }
                    }
                }
            }
            @if !table.note.is_empty() { p.note { (table.note) } }
        }
    }
}

fn scenario(results: &ResultSet) -> Markup {
    let mut lines = results.scenario.lines();
    let shown: Vec<String> = lines.by_ref().take(MOST_SCENARIO_LINES).map(plain).collect();
    html! {
        @if !results.command.is_empty() {
            p { "To reproduce these results, run this in the folder that holds the report:" }
            pre { (plain(&results.command)) }
        }
        pre.scenario { (shown.join("\n")) }
        @if lines.next().is_some() { p.note { "The rest is in scenario.toml." } }
    }
}

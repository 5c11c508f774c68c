//! The full report: one page that needs no other file.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::caveats::caveats;
use super::headline::{LabelledMetric, MetricIndex};
use super::table::TextTable;
use super::words::{counted, plain};
use super::{Chart, agreement, answer, findings, verdicts};
use crate::results::ResultSet;

/// A large grid's scenario runs to megabytes, which the file beside the page holds anyway.
const MOST_SCENARIO_LINES: usize = 600;

pub(crate) fn html(results: &ResultSet, charts: &[Chart]) -> String {
    let title = plain(&results.title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { (title) }
                @for paragraph in results.description.split("\n\n").filter(|it| !it.trim().is_empty()) {
                    p.description { (plain(paragraph)) }
                }
                (conclusions(results))
                @if !charts.is_empty() { h2 { "Charts" } }
                @for chart in charts {
                    figure id=(chart.name) { (PreEscaped(&chart.svg)) }
                }
                (tables(results))
                (scenario(results))
            }
        }
    };
    page.into_string() + "\n"
}

fn conclusions(results: &ResultSet) -> Markup {
    let (findings, caveats) =
        (findings(results), caveats(results, &MetricIndex::of(results).in_full()));
    let answer = answer::sentences(results);
    html! {
        @if !answer.is_empty() {
            h2 { "Answer" }
            @for sentence in &answer { p.lead { (sentence) } }
            @if let Some(own) = answer::table(results, usize::MAX).filter(|_| results.search.is_none()) { (table(&own)) }
        }
        @if let Some(own) = &results.agreement {
            h2 { "Against the " (agreement::witness(own)) }
            p.lead { (agreement::verdict(own)) }
            (table(&agreement::table(own)))
            ul { @for remark in agreement::remarks(own) { li { (remark) } } }
            @if let Some(fitted) = &own.fitted {
                h3 { "fitted.toml" }
                pre { (fitted.lines().map(plain).collect::<Vec<_>>().join("\n")) }
            }
        }
        @if let Some(summary) = verdicts::summary(results) {
            h2 { "Verdicts" }
            p.lead { (summary) }
            @if let Some(checks) = verdicts::table(results) { div.verdicts { (grid(&checks)) } }
        }
        @if findings.len() > answer.len() {
            h2 { "Findings" }
            ul { @for finding in findings.iter().skip(answer.len()) { li { (finding) } } }
        }
        @for caveat in caveats { p.caveat { strong { "Caveat. " } (caveat) } }
        @for warning in &results.warnings { p.caveat { strong { "Warning. " } (plain(warning)) } }
    }
}

fn tables(results: &ResultSet) -> Markup {
    let metrics = MetricIndex::of(results);
    let by_name =
        |metric: LabelledMetric| LabelledMetric { label: plain(&metric.id.to_string()), ..metric };
    let all: Vec<LabelledMetric> = metrics.all().into_iter().map(by_name).collect();
    html! {
        h2 { "Tables" }
        (table(&TextTable::of_means(results, &metrics.in_full()).upright()))
        @if let Some(changes) = TextTable::of_changes(results, usize::MAX) { (table(&changes.upright())) }
        @if let Some(own) = answer::table(results, usize::MAX).filter(|_| results.search.is_some()) { (table(&own)) }
        details {
            summary { "All " (counted(all.len() as f64, "metric")) }
            (table(&TextTable::of_means(results, &all).transposed()))
        }
    }
}

fn table(table: &TextTable) -> Markup {
    html! { h3 { (table.title) } (grid(table)) }
}

fn grid(table: &TextTable) -> Markup {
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
        h2 { "Scenario" }
        @if !results.command.is_empty() {
            p { "To reproduce these results, run this in the folder that holds the report:" }
            pre { (plain(&results.command)) }
        }
        pre.scenario { (shown.join("\n")) }
        @if lines.next().is_some() { p.note { "The rest is in scenario.toml." } }
        footer { "Simulated by fleetsim " (plain(results.program.trim_start_matches("fleetsim "))) }
    }
}

//! What a run ends on: short tables, caveats and verdicts, in plain text.

use comfy_table::{CellAlignment, presets};

use super::caveats::caveats;
use super::headline::Metrics;
use super::table::{MOST_VARIANTS, Table};
use super::words::{plain, shorten};
use super::{search, verdicts};
use crate::results::Results;

const WIDTH: usize = 100;
const LONGEST_NAME: usize = 44;
const GAP: usize = 3;

/// Ends with a newline.
pub(crate) fn terminal(results: &Results) -> String {
    let mut blocks = vec![wrap(&plain(&results.title), "", "")];
    if let Some(search) = &results.search {
        blocks.push(table(&search::trials(results, search), 2));
    }
    blocks.push(table(&Table::of_means(results, &Metrics::of(results).headlines()).upright(), 2));
    blocks.extend(Table::of_changes(results).map(|changes| table(&changes.upright(), 1)));
    blocks.push(caveats(results).iter().map(|it| wrap(it, "Caveat: ", "        ")).collect());
    blocks.push(checks(results));
    if let Some(search) = &results.search {
        blocks.push(
            search::conclusion(results, search).iter().map(|it| wrap(it, "", "  ")).collect(),
        );
    }
    blocks.retain(|block| !block.trim().is_empty());
    blocks.join("\n")
}

fn checks(results: &Results) -> String {
    let Some(summary) = verdicts::summary(results) else { return String::new() };
    let many = results.variants.len() > MOST_VARIANTS;
    let lines = verdicts::lines(results, if many { 1 } else { MOST_VARIANTS });
    let mut checks: Vec<&str> = Vec::new();
    for line in &lines {
        if !checks.contains(&line.check.as_str()) {
            checks.push(&line.check);
        }
    }
    let name = |line: &verdicts::Line| shorten(&line.short_name, LONGEST_NAME);
    let width = lines.iter().map(|line| name(line).chars().count()).max().unwrap_or(0);
    let mut out = String::new();
    for check in checks {
        out += &wrap(check, "Check: ", "       ");
        for line in lines.iter().filter(|line| line.check == check) {
            let lead = format!("  {}  {:width$}  ", line.word(), name(line));
            out += &wrap(&line.evidence, &lead, &" ".repeat(width + 10));
        }
    }
    out + &wrap(&(summary + if many { " See checks.csv for each." } else { "" }), "", "")
}

/// Columns that do not fit go on in further parts. Variants that stand side by side all appear,
/// but of metrics only as many as `parts` hold.
fn table(table: &Table, parts: usize) -> String {
    let Some(head) = table.rows.first().filter(|head| head.len() > 1) else { return String::new() };
    let text = |row: usize, column: usize| {
        let cell = table.rows[row].get(column).map_or("", String::as_str);
        match (row, column) {
            (1.., 0) => shorten(cell, LONGEST_NAME),
            (0, _) => {
                let lines = lines(&shorten(cell, 2 * LONGEST_NAME), 16);
                lines.iter().map(|line| shorten(line, 24)).collect::<Vec<_>>().join("\n")
            }
            _ => cell.to_owned(),
        }
    };
    let width = |column: usize| {
        let widest = |row| text(row, column).lines().map(|line| line.chars().count()).max();
        GAP + (0..table.rows.len()).filter_map(widest).max().unwrap_or(0)
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut used = WIDTH;
    for column in 1..head.len() {
        if used + width(column) > WIDTH {
            groups.push(vec![0]);
            used = width(0) - 1;
        }
        used += width(column);
        groups.last_mut().into_iter().for_each(|group| group.push(column));
    }
    let is_cut = head.len() > 6 && groups.len() > parts;
    groups.truncate(if is_cut { parts } else { usize::MAX });

    let part = |columns: &Vec<usize>| -> String {
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING);
        let cells = |row| columns.iter().map(move |column| text(row, *column));
        grid.add_rows((0..table.rows.len()).map(|row| cells(row).collect::<Vec<_>>()));
        for (at, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((if at == 0 { 2 } else { GAP as u16 }, 0));
            column.set_cell_alignment(CellAlignment::Left);
        }
        grid.trim_fmt() + "\n"
    };
    let parts: Vec<String> = groups.iter().map(part).collect();
    let note =
        format!("{} {}", table.note, if is_cut { "More metrics are in the files." } else { "" });
    wrap(&table.title, "", "") + &parts.join("\n") + &wrap(&note, "  ", "  ")
}

/// Breaks at spaces.
fn lines(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                *line += &format!(" {word}");
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

fn wrap(text: &str, lead: &str, indent: &str) -> String {
    let lines = lines(text, WIDTH - indent.len().max(lead.chars().count()));
    let leads = [lead].into_iter().chain(std::iter::repeat(indent));
    leads.zip(lines).map(|(lead, line)| format!("{lead}{line}\n")).collect()
}

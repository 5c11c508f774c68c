//! What a run ends on: short tables, caveats and verdicts, in plain text.

use comfy_table::presets;

use super::caveats::caveats;
use super::choice::Choice;
use super::findings::{unrecovered, worst_hit};
use super::headline::MetricIndex;
use super::table::TextTable;
use super::words::{plain, shorten};
use super::{agreement, answer, verdicts};
use crate::results::ResultSet;

const WIDTH: usize = 100;
const LONGEST_NAME: usize = 44;
const GAP: usize = 3;
const MOST_CHANGES: usize = 4;
/// Of a search's scan; the report has them all.
const MOST_TRIALS: usize = 8;

/// Ends with a newline. `files` says where the files are.
pub(crate) fn terminal(results: &ResultSet, files: &str) -> String {
    let mut blocks = vec![wrap(&plain(&results.title), "", "")];
    blocks.extend(answer::table(results, MOST_TRIALS).map(|table| in_parts(&table, 2)));
    // Beside many answers, the means of each would drown them.
    if results.answers.is_none() && results.margins.is_none() {
        blocks.extend(of_variants(results));
    }
    if let Some(own) = &results.agreement {
        // A fit's question is the model, and not the metrics of its replay.
        blocks.truncate(if own.fitted.is_some() { 1 } else { usize::MAX });
        blocks.push(agreement::remarks(own).map(|it| wrap(&it, "", "  ")).collect());
        blocks.push(in_parts(&agreement::table(own), usize::MAX));
        blocks.push(wrap(&agreement::verdict(own), "", "  "));
    }
    let mut sentences = answer::sentences(results).into_iter();
    // It comes last and on one line, to be copied.
    let answer = sentences.next().map(|answer| answer + "\n");
    blocks.push(sentences.map(|sentence| wrap(&sentence, "", "  ")).collect());
    blocks.extend([files.to_owned()].into_iter().chain(answer));
    blocks.retain(|block| !block.trim().is_empty());
    blocks.join("\n")
}

fn of_variants(results: &ResultSet) -> Vec<String> {
    let mut blocks = Vec::new();
    let metrics = MetricIndex::of(results);
    let means = TextTable::of_means(results, &metrics.in_brief());
    blocks.push(either_way(&means, 2));
    // A search's answer is set against the baseline in its conclusion.
    let changes = TextTable::of_changes(results, MOST_CHANGES).filter(|_| !results.is_search());
    blocks.extend(changes.map(|changes| in_parts(&changes, 1)));
    blocks.push(worst_hit(results).iter().map(|it| wrap(it, "", "  ")).collect());
    let shown = [metrics.in_brief(), metrics.telling(MOST_CHANGES)].concat();
    blocks.push(
        caveats(results, &shown)
            .concat()
            .iter()
            .map(|it| wrap(it, "Caveat: ", "        "))
            .collect(),
    );
    blocks.extend(verdicts::table(results).map(|checks| either_way(&checks, usize::MAX)));
    blocks.push(unrecovered(results).iter().map(|it| wrap(it, "", "  ")).collect());
    let summary = verdicts::summary(results).filter(|_| !results.is_search());
    let choice = Choice::of(results).map(|own| own.in_words(results));
    blocks.push(
        summary.into_iter().chain(choice).map(|sentence| wrap(&sentence, "", "  ")).collect(),
    );
    blocks
}

/// With the variants side by side if they fit.
fn either_way(table: &TextTable, most: usize) -> String {
    let upright = table.clone().upright();
    in_parts(if parts(&upright).len() == 1 { &upright } else { table }, most)
}

/// At most so many of its parts.
fn in_parts(table: &TextTable, most: usize) -> String {
    let mut parts = parts(table);
    if parts.is_empty() {
        return String::new();
    }
    let cut = if parts.len() > most { "More metrics are in the files." } else { "" };
    parts.truncate(most);
    let note = wrap(&format!("{} {cut}", table.note), "  ", "  ");
    wrap(&table.title, "", "") + &parts.join("\n") + &note
}

/// Columns that do not fit the width go on in further parts, each with the rows' names.
fn parts(table: &TextTable) -> Vec<String> {
    let widest = |cells: &[String]| {
        cells.iter().flat_map(|cell| cell.lines()).map(|it| it.chars().count()).max().unwrap_or(0)
    };
    let mut columns = table.transposed().rows;
    for (at, cells) in columns.iter_mut().enumerate() {
        let longest = if at == 0 { LONGEST_NAME } else { WIDTH };
        cells[1..].iter_mut().for_each(|cell| *cell = shorten(cell, longest));
        let head = lines(&shorten(&cells[0], 2 * LONGEST_NAME), widest(&cells[1..]).max(16));
        let head: Vec<_> = head.iter().map(|line| shorten(line, LONGEST_NAME)).collect();
        cells[0] = head.join("\n");
    }
    let Some((names, columns)) = columns.split_first() else { return Vec::new() };
    let mut groups: Vec<Vec<&Vec<String>>> = Vec::new();
    let mut used = WIDTH;
    for column in columns {
        if used + GAP + widest(column) > WIDTH {
            groups.push(vec![names]);
            used = 2 + widest(names);
        }
        used += GAP + widest(column);
        groups.last_mut().into_iter().for_each(|group| group.push(column));
    }
    let part = |columns: &Vec<&Vec<String>>| -> String {
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING);
        grid.add_rows((0..names.len()).map(|row| columns.iter().map(move |cells| &cells[row])));
        for (at, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((if at == 0 { 2 } else { GAP as u16 }, 0));
        }
        grid.trim_fmt() + "\n"
    };
    groups.iter().map(part).collect()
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

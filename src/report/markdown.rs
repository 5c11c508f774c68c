//! The short report, for a pull request.

use super::Chart;
use super::front::Front;
use super::headline::MetricIndex;
use super::table::TextTable;
use super::words::plain;
use crate::results::ResultSet;

const MOST_CHARTS: usize = 2;

/// Charts are linked as `charts/NAME.png`.
pub(crate) fn markdown(results: &ResultSet, charts: &[Chart]) -> String {
    let mut blocks = vec![format!("## {}", escape(&results.title)), escape(&results.description)];
    let front = Front::of(results, charts);
    let image = |chart: &&Chart| format!("![{}](charts/{}.png)", escape(&chart.title), chart.name);
    let table = |own: &TextTable| [escape(&own.title) + ":", grid(&own.rows), escape(&own.note)];
    let points = |all: &mut dyn Iterator<Item = String>| {
        all.map(|point| format!("- {point}\n")).collect::<String>()
    };
    let verdict = |(at, own): (usize, &String)| {
        if at == 0 { format!("**{}**", escape(own)) } else { escape(own) }
    };
    blocks.push(front.verdicts.iter().enumerate().map(verdict).collect::<Vec<_>>().join(" "));
    blocks.extend(front.system.iter().map(image));
    for (heading, all) in
        [("What each variant changes:", &front.variants), ("Events:", &front.events)]
    {
        let mut terms =
            all.iter().map(|(name, what)| format!("**{}**: {}", escape(name), escape(what)));
        blocks.extend(
            [heading.to_owned(), points(&mut terms)].into_iter().filter(|_| !all.is_empty()),
        );
    }
    blocks.push(escape(&front.assumptions));
    blocks.extend(front.evidence.iter().flat_map(table));
    let caveat = |(text, more): &(String, Vec<String>)| match more.len() {
        0 => format!("**Caveat:** {}", escape(text)),
        more => {
            format!("**Caveat:** {} The full report has {more} more of this kind.", escape(text))
        }
    };
    let findings = front.remarks.iter().chain(&front.findings).map(|it| escape(it));
    blocks.push(points(&mut findings.chain(front.caveats.iter().map(caveat))));

    let metrics = MetricIndex::of(results).in_brief();
    if !metrics.is_empty() && results.margins.is_none() {
        blocks.extend(table(&TextTable::of_means(results, &metrics).upright()));
    }
    blocks.extend(front.charts.iter().take(MOST_CHARTS).map(image));
    blocks.push("The full report is `report.html`. To reproduce it, from its folder:".into());
    // Nothing can end an indented block from within its line, as a fence can be ended.
    blocks.push(format!("    {}", plain(&results.command)));
    let blocks = blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty());
    blocks.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn grid(rows: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| {
        row.iter().map(|cell| format!("| {} ", escape(cell))).collect::<String>() + "|\n"
    };
    let Some((head, body)) = rows.split_first() else { return String::new() };
    line(head) + &"|---".repeat(head.len()) + "|\n" + &body.iter().map(line).collect::<String>()
}

/// Escapes only what could be markup where it stands, so that the file also reads as text.
fn escape(text: &str) -> String {
    let text = plain(text);
    let text = text.trim();
    let mut out = String::new();
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '|' | '#' | '~' | '$' => true,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            // Lists, links and emoji.
            '-' | '+' | '=' => before.is_empty(),
            '.' | ')' if before.chars().all(|c| c.is_ascii_digit()) => {
                !after.starts_with(char::is_numeric)
            }
            '.' => before.ends_with(['w', 'W']) && after.starts_with(char::is_alphanumeric),
            ':' => after.starts_with(|c| c != ' '),
            _ => false,
        };
        out.extend(is_markup.then_some('\\').into_iter().chain([c]));
        // No backslash stops a mention or an address from becoming a link; a word joiner does.
        out.extend((c == '@').then_some('\u{2060}'));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_markup_is_escaped() {
        assert_eq!(escape("baseline: peak_rps 1.5 (10%)."), "baseline: peak_rps 1.5 (10%).");
        assert_eq!(escape("1. _a_|[b](http://c)\n<i>"), r"1\. \_a\_\|\[b\](http\://c) \<i\>");
        assert_eq!(escape("    - www.x.org"), r"\- www\.x.org");
    }
}

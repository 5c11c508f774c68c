//! What `kubectl get` prints: columns that are aligned with spaces, under names in capitals.

use super::{Inventory, Keys, plausible};
use crate::scenario::input::Room;
use crate::scenario::input::digest::Digest;
use crate::scenario::input::header::{DELIMITERS, folded};
use crate::scenario::input::names::{Distinct, Names};
use crate::scenario::input::text::{Text, at_line, is_remark, shown, trim};

/// A cell may hold single spaces, as in "2 (5m ago)".
fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split("  ").map(trim).filter(|cell| !cell.is_empty())
}

/// A table that is pasted from a web page is aligned with no-break spaces.
fn respaced(line: &str) -> String {
    line.replace('\u{a0}', " ")
}

fn is_header(line: &str) -> bool {
    let is_plain = !line.contains(DELIMITERS) && !line.contains(char::is_lowercase);
    is_plain && cells(line).count() > 1 && cells(line).any(|cell| cell == "NAME")
}

/// A title or the command may stand above it.
fn header(text: &Text) -> Option<(u64, String)> {
    text.first_lines()
        .take(3)
        .map(|(at, line)| (at, respaced(&line)))
        .find(|(_, line)| is_header(line))
}

pub(super) fn is_table(text: &Text) -> bool {
    header(text).is_some()
}

pub(super) fn read(
    text: Text,
    names_column: Option<&str>,
    keys_column: Option<&str>,
    room: &Room,
) -> Result<Inventory, String> {
    let (first, header) = header(&text).unwrap_or_default();
    let place = |name: &str| {
        cells(&header).position(|own| folded(own) == folded(name)).ok_or_else(|| {
            let all = shown(&cells(&header).collect::<Vec<_>>().join(", "));
            at_line(first, format!("no column {} in {all}: name one of these columns", shown(name)))
        })
    };
    let (name_at, key_at) =
        (place(names_column.unwrap_or("NAME"))?, keys_column.map(place).transpose()?);
    let (mut names, mut keys, mut of_instance) =
        (Names::default(), Distinct::default(), Vec::new());
    let (mut digest, width) = (Digest::of("a table from kubectl"), cells(&header).count());
    text.each_line(|number, line| {
        let line = &respaced(line);
        let row: Vec<&str> = cells(line).collect();
        if row.is_empty() || number <= first || is_remark(trim(line)) || is_header(line) {
            digest.skip(
                "titles, comments or repeated headers",
                u64::from(!row.is_empty() && number != first),
            );
            return Ok(());
        }
        // An empty cell would shift those after it.
        if row.len() != width && (name_at.max(key_at.unwrap_or(0)) > 0 || row.len() < 2) {
            return Err(format!(
                "{} does not have the header's {width} columns: mend or delete the row",
                shown(trim(line))
            ));
        }
        of_instance.extend(key_at.map(|at| keys.number(row[at])).transpose()?);
        names.push(plausible(row[name_at])?)?;
        room.keep(names.bytes() + keys.bytes() + size_of_val(of_instance.as_slice()))
    })?;
    Ok(Inventory { names, keys: key_at.map(|_| Keys { names: keys.names, of_instance }), digest })
}

//! Writes resolved variants as one scenario file that gives the same results.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml::{Table, Value};

use super::tree::Node;
use super::{Variant, files};

/// Where a resolved document names files, and where those are.
pub(super) fn inputs(written: &Node, scenario: &Path) -> Vec<(Vec<String>, PathBuf)> {
    let of_section = |(section, keys): (&'static str, &'static str)| {
        written.get(section).into_iter().flat_map(Node::entries).filter_map(move |(name, entry)| {
            let path = [section, name].into_iter().chain(keys.split('.')).map(str::to_owned);
            Some((
                path.collect(),
                files::locate(scenario, keys.split('.').try_fold(entry, Node::get)?),
            ))
        })
    };
    let places = [("fleet", "names_file"), ("controller", "file"), ("controller", "rate.file")];
    places.into_iter().flat_map(of_section).collect()
}

/// With the paths of its files as the user gave them.
pub(crate) fn as_written(variants: &[Variant]) -> String {
    render(variants, |variant| variant.written.clone())
}

/// For each file that the variants read, the name of its copy in an output folder.
pub(crate) fn copies(variants: &[Variant]) -> IndexMap<PathBuf, String> {
    let mut copies = IndexMap::new();
    for (_, path) in variants.iter().flat_map(|variant| &variant.inputs) {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let name =
            path.file_name().unwrap_or_default().to_string_lossy().replace(|c| !plain(c), "_");
        let free =
            |name: &String| !copies.values().any(|taken: &String| taken.eq_ignore_ascii_case(name));
        let numbered = (2..).map(|number| format!("inputs/{number}-{name}"));
        let copy =
            [format!("inputs/{name}")].into_iter().chain(numbered).find(free).unwrap_or_default();
        copies.entry(path.clone()).or_insert(copy);
    }
    copies
}

/// For an output folder, with the paths of those copies.
pub(crate) fn with_copies(variants: &[Variant]) -> String {
    with_paths(variants, &copies(variants))
}

/// With another path for each file that they read.
pub(crate) fn with_paths(variants: &[Variant], copies: &IndexMap<PathBuf, String>) -> String {
    render(variants, |variant| {
        let mut written = variant.written.clone();
        for (keys, path) in &variant.inputs {
            let section = written.get_mut(&keys[0]);
            if let Some(file) = keys[1..].iter().fold(section, |table, key| table?.get_mut(key)) {
                *file = copies[path].as_str().into();
            }
        }
        written
    })
}

fn render(variants: &[Variant], table_of: impl Fn(&Variant) -> Table) -> String {
    let Some((baseline, others)) = variants.split_first() else { return String::new() };
    let (baseline, mut text) = (table_of(baseline), String::new());
    let (sections, top): (Table, Table) =
        baseline.clone().into_iter().partition(|(_, value)| value.is_table());
    write_keys(&top, "", &mut text);
    for (section, entries) in &sections {
        for (name, entry) in entries.as_table().into_iter().flatten() {
            _ = writeln!(text, "\n[{section}.{}]", key(name));
            entry.as_table().into_iter().for_each(|entry| write_keys(entry, "", &mut text));
        }
    }
    for variant in others {
        _ = writeln!(text, "\n[variant.{}]", key(&variant.name));
        write_keys(&changes(&table_of(variant), &baseline), "", &mut text);
    }
    text
}

/// What must be merged over `base` to give `table`.
fn changes(table: &Table, base: &Table) -> Table {
    let changed =
        table.iter().filter(|(key, value)| base.get(*key) != Some(value)).map(|(key, value)| {
            let inner = value.as_table().zip(base.get(key).and_then(Value::as_table));
            (
                key.clone(),
                inner.map_or_else(
                    || value.clone(),
                    |(table, base)| {
                        // Some points of a curve would be taken for all.
                        let kept = table.clone().into_iter().filter(|_| key == "at");
                        Table::from_iter(kept.chain(changes(table, base))).into()
                    },
                ),
            )
        });
    let removed = base.keys().filter(|key| !table.contains_key(*key));
    changed.chain(removed.map(|key| (key.clone(), false.into()))).collect()
}

/// Dotted keys, so that each line can be found and read on its own.
fn write_keys(table: &Table, prefix: &str, text: &mut String) {
    for (name, value) in table {
        match value.as_table().filter(|inner| !inner.is_empty()) {
            Some(inner) => write_keys(inner, &format!("{prefix}{}.", key(name)), text),
            None => _ = writeln!(text, "{prefix}{} = {value}", key(name)),
        }
    }
}

fn key(name: &str) -> String {
    let bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if bare { name.to_owned() } else { Value::from(name).to_string() }
}

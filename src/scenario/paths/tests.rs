//! An ending keeps its meaning for good. `tests/data/README.md` describes the lists.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::*;
use crate::scenario::Document;

/// A line is a full name, with the start that may be left out in brackets. Whatever took over a
/// longer ending would take over this shortest one too.
fn assert_kept(list: &Path, names: &[String], meaning: impl Fn(&str) -> Result<String, String>) {
    let mut lines = fs::read_to_string(list).unwrap_or_default();
    let mut listed = BTreeSet::new();
    for line in lines.lines() {
        let name = line.replace(['[', ']'], "");
        assert_eq!(meaning(line.rsplit(']').next().unwrap()).as_ref(), Ok(&name), "{line}");
        listed.insert(name);
    }
    let new: Vec<&String> = names.iter().filter(|name| listed.insert((*name).clone())).collect();
    if std::env::var_os("ADD_PROMISES").is_none() {
        return assert!(new.is_empty(), "to promise {new:?}: ADD_PROMISES=1 cargo test promised");
    }
    for name in new {
        let mut cuts = name.rmatch_indices('.').map(|(dot, _)| name.split_at(dot + 1));
        lines += &match cuts.find(|(_, ending)| meaning(ending).as_ref() == Ok(name)) {
            Some((start, ending)) => format!("[{start}]{ending}\n"),
            None => format!("{name}\n"),
        };
    }
    fs::write(list, lines).unwrap();
}

fn assert_endings_kept(scenario: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/v1").join(scenario);
    let document = Document::read(&file).unwrap();
    let mut walk = Walk { found: Vec::new(), choices: Vec::new(), removing: false };
    walk.table(Some(&document.baseline), Plan::keys(), "", true);
    let in_use = walk.found.into_iter().filter(|(.., in_use)| *in_use);
    let keys: Vec<String> = in_use.map(|(path, ..)| path).collect();
    assert_kept(&file.with_extension("keys"), &keys, |ending| {
        full_path(&document.baseline, ending, false).map(|(path, _)| path)
    });
    let metrics = &document.variants(|_| false).unwrap()[0].metrics;
    let metrics: Vec<String> = metrics.iter().map(ToString::to_string).collect();
    assert_kept(&file.with_extension("metrics"), &metrics, |ending| {
        by_ending("metric", ending, metrics.iter().map(String::as_str)).map(str::to_owned)
    });
}

#[test]
fn promised_endings_keep_their_meaning_in_a_small_scenario() {
    assert_endings_kept("small.toml");
}

#[test]
fn promised_endings_keep_their_meaning_among_every_key() {
    assert_endings_kept("every-key.toml");
}

#[test]
fn what_is_removed_is_a_table_that_is_there() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/search-shards.toml");
    let document = Document::read(&file).unwrap();
    let path = |removing| full_path(&document.baseline, "backup", removing).unwrap().0;
    assert_eq!(path(true), "source.search.calls.shards.backup");
    assert_eq!(path(false), "controller.query.backup");
}

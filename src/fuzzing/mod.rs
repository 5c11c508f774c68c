//! What the targets in `.fuzz/` call. It panics on what they seek, and is in no other build but tests.

mod inputs;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::experiment::grid::Grid;
use crate::experiment::{self, Limits, Runner};
use crate::explore::{Explorer, Question, Setup};
use crate::report;
use crate::results::files::stored::Stored;
use crate::results::files::{json, tables};
use crate::results::{Agreement, ResultSet, Shard, ShownReplication};
use crate::scenario::{Document, Error, Setting, Variant};
pub use inputs::{inventories, logs};

const SMALL: Limits = Limits { requests: 5000, bytes: 2_000_000 };
const SHOWN: ShownReplication = ShownReplication::Number(1);
const FILE: &str = "s.toml";
const BASE: &str = "duration = '1m'\nreplications = 2\nfleet.f.size = 3\nsource.s = {}\n\
                    controller.c.interval = '20s'";
/// Those that the scenarios in `tests/data/v1` name.
const FILES: [(&str, &[u8]); 3] = [
    ("amounts.csv", include_bytes!("../../tests/data/v1/amounts.csv")),
    ("arrivals.csv", include_bytes!("../../tests/data/v1/arrivals.csv")),
    ("hosts.csv", include_bytes!("../../tests/data/v1/hosts.csv")),
];
const MOST_QUESTIONS: usize = 3;

/// Reads a scenario file, and runs it if it is small.
pub fn scenario(text: &str) {
    is_short(run_text(text, &FILES));
}

/// Applies lines of `PATH=VALUE` to a scenario: the last as `--vary`, and the others as `--set`.
pub fn settings(text: &str) {
    let mut settings: Vec<Setting> =
        text.lines().filter_map(|line| Setting::parse("--set", line).ok()).collect();
    let varied = Vec::from_iter(settings.pop());
    is_short(document(BASE, &FILES).and_then(|mut document| {
        settings.iter().try_for_each(|setting| document.set(setting))?;
        run(&Grid::new(&[("s".into(), document)], &varied, SMALL)?.variants, None)
    }));
}

/// Reads stored results, and writes all that is made of them but the charts.
pub fn stored(bytes: &[u8]) {
    let Ok(Stored { results, .. }) = Stored::parse(bytes) else { return };
    for table in tables::ALL {
        _ = table.write(&results, &mut std::io::sink());
    }
    json::overview(&results);
    report::terminal(&results, "");
    report::html(&results, &[]);
    report::markdown(&results, &[]);
}

/// Answers the page of `explore`. Each line is a message, and the first may be a setup.
pub fn page(bytes: &[u8]) {
    for reply in replies(bytes) {
        assert!(!reply.is_empty());
    }
}

fn replies(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut lines = bytes.split(|byte| *byte == b'\n').peekable();
    let given = lines.peek().and_then(|line| serde_json::from_slice::<Setup>(line).ok());
    lines.next_if(|_| given.is_some());
    let mut setup =
        given.unwrap_or_else(|| Setup { file: FILE.into(), text: BASE.into(), ..Setup::default() });
    // One without content would be read from disk.
    setup.inputs.retain(|(_, content)| content.is_some());
    let Ok(explorer) = Explorer::new(setup, SMALL) else { return Vec::new() };
    let reply = |mut question: Question| {
        question.replications = question.replications.min(2);
        explorer.reply(&Runner::silent(SMALL), &question)
    };
    let questions = lines.filter_map(|line| serde_json::from_slice(line).ok());
    questions.take(MOST_QUESTIONS).map(reply).collect()
}

/// It can read these files, and none on disk.
fn document(text: &str, files: &[(&str, &[u8])]) -> Result<Document, Error> {
    let files = files.iter().map(|(name, bytes)| (name.into(), Some(bytes.to_vec())));
    Ok(Document::parse(Path::new(FILE), text)?.sealed(SMALL.bytes, files.collect()))
}

fn run_text(text: &str, files: &[(&str, &[u8])]) -> Result<(), Error> {
    run(&document(text, files)?.variants(|_| true)?, None)
}

/// One replication of the last variant. What it stores must open again.
fn run(variants: &[Variant], agreement: Option<Agreement>) -> Result<(), Error> {
    let first = Shard { number: 1, of: u32::MAX };
    let last = &variants[variants.len() - 1..];
    let found = Runner::silent(SMALL).run(last, Some(SHOWN), first)?;
    let results = ResultSet { agreement, ..experiment::results(last, found) };
    if let Err(error) = document(&results.scenario, &[]).and_then(|own| own.variants(|_| true)) {
        assert!(error.to_string().contains("inputs/"), "{error}");
    }
    let mut bytes = Vec::new();
    Stored::new(results, SHOWN, None, Vec::new()).write(&mut bytes).unwrap();
    Stored::parse(&bytes).unwrap();
    Ok(())
}

fn is_short(result: Result<(), Error>) {
    let message = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.chars().count() < 3000, "{message}");
}

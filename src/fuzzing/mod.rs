//! What the targets in `fuzz/` call. It panics on what they seek, and is in no other build but tests.

#[cfg(test)]
mod tests;

use std::path::Path;

use crate::experiment::grid::Grid;
use crate::experiment::{self, Limits, Runner};
use crate::report;
use crate::results::files::stored::Stored;
use crate::results::files::{json, tables};
use crate::results::{Shard, ShownReplication};
use crate::scenario::{Document, Error, Setting, Variant};

const SMALL: Limits = Limits { requests: 5000, bytes: 2_000_000 };
const SHOWN: ShownReplication = ShownReplication::Number(1);

/// Reads a scenario file, and runs it if it is small.
pub fn scenario(text: &str) {
    is_short(run_file(Path::new("s.toml"), text));
}

fn run_file(file: &Path, text: &str) -> Result<(), Error> {
    run(&Document::parse(file, text)?.variants(|_| true)?)
}

/// Applies lines of `PATH=VALUE` to a scenario: the last as `--vary`, and the others as `--set`.
pub fn settings(text: &str) {
    let mut settings: Vec<Setting> =
        text.lines().filter_map(|line| Setting::parse("--set", line).ok()).collect();
    let varied = Vec::from_iter(settings.pop());
    let base = "duration = '1m'\nreplications = 1\nfleet.f.size = 3\nsource.s = {}\n\
                controller.c.interval = '20s'";
    is_short(Document::parse(Path::new("s.toml"), base).and_then(|mut document| {
        settings.iter().try_for_each(|setting| document.set(setting))?;
        run(&Grid::new(&[("s".into(), document)], &varied, SMALL)?.variants)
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

/// One replication of the last variant. What it stores must open again.
fn run(variants: &[Variant]) -> Result<(), Error> {
    let runner = Runner::silent(SMALL);
    let first = Shard { number: 1, of: u32::MAX };
    let last = &variants[variants.len() - 1..];
    let results = experiment::results(last, runner.run(last, Some(SHOWN), first)?);
    if let Err(error) = Document::parse(Path::new("s.toml"), &results.scenario)
        .and_then(|own| own.variants(|_| true))
    {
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

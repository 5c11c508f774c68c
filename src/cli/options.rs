//! The options that several commands share.

use std::num::NonZeroUsize;
use std::path::Path;

use bytesize::ByteSize;
use clap::Args;

use super::CliError;
use super::console::{self, Bar};
use crate::experiment::{Limits, Runner};
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, quoted, suggestion, thousands};

/// More threads than this only cost memory.
const MOST_THREADS: usize = 256;

#[derive(Args, Default)]
#[command(next_help_heading = "Scenario")]
pub(super) struct Changes {
    /// Change a setting of the baseline. PATH may be shortened to an ending, and VALUE needs no quotes
    #[arg(long, value_name = "PATH=VALUE", value_parser = |text: &str| Setting::parse("--set", text))]
    set: Vec<Setting>,
    /// Add a check to those of the file, such as 'peak_rps <= 40'
    #[arg(long, value_name = "CHECK")]
    check: Vec<String>,
    /// Use other random draws
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
    /// Run each variant so many times
    #[arg(long, value_name = "N")]
    replications: Option<String>,
}

impl Changes {
    pub(super) fn checks(&self) -> &[String] {
        &self.check
    }

    pub(super) fn settings(&self) -> impl Iterator<Item = Setting> {
        let own = [("--seed", &self.seed), ("--replications", &self.replications)];
        let own = own
            .into_iter()
            .filter_map(|(flag, value)| Some(Setting::new(flag, &flag[2..], value.as_ref()?)));
        self.set.iter().cloned().chain(own)
    }

    pub(super) fn load(&self, file: &Path, runner: &Runner<'_>) -> Result<Document, Error> {
        let mut document = Document::read(file)?.within(runner.limits.bytes);
        self.settings().try_for_each(|setting| document.set(&setting))?;
        self.check.iter().for_each(|check| document.add_check("--check", check));
        Ok(document)
    }
}

/// The baseline, and the variants named in `only`, or all if it is empty.
pub(super) fn chosen_variants(document: &Document, only: &[String]) -> Result<Vec<Variant>, Error> {
    let only = variant_names(document, only)?;
    document.variants(|name| only.is_empty() || only.contains(&name))
}

/// Each once.
pub(super) fn variant_names<'a>(
    document: &'a Document,
    given: &'a [String],
) -> Result<Vec<&'a str>, Error> {
    let known = [BASELINE].into_iter().chain(document.variant_names());
    Ok(indexmap::IndexSet::<_>::from_iter(names_among(given, known, "variant")?)
        .into_iter()
        .collect())
}

/// Each of `given` is a known name, or several with commas between them.
pub(super) fn names_among<'a>(
    given: &'a [String],
    known: impl Iterator<Item = &'a str> + Clone,
    what: &str,
) -> Result<Vec<&'a str>, Error> {
    let is_known = |name: &str| known.clone().any(|own| own == name);
    let parts = |text: &'a String| {
        if is_known(text) { vec![text.as_str()] } else { text.split(',').map(str::trim).collect() }
    };
    let names: Vec<&str> = given.iter().flat_map(parts).collect();
    match names.iter().find(|name| !is_known(name)) {
        Some(name) => Err(Error::new(format!("--only: there is no {what} {}", quoted(name)))
            .help(suggestion(name, known))),
        None => Ok(names),
    }
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub(super) struct Resources {
    /// Run so many replications at once [default: all cores]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    threads: Option<NonZeroUsize>,
    /// Refuse a run that makes more requests [default: 10 billion]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_requests: Option<u64>,
    /// Refuse to use more memory, such as 4GB [default: half of what is available]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
}

fn parse_threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a count from 1; leave it out to use all cores")
}

fn parse_count(text: &str) -> Result<u64, &'static str> {
    thousands::warning("--max-requests", text).inspect(|warning| console::warn(warning));
    let count =
        text.replace('_', "").parse().ok().filter(|count: &f64| *count >= 1.0 && count.is_finite());
    count.map(|count| count as u64).ok_or("expected a count, such as 5000000 or 2e10")
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    thousands::warning("--max-memory", text).inspect(|warning| console::warn(warning));
    let size = text.parse().ok().map(|size: ByteSize| size.0);
    size.filter(|bytes| *bytes > 0).ok_or("expected a size, such as 500MB or 4GiB")
}

impl Resources {
    pub(super) fn limits(&self) -> Limits {
        let usual = Limits::default();
        Limits {
            requests: self.max_requests.unwrap_or(usual.requests),
            bytes: self.max_memory.unwrap_or(usual.bytes),
        }
    }

    pub(super) fn pool(&self) -> Result<rayon::ThreadPool, CliError> {
        let threads = self.threads.map_or(0, |threads| threads.get().min(MOST_THREADS));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
        pool.map_err(|why| CliError::other(format!("cannot start threads: {why}; lower --threads")))
    }

    /// Does `work` with these threads and limits, behind a progress bar that it may clear early.
    pub(super) fn with_runner<T: Send>(
        &self,
        quiet: bool,
        work: impl FnOnce(&Runner<'_>, &Bar) -> Result<T, CliError> + Send,
    ) -> Result<T, CliError> {
        let (limits, pool) = (self.limits(), self.pool()?);
        let bar = Bar::labelled("simulating", quiet);
        let progress = &|progress| bar.advance(progress);
        pool.install(|| work(&Runner { progress, ..Runner::silent(limits) }, &bar))
    }
}

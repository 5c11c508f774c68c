//! Puts results into the output folder, and tells of them on stdout.

use std::path::{Path, PathBuf};

use clap::Args;
use rayon::prelude::*;

use super::{CliError, ExitStatus, console};
use crate::report::{self, Chart, View};
use crate::results::ResultSet;
use crate::results::files::folder::{self, Folder};
use crate::results::files::stored::{self, Stored};
use crate::results::files::{json, tables};
use crate::scenario::Document;

const SCENARIO: &str = "scenario.toml";
const FITTED: &str = "fitted.toml";
const REPORTS: [&str; 2] = ["report.html", "report.md"];

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Output {
    /// The folder for the results [default: output/<file stem>]
    #[arg(short, long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
    /// Write no charts and no report
    #[arg(long)]
    no_charts: bool,
    /// Print JSON in place of the table
    #[arg(long)]
    pub(super) json: bool,
    /// Print no table and no progress
    #[arg(short, long)]
    pub(super) quiet: bool,
}

impl Output {
    pub(super) fn dir(&self, scenario: &Path) -> PathBuf {
        let stem = scenario.file_stem().filter(|stem| *stem != "." && *stem != "..");
        self.out
            .clone()
            .unwrap_or_else(|| Path::new("output").join(stem.unwrap_or("scenario".as_ref())))
    }

    /// Opens the folder before the work, so that what is wrong with it is found then.
    /// `planned` tells which tables there will be, and needs no values for that.
    pub(super) fn open(&self, dir: &Path, planned: &ResultSet) -> Result<Folder, CliError> {
        let folder = open(dir)?;
        let tables = tables::ALL.iter().filter(|table| (table.applies)(planned));
        let mut files: Vec<&str> = tables.map(|table| table.file).collect();
        files.extend([SCENARIO, stored::FILE].into_iter().chain(fitted(planned).map(|_| FITTED)));
        if !self.no_charts {
            // The results decide which charts there are. The last run's are the best guess.
            files.extend(folder.earlier().filter(|file| is_drawn(file)));
            files.extend(REPORTS.into_iter().chain(["charts/load.svg"]));
        }
        folder.reserve(&files)?;
        Ok(folder)
    }

    /// A shard has too few replications for a summary, so it gets none.
    pub(super) fn deliver(
        &self,
        dir: &Path,
        folder: Folder,
        stored: &Stored,
    ) -> Result<ExitStatus, CliError> {
        let results = &stored.results;
        let tables =
            if stored.shard.is_some() { &[tables::REPLICATIONS][..] } else { &tables::ALL };
        let drawn = stored.shard.is_none() && !self.no_charts;
        let write_tables = || {
            let tables = tables.par_iter().filter(|table| (table.applies)(results));
            tables
                .try_for_each(|table| folder.write(table.file, |out| table.write(results, out)))?;
            fitted(results)
                .into_iter()
                .try_for_each(|text| folder.write(FITTED, |out| out.write_all(text.as_bytes())))?;
            folder.write(SCENARIO, |out| out.write_all(results.scenario.as_bytes()))
        };
        let write_rest = || {
            folder.write(stored::FILE, |out| stored.write(out))?;
            if drawn {
                write_report(&folder, results, &draw(results, &View::default())?)
            } else {
                Ok(())
            }
        };
        let (tables, rest) = rayon::join(write_tables, write_rest);
        tables?;
        rest?;
        folder.commit()?;
        self.tell(dir, stored, drawn)?;
        if results.is_interrupted {
            return Err(CliError::other("interrupted; what was found so far is kept"));
        }
        Ok(if stored.shard.is_some() || results.passes() {
            ExitStatus::Passed
        } else {
            ExitStatus::CheckFailed
        })
    }

    /// The answer's sentence alone.
    pub(super) fn tell_if_quiet(&self, results: &ResultSet) -> Result<(), CliError> {
        let answer = report::answer(results).filter(|_| self.quiet && !self.json);
        answer.map_or(Ok(()), |answer| console::print(&(answer + "\n")))
    }

    fn tell(&self, dir: &Path, stored: &Stored, drawn: bool) -> Result<(), CliError> {
        if self.json {
            return console::print(&as_json(stored, dir));
        }
        let place = console::plain(&dir.display().to_string());
        let file = |name: &str| console::plain(&dir.join(name).display().to_string());
        let files = match drawn {
            true => format!("Tables and charts are in {place}. Open {}\n", file(REPORTS[0])),
            false => format!("Tables are in {place}\n"),
        };
        let model = fitted(&stored.results).map(|_| format!("The model is {}\n", file(FITTED)));
        console::print(&match stored.shard {
            _ if self.quiet => return Ok(()),
            Some(shard) => {
                format!("Shard {shard} is in {place}. Join the shards with `fleetsim merge`.\n")
            }
            None => report::terminal(&stored.results, &(files + &model.unwrap_or_default())),
        })
    }
}

/// What `--json` prints, once the files are in `dir`.
pub(super) fn as_json(stored: &Stored, dir: &Path) -> String {
    let mut overview = stored.shard.map_or_else(
        || json::overview(&stored.results),
        |shard| serde_json::json!({ "shard": shard.to_string() }),
    );
    overview["out"] = console::plain(&dir.display().to_string()).into();
    if let Some(answer) = report::answer(&stored.results) {
        overview["answer"] = answer.into();
    }
    format!("{overview:#}\n")
}

fn fitted(results: &ResultSet) -> Option<&str> {
    results.agreement.as_ref()?.fitted.as_deref()
}

pub(super) fn open(dir: &Path) -> Result<Folder, CliError> {
    Ok(Folder::open(dir, || {
        console::note(&format!("waiting for another run to finish with {}", dir.display()))
    })?)
}

/// Whether `write_report` writes it.
pub(super) fn is_drawn(file: &str) -> bool {
    file.starts_with("charts/") || REPORTS.contains(&file)
}

/// The charts, and the PNG file of each.
pub(super) struct Pictures {
    pub(super) charts: Vec<Chart>,
    pngs: Vec<Vec<u8>>,
}

pub(super) fn draw(results: &ResultSet, view: &View) -> Result<Pictures, String> {
    let checked = |(chart, png): (Chart, Result<_, String>)| match png {
        Ok(png) => Ok((chart, png)),
        Err(why) => Err(format!("cannot draw {}: {why}", chart.name)),
    };
    let drawn = report::charts_with(results, view, report::png)?;
    let (charts, pngs) = drawn.into_iter().map(checked).collect::<Result<_, _>>()?;
    Ok(Pictures { charts, pngs })
}

pub(super) fn write_report(
    folder: &Folder,
    results: &ResultSet,
    Pictures { charts, pngs }: &Pictures,
) -> Result<(), CliError> {
    for (Chart { name, svg, .. }, png) in charts.iter().zip(pngs) {
        folder.write(&format!("charts/{name}.svg"), |out| out.write_all(svg.as_bytes()))?;
        folder.write(&format!("charts/{name}.png"), |out| out.write_all(png))?;
    }
    for (file, text) in
        REPORTS.into_iter().zip([report::html(results, charts), report::markdown(results, charts)])
    {
        folder.write(file, |out| out.write_all(text.as_bytes()))?;
    }
    Ok(())
}

pub(super) fn read(dir: &Path) -> Result<Stored, CliError> {
    if let Ok(bytes) = folder::read(dir, SCENARIO) {
        Document::refuse_if_newer(&dir.join(SCENARIO), &String::from_utf8_lossy(&bytes))?;
    }
    let stored = Stored::parse(&folder::read(dir, stored::FILE)?);
    Ok(stored.map_err(|why| format!("cannot read {}: {why}", dir.join(stored::FILE).display()))?)
}

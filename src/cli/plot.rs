//! `fleetsim plot`

use std::path::PathBuf;

use clap::Args;

use super::options::names_among;
use super::{CliError, ExitStatus, console, output};
use crate::report::{Size, Theme, View};
use crate::time::Span;

/// Redraw the charts and the report of stored results, without simulating
#[derive(Args)]
#[command(after_help = "\
Examples:
  fleetsim plot output/fleet --from 55m --to 70m
  fleetsim plot output/fleet --size document --theme dark -o slides")]
pub(super) struct PlotArgs {
    /// The output folder of another command
    dir: PathBuf,
    /// Zoom: show time from here on
    #[arg(long, value_name = "TIME")]
    from: Option<Span>,
    /// Zoom: show time up to here
    #[arg(long, value_name = "TIME")]
    to: Option<Span>,
    /// `slide`, `document`, `phone`, or WIDTHxHEIGHT in pixels
    #[arg(long, default_value = "slide")]
    size: Size,
    /// `light` or `dark`
    #[arg(long, default_value = "light")]
    theme: Theme,
    /// Draw only these variants beside the baseline
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Put the charts and the report here, and leave DIR as it is
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the stored results as JSON, as the command that made them does
    #[arg(long)]
    json: bool,
    /// Print nothing but any JSON
    #[arg(short, long)]
    quiet: bool,
}

impl PlotArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        if let Some((from, to)) = self.from.zip(self.to).filter(|(from, to)| from >= to) {
            return Err(format!("--from {from} must be before --to {to}").into());
        }
        // Read before the lock, so that no folder is made for a slip; and after, so that it is current.
        output::read(&self.dir)?;
        let out = self.out.as_ref().unwrap_or(&self.dir);
        let folder = output::open(out)?;
        let stored = output::read(&self.dir)?;
        if let Some(shard) = stored.shard {
            return Err(format!(
                "{} holds only shard {shard}: join the shards with `fleetsim merge`",
                self.dir.display()
            )
            .into());
        }
        // Of every variant: --only chooses what is drawn.
        let json = self.json.then(|| output::as_json(&stored, out));
        let mut results = stored.results;
        let names =
            results.named().flat_map(|(name, variant)| [name.to_owned(), variant.name.clone()]);
        let names: indexmap::IndexSet<String> = names.collect();
        let only = names_among(&self.only, names.iter().map(String::as_str), "variant")?;
        let mut is_baseline = true;
        results.variants.retain(|variant| {
            std::mem::take(&mut is_baseline)
                || only.is_empty()
                || only.contains(&variant.name.as_str())
        });
        let [from_s, to_s] = [self.from, self.to].map(|time| time.map(Span::as_secs));
        let pictures = output::draw(
            &results,
            &View { from_s, to_s, size: self.size, theme: self.theme, is_interactive: false },
        )?;
        folder.keep(|file| !output::is_drawn(file));
        output::write_report(&folder, &results, &pictures)?;
        folder.commit()?;
        if let Some(json) = json {
            console::print(&json)?;
        } else if !self.quiet {
            let place = console::plain(&out.display().to_string());
            console::print(&format!(
                "{} charts and the report are in {place}\n",
                pictures.charts.len()
            ))?;
        }
        Ok(ExitStatus::Passed)
    }
}

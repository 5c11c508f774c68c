//! Results go to stdout; warnings and progress go to stderr.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use indexmap::IndexSet;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::CliError;
use crate::experiment::{PARTS_OF_A_RUN, RunProgress};
use crate::scenario::{Variant, grouped};

/// Shorter work shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(700);
const SECONDS_BETWEEN_LINES: u64 = 15;

/// A reader that has had enough, as `head` has, is no failure.
pub(super) fn stream(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), CliError> {
    let mut out = BufWriter::new(io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub(super) fn print(text: &str) -> Result<(), CliError> {
    stream(|out| out.write_all(escaped(text).as_bytes()))
}

pub(super) fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", escaped(text));
}

/// Lines with nothing that could steer a terminal. JSON and TOML both read these escapes.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub(super) fn warn(text: &str) {
    note(&format!("warning: {}", plain(text)));
}

/// Says what was read of the variants' files.
pub(super) fn tell_inputs(variants: &[Variant]) {
    let digests: IndexSet<_> = variants.iter().flat_map(|variant| &variant.digests).collect();
    digests.into_iter().for_each(|digest| note(&plain(digest)));
}

/// A user's text, with nothing that could steer a terminal.
pub(super) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(super) struct Bar {
    bar: ProgressBar,
    quiet: bool,
    /// A search tells its share itself, and its runs are only counted.
    is_search: AtomicBool,
    parts_done: AtomicU64,
    lines_told: AtomicU64,
}

impl Bar {
    pub(super) fn labelled(label: &'static str, quiet: bool) -> Self {
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
            .with_message(label);
        if let Ok(style) =
            ProgressStyle::with_template("{msg} {bar:40} {percent}%, about {eta} left")
        {
            bar.set_style(style);
        }
        Self { bar, quiet, is_search: false.into(), parts_done: 0.into(), lines_told: 0.into() }
    }

    pub(super) fn advance(&self, progress: RunProgress) {
        match (progress, self.is_search.load(Relaxed)) {
            (RunProgress::Planned(parts), false) => self.bar.inc_length(parts),
            (RunProgress::Done(parts), false) => self.bar.inc(parts),
            (RunProgress::Planned(_), true) => {}
            (RunProgress::Done(parts), true) => self.count_runs(parts),
            (RunProgress::Searched(share), _) => {
                self.is_search.store(true, Relaxed);
                self.bar.update(|state| {
                    state.set_len(1000);
                    state.set_pos((1000.0 * share) as u64);
                });
            }
        }
        if !self.quiet && self.bar.is_hidden() && self.bar.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// Off a terminal there is no bar, so a line now and then shows that it is alive.
    fn count_runs(&self, parts: u64) {
        let runs = grouped((self.parts_done.fetch_add(parts, Relaxed) + parts) / PARTS_OF_A_RUN);
        self.bar.set_message(format!("searching, {runs} runs"));
        let seconds = self.bar.elapsed().as_secs();
        let due = seconds / SECONDS_BETWEEN_LINES;
        if !self.quiet && self.lines_told.fetch_max(due, Relaxed) < due && self.bar.is_hidden() {
            note(&format!(
                "searching: about {}% done, {runs} runs in {seconds}s",
                self.bar.position() / 10
            ));
        }
    }

    pub(super) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}

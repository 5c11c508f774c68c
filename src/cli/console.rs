//! Results go to stdout; warnings and progress go to stderr.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::time::Duration;

use indexmap::IndexSet;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::CliError;
use crate::experiment::RunProgress;
use crate::scenario::Variant;

/// Shorter work shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(700);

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
        Self { bar, quiet }
    }

    pub(super) fn advance(&self, progress: RunProgress) {
        match progress {
            RunProgress::Planned(parts) => self.bar.inc_length(parts),
            RunProgress::Done(parts) => self.bar.inc(parts),
        }
        if !self.quiet && self.bar.is_hidden() && self.bar.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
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

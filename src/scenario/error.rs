//! Mistakes in a scenario: where, why, and the likely fix.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use indexmap::IndexSet;

use super::tree::Origin;

/// Why a scenario could not be loaded or run. It prints with file, line, cause and likely fix.
#[derive(Clone, Debug)]
pub struct Error(Box<Mistake>);

#[derive(Clone, Debug)]
struct Mistake {
    cause: String,
    origin: Option<Origin>,
    help: Vec<String>,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Mistake { cause: cause.into(), origin: None, help: Vec::new() }))
    }

    /// The first place that is named is kept: it is the most exact.
    pub(super) fn at(mut self, origin: &Origin) -> Self {
        self.0.origin.get_or_insert_with(|| origin.clone());
        self
    }

    pub(crate) fn help(mut self, help: impl Into<Option<String>>) -> Self {
        self.0.help.extend(help.into());
        self
    }

    /// The line, from 1, if it is in this file.
    #[cfg(feature = "page")]
    pub(crate) fn line_in(&self, file: &std::path::Path) -> Option<usize> {
        let Origin { text, span, .. } =
            self.0.origin.as_ref().filter(|it| it.text.name == file.display().to_string())?;
        Some(1 + text.body.bytes().take(span.start).filter(|byte| *byte == b'\n').count())
    }

    pub(crate) fn in_variant(mut self, name: &str) -> Self {
        self.0.cause += &format!(" (in variant {})", quoted(name));
        self
    }
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::new(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Mistake { cause, origin, help } = &*self.0;
        let snippet = origin.iter().map(|Origin { text, span, .. }| {
            let start = text.body.floor_char_boundary(span.start);
            let end = text.body.ceil_char_boundary(span.end).max(start);
            // One line of a long value is enough to find it.
            let line = text.body[start..end].lines().next().unwrap_or_default();
            let marked = start..start + line.floor_char_boundary(60);
            Snippet::source(&text.body)
                .path(&text.name)
                .annotation(AnnotationKind::Primary.span(marked))
        });
        let help = help.iter().map(|help| Level::HELP.message(shortened(help, 400)));
        let title = Level::ERROR.primary_title(shortened(cause, 600));
        let report = Renderer::plain().render(&[title.elements(snippet).elements(help)]);
        let lines: Vec<String> = report.lines().map(|line| shortened(line, 700)).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A user's word, fit for a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text, 60).replace(char::is_control, " "))
}

/// The first few, each once.
pub(crate) fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: IndexSet<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let first: Vec<String> = names.iter().take(12).map(|name| shortened(name, 100)).collect();
    first.join(", ") + if names.len() > first.len() { ", …" } else { "" }
}

pub(super) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shortened(word, 100).to_lowercase();
    let likeness = |name: &str| {
        let name = &name.to_lowercase();
        let part =
            word.len() > 3 && name.len() > 3 && (name.contains(&word) || word.contains(name));
        strsim::normalized_damerau_levenshtein(&word, name).max(if part { 0.61 } else { 0.0 })
    };
    let scored =
        known.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.6);
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, name)| name)
}

/// "did you mean …?", or else what there is to choose from.
pub(crate) fn suggestion<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> String {
    match nearest(word, known.clone()) {
        Some(name) => format!("did you mean {name}?"),
        None if known.clone().into_iter().next().is_none() => "there is none".to_owned(),
        None => format!("choose from: {}", listed(known)),
    }
}

/// Suggests a key or a metric by a `short` name, and gives the `full` ones that it stands for.
pub(super) fn did_you_mean(short: &str, full: &[impl AsRef<str>]) -> String {
    match full {
        [only] if only.as_ref() == short => format!("did you mean {short}?"),
        [only] => format!("did you mean {short}? In full: {}", only.as_ref()),
        _ => format!("did you mean {short}? It could be any of: {}", listed(full)),
    }
}

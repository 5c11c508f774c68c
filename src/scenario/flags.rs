//! What only the command line and the page ask of a document.

use std::path::Path;

use super::files::{Files, Sealed};
use super::tree::{Layer, Node, Origin, Value};
use super::{Document, Error, Setting, paths, refuse_if_newer};
use crate::keys::Type;

impl Document {
    /// Looks at nothing but the version.
    pub(crate) fn refuse_if_newer(file: &Path, text: &str) -> Result<(), Error> {
        Node::parse(&file.display().to_string(), text).map_or(Ok(()), |top| refuse_if_newer(&top))
    }

    /// Adds to the baseline's checks. `flag` names it in errors.
    pub(crate) fn add_check(&mut self, flag: &str, check: &str) {
        let item = Node {
            value: Value::Text(check.to_owned()),
            origin: Origin::argument(flag, check, Layer::Set),
        };
        let checks = self.baseline.table_mut().map(|top| top.entry("checks".to_owned()));
        let checks = checks
            .map(|checks| checks.or_insert_with(|| item.clone().with(Value::List(Vec::new()))));
        if let Some(Node { value: Value::List(items), .. }) = checks {
            items.push(item);
        }
    }

    /// Neither it nor its siblings can read any other files.
    pub(crate) fn sealed(self, most_bytes: u64, only: Sealed) -> Self {
        Self { files: Files::sealed(most_bytes, only).into(), ..self }
    }

    /// The full path and the value of each setting that the baseline gives as a word or a number.
    pub(crate) fn written_settings(&self) -> Vec<(String, String)> {
        fn walk(node: &Node, path: &str, found: &mut Vec<(String, String)>) {
            found.extend(node.spelling().map(|value| (path[1..].to_owned(), value)));
            let plain = node.entries().filter(|(key, _)| !key.contains('.'));
            plain.for_each(|(key, inner)| walk(inner, &format!("{path}.{key}"), found));
        }
        let mut found = Vec::new();
        walk(&self.baseline, "", &mut found);
        found
    }

    /// The full path of a setting, and the words to choose from if it is a choice.
    pub(crate) fn setting(&self, ending: &str) -> Option<(String, &'static [&'static str])> {
        let (path, kind) = paths::full_path(&self.baseline, ending, false).ok()?;
        Some((path, if let Type::Choice(words) = kind { words } else { &[] }))
    }

    /// The scenario whose baseline is the variant of that name, and which has no other.
    pub(crate) fn design(&self, name: &str) -> Self {
        let mut design = Self { variants: Vec::new(), ..self.clone() };
        let own = self.variants.iter().filter(|(own, _)| own == name);
        own.for_each(|(_, changes)| design.baseline.merge(changes.clone()));
        // A variant need not have the metrics that the baseline's headline names.
        if name == super::BASELINE { design } else { design.without(&["headline"]) }
    }

    /// With these keys of the baseline's top left out.
    pub(crate) fn without(mut self, keys: &[&str]) -> Self {
        self.baseline
            .table_mut()
            .into_iter()
            .for_each(|top| top.retain(|key, _| !keys.contains(&key.as_str())));
        self
    }

    /// With only the events of these names.
    #[cfg(feature = "cli")]
    pub(crate) fn with_events(mut self, names: &[&str]) -> Self {
        let events = self.baseline.table_mut().and_then(|top| top.get_mut("event")?.table_mut());
        events.into_iter().for_each(|all| all.retain(|name, _| names.contains(&name.as_str())));
        if names.is_empty() { self.without(&["event"]) } else { self }
    }

    pub(crate) fn variant_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.variants.iter().map(|(name, _)| name.as_str())
    }
}

impl Setting {
    pub(crate) fn new(flag: &'static str, path: &str, value: impl ToString) -> Self {
        Self { flag, path: path.to_owned(), value: value.to_string() }
    }

    /// `PATH=VALUE PATH=VALUE …`
    pub(crate) fn spelled(settings: &[Self]) -> String {
        settings.iter().map(|it| format!("{}={}", it.path, it.value)).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn parse(flag: &'static str, text: &str) -> Result<Self, String> {
        let (path, value) =
            text.split_once('=').ok_or("expected PATH=VALUE, as in startup_spread=5m")?;
        Ok(Self { flag, path: path.trim().to_owned(), value: value.trim().to_owned() })
    }
}

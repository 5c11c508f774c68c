//! What only the command line asks of a document.

use std::path::Path;

use super::tree::{Layer, Node, Origin, Value};
use super::{Document, Error, Setting, refuse_if_newer};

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

    pub(crate) fn variant_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.variants.iter().map(|(name, _)| name.as_str())
    }
}

impl Setting {
    pub(crate) fn parse(flag: &'static str, text: &str) -> Result<Self, String> {
        let (path, value) =
            text.split_once('=').ok_or("expected PATH=VALUE, as in startup_spread=5m")?;
        Ok(Self { flag, path: path.trim().to_owned(), value: value.trim().to_owned() })
    }
}

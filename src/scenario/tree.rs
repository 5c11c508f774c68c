//! A TOML document in which every key knows where it came from, and how documents are layered.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use toml::de::{DeTable, DeValue};

use super::input::is_invisible;
use super::{Error, thousands};

/// A file, or an argument such as `--set`.
#[derive(Debug, Default)]
pub(super) struct Text {
    pub(super) name: String,
    pub(super) body: String,
}

/// Later layers are merged over earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layer {
    #[default]
    File,
    Set,
    Variant,
    /// By its place in a stack of changes.
    Change(u16),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub(super) text: Arc<Text>,
    pub(super) span: Range<usize>,
    pub(super) layer: Layer,
    /// A preset or a default put it there, not the user.
    pub(super) implied: bool,
}

impl Origin {
    /// All of a command-line argument.
    pub(super) fn argument(flag: &str, body: &str, layer: Layer) -> Self {
        let text = Arc::new(Text { name: flag.to_owned(), body: body.to_owned() });
        Self { span: 0..body.len(), text, layer, implied: false }
    }
}

pub(super) type Table = IndexMap<String, Node>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Flag(bool),
    /// A `false` that was merged over something.
    Removed,
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(Table),
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) value: Value,
    /// Of its key, or of itself in a list.
    pub(super) origin: Origin,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Node {
    pub(super) fn parse(name: &str, body: &str) -> Result<Self, Error> {
        let text = Arc::new(Text { name: name.to_owned(), body: body.to_owned() });
        let origin = Origin { text, ..Origin::default() };
        match DeTable::parse(body) {
            Ok(table) => Ok(Self::convert(DeValue::Table(table.into_inner()), origin, true)),
            Err(error) => {
                let span = error.span().unwrap_or_default();
                let help = likely_slip(body, span.start);
                let cause = format!("this is not valid TOML: {}", error.message().trim());
                Err(Error::new(cause).at(&Origin { span, ..origin }).help(help))
            }
        }
    }

    /// A TOML value or, if it is none, that text as it is: `15m` needs no quotes, even in a table.
    pub(super) fn literal(text: &str, origin: Origin) -> Self {
        let mended = if text.starts_with('{') { with_quotes(text) } else { String::new() };
        match DeValue::parse(text).or_else(|_| DeValue::parse(&mended)) {
            Ok(value) => Self::convert(value.into_inner(), origin, false),
            Err(_) => Self { value: Value::Text(text.to_owned()), origin },
        }
    }

    pub(super) fn convert(value: DeValue<'_>, origin: Origin, own_spans: bool) -> Self {
        let inner = |value, span: Range<usize>| {
            let span = if own_spans { span } else { origin.span.clone() };
            Self::convert(value, Origin { span, ..origin.clone() }, own_spans)
        };
        let value = match value {
            DeValue::Boolean(flag) => Value::Flag(flag),
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| Value::Text(number.to_string()), Value::Integer),
            // "10.000" is ten thousand to many, so its zeros must not be lost.
            DeValue::Float(number)
                if thousands::find(number.as_str()).is_some_and(|own| own.ends_with('0')) =>
            {
                Value::Text(number.as_str().to_owned())
            }
            DeValue::Float(number) => Value::Float(number.as_str().parse().unwrap_or(f64::NAN)),
            DeValue::Array(items) => Value::List(
                items
                    .into_iter()
                    .map(|item| (item.span(), item))
                    .map(|(span, item)| inner(item.into_inner(), span))
                    .collect(),
            ),
            DeValue::Table(table) => Value::Table(
                table
                    .into_iter()
                    .map(|(key, value)| {
                        (key.get_ref().to_string(), inner(value.into_inner(), key.span()))
                    })
                    .collect(),
            ),
        };
        Self { value, origin }
    }

    pub(super) fn table(&self) -> Option<&Table> {
        if let Value::Table(table) = &self.value { Some(table) } else { None }
    }

    pub(super) fn table_mut(&mut self) -> Option<&mut Table> {
        if let Value::Table(table) = &mut self.value { Some(table) } else { None }
    }

    /// Its entries that have not been removed, if it is a table.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Self)> + Clone {
        let entries = self.table().into_iter().flatten();
        entries.filter(|(_, node)| !node.is_false()).map(|(key, node)| (key.as_str(), node))
    }

    /// The entry of that name, unless it has been removed.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.table()?.get(key).filter(|node| !node.is_false())
    }

    /// The node at a dotted path, or the last on the way to it.
    pub(super) fn towards(&self, path: &str) -> &Self {
        path.split('.')
            .try_fold(self, |node, key| node.get(key).ok_or(node))
            .unwrap_or_else(|node| node)
    }

    pub(super) fn is_false(&self) -> bool {
        matches!(self.value, Value::Flag(false) | Value::Removed)
    }

    /// As a selector's choice.
    pub(super) fn word(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Flag(true) => Some("true"),
            _ => None,
        }
    }

    /// A text or a number, as text.
    pub(super) fn spelling(&self) -> Option<String> {
        match &self.value {
            Value::Text(text) => Some(text.clone()),
            Value::Integer(number) => Some(number.to_string()),
            Value::Float(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// Tables merge key by key. Anything else replaces what was there.
    pub(super) fn merge(&mut self, over: Self) {
        match (&mut self.value, over.value) {
            (Value::Table(table), Value::Table(entries)) => {
                for (key, node) in entries {
                    match table.get_mut(&key) {
                        Some(inherited) if key == "at" && node.is_whole_curve() => {
                            *inherited = node
                        }
                        Some(inherited) => inherited.merge(node),
                        None => drop(table.insert(key, node)),
                    }
                }
            }
            (_, Value::Flag(false)) => *self = Self { value: Value::Removed, origin: over.origin },
            (_, value) => *self = Self { value, origin: over.origin },
        }
    }

    /// Several points are a curve, which is replaced whole as a list is. One point, or a `false`
    /// among them, edits the curve that is there.
    fn is_whole_curve(&self) -> bool {
        let is_point = |(time, rate): (&String, &Self)| {
            time.parse::<crate::time::Span>().is_ok()
                && matches!(rate.value, Value::Text(_) | Value::Integer(_))
        };
        self.table().is_some_and(|points| points.len() > 1 && points.iter().all(is_point))
    }

    pub(super) fn move_to(&mut self, layer: Layer) {
        self.origin.layer = layer;
        self.table_mut().into_iter().flatten().for_each(|(_, node)| node.move_to(layer));
    }

    /// Another value from the same place.
    pub(super) fn with(&self, value: Value) -> Self {
        Self { value, origin: self.origin.clone() }
    }

    pub(super) fn to_toml(&self) -> toml::Value {
        match &self.value {
            Value::Flag(flag) => (*flag).into(),
            Value::Removed => false.into(),
            Value::Integer(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => toml::Value::Array(items.iter().map(Self::to_toml).collect()),
            Value::Table(table) => toml::Value::Table(
                table.iter().map(|(key, node)| (key.clone(), node.to_toml())).collect(),
            ),
        }
    }

    pub(super) fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).at(&self.origin)
    }
}

/// An inline table, with quotes around the values that TOML cannot read without.
fn with_quotes(table: &str) -> String {
    const MARKS: [char; 6] = ['{', '}', '[', ']', ',', '='];
    let mut open_quote = None;
    let ends_piece = |c: char| {
        match open_quote {
            None if c == '"' || c == '\'' => open_quote = Some(c),
            Some(quote) if quote == c => open_quote = None,
            _ => {}
        }
        open_quote.is_none() && MARKS.contains(&c)
    };
    let mend = |piece: &str| {
        let (word, mark) = piece.split_at(piece.strip_suffix(MARKS).unwrap_or(piece).len());
        let word = word.trim();
        let is_bare = mark != "=" && !word.is_empty() && DeValue::parse(word).is_err();
        if is_bare { format!("'{word}'{mark}") } else { piece.to_owned() }
    };
    table.split_inclusive(ends_piece).map(mend).collect()
}

/// What most often makes a line like the one at `position` invalid.
fn likely_slip(body: &str, position: usize) -> Option<String> {
    let (before, after) = body.split_at_checked(position)?;
    let (before, after) = (before.rsplit('\n').next()?, after.split('\n').next()?);
    let line = [before, after].concat();
    let is_unseen = |c: &char| !c.is_ascii() && (c.is_whitespace() || is_invisible(*c));
    if let Some(unseen) = line.chars().find(is_unseen) {
        return Some(format!("retype the line: it has an invisible U+{:04X}", u32::from(unseen)));
    }
    let digit = |c: char| c.is_ascii_digit();
    let splits_number =
        |(left, right): (&str, &str)| left.ends_with(digit) && right.starts_with(digit);
    let help = match line.split_once('=') {
        None if line.trim_start().starts_with("```") => "remove the Markdown fence",
        Some((_, value)) if before.contains('=') => match value.trim_start() {
            value if value.contains('\\') => {
                r"a path with backslashes goes in single quotes: 'a\b'"
            }
            value
                if value.starts_with(digit) && value.split_once(',').is_some_and(splits_number) =>
            {
                "a number has no comma: write 0.5 or 10_000"
            }
            _ => "text, durations, rates and percentages go in straight quotes: \"15m\"",
        },
        _ => return None,
    };
    Some(help.to_owned())
}

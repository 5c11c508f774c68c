//! Values with entries of the user's choice: lists, weights, the points of a curve, and what a change sets.

use toml::Value as Plain;

use super::Both;
use crate::keys::Type;
use crate::scenario::error::quoted;
use crate::scenario::tree::{Node, Value};
use crate::scenario::values::{self, grouped, in_words, scalar};
use crate::scenario::{Error, thousands};

/// Enough for each minute of a week. Every variant and revision resolves them anew.
const MOST_POINTS: usize = 20_000;

/// A list's items. `a,b` and `[a,b]` will do, as a command line has them, and so will one item.
pub(super) fn items(node: &Node) -> Vec<Node> {
    match &node.value {
        Value::List(items) => items.clone(),
        Value::Text(text) => {
            let parts = text.trim_matches(['[', ']']).split(',').map(str::trim);
            parts.map(|part| node.with(Value::Text(part.to_owned()))).collect()
        }
        _ => vec![node.clone()],
    }
}

pub(super) fn weights(node: &Node) -> Result<Both, Error> {
    let pair = |(key, weight): (&str, &Node)| {
        let priority =
            scalar("weights", Type::Priority, &weight.with(Value::Text(key.to_owned())))?;
        Ok(Plain::Array(vec![priority, scalar(key, Type::Number(1e-6, 1e9), weight)?]))
    };
    let written = node.entries().map(|(key, weight)| (key.to_owned(), weight.clone())).collect();
    Ok((
        node.with(Value::Table(written)),
        Plain::Array(node.entries().map(pair).collect::<Result<_, Error>>()?),
    ))
}

/// The times and rates of a curve, in order of time.
pub(super) fn points(node: &Node, path: &str, warnings: &mut Vec<String>) -> Result<Both, Error> {
    if node.entries().count() > MOST_POINTS {
        let cause = format!("a curve can have at most {} points", grouped(MOST_POINTS as u64));
        return Err(node.error(cause).help("put them in a CSV, and name it as `file`".to_owned()));
    }
    let mut points = std::collections::BTreeMap::new();
    for (key, rate) in node.entries() {
        let is_split = |error: Error| {
            error.help(
                rate.table().map(|_| "a time with a point goes in quotes: \"1.5h\"".to_owned()),
            )
        };
        let time = scalar("at", Type::Duration, &rate.with(Value::Text(key.to_owned())))
            .map_err(is_split)?;
        warnings.extend(thousands::in_key(&format!("{path}.{key}"), Type::Rate, rate));
        let point = Plain::Array(vec![time.clone(), values::per_second(key, rate)?.into()]);
        if points.insert(time.as_integer(), point).is_some() {
            return Err(rate.error(format!("the curve has two rates at {}", quoted(key))));
        }
    }
    if points.is_empty() {
        return Err(node.error(format!("`at`: expected {}", in_words(Type::Points))));
    }
    Ok((without_removed(node), Plain::Array(points.into_values().collect())))
}

/// Without what a variant has taken out of it.
pub(super) fn without_removed(node: &Node) -> Node {
    let kept = |(key, inner): (&String, &Node)| {
        (inner.value != Value::Removed).then(|| (key.clone(), without_removed(inner)))
    };
    node.table().map_or_else(
        || node.clone(),
        |all| node.with(Value::Table(all.iter().filter_map(kept).collect())),
    )
}

//! The tables of keys as a JSON Schema, for editors.

use serde_json::{Map, Value, json};

use super::Plan;
use super::values::in_words;
use crate::keys::{Absent, Declared, Key, Keys, Type};
use crate::random::{Costs, Delay};

/// It checks names and types. What is required, and which keys go together, depends on what a
/// variant inherits, and is left to `fleetsim validate`.
pub(crate) fn schema() -> Value {
    let mut top = table(Plan::keys());
    let variant = json!({"$ref": "#/definitions/variant"});
    top["definitions"] = json!({"variant": top.clone(), "delay": distribution(Delay::keys(), Type::Duration), "costs": distribution(Costs::keys(), Type::Amount(0.0))});
    top["properties"]["variant"] = json!({
        "description": "Partial scenarios, each merged over the baseline.",
        "type": "object",
        "additionalProperties": variant,
    });
    top["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    top["title"] = "fleetsim scenario".into();
    top
}

fn table(keys: Keys) -> Value {
    let mut properties = Map::new();
    for key in keys {
        let own = describe(key);
        // A name with two meanings takes the values of both.
        let both = properties.get(key.name).map(|other| {
            json!({"description": format!("{}\n\n{}", text(other), text(&own)), "anyOf": [other, own]})
        });
        properties.insert(key.name.to_owned(), both.unwrap_or(own));
    }
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn text(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

/// The description has a line each for the meaning, the value, the default and any condition.
fn describe(key: &Key) -> Value {
    let code = |text: &str| format!("`{text}`");
    let default = match key.absent {
        Absent::Nothing => "none".to_owned(),
        Absent::Required => "required".to_owned(),
        Absent::Value(text) | Absent::Unsaid(text) => code(text),
        Absent::Computed(in_words, _) => in_words.to_owned(),
        Absent::By(_, special, otherwise) => {
            let special = special.iter().map(|(choice, text)| format!("`{text}` with `{choice}`"));
            [code(otherwise)].into_iter().chain(special).collect::<Vec<_>>().join("; ")
        }
    };
    let conditions = key.conditions.iter().rev().flatten().map(|rule| {
        let choices: Vec<String> = rule.choices.iter().map(|choice| code(choice)).collect();
        format!(
            "\n{} with {} {}.",
            if rule.except { "Not" } else { "Only" },
            rule.selector,
            choices.join(", ")
        )
    });
    let rival = key.rival.map(|rival| format!("\nInstead of `{rival}`."));
    let limits: String = conditions.chain(rival).collect();
    json!({
        "description": format!("{}\nValue: {}\nDefault: {default}{limits}", key.about, in_words(key.kind)),
        "anyOf": [values(key.kind), {"const": false}],
    })
}

fn values(kind: Type) -> Value {
    let text_or = |other: Value| json!({"anyOf": [{"type": "string"}, other]});
    let or_unlimited =
        |other: Value| json!({"anyOf": [other, {"const": "unlimited"}, {"const": "unbounded"}]});
    match kind {
        Type::Duration | Type::DurationOrUnlimited | Type::Interval => text_or(json!({"const": 0})),
        Type::Rate | Type::Quota => json!({"type": "string", "pattern": "/"}),
        Type::QuotaOrUnlimited => or_unlimited(values(Type::Quota)),
        Type::Share | Type::Jitter | Type::TickJitter => {
            text_or(json!({"type": "number", "minimum": 0, "maximum": 1}))
        }
        Type::Number(least, most) => json!({"type": "number", "minimum": least, "maximum": most}),
        Type::Count(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
        Type::CountOrUnlimited(least) => or_unlimited(json!({"type": "integer", "minimum": least})),
        Type::Priority => json!({"type": "integer"}),
        Type::Seed => text_or(json!({"type": "integer", "minimum": 0})),
        Type::Flag => json!({"type": "boolean"}),
        Type::Text | Type::File | Type::Name(_) => json!({"type": "string"}),
        // Editors differ in what they make of TOML's own dates.
        Type::Timestamp => json!({}),
        Type::Choice(choices) => json!({"enum": choices}),
        Type::Delay => json!({"anyOf": [values(Type::Duration), {"$ref": "#/definitions/delay"}]}),
        Type::Amount(least) => json!({"type": "number", "minimum": least}),
        Type::Costs => {
            json!({"anyOf": [values(Type::Amount(0.0)), {"$ref": "#/definitions/costs"}]})
        }
        Type::RateOr(keys) => {
            let mut either = table(keys);
            (either["type"], either["pattern"]) = (json!(["string", "object"]), "/".into());
            either
        }
        Type::Points => {
            json!({"type": "object", "additionalProperties": {"anyOf": [values(Type::Rate), {"enum": [0, false]}]}})
        }
        Type::Partial => json!({"$ref": "#/definitions/variant"}),
        Type::List(item) => json!({"type": "array", "items": values(*item)}),
        Type::Weights => {
            json!({"type": "object", "additionalProperties": {"type": ["number", "boolean"]}})
        }
        Type::Table(keys) => table(keys),
        Type::Named(keys) => {
            json!({"type": "object", "additionalProperties": {"anyOf": [table(keys), {"const": false}]}})
        }
    }
}

fn distribution(keys: Keys, unit: Type) -> Value {
    let mut all = table(keys);
    all["patternProperties"] =
        json!({"^p(100|9999?|[1-9]?[0-9])$": {"anyOf": [values(unit), {"const": false}]}});
    all
}

//! Writes `docs/keys.md` from the schema, which comes from the `keys!` declarations.

use serde_json::Value;

use super::*;
use crate::support::Desk;

const HEAD: &str = "\
# Keys

Every key of a scenario file. [Scenarios](scenarios.md) explains the format and how
[values](scenarios.md#values) are written. `fleetsim validate FILE` prints the defaults that apply to a file.

<!-- Generated from the declarations of the keys. Refresh with: UPDATE_DOCS=1 cargo test --test suite docs::keys -->
";

const CONTROLLER: &str = "`controller.NAME`";

/// The tables found so far, each with its heading. One that several keys share is told once.
type Tables<'a> = Vec<(String, &'a Value)>;

/// The table that a key holds, or holds under each name, and what its path then ends in.
fn inner(key: &Value) -> Option<(&Value, &str)> {
    let own = &key["anyOf"][0];
    let named = &own["additionalProperties"]["anyOf"][0];
    [(own, ""), (named, ".NAME")].into_iter().find(|(table, _)| table["properties"].is_object())
}

fn keys(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table["properties"].as_object().unwrap().iter()
}

fn gather<'a>(path: &str, table: &'a Value, tables: &mut Tables<'a>) {
    for (name, key) in keys(table) {
        let is_new = |(table, _): &(&Value, &str)| tables.iter().all(|(_, known)| known != table);
        if let Some((table, ending)) = inner(key).filter(is_new) {
            tables.push((format!("`{path}{name}{ending}`"), table));
            gather(&format!("{path}{name}{ending}."), table, tables);
        }
    }
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.to_lowercase().replace(['`', '.'], "").replace(' ', "-"))
}

/// A description has a line each for the meaning, the value and the default, and then conditions.
fn row(name: &str, description: &str, table: Option<&str>) -> String {
    let lines: Vec<&str> = description.lines().collect();
    let [about, value, default, conditions @ ..] = &lines[..] else { panic!("{description}") };
    let value = value.trim_start_matches("Value: ").split(" such as ").next().unwrap();
    let value = match table.map(link) {
        Some(table) if value == "a rate" => format!("a rate, or {table}"),
        table => table.unwrap_or(value.replace("`kind` of distribution", "[`kind`](#delays)")),
    };
    let default = default.trim_start_matches("Default: ");
    let meaning = [&[*about], conditions].concat().join(" ");
    format!("| `{name}` | {value} | {default} | {meaning} |\n")
}

/// An onward call has a caller's keys, which the controller's table has told already.
fn shared_with_controller<'a>(heading: &str, table: &'a Value, tables: &Tables) -> Vec<&'a String> {
    let (_, controller) = tables.iter().find(|(known, _)| known == CONTROLLER).unwrap();
    let is_told = |(name, key): &(&String, &Value)| controller["properties"][name] == **key;
    let shared = keys(table).filter(|it| heading.contains(".call") && is_told(it));
    shared.map(|(name, _)| name).collect()
}

fn generated() -> String {
    let schema: Value = serde_json::from_str(&Desk::new().run("schema").stdout).unwrap();
    let top = &schema["definitions"]["variant"];
    let mut tables = vec![("Top level".to_owned(), top)];
    gather("", top, &mut tables);
    tables.push(("Delays".to_owned(), &schema["definitions"]["delay"]));
    let mut text = HEAD.to_owned();
    for (heading, table) in &tables {
        text += &format!("\n## {heading}\n\n");
        let shared = shared_with_controller(heading, table, &tables);
        if !shared.is_empty() {
            let names: Vec<_> = shared.iter().map(|name| format!("`{name}`")).collect();
            text += &format!("As in {}: {}.\n\n", link(CONTROLLER), names.join(", "));
        }
        text += "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
        for (name, key) in keys(table).filter(|(name, _)| !shared.contains(name)) {
            let holds =
                tables.iter().find(|(_, known)| inner(key).is_some_and(|own| own.0 == *known));
            for description in key["description"].as_str().unwrap().split("\n\n") {
                text += &row(name, description, holds.map(|(heading, _)| heading.as_str()));
            }
        }
    }
    text
}

#[test]
fn the_page_of_keys_is_up_to_date() {
    let text = generated();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository("docs/keys.md"), &text).unwrap();
    }
    let refresh = "UPDATE_DOCS=1 cargo test --test suite docs::keys";
    assert!(
        page("docs/keys.md") == text,
        "docs/keys.md is out of date. Refresh it with:\n{refresh}"
    );
}

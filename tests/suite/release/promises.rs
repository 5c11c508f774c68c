//! Names keep working, and stored files keep opening. `tests/data/README.md` describes the files.

use std::collections::BTreeSet;

use serde_json::Value;

use super::*;

/// With a copy of `tests/data/v1`.
fn version_1() -> Desk {
    let desk = Desk::new();
    for (file, bytes) in files(&desk, repository("tests/data/v1").to_str().unwrap()) {
        fs::create_dir_all(desk.path(&file).parent().unwrap()).unwrap();
        desk.write(&file, bytes);
    }
    desk
}

/// Each key of a schema as `table.key`, and each choice as `table.key=choice`. With a `document`,
/// only those that it uses. The tables of a call are the same wherever they stand.
fn keys(root: &Value, schema: &Value, document: Option<&Value>, path: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut descend =
        |schema, document, path: &str| found.extend(keys(root, schema, document, path));
    let list =
        |value: &'_ Value| value.as_array().into_iter().flatten().cloned().collect::<Vec<_>>();
    for other in schema["anyOf"].as_array().into_iter().flatten() {
        descend(other, document, path);
    }
    // A change's `set` has the keys of a scenario, and so itself again.
    let link = schema["$ref"].as_str().filter(|_| !path.ends_with(".set"));
    if let Some(name) = link.and_then(|link| link.rsplit('/').next()) {
        descend(&root["definitions"][name], document, if name == "variant" { "" } else { name });
    }
    for each in ["items", "additionalProperties"].iter().filter_map(|own| schema.get(own)) {
        match document {
            Some(Value::Object(own)) => own.values().for_each(|one| descend(each, Some(one), path)),
            Some(Value::Array(own)) => own.iter().for_each(|one| descend(each, Some(one), path)),
            Some(_) => {}
            None => descend(each, None, path),
        }
    }
    let table = match path.rsplit('.').next().unwrap() {
        "call" | "calls" => "controller",
        table => table,
    };
    for (name, key) in schema["properties"].as_object().into_iter().flatten() {
        if document.is_none_or(|document| document.get(name).is_some()) {
            let path = format!("{table}.{name}");
            found.extend(keys(root, key, document.map(|document| &document[name]), &path));
            found.insert(path);
        }
    }
    let choices = list(&schema["enum"]).into_iter();
    let chosen = choices.filter(|choice| document.is_none_or(|document| document == choice));
    found.extend(chosen.filter_map(|choice| Some(format!("{path}={}", choice.as_str()?))));
    found
}

#[test]
fn the_scenario_with_every_key_runs() {
    let desk = version_1();
    let schema = json(&desk.run("schema").stdout);
    let used = keys(&schema, &schema, Some(&toml_as_json(&desk.read("every-key.toml"))), "");
    let mut unused = &keys(&schema, &schema, None, "") - &used;
    unused.retain(|key| !key.contains("preset="));
    assert!(used.len() > 250 && unused.is_empty(), "it lacks {unused:?}");
    desk.run("run every-key.toml --no-charts -o out");
}

#[test]
fn stored_results_are_redrawn_repeated_and_replaced() {
    let desk = version_1();
    let stored = files(&desk, "output");
    desk.run("plot output --size 640x360");
    let redrawn = files(&desk, "output");
    assert!(stored.iter().all(|(file, bytes)| file.starts_with('.') || redrawn[file] == *bytes));
    assert!(
        redrawn.contains_key("charts/load.svg") && redrawn.contains_key("charts/queue-wait.svg")
    );
    // Its three hosts boot together.
    let report = desk.read("output/report.md");
    assert!(report.contains("Stored by format version 1") && report.contains("worst 3/s"));

    desk.run("run output/scenario.toml --no-charts -o again");
    let measured = |dir: &str| -> BTreeSet<_> {
        let rows = desk.rows(&format!("{dir}/summary.csv")).into_iter();
        rows.map(|row| (row["variant"].clone(), row["metric"].clone())).collect()
    };
    assert!(measured("output").is_subset(&measured("again")));

    let desk = version_1();
    desk.write("s.toml", SMALL);
    desk.run("run s.toml --no-charts -o output");
    desk.run("run s.toml --no-charts -o fresh");
    assert!(files(&desk, "output") == files(&desk, "fresh"));
}

#[test]
fn results_without_a_topology_are_given_the_one_that_a_run_stores() {
    let desk = version_1();
    desk.run("run every-key.toml --shard 1/2 -o 1");
    desk.run("run every-key.toml --shard 2/2 -o 2");
    desk.run("merge 2 1 --no-charts -o stored");
    for file in ["1/results.json", "2/results.json"] {
        let mut stored = json(&desk.read(file));
        for variant in stored["results"]["variants"].as_array_mut().unwrap() {
            let topology = variant.as_object_mut().unwrap().remove("topology").unwrap();
            assert!(!topology["calls"].as_array().unwrap().is_empty());
        }
        desk.write(file, stored.to_string());
    }
    desk.run("merge 2 1 --no-charts -o inferred");
    assert!(files(&desk, "stored") == files(&desk, "inferred"));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    for (file, version, commands) in [
        ("output/results.json", "\"version\":", &["plot output", "merge output -o whole"][..]),
        ("output/scenario.toml", "version = ", &["plot output", "run output/scenario.toml"]),
    ] {
        let desk = version_1();
        let (old, new) = (format!("{version}1"), format!("{version}99"));
        desk.write(file, desk.read(file).replacen(&old, &new, 1));
        for command in commands {
            assert_refused(&desk, command, &["format version 99", "install a newer"]);
        }
    }
}

/// The paths of a JSON value's fields, with metrics left out.
fn fields(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| fields(item, path)).collect(),
        Value::Object(entries) if !path.ends_with(".scenario") => {
            let inner = |(name, value): (&String, _)| {
                fields(value, &format!("{path}.{}", if name.contains('.') { "*" } else { name }))
            };
            entries.iter().flat_map(inner).chain([path.to_owned()]).collect()
        }
        _ => vec![path.to_owned()],
    }
}

fn names_of_today(desk: &Desk) -> BTreeSet<String> {
    let schema = json(&desk.run("schema").stdout);
    let keys = keys(&schema, &schema, None, "").into_iter();
    let mut names: BTreeSet<String> =
        keys.map(|key| format!("key {}", key.trim_start_matches('.'))).collect();
    for command in commands(desk) {
        let help = desk.run(&format!("{command} --help")).stdout;
        let options =
            help.lines().filter(|own| own.starts_with("  -") || own.starts_with("      --"));
        let words = options.flat_map(|line| line.split_whitespace().take(2));
        let flags = words.filter(|word| word.starts_with('-'));
        names.extend(flags.map(|flag| format!("flag {command} {}", flag.trim_end_matches(','))));
    }
    let listing = desk.run("new").stdout;
    let examples = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.extend(examples.map(|name| format!("scenario {name}")));
    let tune =
        "tune every-key.toml --largest visitors.size=2..3 --trace --no-charts --json -o tune";
    names.extend(fields(&json(&desk.run(tune).stdout), "json run "));
    names.extend(fields(&json(&desk.run("validate small.toml --json").stdout), "json validate "));
    names.extend(fields(
        &json(&desk.run("explain small.toml --worst --json").stdout),
        "json explain ",
    ));
    desk.run("compare small.toml --vary seed=1,2 --no-charts -o grid");
    let mut written = files(desk, "tune");
    written.extend(files(desk, "grid"));
    let phases = "phases hosts.csv --column host --controller poll --source api --interval 1h";
    written.insert("phases.csv".into(), desk.run(phases).stdout.into());
    for (file, bytes) in written.iter().filter(|(file, _)| !file.starts_with("inputs/")) {
        let header =
            str::from_utf8(bytes).unwrap().lines().next().filter(|_| file.ends_with(".csv"));
        let columns = header.into_iter().flat_map(|header| header.split(',').zip(1..));
        names.extend(columns.map(|(name, place)| format!("column {file} {place:02} {name}")));
        names.insert(format!("file {file}"));
    }
    names.iter().map(|name| name.trim_end().to_owned()).collect()
}

#[test]
fn every_promised_name_still_exists() {
    let (today, list) = (names_of_today(&version_1()), repository("tests/data/v1/names.txt"));
    let text = fs::read_to_string(&list).unwrap_or_default();
    let promised: BTreeSet<String> = text.lines().map(str::to_owned).collect();
    assert_eq!(&promised - &today, BTreeSet::new(), "these promised names are gone");
    if std::env::var_os("ADD_PROMISES").is_some() {
        fs::write(list, today.iter().map(|name| format!("{name}\n")).collect::<String>()).unwrap();
    } else {
        assert_eq!(&today - &promised, BTreeSet::new(), "add: ADD_PROMISES=1 cargo test promised");
    }
}

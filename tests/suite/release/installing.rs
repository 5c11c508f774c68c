//! What the program brings with it: scenarios, a schema and help.

use std::collections::BTreeMap;

use super::*;

fn shipped() -> BTreeMap<String, String> {
    let paths = fs::read_dir(repository("scenarios")).unwrap().map(|file| file.unwrap().path());
    let named = |path: std::path::PathBuf| {
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(path).unwrap())
    };
    paths.map(named).collect()
}

#[test]
fn new_has_exactly_the_shipped_scenarios_and_they_need_no_other_file() {
    let desk = Desk::new();
    let listing = desk.run("new").stdout;
    let names = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let printed = |name: &str| (name.to_owned(), desk.run(&format!("new {name}")).stdout);
    assert!(names.map(printed).collect::<BTreeMap<_, _>>() == shipped());
    for text in shipped().values() {
        desk.write("s.toml", text);
        desk.run("validate s.toml");
    }
}

#[test]
fn the_schema_takes_every_shipped_scenario_and_refuses_a_wrong_one() {
    let desk = Desk::new();
    let schema = jsonschema::validator_for(&json(&desk.run("schema").stdout)).unwrap();
    let kept = ["every-key.toml", "output/scenario.toml"].map(|file| {
        (file.to_owned(), fs::read_to_string(repository("tests/data/v1").join(file)).unwrap())
    });
    for (name, text) in shipped().into_iter().chain(kept) {
        schema.validate(&toml_as_json(&text)).unwrap_or_else(|why| panic!("{name}: {why}"));
    }
    for wrong in [
        "durtion = '1h'",
        "fleet.agents.size = 0",
        "controller.poll.interval = 60",
        "controller.poll.retry.backoff = 'quick'",
        "source.api.network = { kind = 'uniform', least = '1s' }",
        "variant.other.source.api.error_rate = 2",
    ] {
        assert!(!schema.is_valid(&toml_as_json(wrong)), "{wrong}");
    }
}

#[test]
fn every_help_has_an_example_and_no_color_wins() {
    let desk = Desk::new();
    for command in commands(&desk) {
        let help = desk.run(&format!("{command} --help")).stdout;
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("fleetsim {command}")), "{command}");
    }
    let is_coloured = |no_color| {
        let variables = [("CLICOLOR_FORCE", "1"), ("NO_COLOR", no_color)];
        desk.command("--help").envs(variables).output().unwrap().stdout.contains(&0x1b)
    };
    assert!(is_coloured("") && !is_coloured("1"));
}

/// Those that `cargo install --git` finds. It passes over hidden folders, and nothing built is in git.
fn manifests(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let of_entry = |entry: fs::DirEntry| match &*entry.file_name().to_string_lossy() {
        "Cargo.toml" => vec![entry.path()],
        name if name.starts_with('.') || ["target", "node_modules"].contains(&name) => Vec::new(),
        _ => manifests(&entry.path()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(of_entry).collect()
}

#[test]
fn installing_from_git_finds_one_package() {
    assert_eq!(manifests(&repository("")), [repository("Cargo.toml")]);
}

//! Titles and names stay text in everything that is written or printed.

use super::*;

const SCENARIO: &str = r#"
title = "<mark>[link](to) \u001b[2J \u009b"
description = "<mark>\n# heading\n\u001b]0;title\u0007"
duration = "1m"
replications = 2
checks = ["peak_rps\u000b<= 5"]
fleet.agents = { size = 3, names = "=<mark>\u001b[2J{n}" }
source.api.identity = "<mark>\u009b"
controller.poll = { interval = "20s", startup_spread = "0s" }
variant."=<mark>|[link](to)".fleet.agents.size = 4
variant."../../../outside".fleet.agents.size = 5
"#;

#[track_caller]
fn assert_no_escapes(what: &str, text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{what}: {text:?}");
}

#[test]
fn no_file_gets_markup_a_formula_or_a_path() {
    let desk = Desk::with(SCENARIO);
    desk.run("run s.toml --trace --no-charts -o a/b/out");
    desk.run("plot a/b/out --size 640x360");
    let written = files(&desk, ".");
    assert!(written.keys().all(|file| file == "s.toml" || file.starts_with("a/b/out/")));
    for (file, bytes) in &written {
        let text = String::from_utf8_lossy(bytes);
        match file.rsplit('.').next().unwrap() {
            "html" | "svg" => assert!(!text.contains("<mark"), "{file}"),
            "md" => {
                assert!(["<mark>", "[link](", "\n# heading"].iter().all(|own| !text.contains(own)))
            }
            "csv" => {
                let rows = desk.rows(file);
                assert!(rows.iter().flatten().all(|(_, cell)| !cell.starts_with('=')), "{file}");
            }
            _ => continue,
        }
        assert_no_escapes(file, &text);
    }
    assert!(desk.read("a/b/out/report.html").contains("&lt;mark&gt;"));
    assert!(desk.read("a/b/out/trace.csv").contains("'=<mark>"));
}

#[test]
fn nothing_steers_the_terminal() {
    let desk = Desk::with(SCENARIO);
    for (arguments, status) in [
        ("run s.toml --no-charts", 0),
        ("run s.toml --no-charts --json", 0),
        ("compare s.toml --no-charts --vary 'title=a\u{1b}[2J,b\u{9b}'", 0),
        ("validate s.toml", 0),
        ("explain s.toml --worst", 0),
        ("run s.toml --set 'names_file=\u{1b}[2J\u{9b}'", 2),
        ("run s.toml -o 's.toml/\u{1b}[2J\u{9b}'", 2),
    ] {
        let ran = desk.attempt(arguments);
        assert_eq!(ran.status, status, "{arguments}: {}", ran.stderr);
        assert_no_escapes(arguments, &(ran.stdout + &ran.stderr));
    }
    let printed = json(&desk.run("run s.toml --no-charts --json").stdout);
    assert_eq!(printed["title"], toml_as_json(SCENARIO)["title"]);
}

#[test]
fn names_that_become_part_of_files_and_metrics_are_plain() {
    for section in ["fleet", "controller", "source", "queue", "event", "source.other.limit"] {
        for name in ["../x", "<b>", "-1", "=a", "a b"] {
            let desk = Desk::with(&format!("{SMALL}[{section}.'{name}']"));
            let arguments = "validate s.toml --set poll.fleet=agents --set poll.target=api";
            assert_refused(&desk, arguments, &["cannot be a name"]);
        }
    }
}

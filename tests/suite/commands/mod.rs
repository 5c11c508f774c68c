//! Each command, run as a user runs it.

mod checks;
mod compare;
#[cfg(feature = "drive")]
mod drive;
#[cfg(feature = "explore")]
mod explore;
mod fit;
mod idle;
mod inputs;
mod mistakes;
mod optimize;
mod plot;
mod report;
mod run;
mod settings;
mod shards;
mod statistics;
mod stories;
mod stress;
mod tune;
mod verdicts;
mod warnings;

use std::fs;

use crate::support::{Desk, Row, assert_refused, files, json};

/// A small fleet that is refused, retries and meets an outage. The baseline passes its check.
const FLEET: &str = r#"
duration = "20m"
replications = 5
resolution = "30s"
checks = ["peak_rps <= 50"]

[fleet.agents]
size = 200

[source.api]
limit.burst = { kind = "token-bucket", rate = "2/s", burst = 2 }

[controller.poll]
interval = "10m"
startup_spread = "2m"

[event.blip]
kind = "outage"
at = "12m"
lasts = "1m"

[variant.herd]
controller.poll.startup_spread = "0s"
"#;

#[track_caller]
fn assert_same_files(desk: &Desk, one: &str, other: &str) {
    let (one, other) = (files(desk, one), files(desk, other));
    assert_eq!(Vec::from_iter(one.keys()), Vec::from_iter(other.keys()));
    assert!(one.contains_key("summary.csv"));
    for (file, bytes) in &one {
        assert!(*bytes == other[file], "{file} differs");
    }
}

#[track_caller]
fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// A mean from the `summary.csv` of a folder.
#[track_caller]
fn mean(desk: &Desk, dir: &str, variant: &str, metric: &str) -> f64 {
    let rows = desk.rows(&format!("{dir}/summary.csv"));
    let row = rows.iter().find(|row| row["variant"] == variant && row["metric"] == metric);
    number(row.unwrap_or_else(|| panic!("{dir} has no {metric} of {variant}")), "mean")
}

/// Runs the command that the results in `dir` give for repeating them, into `again`.
#[track_caller]
fn repeat(desk: &Desk, dir: &str) -> String {
    let stored = json(&desk.read(&format!("{dir}/results.json")));
    let command = stored["results"]["command"].as_str().unwrap().strip_prefix("fleetsim ").unwrap();
    let arguments = command.replace("scenario.toml", &format!("{dir}/scenario.toml"));
    let ran = desk.attempt(&format!("{arguments} --no-charts -o again"));
    assert!(ran.status <= 1, "{command}: {}", ran.stderr);
    command.to_owned()
}

/// Sends Ctrl-C once the command has told of its progress, and gives its exit status.
#[cfg(unix)]
fn interrupt(desk: &Desk, arguments: &str) -> Option<i32> {
    use std::io::BufRead;
    use std::process::{Command, Stdio};
    let mut child =
        desk.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = std::io::BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("searching: about")));
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    child.wait().unwrap().code()
}

//! What `docs/limits.md` guarantees, and what an installed program needs.

mod api;
mod folder;
mod installing;
mod layers;
mod library;
mod limits;
mod promises;
mod saved_files;
mod text;

use std::fs;

use crate::support::{Desk, assert_refused, files, json, repository};

const SMALL: &str = "\
duration = '1h'
replications = 1
fleet.agents.size = 10
source.api = {}
controller.poll.interval = '1m'
";

/// As `--help` lists them.
fn commands(desk: &Desk) -> Vec<String> {
    let help = desk.run("--help").stdout;
    let listing = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

fn toml_as_json(text: &str) -> serde_json::Value {
    serde_json::to_value(text.parse::<toml::Table>().unwrap()).unwrap()
}

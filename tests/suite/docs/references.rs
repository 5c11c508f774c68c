//! The pages on metrics, commands and output name all that there is, and nothing else.

use std::collections::BTreeSet;

use super::*;
use crate::support::Desk;

/// It has every kind of metric, and gives every table.
const EVERYTHING: &str = "
    duration = '1m'\nreplications = 1\nchecks = ['source.api.requests > 0']
    [fleet.agents]\nsize = 1
    [source.api]\nlimit.quota = { kind = 'token-bucket', rate = '9/s' }\nhealth.interval = '9s'
    [source.edge]\ncall.target = 'api'\ncache = { keys = 1, ttl = '1s' }
    [queue.jobs]\nservice_time = '1s'\ncall.target = 'api'
    [controller.send]\nschedule = 'once'\ntarget = 'jobs'
    [controller.poll]\ninterval = '9s'\ntarget = 'api'\nrequest_cost = 2\nbuffer.size = 1\npool.size = 1
    [event.blip]\nkind = 'outage'\nsource = 'api'\nat = '9s'\nlasts = '9s'";

/// The names in code font in the first column of a text's tables.
fn defined(text: &str) -> BTreeSet<&str> {
    let first_cells = text.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    first_cells.flat_map(|cell| between("`", cell)).collect()
}

/// Those under headings that have `name` in code font.
fn sections(page: &str, name: &str) -> String {
    let is_about = |section: &&str| section.lines().next().unwrap().contains(&format!("`{name}`"));
    page.split("\n#").filter(is_about).collect()
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap()
}

#[test]
fn every_metric_is_defined() {
    let printed = Desk::with(EVERYTHING).run("validate s.toml --json").stdout;
    let validated: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let metrics = validated["variants"][0]["metrics"].as_array().unwrap();
    let real: BTreeSet<&str> =
        metrics.iter().map(|name| last_part(name.as_str().unwrap())).collect();
    let page = page("docs/metrics.md");
    let (_, definitions) = page.split_once("\n## Of a source").unwrap();
    assert_eq!(defined(definitions).into_iter().map(last_part).collect::<BTreeSet<_>>(), real);
}

fn flags<'a>(words: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    words.filter(|word| word.starts_with("--") && *word != "--help").collect()
}

#[test]
fn every_command_and_flag_is_described() {
    let (desk, page) = (Desk::new(), page("docs/commands.md"));
    let overview = desk.run("--help").stdout;
    let listing = overview.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<&str> = commands.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"run"));
    for command in commands {
        let (help, told) =
            (desk.run(&format!("{command} --help")).stdout, sections(&page, command));
        assert!(!told.is_empty(), "docs/commands.md has no section on {command}");
        let options =
            help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let real = flags(options.flat_map(|line| line.split_whitespace().take(2)));
        let described = flags(defined(&told).into_iter().flat_map(str::split_whitespace));
        assert_eq!(described, real, "the flags of {command}");
    }
}

#[test]
fn every_file_and_column_is_described() {
    let (desk, page) = (Desk::with(EVERYTHING), page("docs/output.md"));
    desk.run("tune s.toml --largest agents.size=1..2 --trace --no-charts -o out");
    desk.run("compare s.toml --vary agents.size=1,2 --no-charts -o grid");
    let written = fs::read_dir(desk.path("out")).unwrap().map(|file| file.unwrap().path());
    for path in written.chain([desk.path("grid/variants.csv")]) {
        let file = path.file_name().unwrap().to_str().unwrap();
        assert!(defined(&page).contains(file), "docs/output.md does not list {file}");
        if file.ends_with(".csv") {
            let (table, told) = (fs::read_to_string(&path).unwrap(), sections(&page, file));
            let columns = table.lines().next().unwrap().split(',');
            let own = columns.filter(|column| !["variant", "agents.size"].contains(column));
            assert_eq!(defined(&told), own.collect(), "the columns of {file}");
        }
    }
}

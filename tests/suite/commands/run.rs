//! `run`, and the commands that only print.

use super::*;

#[test]
fn every_byte_is_the_same_on_one_thread_and_on_four() {
    let desk = Desk::with(FLEET);
    let [one, four] = [1, 4].map(|threads| {
        let flags = format!("--trace --show-replication worst --threads {threads} -o {threads}");
        desk.run(&format!("run s.toml {flags}")).stdout
    });
    assert_same_files(&desk, "1", "4");
    assert_eq!(one.split("Tables").next(), four.split("Tables").next());
    let written = files(&desk, "1");
    for file in ["report.html", "report.md", "charts/load.png", "charts/load.svg", "trace.csv"] {
        assert!(!written[file].is_empty(), "{file}");
    }
}

#[test]
fn the_stored_scenario_gives_the_same_results() {
    let other = "[variant.ticker.controller.poll]\nschedule = 'ticker'\nretry.backoff = 'fixed'
                 [variant.calm]\nevent.blip = false";
    let desk = Desk::with(&format!("{FLEET}{other}"));
    desk.run("run s.toml --set size=150 --seed 9 --check 'failed < 99' --no-charts -o first");
    repeat(&desk, "first");
    assert_same_files(&desk, "first", "again");
}

#[test]
fn another_seed_gives_other_draws_and_more_replications_keep_the_first() {
    let desk = Desk::with(FLEET);
    let values = |flags: &str| {
        desk.run(&format!("run s.toml --only baseline --no-charts {flags}"));
        desk.rows("output/s/replications.csv")
    };
    let (two, three) = (values("--replications 2"), values("--replications 3"));
    assert!(three.starts_with(&two) && three.len() == two.len() / 2 * 3);
    assert_ne!(two, values("--replications 2 --seed 2"));
}

#[test]
fn set_changes_the_baseline_and_a_variants_own_value_wins() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --set size=70 --set startup_spread=9m --no-charts -o out");
    assert_eq!(mean(&desk, "out", "herd", "source.api.peak_rps"), 70.0);
    assert!(mean(&desk, "out", "baseline", "source.api.peak_rps") < 10.0);
}

#[test]
fn a_run_leaves_no_file_of_the_last_and_touches_no_other() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --trace --no-charts");
    desk.write("output/s/notes.txt", "mine");
    desk.run("run s.toml --only baseline --no-charts");
    let left = files(&desk, "output/s");
    assert!(!left.contains_key("trace.csv") && !left.contains_key("comparison.csv"));
    assert_eq!(left["notes.txt"], b"mine");
}

#[test]
fn json_has_the_numbers_of_the_tables_and_quiet_prints_nothing() {
    let desk = Desk::with(FLEET);
    let printed = json(&desk.run("run s.toml --json --no-charts").stdout);
    assert_eq!((&printed["passed"], &printed["out"]), (&true.into(), &"output/s".into()));
    let (herd, peak) = (&printed["variants"][1], "source.api.peak_rps");
    assert_eq!((&herd["name"], &herd["passed"]), (&"herd".into(), &false.into()));
    assert_eq!(herd["metrics"][peak]["mean"], 200.0);
    let difference = 200.0 - mean(&desk, "output/s", "baseline", peak);
    assert!((herd["differences"][peak]["mean"].as_f64().unwrap() - difference).abs() < 1e-9);

    let quiet = desk.run("run s.toml --quiet --no-charts");
    assert_eq!(quiet.stdout + &quiet.stderr, "");
}

#[test]
fn the_trace_and_the_series_agree_with_the_metrics_of_the_shown_replication() {
    let desk = Desk::with(FLEET);
    let flags = "--only baseline --set warmup=1m --show-replication 3 --trace --no-charts";
    desk.run(&format!("run s.toml {flags} -o out"));
    let values = desk.rows("out/replications.csv");
    let metric = |name: &str| {
        let name = format!("source.api.{name}");
        let row = values.iter().find(|row| row["replication"] == "3" && row["metric"] == name);
        number(row.unwrap(), "value")
    };
    let (trace, series) = (desk.rows("out/trace.csv"), desk.rows("out/timeseries.csv"));
    for (column, outcome) in [("served", "served"), ("refused", "refused"), ("errors", "error")] {
        let traced = trace.iter().filter(|row| row["outcome"] == outcome).count() as f64;
        let summed: f64 = series.iter().map(|row| number(row, column)).sum();
        assert!(traced > 0.0 && traced == metric(column) && summed == traced, "{column}");
    }
    assert_eq!(trace.iter().filter(|row| row["attempt"] != "1").count() as f64, metric("retries"));

    let times: Vec<f64> = trace.iter().map(|row| number(row, "time_ns")).collect();
    assert!(times.is_sorted() && times[0] >= 60e9);
    let in_second = |from: &f64| times.iter().filter(|at| (*from..from + 1e9).contains(at)).count();
    assert_eq!(times.iter().map(in_second).max().unwrap() as f64, metric("peak_rps"));
    let peaks = series.iter().map(|row| number(row, "peak_rps"));
    assert_eq!(peaks.fold(0.0, f64::max), metric("peak_rps"));
}

#[test]
fn the_worst_replication_is_the_one_furthest_from_its_check() {
    let desk = Desk::with(FLEET);
    let flags = "--set 'checks=[\"refused < 999\"]' --replications 12 --show-replication worst";
    desk.run(&format!("run s.toml {flags} --no-charts -o out"));
    let (values, series) = (desk.rows("out/replications.csv"), desk.rows("out/timeseries.csv"));
    for variant in ["baseline", "herd"] {
        let own = |row: &&Row| row["variant"] == variant;
        let refused = values.iter().filter(own).filter(|row| row["metric"] == "source.api.refused");
        let most = refused.map(|row| number(row, "value")).fold(0.0, f64::max);
        assert_eq!(series.iter().filter(own).map(|row| number(row, "refused")).sum::<f64>(), most);
    }
}

#[test]
fn validate_prints_a_scenario_that_means_the_same_and_warns_of_a_likely_mistake() {
    let desk = Desk::with(FLEET);
    let filled = desk.run("validate s.toml").stdout;
    assert!(filled.contains("retry.not_before_jitter = \"5m\""));
    desk.write("filled.toml", &filled);
    assert_eq!(desk.run("validate filled.toml").stdout, filled);
    assert!(!desk.path("output").exists());

    let busy = desk.run("validate s.toml --set size=5000 --json");
    assert!(busy.stderr.contains("mean demand above its quota"));
    assert_eq!(json(&busy.stdout)["variants"][0]["instances"], 5000);
}

#[test]
fn new_lists_and_prints_scenarios() {
    let desk = Desk::new();
    assert!(desk.run("new").stdout.contains("cold-start"));
    let shipped = fs::read_to_string(crate::support::repository("scenarios/cold-start.toml"));
    assert_eq!(desk.run("new cold-start").stdout, shipped.unwrap());
    assert_refused(&desk, "new cold-strat", &["did you mean cold-start?"]);
}

#[test]
fn schema_and_completions_know_the_keys_and_the_flags() {
    let desk = Desk::new();
    let schema = jsonschema::validator_for(&json(&desk.run("schema").stdout)).unwrap();
    assert!(schema.is_valid(&json(r#"{"fleet": {"agents": {"size": 3}}}"#)));
    assert!(!schema.is_valid(&json(r#"{"fleet": {"agents": {"sise": 3}}}"#)));
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(desk.run(&format!("completions {shell}")).stdout.contains("show-replication"));
    }
}

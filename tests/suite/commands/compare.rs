//! `compare`: files, lists and ranges.

use super::*;

/// All instances call at once, so the peak is the size of the fleet.
const HERD: &str = "duration = '10m'\nreplications = 2\nresolution = '1m'
                    [fleet.agents]\nsize = 10\n[source.api]
                    limit.quota = { kind = 'fixed-window', rate = '100/m' }
                    [controller.poll]\nschedule = 'ticker'\ninterval = '2m'";
const PEAK: &str = "source.api.peak_rps";

fn column(desk: &Desk, name: &str) -> Vec<String> {
    desk.rows("output/s/variants.csv").into_iter().map(|row| row[name].clone()).collect()
}

#[test]
fn files_are_set_against_the_first() {
    let desk = Desk::with(HERD);
    desk.write("large.toml", HERD.replace("size = 10", "size = 35"));
    desk.run("compare s.toml large.toml --no-charts");
    let rows = desk.rows("output/s/comparison.csv");
    let row = rows.iter().find(|row| row["metric"] == PEAK).unwrap();
    let cells = ["variant", "baseline", "value", "difference"].map(|column| &row[column]);
    assert_eq!(cells, ["large", "10", "35", "25"]);
    assert_eq!(column(&desk, "label"), ["s", "large"]);

    desk.write("renamed.toml", HERD.replace("source.api", "source.web"));
    let warnings = desk.run("compare s.toml renamed.toml --no-charts").stderr;
    assert!(warnings.contains("in variant renamed, there is no source.api"), "{warnings}");
}

#[test]
fn a_grid_has_every_combination() {
    let desk = Desk::with(HERD);
    desk.run("compare s.toml --vary size=10..30:3 --vary poll.requests=1,2 --no-charts");
    assert_eq!(column(&desk, "size"), ["10", "10", "20", "20", "30", "30"]);
    for row in desk.rows("output/s/variants.csv") {
        let expected = number(&row, "size") * number(&row, "poll.requests");
        assert_eq!(mean(&desk, "output/s", &row["variant"], PEAK), expected);
    }
}

#[test]
fn ranges_and_lists_are_spelled_as_a_scenario_spells_them() {
    let desk = Desk::with(HERD);
    for (path, values, labels) in [
        ("startup_spread", "0..2m:5", "0s 30s 1m 1m30s 2m"),
        ("startup_spread", "10m..0s:8", "10m 8m34s 7m9s 5m43s 4m17s 2m51s 1m26s 0s"),
        ("network", "0s..1s:4", "0s 333ms 667ms 1s"),
        ("size", "1..3", "1 2 3"),
        ("rate", "60/m..3/s:3", "60/m 120/m 180/m"),
        ("error_rate", "0..0.1:3", "0% 5% 10%"),
        ("backoff", "fixed, none", "fixed none"),
        ("on", r#"["error","glitch"],[]"#, r#"["error","glitch"] []"#),
    ] {
        desk.run(&format!("compare s.toml --vary '{path}={values}' --no-charts"));
        assert_eq!(column(&desk, path).join(" "), labels);
    }
}

#[test]
fn the_stored_command_repeats_a_sweep() {
    let desk = Desk::with(FLEET);
    // A backoff brings defaults of its own, which the stored scenario has fixed at the first's.
    for (vary, command) in [("size=50,90", "compare"), ("backoff=decorrelated,fixed", "run")] {
        desk.run(&format!("compare s.toml --vary {vary} --no-charts -o first"));
        assert!(repeat(&desk, "first").starts_with(command));
        assert_eq!(desk.read("first/replications.csv"), desk.read("again/replications.csv"));
    }
}

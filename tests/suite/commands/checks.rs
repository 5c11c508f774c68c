//! Checks, their verdicts and the exit status.

use super::*;

#[test]
fn the_exit_status_follows_the_baseline_alone() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --no-charts");
    let rows = desk.rows("output/s/checks.csv");
    let verdicts = rows.iter().map(|row| ["variant", "passed", "held"].map(|column| &row[column]));
    assert_eq!(Vec::from_iter(verdicts), [["baseline", "true", "5"], ["herd", "false", "0"]]);
    assert_eq!(rows[1]["worst"], "200");
    let five_of_five = 1.0 - libm::pow(0.05, 1.0 / 5.0);
    assert!((number(&rows[0], "failure_rate_at_most") - five_of_five).abs() < 1e-3);

    let failed = desk.attempt("run s.toml --no-charts --set startup_spread=0s");
    assert!(failed.status == 1 && failed.stdout.contains("FAIL held in 0 of 5"), "{failed:?}");
    assert_eq!(desk.rows("output/s/checks.csv")[0]["passed"], "false");
}

#[test]
fn a_check_holds_in_every_replication_unless_it_is_of_the_mean() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --no-charts");
    let mean = mean(&desk, "output/s", "baseline", "source.api.refused");
    let status = |check: String| desk.attempt(&format!("run s.toml --no-charts --check '{check}'"));
    assert_eq!(status(format!("refused <= {mean}")).status, 1);
    assert_eq!(status(format!("mean(refused) <= {mean}")).status, 0);
    assert_eq!(status(format!("mean(refused) < {mean}")).status, 1);
}

#[test]
fn a_metric_without_a_value_fails_its_check() {
    let desk = Desk::with(FLEET);
    let flags = "--set error_rate=100% --check 'latency_p99_s <= 1h' --no-charts";
    assert_eq!(desk.attempt(&format!("run s.toml {flags}")).status, 1);
    let rows = desk.rows("output/s/checks.csv");
    assert_eq!(["passed", "worst"].map(|column| &rows[1][column]), ["false", ""]);
}

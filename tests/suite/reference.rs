//! Whole runs against figures from real systems and from theory. `tests/data/README.md` gives
//! their origins. A miss is a fault in the model: never widen a tolerance or pick a seed.

use std::collections::BTreeSet;

use fleetsim::Scenario;

use crate::support::{Figures, repository, rows};

fn agrees(group: &str) {
    let mut expected = rows(&repository("tests/data/reference/expected.csv"));
    expected.retain(|row| row["group"] == group);
    assert!(!expected.is_empty());
    for case in expected.iter().map(|row| &row["case"]).collect::<BTreeSet<_>>() {
        let file = repository(&format!("tests/data/reference/{case}.toml"));
        let figures = Figures::from(Scenario::load(file));
        for row in expected.iter().filter(|row| row["case"] == *case) {
            let number = |column: &str| row[column].parse::<f64>().unwrap();
            let mean = figures.mean(&row["variant"], &row["metric"]);
            assert!((mean - number("expected")).abs() <= number("tolerance"), "{mean}: {row:?}");
        }
    }
}

#[test]
fn paced_fleets_agree_with_starmap() {
    agrees("core");
}

#[test]
fn overload_agrees_with_aws_brooker_and_erlang() {
    agrees("overload");
}

#[test]
fn queues_agree_with_cobham_and_erlang() {
    agrees("queue");
}

#[test]
fn logs_and_streams_agree_with_nginx_and_starmap() {
    agrees("field");
}

#[test]
fn predictions_agree_with_live_servers() {
    agrees("live");
}

#[test]
fn features_that_meet_give_the_counted_figures() {
    agrees("mended");
}

#[test]
fn costs_batches_buffers_and_curves_agree_with_arithmetic() {
    agrees("work");
}

#[test]
fn changes_and_autoscaling_agree_with_arithmetic() {
    agrees("change");
}

#[test]
fn callers_that_adapt_agree_with_erlang_envoy_and_grpc() {
    agrees("adapt");
}

#[test]
fn graphs_and_caches_agree_with_theory_and_haproxy() {
    agrees("graph");
}

#[test]
fn the_files_of_real_tools_give_the_counted_figures() {
    agrees("inputs");
}

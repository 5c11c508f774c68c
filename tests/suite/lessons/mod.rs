//! Each teaching scenario shows its fault and its cure, at the size that arithmetic predicts.

mod overload;
mod pacing;
mod queues;
mod services;
mod work;

use std::fs;

use crate::support::{Desk, Figures, repository};

/// Runs a scenario, which must draw no warning and whose baseline must pass its checks.
#[track_caller]
fn lesson(name: &str, replications: u32) -> Figures {
    assert_eq!(desk(name).run("validate s.toml").stderr, "");
    let figures = Figures::of_example(name, &[("replications", &replications.to_string())]);
    assert!(figures.0.passed(), "the baseline of {name} fails a check");
    figures
}

fn desk(name: &str) -> Desk {
    Desk::with(&fs::read_to_string(repository(&format!("scenarios/{name}.toml"))).unwrap())
}

#[track_caller]
fn assert_near(value: f64, expected: f64, share: f64) {
    let percent = 100.0 * share;
    assert!(
        (value - expected).abs() <= share * expected,
        "{value} is not within {percent}% of {expected}"
    );
}

//! `fleetsim new`

use clap::Args;

use super::{CliError, ExitStatus, console};
use crate::scenario::{Error, quoted, suggestion};

macro_rules! examples {
    ($($topic:literal: [$($name:literal),* $(,)?]),* $(,)?) => {
        &[$(($topic, &[$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),*])),*]
    };
}

/// By topic, the name and the text of each file in `scenarios/`.
const EXAMPLES: &[(&str, &[(&str, &str)])] = examples![
    "Pacing": [
        "cold-start", "steady-state", "rolling-restart", "outage", "hourly-quota", "cloned-identity",
    ],
    "Overload": [
        "retry-storm", "trip-rules", "half-open-stampede", "chain-amplification", "tail-latency",
        "deep-health-check", "aws-backoffs",
    ],
    "Queues": ["tiers", "load-levelling", "poison-message", "short-lease", "autoscale-overrun"],
    "Work and change": [
        "llm-batch", "staged-rollout", "morning-ramp", "telemetry-buffer", "long-polling",
    ],
    "Services": ["cache-stampede", "checkout", "search-shards", "adaptive-clients"],
    "Real systems": ["starmap-direct", "starmap-central", "client-presets"],
    "Incidents": [
        "midnight-renewals", "whole-second-sleeps", "lease-clumps", "reconnect-storm",
        "lasting-herd", "retry-after-rounded-down", "unseeded-jitter", "shared-address",
    ],
];

/// List the built-in scenarios, or print one to start from
#[derive(Args)]
#[command(after_help = "\
Examples:
  fleetsim new
  fleetsim new cold-start > fleet.toml")]
pub(super) struct NewArgs {
    /// The scenario to print
    example: Option<String>,
}

impl NewArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let Some(wanted) = self.example else {
            return console::print(&listing()).map(|()| ExitStatus::Passed);
        };
        let all = EXAMPLES.iter().flat_map(|(_, examples)| examples.iter());
        let unknown = || {
            let error = Error::new(format!("there is no built-in scenario {}", quoted(&wanted)));
            error
                .help(suggestion(&wanted, all.clone().map(|(name, _)| *name)))
                .help("`fleetsim new` lists them all".to_owned())
        };
        let (_, text) = all
            .clone()
            .find(|(name, _)| *name == wanted.trim_end_matches(".toml"))
            .ok_or_else(unknown)?;
        console::print(text).map(|()| ExitStatus::Passed)
    }
}

fn listing() -> String {
    let line = |(name, text): &(&str, &str)| {
        let table: toml::Table = text.parse().unwrap_or_default();
        format!(
            "  {name:24}  {}\n",
            table.get("title").and_then(toml::Value::as_str).unwrap_or_default()
        )
    };
    let topics = EXAMPLES.iter().map(|(topic, examples)| {
        format!("{topic}\n{}\n", examples.iter().map(line).collect::<String>())
    });
    topics.collect::<String>() + "Start from one with: fleetsim new cold-start > fleet.toml\n"
}
